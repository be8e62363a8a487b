/* SPDX-License-Identifier: MIT */
/* Lists of numbers in the kernel's cpulist syntax, such as "1,4-7". */
#ifndef KSYM_BASE_INTERVALS_H
#define KSYM_BASE_INTERVALS_H

#include "base/error.h"
#include "base/vec.h"

/* Both ends are included. */
struct ksym_interval {
	uint64_t first, last;
};

KSYM_DEFINE_VEC(ksym_intervals, struct ksym_interval);

/* Appends to `intervals`. */
struct ksym_error *ksym_intervals_parse(struct ksym_intervals *intervals, const char *list);
bool ksym_intervals_hold(const struct ksym_intervals *intervals, uint64_t value);

/* Advances `*text` past a decimal number. False if there is none, or it overflows. */
bool ksym_take_decimal(const char **text, uint64_t *out);

#endif
