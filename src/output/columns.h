/* SPDX-License-Identifier: MIT */
/* The columns of a table, in perf's layout: their widths, their titles and the text of a row. */
#ifndef KSYM_OUTPUT_COLUMNS_H
#define KSYM_OUTPUT_COLUMNS_H

#include "table/rows.h"

/* Shares from these up are coloured. */
#define KSYM_HOT_PERCENT 5.0
#define KSYM_WARM_PERCENT 0.5

/* All zeros is the default. */
struct ksym_table_style {
	const char *separator;		      /* between cells, for scripts */
	unsigned int widths[KSYM_MAX_FIELDS]; /* by the view's columns; 0: as wide as need be */
	uint32_t hidden_kinds;		      /* a bit for each kind of field to leave out */
	double percent_limit;		      /* rows below it are left out */
	size_t max_rows;		      /* as text; 0: all */
	bool colour;
	bool brief;		/* no sum of the periods, and fewer blank lines */
	bool quiet;		/* no titles and totals */
	bool omit_first_frame;	/* of a call graph, as perf does if the symbol is the first key */
	const char *time_range; /* for the totals, or NULL */
};

struct ksym_column {
	const struct ksym_field *field;
	size_t width;
	size_t part_width; /* of a measure's number for one event */
	bool fixed, has_text;
};

struct ksym_columns {
	const struct ksym_view *view;
	const struct ksym_table_style *style;
	struct ksym_column at[KSYM_MAX_FIELDS];
	size_t len;
};

/* As wide as their titles. */
void ksym_columns_init(struct ksym_columns *columns, const struct ksym_view *view,
		       const struct ksym_table_style *style, uint32_t event_count);
/* Widens them for a row. */
void ksym_columns_fit(struct ksym_columns *columns, const struct ksym_row *row);
/* The two above for a whole table, without the fields of other events' tracepoints. */
void ksym_columns_for_rows(struct ksym_columns *columns, const struct ksym_rows *rows,
			   const struct ksym_table_style *style);

/* What stands between two cells. */
static inline const char *ksym_columns_joint(const struct ksym_columns *columns)
{
	return columns->style->separator ? columns->style->separator : "  ";
}

/* Each puts the cells of one line, with nothing before the first or after the last. */
void ksym_columns_put_titles(const struct ksym_columns *columns, struct ksym_buf *out);
void ksym_columns_put_dots(const struct ksym_columns *columns, struct ksym_buf *out);
void ksym_columns_put_row(const struct ksym_columns *columns, const struct ksym_rows *rows,
			  const struct ksym_row *row, struct ksym_buf *out);

/* One cell. With `padded`, it fills its column. */
void ksym_columns_put_cell(const struct ksym_columns *columns, const struct ksym_column *column,
			   const struct ksym_rows *rows, const struct ksym_row *row, bool padded,
			   struct ksym_buf *out);

/* As "12.34%", right-aligned. Returns its width, which colour does not add to. */
size_t ksym_put_percent(struct ksym_buf *out, double percent, size_t width, bool colour);

#endif
