/* SPDX-License-Identifier: MIT */
/* What a table shows: its keys, its order, its columns and its call graphs. */
#ifndef KSYM_TABLE_VIEW_H
#define KSYM_TABLE_VIEW_H

#include "dwarf/line.h"
#include "perfdata/header.h"
#include "table/column.h"

enum {
	KSYM_MAX_FIELDS = 48,
	KSYM_MAX_FIELD_NAME = 96,
};

struct ksym_frame;
struct ksym_renames;

/* A column as one view uses it. */
struct ksym_field {
	const struct ksym_column *column;
	uint8_t index; /* of a key, in a row's values; of an aggregate, in a row's measures */
	uint8_t cell;  /* in a stack's cells, if the column has one */
	bool largest_first;
	char name[KSYM_MAX_FIELD_NAME]; /* the column's; for a tracepoint's field, [EVENT.]FIELD */
};

struct ksym_fields {
	struct ksym_field at[KSYM_MAX_FIELDS];
	size_t len;
};

#define ksym_fields_for_each(field, fields) \
	for (__auto_type field = &(fields)->at[0]; field < (fields)->at + (fields)->len; field++)

/* By its whole name, or NULL. */
const struct ksym_field *ksym_fields_find(const struct ksym_fields *fields, const char *name);

struct ksym_branch;

struct ksym_graph_opts {
	enum ksym_graph_style {
		KSYM_GRAPH_NONE,
		KSYM_GRAPH_ABSOLUTE, /* perf's "graph" */
		KSYM_GRAPH_FRACTAL,
		KSYM_GRAPH_FLAT,
		KSYM_GRAPH_FOLDED,
	} style;
	enum ksym_graph_key {
		KSYM_GRAPH_BY_FUNCTION,
		KSYM_GRAPH_BY_ADDRESS,
		KSYM_GRAPH_BY_SRCLINE,
	} key;
	enum ksym_graph_value {
		KSYM_GRAPH_PERCENT,
		KSYM_GRAPH_PERIOD,
		KSYM_GRAPH_COUNT,
	} value;
	bool callers_first;
	bool from_row;	    /* with `callers_first`: a row's tree leaves out the row's callers */
	double threshold;   /* in percent */
	unsigned int limit; /* the most children of a node to show; 0: all */
	/*
	 * Optional: appends to a node's label. A stack's first cell is then a key, and points to a
	 * number for each of its frames, which ksym_branch_note() gives back.
	 */
	void (*put_note)(struct ksym_buf *text, const struct ksym_branch *node);
};

/* The lists of names that choose a view's fields. Each may be NULL. */
struct ksym_field_flags {
	const char *sort, *fields; /* as --sort and --fields; a leading + adds to the default */
	const char *default_sort;
	bool samples, period, cpu_modes, guest_modes;

	/* For an analysis. */
	const char *self, *children; /* in place of "overhead" and "overhead_children" */
	const char *aggregates;	     /* shown after the overhead */
	const char *lead;	     /* orders the rows before `order` does */
	const char *order;	     /* orders the rows, largest first, but adds no key or column */
	const char *ties;	     /* the same for rows that are still equal, smallest first */
};

/* A view owns no memory, and may be copied. */
struct ksym_view {
	const char *name; /* of an analysis's table; NULL: the table is named after its event */
	const struct ksym_column *own_columns; /* of an analysis, or NULL; the last has no name */
	struct ksym_field_flags flags;
	struct ksym_graph_opts graph;

	bool children;	     /* a sample also counts for each of its callers */
	bool hierarchy;	     /* a level of rows for each key */
	bool relative;	     /* percentages are of the samples that passed the filters */
	bool by_weight;	     /* a sample counts with its weight, or 1, in place of its period */
	uint8_t memory_ops;  /* with `by_weight`: only these PERF_MEM_OP_* count; 0: all */
	bool prefers_fields; /* a name such as "type" is a tracepoint's field, not a memory key */
	bool makes_chains;   /* the samples get call chains, even if they were recorded without */
	enum ksym_inlines inline_frames;
	bool full_paths, nanoseconds;
	bool hide_unnamed, hide_orphans; /* an orphan has no parent symbol */
	bool by_name; /* to compare builds: only names tell code apart, not sizes or addresses */
	const struct ksym_renames *renames;  /* with `by_name`: the names to pair objects by */
	const char *parent, *ignore_callees; /* valid extended regular expressions, or NULL */
	uint64_t time_quantum;		     /* in nanoseconds */
	unsigned int sort_event;	     /* which event of a group orders the rows */

