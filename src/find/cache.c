// SPDX-License-Identifier: MIT
#include "find/cache.h"

#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "base/file.h"
#include "base/outfile.h"
#include "base/path.h"

enum {
	/* Older recordings pad these shorter ids with zeros. */
	MD5_ID_SIZE = 16,
	FAST_ID_SIZE = 8,
};

static const char *const file_names[] = {
	[KSYM_CACHE_ELF] = "elf",
	[KSYM_CACHE_DEBUG] = "debug",
	[KSYM_CACHE_KALLSYMS] = "kallsyms",
	[KSYM_CACHE_VDSO] = "vdso",
};

char *ksym_cache_link_path(const char *dir, const struct ksym_build_id *id)
{
	struct ksym_build_id_text text = ksym_build_id_format(id);

	return ksym_path_under(dir, ".build-id/%.2s/%s", text.hex, text.hex + 2);
}

static char *dir_path(const char *dir, const struct ksym_cache_entry *entry)
{
	return ksym_path_under(dir, "%s/%s", entry->name, ksym_build_id_format(&entry->id).hex);
}

static bool is_regular(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

static struct ksym_error *find_exactly(const char *dir, const struct ksym_build_id *id,
				       enum ksym_cache_kind kind, char **path)
{
	KSYM_AUTO(ksym_freep) char *link = ksym_cache_link_path(dir, id);
	KSYM_AUTO(ksym_freep)
	char *file = link ? ksym_format("%s/%s", link, file_names[kind]) : NULL;

	KSYM_TRY_ALLOC(file);
	if (is_regular(file))
		*path = KSYM_TAKE(file);
	else if (kind != KSYM_CACHE_DEBUG && is_regular(link))
		*path = KSYM_TAKE(link); /* older perf linked to the file itself */
	return NULL;
}

struct ksym_error *ksym_cache_find(const char *dir, const struct ksym_build_id *id,
				   enum ksym_cache_kind kind, char **path)
{
	const uint8_t sizes[] = { id->size, MD5_ID_SIZE, FAST_ID_SIZE };

	*path = NULL;
	for (size_t i = 0; dir && i < ARRAY_SIZE(sizes) && !*path; i++) {
		struct ksym_build_id cut = ksym_build_id_make(id->bytes, sizes[i]);

		if (ksym_build_id_equal(&cut, id))
			KSYM_TRY(find_exactly(dir, &cut, kind, path));
	}
	return NULL;
}

/*
 * Root may run with a user's HOME, as under `sudo -E`. A new directory then goes to the owner of
 * its parent, so that the user can still add to the cache. The files stay root's, with their modes.
 */
static void inherit_owner(const char *directory)
{
	KSYM_AUTO(ksym_closep) int fd = open(directory, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat parent;

	if (fd >= 0 && !fstatat(fd, "..", &parent, 0) && parent.st_uid &&
	    fchown(fd, parent.st_uid, parent.st_gid))
		return; /* on a file system without owners, the cache works as it is */
}

struct ksym_error *ksym_cache_make_parents(const char *path)
{
	KSYM_AUTO(ksym_freep) char *directory = strdup(path);

	KSYM_TRY_ALLOC(directory);
	for (char *slash = directory; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(directory, 0755)) {
			if (errno != EEXIST)
				return ksym_error_os(errno, "%s", directory);
		} else if (!geteuid()) {
			inherit_owner(directory);
		}
	}
	return NULL;
}

/* A name beside `path` that no other writer uses. */
static char *temporary_path(const char *path)
{
	return ksym_format("%s.%x.%x.tmp", path, (unsigned int)gettid(),
			   (unsigned int)ksym_now_ns());
}

static struct ksym_error *move_into_place(const char *temporary, const char *path)
{
	struct ksym_error *err = rename(temporary, path) ? ksym_error_os(errno, "%s", path) : NULL;

	/* Renaming one link of a file onto another leaves both. */
	unlink(temporary);
	return err;
}

/* The link is about to lead to another directory, which must not hide the build's other files. */
static struct ksym_error *carry_over(const char *link, const char *entry_dir)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++) {
		KSYM_AUTO(ksym_freep) char *from = ksym_format("%s/%s", link, file_names[i]);
		KSYM_AUTO(ksym_freep) char *to = ksym_format("%s/%s", entry_dir, file_names[i]);

