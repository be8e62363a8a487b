/* SPDX-License-Identifier: MIT */
/*
 * A view that slides over a file, for a walk that reads record headers and keeps no record. Small
 * records are best copied: a copy streams through memory, and leaves nothing to unmap. Large ones
 * are best mapped, since most of their bytes are then never touched.
 */
#ifndef KSYM_PERFDATA_WINDOW_H
#define KSYM_PERFDATA_WINDOW_H

#include "perfdata/stream.h"

enum {
	KSYM_WINDOW_SIZE = 128 << 10, /* it holds any record, and stays in the processor's cache */
};

/* All zeros is empty. A window serves one file. */
struct ksym_window {
	const uint8_t *bytes; /* in one of the two below */
	uint64_t offset;
	size_t size;
	uint8_t *copy;
	struct ksym_perf_chunk mapped;
};

/* Reads from `offset` up to `end`; less if the read fails. False when memory is short. */
KSYM_MUST_USE bool ksym_window_slide(struct ksym_window *file_window, int fd, uint64_t offset,
				     uint64_t end);
/* Holds the whole window, or nothing if that cannot be mapped. */
void ksym_window_map(struct ksym_window *file_window, const struct ksym_stream *stream,
		     const struct ksym_stream_window *window);
void ksym_window_free(struct ksym_window *file_window);

/* NULL unless it holds all these bytes. */
static inline const uint8_t *ksym_window_at(const struct ksym_window *file_window, uint64_t offset,
					    size_t size)
{
	uint64_t into = offset - file_window->offset;

	return into <= file_window->size && size <= file_window->size - into
		       ? file_window->bytes + into
		       : NULL;
}

#endif
