// SPDX-License-Identifier: MIT
/* The Profile message of pprof's profile.proto, compressed with gzip. */
#define ZLIB_CONST
#include <zlib.h>

#include "analysis/function_set.h"
#include "base/escape.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"
#include "perfdata/off_cpu.h"
#include "replay/lines.h"
#include "replay/scheduler.h"
#include "space/reason.h"
#include "table/diff.h"
#include "table/user_files.h"

/* clang-format off */
enum {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION,
	PROFILE_FUNCTION, PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD, PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
	MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_FILE_OFFSET, MAPPING_PATH,
	MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
/* clang-format on */

enum {
	MAPPING_ALIGNMENT = 4096,
	GZIP_WINDOW = 15 + 16,
};

/* Entries of the profile's lists may come in any order, so each is written when it is first met. */
struct writer {
	const struct ksym_export *job;
	const struct ksym_perf_header *header;
	struct ksym_profile *profile;
	/* `out.failed` stands for all failures. */
	struct ksym_buf out, message, part, function, text;

	struct ksym_function_set names;
	struct ksym_strings strings;
	struct ksym_map string_ids, function_ids;
	KSYM_VEC(const struct ksym_frame *) frames; /* those in use */
	uint32_t *location_ids;			    /* by frame */
	uint32_t location_count, mapping_count, cut_location;
	struct ksym_perf_plain_name plain_name;
	KSYM_VEC(uint32_t) events; /* those with samples: each has a column of values */
};

static void writer_free(struct writer *writer)
{
	ksym_profile_free(writer->profile);
	ksym_buf_free(&writer->out);
	ksym_buf_free(&writer->message);
	ksym_buf_free(&writer->part);
	ksym_buf_free(&writer->function);
	ksym_buf_free(&writer->text);
	ksym_function_set_free(&writer->names);
	ksym_strings_free(&writer->strings);
	ksym_map_free(&writer->string_ids);
	ksym_map_free(&writer->function_ids);
	ksym_vec_free(&writer->frames);
	free(writer->location_ids);
	ksym_vec_free(&writer->events);
}

/* Numbers keys from 1 as they come. */
static uint64_t number(struct writer *writer, struct ksym_map *ids, uint64_t key, bool *is_new)
{
	uintptr_t id = (uintptr_t)ksym_map_get(ids, key);

	*is_new = !id;
	if (!id) {
		id = ids->index.count + 1;
		writer->out.failed |= !ksym_map_put(ids, key, (void *)id);
	}
	return id;
}

/* Strings must be valid UTF-8, and pprof prints them on terminals. */
static uint64_t string_id(struct writer *writer, const char *text)
{
	struct ksym_buf *printable = &writer->text;
	const char *kept;
	uint64_t id;
	bool is_new;

	if (!text || !*text)
		return 0;
	printable->len = 0;
	ksym_buf_put_printable(printable, text);
	kept = printable->failed
		       ? NULL
		       : ksym_strings_intern(&writer->strings, printable->data, printable->len);
	writer->out.failed |= !kept;
	id = number(writer, &writer->string_ids, (uintptr_t)kept, &is_new);
	if (is_new)
		ksym_proto_bytes(&writer->out, PROFILE_STRING, printable->data, printable->len);
	return id;
}

/* The system name stays empty: given one, pprof would shorten the name by its own rules. */
static void put_line(struct writer *writer, const char *name, const struct ksym_line *line)
{
	uint64_t name_id = string_id(writer, name);
	uint64_t file_id = string_id(writer, line ? line->path : NULL);
	bool is_new;
	uint64_t id = number(writer, &writer->function_ids, name_id << 32 | file_id, &is_new);

	if (is_new) {
		ksym_proto_number(&writer->function, FUNCTION_ID, id);
		ksym_proto_number(&writer->function, FUNCTION_NAME, name_id);
		ksym_proto_number(&writer->function, FUNCTION_FILE, file_id);
		ksym_proto_nest(&writer->out, PROFILE_FUNCTION, &writer->function);
	}
	ksym_proto_number(&writer->part, LINE_FUNCTION, id);
	ksym_proto_number(&writer->part, LINE_NUMBER, line ? line->line : 0);
	ksym_proto_nest(&writer->message, LOCATION_LINE, &writer->part);
}

/* A caller's address lies inside its call, as pprof expects. */
static uint64_t address_of(const struct ksym_frame *frame)
{
	return frame->address - (frame->is_caller && frame->address);
}

static struct ksym_error *put_location(struct writer *writer, const struct ksym_frame *frame,
				       bool *has_lines)
{
	const struct ksym_lines *lines = &(struct ksym_lines){ 0 };
	const struct ksym_function_chain *chain;

	KSYM_TRY(ksym_function_set_of_frame(&writer->names, frame, &chain));
	if (frame->name)
		KSYM_TRY(ksym_frame_lines(writer->job->replay, frame, &lines));
	*has_lines |= lines->count;

	ksym_proto_number(&writer->message, LOCATION_ID, ++writer->location_count);
	ksym_proto_number(&writer->message, LOCATION_MAPPING, writer->mapping_count);
	ksym_proto_number(&writer->message, LOCATION_ADDRESS, address_of(frame));
	/* Both chains end with the symbol's own function. */
	for (uint32_t level = 0; level < chain->count; level++)
		put_line(writer, writer->names.list.at[chain->ids[level]]->name,
			 lines->count ? &lines->at[lines->count - chain->count + level] : NULL);
	ksym_proto_nest(&writer->out, PROFILE_LOCATION, &writer->message);
	return NULL;
}

static int compare_mappings(const struct ksym_frame *a, const struct ksym_frame *b)
{
	const struct ksym_image *x = a->location.image, *y = b->location.image;
	int order = KSYM_COMPARE(a->mode, b->mode);

	if (order || x == y)
		return order;
	order = KSYM_COMPARE(x->kind, y->kind) ?: strcmp(x->path, y->path);
	return order ?: memcmp(&x->build_id, &y->build_id, sizeof(x->build_id));
}

static int compare_frames(const void *left, const void *right)
{
	const struct ksym_frame *a = *(struct ksym_frame *const *)left;
	const struct ksym_frame *b = *(struct ksym_frame *const *)right;
	int order = compare_mappings(a, b) ?: KSYM_COMPARE(address_of(a), address_of(b));

	order = order ?: KSYM_COMPARE(a->answer.reason, b->answer.reason);
	return order || !a->name ? order : strcmp(a->name, b->name);
}

/* One image's frames. A user file is mapped at its own offsets, as if no process had moved it. */
static struct ksym_error *put_mapping(struct writer *writer, const struct ksym_image *image,
				      const struct ksym_frame *const *frames, size_t count)
{
	uint64_t start = count ? address_of(frames[0]) & ~(uint64_t)(MAPPING_ALIGNMENT - 1) : 0;
	uint64_t last = (count ? address_of(frames[count - 1]) : 0) | (MAPPING_ALIGNMENT - 1);
	struct ksym_buf *message = &writer->message;
	bool has_lines = false;

	writer->mapping_count++;
	for (size_t i = 0; i < count; i++) {
		if (!i || compare_frames(&frames[i - 1], &frames[i]))
			KSYM_TRY(put_location(writer, frames[i], &has_lines));
		writer->location_ids[frames[i]->id] = writer->location_count;
	}

	ksym_proto_number(message, MAPPING_ID, writer->mapping_count);
	ksym_proto_number(message, MAPPING_START, image->kind == KSYM_IMAGE_USER ? 0 : start);
	ksym_proto_number(message, MAPPING_LIMIT, ksym_add_saturated(last, 1));
	ksym_proto_number(message, MAPPING_PATH, string_id(writer, image->path));
	ksym_proto_number(message, MAPPING_BUILD_ID,
			  string_id(writer, ksym_build_id_format(&image->build_id).hex));
	/* Even without names: else a reader would look for some, unchecked, in its own files. */
	ksym_proto_number(message, MAPPING_HAS_FUNCTIONS, true);
	ksym_proto_number(message, MAPPING_HAS_FILES, has_lines);
	ksym_proto_number(message, MAPPING_HAS_LINES, has_lines);
	ksym_proto_number(message, MAPPING_HAS_INLINES, has_lines && writer->names.inlines);
	ksym_proto_nest(&writer->out, PROFILE_MAPPING, message);
	return NULL;
}

static struct ksym_error *list_frames(struct writer *writer)
{
	writer->location_ids = calloc(writer->profile->frame_count + 1, sizeof(uint32_t));
	KSYM_TRY_ALLOC(writer->location_ids);
	ksym_vec_for_each(stack, &writer->profile->stacks) {
		uint32_t depth;
		const struct ksym_frame *const *frames = ksym_stack_frames(*stack, &depth);

		for (uint32_t i = 0; i < depth; i++) {
			if (!writer->location_ids[frames[i]->id])
				KSYM_TRY_ALLOC(ksym_vec_push(&writer->frames, frames[i]));
			writer->location_ids[frames[i]->id] = UINT32_MAX;
		}
	}
	ksym_vec_sort(&writer->frames, compare_frames);
	return ksym_frames_load_lines(writer->job->replay, writer->frames.at, writer->frames.len);
}

/* Writes either the mappings of `program`, which may be NULL, or all others. */
static struct ksym_error *put_mappings(struct writer *writer, const struct ksym_image *program,
				       bool of_program)
{
	for (size_t first = 0, end; first < writer->frames.len; first = end) {
		const struct ksym_frame *const *frames = writer->frames.at;
		const struct ksym_image *image = frames[first]->location.image;

		for (end = first + 1; end < writer->frames.len; end++) {
			if (compare_mappings(frames[first], frames[end]))
				break;
		}
		if (of_program == (program && ksym_streq(image->dso, program->dso)))
			KSYM_TRY(put_mapping(writer, image, frames + first, end - first));
	}
	return NULL;
}

/* pprof takes the first mapping for the main program, so it gets one even without a frame. */
static struct ksym_error *put_code(struct writer *writer)
{
	KSYM_AUTO(ksym_user_files_free) struct ksym_user_files files = { 0 };
	const struct ksym_image *program;

