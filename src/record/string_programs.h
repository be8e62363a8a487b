/* SPDX-License-Identifier: MIT */
/* The BPF programs of syscall_strings.c, assembled at run time so that the build needs no clang. */
#ifndef KSYM_RECORD_STRING_PROGRAMS_H
#define KSYM_RECORD_STRING_PROGRAMS_H

#include <linux/bpf.h>

#include "base/vec.h"
#include "record/syscall_strings.h"

enum ksym_string_map {
	KSYM_MAP_CALLS,	   /* from a call's number to a struct ksym_watched_call */
	KSYM_MAP_TARGETS,  /* the set of the target's processes, by their pids as ksym sees them */
	KSYM_MAP_CHILDREN, /* a byte for each tid, in rows: whether it descends from a target */
	KSYM_MAP_UNREAD,   /* from a tid to the addresses that could not be read at the entry */
	KSYM_MAP_SAMPLE,   /* room to put a sample together */
	KSYM_MAP_OUTPUT,   /* the event of each CPU */
	KSYM_STRING_MAPS,
};

enum {
	KSYM_CHILDREN_ROW_BITS = 6,
	KSYM_UNREAD_SIZE = 7 * 8, /* six addresses, and whether the call is an exec */
	KSYM_LONGEST_STRING = 4096,
};

struct ksym_watched_call {
	struct ksym_string_args args;
	uint8_t of_all_tasks, padding;
};

struct ksym_string_setup {
	int maps[KSYM_STRING_MAPS];
	uint64_t namespace_device, namespace_inode; /* of ksym's pids; 0: the initial namespace */
	int16_t child_pid_offset;		    /* in sched:sched_process_fork */
	bool has_syscall_work; /* struct thread_info has that member, as on x86 since Linux 5.11 */
};

enum ksym_string_program {
	KSYM_ON_FORK,
	KSYM_ON_EXIT,
	KSYM_ON_ENTRY,
	KSYM_STRING_PROGRAMS,
};

KSYM_DEFINE_VEC(ksym_bpf_code, struct bpf_insn);

/* False when memory is short. */
bool ksym_string_program_assemble(enum ksym_string_program program,
				  const struct ksym_string_setup *setup, struct ksym_bpf_code *out);

#endif
