/* SPDX-License-Identifier: MIT */
/* Turns probe expressions into definitions for kprobe_events and uprobe_events. */
#ifndef KSYM_PROBE_PLAN_H
#define KSYM_PROBE_PLAN_H

#include "probe/events.h"
#include "probe/sites.h"

/* The caller sets all but `definitions`, and frees those. */
struct ksym_probe_plan {
	struct ksym_probe_target *target;
	struct ksym_probe_rules rules;
	const struct ksym_probe_definitions *existing;
	bool force;	/* a name that is taken gets a number */
	bool can_share; /* one event may have several places */

	struct ksym_probe_definitions definitions;
};

struct ksym_error *ksym_probe_plan_add(struct ksym_probe_plan *plan,
				       const struct ksym_probe_expression *expression);

#endif
