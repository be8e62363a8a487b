// SPDX-License-Identifier: MIT
#include "analysis/row_cache.h"

enum {
	SLOT_BITS = 10
};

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

struct ksym_error *ksym_row_cache_find(struct ksym_row_cache *cache, struct ksym_analysis_run *run,
				       const struct ksym_stack *stack, const union ksym_cell *cells,
				       struct ksym_cached_row **out)
{
	const struct ksym_view *view = run->counted_view;
	uint64_t hash = (uintptr_t)stack, difference = 0;
	struct ksym_cached_row *row;

	if (unlikely(!cache->rows))
		KSYM_TRY_ALLOC(cache->rows = calloc(1 << SLOT_BITS, sizeof(*cache->rows)));
	for (uint64_t keys = view->key_cells; keys; keys &= keys - 1)
		hash = hash * 31 + cells[__builtin_ctzll(keys)].number;
	*out = row = &cache->rows[ksym_hash_u64(hash) >> (64 - SLOT_BITS)];
	for (uint64_t keys = view->key_cells; keys; keys &= keys - 1)
		difference |= cells[__builtin_ctzll(keys)].number ^
			      row->cells[__builtin_ctzll(keys)].number;

	if (likely(row->stack == stack && !difference))
		return NULL;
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
	for (size_t i = 0; cache->rows && i < 1 << SLOT_BITS; i++)
		KSYM_TRY(evict(run, &cache->rows[i]));
	return NULL;
}

void ksym_row_cache_free(struct ksym_row_cache *cache)
{
	free(cache->rows);
	ksym_vec_free(&cache->stacks);
}
