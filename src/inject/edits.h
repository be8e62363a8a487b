/* SPDX-License-Identifier: MIT */
/* Collects the records to add to or drop from a recording, and writes the edited copy. */
#ifndef KSYM_INJECT_EDITS_H
#define KSYM_INJECT_EDITS_H

#include "base/outfile.h"
#include "perfdata/piece.h"
#include "perfdata/reader.h"

/* New records, which go before the first old one that is no earlier. Time 0 is the very start. */
struct ksym_insertion {
	uint64_t time;
	size_t start, size; /* in `records` */
};

/* Puts what is to replace a record into `out`, which is empty: one record, or none. */
typedef void ksym_rewrite_fn(const void *context, const struct ksym_perf_record *record,
			     struct ksym_buf *out);

struct ksym_rewriter {
	ksym_rewrite_fn *rewrite;
	const void *context;
};

/* All zeros is empty. */
struct ksym_edits {
	struct ksym_perf_header header; /* the copy's */
	struct ksym_buf records;
	KSYM_VEC(struct ksym_insertion) insertions;

	/* Optional: says which of the kernel's records, other than samples, to leave out. */
	bool (*drops)(const void *context, const struct ksym_perf_sideband *record);
	const void *context;
	struct ksym_map dropped_events;		  /* by index: those whose samples are left out */
	KSYM_VEC(struct ksym_rewriter) rewriters; /* each old record passes them in turn */
};

void ksym_edits_free(struct ksym_edits *edits);

/* Makes an insertion of what was appended to `records` from `start` on. */
struct ksym_error *ksym_edits_insert(struct ksym_edits *edits, uint64_t time, size_t start);
struct ksym_error *ksym_edits_add_piece(struct ksym_edits *edits, uint64_t time,
					const struct ksym_piece *piece);
struct ksym_error *ksym_edits_add_record(struct ksym_edits *edits,
					 const struct ksym_perf_sideband *record);

struct ksym_error *ksym_edits_add_rewriter(struct ksym_edits *edits, ksym_rewrite_fn *rewrite,
					   const void *context);

/* Reads the recording from its start, and writes the whole copy. */
struct ksym_error *ksym_edits_apply(struct ksym_edits *edits, struct ksym_perf_reader *reader,
				    const struct ksym_outfile *output);

/* `aux` is the trace data that follows the record, if there is any. */
typedef struct ksym_error *ksym_record_fn(void *context, const struct ksym_perf_record *record,
					  struct ksym_bytes aux);

/* Visits every record as it is stored, one stream after the other, and rewinds the reader. */
struct ksym_error *ksym_each_record(struct ksym_perf_reader *reader, ksym_record_fn *visit,
				    void *context);

#endif
