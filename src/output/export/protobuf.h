/* SPDX-License-Identifier: MIT */
/* As much of the Protocol Buffers encoding as it takes to write a pprof profile. */
#ifndef KSYM_OUTPUT_EXPORT_PROTOBUF_H
#define KSYM_OUTPUT_EXPORT_PROTOBUF_H

#include "base/buf.h"

enum {
	KSYM_WIRE_VARINT = 0,
	KSYM_WIRE_BYTES = 2,
};

static inline void ksym_proto_varint(struct ksym_buf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		ksym_buf_putc(out, (char)(value | 0x80));
	ksym_buf_putc(out, (char)value);
}

/* Zero is the default, and is left out. */
static inline void ksym_proto_number(struct ksym_buf *out, unsigned int field, uint64_t value)
{
	if (value) {
		ksym_proto_varint(out, field << 3 | KSYM_WIRE_VARINT);
		ksym_proto_varint(out, value);
	}
}

static inline void ksym_proto_bytes(struct ksym_buf *out, unsigned int field, const void *bytes,
				    size_t size)
{
	ksym_proto_varint(out, field << 3 | KSYM_WIRE_BYTES);
	ksym_proto_varint(out, size);
	ksym_buf_put(out, bytes, size);
}

/* Moves a finished message, or a packed list, from `inner` into a field. */
static inline void ksym_proto_nest(struct ksym_buf *out, unsigned int field, struct ksym_buf *inner)
{
	ksym_proto_bytes(out, field, inner->data, inner->len);
	out->failed |= inner->failed;
	inner->len = 0;
}

#endif
