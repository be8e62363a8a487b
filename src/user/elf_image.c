// SPDX-License-Identifier: MIT
/* The image of a program, a library or the vdso. */
#include "dwarf/supplement.h"
#include "find/debug_file.h"
#include "find/debuginfod.h"
#include "user/find.h"
#include "user/verify.h"

static bool has_dwarf(const struct ksym_elf *elf)
{
	return elf &&
	       (ksym_elf_section_bytes(elf, ksym_elf_section_named(elf, ".debug_info")).size ||
		ksym_elf_section_named(elf, ".zdebug_info"));
}

/* Without the file that ran, the mapping tells where in it the debug file's sections lay. */
static struct ksym_error *find_ranges(const struct ksym_user_image *user,
				      const struct ksym_elf *debug, struct ksym_user_names *names)
{
	uint64_t distance;

	if (user->code)
		return ksym_user_names_read_ranges(names, user->code, NULL);
	if (ksym_user_place_segment(user, debug, &distance))
		return ksym_user_names_read_ranges(names, debug, &distance);
	return NULL;
}

/* Damaged MiniDebugInfo is no failure: the file's dynamic symbols remain. */
static struct ksym_error *open_mini_debug_info(struct ksym_user_image *user, struct ksym_elf **out)
{
	struct ksym_error *err = ksym_mini_debug_info_open(user->code, out);

	return err ? ksym_user_add_failure(user, "minidebuginfo", user->code->path, err) : NULL;
}

/* Leaves `names` without a table if the files turn out to be damaged. */
static struct ksym_error *read_files(struct ksym_user_image *user, const struct ksym_elf *debug,
				     struct ksym_user_names *names)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *mini = NULL;
	const struct ksym_elf *source = debug ? debug : user->code;
	struct ksym_error *err;

	ksym_user_names_free(names);
	KSYM_TRY(find_ranges(user, debug, names));
	if (!user->code && !names->ranges.len) {
		user->reason = KSYM_REASON_UNPLACED;
		return NULL;
	}
	names->trust = user->code ? user->trust : KSYM_TRUST_VERIFIED;
	names->source = ksym_arena_strdup(&names->arena, source->path);
	KSYM_TRY_ALLOC(names->source);

	if (!ksym_elf_has_symtab(source))
		KSYM_TRY(open_mini_debug_info(user, &mini));
	err = ksym_user_names_read(names, user->code, debug, mini);
	if (err && ksym_error_code(err) != ENOMEM)
		user->reason = KSYM_REASON_UNREADABLE;
	return err ? ksym_user_add_failure(user, debug ? "debug" : "elf", source->path, err) : NULL;
}

static struct ksym_error *search_and_read(struct ksym_user_image *user,
					  struct ksym_user_names *names)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *debug = NULL;

	KSYM_TRY(ksym_user_fetch_code(user));
	if (ksym_elf_has_symtab(user->code))
		KSYM_TRY(read_files(user, NULL, names));
	if (names->table)
		return NULL;

	debug = KSYM_TAKE(user->symtab_file);
	if (!user->symtab_searched)
		KSYM_TRY(ksym_user_find_debug(user, ksym_elf_has_symtab, false, &debug));
	user->symtab_searched = false;
	if (debug)
		KSYM_TRY(read_files(user, debug, names));
	if (!names->table && user->code && !ksym_elf_has_symtab(user->code))
		KSYM_TRY(read_files(user, NULL, names));

	if (has_dwarf(debug) && !user->debug)
		user->debug = KSYM_TAKE(debug);
	return NULL;
}

/* Prefers embedded symbols, unless they are a stripped file's and a full table is found. */
static struct ksym_error *load(struct ksym_image *image)
{
	KSYM_AUTO(ksym_user_names_free) struct ksym_user_names stored = { 0 };
	KSYM_AUTO(ksym_user_names_free) struct ksym_user_names found = { 0 };
	struct ksym_user_image *user = ksym_user_image_of(image);
	struct ksym_user_names *best = &stored;
	struct ksym_build_id id = ksym_user_recorded_id(user);

