// SPDX-License-Identifier: MIT
#include "oops/match.h"

#include "find/identity.h"
#include "oops/raw.h"
#include "space/data.h"

enum {
	/* CPUs print out of order, but not by as many seconds. */
	MAX_TIME_DISORDER = 2
};

struct ksym_oops_matcher {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_oops_facts facts;

	struct ksym_resolver *resolver; /* opened at the first frame */
	char opened_for[KSYM_OOPS_MAX_RELEASE];
	struct ksym_build_id opened_id;

	/* What this boot's lines have shown. */
	bool other_kernel;
	struct ksym_map other_images;	  /* a set */
	struct ksym_map confirmed_images; /* a set; each has a function of the printed size */
	struct ksym_oops_raw raw;
	uint64_t seconds; /* the last time stamp */
	bool may_be_several_boots;
	bool has_data_delta;
	uint64_t data_delta; /* the address of vmlinux's data in the files minus that in the log */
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
	ksym_oops_raw_free(&matcher->raw);
	ksym_map_free(&matcher->confirmed_images);
	matcher->other_kernel = matcher->may_be_several_boots = matcher->has_data_delta = false;
	matcher->seconds = 0;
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
	const char *release = ksym_names_kernel_file(opts) ? "" : matcher->facts.release;
	struct ksym_kernel_spec spec = { .module = matcher->facts.module };

	if (*release)
		spec.release = release;
	if (*release && !ksym_printed_id_is_partial(&matcher->facts.build_id))
		spec.build_id = matcher->facts.build_id;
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
	const struct ksym_identity files = { kernel->build_id, kernel->release, kernel->arch };
	struct ksym_identity ran = { log->build_id, *log->release ? log->release : NULL,
				     ksym_oops_matcher_arch(matcher) };
	struct ksym_check_result check;

	if (ksym_printed_id_matches(&ran.build_id, &files.build_id))
		ran.build_id = files.build_id;
	check = ksym_identity_check(&ran, &files);
	if (check.trust != KSYM_TRUST_REJECTED || matcher->other_kernel)
		return;
	matcher->other_kernel =
		!ksym_file_is_usable(matcher->symbol_opts, KSYM_ORIGIN_NAMED, check.trust);
	ksym_warn(matcher->symbol_opts->log,
		  "the kernel's symbol file is from another build: %s; %s", check.why,
		  matcher->other_kernel ? "no lines are given: name the right file with --vmlinux"
					: "the lines may be wrong");
}

/* A module's build id verifies its file, and finds it in the cache or on a symbol server. */
static struct ksym_error *add_module_id(struct ksym_oops_matcher *matcher,
					const struct ksym_symref *reference)
{
	char dso[sizeof(reference->module) + sizeof("[]")];

	if (!*reference->module || ksym_printed_id_is_partial(&reference->build_id))
		return NULL;
	snprintf(dso, sizeof(dso), "[%s]", reference->module);
	return ksym_kernel_add_build_id(matcher->resolver->kernel, dso, &reference->build_id);
}

/* A frame of vmlinux has the build id of the log's header, as one of a module has its own. */
static struct ksym_error *find_name(struct ksym_oops_matcher *matcher,
				    const struct ksym_oops_frame *frame,
				    struct ksym_symref_result *out)
{
	struct ksym_symref reference = frame->reference;

	if (!*reference.module && reference.size)
		reference.build_id = matcher->facts.build_id;
	return ksym_resolver_find(matcher->resolver, &reference, out);
}

static struct ksym_error *check_frame(struct ksym_oops_matcher *matcher,
				      const struct ksym_oops_frame *frame)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_symref_match *match;

	KSYM_TRY(add_module_id(matcher, &frame->reference));
	KSYM_TRY(find_name(matcher, frame, &found));
	if (found.other_build &&
	    !ksym_map_get(&matcher->other_images, (uintptr_t)found.other_build)) {
		KSYM_TRY_ALLOC(ksym_map_put(&matcher->other_images, (uintptr_t)found.other_build,
					    found.other_build));
		ksym_warn(matcher->symbol_opts->log,
			  "the files of %s are from another build: %s; no lines are given for it",
			  found.other_build->owner, found.why);
	}

	match = found.matches.len == 1 ? found.matches.at : NULL;
	if (!match || !frame->reference.size)
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&matcher->confirmed_images, (uintptr_t)match->location.image,
				    match->location.image));
	if (match->location.image->kind != KSYM_IMAGE_KERNEL)
		return NULL;
	matcher->raw.has_name = true;
	/* A frame with both a name and an address gives the KASLR offset. */
	if (frame->has_address && match->has_address) {
		matcher->may_be_several_boots |=
			matcher->raw.has_delta &&
			matcher->raw.delta != match->address - frame->address;
		matcher->raw.has_delta = true;
		matcher->raw.delta = match->address - frame->address;
	}
	return NULL;
}

