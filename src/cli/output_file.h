/* SPDX-License-Identifier: MIT */
/* A command's result, on standard output or in a file that appears whole or not at all. */
#ifndef KSYM_CLI_OUTPUT_FILE_H
#define KSYM_CLI_OUTPUT_FILE_H

#include "base/outfile.h"
#include "cli/session.h"

/* The modes of new files. Kernel addresses would reveal the KASLR offset to other users. */
enum {
	OUTPUT_PUBLIC = 0666,
	OUTPUT_WITH_ADDRESSES = 0600,
};

/* Only one may be open at a time, since a signal handler removes it. */
struct output_file {
	const char *path; /* "-" is standard output */
	struct ksym_outfile file;
	bool failed;
};

/* Fails if the output is the open session's recording, or one of its symbol files. */
struct ksym_error *output_check_distinct(const struct output_file *output,
					 const struct session *session);
struct ksym_error *output_open(struct output_file *output, mode_t mode);
/* An `emit` callback, whose context is the struct output_file. */
struct ksym_error *output_write(void *context, const char *bytes, size_t size);

/* Keeps the file unless there is an error, and then does what session_finish() does. */
int output_finish(struct output_file *output, struct session *session, struct ksym_error *err);

#endif
