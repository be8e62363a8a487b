// SPDX-License-Identifier: MIT
#include "perfdata/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static void put_cache_name(uint64_t config, struct ksym_buf *out)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	uint8_t cache = config, operation = config >> 8, result = config >> 16;

	if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(accesses) ||
	    result > PERF_COUNT_HW_CACHE_RESULT_MISS)
		ksym_buf_puts(out, "invalid-cache");
	else
		ksym_buf_printf(out, "%s-%s", caches[cache],
				result ? misses[operation] : accesses[operation]);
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
		ksym_buf_puts(out, counter < ARRAY_SIZE(hardware_names) ? hardware_names[counter]
									: "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		ksym_buf_puts(out, counter < ARRAY_SIZE(software_names) ? software_names[counter]
									: "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		put_cache_name(attr->config, out);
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
