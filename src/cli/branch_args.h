/* SPDX-License-Identifier: MIT */
/* Chooses between a report of samples, of branches (-b) and of their history. */
#ifndef KSYM_CLI_BRANCH_ARGS_H
#define KSYM_CLI_BRANCH_ARGS_H

#include "cli/table_args.h"

struct branch_args {
	enum choice_state table;
	bool history, blocks;

	/* In place of ksym_profile_collect(); NULL for a report of samples. */
	struct ksym_error *(*collect)(struct ksym_replay *replay,
				      const struct ksym_profile_opts *opts,
				      struct ksym_profile **out);
};

/*
 * Sets `collect`, before table_args_prepare(). `wants_samples`: a flag asks for a report that only
 * samples can give. An error is a usage error.
 */
struct ksym_error *branch_args_prepare(struct branch_args *args, struct table_args *table,
				       bool wants_samples, const struct ksym_replay *replay);

#endif
