// SPDX-License-Identifier: MIT
#include "inject/edits.h"

#include "perfdata/encode.h"
#include "perfdata/sample_inline.h"
#include "perfdata/writer.h"

enum {
	WRITE_SIZE = 1 << 20
};

void ksym_edits_free(struct ksym_edits *edits)
{
	ksym_perf_header_free(&edits->header);
	ksym_buf_free(&edits->records);
	ksym_vec_free(&edits->insertions);
	ksym_map_free(&edits->dropped_events);
	ksym_vec_free(&edits->rewriters);
}

struct ksym_error *ksym_edits_insert(struct ksym_edits *edits, uint64_t time, size_t start)
{
	struct ksym_insertion insertion = { time, start, edits->records.len - start };

	KSYM_TRY_ALLOC(!edits->records.failed && ksym_vec_push(&edits->insertions, insertion));
	return NULL;
}

struct ksym_error *ksym_edits_add_piece(struct ksym_edits *edits, uint64_t time,
					const struct ksym_piece *piece)
{
	size_t start = edits->records.len;

	ksym_piece_encode(piece, edits->header.swap, &edits->records);
	return ksym_edits_insert(edits, time, start);
}

struct ksym_error *ksym_edits_add_record(struct ksym_edits *edits,
					 const struct ksym_perf_sideband *record)
{
	size_t start = edits->records.len;

	ksym_perf_sideband_encode(&edits->header, record, &edits->records);
	return ksym_edits_insert(edits, record->time, start);
}

struct ksym_error *ksym_edits_add_rewriter(struct ksym_edits *edits, ksym_rewrite_fn *rewrite,
					   const void *context)
{
	KSYM_TRY_ALLOC(
		ksym_vec_push(&edits->rewriters, (struct ksym_rewriter){ rewrite, context }));
	return NULL;
}

static struct ksym_error *each_in_stream(struct ksym_perf_reader *reader, size_t stream,
					 ksym_record_fn *visit, void *context)
{
	bool swap = ksym_perf_reader_header(reader)->swap;

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };

		KSYM_TRY(ksym_perf_reader_next(reader, stream, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; at < chunk.size;) {
			struct ksym_perf_record record = ksym_perf_record_at(chunk.data + at, swap);

			at += record.size;
			KSYM_TRY(visit(
				context, &record,
				(struct ksym_bytes){ chunk.data + at,
						     at == chunk.size ? chunk.aux_size : 0 }));
		}
	}
}

struct ksym_error *ksym_each_record(struct ksym_perf_reader *reader, ksym_record_fn *visit,
				    void *context)
{
	KSYM_TRY(ksym_perf_reader_rewind(reader));
	for (size_t stream = 0; stream < ksym_perf_reader_streams(reader); stream++)
		KSYM_TRY(each_in_stream(reader, stream, visit, context));
	return ksym_perf_reader_rewind(reader);
}

struct copy {
	struct ksym_edits *edits;
	const struct ksym_perf_header *source;
	struct ksym_perf_writer *writer;
	bool joins_streams;

	struct ksym_buf pending, rewritten[2];
	size_t inserted;
	struct ksym_buf aux_index; /* the offset and size of each AUXTRACE record */
};

static void free_copy(struct copy *copy)
{
	ksym_perf_writer_free(copy->writer);
	ksym_buf_free(&copy->pending);
	ksym_buf_free(&copy->rewritten[0]);
	ksym_buf_free(&copy->rewritten[1]);
	ksym_buf_free(&copy->aux_index);
}

static struct ksym_error *flush(struct copy *copy)
{
	size_t size = copy->pending.len;

	KSYM_TRY_ALLOC(!copy->pending.failed);
	copy->pending.len = 0;
	return ksym_perf_writer_put_plain(copy->writer, copy->pending.data, size);
}

/* Inserting in time order preserves the ordering that FINISHED_ROUND records guarantee. */
static void insert_up_to(struct copy *copy, uint64_t time)
{
	const struct ksym_edits *edits = copy->edits;

	for (; copy->inserted < edits->insertions.len; copy->inserted++) {
		const struct ksym_insertion *next = &edits->insertions.at[copy->inserted];

		if (next->time > time)
			break;
		ksym_buf_put(&copy->pending, edits->records.data + next->start, next->size);
	}
}

static bool keeps_user_type(const struct copy *copy, const struct ksym_perf_record *record)
{
	if (record->type == KSYM_PERF_RECORD_EVENT_TYPE)
		return !ksym_piece_is_framing(ksym_piece_kind_of(record, copy->source->swap));
	/* Rounds order the records of one stream only. */
	if (record->type == KSYM_PERF_RECORD_FINISHED_ROUND)
		return !copy->joins_streams;
	return !ksym_perf_writer_makes(record->type);
}

