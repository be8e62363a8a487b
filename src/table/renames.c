// SPDX-License-Identifier: MIT
/* Pairs the programs and libraries of compared recordings whose file names differ. */
#include "table/renames.h"

#include "table/user_files.h"

/* One recording. */
struct side {
	const struct ksym_profile *profile;
	struct ksym_user_files files;
	struct ksym_strings functions; /* the sampled ones of the main program */
};

static void side_free(struct side *side)
{
	ksym_user_files_free(&side->files);
	ksym_strings_free(&side->functions);
}

void ksym_renames_free(struct ksym_renames *renames)
{
	ksym_vec_free(&renames->objects);
	ksym_arena_free(&renames->arena);
}

const char *ksym_renames_object(const struct ksym_renames *renames, const struct ksym_image *image)
{
	if (ksym_starts_with(image->dso, "[guest.kernel.kallsyms."))
		return "[guest.kernel.kallsyms]";
	if (image->kind == KSYM_IMAGE_JIT ||
	    (ksym_starts_with(image->dso, "jitted-") && ksym_ends_with(image->dso, ".so")))
		return "[JIT]";
	ksym_vec_for_each(rename, &renames->objects) {
		if (image->kind == KSYM_IMAGE_USER && ksym_streq(rename->from, image->dso))
			return rename->to;
	}
	return image->dso;
}

/* The only version of a library in a recording, or NULL if it has none or several. */
static const struct ksym_user_file *only_version(const struct side *side,
						 const struct ksym_user_file *library)
{
	const struct ksym_user_file *found = NULL;

	ksym_vec_for_each(file, &side->files.list) {
		if (file->stem_len != library->stem_len ||
		    strncmp(file->image->dso, library->image->dso, file->stem_len) != 0)
			continue;
		if (found)
			return NULL;
		found = file;
	}
	return found;
}

static struct ksym_error *pair_libraries(struct ksym_renames *renames, const struct side *baseline,
					 const struct side *other)
{
	ksym_vec_for_each(file, &baseline->files.list) {
		const char *name = file->image->dso, *stem;
		const struct ksym_user_file *partner;

		if (!file->stem_len || !file->in_stacks ||
		    ksym_user_files_find(&other->files, name))
			continue;
		partner = only_version(other, file);
		if (!partner || !only_version(baseline, file))
			continue;
		KSYM_TRY_ALLOC(stem = ksym_arena_strndup(&renames->arena, name, file->stem_len));
		KSYM_TRY_ALLOC(
			ksym_vec_push(&renames->objects, (struct ksym_rename){ name, stem }));
		KSYM_TRY_ALLOC(ksym_vec_push(&renames->objects,
					     (struct ksym_rename){ partner->image->dso, stem }));
	}
	return NULL;
}

/* Any two programs may have these. */
static bool is_commonplace(const char *name)
{
	return ksym_streq(name, "main") || ksym_streq(name, "_start") ||
	       ksym_ends_with(name, "@plt");
}

static struct ksym_error *list_functions(struct side *side)
{
	for (uint32_t id = 0; id < side->profile->frame_count; id++) {
		const struct ksym_frame *frame = ksym_replay_frame(side->profile->replay, id);
		const char *name = frame->name;

		if (name && ksym_streq(frame->location.image->dso, side->files.main->image->dso) &&
		    !is_commonplace(name))
			KSYM_TRY_ALLOC(ksym_strings_intern(&side->functions, name, strlen(name)));
	}
	return NULL;
}

/* Unrelated programs share some functions too: templates, and a language's runtime. */
static bool share_half_their_functions(const struct side *baseline, const struct side *other)
{
	size_t fewer = KSYM_MIN(baseline->functions.index.count, other->functions.index.count);
	size_t shared = 0;
	const char *name;

	ksym_map_for_each(name, &other->functions.index)
		shared += ksym_strings_hold(&baseline->functions, name);
	return shared && 2 * shared >= fewer;
}

/* Whether the main program has nine in ten samples, as in a recording of one command. */
static bool is_of_one_program(const struct side *side)
{
	uint64_t all = 0;

	ksym_vec_for_each(total, &side->profile->totals)
		all += total->samples;
	return ksym_user_file_samples(side->files.main) >= all - all / 10;
}

/* Two recordings of a whole machine may well have unrelated programs at their tops. */
static bool are_builds_of_one_program(const struct side *baseline, const struct side *other)
{
	const struct ksym_user_file *before = baseline->files.main, *after = other->files.main;

	if (!before || !after || ksym_user_files_find(&other->files, before->image->dso) ||
	    ksym_user_files_find(&baseline->files, after->image->dso))
		return false;
	return share_half_their_functions(baseline, other) ||
	       (is_of_one_program(baseline) && is_of_one_program(other));
}

KSYM_DEFINE_VEC(program_list, struct ksym_user_file);

static struct ksym_error *add_program(struct program_list *programs,
				      const struct ksym_user_file *program)
{
	ksym_vec_for_each(known, programs) {
		if (ksym_streq(known->image->dso, program->image->dso))
			return NULL;
	}
	KSYM_TRY_ALLOC(ksym_vec_push(programs, *program));
	return NULL;
}

static void rename_threads(struct ksym_profile *profile, const char *program, const char *to)
{
	ksym_vec_for_each(stack, &profile->stacks) {
		if (strncmp((*stack)->comm, program, KSYM_COMM_MAX) == 0)
			(*stack)->comm = to;
	}
}

static struct ksym_error *rename_programs(struct ksym_renames *renames,
					  const struct program_list *programs,
					  struct ksym_profile *const *profiles, size_t count)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf joined = { 0 };
	bool names_threads = true;
	const char *to;

	ksym_vec_for_each(program, programs) {
		ksym_buf_printf(&joined, "%s%s", joined.len ? "=>" : "", program->image->dso);
		names_threads &= program->in_threads > 0;
	}
	to = ksym_arena_strdup(&renames->arena, ksym_buf_string(&joined));
	KSYM_TRY_ALLOC(to && !joined.failed);

	ksym_vec_for_each(program, programs) {
		const char *name = program->image->dso;

		KSYM_TRY_ALLOC(ksym_vec_push(&renames->objects, (struct ksym_rename){ name, to }));
		for (size_t i = 0; names_threads && i < count; i++)
			rename_threads(profiles[i], name, to);
	}
	return NULL;
}

static struct ksym_error *read_side(struct side *side)
{
	KSYM_TRY(ksym_user_files_count(&side->files, side->profile));
	return side->files.main ? list_functions(side) : NULL;
}

struct ksym_error *ksym_renames_find(struct ksym_renames *renames,
				     struct ksym_profile *const *profiles, size_t count)
{
	KSYM_AUTO(side_free) struct side baseline = { profiles[0] };
	KSYM_AUTO(ksym_vec_free) struct program_list programs = { 0 };

	KSYM_TRY(read_side(&baseline));
	for (size_t i = 1; i < count; i++) {
		KSYM_AUTO(side_free) struct side other = { profiles[i] };

		KSYM_TRY(read_side(&other));
		KSYM_TRY(pair_libraries(renames, &baseline, &other));
		if (are_builds_of_one_program(&baseline, &other)) {
			KSYM_TRY(add_program(&programs, baseline.files.main));
			KSYM_TRY(add_program(&programs, other.files.main));
		}
	}
	return programs.len ? rename_programs(renames, &programs, profiles, count) : NULL;
}
