/* SPDX-License-Identifier: MIT */
/* The lines of `sched map`: a column for each CPU, with a short name for the thread that runs. */
#ifndef KSYM_OUTPUT_SCHED_MAP_H
#define KSYM_OUTPUT_SCHED_MAP_H

#include "analysis/sched.h"

/* All zeros is empty. The run's state is `sched`. */
struct ksym_sched_map {
	struct ksym_sched sched;
	struct ksym_map threads;
	KSYM_VEC(const struct ksym_mapped_thread *) running; /* by CPU; NULL if not known */
	struct ksym_arena arena;
	unsigned int named;
};

/* For `put_line`. */
void ksym_sched_map_put_line(const struct ksym_analysis_run *run,
			     const struct ksym_sched_line *line, struct ksym_buf *out);
void ksym_sched_map_free(struct ksym_sched_map *map);

#endif
