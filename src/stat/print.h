/* SPDX-License-Identifier: MIT */
/* Prints totals as perf stat's text, CSV or JSON. */
#ifndef KSYM_STAT_PRINT_H
#define KSYM_STAT_PRINT_H

#include <locale.h>

#include "base/buf.h"
#include "stat/metrics.h"

struct ksym_stat_format {
	const char *separator; /* for CSV; else NULL */
	bool json;
	bool metric_only, no_thresholds;
	bool hides_zeros;    /* of threads */
	bool cgroups_first;  /* all rows of a cgroup come together */
	bool with_spread;    /* the totals are means of several runs */
	bool labels_summary; /* in CSV, the totals after intervals start with "summary" */
	bool clears_screen;  /* before each interval */
	locale_t locale;     /* for the digits of text; or 0 */
};

/* Set the first three, and zero the rest. */
struct ksym_stat_printer {
	const struct ksym_stat_format *format;
	const struct ksym_counts *counts;
	struct ksym_figures figures;
	unsigned int intervals;
};

/* What the text says above and below the totals of a whole run. */
struct ksym_stat_caption {
	const char *target; /* such as "process id '17'" */
	bool has_cpu_times;
	uint64_t user_time, system_time;
	const uint64_t *run_times; /* for a table of each run; or NULL */
	bool blames_watchdog;	   /* the NMI watchdog is on, and holds a counter */
};

/* `time` is the nanoseconds from the start to the interval's end. */
void ksym_stat_print_interval(struct ksym_stat_printer *printer, uint64_t time,
			      struct ksym_buf *out);
void ksym_stat_print_run(const struct ksym_stat_printer *printer,
			 const struct ksym_stat_caption *caption, struct ksym_buf *out);

#endif
