// SPDX-License-Identifier: MIT
#include "replay/trace_fields.h"

#include <inttypes.h>

#include "replay/internal.h"

/* A pointer of a 32-bit kernel may be declared as signed. */
static uint64_t address_in(const struct ksym_trace_field *field, const struct ksym_sample *sample)
{
	uint64_t value = ksym_trace_number(field, sample->fields.raw);

	return field->size == sizeof(uint32_t) ? (uint32_t)value : value;
}

static struct ksym_error *locate(struct ksym_worker *worker, const struct ksym_sample *sample,
				 unsigned int code, uint64_t address, struct ksym_frame **out)
{
	bool is_user = (code & KSYM_TRACE_CODE_USER) ||
		       ((code & KSYM_TRACE_CODE_PROBE) && sample->leaf->mode == KSYM_MODE_USER);

	return ksym_worker_locate(worker, sample, is_user ? KSYM_MODE_USER : KSYM_MODE_KERNEL,
				  address, code & KSYM_TRACE_CODE_RETURN, out);
}

struct printed_sample {
	struct ksym_worker *worker;
	const struct ksym_sample *sample;
	const struct ksym_trace_fields *fields;
};

/* libtraceevent passes only the address, so its field is found by value. */
static struct ksym_error *name_printed(void *context, uint64_t address, const char **symbol,
				       uint64_t *offset)
{
	const struct printed_sample *printed = context;
	struct ksym_frame *frame;
	unsigned int code = 0;

	ksym_vec_for_each(field, printed->fields) {
		if (!code && field->code && address_in(field, printed->sample) == address)
			code = field->code;
	}
	KSYM_TRY(locate(printed->worker, printed->sample, code, address, &frame));
	*symbol = frame->name;
	*offset = frame->answer.offset;
	return NULL;
}

struct ksym_error *ksym_worker_print_trace(struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   struct ksym_tracepoint *tracepoint, struct ksym_buf *out)
{
	struct printed_sample printed = { worker, sample, ksym_tracepoint_fields(tracepoint) };
	struct ksym_trace_namer namer = { name_printed, &printed };

	return ksym_tracepoint_print(tracepoint, sample->fields.raw, &namer, out);
}

struct ksym_error *ksym_worker_put_code_field(struct ksym_worker *worker,
					      const struct ksym_sample *sample,
					      const struct ksym_trace_field *field,
					      struct ksym_buf *out)
{
	uint64_t address = address_in(field, sample);
	struct ksym_frame *frame;

	KSYM_TRY(locate(worker, sample, field->code, address, &frame));
	if (!frame->name) {
		ksym_buf_printf(out, "0x%" PRIx64, address);
		return NULL;
	}
	ksym_buf_puts(out, frame->name);
	if (field->code & KSYM_TRACE_CODE_OFFSET)
		ksym_buf_printf(out, "+0x%" PRIx64, frame->answer.offset);
	if (frame->location.image->kind != KSYM_IMAGE_KERNEL)
		ksym_buf_printf(out, " [%s]", frame->location.image->owner);
	return NULL;
}

struct ksym_error *ksym_worker_count_code_fields(struct ksym_worker *worker,
						 const struct ksym_sample *sample,
						 const struct ksym_tracepoint *tracepoint)
{
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		uint64_t address = field->code ? address_in(field, sample) : 0;
		struct ksym_frame *frame;

		/* A NULL callback is no missing name. */
		if (!address)
			continue;
		KSYM_TRY(locate(worker, sample, field->code, address, &frame));
		KSYM_TRY(ksym_count_field(container_of(worker, struct ksym_pass_worker, visible),
					  frame));
	}
	return NULL;
}
