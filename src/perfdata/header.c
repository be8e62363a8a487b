// SPDX-License-Identifier: MIT
#include "perfdata/header.h"

#include <inttypes.h>

#include "perfdata/event_name.h"
#include "perfdata/piece.h"

enum {
	EVENT_UPDATE_NAME = 2,
	ID_INDEX_ENTRY_SIZE = 32, /* id, index, cpu, tid */
	ID_INDEX_CPU = 16,
	ID_INDEX_GUEST_SIZE = 16, /* the VMM's pid, vcpu */
};

struct ksym_error *ksym_perf_header_check_room(const struct ksym_perf_header *header, uint64_t size)
{
	if (ksym_add_saturated(header->arena.total, size) > KSYM_PERF_MAX_HEADER_SIZE)
		return ksym_error_coded(EFBIG, "its header is larger than the limit of %d MiB",
					KSYM_PERF_MAX_HEADER_SIZE >> 20);
	return NULL;
}

static struct ksym_error *count_ids(struct ksym_perf_header *header, size_t count)
{
	if (count > KSYM_PERF_MAX_IDS - header->id_count)
		return ksym_error_coded(EFBIG, "it has more event ids than the limit of %d",
					KSYM_PERF_MAX_IDS);
	header->id_count += count;
	return NULL;
}

struct ksym_error *ksym_perf_header_add_ids(struct ksym_perf_header *header,
					    struct ksym_perf_event *event, struct ksym_bytes ids)
{
	KSYM_TRY(count_ids(header, ids.size / 8));
	for (size_t i = 0; i < ids.size / 8; i++) {
		uint64_t id = ksym_load_u64(ids.data + 8 * i, header->swap);

		KSYM_TRY_ALLOC(ksym_vec_push(&event->ids, id));
		KSYM_TRY_ALLOC(ksym_map_put(&header->events_by_id, id, event));
		header->id_slots[id % ARRAY_SIZE(header->id_slots)] =
			(struct ksym_perf_id_slot){ id, event };
	}
	return NULL;
}

static const char *default_name(struct ksym_perf_header *header, const struct perf_event_attr *attr)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	ksym_perf_event_name(attr, &name);
	return name.failed ? NULL : ksym_arena_strndup(&header->arena, name.data, name.len);
}

struct ksym_error *ksym_perf_check_attr_size(uint64_t size)
{
	if (size < PERF_ATTR_SIZE_VER0)
		return ksym_error_new("the description of an event is damaged: it claims %" PRIu64
				      " bytes",
				      size);
	if (size > KSYM_PERF_MAX_ATTR_SIZE)
		return ksym_error_coded(
			EFBIG, "the description of an event is larger than the limit of %d bytes",
			KSYM_PERF_MAX_ATTR_SIZE);
	return NULL;
}

struct ksym_error *ksym_perf_header_add_event(struct ksym_perf_header *header,
					      struct ksym_bytes attr, struct ksym_bytes ids)
{
	struct ksym_perf_event *event;

	if (header->events.len == KSYM_PERF_MAX_EVENTS)
		return ksym_error_coded(EFBIG, "it has more events than the limit of %d",
					KSYM_PERF_MAX_EVENTS);
	event = ksym_arena_alloc(&header->arena, sizeof(*event));
	attr.data = ksym_arena_copy(&header->arena, attr.data, attr.size);
	KSYM_TRY_ALLOC(event && attr.data);

	event->stored_attr = attr;
	memcpy(&event->attr, attr.data, KSYM_MIN(attr.size, sizeof(event->attr)));
	if (header->swap)
		ksym_perf_attr_to_host(&event->attr);
	event->index = event->leader = header->events.len;
	event->layout = ksym_perf_layout_of(&event->attr);
	event->has_branch_counters = event->attr.branch_sample_type & KSYM_PERF_BRANCH_COUNTERS;
	event->name = default_name(header, &event->attr);
	KSYM_TRY_ALLOC(event->name && ksym_vec_push(&header->events, event));

	if (event->attr.type == PERF_TYPE_TRACEPOINT) {
		event->same_tracepoint =
			ksym_map_get(&header->events_by_tracepoint, event->attr.config);
		KSYM_TRY_ALLOC(
			ksym_map_put(&header->events_by_tracepoint, event->attr.config, event));
	}
	return ksym_perf_header_add_ids(header, event, ids);
}

struct ksym_error *ksym_perf_header_name_event(struct ksym_perf_header *header,
					       struct ksym_perf_event *event, const char *name)
{
	const char *copy;

	if (!*name)
		return NULL;
	KSYM_TRY(ksym_perf_header_check_room(header, strlen(name)));
	copy = ksym_arena_strdup(&header->arena, name);
	KSYM_TRY_ALLOC(copy);
	event->name = copy;
	event->is_named = true;
	return NULL;
}

struct ksym_error *ksym_perf_header_name_tracepoint(struct ksym_perf_header *header, uint64_t id,
						    const char *name, size_t len)
{
	struct ksym_perf_event *event = ksym_map_get(&header->events_by_tracepoint, id);
	const char *copy;

	if (!event || event->is_named || !len)
		return NULL;
	KSYM_TRY(ksym_perf_header_check_room(header, len));
	copy = ksym_arena_strndup(&header->arena, name, len);
	KSYM_TRY_ALLOC(copy);
	for (; event && !event->is_named; event = event->same_tracepoint) {
		event->name = copy;
		event->is_named = true;
	}
	return NULL;
}

