/* SPDX-License-Identifier: MIT */
/* The arguments of a system call, as text and as JSON. */
#ifndef KSYM_OUTPUT_SYSCALL_ARGS_H
#define KSYM_OUTPUT_SYSCALL_ARGS_H

#include "analysis/syscall/trace.h"

/* Appends such as `fd: 3</etc/passwd>, count: 512`. Like perf, it leaves most zeros out. */
void ksym_call_put_args(const struct ksym_trace *trace, const struct ksym_call *call,
			struct ksym_buf *out);
/* Appends the members `args`, and `paths` for the descriptors whose paths are known. */
void ksym_call_put_args_json(struct ksym_trace *trace, const struct ksym_call *call,
			     struct ksym_buf *out);

#endif
