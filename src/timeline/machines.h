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
	atomic_bool up_to_date;
	bool has_own_records;
	size_t shared_records_added;
};

/* A kernel snapshot or, if `piece` is empty, a kernel map. */
struct ksym_kernel_record {
	struct ksym_bytes piece;
	struct ksym_kernel_map map;
};

struct ksym_machines {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_kernel_facts facts;
	struct ksym_machine host;
	struct ksym_thread preloader;

	pthread_mutex_t lock; /* for the guests, and for updating a kernel */
	struct ksym_map guests;
	KSYM_VEC(int32_t) guest_pids; /* sorted */
	/* Records with pid 0, which apply to each guest that has none of its own. */
	KSYM_VEC(struct ksym_kernel_record) shared_records;
	size_t shared_copies;
	struct ksym_arena arena;
};

struct ksym_error *ksym_machines_init(struct ksym_machines *machines,
				      const struct ksym_symbol_opts *symbol_opts,
				      const struct ksym_kernel_facts *facts);
void ksym_machines_free(struct ksym_machines *machines);

/* The kernel to add records to, while no worker runs. It is updated before its next use. */
struct ksym_error *ksym_machines_modify(struct ksym_machines *machines, int32_t vmm_pid,
					struct ksym_kernel **out);
/* Adds a kernel map or, with a size of 0, an entry of the build-id table. */
struct ksym_error *ksym_machines_add_map(struct ksym_machines *machines, int32_t vmm_pid,
					 const struct ksym_kernel_map *map);
struct ksym_error *ksym_machines_add_snapshot(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_bytes piece);

/* Loads the host's symbols now. Adding a record waits for a load in the background. */
void ksym_machines_preload(struct ksym_machines *machines, bool in_background);
void ksym_machines_wait(struct ksym_machines *machines);

/* A machine whose kernel is up to date with its records. Safe from any thread. */
struct ksym_error *ksym_machines_get(struct ksym_machines *machines, int32_t vmm_pid,
				     struct ksym_machine **out);

#endif
