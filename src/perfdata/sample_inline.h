/* SPDX-License-Identifier: MIT */
/* Inline access to the fields of samples and context switches, for a pass over all of them. */
#ifndef KSYM_PERFDATA_SAMPLE_INLINE_H
#define KSYM_PERFDATA_SAMPLE_INLINE_H

#include "perfdata/record.h"

/* The slow path of ksym_perf_event_by_id(). */
const struct ksym_perf_event *ksym_perf_search_event(const struct ksym_perf_header *header,
						     uint64_t id) __attribute__((pure));

/* Synthesized records have the id 0, and some old pipes list no ids: use the first event. */
static inline const struct ksym_perf_event *
ksym_perf_event_by_id(const struct ksym_perf_header *header, uint64_t id)
{
	const struct ksym_perf_id_slot *slot = &header->id_slots[id % ARRAY_SIZE(header->id_slots)];

	return likely(slot->id == id && slot->event) ? slot->event
						     : ksym_perf_search_event(header, id);
}

/* What tells a record's event. A loop makes one, which can then stay in registers. */
struct ksym_perf_event_finder {
	const struct ksym_perf_header *header;
	const struct ksym_perf_event *first; /* NULL if there is no event */
	size_t id, trailer_id; /* as in every event's layout; 0 if all records are the first's */
	bool swap;
};

/* `swap` is the header's. As a constant, it saves a test for each field. */
static inline struct ksym_perf_event_finder
ksym_perf_event_finder_of(const struct ksym_perf_header *header, bool swap)
{
	const struct ksym_perf_event *first = header->events.len ? header->events.at[0] : NULL;

	if (header->events.len <= 1)
		return (struct ksym_perf_event_finder){ header, first, .swap = swap };
	return (struct ksym_perf_event_finder){ header, first, first->layout.id,
						first->layout.trailer_id, swap };
}

/* NULL unless the event is known, and the sample holds all of its fixed fields. */
static KSYM_ALWAYS_INLINE const struct ksym_perf_event *
ksym_perf_sample_event(const struct ksym_perf_event_finder *finder,
		       const struct ksym_perf_record *record)
{
	const struct ksym_perf_event *event = finder->first;

	if (finder->id) {
		if (unlikely(record->size < finder->id + 8))
			return NULL;
		event = ksym_perf_event_by_id(
			finder->header, ksym_load_u64(record->data + finder->id, finder->swap));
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
	const struct ksym_perf_event_finder finder =
		ksym_perf_event_finder_of(header, header->swap);
	const struct ksym_perf_event *event = ksym_perf_sample_event(&finder, record);

	*time = event ? ksym_perf_field(record->data, event->layout.time, header->swap) : 0;
	return event;
}

/*
 * What checking a tracepoint's sample or a switch has found, so that another thread can decode it
 * without any check. Only for records in the host's byte order, and with no guest merged in.
 */
struct ksym_perf_checked {
	uint16_t event; /* its index */
	uint16_t depth; /* of a sample's call chain */
	/* A sample's raw data; or, with a `raw_size` of 0, the size of a switch. 0: not checked. */
	uint16_t place, raw_size;
};

_Static_assert(KSYM_PERF_MAX_EVENTS <= UINT16_MAX + 1, "an event's index has 16 bits");

/* For a sample of that event. Only a well-formed one whose layout `is_tracepoint` passes. */
static KSYM_ALWAYS_INLINE struct ksym_perf_checked
ksym_perf_tracepoint_check(const struct ksym_perf_event *event,
			   const struct ksym_perf_record *record)
{
	size_t size = record->size, at = event->layout.fixed_size, depth = 0, raw_size;

	if (!event->layout.is_tracepoint)
		return (struct ksym_perf_checked){ 0 };
	if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
		if (unlikely(at + 8 > size || ksym_load_u64(record->data + at, false) > UINT16_MAX))
			return (struct ksym_perf_checked){ 0 };
		depth = ksym_load_u64(record->data + at, false);
		at += 8 + 8 * depth;
	}
	at += sizeof(uint32_t);
	if (unlikely(at > size))
		return (struct ksym_perf_checked){ 0 };
	raw_size = ksym_load_u32(record->data + at - sizeof(uint32_t), false);
	if (unlikely(!raw_size || raw_size > size - at))
		return (struct ksym_perf_checked){ 0 };
	return (struct ksym_perf_checked){ (uint16_t)event->index, (uint16_t)depth, (uint16_t)at,
					   (uint16_t)raw_size };
}

