/* SPDX-License-Identifier: MIT */
/* The names of the flags and other constants that system calls take, without their prefixes. */
#ifndef KSYM_ANALYSIS_SYSCALL_CONSTANTS_H
#define KSYM_ANALYSIS_SYSCALL_CONSTANTS_H

#include "analysis/syscall/abi.h"
#include "base/buf.h"

struct ksym_constants;

/* The set with that name, such as "open" or "signal"; or NULL. */
const struct ksym_constants *ksym_constants_find(const char *name);

/* Appends such as "WRONLY|CREAT". What has no name on this ABI follows as a number. */
void ksym_constants_put(const struct ksym_constants *set, const struct ksym_abi *abi,
			uint32_t value, struct ksym_buf *out);

#endif
