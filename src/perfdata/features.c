// SPDX-License-Identifier: MIT
/* The feature sections that matter to names. A damaged one gives what precedes the damage. */
#include "perfdata/compose.h"
#include "perfdata/record.h"
#include "perfdata/tracing.h"

enum {
	LONGEST_TRACEPOINT_PART = 255, /* both are names of directories */
};

struct ksym_error *ksym_perf_header_add_build_id(struct ksym_perf_header *header,
						 const struct ksym_perf_record *record)
{
	struct ksym_cursor in = ksym_perf_record_body(record, header->swap);
	int32_t pid = (int32_t)ksym_cursor_u32(&in);
	const uint8_t *bytes = ksym_cursor_take(&in, KSYM_PERF_BUILD_ID_FIELD_SIZE);
	const char *path = ksym_cursor_string(&in);
	size_t size = KSYM_BUILD_ID_MAX;
	struct ksym_perf_build_id entry;

	if (in.failed)
		return NULL;
	if (record->misc & KSYM_PERF_MISC_BUILD_ID_SIZE)
		size = KSYM_MIN(size, bytes[KSYM_BUILD_ID_MAX]);

	KSYM_TRY(ksym_perf_header_check_room(header, record->size));
	entry = (struct ksym_perf_build_id){
		.path = path,
		.id = ksym_build_id_make(bytes, size),
		.pid = pid,
		.cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
	};
	return ksym_perf_compose_build_id(header, &entry);
}

static struct ksym_error *take_build_ids(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	while (in->left >= KSYM_PERF_RECORD_HEADER_SIZE) {
		struct ksym_perf_record record = ksym_perf_record_at(in->at, in->swap);

		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		    !ksym_cursor_take(in, record.size))
			break;
		KSYM_TRY(ksym_perf_header_add_build_id(header, &record));
	}
	return NULL;
}

static struct ksym_error *take_event_names(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint32_t count = ksym_cursor_u32(in);
	uint32_t attr_size = ksym_cursor_u32(in);

	for (size_t i = 0; i < count && i < header->events.len; i++) {
		struct ksym_perf_event *event = header->events.at[i];
		struct ksym_cursor ids;
		uint64_t id_count;
		const char *name;

		ksym_cursor_take(in, attr_size);
		id_count = ksym_cursor_u32(in);
		name = ksym_perf_cursor_string(in);
		ids = ksym_cursor_split(in, 8 * id_count);
		if (in->failed)
			break;

		KSYM_TRY(ksym_perf_header_name_event(header, event, name));
		/* A pipe's own record for the event may have held only the first, or none. */
		ksym_cursor_take_array(&ids, event->ids.len, 8);
		KSYM_TRY(ksym_perf_header_add_ids(header, event,
						  (struct ksym_bytes){ ids.at, ids.left }));
	}
	return NULL;
}

static void form_group(struct ksym_perf_header *header, uint32_t leader, uint32_t end)
{
	bool has_branch_counters = false;

	for (uint32_t i = leader; i < end; i++)
		has_branch_counters |= header->events.at[i]->has_branch_counters;
	for (uint32_t i = leader; i < end; i++) {
		header->events.at[i]->leader = leader;
		header->events.at[i]->has_branch_counters = has_branch_counters;
	}
}

static void take_groups(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	uint64_t first_free = 0;

	for (uint32_t count = ksym_cursor_u32(in); count; count--) {
		const char *name = ksym_perf_cursor_string(in);
		uint64_t leader = ksym_cursor_u32(in);
		uint64_t end = leader + ksym_cursor_u32(in);

		if (in->failed || leader < first_free || end > header->events.len)
			break;
		if (end - leader > 1)
			header->events.at[leader]->group_name =
				ksym_streq(name, KSYM_PERF_ANONYMOUS_GROUP)
					? KSYM_PERF_ANONYMOUS_GROUP_SHOWN
					: name;
		form_group(header, leader, end);
		first_free = end;
	}
}

static struct ksym_error *take_tracepoint_names(struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_tracing_free) struct ksym_tracing tracing = { 0 };

	KSYM_TRY(ksym_tracing_parse(header->tracing_data, &tracing));
	ksym_vec_for_each(format, &tracing.formats) {
		char name[2 * LONGEST_TRACEPOINT_PART + 2];

		snprintf(name, sizeof(name), "%.*s:%.*s", LONGEST_TRACEPOINT_PART, format->system,
			 (int)KSYM_MIN(format->name.size, (size_t)LONGEST_TRACEPOINT_PART),
			 (const char *)format->name.data);
		KSYM_TRY(ksym_perf_header_name_tracepoint(header, format->id, name, strlen(name)));
	}
	return NULL;
}

static const char *optional_string(struct ksym_cursor *in)
{
	const char *text = ksym_perf_cursor_string(in);

	return *text ? text : NULL;
}

static struct ksym_error *take_feature(struct ksym_perf_header *header, unsigned int feature)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, feature);

	switch (feature) {
	case KSYM_PERF_FEATURE_TRACING_DATA:
		header->tracing_data = header->features[feature];
		return take_tracepoint_names(header);
	case KSYM_PERF_FEATURE_BUILD_ID:
		return take_build_ids(header, &in);
	case KSYM_PERF_FEATURE_EVENT_DESC:
		return take_event_names(header, &in);
	case KSYM_PERF_FEATURE_GROUP_DESC:
		take_groups(header, &in);
		break;
	case KSYM_PERF_FEATURE_HOSTNAME:
		header->hostname = optional_string(&in);
		break;
	case KSYM_PERF_FEATURE_OSRELEASE:
		header->release = optional_string(&in);
		break;
	case KSYM_PERF_FEATURE_ARCH:
		header->machine = optional_string(&in);
		break;
	case KSYM_PERF_FEATURE_SAMPLE_TIME:
		header->first_sample_time = ksym_cursor_u64(&in);
		header->last_sample_time = ksym_cursor_u64(&in);
		break;
	default:
		return ksym_simpleperf_add_feature(header, feature);
	}
	return NULL;
}

struct ksym_error *ksym_perf_header_add_feature(struct ksym_perf_header *header,
						unsigned int feature, struct ksym_bytes bytes)
{
	if (ksym_perf_has_feature(header, feature))
		return NULL;

	KSYM_TRY(ksym_perf_header_check_room(header, bytes.size));
	bytes.data = ksym_arena_copy(&header->arena, bytes.data, bytes.size);
	KSYM_TRY_ALLOC(bytes.data);
	header->features[feature] = bytes;
	return take_feature(header, feature);
}
