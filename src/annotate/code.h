/* SPDX-License-Identifier: MIT */
/* A function's bytes, and where they came from. */
#ifndef KSYM_ANNOTATE_CODE_H
#define KSYM_ANNOTATE_CODE_H

#include "annotate/disassemble.h"
#include "annotate/functions.h"

/* It lives as long as the replay. */
struct ksym_function_code {
	struct ksym_code code;	   /* at its address at run time in a kernel, and else as linked */
	struct ksym_object object; /* `elf` is NULL for code from the kernel's memory */
	const char *path;

	struct ksym_kernel *kernel; /* NULL for user code */
	uint64_t time;		    /* when the function was in that kernel */
};

struct ksym_error *ksym_function_code_read(struct ksym_replay *replay,
					   const struct ksym_hot_function *function,
					   struct ksym_function_code *out);

#endif
