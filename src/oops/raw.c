// SPDX-License-Identifier: MIT
#include "oops/raw.h"

#include <elf.h>

/* The odds that a module's base needs over each of the others, times their number. */
#define BASE_ODDS 1e3
/* With lower odds, a file is used with a warning. Two return addresses reach them. */
#define CONVINCING_ODDS 50

enum {
	PAGE = 4096,
	MAX_IMAGES = 256,
	MAX_RETURNS = 256, /* that are tested, for each image */
	MAX_MODULE_SIZE = 16 << 20,
};

/* A kernel that has none of these symbols runs at the address that it was linked for. */
static const char *const relocators[] = {
	"kaslr_get_random_long", "kaslr_init",	      "kaslr_early_init",  "__pi_kaslr_early_init",
	"relocate_kernel",	 "__relocate_kernel", "_relocation_start", "__pi_relocate_kernel",
	"__kaslr_offset",	 "vm_layout",	      "relocate",
};

static struct ksym_oops_raw_image *find_image(const struct ksym_oops_raw *raw,
					      const struct ksym_oops_frame *frame)
{
	ksym_vec_for_each(image, &raw->images) {
		if (image->printed_base == frame->module_base &&
		    ksym_streq(image->module, frame->reference.module))
			return image;
	}
	return NULL;
}

static struct ksym_error *add_return(struct ksym_oops_evidence *evidence, uint64_t address)
{
	size_t len = evidence->returns.len;
	size_t above = ksym_upper_bound_u64(evidence->returns.at, len, address);

	if (len == MAX_RETURNS || (above && evidence->returns.at[above - 1] == address))
		return NULL;
	KSYM_TRY_ALLOC(ksym_vec_push(&evidence->returns, address));
	memmove(evidence->returns.at + above + 1, evidence->returns.at + above,
		(len - above) * sizeof(address));
	evidence->returns.at[above] = address;
	return NULL;
}

struct ksym_error *ksym_oops_raw_add(struct ksym_oops_raw *raw, const struct ksym_oops_frame *frame,
				     const struct ksym_oops_code *code)
{
	struct ksym_oops_raw_image *image = find_image(raw, frame);

	if (!image) {
		struct ksym_oops_raw_image added = { "", frame->module_base, frame->module_size,
						     UINT64_MAX };

		if (raw->images.len == MAX_IMAGES)
			return NULL;
		memcpy(added.module, frame->reference.module, strlen(frame->reference.module));
		KSYM_TRY_ALLOC(ksym_vec_push(&raw->images, added));
		image = ksym_vec_last(&raw->images);
	}
	image->changed = true;
	image->lowest = KSYM_MIN(image->lowest, frame->address);
	image->highest = KSYM_MAX(image->highest, frame->address);
	if (code) {
		image->evidence.pc = frame->address;
		image->evidence.code = *code;
	}
	return frame->exact || frame->is_guess ? NULL
					       : add_return(&image->evidence, frame->address);
}

static bool take_start(void *start, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	*(uint64_t *)start = symbol->start;
	return false;
}

static struct ksym_error *is_relocatable(struct ksym_image *core, bool *relocatable)
{
	uint64_t start = 0;

	for (size_t i = 0; i < ARRAY_SIZE(relocators) && !start; i++)
		KSYM_TRY(ksym_image_each_symbol(core, relocators[i], take_start, &start));
	*relocatable = start;
	return NULL;
}

/* Sets `*found` and `*delta` if the log states its KASLR offset; else leaves them. */
static struct ksym_error *apply_stated_offset(const struct ksym_resolver *resolver,
					      const struct ksym_oops_facts *log, bool *found,
					      uint64_t *delta)
{
	const struct ksym_kernel_identity *files = ksym_kernel_identity(resolver->kernel);
	uint64_t text = 0;
	size_t count;

	if (!log->has_offset)
		return NULL;
	KSYM_TRY(ksym_image_each_symbol(ksym_kernel_images(resolver->kernel, &count)[0], "_text",
					take_start, &text));
	if (files->kaslr_offset_known || (log->base && text)) {
		*delta = (files->kaslr_offset_known ? files->kaslr_offset : text - log->base) -
			 log->offset;
		*found = true;
	}
	return NULL;
}