		KSYM_TRY_ALLOC(from && to);
		if (linkat(AT_FDCWD, from, AT_FDCWD, to, 0) && errno == ENOSPC)
			return ksym_error_os(errno, "%s", to);
	}
	return NULL;
}

static struct ksym_error *link_entry(const char *dir, const struct ksym_cache_entry *entry)
{
	KSYM_AUTO(ksym_freep) char *entry_dir = dir_path(dir, entry);
	KSYM_AUTO(ksym_freep) char *link = ksym_cache_link_path(dir, &entry->id);
	KSYM_AUTO(ksym_freep) char *target = dir_path("../..", entry);
	KSYM_AUTO(ksym_freep) char *temporary = link ? temporary_path(link) : NULL;

	KSYM_TRY_ALLOC(entry_dir && target && temporary);
	KSYM_TRY(carry_over(link, entry_dir));
	KSYM_TRY(ksym_cache_make_parents(link));
	if (symlink(target, temporary))
		return ksym_error_os(errno, "%s", link);
	return move_into_place(temporary, link);
}

/* Makes the entry's directory, and gives the path of a file in it. */
static struct ksym_error *prepare(const char *dir, const struct ksym_cache_entry *entry,
				  enum ksym_cache_kind kind, char **path)
{
	KSYM_AUTO(ksym_freep) char *entry_dir = dir_path(dir, entry);

	KSYM_TRY_ALLOC(entry_dir);
	if (!entry->id.size)
		return ksym_error_new("%s: has no build id", entry->name);
	if (is_regular(entry_dir))
		unlink(entry_dir); /* an entry in the older layout */
	*path = ksym_format("%s/%s", entry_dir, file_names[kind]);
	KSYM_TRY_ALLOC(*path);
	return ksym_cache_make_parents(*path);
}

static struct ksym_error *write_file(const char *path, struct ksym_bytes bytes, mode_t mode)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };

	KSYM_TRY(ksym_outfile_replace(&file, path, mode));
	KSYM_TRY(ksym_write_all(file.fd, path, bytes.data, bytes.size));
	return ksym_outfile_commit(&file);
}

struct ksym_error *ksym_cache_add_bytes(const char *dir, const struct ksym_cache_entry *entry,
					enum ksym_cache_kind kind, struct ksym_bytes bytes)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;

	/* A kallsyms tells where the kernel lies, which other users must not learn. */
	KSYM_TRY(prepare(dir, entry, kind, &path));
	KSYM_TRY(write_file(path, bytes,
			    kind == KSYM_CACHE_KALLSYMS ? 0600
			    : kind == KSYM_CACHE_ELF	? 0755
							: 0644));
	return link_entry(dir, entry);
}

/* Shares the blocks where the file system can. */
static struct ksym_error *copy_bytes(int from, const struct ksym_outfile *to)
{
	off_t offset = 0;
	ssize_t sent;

	if (!ioctl(to->fd, FICLONE, from))
		return NULL;
	do
		sent = sendfile(to->fd, from, &offset, INT32_MAX / 2);
	while (sent > 0 || (sent < 0 && errno == EINTR));
	return sent ? ksym_error_os(errno, "%s", to->path) : NULL;
}

