// SPDX-License-Identifier: MIT
#include "perfdata/window.h"

bool ksym_window_slide(struct ksym_window *file_window, int fd, uint64_t offset, uint64_t end)
{
	ssize_t got;

	if (!file_window->copy && !(file_window->copy = malloc(KSYM_WINDOW_SIZE)))
		return false;
	got = pread(fd, file_window->copy, KSYM_MIN(end - offset, (uint64_t)KSYM_WINDOW_SIZE),
		    (off_t)offset);
	file_window->bytes = file_window->copy;
	file_window->offset = offset;
	file_window->size = (size_t)KSYM_MAX(got, 0);
	return true;
}

void ksym_window_map(struct ksym_window *file_window, const struct ksym_stream *stream,
		     const struct ksym_stream_window *window)
{
	ksym_perf_chunk_release(&file_window->mapped);
	file_window->size =
		ksym_stream_map_window(stream, window, &file_window->mapped) ? window->size : 0;
	file_window->bytes = file_window->mapped.data;
	file_window->offset = window->offset;
}

void ksym_window_free(struct ksym_window *file_window)
{
	ksym_perf_chunk_release(&file_window->mapped);
	free(file_window->copy);
	*file_window = (struct ksym_window){ 0 };
}
