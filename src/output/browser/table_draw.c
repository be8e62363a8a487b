// SPDX-License-Identifier: MIT
/* Draws the table page: its heading, its rows and their call trees. */
#include <inttypes.h>

#include "output/browser/table.h"
#include "output/table_text.h"

enum {
	MARK_WIDTH = 2,
	GAP = 2,
	LEVEL_INDENT = 3,
	BAR_WIDTH = 8,
	BAR_NEEDS_COLUMNS = 96,
	NARROWEST_KEY = 18,
};

static bool is_aggregate(const struct ksym_column_layout *column)
{
	return column->field->column->aggregate;
}

void ksym_table_page_fit(struct ksym_table_page *table)
{
	struct ksym_columns *columns = &table->columns;
	int widest = KSYM_MAX(ksym_screen_width() / 4, NARROWEST_KEY);

	/* Only in a hierarchy does unfolding show further rows. */
	if (table->fitted_to == ksym_screen_width() && !table->view.hierarchy)
		return;
	table->fitted_to = ksym_screen_width();
	table->full_bar = 0;
	ksym_vec_for_each(row, &table->rows->rows)
		table->full_bar = KSYM_MAX(table->full_bar, ksym_row_period(table->rows, *row));

	ksym_columns_for_rows(columns, table->rows, &table->style);
	for (size_t i = 0; i < columns->len; i++) {
		const struct ksym_column_layout *column = &columns->at[i];
		int *width = &table->widths[i];

		*width = (int)column->width;
		if (is_aggregate(column) || column->fixed)
			continue;
		*width = ksym_text_width(ksym_field_title(&table->view, column->field));
		ksym_vec_for_each(line, &table->outline.lines) {
			const struct ksym_value *value =
				ksym_row_value(line->row, column->field->index);

			if (value && !line->branch && value->text_len > (size_t)*width)
				*width = KSYM_MAX(*width, ksym_text_width(value->text));
		}
		/* The last column may run off the screen, which scrolls. */
		if (i + 1 < columns->len)
			*width = KSYM_MIN(*width, widest);
	}
}

const char *ksym_table_page_tree_kind(const struct ksym_view *view)
{
	if (!view->graph.callers_first)
		return "callers";
	return view->children ? "callees" : "callers, outermost first";
}

static void put_setting(struct ksym_buf *out, const char *what, const char *value)
{
	if (value)
		ksym_buf_printf_printable(out, "   %s: %s", what, value);
}

void ksym_table_page_describe(const struct ksym_page *page, struct ksym_buf *out)
{
	const struct ksym_table_page *table = ksym_table_page_of(page);
	size_t tables = page->browser->opts->tables.len;

	ksym_table_put_samples(table->rows, out);
	if (tables > 1)
		ksym_buf_printf(out, " (%zu of %zu)", table->current + 1, tables);
	if (table->by_thread)
		ksym_buf_printf(out, "   Thread: %" PRId32, table->tid);
	put_setting(out, "Command", table->comm);
	put_setting(out, "Object", table->dso);
	put_setting(out, "Filter", table->search);
	if (table->view.graph.style != KSYM_GRAPH_NONE)
		put_setting(out, "Trees", ksym_table_page_tree_kind(&table->view));
}

static bool has_bars(const struct ksym_table_page *table)
{
	return ksym_screen_has_unicode() && ksym_screen_width() >= BAR_NEEDS_COLUMNS &&
	       is_aggregate(table->columns.at);
}

