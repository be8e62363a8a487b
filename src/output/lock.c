// SPDX-License-Identifier: MIT
#include "output/lock.h"

#include <inttypes.h>

#include "analysis/stack_column.h"
#include "base/escape.h"

enum {
	COUNT_WIDTH = 10,
	TIME_WIDTH = 12,
	NAME_WIDTH = 20,
	ADDRESS_DIGITS = 16,
};

struct printer {
	const struct ksym_locks *locks;
	const struct ksym_rows *rows;
	struct ksym_buf *out;
	enum ksym_lock_table table;
	size_t shown;
	bool raw_addresses;
};

/* Without a row, their titles. */
static void put_aggregates(const struct printer *printer, const struct ksym_row *row)
{
	const char *separator = printer->locks->separator;

	ksym_for_each_word(word, len, printer->locks->fields) {
		const struct ksym_field *field = printer->rows->view->columns.at;
		bool is_time;
		int width;

		while (strncmp(field->name, word, len) != 0)
			field++;
		is_time = field->column->type == KSYM_TYPE_DURATION;
		width = separator ? 0 : is_time ? TIME_WIDTH : COUNT_WIDTH;
		if (!row)
			ksym_buf_printf(printer->out, "%*s", width, field->column->title);
		else if (is_time && !separator)
			ksym_put_duration(printer->out,
					  ksym_row_number(printer->rows, row, 0, field), width);
		else
			ksym_buf_put_decimal(printer->out,
					     ksym_row_number(printer->rows, row, 0, field),
					     (unsigned int)width, ' ');
		ksym_buf_printf(printer->out, "%s ", separator ?: "");
	}
}

static const struct ksym_value *key_of(const struct printer *printer, const struct ksym_row *row,
				       const char *name)
{
	return ksym_row_key(printer->rows->view, row, name);
}

/* The text of the key "lock" is the address, a blank and the name. */
static const char *lock_name(const struct ksym_value *lock)
{
	return lock->text + ADDRESS_DIGITS + 1;
}

/* The text of the key "thread" is the name, a colon and the tid. */
static int thread_name_length(const struct ksym_value *thread)
{
	return (int)(strrchr(thread->text, ':') - thread->text);
}

static void put_stack(const struct printer *printer, const char *frames)
{
	const char *separator = printer->locks->separator;

	ksym_for_each_frame_text(at, len, frames) {
		int digits = (int)strcspn(at, " ");

		if (separator)
			ksym_buf_printf(printer->out, "%s %.*s", at == frames ? separator : ":",
					(int)len, at);
		else
			ksym_buf_printf(printer->out, "\n\t\t\t%.*s %.*s", digits, at,
					(int)len - digits, at + digits);
	}
}

static void put_caller(const struct printer *printer, const struct ksym_row *row)
{
	const char *separator = printer->locks->separator,
		   *type = key_of(printer, row, "type")->text;

	if (separator)
		ksym_buf_printf(printer->out, "%s%s ", type, separator);
	else
		ksym_buf_printf(printer->out, "  %10s   ", type);
	if (printer->raw_addresses)
		ksym_buf_printf(printer->out, "%#" PRIx64, ksym_row_frame(row)->address);
	else
		ksym_buf_puts(printer->out, key_of(printer, row, "caller")->text);
	if (printer->table == KSYM_LOCK_BY_STACK)
		put_stack(printer, key_of(printer, row, "stack")->text);
}

static void put_contention_keys(const struct printer *printer, const struct ksym_row *row)
{
	const struct ksym_value *thread = key_of(printer, row, "thread"),
				*lock = key_of(printer, row, "lock");
	const char *separator = printer->locks->separator;
	struct ksym_buf *out = printer->out;

	if (thread && separator)
		ksym_buf_printf(out, "%" PRId64 "%s %.*s", thread->number, separator,
				thread_name_length(thread), thread->text);
	else if (thread)
		ksym_buf_printf(out, "  %10" PRId64 "   %.*s", thread->number,
				thread_name_length(thread), thread->text);
	else if (lock && separator)
		ksym_buf_printf(out, "%" PRIx64 "%s %s%s %s", lock->address, separator,
				lock_name(lock), separator, key_of(printer, row, "kind")->text);
	else if (lock)
		ksym_buf_printf(out, "  %016" PRIx64 "   %s (%s)", lock->address, lock_name(lock),
				key_of(printer, row, "kind")->text);
	else
		put_caller(printer, row);
}

