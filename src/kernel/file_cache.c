// SPDX-License-Identifier: MIT
#include "kernel/file_cache.h"

#include "base/buf.h"
#include "boot/boot.h"

/*
 * A file or directory that was asked for. The cache's lock covers only the lookup of the entry. The
 * entry's own is held while it is read, so only threads that need the same file wait.
 */
struct entry {
	const char *key;
	pthread_mutex_t lock;
	bool is_read;
	struct ksym_elf *elf;
	struct ksym_error *failure;
	struct ksym_module_index modules;
};

void ksym_file_cache_free(struct ksym_file_cache *file_cache)
{
	struct entry *entry;

	ksym_map_for_each(entry, &file_cache->entries) {
		ksym_elf_freep(&entry->elf);
		ksym_error_free(entry->failure);
		ksym_module_index_free(&entry->modules);
		free(entry);
	}
	ksym_index_free(&file_cache->entries);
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

static struct ksym_error *find_entry(struct ksym_file_cache *file_cache, const char *key,
				     struct entry **out)
{
	KSYM_AUTO(unlock) struct ksym_file_cache *locked = lock(file_cache);
	KSYM_AUTO(ksym_freep) struct entry *entry = NULL;
	uint64_t hash = ksym_hash_string(key);

	ksym_index_for_each(*out, &locked->entries, hash)
		if ((*out)->key == key)
			return NULL;
	KSYM_TRY_ALLOC(entry = malloc(sizeof(*entry)));
	*entry = (struct entry){ key, PTHREAD_MUTEX_INITIALIZER };
	KSYM_TRY_ALLOC(ksym_index_add(&locked->entries, hash, entry));
	*out = KSYM_TAKE(entry);
	return NULL;
}

/* `key` is from ksym_file_cache_text(). */
static struct ksym_error *lock_entry(struct ksym_file_cache *file_cache, const char *key,
				     struct entry **out)
{
	KSYM_TRY_ALLOC(key);
	KSYM_TRY(find_entry(file_cache, key, out));
	pthread_mutex_lock(&(*out)->lock);
	return NULL;
}

static void unlock_entry(struct entry **entry)
{
	if (*entry)
		pthread_mutex_unlock(&(*entry)->lock);
}

/* `failure` is from the attempt to open it, if this call made one. ENOMEM is not remembered. */
static struct ksym_error *elf_of(struct entry *entry, const struct ksym_symbol_opts *symbol_opts,
				 struct ksym_error *failure, const struct ksym_elf **out)
{
	if (failure && ksym_error_code(failure) == ENOMEM)
		return failure;
	if (!entry->is_read && !failure)
		entry->elf->tree_length = ksym_path_tree_length(symbol_opts, entry->elf->path);
	entry->is_read = true;
	entry->failure = entry->failure ?: failure;

	if (entry->failure)
		return ksym_error_coded(ksym_error_code(entry->failure), "%s",
					ksym_error_message(entry->failure));
	*out = entry->elf;
	return NULL;
}

struct ksym_error *ksym_file_cache_elf(struct ksym_file_cache *file_cache,
				       const struct ksym_symbol_opts *symbol_opts, const char *path,
				       unsigned int flags, const struct ksym_elf **out)
{
	KSYM_AUTO(unlock_entry) struct entry *entry = NULL;

	KSYM_TRY(lock_entry(file_cache, ksym_file_cache_text(file_cache, "elf %s", path), &entry));
	return elf_of(entry, symbol_opts,
		      entry->is_read ? NULL : ksym_kernel_file_open(path, flags, &entry->elf), out);
}

struct ksym_error *ksym_file_cache_fetch(struct ksym_file_cache *file_cache,
					 const struct ksym_symbol_opts *symbol_opts,
					 const struct ksym_build_id *id, enum ksym_fetch_kind kind,
					 const char *what, const struct ksym_elf **out)
{
	const char *key =
		ksym_file_cache_text(file_cache, "id %s %d", ksym_build_id_format(id).hex, kind);
	KSYM_AUTO(unlock_entry) struct entry *entry = NULL;
	struct ksym_error *failure = NULL;

	KSYM_TRY(lock_entry(file_cache, key, &entry));
	if (!entry->is_read)
		failure = ksym_debuginfod_fetch(symbol_opts, id, kind, what, &entry->elf);
	return elf_of(entry, symbol_opts, failure, out);
}

struct ksym_error *ksym_file_cache_modules(struct ksym_file_cache *file_cache, const char *dir,
					   const struct ksym_module_index **out)
{
	KSYM_AUTO(unlock_entry) struct entry *entry = NULL;

	KSYM_TRY(lock_entry(file_cache, ksym_file_cache_text(file_cache, "dir %s", dir), &entry));
	if (!entry->is_read) {
		ksym_module_index_free(&entry->modules);
		KSYM_TRY(ksym_module_index_read(&entry->modules, dir));
	}
	entry->is_read = true;
	*out = &entry->modules;
	return NULL;
}
