// SPDX-License-Identifier: MIT
#include "perfdata/prescan.h"

#include "base/parallel.h"
#include "perfdata/off_cpu.h"
#include "perfdata/sample_inline.h"
#include "perfdata/stream.h"

enum {
	ALIGNMENT = 8,	  /* of the records that the kernel and perf write */
	TYPE_BOUND = 128, /* well above every record type */
	UNUSED_MISC_BITS = 0x0ff8,
	MOST_TRIES = 16,		/* so that no chunk takes more than a few walks */
	MOST_GUESSES_PER_JOB = 16,	/* at a time */
	KEPT_BYTES_PER_JOB = 512 << 10, /* past which no further guess is begun */
	MOST_MARKS_PER_CHUNK = 2048,
	RECORDS_AHEAD = 5,
	VIEW_SIZE = 128 << 10, /* holds any record, and stays in the processor's cache */
};

/*
 * A view that slides over a file, for a pass that reads record headers and keeps no record. Small
 * records are best copied: a copy streams through memory, and leaves nothing to unmap. Large ones
 * are best mapped, since most of their bytes are then never touched.
 */
struct ksym_file_view {
	const uint8_t *bytes; /* in one of the two below */
	uint64_t offset;
	size_t size;
	uint8_t *copy;
	struct ksym_perf_chunk mapped;
};

/* Reads from `offset` up to `end`; less if the read fails. False when memory is short. */
static bool view_slide(struct ksym_file_view *view, int fd, uint64_t offset, uint64_t end)
{
	ssize_t got;

	if (!view->copy && !(view->copy = malloc(VIEW_SIZE)))
		return false;
	got = pread(fd, view->copy, KSYM_MIN(end - offset, (uint64_t)VIEW_SIZE), (off_t)offset);
	view->bytes = view->copy;
	view->offset = offset;
	view->size = (size_t)KSYM_MAX(got, 0);
	return true;
}

/* Holds the whole window, or nothing if that cannot be mapped. */
static void view_map(struct ksym_file_view *view, const struct ksym_stream *stream,
		     const struct ksym_stream_window *window)
{
	ksym_perf_chunk_release(&view->mapped);
	view->size = ksym_stream_map_window(stream, window, &view->mapped) ? window->size : 0;
	view->bytes = view->mapped.data;
	view->offset = window->offset;
}

/* NULL unless it holds all these bytes. */
static inline const uint8_t *view_at(const struct ksym_file_view *view, uint64_t offset,
				     size_t size)
{
	uint64_t into = offset - view->offset;

	return into <= view->size && size <= view->size - into ? view->bytes + into : NULL;
}

static void summary_free(struct ksym_perf_chunk_summary *summary)
{
	ksym_buf_free(&summary->kept);
	ksym_vec_free(&summary->places);
	ksym_vec_free(&summary->marks);
}

static void drop_guesses(struct ksym_perf_prescanner *prescanner)
{
	ksym_vec_for_each(summary, &prescanner->guessed)
		summary_free(summary);
	prescanner->guessed.len = prescanner->next_guess = 0;
	prescanner->kept_bytes = 0;
}

void ksym_perf_prescanner_free(struct ksym_perf_prescanner *prescanner)
{
	drop_guesses(prescanner);
	ksym_vec_free(&prescanner->guessed);
	ksym_vec_for_each(view, &prescanner->views) {
		ksym_perf_chunk_release(&view->mapped);
		free(view->copy);
	}
	ksym_vec_free(&prescanner->views);
	summary_free(&prescanner->certain);
}

static void start_summary(struct ksym_perf_chunk_summary *summary)
{
	summary->size = summary->samples = summary->kept.len = summary->places.len = 0;
	summary->marks.len = 0;
	summary->earliest = summary->earliest_switch = UINT64_MAX;
	summary->latest_switch = 0;
	summary->latest = summary->latest_real = summary->cpumodes = 0;
}

/* False when memory is short. */
/* There may be as many switches as samples, and the first pass needs only their times. */
static inline bool add_switch(const struct ksym_perf_header *header,
			      const struct ksym_perf_record *record,
			      struct ksym_perf_chunk_summary *summary)
{
	uint64_t time = ksym_perf_switch_time(header, record);

	if (!time)
		return false;
	summary->earliest_switch = KSYM_MIN(summary->earliest_switch, time);
	summary->latest_switch = KSYM_MAX(summary->latest_switch, time);
	return true;
}

