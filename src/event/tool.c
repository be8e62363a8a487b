// SPDX-License-Identifier: MIT
#include "event/tool.h"

#include <strings.h>

const struct ksym_tool_name ksym_tool_names[KSYM_TOOL_END] = {
	[KSYM_TOOL_DURATION_TIME] = { "duration_time", "Elapsed time, in nanoseconds" },
	[KSYM_TOOL_USER_TIME] = { "user_time", "CPU time in user code, in nanoseconds" },
	[KSYM_TOOL_SYSTEM_TIME] = { "system_time", "CPU time in the kernel, in nanoseconds" },
	[KSYM_TOOL_NUM_CORES] = { "num_cores", "Cores that are online" },
	[KSYM_TOOL_NUM_CPUS] = { "num_cpus", "CPUs that are present" },
	[KSYM_TOOL_NUM_CPUS_ONLINE] = { "num_cpus_online", "CPUs that are online" },
	[KSYM_TOOL_NUM_DIES] = { "num_dies", "Dies that are online" },
	[KSYM_TOOL_NUM_PACKAGES] = { "num_packages", "Sockets that are online" },
	[KSYM_TOOL_SMT_ON] = { "smt_on", "1 if some core runs several CPUs" },
	[KSYM_TOOL_TARGET_CPU] = { "target_cpu", "1 if whole CPUs are counted, 0 for tasks" },
};

enum ksym_tool_event ksym_tool_event_find(const char *name)
{
	for (enum ksym_tool_event event = 0; event < KSYM_TOOL_END; event++) {
		if (ksym_tool_names[event].name && !strcasecmp(ksym_tool_names[event].name, name))
			return event;
	}
	return KSYM_TOOL_NONE;
}
