// SPDX-License-Identifier: MIT
#include "analysis/row_cache.h"

struct ksym_error *ksym_row_cache_save(struct ksym_row_cache *cache, struct ksym_analysis_run *run,
				       struct ksym_worker *worker, const struct ksym_sample *sample,
				       const struct ksym_stack **out)
{
	uint32_t id = sample->leaf->id;

	if (!run->counts_by_leaf)
		return ksym_stack_counter_save(run->counter, worker, sample, out);
	while (cache->stacks.len <= id)
		KSYM_TRY_ALLOC(ksym_vec_push(&cache->stacks, NULL));
	if (!cache->stacks.at[id])
		KSYM_TRY(ksym_stack_counter_save(run->counter, worker, sample,
						 &cache->stacks.at[id]));
	*out = cache->stacks.at[id];
	return NULL;
}

static struct ksym_error *evict(struct ksym_analysis_run *run, struct ksym_cached_row *row)
{
	const struct ksym_stack *stack = KSYM_TAKE(row->stack);

	return stack ? ksym_stack_counter_add_stack(run->counter, stack, row->count, row->cells)
		     : NULL;
}

struct ksym_error *ksym_row_cache_replace(struct ksym_row_cache *cache,
					  struct ksym_analysis_run *run, size_t slot,
					  const struct ksym_stack *stack,
					  const union ksym_cell *cells)
{
	const struct ksym_view *view = run->counted_view;
	struct ksym_cached_row *row;

	if (!cache->rows)
		KSYM_TRY_ALLOC(cache->rows =
				       calloc(1 << KSYM_ROW_CACHE_BITS, sizeof(*cache->rows)));
	row = &cache->rows[slot];
	KSYM_TRY(evict(run, row));
	row->stack = stack;
	row->count = (struct ksym_count){ 0 };
	for (size_t i = 0; i < view->cells.len; i++)
		row->cells[i] = view->key_cells >> i & 1 ? cells[i] : (union ksym_cell){ 0 };
	return NULL;
}

struct ksym_error *ksym_row_cache_add(struct ksym_row_cache *cache, struct ksym_analysis_run *run,
				      const struct ksym_stack *stack, uint64_t period,
				      const union ksym_cell *cells)
{
	struct ksym_cached_row *row;

	KSYM_TRY(ksym_row_cache_find(cache, run, stack, cells, &row));
	ksym_cells_merge(run->counted_view, &row->cells->number, &cells->number,
			 !row->count.samples, 0);
	ksym_count_add(&row->count, (struct ksym_count){ 1, period });
	return NULL;
}

struct ksym_error *ksym_row_cache_flush(struct ksym_row_cache *cache, struct ksym_analysis_run *run)
{
	for (size_t i = 0; cache->rows && i < 1 << KSYM_ROW_CACHE_BITS; i++)
		KSYM_TRY(evict(run, &cache->rows[i]));
	return NULL;
}

void ksym_row_cache_free(struct ksym_row_cache *cache)
{
	free(cache->rows);
	ksym_vec_free(&cache->stacks);
}
