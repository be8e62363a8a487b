// SPDX-License-Identifier: MIT
#include "record/hits.h"

#include <signal.h>

#include "record/file_versions.h"
#include "record/ring.h"

enum {
	SEEN_SLOTS = 1 << 12,
	PAGE_BITS = 12,
	MAX_WAITING_MAPS = 4096, /* of one process; beyond that, all count as hit */
	MAX_RETRIES = 1 << 12,
	MIN_CLOCK_STEP_NS = 100000000, /* less may be a preemption between reading two clocks */
};

struct waiting_map {
	uint64_t start, size;
	struct ksym_hit_file *file;
};

struct process {
	int32_t pid, parent;
	uint64_t version; /* changes with `maps`, and differs between processes */
	uint64_t start;	  /* of its fork or first exec; 0 if before the recording */
	bool has_generated_code;
	KSYM_VEC(struct waiting_map) maps; /* of files that have had no hit yet */
};

struct place {
	int32_t pid;
	uint64_t address;
};

struct ksym_hits {
	const struct ksym_perf_header *header;
	struct ksym_buildid_worker *buildid_worker;
	bool all;
	struct ksym_clock_ref clock;
	uint64_t wall_offset; /* CLOCK_REALTIME minus CLOCK_MONOTONIC, for which `clock` holds */
	struct ksym_file_versions versions;
	struct ksym_buf *pieces; /* during ksym_hits_add() */

	struct ksym_map processes, files;
	struct ksym_map kernel_pages; /* a set */
	struct ksym_arena arena;
	uint64_t last_version;
	KSYM_VEC(struct ksym_hit_file *) generated;
	KSYM_VEC(struct ksym_perf_sideband) changes;
	/* These two wait for the next pass: one ring can be a pass ahead of another. */
	KSYM_VEC(struct place) retries;
	KSYM_VEC(int32_t) exited;
	uint64_t seen[SEEN_SLOTS]; /* hashes of a version and a page */
};

static uint64_t wall_offset(void)
{
	uint64_t uptime = ksym_now_ns();

	return ksym_wall_now() - uptime;
}

/* A suspend, or a step of the wall clock, moves it against the samples' clock. */
static void follow_wall_clock(struct ksym_hits *hits)
{
	int64_t step = (int64_t)(wall_offset() - hits->wall_offset);

	if (hits->clock.wall && llabs(step) > MIN_CLOCK_STEP_NS) {
		hits->clock.wall += (uint64_t)step;
		hits->wall_offset += (uint64_t)step;
	}
}

struct ksym_error *ksym_hits_new(const struct ksym_perf_header *header,
				 const struct ksym_clock_ref *clock,
				 struct ksym_buildid_worker *buildid_worker, bool all,
				 struct ksym_hits **out)
{
	struct ksym_hits *hits = *out = calloc(1, sizeof(*hits));

	KSYM_TRY_ALLOC(hits);
	hits->header = header;
	hits->buildid_worker = buildid_worker;
	hits->all = all;
	hits->clock = *clock;
	hits->wall_offset = wall_offset();
	return NULL;
}

static void free_process(struct process *process)
{
	ksym_vec_free(&process->maps);
	free(process);
}

void ksym_hits_free(struct ksym_hits *hits)
{
	struct process *process;

	if (!hits)
		return;
	ksym_map_for_each(process, &hits->processes.index)
		free_process(process);
	ksym_map_free(&hits->processes);
	ksym_map_free(&hits->files);
	ksym_map_free(&hits->kernel_pages);
	ksym_file_versions_free(&hits->versions);
	ksym_arena_free(&hits->arena);
	ksym_vec_free(&hits->generated);
	ksym_vec_free(&hits->changes);
	ksym_vec_free(&hits->retries);
	ksym_vec_free(&hits->exited);
	free(hits);
}

static struct process *find_process(const struct ksym_hits *hits, int32_t pid)
{
	return ksym_map_get(&hits->processes, (uint32_t)pid);
}

static struct process *make_process(struct ksym_hits *hits, int32_t pid)
{
	struct process *process = find_process(hits, pid);

	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	process->pid = pid;
	if (ksym_map_put(&hits->processes, (uint32_t)pid, process))
		return process;
	free(process);
	return NULL;
}

static struct ksym_hit_file *new_file(struct ksym_hits *hits, const struct process *process,
				      const struct ksym_user_map *map)
{
	struct ksym_hit_file file = { *map, hits->clock, process->start };

	file.map.path = ksym_arena_strdup(&hits->arena, map->path);
	return file.map.path ? ksym_arena_copy(&hits->arena, &file, sizeof(file)) : NULL;
}

static struct ksym_error *hit(struct ksym_hits *hits, const struct process *process,
			      const struct waiting_map *map)
{
	struct ksym_hit_file *file = map->file;

	if (file->is_queued)
		return NULL;
	file->map.pid = process->pid;
	file->map.start = map->start;
	file->map.size = map->size;
	file->parent = process->parent;
	return ksym_buildid_worker_add(hits->buildid_worker, file);
}

