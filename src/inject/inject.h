/* SPDX-License-Identifier: MIT */
/* Copies a recording, with more in it: build ids, symbols, or the code that a JIT generated. */
#ifndef KSYM_INJECT_INJECT_H
#define KSYM_INJECT_INJECT_H

#include "base/outfile.h"
#include "find/symbol_opts.h"
#include "perfdata/reader.h"

struct ksym_inject_options {
	const struct ksym_symbol_opts *symbol_opts;
	unsigned int jobs;
	bool build_ids;		       /* of the code that has samples */
	bool all_build_ids;	       /* of all that was mapped */
	bool map_build_ids;	       /* with either of those: also in the records of maps */
	bool convert_callchains, aslr; /* not with what inserts samples, nor `aslr` with symbols */
	bool snapshot;
	bool jit;
	bool sched_stat;
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

/*
 * Takes the reader over, which must be able to rewind. An output that is written directly gets
 * the pipe format. The caller commits it.
 */
struct ksym_error *ksym_inject(struct ksym_perf_reader *reader,
			       const struct ksym_inject_options *options,
			       const struct ksym_outfile *output);

#endif
