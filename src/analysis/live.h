/* SPDX-License-Identifier: MIT */
/* The profile of `top`. Old samples decay, so that its memory stays bounded. */
#ifndef KSYM_ANALYSIS_LIVE_H
#define KSYM_ANALYSIS_LIVE_H

#include "table/stack_counter.h"

/* All zeros is empty. The replay outlives it. */
struct ksym_live {
	struct ksym_replay *replay;
	struct ksym_stack_counter *counter; /* for a visitor to add to */
	struct ksym_profile *profile;	    /* as of the last update */
	uint64_t draws;			    /* the state of the random numbers */
};

enum ksym_live_step {
	KSYM_LIVE_DECAY, /* the new samples join seven eighths of the old, as in perf */
	KSYM_LIVE_ZERO,	 /* the new samples replace the old */
	KSYM_LIVE_HOLD,	 /* the new samples are dropped */
};

/* The profile starts empty. Call ksym_live_free() after a failure too. */
struct ksym_error *ksym_live_init(struct ksym_live *live, struct ksym_replay *replay,
				  const struct ksym_profile_opts *opts);
/* While no worker runs. Frames, thread names and the profile from before are then invalid. */
struct ksym_error *ksym_live_update(struct ksym_live *live, enum ksym_live_step step);
void ksym_live_free(struct ksym_live *live);

#endif
