/* SPDX-License-Identifier: MIT */
/* The model behind `explain`: kernels, images, the files considered, and unnamed samples. */
#ifndef KSYM_ANALYSIS_EXPLAIN_H
#define KSYM_ANALYSIS_EXPLAIN_H

#include "analysis/hints.h"
#include "analysis/query.h"

KSYM_DEFINE_VEC(ksym_explained_regions, const struct ksym_kernel_region *);

struct ksym_explained_image {
	struct ksym_image *image;
	uint64_t samples, unnamed;
	struct ksym_explained_regions regions;
	const struct ksym_kernel_section *sections;
	size_t section_count;
};

KSYM_DEFINE_VEC(ksym_explained_images, struct ksym_explained_image *);

struct ksym_explained_kernel {
	int32_t vmm_pid;
	const struct ksym_kernel_identity *identity;
	struct ksym_explained_images images;
};

/* A hint with its commands filled in. Any string but the advice may be NULL. */
struct ksym_explained_fix {
	const char *advice;
	const char *where, *copying; /* a shell command, and where to run it first */
	const char *command;
	const char *with_boot_image; /* an easier command, or NULL */
};

struct ksym_explained_miss {
	struct ksym_miss_stat miss_stat;
	struct ksym_explained_fix fix;
};

KSYM_DEFINE_VEC(ksym_explained_misses, struct ksym_explained_miss);

/* How one query was answered. */
struct ksym_explained_reply {
	const struct ksym_reply *reply;
	struct ksym_explained_regions history; /* every region that ever held the address */
	struct ksym_explained_image *image;    /* NULL if the reply leads to no known code */
	struct ksym_explained_fix fix;	       /* `advice` is NULL if there is a name, or no hint */
};

/* The caller sets the first group of fields, and leaves the rest zero. */
struct ksym_explanation {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_replay *replay; /* NULL for files and the running kernel */
	const char *input;	    /* the argument of -i, for suggested commands */

	const struct ksym_resolver *resolver; /* NULL for a whole recording */
	const char *recording;		      /* the replay's name in messages, or NULL */
	struct ksym_totals totals;
	uint64_t unnamed;
	KSYM_VEC(struct ksym_explained_kernel) kernels;
	struct ksym_explained_images user_images;
	struct ksym_explained_misses misses,
		field_misses; /* of samples, and of tracepoint fields */
	KSYM_VEC(struct ksym_explained_reply) replies;

	struct ksym_map by_image;
	struct ksym_arena arena;
};

/* Explains every sample of the recording. */
struct ksym_error *ksym_explanation_of_recording(struct ksym_explanation *explanation,
						 ksym_progress_fn *progress);
/* Explains the replies or, if there are none, every image of their resolver's kernel. */
struct ksym_error *ksym_explanation_of_kernel(struct ksym_explanation *explanation,
					      const struct ksym_replies *replies);
void ksym_explanation_free(struct ksym_explanation *explanation);

#endif
