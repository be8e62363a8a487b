/* SPDX-License-Identifier: MIT */
/* A function's bytes: from the recording's kcore, else from its file, else from /proc/kcore. */
#ifndef KSYM_ANNOTATE_CODE_H
#define KSYM_ANNOTATE_CODE_H

#include "annotate/disassemble.h"
#include "annotate/functions.h"

/* All zeros is empty. */
struct ksym_function_code {
	struct ksym_code code; /* at its address at run time in a kernel, and else as linked */
	const char *origin;
	struct ksym_object object; /* `elf` is NULL for bytes from kcore */

	struct ksym_kernel *kernel; /* NULL for user code */
	uint64_t time;		    /* when the function was in that kernel */

	struct ksym_arena arena;
};

/* `live` keeps the running kernel from one call to the next; it starts as NULL. */
struct ksym_error *ksym_function_code_read(struct ksym_timeline *timeline,
					   const struct ksym_hot_function *function,
					   struct ksym_kernel **live,
					   struct ksym_function_code *out);
void ksym_function_code_free(struct ksym_function_code *code);

#endif
