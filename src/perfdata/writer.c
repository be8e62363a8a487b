// SPDX-License-Identifier: MIT
#include "perfdata/writer.h"

#include <zstd.h>

#include "base/file.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "perfdata/piece.h"

enum {
	/* This much always fits one record, even if it does not shrink. */
	PACK_STEP = 60 << 10,
	/* perf unpacks each record into a buffer of the size that the header gives. */
	UNPACK_BUFFER_SIZE = 256 << 10,
	COMPRESSION_ZSTD = 1,
	LARGEST_BODY = KSYM_PERF_MAX_RECORD_SIZE / 8 * 8 - KSYM_PERF_RECORD_HEADER_SIZE,
};

struct ksym_perf_writer {
	const struct ksym_perf_header *header;
	struct ksym_perf_writer_options options;
	char *name;
	ZSTD_CCtx *zstd;
	struct ksym_buf pending;
	struct ksym_perf_written written;
	uint64_t attrs_offset, data_offset;
	size_t build_ids_sent; /* into a pipe */
	bool broken;
};

/* All the feature sections, back to back. */
struct features {
	struct ksym_buf bytes;
	struct feature {
		uint32_t number;
		size_t start, size;
	} list[KSYM_PERF_FEATURE_COUNT];
	size_t count;
};

static void free_features(struct features *features)
{
	ksym_buf_free(&features->bytes);
}

static bool put_compression(const struct ksym_perf_writer *writer, struct ksym_buf *out)
{
	const struct ksym_perf_written *sizes = &writer->written;
	uint64_t ratio = sizes->packed ? (sizes->plain + sizes->packed / 2) / sizes->packed : 0;
	const uint32_t fields[] = { 0, COMPRESSION_ZSTD, writer->options.zstd_level, ratio,
				    UNPACK_BUFFER_SIZE };

	for (size_t i = 0; writer->zstd && i < ARRAY_SIZE(fields); i++)
		ksym_put_u32(out, fields[i], writer->header->swap);
	return writer->zstd;
}

static struct ksym_error *encode_features(const struct ksym_perf_writer *writer,
					  struct features *out)
{
	KSYM_TRY_ALLOC(ksym_buf_reserve(&out->bytes, 1));
	for (uint32_t number = 0; number < KSYM_PERF_FEATURE_COUNT; number++) {
		size_t start = out->bytes.len;

		if (number == KSYM_PERF_FEATURE_COMPRESSED
			    ? put_compression(writer, &out->bytes)
			    : ksym_perf_feature_encode(writer->header, number, &out->bytes))
			out->list[out->count++] =
				(struct feature){ number, start, out->bytes.len - start };
	}
	KSYM_TRY_ALLOC(!out->bytes.failed);
	return NULL;
}

struct ksym_error *ksym_perf_writer_put_plain(struct ksym_perf_writer *writer, const void *records,
					      size_t size)
{
	/* Part of a record may be in the file, and nothing that follows it could be found. */
	if (writer->broken)
		return ksym_error_coded(EIO, "%s: left unfinished after a failed write",
					writer->name);
	writer->broken = true;
	KSYM_TRY(ksym_write_all(writer->options.fd, writer->name, records, size));
	writer->broken = false;
	writer->written.total += size;
	return NULL;
}

static struct ksym_error *write_pending(struct ksym_perf_writer *writer)
{
	size_t size = writer->pending.len;

	KSYM_TRY_ALLOC(!writer->pending.failed);
	writer->pending.len = 0;
	return ksym_perf_writer_put_plain(writer, writer->pending.data, size);
}

static void put_record_header(struct ksym_buf *out, uint32_t type, size_t body_size, bool swap)
{
	ksym_put_u32(out, type, swap);
	ksym_put_u16(out, 0, swap);
	ksym_put_u16(out, KSYM_PERF_RECORD_HEADER_SIZE + body_size, swap);
}

