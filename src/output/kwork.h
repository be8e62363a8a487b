/* SPDX-License-Identifier: MIT */
/* The tables and lines of `kwork`, in perf's layout. */
#ifndef KSYM_OUTPUT_KWORK_H
#define KSYM_OUTPUT_KWORK_H

#include "analysis/kwork.h"

/* Appends nothing unless a table was requested. */
struct ksym_error *ksym_kwork_write(const struct ksym_analysis_run *run, bool raw_addresses,
				    struct ksym_buf *out);

/* For `put_line`. The text has a heading before its first line. */
void ksym_kwork_put_line(const struct ksym_kwork *kwork, const struct ksym_kwork_run *run,
			 struct ksym_buf *out);
void ksym_kwork_put_line_json(const struct ksym_kwork *kwork, const struct ksym_kwork_run *run,
			      struct ksym_buf *out);

#endif
