// SPDX-License-Identifier: MIT
#include "user/cache_add.h"

#include <sys/utsname.h>

#include "find/cache.h"
#include "find/debug_file.h"
#include "user/find.h"
#include "user/verify.h"

static struct ksym_build_id cache_id(const struct ksym_elf *elf)
{
	return elf->build_id.size ? elf->build_id : ksym_user_content_id(elf);
}

static struct ksym_error *has_build_id(const char *path, const struct ksym_build_id *id, bool *out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_build_id found = { 0 };

	KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(path, 0, &elf)));
	if (elf)
		found = cache_id(elf);
	*out = ksym_build_id_equal(&found, id);
	return NULL;
}

/* An entry that perf hard-linked to `original` does not count: `cp` would overwrite both. */
static struct ksym_error *is_cached(const char *cache_dir, const struct ksym_build_id *id,
				    enum ksym_cache_kind kind, const char *original, bool *out)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct stat entry, file;

	*out = false;
	KSYM_TRY(ksym_cache_find(cache_dir, id, kind, &path));
	if (!path || (!stat(path, &entry) && !stat(original, &file) && entry.st_nlink > 1 &&
		      entry.st_dev == file.st_dev && entry.st_ino == file.st_ino))
		return NULL;
	return has_build_id(path, id, out);
}

static struct ksym_error *add_path(const char *cache_dir, const struct ksym_cache_entry *entry,
				   enum ksym_cache_kind kind, const char *path)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(ksym_file_open(path, 0, &fd, NULL));
	return ksym_cache_add_file(cache_dir, entry, kind, fd);
}

static struct ksym_error *cache_debug_file(const char *cache_dir,
					   const struct ksym_cache_entry *entry, const char *root)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_debug_path_by_id(root, &entry->id);
	bool cached, found = false;

	KSYM_TRY_ALLOC(path);
	KSYM_TRY(is_cached(cache_dir, &entry->id, KSYM_CACHE_DEBUG, path, &cached));
	if (!cached)
		KSYM_TRY(has_build_id(path, &entry->id, &found));
	return found ? add_path(cache_dir, entry, KSYM_CACHE_DEBUG, path) : NULL;
}

static enum ksym_cache_kind kind_of(const char *name, const struct ksym_elf *elf)
{
	if (ksym_streq(name, "[vdso]"))
		return KSYM_CACHE_VDSO;
	return ksym_elf_is_debug_file(elf) ? KSYM_CACHE_DEBUG : KSYM_CACHE_ELF;
}

/* A path under /proc/PID is gone once the process exits; then the loaded bytes are written. */
static struct ksym_error *add_elf(const char *cache_dir, const struct ksym_cache_entry *entry,
				  const struct ksym_elf *elf)
{
	enum ksym_cache_kind kind = kind_of(entry->name, elf);
	bool still_there = false;

	if (!elf->packed)
		KSYM_TRY(has_build_id(elf->path, &entry->id, &still_there));
	if (still_there)
		return add_path(cache_dir, entry, kind, elf->path);
	return ksym_cache_add_bytes(cache_dir, entry, kind,
				    (struct ksym_bytes){ elf->blob.data, elf->blob.size });
}

struct ksym_error *ksym_user_keep_file(const char *cache_dir, const char *name,
				       const struct ksym_elf *elf, const char *root, bool replace)
{
	enum ksym_cache_kind kind = kind_of(name, elf);
	struct ksym_cache_entry entry = { name, elf->build_id };
	bool cached = false;

	if (!replace)
		KSYM_TRY(is_cached(cache_dir, &entry.id, kind, elf->path, &cached));
	if (!cached)
		KSYM_TRY(add_elf(cache_dir, &entry, elf));
	return kind == KSYM_CACHE_ELF ? cache_debug_file(cache_dir, &entry, root) : NULL;
}

/* Leaves `*out` NULL if the file is not found. `*images` owns it. */
static struct ksym_error *find_mapped(const struct ksym_user_map *map,
				      const struct ksym_clock_ref *clock,
				      struct ksym_user_images **images,
				      struct ksym_user_image **out)
{
	static const struct ksym_symbol_opts no_options;
	struct utsname own = { 0 };
	struct ksym_user_facts facts = { own.release, NULL, own.nodename, .clock.ref = *clock };
	struct ksym_user_image *user;
	struct ksym_region region;

	uname(&own);
	KSYM_TRY(ksym_user_images_new(&no_options, &facts, images));
	KSYM_TRY(ksym_user_images_map(*images, map, &region));
	if (region.image->ops != &ksym_user_elf_ops)
		return NULL;
	user = ksym_user_image_of(region.image);
	KSYM_TRY(ksym_user_find_code(user));
	*out = user->code ? user : NULL;
	return NULL;
}

struct ksym_error *ksym_user_find_build_id(const struct ksym_user_map *map,
					   struct ksym_build_id *id)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	struct ksym_user_image *user = NULL;

	KSYM_TRY(find_mapped(map, &(struct ksym_clock_ref){ 0 }, &images, &user));
	*id = user ? user->code->build_id : (struct ksym_build_id){ 0 };
	return NULL;
}

/* The file is read, not mapped: a truncation by `cp` would end the recorder with SIGBUS. */
static struct ksym_error *identify_content(const struct ksym_user_image *user,
					   const char *cache_dir, const char *name,
					   struct ksym_build_id *id)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_cache_entry entry = { name };
	bool cached;

	KSYM_TRY(ksym_error_only_nomem(ksym_file_open(user->code->path, 0, &fd, NULL)));
	if (fd >= 0) {
		struct ksym_blob blob;

		KSYM_TRY(ksym_error_only_nomem(ksym_file_load_fd(fd, name, KSYM_FILE_STRING, &blob)
						       ?: ksym_elf_from_blob(&blob, name, &elf)));
	}
	/* Checked again, since the file may have changed while it was read. */
	if (!elf || ksym_user_check(user, &(struct ksym_user_candidate){ elf, fd }).trust ==
			    KSYM_TRUST_REJECTED)
		return NULL;
	*id = entry.id = ksym_user_content_id(elf);
	if (!cache_dir)
		return NULL;
	KSYM_TRY(is_cached(cache_dir, id, KSYM_CACHE_ELF, name, &cached));
	return cached ? NULL : ksym_cache_add_file(cache_dir, &entry, KSYM_CACHE_ELF, fd);
}

struct ksym_error *ksym_user_identify(const struct ksym_user_map *map,
				      const struct ksym_clock_ref *clock, const char *cache_dir,
				      struct ksym_user_file_id *id)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	KSYM_AUTO(ksym_freep)
	char *name = strndup(map->path, (size_t)ksym_user_path_length(map->path));
	struct ksym_user_image *user = NULL;

	*id = (struct ksym_user_file_id){ 0 };
	KSYM_TRY_ALLOC(name);
	KSYM_TRY(find_mapped(map, clock, &images, &user));
	if (!user)
		return NULL;
	if (!user->code->build_id.size)
		return identify_content(user, cache_dir, name, &id->content);
	id->build_id = user->code->build_id;
	return cache_dir ? ksym_user_keep_file(cache_dir, name, user->code, user->root, false)
			 : NULL;
}
