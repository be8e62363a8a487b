/* SPDX-License-Identifier: MIT */
/* The socket, die, core and so on that each CPU belongs to. */
#ifndef KSYM_STAT_TOPOLOGY_H
#define KSYM_STAT_TOPOLOGY_H

#include "event/system.h"

/* The kernel's ids. One that it does not give is -1, but the die and the node are then 0. */
struct ksym_cpu_topology {
	int cpu;
	int socket, die, cluster, core, node;
	int cache_level, cache;
};

/* In the order of the CPUs. */
KSYM_DEFINE_VEC(ksym_topology, struct ksym_cpu_topology);

/* Fills in all but `cpu`. A `cache_level` of 0 is the last level. */
void ksym_cpu_topology_read(const struct ksym_system *system, unsigned int cache_level,
			    struct ksym_cpu_topology *cpu);

/* The CPU's position, or `topology->len`. */
size_t ksym_topology_find(const struct ksym_topology *topology, int cpu);

#endif
