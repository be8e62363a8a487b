/* SPDX-License-Identifier: MIT */
/* What the commands that read a recording share: the flags, opening it, and the summary. */
#ifndef KSYM_CLI_SESSION_H
#define KSYM_CLI_SESSION_H

#include "cli/symbol_args.h"
#include "replay/replay.h"

/* All zeros is the default. Must not move once it is open. */
struct session {
	const char *input;
	struct symbol_args symbols;
	struct ksym_replay *replay;
	bool names_itself;   /* the summary starts with the path, as there are several */
	bool rereads;	     /* even a pipe must be read more than once */
	bool shows_topology; /* in the header, for -I */
	bool shows_branches; /* whose ends are reported in place of the fields of tracepoints */
	bool shows_fields;   /* of tracepoints, whose names are reported even with the next */
	bool shows_no_names; /* the output has no names, so unnamed samples are not reported */
};

/* -i, -f, -v, -q and the symbol flags, for a struct session. */
extern const struct option_spec session_options[];
/* --time, -C, -c, --pid, --tid, -d and -S, for a struct ksym_filter. */
extern const struct option_spec filter_options[];

#define OPT_SESSION(args, field) OPT_GROUP(args, field, session_options, "The recording")
#define OPT_FILTER(args, field) OPT_GROUP(args, field, filter_options, "Which samples")

/* For OPT_CALL on an enum ksym_inlines. */
option_fn set_inlines;

#define OPT_INLINE(args, field)                                                                     \
	OPT_CALL(                                                                                   \
		0, "inline", args, field, NULL, set_inlines,                                        \
		"add inlined functions to call chains, and download DWARF for that (default: only " \
		"where it is on this machine); or --no-inline")

/* For perf's choice of an unwinder. */
option_fn check_unwind_style;

#define OPT_UNWIND_STYLE(args, field)                                        \
	OPT_CALL(0, "unwind-style", args, field, "LIST", check_unwind_style, \
		 "libdw or libunwind; ksym's unwinder reads the same tables as both")

/* Opens the input: without -i, standard input if that is a pipe, else perf.data. */
struct ksym_error *session_open(struct session *session);
/* The same without a replay, for a command that only reads records. */
struct ksym_error *session_open_reader(struct session *session, struct ksym_perf_reader **out);
/* The rest of session_open(), after that. It takes the reader over. */
struct ksym_error *session_open_replay(struct session *session, struct ksym_perf_reader *reader);

/* For --header, once the session is open. */
struct ksym_error *session_print_header(const struct session *session);
/* For -D, in place of opening the session. */
struct ksym_error *session_dump(struct session *session, bool with_header);

/*
 * Ends the output. Then prints the library's log, and either `err` or a summary of the samples
 * that have no name. Frees the session and the error, and returns the exit status.
 */
int session_finish(struct session *session, struct ksym_error *err);

#endif
