/* SPDX-License-Identifier: MIT */
/*
 * `inject --aslr`: moves all maps to made-up addresses, so that a recording does not tell where a
 * running kernel or process lies. One translation serves all processes and times, and so keeps
 * every overlap between maps, and all that a child inherits.
 */
#ifndef KSYM_INJECT_ASLR_H
#define KSYM_INJECT_ASLR_H

#include "base/log.h"
#include "inject/edits.h"

struct ksym_moved_range {
	uint64_t start, end, new_start;
	bool is_vmlinux;
};

KSYM_DEFINE_VEC(ksym_moved_ranges, struct ksym_moved_range);

/* All zeros is empty. */
struct ksym_aslr {
	const struct ksym_perf_header *header; /* the copy's */
	struct ksym_moved_ranges user, kernel; /* sorted and disjoint, once it is planned */
	bool has_symbols;		       /* pieces, which are left out */
};

/* Must be the last edit, and follow the removal of registers. `aslr` must outlive `edits`. */
struct ksym_error *ksym_inject_aslr(struct ksym_aslr *aslr, struct ksym_perf_reader *reader,
				    struct ksym_log *log, struct ksym_edits *edits);
void ksym_aslr_free(struct ksym_aslr *aslr);

#endif
