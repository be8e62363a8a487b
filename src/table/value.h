/* SPDX-License-Identifier: MIT */
/* The value of one key in one row, or the label of one branch of a call tree. */
#ifndef KSYM_TABLE_VALUE_H
#define KSYM_TABLE_VALUE_H

#include "dwarf/line.h"
#include "table/profile.h"
#include "table/view.h"

/* What a key does not use is zero. The fields compare in this order. */
struct ksym_value {
	int64_t number;	    /* a thread, CPU, time or size; for a symbol, 1 if it has no name */
	const char *name;   /* a command, object, symbol or file, as it was found */
	uint64_t address;   /* of code without a name; an offset into a symbol; a line */
	const char *dso;    /* that holds the symbol */
	const char *symbol; /* before demangling */
	uint64_t size;	    /* tells static functions of one name apart */
	uint8_t mode;	    /* enum ksym_mode */
	uint8_t reason;	    /* enum ksym_reason */
	bool inlined;
	const char *text; /* as it is shown, and safe to print */

	size_t text_len;
};

/* By content alone, so values of different tables compare too. */
int ksym_value_compare(const struct ksym_value *a, const struct ksym_value *b);

/* One copy of each distinct value, so that equal values are equal pointers. All zeros is empty. */
struct ksym_values {
	struct ksym_index index;
	struct ksym_arena arena;
	struct ksym_buf text;
};

void ksym_values_free(struct ksym_values *values);

/* A frame, or one of the functions that were inlined there. */
struct ksym_site {
	const struct ksym_frame *frame;
	const struct ksym_line *line; /* NULL if unknown, or not wanted */
	const char *name;	      /* NULL if unknown */
	bool inlined;
};

/* Each gives NULL when memory is short. */
const struct ksym_value *ksym_value_of_site(struct ksym_values *values,
					    const struct ksym_view *view, enum ksym_field_kind kind,
					    const struct ksym_site *site);
const struct ksym_value *ksym_value_of_branch(struct ksym_values *values,
					      const struct ksym_view *view,
					      const struct ksym_site *site);
/* `parent` is the name of the stack's parent symbol, or NULL. */
const struct ksym_value *ksym_value_of_stack(struct ksym_values *values,
					     const struct ksym_view *view,
					     const struct ksym_field *key,
					     const struct ksym_stack *stack, const char *parent);
const struct ksym_value *ksym_value_of_text(struct ksym_values *values, const char *text);

#endif