static void put_bar(struct ksym_pen *pen, enum ksym_ink ink, double percent)
{
	static const char *const eighths[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	int left = (int)(KSYM_MIN(percent, 100) * BAR_WIDTH * 8 / 100 + 0.5);

	for (int i = 0; i < BAR_WIDTH; i++, left -= KSYM_MIN(left, 8))
		ksym_pen_put(pen, ink, eighths[KSYM_MIN(left, 8)]);
}

static void put_mark(struct ksym_pen *pen, enum ksym_fold_state fold)
{
	static const char *const marks[][2] = { { "  ", "  " }, { "+ ", "▸ " }, { "- ", "▾ " } };

	ksym_pen_put(pen, KSYM_INK_FAINT,
		     marks[KSYM_MIN(fold, KSYM_FOLD_OPEN)][ksym_screen_has_unicode()]);
}

static enum ksym_ink ink_of_code(const struct ksym_value *value)
{
	if (!value->name)
		return KSYM_INK_WARNING;
	if (value->mode == KSYM_MODE_GUEST_KERNEL)
		return KSYM_INK_GUEST;
	return value->mode == KSYM_MODE_KERNEL ? KSYM_INK_KERNEL : KSYM_INK_PLAIN;
}

static void put_left_margin(const struct ksym_table_page *table, struct ksym_pen *pen)
{
	ksym_pen_skip(pen, 1 + (has_bars(table) ? BAR_WIDTH + 1 : 0));
}

void ksym_table_page_put_heading(const struct ksym_page *page, struct ksym_pen *pen)
{
	const struct ksym_table_page *table = ksym_table_page_of(page);
	const char *joint = "";

	put_left_margin(table, pen);
	ksym_pen_skip(pen, MARK_WIDTH);
	for (size_t i = 0; i < table->columns.len; i++) {
		const struct ksym_column_layout *column = &table->columns.at[i];
		const char *title = ksym_field_title(&table->view, column->field);

		if (is_aggregate(column)) {
			ksym_pen_printf(pen, KSYM_INK_STRONG, "%*.*s", table->widths[i],
					table->widths[i], title);
		} else if (table->view.hierarchy) {
			ksym_pen_printf(pen, KSYM_INK_STRONG, "%s%s", joint,
					title + strspn(title, " "));
			joint = " / ";
			continue;
		} else {
			ksym_pen_put_fitted(pen, KSYM_INK_STRONG, title, table->widths[i]);
		}
		ksym_pen_skip(pen, GAP);
	}
}

static void put_aggregate(const struct ksym_table_page *table,
			  const struct ksym_column_layout *column, const struct ksym_row *row,
			  struct ksym_pen *pen)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf cell = { 0 };
	const struct ksym_field *field = column->field;
	bool is_percent = field->column->type == KSYM_TYPE_PERCENT;
	double value = is_percent ? ksym_row_percent(table->rows, row, 0, field)
				  : (double)ksym_row_number(table->rows, row, 0, field);
	enum ksym_ink ink = is_percent ? ksym_ink_of_share(value) : KSYM_INK_PLAIN;

	ksym_columns_put_cell(&table->columns, column, table->rows, row, true, &cell);
	ksym_pen_put(pen, value > 0 ? ink : KSYM_INK_FAINT, ksym_buf_string(&cell));
}

static void put_row(const struct ksym_table_page *table, const struct ksym_row *row,
		    struct ksym_pen *pen)
{
	for (size_t i = 0; i < table->columns.len; i++) {
		const struct ksym_column_layout *column = &table->columns.at[i];
		bool is_code = column->field->column->type == KSYM_TYPE_FRAME;
		const struct ksym_value *value;

		if (is_aggregate(column)) {
			put_aggregate(table, column, row, pen);
		} else if (table->view.hierarchy && column->field->index != row->level) {
			continue;
		} else {
			value = ksym_row_value(row, column->field->index);
			ksym_pen_put_fitted(pen, is_code ? ink_of_code(value) : KSYM_INK_PLAIN,
					    value->text, table->widths[i]);
		}
		ksym_pen_skip(pen, GAP);
	}
}

static uint64_t period_of(const struct ksym_table_page *table, const struct ksym_outline_line *line)
{
	return line->branch ? line->branch->all.period : ksym_row_period(table->rows, line->row);
}

static double share_of(const struct ksym_table_page *table, const struct ksym_outline_line *line)
{
	const struct ksym_branch *branch = line->branch;

	if (branch && table->view.graph.style == KSYM_GRAPH_FRACTAL)
		return ksym_percent(branch->all.period, branch->parent->all.period);
	return ksym_percent(period_of(table, line), table->rows->totals[0].period);
}

static void put_branch(const struct ksym_table_page *table, const struct ksym_outline_line *line,
		       struct ksym_pen *pen)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_branch *branch = line->branch;
	enum ksym_graph_value value = table->view.graph.value;
	double share = share_of(table, line);

	if (value == KSYM_GRAPH_PERCENT)
		ksym_put_percent(&text, share, strlen("100.00%"), false);
	else
		ksym_buf_put_decimal(
			&text, value == KSYM_GRAPH_COUNT ? branch->all.samples : branch->all.period,
			(unsigned int)strlen("100.00%"), ' ');
	if (line->is_only_child)
		ksym_pen_skip(pen, (int)text.len);
	else
		ksym_pen_put(pen, ksym_ink_of_share(share), ksym_buf_string(&text));
	ksym_pen_skip(pen, 1);
	ksym_pen_put(pen, ink_of_code(branch->label), branch->label->text);

	if (table->shows_objects && branch->label->dso) {
		text.len = 0;
		ksym_buf_put_printable(&text, branch->label->dso);
		ksym_pen_printf(pen, KSYM_INK_FAINT, "  %s", ksym_buf_string(&text));
	}
}

void ksym_table_page_put_line(const struct ksym_page *page, size_t index, struct ksym_pen *pen)
{
	const struct ksym_table_page *table = ksym_table_page_of(page);
	const struct ksym_outline_line *line = &table->outline.lines.at[index];

	if (has_bars(table) && !line->is_only_child) {
		ksym_pen_skip(pen, 1);
		put_bar(pen, ksym_ink_of_share(share_of(table, line)),
			ksym_percent(period_of(table, line), table->full_bar));
		ksym_pen_skip(pen, 1);
	} else {
		put_left_margin(table, pen);
	}
	ksym_pen_skip(pen, (int)(line->row->level + line->depth) * LEVEL_INDENT);
	put_mark(pen, line->fold);
	if (line->branch)
		put_branch(table, line, pen);
	else
		put_row(table, line->row, pen);
}
