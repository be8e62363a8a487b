// SPDX-License-Identifier: MIT
#include "output/columns.h"

#include <math.h>

#include "base/parallel.h"

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
	TIME_WIDTH = 12,
	NANOSECOND_TIME_WIDTH = 16,
	ADDRESS_WIDTH = 16,
};

static size_t put_percent(struct ksym_buf *out, const char *lead, double percent, size_t width,
			  bool colour)
{
	/* Rounded as by "%.2f", which would make a report 4% slower. */
	uint64_t hundredths = (uint64_t)llrintl(KSYM_MAX(percent, 0) * 100.0L);
	size_t start;

	colour = colour && percent > KSYM_WARM_PERCENT;
	if (colour)
		ksym_buf_puts(out, percent >= KSYM_HOT_PERCENT ? "\033[31m" : "\033[32m");
	start = out->len;
	ksym_buf_puts(out, lead);
	ksym_buf_put_decimal(out, hundredths / 100, width > 4 ? (unsigned int)width - 4 : 0, ' ');
	ksym_buf_putc(out, '.');
	ksym_buf_put_decimal(out, hundredths % 100, 2, '0');
	ksym_buf_putc(out, '%');
	width = out->len - start;
	if (colour)
		ksym_buf_puts(out, "\033[m");
	return width;
}

size_t ksym_put_percent(struct ksym_buf *out, double percent, size_t width, bool colour)
{
	return put_percent(out, "", percent, width, colour);
}

static struct ksym_column_layout make_column(const struct ksym_view *view,
					     const struct ksym_field *field, size_t given_width,
					     uint32_t event_count)
{
	size_t title = strlen(ksym_field_title(view, field));
	struct ksym_column_layout column = { .field = field, .width = title, .fixed = given_width };

	if (field->column->aggregate) {
		size_t usual =
			field->column->type == KSYM_TYPE_PERCENT ? PERCENT_WIDTH : NUMBER_WIDTH;

		column.part_width = given_width ? given_width : KSYM_MAX(usual, title);
		column.width = KSYM_MAX(column.part_width * event_count, title);
	} else if (given_width) {
		column.width = given_width;
	} else if (field->column->type == KSYM_TYPE_TIME) {
		column.width = view->nanoseconds ? NANOSECOND_TIME_WIDTH : TIME_WIDTH;
	}
	return column;
}

void ksym_columns_init(struct ksym_columns *columns, const struct ksym_view *view,
		       const struct ksym_table_style *style, uint32_t event_count)
{
	*columns = (struct ksym_columns){ .view = view, .style = style };
	for (size_t i = 0; i < view->columns.len; i++)
		columns->at[columns->len++] =
			make_column(view, &view->columns.at[i], style->widths[i], event_count);
}

/* The keys whose columns perf widens for a row that shows an address. Each may be NULL. */
struct address_keys {
	const struct ksym_field *symbol, *dso;
};

static struct address_keys address_keys_of(const struct ksym_view *view)
{
	return (struct address_keys){ ksym_fields_find(&view->keys, "symbol"),
				      ksym_fields_find(&view->keys, "dso") };
}

static void fit_row(struct ksym_columns *columns, struct address_keys keys,
		    const struct ksym_row *row)
{
	const struct ksym_value *symbol =
		keys.symbol ? ksym_row_value(row, keys.symbol->index) : NULL;
	bool shows_address = symbol && !symbol->name;

	for (struct ksym_column_layout *column = columns->at; column < columns->at + columns->len;
	     column++) {
		const struct ksym_field *field = column->field;
		const struct ksym_value *value;
		size_t width;

		if (field->column->aggregate || !(value = ksym_row_value(row, field->index)))
			continue;
		width = value->text_len;
		column->has_text |= width > 0;
		column->has_label |= value->label != NULL;
		if (shows_address && field->index == keys.symbol->index)
			width = strlen("[k] 0x") + ADDRESS_WIDTH;
		else if (shows_address && !columns->style->separator && keys.dso &&
			 field->index == keys.dso->index)
			width = KSYM_MAX(width, (size_t)ADDRESS_WIDTH);
		if (!column->fixed)
			column->width = KSYM_MAX(column->width, width);
	}
}

