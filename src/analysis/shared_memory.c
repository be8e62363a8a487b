// SPDX-License-Identifier: MIT
#include "analysis/shared_memory.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
	SMALLEST_PAGE = 4096
};

/* A process has a list of these, the latest first. A child's ends with its parent's. */
struct shared_map {
	const struct shared_map *earlier;
	const char *path, *segment; /* interned */
	uint64_t time, start, size, pgoff;
};

/* The older MMAP records have no flags, so there only the path tells. */
static bool is_shared(const struct ksym_perf_sideband *record)
{
	const char *path = record->mmap.path;

	if (record->mmap.is_mmap2)
		return record->mmap.flags & MAP_SHARED;
	return ksym_starts_with(path, "/SYSV") || ksym_starts_with(path, "/dev/shm/") ||
	       ksym_starts_with(path, "/dev/zero");
}

/* Segments without a file share a path. Without an inode, only a fork is known to share one. */
static const char *intern_segment(struct ksym_shared_memory *shared,
				  const struct ksym_perf_sideband *record)
{
	const char *path = record->mmap.path;
	bool is_named = record->mmap.inode || !ksym_starts_with(path, "/dev/zero");
	KSYM_AUTO(ksym_freep)
	char *name = ksym_format("%u:%u %" PRIu64 " %d %" PRIx64 " %s", record->mmap.major,
				 record->mmap.minor, record->mmap.inode, is_named ? 0 : record->pid,
				 is_named ? 0 : record->mmap.start, path);

	return name ? ksym_strings_intern(&shared->segments, name, strlen(name)) : NULL;
}

static struct ksym_error *add_map(struct ksym_shared_memory *shared,
				  const struct ksym_perf_sideband *record)
{
	struct shared_map *map = ksym_arena_alloc(&shared->arena, sizeof(*map));

	KSYM_TRY_ALLOC(map);
	*map = (struct shared_map){
		.earlier = ksym_map_get(&shared->processes, (uint32_t)record->pid),
		.path = ksym_strings_intern(&shared->paths, record->mmap.path,
					    strlen(record->mmap.path)),
		.segment = intern_segment(shared, record),
		.time = record->time,
		.start = record->mmap.start,
		.size = record->mmap.size,
		.pgoff = record->mmap.pgoff,
	};
	KSYM_TRY_ALLOC(map->path && map->segment &&
		       ksym_map_put(&shared->processes, (uint32_t)record->pid, map));
	return NULL;
}

struct ksym_error *ksym_shared_memory_add(struct ksym_shared_memory *shared,
					  const struct ksym_perf_sideband *record)
{
	struct shared_map *inherited;

	if (record->type == PERF_RECORD_MMAP && is_shared(record))
		return add_map(shared, record);
	if (record->type != PERF_RECORD_FORK)
		return NULL;
	inherited = ksym_map_get(&shared->processes, (uint32_t)record->task.ppid);
	KSYM_TRY_ALLOC(!inherited ||
		       ksym_map_put(&shared->processes, (uint32_t)record->pid, inherited));
	return NULL;
}

struct ksym_error *ksym_shared_memory_find(const struct ksym_shared_memory *shared,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   struct ksym_shared_place *out)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct shared_map *map = ksym_map_get(&shared->processes, (uint32_t)fields->pid);
	enum ksym_mode mode = ksym_mode_of(fields->misc);
	struct ksym_frame *page;

	*out = (struct ksym_shared_place){ 0 };
	while (map && (map->time > fields->time || fields->addr - map->start >= map->size))
		map = map->earlier;
	if (!map || (mode != KSYM_MODE_USER && mode != KSYM_MODE_KERNEL))
		return NULL;

	/* An exec or a private map may have replaced it since. */
	KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_USER,
				    fields->addr & -(uint64_t)SMALLEST_PAGE, false, &page));
	if (ksym_streq(page->location.image->path, map->path))
		*out = (struct ksym_shared_place){ map->segment,
						   fields->addr - map->start + map->pgoff };
	return NULL;
}

void ksym_shared_memory_free(struct ksym_shared_memory *shared)
{
	ksym_strings_free(&shared->paths);
	ksym_strings_free(&shared->segments);
	ksym_map_free(&shared->processes);
	ksym_arena_free(&shared->arena);
}
