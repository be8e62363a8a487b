/* SPDX-License-Identifier: MIT */
/* Which events the PMUs of a simulated machine accept. support/simulated_pmu.py has their sysfs. */
#ifndef KSYM_TESTS_PMU_RULES_H
#define KSYM_TESTS_PMU_RULES_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct event {
	struct perf_event_attr attr;
	int cpu;
	const struct event *leader; /* NULL for a leader */
	/* Of the group's earlier events. */
	unsigned int hardware_before;
	uint32_t pmu_before; /* of those hardware events */
	bool aux_before;     /* mem-loads-aux is among them */

	/* The results. */
	uint32_t pmu;
	uint64_t encoding; /* what the PMU is programmed with */
};

enum {
	MEM_LOADS_AUX = 0x8203
};

/* Returns 0 or an errno value. CPU 0 is of the big kind, and all others are of the small one. */
int simulate_open(const char *machine, struct event *event);

#endif
