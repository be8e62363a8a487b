// SPDX-License-Identifier: MIT
#include "cli/export_args.h"

#define ARGS struct ksym_export_filter

const struct option_spec selection_options[] = {
	OPT_INLINE(ARGS, inlines),
	OPT_UINT(0, "max-stack", ARGS, max_depth, "N", "keep the innermost N frames of each stack"),
	OPT_FILTER(ARGS, filter),
	OPT_STRING('e', "event", ARGS, event, "NAME", "samples of this event (default: of all)"),
	OPT_FLAG(0, "no-host", ARGS, filter.no_host, "leave out the host's samples"),
	OPT_FLAG(0, "no-guest", ARGS, filter.no_guest, "leave out guests' samples"),
	OPT_END,
};
