// SPDX-License-Identifier: MIT
#include "user/cache_add.h"

#include <sys/utsname.h>

#include "find/cache.h"
#include "find/debug_file.h"
#include "user/find.h"

/* An entry that is a hard link changes when someone overwrites the file in place. */
static struct ksym_error *has_build_id(const char *path, const struct ksym_build_id *id, bool *out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;

	if (path)
		KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(path, 0, &elf)));
	*out = elf && ksym_build_id_equal(&elf->build_id, id);
	return NULL;
}

static struct ksym_error *is_cached(const char *cache_dir, const struct ksym_build_id *id,
				    enum ksym_cache_kind kind, bool *out)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;

	KSYM_TRY(ksym_cache_find(cache_dir, id, kind, &path));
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
	KSYM_TRY(is_cached(cache_dir, &entry->id, KSYM_CACHE_DEBUG, &cached));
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
		KSYM_TRY(is_cached(cache_dir, &entry.id, kind, &cached));
	if (!cached)
		KSYM_TRY(add_elf(cache_dir, &entry, elf));
	return kind == KSYM_CACHE_ELF ? cache_debug_file(cache_dir, &entry, root) : NULL;
}

struct ksym_error *ksym_user_keep(const struct ksym_user_map *map, const char *cache_dir,
				  struct ksym_build_id *id)
{
	const struct ksym_symbol_opts symbol_opts = { 0 };
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	KSYM_AUTO(ksym_freep) char *name = NULL;
	struct utsname own = { 0 };
	struct ksym_user_facts facts = { own.release, NULL, own.nodename, 0 };
	struct ksym_user_image *user;
	struct ksym_region region;

	*id = (struct ksym_build_id){ 0 };
	uname(&own);
	KSYM_TRY(ksym_user_images_new(&symbol_opts, &facts, &images));
	KSYM_TRY(ksym_user_images_map(images, map, &region));
	if (region.image->ops != &ksym_user_elf_ops)
		return NULL;

	user = ksym_user_image_of(region.image);
	KSYM_TRY(ksym_user_find_code(user));
	if (!user->code || !user->code->build_id.size)
		return NULL;
	*id = user->code->build_id;
	if (!cache_dir)
		return NULL;

	name = strndup(map->path, (size_t)ksym_user_path_length(map->path));
	KSYM_TRY_ALLOC(name);
	return ksym_user_keep_file(cache_dir, name, user->code, user->root, false);
}
