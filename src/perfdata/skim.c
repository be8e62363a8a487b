// SPDX-License-Identifier: MIT
#include "perfdata/skim.h"

#include "base/parallel.h"
#include "perfdata/glance.h"
#include "perfdata/stream.h"

enum {
	ALIGNMENT = 8,		      /* of the records that the kernel and perf write */
	TYPE_BOUND = 128,	      /* well above every record type */
	MOST_TRIES = 16,	      /* so that no chunk takes more than a few walks */
	MOST_GUESSES_A_JOB = 16,      /* at a time */
	KEPT_BYTES_A_JOB = 512 << 10, /* past which no further guess is begun */
	MOST_MARKS_A_CHUNK = 2048,
	RECORDS_AHEAD = 5,
};

static void digest_free(struct ksym_perf_digest *digest)
{
	ksym_buf_free(&digest->kept);
	ksym_vec_free(&digest->places);
	ksym_vec_free(&digest->marks);
}

static void drop_guesses(struct ksym_perf_skimmer *skimmer)
{
	ksym_vec_for_each(digest, &skimmer->guessed)
		digest_free(digest);
	skimmer->guessed.len = skimmer->next_guess = 0;
	skimmer->kept_bytes = 0;
}

void ksym_perf_skimmer_free(struct ksym_perf_skimmer *skimmer)
{
	drop_guesses(skimmer);
	ksym_vec_free(&skimmer->guessed);
	ksym_vec_for_each(pane, &skimmer->panes)
		ksym_pane_free(pane);
	ksym_vec_free(&skimmer->panes);
	digest_free(&skimmer->certain);
}

static void start_digest(struct ksym_perf_digest *digest)
{
	digest->size = digest->samples = digest->kept.len = digest->places.len = 0;
	digest->marks.len = 0;
	digest->earliest = UINT64_MAX;
	digest->latest = digest->cpumodes = 0;
}

/* False when memory is short. */
static inline bool add_record(const struct ksym_perf_skimmer *skimmer,
			      const struct ksym_stream *stream,
			      const struct ksym_perf_record *record,
			      struct ksym_perf_digest *digest)
{
	size_t place = digest->size;

	digest->size += record->size;
	if (likely(record->type == PERF_RECORD_SAMPLE)) {
		uint64_t time;
		const struct ksym_perf_event *event =
			ksym_perf_sample_peek(stream->header, record, &time);

		digest->samples++;
		digest->cpumodes |= 1u << (record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
		if (likely(time && time != UINT64_MAX)) {
			digest->earliest = KSYM_MIN(digest->earliest, time);
			digest->latest = KSYM_MAX(digest->latest, time);
		}
		if (stream->copies_stacks && digest->samples <= MOST_MARKS_A_CHUNK &&
		    !ksym_vec_push(&digest->marks,
				   (struct ksym_perf_mark){ time, (uint32_t)place }))
			return false;
		if (!event || event->attr.type != PERF_TYPE_TRACEPOINT ||
		    !skimmer->wants_tracepoint(event))
			return true;
	}
	ksym_buf_put(&digest->kept, record->data, record->size);
	return !digest->kept.failed && ksym_vec_push(&digest->places, (uint32_t)place);
}

static struct ksym_error *read_digest(struct ksym_perf_skimmer *skimmer,
				      struct ksym_perf_digest *digest)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(skimmer->reader, skimmer->stream);

	KSYM_TRY(ksym_perf_reader_next(skimmer->reader, skimmer->stream, &chunk));
	start_digest(digest);
	while (digest->size < chunk.size) {
		struct ksym_perf_record record =
			ksym_perf_record_at(chunk.data + digest->size, stream->header->swap);

		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		    record.size > chunk.size - digest->size)
			return ksym_error_new("%s: changed while it was being read",
					      ksym_perf_reader_name(skimmer->reader));
		KSYM_TRY_ALLOC(add_record(skimmer, stream, &record, digest));
	}
	return NULL;
}

static inline bool is_plausible(const struct ksym_perf_record *record, size_t room)
{
	return record->type && record->type < TYPE_BOUND && record->size &&
	       record->size % ALIGNMENT == 0 && record->size <= room &&
	       ksym_stream_can_map(record->type);
}

static inline bool find_record(const struct ksym_pane *pane, uint64_t offset, bool swap,
			       struct ksym_perf_record *out)
{
	const uint8_t *data = ksym_pane_at(pane, offset, KSYM_PERF_RECORD_HEADER_SIZE);

	if (!data)
		return false;
	*out = ksym_perf_record_at(data, swap);
	return ksym_pane_at(pane, offset, out->size);
}

/* Large samples differ little in size, so each tells roughly where the next ones start. */
static inline void fetch_ahead(const struct ksym_perf_record *record)
{
	if (record->size < KSYM_PERF_LARGE_RECORD)
		return;
	for (size_t ahead = 2; ahead <= RECORDS_AHEAD; ahead++)
		ksym_prefetch(record->data, ahead * record->size, 128);
}

/* Digests the records from `start` on, as long as they look like records. */
static struct ksym_error *try_start(const struct ksym_perf_skimmer *skimmer,
				    const struct ksym_stream_window *window, size_t start,
				    struct ksym_pane *pane, struct ksym_perf_digest *digest)
{
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(skimmer->reader, skimmer->stream);
	const struct ksym_perf_header *header = stream->header;

