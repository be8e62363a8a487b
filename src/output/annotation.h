/* SPDX-License-Identifier: MIT */
/* An annotated function as text, laid out like perf's. */
#ifndef KSYM_OUTPUT_ANNOTATION_H
#define KSYM_OUTPUT_ANNOTATION_H

#include "annotate/annotate.h"

/* All zeros is perf's --stdio. */
struct ksym_annotation_style {
	bool compact; /* --stdio2: offsets, jump arrows, and blanks for no samples */
	enum {
		KSYM_SHOW_PERCENT,
		KSYM_SHOW_SAMPLES,
		KSYM_SHOW_PERIOD,
	} weight;
	bool of_event;	 /* percentages are of the event's total, not the function's */
	bool by_samples; /* and of samples, not of periods */
	bool source;	 /* source lines between the instructions */
	bool summary;	 /* the hottest lines first, and each hot instruction's line */
	bool full_paths, raw_bytes, colour, mangled;
};

struct ksym_error *ksym_annotation_write(const struct ksym_profile *profile,
					 const struct ksym_annotation *annotation,
					 const struct ksym_annotation_style *style,
					 struct ksym_buf *out);

/* A source row: the line's number and text, and where it is. `row` has lines. */
void ksym_annotation_put_source(const struct ksym_annotated *row,
				const struct ksym_annotation_style *style, struct ksym_buf *out);

#endif
