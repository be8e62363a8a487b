/* SPDX-License-Identifier: MIT */
/* A recording's samples, counted by distinct stack. Tables and exports are made from it. */
#ifndef KSYM_TABLE_PROFILE_H
#define KSYM_TABLE_PROFILE_H

#include "replay/replay.h"
#include "table/view.h"

/*
 * Samples with the same frames, details and key cells. A detail that the profile was not counted
 * by is NULL or -1. The frames are named.
 */
struct ksym_stack {
	union {
		struct ksym_count count;
		struct {
			uint64_t samples, period;
		};
	};
	const char *comm;
	union ksym_cell *cells; /* one for each of the view's cells; NULL if it has none */
	const struct ksym_frame *leaf;
	uint32_t event; /* an index into the header's events */
	int32_t pid, tid, cpu;
	bool cut;	    /* the unwinder could not reach the outermost frame */
	uint8_t wait_state; /* enum ksym_wait_state; 0 unless it is off-CPU time */
	uint32_t depth;	    /* 0 without a call chain; then `leaf` is the only frame */
	const struct ksym_frame *frames[]; /* from the leaf outwards */
};

/* In a loop over a list of stacks: prefetches the stacks and frames that follow `*stack`. */
static inline void ksym_stacks_prefetch(struct ksym_stack *const *stack,
					struct ksym_stack *const *end)
{
	enum {
		DISTANCE = 4
	};

	if (end - stack <= 2L * DISTANCE)
		return;
	for (uintptr_t at = 0; at < 4 * 64; at += 64)
		__builtin_prefetch((const void *)((uintptr_t)stack[2 * DISTANCE] + at));
	__builtin_prefetch(&stack[DISTANCE]->leaf->id);
	for (uint32_t i = 0; i < stack[DISTANCE]->depth; i++)
		__builtin_prefetch(&stack[DISTANCE]->frames[i]->id);
}

/* What the browser needs to zoom into a thread, or to sort by one. */
#define KSYM_BY_THREAD (KSYM_BY_COMM | KSYM_BY_PID | KSYM_BY_TID)

/* The frames of a counted stack from the leaf outwards, also if no call chain was recorded. */
static inline const struct ksym_frame *const *ksym_stack_frames(const struct ksym_stack *stack,
								uint32_t *depth)
{
	*depth = stack->depth ? stack->depth : 1;
	return stack->depth ? stack->frames : &stack->leaf;
}

struct ksym_profile_opts {
	unsigned int details;	/* enum ksym_sample_detail */
	unsigned int max_depth; /* as in struct ksym_visitor, like the next two */
	bool merges_unmapped;
	struct ksym_filter filter;
	struct ksym_sample_log *logs; /* optional, as in struct ksym_visitor */
	const struct ksym_view *view; /* optional: the view whose cells and details to count by */
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

/* The replay outlives it. */
struct ksym_profile {
	struct ksym_replay *replay;
	/* Each distinct stack once: by event, then in an order that depends on timing. */
	KSYM_VEC(struct ksym_stack *) stacks;
	KSYM_VEC(struct ksym_count) totals;  /* by event */
	KSYM_VEC(struct ksym_count) skipped; /* by event: samples that were filtered out */
	KSYM_VEC(uint64_t) skipped_cells;    /* their sums: for each event, the view's cells */
	size_t frame_count;		     /* every frame's id is below it */
	KSYM_VEC(struct ksym_arena) memory;
};

/* Replays the recording on every worker, and counts its samples. */
struct ksym_error *ksym_profile_collect(struct ksym_replay *replay,
					const struct ksym_profile_opts *opts,
					struct ksym_profile **out);
/* Whether these events had samples in the time range, even if the other filters dropped them. */
bool ksym_profile_has_samples(const struct ksym_profile *profile, struct ksym_event_range events);
void ksym_profile_free(struct ksym_profile *profile);
KSYM_DEFINE_CLEANUP(struct ksym_profile, ksym_profile_free);

#endif