	start_digest(digest);
	for (size_t at = start; at < window->starts; at = start + digest->size) {
		uint64_t offset = window->offset + at;
		struct ksym_perf_record record;

		if (unlikely(!find_record(pane, offset, header->swap, &record))) {
			KSYM_TRY_ALLOC(ksym_pane_slide(pane, stream->input.fd, offset,
						       window->offset + window->size));
			if (!find_record(pane, offset, header->swap, &record))
				break;
		}
		if (!is_plausible(&record, window->size - at))
			break;
		fetch_ahead(&record);
		KSYM_TRY_ALLOC(add_record(skimmer, stream, &record, digest));
	}
	return NULL;
}

static bool has_kept_enough(const struct ksym_perf_skimmer *skimmer)
{
	return skimmer->kept_bytes >= (size_t)KEPT_BYTES_A_JOB * skimmer->jobs;
}

/* Leaves the digest empty if no start leads to the window's end. */
static struct ksym_error *guess_chunk(void *context, unsigned int worker, size_t index)
{
	struct ksym_perf_skimmer *skimmer = context;
	const struct ksym_stream *stream =
		ksym_perf_reader_stream(skimmer->reader, skimmer->stream);
	KSYM_AUTO(digest_free) struct ksym_perf_digest digest = { 0 };
	struct ksym_pane *pane = &skimmer->panes.at[worker];
	struct ksym_stream_window window;
	unsigned int tries = 0;

	if (has_kept_enough(skimmer) || !ksym_stream_find_window(stream, index, &window))
		return NULL;
	if (stream->copies_stacks)
		ksym_pane_map(pane, stream, &window);
	for (size_t start = (stream->input.offset - window.offset) % ALIGNMENT;
	     start < KSYM_MIN(window.starts, (size_t)UINT16_MAX) && tries < MOST_TRIES;
	     start += ALIGNMENT) {
		KSYM_TRY(try_start(skimmer, &window, start, pane, &digest));
		tries += digest.size != 0;
		if (start + digest.size >= window.starts) {
			digest.offset = window.offset + start;
			skimmer->kept_bytes += digest.kept.len;
			skimmer->guessed.at[index] = digest;
			digest = (struct ksym_perf_digest){ 0 };
			break;
		}
	}
	return NULL;
}

static struct ksym_error *guess_more(struct ksym_perf_skimmer *skimmer,
				     const struct ksym_stream *stream)
{
	/* It starts with none and then more, so that the kernel's records are seen early. */
	size_t count = KSYM_MIN(skimmer->chunks, (size_t)MOST_GUESSES_A_JOB) * skimmer->jobs;

	drop_guesses(skimmer);
	count = KSYM_MIN(count, ksym_stream_windows_left(stream));
	/*
	 * A recording made for a pipe may describe its events at any point. And later walks map
	 * what was guessed, so the file must have shown that it can be mapped.
	 */
	if (stream->header->is_pipe || !stream->spans.len)
		count = 0;
	while (skimmer->guessed.len < count)
		KSYM_TRY_ALLOC(ksym_vec_push(&skimmer->guessed, (struct ksym_perf_digest){ 0 }));
	while (skimmer->panes.len < skimmer->jobs)
		KSYM_TRY_ALLOC(ksym_vec_push(&skimmer->panes, (struct ksym_pane){ 0 }));
	KSYM_TRY(ksym_parallel_for(skimmer->jobs, count, guess_chunk, skimmer));

	/* Those that were never begun get their turn next time. */
	while (has_kept_enough(skimmer) && !ksym_vec_last(&skimmer->guessed)->size)
		skimmer->guessed.len--;
	return NULL;
}

static struct ksym_error *adopt(struct ksym_stream *stream, const struct ksym_perf_digest *digest)
{
	const uint8_t *kept = (const uint8_t *)digest->kept.data;

	ksym_vec_for_each(place, &digest->places) {
		struct ksym_perf_record record = ksym_perf_record_at(kept, stream->header->swap);

		KSYM_TRY(ksym_stream_describe(stream, &record,
					      digest->offset + *place + record.size));
		kept += record.size;
	}
	return ksym_stream_pass_span(stream, digest->size);
}

struct ksym_error *ksym_perf_skim(struct ksym_perf_skimmer *skimmer,
				  const struct ksym_perf_digest **out)
{
	struct ksym_stream *stream = ksym_perf_reader_stream(skimmer->reader, skimmer->stream);
	const struct ksym_perf_digest *guess = NULL;

	if (skimmer->next_guess == skimmer->guessed.len)
		KSYM_TRY(guess_more(skimmer, stream));
	if (skimmer->next_guess < skimmer->guessed.len)
		guess = &skimmer->guessed.at[skimmer->next_guess++];
	skimmer->chunks++;

	if (guess && guess->size && guess->offset == stream->input.offset &&
	    ksym_stream_windows_left(stream)) {
		struct ksym_error *err = adopt(stream, guess);

		skimmer->chunks_guessed++;
		*out = guess;
		return err ? ksym_error_wrap(err, "%s", stream->name) : NULL;
	}
	*out = &skimmer->certain;
	return read_digest(skimmer, &skimmer->certain);
}
