// SPDX-License-Identifier: MIT
#include "output/table_text.h"

#include "table/call_tree.h"

enum {
	LARGEST_SLICE = 1024, /* in rows */
	LEVEL_INDENT = 3,
};

struct printer {
	const struct ksym_rows *rows;
	struct ksym_columns columns;
	KSYM_VEC(size_t) slices; /* the row that each begins with, and then the end of the last */
	struct ksym_buf out;
};

static void printer_free(struct printer *printer)
{
	ksym_vec_free(&printer->slices);
	ksym_buf_free(&printer->out);
}

struct ksym_error *ksym_text_flush(const struct ksym_text_sink *sink, struct ksym_buf *text)
{
	size_t len = text->len;

	KSYM_TRY_ALLOC(!text->failed);
	text->len = 0;
	return len ? sink->emit(sink->context, text->data, len) : NULL;
}

static struct ksym_count sum_totals(const struct ksym_rows *rows)
{
	struct ksym_count sum = { 0 };

	for (uint32_t i = 0; i < rows->events.count; i++)
		ksym_count_add(&sum, rows->totals[i]);
	return sum;
}

static uint64_t count_samples(const struct ksym_rows *rows)
{
	const struct ksym_fields *cells = &rows->view->cells;
	const struct ksym_field *recorded = ksym_fields_find(cells, KSYM_RECORDED_SAMPLES);
	uint64_t sum = 0;

	if (!recorded)
		return sum_totals(rows).samples;
	for (uint32_t i = 0; i < rows->events.count; i++)
		sum += rows->cell_totals[i * cells->len + recorded->cell];
	return sum;
}

static void put_event_names(const struct ksym_rows *rows, struct ksym_buf *out)
{
	struct ksym_perf_event *const *events =
		ksym_replay_header(rows->replay)->events.at + rows->events.first;
	const char *group = events[0]->group_name;
	bool recorded_as_group = rows->events.count > 1 &&
				 events[rows->events.count - 1]->leader == rows->events.first;

	if (recorded_as_group) {
		bool named = group && *group && !ksym_streq(group, "{anon_group}");

		ksym_buf_put_printable(out, named ? group : "anon group");
		ksym_buf_puts(out, " { ");
	}
	for (uint32_t i = 0; i < rows->events.count; i++)
		ksym_buf_printf_printable(out, "%s%s", i ? ", " : "", events[i]->name);
	ksym_buf_puts(out, recorded_as_group ? " }" : "");
}

void ksym_table_put_samples(const struct ksym_rows *rows, struct ksym_buf *out)
{
	double samples = (double)count_samples(rows);
	const char *unit = " KMG";

	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	ksym_buf_printf(out, "Samples: %llu%c of ", (unsigned long long)samples, *unit);
	if (rows->view->name) {
		ksym_buf_printf(out, "table '%s'", rows->view->name);
		return;
	}
	ksym_buf_puts(out, rows->events.count > 1 ? "events '" : "event '");
	put_event_names(rows, out);
	ksym_buf_putc(out, '\'');
}

static void put_totals(const struct ksym_rows *rows, const struct ksym_table_style *style,
		       struct ksym_buf *out)
{
	ksym_buf_puts(out, "# ");
	ksym_table_put_samples(rows, out);
	if (style->time_range)
		ksym_buf_printf_printable(out, " (time slices: %s)", style->time_range);
	if (style->brief) {
		ksym_buf_putc(out, '\n');
		return;
	}
	if (rows->view->by_weight) {
		ksym_buf_printf(out, "\n# Total weight : %llu\n",
				(unsigned long long)sum_totals(rows).period);
		ksym_put_line(out, "# Sort order   : %s",
			      rows->view->flags.sort ?: rows->view->flags.default_sort);
		ksym_buf_puts(out, "#\n");
		return;
	}
	ksym_buf_printf(out, "\n# Event count (approx.): %llu\n#\n",
			(unsigned long long)sum_totals(rows).period);
}

