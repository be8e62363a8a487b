// SPDX-License-Identifier: MIT
/* `report --total-cycles`: sums up the cycles of each run of instructions between two branches. */
#include "analysis/branches.h"

#include "base/json.h"
#include "table/stack_counter.h"
#include "table/value.h"

enum cell {
	BLOCK_END,
	AVG_CYCLES,
	RECORDED_SAMPLES,
	CELL_COUNT
};

static void put_start(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
		      const struct ksym_value *value)
{
	ksym_branch_put_function_json(out, "block_start", value, true);
}

static void put_end(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
		    const struct ksym_value *value)
{
	ksym_branch_put_function_json(out, "block_end", value, true);
}

static const struct ksym_column columns[] = {
	[BLOCK_END] = { "block_end", "Block End", KSYM_TYPE_FRAME, .of_cell_frame = ksym_key_symoff,
			.put_json = put_end },
	[AVG_CYCLES] = { "avg_cycles", "Avg Cycles", KSYM_TYPE_COUNT, KSYM_MEAN },
	[RECORDED_SAMPLES] = { KSYM_RECORDED_SAMPLES, "Recorded", KSYM_TYPE_COUNT, KSYM_SUM },
	{ "sampled_cycles", "Sampled Cycles", KSYM_TYPE_COUNT, KSYM_SUM,
	  .measure = KSYM_MEASURE_PERIOD },
	{ "block_start", "Block Start", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = ksym_key_symoff, .put_json = put_start },
	{ 0 },
};

void ksym_blocks_add_columns(struct ksym_view *view)
{
	view->own_columns = columns;
	view->flags.aggregates = "sampled_cycles,avg_cycles";
	view->flags.default_sort = "block_start,block_end,dso";
}

struct counting {
	struct ksym_stack_counter *counter;
	bool hide_unnamed;
	atomic_bool has_cycles;
};

/* A block starts at one branch's target and ends at the next branch, which has its cycles. */
static bool find_block(const struct ksym_perf_sample *sample, uint32_t index,
		       struct ksym_branch_entry *block)
{
	*block = ksym_branch_at(sample, index);
	block->to = ksym_branch_at(sample, index + 1).to;
	return (sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY) && block->cycles &&
	       block->to && block->to <= block->from;
}

static struct ksym_error *count_blocks(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	union ksym_cell cells[CELL_COUNT] = { [RECORDED_SAMPLES] = { 1 } };
	struct counting *counting = context;
	struct ksym_sample start = *sample;

	for (uint32_t i = 0; i + 1 < ksym_branch_count(&sample->fields); i++) {
		struct ksym_branch_entry block;
		struct ksym_frame *end;

		if (!find_block(&sample->fields, i, &block))
			continue;
		counting->has_cycles = true;
		KSYM_TRY(ksym_branch_locate(worker, sample, &block, &end, &start.leaf));
		/* Between two objects lie branches that the processor did not record. */
		if (end->location.image != start.leaf->location.image ||
		    (counting->hide_unnamed && !(end->name && start.leaf->name)))
			continue;
		cells[BLOCK_END].object = end;
		cells[AVG_CYCLES].number = start.fields.period = block.cycles;
		KSYM_TRY(ksym_stack_counter_add(counting->counter, worker, &start, cells));
		cells[RECORDED_SAMPLES].number = 0;
	}
	return NULL;
}

static struct ksym_error *count_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	union ksym_cell cells[CELL_COUNT] = { [RECORDED_SAMPLES] = { 1 } };
	struct counting *counting = context;
	struct ksym_perf_sample weighed = *sample;

	for (uint32_t i = 0; i + 1 < ksym_branch_count(sample); i++) {
		struct ksym_branch_entry block;

		if (!find_block(sample, i, &block))
			continue;
		counting->has_cycles = true;
		weighed.period = block.cycles;
		KSYM_TRY(ksym_stack_counter_skip(counting->counter, worker, &weighed, cells));
		cells[RECORDED_SAMPLES].number = 0;
	}
	return NULL;
}

struct ksym_error *ksym_blocks_collect(struct ksym_replay *replay,
				       const struct ksym_profile_opts *opts,
				       struct ksym_profile **out)
{
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	struct counting counting = { NULL, opts->view->hide_unnamed };
	const struct ksym_visitor visitor = { .filter = opts->filter,
					      .context = &counting,
					      .sample = count_blocks,
					      .skipped = count_skipped,
					      .progress = opts->progress };

	KSYM_TRY(ksym_stack_counter_new(replay, opts, &counter));
	counting.counter = counter;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	if (!counting.has_cycles && ksym_replay_totals(replay).samples)
		return ksym_error_new("%s: has no cycles of blocks; they need all branches, from "
				      "'record -b', and a processor that times them",
				      ksym_replay_path(replay));
	return ksym_stack_counter_take(counter, out);
}
