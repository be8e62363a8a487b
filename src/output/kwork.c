// SPDX-License-Identifier: MIT
#include "output/kwork.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/json.h"
#include "output/sched.h"

enum {
	NAME_WIDTH = 30,
	RULE_WIDTH = 129,
};

static double milliseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / 1e6;
}

static uint64_t number_of(const struct ksym_rows *rows, const struct ksym_row *row,
			  const char *name)
{
	return ksym_row_number(rows, row, 0, ksym_fields_find(&rows->view->columns, name));
}

static void put_rule(struct ksym_buf *out, size_t width)
{
	ksym_buf_putc(out, ' ');
	ksym_buf_fill(out, '-', width);
	ksym_buf_putc(out, '\n');
}

static void put_row(const struct ksym_rows *rows, const struct ksym_row *row, const char *first,
		    struct ksym_buf *out)
{
	ksym_buf_printf(out, "  %-*s | %04d | %10.3f ms | %9" PRIu64 " | %10.3f ms | ", NAME_WIDTH,
			ksym_row_key(rows->view, row, "name")->text,
			(int)ksym_row_key(rows->view, row, "on_cpu")->number,
			milliseconds(number_of(rows, row, first)), number_of(rows, row, "count"),
			milliseconds(number_of(rows, row, "max_ns")));
	ksym_sched_put_time(out, number_of(rows, row, "max_start_ns"), 17);
	ksym_buf_puts(out, " s | ");
	ksym_sched_put_time(out, number_of(rows, row, "max_end_ns"), 17);
	ksym_buf_puts(out, " s |\n");
}

static void put_handlers(const struct ksym_analysis_run *run, const struct ksym_rows *rows,
			 struct ksym_buf *out)
{
	static const char *const titles[][4] = {
		{ "Total Runtime", "Max runtime", "Max runtime start", "Max runtime end" },
		{ "Avg delay", "Max delay", "Max delay start", "Max delay end" },
	};
	const struct ksym_kwork *kwork = run->state;
	const char *const *title = titles[kwork->table];
	uint64_t span = ksym_sched_time_in_range(run, kwork->window.first, kwork->window.last);

	ksym_buf_printf(out, "\n  %-*s | Cpu  | %-13s | Count     | %-13s | %-19s | %-19s |\n",
			NAME_WIDTH, "Kwork Name", title[0], title[1], title[2], title[3]);
	put_rule(out, RULE_WIDTH);
	ksym_vec_for_each(row, &rows->rows)
		put_row(rows, *row, kwork->table == KSYM_KWORK_DELAY ? "avg_ns" : "total_ns", out);
	put_rule(out, RULE_WIDTH);
	if (!kwork->with_summary)
		return;
	ksym_buf_printf(out, "  Total count            : %9" PRIu64 "\n", rows->totals[0].samples);
	ksym_buf_printf(out, "  Total runtime   (msec) : %9.3f (%.3f%% load average)\n",
			milliseconds(rows->totals[0].period),
			ksym_percent(rows->totals[0].period, span));
	ksym_buf_printf(out, "  Total time span (msec) : %9.3f\n", milliseconds(span));
	put_rule(out, RULE_WIDTH);
}

static void put_threads(const struct ksym_analysis_run *run, const struct ksym_rows *rows,
			struct ksym_buf *out)
{
	const struct ksym_kwork *kwork = run->state;
	uint64_t span = ksym_sched_time_in_range(run, kwork->window.first, kwork->window.last);
	uint64_t total =
		kwork->idle_time + kwork->irq_time + kwork->softirq_time + kwork->thread_time;

	ksym_buf_printf(out, "\nTotal  : %10.3f ms, %" PRIu64 " cpus\n", milliseconds(total),
			kwork->cpu_count);
	ksym_buf_printf(out, "%%Cpu(s): %6.2f%% id, %6.2f%% hi, %6.2f%% si\n",
			ksym_percent(kwork->idle_time, total), ksym_percent(kwork->irq_time, total),
			ksym_percent(kwork->softirq_time, total));
	ksym_buf_printf(out, "\n  %7s  %6s  %17s  %s\n", "PID", "%CPU", "RUNTIME", "COMMAND");
	put_rule(out, 53);
	ksym_vec_for_each(row, &rows->rows) {
		uint64_t runtime = number_of(rows, *row, "total_ns");

		ksym_buf_printf(out, "  %7d  %6.2f  %14.3f ms  %s\n",
				(int)ksym_row_key(rows->view, *row, "kernel_tid")->number,
				ksym_percent(runtime, span), milliseconds(runtime),
				ksym_row_key(rows->view, *row, "name")->text);
	}
}

struct ksym_error *ksym_kwork_write(const struct ksym_analysis_run *run,
				    bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	const struct ksym_kwork *kwork = run->state;

	if (!run->tables.len)
		return NULL;
	KSYM_TRY(ksym_rows_new(run->profile, run->tables.at->view, run->tables.at->events, NULL,
			       &rows));
	(kwork->table == KSYM_KWORK_THREADS ? put_threads : put_handlers)(run, rows, out);
	ksym_buf_putc(out, '\n');
	return NULL;
}

void ksym_kwork_put_line(const struct ksym_kwork *kwork, const struct ksym_kwork_run *run,
			 struct ksym_buf *out)
{
	size_t start;

	if (!kwork->lines)
		ksym_buf_puts(
			out,
			" Runtime start      Runtime end        Cpu     Kwork name                      Runtime     Delaytime\n"
			"                                               (TYPE)NAME:NUM                  (msec)      (msec)\n"
			" -----------------  -----------------  ------  ------------------------------  ----------  ----------\n");
	ksym_sched_put_time(out, run->start, 18);
	ksym_sched_put_time(out, run->end, 19);
	ksym_buf_printf(out, "  [%04d]  ", run->cpu);
	start = out->len;
	ksym_buf_put_printable(out, run->name);
	ksym_buf_fill(out, ' ', NAME_WIDTH - KSYM_MIN(out->len - start, (size_t)NAME_WIDTH));
	ksym_sched_put_duration(out, run->end - run->start, 8);
	if (run->raised)
		ksym_sched_put_duration(out, run->start - run->raised, 7);
	ksym_buf_putc(out, '\n');
}

void ksym_kwork_put_line_json(const struct ksym_kwork *kwork KSYM_UNUSED,
			      const struct ksym_kwork_run *run, struct ksym_buf *out)
{
	ksym_buf_putc(out, '{');
	ksym_json_string(out, "name", run->name);
	ksym_json_number(out, "cpu", (uint32_t)run->cpu);
	ksym_json_number(out, "start_ns", run->start);
	ksym_json_number(out, "end_ns", run->end);
	ksym_json_number_if(out, "delay_ns", run->start - run->raised, run->raised);
	ksym_buf_puts(out, "}\n");
}
