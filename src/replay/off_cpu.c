// SPDX-License-Identifier: MIT
#include "replay/off_cpu.h"

#include <inttypes.h>

#include "perfdata/off_cpu.h"
#include "replay/internal.h"

enum {
	SCHEDULER_FRAMES = 12, /* at most, at the start of a switch's or a wake-up's call chain */
	PIECES_IN_A_RECORDING = 512,
};

struct ksym_off_cpu {
	struct ksym_off_cpu_opts opts;
	struct ksym_perf_event *event;
	bool is_perfs; /* `event` is that of perf's BPF program, which has weighed the samples */
	uint64_t start;
};

struct thread {
	/* The sample of its switch out, if `has_switch`. */
	bool has_switch;
	struct ksym_sample sample;
	KSYM_VEC(struct ksym_frame *) frames;
	KSYM_VEC(uint64_t) addresses;
	struct ksym_buf raw;

	/* For the wall clock: CPU time that no sample has taken yet, and up to when. */
	uint64_t unsampled, counted_to;
};

struct weighing {
	struct ksym_replay *replay;
	struct ksym_off_cpu *off_cpu;
	const struct ksym_visitor *outer;
	struct ksym_matcher matcher;
	struct ksym_gaps gaps;
	struct ksym_scheduler scheduler;
	struct ksym_wait_share share; /* of the sample that is being delivered */
	uint64_t waits, last_time;
	uint64_t losses; /* the LOST records that have been visited */
	/* By tid, the names of the followed threads that were there at the start, and have not run.
	 */
	struct ksym_map dormant;
};

static void release_thread(void *own)
{
	struct thread *thread = own;

	ksym_vec_free(&thread->frames);
	ksym_vec_free(&thread->addresses);
	ksym_buf_free(&thread->raw);
}

