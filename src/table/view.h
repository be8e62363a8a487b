/* SPDX-License-Identifier: MIT */
/* What a table of a profile shows: its keys, its order, its columns and its call graphs. */
#ifndef KSYM_TABLE_VIEW_H
#define KSYM_TABLE_VIEW_H

#include "base/error.h"

enum ksym_field_kind {
	/* Measures: what is summed for a row. */
	KSYM_SORT_OVERHEAD,
	KSYM_SORT_SYS, /* these four are in the order of enum ksym_mode */
	KSYM_SORT_USER,
	KSYM_SORT_GUEST_SYS,
	KSYM_SORT_GUEST_USER,
	KSYM_SORT_CHILDREN,
	KSYM_SORT_SAMPLES,
	KSYM_SORT_PERIOD,
	/* Keys of a frame. */
	KSYM_SORT_DSO,
	KSYM_SORT_SYMBOL,
	KSYM_SORT_SRCLINE,
	KSYM_SORT_SRCFILE,
	KSYM_SORT_SYMBOL_SIZE,
	KSYM_SORT_SYMOFF,
	/* Keys of a sample. */
	KSYM_SORT_PID,
	KSYM_SORT_COMM,
	KSYM_SORT_PARENT,
	KSYM_SORT_CPU,
	KSYM_SORT_TGID,
	/* Keys of a sample that travel in its stack's label. */
	KSYM_SORT_TRACE,
	KSYM_SORT_TIME,
	KSYM_SORT_TRACEPOINT, /* one field of a tracepoint */
};

static inline bool ksym_field_is_measure(enum ksym_field_kind kind)
{
	return kind < KSYM_SORT_DSO;
}

static inline bool ksym_field_is_of_frame(enum ksym_field_kind kind)
{
	return kind >= KSYM_SORT_DSO && kind < KSYM_SORT_PID;
}

static inline bool ksym_field_is_in_label(enum ksym_field_kind kind)
{
	return kind >= KSYM_SORT_TRACE;
}

enum {
	KSYM_MAX_FIELDS = 48,
	KSYM_MAX_FIELD_NAME = 96,
};

struct ksym_field {
	enum ksym_field_kind kind;
	unsigned int key;		/* for a key, its index in the view's keys */
	char name[KSYM_MAX_FIELD_NAME]; /* in full; for a tracepoint, [EVENT.]FIELD */
};

struct ksym_fields {
	struct ksym_field at[KSYM_MAX_FIELDS];
	size_t len;
};

/* The first field of that kind, or NULL. */
const struct ksym_field *ksym_fields_find(const struct ksym_fields *fields,
					  enum ksym_field_kind kind);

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
	bool from_row;	    /* with those and children: even a row's own samples omit its callers */
	double threshold;   /* in percent */
	unsigned int limit; /* the most branches of one fork; 0: all */
};

/* It owns no memory, and may be copied. */
struct ksym_view {
	struct ksym_fields keys;    /* what tells rows apart */
	struct ksym_fields order;   /* keys and measures, the most significant first */
	struct ksym_fields columns; /* keys and measures, from left to right */
	struct ksym_graph_opts graph;

	bool children;	/* a sample also counts for each of its callers */
	bool hierarchy; /* a level of rows for each key */
	bool relative;	/* percentages are of the samples that passed the filters */
	bool inline_frames, full_paths, nanoseconds;
	bool hide_unnamed, hide_orphans; /* an orphan has no parent symbol */
	bool by_name; /* for comparing builds: only names tell code apart, never sizes or addresses
		       */
	const char *parent, *ignore_callees; /* extended regular expressions, or NULL */
	uint64_t time_quantum;		     /* in nanoseconds */
	unsigned int sort_event;	     /* which event of a group orders the rows */
};

/* perf's flags that choose the fields. */
struct ksym_field_flags {
	const char *sort, *fields; /* lists, or NULL; a leading + adds to the default */
	const char *default_sort;
	bool samples, period, cpu_modes, guest_modes;
};

/*
 * Sets the keys, order and columns; `children` and `parent` are set before. An unknown name is
 * taken for a tracepoint's field, which ksym_labeler_new() checks against the recording.
 */
struct ksym_error *ksym_view_set_fields(struct ksym_view *view,
					const struct ksym_field_flags *flags);

/* The heading of its column. */
const char *ksym_field_title(const struct ksym_view *view, const struct ksym_field *field);

bool ksym_view_needs_chains(const struct ksym_view *view);
bool ksym_view_needs_lines(const struct ksym_view *view);

#endif
