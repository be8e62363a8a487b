// SPDX-License-Identifier: MIT
#include "inject/map_ids.h"

#include <sys/mman.h>

#include "perfdata/encode.h"

static void rewrite_map(const void *context, const struct ksym_perf_record *record,
			struct ksym_buf *out)
{
	const struct ksym_map_ids *ids = context;
	const struct ksym_perf_build_id *entry = NULL;
	struct ksym_perf_sideband map;

	if ((record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	    ksym_mode_of(record->misc) == KSYM_MODE_USER &&
	    ksym_perf_sideband_decode(ids->header, record, &map) && !map.mmap.build_id.size &&
	    !map.machine_pid)
		entry = ksym_map_get(&ids->by_path, ksym_hash_string(map.mmap.path));
	if (!entry || !ksym_streq(entry->path, map.mmap.path)) {
		ksym_buf_put(out, record->data, record->size);
		return;
	}
	if (!map.mmap.is_mmap2) {
		map.mmap.prot = PROT_READ | (map.misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
		map.mmap.flags = MAP_PRIVATE;
	}
	map.mmap.is_mmap2 = true;
	map.mmap.build_id = entry->id;
	ksym_perf_sideband_encode(ids->header, &map, out);
}

struct ksym_error *ksym_inject_map_ids(struct ksym_map_ids *ids, const struct ksym_replay *replay,
				       struct ksym_edits *edits)
{
	size_t count;
	struct ksym_image *const *images = ksym_replay_user_images(replay, &count);

	ids->header = ksym_replay_header(replay);
	ksym_vec_for_each(entry, &edits->header.build_ids) {
		if ((*entry)->cpumode == PERF_RECORD_MISC_USER)
			KSYM_TRY_ALLOC(ksym_map_put(&ids->by_path, ksym_hash_string((*entry)->path),
						    *entry));
	}
	/* If a path stood for several files, only their inodes tell the maps apart. */
	for (size_t i = 0; i < count; i++) {
		uint64_t key = ksym_hash_string(images[i]->path);
		const struct ksym_perf_build_id *entry = ksym_map_get(&ids->by_path, key);

		if (entry && !ksym_build_id_equal(&entry->id, &images[i]->build_id))
			ksym_map_remove(&ids->by_path, key);
	}
	return ksym_edits_add_rewriter(edits, rewrite_map, ids);
}
