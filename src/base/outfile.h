/* SPDX-License-Identifier: MIT */
/* An output file that appears whole or not at all. */
#ifndef KSYM_BASE_OUTFILE_H
#define KSYM_BASE_OUTFILE_H

#include <limits.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

struct ksym_outfile {
	int fd;
	char *path;	 /* NULL once closed */
	char *temporary; /* NULL where it is written directly: descriptors, FIFOs, devices */
};

/*
 * Opens a path that the user named. Links are followed, and stay. "-", a descriptor such as
 * /dev/fd/3, a FIFO and a device are written directly. `mode` is reduced by the umask.
 */
struct ksym_error *ksym_outfile_open(struct ksym_outfile *file, const char *path, mode_t mode);
/* Opens a path that ksym chose. Whatever has that name is replaced, and no link is followed. */
struct ksym_error *ksym_outfile_replace(struct ksym_outfile *file, const char *path, mode_t mode);
/* Writes and empties `buf`; fails if the buffer had run out of memory. */
struct ksym_error *ksym_outfile_drain(struct ksym_outfile *file, struct ksym_buf *buf);
/* Gives the file its name, and closes it. */
struct ksym_error *ksym_outfile_commit(struct ksym_outfile *file);
/* Removes a file that was not committed. Accepts all zeros; meant for KSYM_AUTO. */
void ksym_outfile_discard(struct ksym_outfile *file);

/*
 * Follows the links at the end of `path`, up to a name that need not exist, or to a descriptor,
 * which it returns; else -1. stat() the path first: only that applies fs.protected_symlinks.
 */
int ksym_follow_links(const char *path, char target[PATH_MAX]);
/* The descriptor that "-", /dev/stdout, /dev/fd/N or a link to one of them names; else -1. */
int ksym_path_descriptor(const char *path);
/* dup() of a descriptor that the program inherited for writing. Any other fails with EBADF. */
int ksym_dup_inherited(int fd);

/* If `fd` is a regular file, such as the shell makes for ">", clears the permissions beyond `mode`.
 */
void ksym_restrict_mode(int fd, mode_t mode);

/* Fails if both paths lead to one file, or `output` lies in the directory `input`. */
struct ksym_error *ksym_outfile_check_distinct(const char *output, const char *input);

#endif
