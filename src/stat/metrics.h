/* SPDX-License-Identifier: MIT */
/* The figures that perf derives from generic events, such as instructions per cycle. */
#ifndef KSYM_STAT_METRICS_H
#define KSYM_STAT_METRICS_H

#include "event/event.h"
#include "stat/counts.h"

/* `factor` * `event` / `divisor`. Both are generic events, or a clock that suits the target. */
struct ksym_metric {
	const char *name, *description;
	unsigned int detail; /* how many -d select it */
	const char *event, *divisor;
	double factor;
	const char *unit; /* or NULL */
	double bad_above; /* thresholds for the value as it is shown; 0: none */
	double bad_below;
	const char *other_event; /* counts in place of `event` where it is the greater */
};

/* Ends with a NULL name. A set of metrics has a bit for each. */
extern const struct ksym_metric ksym_metrics[];
#define KSYM_ALL_METRICS UINT32_MAX

/* "Default", "Default2" and so on. */
const char *ksym_metric_group(const struct ksym_metric *metric);
uint32_t ksym_metrics_of_detail(unsigned int detail);
/* Adds a list of metrics and groups to a set. */
struct ksym_error *ksym_metrics_parse(const char *list, uint32_t *set);
/* Appends the events that the metrics need and the list lacks. */
struct ksym_error *ksym_metrics_add_events(uint32_t set, bool counts_cpus,
					   struct ksym_events *events);

/* A metric with its counters, by index. It is shown in the row of `counter`. */
struct ksym_figure {
	const struct ksym_metric *metric;
	size_t counter, other, divisor;
};

/* In the order of their counters. */
KSYM_DEFINE_VEC(ksym_figures, struct ksym_figure);

/* Finds the counters of the metrics in `wanted`, and of those in `welcome` that are supported. */
struct ksym_error *ksym_figures_find(const struct ksym_counts *counts, uint32_t wanted,
				     uint32_t welcome, struct ksym_figures *out);
/* NAN if an event was not counted, or the divisor is 0. */
double ksym_figure_value(const struct ksym_figure *figure, const struct ksym_counts *counts,
			 size_t aggregate);

#endif
