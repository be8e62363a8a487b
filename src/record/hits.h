/* SPDX-License-Identifier: MIT */
/*
 * Follows a recording as it is written, to learn which files are hit. It ignores the time at
 * which a map was made, since one file too many does no harm.
 */
#ifndef KSYM_RECORD_HITS_H
#define KSYM_RECORD_HITS_H

#include "event/system.h"
#include "record/buildid_worker.h"

struct ksym_hits;

/* Each file goes to the worker, if any, at its first hit; with `all`, when it is mapped. */
struct ksym_error *ksym_hits_new(const struct ksym_perf_header *header,
				 const struct ksym_clock_ref *clock,
				 struct ksym_buildid_worker *buildid_worker, bool all,
				 struct ksym_hits **out);
/* Free the worker first. */
void ksym_hits_free(struct ksym_hits *hits);

/* Takes the kernel's records of one pass over the rings, in any order. May append `pieces`. */
struct ksym_error *ksym_hits_add(struct ksym_hits *hits, const struct ksym_buf *records,
				 struct ksym_buf *pieces);
/* Queues each process's generated code. Call at the end, when the JIT maps are complete. */
struct ksym_error *ksym_hits_queue_generated_code(struct ksym_hits *hits);
/* Whether a sample or its call chain has touched a page of this kernel memory. */
bool ksym_hits_in_kernel(const struct ksym_hits *hits, uint64_t start, uint64_t size);
/* The processes that have been seen and may still run. */
struct ksym_error *ksym_hits_processes(const struct ksym_hits *hits, struct ksym_numbers *out);

#endif