/* `*time` stays as it is for a record that has none. */
static bool keeps(const struct copy *copy, const struct ksym_perf_record *record, uint64_t *time)
{
	const struct ksym_edits *edits = copy->edits;
	struct ksym_perf_sideband decoded;

	if (record->type >= KSYM_PERF_RECORD_FIRST_USER_TYPE)
		return keeps_user_type(copy, record);
	if (record->type == PERF_RECORD_SAMPLE) {
		const struct ksym_perf_event *event =
			ksym_perf_sample_peek(copy->source, record, time);

		return !event || !ksym_map_get(&edits->dropped_events, event->index);
	}
	if (!ksym_perf_sideband_decode(copy->source, record, &decoded))
		return true;
	*time = decoded.time;
	return !edits->drops || !edits->drops(edits->context, &decoded);
}

static struct ksym_error *put_rewritten(struct copy *copy, struct ksym_perf_record record)
{
	for (size_t i = 0; i < copy->edits->rewriters.len; i++) {
		const struct ksym_rewriter *rewriter = &copy->edits->rewriters.at[i];
		struct ksym_buf *out = &copy->rewritten[i % 2];

		out->len = 0;
		rewriter->rewrite(rewriter->context, &record, out);
		KSYM_TRY_ALLOC(!out->failed);
		if (!out->len)
			return NULL;
		record = ksym_perf_record_at((const uint8_t *)out->data, copy->source->swap);
	}
	ksym_buf_put(&copy->pending, record.data, record.size);
	return NULL;
}

static struct ksym_error *copy_record(void *context, const struct ksym_perf_record *record,
				      struct ksym_bytes aux)
{
	struct copy *copy = context;
	uint64_t time = 0;
	bool is_kept = keeps(copy, record, &time);

	if (time != UINT64_MAX && (is_kept || record->type == PERF_RECORD_SAMPLE))
		insert_up_to(copy, time);
	if (!is_kept)
		return NULL;
	if (record->type == KSYM_PERF_RECORD_AUXTRACE) {
		uint64_t offset = ksym_perf_writer_written(copy->writer).total + copy->pending.len;

		ksym_put_u64(&copy->aux_index, offset, copy->source->swap);
		ksym_put_u64(&copy->aux_index, record->size, copy->source->swap);
	}

	KSYM_TRY(put_rewritten(copy, *record));
	if (aux.size || copy->pending.len >= WRITE_SIZE)
		KSYM_TRY(flush(copy));
	return aux.size ? ksym_perf_writer_put_plain(copy->writer, aux.data, aux.size) : NULL;
}

/* perf finds a file's trace data by this index, and the records have moved. */
static struct ksym_error *add_aux_index(struct copy *copy)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf index = { 0 };
	const struct ksym_buf *places = &copy->aux_index;

	if (!places->len && !ksym_perf_has_feature(copy->source, KSYM_PERF_FEATURE_AUXTRACE))
		return NULL;
	ksym_put_u64(&index, places->len / KSYM_PERF_SECTION_SIZE, copy->source->swap);
	ksym_buf_put(&index, places->data, places->len);
	KSYM_TRY_ALLOC(!places->failed && !index.failed);
	return ksym_perf_header_add_feature(
		&copy->edits->header, KSYM_PERF_FEATURE_AUXTRACE,
		(struct ksym_bytes){ (uint8_t *)index.data, index.len });
}

static int compare_insertions(const void *left, const void *right)
{
	const struct ksym_insertion *a = left, *b = right;

	return KSYM_COMPARE(a->time, b->time) ?: KSYM_COMPARE(a->start, b->start);
}

struct ksym_error *ksym_edits_apply(struct ksym_edits *edits, struct ksym_perf_reader *reader,
				    const struct ksym_outfile *output)
{
	const struct ksym_perf_writer_options options = { output->fd, output->path,
							  .is_pipe = !output->temporary };
	KSYM_AUTO(free_copy) struct copy copy = { edits, ksym_perf_reader_header(reader) };

	copy.joins_streams = ksym_perf_reader_streams(reader) > 1;
	ksym_vec_sort(&edits->insertions, compare_insertions);
	KSYM_TRY(ksym_perf_writer_new(&edits->header, &options, &copy.writer));

	KSYM_TRY(ksym_each_record(reader, copy_record, &copy));
	insert_up_to(&copy, UINT64_MAX);
	KSYM_TRY(flush(&copy));
	KSYM_TRY(add_aux_index(&copy));
	return ksym_perf_writer_finish(copy.writer);
}
