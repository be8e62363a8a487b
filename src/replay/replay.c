// SPDX-License-Identifier: MIT
/* Creates a replay, and chooses the passes for each run. */
#include <time.h>

#include "replay/internal.h"
#include "replay/off_cpu.h"

/* A file's time lags by up to a timer tick, and tar and scp -p keep only its whole seconds. */
static uint64_t round_up_mtime(uint64_t mtime)
{
	return mtime ? mtime + KSYM_NSEC_PER_SEC / (mtime % KSYM_NSEC_PER_SEC ? 100 : 1) : 0;
}

static struct ksym_recording_clock clock_of(const struct ksym_perf_header *header)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CLOCK_DATA);
	const struct perf_event_attr *attr =
		header->events.len ? &header->events.at[0]->attr : NULL;
	struct ksym_recording_clock clock = {
		.first_sample = header->first_sample_time,
		.last_sample = header->last_sample_time,
		.file_btime = header->file_btime,
		.file_mtime = round_up_mtime(header->file_mtime),
		.counts_from_boot =
			attr && (!attr->use_clockid || attr->clockid == CLOCK_MONOTONIC ||
				 attr->clockid == CLOCK_MONOTONIC_RAW),
		.is_perf_clock = attr && !attr->use_clockid,
	};
	struct ksym_clock_ref ref = { 0 };

	ksym_cursor_take(&in, 2 * sizeof(uint32_t)); /* a version, and the clock's id */
	ref.wall = ksym_cursor_u64(&in);
	ref.time = ksym_cursor_u64(&in);
	if (!in.failed)
		clock.ref = ref;
	return clock;
}

static struct ksym_error *set_up(struct ksym_replay *replay)
{
	const struct ksym_perf_header *header = replay->header;
	struct ksym_kernel_facts kernel = {
		.role = KSYM_KERNEL_HOST,
		.release = header->release,
		.machine = header->machine,
		.kcore_dir = ksym_perf_reader_kcore_dir(replay->reader),
		.recorded_at = header->recorded_at,
		.is_pipe = !ksym_perf_reader_can_rewind(replay->reader),
		.created_at = header->file_btime,
		.written_at = header->file_mtime,
		.has_perf_clock = clock_of(header).is_perf_clock,
		.opened_at = ksym_wall_now(),
	};
	struct ksym_user_facts user = {
		.release = header->release,
		.machine = header->machine,
		.hostname = header->hostname,
		.clock = clock_of(header),
		.recorded_at = header->recorded_at,
	};

	replay->plan.cache_entries = KSYM_MOST_CACHE_ENTRIES;
	ksym_frames_init(&replay->frames, ksym_arch_from_uname(header->machine),
			 replay->symbol_opts->demangle);
	KSYM_TRY(ksym_timeline_init(&replay->timeline, replay->symbol_opts, &kernel, &user));

	replay->workers = calloc(replay->jobs, sizeof(*replay->workers));
	KSYM_TRY_ALLOC(replay->workers);
	for (unsigned int i = 0; i < replay->jobs; i++) {
		replay->workers[i].visible.number = i;
		replay->workers[i].locator.replay = replay;
		replay->workers[i].locator.worker = i;
	}
	return ksym_tracepoints_new(header, &replay->tracepoints);
}

struct ksym_error *ksym_replay_new(struct ksym_perf_reader *reader,
				   const struct ksym_symbol_opts *symbol_opts, unsigned int jobs,
				   struct ksym_replay **out)
{
	KSYM_AUTO(ksym_replay_freep)
	struct ksym_replay *replay = calloc(1, sizeof(*replay));

	if (!replay) {
		ksym_perf_reader_free(reader);
		return ksym_error_nomem();
	}
	replay->reader = reader;
	replay->header = ksym_perf_reader_header(reader);
	replay->symbol_opts = symbol_opts;
	replay->jobs = KSYM_MAX(jobs, 1U);
	KSYM_TRY(set_up(replay));
	*out = KSYM_TAKE(replay);
	return NULL;
}

