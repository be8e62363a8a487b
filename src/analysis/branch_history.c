// SPDX-License-Identifier: MIT
/*
 * `report --branch-history`: the branches that led to each sample become its call chain, as pairs
 * of target and source, the latest first. Further passes through a loop are only counted.
 */
#include "analysis/branches.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "table/rows.h"
#include "table/stack_counter.h"

enum {
	LONGEST_LOOP = 32, /* in branches */
	LONGEST_CALL = 8,  /* in bytes */
};

enum cell {
	BRANCHES,
	JUDGED, /* branches that the processor marked as predicted or mispredicted */
	PREDICTED,
	ABORTS,
	CYCLES,
	CELL_COUNT
};

/* The sums over all branches at one address. A frame's `memo` points to them. */
struct address_sums {
	_Atomic uint64_t arrivals, judged, predicted, aborts; /* as a target */
	_Atomic uint64_t departures, cycles, loops, passes;   /* as a source */
};

struct step {
	struct ksym_frame *from, *to;
	uint32_t passes; /* through the loop that starts with this branch; else 1 */
};

struct history_worker {
	KSYM_VEC(struct step) steps;
	KSYM_VEC(struct ksym_frame *) chain;
	struct ksym_arena arena;
};

struct history {
	struct ksym_stack_counter *counter;
	unsigned int max_depth;
	struct history_worker workers[KSYM_MAX_JOBS];
};

static void history_free(struct history *history)
{
	ksym_stack_counter_free(history->counter);
	for (size_t i = 0; i < ARRAY_SIZE(history->workers); i++) {
		ksym_vec_free(&history->workers[i].steps);
		ksym_vec_free(&history->workers[i].chain);
		ksym_arena_free(&history->workers[i].arena);
	}
}

static double percent_predicted(const uint64_t *measures)
{
	return ksym_percent(measures[KSYM_MEASURE_CELLS + PREDICTED],
			    measures[KSYM_MEASURE_CELLS + JUDGED]);
}

static uint64_t mean_cycles(const uint64_t *measures)
{
	return measures[KSYM_MEASURE_CELLS + CYCLES] /
	       (measures[KSYM_MEASURE_CELLS + BRANCHES] ?: 1);
}

static const struct ksym_column columns[] = {
	[BRANCHES] = { "branches", "Branches", KSYM_TYPE_COUNT, KSYM_SUM },
	[JUDGED] = { "judged_branches", "Judged", KSYM_TYPE_COUNT, KSYM_SUM },
	[PREDICTED] = { "predicted_branches", "Right", KSYM_TYPE_COUNT, KSYM_SUM },
	[ABORTS] = { "callchain_branch_abort", "Abort", KSYM_TYPE_COUNT, KSYM_SUM },
	[CYCLES] = { "branch_cycles", "All cycles", KSYM_TYPE_COUNT, KSYM_SUM },
	{ "callchain_branch_cycles", "Cycles", KSYM_TYPE_COUNT, KSYM_SUM, .number = mean_cycles },
	{ "callchain_branch_predicted", "Predicted", KSYM_TYPE_PERCENT, KSYM_SUM,
	  .percent = percent_predicted },
	{ 0 },
};

static void put_note(struct ksym_buf *text, const struct ksym_frame *frame)
{
	const struct address_sums *sums = frame->memo;
	size_t start = text->len;

	if (!sums)
		return;
	if (sums->predicted < sums->judged)
		ksym_buf_printf(text, " predicted:%.1f%%",
				ksym_percent(sums->predicted, sums->judged));
	if (sums->aborts)
		ksym_buf_printf(text, " abort:%.1f%%", ksym_percent(sums->aborts, sums->arrivals));
	if (sums->cycles)
		ksym_buf_printf(text, " cycles:%" PRIu64, sums->cycles / sums->departures);
	if (sums->loops)
		ksym_buf_printf(text, " iter:%" PRIu64, sums->passes / sums->loops);

	/* Turns " a b" into " (a b)". */
	if (text->len > start && ksym_buf_reserve(text, 2)) {
		memmove(text->data + start + 1, text->data + start, text->len++ - start);
		text->data[start + 1] = '(';
		ksym_buf_putc(text, ')');
	}
}

void ksym_branch_history_add_columns(struct ksym_view *view)
{
	view->own_columns = columns;
	view->flags.default_sort = "srcline,symbol,dso,callchain_branch_predicted,"
				   "callchain_branch_abort,callchain_branch_cycles";
	view->graph.key = view->graph.key ?: KSYM_GRAPH_BY_ADDRESS;
	view->graph.put_note = put_note;
	view->makes_chains = true;
}

/* Gives NULL when memory is short. */
static struct address_sums *sums_of(struct history_worker *state, struct ksym_frame *frame)
{
	void *known = frame->memo, *fresh;

	if (known)
		return known;
	fresh = ksym_arena_alloc(&state->arena, sizeof(struct address_sums));
	return atomic_compare_exchange_strong(&frame->memo, &known, fresh) ? fresh : known;
}

