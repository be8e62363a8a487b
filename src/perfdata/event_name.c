// SPDX-License-Identifier: MIT
#include "perfdata/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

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

static void put_generic_name(uint32_t type, uint64_t config, const char *otherwise,
			     struct ksym_buf *out)
{
	struct ksym_generic_event event;

	for (size_t cursor = 0; ksym_generic_event_next(&cursor, &event);) {
		/* For these two, perf prints the alias. */
		bool by_alias =
			type == PERF_TYPE_HARDWARE && (config == PERF_COUNT_HW_CPU_CYCLES ||
						       config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

		if (event.type == type && event.config == config) {
			ksym_buf_puts(out, by_alias ? event.alias : event.name);
			return;
		}
	}
	ksym_buf_puts(out, otherwise);
}

/* Letters name what is counted, and appear only where that differs from perf's default. */
static void put_modifiers(const struct perf_event_attr *attr, struct ksym_buf *out)
{
	bool by_level = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	bool by_side = attr->exclude_host || attr->exclude_guest == (by_level || attr->precise_ip);
	char letters[16];

	snprintf(letters, sizeof(letters), "%s%s%s%.*s%s%s",
		 by_level && !attr->exclude_kernel ? "k" : "",
		 by_level && !attr->exclude_user ? "u" : "",
		 by_level && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
		 by_side && !attr->exclude_host ? "H" : "",
		 by_side && !attr->exclude_guest ? "G" : "");
	if (*letters)
		ksym_buf_printf(out, ":%s", letters);
}

void ksym_perf_event_name(const struct perf_event_attr *attr, struct ksym_buf *out)
{
	uint32_t counter = attr->config; /* the upper half picks a PMU on hybrid machines */

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		put_generic_name(attr->type, counter, "unknown-hardware", out);
		break;
	case PERF_TYPE_SOFTWARE:
		put_generic_name(attr->type, counter, "unknown-software", out);
		break;
	case PERF_TYPE_HW_CACHE:
		put_generic_name(attr->type, counter & 0xffffff, "invalid-cache", out);
		break;
	case PERF_TYPE_RAW:
		ksym_buf_printf(out, "raw 0x%" PRIx64, (uint64_t)attr->config);
		break;
	case PERF_TYPE_BREAKPOINT:
		ksym_buf_printf(out, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
				attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
				attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
				attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		ksym_buf_puts(out, "unknown tracepoint");
		return;
	default:
		ksym_buf_printf(out, "unknown attr type: %u", attr->type);
		return;
	}
	put_modifiers(attr, out);
}
