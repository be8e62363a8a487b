// SPDX-License-Identifier: MIT
/* Every record that changes a machine is applied here, and nowhere else. */
#include "replay/internal.h"

enum {
	MISC_LOST_SAMPLES_BPF = 1 << 15, /* perf's own flag */
	MODULE_NAME_MAX = 256,
	MAX_PENDING_MAPS = 1 << 24, /* in a file all of them wait; in a pipe, those of two rounds */
};

/* The limits on counts are kept by parts that do not know the recording's name. */
static struct ksym_error *name_if_too_large(const struct ksym_replay *replay,
					    struct ksym_error *err)
{
	if (!err || ksym_error_code(err) != EFBIG)
		return err;
	return ksym_error_wrap(err, "%s", ksym_replay_path(replay));
}

bool ksym_sideband_wants_samples(const struct ksym_perf_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT &&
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

static struct ksym_error *add_build_id(struct ksym_replay *replay,
				       const struct ksym_perf_build_id *entry)
{
	struct ksym_kernel_map map = { .path = entry->path, .build_id = entry->id };

	if (!entry->id.size)
		return NULL;
	switch (entry->cpumode) {
	case PERF_RECORD_MISC_KERNEL:
		return ksym_machines_add_map(&replay->machines, KSYM_HOST, &map);
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return ksym_machines_add_map(&replay->machines, KSYM_MAX(entry->pid, 0), &map);
	case PERF_RECORD_MISC_GUEST_USER:
		return NULL;
	default:
		return ksym_user_images_add_build_id(replay->user_images, entry->path, &entry->id);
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
			add_build_id(replay, header->build_ids.at[state->build_ids_seen++])));
	while (state->bpf_functions_seen < header->bpf_functions.len) {
		const struct ksym_perf_bpf_function *function =
			header->bpf_functions.at[state->bpf_functions_seen++];

		KSYM_TRY(ksym_machines_for_evidence(&replay->machines, KSYM_HOST, &host));
		KSYM_TRY(ksym_kernel_add_bpf_name(host, function->start, function->size,
						  function->name));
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
			  "%s: a piece of its symbols is damaged or too large, and is not used",
			  ksym_replay_path(replay));
	}
	replay->sideband.has_pieces = true;
	if (piece && piece->kind == KSYM_PIECE_USER_SYMBOLS)
		return ksym_user_images_add_symbols(replay->user_images, piece->bytes);
	if (!piece || piece->kind != KSYM_PIECE_KERNEL)
		return NULL;
	replay->sideband.has_snapshot |= piece->machine == KSYM_HOST;
	return ksym_machines_add_snapshot(&replay->machines, piece->machine, piece->bytes);
}

static void count_loss(struct ksym_sideband *state, const struct ksym_perf_sideband *record,
		       uint64_t sort_time)
{
	if (record->type == PERF_RECORD_LOST_SAMPLES) {
		/* The user's own filter dropped these. */
		if (record->misc & MISC_LOST_SAMPLES_BPF)
			return;
		state->lost_by_counters =
			ksym_add_saturated(state->lost_by_counters, record->lost.count);
		return;
	}
	state->lost_in_rings = ksym_add_saturated(state->lost_in_rings, record->lost.count);
	state->lost_chunks++;
	state->first_loss = KSYM_MIN(state->first_loss, sort_time);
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
	switch (decoded.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_KSYMBOL:
		return ksym_pending_add(&state->pending, record, position, *sort_time);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		count_loss(state, &decoded, *sort_time);
		return NULL;
	case KSYM_PERF_RECORD_CALLCHAIN_DEFERRED:
		return ksym_deferred_add(&replay->deferred, decoded.tid, decoded.deferred.cookie,
					 &decoded.deferred.callchain);
	default:
		return NULL;
	}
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

static struct ksym_error *map_kernel(struct ksym_replay *replay, int32_t vmm_pid,
				     const struct ksym_perf_sideband *record)
{
	struct ksym_kernel_map map = {
		.time = replay->traits.timed ? record->time : 0,
		.start = record->mmap.start,
		.size = record->mmap.size,
		.pgoff = record->mmap.pgoff,
		.path = record->mmap.path,
		.build_id = record->mmap.build_id,
	};

	return ksym_machines_add_map(&replay->machines, vmm_pid, &map);
}

static struct ksym_error *map_user(struct ksym_replay *replay, uint64_t sort_time,
				   const struct ksym_perf_sideband *record)
{
	struct ksym_user_map map = {
		.pid = record->pid,
		.start = record->mmap.start,
		.size = record->mmap.size,
		.pgoff = record->mmap.pgoff,
		.path = record->mmap.path,
		.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
		.build_id = record->mmap.build_id,
		.device_major = record->mmap.major,
		.device_minor = record->mmap.minor,
		.inode = record->mmap.inode,
		.inode_generation = record->mmap.inode_generation,
	};
	struct ksym_region region;

	if (record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT)
		KSYM_TRY(ksym_tasks_mark_incomplete(&replay->tasks, record->pid));
	KSYM_TRY(ksym_user_images_map(replay->user_images, &map, &region));
	return ksym_tasks_map(&replay->tasks, sort_time, record->pid, &region);
}

static struct ksym_error *apply_map(struct ksym_replay *replay, uint64_t sort_time,
				    const struct ksym_perf_sideband *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return map_kernel(replay, KSYM_HOST, record);
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return map_kernel(replay, KSYM_MAX(record->pid, 0), record);
	case PERF_RECORD_MISC_GUEST_USER:
		return NULL;
	default:
		return map_user(replay, sort_time, record);
	}
}

