// SPDX-License-Identifier: MIT
#include "base/json.h"
#include "output/table_text.h"

/* -1 means that it was not recorded. */
static void put_id(struct ksym_buf *out, const char *name, int64_t id)
{
	ksym_json_number_if(out, name, (uint64_t)id, id >= 0);
}

static void put_symbol(struct ksym_buf *out, const struct ksym_value *value)
{
	ksym_json_string(out, "symbol", value->name);
	ksym_json_string(out, "mode", ksym_mode_name(value->mode));
	if (value->inlined)
		ksym_json_bool(out, "inlined", true);
	if (!value->name) {
		ksym_json_address(out, "address", value->address);
		ksym_json_string(out, "reason", ksym_reason_name(value->reason));
	}
}

static void put_key(struct ksym_buf *out, const struct ksym_view *view,
		    const struct ksym_field *key, const struct ksym_value *value)
{
	switch (key->kind) {
	case KSYM_SORT_SYMBOL:
		if (!ksym_fields_find(&view->keys, KSYM_SORT_SYMOFF))
			put_symbol(out, value);
		break;
	case KSYM_SORT_SYMOFF:
		put_symbol(out, value);
		if (value->name && !value->inlined)
			ksym_json_number(out, "offset", value->address);
		break;
	case KSYM_SORT_PID:
		put_id(out, "tid", value->number);
		if (!ksym_fields_find(&view->keys, KSYM_SORT_COMM))
			ksym_json_string(out, "comm", value->name);
		break;
	case KSYM_SORT_TGID:
		put_id(out, "pid", value->number);
		break;
	case KSYM_SORT_CPU:
	case KSYM_SORT_TIME:
	case KSYM_SORT_SYMBOL_SIZE:
		put_id(out, key->name, value->number);
		break;
	case KSYM_SORT_SRCLINE:
		ksym_json_string(out, key->name, value->name ? value->text : NULL);
		break;
	case KSYM_SORT_TRACE:
		ksym_json_string(out, key->name, value->text);
		break;
	case KSYM_SORT_TRACEPOINT:
		break;
	default:
		ksym_json_string(out, key->name, value->name);
	}
}

/* In an object of their own, since a tracepoint may call a field "pid" or "period". */
static void put_tracepoint_fields(struct ksym_buf *out, const struct ksym_view *view,
				  const struct ksym_row *row)
{
	bool any = false;

	for (size_t i = 0; i < view->keys.len; i++) {
		if (view->keys.at[i].kind != KSYM_SORT_TRACEPOINT || !row->values[i]->text_len)
			continue;
		if (!any)
			ksym_json_open(out, "fields", '{');
		ksym_json_string(out, view->keys.at[i].name, row->values[i]->text);
		any = true;
	}
	ksym_buf_puts(out, any ? "}" : "");
}

static void put_row(struct ksym_buf *out, const struct ksym_rows *rows, const struct ksym_row *row)
{
	const struct ksym_view *view = rows->view;
	const uint64_t *measures = row->measures[0].of;

	ksym_buf_putc(out, '{');
	ksym_json_string(out, "event",
			 ksym_replay_header(rows->replay)->events.at[rows->events.first]->name);
	ksym_json_number(out, "samples", measures[KSYM_SORT_SAMPLES]);
	ksym_json_number(out, "period", measures[KSYM_SORT_PERIOD]);

	for (size_t i = 0; i < view->columns.len; i++) {
		const struct ksym_field *field = &view->columns.at[i];

		if (!ksym_field_is_measure(field->kind)) {
			put_key(out, view, field, row->values[field->key]);
		} else if (field->kind <= KSYM_SORT_CHILDREN) {
			ksym_buf_printf(
				out, ",\"%s\":%.4f", field->name,
				ksym_percent(measures[field->kind], rows->totals[0].period));
		}
	}
	put_tracepoint_fields(out, view, row);
	ksym_buf_puts(out, "}\n");
}

struct ksym_error *ksym_table_print_json(const struct ksym_rows *rows,
					 const struct ksym_table_style *style,
					 const struct ksym_text_sink *sink)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	ksym_vec_for_each(row, &rows->rows) {
		if (ksym_row_is_shown(rows, *row, style))
			put_row(&out, rows, *row);
		if (out.len >= KSYM_TEXT_PIECE)
			KSYM_TRY(ksym_text_flush(sink, &out));
	}
	return ksym_text_flush(sink, &out);
}
