/* SPDX-License-Identifier: MIT */
/* What ksym knows of one system call of one ABI: its arguments, its result and its effects. */
#ifndef KSYM_ANALYSIS_SYSCALL_SIGNATURE_H
#define KSYM_ANALYSIS_SYSCALL_SIGNATURE_H

#include "analysis/syscall/constants.h"
#include "base/arena.h"

enum {
	KSYM_SYSCALL_ARGS = 6
};

enum ksym_arg_type {
	KSYM_ARG_HEX,
	KSYM_ARG_INT,	 /* of 32 bits */
	KSYM_ARG_SIZE,	 /* an unsigned long */
	KSYM_ARG_LONG,	 /* a signed one */
	KSYM_ARG_OFFSET, /* of 64 bits, which takes two registers of a 32-bit ABI */
	KSYM_ARG_FD,
	KSYM_ARG_DIRFD,
	KSYM_ARG_STRING,
	KSYM_ARG_MODE,
	KSYM_ARG_CREATE_MODE, /* means something only if the flags before it create a file */
	KSYM_ARG_FLAGS,	      /* left out if 0 */
	KSYM_ARG_CHOICE,      /* always shown */
};

enum ksym_syscall_effect {
	KSYM_EFFECT_NONE,
	KSYM_EFFECT_ADDRESS, /* its result is an address */
	KSYM_EFFECT_EXIT,
	KSYM_EFFECT_SIGRETURN, /* its result is a restored register, and its exit has no number */
	KSYM_EFFECT_FORK,      /* it returns in the child too */
	KSYM_EFFECT_FUTEX,     /* its operation tells how many arguments it has */
	/* These change the table of descriptors. */
	KSYM_EFFECT_EXEC,
	KSYM_EFFECT_OPEN,
	KSYM_EFFECT_NEW_FD, /* of something without a path */
	KSYM_EFFECT_CLOSE,
	KSYM_EFFECT_CLOSE_RANGE,
	KSYM_EFFECT_DUP,
	KSYM_EFFECT_FCNTL,
	KSYM_EFFECT_IOCTL,
	KSYM_EFFECT_UNSHARE,
};

struct ksym_syscall_arg {
	const char *name;
	enum ksym_arg_type type;
	uint8_t index; /* of its first register */
	const struct ksym_constants *constants;
};

struct ksym_syscall {
	const struct ksym_abi *abi;
	int64_t number;
	const char *name; /* "syscall_N" if it has none */
	enum ksym_syscall_effect effect;
	uint8_t strings, descriptors; /* a bit for each register that holds one */
	uint8_t arg_count;	      /* all six, in hexadecimal, if its signature is not known */
	struct ksym_syscall_arg args[KSYM_SYSCALL_ARGS];
	bool is_selected; /* for the caller to set */
};

/* The result lives in `arena`. NULL when memory is short. */
struct ksym_syscall *ksym_syscall_describe(const struct ksym_abi *abi, int64_t number,
					   struct ksym_arena *arena);

#endif
