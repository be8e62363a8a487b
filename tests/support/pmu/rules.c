// SPDX-License-Identifier: MIT
/*
 * Each rule names the function or table of Linux 7.2 whose behaviour it imitates. Files without a
 * directory are in arch/x86/events.
 */
#include "rules.h"

#include <errno.h>
#include <string.h>

/* The types of the PMUs, as in simulated_pmu.py. */
enum {
	CPU = PERF_TYPE_RAW,
	ARM_SMALL = 8,
	ARM_BIG = 9,
	ATOM = 10,
	TRACER = 11,
	IBS_OP = 12,
	POWER = 13,
};

enum {
	SLOTS = 0x400,
	MEM_LOADS = 0x1cd,
	L1D_LOADS = 0,
	L1D_LOAD_MISSES = 0x10000,
	LLC_LOAD_MISSES = 0x10002,
};

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Zero where the PMU lacks the event. */
struct event_map {
	uint64_t hardware[PERF_COUNT_HW_MAX];
	uint64_t l1d_loads, l1d_load_misses, llc_load_misses;
};

/* x86_setup_perfctr() and set_ext_hw_attr() in core.c; armpmu_map_event(), drivers/perf/arm_pmu.c
 */
static int encode(struct event *event, const struct event_map *map)
{
	uint32_t config = (uint32_t)event->attr.config;

	if (!is_generic(&event->attr)) {
		event->encoding = event->attr.config;
		return 0;
	}
	if (event->attr.type == PERF_TYPE_HW_CACHE)
		event->encoding = config == L1D_LOADS	      ? map->l1d_loads
				  : config == L1D_LOAD_MISSES ? map->l1d_load_misses
				  : config == LLC_LOAD_MISSES ? map->llc_load_misses
							      : 0;
	else if (config >= PERF_COUNT_HW_MAX)
		return EINVAL;
	else
		event->encoding = map->hardware[config];
	return event->encoding ? 0 : ENOENT;
}

static bool is_on_other_kind(const struct event *event, bool is_big)
{
	return event->cpu >= 0 && (event->cpu == 0) != is_big;
}

/* validate_group() in core.c and in drivers/perf/arm_pmu.c, without any event's own constraints. */
static int fit_group(const struct event *event, unsigned int counters)
{
	return event->hardware_before < counters ? 0 : EINVAL;
}

/* The topdown part of intel_pmu_hw_config() in intel/core.c */
static int check_topdown_metric(const struct event *event)
{
	const struct event *leader = event->leader;

	return event->attr.sample_period || !leader || leader->encoding != SLOTS ||
			       leader->attr.sample_period
		       ? EINVAL
		       : 0;
}

static int open_intel(struct event *event, bool is_hybrid)
{
	/* intel_perfmon_event_map[], and glc_ and glp_hw_cache_event_ids[], in intel/core.c */
	struct event_map map = { { 0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, 0, 0, 0x300 },
				 0x81d0,
				 0xe124,
				 0x12a };
	const struct perf_event_attr *attr = &event->attr;
	bool is_big = event->pmu == CPU;
	int code;

	/* x86_pmu_event_init() in core.c */
	if (!is_big && !(is_hybrid && event->pmu == ATOM))
		return ENOENT;
	if (is_hybrid && is_on_other_kind(event, is_big))
		return ENOENT;
	/* x86_pmu_hw_config() in core.c */
	if (attr->precise_ip && !attr->sample_period)
		return EINVAL;
	if (!is_big)
		map.l1d_load_misses = 0;
	if ((code = encode(event, &map)))
		return code;
	if (!is_big)
		return fit_group(event, 6);

	/* glc_limit_period() in intel/core.c */
	if (attr->precise_ip == 3 && !attr->freq && attr->sample_period < 128)
		return EINVAL;
	if ((event->encoding & ~UINT64_C(0x700)) == 0x8000)
		return check_topdown_metric(event);
	if ((event->encoding & 0xffff) == MEM_LOADS) {
		/* intel_pmu_hw_config() in intel/core.c */
		if ((attr->sample_type & PERF_SAMPLE_DATA_SRC) && !event->aux_before)
			return ENODATA;
		/* glc_get_event_constraints(): only counter 0 has :ppp, and it counts no loads. */
		if (attr->precise_ip == 3)
			return EINVAL;
	}
	return fit_group(event, 8);
}

