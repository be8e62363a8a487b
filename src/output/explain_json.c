// SPDX-License-Identifier: MIT
/* `explain --json`. The fields are described in docs/resolve.md. */
#include "base/json.h"
#include "output/explain.h"
#include "output/reply.h"
#include "space/reason.h"

static const char *const kind_names[] = {
	[KSYM_IMAGE_UNKNOWN] = "unknown",
	[KSYM_IMAGE_KERNEL] = "kernel",
	[KSYM_IMAGE_MODULE] = "module",
	[KSYM_IMAGE_BPF] = "bpf",
	[KSYM_IMAGE_TRAMPOLINE] = "trampoline",
	[KSYM_IMAGE_USER] = "user",
	[KSYM_IMAGE_VDSO] = "vdso",
	[KSYM_IMAGE_JIT] = "jit",
};

static void put_build_id(struct ksym_buf *out, const struct ksym_build_id *id)
{
	ksym_json_string(out, "build_id", id->size ? ksym_build_id_format(id).hex : NULL);
}

static void put_regions(struct ksym_buf *out, const struct ksym_explained_regions *regions)
{
	ksym_json_open(out, "regions", '[');
	ksym_vec_for_each(each, regions) {
		const struct ksym_kernel_region *region = *each;

		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "owner", region->region.image->owner);
		ksym_json_address(out, "start", region->region.start);
		ksym_json_address(out, "end", region->region.end);
		ksym_json_string(out, "section", region->section);
		ksym_json_string(out, "placed_by", region->placed_by);
		ksym_json_number_if(out, "from_ns", region->load_time, region->load_time);
		ksym_json_number_if(out, "until_ns", region->unload_time,
				    region->unload_time != KSYM_TIME_END);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
}

static void put_sections(struct ksym_buf *out, const struct ksym_explained_image *image)
{
	ksym_json_open(out, "sections", '[');
	for (size_t i = 0; i < image->section_count; i++) {
		const struct ksym_kernel_section *section = &image->sections[i];

		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "name", section->name);
		ksym_json_address_if(out, "start", section->start, section->placed_by);
		ksym_json_address_if(out, "end", section->end, section->placed_by);
		ksym_json_string(out, "placed_by", section->placed_by);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
}

static void put_fit(struct ksym_buf *out, const struct ksym_fit *fit)
{
	static const char *const outcomes[] = { NULL, "undecided", "passed", "failed" };
	static const char *const tests[KSYM_FIT_TESTS] = { "in_code", "starts", "callees",
							   "entries", "returns" };

	if (fit->outcome == KSYM_FIT_UNTESTED) {
		ksym_json_null(out, "fit");
		return;
	}
	ksym_json_open(out, "fit", '{');
	ksym_json_string(out, "outcome", outcomes[fit->outcome]);
	ksym_json_address(out, "start", fit->start);
	ksym_json_address(out, "end", fit->end);
	for (int test = 0; test < KSYM_FIT_TESTS; test++) {
		ksym_json_open(out, tests[test], '{');
		ksym_json_number(out, "tested", fit->counts[test].tested);
		ksym_json_number(out, "agreed", fit->counts[test].agreed);
		ksym_json_number_if(out, "by_chance", fit->counts[test].by_chance,
				    test != KSYM_FIT_IN_CODE);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, '}');
}

static void put_files(struct ksym_buf *out, const struct ksym_verdicts *verdicts)
{
	ksym_json_open(out, "files", '[');
	ksym_vec_for_each(verdict, verdicts) {
		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "kind", verdict->kind);
		ksym_json_string(out, "path", verdict->path);
		ksym_json_string(out, "verdict", ksym_trust_name(verdict->trust));
		ksym_json_bool(out, "used", verdict->used);
		ksym_json_string(out, "why", verdict->why);
		put_fit(out, &verdict->fit);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
}

static void put_image(struct ksym_buf *out, const char *key,
		      const struct ksym_explained_image *explained, bool counted)
{
	const struct ksym_image *image = explained->image;

	ksym_json_open(out, key, '{');
	ksym_json_string(out, "dso", image->path);
	ksym_json_string(out, "owner", image->owner);
	ksym_json_string(out, "kind", kind_names[image->kind]);
	put_build_id(out, &image->build_id);
	ksym_json_number_if(out, "samples", explained->samples, counted);
	ksym_json_number_if(out, "unnamed", explained->unnamed, counted);
	put_regions(out, &explained->regions);
	put_sections(out, explained);
	put_files(out, &image->verdicts);
	ksym_buf_putc(out, '}');
}

