/* SPDX-License-Identifier: MIT */
/* Gives each event of the form mem:SYMBOL its address in the running kernel. */
#ifndef KSYM_CLI_BREAKPOINTS_H
#define KSYM_CLI_BREAKPOINTS_H

#include "event/event.h"
#include "find/symbol_opts.h"

/* Reads no symbols if there is no such event. */
struct ksym_error *breakpoints_place(struct ksym_events *events,
				     const struct ksym_symbol_opts *symbol_opts);

#endif
