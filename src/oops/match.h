/* SPDX-License-Identifier: MIT */
/*
 * Matches the frames of one boot's log with the kernel's files. The release, the build ids and the
 * size of each function are compared. After one mismatch, no frame in that image is located.
 */
#ifndef KSYM_OOPS_MATCH_H
#define KSYM_OOPS_MATCH_H

#include "oops/oops.h"

struct ksym_oops_matcher;

/* The reasons why frames are not located go to the options' log. */
struct ksym_error *ksym_oops_matcher_new(const struct ksym_symbol_opts *symbol_opts,
					 struct ksym_oops_matcher **out);
void ksym_oops_matcher_free(struct ksym_oops_matcher *matcher);

/*
 * Checks lines of one boot against the files, before any of their frames is located. `facts` is
 * all that is known of that boot. Fails if a file that the user named cannot be opened.
 */
struct ksym_error *ksym_oops_matcher_check(struct ksym_oops_matcher *matcher,
					   const struct ksym_oops_facts *facts, bool new_boot,
					   struct ksym_text_line text);

/* The log's architecture, or else that of the files. Never NULL. */
const struct ksym_arch *ksym_oops_matcher_arch(const struct ksym_oops_matcher *matcher);

/* The frame's address in the files. The image is NULL if unknown, and lives until the next check.
 */
struct ksym_error *ksym_oops_matcher_locate(struct ksym_oops_matcher *matcher,
					    const struct ksym_oops_frame *frame,
					    struct ksym_location *out);

/*
 * The variable of vmlinux at an address of the log. `out->symbol` is NULL if there is none, or if
 * the log has not shown both its KASLR offset and that the files are of its build.
 */
struct ksym_error *ksym_oops_matcher_name_data(struct ksym_oops_matcher *matcher, uint64_t address,
					       struct ksym_data_result *out);
/* The same for a frame that is a variable. The offset may lie past the variable's end. */
struct ksym_error *ksym_oops_matcher_find_data(struct ksym_oops_matcher *matcher,
					       const struct ksym_oops_frame *frame,
					       struct ksym_data_result *out);

#endif
