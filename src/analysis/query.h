/* SPDX-License-Identifier: MIT */
/* Parses the queries of `resolve` and `explain`, addresses and symbol names, and answers them. */
#ifndef KSYM_ANALYSIS_QUERY_H
#define KSYM_ANALYSIS_QUERY_H

#include "api/resolver.h"
#include "base/text.h"
#include "dwarf/line.h"

/* An address has one reply. A name has one for each match, or one with a fault. */
struct ksym_reply {
	const char *query;
	uint32_t match, matches; /* from 1; both are 0 after a fault */
	enum ksym_symref_fault fault;
	const char *why;  /* the fault's message */
	bool has_address; /* false after a fault, and in a module whose address is unknown */
	struct ksym_result result;
	/* Set unless the answer is code. `result` then repeats what the two have in common. */
	bool is_data;
	struct ksym_data_result data;
	const struct ksym_lines *lines; /* NULL unless they were asked for */
};

/* The caller sets `resolver`, and leaves the rest zero. */
struct ksym_replies {
	struct ksym_resolver *resolver;
	KSYM_VEC(struct ksym_reply) list;
	struct ksym_arena texts;
	/* Ranges whose code was unloaded during the recording, sorted: start, end, start, ... */
	KSYM_VEC(uint64_t) unloaded;
	bool unloaded_known;
};

/* Appends the replies to each query on a line. "#" starts a comment. */
struct ksym_error *ksym_replies_ask(struct ksym_replies *replies, struct ksym_text_line line);
struct ksym_error *ksym_replies_add_lines(struct ksym_replies *replies, unsigned int jobs);
void ksym_replies_clear(struct ksym_replies *replies);
void ksym_replies_free(struct ksym_replies *replies);

#endif
