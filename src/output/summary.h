/* SPDX-License-Identifier: MIT */
/* The summary that follows a command's output: how many samples have no name, and why. */
#ifndef KSYM_OUTPUT_SUMMARY_H
#define KSYM_OUTPUT_SUMMARY_H

#include "replay/replay.h"

/* Appends a line with the total and one for each main cause; nothing if all samples have names. */
struct ksym_error *ksym_summary_put_unnamed(struct ksym_buf *out, struct ksym_replay *replay,
					    bool suggest_explain);
/* The same for the code addresses in the tracepoint fields that were shown. */
struct ksym_error *ksym_summary_put_unnamed_fields(struct ksym_buf *out, struct ksym_replay *replay,
						   const char *what, bool suggest_explain);

#endif
