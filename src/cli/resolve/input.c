// SPDX-License-Identifier: MIT
#include "cli/resolve/input.h"

#include "base/unpack.h"

#define INPUT_NAME "standard input"

enum {
	READ_SIZE = 256 << 10,
	MAX_LINE_SIZE = 1 << 20,
	MAX_WHOLE_SIZE = 256 << 20,
};

static struct ksym_error *read_more(struct ksym_buf *pending, bool *ended)
{
	ssize_t got;

	KSYM_TRY_ALLOC(ksym_buf_reserve(pending, READ_SIZE));
	do
		got = read(STDIN_FILENO, pending->data + pending->len, READ_SIZE);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		return ksym_error_os(errno, INPUT_NAME);

	pending->len += (size_t)got;
	*ended = got == 0;
	return NULL;
}

static struct ksym_error *hand_over(const char *bytes, size_t size, input_lines_fn *take,
				    void *context)
{
	KSYM_AUTO(ksym_text_free) struct ksym_text text = { 0 };

	KSYM_TRY(ksym_text_open(&text, bytes, size));
	return take(context, &text);
}

static struct ksym_error *take_whole(struct ksym_buf *stored, input_lines_fn *take, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_error *err;

	for (bool ended = false; !ended;) {
		if (stored->len > MAX_WHOLE_SIZE)
			return ksym_error_new(INPUT_NAME ": larger than the limit of %d MiB for "
							 "compressed or UTF-16 input",
					      MAX_WHOLE_SIZE >> 20);
		KSYM_TRY(read_more(stored, &ended));
	}
	if (!ksym_is_packed(stored->data, stored->len))
		return hand_over(stored->data, stored->len, take, context);

	err = ksym_unpack(stored->data, stored->len, MAX_WHOLE_SIZE, &plain);
	if (err)
		return ksym_error_wrap(err, INPUT_NAME);
	return hand_over(plain.data, plain.len, take, context);
}

static size_t size_of_whole_lines(const struct ksym_buf *pending)
{
	size_t size = pending->len;

	while (size && pending->data[size - 1] != '\n' && pending->data[size - 1] != '\r')
		size--;
	return size;
}

struct ksym_error *input_each_run(input_lines_fn *take, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf pending = { 0 };

	for (bool ended = false, at_start = true; !ended;) {
		size_t size;

		KSYM_TRY(read_more(&pending, &ended));
		if (at_start && (ksym_is_packed(pending.data, pending.len) ||
				 ksym_text_is_utf16(pending.data, pending.len)))
			return take_whole(&pending, take, context);

		size = ended ? pending.len : size_of_whole_lines(&pending);
		if (pending.len - size > MAX_LINE_SIZE)
			return ksym_error_new(INPUT_NAME
					      ": a line is longer than the limit of %d MiB",
					      MAX_LINE_SIZE >> 20);
		if (!size)
			continue;

		KSYM_TRY(hand_over(pending.data, size, take, context));
		pending.len -= size;
		memmove(pending.data, pending.data + size, pending.len);
		at_start = false;
	}
	return NULL;
}
