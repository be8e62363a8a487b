// SPDX-License-Identifier: MIT
#include "cli/table_args.h"

#include <limits.h>
#include <regex.h>

#include "base/escape.h"
#include "cli/terminal.h"

/* The index of the first word that the `len` bytes at `text` abbreviate, or -1. */
static int find_word(const char *const *words, const char *text, size_t len)
{
	for (int i = 0; len && words[i]; i++) {
		if (strncmp(words[i], text, len) == 0)
			return i;
	}
	return -1;
}

static bool parse_percent(const char *text, size_t len, double *out)
{
	char *end;

	*out = strtod(text, &end);
	return len && end == text + len && *out >= 0 && *out <= 100;
}

/* `numbers` counts those that came before: the first is the threshold, and the second the limit. */
static bool set_graph_word(struct table_args *args, const char *text, size_t len, int *numbers)
{
	static const char *const styles[] = { "none", "graph", "fractal", "flat", "folded", NULL };
	static const char *const orders[] = { "caller", "callee", NULL };
	static const char *const keys[] = { "function", "address", "srcline", NULL };
	static const char *const values[] = { "percent", "period", "count", NULL };
	struct ksym_graph_opts *graph = &args->view.graph;
	unsigned long limit;
	char *end;

	if (find_word(styles, text, len) >= 0) {
		graph->style = (enum ksym_graph_style)find_word(styles, text, len);
	} else if (find_word(orders, text, len) >= 0) {
		graph->callers_first = find_word(orders, text, len) == 0;
		args->order_given = true;
	} else if (find_word(keys, text, len) >= 0) {
		graph->key = (enum ksym_graph_key)find_word(keys, text, len);
	} else if (find_word(values, text, len) >= 0) {
		graph->value = (enum ksym_graph_value)find_word(values, text, len);
	} else if (!(*numbers)++) {
		return parse_percent(text, len, &graph->threshold);
	} else {
		limit = strtoul(text, &end, 10);
		graph->limit = (unsigned int)limit;
		return *numbers == 2 && end == text + len && limit <= UINT_MAX;
	}
	return true;
}

struct ksym_error *table_args_set_graph(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct table_args *args = target;
	int numbers = 0;

	args->graph_given = true;
	if (args->view.graph.style == KSYM_GRAPH_NONE)
		args->view.graph.style = KSYM_GRAPH_ABSOLUTE;
	for (; value && *value; value += strspn(value, ",")) {
		size_t len = strcspn(value, ",");

		if (len && !set_graph_word(args, value, len, &numbers))
			return ksym_error_new(
				"'%.*s' is not a style, threshold, limit, order, key or value that ksym knows",
				(int)len, value);
		value += len;
	}
	return NULL;
}

struct ksym_error *table_args_set_percentage(void *target, const char *value,
					     bool negated KSYM_UNUSED)
{
	struct table_args *args = target;

	args->view.relative = ksym_streq(value, "relative");
	if (!args->view.relative && !ksym_streq(value, "absolute"))
		return ksym_error_new("'%s' is neither relative nor absolute", value);
	return NULL;
}

struct ksym_error *set_choice(void *target, const char *value KSYM_UNUSED, bool negated)
{
	*(enum choice_state *)target = negated ? CHOICE_NO : CHOICE_YES;
	return NULL;
}

static struct ksym_error *set_colour(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const modes[] = { "auto", "always", "never", NULL };
	int mode = value ? find_word(modes, value, strlen(value)) : CHOICE_YES;

	if (mode < 0)
		return ksym_error_new("'%s' is not always, never or auto", value);
	*(enum choice_state *)target = (enum choice_state)mode;
	return NULL;
}

static struct ksym_error *set_percent_limit(void *target, const char *value,
					    bool negated KSYM_UNUSED)
{
	struct table_args *args = target;

	if (!parse_percent(value, strlen(value), &args->style.percent_limit))
		return ksym_error_new("'%s' is not a number from 0 to 100", value);
	args->view.graph.threshold = args->style.percent_limit;
	return NULL;
}

