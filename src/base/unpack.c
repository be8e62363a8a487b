// SPDX-License-Identifier: MIT
#include "base/unpack.h"

#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"

enum {
	OUTPUT_STEP = 64 << 10,
	XZ_WINDOW_LIMIT = 256 << 20,
	XZ_OWN_MEMORY = 1 << 20,       /* more than the decoder needs beside its window */
	ZSTD_WINDOW_LIMIT = 128 << 20, /* the library's default */
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
	LZ4_LEGACY_BLOCK = 8 << 20,

	/* Symbol lists and ELF files compress by a factor of 30 at most. */
	MAX_RATIO = 256,
	ALWAYS_UNPACKED = 4 << 20,
};

struct job {
	const char *format;
	const uint8_t *data;
	size_t size, limit;
	struct ksym_buf *out;
	bool one_stream; /* what follows the first stream is ignored */
};

struct ksym_error *ksym_unpack_check_ratio(const char *format, uint64_t packed, uint64_t plain)
{
	if (plain <= ALWAYS_UNPACKED + packed * MAX_RATIO)
		return NULL;
	return ksym_error_coded(EFBIG,
				"the %s data unpacks to more than the limit of %d times its size",
				format, MAX_RATIO);
}

static struct ksym_error *make_room(const struct job *job)
{
	if (job->out->len > job->limit)
		return ksym_error_coded(EFBIG,
					"the %s data unpacks to more than the limit of %zu MiB",
					job->format, job->limit >> 20);
	KSYM_TRY(ksym_unpack_check_ratio(job->format, job->size, job->out->len));
	KSYM_TRY_ALLOC(ksym_buf_reserve(job->out, OUTPUT_STEP));
	return NULL;
}

static struct ksym_error *broken(const struct job *job, bool cut_short)
{
	return ksym_error_new("the %s data is %s", job->format,
			      cut_short ? "cut short" : "damaged");
}

static struct ksym_error *window_too_large(const struct job *job, int limit)
{
	return ksym_error_coded(
		EFBIG, "the %s data needs a window above the limit of %d MiB; unpack it first",
		job->format, limit >> 20);
}

static struct ksym_error *unpack_gzip(const struct job *job)
{
	KSYM_AUTO(inflateEnd) z_stream stream = { .next_in = job->data };

	stream.avail_in = (uInt)KSYM_MIN(job->size, UINT32_MAX);
	KSYM_TRY_ALLOC(inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK);
	for (;;) {
		int status;

		KSYM_TRY(make_room(job));
		stream.next_out = (uint8_t *)job->out->data + job->out->len;
		stream.avail_out = OUTPUT_STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		job->out->len += OUTPUT_STEP - stream.avail_out;
		KSYM_TRY_ALLOC(status != Z_MEM_ERROR);
		if (status == Z_STREAM_END) {
			/* gzip files may be concatenated. */
			if (job->one_stream || !ksym_is_packed(stream.next_in, stream.avail_in))
				return NULL;
			inflateReset(&stream);
		} else if (status != Z_OK) {
			return broken(job, status == Z_BUF_ERROR);
		}
	}
}

/* xz, or LZMA in its older container. */
static struct ksym_error *unpack_xz(const struct job *job)
{
	KSYM_AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_auto_decoder(&stream, XZ_WINDOW_LIMIT + XZ_OWN_MEMORY,
					    job->one_stream ? 0 : LZMA_CONCATENATED);

	stream.next_in = job->data;
	stream.avail_in = job->size;
	while (status == LZMA_OK) {
		KSYM_TRY(make_room(job));
		stream.next_out = (uint8_t *)job->out->data + job->out->len;
		stream.avail_out = OUTPUT_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		job->out->len += OUTPUT_STEP - stream.avail_out;
	}
	KSYM_TRY_ALLOC(status != LZMA_MEM_ERROR);
	if (status == LZMA_MEMLIMIT_ERROR)
		return window_too_large(job, XZ_WINDOW_LIMIT);
	if (status == LZMA_OPTIONS_ERROR)
		return ksym_error_new("the %s data needs a filter that liblzma %s lacks",
				      job->format, lzma_version_string());
	return status == LZMA_STREAM_END ? NULL : broken(job, status == LZMA_BUF_ERROR);
}

KSYM_DEFINE_CLEANUP(ZSTD_DCtx, ZSTD_freeDCtx);

static struct ksym_error *unpack_zstd(const struct job *job)
{
	KSYM_AUTO(ZSTD_freeDCtxp) ZSTD_DCtx *stream = ZSTD_createDCtx();
	ZSTD_inBuffer in = { job->data, job->size, 0 };

