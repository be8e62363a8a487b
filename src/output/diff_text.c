// SPDX-License-Identifier: MIT
#include "output/diff_text.h"

#include <inttypes.h>

#define NOISE_MARK '~'

enum figure {
	BASELINE,
	BASE_PERIOD,
	DELTA_ABS, /* these four are in the order of enum ksym_diff_method */
	DELTA,
	RATIO,
	WEIGHTED,
	FORMULA,
	PERIOD,
};

static const struct {
	const char *title;
	size_t width;
} figures[] = {
	[BASELINE] = { "Baseline", 8 },	  [BASE_PERIOD] = { "Base period", 14 },
	[DELTA_ABS] = { "Delta Abs", 7 }, [DELTA] = { "Delta", 7 },
	[RATIO] = { "Ratio", 14 },	  [WEIGHTED] = { "Weighted diff", 14 },
	[FORMULA] = { "Formula", 70 },	  [PERIOD] = { "Period", 14 },
};

struct figure_column {
	enum figure figure;
	size_t side, width;
	char title[40];
};

struct printer {
	const struct ksym_diff *diff;
	const struct ksym_diff_style *style;
	KSYM_VEC(struct figure_column) figures;
	struct ksym_columns keys;
	struct ksym_buf out, cell;
};

static void printer_free(struct printer *printer)
{
	ksym_vec_free(&printer->figures);
	ksym_buf_free(&printer->out);
	ksym_buf_free(&printer->cell);
}

static bool add_figure(struct printer *printer, enum figure figure, size_t side)
{
	struct figure_column column = { .figure = figure, .side = side };

	if (printer->diff->table_count > 2)
		snprintf(column.title, sizeof(column.title), "%s/%zu", figures[figure].title, side);
	else
		snprintf(column.title, sizeof(column.title), "%s", figures[figure].title);
	column.width = KSYM_MAX(strlen(column.title), figures[figure].width);
	return ksym_vec_push(&printer->figures, column);
}

static struct ksym_error *choose_columns(struct printer *printer)
{
	const struct ksym_diff *diff = printer->diff;
	const struct ksym_diff_style *style = printer->style;

	KSYM_TRY_ALLOC(add_figure(printer, BASELINE, 0));
	KSYM_TRY_ALLOC(!style->periods || add_figure(printer, BASE_PERIOD, 0));
	for (size_t side = 1; side < diff->table_count; side++) {
		KSYM_TRY_ALLOC(
			add_figure(printer, (enum figure)(DELTA_ABS + diff->opts.method), side));
		KSYM_TRY_ALLOC(!style->formula || add_figure(printer, FORMULA, side));
		KSYM_TRY_ALLOC(!style->periods || add_figure(printer, PERIOD, side));
	}

	ksym_columns_init(&printer->keys, diff->tables[0]->view, &style->table, 1);
	ksym_vec_for_each(row, &diff->rows)
		ksym_columns_fit(&printer->keys, (*row)->keys);
	ksym_columns_drop(&printer->keys, false);
	return NULL;
}

static const char *event_name(const struct ksym_rows *rows)
{
	return ksym_replay_header(rows->replay)->events.at[rows->events.first]->name;
}

static void put_heading(struct printer *printer)
{
	const struct ksym_diff *diff = printer->diff;
	struct ksym_buf *out = &printer->out;

	ksym_put_line(out, "# Event '%s'", event_name(diff->tables[0]));
	for (size_t side = 1; side < diff->table_count; side++) {
		if (!ksym_streq(event_name(diff->tables[side]), event_name(diff->tables[0])))
			ksym_put_line(out, "# paired with '%s' of %s",
				      event_name(diff->tables[side]),
				      ksym_replay_path(diff->tables[side]->replay));
	}
	if (!printer->style->no_noise)
		ksym_buf_printf(out, "# %c marks a difference that is within sampling noise\n",
				NOISE_MARK);
	ksym_buf_puts(out, "#\n");

	if (diff->table_count == 2 && !printer->style->list_files)
		return;
	ksym_buf_puts(out, "# Data files:\n");
	for (size_t side = 0; side < diff->table_count; side++)
		ksym_put_line(out, "#  [%zu] %s %s", side,
			      ksym_replay_path(diff->tables[side]->replay),
			      side ? "" : "(Baseline)");
	ksym_buf_puts(out, "#\n");
}

static void put_titles(struct printer *printer)
{
	const char *separator = printer->style->table.separator;
	struct ksym_buf *out = &printer->out;

	ksym_buf_puts(out, "# ");
	ksym_vec_for_each(column, &printer->figures)
		ksym_buf_printf(out, "%*s%s", separator ? 0 : (int)column->width, column->title,
				ksym_columns_separator(&printer->keys));
	ksym_columns_put_titles(&printer->keys, out);
	if (separator) {
		if (!printer->style->no_noise)
			ksym_buf_printf(out, "%sNoise", separator);
		ksym_buf_putc(out, '\n');
		return;
	}

	ksym_buf_puts(out, "\n# ");
	ksym_vec_for_each(column, &printer->figures) {
		ksym_buf_fill(out, '.', column->width);
		ksym_buf_puts(out, "  ");
	}
	ksym_columns_put_dots(&printer->keys, out);
	ksym_buf_puts(out, "\n#\n");
}

