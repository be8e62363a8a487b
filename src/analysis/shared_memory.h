/* SPDX-License-Identifier: MIT */
/* Tells which addresses of different processes are the same memory, by their MAP_SHARED maps. */
#ifndef KSYM_ANALYSIS_SHARED_MEMORY_H
#define KSYM_ANALYSIS_SHARED_MEMORY_H

#include "replay/replay.h"

/* All zeros is empty. */
struct ksym_shared_memory {
	struct ksym_strings paths, segments;
	struct ksym_map processes; /* by pid */
	struct ksym_arena arena;
};

/* Takes the records of maps and forks, in time order, and ignores the others. */
struct ksym_error *ksym_shared_memory_add(struct ksym_shared_memory *shared,
					  const struct ksym_perf_sideband *record);
void ksym_shared_memory_free(struct ksym_shared_memory *shared);

struct ksym_shared_place {
	const void *segment; /* one pointer for each file or segment; NULL if it is not shared */
	uint64_t offset;
};

/* From a visitor: where the sample's data address lies. */
struct ksym_error *ksym_shared_memory_find(const struct ksym_shared_memory *shared,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   struct ksym_shared_place *out);

#endif
