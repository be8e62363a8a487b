/* SPDX-License-Identifier: MIT */
/* The flags that choose what goes into a flame graph or an export. */
#ifndef KSYM_CLI_EXPORT_ARGS_H
#define KSYM_CLI_EXPORT_ARGS_H

#include "analysis/export_filter.h"
#include "cli/session.h"
#include "cli/terminal.h"

/* For a struct ksym_export_filter. */
extern const struct option_spec selection_options[];

#define OPT_SELECTION(args, field) OPT_GROUP(args, field, selection_options, NULL)
#define SELECTION_INIT                                               \
	((struct ksym_export_filter){ .max_depth = KSYM_WHOLE_CHAIN, \
				      .inlines = KSYM_INLINES_LOCAL, \
				      .progress = progress_show })

#endif
