/* SPDX-License-Identifier: MIT */
/*
 * The code of whichever process has a pid now. No event tells of a dlclose, so each mapping is
 * checked against the kernel's before it is used, once for each series of lookups. Every call is
 * safe from any thread, and its images live until the holder is released and this is freed.
 */
#ifndef KSYM_USER_LIVE_PROCESS_H
#define KSYM_USER_LIVE_PROCESS_H

#include "user/shared_files.h"

struct ksym_live_process;

/* Fails with ESRCH if no process has the pid, and with EACCES if its maps may not be read. */
struct ksym_error *ksym_live_process_new(struct ksym_file_holder *holder, int32_t pid,
					 struct ksym_live_process **out);
/* Accepts NULL. */
void ksym_live_process_free(struct ksym_live_process *process);

/* Lookups that may all be answered for one moment, such as those of one stack. Start from zeros. */
struct ksym_process_series {
	uint64_t number;
	struct ksym_region last;
};

/* The slow path of the next. It sets `series->last`. */
struct ksym_error *ksym_live_process_find(struct ksym_live_process *process,
					  struct ksym_process_series *series, uint64_t address);

static inline struct ksym_error *ksym_live_process_locate(struct ksym_live_process *process,
							  struct ksym_process_series *series,
							  uint64_t address,
							  struct ksym_location *out)
{
	if (address < series->last.start || address >= series->last.end)
		KSYM_TRY(ksym_live_process_find(process, series, address));
	*out = ksym_region_locate(&series->last, address);
	return NULL;
}

/* Maps all the code that the process has now into an empty space. */
struct ksym_error *ksym_live_process_map(struct ksym_live_process *process,
					 struct ksym_space_store *store, struct ksym_space *space);
/* The path of any mapping, also of data, from malloc(). Leaves `*out` alone if there is none. */
struct ksym_error *ksym_live_process_path_at(struct ksym_live_process *process, uint64_t address,
					     char **out);

#endif
