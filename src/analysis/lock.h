/* SPDX-License-Identifier: MIT */
/* Waits for the kernel's locks, from its contention tracepoints or from lockdep's. */
#ifndef KSYM_ANALYSIS_LOCK_H
#define KSYM_ANALYSIS_LOCK_H

#include "analysis/row_cache.h"
#include "analysis/thread_key.h"
#include "table/rows.h"

/* lock_names.c: the kinds of lock, their names, and the code that takes them. */

enum ksym_lock_type {
	KSYM_LOCK_UNKNOWN,
	KSYM_LOCK_SEMAPHORE,
	KSYM_LOCK_SPINLOCK,
	KSYM_LOCK_RWLOCK_READ,
	KSYM_LOCK_RWLOCK_WRITE,
	KSYM_LOCK_RWSEM_READ,
	KSYM_LOCK_RWSEM_WRITE,
	KSYM_LOCK_RT_MUTEX,
	KSYM_LOCK_RT_RWLOCK_READ,
	KSYM_LOCK_RT_RWLOCK_WRITE,
	KSYM_LOCK_PER_CPU_READ,
	KSYM_LOCK_PER_CPU_WRITE,
	KSYM_LOCK_MUTEX,
	KSYM_LOCK_MUTEX_SPIN, /* spinning on a mutex, which comes before any sleep */
	KSYM_LOCK_TYPES,
};

/* By type: perf's names for the access, such as "rwsem:R", and for the lock, such as "rwsem". */
extern const char *const ksym_lock_access_names[], *const ksym_lock_kind_names[];

/* From the flags of lock:contention_begin. */
enum ksym_lock_type ksym_lock_type_of(uint64_t flags);
/* Adds a bit to `*types` for each type that a list such as "mutex,rwsem:W" names. */
struct ksym_error *ksym_lock_types_parse(const char *list, unsigned int *types);

/* One lock. Equal locks are equal pointers. */
struct ksym_lock {
	struct ksym_data_result data;
	const char *class_name; /* lockdep's, or NULL */
	const char *name;	/* safe to print: "table[3].lock", or "[direct-map]" */
	const char *group;	/* its class, or else its name without a CPU or an index */
	bool is_wanted;
};

/* The caller sets the first member, and zeroes the rest. */
struct ksym_lock_names {
	const char *wanted; /* optional: a list of addresses, variables, members and classes */
	struct ksym_index locks;
	struct ksym_recent_lock {
		uint64_t address, kernel_generation;
		const struct ksym_lock *lock;
	} recent[256]; /* of those that have no class */
	struct ksym_strings strings;
	KSYM_VEC(uint8_t) roles; /* of frames, by id */
	const struct ksym_image *vmlinux;
	struct ksym_interval lock_text, sched_text; /* offsets in `vmlinux` */
};

void ksym_lock_names_free(struct ksym_lock_names *names);

/* The lock at an address, at this sample's time. `class_name` is empty without lockdep. */
struct ksym_error *ksym_lock_find(struct ksym_lock_names *names, struct ksym_worker *worker,
				  const struct ksym_sample *sample, uint64_t address,
				  struct ksym_bytes class_name, const struct ksym_lock **out);

/* Whether the sample's kernel has the functions of CONFIG_DEBUG_LOCK_ALLOC. */
struct ksym_error *ksym_lock_is_debug_kernel(struct ksym_worker *worker,
					     const struct ksym_sample *sample, bool *out);

/* Starts the sample's chain at the first frame outside the locking code, or at address 0. */
struct ksym_error *ksym_lock_find_caller(struct ksym_lock_names *names, struct ksym_worker *worker,
					 struct ksym_sample *sample);

/* lock_columns.c: a row's period is the time that it waited. */

enum ksym_lock_cell {
	KSYM_LOCK_CELL_LOCK,   /* a struct ksym_lock */
	KSYM_LOCK_CELL_THREAD, /* a struct ksym_thread_key */
	KSYM_LOCK_CELL_GROUP,  /* its `group` */
	KSYM_LOCK_CELL_ACCESS, /* an enum ksym_lock_type, like the next */
	KSYM_LOCK_CELL_KIND,
	KSYM_LOCK_CELL_ACQUIRED,
	KSYM_LOCK_CELL_CONTENDED,
	KSYM_LOCK_CELL_MAX,
	KSYM_LOCK_CELL_MIN, /* UINT64_MAX without a wait */
	KSYM_LOCK_CELLS,
};

extern const struct ksym_column ksym_lock_columns[];

/* lock.c: the analyses of `lock contention` and `lock report`. The state is a struct ksym_locks. */

extern const struct ksym_analysis ksym_lock_contention_analysis, ksym_lock_report_analysis;

enum ksym_lock_table {
	KSYM_LOCK_BY_CALLER, /* not in `report` */
	KSYM_LOCK_BY_LOCK,
	KSYM_LOCK_BY_THREAD,
	KSYM_LOCK_BY_STACK,			 /* in `contention` */
	KSYM_LOCK_BY_GROUP = KSYM_LOCK_BY_STACK, /* in `report` */
};

/* The caller sets the members above `names`, and `names.wanted`, and zeroes the rest. */
struct ksym_locks {
	unsigned int types;	/* a bit for each wanted type; 0: all */
	const char *functions;	/* optional: a list of texts, of which a frame must contain one */
	unsigned int max_stack; /* the frames of the table by stack */
	const char *fields;	/* the aggregates that text shows */
	const char *separator;	/* optional: text is CSV */
	bool quiet;		/* text has no heading */
	bool needs_callers;	/* for a filter; the analysis adds its own needs */
	struct ksym_lock_names names;

	const struct ksym_perf_event *event; /* that the rows count for */
	struct ksym_row_cache cache;
	const struct ksym_stack *only_stack; /* of all rows, if nothing tells samples apart */
	bool uses_lockdep;
	bool needs_names;
	bool in_pid_namespace;
	bool knows_config, traces_all_mutexes; /* as CONFIG_DEBUG_LOCK_ALLOC does */
	struct ksym_map acquisitions;	       /* then, by address: when a mutex was last taken */
	uint64_t unproven;	       /* and the acquisitions that are not known to have waited */
	uint64_t rows, without_caller; /* samples of the tables */
};

void ksym_locks_free(struct ksym_locks *locks);

#endif
