// SPDX-License-Identifier: MIT
#include "oops/match.h"

#include <elf.h>

struct ksym_oops_matcher {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_oops_facts facts;

	struct ksym_kernel *kernel; /* opened at the first frame */
	struct ksym_symref_finder *finder;
	char opened_for[KSYM_OOPS_MAX_RELEASE];
	struct ksym_build_id opened_id;

	/* What this boot's lines have shown. */
	bool other_kernel;
	struct ksym_map other_images; /* a set */
	bool has_delta;
	uint64_t delta; /* an address in `kernel` minus the same in the log */
};

struct ksym_error *ksym_oops_matcher_new(const struct ksym_symbol_opts *symbol_opts,
					 struct ksym_oops_matcher **out)
{
	KSYM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->symbol_opts = symbol_opts;
	return NULL;
}

static void forget_boot(struct ksym_oops_matcher *matcher)
{
	ksym_map_free(&matcher->other_images);
	matcher->other_kernel = matcher->has_delta = false;
}

static void close_kernel(struct ksym_oops_matcher *matcher)
{
	forget_boot(matcher);
	ksym_symref_finder_free(KSYM_TAKE(matcher->finder));
	if (matcher->kernel)
		ksym_kernel_free(KSYM_TAKE(matcher->kernel));
}

void ksym_oops_matcher_free(struct ksym_oops_matcher *matcher)
{
	if (matcher)
		close_kernel(matcher);
	free(matcher);
}

/* Files that the user named serve every release. Any others are chosen by it and its id. */
static struct ksym_error *open_kernel(struct ksym_oops_matcher *matcher)
{
	const struct ksym_symbol_opts *symbol_opts = matcher->symbol_opts;
	const char *release =
		symbol_opts->vmlinux || symbol_opts->kallsyms ? "" : matcher->facts.release;
	struct ksym_kernel_facts facts = { KSYM_KERNEL_STANDALONE,
					   .release = *release ? release : NULL };
	struct ksym_build_id id = *release ? matcher->facts.build_id : (struct ksym_build_id){ 0 };
	KSYM_AUTO(ksym_freep) char *of_modules = NULL;

	if (matcher->finder && ksym_streq(matcher->opened_for, release) &&
	    (!id.size || ksym_build_id_equal(&id, &matcher->opened_id)))
		return NULL;

	close_kernel(matcher);
	matcher->opened_id = id;
	memcpy(matcher->opened_for, release, strlen(release) + 1);
	if (!symbol_opts->vmlinux && !symbol_opts->kallsyms && !*release) {
		KSYM_TRY(ksym_named_module_release(symbol_opts, &of_modules));
		facts.release = of_modules;
	}
	KSYM_TRY(ksym_kernel_new(symbol_opts, &facts, &matcher->kernel));
	KSYM_TRY(ksym_kernel_add_build_id(matcher->kernel, "[kernel.kallsyms]", &id));
	KSYM_TRY(ksym_kernel_update(matcher->kernel));
	matcher->finder =
		ksym_symref_finder_new(matcher->kernel, KSYM_TIME_END, symbol_opts->trust_symbols);
	KSYM_TRY_ALLOC(matcher->finder);
	return NULL;
}

static void differ(struct ksym_oops_matcher *matcher, const char *what, const char *in_log,
		   const char *in_files)
{
	if (matcher->other_kernel)
		return;
	matcher->other_kernel = !matcher->symbol_opts->trust_symbols;
	ksym_warn(
		matcher->symbol_opts->log,
		"the kernel's files are from another build: the log has %s %s, and they have %s; %s",
		what, in_log, in_files,
		matcher->other_kernel ? "no lines are given: name the right file with --vmlinux"
				      : "the lines may be wrong");
}

static void compare_identity(struct ksym_oops_matcher *matcher)
{
	const struct ksym_kernel_identity *files = ksym_kernel_identity(matcher->kernel);
	const struct ksym_oops_facts *log = &matcher->facts;
	const struct ksym_arch *arch = ksym_arch_from_uname(log->machine);

	if (*log->release && files->release && !ksym_streq(log->release, files->release))
		differ(matcher, "release", log->release, files->release);
	if (log->build_id.size && files->build_id.size &&
	    !ksym_build_id_equal(&log->build_id, &files->build_id))
		differ(matcher, "build id", ksym_build_id_format(&log->build_id).hex,
		       ksym_build_id_format(&files->build_id).hex);
	if (log->machine && files->arch->elf_machine != EM_NONE && files->arch != arch)
		differ(matcher, "architecture", arch->name, files->arch->name);
}

/* With its build id, a module's file can come from the cache or from a symbol server. */
static struct ksym_error *tell_module_id(struct ksym_oops_matcher *matcher,
					 const struct ksym_symref *reference)
{
	char dso[sizeof(reference->module) + sizeof("[]")];

	if (!matcher->opened_id.size || matcher->symbol_opts->module_paths.len ||
	    ksym_kernel_identity(matcher->kernel)->running)
		return NULL;
	snprintf(dso, sizeof(dso), "[%s]", reference->module);
	return ksym_kernel_add_build_id(matcher->kernel, dso, &reference->build_id);
}

