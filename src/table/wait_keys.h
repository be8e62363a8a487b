/* SPDX-License-Identifier: MIT */
/* The columns of off-CPU time: how long threads waited, in which state, and who woke them. */
#ifndef KSYM_TABLE_WAIT_KEYS_H
#define KSYM_TABLE_WAIT_KEYS_H

#include "replay/off_cpu.h"
#include "table/view.h"

/* For a view's `own_columns`. */
extern const struct ksym_column ksym_wait_columns[];

/* Asks the replay for what the keys that these flags name will need. */
void ksym_wait_keys_set_opts(const struct ksym_field_flags *flags, struct ksym_off_cpu_opts *opts);

/*
 * Turns a copy of `counted`, the view of the other events, into that of the off-CPU event's table.
 * Adds to `counted` what the samples must be counted by for it.
 */
struct ksym_error *ksym_wait_view_make(struct ksym_view *view, const struct ksym_perf_event *event,
				       struct ksym_view *counted);

#endif
