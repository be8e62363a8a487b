// SPDX-License-Identifier: MIT
#include "kernel/file_cache.h"

#include "find/sysroot.h"
#include "kernel/symlist.h"

enum {
	/* A built kernel tree with every option on has a fifth of this. */
	MAX_FOLDER_ENTRIES = 1 << 21,
};

struct opened {
	const char *key;
	struct ksym_elf *elf;
	struct ksym_error *failure;
};

struct module_file {
	const char *module, *path;
};

struct folder {
	const char *path;
	KSYM_VEC(struct module_file) files; /* sorted */
	struct ksym_arena arena;
};

static void free_folder(struct folder *folder)
{
	ksym_vec_free(&folder->files);
	ksym_arena_free(&folder->arena);
	free(folder);
}

KSYM_DEFINE_CLEANUP(struct folder, free_folder);

static void free_opened(struct opened *opened)
{
	if (opened->elf)
		ksym_elf_free(opened->elf);
	ksym_error_free(opened->failure);
	free(opened);
}

KSYM_DEFINE_CLEANUP(struct opened, free_opened);

void ksym_file_cache_free(struct ksym_file_cache *file_cache)
{
	struct opened *opened;
	struct folder *folder;

	ksym_map_for_each(opened, &file_cache->elves)
		free_opened(opened);
	ksym_map_for_each(folder, &file_cache->folders)
		free_folder(folder);
	ksym_index_free(&file_cache->elves);
	ksym_index_free(&file_cache->folders);
	ksym_strings_free(&file_cache->strings);
}

static struct ksym_file_cache *lock(struct ksym_file_cache *file_cache)
{
	pthread_mutex_lock(&file_cache->lock);
	return file_cache;
}

static void unlock(struct ksym_file_cache **file_cache)
{
	pthread_mutex_unlock(&(*file_cache)->lock);
}

static const char *intern(struct ksym_file_cache *file_cache, const char *text)
{
	return ksym_strings_intern(&file_cache->strings, text, strlen(text));
}

const char *ksym_file_cache_text(struct ksym_file_cache *file_cache, const char *format, ...)
{
	KSYM_AUTO(unlock) struct ksym_file_cache *locked = lock(file_cache);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const char *string;
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	string = ksym_buf_string(&text);
	return text.failed ? NULL : intern(locked, string);
}

struct ksym_error *ksym_file_cache_verdict(struct ksym_file_cache *file_cache,
					   struct ksym_verdicts *verdicts,
					   struct ksym_verdict verdict)
{
	KSYM_AUTO(unlock) struct ksym_file_cache *locked = lock(file_cache);

	KSYM_TRY_ALLOC(verdict.path = intern(locked, verdict.path));
	KSYM_TRY_ALLOC(verdict.why = intern(locked, verdict.why));
	ksym_vec_for_each(known, verdicts) {
		if (known->path == verdict.path) {
			if (!known->used || verdict.trust == KSYM_TRUST_REJECTED)
				*known = verdict;
			return NULL;
		}
	}
	KSYM_TRY_ALLOC(ksym_vec_push(verdicts, verdict));
	return NULL;
}

/* A file on disk, or with `id`, one on a server. */
struct request {
	const char *name;
	unsigned int flags;
	const struct ksym_symbol_opts *symbol_opts;
	const struct ksym_build_id *id;
	enum ksym_fetch_kind kind;
};

static struct ksym_error *open_new(struct ksym_file_cache *file_cache, const char *key,
				   const struct request *request, struct opened **out)
{
	KSYM_AUTO(free_openedp) struct opened *opened = calloc(1, sizeof(*opened));

	KSYM_TRY_ALLOC(opened);
	opened->key = key;
	if (request->id)
		opened->failure = ksym_debuginfod_fetch(request->symbol_opts, request->id,
							request->kind, request->name, &opened->elf);
	else
		opened->failure = ksym_elf_open(request->name, request->flags, &opened->elf);
	if (opened->elf)
		opened->elf->tree_length =
			ksym_path_tree_length(request->symbol_opts, opened->elf->path);
	KSYM_TRY_ALLOC(!opened->failure || ksym_error_code(opened->failure) != ENOMEM);
	KSYM_TRY_ALLOC(ksym_index_add(&file_cache->elves, ksym_hash_string(key), opened));
	*out = KSYM_TAKE(opened);
	return NULL;
}

static struct ksym_error *open_once(struct ksym_file_cache *file_cache, const char *key,
				    const struct request *request, const struct ksym_elf **out)
{
	KSYM_AUTO(unlock) struct ksym_file_cache *locked = lock(file_cache);
	struct opened *opened;
	uint64_t hash;

	KSYM_TRY_ALLOC(key && (key = intern(locked, key)));
	hash = ksym_hash_string(key);
	ksym_index_for_each(opened, &file_cache->elves, hash)
		if (opened->key == key)
			break;
	if (!opened)
		KSYM_TRY(open_new(file_cache, key, request, &opened));

	if (opened->failure)
		return ksym_error_coded(ksym_error_code(opened->failure), "%s",
					ksym_error_message(opened->failure));
	*out = opened->elf;
	return NULL;
}

