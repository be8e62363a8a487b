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
	/* From the leaf outwards. Stacks with equal call chains share them. */
	const struct ksym_frame **frames;
};

struct ksym_chain {
	uint32_t id; /* depends on thread timing; not every id is in use */
	uint32_t depth;
	struct ksym_chain *kept; /* private to table/stack_set.h */
	const struct ksym_frame *frames[];
};

/* For a stack with a call chain. */
static inline struct ksym_chain *ksym_stack_chain(const struct ksym_stack *stack)
{
	return container_of(stack->frames, struct ksym_chain, frames);
}

/* In a loop over a list of stacks: prefetches the leaves and chains of those after `*stack`. */
static inline void ksym_stacks_prefetch(struct ksym_stack *const *stack,
					struct ksym_stack *const *end)
{
	enum {
		DISTANCE = 8
	};

	if (end - stack <= 2L * DISTANCE)
		return;
	ksym_prefetch(stack[2 * DISTANCE], 0, sizeof(**stack));
	__builtin_prefetch(&stack[DISTANCE]->leaf->id);
	if (stack[DISTANCE]->depth)
		ksym_prefetch(ksym_stack_chain(stack[DISTANCE]), 0, 3 * 64);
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
	size_t chain_count;		     /* and every chain's below this */
	struct ksym_arena arena;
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
