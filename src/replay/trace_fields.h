/* SPDX-License-Identifier: MIT */
/*
 * Names the addresses in a tracepoint's fields, as of the sample's time. These functions are
 * called from a visitor.
 */
#ifndef KSYM_REPLAY_TRACE_FIELDS_H
#define KSYM_REPLAY_TRACE_FIELDS_H

#include "replay/replay.h"
#include "space/data.h"

/* Appends the tracepoint's text. */
struct ksym_error *ksym_worker_print_trace(struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   struct ksym_tracepoint *tracepoint,
					   struct ksym_buf *out);
/* For a field with `code`: appends "function+0x1a [module]" as the kernel would, or the address. */
struct ksym_error *ksym_worker_put_code_field(struct ksym_worker *worker,
					      const struct ksym_sample *sample,
					      const struct ksym_trace_field *field,
					      struct ksym_buf *out);
/* The variable that a field points to, with its member. `symbol` is NULL if there is none. */
struct ksym_error *ksym_worker_field_variable(struct ksym_worker *worker,
					      const struct ksym_sample *sample,
					      const struct ksym_trace_field *field,
					      struct ksym_data_result *out);
/* Counts the sample's code fields for ksym_replay_field_stats(). Call it once, if any is shown. */
struct ksym_error *ksym_worker_count_code_fields(struct ksym_worker *worker,
						 const struct ksym_sample *sample,
						 const struct ksym_tracepoint *tracepoint);

/* The frame of an address that the caller knows to lie in an image of its own. */
struct ksym_error *ksym_worker_locate_in(struct ksym_worker *worker, struct ksym_image *image,
					 enum ksym_mode mode, uint64_t address,
					 struct ksym_frame **out);

/* Counts another named frame with those of the fields, such as the end of a branch. */
struct ksym_error *ksym_worker_count_frame(struct ksym_worker *worker,
					   const struct ksym_frame *frame);

#endif
