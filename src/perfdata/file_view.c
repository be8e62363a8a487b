// SPDX-License-Identifier: MIT
#include "perfdata/file_view.h"

bool ksym_file_view_slide(struct ksym_file_view *view, int fd, uint64_t offset, uint64_t end)
{
	ssize_t got;

	if (!view->copy && !(view->copy = malloc(KSYM_VIEW_SIZE)))
		return false;
	got = pread(fd, view->copy, KSYM_MIN(end - offset, (uint64_t)KSYM_VIEW_SIZE),
		    (off_t)offset);
	view->bytes = view->copy;
	view->offset = offset;
	view->size = (size_t)KSYM_MAX(got, 0);
	return true;
}

void ksym_file_view_map(struct ksym_file_view *view, const struct ksym_stream *stream,
			const struct ksym_stream_window *window)
{
	ksym_perf_chunk_release(&view->mapped);
	view->size = ksym_stream_map_window(stream, window, &view->mapped) ? window->size : 0;
	view->bytes = view->mapped.data;
	view->offset = window->offset;
}

void ksym_file_view_free(struct ksym_file_view *view)
{
	ksym_perf_chunk_release(&view->mapped);
	free(view->copy);
	*view = (struct ksym_file_view){ 0 };
}
