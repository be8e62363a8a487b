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
	MOST_GUESSES_PER_JOB = 128,	/* at a time */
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
	summary->switches = summary->marks.len = 0;
	summary->earliest = summary->earliest_switch = UINT64_MAX;
	summary->latest_switch = 0;
	summary->latest = summary->latest_real = 0;
	memset(summary->has_cpumode, 0, sizeof(summary->has_cpumode));
}

/* A tracepoint's raw data would pass for a record, but for its id in the place of `misc`. */
static inline bool is_plausible(const struct ksym_perf_record *record)
{
	return record->type && record->type < TYPE_BOUND && !(record->misc & UNUSED_MISC_BITS) &&
	       record->size % ALIGNMENT == 0 && ksym_stream_can_map(record->type);
}

/* Large samples differ little in size, so each tells roughly where the next ones start. */
static inline void fetch_ahead(const struct ksym_perf_record *record)
{
	if (record->size < KSYM_PERF_LARGE_RECORD)
		return;
	for (size_t ahead = 2; ahead <= RECORDS_AHEAD; ahead++)
		ksym_prefetch(record->data, ahead * record->size, 128);
}

static inline bool is_timestamp(uint64_t time)
{
	return time - 1 < KSYM_FIRST_TIME_OF_TOTAL - 1;
}

/* One pass over a chunk. */
struct walk {
	const struct ksym_perf_prescanner *prescanner;
	const struct ksym_stream *stream;
	struct ksym_perf_chunk_summary *summary;
	bool is_guess;
	bool only_counts; /* no sample is marked or kept, and no byte is swapped */
};

static struct walk start_walk(const struct ksym_perf_prescanner *prescanner,
			      struct ksym_perf_chunk_summary *summary, bool is_guess)
{
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	struct walk walk = { prescanner, stream, summary, is_guess,
			     !stream->copies_stacks && !stream->header->swap };

	ksym_vec_for_each(event, &stream->header->events)
		walk.only_counts &= (*event)->attr.type != PERF_TYPE_TRACEPOINT ||
				    !prescanner->wants_tracepoint(*event);
	return walk;
}

static inline void add_switch(struct ksym_perf_chunk_summary *summary, uint64_t time)
{
	summary->switches++;
	summary->earliest_switch = KSYM_MIN(summary->earliest_switch, time);
	summary->latest_switch = KSYM_MAX(summary->latest_switch, time);
}

/* False when memory is short. */
static KSYM_NOINLINE bool add_record(const struct walk *walk, const uint8_t *data, size_t place)
{
	const struct ksym_perf_header *header = walk->stream->header;
	const struct ksym_perf_event_finder finder =
		ksym_perf_event_finder_of(header, header->swap);
	const struct ksym_perf_record record = ksym_perf_record_at(data, header->swap);
	struct ksym_perf_chunk_summary *summary = walk->summary;
	const struct ksym_perf_event *event = ksym_perf_switch_event(&finder, &record);
	uint64_t time;

	if (record.type == PERF_RECORD_SAMPLE) {
		event = ksym_perf_sample_peek(header, &record, &time);
		fetch_ahead(&record);
		summary->samples++;
		summary->has_cpumode[record.misc & PERF_RECORD_MISC_CPUMODE_MASK] = true;
		if (time && time != UINT64_MAX) {
			summary->earliest = KSYM_MIN(summary->earliest, time);
			summary->latest = KSYM_MAX(summary->latest, time);
		}
		if (is_timestamp(time))
			summary->latest_real = KSYM_MAX(summary->latest_real, time);
		if (walk->stream->copies_stacks && summary->samples <= MOST_MARKS_PER_CHUNK &&
		    !ksym_vec_push(&summary->marks,
				   (struct ksym_perf_mark){ time, (uint32_t)place }))
			return false;
		if (!event || event->attr.type != PERF_TYPE_TRACEPOINT ||
		    !walk->prescanner->wants_tracepoint(event))
			return true;
	} else if (event && (time = ksym_perf_switch_time(event, &record, header->swap))) {
		/* There may be as many switches as samples, and only their times are needed. */
		add_switch(summary, time);
		return true;
	}
	ksym_buf_put(&summary->kept, record.data, record.size);
	return !summary->kept.failed && ksym_vec_push(&summary->places, (uint32_t)place);
}

/*
 * With `only_counts`: as add_record(), for a run of plausible samples and switches with times, of
 * which most files consist. Their headers start below `starts`. Returns the end of the run.
 */
