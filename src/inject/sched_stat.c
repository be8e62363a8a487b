// SPDX-License-Identifier: MIT
#include "inject/sched_stat.h"

#include <inttypes.h>

#include "perfdata/encode.h"
#include "perfdata/sample_inline.h"
#include "replay/scheduler.h"

enum stat_kind {
	STAT_SLEEP,
	STAT_BLOCKED,
	STAT_IOWAIT,
	STAT_WAIT,
	STAT_KINDS,
};

struct delay {
	uint64_t switch_time; /* with `kernel_tid`, tells which switch it is of */
	uint64_t time, nanoseconds;
	int32_t kernel_tid;
};

struct thread {
	uint64_t switch_time;
	unsigned int kinds; /* a bit for each kind that has come since */
};

struct merger {
	struct ksym_replay *replay;
	struct ksym_edits *edits;
	struct ksym_gaps gaps;
	struct ksym_scheduler scheduler;
	struct {
		const struct ksym_perf_event *event;
		const struct ksym_trace_field *pid, *delay;
	} stats[STAT_KINDS];
	KSYM_VEC(struct delay) delays;
	uint64_t unpaired;
};

static void merger_free(struct merger *merger)
{
	ksym_scheduler_free(&merger->scheduler);
	ksym_gaps_free(&merger->gaps);
	ksym_vec_free(&merger->delays);
}

static struct ksym_error *find_events(struct merger *merger)
{
	static const char *const names[STAT_KINDS] = { "sched_stat_sleep", "sched_stat_blocked",
						       "sched_stat_iowait", "sched_stat_wait" };
	const struct ksym_perf_event *switches;
	__auto_type dropped = &merger->edits->dropped_events;

	ksym_vec_for_each(event, &ksym_replay_header(merger->replay)->events) {
		struct ksym_tracepoint *tracepoint;

		KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(merger->replay), *event,
					      &tracepoint));
		for (size_t kind = 0; tracepoint && kind < STAT_KINDS; kind++) {
			if (!ksym_streq(ksym_tracepoint_name(tracepoint), names[kind]))
				continue;
			merger->stats[kind].event = *event;
			merger->stats[kind].pid = ksym_tracepoint_field_named(tracepoint, "pid");
			merger->stats[kind].delay =
				ksym_tracepoint_field_named(tracepoint, "delay");
			KSYM_TRY_ALLOC(ksym_map_put(dropped, (*event)->index, *event));
		}
	}

	KSYM_TRY(ksym_scheduler_prepare(&merger->scheduler));
	switches = merger->scheduler.switch_event;
	if (!dropped->index.count || !switches || switches->attr.type != PERF_TYPE_TRACEPOINT ||
	    !switches->layout.period)
		return ksym_error_new(
			"%s: -s needs sched:sched_switch, with periods, and sched:sched_stat_sleep; "
			"record with 'ksym record -g -e sched:sched_switch,sched:sched_stat_sleep' while "
			"kernel.sched_schedstats is 1, or use 'ksym record --off-cpu' and no inject",
			ksym_replay_path(merger->replay));
	KSYM_TRY_ALLOC(ksym_map_put(dropped, switches->index, (void *)switches));
	return NULL;
}

static struct ksym_error *take_stat(struct merger *merger, enum stat_kind kind,
				    const struct ksym_perf_sample *sample)
{
	int32_t tid = (int32_t)ksym_trace_number(merger->stats[kind].pid, sample->raw);
	struct ksym_sched_thread *known = ksym_map_get(&merger->scheduler.threads, (uint32_t)tid);
	struct thread *thread = known ? (struct thread *)known->own : NULL;
	/* A wait for I/O is reported as both kinds. */
	unsigned int bit = 1U << (kind == STAT_IOWAIT ? STAT_BLOCKED : kind);

	if (!thread || !thread->switch_time ||
	    ksym_gaps_overlap(&merger->gaps, KSYM_ANY_CPU, thread->switch_time, sample->time)) {
		merger->unpaired++;
		return NULL;
	}
	/* If both the waker and its target were recorded, each has a sample of the one wake-up. */
	if (kind != STAT_WAIT && (thread->kinds & bit))
		return NULL;
	thread->kinds |= bit;
	KSYM_TRY_ALLOC(ksym_vec_push(
		&merger->delays,
		(struct delay){ thread->switch_time, sample->time,
				ksym_trace_number(merger->stats[kind].delay, sample->raw), tid }));
	return NULL;
}

