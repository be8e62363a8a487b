// SPDX-License-Identifier: MIT
#include "table/paths.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "table/steps.h"

struct finder {
	struct ksym_rows *rows;
	const struct ksym_zoom *zoom;
	struct ksym_reduction *reduction;
	struct ksym_stack_paths *out;
};

/* The sums over a run of stacks of one event. */
struct subtotal {
	uint32_t event;
	struct ksym_count count;
	uint64_t cells[KSYM_MAX_FIELDS];
};

static void add_to_totals(struct ksym_rows *rows, const struct subtotal *sum)
{
	size_t event = sum->event - rows->events.first, cells = rows->view->cells.len;

	ksym_count_add_shared(&rows->totals[event], sum->count);
	for (size_t i = 0; i < cells; i++)
		__atomic_fetch_add(&rows->cell_totals[event * cells + i], sum->cells[i],
				   __ATOMIC_RELAXED);
}

static struct ksym_error *find_path(const struct finder *finder, struct ksym_reducer *reducer,
				    size_t index, struct subtotal *sum)
{
	const struct ksym_view *view = finder->rows->view;
	const struct ksym_stack_paths *out = finder->out;
	const struct ksym_stack *stack = out->stacks[index];
	struct ksym_path_keys *keys = &out->keys[index];
	const struct ksym_step *leaf = NULL;
	const char *parent = NULL;
	bool shown;

	if (view->hide_unnamed && !stack->leaf->name)
		return NULL;
	if (out->steps && stack->depth) {
		KSYM_TRY(ksym_reduce_chain(reducer, stack, &out->steps[index]));
		leaf = out->steps[index]->leaf;
		parent = out->steps[index]->parent;
	}
	if (!leaf)
		KSYM_TRY(ksym_reduce_leaf(reducer, stack->leaf, &leaf));

	shown = ksym_zoom_has_thread(finder->zoom, stack) && (parent || !view->hide_orphans) &&
		(leaf->frame_keys || !view->relative);
	if (shown || !view->relative) {
		ksym_count_add(&sum->count, stack->count);
		for (size_t i = 0; stack->cells && i < view->cells.len; i++)
			sum->cells[i] += stack->cells[i].number;
	}
	if (!shown)
		return NULL;
	KSYM_TRY_ALLOC(keys->of_stack = ksym_reduce_stack_keys(reducer, stack, parent));
	keys->of_leaf = leaf->frame_keys;
	out->bucket_of[index] = ksym_path_bucket(*keys);
	return NULL;
}

static struct ksym_error *find_paths(void *context, unsigned int worker, size_t index, size_t end)
{
	const struct finder *finder = context;
	struct ksym_reducer *reducer = ksym_reducer_of(finder->reduction, worker);
	struct ksym_stack *const *stacks = finder->out->stacks;

	while (index < end) {
		struct subtotal sum = { stacks[index]->event };

		for (; index < end && stacks[index]->event == sum.event; index++) {
			ksym_stacks_prefetch(stacks + index, stacks + end);
			KSYM_TRY(find_path(finder, reducer, index, &sum));
		}
		add_to_totals(finder->rows, &sum);
	}
	return NULL;
}

static size_t stacks_before(const struct ksym_profile *profile, uint32_t event)
{
	size_t low = 0, high = profile->stacks.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (profile->stacks.at[middle]->event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct ksym_error *ksym_stack_paths_find(struct ksym_rows *rows, const struct ksym_profile *profile,
					 const struct ksym_zoom *zoom, struct ksym_stack_paths *out)
{
	KSYM_AUTO(ksym_reduction_freep) struct ksym_reduction *reduction = NULL;
	size_t first = stacks_before(profile, rows->events.first);
	size_t count = stacks_before(profile, rows->events.first + rows->events.count) - first;
	unsigned int jobs =
		(unsigned int)KSYM_MIN(ksym_range_count(count), ksym_replay_jobs(rows->replay));

	if (!count)
		return NULL;
	*out = (struct ksym_stack_paths){ profile->stacks.at + first, count };
	KSYM_TRY_ALLOC(out->keys = ksym_pages_zeroed(count * sizeof(out->keys[0])));
	KSYM_TRY_ALLOC(out->bucket_of = calloc(count, sizeof(out->bucket_of[0])));
	if (ksym_view_needs_chains(rows->view))
		KSYM_TRY_ALLOC(out->steps = ksym_pages_zeroed(count * sizeof(out->steps[0])));

	KSYM_TRY(ksym_reduction_new(rows, profile, zoom, jobs, &reduction));
	KSYM_TRY(ksym_parallel_ranges(jobs, count, find_paths,
				      &(struct finder){ rows, zoom, reduction, out }));
	return ksym_reduction_finish(reduction);
}

void ksym_stack_paths_free(struct ksym_stack_paths *paths)
{
	free(paths->keys);
	free(paths->steps);
	free(paths->bucket_of);
	*paths = (struct ksym_stack_paths){ 0 };
}
