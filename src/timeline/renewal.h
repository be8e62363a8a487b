/* SPDX-License-Identifier: MIT */
/*
 * Frames and thread names live as long as their timeline, and endless input brings ever new ones:
 * a frame-pointer walk through code without frame pointers yields random addresses. A renewal
 * drops all but those that the command still holds.
 */
#ifndef KSYM_TIMELINE_RENEWAL_H
#define KSYM_TIMELINE_RENEWAL_H

#include "timeline/timeline.h"

struct ksym_renewal;

/* Passes each frame and name that is still needed to the two functions below. */
typedef struct ksym_error *ksym_keeper_fn(void *context, struct ksym_renewal *renewal);

/*
 * While no worker runs. It does nothing until enough has piled up. Afterwards ids and the names in
 * frames are new, but tallies and totals are as before. After a failure, only freeing is safe.
 */
struct ksym_error *ksym_timeline_renew(struct ksym_timeline *timeline, ksym_keeper_fn *keep,
				       void *context);

/* Each replaces the pointer. A frame comes unnamed; a NULL name stays. */
struct ksym_error *ksym_renewal_keep_frame(struct ksym_renewal *renewal,
					   const struct ksym_frame **frame);
struct ksym_error *ksym_renewal_keep_comm(struct ksym_renewal *renewal, const char **comm);

#endif