void ksym_replay_free(struct ksym_replay *replay)
{
	for (unsigned int i = 0; replay->workers && i < replay->jobs; i++) {
		ksym_buf_free(&replay->workers[i].visible.text);
		ksym_locator_free(&replay->workers[i].locator);
		ksym_lookup_cache_free(&replay->workers[i].lookups);
		ksym_vec_free(&replay->workers[i].samples_by_leaf);
		ksym_index_free(&replay->workers[i].field_stats);
		ksym_index_free(&replay->workers[i].leaf_stats);
		ksym_arena_free(&replay->workers[i].stat_arena);
	}
	free(replay->workers);
	ksym_vec_free(&replay->plan.chunks);
	ksym_vec_free(&replay->plan.marks);
	ksym_vec_free(&replay->past_miss_stats);
	ksym_frames_free(&replay->frames);
	ksym_map_free(&replay->vcpus);
	ksym_arena_free(&replay->vcpu_arena);
	ksym_timeline_free(&replay->timeline);
	ksym_tracepoints_freep(&replay->tracepoints);
	ksym_cgroups_free(&replay->cgroups);
	ksym_deferred_free(&replay->deferred);
	free(replay->off_cpu);
	ksym_pending_free(&replay->sideband.pending);
	ksym_vec_free(&replay->sideband.tiebreak);
	ksym_piece_joiner_free(&replay->sideband.joiner);
	ksym_perf_reader_free(replay->reader);
	free(replay);
}

const struct ksym_perf_header *ksym_replay_header(const struct ksym_replay *replay)
{
	return replay->header;
}

const struct ksym_symbol_opts *ksym_replay_symbol_opts(const struct ksym_replay *replay)
{
	return replay->symbol_opts;
}

const char *ksym_replay_path(const struct ksym_replay *replay)
{
	return ksym_perf_reader_name(replay->reader);
}

struct ksym_tracepoints *ksym_replay_tracepoints(const struct ksym_replay *replay)
{
	return replay->tracepoints;
}

unsigned int ksym_replay_jobs(const struct ksym_replay *replay)
{
	return replay->jobs;
}

struct ksym_error *ksym_replay_changed(const struct ksym_replay *replay)
{
	return ksym_error_new("%s: changed while it was being read", ksym_replay_path(replay));
}

struct ksym_error *ksym_replay_matcher(const struct ksym_replay *replay,
				       const struct ksym_filter *filter, struct ksym_matcher *out)
{
	const char *path = ksym_replay_path(replay);
	struct ksym_interval span = replay->plan.sample_times;

	span.first = KSYM_MIN(span.first, span.last);
	KSYM_TRY(ksym_matcher_init(out, filter, span));
	if (!replay->header->events.len)
		return NULL;
	if (filter->time && !ksym_perf_any_event_has(replay->header, PERF_SAMPLE_TIME))
		return ksym_error_new("%s: --time needs time stamps; record with -T", path);
	if (filter->cpus && !ksym_perf_any_event_has(replay->header, PERF_SAMPLE_CPU))
		return ksym_error_new("%s: --cpu needs each sample's CPU; record with --sample-cpu",
				      path);
	if (out->needs_span && !replay->plan.complete)
		return ksym_error_new("%s: --time %s needs a file, not a pipe", path,
				      filter->is_relative ? "with --reltime" : "in percent");
	return NULL;
}

struct ksym_error *ksym_replay_scan(struct ksym_replay *replay, const struct ksym_visitor *visitor)
{
	if (replay->started || !ksym_perf_reader_can_rewind(replay->reader))
		return NULL;
	return ksym_replay_first_pass(replay, visitor);
}

bool ksym_replay_is_scanned(const struct ksym_replay *replay)
{
	return replay->plan.complete;
}

