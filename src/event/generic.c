// SPDX-License-Identifier: MIT
#include "event/generic.h"

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct ksym_generic_event plain_events[] = {
	{ "cpu-cycles", "cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", NULL, SOFTWARE(DUMMY) },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT) },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES) },
};

static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "L1-dcache", [PERF_COUNT_HW_CACHE_L1I] = "L1-icache",
	[PERF_COUNT_HW_CACHE_LL] = "LLC",	 [PERF_COUNT_HW_CACHE_DTLB] = "dTLB",
	[PERF_COUNT_HW_CACHE_ITLB] = "iTLB",	 [PERF_COUNT_HW_CACHE_BPU] = "branch",
	[PERF_COUNT_HW_CACHE_NODE] = "node",
};

/* Two for each operation, in the kernel's order: its accesses, then its misses. */
static const char *const outcomes[] = {
	"loads", "load-misses", "stores", "store-misses", "prefetches", "prefetch-misses",
};

bool ksym_generic_event_next(size_t *cursor, struct ksym_generic_event *out)
{
	size_t index = (*cursor)++, cache, outcome;

	if (index < ARRAY_SIZE(plain_events)) {
		*out = plain_events[index];
		return true;
	}

	cache = (index - ARRAY_SIZE(plain_events)) / ARRAY_SIZE(outcomes);
	outcome = (index - ARRAY_SIZE(plain_events)) % ARRAY_SIZE(outcomes);
	if (cache >= ARRAY_SIZE(caches))
		return false;
	*out = (struct ksym_generic_event){
		.type = PERF_TYPE_HW_CACHE,
		.config = cache | (outcome / 2) << 8 | (outcome % 2) << 16,
	};
	snprintf(out->name, sizeof(out->name), "%s-%s", caches[cache], outcomes[outcome]);
	return true;
}

bool ksym_generic_event_find(const char *name, struct ksym_generic_event *out)
{
	for (size_t cursor = 0; ksym_generic_event_next(&cursor, out);) {
		if (strcasecmp(name, out->name) == 0 ||
		    (out->alias && strcasecmp(name, out->alias) == 0))
			return true;
	}
	return false;
}