static struct ksym_error *take_attr(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint32_t size = in->left >= 8 ? ksym_load_u32(in->at + 4, in->swap) : 0;
	struct ksym_bytes attr = { .size = size ? size : PERF_ATTR_SIZE_VER0 };

	KSYM_TRY(ksym_perf_check_attr_size(attr.size));
	attr.data = ksym_cursor_take(in, attr.size);
	if (in->failed)
		return ksym_error_new("the description of event %zu is damaged",
				      header->events.len);
	return ksym_perf_header_add_event(header, attr, (struct ksym_bytes){ in->at, in->left });
}

static struct ksym_error *take_event_type(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint64_t id = ksym_cursor_u64(in);
	const char *name = (const char *)in->at;

	return ksym_perf_header_name_tracepoint(header, id, name, strnlen(name, in->left));
}

static struct ksym_error *take_event_update(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint64_t kind = ksym_cursor_u64(in);
	struct ksym_perf_event *event = ksym_map_get(&header->events_by_id, ksym_cursor_u64(in));

	if (kind != EVENT_UPDATE_NAME || !event)
		return NULL;
	return ksym_perf_header_name_event(header, event, ksym_cursor_string(in));
}

static struct ksym_error *take_cpu_of_id(struct ksym_perf_header *header, const uint8_t *entry)
{
	struct ksym_perf_event *event =
		ksym_map_get(&header->events_by_id, ksym_load_u64(entry, header->swap));
	uint64_t cpu = ksym_load_u64(entry + ID_INDEX_CPU, header->swap), key;

	/* -1 stands for any CPU. An event is on no more CPUs than it has ids. */
	if (!event || cpu > INT32_MAX || event->cpu_count >= event->ids.len)
		return NULL;
	key = (uint64_t)event->index << 32 | cpu;
	event->cpu_count += !ksym_map_get(&header->events_by_cpu, key);
	KSYM_TRY_ALLOC(ksym_map_put(&header->events_by_cpu, key, event));
	return NULL;
}

/* Its first array gives each id's CPU. The optional second tells which ids belong to a guest. */
static struct ksym_error *take_id_index(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint64_t count = ksym_cursor_u64(in);
	const uint8_t *ids = ksym_cursor_take_array(in, count, ID_INDEX_ENTRY_SIZE);
	const uint8_t *guests;

	for (size_t i = 0; i < count && !in->failed; i++)
		KSYM_TRY(take_cpu_of_id(header, ids + i * ID_INDEX_ENTRY_SIZE));
	guests = ksym_cursor_take_array(in, count, ID_INDEX_GUEST_SIZE);
	for (size_t i = 0; i < count && !in->failed; i++) {
		uint64_t id = ksym_load_u64(ids + i * ID_INDEX_ENTRY_SIZE, in->swap);
		int32_t pid = (int32_t)ksym_load_u64(guests + i * ID_INDEX_GUEST_SIZE, in->swap);
		int32_t *kept;

		if (pid <= 0)
			continue;
		KSYM_TRY(count_ids(header, 1));
		kept = ksym_arena_copy(&header->arena, &pid, sizeof(pid));
		KSYM_TRY_ALLOC(kept && ksym_map_put(&header->machines_by_id, id, kept));
	}
	return NULL;
}

static struct ksym_error *take_feature(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint64_t feature = ksym_cursor_u64(in);

	/* The list ends with an empty one, numbered just past those that its writer knew. */
	if (in->failed || feature >= KSYM_PERF_FEATURE_COUNT ||
	    (!in->left && feature != KSYM_PERF_FEATURE_BRANCH_STACK))
		return NULL;
	if (ksym_perf_has_feature(header, feature))
		return NULL;
	KSYM_TRY(ksym_perf_header_add_feature(header, feature,
					      (struct ksym_bytes){ in->at, in->left }));
	/* The programs come just before their BTF. */
	return feature == KSYM_PERF_FEATURE_BPF_BTF ? ksym_perf_header_read_bpf(header) : NULL;
}

struct ksym_error *ksym_perf_header_add_record(struct ksym_perf_header *header,
					       const struct ksym_perf_record *record)
{
	struct ksym_cursor in = ksym_perf_record_body(record, header->swap);

	switch (record->type) {
	case KSYM_PERF_RECORD_ATTR:
		return header->is_pipe ? take_attr(header, &in) : NULL;
	case KSYM_PERF_RECORD_EVENT_TYPE:
		return ksym_piece_is_part(record) ? NULL : take_event_type(header, &in);
	case KSYM_PERF_RECORD_BUILD_ID:
		return ksym_perf_header_add_build_id(header, record);
	case KSYM_PERF_RECORD_ID_INDEX:
		return take_id_index(header, &in);
	case KSYM_PERF_RECORD_EVENT_UPDATE:
		return take_event_update(header, &in);
	case KSYM_PERF_RECORD_FEATURE:
		return take_feature(header, &in);
	case KSYM_PERF_RECORD_TRACING_DATA:
		return ksym_simpleperf_holds_tracing_data(record, header->swap)
			       ? ksym_simpleperf_add_record(header, record)
			       : NULL;
	default:
		return ksym_simpleperf_add_record(header, record);
	}
}

void ksym_perf_header_free(struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events)
		ksym_vec_free(&(*event)->ids);
	ksym_vec_free(&header->events);
	ksym_map_free(&header->events_by_id);
	ksym_map_free(&header->events_by_tracepoint);
	ksym_map_free(&header->events_by_cpu);
	ksym_map_free(&header->machines_by_id);
	ksym_vec_free(&header->build_ids);
	ksym_vec_free(&header->bpf_functions);
	ksym_simpleperf_free(&header->simpleperf);
	ksym_arena_free(&header->arena);
}
