/* SPDX-License-Identifier: MIT */
/* The flags of `ksym stat` and its subcommands, and what they run. */
#ifndef KSYM_CLI_STAT_ARGS_H
#define KSYM_CLI_STAT_ARGS_H

#include "cli/session.h"
#include "stat/print.h"
#include "stat/stat.h"

struct stat_args {
	struct ksym_events events;
	struct ksym_stat_options options;
	struct ksym_stat_format format;
	struct session session; /* of `stat report`; its log, -v and -q serve all */

	uint32_t metrics;	  /* to show; first those of -M */
	uint32_t welcome_metrics; /* to show if their events happen to be counted */
	unsigned int detail, repeats;
	bool names_aggregation, null, sync, table, summary, no_csv_summary, no_big_num, no_group;
	const char *pre, *post;

	const char *output; /* of the counts as text */
	bool append;
	int log_fd; /* or -1 */

	bool records;
	const char *recording; /* of `stat record`, or NULL */
	char **command_line;   /* a copy, for the recording */
};

/* stat_output.c: where the text goes. */

struct stat_output {
	int fd;
	const char *name;
	struct ksym_buf text;
	struct ksym_stat_printer printer;
};

/* Appends perf's "# started on" to a file. */
struct ksym_error *stat_output_open(struct stat_output *output, struct stat_args *args);
/* Finds the metrics, once the counters are known. */
struct ksym_error *stat_output_prepare(struct stat_output *output, const struct stat_args *args,
				       const struct ksym_counts *counts);
/* Writes and empties `text`. With -q, it only empties it. */
struct ksym_error *stat_output_flush(struct stat_output *output, const struct stat_args *args);
void stat_output_close(struct stat_output *output);

/* stat_run.c and stat_report.c: each returns the exit status. */
int stat_run(struct stat_args *args);
int stat_report(struct stat_args *args);

#endif