static inline bool add_record(const struct ksym_perf_prescanner *prescanner,
			      const struct ksym_stream *stream,
			      const struct ksym_perf_record *record,
			      struct ksym_perf_chunk_summary *summary)
{
	size_t place = summary->size;

	summary->size += record->size;
	if (likely(record->type == PERF_RECORD_SAMPLE)) {
		uint64_t time;
		const struct ksym_perf_event *event =
			ksym_perf_sample_peek(stream->header, record, &time);

		summary->samples++;
		summary->cpumodes |= 1u << (record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
		if (likely(time && time != UINT64_MAX)) {
			summary->earliest = KSYM_MIN(summary->earliest, time);
			summary->latest = KSYM_MAX(summary->latest, time);
			if (likely(!ksym_is_time_of_total(time)))
				summary->latest_real = KSYM_MAX(summary->latest_real, time);
		}
		if (stream->copies_stacks && summary->samples <= MOST_MARKS_PER_CHUNK &&
		    !ksym_vec_push(&summary->marks,
				   (struct ksym_perf_mark){ time, (uint32_t)place }))
			return false;
		if (!event || event->attr.type != PERF_TYPE_TRACEPOINT ||
		    !prescanner->wants_tracepoint(event))
			return true;
	} else if (add_switch(stream->header, record, summary)) {
		return true;
	}
	ksym_buf_put(&summary->kept, record->data, record->size);
	return !summary->kept.failed && ksym_vec_push(&summary->places, (uint32_t)place);
}

static struct ksym_error *read_summary(struct ksym_perf_prescanner *prescanner,
				       struct ksym_perf_chunk_summary *summary)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	uint64_t offset = stream->input.offset;

	KSYM_TRY(ksym_perf_reader_next(prescanner->reader, prescanner->stream, &chunk));
	start_summary(summary);
	while (summary->size < chunk.size) {
		struct ksym_perf_record record =
			ksym_perf_record_at(chunk.data + summary->size, stream->header->swap);

		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		    record.size > chunk.size - summary->size)
			return ksym_error_new("%s: changed while it was being read",
					      ksym_perf_reader_name(prescanner->reader));
		KSYM_TRY_ALLOC(add_record(prescanner, stream, &record, summary));
	}
	if (stream->unpacker.zstd || !chunk.size)
		ksym_unpacked_cache_add(&stream->unpacked,
					ksym_perf_reader_streams(prescanner->reader), offset,
					&chunk);
	return NULL;
}

/* A tracepoint's raw data would pass for a record, but for its id in the place of `misc`. */
static inline bool is_plausible(const struct ksym_perf_record *record, size_t room)
{
	return record->type && record->type < TYPE_BOUND && !(record->misc & UNUSED_MISC_BITS) &&
	       record->size && record->size % ALIGNMENT == 0 && record->size <= room &&
	       ksym_stream_can_map(record->type);
}

static inline bool find_record(const struct ksym_file_view *view, uint64_t offset, bool swap,
			       struct ksym_perf_record *out)
{
	const uint8_t *data = view_at(view, offset, KSYM_PERF_RECORD_HEADER_SIZE);

	if (!data)
		return false;
	*out = ksym_perf_record_at(data, swap);
	return view_at(view, offset, out->size);
}

/* Large samples differ little in size, so each tells roughly where the next ones start. */
static inline void fetch_ahead(const struct ksym_perf_record *record)
{
	if (record->size < KSYM_PERF_LARGE_RECORD)
		return;
	for (size_t ahead = 2; ahead <= RECORDS_AHEAD; ahead++)
		ksym_prefetch(record->data, ahead * record->size, 128);
}

/* Summarizes the records from `start` on, as long as they look like records. */
static struct ksym_error *try_start(const struct ksym_perf_prescanner *prescanner,
				    const struct ksym_stream_window *window, size_t start,
				    struct ksym_file_view *view,
				    struct ksym_perf_chunk_summary *summary)
{
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	const struct ksym_perf_header *header = stream->header;

	start_summary(summary);
	for (size_t at = start; at < window->starts; at = start + summary->size) {
		uint64_t offset = window->offset + at;
		struct ksym_perf_record record;

		if (unlikely(!find_record(view, offset, header->swap, &record))) {
			KSYM_TRY_ALLOC(view_slide(view, stream->input.fd, offset,
						  window->offset + window->size));
			if (!find_record(view, offset, header->swap, &record))
				break;
		}
		if (!is_plausible(&record, window->size - at))
			break;
		fetch_ahead(&record);
		KSYM_TRY_ALLOC(add_record(prescanner, stream, &record, summary));
	}
	return NULL;
}

