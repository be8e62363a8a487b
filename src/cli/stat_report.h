/* SPDX-License-Identifier: MIT */
/* Prints the counts that `stat record` stored, for `ksym stat report` and `ksym script`. */
#ifndef KSYM_CLI_STAT_REPORT_H
#define KSYM_CLI_STAT_REPORT_H

#include "stat/recording.h"

/* A line for each reading, on standard output. */
struct ksym_error *stat_script(struct ksym_perf_reader *reader, bool with_header);

#endif
