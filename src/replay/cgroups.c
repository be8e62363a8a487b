// SPDX-License-Identifier: MIT
#include "replay/cgroups.h"

#include "replay/internal.h"

enum {
	MOST_BYTES = 256 << 20,
	BYTES_PER_ENTRY = 64, /* besides its path */
};

struct ksym_error *ksym_replay_add_cgroup(struct ksym_replay *replay,
					  const struct ksym_perf_sideband *record)
{
	struct ksym_cgroups *cgroups = &replay->cgroups;
	char *path;

	if (record->machine_pid || ksym_map_get(&cgroups->paths, record->cgroup.id))
		return NULL;
	if (cgroups->size > MOST_BYTES) {
		ksym_warn(replay->symbol_opts->log,
			  "%s: the paths of its cgroups exceed %d MiB; later ones are unknown",
			  ksym_replay_path(replay), MOST_BYTES >> 20);
		return NULL;
	}
	cgroups->size += BYTES_PER_ENTRY + strlen(record->cgroup.path);
	KSYM_TRY_ALLOC(path = ksym_arena_strdup(&cgroups->arena, record->cgroup.path));
	KSYM_TRY_ALLOC(ksym_map_put(&cgroups->paths, record->cgroup.id, path));
	return NULL;
}

void ksym_cgroups_free(struct ksym_cgroups *cgroups)
{
	ksym_map_free(&cgroups->paths);
	ksym_arena_free(&cgroups->arena);
}

const char *ksym_replay_cgroup(const struct ksym_replay *replay,
			       const struct ksym_perf_sample *sample)
{
	if (!sample->cgroup)
		return "N/A";
	return ksym_map_get(&replay->cgroups.paths, sample->cgroup) ?: "unknown";
}