/* A record made inside a guest and merged in: its pids and its kernel are not the host's. */
static struct ksym_error *apply_merged(struct ksym_replay *replay,
				       const struct ksym_perf_sideband *record)
{
	uint16_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (record->type != PERF_RECORD_MMAP ||
	    (cpumode != PERF_RECORD_MISC_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_KERNEL))
		return NULL;
	return map_kernel(replay, record->machine_pid, record);
}

static struct ksym_error *apply_ksymbol(struct ksym_replay *replay, uint64_t sort_time,
					const struct ksym_perf_sideband *record)
{
	struct ksym_kernel_code code = {
		.time = sort_time,
		.start = record->ksymbol.start,
		.size = record->ksymbol.size,
		.name = record->ksymbol.name,
		.is_bpf = record->ksymbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF,
		.removed = record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
	};
	struct ksym_kernel *host;

	KSYM_TRY(ksym_machines_for_evidence(&replay->machines, KSYM_HOST, &host));
	return ksym_kernel_add_code(host, &code);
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
	KSYM_TRY(ksym_machines_for_evidence(&replay->machines, KSYM_HOST, &host));
	return ksym_kernel_add_module_event(
		host, sort_time, name, ksym_streq(ksym_tracepoint_name(tracepoint), "module_load"));
}

static struct ksym_error *apply_record(struct ksym_replay *replay, const struct ksym_queued *item)
{
	struct ksym_perf_record raw = ksym_perf_record_at(item->record, replay->header->swap);
	struct ksym_tasks *tasks = &replay->tasks;
	struct ksym_perf_sideband record;
	struct ksym_task_id task;

	if (raw.type == PERF_RECORD_SAMPLE)
		return apply_module_event(replay, item->time, &raw);
	if (!ksym_perf_sideband_decode(replay->header, &raw, &record))
		return NULL;
	replay->sideband.pending_maps -= record.type == PERF_RECORD_MMAP;
	KSYM_TRY(ksym_tasks_check_count(tasks));
	if (record.machine_pid)
		return apply_merged(replay, &record);
	task = (struct ksym_task_id){ record.pid, record.tid };
	switch (record.type) {
	case PERF_RECORD_MMAP:
		return apply_map(replay, item->time, &record);
	case PERF_RECORD_COMM:
		if (record.misc & PERF_RECORD_MISC_COMM_EXEC)
			KSYM_TRY(ksym_tasks_exec(tasks, item->time, task.pid));
		return ksym_tasks_rename(tasks, item->time, task, record.comm.name);
	case PERF_RECORD_FORK:
		return ksym_tasks_fork(tasks, item->time, task,
				       (struct ksym_task_id){ record.task.ppid, record.task.ptid },
				       (record.misc & PERF_RECORD_MISC_FORK_EXEC) || !item->time);
	case PERF_RECORD_EXIT:
		ksym_tasks_exit(tasks, item->time, task.tid);
		return NULL;
	default:
		return apply_ksymbol(replay, item->time, &record);
	}
}

struct ksym_error *ksym_sideband_apply(struct ksym_replay *replay, uint64_t up_to)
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

void ksym_sideband_free(struct ksym_sideband *sideband)
{
	ksym_pending_free(&sideband->pending);
	ksym_vec_free(&sideband->tiebreak);
	ksym_piece_joiner_free(&sideband->joiner);
}