static void put_images(struct ksym_buf *out, const char *key,
		       const struct ksym_explained_images *images, bool counted)
{
	ksym_json_open(out, key, '[');
	ksym_vec_for_each(image, images)
		put_image(out, NULL, *image, counted);
	ksym_buf_putc(out, ']');
}

static void put_identity_members(struct ksym_buf *out, const struct ksym_explained_kernel *kernel)
{
	const struct ksym_kernel_identity *identity = kernel->identity;

	ksym_json_number_if(out, "vmm_pid", (uint64_t)kernel->vmm_pid,
			    kernel->vmm_pid != KSYM_HOST);
	ksym_json_string(out, "release", identity->release);
	ksym_json_string(out, "machine", identity->arch->name);
	put_build_id(out, &identity->build_id);
	ksym_json_address_if(out, "slide", identity->kaslr_offset, identity->kaslr_offset_known);
	ksym_json_bool(out, "running", identity->running);
}

static void put_fix(struct ksym_buf *out, const struct ksym_explained_fix *fix)
{
	if (!fix->advice) {
		ksym_json_null(out, "remedy");
		return;
	}
	ksym_json_open(out, "remedy", '{');
	ksym_json_string(out, "advice", fix->advice);
	ksym_json_string(out, "prepare", fix->copying);
	ksym_json_string(out, "prepare_where", fix->where);
	ksym_json_string(out, "command", fix->command);
	ksym_json_string(out, "boot_image_command", fix->with_boot_image);
	ksym_buf_putc(out, '}');
}

static void put_misses(struct ksym_buf *out, const char *key, const char *unit,
		       const struct ksym_explained_misses *misses)
{
	ksym_json_open(out, key, '[');
	ksym_vec_for_each(miss, misses) {
		ksym_json_open(out, NULL, '{');
		ksym_json_number(out, unit, miss->miss_stat.samples);
		ksym_json_string(out, "mode", ksym_mode_name(miss->miss_stat.mode));
		ksym_json_string(out, "dso", miss->miss_stat.image->path);
		ksym_json_string(out, "reason", ksym_reason_name(miss->miss_stat.reason));
		ksym_json_string(out, "why", ksym_reason_text(miss->miss_stat.reason));
		put_fix(out, &miss->fix);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
}

static void put_overview(struct ksym_buf *out, const struct ksym_explanation *explanation)
{
	bool counted = explanation->recording;

	ksym_json_open(out, NULL, '{');
	ksym_json_string(out, "recording", explanation->recording);
	ksym_json_number_if(out, "samples", explanation->totals.samples, counted);
	ksym_json_number_if(out, "unnamed", explanation->unnamed, counted);
	ksym_json_number_if(out, "lost", explanation->totals.lost_samples, counted);

	ksym_json_open(out, "kernels", '[');
	ksym_vec_for_each(kernel, &explanation->kernels) {
		ksym_json_open(out, NULL, '{');
		put_identity_members(out, kernel);
		put_images(out, "images", &kernel->images, counted);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');

	put_images(out, "user_images", &explanation->user_images, counted);
	put_misses(out, "reasons", "samples", &explanation->misses);
	put_misses(out, "field_reasons", "fields", &explanation->field_misses);
	ksym_buf_puts(out, "}\n");
}

static void put_reply(struct ksym_buf *out, const struct ksym_explanation *explanation,
		      const struct ksym_explained_reply *explained)
{
	ksym_json_open(out, NULL, '{');
	ksym_reply_put_json_members(out, explained->reply, explanation->symbol_opts->demangle);
	ksym_json_string(out, "recording", explanation->recording);

	ksym_json_open(out, "kernel", '{');
	put_identity_members(out, &explanation->kernels.at[0]);
	ksym_buf_putc(out, '}');

	put_regions(out, &explained->history);
	if (explained->image)
		put_image(out, "image", explained->image, false);
	else
		ksym_json_null(out, "image");
	put_fix(out, &explained->fix);
	ksym_buf_puts(out, "}\n");
}

void ksym_explanation_put_json(struct ksym_buf *out, const struct ksym_explanation *explanation)
{
	if (!explanation->replies.len)
		put_overview(out, explanation);
	ksym_vec_for_each(reply, &explanation->replies)
		put_reply(out, explanation, reply);
}
