// SPDX-License-Identifier: MIT
#include "table/view.h"

#include <strings.h>

/* An abbreviation means the first that fits, so the order is perf's: "s" is the symbol. */
static const struct known_field {
	enum ksym_field_kind kind;
	const char *name, *title;
} known_fields[] = {
	{ KSYM_SORT_PID, "pid", "    Pid:Command" },
	{ KSYM_SORT_COMM, "comm", "Command" },
	{ KSYM_SORT_DSO, "dso", "Shared Object" },
	{ KSYM_SORT_SYMBOL, "symbol", "Symbol" },
	{ KSYM_SORT_PARENT, "parent", "Parent symbol" },
	{ KSYM_SORT_CPU, "cpu", "CPU" },
	{ KSYM_SORT_SRCLINE, "srcline", "Source:Line" },
	{ KSYM_SORT_SRCFILE, "srcfile", "Source File" },
	{ KSYM_SORT_TRACE, "trace", "Trace output" },
	{ KSYM_SORT_SYMBOL_SIZE, "symbol_size", "Symbol size" },
	{ KSYM_SORT_TIME, "time", "Time" },
	{ KSYM_SORT_SYMOFF, "symoff", "Symbol Offset" },
	{ KSYM_SORT_TGID, "tgid", "   Tgid" },
	{ KSYM_SORT_OVERHEAD, "overhead", "Overhead" },
	{ KSYM_SORT_SYS, "overhead_sys", "sys" },
	{ KSYM_SORT_USER, "overhead_us", "usr" },
	{ KSYM_SORT_GUEST_SYS, "overhead_guest_sys", "guest sys" },
	{ KSYM_SORT_GUEST_USER, "overhead_guest_us", "guest usr" },
	{ KSYM_SORT_CHILDREN, "overhead_children", "Children" },
	{ KSYM_SORT_SAMPLES, "sample", "Samples" },
	{ KSYM_SORT_PERIOD, "period", "Period" },
};

const struct ksym_field *ksym_fields_find(const struct ksym_fields *fields,
					  enum ksym_field_kind kind)
{
	for (size_t i = 0; i < fields->len; i++) {
		if (fields->at[i].kind == kind)
			return &fields->at[i];
	}
	return NULL;
}

const char *ksym_field_title(const struct ksym_view *view, const struct ksym_field *field)
{
	const char *dot = strrchr(field->name, '.');

	if (field->kind == KSYM_SORT_OVERHEAD && view->children)
		return "Self";
	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
		if (known_fields[i].kind == field->kind)
			return known_fields[i].title;
	}
	return dot ? dot + 1 : field->name;
}

static size_t index_of(const struct ksym_fields *fields, const struct ksym_field *field)
{
	size_t i = 0;

	while (i < fields->len && !ksym_streq(fields->at[i].name, field->name))
		i++;
	return i;
}

static struct ksym_error *add_field(struct ksym_fields *fields, const struct ksym_field *field)
{
	if (index_of(fields, field) < fields->len)
		return NULL;
	if (fields->len == KSYM_MAX_FIELDS)
		return ksym_error_new("a table has at most %d fields", KSYM_MAX_FIELDS);
	fields->at[fields->len++] = *field;
	return NULL;
}

static struct ksym_error *add_name(struct ksym_fields *fields, const char *name, size_t len)
{
	struct ksym_field field = { .kind = KSYM_SORT_TRACEPOINT };

	if (len >= sizeof(field.name))
		return ksym_error_new("unknown sort key or field '%.*s'", (int)len, name);
	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
		if (strncasecmp(known_fields[i].name, name, len) == 0) {
			field.kind = known_fields[i].kind;
			name = known_fields[i].name;
			len = strlen(name);
			break;
		}
	}
	memcpy(field.name, name, len);
	return add_field(fields, &field);
}

static struct ksym_error *add_list(struct ksym_fields *fields, const char *list)
{
	for (list += strspn(list, "+, "); *list; list += strspn(list, ", ")) {
		size_t len = strcspn(list, ", ");

		KSYM_TRY(add_name(fields, list, len));
		list += len;
	}
	return NULL;
}

