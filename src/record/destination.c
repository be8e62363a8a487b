// SPDX-License-Identifier: MIT
#include "record/destination.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>

#include "base/hash.h"
#include "base/outfile.h"

/* A recording holds kernel addresses. */
enum {
	FILE_MODE = 0600
};

static const char *const kcore_files[] = { "kcore", "kallsyms", "modules" };

static bool is_recording_dir(const char *path)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = ksym_list_dir(&names, "%s", path);

	ksym_vec_for_each(name, &names) {
		if (!ksym_streq(*name, "data") && !ksym_streq(*name, "kcore_dir") &&
		    fnmatch("data.[0-9]*", *name, 0) != 0)
			return false;
	}
	return !err && access(path, R_OK) == 0;
}

/* Removes only what a recorder creates, and follows no link. */
static void remove_recording(const char *path)
{
	KSYM_AUTO(ksym_closep) int dir = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	KSYM_AUTO(ksym_closep)
	int kcore_dir = openat(dir, "kcore_dir", O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	if (dir >= 0 && is_recording_dir(path)) {
		for (size_t i = 0; kcore_dir >= 0 && i < ARRAY_SIZE(kcore_files); i++)
			unlinkat(kcore_dir, kcore_files[i], 0);
		ksym_error_free(ksym_list_dir(&names, "%s", path));
		ksym_vec_for_each(name, &names)
			unlinkat(dir, *name, ksym_streq(*name, "kcore_dir") ? AT_REMOVEDIR : 0);
	}
	remove(path);
}

static struct ksym_error *check_replaceable(const char *path)
{
	struct stat info;

	if (!lstat(path, &info) && S_ISDIR(info.st_mode) && !is_recording_dir(path))
		return ksym_error_coded(EISDIR, "%s is a directory, and not a recording", path);
	return NULL;
}

static struct ksym_error *create(const char *path, int *fd)
{
	*fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	return *fd < 0 ? ksym_error_os(errno, "%s", path) : NULL;
}

static struct ksym_error *open_temporary(struct ksym_destination *destination, bool as_dir)
{
	KSYM_AUTO(ksym_freep) char *name = ksym_format("%s.XXXXXX", destination->path);
	KSYM_AUTO(ksym_freep) char *old = ksym_format("%s.old", destination->path);
	KSYM_AUTO(ksym_freep) char *data = NULL;

	KSYM_TRY_ALLOC(name && old);
	KSYM_TRY(check_replaceable(destination->path));
	if (access(destination->path, F_OK) == 0)
		KSYM_TRY(check_replaceable(old));
	if (as_dir ? !mkdtemp(name) : (destination->fd = mkostemp(name, O_CLOEXEC)) < 0)
		return ksym_error_os(errno, "cannot create %s", destination->path);

	destination->temporary = KSYM_TAKE(name);
	if (!as_dir)
		return NULL;
	KSYM_TRY_ALLOC(data = ksym_format("%s/data", destination->temporary));
	return create(data, &destination->fd);
}

/* One's own empty file is written in place, as whoever made it may hold it open. */
static bool can_write_in_place(const struct stat *info)
{
	return S_ISREG(info->st_mode) ? !info->st_size && info->st_uid == geteuid()
				      : !S_ISDIR(info->st_mode);
}

static struct ksym_error *open_in_place(struct ksym_destination *destination)
{
	struct stat info;

	destination->fd = open(destination->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (destination->fd < 0 || fstat(destination->fd, &info))
		return ksym_error_os(errno, "%s", destination->path);
	if (!can_write_in_place(&info) || S_ISBLK(info.st_mode))
		return ksym_error_new(
			"%s is a block device or was replaced, and will not be written",
			destination->path);

	destination->is_stream = !S_ISREG(info.st_mode);
	if (!destination->is_stream)
		fchmod(destination->fd, FILE_MODE);
	return NULL;
}

/*
 * Claims a name in a directory until `*fd` is closed, so that no other recorder rotates a file that
 * is still being written. The lock is on the directory, at an offset for that name: the file itself
 * is renamed and replaced. Where it cannot be had, the recording goes on without it.
 */
static struct ksym_error *claim_name(const char *path, int *fd)
{
	const char *name = ksym_basename(path);
	KSYM_AUTO(ksym_freep) char *directory = ksym_format("%.*s.", (int)(name - path), path);
	size_t len = strlen(name);
	struct flock lock = { .l_type = F_RDLCK, .l_len = 1 };

	KSYM_TRY_ALLOC(directory);
	if (ksym_ends_with(name, ".old"))
		len -= strlen(".old");
	lock.l_start = (off_t)(ksym_hash_bytes(name, len, 0) >> 2);
	*fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0 || fcntl(*fd, F_OFD_SETLK, &lock))
		return NULL;
	/* A directory takes only read locks, so ask whether a write lock would meet another's. */
	lock.l_type = F_WRLCK;
	if (fcntl(*fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK)
		return NULL;
	return ksym_error_coded(
		EBUSY,
		"%s: another ksym record is still writing to this name; choose another with -o",
		path);
}

/* As in perf, a link to nothing is followed, and a link to an earlier recording is rotated. */
static struct ksym_error *open_by_name(struct ksym_destination *destination, bool as_dir,
				       bool will_dump)
{
	char target[PATH_MAX];
	struct stat info;

	if (!will_dump && stat(destination->path, &info) && errno == ENOENT) {
		ksym_follow_links(destination->path, target);
		KSYM_TRY_ALLOC(destination->link_target = strdup(target));
		destination->path = destination->link_target;
	}
	KSYM_TRY(claim_name(destination->path, &destination->claim_fd));
	return open_temporary(destination, as_dir);
}

struct ksym_error *ksym_destination_open(struct ksym_destination *destination, const char *path,
					 int fd, bool as_dir, bool will_dump)
{
	int inherited = path ? ksym_path_descriptor(path) : fd;
	struct stat info;
	bool in_place = path && !stat(path, &info) && can_write_in_place(&info);

	*destination = KSYM_DESTINATION_INIT;
	destination->path = path ?: "the pipe";
	destination->owns_fd = path;
	if ((as_dir || will_dump) && (inherited >= 0 || (in_place && !S_ISREG(info.st_mode))))
		return ksym_error_new(
			"%s is a stream, but --kcore, --switch-output and --timestamp-filename need a file",
			destination->path);

	if (in_place && !as_dir) {
		if (S_ISREG(info.st_mode) && inherited < 0)
			KSYM_TRY(claim_name(path, &destination->claim_fd));
		return open_in_place(destination);
	}
	if (path && inherited < 0)
		return open_by_name(destination, as_dir, will_dump);
	destination->is_stream = true;
	destination->fd = path ? ksym_dup_inherited(inherited) : fd;
	if (destination->fd < 0)
		return ksym_error_os(errno, "%s", destination->path);
	ksym_restrict_mode(destination->fd, FILE_MODE);
	return NULL;
}

struct ksym_error *ksym_destination_commit(struct ksym_destination *destination)
{
	KSYM_AUTO(ksym_freep) char *old = ksym_format("%s.old", destination->path);
	const char *path = destination->path;
	struct stat info;

	if (!destination->temporary)
		return NULL;
	KSYM_TRY_ALLOC(old);
	if (!lstat(path, &info) && rename(path, old)) {
		remove_recording(old); /* a file cannot replace a directory, nor the reverse */
		if (rename(path, old))
			return ksym_error_os(errno, "cannot move %s to %s", path, old);
	}
	if (rename(destination->temporary, path))
		return ksym_error_os(errno, "%s", path);
	free(KSYM_TAKE(destination->temporary));
	return NULL;
}

/* perf's stamp: the local time, to a hundredth of a second. A name that is taken is passed over. */
static char *stamped_name(const char *path)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	for (long hundredths = now.tv_nsec / 10000000;; hundredths++) {
		time_t second = now.tv_sec + hundredths / 100;
		char stamp[32], *name;
		struct tm local;

		strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", localtime_r(&second, &local));
		name = ksym_format("%s.%s%02ld", path, stamp, hundredths % 100);
		if (!name || access(name, F_OK))
			return name;
		free(name);
	}
}

struct ksym_error *ksym_destination_dump(struct ksym_destination *destination, unsigned int most)
{
	struct ksym_names *dumped = &destination->dumped;

	close(destination->fd);
	destination->fd = -1;
	KSYM_TRY_ALLOC(ksym_vec_push(dumped, stamped_name(destination->path)) &&
		       *ksym_vec_last(dumped));
	if (rename(destination->path, *ksym_vec_last(dumped)))
		return ksym_error_os(errno, "cannot move %s to %s", destination->path,
				     *ksym_vec_last(dumped));

	if (most && dumped->len > most) {
		unlink(dumped->at[0]);
		free(dumped->at[0]);
		memmove(dumped->at, dumped->at + 1, --dumped->len * sizeof(*dumped->at));
	}
	return NULL;
}

struct ksym_error *ksym_destination_reopen(struct ksym_destination *destination)
{
	return create(destination->path, &destination->fd);
}

void ksym_destination_close(struct ksym_destination *destination)
{
	if (destination->owns_fd)
		ksym_closep(&destination->fd);
	if (destination->temporary)
		remove_recording(destination->temporary);
	free(destination->temporary);
	free(destination->link_target);
	ksym_closep(&destination->claim_fd);
	ksym_names_free(&destination->dumped);
	*destination = KSYM_DESTINATION_INIT;
}