/* Sets `*found` and `*delta` if the log, or the lack of KASLR, tells where vmlinux was. */
static struct ksym_error *find_core_delta(const struct ksym_oops_raw_image *addresses,
					  const struct ksym_resolver *resolver,
					  struct ksym_image *core,
					  const struct ksym_oops_facts *log, bool *found,
					  uint64_t *delta)
{
	const struct ksym_kernel_identity *files = ksym_kernel_identity(resolver->kernel);
	const struct ksym_symbol_opts *opts = resolver->symbol_opts;
	uint64_t text = 0, end = 0;
	bool relocatable = false;

	KSYM_TRY(ksym_image_each_symbol(core, "_text", take_start, &text));
	KSYM_TRY(ksym_image_each_symbol(core, "_etext", take_start, &end));
	KSYM_TRY(apply_stated_offset(resolver, log, found, delta));
	if (*found)
		return NULL;

	*delta = 0;
	KSYM_TRY(is_relocatable(core, &relocatable));
	if (files->arch->elf_machine == EM_ARM) /* arm has no KASLR */
		*found = true;
	else if (!opts->kallsyms || files->kaslr_offset_known)
		*found = !relocatable && addresses->lowest < end && addresses->highest > text;
	else if ((*found = opts->trust_symbols || (!relocatable && !log->offset)))
		ksym_warn(opts->log, "%s is taken to be from the same boot as the log",
			  opts->kallsyms);
	return NULL;
}

/* Keeps the image unless the addresses reject it. */
static struct ksym_error *use_if_fit(struct ksym_oops_raw_image *addresses,
				     struct ksym_image *image, const struct ksym_symbol_opts *opts)
{
	struct ksym_oops_fit fit;

	KSYM_TRY(ksym_oops_test_fit(&addresses->evidence, image, addresses->delta, &fit));
	addresses->is_confirmed = !fit.rejects && fit.odds >= CONVINCING_ODDS;
	if (!fit.rejects || opts->trust_symbols)
		addresses->image = image;
	if (fit.code_tested && !fit.code_matches)
		ksym_warn(
			opts->log,
			"the files of %s are from another build, or the offset is wrong: they have other code than the log's Code: line; %s",
			image->owner,
			addresses->image ? "the names may be wrong" : "no names are given");
	else if (fit.rejects)
		ksym_warn(
			opts->log,
			"the files of %s are from another build, or the offset is wrong: %u of %u return addresses follow no call; %s",
			image->owner, fit.returns - fit.after_call, fit.returns,
			addresses->image ? "the names may be wrong" : "no names are given");
	else if (fit.odds < CONVINCING_ODDS)
		ksym_warn(
			opts->log,
			"raw addresses are named from the files of %s with little to test them against: %u return addresses could be compared with the code, and %u follow a call",
			image->owner, fit.returns, fit.after_call);
	return NULL;
}

/* Without the log's offset, a dump's own is used if the log's addresses fit its code there. */
static struct ksym_error *fits_dump(const struct ksym_oops_raw_image *addresses,
				    struct ksym_image *core, const struct ksym_symbol_opts *opts,
				    bool *found)
{
	struct ksym_oops_fit fit;

	KSYM_TRY(ksym_oops_test_fit(&addresses->evidence, core, 0, &fit));
	*found = opts->trust_symbols || (!fit.rejects && fit.odds >= BASE_ODDS);
	return NULL;
}

static struct ksym_error *place_core(const struct ksym_oops_raw *raw,
				     struct ksym_oops_raw_image *addresses,
				     struct ksym_resolver *resolver,
				     const struct ksym_oops_facts *log)
{
	const struct ksym_symbol_opts *opts = resolver->symbol_opts;
	size_t count;
	struct ksym_image *core = ksym_kernel_images(resolver->kernel, &count)[0];
	bool found = raw->has_delta;

	addresses->delta = raw->delta;
	KSYM_TRY(find_core_delta(addresses, resolver, core, log, &found, &addresses->delta));
	if (!found && opts->vmcore)
		KSYM_TRY(fits_dump(addresses, core, opts, &found));
	if (!found)
		ksym_warn(
			opts->log,
			"raw addresses are left as they are, since the log has no 'Kernel Offset:' line; give the offset with --kernel-offset%s",
			opts->kallsyms ? ", or --trust-symbols if --kallsyms is of the same boot"
				       : "");
	else if (raw->has_name)
		addresses->image = core;
	else
		return use_if_fit(addresses, core, opts);
	return NULL;
}

/*
 * Tries each page at which the module may have started. Its init code has pages of its own, so
 * either the lowest or the highest address may lie outside.
 */
static struct ksym_error *search_base(struct ksym_oops_raw_image *addresses,
				      struct ksym_image *image)
{
	uint64_t size = KSYM_MIN(addresses->size, MAX_MODULE_SIZE), bases = 0;
	uint64_t base = addresses->highest & ~(uint64_t)(PAGE - 1);
	double best = 0, second = 1;