static struct ksym_error *add_step(struct history_worker *state, struct ksym_worker *worker,
				   const struct ksym_sample *sample,
				   const struct ksym_branch_entry *branch)
{
	struct address_sums *source, *target;
	struct step step = { .passes = 1 };

	KSYM_TRY(ksym_branch_locate(worker, sample, branch, &step.from, &step.to));
	KSYM_TRY_ALLOC(source = sums_of(state, step.from));
	KSYM_TRY_ALLOC(target = sums_of(state, step.to));
	source->departures++;
	source->cycles += branch->cycles;
	target->arrivals++;
	target->judged += branch->predicted || branch->mispredicted;
	target->predicted += branch->predicted && !branch->mispredicted;
	target->aborts += branch->aborted;
	KSYM_TRY_ALLOC(ksym_vec_push(&state->steps, step));
	return NULL;
}

static bool are_same_steps(const struct step *a, const struct step *b, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (a[i].from != b[i].from || a[i].to != b[i].to)
			return false;
	}
	return true;
}

/* Drops each run of branches that repeats the run before it. */
static void fold_loops(struct history_worker *state)
{
	struct step *steps = state->steps.at;
	size_t kept = 0;

	for (size_t next = 0; next < state->steps.len;) {
		size_t most =
			KSYM_MIN(KSYM_MIN(kept, state->steps.len - next), (size_t)LONGEST_LOOP);
		size_t length = 1;

		while (length <= most &&
		       !are_same_steps(steps + kept - length, steps + next, length))
			length++;
		if (length > most) {
			steps[kept++] = steps[next++];
		} else {
			steps[kept - length].passes++;
			next += length;
		}
	}
	state->steps.len = kept;
}

static bool is_call_site(const struct ksym_frame *source, const struct ksym_frame *caller)
{
	return source->location.image == caller->location.image &&
	       caller->location.offset - source->location.offset < LONGEST_CALL;
}

static struct ksym_error *make_chain(struct history_worker *state, const struct ksym_sample *sample)
{
	__auto_type chain = &state->chain;
	uint32_t caller = 1;

	chain->len = 0;
	KSYM_TRY_ALLOC(ksym_vec_reserve(chain, 1 + 2 * state->steps.len + sample->depth));
	if (!state->steps.len || state->steps.at[0].to != sample->leaf)
		chain->at[chain->len++] = sample->leaf;
	ksym_vec_for_each(step, &state->steps) {
		struct address_sums *sums = step->from->memo;

		chain->at[chain->len++] = step->to;
		chain->at[chain->len++] = step->from;
		if (step->passes > 1) {
			sums->loops++;
			sums->passes += step->passes;
		}
		/* A call that is among the branches is not shown again among the callers. */
		caller +=
			caller < sample->depth && is_call_site(step->from, sample->frames[caller]);
	}
	while (caller < sample->depth)
		chain->at[chain->len++] = sample->frames[caller++];
	return NULL;
}

static struct ksym_error *count_sample(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	struct history *history = context;
	struct history_worker *state = &history->workers[worker->number];
	union ksym_cell cells[CELL_COUNT] = { 0 };
	struct ksym_sample extended = *sample;

	state->steps.len = 0;
	for (uint32_t i = 0; i < ksym_branch_count(&sample->fields); i++) {
		struct ksym_branch_entry branch = ksym_branch_at(&sample->fields, i);

		if (ksym_branch_is_empty(&branch))
			continue;
		KSYM_TRY(add_step(state, worker, sample, &branch));
		cells[BRANCHES].number++;
		cells[JUDGED].number += branch.predicted || branch.mispredicted;
		cells[PREDICTED].number += branch.predicted && !branch.mispredicted;
		cells[ABORTS].number += branch.aborted;
		cells[CYCLES].number += branch.cycles;
	}
	fold_loops(state);
	KSYM_TRY(make_chain(state, sample));

	extended.frames = state->chain.at;
	extended.depth = (uint32_t)KSYM_MIN(state->chain.len, (size_t)history->max_depth);
	return ksym_stack_counter_add(history->counter, worker, &extended, cells);
}

static struct ksym_error *count_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	const struct history *history = context;

	return ksym_stack_counter_skip(history->counter, worker, sample, NULL);
}

struct ksym_error *ksym_branch_history_collect(struct ksym_replay *replay,
					       const struct ksym_profile_opts *opts,
					       struct ksym_profile **out)
{
	KSYM_AUTO(history_free) struct history history = { .max_depth = opts->max_depth };
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = opts->filter,
		.max_depth = opts->max_depth,
		.context = &history,
		.sample = count_sample,
		.skipped = count_skipped,
		.progress = opts->progress,
	};

	KSYM_TRY(ksym_stack_counter_new(replay, opts, &history.counter));
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_stack_counter_take(history.counter, &profile));
	for (unsigned int i = 0; i < ksym_replay_jobs(replay); i++)
		ksym_arena_take(&profile->arena, &history.workers[i].arena);
	*out = KSYM_TAKE(profile);
	return NULL;
}
