/* SPDX-License-Identifier: MIT */
/*
 * Much text into a file on standard output. The page cache takes a write that begins and ends at
 * round offsets in a few large pieces, and about twice as fast as any other.
 */
#ifndef KSYM_CLI_BLOCKS_H
#define KSYM_CLI_BLOCKS_H

#include "base/buf.h"
#include "base/error.h"

struct blocks {
	uint64_t offset; /* in the file, after what is held */
	struct ksym_buf held;
};

/* False unless standard output is a file. */
bool blocks_start(struct blocks *blocks);
/* It fits ksym_visitor's `emit`, with the blocks as its context. */
struct ksym_error *blocks_write(void *context, const char *text, size_t size);
/* Writes what is held, even after an `err`, which then is the one that it gives. */
struct ksym_error *blocks_finish(struct blocks *blocks, struct ksym_error *err);

#endif
