// SPDX-License-Identifier: MIT
#include "output/columns.h"

#include <math.h>

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
	TIME_WIDTH = 12,
	NANOSECOND_TIME_WIDTH = 16,
	ADDRESS_WIDTH = 16, /* the least for objects, once a row shows an address */
};

/* As printf's "%*.2f", which is only asked where the rounding is close. */
static void put_hundredths(struct ksym_buf *out, double value, size_t width)
{
	double scaled = value * 100, rounded = floor(scaled + 0.5);
	uint64_t hundredths;

	if (value > 100 || fabs(scaled - rounded) > 0.499999) {
		ksym_buf_printf(out, "%*.2f", (int)width, value);
		return;
	}
	hundredths = (uint64_t)rounded;
	ksym_buf_put_decimal(out, hundredths / 100, width > 3 ? (unsigned int)width - 3 : 0, ' ');
	ksym_buf_putc(out, '.');
	ksym_buf_put_decimal(out, hundredths % 100, 2, '0');
}

static size_t put_percent(struct ksym_buf *out, const char *lead, double percent, size_t width,
			  bool colour)
{
	size_t start;

	colour = colour && percent > KSYM_WARM_PERCENT;
	if (colour)
		ksym_buf_puts(out, percent >= KSYM_HOT_PERCENT ? "\033[31m" : "\033[32m");
	start = out->len;
	ksym_buf_puts(out, lead);
	put_hundredths(out, percent, width ? width - 1 : 0);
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

static bool is_number(enum ksym_field_kind kind)
{
	return kind == KSYM_SORT_SAMPLES || kind == KSYM_SORT_PERIOD;
}

static bool is_right_aligned(enum ksym_field_kind kind)
{
	return ksym_field_is_measure(kind) || kind == KSYM_SORT_TRACEPOINT;
}

static struct ksym_column make_column(const struct ksym_view *view, const struct ksym_field *field,
				      size_t given_width, uint32_t event_count)
{
	size_t title = strlen(ksym_field_title(view, field));
	struct ksym_column column = { .field = field, .width = title, .fixed = given_width };

	if (ksym_field_is_measure(field->kind)) {
		size_t usual = is_number(field->kind) ? NUMBER_WIDTH : PERCENT_WIDTH;

		column.part_width = given_width ? given_width : KSYM_MAX(usual, title);
		column.width = KSYM_MAX(column.part_width * event_count, title);
	} else if (given_width) {
		column.width = given_width;
	} else if (field->kind == KSYM_SORT_TIME) {
		column.width = view->nanoseconds ? NANOSECOND_TIME_WIDTH : TIME_WIDTH;
	}
	return column;
}

void ksym_columns_init(struct ksym_columns *columns, const struct ksym_view *view,
		       const struct ksym_table_style *style, uint32_t event_count)
{
	*columns = (struct ksym_columns){ .view = view, .style = style };
	for (size_t i = 0; i < view->columns.len; i++) {
		const struct ksym_field *field = &view->columns.at[i];

		if (!(style->hidden_kinds & 1U << field->kind))
			columns->at[columns->len++] =
				make_column(view, field, style->widths[i], event_count);
	}
}

static bool shows_address(const struct ksym_columns *columns, const struct ksym_row *row)
{
	const struct ksym_field *symbol = ksym_fields_find(&columns->view->keys, KSYM_SORT_SYMBOL);

	return symbol && row->values[symbol->key] && !row->values[symbol->key]->name;
}

void ksym_columns_fit(struct ksym_columns *columns, const struct ksym_row *row)
{
	for (struct ksym_column *column = columns->at; column < columns->at + columns->len;
	     column++) {
		enum ksym_field_kind kind = column->field->kind;
		size_t width;

		if (ksym_field_is_measure(kind) || !row->values[column->field->key])
			continue;
		width = row->values[column->field->key]->text_len;
		column->has_text |= width > 0;
		if (kind == KSYM_SORT_DSO && width < ADDRESS_WIDTH && !columns->style->separator &&
		    shows_address(columns, row))
			width = ADDRESS_WIDTH;
		if (kind == KSYM_SORT_SYMBOL && shows_address(columns, row))
			width = strlen("[k] 0x") + ADDRESS_WIDTH;
		if (!column->fixed)
			column->width = KSYM_MAX(column->width, width);
	}
}

void ksym_columns_for_rows(struct ksym_columns *columns, const struct ksym_rows *rows,
			   const struct ksym_table_style *style)
{
	size_t kept = 0;

	ksym_columns_init(columns, rows->view, style, rows->events.count);
	ksym_vec_for_each(row, &rows->rows)
		ksym_columns_fit(columns, *row);

	for (size_t i = 0; i < columns->len; i++) {
		if (columns->at[i].has_text || columns->at[i].field->kind != KSYM_SORT_TRACEPOINT)
			columns->at[kept++] = columns->at[i];
	}
	columns->len = kept;
}

/* Cuts the text to the column's width, though never within a character. Returns its length. */
static size_t put_text(const struct ksym_column *column, const char *text, size_t len,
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
		const struct ksym_column *column = &columns->at[i];
		const char *title = ksym_field_title(columns->view, column->field);
		size_t len;

		ksym_buf_puts(out, i ? ksym_columns_joint(columns) : "");
		len = put_text(column, title, strlen(title), is_right_aligned(column->field->kind),
			       out);
		ksym_buf_fill(out, ' ', column->width - len);
	}
}

