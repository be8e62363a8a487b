/* SPDX-License-Identifier: MIT */
/* The scheduler's counters of /proc/schedstat, and how they changed between two readings. */
#ifndef KSYM_STAT_SCHEDSTAT_H
#define KSYM_STAT_SCHEDSTAT_H

#include "base/buf.h"
#include "base/intervals.h"
#include "perfdata/reader.h"

enum {
	KSYM_SCHEDSTAT_CPU_FIELDS = 9,
	KSYM_SCHEDSTAT_MAX_FIELDS = 45,
	KSYM_SCHEDSTAT_OF_CPU = -1, /* as a domain */
};

/* A line of the file: the counters of a CPU, or of one of its scheduling domains. */
struct ksym_schedstat_line {
	uint32_t cpu;
	int32_t domain;
	const char *name, *mask, *cpus; /* of a domain; each may be NULL */
	unsigned int readings;
	uint64_t jiffies[2], values[2][KSYM_SCHEDSTAT_MAX_FIELDS];
};

/* All zeros is empty. */
struct ksym_schedstat {
	unsigned int version;			      /* 15, 16 or 17 */
	KSYM_VEC(struct ksym_schedstat_line *) lines; /* each CPU, followed by its domains */
	struct ksym_map by_place;
	struct ksym_arena arena;
};

/* Adds a reading from the file's text, which it overwrites. */
struct ksym_error *ksym_schedstat_parse(struct ksym_schedstat *stats, char *text);
void ksym_schedstat_free(struct ksym_schedstat *stats);

/* NULL if there is no such line. */
const struct ksym_schedstat_line *ksym_schedstat_find(const struct ksym_schedstat *stats,
						      uint32_t cpu, int32_t domain);

static inline size_t ksym_schedstat_field_count(unsigned int version, int32_t domain)
{
	return domain == KSYM_SCHEDSTAT_OF_CPU ? KSYM_SCHEDSTAT_CPU_FIELDS : version < 17 ? 36 : 45;
}

/* A CPU's last three counters have 64 bits, and all others 32. */
static inline bool ksym_schedstat_is_wide(int32_t domain, size_t field)
{
	return domain == KSYM_SCHEDSTAT_OF_CPU && field >= KSYM_SCHEDSTAT_CPU_FIELDS - 3;
}

/* As `perf sched stats record` stores both readings. */
struct ksym_error *ksym_schedstat_encode(const struct ksym_schedstat *stats,
					 const struct ksym_intervals *cpus,
					 struct ksym_perf_header *header, struct ksym_buf *records);
struct ksym_error *ksym_schedstat_read(struct ksym_schedstat *stats,
				       struct ksym_perf_reader *reader);

/* schedstat_print.c: one run, or with `other`, two side by side. Without `cpus`, all CPUs. */
struct ksym_error *ksym_schedstat_print(const struct ksym_schedstat *stats,
					const struct ksym_schedstat *other,
					const struct ksym_intervals *cpus, struct ksym_buf *out);

#endif