static void weighing_free(struct weighing *weighing)
{
	ksym_scheduler_free(&weighing->scheduler);
	ksym_gaps_free(&weighing->gaps);
	ksym_map_free(&weighing->dormant);
	ksym_matcher_free(&weighing->matcher);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Whether the event's samples are spread over CPU time, as those of cycles are. */
static bool samples_cpu_time(const struct ksym_perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return is_clock(attr) || strstr(event->name, "cycles") ||
	       (attr->type == PERF_TYPE_HARDWARE &&
		(uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES);
}

static const struct ksym_perf_event *find_event(const struct ksym_perf_header *header,
						bool (*test)(const struct ksym_perf_event *))
{
	ksym_vec_for_each(event, &header->events) {
		if (test(*event))
			return *event;
	}
	return NULL;
}

static bool has_switch_records(const struct ksym_perf_event *event)
{
	return event->attr.context_switch;
}

static struct ksym_error *check_switches(const struct ksym_replay *replay,
					 const struct ksym_perf_event *event)
{
	const char *path = ksym_replay_path(replay);

	if (!event)
		return ksym_error_new("%s has no sched:sched_switch events, which off-CPU time "
				      "needs; record with 'ksym record --off-cpu'",
				      path);
	/* An event that follows a task fires when that leaves the CPU, but not when it is back. */
	if ((event->attr.enable_on_exec || event->attr.type == PERF_TYPE_SOFTWARE) &&
	    !find_event(replay->header, has_switch_records))
		return ksym_error_new(
			"%s does not say when threads came back onto the CPU: that "
			"needs sched:sched_switch with -a, or --switch-events; record "
			"with 'ksym record --off-cpu'",
			path);
	return NULL;
}

static void rename_event(const struct ksym_off_cpu *off_cpu)
{
	off_cpu->event->name = off_cpu->opts.mode == KSYM_OFF_CPU_WALL_CLOCK ? KSYM_WALL_CLOCK_EVENT
									     : KSYM_OFF_CPU_EVENT;
}

struct ksym_error *ksym_replay_weigh_off_cpu(struct ksym_replay *replay,
					     struct ksym_off_cpu_opts opts)
{
	KSYM_AUTO(ksym_scheduler_free) struct ksym_scheduler scheduler = { replay };
	const struct ksym_perf_header *header = replay->header;
	const struct ksym_perf_event *event = find_event(header, ksym_event_is_perfs_off_cpu);
	bool has_cpu_time = find_event(header, samples_cpu_time), is_perfs = event;

	if (opts.mode == KSYM_OFF_CPU_AS_RECORDED && find_event(header, ksym_event_is_for_off_cpu))
		opts.mode = opts.prefers_wall_clock && has_cpu_time ? KSYM_OFF_CPU_WALL_CLOCK
								    : opts.mode;
	else if (opts.mode == KSYM_OFF_CPU_AS_RECORDED || opts.mode == KSYM_OFF_CPU_NEVER)
		return NULL;

	if (!is_perfs) {
		KSYM_TRY(ksym_scheduler_prepare(&scheduler));
		event = scheduler.switch_event;
		KSYM_TRY(check_switches(replay, event));
	}
	if (opts.mode == KSYM_OFF_CPU_WALL_CLOCK && !has_cpu_time)
		return ksym_error_new(
			"%s has no samples of cycles or cpu-clock, which the wall clock "
			"needs; record with 'ksym record --off-cpu'",
			ksym_replay_path(replay));
	opts.by_state |= opts.mode == KSYM_OFF_CPU_WALL_CLOCK;

	KSYM_TRY_ALLOC(replay->off_cpu = malloc(sizeof(*replay->off_cpu)));
	*replay->off_cpu = (struct ksym_off_cpu){ opts, header->events.at[event->index], is_perfs };
	rename_event(replay->off_cpu);
	return NULL;
}

const struct ksym_perf_event *ksym_replay_off_cpu_event(const struct ksym_replay *replay)
{
	return replay->off_cpu ? replay->off_cpu->event : NULL;
}

uint64_t ksym_replay_off_cpu_start(const struct ksym_replay *replay)
{
	return replay->off_cpu ? replay->off_cpu->start : 0;
}

bool ksym_replay_shows_event(const struct ksym_replay *replay, const struct ksym_perf_event *event)
{
	const struct ksym_off_cpu *off_cpu = replay->off_cpu;

	return !off_cpu || event == off_cpu->event ||
	       (off_cpu->opts.mode == KSYM_OFF_CPU_AS_RECORDED &&
		!ksym_event_is_for_off_cpu(event));
}

/* Gives a sample to the caller's visitor. The filter of times has been applied. */
static struct ksym_error *deliver(struct weighing *weighing, struct ksym_worker *worker,
				  const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct ksym_visitor *outer = weighing->outer;
	bool wanted;

	if (!ksym_visit_wants_place(&weighing->matcher, fields->misc, fields->cpu))
		return NULL;
	wanted =
		ksym_matcher_wants_task(&weighing->matcher, fields->pid, fields->tid, sample->comm);
	if (wanted && ksym_matcher_asks_for_code(&weighing->matcher))
		KSYM_TRY(ksym_matcher_wants_code(&weighing->matcher, sample->leaf, &wanted));
	if (!wanted)
		return outer->skipped ? outer->skipped(outer->context, worker, fields) : NULL;

	KSYM_TRY(outer->sample(outer->context, worker, sample));
	KSYM_TRY_ALLOC(!outer->logs ||
		       ksym_sample_log_add(&outer->logs[worker->number], worker->count,
					   fields->time, fields->period));
	return NULL;
}

static struct ksym_error *pass_on(struct weighing *weighing, struct ksym_worker *worker,
				  struct ksym_sample *sample)
{
	if (!ksym_intervals_want(&weighing->matcher.times, sample->fields.time))
		return NULL;
	if (weighing->outer->max_depth)
		KSYM_TRY(ksym_worker_locate_chain(worker, sample, weighing->outer->max_depth));
	return deliver(weighing, worker, sample);
}

/* The nanoseconds between two times that --time wants. */
static uint64_t wanted_length(const struct weighing *weighing, uint64_t start, uint64_t end)
{
	uint64_t length = 0;

	if (!weighing->matcher.times.len)
		return end - start;
	ksym_vec_for_each(range, &weighing->matcher.times) {
		if (range->first < end && range->last > start)
			length += KSYM_MIN(end, range->last) - KSYM_MAX(start, range->first);
	}
	return KSYM_MIN(length, end - start);
}

/* A visitor that logs when samples were taken gets a long wait in pieces, each at its own time. */
static uint64_t longest_piece(const struct weighing *weighing)
{
	struct ksym_interval span = weighing->replay->plan.sample_times;

	if (!weighing->outer->logs || span.last <= span.first)
		return UINT64_MAX;
	return (span.last - span.first) / PIECES_IN_A_RECORDING + 1;
}

static struct ksym_error *deliver_part(struct weighing *weighing, struct ksym_worker *worker,
				       struct ksym_sample *sample, const struct ksym_wait *wait,
				       enum ksym_wait_state state, uint64_t start, uint64_t end)
{
	struct ksym_wait_share *share = &weighing->share;
	uint64_t piece = KSYM_MAX(longest_piece(weighing), (end - start) / PIECES_IN_A_RECORDING);

	*share = (struct ksym_wait_share){ state, .waker = wait->waker };
	sample->wait = share;
	for (; start < end; start = sample->fields.time) {
		sample->fields.time = start + KSYM_MIN(piece, end - start);
		share->times[state] = wanted_length(weighing, start, sample->fields.time);
		sample->fields.period = share->times[state];
		if (sample->fields.period)
			KSYM_TRY(deliver(weighing, worker, sample));
	}
	return NULL;
}

/* Without a wake-up event, the thread counts as blocked until it runs. */
static struct ksym_error *end_wait(struct weighing *weighing, struct ksym_worker *worker,
				   struct ksym_sched_thread *in)
{
	struct thread *thread = (struct thread *)in->own;
	const struct ksym_wait *wait = &in->wait;
	struct ksym_wait_share *share = &weighing->share;
	struct ksym_sample *sample = &thread->sample;
	uint64_t woken = wait->woken ?: wait->end;
	bool has_switch = thread->has_switch;

	thread->has_switch = false;
	if (!has_switch || !wait->start)
		return NULL;
	/* A pipe is read ahead, and a loss that is reported later may have begun already. */
	if (!weighing->gaps.is_complete &&
	    weighing->losses < weighing->replay->sideband.lost_chunks) {
		weighing->scheduler.broken_waits++;
		return NULL;
	}
	weighing->waits++;
	if (weighing->off_cpu->opts.by_state) {
		KSYM_TRY(deliver_part(weighing, worker, sample, wait, wait->state, wait->start,
				      woken));
		return deliver_part(weighing, worker, sample, wait, KSYM_WAIT_RUNNABLE, woken,
				    wait->end);
	}

	*share = (struct ksym_wait_share){ .waker = wait->waker };
	share->times[wait->state] = wanted_length(weighing, wait->start, woken);
	sample->fields.period = share->times[wait->state];
	share->times[KSYM_WAIT_RUNNABLE] += wanted_length(weighing, woken, wait->end);
	sample->fields.period += share->times[KSYM_WAIT_RUNNABLE];
	sample->fields.time = wait->end;
	sample->wait = share;
	return sample->fields.period ? deliver(weighing, worker, sample) : NULL;
}

/* Keeps the sample without the scheduler's frames, so that its leaf is the function that waits. */
static struct ksym_error *start_wait(struct weighing *weighing, struct ksym_worker *worker,
				     struct ksym_sched_thread *out, struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	uint64_t max_depth = weighing->outer->max_depth;
	struct thread *thread = (struct thread *)out->own;
	struct ksym_sample *kept = &thread->sample;
	uint32_t skipped, depth;

	KSYM_TRY(ksym_worker_locate_chain(
		worker, sample,
		(uint32_t)KSYM_MIN(max_depth + SCHEDULER_FRAMES, KSYM_WHOLE_CHAIN)));
	skipped = ksym_scheduler_frames(&weighing->scheduler, sample);
	depth = (uint32_t)KSYM_MIN(sample->depth - skipped, max_depth);
	KSYM_TRY_ALLOC(ksym_vec_reserve(&thread->frames, depth) &&
		       ksym_vec_reserve(&thread->addresses, depth));
	for (uint32_t i = 0; i < depth; i++) {
		thread->frames.at[i] = sample->frames[skipped + i];
		thread->addresses.at[i] = sample->addresses[skipped + i];
	}
	thread->raw.len = 0;
	ksym_buf_put(&thread->raw, fields->raw.data, fields->raw.size);
	KSYM_TRY_ALLOC(!thread->raw.failed);

	/* The other members stay zero. */
	kept->fields.event = fields->event;
	kept->fields.ip = fields->ip;
	kept->fields.id = fields->id;
	kept->fields.pid = out->pid;
	kept->fields.tid = out->tid;
	kept->fields.cpu = fields->cpu;
	kept->fields.misc = fields->misc;
	kept->fields.cgroup = fields->cgroup;
	kept->fields.raw =
		(struct ksym_bytes){ (const uint8_t *)thread->raw.data, thread->raw.len };
	kept->comm = out->comm ?: sample->comm;
	kept->leaf = sample->depth ? sample->frames[skipped] : sample->leaf;
	kept->frames = thread->frames.at;
	kept->addresses = thread->addresses.at;
	kept->depth = depth;
	kept->cut = sample->cut;
	thread->has_switch = true;
	return NULL;
}

/* `sample` is NULL if a side-band record made the step. */
static struct ksym_error *take_step(struct weighing *weighing, struct ksym_worker *worker,
				    const struct ksym_sched_step *step, struct ksym_sample *sample)
{
	if (step->out && step->out->kernel_tid && !step->out->is_dead) {
		struct thread *thread = (struct thread *)step->out->own;
		uint64_t since = KSYM_MAX(step->ran_since, thread->counted_to);

		thread->has_switch = false;
		/* A switch without a sample is from a time when the events were disabled. */
		if (!sample)
			thread->unsampled = 0;
		else if (step->ran_since && since < step->time)
			thread->unsampled += step->time - since;
		if (sample)
			KSYM_TRY(start_wait(weighing, worker, step->out, sample));
	}
	return step->in ? end_wait(weighing, worker, step->in) : NULL;
}

/*
 * A sample on the CPU stands for the time that its thread has run since the previous one. Where
 * the switches do not tell that, it stands for the sampling interval.
 */
static uint64_t cpu_time_of(struct weighing *weighing, const struct ksym_perf_sample *fields)
{
	struct ksym_sched_thread *running = ksym_scheduler_current(&weighing->scheduler, fields);
	struct thread *thread = running ? (struct thread *)running->own : NULL;
	const struct perf_event_attr *attr = &fields->event->attr;
	uint64_t interval = is_clock(attr) ? fields->period : 0, since;

	if (!interval && attr->freq && attr->sample_freq)
		interval = KSYM_NSEC_PER_SEC / attr->sample_freq;
	if (!thread || !running->is_running)
		return interval;

	since = KSYM_MAX(running->switched_in, thread->counted_to);
	if (since >= weighing->off_cpu->start && since <= fields->time &&
	    !ksym_gaps_overlap(&weighing->gaps, fields->cpu, since, fields->time))
		interval = fields->time - since;
	interval += thread->unsampled;
	thread->unsampled = 0;
	thread->counted_to = fields->time;
	return interval;
}

static bool is_wakeup(const struct ksym_scheduler *scheduler, const struct ksym_perf_event *event)
{
	return event == (scheduler->waking_event ?: scheduler->wakeup_event);
}

static struct ksym_error *take_sample(void *context, struct ksym_worker *worker,
				      const struct ksym_sample *recorded)
{
	struct weighing *weighing = context;
	struct ksym_off_cpu *off_cpu = weighing->off_cpu;
	const struct ksym_perf_event *event = recorded->fields.event;
	struct ksym_sample sample = *recorded;
	struct ksym_sched_step step;

	if (unlikely(weighing->dormant.index.count))
		ksym_map_remove(&weighing->dormant, (uint32_t)recorded->fields.tid);
	if (!off_cpu->start)
		off_cpu->start = sample.fields.time;
	weighing->last_time = KSYM_MAX(weighing->last_time, sample.fields.time);
	if (!weighing->gaps.is_complete)
		KSYM_TRY(ksym_gaps_note_sample(&weighing->gaps, recorded));

	if (event == off_cpu->event && off_cpu->is_perfs) {
		struct ksym_wait_share share = { off_cpu->opts.by_state ? KSYM_WAIT_BLOCKED : 0 };

		share.times[KSYM_WAIT_BLOCKED] = sample.fields.period;
		sample.wait = &share;
		return pass_on(weighing, worker, &sample);
	}
	if (!off_cpu->is_perfs) {
		if (off_cpu->opts.names_waking_code && is_wakeup(&weighing->scheduler, event))
			KSYM_TRY(ksym_worker_locate_chain(worker, &sample, SCHEDULER_FRAMES));
		KSYM_TRY(ksym_scheduler_sample(&weighing->scheduler, &sample, &step));
		KSYM_TRY(take_step(weighing, worker, &step, &sample));
	}
	if (event == off_cpu->event)
		return NULL;
	if (ksym_replay_shows_event(weighing->replay, event))
		return pass_on(weighing, worker, &sample);

	/* An idle CPU is no thread's time. */
	if (off_cpu->opts.mode != KSYM_OFF_CPU_WALL_CLOCK || !sample.fields.tid ||
	    !samples_cpu_time(event))
		return NULL;
	sample.fields.period = cpu_time_of(weighing, &sample.fields);
	sample.fields.event = off_cpu->event;
	sample.fields.raw = (struct ksym_bytes){ 0 };
	return pass_on(weighing, worker, &sample);
}

/* A whole system always has threads that do not run, so only those of a chosen process count. */
static struct ksym_error *note_dormant(struct weighing *weighing,
				       const struct ksym_perf_sideband *record, const char *comm)
{
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		ksym_map_free(&weighing->dormant);
	else if (record->time)
		ksym_map_remove(&weighing->dormant, (uint32_t)record->tid);
	else if (record->type == PERF_RECORD_COMM && comm &&
		 ksym_matcher_wants_task(&weighing->matcher, record->pid, record->tid, comm))
		KSYM_TRY_ALLOC(
			ksym_map_put(&weighing->dormant, (uint32_t)record->tid, (void *)comm));
	return NULL;
}

static struct ksym_error *take_sideband(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sideband *record, const char *comm)
{
	struct weighing *weighing = context;
	struct ksym_sched_step step;

	if (!weighing->gaps.is_complete)
		KSYM_TRY(ksym_gaps_note_sideband(&weighing->gaps, record));
	if (unlikely(weighing->dormant.index.count || !record->time))
		KSYM_TRY(note_dormant(weighing, record, comm));
	weighing->losses += record->type == PERF_RECORD_LOST;
	KSYM_TRY(ksym_scheduler_sideband(&weighing->scheduler, record, &step));
	return take_step(weighing, worker, &step, NULL);
}

static struct ksym_error *emit(void *context, const char *text, size_t size)
{
	const struct ksym_visitor *outer = ((struct weighing *)context)->outer;

	return outer->emit(outer->context, text, size);
}

static struct ksym_error *between(void *context)
{
	struct weighing *weighing = context;
	const struct ksym_visitor *outer = weighing->outer;

	/* A pipe may have named the event again. */
	rename_event(weighing->off_cpu);
	KSYM_TRY(ksym_scheduler_prepare(&weighing->scheduler));
	return outer->between ? outer->between(outer->context) : NULL;
}

static void progress(void *context, uint64_t done, uint64_t total)
{
	const struct ksym_visitor *outer = ((struct weighing *)context)->outer;

	if (outer->progress)
		outer->progress(outer->context, done, total);
}

static void warn_of_open_waits(const struct weighing *weighing)
{
	const struct ksym_sched_thread *each, *longest = NULL;
	const struct ksym_sample *sample;
	size_t count = 0;

	ksym_map_for_each(each, &weighing->scheduler.threads.index) {
		const struct thread *thread = (const struct thread *)each->own;

		if (!thread->has_switch || !each->wait.start ||
		    !ksym_matcher_wants_task(&weighing->matcher, each->pid, each->tid,
					     thread->sample.comm))
			continue;
		count++;
		if (!longest || (KSYM_COMPARE(each->wait.start, longest->wait.start)
					 ?: KSYM_COMPARE(each->tid, longest->tid)) < 0)
			longest = each;
	}
	if (!count)
		return;
	sample = &((const struct thread *)longest->own)->sample;
	ksym_warn(
		weighing->replay->symbol_opts->log,
		"%s: %zu %s left out, as the recording ended first; the longest, of %s (%d) in %s, "
		"had lasted %.3f s",
		ksym_replay_path(weighing->replay), count, count == 1 ? "wait is" : "waits are",
		sample->comm, longest->tid, sample->leaf->name ?: "unnamed code",
		(double)(weighing->last_time - longest->wait.start) / (double)KSYM_NSEC_PER_SEC);
}

static void warn_of_dormant_threads(const struct weighing *weighing)
{
	const struct ksym_replay *replay = weighing->replay;
	size_t count = weighing->dormant.index.count;
	const char *each, *first = NULL;

	if (!count || !find_event(replay->header, has_switch_records) ||
	    replay->sideband.lost_chunks)
		return;
	ksym_map_for_each(each, &weighing->dormant.index)
		first = first && strcmp(first, each) < 0 ? first : each;
	ksym_warn(replay->symbol_opts->log,
		  "%s: %zu %s %s%s left out: %s never ran during the recording; "
		  "/proc/PID/task/*/stack shows where a thread waits",
		  ksym_replay_path(replay), count, count == 1 ? "thread," : "threads, such as",
		  first, count == 1 ? ", is" : ", are", count == 1 ? "it" : "they");
}

static void warn(const struct weighing *weighing)
{
	const struct ksym_replay *replay = weighing->replay;
	uint64_t broken = weighing->scheduler.broken_waits;
	const char *cause = "their start or end is missing";

	if (replay->sideband.lost_chunks)
		cause = "records were lost during them";
	else if (weighing->scheduler.is_blind)
		cause = "their threads may have run on CPUs that were not recorded";
	else if (!find_event(replay->header, has_switch_records) && broken > weighing->waits / 10)
		cause = "their end was not recorded; use 'ksym record --off-cpu'";
	if (broken)
		ksym_warn(replay->symbol_opts->log,
			  "%s: %" PRIu64 " of %" PRIu64 " waits are left out: %s",
			  ksym_replay_path(replay), broken, broken + weighing->waits, cause);
	warn_of_open_waits(weighing);
	warn_of_dormant_threads(weighing);
}

struct ksym_error *ksym_off_cpu_run(struct ksym_replay *replay, const struct ksym_visitor *outer)
{
	KSYM_AUTO(weighing_free) struct weighing weighing = { replay, replay->off_cpu, outer };
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_SERIAL,
		.merges_unmapped = outer->merges_unmapped,
		.context = &weighing,
		.sample = take_sample,
		.sideband = replay->off_cpu->is_perfs ? NULL : take_sideband,
		.emit = outer->emit ? emit : NULL,
		.between = between,
		.progress = progress,
	};
	struct ksym_error *err;

	weighing.scheduler = (struct ksym_scheduler){ replay, &weighing.gaps, sizeof(struct thread),
						      release_thread };
	/* The runs below are plain ones. */
	replay->off_cpu_runs = true;
	err = ksym_replay_scan(replay, &visitor)
		      ?: ksym_replay_matcher(replay, &outer->filter, &weighing.matcher)
		      ?: ksym_gaps_find(&weighing.gaps, replay)
		      ?: ksym_replay_run(replay, &visitor);
	replay->off_cpu_runs = false;
	if (!err)
		warn(&weighing);
	return err;
}
