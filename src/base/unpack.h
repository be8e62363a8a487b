/* SPDX-License-Identifier: MIT */
/* gzip, xz, LZMA, LZ4 and zstd data, recognised by its first bytes. */
#ifndef KSYM_BASE_UNPACK_H
#define KSYM_BASE_UNPACK_H

#include "base/buf.h"
#include "base/error.h"

bool ksym_is_packed(const void *data, size_t size);

/*
 * Appends the plain bytes to `out`. Fails with EFBIG once it holds more than `limit`, or when the
 * compression ratio is that of a decompression bomb.
 */
struct ksym_error *ksym_unpack(const void *data, size_t size, size_t limit, struct ksym_buf *out);
/* The same for one stream, which any other bytes may follow. */
struct ksym_error *ksym_unpack_one(const void *data, size_t size, size_t limit,
				   struct ksym_buf *out);
/* The same limit on the ratio, for data that is decompressed elsewhere. */
struct ksym_error *ksym_unpack_check_ratio(const char *format, uint64_t packed, uint64_t plain);

#endif
