/* SPDX-License-Identifier: MIT */
/* Opening files and directories, and reading whole files. */
#ifndef KSYM_BASE_FILE_H
#define KSYM_BASE_FILE_H

#include <dirent.h>
#include <sys/stat.h>

#include "base/error.h"

/* The most that is read or unpacked into memory from one file. Mapped files may be larger. */
#define KSYM_MAX_FILE_SIZE ((size_t)2 << 30)

/* A file's bytes, private to this process and writable. All zeros is empty. */
struct ksym_blob {
	uint8_t *data;
	size_t size;
	bool mapped;
};

enum ksym_file_flags {
	/* The user named this path, so it may be a pipe, as in --kallsyms <(ssh ...). */
	KSYM_FILE_ANY_KIND = 1 << 0,
	/* Unpack gzip, xz and zstd, recognised by their contents. */
	KSYM_FILE_UNPACK = 1 << 1,
	/* Never map; `data[size]` is then a NUL. */
	KSYM_FILE_STRING = 1 << 2,
	/* Refuse files of /proc, /sys and the like: opening or reading some has side effects. */
	KSYM_FILE_STORED = 1 << 3,
};

/*
 * Opens a file to read. Without KSYM_FILE_ANY_KIND, anything but a regular file is refused
 * before it is opened: a path from a recording must not block on a FIFO or wake a device.
 * Errors name the path, and a missing file has the code ENOENT.
 */
struct ksym_error *ksym_file_open(const char *path, unsigned int flags, int *fd, struct stat *info);

/* Fails unless `path` is NULL or a directory. `role`, such as a flag, starts the message. */
struct ksym_error *ksym_check_folder(const char *role, const char *path);
bool ksym_is_folder(const char *path);
/* Gives NULL for a directory that cannot be read; fails only when memory is short. */
struct ksym_error *ksym_folder_open(const char *path, DIR **out);
KSYM_DEFINE_CLEANUP(DIR, closedir);

struct ksym_error *ksym_file_load(const char *path, unsigned int flags, struct ksym_blob *out);
/* The same for an open file, which stays open. `name` is for messages. */
struct ksym_error *ksym_file_load_fd(int fd, const char *name, unsigned int flags,
				     struct ksym_blob *out);
void ksym_blob_free(struct ksym_blob *blob);

/* Writes all the bytes, through interruptions and short writes. */
struct ksym_error *ksym_write_all(int fd, const char *name, const void *bytes, size_t size);

/* A file's time stamp, as a struct timespec or a struct statx_timestamp, in nanoseconds. */
#define KSYM_FILE_TIME(stamp) \
	((stamp).tv_sec < 0   \
		 ? 0          \
		 : (uint64_t)(stamp).tv_sec * KSYM_NSEC_PER_SEC + (uint64_t)(stamp).tv_nsec)

/* When a file was created, in nanoseconds since 1970; 0 if its file system does not say. */
uint64_t ksym_file_btime(int fd);

#endif
