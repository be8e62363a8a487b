// SPDX-License-Identifier: MIT
#include "perfdata/simpleperf.h"

#include "perfdata/stream.h"

enum {
	RECORD_KERNEL_SYMBOL = KSYM_SIMPLEPERF_FIRST_RECORD + 1,
	RECORD_DSO,
	RECORD_SYMBOL,
	RECORD_SPLIT,
	RECORD_SPLIT_END,
	RECORD_EVENT_ID,
	RECORD_TRACING_DATA = KSYM_SIMPLEPERF_FIRST_RECORD + 9,
};

enum {
	FEATURE_FILE = KSYM_SIMPLEPERF_FIRST_FEATURE,
	FEATURE_META_INFO,
	FEATURE_FILE2 = KSYM_SIMPLEPERF_FIRST_FEATURE + 4,
	FEATURE_INIT_MAP = KSYM_SIMPLEPERF_FIRST_FEATURE + 6,
};

static struct ksym_error *keep_bytes(struct ksym_perf_header *header, struct ksym_cursor bytes,
				     const char **out)
{
	char *copy;

	KSYM_TRY(ksym_perf_header_check_room(header, bytes.left));
	KSYM_TRY_ALLOC(copy = ksym_arena_alloc(&header->arena, bytes.left + 1));
	if (bytes.left)
		memcpy(copy, bytes.at, bytes.left);
	*out = copy;
	return NULL;
}

static struct ksym_error *keep_string(struct ksym_perf_header *header, struct ksym_cursor *in,
				      const char **out)
{
	const char *text = ksym_cursor_string(in);

	return keep_bytes(header, ksym_cursor_make(text, strlen(text), false), out);
}

static struct ksym_error *add_file(struct ksym_perf_header *header,
				   struct ksym_simpleperf_file **out)
{
	struct ksym_simpleperf_file file = { "", .offset = KSYM_SIMPLEPERF_NO_OFFSET };

	if (header->simpleperf.files.len == KSYM_SIMPLEPERF_MAX_FILES)
		return ksym_error_coded(EFBIG, "it has symbols of more files than the limit of %d",
					KSYM_SIMPLEPERF_MAX_FILES);
	*out = ksym_arena_copy(&header->arena, &file, sizeof(file));
	KSYM_TRY_ALLOC(*out && ksym_vec_push(&header->simpleperf.files, *out));
	return NULL;
}

static struct ksym_error *add_symbol(struct ksym_perf_header *header,
				     struct ksym_simpleperf_file *file,
				     struct ksym_simpleperf_symbol symbol)
{
	if (header->simpleperf.symbol_count++ >= KSYM_SIMPLEPERF_MAX_SYMBOLS)
		return ksym_error_coded(EFBIG, "it has more symbols than the limit of %d",
					KSYM_SIMPLEPERF_MAX_SYMBOLS);
	KSYM_TRY_ALLOC(!*symbol.name || ksym_vec_push(&file->symbols, symbol));
	return NULL;
}

/* The `file` feature. Its strings stay in the header's copy of the section. */
static struct ksym_error *take_file(struct ksym_perf_header *header, struct ksym_cursor *in,
				    struct ksym_simpleperf_file *file)
{
	file->path = ksym_cursor_string(in);
	file->type = ksym_cursor_u32(in);
	file->min_vaddr = ksym_cursor_u64(in);
	for (uint32_t count = ksym_cursor_u32(in); count && !in->failed; count--) {
		struct ksym_simpleperf_symbol symbol = { .address = ksym_cursor_u64(in) };

		symbol.size = ksym_cursor_u32(in);
		symbol.name = ksym_cursor_string(in);
		KSYM_TRY(add_symbol(header, file, symbol));
	}
	if (in->left && (file->type == KSYM_SIMPLEPERF_ELF || file->type == KSYM_SIMPLEPERF_MODULE))
		file->offset = ksym_cursor_u64(in);
	return NULL;
}

/* One field of a protobuf message. A varint sets `value`; a string or a message sets `bytes`. */
struct protobuf_field {
	uint64_t number, value;
	struct ksym_cursor bytes;
};

