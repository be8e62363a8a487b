// SPDX-License-Identifier: MIT
/* The Profile message of pprof's profile.proto, compressed with gzip. */
#include "analysis/stack_functions.h"
#include "base/escape.h"
#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "output/export/export.h"
#include "output/export/gzip.h"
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
	FETCH_AHEAD = 12,
	SLICE_SIZE = 256 << 10, /* of the bytes before the samples */
};

struct thread_labels {
	uint64_t first_stack;
	struct ksym_bytes bytes;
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
	/* Locations come in order of address, so most are in the function of the one before. */
	struct {
		const char *name, *path;
		uint64_t id;
	} last_function;
	struct ksym_stack_parts parts;
	uint32_t *location_ids; /* by frame */
	uint32_t location_count, mapping_count, cut_location;
	struct ksym_perf_plain_name plain_name;
	KSYM_VEC(uint32_t) events; /* those with samples: each has a column of values */

	/* Encoded labels. Those of a thread come once for each run of its stacks in the sorted
	 * list. */
	struct ksym_arena labels;
	KSYM_VEC(struct thread_labels) threads;
	struct ksym_bytes state_labels[KSYM_WAIT_STATES], reason_labels[KSYM_REASON_COUNT];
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
	ksym_stack_parts_free(&writer->parts);
	ksym_arena_free(&writer->labels);
	ksym_vec_free(&writer->threads);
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
static uint64_t function_id(struct writer *writer, const char *name, const char *path)
{
	uint64_t name_id = string_id(writer, name);
	uint64_t file_id = string_id(writer, path);
	bool is_new;
	uint64_t id = number(writer, &writer->function_ids, name_id << 32 | file_id, &is_new);

	if (is_new) {
		ksym_proto_number(&writer->function, FUNCTION_ID, id);
		ksym_proto_number(&writer->function, FUNCTION_NAME, name_id);
		ksym_proto_number(&writer->function, FUNCTION_FILE, file_id);
		ksym_proto_nest(&writer->out, PROFILE_FUNCTION, &writer->function);
	}
	return id;
}

static void put_line(struct writer *writer, const char *name, const struct ksym_line *line)
{
	const char *path = line ? line->path : NULL;
	__auto_type last = &writer->last_function;

	if (name != last->name || path != last->path)
		*last = (typeof(*last)){ name, path, function_id(writer, name, path) };
	ksym_proto_number(&writer->part, LINE_FUNCTION, last->id);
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

/* The end of the items that equal the one at `first`, in a sorted array of pointers. */
static size_t end_of_run(const void *array, size_t first, size_t count,
			 int (*compare)(const void *, const void *))
{
	const void *const *items = array;
	size_t last = first;

	/* Runs are long, and each item that is read costs a cache miss. */
	for (size_t step = 1; step;) {
		if (step < count - last && !compare(items[first], items[last + step])) {
			last += step;
			step *= 2;
		} else {
			step /= 2;
		}
	}
	return last + 1;
}

static int compare_mappings(const void *left, const void *right)
{
	const struct ksym_frame *a = left, *b = right;
	const struct ksym_image *x = a->location.image, *y = b->location.image;
	int order = KSYM_COMPARE(a->mode, b->mode);

	if (order || x == y)
		return order;
	order = KSYM_COMPARE(x->kind, y->kind) ?: strcmp(x->path, y->path);
	return order ?: memcmp(&x->build_id, &y->build_id, sizeof(x->build_id));
}

static int compare_frames(const void *left, const void *right, const void *context KSYM_UNUSED)
{
	const struct ksym_frame *a = left, *b = right;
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
		if (i + FETCH_AHEAD < count)
			ksym_prefetch(frames[i + FETCH_AHEAD], 0, sizeof(**frames));
		if (!i || compare_frames(frames[i - 1], frames[i], NULL))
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
	const struct ksym_frame_list *frames = &writer->parts.frames;
	struct ksym_replay *replay = writer->job->replay;

	writer->location_ids = calloc(writer->profile->frame_count + 1, sizeof(uint32_t));
	KSYM_TRY_ALLOC(writer->location_ids);
	KSYM_TRY(ksym_stack_parts_find(&writer->parts, writer->profile, NULL));
	KSYM_TRY(ksym_parallel_sort(ksym_replay_jobs(replay), frames->at, frames->len,
				    &(struct ksym_sort_order){ compare_frames }));
	return ksym_frames_load_lines(replay, frames->at, frames->len);
}

/* Writes either the mappings of `program`, which may be NULL, or all others. */
static struct ksym_error *put_mappings(struct writer *writer, const struct ksym_image *program,
				       bool of_program)
{
	for (size_t first = 0, end; first < writer->parts.frames.len; first = end) {
		const struct ksym_frame *const *frames = writer->parts.frames.at;
		const struct ksym_image *image = frames[first]->location.image;

		end = end_of_run(frames, first, writer->parts.frames.len, compare_mappings);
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

static void put_cut_location(struct writer *writer)
{
	writer->cut_location = ++writer->location_count;
	ksym_proto_number(&writer->message, LOCATION_ID, writer->cut_location);
	put_line(writer, KSYM_CUT_MARK, NULL);
	ksym_proto_nest(&writer->out, PROFILE_LOCATION, &writer->message);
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

/* Moves the labels that were put into `message`. */
static struct ksym_bytes take_labels(struct writer *writer)
{
	struct ksym_buf *message = &writer->message;
	struct ksym_bytes bytes = { ksym_arena_copy(&writer->labels, ksym_buf_string(message),
						    message->len + 1),
				    message->len };

	writer->out.failed |= !bytes.data || message->failed;
	message->len = 0;
	return bytes;
}

static int compare_threads(const void *left, const void *right)
{
	const struct ksym_stack *a = left, *b = right;
	int order = KSYM_COMPARE(a->event, b->event) ?: KSYM_COMPARE(a->pid, b->pid);

	order = order ?: KSYM_COMPARE(a->tid, b->tid);
	return order || a->comm == b->comm ? order : strcmp(a->comm, b->comm);
}

/* Labels need strings, so they are encoded before the workers start on the sorted stacks. */
static struct ksym_error *encode_labels(struct writer *writer)
{
	struct ksym_stack *const *stacks = writer->profile->stacks.at;
	size_t count = writer->profile->stacks.len;

	for (size_t i = 0; i < count; i = end_of_run(stacks, i, count, compare_threads)) {
		put_label(writer, "event", event_name(writer, stacks[i]->event));
		put_label(writer, "comm", stacks[i]->comm);
		put_id_label(writer, "pid", stacks[i]->pid);
		put_id_label(writer, "tid", stacks[i]->tid);
		KSYM_TRY_ALLOC(ksym_vec_push(&writer->threads,
					     (struct thread_labels){ i, take_labels(writer) }));
	}
	for (int state = KSYM_WAIT_SLEEPING; state < KSYM_WAIT_STATES; state++) {
		if (writer->parts.wait_states >> state & 1)
			put_label(writer, "state", ksym_wait_state_names[state]);
		writer->state_labels[state] = take_labels(writer);
	}
	ksym_vec_for_each(frame, &writer->parts.frames) {
		enum ksym_reason reason = (*frame)->answer.reason;

		if (!reason || writer->reason_labels[reason].size)
			continue;
		put_label(writer, "unnamed", ksym_reason_name(reason));
		writer->reason_labels[reason] = take_labels(writer);
	}
	return NULL;
}

/* Appends the fields of a Sample. `list` is scratch space. */
static void put_sample(const struct writer *writer, const struct ksym_stack *stack,
		       struct ksym_bytes thread_labels, struct ksym_buf *list, struct ksym_buf *out)
{
	uint32_t depth;
	const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);
	const struct ksym_bytes labels[] = { thread_labels, writer->state_labels[stack->wait_state],
					     writer->reason_labels[frames[0]->answer.reason] };

	for (uint32_t i = 0; i < depth; i++)
		ksym_proto_varint(list, writer->location_ids[frames[i]->id]);
	if (stack->cut)
		ksym_proto_varint(list, writer->cut_location);
	ksym_proto_nest(out, SAMPLE_LOCATIONS, list);

	ksym_proto_varint(list, stack->samples);
	ksym_vec_for_each(event, &writer->events)
		ksym_proto_varint(list, *event == stack->event ? stack->period : 0);
	ksym_proto_nest(out, SAMPLE_VALUES, list);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		ksym_buf_put(out, labels[i].data, labels[i].size);
}

static void put_samples(const struct writer *writer, size_t first, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf message = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf list = { 0 };
	struct ksym_stack *const *stacks = writer->profile->stacks.at;
	size_t end = ksym_range_end(first, writer->profile->stacks.len);
	const struct thread_labels *threads = writer->threads.at;

	for (size_t i = first; i < end; i++) {
		size_t thread =
			ksym_upper_bound_keyed(threads, writer->threads.len, sizeof(*threads), i) -
			1;

		ksym_stacks_prefetch(stacks + i, stacks + end);
		put_sample(writer, stacks[i], threads[thread].bytes, &list, &message);
		ksym_proto_nest(out, PROFILE_SAMPLE, &message);
	}
}

static int compare_stacks(const void *left, const void *right, const void *context)
{
	const struct ksym_stack *a = left, *b = right;
	const uint32_t *ids = ((const struct writer *)context)->location_ids;
	uint32_t depth_a, depth_b;
	const struct ksym_frame *const *of_a = ksym_stack_frames(a, &depth_a);
	const struct ksym_frame *const *of_b = ksym_stack_frames(b, &depth_b);
	int order = compare_threads(a, b) ?: KSYM_COMPARE(a->cut, b->cut);

	while (!order && depth_a && depth_b) {
		uint32_t x = ids[of_a[--depth_a]->id], y = ids[of_b[--depth_b]->id];

		order = KSYM_COMPARE(x, y);
	}
	order = order ?: KSYM_COMPARE(depth_a, depth_b) ?: KSYM_COMPARE(a->wait_state, b->wait_state);
	order = order ?: KSYM_COMPARE(a->samples, b->samples);
	return order ?: KSYM_COMPARE(a->period, b->period);
}

/* An id of -1 comes first. */
static struct ksym_sort_prefix prefix_of(const void *item, const void *context KSYM_UNUSED)
{
	const struct ksym_stack *stack = item;

	return (struct ksym_sort_prefix){ (uint64_t)stack->event << 32 |
						  ((uint32_t)stack->pid ^ 1u << 31),
					  (uint32_t)stack->tid ^ 1u << 31 };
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

static size_t slices_before_samples(const struct writer *writer)
{
	return (writer->out.len + SLICE_SIZE - 1) / SLICE_SIZE;
}

static struct ksym_error *put_slice(void *context, unsigned int worker KSYM_UNUSED, size_t index,
				    struct ksym_buf *out)
{
	const struct writer *writer = context;
	size_t start = index * SLICE_SIZE;

	if (start < writer->out.len)
		ksym_buf_put(out, writer->out.data + start,
			     KSYM_MIN(writer->out.len - start, (size_t)SLICE_SIZE));
	else
		put_samples(writer, (index - slices_before_samples(writer)) * KSYM_ITEMS_PER_TASK,
			    out);
	return NULL;
}

static struct ksym_error *write_with_samples(struct writer *writer)
{
	const struct ksym_sort_order order = { compare_stacks, prefix_of, writer };
	unsigned int jobs = ksym_replay_jobs(writer->job->replay);
	size_t stacks = writer->profile->stacks.len;

	KSYM_TRY(ksym_parallel_sort(jobs, writer->profile->stacks.at, stacks, &order));
	KSYM_TRY(encode_labels(writer));
	KSYM_TRY_ALLOC(!writer->out.failed);
	return ksym_gzip_emit(jobs, slices_before_samples(writer) + ksym_range_count(stacks),
			      put_slice, writer, &writer->job->sink);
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
	if (writer.parts.has_cut)
		put_cut_location(&writer);
	return write_with_samples(&writer);
}
