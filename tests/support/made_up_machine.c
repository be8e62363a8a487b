// SPDX-License-Identifier: MIT
#include "support/made_up_machine.h"

#include "support/check.h"

void made_up_file(bool hybrid, const char *path, const char *text)
{
	char name[256];

	snprintf(name, sizeof(name), "%s/%s", hybrid ? "hybrid" : "plain", path);
	scratch_file(name, text, strlen(text));
}

static void pmu_file(bool hybrid, const char *pmu, const char *file, const char *text)
{
	char path[200];

	snprintf(path, sizeof(path), "sys/bus/event_source/devices/%s/%s", pmu, file);
	made_up_file(hybrid, path, text);
}

static void add_pmu(bool hybrid, const char *pmu, const char *type)
{
	pmu_file(hybrid, pmu, "type", type);
	pmu_file(hybrid, pmu, "format/event", "config:0-7,32-35\n");
	pmu_file(hybrid, pmu, "format/umask", "config:8-15\n");
	pmu_file(hybrid, pmu, "format/inv", "config:23\n");
	pmu_file(hybrid, pmu, "format/ldlat", "config1:0-15\n");
	pmu_file(hybrid, pmu, "format/future", "config3:0-7\n");
}

static void add_pmus(bool hybrid)
{
	const char *big = hybrid ? "cpu_core" : "cpu";

	add_pmu(hybrid, big, "4\n");
	pmu_file(hybrid, big, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
	pmu_file(hybrid, big, "events/per-core", "event=0x11,umask=?\n");
	if (hybrid) {
		pmu_file(hybrid, big, "cpus", "0-1\n");
		add_pmu(hybrid, "cpu_atom", "10\n");
		pmu_file(hybrid, "cpu_atom", "cpus", "2-3\n");
		pmu_file(hybrid, "cpu_atom", "events/mem-loads", "event=0xd0,umask=0x5\n");
	}
	add_pmu(hybrid, "uncore_imc_0", "20\n");
	add_pmu(hybrid, "uncore_imc_1", "21\n");
	pmu_file(hybrid, "uncore_imc_0", "cpumask", "0\n");
	pmu_file(hybrid, "uncore_imc_0", "events/reads", "event=0x4\n");
	pmu_file(hybrid, "uncore_imc_0", "events/reads.unit", "MiB\n");
}

struct ksym_system made_up_machine(bool hybrid)
{
	static const char *const files[][2] = {
		{ "sys/devices/system/cpu/online", "0-3\n" },
		{ "proc/sys/kernel/perf_event_max_sample_rate", "10000\n" },
		{ "proc/sys/kernel/perf_event_paranoid", "2\n" },
		{ "tracing/events/header_page", "page\n" },
		{ "tracing/events/header_event", "event\n" },
		{ "tracing/events/sched/enable", "0\n" },
		{ "tracing/events/sched/sched_switch/id", "316\n" },
		{ "tracing/events/sched/sched_switch/format",
		  "name: sched_switch\nID: 316\nformat:\n"
		  "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n" },
		{ "tracing/events/sched/sched_waking/id", "319\n" },
		{ "tracing/events/irq/softirq_entry/id", "140\n" },
		{ "tracing/events/irq/softirq_entry/format", "name: softirq_entry\nID: 140\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		made_up_file(hybrid, files[i][0], files[i][1]);
	add_pmus(hybrid);
	return (struct ksym_system){ scratch_path(hybrid ? "hybrid/sys" : "plain/sys"),
				     scratch_path(hybrid ? "hybrid/proc" : "plain/proc"),
				     scratch_path(hybrid ? "hybrid/tracing" : "plain/tracing") };
}
