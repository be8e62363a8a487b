/* SPDX-License-Identifier: MIT */
/* Counts samples as finely as a view's keys need, and no finer. */
#ifndef KSYM_TABLE_LABELER_H
#define KSYM_TABLE_LABELER_H

#include "table/profile.h"
#include "table/view.h"

struct ksym_labeler;

/*
 * Sets the details, the label and the context in `opts`; the view and the labeler outlive the
 * counting. Fails for a key that is neither known nor a field of the recording's tracepoints.
 */
struct ksym_error *ksym_labeler_new(struct ksym_replay *replay, const struct ksym_view *view,
				    struct ksym_labeler **out, struct ksym_profile_opts *opts);
/* Whether samples that were counted for one view, with these details, can fill another too. */
struct ksym_error *ksym_labeler_check_view(const struct ksym_view *counted, unsigned int details,
					   const struct ksym_view *view);
void ksym_labeler_free(struct ksym_labeler *labeler);
KSYM_DEFINE_CLEANUP(struct ksym_labeler, ksym_labeler_free);

#endif
