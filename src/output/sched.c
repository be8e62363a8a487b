// SPDX-License-Identifier: MIT
/* The table of `sched latency`, and the summary of `sched timehist`. */
#include "output/sched.h"

#include <inttypes.h>

#define MILLISECONDS(nanoseconds) ((double)(nanoseconds) / 1e6)

/* One row of a table. */
struct row_at {
	const struct ksym_rows *rows;
	const struct ksym_row *row;
};

static const struct ksym_field *field_of(struct row_at at, const char *name)
{
	return ksym_fields_find(&at.rows->view->columns, name);
}

static uint64_t number_of(struct row_at at, const char *name)
{
	return ksym_row_number(at.rows, at.row, 0, field_of(at, name));
}

static void put_rule(struct ksym_buf *out, const char *before, size_t width)
{
	ksym_buf_puts(out, before);
	ksym_buf_fill(out, '-', width);
	ksym_buf_putc(out, '\n');
}

static void put_latency_row(struct row_at at, struct ksym_buf *out)
{
	const struct ksym_value *thread = ksym_row_key(at.rows->view, at.row, "thread");
	const struct ksym_value *name = ksym_row_key(at.rows->view, at.row, "name");
	bool has_delays = number_of(at, "count");
	size_t start = out->len;

	if (thread)
		ksym_buf_printf(out, "  %s ", thread->text);
	else if (number_of(at, "threads") > 1)
		ksym_buf_printf(out, "  %s:(%" PRIu64 ") ", name->text, number_of(at, "threads"));
	else
		ksym_buf_printf(out, "  %s:%" PRIu64 " ", name->text, number_of(at, "highest_tid"));
	ksym_buf_fill(out, ' ', 24 - KSYM_MIN(out->len - start, (size_t)24));
	ksym_buf_printf(out, "|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms | max start: ",
			MILLISECONDS(number_of(at, "runtime_ns")), number_of(at, "count"),
			MILLISECONDS(number_of(at, "avg_delay_ns")),
			MILLISECONDS(number_of(at, "max_delay_ns")));
	ksym_sched_put_time(out, has_delays ? number_of(at, "max_delay_start_ns") : 0, 12);
	ksym_buf_puts(out, " s | max end: ");
	ksym_sched_put_time(out, has_delays ? number_of(at, "max_delay_end_ns") : 0, 12);
	ksym_buf_puts(out, " s\n");
}

struct ksym_error *ksym_sched_write_latency(const struct ksym_analysis_run *run,
					    bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	const struct ksym_table *table = run->tables.at;
	uint64_t runtime = 0, count = 0;

	KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, &rows));
	put_rule(out, "\n ", 139);
	ksym_buf_printf(out, "  %-22s|   Runtime ms  |  Count   | %-16s| %-16s| %-26s| %-23s|\n",
			"Task", "Avg delay ms", "Max delay ms", "Max delay start", "Max delay end");
	put_rule(out, " ", 139);
	ksym_vec_for_each(row, &rows->rows) {
		struct row_at at = { rows, *row };

		put_latency_row(at, out);
		runtime += number_of(at, "runtime_ns");
		count += number_of(at, "count");
	}
	put_rule(out, " ", 113);
	ksym_buf_printf(out, "  %-22s|%11.3f ms |%9" PRIu64 " |\n", "TOTAL:", MILLISECONDS(runtime),
			count);
	put_rule(out, " ", 51);
	ksym_buf_putc(out, '\n');
	return NULL;
}

static void put_summary_heading(bool shows_waits, struct ksym_buf *out)
{
	ksym_buf_printf(out, "\n%s summary\n%*s  parent   sched-in     run-time%s\n",
			shows_waits ? "Wait-time" : "Runtime", KSYM_SCHED_NAME_WIDTH, "comm",
			shows_waits ? "      sleep      iowait     preempt       delay"
				    : "    min-run     avg-run     max-run  stddev  migrations");
	ksym_buf_printf(out, "%*s%13s%11s%12s%12s       %s\n", KSYM_SCHED_NAME_WIDTH + 19,
			"(count)", "(msec)", "(msec)", "(msec)", "(msec)",
			shows_waits ? "(msec)" : "%");
	put_rule(out, "", 117);
}