static void put_formula(const struct ksym_diff *diff, const struct ksym_diff_row *row, size_t side,
			struct ksym_buf *cell)
{
	uint64_t before = ksym_diff_count(row, 0).period, after = ksym_diff_count(row, side).period;

	if (diff->opts.method == KSYM_DIFF_RATIO)
		ksym_buf_printf(cell, "%" PRIu64 " / %" PRIu64, after, before);
	else if (diff->opts.method == KSYM_DIFF_WEIGHTED)
		ksym_buf_printf(cell, "(%" PRIu64 " * %" PRIu64 ") - (%" PRIu64 " * %" PRIu64 ")",
				after, diff->opts.weight, before, diff->opts.baseline_weight);
	else
		ksym_buf_printf(cell,
				"(%" PRIu64 " * 100 / %" PRIu64 ") - (%" PRIu64 " * 100 / %" PRIu64
				")",
				after, diff->tables[side]->totals->period, before,
				diff->tables[0]->totals->period);
}

/* Puts the bare text in `printer->cell`. Returns whether it is a change within the noise. */
static bool format_figure(struct printer *printer, const struct figure_column *column,
			  const struct ksym_diff_row *row)
{
	const struct ksym_diff *diff = printer->diff;
	uint64_t period = ksym_diff_count(row, column->side).period;
	struct ksym_change change = ksym_diff_change(diff, row, column->side);
	struct ksym_buf *cell = &printer->cell;

	cell->len = 0;
	if (column->figure == BASELINE && row->sides[0]) {
		ksym_buf_printf(cell, "%.2f%s",
				ksym_percent(period, diff->tables[0]->totals->period),
				printer->style->table.separator ? "" : "%");
	} else if (column->figure == BASE_PERIOD || column->figure == PERIOD) {
		if (row->sides[column->side])
			ksym_buf_put_decimal(cell, period, 0, ' ');
	} else if (column->figure == FORMULA && change.defined) {
		put_formula(diff, row, column->side, cell);
	} else if (column->figure == RATIO && !change.defined) {
		ksym_buf_puts(cell, row->sides[column->side] ? "N/A" : "");
	} else if (column->side && change.defined) {
		if (column->figure == RATIO || column->figure == WEIGHTED)
			ksym_buf_printf(cell, "%.*f", column->figure == RATIO ? 6 : 0,
					change.value);
		else
			ksym_buf_printf(cell, "%+.2f%%", change.value);
		return change.is_noise && !printer->style->no_noise;
	}
	return false;
}

/* The mark takes the place of a blank, so that the columns stand where perf has them. */
static void put_aligned_row(struct printer *printer, const struct ksym_diff_row *row)
{
	struct ksym_buf *out = &printer->out;

	ksym_buf_puts(out, "  ");
	ksym_vec_for_each(column, &printer->figures) {
		bool is_noise = format_figure(printer, column, row);
		bool faint = is_noise && printer->style->table.colour;

		ksym_buf_printf(out, "%s%*s%c%s ", faint ? "\033[2m" : "", (int)column->width,
				ksym_buf_string(&printer->cell), is_noise ? NOISE_MARK : ' ',
				faint ? "\033[m" : "");
	}
	ksym_columns_put_row(&printer->keys, printer->diff->tables[0], row->keys, out);
}

/* The marks come in a last cell, with one character for each recording after the baseline. */
static void put_separated_row(struct printer *printer, const struct ksym_diff_row *row)
{
	const char *separator = printer->style->table.separator;
	struct ksym_buf *out = &printer->out;

	ksym_vec_for_each(column, &printer->figures) {
		format_figure(printer, column, row);
		ksym_buf_printf(out, "%-*s%s", (int)column->width, ksym_buf_string(&printer->cell),
				separator);
	}
	ksym_columns_put_row(&printer->keys, printer->diff->tables[0], row->keys, out);
	if (printer->style->no_noise)
		return;

	ksym_buf_puts(out, separator);
	for (size_t side = 1; side < printer->diff->table_count; side++)
		ksym_buf_putc(out, ksym_diff_change(printer->diff, row, side).is_noise ? NOISE_MARK
										       : '*');
}

struct ksym_error *ksym_diff_print(const struct ksym_diff *diff,
				   const struct ksym_diff_style *style,
				   const struct ksym_text_sink *sink)
{
	KSYM_AUTO(printer_free) struct printer printer = { .diff = diff, .style = style };

	KSYM_TRY(choose_columns(&printer));
	if (!style->table.quiet) {
		put_heading(&printer);
		put_titles(&printer);
	}

	ksym_vec_for_each(row, &diff->rows) {
		if (style->table.separator)
			put_separated_row(&printer, *row);
		else
			put_aligned_row(&printer, *row);
		ksym_buf_putc(&printer.out, '\n');
		if (printer.out.len >= KSYM_TEXT_PIECE)
			KSYM_TRY(ksym_text_flush(sink, &printer.out));
	}
	KSYM_TRY_ALLOC(!printer.cell.failed);
	return ksym_text_flush(sink, &printer.out);
}
