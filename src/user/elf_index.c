// SPDX-License-Identifier: MIT
#include "user/elf_index.h"

#include "user/find.h"
#include "user/process.h"

enum {
	MAX_ENTRIES = 1 << 21
};

struct entry {
	struct ksym_build_id build_id;
	bool has_code, has_symtab;
	const char *path;
};

struct ksym_elf_index {
	const struct ksym_paths *paths;
	pthread_mutex_t lock;
	bool is_built;			/* and then immutable */
	KSYM_VEC(struct entry) entries; /* by build id, then the best first */
	struct ksym_arena arena;
};

void ksym_elf_index_free(struct ksym_elf_index *index)
{
	if (!index)
		return;
	ksym_vec_free(&index->entries);
	ksym_arena_free(&index->arena);
	free(index);
}

static struct ksym_error *add_elf(struct ksym_elf_index *index, const struct ksym_elf *elf)
{
	struct entry entry = { elf->build_id, !ksym_elf_is_debug_file(elf),
			       ksym_elf_has_symtab(elf) };

	if (!elf->build_id.size)
		return NULL;
	KSYM_TRY_ALLOC(entry.path = ksym_arena_strdup(&index->arena, elf->path));
	KSYM_TRY_ALLOC(ksym_vec_push(&index->entries, entry));
	return NULL;
}

static struct ksym_error *add_file(struct ksym_elf_index *index, const char *path)
{
	static const struct ksym_symbol_opts no_trees = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;

	return ksym_error_only_nomem(ksym_user_open_elf(&no_trees, path, &fd, &elf)
					     ?: add_elf(index, elf));
}

static struct ksym_error *add_vdso(struct ksym_elf_index *index)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_blob blob;

	return ksym_error_only_nomem(ksym_own_vdso(&blob)
					     ?: ksym_elf_from_blob(&blob, "[vdso]", &elf)
					     ?: add_elf(index, elf));
}

/* Links to files are followed. Links to directories are not, so there is no loop. */
static struct ksym_error *add_tree(struct ksym_elf_index *index, const char *root)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_paths pending = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena names = { 0 };
	size_t seen = 0;

	KSYM_TRY_ALLOC(ksym_vec_push(&pending, root));
	for (size_t i = 0; i < pending.len; i++) {
		KSYM_AUTO(closedirp) DIR *dir = NULL;

		KSYM_TRY(ksym_folder_open(pending.at[i], &dir));
		for (struct dirent *entry; dir && seen++ < MAX_ENTRIES && (entry = readdir(dir));) {
			const char *path;
			struct stat info;

			if (ksym_streq(entry->d_name, ".") || ksym_streq(entry->d_name, ".."))
				continue;
			path = ksym_arena_printf(&names, "%s/%s", pending.at[i], entry->d_name);
			KSYM_TRY_ALLOC(path);
			if (!lstat(path, &info) && S_ISDIR(info.st_mode))
				KSYM_TRY_ALLOC(ksym_vec_push(&pending, path));
			else
				KSYM_TRY(add_file(index, path));
		}
	}
	return NULL;
}

static int compare_ids(const void *left, const void *right)
{
	const struct ksym_build_id *a = left, *b = right;

	return memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return compare_ids(a, b) ?: KSYM_COMPARE(b->has_code, a->has_code) ?: KSYM_COMPARE(b->has_symtab, a->has_symtab) ?: strcmp(a->path, b->path);
}

struct ksym_error *ksym_elf_index_new(const struct ksym_paths *paths, struct ksym_elf_index **out)
{
	KSYM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct ksym_elf_index){ paths, PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

static struct ksym_error *build(struct ksym_elf_index *index)
{
	index->entries.len = 0;
	KSYM_TRY(add_vdso(index));
	ksym_vec_for_each(path, index->paths) {
		/* A debuglink is sought beside a file's real path. */
		KSYM_AUTO(ksym_freep) char *real = realpath(*path, NULL);

		KSYM_TRY_ALLOC(real || errno != ENOMEM);
		if (real)
			KSYM_TRY(ksym_is_folder(real) ? add_tree(index, real)
						      : add_file(index, real));
	}
	ksym_vec_sort(&index->entries, compare_entries);
	index->is_built = true;
	return NULL;
}

/* Sets `*out` to the best entry with the id, or to NULL. */
static struct ksym_error *find(struct ksym_elf_index *index, const struct ksym_build_id *id,
			       const struct entry **out)
{
	const struct entry *first;
	struct ksym_error *err;

	pthread_mutex_lock(&index->lock);
	err = index->is_built ? NULL : build(index);
	pthread_mutex_unlock(&index->lock);
	KSYM_TRY(err);

	first = index->entries.at;
	*out = first ? bsearch(id, first, index->entries.len, sizeof(*first), compare_ids) : NULL;
	while (*out && *out > first && !compare_ids(*out - 1, id))
		--*out;
	return NULL;
}

struct ksym_error *ksym_elf_index_find_code(struct ksym_elf_index *index,
					    const struct ksym_build_id *id, const char **out)
{
	const struct entry *entry;

	KSYM_TRY(find(index, id, &entry));
	*out = entry && entry->has_code ? entry->path : NULL;
	return NULL;
}

struct ksym_error *ksym_elf_index_find_all(struct ksym_elf_index *index,
					   const struct ksym_build_id *id, struct ksym_paths *out)
{
	const struct entry *entry;

	KSYM_TRY(find(index, id, &entry));
	for (; entry && entry < index->entries.at + index->entries.len && !compare_ids(entry, id);
	     entry++) {
		if (*entry->path == '/')
			KSYM_TRY_ALLOC(ksym_vec_push(out, entry->path));
	}
	return NULL;
}