void ksym_columns_fit(struct ksym_columns *columns, const struct ksym_row *row)
{
	fit_row(columns, address_keys_of(columns->view), row);
}

void ksym_columns_drop(struct ksym_columns *columns, bool empty)
{
	size_t kept = 0;

	for (size_t i = 0; i < columns->len; i++) {
		const struct ksym_column_layout *column = &columns->at[i];
		const struct ksym_field *field = column->field;

		/* One name may select several functions, which only their labels tell apart. */
		if (!field->column->aggregate && columns->style->hidden[field->index] &&
		    !column->has_label)
			continue;
		if (!empty || column->has_text || field->column != &ksym_tracepoint_column)
			columns->at[kept++] = *column;
	}
	columns->len = kept;
}

struct fitting {
	const struct ksym_rows *rows;
	const struct ksym_columns empty;
	struct ksym_columns *columns;
	pthread_mutex_t lock;
};

static struct ksym_error *fit_rows(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				   size_t end)
{
	struct fitting *fitting = context;
	const struct ksym_rows *rows = fitting->rows;
	struct address_keys keys = address_keys_of(rows->view);
	struct ksym_columns own = fitting->empty;

	for (size_t i = first; i < end; i++) {
		ksym_rows_prefetch(rows, i);
		fit_row(&own, keys, rows->rows.at[i]);
	}

	pthread_mutex_lock(&fitting->lock);
	for (size_t i = 0; i < own.len; i++) {
		struct ksym_column_layout *column = &fitting->columns->at[i];

		column->width = KSYM_MAX(column->width, own.at[i].width);
		column->has_text |= own.at[i].has_text;
		column->has_label |= own.at[i].has_label;
	}
	pthread_mutex_unlock(&fitting->lock);
	return NULL;
}

void ksym_columns_for_rows(struct ksym_columns *columns, const struct ksym_rows *rows,
			   const struct ksym_table_style *style)
{
	ksym_columns_init(columns, rows->view, style, rows->events.count);
	ksym_error_free(ksym_parallel_ranges(
		ksym_replay_jobs(rows->replay), rows->rows.len, fit_rows,
		&(struct fitting){ rows, *columns, columns, PTHREAD_MUTEX_INITIALIZER }));
	ksym_columns_drop(columns, true);
}

/* Cuts the text to the column's width, though never within a character. Returns its length. */
static size_t put_text(const struct ksym_column_layout *column, const char *text, size_t len,
		       bool right_aligned, struct ksym_buf *out)
{
	size_t blanks;

	if (len > column->width) {
		for (len = column->width; len && (text[len] & 0xc0) == 0x80;)
			len--;
	}
	blanks = right_aligned ? column->width - len : 0;
	ksym_buf_fill(out, ' ', blanks);
	ksym_buf_put(out, text, len);
	return blanks + len;
}

void ksym_columns_put_titles(const struct ksym_columns *columns, struct ksym_buf *out)
{
	for (size_t i = 0; i < columns->len; i++) {
		const struct ksym_column_layout *column = &columns->at[i];
		const char *title = ksym_field_title(columns->view, column->field);
		const struct ksym_column *kind = column->field->column;
		size_t len;

		ksym_buf_puts(out, i ? ksym_columns_separator(columns) : "");
		len = put_text(column, title, strlen(title),
			       kind->aggregate || kind == &ksym_tracepoint_column, out);
		ksym_buf_fill(out, ' ', column->width - len);
	}
}

