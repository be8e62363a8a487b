/* SPDX-License-Identifier: MIT */
/* The table that `diff` prints. */
#ifndef KSYM_OUTPUT_DIFF_TEXT_H
#define KSYM_OUTPUT_DIFF_TEXT_H

#include "output/table_text.h"
#include "table/diff.h"

struct ksym_diff_style {
	struct ksym_table_style table;
	bool periods, formula, list_files;
	bool no_noise; /* leave out the marks */
};

/* The view's columns are keys alone. */
struct ksym_error *ksym_diff_print(const struct ksym_diff *diff,
				   const struct ksym_diff_style *style,
				   const struct ksym_text_sink *sink);

#endif
