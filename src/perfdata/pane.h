/* SPDX-License-Identifier: MIT */
/*
 * A view that slides over a file, for a walk that reads record headers and keeps no record. Small
 * records are best copied: a copy streams through memory, and leaves nothing to unmap. Large ones
 * are best mapped, since most of their bytes are then never touched.
 */
#ifndef KSYM_PERFDATA_PANE_H
#define KSYM_PERFDATA_PANE_H

#include "perfdata/stream.h"

enum {
	KSYM_PANE_SIZE = 128 << 10, /* it holds any record, and stays in the processor's cache */
};

/* All zeros is empty. One pane serves one file. */
struct ksym_pane {
	const uint8_t *bytes; /* in one of the two below */
	uint64_t offset;
	size_t size;
	uint8_t *copy;
	struct ksym_perf_chunk mapped;
};

/* Reads from `offset` on, but not past `end`. It holds less if that fails; false without memory. */
KSYM_MUST_USE bool ksym_pane_slide(struct ksym_pane *pane, int fd, uint64_t offset, uint64_t end);
/* Holds the whole window, or nothing if that cannot be mapped. */
void ksym_pane_map(struct ksym_pane *pane, const struct ksym_stream *stream,
		   const struct ksym_stream_window *window);
void ksym_pane_free(struct ksym_pane *pane);

/* NULL unless it holds all these bytes. */
static inline const uint8_t *ksym_pane_at(const struct ksym_pane *pane, uint64_t offset,
					  size_t size)
{
	uint64_t into = offset - pane->offset;

	return into <= pane->size && size <= pane->size - into ? pane->bytes + into : NULL;
}

#endif
