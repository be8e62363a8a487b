/* SPDX-License-Identifier: MIT */
/* The programs and libraries of a profile, and which of them is its main program. */
#ifndef KSYM_TABLE_USER_FILES_H
#define KSYM_TABLE_USER_FILES_H

#include "table/profile.h"

/* The longest thread name. A process starts with its program's name, cut to this. */
enum {
	KSYM_COMM_MAX = 15
};

/* Files of one name count as one. */
struct ksym_user_file {
	const struct ksym_image *image; /* the first that was mapped */
	size_t stem_len;		/* of a library's name, up to its ".so"; 0 for a program */
	uint64_t in_stacks;		/* the samples with a frame in it */
	uint64_t in_threads;		/* the samples of threads with its name */
};

/* All zeros is empty. */
struct ksym_user_files {
	KSYM_VEC(struct ksym_user_file) list; /* every mapped file, sorted by name */
	const struct ksym_user_file *main;    /* the program with the most samples, or NULL */
};

/* Call ksym_user_files_free() after a failure too. */
struct ksym_error *ksym_user_files_count(struct ksym_user_files *files,
					 const struct ksym_profile *profile);
void ksym_user_files_free(struct ksym_user_files *files);

/* Gives NULL if the recording has no file of that name. */
struct ksym_user_file *ksym_user_files_find(const struct ksym_user_files *files, const char *name);

static inline uint64_t ksym_user_file_samples(const struct ksym_user_file *file)
{
	return KSYM_MAX(file->in_stacks, file->in_threads);
}

#endif
