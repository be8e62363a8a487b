// SPDX-License-Identifier: MIT
/* Unpacks the records in a recording's zstd stream. */
#include "perfdata/stream.h"

#include <zstd_errors.h>

enum {
	PLAIN_STEP = 128 << 10,
	ALWAYS_UNPACKED = 64 << 20, /* whatever the ratio */
};

struct ksym_error *ksym_unpacker_feed(struct ksym_unpacker *unpacker,
				      const struct ksym_perf_record *record, bool swap)
{
	struct ksym_cursor in = ksym_perf_record_body(record, swap);
	/* The second form is padded, and says how much of it counts. */
	uint64_t size =
		record->type == KSYM_PERF_RECORD_COMPRESSED2 ? ksym_cursor_u64(&in) : in.left;

	if (!unpacker->zstd)
		unpacker->zstd = ZSTD_createDCtx();
	KSYM_TRY_ALLOC(unpacker->zstd);

	unpacker->packed = (ZSTD_inBuffer){ in.at, KSYM_MIN(size, in.left), 0 };
	unpacker->packed_total += unpacker->packed.size;
	unpacker->has_more = true;
	return NULL;
}

/* Sets `*progress` unless the record that was fed has nothing more to give. */
static struct ksym_error *unpack_more(struct ksym_unpacker *unpacker, bool *progress)
{
	struct ksym_buf *plain = &unpacker->plain;
	size_t used = unpacker->packed.pos, result;
	ZSTD_outBuffer out;

	if (unpacker->plain_total >
	    ALWAYS_UNPACKED + unpacker->packed_total * KSYM_PERF_MAX_UNPACK_RATIO)
		return ksym_error_coded(EFBIG,
					"it unpacks to more than the limit of %d times its size",
					KSYM_PERF_MAX_UNPACK_RATIO);
	if (unpacker->taken) {
		plain->len -= unpacker->taken;
		memmove(plain->data, plain->data + unpacker->taken, plain->len);
		unpacker->taken = 0;
	}
	KSYM_TRY_ALLOC(ksym_buf_reserve(plain, PLAIN_STEP));

	out = (ZSTD_outBuffer){ plain->data + plain->len, PLAIN_STEP, 0 };
	result = ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->packed);
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return ksym_error_nomem();
	unpacker->damaged = ZSTD_isError(result);
	plain->len += out.pos;
	*progress = out.pos || unpacker->packed.pos > used;
	return NULL;
}

struct ksym_error *ksym_unpacker_next(struct ksym_unpacker *unpacker, bool swap,
				      struct ksym_perf_record *out)
{
	for (bool progress = true; progress;) {
		size_t ready = unpacker->plain.len - unpacker->taken;

		if (ready >= KSYM_PERF_RECORD_HEADER_SIZE) {
			*out = ksym_perf_record_at(
				(uint8_t *)unpacker->plain.data + unpacker->taken, swap);
			if (out->size < KSYM_PERF_RECORD_HEADER_SIZE) {
				unpacker->damaged = true;
			} else if (out->size <= ready) {
				unpacker->taken += out->size;
				unpacker->plain_total += out->size;
				return NULL;
			}
		}
		if (unpacker->damaged)
			break;
		KSYM_TRY(unpack_more(unpacker, &progress));
	}
	unpacker->has_more = false;
	*out = (struct ksym_perf_record){ 0 };
	return NULL;
}

void ksym_unpacker_free(struct ksym_unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	ksym_buf_free(&unpacker->plain);
	*unpacker = (struct ksym_unpacker){ 0 };
}
