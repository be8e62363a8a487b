/* SPDX-License-Identifier: MIT */
/* The listings of `probe`, in perf's formats: functions, lines, variables and existing probes. */
#ifndef KSYM_PROBE_SHOW_H
#define KSYM_PROBE_SHOW_H

#include "probe/events.h"
#include "probe/filter.h"
#include "probe/sites.h"

/* The target's own functions, sorted, one a line. */
struct ksym_error *ksym_probe_show_functions(const struct ksym_probe_target *target,
					     const char *filter, struct ksym_buf *out);

/* The SDT markers of a user file, as "sdt_PROVIDER:NAME", sorted, one a line. */
struct ksym_error *ksym_probe_show_markers(struct ksym_probe_target *target, const char *filter,
					   struct ksym_buf *out);

/* The source of a range, with a number before each line that can be probed. */
struct ksym_error *ksym_probe_show_lines(struct ksym_probe_target *target,
					 const struct ksym_probe_expression *range,
					 struct ksym_buf *out);

/* The variables that can be fetched at each site of a place; with `externs`, the file's too. */
struct ksym_error *ksym_probe_show_variables(struct ksym_probe_target *target,
					     const struct ksym_probe_expression *expression,
					     struct ksym_probe_rules rules, const char *filter,
					     bool externs, struct ksym_buf *out);

/* "  probe:vfs_read       (on vfs_read with count)". Without a `target`, the place stays raw. */
struct ksym_error *ksym_probe_show_definition(const struct ksym_probe_target *target,
					      const struct ksym_probe_definition *definition,
					      struct ksym_buf *out);

#endif