	KSYM_TRY(list_frames(writer));
	KSYM_TRY(ksym_user_files_count(&files, writer->profile));
	program = files.main ? files.main->image : NULL;
	KSYM_TRY(put_mappings(writer, program, true));
	if (program && !writer->mapping_count)
		KSYM_TRY(put_mapping(writer, program, NULL, 0));
	return put_mappings(writer, program, false);
}

static uint32_t cut_location(struct writer *writer)
{
	if (!writer->cut_location) {
		writer->cut_location = ++writer->location_count;
		ksym_proto_number(&writer->message, LOCATION_ID, writer->cut_location);
		put_line(writer, KSYM_CUT_MARK, NULL);
		ksym_proto_nest(&writer->out, PROFILE_LOCATION, &writer->message);
	}
	return writer->cut_location;
}

static void put_label(struct writer *writer, const char *key, const char *text)
{
	if (!*text)
		return;
	ksym_proto_number(&writer->part, LABEL_KEY, string_id(writer, key));
	ksym_proto_number(&writer->part, LABEL_TEXT, string_id(writer, text));
	ksym_proto_nest(&writer->message, SAMPLE_LABEL, &writer->part);
}

/* As text, because stores index no numeric labels. */
static void put_id_label(struct writer *writer, const char *key, int32_t id)
{
	char text[sizeof("2147483647")];

	if (id >= 0) {
		snprintf(text, sizeof(text), "%d", id);
		put_label(writer, key, text);
	}
}

static const char *event_name(struct writer *writer, uint32_t event)
{
	return ksym_export_event_name(&writer->job->filter, writer->header,
				      writer->header->events.at[event], &writer->plain_name);
}

static void put_sample(struct writer *writer, const struct ksym_stack *stack)
{
	uint32_t cut = stack->cut ? cut_location(writer) : 0, depth;
	const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);

