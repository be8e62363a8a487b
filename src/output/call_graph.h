/* SPDX-License-Identifier: MIT */
/* A row's call tree as text, in perf's four styles. */
#ifndef KSYM_OUTPUT_CALL_GRAPH_H
#define KSYM_OUTPUT_CALL_GRAPH_H

#include "output/columns.h"

/* Expands the tree only down to the view's threshold. Safe from any thread. */
struct ksym_error *ksym_call_graph_put(const struct ksym_rows *rows, const struct ksym_row *row,
				       const struct ksym_table_style *style, struct ksym_buf *out);

#endif