static bool next_field(struct ksym_cursor *in, struct protobuf_field *out)
{
	enum {
		VARINT = 0,
		FIXED64 = 1,
		LENGTH_DELIMITED = 2,
		FIXED32 = 5
	};
	uint64_t tag;

	if (!in->left || in->failed)
		return false;
	tag = ksym_cursor_uleb128(in);
	*out = (struct protobuf_field){ tag >> 3 };
	if ((tag & 7) == VARINT)
		out->value = ksym_cursor_uleb128(in);
	else if ((tag & 7) == LENGTH_DELIMITED)
		out->bytes = ksym_cursor_split(in, ksym_cursor_uleb128(in));
	else
		ksym_cursor_take(in, (tag & 7) == FIXED64   ? 8
				     : (tag & 7) == FIXED32 ? 4
							    : UINT64_MAX);
	return !in->failed;
}

static struct ksym_error *take_symbol2(struct ksym_perf_header *header, struct ksym_cursor *in,
				       struct ksym_simpleperf_file *file)
{
	enum {
		VADDR = 1,
		LEN,
		NAME
	};
	struct ksym_simpleperf_symbol symbol = { "" };

	for (struct protobuf_field field; next_field(in, &field);) {
		if (field.number == VADDR)
			symbol.address = field.value;
		else if (field.number == LEN)
			symbol.size = (uint32_t)field.value;
		else if (field.number == NAME)
			KSYM_TRY(keep_bytes(header, field.bytes, &symbol.name));
	}
	return add_symbol(header, file, symbol);
}

/* The `file2` feature: the same as `file`, as a protobuf message. A field that is 0 is left out. */
static struct ksym_error *take_file2(struct ksym_perf_header *header, struct ksym_cursor *in,
				     struct ksym_simpleperf_file *file)
{
	enum {
		PATH = 1,
		TYPE,
		MIN_VADDR,
		SYMBOL,
		ELF_FILE = 6,
		KERNEL_MODULE
	};

	for (struct protobuf_field field; next_field(in, &field);) {
		if (field.number == PATH) {
			KSYM_TRY(keep_bytes(header, field.bytes, &file->path));
		} else if (field.number == TYPE) {
			file->type = (uint32_t)field.value;
		} else if (field.number == MIN_VADDR) {
			file->min_vaddr = field.value;
		} else if (field.number == SYMBOL) {
			KSYM_TRY(take_symbol2(header, &field.bytes, file));
		} else if (field.number == ELF_FILE || field.number == KERNEL_MODULE) {
			file->offset = 0;
			for (struct protobuf_field inner; next_field(&field.bytes, &inner);)
				file->offset = inner.number == 1 ? inner.value : file->offset;
		}
		in->failed |= field.bytes.failed;
	}
	return NULL;
}

/* Each file is its size in 32 bits, then its entry. A damaged one is left without symbols. */
static struct ksym_error *take_files(struct ksym_perf_header *header, struct ksym_cursor *in,
				     bool is_protobuf)
{
	while (in->left && !in->failed) {
		struct ksym_cursor entry = ksym_cursor_split(in, ksym_cursor_u32(in));
		struct ksym_simpleperf_file *file = NULL;

		KSYM_TRY(add_file(header, &file));
		KSYM_TRY(is_protobuf ? take_file2(header, &entry, file)
				     : take_file(header, &entry, file));
		if (entry.failed || in->failed) {
			header->simpleperf.is_damaged = true;
			file->symbols.len = 0;
		}
	}
	return NULL;
}

/* Each line is "NAME,TYPE,CONFIG", in the order of the events. */
static struct ksym_error *take_event_names(struct ksym_perf_header *header, const char *lines)
{
	ksym_vec_for_each(event, &header->events) {
		const struct perf_event_attr *attr = &(*event)->attr;
		size_t len = strcspn(lines, "\n"), name_len = strcspn(lines, ",\n");
		char name[256], numbers[64];

		snprintf(name, sizeof(name), "%.*s", (int)KSYM_MIN(name_len, sizeof(name)), lines);
		snprintf(numbers, sizeof(numbers), ",%u,%llu", attr->type,
			 (unsigned long long)attr->config);
		/* A generic event keeps perf's name, which has its modifiers. */
		if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_SOFTWARE &&
		    len - name_len == strlen(numbers) &&
		    ksym_starts_with(lines + name_len, numbers))
			KSYM_TRY(ksym_perf_header_name_event(header, *event, name));
		lines += len + (lines[len] == '\n');
	}
	return NULL;
}

