/* SPDX-License-Identifier: MIT */
/* The flags of the commands that record, and the run of `ksym record` that they can share. */
#ifndef KSYM_CLI_RECORD_ARGS_H
#define KSYM_CLI_RECORD_ARGS_H

#include "cli/symbol_args.h"
#include "record/recorder.h"

/* Must not move after record_args_init(). */
struct record_args {
	struct ksym_events events;
	struct ksym_events switch_events;
	struct ksym_recorder_options recorder;
	struct symbol_args symbols; /* with -v and -q */
	const char *output;	    /* -o; NULL: `default_output`, or a pipe on standard output */
	const char *default_output;
	const char *cgroups;
	void (*on_close)(struct record_args *args); /* optional: runs once the events are closed */
	bool inherit_is_set, off_cpu, dry_run;
};

/*
 * For a struct record_args. These are for all who sample, `top` too: -e, -F,
 * -c, -g, --call-graph, -m, -r, and the targets -a, -C, -p, -t, -u and -G.
 */
extern const struct option_spec sampling_options[];
/* All of `ksym record`: those, what each sample holds, and the output. */
extern const struct option_spec record_options[];

void record_args_init(struct record_args *args);
/* After parsing: checks the flags against each other. Any error is a usage error. */
struct ksym_error *record_args_check(struct record_args *args);
void record_args_free(struct record_args *args);

/* The path that -o named, or else the default. NULL stands for standard output. */
struct ksym_error *record_choose_output(const char *named, const char *otherwise,
					const char **path);

/*
 * All that `ksym record` does after parsing, with `workload` as the operands. It prepares and frees
 * `args`. It returns the exit status, or dies by the signal that ended the recording.
 */
int record_run(const struct command *command, struct record_args *args,
	       const struct words *workload);

#endif
