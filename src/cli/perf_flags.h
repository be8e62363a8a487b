/* SPDX-License-Identifier: MIT */
/* The flags and subcommands of perf 6.1 to 7.2 that ksym lacks, so that none is called unknown. */
#ifndef KSYM_CLI_PERF_FLAGS_H
#define KSYM_CLI_PERF_FLAGS_H

#include "base/error.h"

/* `command` is a command's whole name, as in "sched latency". */
bool perf_has_letter(const char *command, char letter);
/* Whether the `len` bytes at `word`, less any "no-", are a flag's name or, if allowed, its start.
 */
bool perf_has_name(const char *command, const char *word, size_t len, bool may_abbreviate);
/* Fails if `name` is a subcommand that only perf's `command` has. */
struct ksym_error *perf_refuse_subcommand(const char *command, const char *name);

#endif
