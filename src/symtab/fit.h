/* SPDX-License-Identifier: MIT */
/* The result of testing a file's symbols against the addresses in a recording. */
#ifndef KSYM_SYMTAB_FIT_H
#define KSYM_SYMTAB_FIT_H

#include "base/util.h"

enum ksym_fit_outcome {
	KSYM_FIT_UNTESTED,
	KSYM_FIT_UNDECIDED, /* the recording holds too little to tell */
	KSYM_FIT_PASSED,
	KSYM_FIT_FAILED,
};

enum ksym_fit_test {
	KSYM_FIT_IN_CODE, /* sampled addresses: do they lie in the file's code? */
	KSYM_FIT_STARTS,  /* sampled functions: is there a sample in the first instructions? */
	KSYM_FIT_CALLEES, /* call sites: do the frames beneath one lie in one function? */
	KSYM_FIT_ENTRIES, /* x86 entry stubs: do they call their handler? */
	KSYM_FIT_RETURNS, /* return addresses: do they follow a call instruction? */
	KSYM_FIT_TESTS,
};

struct ksym_fit {
	enum ksym_fit_outcome outcome;
	struct ksym_fit_count {
		uint32_t tested, agreed;
		uint32_t by_chance; /* how many would agree if the file were of another build */
	} counts[KSYM_FIT_TESTS];
	uint64_t start,
		end; /* the run-time range that the counts are of: if it failed, the worst */
};

#endif
