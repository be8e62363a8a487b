/* SPDX-License-Identifier: MIT */
/*
 * Records the strings that system calls point to, such as paths, of which the tracepoints have
 * only the addresses. BPF programs copy them into samples of a bpf-output event. Each sample's raw
 * data is the address, in 64 bits, and then the string with its NUL.
 *
 * A string's sample comes just before that of the call's entry. If its page was not in memory
 * then, it comes just before that of the exit.
 */
#ifndef KSYM_RECORD_SYSCALL_STRINGS_H
#define KSYM_RECORD_SYSCALL_STRINGS_H

#include "event/fds.h"

enum {
	KSYM_STRING_CALLS = 8192, /* no call with a higher number is looked at */
	/* In a mask of arguments: the call replaces the program, unless it fails. */
	KSYM_STRINGS_OF_EXEC = 1 << 6,
};

/* A bit for each argument that is a string, for a task of the kernel's ABI and for a 32-bit one. */
struct ksym_string_args {
	uint8_t native, compat;
};

struct ksym_syscall_strings;

/*
 * Loads the programs, and appends their event to `events`, which has a tracepoint already. `calls`
 * has KSYM_STRING_CALLS entries. A failure leaves the events as they were.
 */
struct ksym_error *ksym_syscall_strings_new(struct ksym_events *events, const char *event_name,
					    const struct ksym_string_args *calls,
					    struct ksym_syscall_strings **out);
/* For the recorder, once the events are open. The target's later children are followed too. */
struct ksym_error *ksym_syscall_strings_start(struct ksym_syscall_strings *strings,
					      const struct ksym_event_fds *counters,
					      const struct ksym_target *target);
void ksym_syscall_strings_free(struct ksym_syscall_strings *strings);
KSYM_DEFINE_CLEANUP(struct ksym_syscall_strings, ksym_syscall_strings_free);

#endif