static struct ksym_error *pack_record(struct ksym_perf_writer *writer, const void *bytes,
				      size_t size)
{
	struct ksym_buf *out = &writer->pending;
	ZSTD_inBuffer plain = { bytes, size, 0 };
	ZSTD_outBuffer packed = { .size = LARGEST_BODY };
	size_t left;

	KSYM_TRY_ALLOC(ksym_buf_reserve(out, KSYM_PERF_MAX_RECORD_SIZE));
	packed.dst = out->data + out->len + KSYM_PERF_RECORD_HEADER_SIZE;
	left = ZSTD_compressStream2(writer->zstd, &packed, &plain, ZSTD_e_flush);
	if (left) {
		writer->broken = true;
		return ksym_error_new("%s: cannot compress: %s", writer->name,
				      ZSTD_getErrorName(left));
	}

	/* This type has no padding: every byte of its body is part of the stream. */
	put_record_header(out, KSYM_PERF_RECORD_COMPRESSED, packed.pos, writer->header->swap);
	out->len += packed.pos;
	writer->written.plain += size;
	writer->written.packed += packed.pos;
	return NULL;
}

struct ksym_error *ksym_perf_writer_put(struct ksym_perf_writer *writer, const void *records,
					size_t size)
{
	if (!writer->zstd)
		return ksym_perf_writer_put_plain(writer, records, size);
	for (size_t done = 0; done < size; done += PACK_STEP)
		KSYM_TRY(pack_record(writer, (const char *)records + done,
				     KSYM_MIN(size - done, (size_t)PACK_STEP)));
	return write_pending(writer);
}

struct ksym_error *ksym_perf_writer_end_round(struct ksym_perf_writer *writer)
{
	ksym_perf_marker_encode(KSYM_PERF_RECORD_FINISHED_ROUND, writer->header->swap,
				&writer->pending);
	return write_pending(writer);
}

static bool fits_record(const struct feature *feature)
{
	return feature->size <= LARGEST_BODY - sizeof(uint64_t);
}

/* In a pipe these two have records of their own. */
static bool is_feature_record(const struct feature *feature)
{
	return feature->number != KSYM_PERF_FEATURE_TRACING_DATA &&
	       feature->number != KSYM_PERF_FEATURE_BUILD_ID;
}

/* Old files have empty sections, which perf refuses in a pipe. Two are empty by design. */
static bool is_empty_section(const struct feature *feature)
{
	return !feature->size && feature->number != KSYM_PERF_FEATURE_BRANCH_STACK &&
	       feature->number != KSYM_PERF_FEATURE_STAT;
}

/* For a file, all features, in case it is never finished; for a pipe, those that fit no record. */
static struct ksym_error *put_spare_features(struct ksym_perf_writer *writer,
					     const struct features *features)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf spare = { 0 };
	struct ksym_piece piece = { KSYM_PIECE_FEATURES, -1 };

	for (size_t i = 0; i < features->count; i++) {
		const struct feature *feature = &features->list[i];

		if (writer->options.is_pipe &&
		    (!is_feature_record(feature) || fits_record(feature)))
			continue;
		ksym_put_u32(&spare, feature->number, writer->header->swap);
		ksym_put_u32(&spare, feature->size, writer->header->swap);
		ksym_buf_put(&spare, features->bytes.data + feature->start, feature->size);
	}
	KSYM_TRY_ALLOC(!spare.failed);
	piece.bytes = (struct ksym_bytes){ (uint8_t *)spare.data, spare.len };
	if (spare.len)
		ksym_piece_encode(&piece, writer->header->swap, &writer->pending);
	return NULL;
}

static void put_feature_record(struct ksym_buf *out, uint32_t number, const char *bytes,
			       size_t size, bool swap)
{
	/* perf tells this one's version by its size, and would take padding for more fields. */
	size_t padded = number == KSYM_PERF_FEATURE_CPU_TOPOLOGY ? size : ksym_align_up(size, 8);

	put_record_header(out, KSYM_PERF_RECORD_FEATURE, sizeof(uint64_t) + padded, swap);
	ksym_put_u64(out, number, swap);
	ksym_buf_put(out, bytes, size);
	ksym_buf_fill(out, 0, padded - size);
}

