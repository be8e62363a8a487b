/* SPDX-License-Identifier: MIT */
/* Inline access to the few fields of a sample that a pass over all of them needs. */
#ifndef KSYM_PERFDATA_SAMPLE_INLINE_H
#define KSYM_PERFDATA_SAMPLE_INLINE_H

#include "perfdata/record.h"

/* Synthesized records have the id 0, and some old pipes list no ids: use the first event. */
static inline const struct ksym_perf_event *
ksym_perf_event_by_id(const struct ksym_perf_header *header, uint64_t id)
{
	const struct ksym_perf_id_slot *slot = &header->id_slots[id % ARRAY_SIZE(header->id_slots)];
	const struct ksym_perf_event *event =
		likely(slot->id == id) ? slot->event : ksym_map_get(&header->events_by_id, id);

	if (likely(event))
		return event;
	return !id || !header->events_by_id.index.count ? header->events.at[0] : NULL;
}

/* NULL unless the event is known, and the sample holds all of its fixed fields. */
static inline const struct ksym_perf_event *
ksym_perf_sample_event(const struct ksym_perf_header *header, const struct ksym_perf_record *record)
{
	const struct ksym_perf_event *event;

	if (unlikely(!header->events.len))
		return NULL;
	/* All events of a recording keep their id at one place. */
	event = header->events.at[0];
	if (header->events.len > 1 && event->layout.id) {
		if (unlikely(record->size < event->layout.id + 8))
			return NULL;
		event = ksym_perf_event_by_id(
			header, ksym_load_u64(record->data + event->layout.id, header->swap));
	}
	return likely(event && record->size >= event->layout.fixed_size) ? event : NULL;
}

/* A fixed field, by its place in the event's layout; 0 if it has none. */
static inline uint64_t ksym_perf_field(const uint8_t *sample, uint8_t place, bool swap)
{
	return place ? ksym_load_u64(sample + place, swap) : 0;
}

/* Only a sample's event (or NULL) and time (or 0). */
static inline const struct ksym_perf_event *
ksym_perf_sample_peek(const struct ksym_perf_header *header, const struct ksym_perf_record *record,
		      uint64_t *time)
{
	const struct ksym_perf_event *event = ksym_perf_sample_event(header, record);

	*time = event ? ksym_perf_field(record->data, event->layout.time, header->swap) : 0;
	return event;
}

/* Only the time of a well-formed record of a context switch; else 0. */
static inline uint64_t ksym_perf_switch_time(const struct ksym_perf_header *header,
					     const struct ksym_perf_record *record)
{
	size_t body = KSYM_PERF_RECORD_HEADER_SIZE + (record->type == PERF_RECORD_SWITCH ? 0 : 8);
	const uint8_t *end = record->data + record->size;
	const struct ksym_perf_event *event;
	uint64_t time;

	if ((record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE) ||
	    !header->events.len)
		return 0;
	event = header->events.at[0];
	if (header->events.len > 1 && event->layout.trailer_id &&
	    body + event->layout.trailer_id <= record->size)
		event = ksym_perf_event_by_id(
			header, ksym_load_u64(end - event->layout.trailer_id, header->swap));
	if (!event || !event->layout.trailer_time ||
	    body + event->layout.trailer_size > record->size)
		return 0;
	time = ksym_load_u64(end - event->layout.trailer_time, header->swap);
	return time == UINT64_MAX ? 0 : time;
}

/* The call chain of a sample of that event. False if the sample is malformed. */
static inline bool ksym_perf_sample_chain(const struct ksym_perf_header *header,
					  const struct ksym_perf_record *record,
					  const struct ksym_perf_event *event,
					  struct ksym_perf_words *out)
{
	size_t at = event->layout.fixed_size;
	uint64_t count;

	if (unlikely(event->layout.has_more)) {
		struct ksym_perf_sample sample;

		if (!ksym_perf_sample_decode(header, record, &sample))
			return false;
		*out = sample.callchain;
		return true;
	}
	*out = (struct ksym_perf_words){ .swap = header->swap };
	if (!(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		return true;
	if (unlikely(record->size < at + 8))
		return false;
	count = ksym_load_u64(record->data + at, header->swap);
	out->data = record->data + at + 8;
	out->count = (uint32_t)count;
	return count <= (record->size - at - 8) / 8;
}

#endif