	for (; base && (base > addresses->lowest || addresses->lowest - base < size);
	     base -= PAGE) {
		struct ksym_oops_fit fit;

		if (addresses->highest - base >= size && base > addresses->lowest)
			base = KSYM_MAX(addresses->lowest & ~(uint64_t)(PAGE - 1), PAGE);
		KSYM_TRY(ksym_oops_test_fit(&addresses->evidence, image, -base, &fit));
		bases += fit.returns || fit.code_tested;
		if (fit.odds > best && !fit.rejects) {
			second = KSYM_MAX(second, best);
			best = fit.odds;
			addresses->delta = -base;
		} else {
			second = KSYM_MAX(second, fit.odds);
		}
	}
	if (best > BASE_ODDS * (double)bases && best > BASE_ODDS * second)
		addresses->image = image;
	return NULL;
}

/*
 * A module that is not loaded is laid out from offset 0, as the loader does it, up to the first PLT
 * or init section. Finds that end.
 */
static struct ksym_error *find_layout_end(struct ksym_image *image, const struct ksym_arch *arch,
					  uint64_t *end)
{
	const struct ksym_kernel_section *section;
	size_t count;

	*end = 0;
	KSYM_TRY(ksym_kernel_image_sections(image, &section, &count));
	for (; count-- && !arch->stubs_come_first; section++) {
		if (!section->placed_by || !ksym_streq(section->placed_by, "file") ||
		    ksym_arch_is_stub_section(arch, section->name) ||
		    ksym_starts_with(section->name, ".init"))
			break;
		*end = section->end;
	}
	return NULL;
}

static struct ksym_error *place_module(struct ksym_oops_raw_image *addresses,
				       struct ksym_resolver *resolver)
{
	const struct ksym_symbol_opts *opts = resolver->symbol_opts;
	uint64_t base = addresses->printed_base;
	struct ksym_image *image;
	struct ksym_error *err = ksym_kernel_module(resolver->kernel, addresses->module, &image);

	if (err) {
		ksym_warn(opts->log, "no names: %s", ksym_error_message(err));
		return ksym_error_only_nomem(err);
	}
	KSYM_TRY(find_layout_end(image, ksym_kernel_identity(resolver->kernel)->arch,
				 &addresses->end));
	addresses->delta = -base;
	if (!(base % PAGE) && (addresses->lowest - base < addresses->size ||
			       addresses->highest - base < addresses->size))
		return use_if_fit(addresses, image, opts);

	KSYM_TRY(search_base(addresses, image));
	if (!addresses->image)
		ksym_warn(
			opts->log,
			"raw addresses in %s are left as they are: the log hides where it was loaded, and too few of them follow a call in its file to tell",
			addresses->module);
	return NULL;
}

struct ksym_error *ksym_oops_raw_place(struct ksym_oops_raw *raw, struct ksym_resolver *resolver,
				       const struct ksym_oops_facts *facts)
{
	ksym_vec_for_each(image, &raw->images) {
		if (!image->changed)
			continue;
		image->image = NULL;
		image->is_confirmed = false;
		KSYM_TRY(*image->module ? place_module(image, resolver)
					: place_core(raw, image, resolver, facts));
		image->changed = false;
	}
	return NULL;
}

struct ksym_location ksym_oops_raw_locate(const struct ksym_oops_raw *raw,
					  const struct ksym_oops_frame *frame)
{
	const struct ksym_oops_raw_image *found = find_image(raw, frame);

	if (!found || (*found->module && frame->address + found->delta >= found->end))
		return (struct ksym_location){ 0 };
	return (struct ksym_location){ found->image, frame->address + found->delta };
}

static const struct ksym_oops_raw_image *find_core(const struct ksym_oops_raw *raw)
{
	return find_image(raw, &(struct ksym_oops_frame){ 0 });
}

bool ksym_oops_raw_confirms_core(const struct ksym_oops_raw *raw)
{
	const struct ksym_oops_raw_image *core = find_core(raw);

	return core && core->is_confirmed;
}

struct ksym_error *ksym_oops_raw_core_delta(const struct ksym_oops_raw *raw,
					    const struct ksym_resolver *resolver,
					    const struct ksym_oops_facts *facts, bool *found,
					    uint64_t *delta)
{
	const struct ksym_oops_raw_image *core = find_core(raw);

	*found = raw->has_delta || ksym_oops_raw_confirms_core(raw) ||
		 ksym_kernel_identity(resolver->kernel)->arch->elf_machine == EM_ARM;
	*delta = raw->has_delta ? raw->delta : core ? core->delta : 0;
	KSYM_TRY(apply_stated_offset(resolver, facts, found, delta));
	/* The last test is for raw addresses that the file's code has rejected. */
	if ((raw->has_delta && *delta != raw->delta) || (core && !core->image))
		*found = false;
	return NULL;
}

void ksym_oops_raw_free(struct ksym_oops_raw *raw)
{
	ksym_vec_for_each(image, &raw->images)
		ksym_vec_free(&image->evidence.returns);
	ksym_vec_free(&raw->images);
	*raw = (struct ksym_oops_raw){ 0 };
}