static struct ksym_error *study_frame(struct ksym_oops_matcher *matcher,
				      const struct ksym_oops_frame *frame)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_symref_match *match;

	KSYM_TRY(tell_module_id(matcher, &frame->reference));
	KSYM_TRY(ksym_symref_find(matcher->finder, &frame->reference, &found));
	if (found.other_build &&
	    !ksym_map_get(&matcher->other_images, (uintptr_t)found.other_build)) {
		KSYM_TRY_ALLOC(ksym_map_put(&matcher->other_images, (uintptr_t)found.other_build,
					    found.other_build));
		ksym_warn(matcher->symbol_opts->log,
			  "the files of %s are from another build: %s; no lines are given for it",
			  found.other_build->owner, found.why);
	}

	/* A frame with both name and address tells where the kernel lay. */
	match = found.matches.len == 1 ? found.matches.at : NULL;
	if (match && frame->has_address && match->has_address && frame->reference.size &&
	    match->location.image->kind == KSYM_IMAGE_KERNEL) {
		matcher->has_delta = true;
		matcher->delta = match->address - frame->address;
	}
	return NULL;
}

struct ksym_error *ksym_oops_matcher_study(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_facts *facts, bool new_boot,
					   struct ksym_text_line text)
{
	struct ksym_oops_reader reader = { 0 };
	struct ksym_text_line line, ending;
	struct ksym_oops_frame frame;

	matcher->facts = *facts;
	if (new_boot)
		forget_boot(matcher);
	if (!facts->has_frames)
		return NULL;
	KSYM_TRY(open_kernel(matcher));
	compare_identity(matcher);

	while (!matcher->other_kernel && ksym_oops_take_line(&text, &line, &ending)) {
		ksym_oops_start_line(&reader, &line);
		while (ksym_oops_next_frame(&reader, &frame)) {
			/* The last digits of a log that was cut are no evidence. */
			if (frame.has_name && !(line.unfinished && frame.end == line.end))
				KSYM_TRY(study_frame(matcher, &frame));
		}
	}
	return NULL;
}

const char *ksym_oops_matcher_machine(const struct ksym_oops_matcher *matcher)
{
	if (matcher->facts.machine || !matcher->finder)
		return matcher->facts.machine;
	return ksym_kernel_identity(matcher->kernel)->arch->name;
}

static struct ksym_error *place_name(struct ksym_oops_matcher *matcher,
				     const struct ksym_symref *reference, struct ksym_location *out)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	struct ksym_log *log = matcher->symbol_opts->log;

	KSYM_TRY(ksym_symref_find(matcher->finder, reference, &found));
	if (found.matches.len == 1)
		*out = found.matches.at->location;
	else if (found.matches.len)
		ksym_warn(log, "no line for %s: it could be any of %zu functions of that name",
			  reference->name, found.matches.len);
	else if (!found.other_build) /* without a size it may be no frame at all, as in "rbp+0x8" */
		ksym_log_add(log, reference->size ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
			     "no line: %s", found.why);
	return NULL;
}

static struct ksym_error *find_delta(struct ksym_oops_matcher *matcher)
{
	static const struct ksym_symref text = { .name = "_text", .module = "vmlinux" };
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_kernel_identity *files = ksym_kernel_identity(matcher->kernel);
	const struct ksym_oops_facts *log = &matcher->facts;

	if (log->has_offset && files->kaslr_offset_known) {
		matcher->has_delta = true;
		matcher->delta = files->kaslr_offset - log->offset;
	} else if (log->has_offset && log->base) {
		KSYM_TRY(ksym_symref_find(matcher->finder, &text, &found));
		matcher->has_delta = found.matches.len == 1;
		matcher->delta = matcher->has_delta
					 ? found.matches.at->address - log->base - log->offset
					 : 0;
	} else if (files->arch->elf_machine == EM_ARM || matcher->symbol_opts->kallsyms) {
		if (files->arch->elf_machine != EM_ARM) /* which never moves */
			ksym_warn(matcher->symbol_opts->log,
				  "%s is taken to be from the same boot as the log",
				  matcher->symbol_opts->kallsyms);
		matcher->has_delta = true;
		matcher->delta = 0;
	}
	return NULL;
}

/* Only in the core kernel: a module that the kernel had no name for was gone by then. */
static struct ksym_error *place_address(struct ksym_oops_matcher *matcher, uint64_t address,
					struct ksym_location *out)
{
	struct ksym_location location;

	if (!matcher->has_delta || matcher->facts.has_offset)
		KSYM_TRY(find_delta(matcher));
	if (!matcher->has_delta) {
		ksym_warn(
			matcher->symbol_opts->log,
			"raw addresses are left as they are, since the log has no 'Kernel Offset:' line; give the offset with --kernel-offset");
		return NULL;
	}
	location = ksym_kernel_locate(matcher->kernel, KSYM_TIME_END, address + matcher->delta);
	if (location.image->kind == KSYM_IMAGE_KERNEL)
		*out = location;
	return NULL;
}

struct ksym_error *ksym_oops_matcher_place(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_frame *frame,
					   struct ksym_location *out)
{
	*out = (struct ksym_location){ 0 };
	if (!matcher->finder || matcher->other_kernel)
		return NULL;

	if (frame->has_name) {
		KSYM_TRY(place_name(matcher, &frame->reference, out));
		/* No instruction of the function lies at its very end. */
		if (frame->exact && frame->reference.size &&
		    frame->reference.offset == frame->reference.size)
			out->image = NULL;
		out->offset -= !frame->exact;
	} else {
		KSYM_TRY(place_address(matcher, frame->address - !frame->exact, out));
	}
	if (out->image && ksym_map_get(&matcher->other_images, (uintptr_t)out->image))
		out->image = NULL;
	return NULL;
}