	for (uint32_t i = 0; i < depth; i++)
		ksym_proto_varint(&writer->part, writer->location_ids[frames[i]->id]);
	if (cut)
		ksym_proto_varint(&writer->part, cut);
	ksym_proto_nest(&writer->message, SAMPLE_LOCATIONS, &writer->part);

	ksym_proto_varint(&writer->part, stack->samples);
	ksym_vec_for_each(event, &writer->events)
		ksym_proto_varint(&writer->part, *event == stack->event ? stack->period : 0);
	ksym_proto_nest(&writer->message, SAMPLE_VALUES, &writer->part);

	put_label(writer, "event", event_name(writer, stack->event));
	put_label(writer, "comm", stack->comm);
	put_id_label(writer, "pid", stack->pid);
	put_id_label(writer, "tid", stack->tid);
	if (stack->wait_state)
		put_label(writer, "state", ksym_wait_state_names[stack->wait_state]);
	if (frames[0]->answer.reason)
		put_label(writer, "unnamed", ksym_reason_name(frames[0]->answer.reason));
	ksym_proto_nest(&writer->out, PROFILE_SAMPLE, &writer->message);
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct ksym_stack *a = *(struct ksym_stack *const *)left;
	const struct ksym_stack *b = *(struct ksym_stack *const *)right;
	const uint32_t *ids = ((const struct writer *)context)->location_ids;
	uint32_t depth_a, depth_b;
	const struct ksym_frame *const *of_a = ksym_stack_frames(a, &depth_a);
	const struct ksym_frame *const *of_b = ksym_stack_frames(b, &depth_b);
	int order = KSYM_COMPARE(a->event, b->event) ?: KSYM_COMPARE(a->pid, b->pid);

