// SPDX-License-Identifier: MIT
#include "base/outfile.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/param.h>

#include "base/file.h"

static struct ksym_error *open_temporary(struct ksym_outfile *file, mode_t mode)
{
	do {
		free(file->temporary);
		file->temporary = ksym_format("%s.%x.%x.tmp", file->path, (unsigned int)getpid(),
					      (unsigned int)ksym_now_ns());
		KSYM_TRY_ALLOC(file->temporary);
		file->fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	} while (file->fd < 0 && errno == EEXIST);
	return file->fd < 0 ? ksym_error_os(errno, "%s", file->path) : NULL;
}

struct ksym_error *ksym_outfile_replace(struct ksym_outfile *file, const char *path, mode_t mode)
{
	struct ksym_error *err;

	*file = (struct ksym_outfile){ .fd = -1 };
	KSYM_TRY_ALLOC(file->path = strdup(path));
	err = open_temporary(file, mode);
	if (err)
		ksym_outfile_discard(file);
	return err;
}

static bool is_file(const char *path, const struct stat *file)
{
	struct stat info;

	return stat(path, &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino;
}

/* N for /proc/self/fd/N by any name of that directory, else -1. /proc need not be mounted. */
static int descriptor_entry(const char *path)
{
	const char *name = ksym_basename(path);
	char directory[PATH_MAX], *end;
	long number = strtol(name, &end, 10);
	struct stat info;

	if (!isdigit((unsigned char)*name) || *end || number > INT_MAX)
		return -1;
	snprintf(directory, sizeof(directory), "%.*s.", (int)(name - path), path);
	if (ksym_streq(directory, "/dev/fd/.") || ksym_streq(directory, "/proc/self/fd/.") ||
	    (!stat(directory, &info) &&
	     (is_file("/proc/self/fd", &info) || is_file("/proc/thread-self/fd", &info))))
		return (int)number;
	return -1;
}

int ksym_follow_links(const char *path, char target[PATH_MAX])
{
	snprintf(target, PATH_MAX, "%s", path);
	for (int hops = 0; hops < MAXSYMLINKS && descriptor_entry(target) < 0; hops++) {
		char link[PATH_MAX];
		ssize_t len = readlink(target, link, sizeof(link));
		size_t kept =
			len > 0 && *link == '/' ? 0 : (size_t)(ksym_basename(target) - target);

		if (len <= 0 || kept + (size_t)len >= PATH_MAX)
			break;
		*(char *)mempcpy(target + kept, link, (size_t)len) = '\0';
	}
	return descriptor_entry(target);
}

int ksym_path_descriptor(const char *path)
{
	char target[PATH_MAX];

	if (ksym_streq(path, "-") || ksym_streq(path, "/dev/stdout"))
		return STDOUT_FILENO;
	return ksym_follow_links(path, target);
}

int ksym_dup_inherited(int fd)
{
	/* A descriptor with FD_CLOEXEC was opened by this program, not by its caller. */
	if (fcntl(fd, F_GETFD) || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
		errno = EBADF;
		return -1;
	}
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void ksym_restrict_mode(int fd, mode_t mode)
{
	struct stat info;

	if (!fstat(fd, &info) && S_ISREG(info.st_mode) &&
	    (info.st_mode & ~mode & (S_IRWXG | S_IRWXO)))
		fchmod(fd, info.st_mode & (mode | S_IRWXU));
}

/* The new file takes the old one's mode, but one that is private by `mode` stays so. */
static struct ksym_error *replace_keeping_mode(struct ksym_outfile *file, const char *path,
					       mode_t mode, const struct stat *old)
{
	mode_t kept = old->st_mode & (mode & 077 ? 0777 : S_IRWXU);

	KSYM_TRY(ksym_outfile_replace(file, path, mode & kept));
	if (old->st_uid == geteuid())
		fchmod(file->fd, fchown(file->fd, (uid_t)-1, old->st_gid) ? kept & ~S_IRWXG : kept);
	return NULL;
}

struct ksym_error *ksym_outfile_open(struct ksym_outfile *file, const char *path, mode_t mode)
{
	int inherited = ksym_path_descriptor(path);
	const char *name = inherited == STDOUT_FILENO ? "standard output" : path;
	char target[PATH_MAX];
	struct stat info;
	int fd;

	*file = (struct ksym_outfile){ .fd = -1 };
	if (inherited >= 0) {
		fd = ksym_dup_inherited(inherited);
		/* The shell made this file for the output, and knew nothing of what it would hold.
		 */
		if (fd >= 0 && !(mode & 077) && !fstat(fd, &info) && S_ISREG(info.st_mode) &&
		    !info.st_size && info.st_uid == geteuid())
			fchmod(fd, mode);
	} else {
		bool exists = !stat(path, &info);

		if (!exists && errno != ENOENT)
			return ksym_error_os(errno, "%s", path);
		ksym_follow_links(path, target);
		if (!exists)
			return ksym_outfile_replace(file, target, mode);
		if (S_ISREG(info.st_mode) && is_file(target, &info))
			return replace_keeping_mode(file, target, mode, &info);
		fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
	}
	if (fd < 0)
		return ksym_error_os(errno, "%s", name);
	file->path = strdup(name);
	if (!file->path) {
		close(fd);
		return ksym_error_nomem();
	}
	file->fd = fd;
	return NULL;
}

struct ksym_error *ksym_outfile_drain(struct ksym_outfile *file, struct ksym_buf *buf)
{
	size_t size = buf->len;

	KSYM_TRY_ALLOC(!buf->failed);
	buf->len = 0;
	return ksym_write_all(file->fd, file->path, buf->data, size);
}

struct ksym_error *ksym_outfile_commit(struct ksym_outfile *file)
{
	struct ksym_error *err = NULL;

	if (close(file->fd) || (file->temporary && rename(file->temporary, file->path))) {
		err = ksym_error_os(errno, "%s", file->path);
		if (file->temporary)
			unlink(file->temporary);
	}
	file->fd = -1;
	ksym_outfile_discard(file);
	return err;
}

void ksym_outfile_discard(struct ksym_outfile *file)
{
	if (file->path && file->fd >= 0) {
		close(file->fd);
		if (file->temporary)
			unlink(file->temporary);
	}
	free(file->path);
	free(file->temporary);
	*file = (struct ksym_outfile){ .fd = -1 };
}

struct ksym_error *ksym_outfile_check_distinct(const char *output, const char *input)
{
	KSYM_AUTO(ksym_freep) char *directory = strdup(output);
	struct stat info;

	KSYM_TRY_ALLOC(directory);
	if (ksym_streq(input, "-") ? fstat(STDIN_FILENO, &info) : stat(input, &info))
		return NULL;
	if (ksym_streq(output, "-"))
		return S_ISREG(info.st_mode) ? ksym_outfile_check_distinct("/dev/stdout", input)
					     : NULL;
	if ((S_ISREG(info.st_mode) && is_file(output, &info)) ||
	    (S_ISDIR(info.st_mode) && is_file(dirname(directory), &info)))
		return ksym_error_new("%s: the output would overwrite the input %s", output, input);
	return NULL;
}