/* As ksym_perf_sample_decode(), but the fields that the layout lacks are left as they are. */
static KSYM_ALWAYS_INLINE void ksym_perf_tracepoint_decode(const struct ksym_perf_event *event,
							   const uint8_t *data,
							   const struct ksym_perf_checked *checked,
							   struct ksym_perf_sample *out)
{
	/* The address, the thread and the time are adjacent, and so are the CPU and the period. */
	const uint8_t *ip = data + event->layout.ip, *cpu = data + event->layout.cpu;

	out->event = event;
	out->misc = ksym_perf_record_at(data, false).misc;
	out->id = ksym_perf_field(data, event->layout.id, false);
	out->ip = ksym_load_u64(ip, false);
	out->pid = (int32_t)ksym_load_u32(ip + 8, false);
	out->tid = (int32_t)ksym_load_u32(ip + 12, false);
	out->time = ksym_load_u64(ip + 16, false);
	out->cpu = (int32_t)ksym_load_u32(cpu, false);
	out->period = ksym_load_u64(cpu + 8, false);
	out->callchain.data = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? cpu + 24 : NULL;
	out->callchain.count = checked->depth;
	out->raw = (struct ksym_bytes){ data + checked->place, checked->raw_size };
}

/* The event of a well-formed record of a context switch, if that has a time field; else NULL. */
static KSYM_ALWAYS_INLINE const struct ksym_perf_event *
ksym_perf_switch_event(const struct ksym_perf_event_finder *finder,
		       const struct ksym_perf_record *record)
{
	size_t body = KSYM_PERF_RECORD_HEADER_SIZE + (record->type == PERF_RECORD_SWITCH ? 0 : 8);
	const struct ksym_perf_event *event = finder->first;

	if (!ksym_perf_is_switch(record->type))
		return NULL;
	if (finder->trailer_id && likely(body + finder->trailer_id <= record->size))
		event = ksym_perf_event_by_id(
			finder->header,
			ksym_load_u64(record->data + record->size - finder->trailer_id,
				      finder->swap));
	return likely(event && event->layout.trailer_time &&
		      body + event->layout.trailer_size <= record->size)
		       ? event
		       : NULL;
}

/* For a switch of that event; 0 if it has none. */
static inline uint64_t ksym_perf_switch_time(const struct ksym_perf_event *event,
					     const struct ksym_perf_record *record, bool swap)
{
	uint64_t time =
		ksym_load_u64(record->data + record->size - event->layout.trailer_time, swap);

	return time == UINT64_MAX ? 0 : time;
}

/* Reads the sample id that ends at `end`. The fields that it lacks are left as they are. */
static KSYM_ALWAYS_INLINE void ksym_perf_trailer_decode(const struct ksym_perf_layout *layout,
							const uint8_t *end, bool swap,
							struct ksym_perf_sideband *out)
{
	size_t tid = layout->trailer_tid, time = layout->trailer_time, cpu = layout->trailer_cpu;

	if (likely(tid)) {
		out->id_pid = (int32_t)ksym_load_u32(end - tid, swap);
		out->id_tid = (int32_t)ksym_load_u32(end - tid + 4, swap);
	}
	if (likely(time && ksym_load_u64(end - time, swap) != UINT64_MAX))
		out->time = ksym_load_u64(end - time, swap);
	if (likely(cpu))
		out->cpu = (int32_t)ksym_load_u32(end - cpu, swap);
}

/* As ksym_perf_sideband_decode(), but of the union it sets only `other`. */
static KSYM_ALWAYS_INLINE void ksym_perf_switch_decode(const struct ksym_perf_event *event,
						       const uint8_t *data,
						       const struct ksym_perf_checked *checked,
						       struct ksym_perf_sideband *out)
{
	const struct ksym_perf_record record = ksym_perf_record_at(data, false);
	const uint8_t *body = data + KSYM_PERF_RECORD_HEADER_SIZE;
	bool is_wide = record.type == PERF_RECORD_SWITCH_CPU_WIDE;

	out->type = is_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH;
	out->misc = record.misc;
	out->event = event;
	out->time = 0;
	out->id_pid = out->id_tid = out->cpu = -1;
	out->other.pid = is_wide ? (int32_t)ksym_load_u32(body, false) : 0;
	out->other.tid = is_wide ? (int32_t)ksym_load_u32(body + 4, false) : 0;
	ksym_perf_trailer_decode(&event->layout, data + checked->place, false, out);
	out->pid = out->id_pid;
	out->tid = out->id_tid;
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