	KSYM_TRY_ALLOC(stream);
	for (;;) {
		ZSTD_outBuffer out = { .size = OUTPUT_STEP };
		size_t unfinished;

		KSYM_TRY(make_room(job));
		out.dst = job->out->data + job->out->len;
		unfinished = ZSTD_decompressStream(stream, &out, &in);
		KSYM_TRY_ALLOC(ZSTD_getErrorCode(unfinished) != ZSTD_error_memory_allocation);
		if (ZSTD_getErrorCode(unfinished) == ZSTD_error_frameParameter_windowTooLarge)
			return window_too_large(job, ZSTD_WINDOW_LIMIT);
		if (ZSTD_isError(unfinished))
			return broken(job, false);
		job->out->len += out.pos;
		if (!unfinished && job->one_stream)
			return NULL;
		if (in.pos == in.size && (!unfinished || out.pos < out.size))
			return unfinished ? broken(job, true) : NULL;
	}
}

KSYM_DEFINE_CLEANUP(LZ4F_dctx, LZ4F_freeDecompressionContext);

static struct ksym_error *unpack_lz4(const struct job *job)
{
	KSYM_AUTO(LZ4F_freeDecompressionContextp) LZ4F_dctx *stream = NULL;

	KSYM_TRY_ALLOC(!LZ4F_isError(LZ4F_createDecompressionContext(&stream, LZ4F_VERSION)));
	for (size_t at = 0;;) {
		size_t taken = job->size - at, made = OUTPUT_STEP, unfinished;

		KSYM_TRY(make_room(job));
		unfinished = LZ4F_decompress(stream, job->out->data + job->out->len, &made,
					     job->data + at, &taken, NULL);
		KSYM_TRY_ALLOC(!strstr(LZ4F_getErrorName(unfinished), "allocation"));
		if (LZ4F_isError(unfinished))
			return broken(job, false);
		job->out->len += made;
		at += taken;
		if (!unfinished && (job->one_stream || at == job->size))
			return NULL;
		if (!taken && !made)
			return broken(job, true);
	}
}

/*
 * The legacy frame of `lz4 -l`, which has no end mark: its last block is the first that is not
 * full, or is followed by the plain size, which the kernel's build appends.
 */
static struct ksym_error *unpack_legacy_lz4(const struct job *job)
{
	struct ksym_cursor in =
		ksym_cursor_make(job->data + 4, job->size - 4, KSYM_HOST_BIG_ENDIAN);
	size_t start = job->out->len;

	for (int plain = LZ4_LEGACY_BLOCK; plain == LZ4_LEGACY_BLOCK && in.left;) {
		uint32_t size = ksym_cursor_u32(&in);
		const char *block;

		if (size && size == job->out->len - start)
			break;
		if (size > LZ4_COMPRESSBOUND(LZ4_LEGACY_BLOCK))
			return broken(job, false);
		block = ksym_cursor_take(&in, size);
		if (in.failed)
			return broken(job, true);
		KSYM_TRY(make_room(job));
		KSYM_TRY_ALLOC(ksym_buf_reserve(job->out, LZ4_LEGACY_BLOCK));
		plain = LZ4_decompress_safe(block, job->out->data + job->out->len, (int)size,
					    LZ4_LEGACY_BLOCK);
		if (plain < 0)
			return broken(job, false);
		job->out->len += (size_t)plain;
	}
	return NULL;
}

static const struct format {
	const char *name, *magic;
	size_t magic_size;
	struct ksym_error *(*unpack)(const struct job *job);
} formats[] = {
	{ "gzip", "\x1f\x8b\x08", 3, unpack_gzip },
	{ "xz", "\3757zXZ", 6, unpack_xz },
	{ "zstd", "\x28\xb5\x2f\xfd", 4, unpack_zstd },
	{ "zstd", "\x50\x2a\x4d\x18", 4, unpack_zstd }, /* pzstd starts with a skippable frame */
	{ "LZ4", "\x02\x21\x4c\x18", 4, unpack_legacy_lz4 },
	{ "LZ4", "\x04\x22\x4d\x18", 4, unpack_lz4 },
	/* LZMA has no magic. These are the settings of the lzma program, and of OpenWrt. */
	{ "LZMA", "\x5d\0\0", 3, unpack_xz },
	{ "LZMA", "\x6d\0\0", 3, unpack_xz },
};

static const struct format *format_of(const void *data, size_t size)
{
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		if (size >= format->magic_size && *(const char *)data == *format->magic &&
		    !memcmp(data, format->magic, format->magic_size))
			return format;
	}
	return NULL;
}

bool ksym_is_packed(const void *data, size_t size)
{
	return format_of(data, size) != NULL;
}

static struct ksym_error *unpack(struct job job)
{
	const struct format *format = format_of(job.data, job.size);

	if (!format)
		return ksym_error_new("the data is not gzip, xz, LZMA, LZ4 or zstd");
	job.format = format->name;
	KSYM_TRY(format->unpack(&job));
	return job.out->len > job.limit ? make_room(&job) : NULL;
}

struct ksym_error *ksym_unpack(const void *data, size_t size, size_t limit, struct ksym_buf *out)
{
	return unpack((struct job){ NULL, data, size, limit, out });
}

struct ksym_error *ksym_unpack_one(const void *data, size_t size, size_t limit,
				   struct ksym_buf *out)
{
	return unpack((struct job){ NULL, data, size, limit, out, .one_stream = true });
}
