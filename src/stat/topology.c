// SPDX-License-Identifier: MIT
#include "stat/topology.h"

#define CPU_DIR "%s/devices/system/cpu/cpu%d"

static int read_id(const struct ksym_system *system, int cpu, const char *name)
{
	int64_t id;

	return ksym_read_number(&id, CPU_DIR "/topology/%s", system->sysfs, cpu, name) ? (int)id
										       : -1;
}

static int read_node(const struct ksym_system *system, int cpu)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	ksym_error_free(ksym_list_dir(&names, CPU_DIR, system->sysfs, cpu));
	ksym_vec_for_each(name, &names) {
		if (ksym_starts_with(*name, "node"))
			return (int)strtol(*name + strlen("node"), NULL, 10);
	}
	return 0;
}

/* As in perf, a cache's id is the first of the CPUs that share it. */
static void read_cache(const struct ksym_system *system, unsigned int wanted,
		       struct ksym_cpu_topology *cpu)
{
	struct ksym_sysfs_value shared;
	int64_t level;

	cpu->cache_level = (int)wanted;
	cpu->cache = -1;
	for (int i = 0;
	     ksym_read_number(&level, CPU_DIR "/cache/index%d/level", system->sysfs, cpu->cpu, i);
	     i++) {
		if ((wanted ? level == wanted : level >= cpu->cache_level) &&
		    ksym_sysfs_value_read(&shared, CPU_DIR "/cache/index%d/shared_cpu_list",
					  system->sysfs, cpu->cpu, i)) {
			cpu->cache_level = (int)level;
			cpu->cache = (int)strtol(shared.text, NULL, 10);
		}
	}
}

void ksym_cpu_topology_read(const struct ksym_system *system, unsigned int cache_level,
			    struct ksym_cpu_topology *cpu)
{
	int die = read_id(system, cpu->cpu, "die_id");

	cpu->socket = read_id(system, cpu->cpu, "physical_package_id");
	cpu->die = KSYM_MAX(die, 0);
	cpu->cluster = read_id(system, cpu->cpu, "cluster_id");
	cpu->core = read_id(system, cpu->cpu, "core_id");
	cpu->node = read_node(system, cpu->cpu);
	read_cache(system, cache_level, cpu);
}

static int compare_cpus(const void *key, const void *entry)
{
	return KSYM_COMPARE(*(const int *)key, ((const struct ksym_cpu_topology *)entry)->cpu);
}

size_t ksym_topology_find(const struct ksym_topology *topology, int cpu)
{
	const struct ksym_cpu_topology *found =
		topology->len
			? bsearch(&cpu, topology->at, topology->len, sizeof(*found), compare_cpus)
			: NULL;

	return found ? (size_t)(found - topology->at) : topology->len;
}