static struct ksym_error *set_widths(void *target, const char *value, bool negated KSYM_UNUSED)
{
	enum {
		MAX_WIDTH = 4096
	};
	struct ksym_table_style *style = target;
	const char *next = value;

	for (size_t i = 0; *next && i < ARRAY_SIZE(style->widths); i++) {
		char *end;
		unsigned long width = strtoul(next, &end, 10);

		if ((*end && *end != ',') || width > MAX_WIDTH)
			return ksym_error_new("'%s' is not a list of widths up to %d", value,
					      MAX_WIDTH);
		style->widths[i] = (unsigned int)width;
		next = end + (*end == ',');
	}
	return *next ? ksym_error_new("takes at most %zu widths", ARRAY_SIZE(style->widths)) : NULL;
}

#define ARGS struct table_args
#define OPT_WHOLE(name, value, function, help) \
	OPT_ANY(OPTION_CALL, 0, name, 0, value, help, .call = (function))

const struct option_spec table_options[] = {
	OPT_STRING('s', "sort", ARGS, fields.sort, "KEYS",
		   "what tells rows apart: comm, pid, tgid, cpu, dso, symbol, symoff, symbol_size, "
		   "srcline, srcfile, parent, time, trace, or a tracepoint's [EVENT.]FIELD "
		   "(default: comm,dso,symbol)"),
	OPT_FLAG('n', "show-nr-samples", ARGS, fields.samples, "add the number of samples"),
	OPT_FLAG(0, "show-total-period", ARGS, fields.period, "add the sum of the periods"),
	OPT_CALL(
		0, "children", ARGS, children, NULL, set_choice,
		"count a sample for its callers too (default, given call chains); or --no-children"),
	OPT_WHOLE("percent-limit", "PERCENT", set_percent_limit,
		  "leave out rows, and branches of call graphs, below this"),
	OPT_WHOLE("percentage", "relative|absolute", table_args_set_percentage,
		  "whether shares are of the filtered samples or of all (default: absolute)"),
	OPT_FLAG(0, "hierarchy", ARGS, view.hierarchy, "nest the rows, with a level for each key"),
	OPT_CALL(0, "group", ARGS, group, NULL, set_choice,
		 "show all events side by side; --no-group splits even a recorded group"),
	OPT_UINT(0, "group-sort-idx", ARGS, view.sort_event, "N",
		 "order the rows by this event of the group, counting from 0"),
	OPT_UINT(0, "max-stack", ARGS, max_stack, "N",
		 "use only the innermost N frames (default: 1024)"),
	OPT_STRING(0, "ignore-callees", ARGS, view.ignore_callees, "REGEX",
		   "count what these functions call as their own work"),
	OPT_FLAG(0, "inline", ARGS, view.inline_frames,
		 "add inlined functions to call chains, from DWARF (default: --no-inline)"),
	OPT_FLAG(0, "full-source-path", ARGS, view.full_paths, "give source files' whole paths"),
	OPT_CALL('w', "column-widths", ARGS, style, "WIDTHS", set_widths,
		 "the columns' widths, from the left; 0 leaves one as it is"),
	OPT_CALL(0, "stdio-color", ARGS, colour, "WHEN", set_colour,
		 "always, never or auto (default: auto)", .flags = OPTION_OPTIONAL_VALUE),
	OPT_END,
};

static bool has_call_chains(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
			return true;
	}
	return false;
}

static bool has_groups(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->leader != (*event)->index)
			return true;
	}
	return false;
}

static bool has_only_tracepoints(const struct ksym_perf_header *header)
{
	bool any = false;

	ksym_vec_for_each(event, &header->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW))
			any = true;
		else if (!ksym_perf_event_is_dummy(*event))
			return false;
	}
	return any;
}

static struct ksym_error *check_pattern(const char *flag, const char *pattern)
{
	regex_t regex;

	if (!pattern)
		return NULL;
	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		return ksym_error_new("%s: '%s' is not a regular expression", flag, pattern);
	regfree(&regex);
	return NULL;
}