	/* ksym_view_set_fields() replaces these. */
	struct ksym_fields keys;    /* what tells rows apart */
	struct ksym_fields order;   /* keys and aggregates, the most significant first */
	struct ksym_fields columns; /* keys and aggregates, from left to right */

	/* What the samples must be counted by. ksym_view_set_fields() only adds to these. */
	struct ksym_fields cells; /* first those of `own_columns`, which lists them first */
	uint64_t key_cells;	  /* a bit for each cell that tells stacks apart */
	unsigned int details;	  /* enum ksym_sample_detail */
	bool is_counted;	  /* the counting is over, so adding to these is an error */
};

/*
 * Sets the keys, order and columns from the members above them. An unknown name is taken for a
 * tracepoint's field, which ksym_view_check_tracepoints() checks against the recording.
 */
struct ksym_error *ksym_view_set_fields(struct ksym_view *view);
/*
 * Sets the defaults that depend on the events: tracepoints are sorted by their text, and without
 * call chains there are no children or call graphs. Returns whether there are call chains.
 */
bool ksym_view_fit_recording(struct ksym_view *view, const struct ksym_perf_header *header);

/* How many cells the view's analysis supplies. */
size_t ksym_view_own_cells(const struct ksym_view *view);

/* The heading of the field's column. */
const char *ksym_field_title(const struct ksym_view *view, const struct ksym_field *field);

/* Whether a key has one of these enum ksym_column_flags. */
bool ksym_view_has_flag(const struct ksym_view *view, unsigned int flags);
bool ksym_view_needs_chains(const struct ksym_view *view);
/* Whether keys or labels show source lines. */
bool ksym_view_needs_lines(const struct ksym_view *view);
/* None, unless the view shows call chains. */
enum ksym_inlines ksym_view_inlines(const struct ksym_view *view);

/*
 * Merges the aggregates among a view's cells, but for columns with one of the flags in `except`.
 * `is_first`: `into` holds no sample yet.
 */
static inline void ksym_cells_merge(const struct ksym_view *view, uint64_t *into,
				    const uint64_t *from, bool is_first, unsigned int except)
{
	int order = 0; /* of the latest maximum in `from` and that in `into` */

	for (size_t i = 0; i < view->cells.len; i++) {
		enum ksym_aggregate aggregate = view->cells.at[i].column->aggregate;

		if (view->cells.at[i].column->flags & except)
			continue;
		if (aggregate == KSYM_MAXIMUM)
			order = is_first ? 1 : KSYM_COMPARE(from[i], into[i]);
		if (aggregate == KSYM_SUM || aggregate == KSYM_MEAN)
			into[i] += from[i];
		else if (aggregate == KSYM_MAXIMUM)
			into[i] = KSYM_MAX(into[i], from[i]);
		else if (aggregate == KSYM_MINIMUM)
			into[i] = is_first ? from[i] : KSYM_MIN(into[i], from[i]);
		else if (aggregate == KSYM_AT_MAXIMUM && order >= 0)
			into[i] = order ? from[i] : KSYM_MIN(into[i], from[i]);
	}
}

/* Events that share a table, with a set of columns each. Call trees are those of the first. */
struct ksym_event_range {
	uint32_t first, count;
};

/* One of the tables that a command shows. */
struct ksym_table {
	const struct ksym_view *view;
	struct ksym_event_range events;
	size_t max_rows; /* SIZE_MAX: all */
};

KSYM_DEFINE_VEC(ksym_tables, struct ksym_table);

enum ksym_grouping {
	KSYM_GROUP_AS_RECORDED,
	KSYM_GROUP_ALL, /* one table for all events, unless the recording has groups */
	KSYM_GROUP_NONE,
};

/* Appends a table for each event, or group of events. */
struct ksym_error *ksym_view_list_tables(const struct ksym_view *view,
					 const struct ksym_perf_header *header,
					 enum ksym_grouping grouping, struct ksym_tables *out);

#endif
