/* SPDX-License-Identifier: MIT */
/* What explain shows, gathered once for both of its formats. */
#ifndef KSYM_CLI_EXPLAIN_EXPLANATION_H
#define KSYM_CLI_EXPLAIN_EXPLANATION_H

#include "cli/hints.h"
#include "cli/resolve/query.h"

KSYM_DEFINE_VEC(explained_regions, const struct ksym_kernel_region *);

struct explained_image {
	struct ksym_image *image;
	uint64_t samples, unnamed;
	struct explained_regions regions;
	const struct ksym_kernel_section *sections;
	size_t section_count;
};

KSYM_DEFINE_VEC(explained_images, struct explained_image *);

struct explained_kernel {
	int32_t vmm_pid;
	const struct ksym_kernel_identity *identity;
	struct explained_images images;
};

/* A remedy, spelled out. Each string may be NULL but the advice. */
struct explained_fix {
	const char *advice;
	const char *where, *copying; /* a shell command, and where to run it first */
	const char *command;
};

struct explained_miss {
	struct ksym_miss_stat miss_stat;
	struct explained_fix fix;
};

/* How one reply came about. */
struct explained_reply {
	const struct reply *reply;
	struct explained_regions history; /* all that ever held the address */
	struct explained_image *image;	  /* NULL if the reply leads to no known code */
	struct explained_fix fix;	  /* no advice if there is a name, or no help */
};

/* All zeros but the subject is empty. */
struct explanation {
	struct subject *subject;
	const char *recording; /* NULL for files and the running kernel */
	struct ksym_totals totals;
	uint64_t unnamed;
	KSYM_VEC(struct explained_kernel) kernels;
	struct explained_images user_images;
	KSYM_VEC(struct explained_miss) misses;
	KSYM_VEC(struct explained_reply) replies;

	struct ksym_map by_image;
	struct ksym_arena arena;
};

/* Of a whole recording, whose session is open. */
struct ksym_error *explanation_of_recording(struct explanation *explanation);
/* Of the open subject's kernel with all its images, or of the replies alone if there are any. */
struct ksym_error *explanation_of_kernel(struct explanation *explanation,
					 const struct replies *replies);
void explanation_free(struct explanation *explanation);

void explanation_put_text(struct ksym_buf *out, const struct explanation *explanation);
void explanation_put_json(struct ksym_buf *out, const struct explanation *explanation);

#endif
