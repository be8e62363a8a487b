// SPDX-License-Identifier: MIT
#include "timeline/replay.h"

static struct ksym_error *set_up(struct ksym_timeline *timeline)
{
	const struct ksym_perf_header *header = timeline->header;
	struct ksym_kernel_facts kernel = {
		.role = KSYM_KERNEL_HOST,
		.release = header->release,
		.machine = header->machine,
		.kcore_dir = ksym_perf_reader_kcore_dir(timeline->reader),
		.recorded_at = header->recorded_at,
	};
	struct ksym_user_facts user = {
		.release = header->release,
		.machine = header->machine,
		.hostname = header->hostname,
		.recorded_at = header->recorded_at,
	};

	timeline->cache_entries = KSYM_MOST_CACHE_ENTRIES;
	timeline->sideband.first_loss = UINT64_MAX;
	ksym_frames_init(&timeline->frames, timeline->sources->demangle);
	ksym_nameless_image_init(&timeline->unmapped, KSYM_REASON_UNMAPPED);
	ksym_nameless_image_init(&timeline->unrecorded, KSYM_REASON_LOST_RECORDS);
	ksym_nameless_image_init(&timeline->guest_user, KSYM_REASON_GUEST_USER);
	pthread_mutex_init(&timeline->made_up_comms_lock, NULL);

	timeline->workers = calloc(timeline->jobs, sizeof(*timeline->workers));
	KSYM_TRY_ALLOC(timeline->workers);
	for (unsigned int i = 0; i < timeline->jobs; i++) {
		timeline->workers[i].visible.number = i;
		timeline->workers[i].locator.timeline = timeline;
		timeline->workers[i].locator.worker = i;
	}
	KSYM_TRY(ksym_tracepoints_new(header, &timeline->tracepoints));
	KSYM_TRY(ksym_machines_init(&timeline->machines, timeline->sources, &kernel));
	KSYM_TRY(ksym_user_images_new(timeline->sources, &user, &timeline->user_images));
	/* No record ever names the idle task. */
	return ksym_tasks_rename(&timeline->tasks, 0, (struct ksym_task_id){ 0, 0 }, "swapper");
}

struct ksym_error *ksym_timeline_new(struct ksym_perf_reader *reader,
				     const struct ksym_sources *sources, unsigned int jobs,
				     struct ksym_timeline **out)
{
	KSYM_AUTO(ksym_timeline_freep)
	struct ksym_timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline) {
		ksym_perf_reader_free(reader);
		return ksym_error_nomem();
	}
	timeline->reader = reader;
	timeline->header = ksym_perf_reader_header(reader);
	timeline->sources = sources;
	timeline->jobs = KSYM_MAX(jobs, 1U);
	KSYM_TRY(set_up(timeline));
	*out = KSYM_TAKE(timeline);
	return NULL;
}

void ksym_timeline_free(struct ksym_timeline *timeline)
{
	for (unsigned int i = 0; timeline->workers && i < timeline->jobs; i++) {
		ksym_buf_free(&timeline->workers[i].visible.text);
		ksym_locator_free(&timeline->workers[i].locator);
		ksym_vec_free(&timeline->workers[i].samples_by_leaf);
	}
	free(timeline->workers);
	ksym_vec_free(&timeline->plans);
	ksym_vec_free(&timeline->marks);
	ksym_strings_free(&timeline->made_up_comms);
	ksym_image_destroy(&timeline->unmapped.image);
	ksym_image_destroy(&timeline->unrecorded.image);
	ksym_image_destroy(&timeline->guest_user.image);
	ksym_vec_free(&timeline->past_tallies);
	ksym_frames_free(&timeline->frames);
	ksym_tasks_free(&timeline->tasks);
	if (timeline->user_images)
		ksym_user_images_free(timeline->user_images);
	ksym_machines_free(&timeline->machines);
	ksym_tracepoints_freep(&timeline->tracepoints);
	ksym_deferred_free(&timeline->deferred);
	ksym_sideband_free(&timeline->sideband);
	ksym_perf_reader_free(timeline->reader);
	free(timeline);
}

const struct ksym_perf_header *ksym_timeline_header(const struct ksym_timeline *timeline)
{
	return timeline->header;
}

const struct ksym_sources *ksym_timeline_sources(const struct ksym_timeline *timeline)
{
	return timeline->sources;
}

const char *ksym_timeline_path(const struct ksym_timeline *timeline)
{
	return ksym_perf_reader_name(timeline->reader);
}

struct ksym_tracepoints *ksym_timeline_tracepoints(const struct ksym_timeline *timeline)
{
	return timeline->tracepoints;
}

unsigned int ksym_timeline_jobs(const struct ksym_timeline *timeline)
{
	return timeline->jobs;
}

