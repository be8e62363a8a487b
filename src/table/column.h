/* SPDX-License-Identifier: MIT */
/*
 * A column of a table: a key, which tells rows apart, or an aggregate over a row's samples.
 * sort_keys.c defines the columns that every table has. An analysis adds its own.
 */
#ifndef KSYM_TABLE_COLUMN_H
#define KSYM_TABLE_COLUMN_H

#include "base/buf.h"
#include "base/error.h"

struct ksym_field;
struct ksym_sample_reader;
struct ksym_site;
struct ksym_stack;
struct ksym_value;
struct ksym_view;

enum ksym_aggregate {
	KSYM_KEY,
	KSYM_SUM,
	KSYM_MINIMUM,
	KSYM_MAXIMUM,
	KSYM_MEAN,
	KSYM_AT_MAXIMUM, /* that of the sample which gave the KSYM_MAXIMUM column before it */
};

enum ksym_column_type {
	KSYM_TYPE_COUNT,
	KSYM_TYPE_BYTES,
	KSYM_TYPE_TIME,	    /* nanoseconds */
	KSYM_TYPE_DURATION, /* the same, shown with a unit that fits */
	KSYM_TYPE_ADDRESS,
	KSYM_TYPE_STRING,
	KSYM_TYPE_FRAME,   /* a function, or an address in one */
	KSYM_TYPE_PERCENT, /* of the table's total, unless the column has `percent` */
};

enum ksym_column_flags {
	KSYM_COLUMN_NEEDS_LINES = 1 << 0,   /* source lines, from DWARF */
	KSYM_COLUMN_NEEDS_CHAINS = 1 << 1,  /* call chains */
	KSYM_COLUMN_BY_ADDRESS = 1 << 2,    /* differs between two addresses of one function */
	KSYM_COLUMN_RIGHT_ALIGNED = 1 << 3, /* for keys; aggregates always are */
	KSYM_COLUMN_WITH_CHILDREN = 1 << 4, /* a sum that counts for every row in the call chain */
	KSYM_COLUMN_PADDED = 1 << 5,	    /* perf pads it even at the end of a line */
};

/* A row has an array of measures. These come first; then there is one for each cell. */
enum ksym_measure {
	KSYM_MEASURE_SAMPLES = 1,
	KSYM_MEASURE_PERIOD,
	KSYM_MEASURE_CHILDREN, /* the period of all samples whose call chain holds the row */
	KSYM_MEASURE_BY_MODE,  /* four periods, in the order of enum ksym_mode */
	KSYM_MEASURE_CELLS = KSYM_MEASURE_BY_MODE + 4,
};

/* One column's value for one sample. `text` is for KSYM_TYPE_STRING. */
union ksym_cell {
	uint64_t number;
	const char *text;
	const void *object; /* of `cell_size` bytes */
};

struct ksym_column {
	const char *name; /* for --sort, -F and JSON; not the start of an earlier column's name */
	const char *title;
	enum ksym_column_type type;
	enum ksym_aggregate aggregate;
	unsigned int flags;   /* enum ksym_column_flags */
	unsigned int details; /* enum ksym_sample_detail: what `of_stack` reads */
	uint64_t needs;	      /* the PERF_SAMPLE_* fields that `of_sample` reads, if optional */

	/*
	 * Where the value comes from: at most one of these is set. With none, the analysis that
	 * defines the column supplies a cell. The first two append the text that is shown.
	 */
	struct ksym_value (*of_frame)(struct ksym_buf *text, const struct ksym_view *view,
				      const struct ksym_site *site);
	struct ksym_value (*of_stack)(struct ksym_buf *text, const struct ksym_stack *stack,
				      const char *parent);
	struct ksym_error *(*of_sample)(struct ksym_sample_reader *reader,
					const struct ksym_field *field, union ksym_cell *out);
	enum ksym_measure measure;
	double (*percent)(const uint64_t *measures);  /* computed from other aggregates */
	uint64_t (*number)(const uint64_t *measures); /* likewise, for any other type */

	/*
	 * Optional, for a key whose cell is a structure: stacks are compared by its bytes, and keep
	 * a copy. `of_cell` makes the value from it, and appends the text.
	 */
	size_t cell_size;
	struct ksym_value (*of_cell)(struct ksym_buf *text, union ksym_cell cell);
	/* Optional, for a key of KSYM_TYPE_FRAME whose cell's `object` is a frame: as `of_frame`.
	 */
	struct ksym_value (*of_cell_frame)(struct ksym_buf *text, const struct ksym_view *view,
					   const struct ksym_site *site);
	const char *const *names; /* optional, for a cell that is an enum: its values' names */
	/* Optional: writes a key's JSON members. The default is one member, by name and type. */
	void (*put_json)(struct ksym_buf *out, const struct ksym_view *view,
			 const struct ksym_value *value);
};

/* Where a sample is counted several times, the sum with this name has the number of samples. */
#define KSYM_RECORDED_SAMPLES "recorded_samples"

/* Ends with a column that has no name. */
extern const struct ksym_column ksym_common_columns[];
/* Stands for any field of a tracepoint. */
extern const struct ksym_column ksym_tracepoint_column;

static inline bool ksym_column_has_cell(const struct ksym_column *column)
{
	return !column->of_frame && !column->of_stack && !column->measure && !column->percent &&
	       !column->number;
}

#endif
