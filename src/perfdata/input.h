/* SPDX-License-Identifier: MIT */
/* Buffered reading of part of a file, or of a pipe. */
#ifndef KSYM_PERFDATA_INPUT_H
#define KSYM_PERFDATA_INPUT_H

#include "base/buf.h"
#include "base/error.h"

struct ksym_input {
	int fd;
	bool seekable;
	uint64_t offset; /* of the next byte to take */
	uint64_t end;	 /* UINT64_MAX for a pipe, until it ends */
	struct ksym_buf buffer;
	size_t taken; /* of the buffer */
};

static inline const uint8_t *ksym_input_at(const struct ksym_input *input)
{
	return (const uint8_t *)input->buffer.data + input->taken;
}

static inline size_t ksym_input_buffered(const struct ksym_input *input)
{
	return input->buffer.len - input->taken;
}

/* Takes bytes that are buffered. They stay where they are until the next fill. */
static inline void ksym_input_take(struct ksym_input *input, size_t size)
{
	input->taken += size;
	input->offset += size;
}

/* Buffers `size` bytes, or all that are left. Without `wait`, a pipe gives only what it has. */
struct ksym_error *ksym_input_fill(struct ksym_input *input, size_t size, bool wait);
/* Whether every byte that is left is buffered. */
bool ksym_input_is_drained(const struct ksym_input *input);
/* Steps over `size` bytes, or all that are left. */
struct ksym_error *ksym_input_skip(struct ksym_input *input, uint64_t size);
/* Only if it is seekable. */
void ksym_input_seek(struct ksym_input *input, uint64_t offset);
/* Copies what is left of a pipe to a file without a name, and goes on from that file's start. */
struct ksym_error *ksym_input_spool(struct ksym_input *input);
void ksym_input_close(struct ksym_input *input);

#endif
