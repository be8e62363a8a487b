// SPDX-License-Identifier: MIT
#include "tracepoint/tracepoint.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tracepoint/printer.h"

struct ksym_tracepoint {
	struct ksym_tracepoints *owner;
	const struct ksym_tracing_format *format;
	const char *name; /* NULL until the fields are parsed */
	struct ksym_trace_fields fields;
	atomic_bool is_compiled;
	const struct ksym_trace_print_fmt *print_fmt; /* NULL if its syntax is not supported */
};

struct ksym_tracepoints {
	const struct ksym_perf_header *header;
	pthread_mutex_t lock;
	bool is_indexed;
	struct ksym_tracing tracing;
	struct ksym_map by_id;
	struct ksym_arena arena;
	bool has_kernel;
	struct ksym_trace_kernel kernel;
};

struct ksym_error *ksym_tracepoints_new(const struct ksym_perf_header *header,
					struct ksym_tracepoints **out)
{
	struct ksym_tracepoints *tracepoints = malloc(sizeof(*tracepoints));

	KSYM_TRY_ALLOC(tracepoints);
	*tracepoints =
		(struct ksym_tracepoints){ .header = header, .lock = PTHREAD_MUTEX_INITIALIZER };
	*out = tracepoints;
	return NULL;
}

void ksym_tracepoints_free(struct ksym_tracepoints *tracepoints)
{
	struct ksym_tracepoint *tracepoint;

	if (!tracepoints)
		return;
	ksym_map_for_each(tracepoint, &tracepoints->by_id.index)
		ksym_vec_free(&tracepoint->fields);
	ksym_map_free(&tracepoints->kernel.strings);
	ksym_map_free(&tracepoints->by_id);
	ksym_tracing_free(&tracepoints->tracing);
	ksym_arena_free(&tracepoints->arena);
	free(tracepoints);
}

static struct ksym_error *make_index(struct ksym_tracepoints *tracepoints)
{
	ksym_map_free(&tracepoints->by_id);
	ksym_tracing_free(&tracepoints->tracing);
	KSYM_TRY(ksym_tracing_parse(tracepoints->header->tracing_data, &tracepoints->tracing));

	ksym_vec_for_each(format, &tracepoints->tracing.formats) {
		struct ksym_tracepoint entry = { tracepoints, format };
		void *copy = ksym_arena_copy(&tracepoints->arena, &entry, sizeof(entry));

		KSYM_TRY_ALLOC(copy && ksym_map_put(&tracepoints->by_id, format->id, copy));
	}
	tracepoints->is_indexed = true;
	return NULL;
}

static struct ksym_error *get_locked(struct ksym_tracepoints *tracepoints, uint64_t id,
				     struct ksym_tracepoint **out)
{
	struct ksym_tracepoint *found;

	if (!tracepoints->is_indexed)
		KSYM_TRY(make_index(tracepoints));
	found = ksym_map_get(&tracepoints->by_id, id);
	if (found && !found->name) {
		const struct ksym_tracing_format *format = found->format;

		found->fields.len = 0;
		KSYM_TRY(ksym_trace_format_fields(
			format->text, tracepoints->tracing.big_endian != KSYM_HOST_BIG_ENDIAN,
			&tracepoints->arena, &found->fields));
		ksym_trace_mark_code_fields(format, &found->fields);
		found->name = ksym_arena_strndup(
			&tracepoints->arena, (const char *)format->name.data, format->name.size);
		KSYM_TRY_ALLOC(found->name);
	}
	*out = found && found->fields.len ? found : NULL;
	return NULL;
}

struct ksym_error *ksym_tracepoints_get(struct ksym_tracepoints *tracepoints,
					const struct ksym_perf_event *event,
					struct ksym_tracepoint **out)
{
	struct ksym_error *err;

	*out = NULL;
	if (event->attr.type != PERF_TYPE_TRACEPOINT || !tracepoints->header->tracing_data.size)
		return NULL;
	pthread_mutex_lock(&tracepoints->lock);
	err = get_locked(tracepoints, event->attr.config, out);
	pthread_mutex_unlock(&tracepoints->lock);
	return err;
}

const char *ksym_tracepoint_system(const struct ksym_tracepoint *tracepoint)
{
	return tracepoint->format->system;
}

const char *ksym_tracepoint_name(const struct ksym_tracepoint *tracepoint)
{
	return tracepoint->name;
}

const struct ksym_trace_fields *ksym_tracepoint_fields(const struct ksym_tracepoint *tracepoint)
{
	return &tracepoint->fields;
}

const struct ksym_trace_field *ksym_tracepoint_field_named(const struct ksym_tracepoint *tracepoint,
							   const char *name)
{
	ksym_vec_for_each(field, &tracepoint->fields) {
		if (ksym_streq(field->name, name))
			return field;
	}
	return NULL;
}

