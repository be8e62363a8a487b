/* SPDX-License-Identifier: MIT */
/* Addresses and names as people write them, and the replies to them. */
#ifndef KSYM_CLI_RESOLVE_QUERY_H
#define KSYM_CLI_RESOLVE_QUERY_H

#include "base/text.h"
#include "cli/resolve/target.h"
#include "dwarf/line.h"
#include "kernel/symref.h"

/* Why a query led to no place at all. An address without a name has a reason instead. */
enum query_fault {
	QUERY_ANSWERED,
	QUERY_NO_SUCH_SYMBOL,
	QUERY_OTHER_BUILD,
	QUERY_PAST_END,
	QUERY_MALFORMED,
};

/* An address has one reply, and a name one for each match or one for its fault. */
struct reply {
	const char *query;
	uint32_t match, matches; /* from 1; both are 0 after a fault */
	enum query_fault fault;
	const char *why;  /* a clause, after a fault */
	bool has_address; /* false after a fault, and in a module whose place is unknown */
	struct ksym_result result;
	const struct ksym_lines *lines; /* NULL unless they were asked for */
};

/* All zeros but the subject is empty. */
struct replies {
	struct subject *subject;
	KSYM_VEC(struct reply) list;
	struct ksym_arena texts;
	struct ksym_symref_finder *finder;
	/* Where code was unloaded during the recording: starts and ends by turns, rising. */
	KSYM_VEC(uint64_t) vacated;
	bool vacated_known;
};

/* Appends the replies to each query on a line. A line that starts with "#" has none. */
struct ksym_error *replies_ask(struct replies *replies, struct ksym_text_line line);
/* The words count as one line, so that "func+0x1a/0x90 [module]" needs no quotes. */
struct ksym_error *replies_ask_words(struct replies *replies, const struct words *words);
struct ksym_error *replies_add_lines(struct replies *replies);
void replies_clear(struct replies *replies);
void replies_free(struct replies *replies);

#endif
