// SPDX-License-Identifier: MIT
/* The feature sections that tell of this machine's CPUs, caches and NUMA nodes, from sysfs. */
#include <sys/sysinfo.h>

#include "event/system.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "record/host_features.h"

#define CPU_DIR "/sys/devices/system/cpu/cpu%d/"
#define CACHE_FILE CPU_DIR "cache/index%d/%s"
#define NODE_DIR "/sys/devices/system/node/"

enum {
	CACHE_VERSION = 1
};

/* Each CPU of a set lists the whole set, which is taken from the first. */
static bool is_first_in(const char *list, int cpu)
{
	return strtol(list, NULL, 10) == cpu;
}

/* Appends a number of entries, and then the entries. */
static void put_counted(struct ksym_buf *section, uint32_t count, const struct ksym_buf *entries,
			bool swap)
{
	ksym_put_u32(section, count, swap);
	ksym_buf_put(section, entries->data, entries->len);
	section->failed |= entries->failed;
}

/* perf finds the end of the lists by taking each to be padded as it pads them. */
static void put_list(struct ksym_buf *out, const char *list, bool swap)
{
	size_t len = strlen(list), size = ksym_align_up(len + 1, 64);

	ksym_put_u32(out, size, swap);
	ksym_buf_put(out, list, len);
	ksym_buf_fill(out, 0, size - len);
}

/* Returns the number of distinct lists. */
static uint32_t put_siblings(struct ksym_buf *section, const char *file, int cpus, bool swap)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf lists = { 0 };
	struct ksym_sysfs_value list;
	uint32_t count = 0;

	for (int cpu = 0; cpu < cpus; cpu++) {
		if (ksym_sysfs_value_read(&list, CPU_DIR "topology/%s", cpu, file) &&
		    is_first_in(list.text, cpu)) {
			put_list(&lists, list.text, swap);
			count++;
		}
	}
	put_counted(section, count, &lists, swap);
	return count;
}

/* An offline CPU has no ids. */
static void put_id(struct ksym_buf *section, const char *file, int cpu, bool swap)
{
	int64_t id;

	ksym_put_u32(section, ksym_read_number(&id, CPU_DIR "topology/%s", cpu, file) ? id : -1,
		     swap);
}

static struct ksym_error *compose_cpus(struct ksym_perf_header *header, int cpus)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	size_t without_dies;

	if (!put_siblings(&section, "core_siblings_list", cpus, header->swap))
		return NULL;
	put_siblings(&section, "thread_siblings_list", cpus, header->swap);
	for (int cpu = 0; cpu < cpus; cpu++) {
		put_id(&section, "core_id", cpu, header->swap);
		put_id(&section, "physical_package_id", cpu, header->swap);
	}

	without_dies = section.len;
	if (!put_siblings(&section, "die_cpus_list", cpus, header->swap))
		section.len = without_dies;
	for (int cpu = 0; cpu < cpus && section.len > without_dies; cpu++)
		put_id(&section, "die_id", cpu, header->swap);
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CPU_TOPOLOGY, &section);
}

static void put_cache(struct ksym_buf *out, int cpu, int index, const char *sharers, bool swap)
{
	static const char *const numbers[] = { "level", "coherency_line_size", "number_of_sets",
					       "ways_of_associativity" };
	static const char *const texts[] = { "type", "size" };
	struct ksym_sysfs_value value;
	int64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		ksym_put_u32(out,
			     ksym_read_number(&number, CACHE_FILE, cpu, index, numbers[i]) ? number
											   : 0,
			     swap);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		ksym_perf_string_encode(
			ksym_sysfs_value_read(&value, CACHE_FILE, cpu, index, texts[i]) ? value.text
											: "",
			swap, out);
	ksym_perf_string_encode(sharers, swap, out);
}

static struct ksym_error *compose_caches(struct ksym_perf_header *header, int cpus)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf caches = { 0 };
	struct ksym_sysfs_value list;
	uint32_t count = 0;

	for (int cpu = 0; cpu < cpus; cpu++) {
		for (int index = 0;
		     ksym_sysfs_value_read(&list, CACHE_FILE, cpu, index, "shared_cpu_list");
		     index++) {
			if (!is_first_in(list.text, cpu))
				continue;
			put_cache(&caches, cpu, index, list.text, header->swap);
			count++;
		}
	}
	ksym_put_u32(&section, CACHE_VERSION, header->swap);
	put_counted(&section, count, &caches, header->swap);
	return count ? ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CACHE, &section) : NULL;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static struct ksym_error *compose_nodes(struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers nodes = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	struct ksym_sysfs_value list, memory;

	if (!ksym_sysfs_value_read(&list, NODE_DIR "online"))
		return NULL;
	KSYM_TRY(ksym_numbers_parse(&nodes, list.text));
	ksym_put_u32(&section, nodes.len, header->swap);
	ksym_vec_for_each(node, &nodes) {
		if (!ksym_sysfs_value_read(&list, NODE_DIR "node%d/cpulist", *node) ||
		    !ksym_sysfs_value_read(&memory, NODE_DIR "node%d/meminfo", *node))
			return NULL;
		ksym_put_u32(&section, *node, header->swap);
		ksym_put_u64(&section, number_after(memory.text, "MemTotal:"), header->swap);
		ksym_put_u64(&section, number_after(memory.text, "MemFree:"), header->swap);
		ksym_perf_string_encode(list.text, header->swap, &section);
	}
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY, &section);
}

struct ksym_error *ksym_describe_topology(struct ksym_perf_header *header)
{
	KSYM_TRY(compose_cpus(header, get_nprocs_conf()));
	KSYM_TRY(compose_caches(header, get_nprocs_conf()));
	return compose_nodes(header);
}
