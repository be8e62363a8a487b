// SPDX-License-Identifier: MIT
/*
 * `report --branch-history`: the branches that led to each sample become its call chain, as pairs
 * of target and source, the latest first. Further passes through a loop are only counted.
 */
#include "analysis/branches.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "table/call_tree.h"
#include "table/stack_counter.h"

enum {
	LONGEST_LOOP = 32, /* in branches */
	LONGEST_CALL = 8,  /* in bytes */
};

enum cell {
	NOTES, /* a `union note` for each frame */
	BRANCHES,
	JUDGED, /* branches that the processor marked as predicted or mispredicted */
	PREDICTED,
	ABORTS,
	CYCLES,
	CELL_COUNT
};

/* One end of a branch in one sample, with its repeats in a loop. A record holds under 4096
 * branches. */
union note {
	uint64_t bits;
	struct {
		uint64_t is_source : 1, count : 12, judged : 12, predicted : 12, aborts : 12;
	} target;
	struct {
		uint64_t is_source : 1, count : 12, passes : 12, cycles : 28;
	} source;
};

struct node_sums {
	uint64_t arrivals, judged, predicted, aborts; /* as a target */
	uint64_t departures, cycles, loops, passes;   /* as a source */
};

struct step {
	struct ksym_frame *from, *to;
	uint32_t passes; /* through the loop that starts with this branch; else 1 */
	uint32_t count, judged, predicted, aborts, cycles; /* with the repeats that were dropped */
};

struct history_worker {
	KSYM_VEC(struct step) steps;
	KSYM_VEC(struct ksym_frame *) chain;
	KSYM_VEC(uint64_t) notes; /* of the chain's frames */
	struct ksym_index kept_notes;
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
		ksym_vec_free(&history->workers[i].notes);
		ksym_index_free(&history->workers[i].kept_notes);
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
	[NOTES] = { "(notes)", "Notes", KSYM_TYPE_ADDRESS, KSYM_KEY },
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

static void sum_node(const struct ksym_branch *node, struct node_sums *sums)
{
	for (size_t i = 0; i < node->cursor_count; i++) {
		uint64_t samples;
		union note note = { ksym_branch_note(node, i, &samples) };

		if (note.source.is_source) {
			sums->departures += samples * note.source.count;
			sums->cycles += samples * note.source.cycles;
			sums->loops += note.source.passes > 1 ? samples : 0;
			sums->passes += note.source.passes > 1 ? samples * note.source.passes : 0;
		} else {
			sums->arrivals += samples * note.target.count;
			sums->judged += samples * note.target.judged;
			sums->predicted += samples * note.target.predicted;
			sums->aborts += samples * note.target.aborts;
		}
	}
}

static void put_note(struct ksym_buf *text, const struct ksym_branch *node)
{
	struct node_sums *sums = &(struct node_sums){ 0 };
	size_t start = text->len;

	sum_node(node, sums);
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
	view->key_cells |= 1 << NOTES;
	view->makes_chains = true;
}

static struct ksym_error *add_step(struct history_worker *state, struct ksym_worker *worker,
				   const struct ksym_sample *sample,
				   const struct ksym_branch_entry *branch)
{
	struct step step = { .passes = 1,
			     .count = 1,
			     .judged = branch->predicted || branch->mispredicted,
			     .predicted = branch->predicted && !branch->mispredicted,
			     .aborts = branch->aborted,
			     .cycles = branch->cycles };

	KSYM_TRY(ksym_branch_locate(worker, sample, branch, &step.from, &step.to));
	KSYM_TRY_ALLOC(ksym_vec_push(&state->steps, step));
	return NULL;
}

static void add_repeat(struct step *kept, const struct step *repeat)
{
	kept->count += repeat->count;
	kept->judged += repeat->judged;
	kept->predicted += repeat->predicted;
	kept->aborts += repeat->aborts;
	kept->cycles += repeat->cycles;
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
			for (size_t i = kept - length; i < kept; i++)
				add_repeat(&steps[i], &steps[next++]);
		}
	}
	state->steps.len = kept;
}

static bool is_call_site(const struct ksym_frame *source, const struct ksym_frame *caller)
{
	return source->location.image == caller->location.image &&
	       caller->location.offset - source->location.offset < LONGEST_CALL;
}

static void add_frame(struct history_worker *state, struct ksym_frame *frame, uint64_t note)
{
	state->chain.at[state->chain.len++] = frame;
	state->notes.at[state->notes.len++] = note;
}

static void add_ends(struct history_worker *state, const struct step *step)
{
	union note target = { 0 }, source = { 0 };

	target.target.count = step->count;
	target.target.judged = step->judged;
	target.target.predicted = step->predicted;
	target.target.aborts = step->aborts;
	add_frame(state, step->to, target.bits);

	source.source.is_source = true;
	source.source.count = step->count;
	source.source.passes = step->passes;
	source.source.cycles = step->cycles;
	add_frame(state, step->from, source.bits);
}

static struct ksym_error *make_chain(struct history_worker *state, const struct ksym_sample *sample)
{
	size_t most = 1 + 2 * state->steps.len + sample->depth;
	uint32_t caller = 1;

	state->chain.len = state->notes.len = 0;
	KSYM_TRY_ALLOC(ksym_vec_reserve(&state->chain, most));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&state->notes, most));
	if (!state->steps.len || state->steps.at[0].to != sample->leaf)
		add_frame(state, sample->leaf, 0);
	ksym_vec_for_each(step, &state->steps) {
		add_ends(state, step);
		/* A call that is among the branches is not shown again among the callers. */
		caller +=
			caller < sample->depth && is_call_site(step->from, sample->frames[caller]);
	}
	while (caller < sample->depth)
		add_frame(state, sample->frames[caller++], 0);
	return NULL;
}

/* The worker's one copy of the notes, so that equal samples make one stack; or NULL. */
static const uint64_t *keep_notes(struct history_worker *state)
{
	size_t size = state->notes.len * sizeof(*state->notes.at);
	uint64_t hash = ksym_hash_bytes(state->notes.at, size, 0);
	struct kept_notes {
		size_t size;
		uint64_t at[];
	} * kept;

	ksym_index_for_each(kept, &state->kept_notes, hash) {
		if (kept->size == size && memcmp(kept->at, state->notes.at, size) == 0)
			return kept->at;
	}
	kept = ksym_arena_alloc(&state->arena, sizeof(*kept) + size);
	if (!kept || !ksym_index_add(&state->kept_notes, hash, kept))
		return NULL;
	kept->size = size;
	return memcpy(kept->at, state->notes.at, size);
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
	KSYM_TRY_ALLOC(cells[NOTES].object = keep_notes(state));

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
