// SPDX-License-Identifier: MIT
/* Collects a recording's side-band records, and applies them to the timeline in time order. */
#include "replay/gaps.h"
#include "replay/internal.h"

enum {
	MODULE_NAME_MAX = 256,
	MAX_PENDING_MAPS = 1 << 24, /* in a file all of them wait; in a pipe, those of two rounds */
};

/* Adds the recording's name to an error about a limit, since the timeline does not know it. */
static struct ksym_error *name_if_too_large(const struct ksym_replay *replay,
					    struct ksym_error *err)
{
	if (!err || ksym_error_code(err) != EFBIG)
		return err;
	return ksym_error_wrap(err, "%s", ksym_replay_path(replay));
}

bool ksym_sideband_wants_samples(const struct ksym_perf_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && event->name[0] == 'm' &&
	       (ksym_starts_with(event->name, "module:module_load") ||
		ksym_starts_with(event->name, "module:module_free"));
}

static void learn_traits(struct ksym_event_traits *traits, const struct ksym_perf_header *header)
{
	for (; traits->events_seen < header->events.len; traits->events_seen++) {
		const struct ksym_perf_event *event = header->events.at[traits->events_seen];

		traits->timed |=
			(event->attr.sample_type & PERF_SAMPLE_TIME) && event->attr.sample_id_all;
		traits->reads_group |= ksym_event_reads_counters(event);
		traits->maps_data |= event->attr.mmap_data;
		/* In a pipe, a tracepoint may get its name only later. */
		traits->watches_modules |=
			ksym_sideband_wants_samples(event) ||
			(header->is_pipe && event->attr.type == PERF_TYPE_TRACEPOINT);
	}
}

struct ksym_error *ksym_sideband_take_header(struct ksym_replay *replay)
{
	const struct ksym_perf_header *header = replay->header;
	struct ksym_sideband *state = &replay->sideband;
	struct ksym_kernel *host;

	learn_traits(&replay->traits, header);
	while (state->build_ids_seen < header->build_ids.len)
		KSYM_TRY(name_if_too_large(
			replay,
			ksym_timeline_add_build_id(&replay->timeline,
						   header->build_ids.at[state->build_ids_seen++])));
	while (state->bpf_functions_seen < header->bpf_functions.len) {
		const struct ksym_bpf_function *function =
			header->bpf_functions.at[state->bpf_functions_seen++];

		KSYM_TRY(ksym_machines_modify(&replay->timeline.machines, KSYM_HOST, &host));
		KSYM_TRY(ksym_kernel_add_bpf_name(host, function->start, function->size,
						  function->name));
		KSYM_TRY(ksym_kernel_add_bpf_program(host, function));
	}
	return NULL;
}

static struct ksym_error *take_piece(struct ksym_replay *replay,
				     const struct ksym_perf_record *record)
{
	struct ksym_piece_joiner *joiner = &replay->sideband.joiner;
	const struct ksym_piece *piece;

	KSYM_TRY(ksym_piece_join(joiner, record, replay->header->swap, &piece));
	if (joiner->lost_part) {
		ksym_warn(replay->symbol_opts->log,
			  "%s: some embedded symbol data is damaged or too large, and is not used",
			  ksym_replay_path(replay));
	}
	replay->sideband.has_pieces = true;
	if (!piece)
		return NULL;
	replay->sideband.has_snapshot |=
		piece->kind == KSYM_PIECE_KERNEL && piece->machine == KSYM_HOST;
	return ksym_timeline_add_piece(&replay->timeline, piece);
}

static void count_loss(struct ksym_sideband *state, const struct ksym_perf_sideband *record)
{
	uint64_t *const sums[] = { [KSYM_LOST_IN_RING] = &state->lost_in_rings,
				   [KSYM_LOST_BY_COUNTER] = &state->lost_by_counters,
				   [KSYM_LOST_DROPPED] = &state->dropped };
	uint64_t *sum = sums[ksym_record_loss(record)];

	state->has_pauses |= ksym_record_marks_pause(record);
	state->lost_chunks += record->type == PERF_RECORD_LOST;
	if (sum)
		*sum = ksym_add_saturated(*sum, record->lost.count);
}

