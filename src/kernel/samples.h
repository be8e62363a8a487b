/* SPDX-License-Identifier: MIT */
/* The distinct kernel addresses in a recording, which files without a build id are tested against.
 */
#ifndef KSYM_KERNEL_SAMPLES_H
#define KSYM_KERNEL_SAMPLES_H

#include "base/hash.h"
#include "kernel/kernel.h"

/* A sampled address, or with a `callee`, a return address. */
struct ksym_sampled_address {
	uint64_t address;
	uint64_t callee; /* the frame beneath it */
	uint64_t first_time, last_time;
	int32_t vmm_pid;
	uint8_t trigger; /* enum ksym_sample_trigger; the highest that was seen */
	bool callee_is_leaf;
};

struct ksym_kernel_samples {
	KSYM_VEC(struct ksym_sampled_address) addresses;
	size_t sorted; /* so many are sorted by machine, address and callee, and can be tested */
	struct ksym_map indexes; /* by a hash of those three: the index, plus one */
	size_t samples, chains, distinct;
	enum ksym_sample_amount at_hand, wanted;
	bool offered;
	bool is_partial; /* they are the start of a pipe, whose later records are unknown */
};

/*
 * Fails with EAGAIN if the reader of the recording offers more samples than are at hand. Pass that
 * on, out of ksym_kernel_update(), which is then called again with the samples.
 */
struct ksym_error *ksym_kernel_samples_need(const struct ksym_kernel_facts *facts,
					    enum ksym_sample_amount amount);
/* One kernel's addresses in [start, end). */
const struct ksym_sampled_address *ksym_kernel_samples_in(const struct ksym_kernel_facts *facts,
							  uint64_t start, uint64_t end,
							  size_t *count);

#endif