static void check_time(struct ksym_oops_matcher *matcher, const struct ksym_text_line *line)
{
	uint64_t seconds;

	if (ksym_oops_read_time(line, &seconds)) {
		matcher->may_be_several_boots |= seconds + MAX_TIME_DISORDER < matcher->seconds;
		matcher->seconds = seconds;
	}
}

static struct ksym_error *check_lines(struct ksym_oops_matcher *matcher, struct ksym_text_line text)
{
	KSYM_AUTO(ksym_oops_lines_free) struct ksym_oops_lines lines = { text };
	struct ksym_oops_reader reader = { ksym_oops_matcher_arch(matcher) };
	struct ksym_oops_frame frame, pc = { 0 };
	struct ksym_oops_code code = { 0 };

	while (ksym_oops_next_line(&lines)) {
		check_time(matcher, &lines.text);
		ksym_oops_start_line(&reader, &lines.text);
		while (ksym_oops_next_frame(&reader, &frame)) {
			if (frame.is_variable)
				continue;
			/* In a truncated log, the last number may be incomplete. */
			if (frame.has_name &&
			    !(lines.text.unfinished && frame.end == lines.text.end))
				KSYM_TRY(check_frame(matcher, &frame));
			if (!frame.has_name)
				KSYM_TRY(ksym_oops_raw_add(&matcher->raw, &frame, NULL));
			if (frame.is_pc)
				pc = frame;
		}
		if (ksym_oops_read_code(&code, &lines.text) && pc.is_pc && !pc.has_name)
			KSYM_TRY(ksym_oops_raw_add(&matcher->raw, &pc, &code));
		pc.is_pc &= !ksym_oops_ends_dump(&lines.text);
	}
	KSYM_TRY_ALLOC(!lines.buffer.failed);
	KSYM_TRY(ksym_oops_raw_place(&matcher->raw, matcher->resolver, &matcher->facts));
	return ksym_oops_raw_core_delta(&matcher->raw, matcher->resolver, &matcher->facts,
					&matcher->has_data_delta, &matcher->data_delta);
}

struct ksym_error *ksym_oops_matcher_check(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_facts *facts, bool new_boot,
					   struct ksym_text_line text)
{
	matcher->facts = *facts;
	if (new_boot)
		forget_boot(matcher);
	if (!facts->has_frames)
		return NULL;
	KSYM_TRY(open_kernel(matcher));
	check_identity(matcher);
	return matcher->other_kernel ? NULL : check_lines(matcher, text);
}

const struct ksym_arch *ksym_oops_matcher_arch(const struct ksym_oops_matcher *matcher)
{
	const struct ksym_arch *log = matcher->facts.arch;
	const struct ksym_arch *files =
		matcher->resolver ? ksym_kernel_identity(matcher->resolver->kernel)->arch
				  : ksym_arch_from_uname(NULL);

	/* Register names do not tell MIPS from MIPS64. */
	return !log || log->elf_machine == files->elf_machine ? files : log;
}

