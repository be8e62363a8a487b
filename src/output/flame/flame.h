/* SPDX-License-Identifier: MIT */
/* A flame graph, as an interactive page or as an SVG. */
#ifndef KSYM_OUTPUT_FLAME_FLAME_H
#define KSYM_OUTPUT_FLAME_FLAME_H

#include "analysis/activity.h"
#include "analysis/export_filter.h"
#include "output/table_text.h"

struct ksym_flame {
	struct ksym_folded_stacks *fold; /* with one stack at least */
	struct ksym_activity *activity;	 /* of `fold`; only the page uses it */
	const char *title;
	const char *subtitle;
	bool inverted;
	bool in_bytes; /* the periods are bytes, and are shown in place of the samples */
	bool filtered; /* flags left some of the recording's samples out */
};

/* One HTML file that needs no other. */
struct ksym_error *ksym_flame_write_page(const struct ksym_flame *flame,
					 const struct ksym_text_sink *sink);
/* An SVG of the first event. It may reorder the stacks. */
struct ksym_error *ksym_flame_write_svg(const struct ksym_flame *flame,
					const struct ksym_text_sink *sink);

/* The colours of a difference, as 0xRRGGBB. */
enum {
	KSYM_FLAME_RISE = 0xf2594b,
	KSYM_FLAME_FALL = 0x4596f0,
	KSYM_FLAME_NOISE = 0xdcdee3,
};

/* The colours of the wall clock: all on the CPU, half of the time, and all off it. */
enum {
	KSYM_FLAME_ON_CPU = 0xf7844d,
	KSYM_FLAME_MIXED = 0xe3d9e6,
	KSYM_FLAME_OFF_CPU = 0x6fa8ee,
};

bool ksym_flame_is_filtered(const struct ksym_filter *filter);
/* Appends the flags that narrow a graph to its subtitle: "filter: --comm make". */
void ksym_flame_put_filter(struct ksym_buf *out, const struct ksym_export_filter *selection);

/* Appends sentences on how to get a missing name or a whole stack, or nothing. */
void ksym_flame_put_advice(struct ksym_buf *out, const struct ksym_function *function);
/* The advice that holds instead where the function is a caller; NULL if there is no other. */
const char *ksym_flame_caller_advice(const struct ksym_function *function);

/* Appends any text to an element or a quoted attribute of HTML or XML. */
void ksym_flame_put_markup(struct ksym_buf *out, const char *text);

#endif
