// SPDX-License-Identifier: MIT
/* Each slice is deflated by itself and flushed to a byte's end, so the slices can be joined. */
#include "output/export/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <endian.h>

enum {
	RAW_WINDOW = -15,
	MEMORY_LEVEL = 8,
	OUTPUT_STEP = 64 << 10,
};

struct slice_sum {
	uLong crc;
	size_t size;
};

struct gzip {
	ksym_format_fn *format;
	void *context;
	struct slice_sum *sums; /* by slice */
};

static struct ksym_error *deflate_slice(void *context, unsigned int worker, size_t index,
					struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	KSYM_AUTO(deflateEnd) z_stream stream = { 0 };
	const struct gzip *gzip = context;

	KSYM_TRY(gzip->format(gzip->context, worker, index, &plain));
	KSYM_TRY_ALLOC(!plain.failed && plain.len <= UINT32_MAX &&
		       deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW, MEMORY_LEVEL,
				    Z_DEFAULT_STRATEGY) == Z_OK);
	stream.next_in = (const Bytef *)plain.data;
	stream.avail_in = (uInt)plain.len;
	gzip->sums[index] = (struct slice_sum){ crc32_z(0, stream.next_in, plain.len), plain.len };
	do {
		KSYM_TRY_ALLOC(ksym_buf_reserve(out, OUTPUT_STEP));
		stream.next_out = (Bytef *)out->data + out->len;
		stream.avail_out = OUTPUT_STEP;
		deflate(&stream, Z_SYNC_FLUSH);
		out->len += OUTPUT_STEP - stream.avail_out;
	} while (!stream.avail_out);
	return NULL;
}

struct ksym_error *ksym_gzip_emit(unsigned int jobs, size_t count, ksym_format_fn *format,
				  void *context, const struct ksym_text_sink *sink)
{
	/* RFC 1952: the magic, deflate, no flags, no time, the fastest level, Unix. */
	static const char header[] = { 0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 4, 3 };
	static const char empty_last_block[] = { 3, 0 };
	KSYM_AUTO(ksym_freep) struct slice_sum *sums = calloc(count + 1, sizeof(*sums));
	struct gzip gzip = { format, context, sums };
	struct slice_sum total = { 0 };
	uint32_t trailer[2];

	KSYM_TRY_ALLOC(sums);
	KSYM_TRY(sink->emit(sink->context, header, sizeof(header)));
	KSYM_TRY(ksym_parallel_emit(jobs, count, deflate_slice, &gzip, sink));
	for (size_t i = 0; i < count; i++) {
		total.crc = crc32_combine(total.crc, sums[i].crc, (z_off_t)sums[i].size);
		total.size += sums[i].size;
	}
	trailer[0] = htole32((uint32_t)total.crc);
	trailer[1] = htole32((uint32_t)total.size);
	KSYM_TRY(sink->emit(sink->context, empty_last_block, sizeof(empty_last_block)));
	return sink->emit(sink->context, (const char *)trailer, sizeof(trailer));
}
