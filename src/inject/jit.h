/* SPDX-License-Identifier: MIT */
/*
 * Merges jitdump files. A runtime maps its dump, so that the recording says where it is. Each
 * function becomes a small shared object, mapped from the moment when it was generated.
 */
#ifndef KSYM_INJECT_JIT_H
#define KSYM_INJECT_JIT_H

#include "find/symbol_opts.h"
#include "inject/edits.h"

/* A TIME_CONV record: how the processor's counter relates to the samples' clock. */
struct ksym_cycle_clock {
	uint64_t shift, multiplier, zero;
	uint64_t base, mask; /* for a counter of fewer than 64 bits; else `mask` is 0 */
};

/* Set the first two fields, and zero the rest. */
struct ksym_jit {
	const struct ksym_perf_header *header;
	const struct ksym_symbol_opts *symbol_opts;

	KSYM_VEC(struct ksym_perf_sideband *) dumps; /* the record that mapped each */
	struct ksym_map seen;			     /* the same, by a hash of pid and path */
	struct ksym_map merged;			     /* each process's first, by pid */
	struct ksym_cycle_clock cycles;
	uint64_t end; /* of the recording */
	struct ksym_arena arena;
};

/* Takes each record of the recording in turn. */
struct ksym_error *ksym_jit_scan(struct ksym_jit *jit, const struct ksym_perf_record *record);
/* Warns of an unusable dump, and fails if all are. `jit` must outlive `edits`. */
struct ksym_error *ksym_jit_merge(struct ksym_jit *jit, struct ksym_edits *edits);
void ksym_jit_free(struct ksym_jit *jit);

#endif
