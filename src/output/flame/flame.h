/* SPDX-License-Identifier: MIT */
/* A flame graph, as an interactive page or as a plain picture. */
#ifndef KSYM_OUTPUT_FLAME_FLAME_H
#define KSYM_OUTPUT_FLAME_FLAME_H

#include "analysis/folded_stacks.h"
#include "output/table_text.h"

struct ksym_flame {
	struct ksym_folded_stacks *fold; /* with one stack at least */
	const char *title;
	const char *subtitle;
	bool inverted;
};

/* One HTML file that needs no other. */
struct ksym_error *ksym_flame_write_page(const struct ksym_flame *flame,
					 const struct ksym_text_sink *sink);
/* An SVG without a script, of the first event. It may reorder the fold. */
struct ksym_error *ksym_flame_write_svg(const struct ksym_flame *flame,
					const struct ksym_text_sink *sink);

/* The colours of a difference, as 0xRRGGBB. */
enum {
	KSYM_FLAME_RISE = 0xf2594b,
	KSYM_FLAME_FALL = 0x4596f0,
	KSYM_FLAME_NOISE = 0xdcdee3,
};

/* Appends foreign text to an element of HTML or XML. */
void ksym_flame_put_markup(struct ksym_buf *out, const char *text);

#endif
