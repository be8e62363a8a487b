// SPDX-License-Identifier: MIT
/* Finds the ELF file that a process had mapped. */
#include <inttypes.h>

#include "find/cache.h"
#include "find/debuginfod.h"
#include "user/find.h"
#include "user/process.h"
#include "user/verify.h"

struct search {
	struct ksym_user_image *user;
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_build_id id;   /* as recorded */
	struct ksym_elf *rejected; /* the first, for --trust-symbols */
};

static const char *kind_of(const struct ksym_user_image *user)
{
	return user->image.kind == KSYM_IMAGE_VDSO ? "vdso" : "elf";
}

static void adopt(struct ksym_user_image *user, struct ksym_elf *elf, enum ksym_trust trust)
{
	user->code = elf;
	user->trust = trust;
	if (trust != KSYM_TRUST_REJECTED && !user->image.build_id.size)
		user->image.build_id = elf->build_id;
}

/* An unrefuted file is in the user's --symfs, or is tied to the recording by its inode. */
static bool is_usable(const struct search *search, enum ksym_trust trust)
{
	return ksym_file_is_usable(search->symbol_opts, KSYM_ORIGIN_SUPPLIED, trust);
}

/* Takes `*elf` over if it is of any use. */
static struct ksym_error *consider(struct search *search, struct ksym_elf **elf, int fd,
				   enum ksym_user_origin origin)
{
	struct ksym_user_image *user = search->user;
	const struct ksym_user_candidate candidate = { *elf, fd, origin };
	struct ksym_verdict verdict = { kind_of(user), (*elf)->path };
	struct ksym_check_result check;

	if (ksym_elf_is_debug_file(*elf))
		return ksym_user_add_failure(user, verdict.kind, verdict.path,
					     ksym_error_coded(ENOENT, "is only a debug file"));

	if (ksym_user_listed_id_is_wrong(user, &candidate)) {
		user->listed_id_is_wrong = true;
		search->id = user->image.build_id = (struct ksym_build_id){ 0 };
	}
	check = ksym_user_check(user, &candidate);
	verdict.trust = check.trust;
	verdict.why = check.why;
	/* A rejected file waits for handle_rejected(), since a later place may have the right one.
	 */
	verdict.used = check.trust != KSYM_TRUST_REJECTED && is_usable(search, check.trust);
	KSYM_TRY(ksym_user_add_verdict(user, verdict));

	if (verdict.trust == KSYM_TRUST_UNREFUTED && origin == KSYM_FROM_SYMFS)
		ksym_warn(search->symbol_opts->log,
			  "the recording lacks some programs' build ids, so their files under %s "
			  "are taken on trust",
			  search->symbol_opts->symfs);
	if (verdict.used)
		adopt(user, KSYM_TAKE(*elf), verdict.trust);
	else if (!search->rejected)
		search->rejected = KSYM_TAKE(*elf);
	return NULL;
}

/* Checks the magic first: a recording can name any file, such as a huge archive. */
struct ksym_error *ksym_user_open_elf(const struct ksym_symbol_opts *symbol_opts, const char *path,
				      int *fd, struct ksym_elf **out)
{
	char magic[SELFMAG];
	struct stat info;

	KSYM_TRY(ksym_file_open(path, KSYM_FILE_STORED, fd, &info));
	if (info.st_size < SELFMAG || pread(*fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return ksym_error_coded(ENOEXEC, "%s: not an ELF file", path);
	KSYM_TRY(ksym_elf_from_fd(*fd, path, out));
	(*out)->tree_length = ksym_path_tree_length(symbol_opts, path);
	return NULL;
}

/* Consumes `path`, which is NULL when memory was short. */
static struct ksym_error *try_path(struct search *search, char *path, enum ksym_user_origin origin)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_freep) char *owned = path;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err;

	KSYM_TRY_ALLOC(owned);
	if (search->user->code)
		return NULL;
	err = ksym_user_open_elf(search->symbol_opts, owned, &fd, &elf);

	/* A process that is exiting, or is another user's, says nothing about the file. */
	if (err && ksym_error_code(err) != ENOENT && origin != KSYM_FROM_PROCESS)
		search->user->reason = KSYM_REASON_UNREADABLE;
	if (err)
		return ksym_user_add_failure(search->user, kind_of(search->user), owned, err);
	return consider(search, &elf, fd, origin);
}

