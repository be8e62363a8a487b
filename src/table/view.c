// SPDX-License-Identifier: MIT
#include "table/view.h"

#include <strings.h>

#include "perfdata/off_cpu.h"
#include "table/data_keys.h"
#include "table/memory_keys.h"

const struct ksym_field *ksym_fields_find(const struct ksym_fields *fields, const char *name)
{
	ksym_fields_for_each(field, fields) {
		if (ksym_streq(field->name, name))
			return field;
	}
	return NULL;
}

const char *ksym_field_title(const struct ksym_view *view, const struct ksym_field *field)
{
	const char *dot = strrchr(field->name, '.');

	if (view->children && ksym_streq(field->name, "overhead"))
		return "Self";
	return field->column->title ?: dot ? dot + 1 : field->name;
}

static struct ksym_error *add_field(struct ksym_fields *fields, const struct ksym_field *field)
{
	if (ksym_fields_find(fields, field->name))
		return NULL;
	if (fields->len == KSYM_MAX_FIELDS)
		return ksym_error_new("a table has at most %d fields", KSYM_MAX_FIELDS);
	fields->at[fields->len++] = *field;
	return NULL;
}

/* The first column whose name starts with the `len` bytes at `name`. */
static const struct ksym_column *find_column(const struct ksym_column *column, const char *name,
					     size_t len)
{
	for (; column && column->name; column++) {
		if (strncasecmp(column->name, name, len) == 0)
			return column;
	}
	return NULL;
}

static const struct ksym_column *column_for(const struct ksym_view *view, const char *name,
					    size_t len)
{
	const struct ksym_column *column = find_column(ksym_common_columns, name, len)
						   ?: find_column(view->own_columns, name, len);

	if (!column && !view->prefers_fields)
		column = find_column(ksym_memory_columns, name, len)
				 ?: find_column(ksym_data_columns, name, len);
	return column ?: &ksym_tracepoint_column;
}

static struct ksym_error *add_list(const struct ksym_view *view, struct ksym_fields *fields,
				   const char *list)
{
	for (list = list ? list + strspn(list, "+, ") : ""; *list; list += strspn(list, ", ")) {
		size_t len = strcspn(list, ", ");
		struct ksym_field field = { column_for(view, list, len) };

		if (len >= sizeof(field.name))
			return ksym_error_new("unknown sort key or field '%.*s'", (int)len, list);
		memcpy(field.name, field.column->name ?: list,
		       field.column->name ? strlen(field.column->name) : len);
		field.largest_first = field.column->aggregate;
		KSYM_TRY(add_field(fields, &field));
		list += len;
	}
	return NULL;
}

static struct ksym_error *add_all(struct ksym_fields *fields, const struct ksym_fields *more)
{
	ksym_fields_for_each(field, more)
		KSYM_TRY(add_field(fields, field));
	return NULL;
}

static struct ksym_error *set_columns(struct ksym_view *view, bool all_given)
{
	const struct ksym_field_flags *flags = &view->flags;
	const struct {
		bool wanted;
		const char *names;
	} columns[] = {
		{ !all_given && view->children, flags->children ?: "overhead_children" },
		{ !all_given, flags->self ?: "overhead" },
		{ !all_given, flags->aggregates },
		{ !all_given && flags->cpu_modes, "overhead_sys,overhead_us" },
		{ !all_given && flags->cpu_modes && flags->guest_modes,
		  "overhead_guest_sys,overhead_guest_us" },
		{ all_given, flags->fields },
		{ flags->samples, "sample" },
		{ flags->period, "period" },
		{ !all_given, flags->fields },
	};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (columns[i].wanted)
			KSYM_TRY(add_list(view, &view->columns, columns[i].names));
	}
	return NULL;
}

/* Appends a list of overheads to the order, unless --sort names one of them. */
static struct ksym_error *order_by_default(struct ksym_view *view, const struct ksym_fields *sort,
					   const char *list)
{
	struct ksym_fields overheads = { 0 };

	KSYM_TRY(add_list(view, &overheads, list));
	ksym_fields_for_each(overhead, &overheads) {
		if (ksym_fields_find(sort, overhead->name))
			return NULL;
	}
	return add_all(&view->order, &overheads);
}

/* Unless -F gives every column, the overheads come first, or where --sort names them. */
static struct ksym_error *set_order(struct ksym_view *view, bool all_given)
{
	const struct ksym_field_flags *flags = &view->flags;
	struct ksym_fields sort = { 0 };

	if (flags->sort ? flags->sort[0] == '+' : !all_given)
		KSYM_TRY(add_list(view, &sort, flags->default_sort));
	KSYM_TRY(add_list(view, &sort, flags->sort));
	if (view->parent)
		KSYM_TRY(add_list(view, &sort, "parent"));

	if (!all_given && view->children)
		KSYM_TRY(order_by_default(view, &sort, flags->children ?: "overhead_children"));
	if (!all_given)
		KSYM_TRY(order_by_default(view, &sort, flags->self ?: "overhead"));
	return add_all(&view->order, &sort);
}

/* Puts the flags' `order` and `ties` before the usual order, without those that are no column. */
static struct ksym_error *prepend_order(struct ksym_view *view)
{
	struct ksym_fields asked = { 0 }, usual = view->order;
	size_t descending;

	KSYM_TRY(add_list(view, &asked, view->flags.lead));
	KSYM_TRY(add_list(view, &asked, view->flags.order));
	descending = asked.len;
	KSYM_TRY(add_list(view, &asked, view->flags.ties));

	view->order.len = 0;
	ksym_fields_for_each(field, &asked) {
		field->largest_first = field < asked.at + descending;
		if (ksym_fields_find(&view->columns, field->name))
			KSYM_TRY(add_field(&view->order, field));
	}
	return add_all(&view->order, &usual);
}

