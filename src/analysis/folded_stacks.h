/* SPDX-License-Identifier: MIT */
/* Stacks of functions, counted and sorted: what a flame graph is drawn from. */
#ifndef KSYM_ANALYSIS_FOLDED_STACKS_H
#define KSYM_ANALYSIS_FOLDED_STACKS_H

#include "analysis/export_filter.h"
#include "analysis/function_set.h"
#include "base/shards.h"

enum ksym_fold_side {
	KSYM_FOLD_SUBJECT,
	KSYM_FOLD_BASELINE,
	KSYM_FOLD_SIDES,
};

struct ksym_folded_stack {
	struct ksym_count counts[KSYM_FOLD_SIDES];
	uint32_t index; /* in the sorted list */
	/* The members below tell stacks apart. */
	uint32_t event; /* of the subject */
	int32_t pid;	/* -1 unless the profile was counted by it */
	uint32_t depth;
	uint32_t ids[]; /* of functions: the thread's name first, the leaf last */
};

struct ksym_fold_event {
	const struct ksym_perf_event *event;
	const char *name;			   /* to show */
	struct ksym_count totals[KSYM_FOLD_SIDES]; /* zero if it is left out */
};

/* All zeros is empty. The settings of `functions` may be changed until a profile is added. */
struct ksym_folded_stacks {
	struct ksym_function_set functions;
	KSYM_VEC(struct ksym_folded_stack *) stacks;
	KSYM_VEC(struct ksym_fold_event) events; /* all of the subject's */
	bool compares;
	unsigned int jobs;
	bool keeps_origins; /* a setting, for ksym_fold_find_origin() */
	struct ksym_shards *origins;
	struct ksym_arena arena;
};

/*
 * Folds profiles that were counted by comm, and sorts the stacks: by event, then by name from
 * the root. `subject` is the recording to show, as `filter` collected it. With a baseline, events
 * that only one side has sampled are left out. The subject's replay must outlive the result.
 */
struct ksym_error *ksym_fold_make(struct ksym_folded_stacks *fold,
				  const struct ksym_export_filter *filter,
				  const struct ksym_profile *subject,
				  const struct ksym_profile *baseline);
/* The sampled event of the baseline that is compared with an event of the subject, or NULL. */
const struct ksym_perf_event *ksym_fold_pair_event(const struct ksym_profile *subject,
						   const struct ksym_perf_event *event,
						   const struct ksym_profile *baseline);
/* Reverses every stack, so that the leaf comes first, and sorts again. */
struct ksym_error *ksym_fold_invert(struct ksym_folded_stacks *fold);
void ksym_fold_free(struct ksym_folded_stacks *fold);

/* The folded stack that a count of the subject's went into, by the count's address; or NULL. */
static inline const struct ksym_folded_stack *
ksym_fold_find_origin(const struct ksym_folded_stacks *fold, uint64_t count)
{
	uint64_t hash = ksym_hash_u64(count);
	size_t probe = 0;

	return ksym_index_next(&fold->origins->at[hash >> (64 - KSYM_SHARD_BITS)].index, hash,
			       &probe);
}

/* In a loop over the stacks below `end`: prefetches one that follows `index`. */
static inline void ksym_fold_prefetch(const struct ksym_folded_stacks *fold, size_t index,
				      size_t end)
{
	if (index + 8 < end)
		ksym_prefetch(fold->stacks.at[index + 8], 0, 3 * 64);
}

enum ksym_fold_pairing {
	KSYM_PAIR_LEAVES, /* the other side has the leaf in some stack */
	KSYM_PAIR_ROOTS,  /* a stack of the other side has the same outermost function */
};

/* By side: the percentage of its samples that pair, in threads whose names both sides have. */
struct ksym_error *ksym_fold_overlap(const struct ksym_folded_stacks *fold,
				     enum ksym_fold_pairing pairing,
				     double shares[KSYM_FOLD_SIDES]);

/* How many functions two stacks have in common, from their start. `a` may be NULL. */
uint32_t ksym_fold_shared_depth(const struct ksym_folded_stack *a,
				const struct ksym_folded_stack *b);

#endif
