/* SPDX-License-Identifier: MIT */
/* One worker's way from a sample's fields to its thread and frames. It keeps what it found. */
#ifndef KSYM_REPLAY_LOCATOR_H
#define KSYM_REPLAY_LOCATOR_H

#include "replay/internal.h"

/* An address space as it stood when the sample was taken. */
struct ksym_addr_context {
	uint64_t key;	/* a kernel's epoch, or a process's layout */
	uint32_t owner; /* tells kernels apart, and reasons for a miss */
	uint8_t mode;
	const struct ksym_kernel *kernel;
	const struct ksym_layout *layout;
	const struct ksym_region *last_region;
	struct ksym_image *missing; /* where an address that is in neither leads */
};

struct ksym_locator {
	struct ksym_replay *replay;
	unsigned int worker;
	struct ksym_cached_frame *cache;
	size_t cache_mask;
	struct ksym_machine *last_guest;
	struct ksym_unwinder *unwinder;
	KSYM_VEC(struct ksym_frame *) chain;
	bool names; /* each frame that it finds */
	bool merges_unmapped;
	bool sees_no_repeats; /* of a frame, so that a large cache would only cost */

	/* Of the sample at hand. */
	uint64_t sort_time;
	unsigned int scopes_known;
	struct ksym_addr_context scopes[KSYM_MODE_UNKNOWN + 1];
};

/* While no worker runs: drops every frame that it remembers. */
void ksym_locator_forget(struct ksym_locator *locator);
void ksym_locator_free(struct ksym_locator *locator);

enum ksym_mode ksym_mode_of(uint16_t misc);

struct ksym_error *ksym_locator_comm(struct ksym_locator *locator, int32_t tid, uint64_t sort_time,
				     const char **out);

/* Starts on a sample whose fields are decoded, and finds its leaf. */
struct ksym_error *ksym_locator_leaf(struct ksym_locator *locator, struct ksym_sample *sample,
				     uint64_t sort_time);
/* Then, its call chain or any other address. */
struct ksym_error *ksym_locator_chain(struct ksym_locator *locator, struct ksym_sample *sample,
				      uint32_t max_depth);
struct ksym_error *ksym_locator_frame(struct ksym_locator *locator,
				      const struct ksym_sample *sample, enum ksym_mode mode,
				      uint64_t address, bool is_caller, struct ksym_frame **out);

#endif
