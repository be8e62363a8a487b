/* SPDX-License-Identifier: MIT */
/*
 * A view that slides over a file, for a pass that reads record headers and keeps no record. Small
 * records are best copied: a copy streams through memory, and leaves nothing to unmap. Large ones
 * are best mapped, since most of their bytes are then never touched.
 */
#ifndef KSYM_PERFDATA_FILE_VIEW_H
#define KSYM_PERFDATA_FILE_VIEW_H

#include "perfdata/stream.h"

enum {
	KSYM_VIEW_SIZE = 128 << 10, /* it holds any record, and stays in the processor's cache */
};

/* All zeros is empty. A view serves one file. */
struct ksym_file_view {
	const uint8_t *bytes; /* in one of the two below */
	uint64_t offset;
	size_t size;
	uint8_t *copy;
	struct ksym_perf_chunk mapped;
};

/* Reads from `offset` up to `end`; less if the read fails. False when memory is short. */
KSYM_MUST_USE bool ksym_file_view_slide(struct ksym_file_view *view, int fd, uint64_t offset,
					uint64_t end);
/* Holds the whole window, or nothing if that cannot be mapped. */
void ksym_file_view_map(struct ksym_file_view *view, const struct ksym_stream *stream,
			const struct ksym_stream_window *window);
void ksym_file_view_free(struct ksym_file_view *view);

/* NULL unless it holds all these bytes. */
static inline const uint8_t *ksym_file_view_at(const struct ksym_file_view *view, uint64_t offset,
					       size_t size)
{
	uint64_t into = offset - view->offset;

	return into <= view->size && size <= view->size - into ? view->bytes + into : NULL;
}

#endif
