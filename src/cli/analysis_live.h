/* SPDX-License-Identifier: MIT */
/* Runs an analysis on a recorder's pipe, until the workload ends or a signal comes. */
#ifndef KSYM_CLI_ANALYSIS_LIVE_H
#define KSYM_CLI_ANALYSIS_LIVE_H

#include "cli/analysis_command.h"

/* Runs once the events are open, and before they are enabled. */
typedef struct ksym_error *analysis_ready_fn(struct analysis_args *args,
					     struct record_args *record);

/*
 * As analysis_report(), after record_args_check(). It frees `record`. `ready` may be NULL. The exit
 * status is the workload's.
 */
int analysis_report_live(const struct command *command, struct analysis_args *args,
			 struct record_args *record, analysis_ready_fn *ready,
			 analysis_text_fn *put_text);

/* Ends the recording, as SIGINT does. */
void analysis_live_stop(void);

#endif
