/* SPDX-License-Identifier: MIT */
/* perf's filters for names: shell patterns, combined with !, &, | and parentheses. */
#ifndef KSYM_PROBE_FILTER_H
#define KSYM_PROBE_FILTER_H

#include "base/error.h"

struct ksym_error *ksym_name_filter_check(const char *filter);
/* `filter` must have passed the check. */
bool ksym_name_filter_matches(const char *filter, const char *name);

#endif