static struct ksym_error *note_kernel_record(struct ksym_replay *replay,
					     const struct ksym_perf_record *record,
					     uint64_t position, uint64_t *sort_time)
{
	struct ksym_sideband *state = &replay->sideband;
	struct ksym_perf_sideband decoded;

	if (!ksym_perf_sideband_decode(replay->header, record, &decoded)) {
		state->malformed++;
		return NULL;
	}
	if (decoded.type == PERF_RECORD_MMAP && ++state->pending_maps > MAX_PENDING_MAPS)
		return ksym_error_coded(EFBIG, "%s: it has more maps than the limit of %d",
					ksym_replay_path(replay), MAX_PENDING_MAPS);
	*sort_time = replay->traits.timed ? decoded.time : position;
	state->has_kernel_map |=
		decoded.type == PERF_RECORD_MMAP && !*sort_time &&
		(decoded.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	if (ksym_timeline_wants(decoded.type))
		return ksym_pending_add(&state->pending, record, position, *sort_time);
	if (decoded.type == KSYM_PERF_RECORD_CALLCHAIN_DEFERRED)
		return ksym_deferred_add(&replay->deferred, &decoded, *sort_time);
	if (decoded.type == PERF_RECORD_CGROUP)
		return ksym_replay_add_cgroup(replay, &decoded);
	if (decoded.type == PERF_RECORD_LOST)
		replay->timeline.first_loss = KSYM_MIN(replay->timeline.first_loss, *sort_time);
	count_loss(state, &decoded);
	return NULL;
}

struct ksym_error *ksym_sideband_note(struct ksym_replay *replay,
				      const struct ksym_perf_record *record, uint64_t position,
				      uint64_t *sort_time)
{
	const struct ksym_perf_event *event;

	*sort_time = 0;
	if (record->type == KSYM_PERF_RECORD_EVENT_TYPE)
		return name_if_too_large(replay, take_piece(replay, record));
	if (record->type >= KSYM_PERF_RECORD_FIRST_USER_TYPE)
		return NULL;
	if (record->type != PERF_RECORD_SAMPLE)
		return note_kernel_record(replay, record, position, sort_time);

	event = ksym_perf_sample_peek(replay->header, record, sort_time);
	if (!replay->traits.timed)
		*sort_time = position;
	if (event && ksym_sideband_wants_samples(event))
		return ksym_pending_add(&replay->sideband.pending, record, position, *sort_time);
	return NULL;
}

static struct ksym_error *apply_module_event(struct ksym_replay *replay, uint64_t sort_time,
					     const struct ksym_perf_record *record)
{
	struct ksym_tracepoint *tracepoint;
	struct ksym_perf_sample sample;
	char name[MODULE_NAME_MAX];
	struct ksym_kernel *host;
	struct ksym_bytes field;

	if (!ksym_perf_sample_decode(replay->header, record, &sample) || sample.machine_pid)
		return NULL;
	KSYM_TRY(ksym_tracepoints_get(replay->tracepoints, sample.event, &tracepoint));
	if (!tracepoint)
		return NULL;
	field = ksym_trace_bytes(ksym_tracepoint_field_named(tracepoint, "name"), sample.raw);
	if (!field.size)
		return NULL;
	snprintf(name, sizeof(name), "%.*s", (int)field.size, (const char *)field.data);
	KSYM_TRY(ksym_machines_modify(&replay->timeline.machines, KSYM_HOST, &host));
	return ksym_kernel_add_module_event(
		host, sort_time, name, ksym_streq(ksym_tracepoint_name(tracepoint), "module_load"));
}

/* Without module:module_free, only the names of programs show that a module was unloaded. */
static struct ksym_error *note_module_tool(struct ksym_replay *replay, uint64_t time,
					   const struct ksym_perf_sideband *comm)
{
	const char *name = comm->comm.name, *before;
	enum ksym_module_tool tool = KSYM_TOOL_INSMOD;
	struct ksym_kernel *host;

	if (ksym_streq(name, "rmmod")) {
		tool = KSYM_TOOL_RMMOD;
	} else if (ksym_streq(name, "modprobe")) {
		before = ksym_tasks_comm(&replay->timeline.tasks, comm->tid, time);
		if (!before || !ksym_starts_with(before, "kworker/"))
			tool = KSYM_TOOL_MODPROBE;
	} else if (!ksym_streq(name, "insmod")) {
		return NULL;
	}
	ksym_vec_for_each(event, &replay->header->events)
		if (ksym_starts_with((*event)->name, "module:module_free"))
			return NULL;
	KSYM_TRY(ksym_machines_modify(&replay->timeline.machines, KSYM_HOST, &host));
	return ksym_kernel_add_module_tool(
		host, time, tool,
		ksym_clock_before_start(ksym_user_images_clock(replay->timeline.user_images)));
}

static struct ksym_error *apply_record(struct ksym_replay *replay, const struct ksym_queued *item)
{
	struct ksym_perf_record raw = ksym_perf_record_at(item->record, replay->header->swap);
	struct ksym_perf_sideband record;

	if (raw.type == PERF_RECORD_SAMPLE)
		return apply_module_event(replay, item->time, &raw);
	if (!ksym_perf_sideband_decode(replay->header, &raw, &record))
		return NULL;
	replay->sideband.pending_maps -= record.type == PERF_RECORD_MMAP;
	if (!replay->traits.timed)
		record.time = 0;
	if (record.type == PERF_RECORD_COMM && record.time && !record.machine_pid)
		KSYM_TRY(note_module_tool(replay, item->time, &record));
	return ksym_timeline_apply(&replay->timeline, item->time, &record);
}

static struct ksym_error *apply_due(struct ksym_replay *replay, uint64_t up_to)
{
	struct ksym_sideband *state = &replay->sideband;
	struct ksym_queue *queue = &state->pending.queue;
	size_t due;

	KSYM_TRY(ksym_queue_sort(queue, up_to, &due));
	for (size_t i = 0; i < due; i++) {
		const struct ksym_queued *item = &queue->items.at[i];
		struct ksym_stamp stamp = { item->time, ksym_pending_position(item) };

		if (replay->traits.timed)
			KSYM_TRY_ALLOC(ksym_tiebreak_add(&state->tiebreak, stamp));
		KSYM_TRY(name_if_too_large(replay, apply_record(replay, item)));
	}
	return ksym_pending_drop(&state->pending, due);
}

/* simpleperf's symbols and first maps are in the header, and are applied with the first records. */
static struct ksym_error *apply_with_simpleperf(struct ksym_replay *replay, uint64_t up_to)
{
	const struct ksym_simpleperf *simpleperf = &replay->header->simpleperf;
	const struct ksym_buf *records = &simpleperf->initial_records;

	if (simpleperf->is_damaged)
		ksym_warn(replay->symbol_opts->log,
			  "%s: some of simpleperf's symbol data is damaged, and is not used",
			  ksym_replay_path(replay));
	KSYM_TRY(ksym_timeline_add_simpleperf_files(&replay->timeline, simpleperf));
	for (size_t at = 0; at < records->len;) {
		struct ksym_perf_record raw = ksym_perf_record_at(
			(const uint8_t *)records->data + at, replay->header->swap);
		struct ksym_perf_sideband record;

		if (ksym_perf_sideband_decode(replay->header, &raw, &record))
			KSYM_TRY(ksym_timeline_apply(&replay->timeline, 0, &record));
		at += raw.size;
	}
	KSYM_TRY(apply_due(replay, up_to));
	KSYM_TRY(ksym_timeline_add_simpleperf_kernel(&replay->timeline, simpleperf));
	replay->sideband.simpleperf_added = true;
	return NULL;
}

struct ksym_error *ksym_sideband_apply(struct ksym_replay *replay, uint64_t up_to)
{
	if (replay->header->simpleperf.is_recorder && !replay->sideband.simpleperf_added)
		return apply_with_simpleperf(replay, up_to);
	return apply_due(replay, up_to);
}
