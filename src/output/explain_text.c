// SPDX-License-Identifier: MIT
/* `explain` as text. */
#include <inttypes.h>

#include "base/escape.h"
#include "output/explain.h"
#include "output/reply.h"
#include "space/reason.h"

/* Names and paths come from untrusted files, so all text is escaped. */
#define put ksym_buf_printf_printable
#define put_line(out, ...) (put(out, __VA_ARGS__), ksym_buf_putc(out, '\n'))

static void put_samples(struct ksym_buf *out, uint64_t samples, uint64_t unnamed)
{
	put(out, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
	if (unnamed)
		put(out, ", %" PRIu64 " without a name", unnamed);
	else if (samples)
		put(out, ", all named");
}

static void put_identity(struct ksym_buf *out, const struct ksym_explanation *explanation,
			 const struct ksym_explained_kernel *kernel)
{
	const struct ksym_kernel_identity *identity = kernel->identity;

	if (kernel->vmm_pid != KSYM_HOST)
		put_line(out, "Kernel of the guest with VMM pid %d", kernel->vmm_pid);
	else if (explanation->recording)
		put_line(out, "Recorded kernel%s", identity->running ? " (running here now)" : "");
	else
		put_line(out, "%s", identity->running ? "Running kernel" : "Kernel in the files");

	put_line(out, "  release   %s", identity->release ? identity->release : "unknown");
	put_line(out, "  machine   %s", identity->arch->name);
	put_line(out, "  build id  %s",
		 identity->build_id.size ? ksym_build_id_format(&identity->build_id).hex
					 : "unknown");
	if (identity->ref_reloc_sym)
		put_line(out, "  placed by %s at 0x%" PRIx64, identity->ref_reloc_sym,
			 identity->address);
	if (identity->kaslr_offset_known)
		put_line(out, "  KASLR     offset 0x%" PRIx64, identity->kaslr_offset);
	else if (identity->has_list)
		put_line(out, "  KASLR     offset not needed: the symbols have run-time addresses");
	else
		put_line(out, "  KASLR     offset unknown");
}

static void put_region(struct ksym_buf *out, const struct ksym_kernel_region *region)
{
	put(out, "0x%" PRIx64 "-0x%" PRIx64, region->region.start, region->region.end);
	if (region->section)
		put(out, " %s", region->section);
	if (region->placed_by)
		put(out, ", placed by %s", region->placed_by);
	if (region->load_time) {
		put(out, ", from ");
		ksym_buf_put_seconds(out, region->load_time);
	}
	if (region->unload_time != KSYM_TIME_END) {
		put(out, ", until ");
		ksym_buf_put_seconds(out, region->unload_time);
	}
	ksym_buf_putc(out, '\n');
}

static void put_section(struct ksym_buf *out, const struct ksym_kernel_section *section)
{
	if (section->placed_by)
		put_line(out, "    section   0x%" PRIx64 "-0x%" PRIx64 "%s%s, placed by %s",
			 section->start, section->end, *section->name ? " " : "", section->name,
			 section->placed_by);
	else
		put_line(out, "    section   %s, which nothing places", section->name);
}

static void put_verdict(struct ksym_buf *out, const struct ksym_verdict *verdict)
{
	put(out, "    %-9s %s", verdict->used ? "used" : "not used", verdict->kind);
	if (verdict->path && !ksym_streq(verdict->path, verdict->kind))
		put(out, " %s", verdict->path);
	put(out, ": %s", ksym_trust_name(verdict->trust));
	if (verdict->why && *verdict->why)
		put(out, ", %s", verdict->why);
	ksym_buf_putc(out, '\n');
}

/* Once a file is used, the paths that had no file are listed only with -v. */
static void put_verdicts(struct ksym_buf *out, const struct ksym_verdicts *verdicts, bool verbose)
{
	bool any_used = false;
	size_t left_out = 0;

	ksym_vec_for_each(verdict, verdicts)
		any_used |= verdict->used;
	ksym_vec_for_each(verdict, verdicts) {
		if (verbose || !any_used || verdict->trust != KSYM_TRUST_NONE)
			put_verdict(out, verdict);
		else
			left_out++;
	}
	if (left_out)
		put_line(out, "    not used  %zu more, missing or unreadable; -v lists them",
			 left_out);
}

static bool is_a_region(const struct ksym_explained_image *image,
			const struct ksym_kernel_section *section)
{
	/* Regions and sections are both sorted by address, except for unplaced sections. */
	size_t index = (size_t)(section - image->sections);

	return section->placed_by && index < image->regions.len &&
	       image->regions.at[index]->region.start == section->start &&
	       image->regions.at[index]->region.end == section->end &&
	       (image->regions.at[index]->section || !*section->name);
}

static void put_image(struct ksym_buf *out, const struct ksym_explained_image *explained,
		      bool verbose)
{
	const struct ksym_image *image = explained->image;

	put(out, "  %s", image->path);
	if (explained->samples) {
		put(out, ": ");
		put_samples(out, explained->samples, explained->unnamed);
	}
	ksym_buf_putc(out, '\n');

	if (image->build_id.size)
		put_line(out, "    build id  %s", ksym_build_id_format(&image->build_id).hex);
	ksym_vec_for_each(region, &explained->regions) {
		put(out, "    region    ");
		put_region(out, *region);
	}
	for (size_t i = 0; i < explained->section_count; i++) {
		if (!is_a_region(explained, &explained->sections[i]))
			put_section(out, &explained->sections[i]);
	}
	put_verdicts(out, &image->verdicts, verbose);
}

static void put_fix(struct ksym_buf *out, const struct ksym_explained_fix *fix)
{
	put_line(out, "    Remedy: %s.", fix->advice);
	if (fix->with_boot_image) {
		put_line(out, "    With a copy of the boot image:");
		put_line(out, "        %s", fix->with_boot_image);
	}
	if (fix->copying) {
		put_line(out, "    For the kallsyms, first, %s:", fix->where);
		put_line(out, "        %s", fix->copying);
		put_line(out, "    Then, here:");
	}
	if (fix->command)
		put_line(out, "        %s", fix->command);
}

static void put_misses(struct ksym_buf *out, const char *what,
		       const struct ksym_explained_misses *misses)
{
	if (misses->len)
		ksym_buf_printf(out, "\n%s without a name\n", what);
	ksym_vec_for_each(miss, misses) {
		const struct ksym_miss_stat *miss_stat = &miss->miss_stat;

		put_line(out, "  %" PRIu64 " in [%c] %s: %s (%s)", miss_stat->samples,
			 ksym_mode_mark(miss_stat->mode), miss_stat->image->path,
			 ksym_reason_name(miss_stat->reason), ksym_reason_text(miss_stat->reason));
		/* Consecutive lines with the same remedy print it once. */
		if (miss == ksym_vec_last(misses) ||
		    !ksym_streq(miss[1].fix.advice, miss->fix.advice))
			put_fix(out, &miss->fix);
	}
}

static void put_overview(struct ksym_buf *out, const struct ksym_explanation *explanation,
			 bool verbose)
{
	const struct ksym_totals *totals = &explanation->totals;

	if (explanation->recording) {
		put(out, "%s: ", explanation->recording);
		put_samples(out, totals->samples, explanation->unnamed);
		if (totals->lost_samples)
			put(out, "; %" PRIu64 " more were lost", totals->lost_samples);
		if (totals->malformed)
			put(out, "; %" PRIu64 " records are malformed", totals->malformed);
		ksym_buf_putc(out, '\n');
	}
	ksym_vec_for_each(kernel, &explanation->kernels) {
		if (explanation->recording)
			ksym_buf_putc(out, '\n');
		put_identity(out, explanation, kernel);
		ksym_buf_putc(out, '\n');
		ksym_vec_for_each(image, &kernel->images)
			put_image(out, *image, verbose);
	}

	if (explanation->user_images.len)
		ksym_buf_puts(out, "\nUser code\n");
	ksym_vec_for_each(image, &explanation->user_images)
		put_image(out, *image, verbose);
	put_misses(out, "Samples", &explanation->misses);
	put_misses(out, "Addresses in tracepoint fields", &explanation->field_misses);
}

static void put_reply(struct ksym_buf *out, const struct ksym_explained_reply *explained,
		      bool demangle, bool verbose)
{
	const struct ksym_result *result = &explained->reply->result;

	ksym_buf_putc(out, '\n');
	ksym_reply_put_text(out, explained->reply, demangle);
	ksym_vec_for_each(region, &explained->history) {
		put(out, "  lies in %s ", (*region)->region.image->path);
		put_region(out, *region);
	}
	if (explained->reply->is_data)
		put_line(out, "  kind of memory: %s",
			 ksym_memory_name(explained->reply->data.memory));
	else if (explained->reply->has_address && !explained->history.len)
		put_line(out, "  lies in no known region");

	if (result->symbol && result->section)
		put_line(out, "  in section %s", result->section);
	if (result->symbol && result->source)
		put_line(out, "  named by %s (%s)", result->source, ksym_trust_name(result->trust));
	if (explained->image)
		put_image(out, explained->image, verbose);
	if (explained->fix.advice)
		put_fix(out, &explained->fix);
}

void ksym_explanation_put_text(struct ksym_buf *out, const struct ksym_explanation *explanation,
			       bool verbose)
{
	if (!explanation->replies.len) {
		put_overview(out, explanation, verbose);
		return;
	}

	if (explanation->recording) {
		put(out, "%s, at ", explanation->recording);
		if (explanation->resolver->time == KSYM_TIME_END)
			put(out, "its end");
		else
			ksym_buf_put_seconds(out, explanation->resolver->time);
		ksym_buf_puts(out, "\n\n");
	}
	put_identity(out, explanation, &explanation->kernels.at[0]);
	ksym_vec_for_each(reply, &explanation->replies)
		put_reply(out, reply, explanation->symbol_opts->demangle, verbose);
}
