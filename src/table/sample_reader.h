/* SPDX-License-Identifier: MIT */
/* What a column's `of_sample` reads from: a sample, with its tracepoint's text and fields. */
#ifndef KSYM_TABLE_SAMPLE_READER_H
#define KSYM_TABLE_SAMPLE_READER_H

#include "replay/replay.h"
#include "table/view.h"

/* One for each worker. Set the first two members, and zero the rest. */
struct ksym_sample_reader {
	struct ksym_replay *replay;
	const struct ksym_view *view;
	struct ksym_worker *worker;
	const struct ksym_sample *sample;

	struct ksym_map formats; /* by event */
	struct ksym_arena arena;
	bool has_trace, has_counted;
	struct ksym_buf trace, fields[KSYM_MAX_FIELDS];
};

/* Fills the view's cells that have `of_sample`. Their texts last until the next call. */
struct ksym_error *ksym_sample_reader_read(struct ksym_sample_reader *reader,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   union ksym_cell *cells);
void ksym_sample_reader_free(struct ksym_sample_reader *reader);

/* The tracepoint's text, or "N/A" for another kind of event. */
struct ksym_error *ksym_sample_reader_trace(struct ksym_sample_reader *reader, const char **out);
/* The text of the tracepoint field that `field` names, or "" if the event has none. */
struct ksym_error *ksym_sample_reader_field(struct ksym_sample_reader *reader,
					    const struct ksym_field *field, union ksym_cell *out);

/*
 * Fails for a key of the view that is neither a column nor a field of a recorded tracepoint, and
 * for a column whose sample field was not recorded.
 */
struct ksym_error *ksym_view_check_tracepoints(const struct ksym_view *view,
					       struct ksym_replay *replay);

#endif
