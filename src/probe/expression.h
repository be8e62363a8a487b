/* SPDX-License-Identifier: MIT */
/* Probes as people write them, in perf's syntax. This only parses. */
#ifndef KSYM_PROBE_EXPRESSION_H
#define KSYM_PROBE_EXPRESSION_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* The kernel's limits. */
enum {
	KSYM_PROBE_MAX_ARGUMENTS = 128,
	KSYM_PROBE_MAX_EVENT_NAME = 63,
	KSYM_PROBE_MAX_ARGUMENT_NAME = 32,
	KSYM_PROBE_MAX_TEXT = 4094,
};

#define KSYM_PROBE_RETVAL "$retval"

enum ksym_probe_step_kind {
	KSYM_STEP_ARROW,
	KSYM_STEP_DOT,
	KSYM_STEP_INDEX,
};

struct ksym_probe_step {
	enum ksym_probe_step_kind kind;
	size_t position;
	const char *member;
	uint64_t index;
};

enum ksym_probe_argument_kind {
	KSYM_ARGUMENT_RAW, /* in the kernel's own syntax, such as "+8(%di)" */
	KSYM_ARGUMENT_VARIABLE,
	KSYM_ARGUMENT_PARAMETERS, /* $params or $arg* */
	KSYM_ARGUMENT_LOCALS,	  /* $vars */
};

struct ksym_probe_argument {
	enum ksym_probe_argument_kind kind;
	size_t position;
	const char *name; /* of the event's field; NULL only if the kernel is to choose */
	const char *value;
	const char *type; /* or NULL */
	bool in_user_memory;
	KSYM_VEC(struct ksym_probe_step) steps;
};

/* All zeros is empty. What was not given is NULL or 0. */
struct ksym_probe_expression {
	const char *text;
	const char *group, *event;
	size_t position; /* of the place */
	const char *function, *file;
	const char
		*provider; /* of an SDT marker, whose name is then `function`; both are patterns */
	bool has_address, has_offset, has_line, on_return;
	uint64_t address, offset;
	uint32_t line;	    /* with a function, counted from the line of its name */
	uint32_t last_line; /* of a range; UINT32_MAX if it is open */
	KSYM_VEC(struct ksym_probe_argument) arguments;
	struct ksym_arena arena;
};

/*
 * "[[GROUP:]EVENT=]PLACE [[NAME=]ARGUMENT[:TYPE]]...". The text must outlive the expression, which
 * must be freed after a failure, too.
 */
struct ksym_error *ksym_probe_parse(const char *text, struct ksym_probe_expression *out);
/* "FUNCTION[@FILE][:LINE[+COUNT|-LAST]]" or "FILE[:LINE[+COUNT|-LAST]]". */
struct ksym_error *ksym_probe_parse_range(const char *text, struct ksym_probe_expression *out);
void ksym_probe_expression_free(struct ksym_probe_expression *expression);

/* The message, and below it the text with a caret under the byte at `position`. */
KSYM_MAKES_ERROR struct ksym_error *ksym_probe_syntax_error(const char *text, size_t position,
							    const char *format, ...)
	KSYM_PRINTF(3, 4);

#endif