static struct ksym_error *check_flags(const struct table_args *args)
{
	if (args->view.hierarchy && args->children == CHOICE_YES)
		return ksym_error_new("--hierarchy cannot be used with --children");
	if (args->view.hierarchy && args->fields.fields)
		return ksym_error_new("--hierarchy cannot be used with --fields");
	if (args->style.separator && (!*args->style.separator || *args->style.separator == '.'))
		return ksym_error_new("the field separator can be neither empty nor '.'");
	KSYM_TRY(check_pattern("--parent", args->view.parent));
	return check_pattern("--ignore-callees", args->view.ignore_callees);
}

struct ksym_error *table_args_settle(struct table_args *args, struct ksym_replay *replay,
				     struct ksym_labeler **labeler, struct ksym_profile_opts *opts)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	struct ksym_field_flags fields = args->fields;
	struct ksym_view *view = &args->view;
	bool chains = has_call_chains(header);

	KSYM_TRY(check_flags(args));
	view->children = chains && args->children != CHOICE_NO && !view->hierarchy;
	if (!args->order_given)
		view->graph.callers_first = args->children != CHOICE_NO;
	if (!chains && args->graph_given && view->graph.style != KSYM_GRAPH_NONE &&
	    !args->style.quiet)
		say("%s has no call chains; record with -g for call graphs",
		    ksym_replay_path(replay));
	if (!chains)
		view->graph.style = KSYM_GRAPH_NONE;

	if (!view->by_name && has_only_tracepoints(header))
		fields.default_sort = "trace";
	KSYM_TRY(ksym_view_set_fields(view, &fields));
	args->style.omit_first_frame =
		!fields.fields && fields.sort && ksym_starts_with(fields.sort, "sym");
	args->style.colour = args->colour == CHOICE_OPEN
				     ? !args->style.separator && stdout_wants_colour()
				     : args->colour == CHOICE_YES;

	KSYM_TRY(ksym_labeler_new(replay, view, labeler, opts));
	opts->max_depth = ksym_view_needs_chains(view) ? args->max_stack : 0;
	opts->progress = progress_show;
	return NULL;
}

struct ksym_event_range table_args_events(const struct table_args *args,
					  const struct ksym_perf_header *header, uint32_t first)
{
	struct ksym_event_range range = { first, 1 };

	if (args->group == CHOICE_YES && !first && !has_groups(header))
		range.count = (uint32_t)header->events.len;

	while (args->group != CHOICE_NO && first + range.count < header->events.len &&
	       header->events.at[first + range.count]->leader == first)
		range.count++;
	return range;
}

static const char *only_value(const struct ksym_filter *filter, enum ksym_field_kind kind)
{
	const char *list = kind == KSYM_SORT_COMM     ? filter->comms
			   : kind == KSYM_SORT_DSO    ? filter->dsos
			   : kind == KSYM_SORT_SYMBOL ? filter->symbols
						      : NULL;

	return list && !strchr(list, ',') && !ksym_starts_with(list, "file://") ? list : NULL;
}

void table_args_hide_filtered(struct table_args *args, const struct ksym_filter *filter,
			      struct ksym_buf *lines)
{
	const struct ksym_view *view = &args->view;
	size_t hidden = 0;

	for (size_t i = 0; i < view->keys.len && !view->hierarchy; i++) {
		const struct ksym_field *key = &view->keys.at[i];
		const char *value = only_value(filter, key->kind);

		/* Callers lie in other objects and functions than the samples do. */
		if (!value || (view->children && ksym_field_is_of_frame(key->kind)))
			continue;
		args->style.hidden_kinds |= 1U << key->kind;
		hidden++;
		ksym_buf_printf(lines, "# %s: ", key->name);
		ksym_buf_put_printable(lines, value);
		ksym_buf_putc(lines, '\n');
	}
	if (hidden == view->keys.len)
		args->style.hidden_kinds = 0;
}
