// SPDX-License-Identifier: MIT
#include "cli/table_args.h"

#include <limits.h>
#include <regex.h>

#include "cli/session.h"
#include "cli/terminal.h"
#include "table/sample_reader.h"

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

/* One word of -g. `numbers` counts the numbers so far: first the threshold, then the limit. */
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
	OPT_STRING(
		's', "sort", ARGS, view.flags.sort, "KEYS",
		"what tells rows apart: comm, pid, tgid, cpu, dso, symbol, symoff, symbol_size, "
		"srcline, srcfile, parent, time, cgroup, parallelism, trace, or a tracepoint's [EVENT.]FIELD; "
		"for memory samples, symbol_daddr, member, variable, type, dso_daddr, dcacheline, daddr, "
		"phys_daddr, data_page_size, mem, op, snoop, tlb, locked, blocked, [local_]weight, "
		"[local_]ins_lat; for branches, {dso,symbol,srcline,addr}_{from,to}, mispredict, in_tx, "
		"abort, cycles, branch_type; for off-CPU time, state, waker, waker_symbol "
		"(default: comm,dso,symbol)"),
	OPT_FLAG('n', "show-nr-samples", ARGS, view.flags.samples, "add the number of samples"),
	OPT_FLAG(0, "show-total-period", ARGS, view.flags.period, "add the sum of the periods"),
	OPT_CALL(
		0, "children", ARGS, children, NULL, set_choice,
		"count a sample for its callers too (default, given call chains); or --no-children"),
	OPT_WHOLE("percent-limit", "PERCENT", set_percent_limit,
		  "leave out rows, and branches of call graphs, below this"),
	OPT_WHOLE("percentage", "relative|absolute", table_args_set_percentage,
		  "whether shares are of the filtered samples or of all (default: absolute)"),
	OPT_FLAG('H', "hierarchy", ARGS, view.hierarchy,
		 "nest the rows, with a level for each key"),
	OPT_CALL(0, "group", ARGS, group, NULL, set_choice,
		 "show all events side by side; --no-group splits even a recorded group"),
	OPT_UINT(0, "group-sort-idx", ARGS, view.sort_event, "N",
		 "order the rows by this event of the group, counting from 0"),
	OPT_UINT(0, "max-stack", ARGS, max_stack, "N", "use only the innermost N frames"),
	OPT_STRING(0, "ignore-callees", ARGS, view.ignore_callees, "REGEX",
		   "count what these functions call as their own work"),
	OPT_INLINE(ARGS, view.inline_frames),
	OPT_FLAG(0, "full-source-path", ARGS, view.full_paths, "give source files' whole paths"),
	OPT_CALL('w', "column-widths", ARGS, style, "WIDTHS", set_widths,
		 "the columns' widths, from the left; 0 leaves one as it is"),
	OPT_CALL(0, "stdio-color", ARGS, colour, "WHEN", set_colour,
		 "always, never or auto (default: auto)", .flags = OPTION_OPTIONAL_VALUE),
	OPT_END,
};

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
	if (args->view.hierarchy && args->view.flags.fields)
		return ksym_error_new("--hierarchy cannot be used with --fields");
	if (args->style.separator && (!*args->style.separator || *args->style.separator == '.'))
		return ksym_error_new("the field separator can be neither empty nor '.'");
	KSYM_TRY(check_pattern("--parent", args->view.parent));
	return check_pattern("--ignore-callees", args->view.ignore_callees);
}

struct ksym_error *table_args_prepare(struct table_args *args, struct ksym_replay *replay,
				      struct ksym_profile_opts *opts)
{
	struct ksym_view *view = &args->view;
	bool wants_graph = args->graph_given && view->graph.style != KSYM_GRAPH_NONE;

	KSYM_TRY(check_flags(args));
	view->children = args->children != CHOICE_NO && !view->hierarchy;
	if (!args->order_given)
		view->graph.callers_first = args->children != CHOICE_NO;
	if (!ksym_view_fit_recording(view, ksym_replay_header(replay)) && wants_graph &&
	    !args->style.quiet)
		say("%s has no call chains; record with -g for call graphs",
		    ksym_replay_path(replay));
	KSYM_TRY(ksym_view_set_fields(view));

	args->style.omit_first_frame = !view->flags.fields && view->flags.sort &&
				       ksym_starts_with(view->flags.sort, "sym");
	args->style.colour = args->colour == CHOICE_DEFAULT
				     ? !args->style.separator && stdout_wants_colour()
				     : args->colour == CHOICE_YES;
	opts->view = view;
	opts->max_depth = ksym_view_needs_chains(view) ? args->max_stack : 0;
	opts->progress = progress_show;
	return ksym_view_check_tracepoints(view, replay);
}

struct ksym_error *table_args_tables(const struct table_args *args,
				     const struct ksym_replay *replay, struct ksym_tables *out)
{
	static const enum ksym_grouping groupings[] = {
		[CHOICE_YES] = KSYM_GROUP_ALL, [CHOICE_NO] = KSYM_GROUP_NONE
	};

	return ksym_view_list_tables(&args->view, ksym_replay_header(replay),
				     groupings[args->group], out);
}
