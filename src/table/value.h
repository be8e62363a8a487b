/* SPDX-License-Identifier: MIT */
/* The value of one key in one row, or the label of one branch of a call tree. */
#ifndef KSYM_TABLE_VALUE_H
#define KSYM_TABLE_VALUE_H

#include "base/shards.h"
#include "dwarf/line.h"
#include "table/profile.h"

/* What a key does not use is zero. Values are ordered by these members, from first to last. */
struct ksym_value {
	int64_t number;	    /* a thread, CPU, time or size; for a symbol, 1 if it has no name */
	const char *name;   /* a command, object, symbol or file, not escaped */
	uint64_t address;   /* an address; an offset into a symbol; a line number */
	const char *dso;    /* the object that holds the symbol */
	const char *symbol; /* before demangling */
	uint64_t size;	    /* of the symbol */
	const char *label;  /* as in struct ksym_frame */
	uint8_t mode;	    /* enum ksym_mode */
	uint8_t reason;	    /* enum ksym_reason */
	bool inlined;
	const char *text; /* as it is shown, and safe to print */

	uint32_t text_len;
	uint32_t rank; /* its place in the order of the values of its table's keys */
};

/* By content alone, so values of different tables compare too. */
int ksym_value_compare(const struct ksym_value *a, const struct ksym_value *b);

/* One thread's way into a set of distinct values, in which equal values are equal pointers. */
struct ksym_values {
	struct ksym_shards *set;
	struct ksym_arena *arena;
	struct ksym_buf text;
};

/* While no thread adds to the set. */
struct ksym_error *ksym_values_rank(struct ksym_shards *set, unsigned int jobs);

/* A frame, or one of the functions that were inlined there. */
struct ksym_site {
	const struct ksym_frame *frame;
	const struct ksym_line *line; /* NULL if unknown, or not wanted */
	const char *name;	      /* NULL if unknown */
	const char *label;	      /* NULL, unless another function has that name */
	bool inlined;
};

/* The parts that keys make their values from. */
const char *ksym_site_object(const struct ksym_view *view, const struct ksym_site *site);
const char *ksym_site_file(const struct ksym_view *view, const struct ksym_site *site);
struct ksym_value ksym_site_function(const struct ksym_view *view, const struct ksym_site *site);
/* The function's label or name, or else its address with at least that many digits. */
void ksym_site_put_name(struct ksym_buf *text, const struct ksym_site *site, unsigned int digits);
/* Appends "+0x1f", and returns the offset. */
uint64_t ksym_site_put_offset(struct ksym_buf *text, const struct ksym_site *site);
void ksym_site_put_line(struct ksym_buf *text, const struct ksym_view *view,
			const struct ksym_site *site);

/* The `of_frame` of the keys with these names, and the JSON members of a function. */
typedef struct ksym_value ksym_frame_key_fn(struct ksym_buf *text, const struct ksym_view *view,
					    const struct ksym_site *site);
ksym_frame_key_fn ksym_key_dso, ksym_key_symbol, ksym_key_symoff, ksym_key_srcline;
void ksym_value_put_function_json(struct ksym_buf *out, const struct ksym_value *value);

/* Appends nanoseconds as in "1.25 ms", right-aligned in `width` columns, of which the unit takes 3.
 */
void ksym_put_duration(struct ksym_buf *text, uint64_t nanoseconds, int width);
/* Appends a number in the form of its column's type. */
void ksym_put_typed(struct ksym_buf *text, const struct ksym_view *view,
		    const struct ksym_column *column, uint64_t number);

/* Adds the text that was appended to `values->text`. Each gives NULL when memory is short. */
const struct ksym_value *ksym_value_intern(struct ksym_values *values, struct ksym_value value);
const struct ksym_value *ksym_value_of_branch(struct ksym_values *values,
					      const struct ksym_view *view,
					      const struct ksym_site *site);
/* For a key without `of_frame`. `parent` is the name of the stack's parent symbol, or NULL. */
const struct ksym_value *ksym_value_of_stack(struct ksym_values *values,
					     const struct ksym_view *view,
					     const struct ksym_field *key,
					     const struct ksym_stack *stack, const char *parent);

#endif
