/* SPDX-License-Identifier: MIT */
/* Sets of process, thread or CPU numbers. */
#ifndef KSYM_EVENT_NUMBERS_H
#define KSYM_EVENT_NUMBERS_H

#include "base/intervals.h"

/* Sorted and distinct. All zeros is empty. */
KSYM_DEFINE_VEC(ksym_numbers, int);

KSYM_MUST_USE bool ksym_numbers_add(struct ksym_numbers *numbers, int number);
bool ksym_numbers_has(const struct ksym_numbers *numbers, int number);
/* Adds a list such as "0-3,8". */
struct ksym_error *ksym_numbers_parse(struct ksym_numbers *numbers, const char *list);

#endif