static void put_summary_row(struct row_at at, bool shows_waits, struct ksym_buf *out)
{
	static const char *const runs[] = { "min_run_ns", "avg_run_ns", "max_run_ns", NULL };
	static const char *const waits[] = { "sleep_ns", "iowait_ns", "preempt_ns", "delay_ns",
					     NULL };
	const struct ksym_value *thread = ksym_row_key(at.rows->view, at.row, "thread");
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	ksym_sched_put_thread(&name,
			      &(struct ksym_thread_key){ (int32_t)thread->address,
							 (int32_t)thread->number, thread->name });
	ksym_buf_printf(out, "%*s   %5d  %9" PRIu64 " ", KSYM_SCHED_NAME_WIDTH,
			ksym_buf_string(&name), (int32_t)thread->size, number_of(at, "runs"));
	out->failed |= name.failed;
	ksym_sched_put_duration(out, number_of(at, "runtime_ns"), 8);
	for (const char *const *column = shows_waits ? waits : runs; *column; column++) {
		ksym_sched_put_duration(out, number_of(at, *column), 6);
		ksym_buf_puts(out, column[1] ? " " : "");
	}
	if (!shows_waits)
		ksym_buf_printf(out, "  %5.2f   %5" PRIu64,
				ksym_row_percent(at.rows, at.row, 0, field_of(at, "stddev")),
				number_of(at, "migrations"));
	ksym_buf_putc(out, '\n');
}

static void put_idle(const struct ksym_analysis_run *run, uint64_t window, struct ksym_buf *out)
{
	const struct ksym_sched *sched = run->state;

	ksym_buf_puts(out, "\nIdle stats:\n");
	for (uint32_t number = 0; number < sched->cpu_count; number++) {
		const struct ksym_sched_cpu *cpu = ksym_map_get(&sched->cpus, number);

		if (!ksym_intervals_want(&run->matcher.cpus, number))
			continue;
		ksym_buf_printf(out, "    CPU %2u ", number);
		if (!cpu) {
			ksym_buf_puts(out, "has no recorded switch\n");
			continue;
		}
		ksym_buf_puts(out, "idle for ");
		ksym_sched_put_duration(out, cpu->idle, 6);
		ksym_buf_printf(out, " msec  (%6.2f%%)\n", ksym_percent(cpu->idle, window));
	}
}

struct ksym_error *ksym_sched_write_summary(const struct ksym_analysis_run *run,
					    bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	const struct ksym_sched *sched = run->state;
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	uint64_t window = ksym_sched_time_in_range(run, sched->window.first, sched->window.last);
	const struct ksym_table *table = run->tables.at;
	uint64_t runtime = 0;

	if (!run->tables.len)
		return NULL;
	KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, &rows));
	put_summary_heading(sched->state, out);
	ksym_vec_for_each(row, &rows->rows) {
		struct row_at at = { rows, *row };

		put_summary_row(at, sched->state, out);
		runtime += number_of(at, "runtime_ns");
	}
	/* A recording of some tasks lacks the idle task's switches. */
	if (sched->has_idle_task)
		put_idle(run, window, out);

	ksym_buf_printf(out,
			"\n%32s: %zu\n%32s: %" PRIu64 "\n%32s: ", "Total number of unique tasks",
			rows->rows.len, "Total number of context switches", sched->switches,
			"Total run time (msec)");
	ksym_sched_put_duration(out, runtime, 2);
	ksym_buf_printf(out, "\n%32s: ", "Total scheduling time (msec)");
	ksym_sched_put_duration(out, window, 2);
	ksym_buf_printf(out, " (x %u)\n", sched->cpu_count);
	return NULL;
}