static KSYM_NOINLINE const uint8_t *add_run(const struct walk *walk, const uint8_t *at,
					    const uint8_t *starts, const uint8_t *end)
{
	const struct ksym_perf_event_finder finder =
		ksym_perf_event_finder_of(walk->stream->header, false);
	struct ksym_perf_chunk_summary *summary = walk->summary;
	uint64_t earliest = summary->earliest, latest = summary->latest_real, time;
	size_t samples = summary->samples;

	while (at < starts) {
		const struct ksym_perf_record record = ksym_perf_record_at(at, false);
		const struct ksym_perf_event *event;

		if (unlikely(record.size > end - at || record.size % ALIGNMENT ||
			     record.misc & UNUSED_MISC_BITS))
			break;
		if (likely(record.type == PERF_RECORD_SAMPLE)) {
			event = ksym_perf_sample_event(&finder, &record);
			time = event ? ksym_perf_field(at, event->layout.time, false) : 0;
			if (unlikely(!is_timestamp(time)))
				break;
			samples++;
			summary->has_cpumode[record.misc & PERF_RECORD_MISC_CPUMODE_MASK] = true;
			earliest = KSYM_MIN(earliest, time);
			latest = KSYM_MAX(latest, time);
		} else if ((event = ksym_perf_switch_event(&finder, &record)) &&
			   (time = ksym_perf_switch_time(event, &record, false))) {
			add_switch(summary, time);
		} else {
			break;
		}
		at += record.size;
	}
	summary->samples = samples;
	summary->earliest = earliest;
	summary->latest_real = latest;
	summary->latest = KSYM_MAX(summary->latest, latest);
	return at;
}

/* Adds the records that start below `starts`, while they are whole and, in a guess, plausible. */
static struct ksym_error *add_records(const struct walk *walk, struct ksym_bytes bytes,
				      size_t starts)
{
	const uint8_t *at = bytes.data, *end, *last;

	if (bytes.size < KSYM_PERF_RECORD_HEADER_SIZE)
		return NULL;
	end = at + bytes.size;
	last = at + KSYM_MIN(starts, bytes.size - KSYM_PERF_RECORD_HEADER_SIZE + 1);
	while ((at = walk->only_counts ? add_run(walk, at, last, end) : at) < last) {
		const struct ksym_perf_record record =
			ksym_perf_record_at(at, walk->stream->header->swap);

		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE || record.size > end - at ||
		    (walk->is_guess && !is_plausible(&record)))
			break;
		KSYM_TRY_ALLOC(
			add_record(walk, at, walk->summary->size + (size_t)(at - bytes.data)));
		at += record.size;
	}
	walk->summary->size += (size_t)(at - bytes.data);
	return NULL;
}

static struct ksym_error *read_summary(struct ksym_perf_prescanner *prescanner,
				       struct ksym_perf_chunk_summary *summary)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct ksym_stream *stream =
		ksym_perf_reader_stream(prescanner->reader, prescanner->stream);
	uint64_t offset = stream->input.offset;
	struct walk walk;

	KSYM_TRY(ksym_perf_reader_next(prescanner->reader, prescanner->stream, &chunk));
	start_summary(summary);
	walk = start_walk(prescanner, summary, false);
	KSYM_TRY(add_records(&walk, (struct ksym_bytes){ chunk.data, chunk.size }, chunk.size));
	if (summary->size < chunk.size)
		return ksym_error_new("%s: changed while it was being read",
				      ksym_perf_reader_name(prescanner->reader));
	if (stream->unpacker.zstd || !chunk.size)
		ksym_unpacked_cache_add(&stream->unpacked,
					ksym_perf_reader_streams(prescanner->reader), offset,
					&chunk);
	return NULL;
}

/* Whether the view holds the whole record at `offset`. */
static bool holds_record(const struct ksym_file_view *view, uint64_t offset, bool swap)
{
	const uint8_t *data = view_at(view, offset, KSYM_PERF_RECORD_HEADER_SIZE);

	return data && view_at(view, offset, ksym_perf_record_at(data, swap).size);
}

/* Summarizes the records from `start` on, as long as they look like records. */
static struct ksym_error *try_start(const struct walk *walk,
				    const struct ksym_stream_window *window, size_t start,
				    struct ksym_file_view *view)
{
	uint64_t end = window->offset + window->size;
	bool swap = walk->stream->header->swap;

	start_summary(walk->summary);
	for (size_t at = start, before = SIZE_MAX; at < window->starts && at != before;
	     before = at, at = start + walk->summary->size) {
		uint64_t offset = window->offset + at;
		struct ksym_bytes bytes;

		if (!holds_record(view, offset, swap))
			KSYM_TRY_ALLOC(view_slide(view, walk->stream->input.fd, offset, end));
		bytes.data = view->bytes + (offset - view->offset);
		bytes.size = (size_t)(KSYM_MIN(view->offset + view->size, end) - offset);
		KSYM_TRY(add_records(walk, bytes, window->starts - at));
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
	const struct walk walk = start_walk(prescanner, &summary, true);
	struct ksym_stream_window window;
	unsigned int tries = 0;

	if (has_kept_enough(prescanner) || !ksym_stream_find_window(stream, index, &window))
		return NULL;
	if (stream->copies_stacks)
		view_map(view, stream, &window);
	for (size_t start = (stream->input.offset - window.offset) % ALIGNMENT;
	     start < KSYM_MIN(window.starts, (size_t)UINT16_MAX) && tries < MOST_TRIES;
	     start += ALIGNMENT) {
		KSYM_TRY(try_start(&walk, &window, start, view));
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
		KSYM_MIN(4 * prescanner->chunks, (size_t)MOST_GUESSES_PER_JOB) * prescanner->jobs;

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