static struct ksym_error *add_all(struct ksym_fields *fields, const struct ksym_fields *more)
{
	for (size_t i = 0; i < more->len; i++)
		KSYM_TRY(add_field(fields, &more->at[i]));
	return NULL;
}

static struct ksym_error *add_default_columns(struct ksym_view *view,
					      const struct ksym_field_flags *flags)
{
	const struct {
		bool wanted;
		const char *names;
	} columns[] = {
		{ view->children, "overhead_children" },
		{ true, "overhead" },
		{ flags->cpu_modes, "overhead_sys,overhead_us" },
		{ flags->cpu_modes && flags->guest_modes, "overhead_guest_sys,overhead_guest_us" },
		{ flags->samples, "sample" },
		{ flags->period, "period" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (columns[i].wanted)
			KSYM_TRY(add_list(&view->columns, columns[i].names));
	}
	return NULL;
}

/* Unless -F gives every column, the overheads come first, or where --sort names them. */
static struct ksym_error *set_order(struct ksym_view *view, const struct ksym_field_flags *flags,
				    bool all_columns_given)
{
	struct ksym_fields sort = { 0 };

	if (flags->sort ? flags->sort[0] == '+' : !all_columns_given)
		KSYM_TRY(add_list(&sort, flags->default_sort));
	if (flags->sort)
		KSYM_TRY(add_list(&sort, flags->sort));
	if (view->parent)
		KSYM_TRY(add_list(&sort, "parent"));

	if (!all_columns_given && view->children && !ksym_fields_find(&sort, KSYM_SORT_CHILDREN))
		KSYM_TRY(add_list(&view->order, "overhead_children"));
	if (!all_columns_given && !ksym_fields_find(&sort, KSYM_SORT_OVERHEAD))
		KSYM_TRY(add_list(&view->order, "overhead"));
	return add_all(&view->order, &sort);
}

static void number_keys(struct ksym_fields *fields, const struct ksym_fields *keys)
{
	for (size_t i = 0; i < fields->len; i++)
		fields->at[i].key = (unsigned int)index_of(keys, &fields->at[i]);
}

struct ksym_error *ksym_view_set_fields(struct ksym_view *view,
					const struct ksym_field_flags *flags)
{
	bool all_columns_given = flags->fields && flags->fields[0] != '+';

	view->keys.len = view->order.len = view->columns.len = 0;
	KSYM_TRY(set_order(view, flags, all_columns_given));
	if (!all_columns_given)
		KSYM_TRY(add_default_columns(view, flags));
	if (flags->fields)
		KSYM_TRY(add_list(&view->columns, flags->fields));
	if (flags->samples)
		KSYM_TRY(add_list(&view->columns, "sample"));
	if (flags->period)
		KSYM_TRY(add_list(&view->columns, "period"));

	KSYM_TRY(add_all(&view->columns, &view->order));
	KSYM_TRY(add_all(&view->order, &view->columns));
	for (size_t i = 0; i < view->order.len; i++) {
		if (!ksym_field_is_measure(view->order.at[i].kind))
			KSYM_TRY(add_field(&view->keys, &view->order.at[i]));
	}
	if (!view->columns.len || (view->hierarchy && !view->keys.len))
		return ksym_error_new("the table has no sort key");

	number_keys(&view->keys, &view->keys);
	number_keys(&view->order, &view->keys);
	number_keys(&view->columns, &view->keys);
	return NULL;
}

bool ksym_view_needs_chains(const struct ksym_view *view)
{
	return view->children || view->graph.style != KSYM_GRAPH_NONE || view->ignore_callees ||
	       view->hide_orphans || ksym_fields_find(&view->keys, KSYM_SORT_PARENT);
}

bool ksym_view_needs_lines(const struct ksym_view *view)
{
	bool graph = view->graph.style != KSYM_GRAPH_NONE;

	return (view->inline_frames && (graph || view->children)) ||
	       (graph && view->graph.key != KSYM_GRAPH_BY_FUNCTION) ||
	       ksym_fields_find(&view->keys, KSYM_SORT_SRCLINE) ||
	       ksym_fields_find(&view->keys, KSYM_SORT_SRCFILE);
}
