/* SPDX-License-Identifier: MIT */
/* Files from symbol servers. libdebuginfod is loaded only when there is a server to ask. */
#ifndef KSYM_FIND_DEBUGINFOD_H
#define KSYM_FIND_DEBUGINFOD_H

#include "elf/file.h"
#include "find/symbol_opts.h"

enum ksym_fetch_kind {
	KSYM_FETCH_DEBUG, /* the symbol table and DWARF */
	KSYM_FETCH_CODE,  /* the file that ran */
};

static inline bool ksym_debuginfod_can_fetch(const struct ksym_symbol_opts *symbol_opts,
					     const struct ksym_build_id *id)
{
	return symbol_opts->debuginfod_urls && id->size;
}

/* Whether this machine has libdebuginfod. */
bool ksym_debuginfod_is_installed(void);

/*
 * Gives a file that has this build id; `what` names it in messages. Any failure but ENOMEM is
 * only a reason, worded for a verdict: ENOENT if no server has the file, EBADMSG if one sent
 * another, ETIMEDOUT if one stalled. What the user should know is also logged.
 */
struct ksym_error *ksym_debuginfod_fetch(const struct ksym_symbol_opts *symbol_opts,
					 const struct ksym_build_id *id, enum ksym_fetch_kind kind,
					 const char *what, struct ksym_elf **out);

#endif
