/* SPDX-License-Identifier: MIT */
/* The one zstd stream that a file's compressed records form, and the records inside it. */
#ifndef KSYM_PERFDATA_UNPACKER_H
#define KSYM_PERFDATA_UNPACKER_H

#include <zstd.h>

#include "base/buf.h"
#include "perfdata/record.h"

/* All zeros is empty. */
struct ksym_unpacker {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	struct ksym_buf plain;
	size_t taken;  /* of `plain` */
	bool has_more; /* without another compressed record */
	bool damaged;
	uint64_t packed_total, plain_total; /* bytes fed, and bytes of records given */
};

/* Takes a compressed record, which may be cut short. It must last until `has_more` is false. */
struct ksym_error *ksym_unpacker_feed(struct ksym_unpacker *unpacker,
				      const struct ksym_perf_record *record, bool swap);
/* Gives the next record, until the next call; or one with no `data` when there is no whole one. */
struct ksym_error *ksym_unpacker_next(struct ksym_unpacker *unpacker, bool swap,
				      struct ksym_perf_record *out);
/* Leaves it empty. */
void ksym_unpacker_free(struct ksym_unpacker *unpacker);

#endif