	if (ksym_user_file_has_changed(user)) {
		user->reason = KSYM_REASON_REJECTED;
		return NULL;
	}
	if (!user->code && memcmp(&id, &image->build_id, sizeof(id)) != 0)
		image->build_id = id;
	KSYM_TRY(ksym_user_read_embedded(user, &stored));
	KSYM_TRY(ksym_user_read_list(user, &stored));
	if (!stored.complete)
		KSYM_TRY(search_and_read(user, &found));
	if (!stored.table || (found.table && found.complete && found.trust != KSYM_TRUST_REJECTED))
		best = &found;

	user->names = *best;
	*best = (struct ksym_user_names){ 0 };
	return NULL;
}

/* A debug file from a symbol server is of no use without its dwz file, which is there too. */
static struct ksym_error *fetch_supplement(const struct ksym_symbol_opts *symbol_opts,
					   struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *local = NULL;
	struct ksym_build_id id = ksym_supplement_id(elf);

	if (!ksym_debuginfod_can_fetch(symbol_opts, &id))
		return NULL;
	KSYM_TRY(ksym_error_only_nomem(ksym_supplement_find(elf, &local)));
	if (local)
		return NULL;
	return ksym_error_only_nomem(ksym_debuginfod_fetch(symbol_opts, &id, KSYM_FETCH_DEBUG,
							   "a dwz file", &elf->supplement));
}

static struct ksym_error *find_dwarf(struct ksym_user_image *user, bool is_local,
				     const struct ksym_elf **out)
{
	struct ksym_elf **elf = has_dwarf(user->code) ? &user->code : &user->debug;

	if (!*elf && !user->dwarf_searched)
		KSYM_TRY(ksym_user_find_debug(user, has_dwarf, is_local, elf));
	*out = *elf;
	if (is_local)
		return NULL;
	if (*elf && !user->dwarf_searched)
		KSYM_TRY(fetch_supplement(user->images->symbol_opts, *elf));
	user->dwarf_searched = true;
	return NULL;
}

static struct ksym_error *not_found_error(const struct ksym_user_image *user, const char *what)
{
	ksym_vec_for_each(verdict, &user->image.verdicts) {
		if (verdict->trust == KSYM_TRUST_REJECTED && !verdict->used)
			return ksym_error_coded(ENOENT, "no %s was found for %s (%s: %s)", what,
						user->image.path, verdict->path, verdict->why);
	}
	return ksym_error_coded(ENOENT, "no %s was found for %s", what, user->image.path);
}

static struct ksym_error *object(struct ksym_image *image, uint64_t offset,
				 enum ksym_object_use use, struct ksym_object *out)
{
	struct ksym_user_image *user = ksym_user_image_of(image);
	const struct ksym_code_ranges *ranges = &user->names.ranges;
	const struct ksym_code_range *range;
	const struct ksym_elf *elf;

	if (ksym_user_file_has_changed(user))
		return ksym_error_coded(ENOENT, "%s or its debug file was overwritten",
					image->path);
	KSYM_TRY(use == KSYM_OBJECT_CODE ? ksym_user_fetch_code(user) : ksym_user_find_code(user));
	elf = user->code;
	if (use != KSYM_OBJECT_CODE)
		KSYM_TRY(find_dwarf(user, use == KSYM_OBJECT_LOCAL_DEBUG, &elf));
	if (!elf || !ranges->len)
		return not_found_error(user,
				       use == KSYM_OBJECT_CODE ? "file" : "debug information");

	/* An offset outside the code still leads to the file, for those who want only that. */
	range = ksym_code_range_at(ranges, offset) ?: ranges->at;
	*out = (struct ksym_object){ elf, 0, offset - range->offset + range->address };
	return NULL;
}

const struct ksym_image_ops ksym_user_elf_ops = {
	.load = load,
	.name = ksym_user_image_name,
	.each_symbol = ksym_user_image_each_symbol,
	.object = object,
};

/* The caller has the lock, but has not loaded an image that can name without that. */
static struct ksym_error *load_for_object(struct ksym_image *image, uint64_t offset,
					  enum ksym_object_use use, struct ksym_object *out)
{
	if (!image->loaded) {
		KSYM_TRY(load(image));
		image->loaded = true;
	}
	return object(image, offset, use, out);
}

const struct ksym_image_ops ksym_user_shared_ops = {
	.load = load,
	.name = ksym_user_image_name,
	.name_unloaded = ksym_user_name_from_window,
	.each_symbol = ksym_user_image_each_symbol,
	.object = load_for_object,
};