void ksym_columns_put_dots(const struct ksym_columns *columns, struct ksym_buf *out)
{
	for (size_t i = 0; i < columns->len; i++) {
		ksym_buf_puts(out, i ? ksym_columns_joint(columns) : "");
		ksym_buf_fill(out, '.', columns->at[i].width);
	}
}

static size_t put_measure(const struct ksym_columns *columns, const struct ksym_column *column,
			  const struct ksym_rows *rows, const struct ksym_row *row,
			  struct ksym_buf *out)
{
	size_t width = columns->style->separator ? 0 : column->part_width - 1, len = 0;
	enum ksym_field_kind kind = column->field->kind;

	for (uint32_t event = 0; event < rows->events.count; event++) {
		uint64_t value = row->measures[event].of[kind];
		size_t start = out->len;

		if (is_number(kind)) {
			ksym_buf_putc(out, ' ');
			ksym_buf_put_decimal(out, value, (unsigned int)width, ' ');
			len += out->len - start;
		} else {
			len += put_percent(out, " ",
					   ksym_percent(value, rows->totals[event].period), width,
					   columns->style->colour);
		}
	}
	return len;
}

static size_t put_key(const struct ksym_columns *columns, const struct ksym_column *column,
		      const struct ksym_value *value, struct ksym_buf *out)
{
	enum ksym_field_kind kind = column->field->kind;
	const char *separator = columns->style->separator;
	size_t start = out->len;
	size_t len = put_text(column, value->text, value->text_len,
			      is_right_aligned(kind) || kind == KSYM_SORT_SYMBOL_SIZE, out);

	/* A name must not add a cell. */
	for (size_t i = start; separator && i < out->len; i++) {
		if (out->data[i] == separator[0])
			out->data[i] = '.';
	}
	return len;
}

void ksym_columns_put_cell(const struct ksym_columns *columns, const struct ksym_column *column,
			   const struct ksym_rows *rows, const struct ksym_row *row, bool padded,
			   struct ksym_buf *out)
{
	enum ksym_field_kind kind = column->field->kind;
	size_t len;

	if (ksym_field_is_measure(kind))
		len = put_measure(columns, column, rows, row, out);
	else
		len = put_key(columns, column, row->values[column->field->key], out);

	/* perf pads these at the end of a line too. */
	padded |= kind == KSYM_SORT_COMM || kind == KSYM_SORT_PID || kind == KSYM_SORT_DSO ||
		  kind == KSYM_SORT_PARENT;
	if (padded && len < column->width)
		ksym_buf_fill(out, ' ', column->width - len);
}

void ksym_columns_put_row(const struct ksym_columns *columns, const struct ksym_rows *rows,
			  const struct ksym_row *row, struct ksym_buf *out)
{
	for (size_t i = 0; i < columns->len; i++) {
		ksym_buf_puts(out, i ? ksym_columns_joint(columns) : "");
		ksym_columns_put_cell(columns, &columns->at[i], rows, row, i + 1 < columns->len,
				      out);
	}
}
