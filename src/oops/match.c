// SPDX-License-Identifier: MIT
#include "oops/match.h"

#include <elf.h>

#include "api/resolver.h"
#include "find/identity.h"

struct ksym_oops_matcher {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_oops_facts facts;

	struct ksym_resolver *resolver; /* opened at the first frame */
	char opened_for[KSYM_OOPS_MAX_RELEASE];
	struct ksym_build_id opened_id;

	/* What this boot's lines have shown. */
	bool other_kernel;
	struct ksym_map other_images; /* a set */
	bool has_delta;
	uint64_t delta; /* an address in the files minus the same in the log */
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

void ksym_oops_matcher_free(struct ksym_oops_matcher *matcher)
{
	if (matcher) {
		forget_boot(matcher);
		ksym_resolver_close(matcher->resolver);
	}
	free(matcher);
}

/* Files that the user named serve every boot. Otherwise the release and build id choose them. */
static struct ksym_error *open_kernel(struct ksym_oops_matcher *matcher)
{
	const struct ksym_symbol_opts *opts = matcher->symbol_opts;
	const char *release = opts->vmlinux || opts->kallsyms ? "" : matcher->facts.release;
	struct ksym_kernel_spec spec = { .release_from_modules = true };

	if (*release)
		spec = (struct ksym_kernel_spec){ false, release, matcher->facts.build_id };
	if (matcher->resolver && ksym_streq(matcher->opened_for, release) &&
	    (!spec.build_id.size || ksym_build_id_equal(&spec.build_id, &matcher->opened_id)))
		return NULL;

	forget_boot(matcher);
	ksym_resolver_close(KSYM_TAKE(matcher->resolver));
	matcher->opened_id = spec.build_id;
	memcpy(matcher->opened_for, release, strlen(release) + 1);
	return ksym_resolver_for_kernel(opts, &spec, &matcher->resolver);
}

static void check_identity(struct ksym_oops_matcher *matcher)
{
	const struct ksym_kernel_identity *kernel = ksym_kernel_identity(matcher->resolver->kernel);
	const struct ksym_oops_facts *log = &matcher->facts;
	const struct ksym_identity ran = { log->build_id, *log->release ? log->release : NULL,
					   ksym_arch_from_uname(log->machine) };
	const struct ksym_identity files = { kernel->build_id, kernel->release, kernel->arch };
	struct ksym_check_result check = ksym_identity_check(&ran, &files);

	if (check.trust != KSYM_TRUST_REJECTED || matcher->other_kernel)
		return;
	matcher->other_kernel =
		!ksym_file_is_usable(matcher->symbol_opts, KSYM_ORIGIN_NAMED, check.trust);
	ksym_warn(matcher->symbol_opts->log,
		  "the kernel's symbol file is from another build: %s; %s", check.why,
		  matcher->other_kernel ? "no lines are given: name the right file with --vmlinux"
					: "the lines may be wrong");
}

/* With its build id, a module's file can come from the cache or from a symbol server. */
static struct ksym_error *add_module_id(struct ksym_oops_matcher *matcher,
					const struct ksym_symref *reference)
{
	char dso[sizeof(reference->module) + sizeof("[]")];

	if (!matcher->opened_id.size || matcher->symbol_opts->module_paths.len ||
	    ksym_kernel_identity(matcher->resolver->kernel)->running)
		return NULL;
	snprintf(dso, sizeof(dso), "[%s]", reference->module);
	return ksym_kernel_add_build_id(matcher->resolver->kernel, dso, &reference->build_id);
}

static struct ksym_error *check_frame(struct ksym_oops_matcher *matcher,
				      const struct ksym_oops_frame *frame)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_symref_match *match;

	KSYM_TRY(add_module_id(matcher, &frame->reference));
	KSYM_TRY(ksym_resolver_find(matcher->resolver, &frame->reference, &found));
	if (found.other_build &&
	    !ksym_map_get(&matcher->other_images, (uintptr_t)found.other_build)) {
		KSYM_TRY_ALLOC(ksym_map_put(&matcher->other_images, (uintptr_t)found.other_build,
					    found.other_build));
		ksym_warn(matcher->symbol_opts->log,
			  "the files of %s are from another build: %s; no lines are given for it",
			  found.other_build->owner, found.why);
	}