static void put_tracing_data(struct ksym_buf *out, struct ksym_bytes data, bool swap)
{
	size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_TRACING_DATA, 0, swap);
	size_t padded = ksym_align_up(data.size, 8);

	ksym_put_u32(out, padded, swap);
	ksym_perf_record_end(out, start, swap);
	ksym_buf_put(out, data.data, data.size);
	ksym_buf_fill(out, 0, padded - data.size);
}

static void put_new_build_ids(struct ksym_perf_writer *writer)
{
	const struct ksym_perf_header *header = writer->header;

	while (writer->build_ids_sent < header->build_ids.len)
		ksym_perf_build_id_encode(header->build_ids.at[writer->build_ids_sent++],
					  header->swap, &writer->pending);
}

static void put_pipe_start(struct ksym_perf_writer *writer, const struct features *features)
{
	const struct ksym_perf_header *header = writer->header;
	size_t attr_size = ksym_perf_stored_attr_size(header);
	uint32_t end_mark = KSYM_PERF_FEATURE_FIRST_UNKNOWN;
	struct ksym_buf *out = &writer->pending;

	ksym_put_u64(out, KSYM_PERF_MAGIC, header->swap);
	ksym_put_u64(out, KSYM_PERF_PIPE_HEADER_SIZE, header->swap);
	ksym_vec_for_each(event, &header->events) {
		size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_ATTR, 0, header->swap);

		ksym_perf_attr_encode(*event, attr_size, header->swap, out);
		ksym_perf_ids_encode(*event, (LARGEST_BODY - attr_size) / 8, header->swap, out);
		ksym_perf_record_end(out, start, header->swap);
	}

	for (size_t i = 0; i < features->count; i++) {
		const struct feature *feature = &features->list[i];

		if (is_feature_record(feature) && fits_record(feature) &&
		    !is_empty_section(feature))
			put_feature_record(out, feature->number,
					   features->bytes.data + feature->start, feature->size,
					   header->swap);
		end_mark = KSYM_MAX(end_mark, feature->number + 1);
	}
	put_feature_record(out, end_mark, NULL, 0, header->swap);
	if (header->tracing_data.size)
		put_tracing_data(out, header->tracing_data, header->swap);
	put_new_build_ids(writer);
	ksym_piece_encode(&(struct ksym_piece){ KSYM_PIECE_PIPE_START, -1 }, header->swap, out);
}

static void put_section(struct ksym_buf *out, uint64_t offset, uint64_t size, bool swap)
{
	ksym_put_u64(out, offset, swap);
	ksym_put_u64(out, size, swap);
}

static void put_file_header(struct ksym_perf_writer *writer, const struct features *features,
			    uint64_t data_size)
{
	uint64_t bits[KSYM_PERF_FEATURE_COUNT / 64] = { 0 };
	struct ksym_buf *out = &writer->pending;
	bool swap = writer->header->swap;

	ksym_put_u64(out, KSYM_PERF_MAGIC, swap);
	ksym_put_u64(out, KSYM_PERF_FILE_HEADER_SIZE, swap);
	ksym_put_u64(out, ksym_perf_stored_attr_size(writer->header) + KSYM_PERF_SECTION_SIZE,
		     swap);
	put_section(out, writer->attrs_offset, writer->data_offset - writer->attrs_offset, swap);
	put_section(out, writer->data_offset, data_size, swap);
	put_section(out, 0, 0, swap); /* the retired table of event types */

	for (size_t i = 0; i < features->count; i++)
		bits[features->list[i].number / 64] |= UINT64_C(1) << features->list[i].number % 64;
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		ksym_put_u64(out, bits[i], swap);
}

