/* SPDX-License-Identifier: MIT */
/* The paths that a process has opened its descriptors by, as far as its calls tell. */
#ifndef KSYM_ANALYSIS_SYSCALL_DESCRIPTORS_H
#define KSYM_ANALYSIS_SYSCALL_DESCRIPTORS_H

#include "analysis/syscall/call.h"

/* All zeros is empty. */
struct ksym_descriptors {
	KSYM_VEC(struct ksym_descriptor) list;
	bool is_untracked; /* others may change the table, so it stays empty */
};

struct ksym_open_file {
	int32_t pid, fd;  /* a pid of 0 is the first process that asks */
	const char *path; /* NULL: ignore it */
};

/* The descriptors that were open before the first call. All zeros is empty. */
struct ksym_open_files {
	KSYM_VEC(struct ksym_open_file) list;
	struct ksym_arena arena;
};

/* Moves a process's own from `files` to its table. */
struct ksym_error *ksym_descriptors_adopt(struct ksym_descriptors *table, int32_t pid,
					  struct ksym_open_files *files);
/* Forgets every path. */
void ksym_descriptors_free(struct ksym_descriptors *table);
/* `child` is empty. `call` is the one that made the process, or NULL. */
struct ksym_error *ksym_descriptors_fork(struct ksym_descriptors *parent,
					 struct ksym_descriptors *child,
					 const struct ksym_call *call);
void ksym_descriptors_exec(struct ksym_descriptors *table);

/* At a call's entry: gives it the paths of its descriptors, and forgets those that it closes. */
struct ksym_error *ksym_descriptors_enter(struct ksym_descriptors *table, struct ksym_call *call);
/* At its exit: notes the descriptor that it made. */
struct ksym_error *ksym_descriptors_exit(struct ksym_descriptors *table,
					 const struct ksym_call *call);

#endif
