/* SPDX-License-Identifier: MIT */
/*
 * The raw addresses of one boot, as a kernel without kallsyms prints them. Finds where vmlinux and
 * each module were loaded, and whether the addresses fit their files.
 */
#ifndef KSYM_OOPS_RAW_H
#define KSYM_OOPS_RAW_H

#include "api/resolver.h"
#include "oops/fit.h"

/* vmlinux, or one load of a module. */
struct ksym_oops_raw_image {
	char module[KSYM_SYMREF_MAX_MODULE]; /* "" for vmlinux */
	uint64_t printed_base, size;
	uint64_t lowest, highest; /* of its addresses */
	struct ksym_oops_evidence evidence;
	bool changed; /* since it was placed */

	struct ksym_image *image; /* NULL if its addresses cannot be named */
	bool is_confirmed; /* the addresses are enough to show that the file and `delta` are right
			    */
	uint64_t delta;	   /* the image's offset minus the log's address */
	uint64_t end;	   /* of a module: its code from this offset on may have lain elsewhere */
};

/* All zeros is empty. */
struct ksym_oops_raw {
	KSYM_VEC(struct ksym_oops_raw_image) images;
	/* From a frame of vmlinux with a name, whose size has confirmed the file. */
	bool has_name, has_delta;
	uint64_t delta;
};

/* Adds a frame without a name. `code` is NULL, or the code around it. */
struct ksym_error *ksym_oops_raw_add(struct ksym_oops_raw *raw, const struct ksym_oops_frame *frame,
				     const struct ksym_oops_code *code);
/* Places the images, and warns of each that cannot be placed. */
struct ksym_error *ksym_oops_raw_place(struct ksym_oops_raw *raw, struct ksym_resolver *resolver,
				       const struct ksym_oops_facts *facts);
/* The location of the frame's address. The image is NULL if it is unknown. */
struct ksym_location ksym_oops_raw_locate(const struct ksym_oops_raw *raw,
					  const struct ksym_oops_frame *frame);
/*
 * Sets `*delta` to vmlinux's address in the files minus that in the log. Sets `*found` only if the
 * log shows it, and all that shows it agrees.
 */
struct ksym_error *ksym_oops_raw_core_delta(const struct ksym_oops_raw *raw,
					    const struct ksym_resolver *resolver,
					    const struct ksym_oops_facts *facts, bool *found,
					    uint64_t *delta);
/* Whether the raw addresses of vmlinux have confirmed its file. */
bool ksym_oops_raw_confirms_core(const struct ksym_oops_raw *raw);
void ksym_oops_raw_free(struct ksym_oops_raw *raw);

#endif