struct ksym_error *ksym_file_cache_elf(struct ksym_file_cache *file_cache,
				       const struct ksym_symbol_opts *symbol_opts, const char *path,
				       unsigned int flags, const struct ksym_elf **out)
{
	return open_once(file_cache, path, &(struct request){ path, flags, symbol_opts }, out);
}

struct ksym_error *ksym_file_cache_fetch(struct ksym_file_cache *file_cache,
					 const struct ksym_symbol_opts *symbol_opts,
					 const struct ksym_build_id *id, enum ksym_fetch_kind kind,
					 const char *what, const struct ksym_elf **out)
{
	struct request request = {
		.name = what, .symbol_opts = symbol_opts, .id = id, .kind = kind
	};
	const char *key =
		ksym_file_cache_text(file_cache, "\n%s %d", ksym_build_id_format(id).hex, kind);

	return open_once(file_cache, key, &request, out);
}

struct walk {
	struct folder *folder;
	struct ksym_paths pending;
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
	struct ksym_arena *arena = &walk->folder->arena;
	bool is_module = ksym_module_suffix(entry->d_name);
	struct module_file file;

	if (entry->d_name[0] == '.' || (!is_module && entry->d_type == DT_REG))
		return NULL;
	/* In /lib/modules/RELEASE these lead to a whole kernel tree, which is searched apart. */
	if (entry->d_type == DT_LNK &&
	    (ksym_streq(entry->d_name, "build") || ksym_streq(entry->d_name, "source")))
		return NULL;

	KSYM_TRY_ALLOC(file.path = ksym_arena_printf(arena, "%s/%s", parent, entry->d_name));
	if (!is_module) {
		KSYM_TRY_ALLOC(ksym_vec_push(&walk->pending, file.path));
		return NULL;
	}
	KSYM_TRY_ALLOC(file.module = ksym_arena_strdup(arena, ksym_module_name(file.path).text));
	KSYM_TRY_ALLOC(ksym_vec_push(&walk->folder->files, file));
	return NULL;
}

static struct ksym_error *visit_folder(struct walk *walk, const char *path)
{
	KSYM_AUTO(closedirp) DIR *folder = NULL;
	struct stat info;
	uint64_t key;

	KSYM_TRY(ksym_folder_open(path, &folder));
	if (!folder || fstat(dirfd(folder), &info))
		return NULL;
	key = ksym_hash_mix(info.st_dev, info.st_ino);
	if (ksym_map_get(&walk->visited, key))
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&walk->visited, key, walk));

	for (struct dirent *entry;
	     walk->entries++ < MAX_FOLDER_ENTRIES && (entry = readdir(folder));)
		KSYM_TRY(visit_entry(walk, path, entry));
	return NULL;
}

/* As with depmod, a module under updates/ takes the place of the kernel's own. */
static int compare_files(const void *left, const void *right)
{
	const struct module_file *a = left, *b = right;

	return strcmp(a->module, b->module)
		       ?: KSYM_COMPARE(!strstr(a->path, "/updates/"), !strstr(b->path, "/updates/"))
		       ?: strcmp(a->path, b->path);
}

static struct ksym_error *walk_folder(struct ksym_file_cache *file_cache, const char *path,
				      struct folder **out)
{
	KSYM_AUTO(free_folderp) struct folder *folder = calloc(1, sizeof(*folder));
	KSYM_AUTO(free_walk) struct walk walk = { .folder = folder };

	KSYM_TRY_ALLOC(folder && ksym_vec_push(&walk.pending, path));
	folder->path = path;
	for (size_t i = 0; i < walk.pending.len; i++)
		KSYM_TRY(visit_folder(&walk, walk.pending.at[i]));
	ksym_vec_sort(&folder->files, compare_files);

	KSYM_TRY_ALLOC(ksym_index_add(&file_cache->folders, ksym_hash_string(path), folder));
	*out = KSYM_TAKE(folder);
	return NULL;
}

static size_t first_file_of(const struct folder *folder, const char *module)
{
	size_t low = 0, high = folder->files.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(folder->files.at[middle].module, module) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct ksym_error *ksym_file_cache_modules(struct ksym_file_cache *file_cache, const char *path,
					   const char *module, struct ksym_paths *out)
{
	KSYM_AUTO(unlock) struct ksym_file_cache *locked = lock(file_cache);
	uint64_t hash = ksym_hash_string(path);
	struct folder *folder;

	KSYM_TRY_ALLOC(path = intern(locked, path));
	ksym_index_for_each(folder, &file_cache->folders, hash)
		if (folder->path == path)
			break;
	if (!folder)
		KSYM_TRY(walk_folder(file_cache, path, &folder));

	for (size_t i = first_file_of(folder, module);
	     i < folder->files.len && ksym_streq(folder->files.at[i].module, module); i++)
		KSYM_TRY_ALLOC(ksym_vec_push(out, folder->files.at[i].path));
	return NULL;
}