static struct ksym_error *add_waiting(struct ksym_hits *hits, struct process *process,
				      struct waiting_map map)
{
	if (map.file->is_queued)
		return NULL;
	if (hits->all || process->maps.len >= MAX_WAITING_MAPS)
		return hit(hits, process, &map);
	process->version = ++hits->last_version;
	KSYM_TRY_ALLOC(ksym_vec_push(&process->maps, map));
	return NULL;
}

static struct ksym_error *add_generated(struct ksym_hits *hits, struct process *process,
					const struct ksym_user_map *map)
{
	struct ksym_hit_file *file;

	if (!process->has_generated_code)
		KSYM_TRY_ALLOC((file = new_file(hits, process, map)) &&
			       ksym_vec_push(&hits->generated, file));
	process->has_generated_code = true;
	return NULL;
}

/* A child may add code to its parent's memory, and list it in a JIT map of its own. */
static struct ksym_error *inherit(struct ksym_hits *hits, struct process *process,
				  const struct process *parent)
{
	struct ksym_user_map code = { process->pid, .path = "//anon", .executable = true,
				      .time = process->start };

	ksym_vec_for_each(map, &parent->maps)
		KSYM_TRY(add_waiting(hits, process, *map));
	return parent->has_generated_code ? add_generated(hits, process, &code) : NULL;
}

static struct ksym_error *add_map(struct ksym_hits *hits, struct process *process,
				  struct ksym_user_map *map)
{
	struct ksym_hit_file *file;
	uint64_t key;

	if (ksym_starts_with(map->path, "//anon"))
		return add_generated(hits, process, map);

	KSYM_TRY(ksym_file_versions_check(&hits->versions, &hits->clock, map, hits->pieces));
	key = ksym_user_map_hash(map);
	file = ksym_map_get(&hits->files, key);
	if (!file)
		KSYM_TRY_ALLOC((file = new_file(hits, process, map)) &&
			       ksym_map_put(&hits->files, key, file));
	if (file->was_missing)
		file->was_missing = file->is_queued = false;
	return add_waiting(hits, process, (struct waiting_map){ map->start, map->size, file });
}

static struct ksym_error *apply(struct ksym_hits *hits, const struct ksym_perf_sideband *change)
{
	struct process *process = make_process(hits, change->pid), *parent;
	struct ksym_user_map map;

	KSYM_TRY_ALLOC(process);
	if (change->type == PERF_RECORD_EXIT) {
		KSYM_TRY_ALLOC(ksym_vec_push(&hits->exited, change->pid));
	} else if (change->type == PERF_RECORD_FORK && change->task.ppid != change->pid) {
		process->parent = change->task.ppid;
		process->start = change->time;
		parent = find_process(hits, process->parent);
		if (parent && !(change->misc & PERF_RECORD_MISC_FORK_EXEC))
			KSYM_TRY(inherit(hits, process, parent));
	} else if (change->type == PERF_RECORD_COMM &&
		   (change->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		process->start = process->start ?: change->time;
	} else if (change->type == PERF_RECORD_MMAP && hits->buildid_worker) {
		map = ksym_user_map_of(change);
		return map.executable ? add_map(hits, process, &map) : NULL;
	}
	return NULL;
}

static int compare_changes(const void *a, const void *b)
{
	const struct ksym_perf_sideband *left = a, *right = b;

	return KSYM_COMPARE(left->time, right->time);
}

static struct ksym_error *apply_changes(struct ksym_hits *hits, const struct ksym_buf *records)
{
	struct ksym_perf_sideband change;
	struct ksym_perf_record record;

	hits->changes.len = 0;
	ksym_records_for_each(record, records) {
		if (record.type != PERF_RECORD_MMAP && record.type != PERF_RECORD_MMAP2 &&
		    record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT &&
		    record.type != PERF_RECORD_COMM)
			continue;
		if (ksym_perf_sideband_decode(hits->header, &record, &change) && change.pid > 0)
			KSYM_TRY_ALLOC(ksym_vec_push(&hits->changes, change));
	}
	ksym_vec_sort(&hits->changes, compare_changes);
	ksym_vec_for_each(next, &hits->changes)
		KSYM_TRY(apply(hits, next));
	return NULL;
}

static struct ksym_error *visit(struct ksym_hits *hits, struct process *process, uint64_t address,
				bool may_retry)
{
	uint64_t key = ksym_hash_mix(process->version, address >> PAGE_BITS);
	size_t kept = 0;

	if (hits->seen[key % SEEN_SLOTS] == key)
		return NULL;
	hits->seen[key % SEEN_SLOTS] = key;

	ksym_vec_for_each(map, &process->maps) {
		if (address - map->start < map->size)
			KSYM_TRY(hit(hits, process, map));
		if (!map->file->is_queued)
			process->maps.at[kept++] = *map;
	}
	process->maps.len = kept;
	if (may_retry && hits->retries.len < MAX_RETRIES)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&hits->retries, (struct place){ process->pid, address }));
	return NULL;
}

static struct ksym_error *visit_kernel(struct ksym_hits *hits, uint64_t address)
{
	uint64_t page = address >> PAGE_BITS;

