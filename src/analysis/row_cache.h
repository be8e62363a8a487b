/* SPDX-License-Identifier: MIT */
/*
 * Sums up the samples of recent rows in front of the shared counter, whose locks and hashes would
 * cost a serial analysis more than its own work. The view's cells are all the analysis's own.
 */
#ifndef KSYM_ANALYSIS_ROW_CACHE_H
#define KSYM_ANALYSIS_ROW_CACHE_H

#include "analysis/analysis.h"

enum {
	KSYM_ROW_CACHE_BITS = 10
};

struct ksym_cached_row {
	const struct ksym_stack *stack; /* NULL: free */
	struct ksym_count count;
	union ksym_cell cells[KSYM_MAX_FIELDS];
};

/* All zeros is empty. */
struct ksym_row_cache {
	struct ksym_cached_row *rows;
	KSYM_VEC(const struct ksym_stack *) stacks; /* by the id of their leaf */
};

void ksym_row_cache_free(struct ksym_row_cache *cache);

/* As ksym_stack_counter_save(), for samples of one event. */
struct ksym_error *ksym_row_cache_save(struct ksym_row_cache *cache, struct ksym_analysis_run *run,
				       struct ksym_worker *worker, const struct ksym_sample *sample,
				       const struct ksym_stack **out);
/* Counts one sample. What a key's cell points to must last until the flush. */
struct ksym_error *ksym_row_cache_add(struct ksym_row_cache *cache, struct ksym_analysis_run *run,
				      const struct ksym_stack *stack, uint64_t period,
				      const union ksym_cell *cells);
/* The slow path of ksym_row_cache_find(). */
struct ksym_error *ksym_row_cache_replace(struct ksym_row_cache *cache,
					  struct ksym_analysis_run *run, size_t slot,
					  const struct ksym_stack *stack,
					  const union ksym_cell *cells);

/*
 * For an analysis that adds to the count and the aggregates itself, which are zero in a new row.
 * Only the keys among `cells` are read. The row is valid until the next call.
 */
static KSYM_ALWAYS_INLINE struct ksym_error *ksym_row_cache_find(struct ksym_row_cache *cache,
								 struct ksym_analysis_run *run,
								 const struct ksym_stack *stack,
								 const union ksym_cell *cells,
								 struct ksym_cached_row **out)
{
	uint64_t keys = run->counted_view->key_cells;
	uint64_t hash = (uintptr_t)stack * KSYM_GOLDEN_RATIO_64;
	size_t slot;
	bool is_there;

	for (uint64_t rest = keys; rest; rest &= rest - 1)
		hash = (hash ^ cells[__builtin_ctzll(rest)].number) * KSYM_GOLDEN_RATIO_64;
	slot = hash >> (64 - KSYM_ROW_CACHE_BITS);
	is_there = cache->rows && cache->rows[slot].stack == stack;
	for (; keys && is_there; keys &= keys - 1)
		is_there = cells[__builtin_ctzll(keys)].number ==
			   cache->rows[slot].cells[__builtin_ctzll(keys)].number;
	if (unlikely(!is_there))
		KSYM_TRY(ksym_row_cache_replace(cache, run, slot, stack, cells));
	*out = &cache->rows[slot];
	return NULL;
}

/* From the analysis's `finish`. */
struct ksym_error *ksym_row_cache_flush(struct ksym_row_cache *cache,
					struct ksym_analysis_run *run);

#endif
