// SPDX-License-Identifier: MIT
#include "perfdata/compose.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "perfdata/encode.h"

enum {
	WRITTEN_ATTR_SIZE = 128, /* perf 6.1 refuses a longer one */
	CLOCK_DATA_VERSION = 1,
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

static void put_string(struct ksym_buf *out, const char *text, bool swap)
{
	size_t len = strlen(text), size = ksym_align_up(len + 1, 8);

	ksym_put_u32(out, size, swap);
	ksym_buf_put(out, text, len);
	ksym_buf_fill(out, 0, size - len);
}

/* Empties `section` for the next one. */
static struct ksym_error *add_section(struct ksym_perf_header *header, unsigned int feature,
				      struct ksym_buf *section)
{
	struct ksym_bytes bytes = { (uint8_t *)section->data, section->len };

	KSYM_TRY_ALLOC(!section->failed);
	section->len = 0;
	return ksym_perf_header_add_feature(header, feature, bytes);
}

struct ksym_error *ksym_perf_compose_string(struct ksym_perf_header *header, unsigned int feature,
					    const char *text)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };

	put_string(&section, text, header->swap);
	return add_section(header, feature, &section);
}

/* Only the first processor's lines are read: the whole file is slow to make on a large machine. */
static struct ksym_error *compose_processor(struct ksym_perf_header *header)
{
	static const char *const labels[] = { "\nmodel name", "\ncpu\t", "\ncpu model" };
	KSYM_AUTO(ksym_closep) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	char text[512] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		char *line = strstr(text, labels[i]);
		char *value = line ? strstr(line, ": ") : NULL;

		if (value) {
			value[strcspn(value, "\n")] = '\0';
			return ksym_perf_compose_string(header, KSYM_PERF_FEATURE_CPUDESC,
							value + 2);
		}
	}
	return NULL;
}

/* Gives false for a node that is not there. Its amounts of memory are left as zero. */
static bool put_node(struct ksym_buf *out, unsigned int node, bool swap)
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	char path[64], cpus[4096] = "";

	snprintf(path, sizeof(path), "/sys/devices/system/node/node%u/cpulist", node);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, cpus, sizeof(cpus) - 1) < 0)
		return false;
	cpus[strcspn(cpus, "\n")] = '\0';
	ksym_put_u32(out, node, swap);
	ksym_buf_fill(out, 0, 2 * sizeof(uint64_t));
	put_string(out, cpus, swap);
	return true;
}

/* Which CPUs lie in which NUMA node. */
static struct ksym_error *compose_nodes(struct ksym_perf_header *header)
{
	KSYM_AUTO(closedirp) DIR *listing = opendir("/sys/devices/system/node");
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	const struct dirent *entry;
	uint32_t count = 0;

	ksym_put_u32(&section, 0, header->swap);
	while (listing && (entry = readdir(listing))) {
		if (ksym_starts_with(entry->d_name, "node"))
			count += put_node(&section,
					  strtoul(entry->d_name + strlen("node"), NULL, 10),
					  header->swap);
	}
	KSYM_TRY_ALLOC(!section.failed);
	count = ksym_load_u32(&count, header->swap);
	memcpy(section.data, &count, sizeof(count));
	return count ? add_section(header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY, &section) : NULL;
}

struct ksym_error *ksym_perf_compose_host(struct ksym_perf_header *header, int argc,
					  const char *const *argv)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	struct utsname names;
	struct sysinfo memory;

	if (uname(&names) || sysinfo(&memory))
		return ksym_error_os(errno, "cannot describe this machine");
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_HOSTNAME, names.nodename));
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_OSRELEASE, names.release));
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_VERSION, "ksym " KSYM_VERSION));
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_ARCH, names.machine));
	KSYM_TRY(compose_processor(header));
	KSYM_TRY(compose_nodes(header));

	ksym_put_u32(&section, get_nprocs_conf(), header->swap);
	ksym_put_u32(&section, get_nprocs(), header->swap);
	KSYM_TRY(add_section(header, KSYM_PERF_FEATURE_NRCPUS, &section));

	ksym_put_u64(&section, (uint64_t)memory.totalram * memory.mem_unit / 1024, header->swap);
	KSYM_TRY(add_section(header, KSYM_PERF_FEATURE_TOTAL_MEM, &section));

	ksym_put_u32(&section, argc, header->swap);
	for (int i = 0; i < argc; i++)
		put_string(&section, argv[i], header->swap);
	return add_section(header, KSYM_PERF_FEATURE_CMDLINE, &section);
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * KSYM_NSEC_PER_SEC + (uint64_t)time.tv_nsec;
}

struct ksym_error *ksym_perf_compose_clock(struct ksym_perf_header *header, clockid_t clock)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	struct timespec resolution, of_day, reading;

	if (clock_getres(clock, &resolution) || clock_gettime(CLOCK_REALTIME, &of_day) ||
	    clock_gettime(clock, &reading))
		return ksym_error_os(errno, "cannot read clock %d", (int)clock);
	ksym_put_u64(&section, nanoseconds(resolution), header->swap);
	KSYM_TRY(add_section(header, KSYM_PERF_FEATURE_CLOCKID, &section));

	ksym_put_u32(&section, CLOCK_DATA_VERSION, header->swap);
	ksym_put_u32(&section, clock, header->swap);
	ksym_put_u64(&section, nanoseconds(of_day), header->swap);
	ksym_put_u64(&section, nanoseconds(reading), header->swap);
	return add_section(header, KSYM_PERF_FEATURE_CLOCK_DATA, &section);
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

/* Those that are made anew from the header's fields, or would be false of another file. */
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
		put_string(out, (*event)->name, header->swap);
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
		put_string(out,
			   ksym_streq(name, KSYM_PERF_ANONYMOUS_GROUP_SHOWN)
				   ? KSYM_PERF_ANONYMOUS_GROUP
				   : name,
			   header->swap);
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
