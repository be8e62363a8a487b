/* SPDX-License-Identifier: MIT */
/* The PMUs in /sys/bus/event_source/devices. */
#ifndef KSYM_EVENT_PMU_H
#define KSYM_EVENT_PMU_H

#include "event/system.h"

struct ksym_pmu {
	char *name;
	char *dir;
	uint32_t type;
	bool is_core;		  /* it counts the generic hardware events */
	struct ksym_numbers cpus; /* where it can be opened; empty: anywhere */
};

/* In the order of their types, which puts the big cores of a hybrid CPU first. */
KSYM_DEFINE_VEC(ksym_pmus, struct ksym_pmu);

struct ksym_error *ksym_pmus_load(const struct ksym_system *system, struct ksym_pmus *out);
/* Adds the CPUs that have come online to their core PMUs. */
struct ksym_error *ksym_pmus_update_cores(struct ksym_pmus *pmus);
void ksym_pmus_free(struct ksym_pmus *pmus);

/* Whether the CPUs are of several kinds, each with a core PMU of its own. */
bool ksym_pmus_are_hybrid(const struct ksym_pmus *pmus);
/* Whether `name` selects this PMU: "uncore_imc" and "imc" both select "uncore_imc_0". */
bool ksym_pmu_matches(const struct ksym_pmu *pmu, const char *name);
/* The same for --cputype, where "atom" also selects "cpu_atom". */
bool ksym_pmu_is_selected(const struct ksym_pmu *pmu, const char *name);
/* PERF_TYPE_RAW stands for the only core PMU, too. NULL if there is none. */
const struct ksym_pmu *ksym_pmu_of_type(const struct ksym_pmus *pmus, uint32_t type);

/* Whether the event writes a hardware trace to an AUX area, rather than samples. */
bool ksym_pmu_event_writes_aux(const struct ksym_pmu *pmu, const struct perf_event_attr *attr);

/* The names of its events, and the terms that one of them stands for. */
struct ksym_error *ksym_pmu_list_events(const struct ksym_pmu *pmu, struct ksym_names *out);
bool ksym_pmu_find_event(const struct ksym_pmu *pmu, const char *name,
			 struct ksym_sysfs_value *terms);

/* Puts a value into the bits that the PMU's format gives to `term`. */
struct ksym_error *ksym_pmu_set_term(const struct ksym_pmu *pmu, const char *term, uint64_t value,
				     struct perf_event_attr *attr);

/* The field called "config", "config1" or "config2", or NULL. */
__u64 *ksym_attr_config(struct perf_event_attr *attr, const char *name);

#endif
