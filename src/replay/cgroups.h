/* SPDX-License-Identifier: MIT */
/* The paths of cgroups, by the ids that samples carry. The kernel never reuses an id. */
#ifndef KSYM_REPLAY_CGROUPS_H
#define KSYM_REPLAY_CGROUPS_H

#include "replay/replay.h"

/* All zeros is empty. */
struct ksym_cgroups {
	struct ksym_map paths;
	struct ksym_arena arena;
	size_t size;
};

/* Takes a PERF_RECORD_CGROUP. While no worker runs. */
struct ksym_error *ksym_replay_add_cgroup(struct ksym_replay *replay,
					  const struct ksym_perf_sideband *record);
void ksym_cgroups_free(struct ksym_cgroups *cgroups);

/* The path of a sample's cgroup; as in perf, "N/A" without an id and "unknown" without a path. */
const char *ksym_replay_cgroup(const struct ksym_replay *replay,
			       const struct ksym_perf_sample *sample);

#endif