static struct ksym_error *take_meta_info(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	while (in->left && !in->failed) {
		const char *key = ksym_cursor_string(in), *value = ksym_cursor_string(in);

		if (ksym_streq(key, "event_type_info"))
			return take_event_names(header, value);
	}
	return NULL;
}

static struct ksym_error *add_initial_record(struct ksym_perf_header *header,
					     const struct ksym_perf_record *record)
{
	struct ksym_buf *records = &header->simpleperf.initial_records;

	if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2 &&
	    record->type != PERF_RECORD_COMM)
		return NULL;
	KSYM_TRY(ksym_perf_header_check_room(header, records->len + record->size));
	ksym_buf_put(records, record->data, record->size);
	KSYM_TRY_ALLOC(!records->failed);
	return NULL;
}

/* The `init_map` feature: the maps of running processes, as plain or compressed records. */
static struct ksym_error *take_initial_records(struct ksym_perf_header *header,
					       struct ksym_cursor *in)
{
	KSYM_AUTO(ksym_unpacker_free) struct ksym_unpacker unpacker = { 0 };

	while (in->left >= KSYM_PERF_RECORD_HEADER_SIZE) {
		struct ksym_perf_record record = ksym_perf_record_at(in->at, in->swap);

		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		    !ksym_cursor_take(in, record.size))
			break;
		if (record.type == KSYM_PERF_RECORD_COMPRESSED)
			KSYM_TRY(ksym_unpacker_feed(&unpacker, &record, in->swap));
		else
			KSYM_TRY(add_initial_record(header, &record));
		while (unpacker.has_more) {
			KSYM_TRY(ksym_unpacker_next(&unpacker, in->swap, &record));
			KSYM_TRY(add_initial_record(header, &record));
		}
	}
	header->simpleperf.is_damaged |= in->left || in->failed || unpacker.damaged;
	return NULL;
}

struct ksym_error *ksym_simpleperf_add_feature(struct ksym_perf_header *header,
					       unsigned int feature)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, feature);

	switch (feature) {
	case FEATURE_FILE:
	case FEATURE_FILE2:
		header->simpleperf.is_recorder = true;
		return take_files(header, &in, feature == FEATURE_FILE2);
	case FEATURE_META_INFO:
		header->simpleperf.is_recorder = true;
		return take_meta_info(header, &in);
	case FEATURE_INIT_MAP:
		return take_initial_records(header, &in);
	default:
		return NULL;
	}
}

/* Before there was the `file` feature, DSO and SYMBOL records carried the same. */
static struct ksym_error *take_dso_record(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	struct ksym_simpleperf_file *file = NULL;
	uint64_t id;

	KSYM_TRY(add_file(header, &file));
	file->type = (uint32_t)ksym_cursor_u64(in);
	id = ksym_cursor_u64(in);
	file->min_vaddr = ksym_cursor_u64(in);
	KSYM_TRY(keep_string(header, in, &file->path));
	KSYM_TRY_ALLOC(ksym_map_put(&header->simpleperf.files_by_id, id, file));
	return NULL;
}

static struct ksym_error *take_symbol_record(struct ksym_perf_header *header,
					     struct ksym_cursor *in)
{
	struct ksym_simpleperf_symbol symbol = { .address = ksym_cursor_u64(in) };
	uint64_t size = ksym_cursor_u64(in);
	struct ksym_simpleperf_file *file =
		ksym_map_get(&header->simpleperf.files_by_id, ksym_cursor_u64(in));

	symbol.size = (uint32_t)KSYM_MIN(size, (uint64_t)UINT32_MAX);
	KSYM_TRY(keep_string(header, in, &symbol.name));
	in->failed |= !file;
	return in->failed ? NULL : add_symbol(header, file, symbol);
}