/* The header with no data size yet, then all the ids, then the attributes that point to them. */
static void put_file_start(struct ksym_perf_writer *writer, const struct features *features)
{
	const struct ksym_perf_header *header = writer->header;
	size_t attr_size = ksym_perf_stored_attr_size(header);
	uint64_t ids_offset = KSYM_PERF_FILE_HEADER_SIZE;

	writer->attrs_offset = ids_offset;
	ksym_vec_for_each(event, &header->events)
		writer->attrs_offset += 8 * (*event)->ids.len;
	writer->data_offset =
		writer->attrs_offset + header->events.len * (attr_size + KSYM_PERF_SECTION_SIZE);

	put_file_header(writer, features, 0);
	ksym_vec_for_each(event, &header->events)
		ksym_perf_ids_encode(*event, SIZE_MAX, header->swap, &writer->pending);
	ksym_vec_for_each(event, &header->events) {
		ksym_perf_attr_encode(*event, attr_size, header->swap, &writer->pending);
		put_section(&writer->pending, ids_offset, 8 * (*event)->ids.len, header->swap);
		ids_offset += 8 * (*event)->ids.len;
	}
}

struct ksym_error *ksym_perf_writer_new(const struct ksym_perf_header *header,
					const struct ksym_perf_writer_options *options,
					struct ksym_perf_writer **out)
{
	KSYM_AUTO(ksym_perf_writer_freep)
	struct ksym_perf_writer *writer = calloc(1, sizeof(*writer));
	KSYM_AUTO(free_features) struct features features = { 0 };

	KSYM_TRY_ALLOC(writer);
	writer->header = header;
	writer->options = *options;
	writer->name = strdup(options->name);
	KSYM_TRY_ALLOC(writer->name);
	if (options->zstd_level) {
		writer->zstd = ZSTD_createCCtx();
		KSYM_TRY_ALLOC(writer->zstd);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, options->zstd_level);
	}

	KSYM_TRY(encode_features(writer, &features));
	if (options->is_pipe)
		put_pipe_start(writer, &features);
	else
		put_file_start(writer, &features);
	KSYM_TRY(put_spare_features(writer, &features));
	KSYM_TRY(write_pending(writer));
	*out = KSYM_TAKE(writer);
	return NULL;
}

/* The header goes first: with the data's size known, features that are cut short do no harm. */
static struct ksym_error *finish_file(struct ksym_perf_writer *writer)
{
	KSYM_AUTO(free_features) struct features features = { 0 };
	struct ksym_buf *out = &writer->pending;
	uint64_t first_section;

	KSYM_TRY(encode_features(writer, &features));
	put_file_header(writer, &features, writer->written.total - writer->data_offset);
	KSYM_TRY_ALLOC(!out->failed);
	if (pwrite(writer->options.fd, out->data, out->len, 0) != (ssize_t)out->len)
		return ksym_error_os(errno, "%s", writer->name);
	out->len = 0;

	first_section = writer->written.total + features.count * KSYM_PERF_SECTION_SIZE;
	for (size_t i = 0; i < features.count; i++)
		put_section(out, first_section + features.list[i].start, features.list[i].size,
			    writer->header->swap);
	ksym_buf_put(out, features.bytes.data, features.bytes.len);
	return write_pending(writer);
}

struct ksym_error *ksym_perf_writer_finish(struct ksym_perf_writer *writer)
{
	if (writer->options.is_pipe) {
		put_new_build_ids(writer);
		ksym_piece_encode(&(struct ksym_piece){ KSYM_PIECE_PIPE_END, -1 },
				  writer->header->swap, &writer->pending);
	}
	KSYM_TRY(write_pending(writer));
	return writer->options.is_pipe ? NULL : finish_file(writer);
}

struct ksym_perf_written ksym_perf_writer_written(const struct ksym_perf_writer *writer)
{
	return writer->written;
}

void ksym_perf_writer_free(struct ksym_perf_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	ksym_buf_free(&writer->pending);
	free(writer->name);
	free(writer);
}
