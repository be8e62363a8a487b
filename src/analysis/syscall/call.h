/* SPDX-License-Identifier: MIT */
/* One system call of one thread, from its entry to its exit. */
#ifndef KSYM_ANALYSIS_SYSCALL_CALL_H
#define KSYM_ANALYSIS_SYSCALL_CALL_H

#include "analysis/syscall/signature.h"
#include "table/profile.h"

struct ksym_call {
	const struct ksym_syscall *syscall;
	const char *comm;
	const struct ksym_stack *stack; /* NULL if the filters do not want the call */
	int32_t pid, tid, cpu;
	bool has_entry, has_exit;
	bool is_announced; /* its entry has had a line of its own */
	uint64_t entry_time, exit_time;
	int64_t result;
	int error; /* 0 unless it failed */

	/* With `has_entry`, by register. A text is a string, or the path of a descriptor. */
	uint64_t args[KSYM_SYSCALL_ARGS];
	uint8_t has_text; /* a bit for each */
	struct ksym_buf texts[KSYM_SYSCALL_ARGS];
};

/* NULL if it is not known. */
static inline const char *ksym_call_text(const struct ksym_call *call, unsigned int index)
{
	return call->has_text & 1U << index ? call->texts[index].data : NULL;
}

/* False when memory is short. */
static inline bool ksym_call_set_text(struct ksym_call *call, unsigned int index, const void *text,
				      size_t len)
{
	struct ksym_buf *buf = &call->texts[index];

	buf->len = 0;
	ksym_buf_put(buf, text, len);
	ksym_buf_putc(buf, '\0');
	call->has_text |= (uint8_t)(!buf->failed << index);
	return !buf->failed;
}

#endif
