// SPDX-License-Identifier: MIT
#include "output/record_stats.h"

#include <inttypes.h>

#include "base/escape.h"
#include "output/describe.h"
#include "perfdata/sample_inline.h"

/* Higher types are counted with type 0, which is unknown too. */
enum {
	TYPE_COUNT = 256
};

struct stats {
	uint64_t total, by_type[TYPE_COUNT];
	KSYM_VEC(uint64_t) samples; /* by event */
};

static void stats_free(struct stats *stats)
{
	ksym_vec_free(&stats->samples);
}

static struct ksym_error *count_stream(struct stats *stats, struct ksym_perf_reader *reader,
				       size_t stream)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, stream, &chunk));
		while (stats->samples.len < header->events.len)
			KSYM_TRY_ALLOC(ksym_vec_push(&stats->samples, 0));
		if (!chunk.size)
			return NULL;

		for (size_t at = 0; at < chunk.size; at += record.size) {
			const struct ksym_perf_event *event = NULL;
			uint64_t time;

			record = ksym_perf_record_at(chunk.data + at, header->swap);
			stats->total++;
			stats->by_type[record.type < TYPE_COUNT ? record.type : 0]++;
			if (record.type == PERF_RECORD_SAMPLE)
				event = ksym_perf_sample_peek(header, &record, &time);
			if (event)
				stats->samples.at[event->index]++;
		}
	}
}

struct ksym_error *ksym_record_stats_put(struct ksym_perf_reader *reader, bool skip_empty_events,
					 struct ksym_buf *out)
{
	KSYM_AUTO(stats_free) struct stats stats = { 0 };

	for (size_t stream = 0; stream < ksym_perf_reader_streams(reader); stream++)
		KSYM_TRY(count_stream(&stats, reader, stream));

	ksym_buf_printf(out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL",
			stats.total);
	for (uint32_t type = 0; type < TYPE_COUNT; type++) {
		if (stats.by_type[type] || (type == PERF_RECORD_SAMPLE && !skip_empty_events))
			ksym_buf_printf(out, "%16s events: %10" PRIu64 "  (%4.1f%%)\n",
					ksym_perf_record_name(type), stats.by_type[type],
					100.0 * (double)stats.by_type[type] /
						(double)KSYM_MAX(stats.total, 1U));
	}

	for (size_t i = 0; i < stats.samples.len; i++) {
		if (!stats.samples.at[i] && skip_empty_events)
			continue;
		ksym_buf_put_printable(out, ksym_perf_reader_header(reader)->events.at[i]->name);
		ksym_buf_printf(out, " stats:\n%16s events: %10" PRIu64 "\n", "SAMPLE",
				stats.samples.at[i]);
	}
	return NULL;
}