void ksym_columns_put_dots(const struct ksym_columns *columns, struct ksym_buf *out)
{
	for (size_t i = 0; i < columns->len; i++) {
		ksym_buf_puts(out, i ? ksym_columns_separator(columns) : "");
		ksym_buf_fill(out, '.', columns->at[i].width);
	}
}

static size_t put_aggregate(const struct ksym_columns *columns,
			    const struct ksym_column_layout *column, const struct ksym_rows *rows,
			    const struct ksym_row *row, struct ksym_buf *out)
{
	size_t width = columns->style->separator ? 0 : column->part_width - 1, len = 0;
	const struct ksym_field *field = column->field;

	for (uint32_t event = 0; event < rows->events.count; event++) {
		size_t start = out->len, blanks;

		if (field->column->type == KSYM_TYPE_PERCENT) {
			len += put_percent(out, " ", ksym_row_percent(rows, row, event, field),
					   width, columns->style->colour);
			continue;
		}
		/* Once to measure it, and again after the blanks. */
		ksym_put_typed(out, rows->view, field->column,
			       ksym_row_number(rows, row, event, field));
		blanks = 1 + width - KSYM_MIN(width, out->len - start);
		out->len = start;
		ksym_buf_fill(out, ' ', blanks);
		ksym_put_typed(out, rows->view, field->column,
			       ksym_row_number(rows, row, event, field));
		len += out->len - start;
	}
	return len;
}

static size_t put_key(const struct ksym_columns *columns, const struct ksym_column_layout *column,
		      const struct ksym_value *value, struct ksym_buf *out)
{
	const char *separator = columns->style->separator;
	size_t start = out->len;
	size_t len = put_text(column, value->text, value->text_len,
			      column->field->column->flags & KSYM_COLUMN_RIGHT_ALIGNED, out);

	/* A separator inside a name would split the cell. */
	for (size_t i = start; separator && i < out->len; i++) {
		if (out->data[i] == separator[0])
			out->data[i] = '.';
	}
	return len;
}

void ksym_columns_put_cell(const struct ksym_columns *columns,
			   const struct ksym_column_layout *column, const struct ksym_rows *rows,
			   const struct ksym_row *row, bool padded, struct ksym_buf *out)
{
	size_t len;

	if (column->field->column->aggregate)
		len = put_aggregate(columns, column, rows, row, out);
	else
		len = put_key(columns, column, ksym_row_value(row, column->field->index), out);

	padded |= column->field->column->flags & KSYM_COLUMN_PADDED;
	if (padded && len < column->width)
		ksym_buf_fill(out, ' ', column->width - len);
}

void ksym_columns_put_row(const struct ksym_columns *columns, const struct ksym_rows *rows,
			  const struct ksym_row *row, struct ksym_buf *out)
{
	for (size_t i = 0; i < columns->len; i++) {
		ksym_buf_puts(out, i ? ksym_columns_separator(columns) : "");
		ksym_columns_put_cell(columns, &columns->at[i], rows, row, i + 1 < columns->len,
				      out);
	}
}

void ksym_table_style_hide_filtered(struct ksym_table_style *style, const struct ksym_view *view,
				    const struct ksym_filter *filter, struct ksym_buf *lines)
{
	size_t hidden = 0;

	ksym_fields_for_each(key, &view->keys) {
		const char *list = ksym_streq(key->name, "comm")     ? filter->comms
				   : ksym_streq(key->name, "dso")    ? filter->dsos
				   : ksym_streq(key->name, "symbol") ? filter->symbols
								     : NULL;

		/* With children, callers have rows too, in other objects and functions. */
		if (!list || strchr(list, ',') || ksym_starts_with(list, "file://") ||
		    view->hierarchy || (view->children && key->column->of_frame))
			continue;
		style->hidden[key->index] = true;
		hidden++;
		ksym_put_line(lines, "# %s: %s", key->name, list);
	}
	if (hidden == view->keys.len)
		memset(style->hidden, 0, sizeof(style->hidden));
}
