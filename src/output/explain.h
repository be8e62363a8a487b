/* SPDX-License-Identifier: MIT */
/* The two output formats of `explain`. */
#ifndef KSYM_OUTPUT_EXPLAIN_H
#define KSYM_OUTPUT_EXPLAIN_H

#include "analysis/explain.h"

void ksym_explanation_put_text(struct ksym_buf *out, const struct ksym_explanation *explanation,
			       bool verbose);
void ksym_explanation_put_json(struct ksym_buf *out, const struct ksym_explanation *explanation);

#endif
