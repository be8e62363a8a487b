/* SPDX-License-Identifier: MIT */
/*
 * Matches the frames of one boot's log with the kernel's files. A log carries little identity, so
 * everything in it counts: the release, build ids, and the size of each function. Once one of them
 * disagrees with an image, none of that image's frames gets a place.
 */
#ifndef KSYM_OOPS_MATCH_H
#define KSYM_OOPS_MATCH_H

#include "oops/oops.h"

struct ksym_oops_matcher;

/* Why a frame has no place goes into the sources' notes. */
struct ksym_error *ksym_oops_matcher_new(const struct ksym_symbol_opts *symbol_opts,
					 struct ksym_oops_matcher **out);
void ksym_oops_matcher_free(struct ksym_oops_matcher *matcher);

/*
 * Takes lines of one boot before any of their frames is placed, with all that is known of that
 * boot. It fails if a file that the user named cannot be opened.
 */
struct ksym_error *ksym_oops_matcher_study(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_facts *facts, bool new_boot,
					   struct ksym_text_line text);

/* The log's machine, or else that of the files, or NULL; for ksym_arch_from_uname(). */
const char *ksym_oops_matcher_machine(const struct ksym_oops_matcher *matcher);

/*
 * Where the frame's instruction is: for a return address, inside the call. The image is NULL if
 * that is not certain, and lives until the next study.
 */
struct ksym_error *ksym_oops_matcher_place(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_frame *frame,
					   struct ksym_location *out);

#endif
