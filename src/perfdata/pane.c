// SPDX-License-Identifier: MIT
#include "perfdata/pane.h"

bool ksym_pane_slide(struct ksym_pane *pane, int fd, uint64_t offset, uint64_t end)
{
	ssize_t got;

	if (!pane->copy && !(pane->copy = malloc(KSYM_PANE_SIZE)))
		return false;
	got = pread(fd, pane->copy, KSYM_MIN(end - offset, (uint64_t)KSYM_PANE_SIZE),
		    (off_t)offset);
	pane->bytes = pane->copy;
	pane->offset = offset;
	pane->size = (size_t)KSYM_MAX(got, 0);
	return true;
}

void ksym_pane_map(struct ksym_pane *pane, const struct ksym_stream *stream,
		   const struct ksym_stream_window *window)
{
	ksym_perf_chunk_release(&pane->mapped);
	pane->size = ksym_stream_map_window(stream, window, &pane->mapped) ? window->size : 0;
	pane->bytes = pane->mapped.data;
	pane->offset = window->offset;
}

void ksym_pane_free(struct ksym_pane *pane)
{
	ksym_perf_chunk_release(&pane->mapped);
	free(pane->copy);
	*pane = (struct ksym_pane){ 0 };
}
