// SPDX-License-Identifier: MIT
#include "record/host_features.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "event/system.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"

enum {
	CLOCK_DATA_VERSION = 1
};

/* The value of the first line of /proc/cpuinfo that starts so; empty if there is none. */
static struct ksym_bytes cpuinfo_value(const char *cpuinfo, const char *label)
{
	const char *line = strstr(cpuinfo, label), *value = line ? strstr(line, ": ") : NULL;

	return value ? (struct ksym_bytes){ (const uint8_t *)value + 2, strcspn(value + 2, "\n") }
		     : (struct ksym_bytes){ 0 };
}

/* perf's commands choose tables by it: "GenuineIntel,6,85,7" on x86, and MIDR_EL1 on arm64. */
static struct ksym_error *compose_cpuid(struct ksym_perf_header *header, const char *cpuinfo)
{
	static const char *const labels[] = { "\nvendor_id", "\ncpu family", "\nmodel\t",
					      "\nstepping" };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf id = { 0 };
	struct ksym_sysfs_value midr;

	if (ksym_sysfs_value_read(&midr,
				  "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"))
		return ksym_perf_compose_string(header, KSYM_PERF_FEATURE_CPUID, midr.text);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		struct ksym_bytes value = cpuinfo_value(cpuinfo, labels[i]);

		if (!value.size)
			return NULL;
		ksym_buf_printf(&id, "%s%.*s", i ? "," : "", (int)value.size, value.data);
	}
	return ksym_perf_compose_string(header, KSYM_PERF_FEATURE_CPUID, ksym_buf_string(&id));
}

/* Only the start of the file is read: all of it is slow to generate on a large machine. */
static struct ksym_error *compose_processor(struct ksym_perf_header *header)
{
	static const char *const labels[] = { "\nmodel name", "\ncpu\t", "\ncpu model" };
	struct ksym_sysfs_value cpuinfo;

	if (!ksym_sysfs_value_read(&cpuinfo, "/proc/cpuinfo"))
		return NULL;
	KSYM_TRY(compose_cpuid(header, cpuinfo.text));
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		struct ksym_bytes value = cpuinfo_value(cpuinfo.text, labels[i]);
		char name[256];

		if (!value.size)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)value.size, value.data);
		return ksym_perf_compose_string(header, KSYM_PERF_FEATURE_CPUDESC, name);
	}
	return NULL;
}

struct ksym_error *ksym_describe_host(struct ksym_perf_header *header, int argc,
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
	KSYM_TRY(ksym_describe_topology(header));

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

struct ksym_error *ksym_describe_clock(struct ksym_perf_header *header, clockid_t clock)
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
