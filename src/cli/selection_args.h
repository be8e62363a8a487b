/* SPDX-License-Identifier: MIT */
/* The flags that choose what goes into a flame graph or an export. */
#ifndef KSYM_CLI_SELECTION_ARGS_H
#define KSYM_CLI_SELECTION_ARGS_H

#include "cli/session.h"
#include "cli/terminal.h"
#include "output/flame/selection.h"

/* For a struct ksym_selection. */
extern const struct option_spec selection_options[];

#define OPT_SELECTION(args, field) OPT_GROUP(args, field, selection_options, NULL)
#define SELECTION_INIT \
	((struct ksym_selection){ .max_depth = KSYM_WHOLE_CHAIN, .progress = progress_show })

#endif
