// SPDX-License-Identifier: MIT
#include "output/thread_counts.h"

#include <inttypes.h>

#include "base/escape.h"
#include "perfdata/record.h"

/* One READ record: a thread has one for each event and CPU. */
struct reading {
	int32_t pid, tid;
	uint32_t event;
	uint64_t value;
};

KSYM_DEFINE_VEC(readings, struct reading);

struct column {
	uint32_t event;
	int width;
};

KSYM_DEFINE_VEC(columns, struct column);

/* With PERF_FORMAT_GROUP a record has the whole group, of which only its own event counts. */
static bool decode(const struct ksym_perf_header *header, const struct ksym_perf_record *record,
		   struct reading *out)
{
	struct ksym_cursor in = ksym_perf_record_body(record, header->swap);
	const struct ksym_perf_event *event;
	struct ksym_perf_sideband common;
	uint64_t format, count;

	if (!ksym_perf_sideband_decode(header, record, &common) || !header->events.len)
		return false;
	event = common.event ?: header->events.at[0];
	format = event->attr.read_format;
	out->event = event->index;
	out->pid = (int32_t)ksym_cursor_u32(&in);
	out->tid = (int32_t)ksym_cursor_u32(&in);
	out->value = count = ksym_cursor_u64(&in);
	if (!(format & PERF_FORMAT_GROUP))
		return !in.failed;

	ksym_cursor_take(&in, format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 8 : 0);
	ksym_cursor_take(&in, format & PERF_FORMAT_TOTAL_TIME_RUNNING ? 8 : 0);
	for (; count && !in.failed && (format & PERF_FORMAT_ID); count--) {
		out->value = ksym_cursor_u64(&in);
		if (ksym_map_get(&header->events_by_id, ksym_cursor_u64(&in)) == event)
			return !in.failed;
		ksym_cursor_take(&in, format & PERF_FORMAT_LOST ? 8 : 0);
	}
	return false;
}

static struct ksym_error *read_stream(struct ksym_perf_reader *reader, size_t stream,
				      struct readings *readings)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;
		struct reading reading;

		KSYM_TRY(ksym_perf_reader_next(reader, stream, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			if (record.type == PERF_RECORD_READ && decode(header, &record, &reading))
				KSYM_TRY_ALLOC(ksym_vec_push(readings, reading));
		}
	}
}

static int compare_threads(const struct reading *a, const struct reading *b)
{
	return KSYM_COMPARE(a->pid, b->pid) ?: KSYM_COMPARE(a->tid, b->tid);
}

static int compare_readings(const void *left, const void *right)
{
	const struct reading *a = left, *b = right;

	return compare_threads(a, b) ?: KSYM_COMPARE(a->event, b->event);
}

static void sum_over_cpus(struct readings *readings)
{
	size_t kept = 0;

	ksym_vec_sort(readings, compare_readings);
	ksym_vec_for_each(reading, readings) {
		if (kept && !compare_readings(reading, &readings->at[kept - 1]))
			readings->at[kept - 1].value += reading->value;
		else
			readings->at[kept++] = *reading;
	}
	readings->len = kept;
}

static int digits(uint64_t number)
{
	return snprintf(NULL, 0, "%" PRIu64, number);
}

/* The events that have a count, in their order. */
static struct ksym_error *find_columns(const struct ksym_perf_header *header,
				       const struct readings *readings, struct columns *out)
{
	KSYM_AUTO(ksym_freep) int *widths = calloc(header->events.len + 1, sizeof(*widths));

	KSYM_TRY_ALLOC(widths);
	ksym_vec_for_each(reading, readings)
		widths[reading->event] = KSYM_MAX(widths[reading->event], digits(reading->value));
	for (uint32_t event = 0; event < header->events.len; event++) {
		int name = (int)strnlen(header->events.at[event]->name, UINT8_MAX);

		if (widths[event])
			KSYM_TRY_ALLOC(ksym_vec_push(
				out, (struct column){ event, KSYM_MAX(widths[event], name) }));
	}
	return NULL;
}

struct ksym_error *ksym_thread_counts_put(struct ksym_perf_reader *reader, struct ksym_buf *out)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);
	KSYM_AUTO(ksym_vec_free) struct readings readings = { 0 };
	KSYM_AUTO(ksym_vec_free) struct columns columns = { 0 };
	int pid_width = 3, tid_width = 3;

	for (size_t stream = 0; stream < ksym_perf_reader_streams(reader); stream++)
		KSYM_TRY(read_stream(reader, stream, &readings));
	sum_over_cpus(&readings);
	KSYM_TRY(find_columns(header, &readings, &columns));
	ksym_vec_for_each(reading, &readings) {
		pid_width = KSYM_MAX(pid_width, digits((uint32_t)reading->pid));
		tid_width = KSYM_MAX(tid_width, digits((uint32_t)reading->tid));
	}

	ksym_buf_printf(out, "# %*s  %*s", pid_width, "PID", tid_width, "TID");
	ksym_vec_for_each(column, &columns) {
		const char *name = header->events.at[column->event]->name;

		ksym_buf_fill(out, ' ', 2 + (size_t)column->width - strnlen(name, UINT8_MAX));
		ksym_buf_put_printable(out, name);
	}
	for (size_t i = 0; i < readings.len;) {
		const struct reading *thread = &readings.at[i];

		ksym_buf_printf(out, "\n  %*d  %*d", pid_width, thread->pid, tid_width,
				thread->tid);
		ksym_vec_for_each(column, &columns) {
			bool has = i < readings.len && !compare_threads(&readings.at[i], thread) &&
				   readings.at[i].event == column->event;

			ksym_buf_printf(out, "  %*" PRIu64, column->width,
					has ? readings.at[i++].value : 0);
		}
	}
	ksym_buf_putc(out, '\n');
	return NULL;
}