void ksym_trace_field_prepare(struct ksym_trace_field *field)
{
	size_t end = (size_t)field->offset + field->size;

	field->word_end = 0;
	if (!ksym_trace_is_number(field) || end < 8 || field->swap ||
	    __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return;
	field->word_end = end;
	field->shift = (uint8_t)(64 - 8 * field->size);
	field->mask = field->is_signed ? UINT64_MAX : UINT64_MAX >> field->shift;
}

uint64_t ksym_trace_load_number(const struct ksym_trace_field *field, struct ksym_bytes raw)
{
	const uint8_t *at;
	uint64_t value, sign;

	if (!ksym_trace_is_number(field) || (uint64_t)field->offset + field->size > raw.size)
		return 0;
	at = raw.data + field->offset;
	if (field->size == 8)
		return ksym_load_u64(at, field->swap);
	if (field->size == 4)
		value = ksym_load_u32(at, field->swap);
	else
		value = field->size == 2 ? ksym_load_u16(at, field->swap) : *at;
	sign = (uint64_t)field->is_signed << (8 * field->size - 1);
	return (value ^ sign) - sign;
}

static struct ksym_bytes slice(struct ksym_bytes raw, size_t offset, size_t size)
{
	if (!size || offset + size > raw.size)
		return (struct ksym_bytes){ 0 };
	return (struct ksym_bytes){ raw.data + offset, size };
}

/* An array of size 0 runs to the end of the sample. */
struct ksym_bytes ksym_trace_whole_bytes(const struct ksym_trace_field *field,
					 struct ksym_bytes raw)
{
	size_t rest = raw.size - KSYM_MIN(raw.size, field->offset);
	struct ksym_bytes own = slice(raw, field->offset, field->size ? field->size : rest);
	uint32_t location, base;

	if (field->place == KSYM_TRACE_INLINE || !own.data)
		return own;
	location = ksym_load_u32(own.data, field->swap);
	base = field->place == KSYM_TRACE_REL_LOC ? field->offset + field->size : 0;
	return slice(raw, base + (location & 0xffff), location >> 16);
}

struct ksym_bytes ksym_trace_bytes(const struct ksym_trace_field *field, struct ksym_bytes raw)
{
	struct ksym_bytes bytes =
		field ? ksym_trace_whole_bytes(field, raw) : (struct ksym_bytes){ 0 };

	if (bytes.size && field->is_string)
		bytes.size = strnlen((const char *)bytes.data, bytes.size);
	return bytes;
}

static bool is_text(struct ksym_bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (bytes.data[i] < '\t' || bytes.data[i] == 0x7f || bytes.data[i] > 0xf4)
			return false;
	}
	return true;
}

void ksym_trace_put_field(const struct ksym_trace_field *field, struct ksym_bytes raw,
			  struct ksym_buf *out)
{
	uint64_t value = ksym_trace_number(field, raw);
	struct ksym_bytes bytes = ksym_trace_bytes(field, raw);

	if (field->is_string && is_text(bytes)) {
		ksym_buf_put(out, bytes.data, bytes.size);
	} else if (!ksym_trace_is_number(field)) {
		bytes = ksym_trace_whole_bytes(field, raw);
		ksym_buf_puts(out, "ARRAY[");
		for (size_t i = 0; i < bytes.size; i++)
			ksym_buf_printf(out, "%s%02x", i ? ", " : "", bytes.data[i]);
		ksym_buf_putc(out, ']');
	} else if (field->is_address) {
		ksym_buf_printf(out, "0x%" PRIx64, value);
	} else {
		ksym_buf_printf(out, field->is_signed ? "%" PRId64 : "%" PRIu64, value);
	}
}

static void put_all_fields(const struct ksym_tracepoint *tracepoint, struct ksym_bytes raw,
			   struct ksym_buf *out)
{
	const char *separator = "";

	ksym_vec_for_each(field, &tracepoint->fields) {
		if (ksym_starts_with(field->name, "common_"))
			continue;
		ksym_buf_printf(out, "%s%s=", separator, field->name);
		ksym_trace_put_field(field, raw, out);
		separator = " ";
	}
}

static struct ksym_error *compile_locked(struct ksym_tracepoint *tracepoint)
{
	struct ksym_tracepoints *owner = tracepoint->owner;

	if (tracepoint->is_compiled)
		return NULL;
	if (!owner->has_kernel)
		KSYM_TRY(ksym_trace_kernel_init(&owner->kernel, &owner->tracing, &owner->arena));
	owner->has_kernel = true;
	KSYM_TRY(ksym_trace_compile(&owner->kernel, tracepoint->format, &tracepoint->fields,
				    &owner->arena, &tracepoint->print_fmt));
	tracepoint->is_compiled = true;
	return NULL;
}

struct ksym_error *ksym_tracepoint_print(struct ksym_tracepoint *tracepoint, struct ksym_bytes raw,
					 const struct ksym_trace_namer *namer, struct ksym_buf *out)
{
	bool printed = false;

	if (unlikely(!tracepoint->is_compiled)) {
		struct ksym_error *err;

		pthread_mutex_lock(&tracepoint->owner->lock);
		err = compile_locked(tracepoint);
		pthread_mutex_unlock(&tracepoint->owner->lock);
		KSYM_TRY(err);
	}
	if (tracepoint->print_fmt)
		KSYM_TRY(ksym_trace_print(tracepoint->print_fmt, raw, namer, out, &printed));
	if (!printed)
		put_all_fields(tracepoint, raw, out);
	return NULL;
}
