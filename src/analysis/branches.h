/* SPDX-License-Identifier: MIT */
/* Reports of branch stacks: a table of the branches, or call graphs of those before each sample. */
#ifndef KSYM_ANALYSIS_BRANCHES_H
#define KSYM_ANALYSIS_BRANCHES_H

#include "perfdata/branch.h"
#include "table/profile.h"

/* Gives the view the keys of branches. The common keys, such as `symbol`, tell of the target. */
void ksym_branches_add_columns(struct ksym_view *view);
/* Whether a list of keys or fields, which may be NULL, names a key of branches. */
bool ksym_branches_are_named(const char *list);
/* As ksym_profile_collect(), but each branch counts as a sample of period 1. */
struct ksym_error *ksym_branches_collect(struct ksym_replay *replay,
					 const struct ksym_profile_opts *opts,
					 struct ksym_profile **out);

/* From a visitor: the named frames of a branch's ends, which count for the summary of reasons. */
struct ksym_error *ksym_branch_locate(struct ksym_worker *worker, const struct ksym_sample *sample,
				      const struct ksym_branch_entry *branch,
				      struct ksym_frame **from, struct ksym_frame **to);

/* A key's function as an object of JSON. */
void ksym_branch_put_function_json(struct ksym_buf *out, const char *key,
				   const struct ksym_value *value, bool with_offset);

void ksym_blocks_add_columns(struct ksym_view *view);
/* As ksym_profile_collect(), but each block counts as a sample whose period is its cycles. */
struct ksym_error *ksym_blocks_collect(struct ksym_replay *replay,
				       const struct ksym_profile_opts *opts,
				       struct ksym_profile **out);

void ksym_branch_history_add_columns(struct ksym_view *view);
/* As ksym_profile_collect(), with each sample's branches between its leaf and its callers. */
struct ksym_error *ksym_branch_history_collect(struct ksym_replay *replay,
					       const struct ksym_profile_opts *opts,
					       struct ksym_profile **out);

#endif
