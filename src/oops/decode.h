/* SPDX-License-Identifier: MIT */
/*
 * Copies a kernel log, and adds source lines to its frames, variables to its data addresses, and
 * instructions to its Code: lines.
 */
#ifndef KSYM_OOPS_DECODE_H
#define KSYM_OOPS_DECODE_H

#include "oops/match.h"
#include "oops/registers.h"

/* The caller sets the first group of fields, and leaves the rest zero. */
struct ksym_decoder {
	const struct ksym_symbol_opts *symbol_opts;
	const char *objdump; /* NULL: choose by the architecture */
	bool full_paths;
	bool has_offset; /* `offset` overrides the log's "Kernel Offset:" */
	uint64_t offset;

	size_t frames_seen;
	size_t additions; /* frames, addresses and Code: lines that gained something */

	struct ksym_oops_matcher *matcher;
	struct ksym_oops_facts facts;
	struct ksym_oops_reader reader;
	struct ksym_oops_registers registers;
	struct ksym_oops_code code;
	struct ksym_location pc; /* of the last register dump */
	bool crlf;
};

/*
 * Appends the next whole lines of the log to `out`, decoded. The more lines it gets at once, the
 * more it knows of the kernel before it decodes the first.
 */
struct ksym_error *ksym_decode(struct ksym_decoder *decoder, const char *text, size_t size,
			       struct ksym_buf *out);
/* Forgets the last log's kernel, before another log. */
void ksym_decoder_restart(struct ksym_decoder *decoder);
void ksym_decoder_free(struct ksym_decoder *decoder);

#endif