	order = order ?: KSYM_COMPARE(a->tid, b->tid);
	order = order || a->comm == b->comm ? order : strcmp(a->comm, b->comm);
	order = order ?: KSYM_COMPARE(a->cut, b->cut);
	while (!order && depth_a && depth_b) {
		uint32_t x = ids[of_a[--depth_a]->id], y = ids[of_b[--depth_b]->id];

		order = KSYM_COMPARE(x, y);
	}
	order = order ?: KSYM_COMPARE(depth_a, depth_b);
	order = order ?: KSYM_COMPARE(a->samples, b->samples);
	return order ?: KSYM_COMPARE(a->period, b->period);
}

static uint64_t put_type(struct writer *writer, unsigned int field, const char *name,
			 const char *unit)
{
	uint64_t id = string_id(writer, name);

	ksym_proto_number(&writer->message, TYPE_NAME, id);
	ksym_proto_number(&writer->message, TYPE_UNIT, string_id(writer, unit));
	ksym_proto_nest(&writer->out, field, &writer->message);
	return id;
}

/* Stores know a CPU profile by the type "cpu", which only one event can have. */
static uint64_t put_event_type(struct writer *writer, unsigned int field, size_t column)
{
	const struct ksym_perf_event *event = writer->header->events.at[writer->events.at[column]];
	bool is_time = ksym_counts_time(&event->attr);

	return put_type(writer, field,
			is_time && !column ? "cpu" : event_name(writer, event->index),
			is_time || ksym_event_times_waits(event) ? "nanoseconds" : "count");
}

static struct ksym_error *put_types(struct writer *writer)
{
	struct ksym_count total;

	put_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	for (uint32_t event = 0; event < writer->profile->totals.len; event++) {
		if (!writer->profile->totals.at[event].samples)
			continue;
		KSYM_TRY_ALLOC(ksym_vec_push(&writer->events, event));
		put_event_type(writer, PROFILE_SAMPLE_TYPE, writer->events.len - 1);
	}
	if (!writer->events.len)
		return NULL;

	total = writer->profile->totals.at[writer->events.at[0]];
	ksym_proto_number(&writer->out, PROFILE_DEFAULT_TYPE,
			  put_event_type(writer, PROFILE_PERIOD_TYPE, 0));
	ksym_proto_number(&writer->out, PROFILE_PERIOD, total.period / total.samples);
	return NULL;
}

static void put_times(struct writer *writer)
{
	uint64_t first = writer->header->first_sample_time, last = writer->header->last_sample_time;

	ksym_proto_number(&writer->out, PROFILE_TIME, ksym_wall_time(writer->header, first, last));
	ksym_proto_number(&writer->out, PROFILE_DURATION, last > first ? last - first : 0);
}

static struct ksym_error *write_packed(const struct ksym_text_sink *sink,
				       const struct ksym_buf *plain)
{
	KSYM_AUTO(deflateEnd) z_stream stream = { 0 };
	char piece[KSYM_TEXT_PIECE];
	size_t taken = 0;

	KSYM_TRY_ALLOC(!plain->failed && deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED,
						      GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) == Z_OK);
	for (int status = Z_OK; status != Z_STREAM_END;) {
		size_t offered = KSYM_MIN(plain->len - taken, sizeof(piece));

		stream.next_in = (const Bytef *)plain->data + taken;
		stream.avail_in = (uInt)offered;
		stream.next_out = (Bytef *)piece;
		stream.avail_out = sizeof(piece);
		status = deflate(&stream, offered ? Z_NO_FLUSH : Z_FINISH);
		taken += offered - stream.avail_in;
		KSYM_TRY(sink->emit(sink->context, piece, sizeof(piece) - stream.avail_out));
	}
	return NULL;
}

struct ksym_error *ksym_export_pprof(const struct ksym_export *job)
{
	KSYM_AUTO(writer_free) struct writer writer = { job, ksym_replay_header(job->replay) };

	writer.names.inlines = job->filter.inlines;
	ksym_function_set_use(&writer.names, job->replay);
	KSYM_TRY(ksym_export_filter_collect(&job->filter, job->replay,
					    KSYM_BY_COMM | KSYM_BY_PID | KSYM_BY_TID,
					    &writer.profile));
	KSYM_TRY(ksym_function_set_label(&writer.names, &job->replay, 1));

	ksym_proto_bytes(&writer.out, PROFILE_STRING, "", 0);
	KSYM_TRY(put_types(&writer));
	put_times(&writer);
	KSYM_TRY(put_code(&writer));

	if (writer.profile->stacks.len)
		qsort_r(writer.profile->stacks.at, writer.profile->stacks.len,
			sizeof(writer.profile->stacks.at[0]), compare_stacks, &writer);
	ksym_vec_for_each(stack, &writer.profile->stacks)
		put_sample(&writer, *stack);
	return write_packed(&job->sink, &writer.out);
}
