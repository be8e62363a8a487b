/* SPDX-License-Identifier: MIT */
/* `inject -B`: puts the build ids of programs into the records of their maps. */
#ifndef KSYM_INJECT_MAP_IDS_H
#define KSYM_INJECT_MAP_IDS_H

#include "inject/edits.h"
#include "replay/replay.h"

/* All zeros is empty. */
struct ksym_map_ids {
	const struct ksym_perf_header *header;
	struct ksym_map by_path; /* from its hash to an entry of the build-id table */
};

/* After the copy's build-id table is complete. `ids` must outlive `edits`. */
struct ksym_error *ksym_inject_map_ids(struct ksym_map_ids *ids, const struct ksym_replay *replay,
				       struct ksym_edits *edits);

#endif