static bool has_kept_enough(const struct ksym_perf_prescanner *prescanner)
{
	return prescanner->kept_bytes >= (size_t)KEPT_BYTES_PER_JOB * prescanner->jobs;
}

/* Leaves the summary empty if no start leads to the window's end. */
static struct ksym_error *guess_chunk(void *context, unsigned int worker, size_t index)
{
	struct ksym_perf_prescanner *prescanner = context;
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	KSYM_AUTO(summary_free) struct ksym_perf_chunk_summary summary = { 0 };
	struct ksym_file_view *view = &prescanner->views.at[worker];
	struct ksym_stream_window window;
	unsigned int tries = 0;

	if (has_kept_enough(prescanner) || !ksym_stream_find_window(stream, index, &window))
		return NULL;
	if (stream->copies_stacks)
		view_map(view, stream, &window);
	for (size_t start = (stream->input.offset - window.offset) % ALIGNMENT;
	     start < KSYM_MIN(window.starts, (size_t)UINT16_MAX) && tries < MOST_TRIES;
	     start += ALIGNMENT) {
		KSYM_TRY(try_start(prescanner, &window, start, view, &summary));
		tries += summary.size != 0;
		if (start + summary.size >= window.starts) {
			summary.offset = window.offset + start;
			prescanner->kept_bytes += summary.kept.len;
			prescanner->guessed.at[index] = summary;
			summary = (struct ksym_perf_chunk_summary){ 0 };
			break;
		}
	}
	return NULL;
}

static struct ksym_error *guess_more(struct ksym_perf_prescanner *prescanner,
				     const struct ksym_stream *stream)
{
	/*
	 * Few guesses at first, so that the kernel's maps are seen, and its symbols loaded, early.
	 */
	size_t count =
		KSYM_MIN(prescanner->chunks, (size_t)MOST_GUESSES_PER_JOB) * prescanner->jobs;

	prescanner->ids_at_guess = stream->header->id_count;
	drop_guesses(prescanner);
	count = KSYM_MIN(count, ksym_stream_windows_left(stream));
	/*
	 * A recording made for a pipe may describe its events at any point. And later walks map
	 * what was guessed, so the file must have shown that it can be mapped.
	 */
	if (stream->header->is_pipe || !stream->spans.len)
		count = 0;
	while (prescanner->guessed.len < count)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&prescanner->guessed, (struct ksym_perf_chunk_summary){ 0 }));
	while (prescanner->views.len < prescanner->jobs)
		KSYM_TRY_ALLOC(ksym_vec_push(&prescanner->views, (struct ksym_file_view){ 0 }));
	KSYM_TRY(ksym_parallel_for(prescanner->jobs, count, guess_chunk, prescanner));

	/* Drop the guesses that were skipped; the next call makes them. */
	while (has_kept_enough(prescanner) && !ksym_vec_last(&prescanner->guessed)->size)
		prescanner->guessed.len--;
	return NULL;
}

static struct ksym_error *adopt(struct ksym_stream *stream,
				const struct ksym_perf_chunk_summary *summary)
{
	const uint8_t *kept = (const uint8_t *)summary->kept.data;

	ksym_vec_for_each(place, &summary->places) {
		struct ksym_perf_record record = ksym_perf_record_at(kept, stream->header->swap);

		KSYM_TRY(ksym_stream_describe(stream, &record,
					      summary->offset + *place + record.size));
		kept += record.size;
	}
	return ksym_stream_pass_span(stream, summary->size);
}

struct ksym_error *ksym_perf_prescan(struct ksym_perf_prescanner *prescanner,
				     const struct ksym_perf_chunk_summary **out)
{
	struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	const struct ksym_perf_chunk_summary *guess = NULL;

	/* simpleperf adds event ids as it goes. Earlier guesses could not read their samples. */
	if (prescanner->next_guess == prescanner->guessed.len ||
	    prescanner->ids_at_guess != stream->header->id_count)
		KSYM_TRY(guess_more(prescanner, stream));
	if (prescanner->next_guess < prescanner->guessed.len)
		guess = &prescanner->guessed.at[prescanner->next_guess++];
	prescanner->chunks++;

	if (guess && guess->size && guess->offset == stream->input.offset &&
	    ksym_stream_windows_left(stream)) {
		struct ksym_error *err = adopt(stream, guess);

		prescanner->chunks_guessed++;
		*out = guess;
		return err ? ksym_error_wrap(err, "%s", stream->name) : NULL;
	}
	*out = &prescanner->certain;
	return read_summary(prescanner, &prescanner->certain);
}
