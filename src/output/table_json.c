// SPDX-License-Identifier: MIT
/* A table's rows as JSON. */
#include "base/json.h"
#include "output/table_text.h"

static void put_key(struct ksym_buf *out, const struct ksym_view *view,
		    const struct ksym_field *key, const struct ksym_value *value)
{
	const struct ksym_column *column = key->column;

	if (column->put_json)
		column->put_json(out, view, value);
	else if (column->type == KSYM_TYPE_STRING || column->names)
		ksym_json_string(out, key->name,
				 ksym_column_has_cell(column) ? value->text : value->name);
	else if (column->type == KSYM_TYPE_ADDRESS)
		ksym_json_address(out, key->name, value->address);
	else /* -1 means that it was not recorded */
		ksym_json_number_if(out, key->name, (uint64_t)value->number, value->number >= 0);
}

/* In an object of their own, since a tracepoint may call a field "pid" or "period". */
static void put_tracepoint_fields(struct ksym_buf *out, const struct ksym_view *view,
				  const struct ksym_row *row)
{
	bool any = false;

	for (size_t i = 0; i < view->keys.len; i++) {
		if (view->keys.at[i].column != &ksym_tracepoint_column ||
		    !ksym_row_value(row, i)->text_len)
			continue;
		if (!any)
			ksym_json_open(out, "fields", '{');
		ksym_json_string(out, view->keys.at[i].name, ksym_row_value(row, i)->text);
		any = true;
	}
	ksym_buf_puts(out, any ? "}" : "");
}

static void put_row(struct ksym_buf *out, const struct ksym_rows *rows, const struct ksym_row *row)
{
	const struct ksym_view *view = rows->view;
	const struct ksym_perf_header *header = ksym_replay_header(rows->replay);

	ksym_buf_putc(out, '{');
	if (view->name) {
		ksym_json_string(out, "table", view->name);
	} else {
		ksym_json_string(out, "event", header->events.at[rows->events.first]->name);
		ksym_json_number(out, "samples", row->measures[KSYM_MEASURE_SAMPLES]);
		ksym_json_number(out, "period", row->measures[KSYM_MEASURE_PERIOD]);
	}

	ksym_fields_for_each(field, &view->columns) {
		const struct ksym_column *column = field->column;

		if (column->type == KSYM_TYPE_PERCENT)
			ksym_buf_printf(out, ",\"%s\":%.4f", field->name,
					ksym_row_percent(rows, row, 0, field));
		else if (column->aggregate && (view->name || !column->measure))
			ksym_json_number(out, field->name, ksym_row_number(rows, row, 0, field));
		else if (!column->aggregate && column != &ksym_tracepoint_column)
			put_key(out, view, field, ksym_row_value(row, field->index));
	}
	put_tracepoint_fields(out, view, row);
	ksym_buf_puts(out, "}\n");
}

struct ksym_error *ksym_table_print_json(const struct ksym_rows *rows, size_t max_rows,
					 const struct ksym_table_style *style,
					 const struct ksym_text_sink *sink)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	for (size_t i = 0; i < rows->rows.len && i < max_rows; i++) {
		if (ksym_row_is_shown(rows, rows->rows.at[i], style))
			put_row(&out, rows, rows->rows.at[i]);
		if (out.len >= KSYM_TEXT_PIECE)
			KSYM_TRY(ksym_text_flush(sink, &out));
	}
	return ksym_text_flush(sink, &out);
}
