/* SPDX-License-Identifier: MIT */
/* The kernels of a recording: the host's, and one for each guest, by the pid of its VMM. */
#ifndef KSYM_TIMELINE_MACHINES_H
#define KSYM_TIMELINE_MACHINES_H

#include "base/thread.h"
#include "kernel/kernel.h"
#include "perfdata/header.h"

enum {
	KSYM_MAX_GUESTS = 4096
};

struct ksym_machine {
	struct ksym_kernel *kernel;
	int32_t vmm_pid;
	uint32_t number; /* 0 for the host; never reused */
	atomic_bool settled;
	bool has_own_evidence;
	size_t shared_evidence_given;
};

/* A snapshot piece, or without one, a map. */
struct ksym_evidence {
	struct ksym_bytes piece;
	struct ksym_kernel_map map;
};

struct ksym_machines {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_kernel_facts facts;
	struct ksym_machine host;
	struct ksym_thread warmer;
	bool warming;

	pthread_mutex_t lock; /* for the guests, and for settling */
	struct ksym_map guests;
	KSYM_VEC(int32_t) guest_pids; /* sorted */
	/* What was recorded under pid 0 serves each guest that has nothing of its own. */
	KSYM_VEC(struct ksym_evidence) shared_evidence;
	size_t shared_copies;
	struct ksym_arena arena;
};

struct ksym_error *ksym_machines_init(struct ksym_machines *machines,
				      const struct ksym_symbol_opts *symbol_opts,
				      const struct ksym_kernel_facts *facts);
void ksym_machines_free(struct ksym_machines *machines);

/* While no worker runs: the kernel to give evidence to. It settles again before its next use. */
struct ksym_error *ksym_machines_for_evidence(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_kernel **out);
/* The same for a map, or with a size of 0, for an entry of the build-id table. */
struct ksym_error *ksym_machines_add_map(struct ksym_machines *machines, int32_t vmm_pid,
					 const struct ksym_kernel_map *map);
struct ksym_error *ksym_machines_add_snapshot(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_bytes piece);

/* Settles the host and loads its symbols on another thread. New evidence waits for that. */
void ksym_machines_warm_up(struct ksym_machines *machines);
void ksym_machines_wait(struct ksym_machines *machines);

/* From any thread: a machine whose kernel is settled. */
struct ksym_error *ksym_machines_get(struct ksym_machines *machines, int32_t vmm_pid,
				     struct ksym_machine **out);

#endif
