/* SPDX-License-Identifier: MIT */
/* The text of `c2c report`: perf's totals, the contended lines, and the accesses to each. */
#ifndef KSYM_OUTPUT_C2C_H
#define KSYM_OUTPUT_C2C_H

#include "analysis/c2c.h"

struct ksym_error *ksym_c2c_write(const struct ksym_analysis_run *run, struct ksym_buf *out);

#endif
