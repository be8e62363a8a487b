/* SPDX-License-Identifier: MIT */
/* The flags that choose a kernel to resolve in: the running one, files, or a recorded one. */
#ifndef KSYM_CLI_RESOLVER_ARGS_H
#define KSYM_CLI_RESOLVER_ARGS_H

#include "analysis/query.h"
#include "cli/session.h"

/* Must not move once it is open. */
struct resolver_args {
	struct session session;
	uint64_t time;
	int32_t vmm_pid;
	bool follows; /* the running kernel's changes, if that is the one */
	/* In place of a kernel. */
	int32_t pid;
	const char *elf;
	bool file_offsets;
	struct ksym_files *files;

	struct ksym_replies replies; /* holds the resolver */
};

#define RESOLVER_ARGS_INIT .time = KSYM_TIME_END, .vmm_pid = KSYM_HOST

extern const struct option_spec resolver_options[];
/* --pid and --elf, for a command that can do without a kernel. */
extern const struct option_spec user_code_options[];

/* Refuses the flags that mean nothing without a recording. */
struct ksym_error *resolver_args_check_standalone(const struct resolver_args *args);
/* Refuses the flags that contradict --pid or --elf, or that need them. */
struct ksym_error *resolver_args_check_user_code(const struct resolver_args *args);
/* Opens the resolver, from the recording if the session is open, and answers the operands. */
struct ksym_error *resolver_args_ask(struct resolver_args *args, const struct words *operands);
/* Closes the resolver, and then does as session_finish(). */
int resolver_args_finish(struct resolver_args *args, struct ksym_error *err);

#endif