/* perf_ibs_init() in amd/ibs.c */
static int open_ibs(struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool has_software_filter = attr->config2 & 1;

	event->pmu = IBS_OP;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	if (attr->exclude_host || attr->exclude_guest || attr->exclude_idle ||
	    (!has_software_filter &&
	     (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv)))
		return EINVAL;
	return attr->sample_period && (attr->freq || attr->sample_period >= 0x90)
		       ? fit_group(event, 1)
		       : EINVAL;
}

static int open_amd(struct event *event)
{
	/* amd_zen4_perfmon_event_map[] and amd_hw_cache_event_ids_f17h[] in amd/core.c */
	static const struct event_map map = {
		{ 0x76, 0xc0, 0xff60, 0x964, 0xc2, 0xc3, 0, 0xa9, 0, 0x100000120 }, 0x40, 0xc860, 0
	};
	const struct perf_event_attr *attr = &event->attr;
	int code;

	if (event->pmu == IBS_OP) {
		event->encoding = attr->config;
		return open_ibs(event);
	}
	if (event->pmu != CPU)
		return ENOENT;
	code = encode(event, &map);
	/* forward_event_to_ibs() and core_pmu_ibs_config() in amd/ibs.c */
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (attr->precise_ip)
		return event->encoding == 0x76 || event->encoding == 0xc1 ? open_ibs(event)
									  : ENOENT;
	/* amd_pmu_hw_config() in amd/core.c, on a CPU without LBR */
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	return code ?: fit_group(event, 6);
}

static int open_arm(struct event *event, bool is_apple)
{
	/* armv8_pmuv3_perf_map[] and armv8_pmuv3_perf_cache_map[] in drivers/perf/arm_pmuv3.c */
	static const struct event_map map = {
		{ 0x11, 0x08, 0x04, 0x03, 0x21, 0x10, 0x1d, 0x23, 0x24 }, 0x04, 0x03, 0x37
	};
	/* m1_pmu_perf_map[] in drivers/perf/apple_m1_cpu_pmu.c */
	static const struct event_map apple_map = { { 0x02, 0x8c, 0, 0, 0x8d, 0xcb } };
	const struct perf_event_attr *attr = &event->attr;
	int code;

	/* perf_init_event() in kernel/events/core.c offers it to each PMU in turn. */
	if (event->pmu == CPU)
		event->pmu = event->cpu > 0 ? ARM_SMALL : ARM_BIG;
	/* armpmu_event_init() in drivers/perf/arm_pmu.c */
	if ((event->pmu != ARM_BIG && event->pmu != ARM_SMALL) ||
	    is_on_other_kind(event, event->pmu == ARM_BIG))
		return ENOENT;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	if ((code = encode(event, is_apple ? &apple_map : &map)))
		return code;
	/* m1_pmu_set_event_filter(), without VHE; armv8pmu_set_event_filter() */
	if (is_apple ? !attr->exclude_guest : attr->exclude_idle)
		return EOPNOTSUPP;
	return fit_group(event, 7);
}

/* rapl_pmu_event_init() in rapl.c; PERF_PMU_CAP_NO_EXCLUDE in kernel/events/core.c */
static int open_power(struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	event->encoding = attr->config;
	return attr->sample_period || event->cpu < 0 || attr->exclude_user ||
			       attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
			       attr->exclude_host || attr->exclude_guest
		       ? EINVAL
		       : 0;
}

int simulate_open(const char *machine, struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	int code;

	/* perf_init_event() in kernel/events/core.c */
	event->pmu = is_generic(attr) ? (attr->config >> PERF_PMU_TYPE_SHIFT ?: CPU) : attr->type;
	if (attr->type == TRACER) /* pt_event_init() in intel/pt.c: it opens, but has no samples */
		code = 0;
	else if (attr->type == POWER)
		code = open_power(event);
	else if (!strncmp(machine, "intel", strlen("intel")))
		code = open_intel(event, !strcmp(machine, "intel-hybrid"));
	else if (!strcmp(machine, "amd"))
		code = open_amd(event);
	else
		code = open_arm(event, !strcmp(machine, "apple"));

	/* perf_event_open() in kernel/events/core.c: a group has one hardware PMU. */
	return code ?: event->hardware_before && event->pmu_before != event->pmu ? EINVAL : 0;
}
