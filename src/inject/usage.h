/* SPDX-License-Identifier: MIT */
/* Finds the images that a recording's samples hit, whose build ids and symbols inject adds. */
#ifndef KSYM_INJECT_USAGE_H
#define KSYM_INJECT_USAGE_H

#include "inject/edits.h"
#include "replay/replay.h"

struct ksym_used_kernel {
	int32_t vmm_pid; /* -1 for the host */
	struct ksym_kernel *kernel;
};

/* Set `replay`, and zero the rest. */
struct ksym_usage {
	struct ksym_replay *replay;
	KSYM_VEC(struct ksym_used_kernel) kernels; /* the host's first */
	struct ksym_map hit;			   /* images, by their address */
	bool hits_all;
};

struct ksym_error *ksym_usage_find(struct ksym_usage *usage,
				   void (*progress)(void *context, uint64_t done, uint64_t total));
void ksym_usage_free(struct ksym_usage *usage);

static inline bool ksym_usage_hits(const struct ksym_usage *usage, const struct ksym_image *image)
{
	return usage->hits_all || ksym_map_get(&usage->hit, (uintptr_t)image);
}

/* Lists the builds that were hit, or `all`, and puts the programs into the build-id cache. */
struct ksym_error *ksym_inject_build_ids(const struct ksym_usage *usage, bool all,
					 struct ksym_edits *edits);
/* Adds each kernel's symbols, and those of the programs that were hit. */
struct ksym_error *ksym_inject_snapshot(const struct ksym_usage *usage, struct ksym_edits *edits);
/* Adds the symbols of one image of user code, if it has any. */
struct ksym_error *ksym_inject_user_symbols(struct ksym_image *image, struct ksym_edits *edits);

#endif
