/* SPDX-License-Identifier: MIT */
/* The functions that samples fell into, each with its samples by instruction. */
#ifndef KSYM_ANNOTATE_FUNCTIONS_H
#define KSYM_ANNOTATE_FUNCTIONS_H

#include "table/profile.h"

struct ksym_hit {
	const struct ksym_frame *frame;
	uint32_t event;
	uint64_t samples, period;
};

/* One function, and one event's samples in it. */
struct ksym_hot_function {
	struct ksym_location start;
	uint64_t size;
	const char *name;   /* as shown */
	const char *symbol; /* as its file spells it */
	uint32_t event;
	uint64_t samples, period;
	const struct ksym_hit *hits; /* by address, which may repeat */
	size_t hit_count;
};

/* All zeros is empty. */
struct ksym_hot_functions {
	KSYM_VEC(struct ksym_hot_function) list; /* by event, and then the hottest first */
	KSYM_VEC(struct ksym_hit) hits;
};

/* Samples without a name belong to no function. Free `out` after a failure too. */
struct ksym_error *ksym_hot_functions_collect(const struct ksym_profile *profile,
					      struct ksym_hot_functions *out);
void ksym_hot_functions_free(struct ksym_hot_functions *functions);

/* Whether `name` means this function: as shown, mangled, or without a compiler's suffix. */
bool ksym_hot_function_is(const struct ksym_hot_function *function, const char *name);

#endif
