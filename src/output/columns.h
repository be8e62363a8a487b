/* SPDX-License-Identifier: MIT */
/* The columns of a table, in perf's layout: their widths, their titles and the text of a row. */
#ifndef KSYM_OUTPUT_COLUMNS_H
#define KSYM_OUTPUT_COLUMNS_H

#include "base/escape.h"
#include "table/rows.h"

/* Percentages from these up are red and green, as in perf. */
#define KSYM_HOT_PERCENT 5.0
#define KSYM_WARM_PERCENT 0.5

/* All zeros is the default. */
struct ksym_table_style {
	const char *separator;		      /* between cells, for scripts */
	unsigned int widths[KSYM_MAX_FIELDS]; /* by the view's columns; 0: as wide as need be */
	bool hidden[KSYM_MAX_FIELDS];	      /* by the view's keys: leave out that column */
	double percent_limit;		      /* rows below it are left out */
	bool json, colour;
	bool brief;		/* no sum of the periods, and fewer blank lines */
	bool quiet;		/* no titles and totals */
	bool omit_first_frame;	/* of a call graph, as perf does if the symbol is the first key */
	const char *time_range; /* for the totals, or NULL */
};

struct ksym_column_layout {
	const struct ksym_field *field;
	size_t width;
	size_t part_width; /* of an aggregate's number for one event */
	bool fixed, has_text, has_label;
};

struct ksym_columns {
	const struct ksym_view *view;
	const struct ksym_table_style *style;
	struct ksym_column_layout at[KSYM_MAX_FIELDS];
	size_t len;
};

/* Makes each column as wide as its title. */
void ksym_columns_init(struct ksym_columns *columns, const struct ksym_view *view,
		       const struct ksym_table_style *style, uint32_t event_count);
/* Widens the columns for a row. */
void ksym_columns_fit(struct ksym_columns *columns, const struct ksym_row *row);
/* After all rows: drops hidden columns, and with `empty`, tracepoint fields that no row has. */
void ksym_columns_drop(struct ksym_columns *columns, bool empty);
/* The three above for a whole table. */
void ksym_columns_for_rows(struct ksym_columns *columns, const struct ksym_rows *rows,
			   const struct ksym_table_style *style);

/* The text between two cells. */
static inline const char *ksym_columns_separator(const struct ksym_columns *columns)
{
	return columns->style->separator ? columns->style->separator : "  ";
}

/* Each puts the cells of one line, with nothing before the first or after the last. */
void ksym_columns_put_titles(const struct ksym_columns *columns, struct ksym_buf *out);
void ksym_columns_put_dots(const struct ksym_columns *columns, struct ksym_buf *out);
void ksym_columns_put_row(const struct ksym_columns *columns, const struct ksym_rows *rows,
			  const struct ksym_row *row, struct ksym_buf *out);

/* One cell. With `padded`, it fills its column. */
void ksym_columns_put_cell(const struct ksym_columns *columns,
			   const struct ksym_column_layout *column, const struct ksym_rows *rows,
			   const struct ksym_row *row, bool padded, struct ksym_buf *out);

/* As "12.34%", right-aligned. Returns its width, which colour does not add to. */
size_t ksym_put_percent(struct ksym_buf *out, double percent, size_t width, bool colour);

/*
 * Hides the column of a key for which the filter allows one value only, as perf does, and appends
 * a line such as "# dso: libc.so.6" for it.
 */
void ksym_table_style_hide_filtered(struct ksym_table_style *style, const struct ksym_view *view,
				    const struct ksym_filter *filter, struct ksym_buf *lines);

/* Appends a line in which every name is escaped, so that none can add a line. */
#define ksym_put_line(out, ...) \
	(ksym_buf_printf_printable(out, __VA_ARGS__), ksym_buf_putc(out, '\n'))

#endif
