/* SPDX-License-Identifier: MIT */
/*
 * Tests raw addresses against a file's code. A log without names has no function sizes to compare,
 * but each return address must follow a call, and the "Code:" line must be the code at the PC.
 */
#ifndef KSYM_OOPS_FIT_H
#define KSYM_OOPS_FIT_H

#include "oops/oops.h"

/* What a log shows of one image, at the log's addresses. All zeros is empty. */
struct ksym_oops_evidence {
	KSYM_VEC(uint64_t) returns; /* sorted and distinct */
	uint64_t pc;
	struct ksym_oops_code code; /* around `pc`; empty if there is none */
};

struct ksym_oops_fit {
	unsigned int returns, after_call; /* those that could be tested, and those that passed */
	bool code_tested, code_matches;
	double odds;  /* that the file and the offset are right, against chance */
	bool rejects; /* the code, most addresses, or a run of neighbouring ones disagree */
};

/* `delta` is the image's offset minus the log's address. */
struct ksym_error *ksym_oops_test_fit(const struct ksym_oops_evidence *evidence,
				      struct ksym_image *image, uint64_t delta,
				      struct ksym_oops_fit *out);

/* How far before `at` a call starts that returns there: 0 if none does, -1 if it is unknown. */
struct ksym_error *ksym_oops_call_before(struct ksym_location at, int *distance);

#endif
