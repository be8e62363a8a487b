/* SPDX-License-Identifier: MIT */
/* The entries of a sample's branch stack, decoded. The latest branch comes first. */
#ifndef KSYM_PERFDATA_BRANCH_H
#define KSYM_PERFDATA_BRANCH_H

#include "perfdata/record.h"

struct ksym_branch_entry {
	uint64_t from, to;
	uint16_t cycles; /* since the branch before it; 0 if the processor does not count them */
	uint8_t type;	 /* for ksym_branch_type_name(); 0 if unknown */
	uint8_t speculation;	      /* PERF_BR_SPEC_*; 0 if the processor does not tell */
	bool mispredicted, predicted; /* neither, if the processor does not tell */
	bool in_transaction, aborted;
};

static inline uint32_t ksym_branch_count(const struct ksym_perf_sample *sample)
{
	return sample->branches.count / 3;
}

struct ksym_branch_entry ksym_branch_at(const struct ksym_perf_sample *sample, uint32_t index);

/* Some kernels pass on the slots that the processor has not filled. */
static inline bool ksym_branch_is_empty(const struct ksym_branch_entry *branch)
{
	return !branch->from && !branch->to;
}

/* "COND", "CALL" and so on, as perf spells them; "" if unknown. Some depend on the machine. */
const char *ksym_branch_type_name(const struct ksym_perf_header *header, unsigned int type);

#endif
