/* SPDX-License-Identifier: MIT */
/* Addresses in script's output: the frames of a stack, data addresses and branches. */
#ifndef KSYM_OUTPUT_SCRIPT_FRAME_H
#define KSYM_OUTPUT_SCRIPT_FRAME_H

#include "output/script.h"

/* One for each worker. Other workers use the texts that it caches, until it is freed. */
struct ksym_frame_printer {
	struct ksym_replay *replay;
	const struct ksym_script_opts *opts;
	struct ksym_arena texts;
	struct ksym_buf scratch;
};

/* Each appends to the worker's text, with the fields that are set in `fields`. */

/* The call chain, a frame a line. */
struct ksym_error *ksym_script_put_chain(struct ksym_frame_printer *printer,
					 struct ksym_worker *worker,
					 const struct ksym_sample *sample, unsigned int fields);
/* The sample's own address, on the line of its header. */
struct ksym_error *ksym_script_put_leaf(struct ksym_frame_printer *printer,
					struct ksym_worker *worker,
					const struct ksym_sample *sample, unsigned int fields);
struct ksym_error *ksym_script_put_data_address(struct ksym_frame_printer *printer,
						struct ksym_worker *worker,
						const struct ksym_sample *sample,
						unsigned int fields);
/* The variable at the data address, and those that a tracepoint's fields point to. */
struct ksym_error *ksym_script_put_variables(struct ksym_frame_printer *printer,
					     struct ksym_worker *worker,
					     const struct ksym_sample *sample,
					     const struct ksym_tracepoint *tracepoint);
struct ksym_error *ksym_script_put_branches(const struct ksym_frame_printer *printer,
					    struct ksym_worker *worker,
					    const struct ksym_sample *sample, unsigned int fields);

void ksym_frame_printer_free(struct ksym_frame_printer *printer);

#endif
