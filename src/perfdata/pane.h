/* SPDX-License-Identifier: MIT */
/*
 * A small buffer that slides over a file, for a walk that keeps no record. A copy streams through
 * memory, whereas a walk over a mapping waits for each header in turn, and must unmap afterwards.
 */
#ifndef KSYM_PERFDATA_PANE_H
#define KSYM_PERFDATA_PANE_H

#include "base/util.h"

enum {
	KSYM_PANE_SIZE = 128 << 10, /* it holds any record, and stays in the processor's cache */
};

/* All zeros is empty. One pane serves one file. */
struct ksym_pane {
	uint8_t *bytes;
	uint64_t offset;
	size_t size;
};

/* Reads from `offset` on, but not past `end`. It holds less if that fails; false without memory. */
KSYM_MUST_USE bool ksym_pane_slide(struct ksym_pane *pane, int fd, uint64_t offset, uint64_t end);
void ksym_pane_free(struct ksym_pane *pane);

/* NULL unless it holds all these bytes. */
static inline const uint8_t *ksym_pane_at(const struct ksym_pane *pane, uint64_t offset,
					  size_t size)
{
	uint64_t into = offset - pane->offset;

	return into <= pane->size && size <= pane->size - into ? pane->bytes + into : NULL;
}

#endif
