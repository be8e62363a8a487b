/* SPDX-License-Identifier: MIT */
/* Address ranges with a number each. Where they overlap, the highest number wins. */
#ifndef KSYM_SYMTAB_SPANS_H
#define KSYM_SYMTAB_SPANS_H

#include "base/error.h"
#include "base/vec.h"

struct ksym_span {
	uint64_t start, end, value;
};

/* All zeros is empty. Free it with ksym_vec_free(). */
KSYM_DEFINE_VEC(ksym_spans, struct ksym_span);

/* An empty range is left out. */
struct ksym_error *ksym_spans_add(struct ksym_spans *spans, uint64_t start, uint64_t end,
				  uint64_t value);
/* Makes the ranges sorted and disjoint, for ksym_spans_find(). Equal neighbours are joined. */
struct ksym_error *ksym_spans_flatten(struct ksym_spans *spans);
bool ksym_spans_find(const struct ksym_spans *spans, uint64_t address, uint64_t *value);
/* Gives the same answer before they are flattened, by a linear search. */
bool ksym_spans_scan(const struct ksym_spans *spans, uint64_t address, uint64_t *value);

#endif