static void put_flat_titles(const struct ksym_columns *columns, struct ksym_buf *out)
{
	ksym_buf_puts(out, "# ");
	ksym_columns_put_titles(columns, out);
	if (!columns->style->separator) {
		ksym_buf_puts(out, "\n# ");
		ksym_columns_put_dots(columns, out);
		ksym_buf_puts(out, columns->style->brief ? "" : "\n#");
	}
	ksym_buf_putc(out, '\n');
}

/* In a hierarchy the aggregates stand side by side, and each level shows one key after them. */
static struct ksym_columns only_aggregates(const struct ksym_columns *columns)
{
	struct ksym_columns aggregates = { .view = columns->view, .style = columns->style };

	for (size_t i = 0; i < columns->len; i++) {
		if (columns->at[i].field->column->aggregate)
			aggregates.at[aggregates.len++] = columns->at[i];
	}
	return aggregates;
}

static size_t indent_for(const struct ksym_columns *columns, size_t levels)
{
	return columns->style->separator ? 0 : levels * LEVEL_INDENT;
}

static void put_hierarchy_titles(const struct ksym_columns *columns, struct ksym_buf *out)
{
	const struct ksym_fields *keys = &columns->view->keys;
	struct ksym_columns aggregates = only_aggregates(columns);
	size_t indent = indent_for(columns, keys->len - 1), keys_width = 0;

	ksym_buf_puts(out, "# ");
	ksym_buf_fill(out, ' ', indent);
	ksym_columns_put_titles(&aggregates, out);
	for (size_t i = 0; i < keys->len; i++) {
		const char *title = ksym_field_title(columns->view, &keys->at[i]);

		ksym_buf_puts(out, i ? " / " : ksym_columns_separator(columns));
		ksym_buf_puts(out, title + strspn(title, " "));
	}

	ksym_buf_puts(out, "\n# ");
	ksym_buf_fill(out, '.', indent);
	for (size_t i = 0; i < aggregates.len; i++) {
		ksym_buf_puts(out, i ? columns->style->separator ?: ".." : "");
		ksym_buf_fill(out, '.', aggregates.at[i].width);
	}
	for (const struct ksym_column_layout *column = columns->at;
	     column < columns->at + columns->len; column++) {
		size_t width = column->width + (size_t)column->field->index * LEVEL_INDENT;

		if (!column->field->column->aggregate)
			keys_width = KSYM_MAX(keys_width, width);
	}
	ksym_buf_puts(out, ksym_columns_separator(columns));
	ksym_buf_fill(out, '.', keys_width);
	ksym_buf_puts(out, "\n#\n");
}

static void trim_start(struct ksym_buf *out, size_t start)
{
	size_t end = start;

	while (end < out->len && out->data[end] == ' ')
		end++;
	if (end > start)
		memmove(out->data + start, out->data + end, out->len - end);
	out->len -= end - start;
}

static bool has_shown_subrow(const struct printer *printer, size_t index)
{
	const struct ksym_rows *rows = printer->rows;
	uint32_t level = rows->rows.at[index]->level;

	while (++index < rows->rows.len && rows->rows.at[index]->level > level) {
		if (ksym_row_is_shown(rows, rows->rows.at[index], printer->columns.style))
			return true;
	}
	return false;
}

static void put_hierarchy_row(const struct printer *printer, size_t index, struct ksym_buf *out)
{
	const struct ksym_columns *columns = &printer->columns;
	const struct ksym_row *row = printer->rows->rows.at[index];
	const struct ksym_column_layout *key = NULL;
	size_t levels = columns->view->keys.len, width = 0;

	ksym_buf_fill(out, ' ', (size_t)row->level * LEVEL_INDENT);
	for (const struct ksym_column_layout *column = columns->at;
	     column < columns->at + columns->len; column++) {
		if (!column->field->column->aggregate) {
			key = column->field->index == row->level ? column : key;
			continue;
		}
		ksym_buf_puts(out, width || !columns->style->separator
					   ? ksym_columns_separator(columns)
					   : "");
		ksym_columns_put_cell(columns, column, printer->rows, row, true, out);
		width += column->width + 2;
	}

	ksym_buf_fill(out, ' ', indent_for(columns, levels - 1));
	ksym_buf_puts(out, ksym_columns_separator(columns));
	if (key) {
		size_t start = out->len;

		ksym_columns_put_cell(columns, key, printer->rows, row, false, out);
		trim_start(out, start);
	}

	if (row->has_subrows && !has_shown_subrow(printer, index)) {
		ksym_buf_putc(out, '\n');
		ksym_buf_fill(out, ' ', indent_for(columns, levels + row->level) + width + 2);
		ksym_buf_printf(out, "no entry >= %.2f%%", columns->style->percent_limit);
	}
}