	/* A frame with both a name and an address gives the KASLR offset. */
	match = found.matches.len == 1 ? found.matches.at : NULL;
	if (match && frame->has_address && match->has_address && frame->reference.size &&
	    match->location.image->kind == KSYM_IMAGE_KERNEL) {
		matcher->has_delta = true;
		matcher->delta = match->address - frame->address;
	}
	return NULL;
}

struct ksym_error *ksym_oops_matcher_check(struct ksym_oops_matcher *matcher,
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
	check_identity(matcher);

	while (!matcher->other_kernel && ksym_oops_take_line(&text, &line, &ending)) {
		ksym_oops_start_line(&reader, &line);
		while (ksym_oops_next_frame(&reader, &frame)) {
			/* In a truncated log, the last number may be incomplete. */
			if (frame.has_name && !(line.unfinished && frame.end == line.end))
				KSYM_TRY(check_frame(matcher, &frame));
		}
	}
	return NULL;
}

const char *ksym_oops_matcher_machine(const struct ksym_oops_matcher *matcher)
{
	if (matcher->facts.machine || !matcher->resolver)
		return matcher->facts.machine;
	return ksym_kernel_identity(matcher->resolver->kernel)->arch->name;
}

static struct ksym_error *locate_name(struct ksym_oops_matcher *matcher,
				      const struct ksym_symref *reference,
				      struct ksym_location *out)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	struct ksym_log *log = matcher->symbol_opts->log;

	KSYM_TRY(ksym_resolver_find(matcher->resolver, reference, &found));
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
	const struct ksym_kernel_identity *files = ksym_kernel_identity(matcher->resolver->kernel);
	const struct ksym_oops_facts *log = &matcher->facts;

	if (log->has_offset && files->kaslr_offset_known) {
		matcher->has_delta = true;
		matcher->delta = files->kaslr_offset - log->offset;
	} else if (log->has_offset && log->base) {
		KSYM_TRY(ksym_resolver_find(matcher->resolver, &text, &found));
		matcher->has_delta = found.matches.len == 1;
		matcher->delta = matcher->has_delta
					 ? found.matches.at->address - log->base - log->offset
					 : 0;
	} else if (files->arch->elf_machine == EM_ARM || matcher->symbol_opts->kallsyms) {
		if (files->arch->elf_machine != EM_ARM) /* arm has no KASLR */
			ksym_warn(matcher->symbol_opts->log,
				  "%s is taken to be from the same boot as the log",
				  matcher->symbol_opts->kallsyms);
		matcher->has_delta = true;
		matcher->delta = 0;
	}
	return NULL;
}

/* Only in vmlinux: the log does not say where modules were loaded. */
static struct ksym_error *locate_address(struct ksym_oops_matcher *matcher, uint64_t address,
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
	location = ksym_resolver_locate(matcher->resolver, address + matcher->delta);
	if (location.image->kind == KSYM_IMAGE_KERNEL)
		*out = location;
	return NULL;
}

struct ksym_error *ksym_oops_matcher_locate(struct ksym_oops_matcher *matcher,
					    const struct ksym_oops_frame *frame,
					    struct ksym_location *out)
{
	*out = (struct ksym_location){ 0 };
	if (!matcher->resolver || matcher->other_kernel)
		return NULL;

	if (frame->has_name) {
		KSYM_TRY(locate_name(matcher, &frame->reference, out));
		/* No instruction of the function lies at its very end. */
		if (frame->exact && frame->reference.size &&
		    frame->reference.offset == frame->reference.size)
			out->image = NULL;
		out->offset -= !frame->exact;
	} else {
		KSYM_TRY(locate_address(matcher, frame->address - !frame->exact, out));
	}
	if (out->image && ksym_map_get(&matcher->other_images, (uintptr_t)out->image))
		out->image = NULL;
	return NULL;
}
