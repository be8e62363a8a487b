// SPDX-License-Identifier: MIT
/* The summary of `trace -s`: a table of system calls for each thread. */
#include <inttypes.h>

#include "base/escape.h"
#include "output/trace.h"
#include "table/rows.h"

/* A row of calls or of errors, with the keys that it is looked up by. */
struct line {
	int64_t tid; /* -1 in a table of all threads */
	const char *comm, *syscall, *abi, *error;
	const uint64_t *measures;
	size_t rank; /* in its table */
};

KSYM_DEFINE_VEC(lines, struct line);

/* The lines of one thread. */
struct section {
	const struct line *first, *end;
	uint64_t events;
};

static int compare_threads(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return KSYM_COMPARE(a->tid, b->tid) ?: strcmp(a->comm, b->comm);
}

static int compare_calls(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return compare_threads(a, b) ?: strcmp(a->syscall, b->syscall) ?: strcmp(a->abi, b->abi);
}

static int compare_ranks(const struct line *a, const struct line *b)
{
	return KSYM_COMPARE(a->rank, b->rank);
}

static int by_thread(const void *left, const void *right)
{
	return compare_threads(left, right) ?: compare_ranks(left, right);
}

static int by_call(const void *left, const void *right)
{
	return compare_calls(left, right) ?: compare_ranks(left, right);
}

/* As in perf, the busiest thread is the last, which stays on the screen. */
static int by_events(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return KSYM_COMPARE(a->events, b->events) ?: compare_threads(a->first, b->first);
}

static struct ksym_error *list_lines(const struct ksym_analysis_run *run,
				     const struct ksym_table *table, struct ksym_rows **rows,
				     struct lines *out)
{
	KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, rows));
	ksym_vec_for_each(row, &(*rows)->rows) {
		const struct ksym_value *thread = ksym_row_key(table->view, *row, "pid");
		const struct ksym_value *error = ksym_row_key(table->view, *row, "errno");
		struct line line = {
			.tid = thread ? thread->number : -1,
			.comm = thread ? thread->name : "",
			.syscall = ksym_row_key(table->view, *row, "syscall")->text,
			.abi = ksym_row_key(table->view, *row, "abi")->text,
			.error = error ? error->text : NULL,
			.measures = (*row)->measures,
			.rank = out->len,
		};

		KSYM_TRY_ALLOC(ksym_vec_push(out, line));
	}
	return NULL;
}

/* `errors` is sorted by call. */
static void put_errors(const struct line *call, const struct lines *errors, struct ksym_buf *out)
{
	const struct line *error =
		errors->len ? bsearch(call, errors->at, errors->len, sizeof(*call), compare_calls)
			    : NULL;

	while (error && error > errors->at && !compare_calls(call, error - 1))
		error--;
	for (; error && error < errors->at + errors->len && !compare_calls(call, error); error++)
		ksym_buf_printf(out, "\t\t\t\t%s: %" PRIu64 "\n", error->error,
				error->measures[KSYM_MEASURE_SAMPLES]);
}

static void put_line(const struct ksym_trace *trace, const struct line *line, struct ksym_buf *out)
{
	struct ksym_duration_stats stats = ksym_duration_stats_of(line->measures);

	ksym_buf_printf(out, "   %-15s %8" PRIu64 " %6" PRIu64, line->syscall,
			line->measures[KSYM_MEASURE_SAMPLES],
			line->measures[KSYM_MEASURE_CELLS + KSYM_TRACE_FAILURES]);
	ksym_buf_printf(out, " %9.3f %9.3f %9.3f %9.3f %9.2f%%", stats.total / 1e6,
			stats.minimum / 1e6, stats.mean / 1e6, stats.maximum / 1e6,
			stats.error_percent);
	if (!ksym_streq(line->abi, trace->abi->name))
		ksym_buf_printf(out, "  (%s)", line->abi);
	ksym_buf_putc(out, '\n');
}

static void put_section(const struct ksym_trace *trace, const struct section *section,
			uint64_t all_events, const struct lines *errors, struct ksym_buf *out)
{
	const struct line *line = section->first;

	if (*line->comm)
		ksym_buf_printf_printable(out, " %s (%" PRId64 "), %" PRIu64 " events, %.1f%%",
					  line->comm, line->tid, section->events,
					  ksym_percent(section->events, all_events));
	else
		ksym_buf_printf(out, " total, %" PRIu64 " events", section->events);
	ksym_buf_puts(
		out,
		"\n\n"
		"   syscall            calls  errors  total       min       avg       max       stddev\n"
		"                                     (msec)    (msec)    (msec)    (msec)        (%)\n"
		"   --------------- --------  ------ -------- --------- --------- ---------     ------\n");
	for (size_t shown = 0;
	     line < section->end && (!trace->max_summary || shown < trace->max_summary);
	     line++, shown++) {
		put_line(trace, line, out);
		put_errors(line, errors, out);
	}
	ksym_buf_puts(out, "\n\n");
}

struct ksym_error *ksym_trace_write_summary(const struct ksym_analysis_run *run,
					    bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *call_rows = NULL, *error_rows = NULL;
	KSYM_AUTO(ksym_vec_free) struct lines calls = { 0 }, errors = { 0 };
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct section) sections = { 0 };
	uint64_t all_events = 0;

	if (!run->tables.len)
		return NULL;
	KSYM_TRY(list_lines(run, &run->tables.at[0], &call_rows, &calls));
	if (run->tables.len > 1)
		KSYM_TRY(list_lines(run, &run->tables.at[1], &error_rows, &errors));
	ksym_vec_sort(&calls, by_thread);
	ksym_vec_sort(&errors, by_call);

	ksym_vec_for_each(line, &calls) {
		uint64_t events = 2 * line->measures[KSYM_MEASURE_SAMPLES] -
				  line->measures[KSYM_MEASURE_CELLS + KSYM_DURATION_UNTIMED];

		if (line == calls.at || compare_threads(line, line - 1))
			KSYM_TRY_ALLOC(ksym_vec_push(&sections, (struct section){ line }));
		ksym_vec_last(&sections)->end = line + 1;
		ksym_vec_last(&sections)->events += events;
		all_events += events;
	}
	ksym_vec_sort(&sections, by_events);
	ksym_buf_puts(out, "\n Summary of events:\n\n");
	ksym_vec_for_each(section, &sections)
		put_section(run->state, section, all_events, &errors, out);
	return NULL;
}