static struct ksym_error *locate_name(struct ksym_oops_matcher *matcher,
				      const struct ksym_oops_frame *frame,
				      struct ksym_location *out)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_symref *reference = &frame->reference;
	struct ksym_log *log = matcher->symbol_opts->log;

	/* No instruction of the function lies at its very end. */
	if (frame->exact && reference->size && reference->offset == reference->size)
		return NULL;
	KSYM_TRY(find_name(matcher, frame, &found));
	if (found.matches.len == 1)
		*out = found.matches.at->location;
	/* Of functions with one name and size, the address may choose. */
	ksym_vec_for_each(match, &found.matches) {
		if (frame->has_address && matcher->raw.has_delta && match->has_address &&
		    match->address == frame->address + matcher->raw.delta)
			*out = match->location;
	}

	if (!out->image && found.matches.len)
		ksym_warn(log, "no line for %s: it could be any of %zu functions of that name",
			  reference->name, found.matches.len);
	/* Without a size it may be no frame at all, as in "rbp+0x8". */
	else if (!out->image && !found.other_build)
		ksym_log_add(log, reference->size ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
			     "no line: %s", found.why);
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
		KSYM_TRY(locate_name(matcher, frame, out));
	} else {
		*out = ksym_oops_raw_locate(&matcher->raw, frame);
		if (out->image && out->image->kind == KSYM_IMAGE_KERNEL &&
		    ksym_resolver_locate(matcher->resolver, out->offset - !frame->exact).image !=
			    out->image)
			out->image = NULL;
	}
	if (out->image && ksym_map_get(&matcher->other_images, (uintptr_t)out->image))
		out->image = NULL;
	return NULL;
}

/* A variable has no code to test, so the frames or the build id must have confirmed its file. */
static bool is_confirmed(const struct ksym_oops_matcher *matcher, const struct ksym_image *image)
{
	const struct ksym_build_id *printed = &matcher->facts.build_id;

	if (ksym_map_get(&matcher->other_images, (uintptr_t)image))
		return false;
	if (ksym_map_get(&matcher->confirmed_images, (uintptr_t)image))
		return true;
	return image->kind == KSYM_IMAGE_KERNEL &&
	       (ksym_oops_raw_confirms_core(&matcher->raw) ||
		(printed->size &&
		 ksym_printed_id_matches(
			 printed, &ksym_kernel_identity(matcher->resolver->kernel)->build_id)));
}

struct ksym_error *ksym_oops_matcher_name_data(struct ksym_oops_matcher *matcher, uint64_t address,
					       struct ksym_data_result *out)
{
	struct ksym_data_result data;

	*out = (struct ksym_data_result){ 0 };
	if (!matcher->has_data_delta || matcher->other_kernel || matcher->may_be_several_boots)
		return NULL;
	KSYM_TRY(ksym_resolve_data(matcher->resolver, address + matcher->data_delta, &data,
				   sizeof(data)));
	/* Modules and per-CPU areas do not move with vmlinux, and the files may know another
	 * boot's. */
	if (data.symbol && data.memory == KSYM_MEMORY_STATIC &&
	    ksym_data_image(&data)->kind == KSYM_IMAGE_KERNEL &&
	    is_confirmed(matcher, ksym_data_image(&data)))
		*out = data;
	return NULL;
}

struct variable_search {
	const struct ksym_symref *reference;
	struct ksym_data_result found;
	size_t count;
};

/* The kernel's size runs to the next symbol, and so takes in KASAN's redzone. */
static bool match_variable(void *context, const struct ksym_data_result *data)
{
	struct variable_search *search = context;

	if (data->memory == KSYM_MEMORY_STATIC && data->size <= search->reference->size &&
	    ksym_streq(data->symbol, search->reference->name)) {
		search->found = *data;
		search->count++;
	}
	return true;
}

struct ksym_error *ksym_oops_matcher_find_data(struct ksym_oops_matcher *matcher,
					       const struct ksym_oops_frame *frame,
					       struct ksym_data_result *out)
{
	const struct ksym_symref *reference = &frame->reference;
	struct variable_search search = { reference };

	if (!frame->has_name)
		return ksym_oops_matcher_name_data(matcher, frame->address, out);
	*out = (struct ksym_data_result){ 0 };
	if (!matcher->resolver || matcher->other_kernel)
		return NULL;
	KSYM_TRY(ksym_error_only_nomem(ksym_resolve_data_name(
		matcher->resolver, *reference->module ? reference->module : "vmlinux",
		reference->name, match_variable, &search)));
	if (search.count != 1 || !search.found.size ||
	    !is_confirmed(matcher, ksym_data_image(&search.found)))
		return NULL;
	if (reference->offset < search.found.size)
		return ksym_resolve_data(matcher->resolver,
					 search.found.address + reference->offset, out,
					 sizeof(*out));
	*out = search.found;
	out->offset = reference->offset;
	return NULL;
}
