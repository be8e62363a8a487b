// SPDX-License-Identifier: MIT
#include "replay/batch.h"

enum {
	FETCH_AHEAD = 8, /* records */
	HEAD_BYTES = 256,
	STACK_TOP_BYTES = 1024,
};

struct ksym_error *ksym_batch_prepare(struct ksym_batch *batch, const struct ksym_pass *pass,
				      struct ksym_group_reads *group_reads)
{
	const struct ksym_perf_header *header = pass->replay->header;
	struct ksym_queued_records *records = &batch->records;

	batch->group_reads = group_reads;
	batch->has_stacks = ksym_perf_any_event_has(header, PERF_SAMPLE_STACK_USER);
	batch->is_direct = pass->visitor->is_lazy && pass->visitor->sample &&
			   ksym_matcher_wants_all_places(&pass->matcher);
	/* Prefetching reads past the last. */
	KSYM_TRY_ALLOC(ksym_vec_reserve(records, records->len + FETCH_AHEAD));
	memset(records->at + records->len, 0, FETCH_AHEAD * sizeof(*records->at));
	return pass->replay->traits.reads_group
		       ? ksym_group_reads_advance(group_reads, header, records->at, records->len)
		       : NULL;
}

static KSYM_NOINLINE struct ksym_error *visit_item(const struct ksym_batch *batch,
						   const struct ksym_pass *pass,
						   struct ksym_pass_worker *worker, size_t index)
{
	const struct ksym_queued *item = &batch->records.at[index];
	struct ksym_perf_record record =
		ksym_perf_record_at(item->record, pass->replay->header->swap);
	const struct ksym_counter_delta *deltas;
	struct ksym_perf_sideband sideband;
	struct ksym_sample sample;
	size_t count;

	/* The header of a marked sample has not been checked since the first pass. */
	if (unlikely(record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		     !ksym_pass_wants_record(pass, record.type)))
		return ksym_replay_changed(pass->replay);
	if (record.type != PERF_RECORD_SAMPLE)
		return ksym_perf_sideband_decode(pass->replay->header, &record, &sideband)
			       ? ksym_visit_sideband(pass, worker, &sideband, item->time)
			       : NULL;
	if (!ksym_visit_decode(pass, worker, &record, &sample))
		return NULL;
	if (!ksym_event_reads_counters(sample.fields.event))
		return ksym_visit_sample(pass, worker, &sample, item->time);

	deltas = ksym_group_reads_deltas(batch->group_reads, index, &count);
	for (size_t i = 0; i < count; i++) {
		sample.fields.event = deltas[i].event;
		sample.fields.id = deltas[i].id;
		sample.fields.period = deltas[i].period;
		KSYM_TRY(ksym_visit_sample(pass, worker, &sample, item->time));
	}
	return NULL;
}

/* A lazy visitor may never read the call chain, which lies between a sample's head and its data. */
static inline void fetch_record(const struct ksym_queued *item, bool is_lazy)
{
	ksym_prefetch(item->record, 0, is_lazy ? HEAD_BYTES / 2 : HEAD_BYTES);
	if (is_lazy)
		ksym_prefetch(item->record, item->checked.place, HEAD_BYTES / 2);
}

/* Prefetches what unwinding reads first: the top of the stack copy, and its size at the end. */
static void fetch_stack(const struct ksym_pass *pass, const uint8_t *data)
{
	struct ksym_perf_record record = ksym_perf_record_at(data, pass->replay->header->swap);

	if (record.size < HEAD_BYTES + STACK_TOP_BYTES)
		return;
	ksym_prefetch(data, record.size - 16, 16);
	ksym_prefetch(data, HEAD_BYTES, STACK_TOP_BYTES);
}

/* Checked records are decoded inline, into structures whose other fields stay zero. */
static KSYM_ALWAYS_INLINE struct ksym_error *visit_items(const struct ksym_batch *batch,
							 const struct ksym_pass *pass,
							 struct ksym_pass_worker *worker,
							 size_t first, size_t end, bool is_direct)
{
	const struct ksym_visitor *visitor = pass->visitor;
	struct ksym_perf_event *const *events = pass->replay->header->events.at;
	const struct ksym_queued *items = batch->records.at, *last = items + end;
	struct ksym_perf_sideband sideband = { 0 };
	struct ksym_sample sample = { 0 };

	for (const struct ksym_queued *item = items + first; item < last; item++) {
		const struct ksym_perf_checked *checked = &item->checked;

		fetch_record(item + FETCH_AHEAD, is_direct);
		if (checked->raw_size) {
			ksym_perf_tracepoint_decode(events[checked->event], item->record, checked,
						    &sample.fields);
			KSYM_TRY(is_direct ? ksym_visit_lazily(visitor, worker, &sample, item->time)
					   : ksym_visit_sample(pass, worker, &sample, item->time));
		} else if (checked->place) {
			ksym_perf_switch_decode(events[checked->event], item->record, checked,
						&sideband);
			KSYM_TRY(is_direct ? visitor->sideband(visitor->context, &worker->visible,
							       &sideband, NULL)
					   : ksym_visit_sideband(pass, worker, &sideband,
								 item->time));
		} else {
			if (batch->has_stacks && item + 1 < last)
				fetch_stack(pass, item[1].record);
			KSYM_TRY(visit_item(batch, pass, worker, (size_t)(item - items)));
		}
	}
	return NULL;
}

struct ksym_error *ksym_batch_visit(const struct ksym_batch *batch, const struct ksym_pass *pass,
				    struct ksym_pass_worker *worker, size_t first, size_t end)
{
	return batch->is_direct ? visit_items(batch, pass, worker, first, end, true)
				: visit_items(batch, pass, worker, first, end, false);
}

void ksym_chunks_release(struct ksym_perf_chunks *chunks)
{
	ksym_vec_for_each(chunk, chunks)
		ksym_perf_chunk_release(chunk);
	chunks->len = 0;
}

void ksym_batch_free(struct ksym_batch *batch)
{
	ksym_chunks_release(&batch->spent);
	ksym_vec_free(&batch->spent);
	ksym_vec_free(&batch->records);
}
