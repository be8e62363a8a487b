/* SPDX-License-Identifier: MIT */
/*
 * Adds kallsyms, and the modules that samples hit, to the build-id cache. The snapshot has their
 * names, but the next kernel upgrade would remove their code and lines, and perf's source of names.
 */
#ifndef KSYM_RECORD_KERNEL_CACHE_H
#define KSYM_RECORD_KERNEL_CACHE_H

#include "kernel/snapshot/snapshot.h"
#include "record/hits.h"

struct ksym_seen_module {
	char name[64];
	uint64_t start, size;
	struct ksym_build_id id;
};

KSYM_DEFINE_VEC(ksym_seen_modules, struct ksym_seen_module);

/* Adds the module that ksym_snapshot_map() gives for the index, if there is one. */
struct ksym_error *ksym_seen_modules_add(struct ksym_seen_modules *modules,
					 const struct ksym_snapshot *piece, size_t index);

/* Puts the installed files of those in `hits`, or with NULL of all, into the build-id cache. */
void ksym_modules_cache(const struct ksym_seen_modules *modules, const struct ksym_hits *hits,
			const struct ksym_symbol_opts *symbol_opts);

/* Puts kallsyms into the build-id cache, under the header's id, unless one is there. */
void ksym_kallsyms_cache(const struct ksym_system *system, const struct ksym_perf_header *header,
			 const struct ksym_symbol_opts *symbol_opts);

#endif
