/* SPDX-License-Identifier: MIT */
/*
 * Where the running kernel announces no changes to this user, only another read of kallsyms shows
 * whether a name still holds. The calls that take it as const are safe from any thread, and take
 * no lock.
 */
#ifndef KSYM_KERNEL_LIVE_RECHECK_H
#define KSYM_KERNEL_LIVE_RECHECK_H

#include <stdatomic.h>

#include "kernel/source/source.h"

struct ksym_listed_symbol {
	uint64_t address, name_hash;
	bool is_generated;
	_Atomic uint64_t seen_ns; /* when the last read that had it began */
	_Atomic uint64_t end;	  /* where other code has appeared; 0 once it is gone */
};

/* All zeros is empty. */
struct ksym_recheck {
	KSYM_VEC(struct ksym_listed_symbol) symbols; /* by address */
	const struct ksym_source *source;
	_Atomic uint64_t read_ns; /* when the last read ended */
	atomic_bool has_denied;	  /* a name, so that a refresh is due */
};

/* Takes the symbols of a source that has just been read. After a failure no name holds. */
struct ksym_error *ksym_recheck_reset(struct ksym_recheck *recheck,
				      const struct ksym_source *source, bool of_modules,
				      bool of_generated);
void ksym_recheck_free(struct ksym_recheck *recheck);

/* Reads kallsyms, unless that was done a moment ago. */
void ksym_recheck_read(const struct ksym_recheck *recheck);
/* Whether each read since the reset had the same symbol at the address. */
bool ksym_recheck_holds(const struct ksym_recheck *recheck, uint64_t address);

#endif