/* Sets each field's index and cell, and notes what the samples must be counted by. */
static struct ksym_error *place_fields(struct ksym_view *view, struct ksym_fields *fields)
{
	ksym_fields_for_each(field, fields) {
		const struct ksym_column *column = field->column;
		size_t cell_count = view->cells.len;
		uint64_t key_cell = 0;

		if (ksym_column_has_cell(column)) {
			field->cell = (uint8_t)cell_count;
			KSYM_TRY(add_field(&view->cells, field));
			field->cell = ksym_fields_find(&view->cells, field->name)->cell;
			key_cell = column->aggregate ? 0 : UINT64_C(1) << field->cell;
		}
		if (view->is_counted &&
		    (view->cells.len > cell_count || key_cell & ~view->key_cells ||
		     column->details & ~view->details))
			return ksym_error_new("the samples were not counted by '%s'; if that is a "
					      "key, start with it in --sort",
					      field->name);
		view->key_cells |= key_cell;
		view->details |= column->details;

		if (column->aggregate)
			field->index = (int)column->measure ?: KSYM_MEASURE_CELLS + field->cell;
		else
			field->index = ksym_fields_find(&view->keys, field->name) - view->keys.at;
	}
	return NULL;
}

size_t ksym_view_own_cells(const struct ksym_view *view)
{
	const struct ksym_column *own = view->own_columns;
	size_t count = 0;

	while (own && own[count].name && ksym_column_has_cell(&own[count]))
		count++;
	return count;
}

struct ksym_error *ksym_view_set_fields(struct ksym_view *view)
{
	bool all_given = view->flags.fields && view->flags.fields[0] != '+';

	for (size_t i = 0; i < ksym_view_own_cells(view); i++) {
		KSYM_TRY(add_list(view, &view->cells, view->own_columns[i].name));
		view->cells.at[i].cell = (uint8_t)i;
	}

	view->keys.len = view->order.len = view->columns.len = 0;
	KSYM_TRY(set_order(view, all_given));
	KSYM_TRY(set_columns(view, all_given));
	KSYM_TRY(add_all(&view->columns, &view->order));
	KSYM_TRY(add_all(&view->order, &view->columns));
	ksym_fields_for_each(field, &view->order) {
		if (!field->column->aggregate)
			KSYM_TRY(add_field(&view->keys, field));
	}
	if (!view->columns.len || (view->hierarchy && !view->keys.len))
		return ksym_error_new("the table has no sort key");

	KSYM_TRY(prepend_order(view));
	KSYM_TRY(place_fields(view, &view->keys));
	KSYM_TRY(place_fields(view, &view->order));
	return place_fields(view, &view->columns);
}

bool ksym_view_fit_recording(struct ksym_view *view, const struct ksym_perf_header *header)
{
	bool has_chains = view->makes_chains, has_tracepoints = false, has_others = false,
	     has_memory = view->by_weight;

	ksym_vec_for_each(event, &header->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (ksym_event_has_chains(*event))
			has_chains = true;
		if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW)) {
			has_tracepoints = true;
		} else if (!ksym_perf_event_is_dummy(*event)) {
			has_others = true;
			has_memory |= (attr->sample_type & KSYM_MEMORY_FIELDS) != 0;
		}
	}
	view->prefers_fields = has_tracepoints && !has_memory;
	if (has_tracepoints && !has_others && !view->by_name && !view->by_weight &&
	    !view->flags.aggregates)
		view->flags.default_sort = "trace";
	view->children &= has_chains;
	if (!has_chains)
		view->graph.style = KSYM_GRAPH_NONE;
	return has_chains;
}

struct ksym_error *ksym_view_list_tables(const struct ksym_view *view,
					 const struct ksym_perf_header *header,
					 enum ksym_grouping grouping, struct ksym_tables *out)
{
	ksym_vec_for_each(event, &header->events) {
		if (grouping == KSYM_GROUP_ALL && (*event)->leader != (*event)->index)
			grouping = KSYM_GROUP_AS_RECORDED;
	}
	ksym_vec_for_each(event, &header->events) {
		struct ksym_event_range *last = out->len ? &ksym_vec_last(out)->events : NULL;
		struct ksym_table table = { view, { (*event)->index, 1 }, SIZE_MAX };

		if (last && (grouping == KSYM_GROUP_ALL ||
			     (grouping != KSYM_GROUP_NONE && (*event)->leader == last->first)))
			last->count++;
		else
			KSYM_TRY_ALLOC(ksym_vec_push(out, table));
	}
	return NULL;
}

bool ksym_view_has_flag(const struct ksym_view *view, unsigned int flags)
{
	ksym_fields_for_each(key, &view->keys) {
		if (key->column->flags & flags)
			return true;
	}
	return false;
}

bool ksym_view_needs_chains(const struct ksym_view *view)
{
	return view->children || view->graph.style != KSYM_GRAPH_NONE || view->ignore_callees ||
	       view->hide_orphans || ksym_view_has_flag(view, KSYM_COLUMN_NEEDS_CHAINS);
}

enum ksym_inlines ksym_view_inlines(const struct ksym_view *view)
{
	bool has_chains = view->graph.style != KSYM_GRAPH_NONE || view->children;

	return has_chains ? view->inline_frames : KSYM_INLINES_NONE;
}

bool ksym_view_needs_lines(const struct ksym_view *view)
{
	bool graph = view->graph.style != KSYM_GRAPH_NONE;

	return (graph && view->graph.key != KSYM_GRAPH_BY_FUNCTION) ||
	       ksym_view_has_flag(view, KSYM_COLUMN_NEEDS_LINES);
}