struct ksym_error *ksym_cache_add_file(const char *dir, const struct ksym_cache_entry *entry,
				       enum ksym_cache_kind kind, int fd)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct stat before, after;

	KSYM_TRY(prepare(dir, entry, kind, &path));
	if (fstat(fd, &before))
		return ksym_error_os(errno, "%s", entry->name);
	KSYM_TRY(ksym_outfile_replace(&file, path, (before.st_mode & 0755) | 0600));
	KSYM_TRY(copy_bytes(fd, &file));
	if (fstat(fd, &after) || after.st_size != before.st_size ||
	    memcmp(&after.st_mtim, &before.st_mtim, sizeof(after.st_mtim)) != 0)
		return ksym_error_coded(ESTALE, "%s: changed while it was copied", entry->name);
	KSYM_TRY(ksym_outfile_commit(&file));
	return link_entry(dir, entry);
}

static int remove_one(const char *path, const struct stat *info KSYM_UNUSED, int type KSYM_UNUSED,
		      struct FTW *place KSYM_UNUSED)
{
	return remove(path);
}

struct ksym_error *ksym_cache_remove(const char *dir, const struct ksym_cache_entry *entry)
{
	KSYM_AUTO(ksym_freep) char *entry_dir = dir_path(dir, entry);
	KSYM_AUTO(ksym_freep) char *link = ksym_cache_link_path(dir, &entry->id);

	KSYM_TRY_ALLOC(entry_dir && link);
	if (!entry->id.size || access(entry_dir, F_OK))
		return ksym_error_coded(ENOENT, "%s: is not in the cache %s", entry->name, dir);
	if (nftw(entry_dir, remove_one, 4, FTW_DEPTH | FTW_PHYS))
		return ksym_error_os(errno, "%s", entry_dir);

	/* The link may lead to the same build under another name. */
	if (access(link, F_OK))
		unlink(link);
	return NULL;
}

/* Whether a node is NAME/ID: a directory with one of the cache's files, or an old layout's file. */
static bool is_entry(const FTSENT *node, struct ksym_build_id *id)
{
	KSYM_AUTO(ksym_closep) int entry_dir = -1;
	struct stat info;

	if (!ksym_build_id_parse(node->fts_name, node->fts_namelen, id))
		return false;
	if (node->fts_info != FTS_D)
		return node->fts_info == FTS_F && id->size == KSYM_BUILD_ID_MAX;

	entry_dir = open(node->fts_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++) {
		if (fstatat(entry_dir, file_names[i], &info, 0) == 0 && S_ISREG(info.st_mode))
			return true;
	}
	return false;
}

int ksym_cache_entry_compare(const void *left, const void *right)
{
	const struct ksym_cache_entry *a = left, *b = right;

	return strcmp(a->name, b->name) ?: memcmp(a->id.bytes, b->id.bytes, sizeof(a->id.bytes));
}

KSYM_DEFINE_CLEANUP(FTS, fts_close);

/* The links would be quicker to read, but they show only one name of each build. */
struct ksym_error *ksym_cache_list(const char *dir, const char *name, struct ksym_arena *arena,
				   struct ksym_cache_entries *out)
{
	KSYM_AUTO(ksym_freep) char *top = ksym_path_under(dir, "/");
	KSYM_AUTO(ksym_freep) char *start = ksym_path_under(dir, "%s", name ? name : "");
	KSYM_AUTO(fts_closep) FTS *walk = NULL;

	KSYM_TRY_ALLOC(top && start);
	walk = fts_open((char *[]){ start, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			NULL);
	KSYM_TRY_ALLOC(walk);

	for (FTSENT *node; (node = fts_read(walk));) {
		struct ksym_cache_entry entry;
		const char *own_name = node->fts_path + strlen(top);

		if (node->fts_level < 1)
			continue;
		if (name || ksym_streq(own_name, "/.build-id"))
			fts_set(walk, node, FTS_SKIP);
		if (!is_entry(node, &entry.id))
			continue;

		own_name += ksym_starts_with(own_name, "/[");
		entry.name = ksym_arena_strndup(arena, own_name,
						strlen(own_name) - node->fts_namelen - 1);
		KSYM_TRY_ALLOC(entry.name && ksym_vec_push(out, entry));
	}
	ksym_vec_sort(out, ksym_cache_entry_compare);
	return NULL;
}
