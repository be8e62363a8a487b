/* SPDX-License-Identifier: MIT */
/* perf's tool events, such as duration_time: `ksym stat` counts them without the kernel. */
#ifndef KSYM_EVENT_TOOL_H
#define KSYM_EVENT_TOOL_H

#include <stdint.h>

/* The `type` of their attributes, and their `config`, as perf stores them in recordings. */
#define KSYM_TYPE_TOOL UINT32_C(0xfffffffe)

enum ksym_tool_event {
	KSYM_TOOL_NONE,
	KSYM_TOOL_DURATION_TIME,
	KSYM_TOOL_USER_TIME,
	KSYM_TOOL_SYSTEM_TIME,
	KSYM_TOOL_NUM_CORES = 5,
	KSYM_TOOL_NUM_CPUS,
	KSYM_TOOL_NUM_CPUS_ONLINE,
	KSYM_TOOL_NUM_DIES,
	KSYM_TOOL_NUM_PACKAGES,
	KSYM_TOOL_SMT_ON = 11,
	KSYM_TOOL_TARGET_CPU = 14,
	KSYM_TOOL_END,
};

struct ksym_tool_name {
	const char *name, *description;
};

/* By event. The name is NULL for one of perf's that ksym lacks. */
extern const struct ksym_tool_name ksym_tool_names[KSYM_TOOL_END];

enum ksym_tool_event ksym_tool_event_find(const char *name);

#endif
