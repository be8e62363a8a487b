// SPDX-License-Identifier: MIT
/* The search for a separate debug file. */
#include "find/cache.h"
#include "find/debug_file.h"
#include "find/debuginfod.h"
#include "user/find.h"
#include "user/verify.h"

struct search {
	struct ksym_user_image *user;
	struct ksym_build_id id;
	ksym_elf_test_fn *is_useful;
	struct ksym_elf **found;
	struct ksym_paths places;
	struct ksym_arena arena;
};

static void free_search(struct search *search)
{
	ksym_vec_free(&search->places);
	ksym_arena_free(&search->arena);
}

/* Consumes `path`, which may be NULL. */
static struct ksym_error *add_place(struct search *search, char *path)
{
	KSYM_AUTO(ksym_freep) char *owned = path;
	const char *copy = owned ? ksym_arena_strdup(&search->arena, owned) : NULL;

	KSYM_TRY_ALLOC(!owned || (copy && ksym_vec_push(&search->places, copy)));
	return NULL;
}

static struct ksym_error *add_tree(struct search *search, const char *root)
{
	const struct ksym_user_image *user = search->user;
	const char *path = ksym_arena_printf(&search->arena, "%.*s",
					     ksym_user_path_length(user->key.path), user->key.path);

	KSYM_TRY_ALLOC(path);
	return ksym_debug_candidates(root, path, &search->id, user->code, &search->arena,
				     &search->places);
}

/* The cache's copy of the file itself may be from before the file was stripped. */
static struct ksym_error *add_cache(struct search *search, const char *dir)
{
	char *path;

	KSYM_TRY(ksym_cache_find(dir, &search->id, KSYM_CACHE_DEBUG, &path));
	KSYM_TRY(add_place(search, path));
	KSYM_TRY(ksym_cache_find(dir, &search->id, KSYM_CACHE_ELF, &path));
	return add_place(search, path);
}

static struct ksym_error *list_places(struct search *search)
{
	const struct ksym_symbol_opts *symbol_opts = search->user->images->symbol_opts;
	KSYM_AUTO(ksym_freep) char *in_tree = ksym_path_under(symbol_opts->symfs, ".debug");

	KSYM_TRY_ALLOC(in_tree);
	KSYM_TRY(add_tree(search, symbol_opts->symfs));
	if (search->user->root)
		KSYM_TRY(add_tree(search, search->user->root));
	if (search->user->images->elf_paths && search->id.size)
		KSYM_TRY(ksym_elf_index_find_all(search->user->images->elf_paths, &search->id,
						 &search->places));
	KSYM_TRY(add_cache(search, symbol_opts->buildid_dir));
	return symbol_opts->symfs ? add_cache(search, in_tree) : NULL;
}

/* Prelinking and the like move a file's code, and leave its build id as it was. */
static bool has_same_addresses(const struct ksym_elf *code, const struct ksym_elf *debug)
{
	const struct ksym_elf_section *own = code ? ksym_elf_section_named(code, ".text") : NULL;
	const struct ksym_elf_section *other = ksym_elf_section_named(debug, ".text");

	return !own || !other || own->address == other->address;
}

static struct ksym_check_result verify(const struct search *search, const struct ksym_elf *debug)
{
	const struct ksym_elf *code = search->user->code;

	if (search->id.size && (!ksym_build_id_equal(&debug->build_id, &search->id) ||
				has_same_addresses(code, debug)))
		return ksym_user_check_id(debug, &search->id);
	if (!has_same_addresses(code, debug))
		return ksym_check_result_make(KSYM_TRUST_REJECTED,
					      "its code is linked at other addresses");
	if (ksym_debuglink_matches(code, debug))
		return ksym_check_result_make(KSYM_TRUST_VERIFIED,
					      "it has the checksum in the debuglink");
	return ksym_check_result_make(KSYM_TRUST_REJECTED,
				      "there is no build id, and no debuglink has its checksum");
}

static struct ksym_error *consider(struct search *search, struct ksym_elf **elf)
{
	struct ksym_check_result check;
	bool used;

	if (!search->is_useful(*elf))
		return NULL;
	check = verify(search, *elf);
	used = ksym_file_is_usable(search->user->images->symbol_opts, KSYM_ORIGIN_FOUND,
				   check.trust);
	KSYM_TRY(ksym_user_add_verdict(
		search->user,
		(struct ksym_verdict){ "debug", (*elf)->path, check.trust, used, check.why }));
	if (used)
		*search->found = KSYM_TAKE(*elf);
	return NULL;
}

static struct ksym_error *try_place(struct search *search, const char *path)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err =
		ksym_user_open_elf(search->user->images->symbol_opts, path, &fd, &elf);

	if (!err)
		return consider(search, &elf);

	/* Of the places that are empty, only the usual one is worth a verdict. */
	if (ksym_error_code(err) == ENOENT && path != search->places.at[0]) {
		ksym_error_free(err);
		return NULL;
	}
	return ksym_user_add_failure(search->user, "debug", path, err);
}

static struct ksym_error *try_servers(struct search *search)
{
	const struct ksym_symbol_opts *symbol_opts = search->user->images->symbol_opts;
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_error *err;

	if (!ksym_debuginfod_can_fetch(symbol_opts, &search->id))
		return NULL;
	err = ksym_debuginfod_fetch(symbol_opts, &search->id, KSYM_FETCH_DEBUG,
				    search->user->image.dso, &elf);
	if (err)
		return ksym_user_add_failure(search->user, "debug", symbol_opts->debuginfod_urls,
					     err);
	return consider(search, &elf);
}

struct ksym_error *ksym_user_find_debug(struct ksym_user_image *user, ksym_elf_test_fn *is_useful,
					bool is_local, struct ksym_elf **out)
{
	KSYM_AUTO(free_search)
	struct search search = {
		.user = user,
		.id = user->code ? user->code->build_id : ksym_user_recorded_id(user),
		.is_useful = is_useful,
		.found = out,
	};

	if (!user->code && !search.id.size)
		return NULL;
	KSYM_TRY(list_places(&search));
	for (size_t i = 0; i < search.places.len && !*out; i++)
		KSYM_TRY(try_place(&search, search.places.at[i]));
	return *out || is_local ? NULL : try_servers(&search);
}