static struct ksym_error *try_tree(struct search *search, const char *root,
				   enum ksym_user_origin origin)
{
	const char *path = search->user->key.path;

	return try_path(search, ksym_path_under(root, "%.*s", ksym_user_path_length(path), path),
			origin);
}

/* Like perf, it also looks for a cache at the top of the --symfs tree. */
static struct ksym_error *find_cached(const struct search *search, const struct ksym_build_id *id,
				      char **path)
{
	enum ksym_cache_kind kind =
		search->user->image.kind == KSYM_IMAGE_VDSO ? KSYM_CACHE_VDSO : KSYM_CACHE_ELF;
	KSYM_AUTO(ksym_freep) char *in_tree = NULL;

	KSYM_TRY(ksym_cache_find(search->symbol_opts->buildid_dir, id, kind, path));
	if (*path || !search->symbol_opts->symfs)
		return NULL;
	in_tree = ksym_path_under(search->symbol_opts->symfs, ".debug");
	KSYM_TRY_ALLOC(in_tree);
	return ksym_cache_find(in_tree, id, kind, path);
}

static struct ksym_error *try_cached(struct search *search, const struct ksym_build_id *id)
{
	char *path = NULL;

	if (!search->user->code)
		KSYM_TRY(find_cached(search, id, &path));
	return path ? try_path(search, path, KSYM_FROM_CACHE) : NULL;
}

/* With several ids for the path, an entry that perf hard-linked can still match by inode. */
static struct ksym_error *try_cache(struct search *search)
{
	struct ksym_build_id content = ksym_user_stored_id(search->user).content;

	if (search->id.size || content.size)
		return try_cached(search, search->id.size ? &search->id : &content);
	ksym_vec_for_each(id, &ksym_user_listed_path(search->user)->ids)
		KSYM_TRY(try_cached(search, id));
	return NULL;
}

static struct ksym_error *try_elf_paths(struct search *search)
{
	struct ksym_elf_index *index = search->user->images->elf_paths;
	const char *path = NULL;

	if (index && search->id.size && !search->user->code)
		KSYM_TRY(ksym_elf_index_find_code(index, &search->id, &path));
	return path ? try_path(search, strdup(path), KSYM_FROM_CACHE) : NULL;
}

/* /proc/PID of a running process reaches its container's files, and deleted ones. */
static struct ksym_error *try_processes(struct search *search)
{
	struct ksym_user_image *user = search->user;

	if (user->images->host == KSYM_MATCH_DIFFERENT)
		return NULL;
	for (size_t i = 0; i < ksym_user_kept_maps(user) && !user->code; i++) {
		const struct ksym_user_mapping *map = &user->maps[i];
		const char *root;

		if (!ksym_process_is_running(map->pid, user->images->facts.recorded_at))
			continue;
		root = ksym_arena_printf(&user->arena, "/proc/%d/root", map->pid);
		KSYM_TRY_ALLOC(root);
		KSYM_TRY(try_tree(search, root, KSYM_FROM_PROCESS));
		KSYM_TRY(try_path(search,
				  ksym_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, map->pid,
					      map->start, map->start + map->size),
				  KSYM_FROM_PROCESS));
		if (user->code)
			user->root = root;
	}
	return NULL;
}

static struct ksym_error *try_own_vdso(struct search *search)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	const char *name = "the running kernel's vdso";
	struct ksym_blob blob;
	struct ksym_error *err = ksym_own_vdso(&blob) ?: ksym_elf_from_blob(&blob, name, &elf);

	if (err)
		return ksym_user_add_failure(search->user, "vdso", name, err);
	return consider(search, &elf, -1, KSYM_FROM_OWN_VDSO);
}

/* Leaves `*out` NULL unless the cache has a valid file with that id. */
static struct ksym_error *open_cached(const struct search *search, const struct ksym_build_id *id,
				      struct ksym_elf **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_freep) char *path = NULL;

	KSYM_TRY(find_cached(search, id, &path));
	if (path)
		KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(path, 0, &elf)));
	if (elf && ksym_build_id_equal(&elf->build_id, id))
		*out = KSYM_TAKE(elf);
	return NULL;
}

