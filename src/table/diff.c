// SPDX-License-Identifier: MIT
#include "table/diff.h"

#include <math.h>

struct ksym_count ksym_diff_count(const struct ksym_diff_row *row, size_t side)
{
	const struct ksym_row *own = row->sides[side];

	if (!own)
		return (struct ksym_count){ 0 };
	return (struct ksym_count){ own->measures[KSYM_MEASURE_SAMPLES],
				    own->measures[KSYM_MEASURE_PERIOD] };
}

static double paired_percent(const struct ksym_diff *diff, size_t side, size_t other)
{
	uint64_t all = 0, paired = 0;

	ksym_vec_for_each(row, &diff->tables[side]->rows)
		all += (*row)->measures[KSYM_MEASURE_SAMPLES];
	ksym_vec_for_each(row, &diff->rows)
		paired += (*row)->sides[other] ? ksym_diff_count(*row, side).samples : 0;
	return ksym_percent(paired, all);
}

void ksym_diff_overlap(const struct ksym_diff *diff, size_t side, double *of_baseline,
		       double *of_side)
{
	*of_baseline = paired_percent(diff, 0, side);
	*of_side = paired_percent(diff, side, 0);
}

/* A two-proportion z-test. */
bool ksym_shares_are_alike(double before, double after, uint64_t samples_before,
			   uint64_t samples_after)
{
	double n = (double)samples_before, m = (double)samples_after, pooled;

	if (!samples_before || !samples_after)
		return true;
	pooled = (before * n + after * m) / (n + m);
	return fabs(after - before) <=
	       KSYM_NOISE_STANDARD_ERRORS * sqrt(fabs(pooled * (1 - pooled)) * (1 / n + 1 / m));
}

/* The variance of a sum of `samples` equal periods, whose number is Poisson-distributed. */
static double variance_of(double sum, uint64_t samples)
{
	return samples ? sum * sum / (double)samples : 0;
}

struct ksym_change ksym_diff_change(const struct ksym_diff *diff, const struct ksym_diff_row *row,
				    size_t side)
{
	struct ksym_count before = ksym_diff_count(row, 0), after = ksym_diff_count(row, side);
	const struct ksym_count *all_before = diff->tables[0]->totals;
	const struct ksym_count *all_after = diff->tables[side]->totals;
	struct ksym_change change = { .defined = row->sides[0] || row->sides[side] };
	double from = (double)before.period, to = (double)after.period;

	if (diff->opts.method <= KSYM_DIFF_DELTA) {
		from = ksym_percent(before.period, all_before->period);
		to = ksym_percent(after.period, all_after->period);
		change.value = to - from;
		change.is_noise = ksym_shares_are_alike(from / 100, to / 100, all_before->samples,
							all_after->samples);
		return change;
	}

	if (diff->opts.method == KSYM_DIFF_WEIGHTED) {
		from *= (double)diff->opts.baseline_weight;
		to *= (double)diff->opts.weight;
		change.value = to - from;
	} else {
		change.defined = before.period;
		change.value = before.period ? to / from : 0;
	}
	change.is_noise = fabs(to - from) <=
			  KSYM_NOISE_STANDARD_ERRORS * sqrt(variance_of(from, before.samples) +
							    variance_of(to, after.samples));
	return change;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ksym_diff_row *a = *(struct ksym_diff_row *const *)left;
	const struct ksym_diff_row *b = *(struct ksym_diff_row *const *)right;
	const struct ksym_diff *diff = context;
	int order = 0;

	if (diff->opts.order) {
		struct ksym_change of_a = ksym_diff_change(diff, a, diff->opts.order);
		struct ksym_change of_b = ksym_diff_change(diff, b, diff->opts.order);

		if (diff->opts.method == KSYM_DIFF_DELTA_ABS) {
			of_a.value = fabs(of_a.value);
			of_b.value = fabs(of_b.value);
		}
		order = KSYM_COMPARE(of_b.defined, of_a.defined)
				?: KSYM_COMPARE(of_b.value, of_a.value);
	}
	for (size_t side = 0; !order && side < diff->table_count; side++)
		order = KSYM_COMPARE(ksym_diff_count(b, side).period,
				     ksym_diff_count(a, side).period);
	return order ?: ksym_row_compare_keys(diff->tables[0]->view, a->keys, b->keys);
}

static struct ksym_error *add_row(struct ksym_diff *diff, struct ksym_index *known, size_t side,
				  const struct ksym_row *row)
{
	const struct ksym_view *view = diff->tables[0]->view;
	struct ksym_diff_row *pair;
	uint64_t hash = 0;

	for (size_t i = 0; i < view->keys.len; i++)
		hash = ksym_hash_mix(hash, ksym_hash_string(ksym_row_value(row, i)->text));
	ksym_index_for_each(pair, known, hash) {
		if (ksym_row_compare_keys(view, pair->keys, row) == 0)
			break;
	}
	if (!pair && side && diff->opts.baseline_only)
		return NULL;

	if (!pair) {
		pair = ksym_arena_alloc(&diff->arena,
					sizeof(*pair) + diff->table_count * sizeof(pair->sides[0]));
		KSYM_TRY_ALLOC(pair && ksym_index_add(known, hash, pair) &&
			       ksym_vec_push(&diff->rows, pair));
		pair->keys = row;
	}
	pair->sides[side] = row;
	return NULL;
}

struct ksym_error *ksym_diff_pair_rows(struct ksym_diff *diff)
{
	KSYM_AUTO(ksym_index_free) struct ksym_index known = { 0 };

	for (size_t side = 0; side < diff->table_count; side++) {
		ksym_vec_for_each(row, &diff->tables[side]->rows)
			KSYM_TRY(add_row(diff, &known, side, *row));
	}
	if (diff->rows.len)
		qsort_r(diff->rows.at, diff->rows.len, sizeof(diff->rows.at[0]), compare_rows,
			diff);
	return NULL;
}

void ksym_diff_free(struct ksym_diff *diff)
{
	ksym_vec_free(&diff->rows);
	ksym_arena_free(&diff->arena);
}

static const struct ksym_perf_event *find_named(const struct ksym_perf_header *header,
						const char *name)
{
	ksym_vec_for_each(event, &header->events) {
		if (ksym_streq((*event)->name, name))
			return *event;
	}
	return NULL;
}

bool ksym_counts_time(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* The ids of tracepoints and of dynamic PMUs change from one boot to the next. */
static bool count_the_same(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	if (a->exclude_user != b->exclude_user || a->exclude_kernel != b->exclude_kernel)
		return false;
	return (ksym_counts_time(a) && ksym_counts_time(b)) ||
	       (a->type == b->type && a->config == b->config && a->type < PERF_TYPE_BREAKPOINT &&
		a->type != PERF_TYPE_TRACEPOINT);
}

const struct ksym_perf_event *ksym_diff_pair_event(const struct ksym_perf_header *baseline,
						   const struct ksym_perf_event *event,
						   const struct ksym_perf_header *other)
{
	const struct ksym_perf_event *named = find_named(other, event->name);

	if (named)
		return named;
	ksym_vec_for_each(candidate, &other->events) {
		if (count_the_same(&event->attr, &(*candidate)->attr) &&
		    !find_named(baseline, (*candidate)->name))
			return *candidate;
	}
	return NULL;
}
