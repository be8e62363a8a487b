/* SPDX-License-Identifier: MIT */
/* A recording as a trace in the Common Trace Format 1.8, with perf's events and field names. */
#ifndef KSYM_OUTPUT_EXPORT_CTF_H
#define KSYM_OUTPUT_EXPORT_CTF_H

#include "replay/replay.h"

#define KSYM_CTF_METADATA "metadata"
#define KSYM_CTF_STREAM_PREFIX "perf_stream_" /* followed by a CPU's number */

struct ksym_ctf_opts {
	struct ksym_filter filter;
	bool all;	  /* the records of tasks and maps are events too */
	bool time_of_day; /* the clock counts from 1970 */
	void (*progress)(void *context, uint64_t done, uint64_t total);

	/* Appends to one of the trace's files. The metadata come last. */
	struct ksym_error *(*append)(void *context, const char *name, const struct ksym_buf *bytes);
	void *context;
};

struct ksym_error *ksym_export_ctf(struct ksym_replay *replay, const struct ksym_ctf_opts *opts);

#endif