/* The ids of events that were opened later, for a new thread or CPU. */
static struct ksym_error *take_event_ids(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	for (uint64_t count = ksym_cursor_u64(in); count && !in->failed; count--) {
		uint64_t index = ksym_cursor_u64(in);
		struct ksym_bytes id = { ksym_cursor_take(in, 8), 8 };

		if (id.data && index < header->events.len)
			KSYM_TRY(ksym_perf_header_add_ids(header, header->events.at[index], id));
	}
	return NULL;
}

static struct ksym_error *take_kallsyms(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	struct ksym_cursor text = ksym_cursor_split(in, ksym_cursor_u32(in));
	const char *copy = NULL;

	if (in->failed || header->simpleperf.kallsyms.size)
		return NULL;
	KSYM_TRY(keep_bytes(header, text, &copy));
	header->simpleperf.kallsyms = (struct ksym_bytes){ (const uint8_t *)copy, text.left };
	return NULL;
}

static struct ksym_error *take_tracing_data(struct ksym_perf_header *header, struct ksym_cursor *in)
{
	struct ksym_cursor data = ksym_cursor_split(in, ksym_cursor_u32(in));

	return in->failed ? NULL
			  : ksym_perf_header_add_feature(header, KSYM_PERF_FEATURE_TRACING_DATA,
							 (struct ksym_bytes){ data.at, data.left });
}

static struct ksym_error *take_record(struct ksym_perf_header *header, uint32_t type,
				      struct ksym_cursor in)
{
	if (type == RECORD_KERNEL_SYMBOL)
		KSYM_TRY(take_kallsyms(header, &in));
	else if (type == RECORD_DSO)
		KSYM_TRY(take_dso_record(header, &in));
	else if (type == RECORD_SYMBOL)
		KSYM_TRY(take_symbol_record(header, &in));
	else if (type == RECORD_EVENT_ID)
		KSYM_TRY(take_event_ids(header, &in));
	else if (type == RECORD_TRACING_DATA || type == KSYM_PERF_RECORD_TRACING_DATA)
		KSYM_TRY(take_tracing_data(header, &in));
	else
		return NULL;
	header->simpleperf.is_recorder = true;
	header->simpleperf.is_damaged |= in.failed;
	return NULL;
}

/* The joined record's own size has 32 bits, and is not needed: the parts end where it does. */
static struct ksym_error *take_joined(struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf joined = header->simpleperf.split;
	struct ksym_cursor in = ksym_cursor_make(joined.data, joined.len, header->swap);
	uint32_t type = ksym_cursor_u32(&in);

	header->simpleperf.split = (struct ksym_buf){ 0 };
	ksym_cursor_u32(&in);
	return take_record(header, type, in);
}

struct ksym_error *ksym_simpleperf_add_record(struct ksym_perf_header *header,
					      const struct ksym_perf_record *record)
{
	struct ksym_cursor in = ksym_perf_record_body(record, header->swap);
	struct ksym_buf *split = &header->simpleperf.split;

	if (record->type == RECORD_SPLIT_END)
		return take_joined(header);
	if (record->type != RECORD_SPLIT)
		return take_record(header, record->type, in);

	if (split->len + in.left > KSYM_SIMPLEPERF_MAX_JOINED_SIZE)
		return ksym_error_coded(EFBIG, "a split record is larger than the limit of %d MiB",
					KSYM_SIMPLEPERF_MAX_JOINED_SIZE >> 20);
	ksym_buf_put(split, in.at, in.left);
	KSYM_TRY_ALLOC(!split->failed);
	return NULL;
}

bool ksym_simpleperf_holds_tracing_data(const struct ksym_perf_record *record, bool swap)
{
	struct ksym_cursor in = ksym_perf_record_body(record, swap);

	/* perf's record has only the size, and padding to 8 bytes. */
	return record->type == KSYM_PERF_RECORD_TRACING_DATA && in.left > 8 &&
	       ksym_cursor_u32(&in) <= record->size;
}

void ksym_simpleperf_free(struct ksym_simpleperf *simpleperf)
{
	ksym_vec_for_each(file, &simpleperf->files)
		ksym_vec_free(&(*file)->symbols);
	ksym_vec_free(&simpleperf->files);
	ksym_map_free(&simpleperf->files_by_id);
	ksym_buf_free(&simpleperf->initial_records);
	ksym_buf_free(&simpleperf->split);
}