/* If the table lists every build of this path and only one fits the mapping, uses that one. */
static struct ksym_error *try_listed_builds(struct search *search)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *match = NULL;
	struct ksym_user_image *user = search->user;
	const struct ksym_user_path *path = ksym_user_listed_path(user);
	uint64_t distance;

	if (path->ids.len < path->files || user->listed_id_is_wrong ||
	    ksym_user_stored_id(user).content.size)
		return NULL;
	ksym_vec_for_each(id, &path->ids) {
		KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
		bool fits;

		KSYM_TRY(open_cached(search, id, &elf));
		fits = elf && ksym_user_place_segment(user, elf, &distance);
		if (!elf || (fits && match))
			return NULL;
		if (fits)
			match = KSYM_TAKE(elf);
	}
	if (!match)
		return NULL;

	KSYM_TRY(ksym_user_add_verdict(
		user, (struct ksym_verdict){ "elf", match->path, KSYM_TRUST_UNREFUTED, true,
					     "of the builds listed under this name, only it has "
					     "code of the mapped size" }));
	adopt(user, KSYM_TAKE(match), KSYM_TRUST_UNREFUTED);
	return NULL;
}

static struct ksym_error *try_all_places(struct search *search)
{
	const char *symfs = search->symbol_opts->symfs;
	struct ksym_user_image *user = search->user;

	if (user->image.kind == KSYM_IMAGE_VDSO) {
		KSYM_TRY(try_cache(search));
		return user->code ? NULL : try_own_vdso(search);
	}

	KSYM_TRY(try_tree(search, symfs, symfs ? KSYM_FROM_SYMFS : KSYM_FROM_MACHINE));
	if (!symfs)
		KSYM_TRY(try_processes(search));
	KSYM_TRY(try_elf_paths(search));
	KSYM_TRY(try_cache(search));
	return user->code || search->id.size ? NULL : try_listed_builds(search);
}

static void handle_rejected(struct search *search)
{
	struct ksym_user_image *user = search->user;
	bool in_doubt = !search->id.size && ksym_user_listed_path(user)->ids.len &&
			!ksym_user_stored_id(user).content.size;

	user->reason = in_doubt ? KSYM_REASON_AMBIGUOUS : KSYM_REASON_REJECTED;
	if (!is_usable(search, KSYM_TRUST_REJECTED))
		return;

	ksym_vec_for_each(verdict, &user->image.verdicts) {
		if (ksym_streq(verdict->path, search->rejected->path)) {
			verdict->used = true;
			ksym_warn(search->symbol_opts->log, "using %s as told, although %s",
				  verdict->path, verdict->why);
		}
	}
	adopt(user, KSYM_TAKE(search->rejected), KSYM_TRUST_REJECTED);
}

struct ksym_error *ksym_user_find_code(struct ksym_user_image *user)
{
	struct search search = { user, user->images->symbol_opts, ksym_user_recorded_id(user),
				 NULL };
	struct ksym_error *err;

	if (user->code || user->code_searched)
		return NULL;
	err = try_all_places(&search);
	if (!err && !user->code && search.rejected)
		handle_rejected(&search);
	ksym_elf_free(search.rejected);
	user->code_searched = !err;
	return err;
}

struct ksym_error *ksym_user_fetch_code(struct ksym_user_image *user)
{
	const struct ksym_symbol_opts *symbol_opts = user->images->symbol_opts;
	struct ksym_build_id id = ksym_user_recorded_id(user);
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_error *err;

	KSYM_TRY(ksym_user_find_code(user));
	if (user->code || user->code_fetched || !ksym_debuginfod_can_fetch(symbol_opts, &id))
		return NULL;

	err = ksym_debuginfod_fetch(symbol_opts, &id, KSYM_FETCH_CODE, user->image.dso, &elf);
	if (err) {
		KSYM_TRY(ksym_user_add_failure(user, kind_of(user), symbol_opts->debuginfod_urls,
					       err));
	} else {
		KSYM_TRY(ksym_user_add_verdict(
			user, (struct ksym_verdict){ kind_of(user), elf->path, KSYM_TRUST_VERIFIED,
						     true, "fetched by its build id" }));
		adopt(user, KSYM_TAKE(elf), KSYM_TRUST_VERIFIED);
	}
	user->code_fetched = true;
	return NULL;
}
