// SPDX-License-Identifier: MIT
#include "record/fixup.h"

struct descriptor {
	const struct ksym_perf_event *event;
	uint64_t slot; /* its event and CPU */
	uint64_t header_id;
	struct descriptor *first; /* of those with this `header_id` */
	uint64_t highest;	  /* in the first: of the totals that their samples have read */
	uint64_t base;
	bool has_base;
};

struct ksym_error *ksym_fixup_rename(struct ksym_fixup *fixup, const struct ksym_event_fd *counter,
				     uint64_t header_id)
{
	struct descriptor *first = ksym_map_get(&fixup->by_id, header_id);
	struct descriptor *descriptor = ksym_arena_alloc(&fixup->arena, sizeof(*descriptor));

	KSYM_TRY_ALLOC(descriptor && ksym_map_put(&fixup->by_id, counter->id, descriptor));
	*descriptor = (struct descriptor){ fixup->header->events.at[counter->event],
					   (uint64_t)counter->event << 32 | (uint32_t)counter->cpu,
					   header_id, first ?: descriptor };
	KSYM_TRY_ALLOC(first || ksym_map_put(&fixup->by_id, header_id, descriptor));
	return NULL;
}

struct ksym_error *ksym_fixup_follow_totals(struct ksym_fixup *fixup,
					    const struct ksym_event_fds *counters)
{
	ksym_vec_for_each(counter, counters) {
		if (fixup->header->events.at[counter->event]->attr.sample_type & PERF_SAMPLE_READ)
			KSYM_TRY(ksym_fixup_rename(fixup, counter, counter->id));
	}
	return NULL;
}

/* The descriptor that a thread's records are taken from: the first one offered. NULL without
 * memory. */
static struct descriptor *choose(struct ksym_fixup *fixup, int32_t tid, struct descriptor *offered)
{
	struct ksym_map *slots = ksym_map_get(&fixup->threads, (uint32_t)tid);

	if (!slots) {
		slots = calloc(1, sizeof(*slots));
		if (!slots || !ksym_map_put(&fixup->threads, (uint32_t)tid, slots)) {
			free(slots);
			return NULL;
		}
	}
	return ksym_map_get(slots, offered->slot)
		       ?: (ksym_map_put(slots, offered->slot, offered) ? offered : NULL);
}

struct ksym_error *ksym_fixup_drop_duplicates(struct ksym_fixup *fixup,
					      const struct ksym_event_fds *counters,
					      size_t first_late)
{
	fixup->drops_duplicates = first_late < counters->len;
	for (size_t i = 0; fixup->drops_duplicates && i < counters->len; i++) {
		const struct ksym_event_fd *counter = &counters->at[i];

		KSYM_TRY(ksym_fixup_rename(fixup, counter, counter->id));
		/* A thread's own events win: a group that it has inherited may lack members. */
		if (i >= first_late)
			KSYM_TRY_ALLOC(choose(fixup, counter->tid,
					      ksym_map_get(&fixup->by_id, counter->id)));
	}
	return NULL;
}

/* A tid may be reused. One ring can be a pass behind another, so this is a pass after the EXIT. */
static void forget_threads(struct ksym_fixup *fixup, const struct ksym_numbers *tids)
{
	ksym_vec_for_each(tid, tids) {
		struct ksym_map *slots = ksym_map_get(&fixup->threads, (uint32_t)*tid);

		if (slots) {
			ksym_map_remove(&fixup->threads, (uint32_t)*tid);
			ksym_map_free(slots);
			free(slots);
		}
	}
}

/* Sets `*failed` when memory is short. */
static bool is_duplicate(struct ksym_fixup *fixup, const struct ksym_perf_record *record,
			 struct descriptor *descriptor, bool *failed)
{
	const struct ksym_perf_layout *layout = &descriptor->event->layout;
	size_t at = record->type == PERF_RECORD_SAMPLE ? layout->tid
						       : record->size - layout->trailer_tid;
	int32_t tid = (int32_t)ksym_load_u32(record->data + at + 4, false);
	const struct descriptor *chosen;

	if (record->type == PERF_RECORD_LOST || tid <= 0)
		return false;
	chosen = choose(fixup, tid, descriptor);
	*failed |= !chosen ||
		   (record->type == PERF_RECORD_EXIT && !ksym_numbers_add(&fixup->exited, tid));
	return chosen != descriptor;
}

static void store(const uint8_t *at, uint64_t value)
{
	memcpy((void *)at, &value, sizeof(value));
}

/* Each total that a sample reads is followed by its id; by the times first, if there is no group.
 */
static void rename_totals(const struct ksym_fixup *fixup, const struct ksym_perf_record *record,
			  const struct ksym_perf_event *event)
{
	uint64_t format = event->attr.read_format;
	size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t stride = format & PERF_FORMAT_LOST ? 3 : 2;
	const uint8_t *words = record->data + event->layout.fixed_size;
	bool is_group = format & PERF_FORMAT_GROUP;

	for (size_t i = 0; i < (is_group ? ksym_load_u64(words, false) : 1); i++) {
		const uint8_t *total = is_group ? words + 8 * (1 + times + i * stride) : words;
		const uint8_t *id = total + 8 * (is_group ? 1 : 1 + times);
		struct descriptor *member = ksym_map_get(&fixup->by_id, ksym_load_u64(id, false));

		if (!member)
			continue;
		/* The earlier descriptors' samples came before, in the same ring. */
		if (!member->has_base)
			member->base = member->first->highest;
		member->has_base = true;
		store(total, ksym_load_u64(total, false) + member->base);
		store(id, member->header_id);
		member->first->highest =
			KSYM_MAX(member->first->highest, ksym_load_u64(total, false));
	}
}

/* False if the record is to be dropped. */
static bool fix_record(struct ksym_fixup *fixup, const struct ksym_perf_record *record,
		       bool *failed)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	const uint8_t *body = record->data + KSYM_PERF_RECORD_HEADER_SIZE;
	const uint8_t *id = is_sample ? body : record->data + record->size - sizeof(uint64_t);
	struct descriptor *descriptor = ksym_map_get(&fixup->by_id, ksym_load_u64(id, false));

	if (!descriptor)
		return true;
	if (fixup->drops_duplicates)
		return !is_duplicate(fixup, record, descriptor, failed);
	store(id, descriptor->header_id);
	if (record->type == PERF_RECORD_LOST)
		store(body, descriptor->header_id);
	if (is_sample && (descriptor->event->attr.sample_type & PERF_SAMPLE_READ))
		rename_totals(fixup, record, descriptor->event);
	return true;
}

void ksym_fixup_apply(struct ksym_fixup *fixup, struct ksym_buf *records, size_t start)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers exited_earlier = fixup->exited;
	struct ksym_perf_record record;
	size_t kept = start;

	fixup->exited = (struct ksym_numbers){ 0 };
	if (likely(!fixup->by_id.index.count))
		return;
	for (size_t at = start; ksym_next_record(records, &at, &record);) {
		if (fix_record(fixup, &record, &records->failed)) {
			memmove(records->data + kept, record.data, record.size);
			kept += record.size;
		}
	}
	records->len = kept;
	forget_threads(fixup, &exited_earlier);
}

void ksym_fixup_free(struct ksym_fixup *fixup)
{
	struct ksym_map *slots;

	ksym_map_for_each(slots, &fixup->threads.index) {
		ksym_map_free(slots);
		free(slots);
	}
	ksym_map_free(&fixup->threads);
	ksym_map_free(&fixup->by_id);
	ksym_vec_free(&fixup->exited);
	ksym_arena_free(&fixup->arena);
}
