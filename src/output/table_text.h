/* SPDX-License-Identifier: MIT */
/* A table as `report --stdio` prints it, or as JSON. */
#ifndef KSYM_OUTPUT_TABLE_TEXT_H
#define KSYM_OUTPUT_TABLE_TEXT_H

#include "base/ordered_output.h"
#include "output/columns.h"

enum {
	KSYM_TEXT_PIECE = 1 << 16 /* about how much text to gather before a flush */
};

/* Hands `text` to the sink, and empties it. */
struct ksym_error *ksym_text_flush(const struct ksym_text_sink *sink, struct ksym_buf *text);

/* Prints the totals, the titles, and the first `max_rows` rows with their call graphs. */
struct ksym_error *ksym_table_print(const struct ksym_rows *rows, size_t max_rows,
				    const struct ksym_table_style *style,
				    const struct ksym_text_sink *sink);

/* One line of JSON for each row. */
struct ksym_error *ksym_table_print_json(const struct ksym_rows *rows, size_t max_rows,
					 const struct ksym_table_style *style,
					 const struct ksym_text_sink *sink);

/* Builds and prints each of the tables, as text or JSON. `zoom` may be NULL. */
struct ksym_error *ksym_tables_print(const struct ksym_profile *profile,
				     const struct ksym_tables *tables, const struct ksym_zoom *zoom,
				     const struct ksym_table_style *style,
				     const struct ksym_text_sink *sink);

/* Such as "Samples: 5K of event 'cycles'". */
void ksym_table_put_samples(const struct ksym_rows *rows, struct ksym_buf *out);

static inline bool ksym_row_is_shown(const struct ksym_rows *rows, const struct ksym_row *row,
				     const struct ksym_table_style *style)
{
	return ksym_percent(ksym_row_period(rows, row), rows->totals[0].period) >=
	       style->percent_limit;
}

/* Appends a row's call tree in one of perf's four styles. Safe from any thread. */
struct ksym_error *ksym_call_graph_put(const struct ksym_rows *rows, const struct ksym_row *row,
				       const struct ksym_table_style *style, struct ksym_buf *out);

#endif
