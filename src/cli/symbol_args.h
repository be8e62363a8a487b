/* SPDX-License-Identifier: MIT */
/* The flags that all commands share: where names come from, and how much to say about it. */
#ifndef KSYM_CLI_SYMBOL_ARGS_H
#define KSYM_CLI_SYMBOL_ARGS_H

#include "cli/command.h"
#include "find/symbol_opts.h"

/* All zeros is the default. Must not move once it is prepared. */
struct symbol_args {
	struct ksym_symbol_opts symbol_opts;
	bool no_demangle;
	unsigned int jobs;
	unsigned int verbose;
	bool quiet;
	bool offline; /* the command never asks a symbol server */

	struct ksym_downloads downloads;
	struct ksym_log log;
	size_t log_shown;
	char *default_buildid_dir;
};

/* Long names only: a command gives -k, -v and the like the meaning that perf gives them there. */
extern const struct option_spec symbol_options[];

#define OPT_SYMBOLS(args, field) OPT_GROUP(args, field, symbol_options, "Where names come from")

/* After parsing: fills in the defaults, and checks that what the flags name exists. */
struct ksym_error *symbol_args_prepare(struct symbol_args *args);
/* Prints the library's log entries that have not been shown yet. */
void symbol_args_show_log(struct symbol_args *args);
void symbol_args_free(struct symbol_args *args);

#endif
