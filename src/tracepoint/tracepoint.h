/* SPDX-License-Identifier: MIT */
/* The fields of tracepoint samples, by the recording's formats. Safe from any thread. */
#ifndef KSYM_TRACEPOINT_TRACEPOINT_H
#define KSYM_TRACEPOINT_TRACEPOINT_H

#include "base/buf.h"
#include "perfdata/record.h"

struct ksym_tracepoints;
struct ksym_tracepoint;

/* Parses nothing yet. `header` must outlast the result, and may still grow. */
struct ksym_error *ksym_tracepoints_new(const struct ksym_perf_header *header,
					struct ksym_tracepoints **out);
void ksym_tracepoints_free(struct ksym_tracepoints *tracepoints);
KSYM_DEFINE_CLEANUP(struct ksym_tracepoints, ksym_tracepoints_free);

/*
 * An event's format, which lasts as long as `tracepoints`. `*out` is NULL if the event is no
 * tracepoint, or the recording lacks a valid format for it. It takes a short lock.
 */
struct ksym_error *ksym_tracepoints_get(struct ksym_tracepoints *tracepoints,
					const struct ksym_perf_event *event,
					struct ksym_tracepoint **out);

/* The kernel's names, such as "kmem" and "kmalloc", even if the event was given another. */
const char *ksym_tracepoint_system(const struct ksym_tracepoint *tracepoint);
const char *ksym_tracepoint_name(const struct ksym_tracepoint *tracepoint);

enum ksym_trace_place {
	KSYM_TRACE_INLINE,
	KSYM_TRACE_DATA_LOC, /* the field holds a length, and an offset from the data's start */
	KSYM_TRACE_REL_LOC,  /* the same, from the field's end */
};

/* How a field that holds a code address is named. One of the first two is always set. */
enum ksym_trace_code {
	KSYM_TRACE_CODE_FUNCTION = 1 << 0, /* without an offset, like %ps */
	KSYM_TRACE_CODE_OFFSET = 1 << 1,   /* with one, like %pS */
	KSYM_TRACE_CODE_RETURN = 1 << 2,   /* it is a return address */
	KSYM_TRACE_CODE_USER = 1 << 3,
	KSYM_TRACE_CODE_PROBE = 1 << 4, /* in user code if the sample is, as for a uprobe */
};

struct ksym_trace_field {
	const char *name, *declaration;
	uint32_t offset, size;
	enum ksym_trace_place place;
	bool is_signed, is_array, is_string;
	bool is_address; /* a pointer or an unsigned long, which is shown in hexadecimal */
	bool swap;
	unsigned int code; /* enum ksym_trace_code; 0 if it holds no code address */

	/* From ksym_trace_field_prepare(): a number is the top of the word that ends with it. */
	size_t word_end; /* 0 if it cannot be read that way */
	uint64_t mask;
	uint8_t shift;
};

KSYM_DEFINE_VEC(ksym_trace_fields, struct ksym_trace_field);

const struct ksym_trace_fields *ksym_tracepoint_fields(const struct ksym_tracepoint *tracepoint);
/* NULL if there is none. Look a field up once, and read it from every sample. */
const struct ksym_trace_field *ksym_tracepoint_field_named(const struct ksym_tracepoint *tracepoint,
							   const char *name);

static inline bool ksym_trace_is_number(const struct ksym_trace_field *field)
{
	return !field->is_array &&
	       (field->size == 1 || field->size == 2 || field->size == 4 || field->size == 8);
}

/* After a field's other members are set or changed. */
void ksym_trace_field_prepare(struct ksym_trace_field *field);
/* The slow path of ksym_trace_number(). */
uint64_t ksym_trace_load_number(const struct ksym_trace_field *field, struct ksym_bytes raw)
	__attribute__((pure));

/* The value, sign-extended if signed. 0 if `field` is NULL, not an integer, or outside `raw`. */
static inline uint64_t ksym_trace_number(const struct ksym_trace_field *field,
					 struct ksym_bytes raw)
{
	if (!field)
		return 0;
	if (unlikely(field->word_end - 1 >= raw.size))
		return ksym_trace_load_number(field, raw);
	return (uint64_t)((int64_t)ksym_load_u64(raw.data + field->word_end - 8, false) >>
			  field->shift) &
	       field->mask;
}

/* The field's bytes, following __data_loc; a string's without its NUL. Empty if outside `raw`. */
struct ksym_bytes ksym_trace_bytes(const struct ksym_trace_field *field, struct ksym_bytes raw);
/* Appends one field's value as perf shows it. Text is not escaped. */
void ksym_trace_put_field(const struct ksym_trace_field *field, struct ksym_bytes raw,
			  struct ksym_buf *out);

/* Names an address of the recorded kernel, for %pS and %ps. */
struct ksym_trace_namer {
	/* Sets `*symbol` to a name that lasts, or leaves it NULL. */
	struct ksym_error *(*name)(void *context, uint64_t address, const char **symbol,
				   uint64_t *offset);
	void *context;
};

/*
 * Appends the `trace` text of a sample, by its `print fmt`; if that is not supported, each field as
 * NAME=VALUE. Text is not escaped. `namer` may be NULL.
 */
struct ksym_error *ksym_tracepoint_print(struct ksym_tracepoint *tracepoint, struct ksym_bytes raw,
					 const struct ksym_trace_namer *namer,
					 struct ksym_buf *out);

#endif
