/* SPDX-License-Identifier: MIT */
/* An output file that appears whole or not at all. */
#ifndef KSYM_BASE_OUTFILE_H
#define KSYM_BASE_OUTFILE_H

#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

struct ksym_outfile {
	int fd;
	char *path;	 /* NULL once closed */
	char *temporary; /* NULL where it is written directly: standard output, pipes, devices */
};

/* "-" is standard output. `mode` is reduced by the umask. */
struct ksym_error *ksym_outfile_open(struct ksym_outfile *file, const char *path, mode_t mode);
/* Writes and empties `buf`; fails if the buffer had run out of memory. */
struct ksym_error *ksym_outfile_drain(struct ksym_outfile *file, struct ksym_buf *buf);
/* Gives the file its name, and closes it. */
struct ksym_error *ksym_outfile_commit(struct ksym_outfile *file);
/* Removes a file that was not committed. Accepts all zeros; meant for KSYM_AUTO. */
void ksym_outfile_discard(struct ksym_outfile *file);

/* Fails if both paths lead to one file, or `output` lies in the folder `input`. */
struct ksym_error *ksym_outfile_check_distinct(const char *output, const char *input);

#endif