	KSYM_TRY_ALLOC(ksym_map_get(&hits->kernel_pages, page) ||
		       ksym_map_put(&hits->kernel_pages, page, hits));
	return NULL;
}

static struct ksym_error *visit_sample(struct ksym_hits *hits,
				       const struct ksym_perf_record *record)
{
	struct ksym_perf_sample sample;
	struct process *process;
	uint64_t context = 0;
	unsigned int mode;

	if (!ksym_perf_sample_decode(hits->header, record, &sample))
		return NULL;
	process = hits->all ? NULL : find_process(hits, sample.pid);
	mode = sample.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == PERF_RECORD_MISC_KERNEL)
		KSYM_TRY(visit_kernel(hits, sample.ip));
	else if (mode == PERF_RECORD_MISC_USER && process)
		KSYM_TRY(visit(hits, process, sample.ip, true));

	for (size_t i = 0; i < sample.callchain.count; i++) {
		uint64_t word = ksym_perf_word(&sample.callchain, i);

		if (word >= (uint64_t)PERF_CONTEXT_MAX)
			context = word;
		else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
			KSYM_TRY(visit_kernel(hits, word));
		else if (context == (uint64_t)PERF_CONTEXT_USER && process)
			KSYM_TRY(visit(hits, process, word, true));
	}
	for (size_t i = 0; i < sample.branches.count; i++) {
		uint64_t word = ksym_perf_word(&sample.branches, i);

		if (i % 3 == 2) /* the flags, after the source and the target */
			continue;
		if (word >> 63)
			KSYM_TRY(visit_kernel(hits, word));
		else if (process)
			KSYM_TRY(visit(hits, process, word, true));
	}
	/* Without a copy of the stack, this is the link register. */
	if (process && sample.user_regs.count == 1)
		KSYM_TRY(visit(hits, process, ksym_perf_word(&sample.user_regs, 0), true));
	return NULL;
}

static struct ksym_error *visit_deferred(struct ksym_hits *hits,
					 const struct ksym_perf_record *record)
{
	struct ksym_perf_sideband chain;
	struct process *process;

	if (!ksym_perf_sideband_decode(hits->header, record, &chain))
		return NULL;
	process = find_process(hits, chain.pid);
	for (size_t i = 0; process && i < chain.deferred.callchain.count; i++)
		KSYM_TRY(visit(hits, process, ksym_perf_word(&chain.deferred.callchain, i), true));
	return NULL;
}

static struct ksym_error *visit_all(struct ksym_hits *hits, const struct ksym_buf *records)
{
	struct ksym_perf_record record;

	ksym_vec_for_each(place, &hits->retries) {
		struct process *process = find_process(hits, place->pid);

		if (process)
			KSYM_TRY(visit(hits, process, place->address, false));
	}
	hits->retries.len = 0;

	ksym_records_for_each(record, records) {
		if (record.type == PERF_RECORD_SAMPLE)
			KSYM_TRY(visit_sample(hits, &record));
		else if (record.type == KSYM_PERF_RECORD_CALLCHAIN_DEFERRED)
			KSYM_TRY(visit_deferred(hits, &record));
	}
	return NULL;
}

/* Any thread's exit may have been its process's last. */
static void forget_exited(struct ksym_hits *hits, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct process *process = find_process(hits, hits->exited.at[i]);

		if (process && kill(process->pid, 0) && errno == ESRCH) {
			ksym_map_remove(&hits->processes, (uint32_t)process->pid);
			free_process(process);
		}
	}
	hits->exited.len -= count;
	if (hits->exited.len)
		memmove(hits->exited.at, hits->exited.at + count,
			hits->exited.len * sizeof(int32_t));
}

struct ksym_error *ksym_hits_add(struct ksym_hits *hits, const struct ksym_buf *records,
				 struct ksym_buf *pieces)
{
	size_t exited_earlier = hits->exited.len;

	hits->pieces = pieces;
	follow_wall_clock(hits);
	KSYM_TRY(apply_changes(hits, records));
	if (hits->buildid_worker)
		KSYM_TRY(visit_all(hits, records));
	forget_exited(hits, exited_earlier);
	return NULL;
}

struct ksym_error *ksym_hits_queue_generated_code(struct ksym_hits *hits)
{
	ksym_vec_for_each(file, &hits->generated)
		KSYM_TRY(ksym_buildid_worker_add(hits->buildid_worker, *file));
	return NULL;
}

bool ksym_hits_in_kernel(const struct ksym_hits *hits, uint64_t start, uint64_t size)
{
	for (uint64_t at = 0; at < size; at += 1 << PAGE_BITS) {
		if (ksym_map_get(&hits->kernel_pages, (start + at) >> PAGE_BITS))
			return true;
	}
	return false;
}

struct ksym_error *ksym_hits_processes(const struct ksym_hits *hits, struct ksym_numbers *out)
{
	const struct process *process;

	ksym_map_for_each(process, &hits->processes.index)
		KSYM_TRY_ALLOC(ksym_numbers_add(out, process->pid));
	return NULL;
}
