// SPDX-License-Identifier: MIT
#include "inject/jit.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>

#include "find/cache.h"
#include "inject/jitdump.h"
#include "inject/usage.h"
#include "perfdata/compose.h"
#include "perfdata/sample_inline.h"
#include "user/process.h"
#include "user/user.h"

/* How far a dump's first function may precede its mapping, for runtimes that log early. */
#define MAX_EARLY_LOGGING KSYM_NSEC_PER_SEC

/* The number in ".../jit-NUMBER.dump", or 0. In a container, that is not the recorded pid. */
static unsigned long pid_in_name(const char *path)
{
	const char *name = ksym_basename(path);
	unsigned long pid;
	char *rest;

	if (path[0] != '/' || !ksym_starts_with(name, "jit-"))
		return 0;
	pid = strtoul(name + strlen("jit-"), &rest, 10);
	return ksym_streq(rest, ".dump") ? pid : 0;
}

static bool is_user_map(const struct ksym_perf_sideband *record)
{
	return record->type == PERF_RECORD_MMAP && !record->machine_pid &&
	       (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static struct ksym_error *add_dump(struct ksym_jit *jit, const struct ksym_perf_sideband *map)
{
	uint64_t key = ksym_hash_mix(ksym_hash_string(map->mmap.path), (uint32_t)map->pid);
	struct ksym_perf_sideband *kept;

	if (ksym_map_get(&jit->seen, key))
		return NULL;
	kept = ksym_arena_copy(&jit->arena, map, sizeof(*map));
	KSYM_TRY_ALLOC(kept && (kept->mmap.path = ksym_arena_strdup(&jit->arena, map->mmap.path)));
	KSYM_TRY_ALLOC(ksym_vec_push(&jit->dumps, kept) && ksym_map_put(&jit->seen, key, kept));
	return NULL;
}

static struct ksym_cycle_clock take_cycle_clock(struct ksym_cursor body)
{
	struct ksym_cycle_clock clock;

	clock.shift = ksym_cursor_u64(&body);
	clock.multiplier = ksym_cursor_u64(&body);
	clock.zero = ksym_cursor_u64(&body);
	if (body.failed || clock.shift >= 64)
		return (struct ksym_cycle_clock){ 0 };

	/* Older records end here. */
	clock.base = ksym_cursor_u64(&body);
	clock.mask = ksym_cursor_u64(&body);
	if (!ksym_cursor_u8(&body) && !body.failed) /* whether `zero` is known */
		clock.multiplier = 0;
	if (!ksym_cursor_u8(&body)) /* whether the counter is short */
		clock.mask = 0;
	return clock;
}

struct ksym_error *ksym_jit_scan(struct ksym_jit *jit, const struct ksym_perf_record *record)
{
	struct ksym_perf_sideband decoded;
	uint64_t time = 0;

	if (record->type == KSYM_PERF_RECORD_TIME_CONV) {
		jit->cycles = take_cycle_clock(ksym_perf_record_body(record, jit->header->swap));
	} else if (record->type == PERF_RECORD_SAMPLE) {
		ksym_perf_sample_peek(jit->header, record, &time);
	} else if (record->type < KSYM_PERF_RECORD_FIRST_USER_TYPE &&
		   ksym_perf_sideband_decode(jit->header, record, &decoded)) {
		time = decoded.time;
		if (is_user_map(&decoded) && pid_in_name(decoded.mmap.path))
			KSYM_TRY(add_dump(jit, &decoded));
	}
	jit->end = KSYM_MAX(jit->end, time);
	return NULL;
}

static uint64_t time_of_cycles(const struct ksym_cycle_clock *clock, uint64_t cycles)
{
	uint64_t high, low;

	if (clock->mask)
		cycles = clock->base + ((cycles - clock->base) & clock->mask);
	high = cycles >> clock->shift;
	low = cycles - (high << clock->shift);
	return clock->zero + high * clock->multiplier + (low * clock->multiplier >> clock->shift);
}

/* JIT code reuses addresses, so times on another clock would give wrong names. */
static struct ksym_error *convert_times(const struct ksym_jit *jit,
					const struct ksym_perf_sideband *map,
					struct ksym_jitdump *dump)
{
	const struct perf_event_attr *attr = &(map->event ?: jit->header->events.at[0])->attr;

	if (!(attr->sample_type & PERF_SAMPLE_TIME) || !attr->sample_id_all)
		return ksym_error_new("the recording has no time stamps; record with -T -k mono");
	if (!dump->counts_cycles && !(attr->use_clockid && attr->clockid == CLOCK_MONOTONIC))
		return ksym_error_new("its clock is not the recording's; record with -k mono");
	if (dump->counts_cycles && (attr->use_clockid || !jit->cycles.multiplier))
		return ksym_error_new("its times are processor cycles, which the recording cannot "
				      "convert; record with perf, and without -k");

	ksym_vec_for_each(placement, &dump->placements) {
		if (dump->counts_cycles)
			placement->time = time_of_cycles(&jit->cycles, placement->time);
	}
	return NULL;
}

static struct ksym_error *check_run(const struct ksym_jit *jit,
				    const struct ksym_perf_sideband *map,
				    const struct ksym_jitdump *dump)
{
	uint64_t first = dump->placements.len ? dump->placements.at[0].time : map->time;

	if (dump->pid != pid_in_name(map->mmap.path))
		return ksym_error_new("was written by process %u", dump->pid);
	if (first > jit->end || ksym_add_saturated(first, MAX_EARLY_LOGGING) < map->time)
		return ksym_error_new("is of another run: its times lie outside the recording");
	return NULL;
}

/* A running process's container is reached through /proc/PID/root. */
static char *find_dump(const struct ksym_jit *jit, const struct ksym_perf_sideband *map)
{
	char root[sizeof("/proc/-2147483648/root")];

	if (jit->symbol_opts->symfs || pid_in_name(map->mmap.path) == (unsigned long)map->pid ||
	    !ksym_process_is_running(map->pid, jit->header->recorded_at))
		return ksym_path_under(jit->symbol_opts->symfs, "%s", map->mmap.path);
	snprintf(root, sizeof(root), "/proc/%d/root", map->pid);
	return ksym_path_under(root, "%s", map->mmap.path);
}

static struct ksym_error *read_dump(const struct ksym_jit *jit,
				    const struct ksym_perf_sideband *map, struct ksym_blob *blob,
				    struct ksym_jitdump *dump)
{
	KSYM_AUTO(ksym_freep) char *path = find_dump(jit, map);
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err;
	struct stat info;

	KSYM_TRY_ALLOC(path);
	KSYM_TRY(ksym_file_open(path, KSYM_FILE_STORED, &fd, &info));
	if (!jit->symbol_opts->force && info.st_uid && info.st_uid != geteuid())
		return ksym_error_coded(
			EPERM, "%s: belongs to another user (-f uses it all the same)", path);
	/* Read, not mapped: the process may still truncate it. */
	if (info.st_size)
		KSYM_TRY(ksym_file_load_fd(fd, path, KSYM_FILE_STRING, blob));

	err = ksym_jitdump_parse((struct ksym_bytes){ blob->data, blob->size }, dump)
		      ?: convert_times(jit, map, dump)
		      ?: check_run(jit, map, dump);
	if (!err && dump->is_cut_short)
		ksym_warn(jit->symbol_opts->log, "%s: cut short or damaged after %zu functions",
			  path, dump->functions.len);
	return err ? ksym_error_wrap(err, "%s", path) : NULL;
}

static bool is_64_bit(const struct ksym_jit *jit, uint16_t machine)
{
	return machine != EM_386 && machine != EM_ARM && machine != EM_PPC &&
	       ksym_arch_from_uname(jit->header->machine ?: "")->address_bits != 32;
}

/* With its name in the recording too, ksym needs the cache only to show the function's code. */
static struct ksym_error *embed_symbol(const struct ksym_jit *jit,
				       const struct ksym_cache_entry *entry,
				       struct ksym_edits *edits)
{
	const struct ksym_symbol_opts cache = { .buildid_dir = jit->symbol_opts->buildid_dir };
	const struct ksym_user_map map = { .path = entry->name, .build_id = entry->id };
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	struct ksym_region region;

	KSYM_TRY(ksym_user_images_new(&cache, NULL, &images));
	KSYM_TRY(ksym_user_images_map(images, &map, &region));
	return ksym_inject_user_symbols(region.image, edits);
}

/* The file goes only into the cache: the dump's directory comes from an untrusted recording. */
static struct ksym_error *add_function(const struct ksym_jit *jit, const struct ksym_jitdump *dump,
				       const struct ksym_jit_function *function, const char *path,
				       struct ksym_edits *edits)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob elf = { 0 };
	struct ksym_cache_entry entry = { path };

	KSYM_TRY(ksym_jit_elf(dump, function, is_64_bit(jit, dump->elf_machine), &entry.id, &elf));
	KSYM_TRY(ksym_cache_add_bytes(jit->symbol_opts->buildid_dir, &entry, KSYM_CACHE_ELF,
				      (struct ksym_bytes){ elf.data, elf.size }));
	KSYM_TRY(ksym_perf_compose_build_id(
		&edits->header,
		&(struct ksym_perf_build_id){ path, entry.id, -1, PERF_RECORD_MISC_USER }));
	return embed_symbol(jit, &entry, edits);
}

static struct ksym_error *add_map(const struct ksym_perf_sideband *like, int32_t pid,
				  const struct ksym_jit_placement *placement, uint64_t size,
				  const char *path, struct ksym_edits *edits)
{
	struct ksym_perf_sideband record = *like;

	record.misc = PERF_RECORD_MISC_USER;
	record.pid = record.tid = record.id_pid = record.id_tid = pid;
	record.time = KSYM_MAX(placement->time, like->time);
	record.mmap = (__typeof__(record.mmap)){
		.start = placement->address,
		.size = size,
		.pgoff = KSYM_JIT_ELF_CODE_OFFSET,
		.prot = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = path,
		.is_mmap2 = like->mmap.is_mmap2,
	};
	return ksym_edits_add_record(edits, &record);
}

/* The recorded pid of a function's process; 0 for a child in a container, where it is not known. */
static int32_t owner_of(const struct ksym_jit_function *function, const struct ksym_jitdump *dump,
			const struct ksym_perf_sideband *map)
{
	if (function->pid == dump->pid)
		return map->pid;
	return dump->pid == (uint32_t)map->pid ? (int32_t)function->pid : 0;
}

static struct ksym_error *mark_merged(struct ksym_jit *jit, int32_t pid,
				      struct ksym_perf_sideband *map)
{
	KSYM_TRY_ALLOC(ksym_map_get(&jit->merged, (uint32_t)pid) ||
		       ksym_map_put(&jit->merged, (uint32_t)pid, map));
	return NULL;
}

static struct ksym_error *merge_dump(struct ksym_jit *jit, struct ksym_perf_sideband *map,
				     const struct ksym_jitdump *dump, struct ksym_edits *edits)
{
	int directory_length = (int)(ksym_basename(map->mmap.path) - map->mmap.path);
	size_t added = 0;

	ksym_vec_for_each(placement, &dump->placements) {
		const struct ksym_jit_function *function = &dump->functions.at[placement->function];
		int32_t pid = owner_of(function, dump, map);
		KSYM_AUTO(ksym_freep) char *path = NULL;

		if (pid <= 0 || placement->time > jit->end)
			continue;
		path = ksym_format("%.*sjitted-%d-%" PRIu64 ".so", directory_length, map->mmap.path,
				   pid, function->index);
		KSYM_TRY_ALLOC(path);
		if (placement->function >= added) {
			KSYM_TRY(add_function(jit, dump, function, path, edits));
			added = placement->function + 1;
		}
		KSYM_TRY(add_map(map, pid, placement, function->code.size, path, edits));
		KSYM_TRY(mark_merged(jit, pid, map));
	}
	ksym_detail(jit->symbol_opts->log, "%s: %zu functions", map->mmap.path, added);
	return NULL;
}

/* The kernel reports a whole area again whenever it grows, which would hide the functions in it. */
static bool hides_functions(const void *context, const struct ksym_perf_sideband *record)
{
	const struct ksym_jit *jit = context;
	const struct ksym_perf_sideband *dump = ksym_map_get(&jit->merged, (uint32_t)record->pid);

	return dump && is_user_map(record) && record->time >= dump->time &&
	       !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
	       ksym_user_path_is_anonymous(record->mmap.path);
}

struct ksym_error *ksym_jit_merge(struct ksym_jit *jit, struct ksym_edits *edits)
{
	if (!jit->symbol_opts->buildid_dir)
		return ksym_error_new("--jit needs a build-id cache; name one with --buildid-dir");
	if (!jit->dumps.len)
		ksym_warn(jit->symbol_opts->log,
			  "no process in the recording mapped a jit-PID.dump file");

	ksym_vec_for_each(map, &jit->dumps) {
		KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
		KSYM_AUTO(ksym_jitdump_free) struct ksym_jitdump dump = { 0 };
		KSYM_AUTO(ksym_error_freep)
		struct ksym_error *err = read_dump(jit, *map, &blob, &dump);
		bool all_failed = map == ksym_vec_last(&jit->dumps) && !edits->drops;

		if (err && (all_failed || ksym_error_code(err) == ENOMEM))
			return KSYM_TAKE(err);
		if (err) {
			ksym_warn(jit->symbol_opts->log, "%s", ksym_error_message(err));
			continue;
		}

		KSYM_TRY(merge_dump(jit, *map, &dump, edits));
		edits->drops = hides_functions;
		edits->context = jit;
	}
	return NULL;
}

void ksym_jit_free(struct ksym_jit *jit)
{
	ksym_vec_free(&jit->dumps);
	ksym_map_free(&jit->seen);
	ksym_map_free(&jit->merged);
	ksym_arena_free(&jit->arena);
}