static void put_contention_heading(const struct printer *printer)
{
	static const struct {
		int width;
		const char *first, *second, *in_csv;
	} titles[] = {
		[KSYM_LOCK_BY_CALLER] = { 10, "type", "caller" },
		[KSYM_LOCK_BY_LOCK] = { ADDRESS_DIGITS, "address", "symbol", "type" },
		[KSYM_LOCK_BY_THREAD] = { 10, "pid", "comm" },
		[KSYM_LOCK_BY_STACK] = { 10, "type", "caller", "stacktrace" },
	};
	const char *separator = printer->locks->separator;
	__auto_type title = &titles[printer->table];

	ksym_buf_puts(printer->out, separator ? "# output: " : "");
	put_aggregates(printer, NULL);
	if (!separator) {
		ksym_buf_printf(printer->out, "  %*s   %s\n\n", title->width, title->first,
				title->second);
		return;
	}
	ksym_buf_printf(printer->out, "%s%s %s", title->first, separator, title->second);
	if (title->in_csv)
		ksym_buf_printf(printer->out, "%s %s", separator, title->in_csv);
	ksym_buf_putc(printer->out, '\n');
}

static void put_contention(const struct printer *printer)
{
	if (!printer->locks->quiet)
		put_contention_heading(printer);
	for (size_t i = 0; i < printer->shown; i++) {
		put_aggregates(printer, printer->rows->rows.at[i]);
		put_contention_keys(printer, printer->rows->rows.at[i]);
		ksym_buf_putc(printer->out, '\n');
	}
}

/* A lock without a name is shown by its address. */
static const char *report_name(const struct printer *printer, const struct ksym_row *row, int *len)
{
	const struct ksym_value *thread = key_of(printer, row, "thread"),
				*lock = key_of(printer, row, "lock");
	const char *name;

	if (lock && (printer->raw_addresses || (!lock->name && !lock->symbol))) {
		*len = ADDRESS_DIGITS;
		return lock->text;
	}
	if (thread) {
		*len = thread_name_length(thread);
		return thread->text;
	}
	name = lock ? lock_name(lock) : key_of(printer, row, "name")->text;
	*len = (int)strlen(name);
	return name;
}

static void put_report(const struct printer *printer)
{
	int width = NAME_WIDTH, len;

	for (size_t i = 0; i < printer->shown; i++) {
		report_name(printer, printer->rows->rows.at[i], &len);
		width = KSYM_MAX(width, len);
	}
	if (!printer->locks->quiet) {
		ksym_buf_printf(printer->out, "%*s ", width, "Name");
		put_aggregates(printer, NULL);
		ksym_buf_puts(printer->out, "\n\n");
	}
	for (size_t i = 0; i < printer->shown; i++) {
		const char *name = report_name(printer, printer->rows->rows.at[i], &len);

		ksym_buf_printf(printer->out, "%*.*s ", width, len, name);
		put_aggregates(printer, printer->rows->rows.at[i]);
		ksym_buf_putc(printer->out, '\n');
	}
}

struct ksym_error *ksym_lock_write(const struct ksym_analysis_run *run, bool raw_addresses,
				   struct ksym_buf *out)
{
	ksym_vec_for_each(table, &run->tables) {
		KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;

		KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, &rows));
		(run->analysis == &ksym_lock_report_analysis ? put_report : put_contention)(
			&(struct printer){ run->state, rows, out, table->view - run->views,
					   KSYM_MIN(rows->rows.len, table->max_rows),
					   raw_addresses });
	}
	return NULL;
}
