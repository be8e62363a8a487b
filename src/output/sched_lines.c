// SPDX-License-Identifier: MIT
/* The lines of `sched timehist`. There is one for each switch, so they are made without printf. */
#include <inttypes.h>

#include "base/fixed_point.h"
#include "base/json.h"
#include "output/sched.h"

enum {
	TIME_WIDTH = 15,
	PRIO_WIDTH = 8,
	DURATION_WIDTH = 6,
};

static void put_signed(struct ksym_buf *out, int64_t number)
{
	if (number < 0)
		ksym_buf_putc(out, '-');
	ksym_buf_put_decimal(out, (uint64_t)(number < 0 ? -number : number), 0, ' ');
}

/* Fills what was appended since `start` up to `width`. */
static void pad(struct ksym_buf *out, size_t start, size_t width)
{
	ksym_buf_fill(out, ' ', width - KSYM_MIN(width, out->len - start));
}

void ksym_sched_put_thread(struct ksym_buf *out, const struct ksym_thread_key *thread)
{
	ksym_buf_put_printable(out, thread->comm);
	if (!thread->tid)
		return;
	ksym_buf_putc(out, '[');
	put_signed(out, thread->tid);
	if (thread->pid != thread->tid && thread->pid > 0) {
		ksym_buf_putc(out, '/');
		put_signed(out, thread->pid);
	}
	ksym_buf_putc(out, ']');
}

void ksym_sched_put_duration(struct ksym_buf *out, uint64_t nanoseconds, unsigned int width)
{
	uint64_t microseconds = nanoseconds == KSYM_SCHED_UNSEEN ? 0 : nanoseconds / 1000;

	if (nanoseconds == KSYM_SCHED_LOST) {
		ksym_buf_printf(out, "%*s ", (int)width + 4, "?");
		return;
	}
	ksym_buf_put_thousandths(out, microseconds, width + 4);
	ksym_buf_putc(out, ' ');
}

void ksym_sched_put_time(struct ksym_buf *out, uint64_t nanoseconds, unsigned int width)
{
	ksym_buf_put_decimal(out, nanoseconds / KSYM_NSEC_PER_SEC, width - 7, ' ');
	ksym_buf_putc(out, '.');
	ksym_buf_put_three_digits(out, (unsigned int)(nanoseconds / 1000000 % 1000));
	ksym_buf_put_three_digits(out, (unsigned int)(nanoseconds / 1000 % 1000));
}

/* `row` is 0 for the titles, 1 for the units, and 2 for the rule. */
static void put_heading_row(const struct ksym_sched *sched, int row, struct ksym_buf *out)
{
	const struct {
		bool shown;
		int width; /* negative: aligned left */
		const char *before, *texts[2];
	} columns[] = {
		{ true, TIME_WIDTH, "", { "time", "" } },
		{ true, 6, " ", { "cpu", "" } },
		{ sched->cpu_visual, (int)sched->cpu_count, "  ", { NULL, "" } },
		{ true, -KSYM_SCHED_NAME_WIDTH, "  ", { "task name", "[tid/pid]" } },
		{ sched->prio, -PRIO_WIDTH, "  ", { "prio", "" } },
		{ true, 9, "  ", { "wait time", "(msec)" } },
		{ true, 9, "  ", { "sch delay", "(msec)" } },
		{ true, 9, "  ", { "run time", "(msec)" } },
		{ sched->before_migration, 9, "  ", { "pre-mig time", "(msec)" } },
		{ sched->state && row != 1, 5, "  ", { "state" } },
	};

	for (__auto_type column = &columns[0]; column < columns + ARRAY_SIZE(columns); column++) {
		if (!column->shown)
			continue;
		ksym_buf_puts(out, column->before);
		if (row == 2)
			ksym_buf_fill(out, '-', (size_t)abs(column->width));
		else if (column->texts[row])
			ksym_buf_printf(out, "%*s", column->width, column->texts[row]);
		for (int cpu = 0; row < 2 && !column->texts[row] && cpu < column->width; cpu++)
			ksym_buf_put_hex(out, (unsigned int)cpu % 16, 0, '0');
	}
	ksym_buf_putc(out, '\n');
}

