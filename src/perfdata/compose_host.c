// SPDX-License-Identifier: MIT
/* The feature sections that describe this machine. */
#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"

enum {
	CLOCK_DATA_VERSION = 1
};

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
	ksym_perf_string_encode(cpus, swap, out);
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
	return count ? ksym_perf_compose_section(header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY, &section)
		     : NULL;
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
	KSYM_TRY(ksym_perf_compose_section(header, KSYM_PERF_FEATURE_NRCPUS, &section));

	ksym_put_u64(&section, (uint64_t)memory.totalram * memory.mem_unit / 1024, header->swap);
	KSYM_TRY(ksym_perf_compose_section(header, KSYM_PERF_FEATURE_TOTAL_MEM, &section));

	ksym_put_u32(&section, argc, header->swap);
	for (int i = 0; i < argc; i++)
		ksym_perf_string_encode(argv[i], header->swap, &section);
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CMDLINE, &section);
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
	KSYM_TRY(ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CLOCKID, &section));

	ksym_put_u32(&section, CLOCK_DATA_VERSION, header->swap);
	ksym_put_u32(&section, clock, header->swap);
	ksym_put_u64(&section, nanoseconds(of_day), header->swap);
	ksym_put_u64(&section, nanoseconds(reading), header->swap);
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CLOCK_DATA, &section);
}
