// SPDX-License-Identifier: MIT
#include "kernel/module/index.h"

#include "base/file.h"
#include "base/hash.h"
#include "kernel/symlist.h"

enum {
	/* A built kernel tree with every option on has a fifth of this. */
	MAX_ENTRIES = 1 << 21,
};

struct walk {
	struct ksym_module_index *index;
	KSYM_VEC(const char *) pending;
	struct ksym_map visited; /* links are followed, and may form a loop */
	size_t entries;
};

static void free_walk(struct walk *walk)
{
	ksym_vec_free(&walk->pending);
	ksym_map_free(&walk->visited);
}

static struct ksym_error *visit_entry(struct walk *walk, const char *parent,
				      const struct dirent *entry)
{
	struct ksym_arena *arena = &walk->index->arena;
	bool is_module = ksym_module_suffix(entry->d_name);
	struct ksym_module_path file;

	if (entry->d_name[0] == '.' || (!is_module && entry->d_type == DT_REG))
		return NULL;
	/* In /lib/modules/RELEASE these lead to a whole kernel tree, which is searched separately.
	 */
	if (entry->d_type == DT_LNK &&
	    (ksym_streq(entry->d_name, "build") || ksym_streq(entry->d_name, "source")))
		return NULL;

	KSYM_TRY_ALLOC(file.path = ksym_arena_printf(arena, "%s/%s", parent, entry->d_name));
	if (!is_module) {
		KSYM_TRY_ALLOC(ksym_vec_push(&walk->pending, file.path));
		return NULL;
	}
	KSYM_TRY_ALLOC(file.module = ksym_arena_strdup(arena, ksym_module_name(file.path).text));
	KSYM_TRY_ALLOC(ksym_vec_push(&walk->index->files, file));
	return NULL;
}

static struct ksym_error *visit_dir(struct walk *walk, const char *path)
{
	KSYM_AUTO(closedirp) DIR *dir = NULL;
	struct stat info;
	uint64_t key;

	KSYM_TRY(ksym_folder_open(path, &dir));
	if (!dir || fstat(dirfd(dir), &info))
		return NULL;
	key = ksym_hash_mix(info.st_dev, info.st_ino);
	if (ksym_map_get(&walk->visited, key))
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&walk->visited, key, walk));

	for (struct dirent *entry; walk->entries++ < MAX_ENTRIES && (entry = readdir(dir));)
		KSYM_TRY(visit_entry(walk, path, entry));
	return NULL;
}

/* As with depmod, a module under updates/ takes the place of the kernel's own. */
static int compare_files(const void *left, const void *right)
{
	const struct ksym_module_path *a = left, *b = right;

	return strcmp(a->module, b->module)
		       ?: KSYM_COMPARE(!strstr(a->path, "/updates/"), !strstr(b->path, "/updates/"))
		       ?: strcmp(a->path, b->path);
}

struct ksym_error *ksym_module_index_read(struct ksym_module_index *index, const char *dir)
{
	KSYM_AUTO(free_walk) struct walk walk = { index };

	KSYM_TRY_ALLOC(ksym_vec_push(&walk.pending, dir));
	for (size_t i = 0; i < walk.pending.len; i++)
		KSYM_TRY(visit_dir(&walk, walk.pending.at[i]));
	ksym_vec_sort(&index->files, compare_files);
	return NULL;
}

void ksym_module_index_free(struct ksym_module_index *index)
{
	ksym_vec_free(&index->files);
	ksym_arena_free(&index->arena);
	*index = (struct ksym_module_index){ 0 };
}

size_t ksym_module_index_find(const struct ksym_module_index *index, const char *module,
			      const struct ksym_module_path **first)
{
	size_t low = 0, high = index->files.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(index->files.at[middle].module, module) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < index->files.len && ksym_streq(index->files.at[high].module, module))
		high++;
	*first = high > low ? &index->files.at[low] : NULL;
	return high - low;
}