static struct ksym_error *format_slice(void *context, unsigned int worker KSYM_UNUSED, size_t slice,
				       struct ksym_buf *out)
{
	const struct printer *printer = context;
	const struct ksym_table_style *style = printer->columns.style;
	const struct ksym_rows *rows = printer->rows;

	for (size_t i = printer->slices.at[slice]; i < printer->slices.at[slice + 1]; i++) {
		const struct ksym_row *row = rows->rows.at[i];

		ksym_rows_prefetch(rows, i);
		if (!ksym_row_is_shown(rows, row, style))
			continue;
		if (rows->view->hierarchy) {
			put_hierarchy_row(printer, i, out);
		} else {
			ksym_buf_puts(out, style->separator ? "" : "  ");
			ksym_columns_put_row(&printer->columns, rows, row, out);
		}
		ksym_buf_putc(out, '\n');
		if (ksym_row_has_tree(row))
			KSYM_TRY(ksym_call_graph_put(rows, row, style, out));
	}
	return NULL;
}

/* The first rows have the largest call graphs, so slices start small. */
static struct ksym_error *cut_slices(struct printer *printer)
{
	const struct ksym_rows *rows = printer->rows;
	bool has_graphs = rows->view->graph.style != KSYM_GRAPH_NONE;

	for (size_t first = 0; first < rows->rows.len;) {
		KSYM_TRY_ALLOC(ksym_vec_push(&printer->slices, first));
		first += has_graphs ? KSYM_MIN(1 + first / 64, LARGEST_SLICE) : LARGEST_SLICE;
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&printer->slices, rows->rows.len));
	return NULL;
}

struct ksym_error *ksym_table_print(const struct ksym_rows *rows, size_t max_rows,
				    const struct ksym_table_style *style,
				    const struct ksym_text_sink *sink)
{
	struct ksym_rows head = *rows;
	KSYM_AUTO(printer_free) struct printer printer = { .rows = &head };

	head.rows.len = KSYM_MIN(head.rows.len, max_rows);
	rows = &head;
	KSYM_TRY(cut_slices(&printer));
	ksym_columns_for_rows(&printer.columns, rows, style);
	if (!style->quiet) {
		put_totals(rows, style, &printer.out);
		if (rows->view->hierarchy)
			put_hierarchy_titles(&printer.columns, &printer.out);
		else
			put_flat_titles(&printer.columns, &printer.out);
	}

	KSYM_TRY(ksym_text_flush(sink, &printer.out));
	KSYM_TRY(ksym_parallel_emit(ksym_replay_jobs(rows->replay), printer.slices.len - 1,
				    format_slice, &printer, sink));
	ksym_buf_puts(&printer.out, style->brief ? "\n" : "\n\n");
	return ksym_text_flush(sink, &printer.out);
}

struct ksym_error *ksym_tables_print(const struct ksym_profile *profile,
				     const struct ksym_tables *tables, const struct ksym_zoom *zoom,
				     const struct ksym_table_style *style,
				     const struct ksym_text_sink *sink)
{
	ksym_vec_for_each(table, tables) {
		KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
		struct ksym_zoom printed = zoom ? *zoom : (struct ksym_zoom){ 0 };

		if (table->view->graph.style != KSYM_GRAPH_FRACTAL)
			printed.tree_threshold = table->view->graph.threshold;
		KSYM_TRY(ksym_rows_new(profile, table->view, table->events, &printed, &rows));
		KSYM_TRY((style->json ? ksym_table_print_json
				      : ksym_table_print)(rows, table->max_rows, style, sink));
	}
	return NULL;
}
