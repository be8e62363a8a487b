/* SPDX-License-Identifier: MIT */
/* The kernel that resolve and explain are asked about: running, in files, or in a recording. */
#ifndef KSYM_CLI_RESOLVE_TARGET_H
#define KSYM_CLI_RESOLVE_TARGET_H

#include "api/resolver.h"
#include "cli/session.h"

/* It must not move once it is open. */
struct subject {
	struct session session;
	uint64_t time;
	int32_t vmm_pid;

	struct ksym_resolver resolver;
};

#define RESOLVE_TARGET_INIT                                 \
	{                                                   \
		.time = KSYM_TIME_END, .vmm_pid = KSYM_HOST \
	}

extern const struct option_spec subject_options[];

/* Refuses the flags that mean nothing without a recording. */
struct ksym_error *subject_check_standalone(const struct subject *subject);

/* Fills the resolver: from the recording if the session is open, else from the symbol flags. */
struct ksym_error *subject_open(struct subject *subject);

/* Prints the notes and the error, frees everything, and returns the exit status. */
int subject_finish(struct subject *subject, struct ksym_error *err);

#endif