struct ksym_error *ksym_timeline_changed(const struct ksym_timeline *timeline)
{
	return ksym_error_new("%s: changed while it was being read", ksym_timeline_path(timeline));
}

static struct ksym_error *prepare_filter(struct ksym_replay *replay)
{
	const struct ksym_timeline *timeline = replay->timeline;
	const struct ksym_filter *filter = &replay->visitor->filter;
	const char *path = ksym_timeline_path(timeline);
	struct ksym_range span = timeline->sample_times;

	span.first = KSYM_MIN(span.first, span.last);
	KSYM_TRY(ksym_matcher_init(&replay->matcher, filter, span));
	if (!timeline->header->events.len)
		return NULL;
	if (filter->time && !ksym_perf_any_event_has(timeline->header, PERF_SAMPLE_TIME))
		return ksym_error_new("%s: --time needs time stamps; record with -T", path);
	if (filter->cpus && !ksym_perf_any_event_has(timeline->header, PERF_SAMPLE_CPU))
		return ksym_error_new("%s: --cpu needs each sample's CPU; record with --sample-cpu",
				      path);
	if (replay->matcher.needs_span && !timeline->surveyed)
		return ksym_error_new("%s: --time in percent needs a file, not a pipe", path);
	return NULL;
}

static struct ksym_error *run(struct ksym_replay *replay)
{
	struct ksym_timeline *timeline = replay->timeline;

	if (!timeline->surveyed) {
		if (timeline->started)
			return ksym_error_new("%s: can be read only once",
					      ksym_timeline_path(timeline));
		if (ksym_perf_reader_can_rewind(timeline->reader))
			KSYM_TRY(ksym_timeline_survey(timeline, replay->visitor));
		timeline->started = true;
	}
	KSYM_TRY(prepare_filter(replay));
	if (!timeline->surveyed)
		return ksym_replay_pipe(replay);

	KSYM_TRY(ksym_perf_reader_rewind(timeline->reader));
	KSYM_TRY(ksym_visit_between(replay));
	if (replay->visitor->order == KSYM_ORDER_ANY && !timeline->traits.reads_group)
		return ksym_replay_unordered(replay);
	return ksym_replay_ordered(replay);
}

static void reset_worker(struct ksym_replay_worker *worker, const struct ksym_visitor *visitor)
{
	worker->samples_by_leaf.len = 0;
	worker->visible.text.len = 0;
	worker->malformed = 0;
	worker->locator.names = visitor->order != KSYM_ORDER_ANY;
	worker->locator.merges_strays = visitor->merges_strays;
	worker->locator.sees_no_repeats = false;
	ksym_locator_forget(&worker->locator);
}

struct ksym_error *ksym_timeline_replay(struct ksym_timeline *timeline,
					const struct ksym_visitor *visitor)
{
	struct ksym_replay replay = { .timeline = timeline, .visitor = visitor };
	struct ksym_error *err;

	for (unsigned int i = 0; i < timeline->jobs; i++)
		reset_worker(&timeline->workers[i], visitor);
	err = run(&replay);
	ksym_machines_wait(&timeline->machines);
	ksym_matcher_free(&replay.matcher);
	return err;
}

struct ksym_error *ksym_timeline_name_frames(struct ksym_timeline *timeline, size_t *count)
{
	KSYM_TRY(ksym_frames_name_all(&timeline->frames, timeline->jobs));
	*count = timeline->frames.by_id.len;
	return NULL;
}

struct ksym_frame *ksym_timeline_frame(const struct ksym_timeline *timeline, uint32_t id)
{
	return timeline->frames.by_id.at[id];
}

struct ksym_error *ksym_timeline_kernel(struct ksym_timeline *timeline, int32_t vmm_pid,
					struct ksym_kernel **out)
{
	static const struct ksym_visitor no_samples = { .order = KSYM_ORDER_ANY };
	struct ksym_machine *machine;

	if (!timeline->started)
		KSYM_TRY(ksym_perf_reader_can_rewind(timeline->reader)
				 ? ksym_timeline_survey(timeline, NULL)
				 : ksym_timeline_replay(timeline, &no_samples));
	ksym_machines_wait(&timeline->machines);
	KSYM_TRY(ksym_machines_get(&timeline->machines, vmm_pid, &machine));
	*out = machine->kernel;
	return NULL;
}

const int32_t *ksym_timeline_guests(const struct ksym_timeline *timeline, size_t *count)
{
	*count = timeline->machines.guest_pids.len;
	return timeline->machines.guest_pids.at;
}

struct ksym_image *const *ksym_timeline_user_images(const struct ksym_timeline *timeline,
						    size_t *count)
{
	return ksym_user_images_all(timeline->user_images, count);
}