static void put_cpu_visual(const struct ksym_sched *sched, const struct ksym_sched_line *line,
			   struct ksym_buf *out)
{
	const char *mark = line->kind == KSYM_SCHED_MIGRATION ? "m"
			   : line->kind == KSYM_SCHED_WAKEUP  ? " "
			   : line->thread->tid		      ? "s"
							      : "i";

	ksym_buf_putc(out, ' ');
	for (uint32_t cpu = 0; cpu < sched->cpu_count; cpu++)
		ksym_buf_puts(out, cpu == (uint32_t)line->cpu ? mark : " ");
	ksym_buf_putc(out, ' ');
}

/* A frame's memo is the end of its name, once that is known to need no escapes. */
static void put_frame(const struct ksym_sched *sched, struct ksym_frame *frame,
		      struct ksym_buf *out)
{
	const char *end = frame->memo;

	if (end) {
		ksym_buf_put(out, frame->name, (size_t)(end - frame->name));
	} else if (frame->name && !sched->raw_addresses) {
		ksym_buf_put_printable(out, frame->name);
		if (ksym_is_printable(frame->name))
			frame->memo = strchr(frame->name, '\0');
	} else {
		ksym_buf_puts(out, "0x");
		ksym_buf_put_hex(out, frame->address, 0, '0');
	}
}

static void put_switch(const struct ksym_sched *sched, const struct ksym_sched_line *line,
		       struct ksym_buf *out)
{
	size_t start = out->len;

	if (sched->prio) {
		ksym_buf_putc(out, ' ');
		if (line->first_prio != line->prio)
			ksym_buf_printf(out, "%d->", line->first_prio);
		put_signed(out, line->prio);
		pad(out, start, PRIO_WIDTH + 2);
	}
	ksym_sched_put_duration(out, line->wait, DURATION_WIDTH);
	ksym_sched_put_duration(out, line->delay, DURATION_WIDTH);
	ksym_sched_put_duration(out, line->run, DURATION_WIDTH);
	if (sched->before_migration)
		ksym_sched_put_duration(out, line->before_migration, DURATION_WIDTH);
	if (sched->state)
		ksym_buf_put(out, (char[]){ ' ', ' ', ' ', ' ', ' ', line->state, ' ' }, 7);

	start = out->len;
	if (sched->next && line->other) {
		ksym_buf_puts(out, " next: ");
		ksym_buf_put_printable(out, line->other->comm);
		if (!line->other->tid)
			ksym_buf_printf(out, "/%d", line->cpu);
		ksym_buf_printf(out, "[%d]", line->other->tid);
	}
	if (line->depth && (sched->next || sched->wakeups))
		pad(out, start, KSYM_SCHED_NAME_WIDTH + (sched->next ? 1 : 2));
	for (uint32_t i = 0; i < line->depth; i++) {
		if (i)
			ksym_buf_puts(out, " <- ");
		else
			ksym_buf_puts(out, "   ");
		put_frame(sched, line->frames[i], out);
	}
}

void ksym_sched_put_line(const struct ksym_analysis_run *run, const struct ksym_sched_line *line,
			 struct ksym_buf *out)
{
	const struct ksym_sched *sched = run->state;
	size_t start;

