/* SPDX-License-Identifier: MIT */
/* perf's filters for names: shell patterns, combined with !, &, | and parentheses. */
#ifndef KSYM_PROBE_FILTER_H
#define KSYM_PROBE_FILTER_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* All zeros is empty, and matches every name. */
struct ksym_name_filter {
	KSYM_VEC(const char *) postfix; /* patterns and the operators "!", "&" and "|" */
	struct ksym_arena arena;
};

/* The filter must be freed after a failure, too. */
struct ksym_error *ksym_name_filter_parse(const char *text, struct ksym_name_filter *out);
bool ksym_name_filter_matches(const struct ksym_name_filter *filter, const char *name);
void ksym_name_filter_free(struct ksym_name_filter *filter);

#endif