static struct ksym_error *take_sample(void *context, struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_sample *sample)
{
	struct merger *merger = context;
	struct ksym_sched_step step;

	KSYM_TRY(ksym_scheduler_sample(&merger->scheduler, sample, &step));
	if (step.out)
		*(struct thread *)step.out->own = (struct thread){ step.time };
	for (enum stat_kind kind = 0; kind < STAT_KINDS; kind++) {
		if (sample->fields.event == merger->stats[kind].event)
			return take_stat(merger, kind, &sample->fields);
	}
	return NULL;
}

static struct ksym_error *copy_switch(void *context, const struct ksym_perf_record *record,
				      struct ksym_bytes aux KSYM_UNUSED)
{
	struct merger *merger = context;
	const struct ksym_perf_header *header = ksym_replay_header(merger->replay);
	struct ksym_buf *out = &merger->edits->records;
	const struct delay *delays = merger->delays.at;
	struct ksym_perf_sample sample;
	int32_t tid;

	if (record->type != PERF_RECORD_SAMPLE ||
	    !ksym_perf_sample_decode(header, record, &sample) ||
	    sample.event != merger->scheduler.switch_event)
		return NULL;
	tid = (int32_t)ksym_trace_number(merger->scheduler.prev.pid, sample.raw);
	for (size_t i = ksym_upper_bound_keyed(delays, merger->delays.len, sizeof(*delays),
					       sample.time);
	     i-- && delays[i].switch_time == sample.time;) {
		size_t start = out->len;

		if (delays[i].kernel_tid != tid)
			continue;
		ksym_buf_put(out, record->data, record->size);
		ksym_store_u64(out, start + sample.event->layout.time, delays[i].time,
			       header->swap);
		ksym_store_u64(out, start + sample.event->layout.period, delays[i].nanoseconds,
			       header->swap);
		KSYM_TRY(ksym_edits_insert(merger->edits, delays[i].time, start));
	}
	return NULL;
}

static int compare_delays(const void *left, const void *right)
{
	const struct delay *a = left, *b = right;

	return KSYM_COMPARE(a->switch_time, b->switch_time) ?: KSYM_COMPARE(a->time, b->time);
}

struct ksym_error *ksym_inject_sched_stat(struct ksym_replay *replay,
					  struct ksym_perf_reader *reader, struct ksym_edits *edits)
{
	KSYM_AUTO(merger_free) struct merger merger = { replay, edits };
	const struct ksym_visitor visitor = { .order = KSYM_ORDER_SERIAL,
					      .context = &merger,
					      .sample = take_sample };
	struct ksym_log *log = ksym_replay_symbol_opts(replay)->log;

	merger.scheduler = (struct ksym_scheduler){ replay, &merger.gaps, sizeof(struct thread) };
	KSYM_TRY(find_events(&merger));
	KSYM_TRY(ksym_replay_scan(replay, &visitor));
	KSYM_TRY(ksym_gaps_find(&merger.gaps, replay));
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	if (merger.unpaired)
		ksym_warn(log, "%s: %" PRIu64 " delays are left out, as their switches are missing",
			  ksym_replay_path(replay), merger.unpaired);
	else if (!merger.delays.len)
		ksym_warn(log, "%s has no sched_stat samples; set kernel.sched_schedstats to 1",
			  ksym_replay_path(replay));

	ksym_vec_sort(&merger.delays, compare_delays);
	return ksym_each_record(reader, copy_switch, &merger);
}