	for (int row = 0; !sched->lines && row < 3; row++)
		put_heading_row(sched, row, out);
	ksym_sched_put_time(out, line->time, TIME_WIDTH);
	if (line->kind == KSYM_SCHED_LOSS) {
		ksym_buf_printf(out, " lost %" PRIu64 " events on cpu %d\n", line->lost, line->cpu);
		return;
	}
	ksym_buf_puts(out, " [");
	if (line->cpu < 0)
		ksym_buf_puts(out, "   ?");
	else
		ksym_buf_put_decimal(out, (uint32_t)line->cpu, 4, '0');
	ksym_buf_puts(out, "] ");
	if (sched->cpu_visual)
		put_cpu_visual(sched, line, out);
	start = out->len;
	ksym_buf_putc(out, ' ');
	if (line->kind == KSYM_SCHED_SWITCH && !line->thread->tid)
		ksym_buf_puts(out, "<idle>");
	else
		ksym_sched_put_thread(out, line->thread);
	pad(out, start, KSYM_SCHED_NAME_WIDTH + 1);
	ksym_buf_putc(out, ' ');

	if (line->kind == KSYM_SCHED_SWITCH) {
		put_switch(sched, line, out);
	} else {
		ksym_buf_fill(out, ' ', 3 * (DURATION_WIDTH + 5) + 1);
		ksym_buf_puts(out, line->kind == KSYM_SCHED_WAKEUP ? "awakened: " : "migrated: ");
		ksym_sched_put_thread(out, line->other);
	}
	if (line->kind == KSYM_SCHED_MIGRATION)
		ksym_buf_printf(out, " cpu %d => %d", line->from_cpu, line->to_cpu);
	ksym_buf_putc(out, '\n');
}

static void put_thread_json(struct ksym_buf *out, const struct ksym_thread_key *thread)
{
	ksym_json_number_if(out, "tid", (uint64_t)thread->tid, thread->tid >= 0);
	ksym_json_number_if(out, "pid", (uint64_t)thread->pid, thread->pid >= 0);
	ksym_json_string(out, "comm", thread->comm);
}

static void put_duration_json(struct ksym_buf *out, const char *key, uint64_t nanoseconds)
{
	ksym_json_number_if(out, key, nanoseconds, nanoseconds < KSYM_SCHED_LOST);
}

static void put_switch_json(const struct ksym_sched_line *line, struct ksym_buf *out)
{
	put_duration_json(out, "wait_ns", line->wait);
	put_duration_json(out, "delay_ns", line->delay);
	put_duration_json(out, "pre_migration_ns", line->before_migration);
	put_duration_json(out, "run_ns", line->run);
	ksym_json_string(out, "state", (char[]){ line->state, '\0' });
	ksym_buf_puts(out, ",\"prio\":");
	put_signed(out, line->prio);
	ksym_json_open(out, "stack", '[');
	for (uint32_t i = 0; i < line->depth; i++) {
		if (line->frames[i]->name)
			ksym_json_string(out, NULL, line->frames[i]->name);
		else
			ksym_json_address(out, NULL, line->frames[i]->address);
	}
	ksym_buf_putc(out, ']');
}

void ksym_sched_put_line_json(const struct ksym_analysis_run *run KSYM_UNUSED,
			      const struct ksym_sched_line *line, struct ksym_buf *out)
{
	static const char *const events[] = { "switch", "wakeup", "migration", "lost" };

	ksym_buf_putc(out, '{');
	ksym_json_string(out, "event", events[line->kind]);
	ksym_json_number(out, "time_ns", line->time);
	ksym_json_number_if(out, "cpu", (uint64_t)line->cpu, line->cpu >= 0);
	if (line->thread)
		put_thread_json(out, line->thread);
	if (line->other) {
		ksym_json_open(out, line->kind == KSYM_SCHED_SWITCH ? "next" : "target", '{');
		put_thread_json(out, line->other);
		ksym_buf_putc(out, '}');
	}
	if (line->kind == KSYM_SCHED_SWITCH)
		put_switch_json(line, out);
	else if (line->kind == KSYM_SCHED_MIGRATION)
		ksym_buf_printf(out, ",\"from_cpu\":%d,\"to_cpu\":%d", line->from_cpu,
				line->to_cpu);
	else if (line->kind == KSYM_SCHED_LOSS)
		ksym_json_number(out, "lost", line->lost);
	ksym_buf_puts(out, "}\n");
}
