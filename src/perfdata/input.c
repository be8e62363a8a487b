// SPDX-License-Identifier: MIT
/* Buffered reading of part of a file, or of a pipe. */
#include "perfdata/stream.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"

enum {
	READ_SIZE = 128 << 10
};

bool ksym_input_is_drained(const struct ksym_input *input)
{
	return input->offset + ksym_input_buffered(input) >= input->end;
}

static bool is_readable(int fd, int timeout)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	return poll(&watched, 1, timeout) != 0;
}

static struct ksym_error *read_more(struct ksym_input *input)
{
	struct ksym_buf *buffer = &input->buffer;
	uint64_t from = input->offset + ksym_input_buffered(input);
	size_t wanted = KSYM_MIN(input->end - from, (uint64_t)READ_SIZE);
	ssize_t got;

	if (input->taken) {
		buffer->len -= input->taken;
		memmove(buffer->data, buffer->data + input->taken, buffer->len);
		input->taken = 0;
	}
	KSYM_TRY_ALLOC(ksym_buf_reserve(buffer, wanted));

	got = input->seekable ? pread(input->fd, buffer->data + buffer->len, wanted, (off_t)from)
			      : read(input->fd, buffer->data + buffer->len, wanted);
	if (got > 0)
		buffer->len += (size_t)got;
	else if (!got)
		input->end = from;
	else if (errno == EAGAIN)
		is_readable(input->fd, -1);
	else if (errno != EINTR)
		return ksym_error_os(errno, "cannot read");
	return NULL;
}

struct ksym_error *ksym_input_fill(struct ksym_input *input, size_t size, bool wait)
{
	while (ksym_input_buffered(input) < size && !ksym_input_is_drained(input)) {
		if (!wait && !input->seekable && !is_readable(input->fd, 0))
			break;
		KSYM_TRY(read_more(input));
	}
	return NULL;
}

void ksym_input_seek(struct ksym_input *input, uint64_t offset)
{
	input->offset = KSYM_MIN(offset, input->end);
	input->buffer.len = input->taken = 0;
}

struct ksym_error *ksym_input_skip(struct ksym_input *input, uint64_t size)
{
	if (input->seekable && size > ksym_input_buffered(input)) {
		ksym_input_seek(input, ksym_add_saturated(input->offset, size));
		return NULL;
	}
	while (size && input->offset < input->end) {
		size_t step;

		KSYM_TRY(ksym_input_fill(input, 1, true));
		step = KSYM_MIN(size, ksym_input_buffered(input));
		ksym_input_take(input, step);
		size -= step;
	}
	return NULL;
}

static struct ksym_error *open_unnamed(const char *dir, int *fd)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/ksym-XXXXXX", dir);

	KSYM_TRY_ALLOC(path);
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return ksym_error_os(errno, "cannot keep a copy in %s", dir);
	unlink(path);
	return NULL;
}

struct ksym_error *ksym_input_spool(struct ksym_input *input)
{
	const char *dir = secure_getenv("TMPDIR");
	KSYM_AUTO(ksym_closep) int fd = -1;
	uint64_t start = input->offset;
	int pipe_fd = input->fd;

	if (!dir || !*dir)
		dir = "/tmp";
	KSYM_TRY(open_unnamed(dir, &fd));
	while (input->offset < input->end) {
		KSYM_TRY(ksym_input_fill(input, 1, true));
		KSYM_TRY(ksym_write_all(fd, dir, ksym_input_at(input), ksym_input_buffered(input)));
		ksym_input_take(input, ksym_input_buffered(input));
	}

	input->fd = fd;
	fd = pipe_fd;
	input->seekable = true;
	input->end -= start;
	ksym_input_seek(input, 0);
	return NULL;
}
