// SPDX-License-Identifier: MIT
/* A tracepoint's format, a sample's raw data, and the kernel's table of constant strings. */
#include "fuzz/harness.h"
#include "support/recording.h"
#include "tracepoint/tracepoint.h"

static struct ksym_error *name_any(void *context KSYM_UNUSED, uint64_t address, const char **symbol,
				   uint64_t *offset)
{
	*symbol = address & 1 ? NULL : "function";
	*offset = address & 0xff;
	return NULL;
}

static void print(const char *format, struct ksym_bytes raw, const char *constants, bool swap)
{
	KSYM_AUTO(recording_free) struct recording recording = { .header.swap = swap };
	KSYM_AUTO(ksym_tracepoints_freep) struct ksym_tracepoints *tracepoints = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_perf_event *event = recording_add_event(
		&recording, "", (struct perf_event_attr){ PERF_TYPE_TRACEPOINT, .config = 7 });
	struct ksym_tracepoint *tracepoint;

	recording_add_formats(&recording, "fuzz", &format, 1, constants);
	require_ok(ksym_tracepoints_new(&recording.header, &tracepoints));
	require_ok(ksym_tracepoints_get(tracepoints, event, &tracepoint));
	if (tracepoint)
		require_ok(ksym_tracepoint_print(tracepoint, raw,
						 &(struct ksym_trace_namer){ name_any }, &text));
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	const char *format = as_string(take_part(&input));
	struct ksym_bytes raw = take_part(&input);

	print(format, raw, as_string(input), raw.size % 2);
}
