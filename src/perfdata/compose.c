// SPDX-License-Identifier: MIT
#include "perfdata/compose.h"

#include "perfdata/encode.h"

enum {
	WRITTEN_ATTR_SIZE = 128, /* perf 6.1 refuses a longer one */
};

struct ksym_error *ksym_perf_compose_event(struct ksym_perf_header *header,
					   const struct perf_event_attr *attr, const char *name,
					   uint32_t leader, const uint64_t *ids, size_t id_count)
{
	struct perf_event_attr stored = *attr;
	struct ksym_perf_event *event;

	stored.size = KSYM_MIN(sizeof(stored), (size_t)WRITTEN_ATTR_SIZE);
	KSYM_TRY(ksym_perf_header_add_event(
		header, (struct ksym_bytes){ (uint8_t *)&stored, stored.size },
		(struct ksym_bytes){ (const uint8_t *)ids, 8 * id_count }));
	event = *ksym_vec_last(&header->events);
	if (leader < event->index) {
		event->leader = leader;
		header->events.at[leader]->group_name = KSYM_PERF_ANONYMOUS_GROUP_SHOWN;
	}
	return ksym_perf_header_name_event(header, event, name);
}

void ksym_perf_compose_attr(const struct ksym_perf_header *header, struct ksym_perf_event *event,
			    struct perf_event_attr attr)
{
	event->attr = attr;
	event->layout = ksym_perf_layout_of(&attr);
	if (header->swap)
		ksym_perf_attr_from_host(&attr);
	memcpy((uint8_t *)event->stored_attr.data, &attr,
	       KSYM_MIN(event->stored_attr.size, sizeof(attr)));
}

struct ksym_error *ksym_perf_compose_section(struct ksym_perf_header *header, unsigned int feature,
					     struct ksym_buf *section)
{
	struct ksym_bytes bytes = { (const uint8_t *)(section->data ?: ""), section->len };

	KSYM_TRY_ALLOC(!section->failed);
	section->len = 0;
	return ksym_perf_header_add_feature(header, feature, bytes);
}

struct ksym_error *ksym_perf_compose_string(struct ksym_perf_header *header, unsigned int feature,
					    const char *text)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };

	ksym_perf_string_encode(text, header->swap, &section);
	return ksym_perf_compose_section(header, feature, &section);
}

struct ksym_error *ksym_perf_compose_build_id(struct ksym_perf_header *header,
					      const struct ksym_perf_build_id *entry)
{
	struct ksym_perf_build_id *copy = ksym_arena_copy(&header->arena, entry, sizeof(*entry));

	KSYM_TRY_ALLOC(copy);
	copy->path = ksym_arena_strdup(&header->arena, entry->path);
	KSYM_TRY_ALLOC(copy->path && ksym_vec_push(&header->build_ids, copy));
	return NULL;
}

/* Newer fields that are all unused would only keep older readers out. */
static struct ksym_bytes without_unused_fields(struct ksym_bytes attr)
{
	for (size_t i = WRITTEN_ATTR_SIZE; i < attr.size; i++) {
		if (attr.data[i])
			return attr;
	}
	return (struct ksym_bytes){ attr.data, KSYM_MIN(attr.size, (size_t)WRITTEN_ATTR_SIZE) };
}

static struct ksym_error *copy_event(struct ksym_perf_header *header,
				     const struct ksym_perf_event *from)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf ids = { 0 };

	ksym_perf_ids_encode(from, SIZE_MAX, header->swap, &ids);
	KSYM_TRY_ALLOC(!ids.failed);
	KSYM_TRY(ksym_perf_header_add_event(header, without_unused_fields(from->stored_attr),
					    (struct ksym_bytes){ (uint8_t *)ids.data, ids.len }));
	return ksym_perf_header_name_event(header, *ksym_vec_last(&header->events), from->name);
}

/* False for features that are encoded from the header's fields, or describe the file's layout. */
static bool is_copied(unsigned int feature)
{
	return feature != KSYM_PERF_FEATURE_BUILD_ID && feature != KSYM_PERF_FEATURE_EVENT_DESC &&
	       feature != KSYM_PERF_FEATURE_AUXTRACE && feature != KSYM_PERF_FEATURE_DIR_FORMAT &&
	       feature != KSYM_PERF_FEATURE_COMPRESSED;
}

struct ksym_error *ksym_perf_compose_copy(struct ksym_perf_header *header,
					  const struct ksym_perf_header *from)
{
	header->swap = from->swap;
	ksym_vec_for_each(event, &from->events)
		KSYM_TRY(copy_event(header, *event));
	ksym_vec_for_each(entry, &from->build_ids)
		KSYM_TRY(ksym_perf_compose_build_id(header, *entry));
	for (unsigned int feature = 0; feature < KSYM_PERF_FEATURE_COUNT; feature++) {
		if (ksym_perf_has_feature(from, feature) && is_copied(feature))
			KSYM_TRY(ksym_perf_header_add_feature(header, feature,
							      from->features[feature]));
	}
	return NULL;
}

static void put_events(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	size_t attr_size = ksym_perf_stored_attr_size(header);

	ksym_put_u32(out, header->events.len, header->swap);
	ksym_put_u32(out, attr_size, header->swap);
	ksym_vec_for_each(event, &header->events) {
		ksym_perf_attr_encode(*event, attr_size, header->swap, out);
		ksym_put_u32(out, (*event)->ids.len, header->swap);
		ksym_perf_string_encode((*event)->name, header->swap, out);
		ksym_perf_ids_encode(*event, SIZE_MAX, header->swap, out);
	}
}

static bool put_groups(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	uint32_t groups = 0;

	ksym_vec_for_each(event, &header->events)
		groups += !!(*event)->group_name;
	if (!groups)
		return false;

	ksym_put_u32(out, groups, header->swap);
	for (size_t leader = 0; leader < header->events.len; leader++) {
		const char *name = header->events.at[leader]->group_name;
		size_t end = leader + 1;

		if (!name)
			continue;
		while (end < header->events.len && header->events.at[end]->leader == leader)
			end++;
		ksym_perf_string_encode(ksym_streq(name, KSYM_PERF_ANONYMOUS_GROUP_SHOWN)
						? KSYM_PERF_ANONYMOUS_GROUP
						: name,
					header->swap, out);
		ksym_put_u32(out, leader, header->swap);
		ksym_put_u32(out, end - leader, header->swap);
	}
	return true;
}

bool ksym_perf_feature_encode(const struct ksym_perf_header *header, unsigned int feature,
			      struct ksym_buf *out)
{
	switch (feature) {
	case KSYM_PERF_FEATURE_BUILD_ID:
		ksym_vec_for_each(entry, &header->build_ids)
			ksym_perf_build_id_encode(*entry, header->swap, out);
		return header->build_ids.len;
	case KSYM_PERF_FEATURE_EVENT_DESC:
		put_events(header, out);
		return true;
	case KSYM_PERF_FEATURE_GROUP_DESC:
		return put_groups(header, out);
	case KSYM_PERF_FEATURE_SAMPLE_TIME:
		if (!header->last_sample_time)
			return false;
		ksym_put_u64(out, header->first_sample_time, header->swap);
		ksym_put_u64(out, header->last_sample_time, header->swap);
		return true;
	default:
		ksym_buf_put(out, header->features[feature].data, header->features[feature].size);
		return ksym_perf_has_feature(header, feature);
	}
}
