/* SPDX-License-Identifier: MIT */
/* The names of system calls and errors on each architecture, whatever the host is. */
#ifndef KSYM_ANALYSIS_SYSCALL_ABI_H
#define KSYM_ANALYSIS_SYSCALL_ABI_H

#include "base/util.h"

/* Architectures that share the values of flags. One bit each. */
enum ksym_abi_family {
	KSYM_FAMILY_GENERIC = 1 << 0,
	KSYM_FAMILY_ARM = 1 << 1,
	KSYM_FAMILY_POWERPC = 1 << 2,
	KSYM_FAMILY_MIPS = 1 << 3,
};

enum {
	KSYM_ABI_NUMBERS = 1000 /* an ABI's usual calls lie this close to its `first_number` */
};

struct ksym_abi {
	const char *name;
	uint32_t seccomp_arch; /* 0: its calls have no names */
	uint32_t first_number;
	uint8_t family;
	bool is_32;	   /* a register, and so an argument, has 32 bits */
	bool aligns_pairs; /* a 64-bit argument starts at an even register */
	/* Other ABIs of the same kernel: that of 32-bit tasks, and one with numbers of its own. */
	const struct ksym_abi *compat, *extra;
};

/* The kernel's own ABI. Never NULL. `machine` is what uname says, or NULL. */
const struct ksym_abi *ksym_abi_of_kernel(const char *machine, bool is_64);
/* The ABI of one call. `is_compat`: the task entered the kernel as a 32-bit one. */
const struct ksym_abi *ksym_abi_of_call(const struct ksym_abi *kernel, int64_t number,
					bool is_compat);
/* A string from malloc(), or NULL if the number has no name. */
char *ksym_abi_call_name(const struct ksym_abi *abi, int64_t number);
/* Whether a call of any ABI matches the shell pattern. */
bool ksym_abi_any_call_matches(const char *pattern);

struct ksym_errno {
	const char *name, *text; /* both NULL for an unknown number */
};

/* Also knows the numbers that a tracer sees and a program does not, such as ERESTARTSYS. */
struct ksym_errno ksym_abi_errno(const struct ksym_abi *abi, int number);

#endif