static struct ksym_error *run(struct ksym_pass *pass)
{
	struct ksym_replay *replay = pass->replay;

	if (!replay->plan.complete) {
		if (replay->started)
			return ksym_error_new("%s: can be read only once",
					      ksym_replay_path(replay));
		KSYM_TRY(ksym_replay_scan(replay, pass->visitor));
		replay->started = true;
	}
	KSYM_TRY(ksym_replay_matcher(replay, &pass->visitor->filter, &pass->matcher));
	if (!replay->plan.complete)
		return ksym_pass_pipe(pass);

	KSYM_TRY(ksym_perf_reader_rewind(replay->reader));
	KSYM_TRY(ksym_visit_between(pass));
	if (pass->visitor->order == KSYM_ORDER_ANY && !replay->traits.reads_group)
		return ksym_pass_unordered(pass);
	return pass->visitor->order == KSYM_ORDER_SERIAL ? ksym_pass_serial(pass)
							 : ksym_pass_ordered(pass);
}

static void reset_worker(struct ksym_pass_worker *worker, const struct ksym_visitor *visitor)
{
	worker->samples_by_leaf.len = 0;
	ksym_index_free(&worker->leaf_stats);
	ksym_index_free(&worker->field_stats);
	worker->visible.text.len = 0;
	worker->tie_cursor = (struct ksym_tie_cursor){ 0 };
	worker->malformed = worker->lazy_samples = 0;
	worker->locator.names = visitor->order != KSYM_ORDER_ANY;
	worker->locator.merges_unmapped = visitor->merges_unmapped;
	worker->locator.sees_no_repeats = false;
	ksym_locator_forget(&worker->locator);
	ksym_lookup_cache_free(&worker->lookups);
}

struct ksym_error *ksym_replay_run(struct ksym_replay *replay, const struct ksym_visitor *visitor)
{
	struct ksym_pass pass = { .replay = replay, .visitor = visitor };
	struct ksym_error *err;

	if (replay->off_cpu && !replay->off_cpu_runs && visitor->sample)
		return ksym_off_cpu_run(replay, visitor);
	for (unsigned int i = 0; i < replay->jobs; i++)
		reset_worker(&replay->workers[i], visitor);
	err = run(&pass);
	ksym_machines_wait(&replay->timeline.machines);
	ksym_matcher_free(&pass.matcher);
	return err;
}

struct ksym_error *ksym_replay_name_frames(struct ksym_replay *replay, size_t *count)
{
	KSYM_TRY(ksym_frames_name_all(&replay->frames, replay->jobs));
	*count = replay->frames.by_id.len;
	return NULL;
}

struct ksym_frame *ksym_replay_frame(const struct ksym_replay *replay, uint32_t id)
{
	return replay->frames.by_id.at[id];
}

struct ksym_error *ksym_replay_kernel(struct ksym_replay *replay, int32_t vmm_pid,
				      struct ksym_kernel **out)
{
	static const struct ksym_visitor no_samples = { .order = KSYM_ORDER_ANY };
	struct ksym_machine *machine;

	if (!replay->started)
		KSYM_TRY(ksym_perf_reader_can_rewind(replay->reader)
				 ? ksym_replay_first_pass(replay, NULL)
				 : ksym_replay_run(replay, &no_samples));
	ksym_machines_wait(&replay->timeline.machines);
	KSYM_TRY(ksym_machines_get(&replay->timeline.machines, vmm_pid, &machine));
	*out = machine->kernel;
	return NULL;
}

const int32_t *ksym_replay_guests(const struct ksym_replay *replay, size_t *count)
{
	*count = replay->timeline.machines.guest_pids.len;
	return replay->timeline.machines.guest_pids.at;
}

struct ksym_image *const *ksym_replay_user_images(const struct ksym_replay *replay, size_t *count)
{
	return ksym_user_images_all(replay->timeline.user_images, count);
}
