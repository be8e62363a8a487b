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

static struct ksym_error *find_variable(struct ksym_worker *worker,
					const struct ksym_sample *sample, uint64_t address,
					struct ksym_data_result *out)
{
	KSYM_TRY(ksym_worker_name_data(worker, sample, address, out));
	if (out->memory == KSYM_MEMORY_CODE)
		out->symbol = NULL;
	return NULL;
}

struct ksym_error *ksym_worker_field_variable(struct ksym_worker *worker,
					      const struct ksym_sample *sample,
					      const struct ksym_trace_field *field,
					      struct ksym_data_result *out)
{
	bool is_pointer = strchr(field->declaration, '*');

	out->symbol = NULL;
	/* A probe's argument is declared as a plain integer. */
	if (field->is_array || field->is_string || (!field->is_address && field->size != 8))
		return NULL;
	KSYM_TRY(find_variable(worker, sample, address_in(field, sample), out));
	/* A size or a count may equal an address in a program, or in a 32-bit kernel. */
	if (!is_pointer && !field->code && out->address <= UINT32_MAX)
		out->symbol = NULL;
	return ksym_data_add_pointee(out);
}

struct printed_sample {
	struct ksym_worker *worker;
	const struct ksym_sample *sample;
	const struct ksym_trace_fields *fields;
};

/* The field that an argument of %pS stands for is found by its value. */
static struct ksym_error *name_printed(void *context, uint64_t address, const char **symbol,
				       uint64_t *offset)
{
	const struct printed_sample *printed = context;
	struct ksym_data_result data;
	struct ksym_frame *frame;
	unsigned int code = 0;

	ksym_vec_for_each(field, printed->fields) {
		if (!code && field->code && address_in(field, printed->sample) == address)
			code = field->code;
	}
	KSYM_TRY(locate(printed->worker, printed->sample, code, address, &frame));
	*symbol = frame->name;
	*offset = frame->answer.offset;
	if (*symbol || !address)
		return NULL;

	/* The kernel's %pS names variables too. */
	KSYM_TRY(find_variable(printed->worker, printed->sample, address, &data));
	*symbol = data.symbol;
	*offset = data.offset;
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
	struct ksym_data_result data;
	struct ksym_frame *frame;

	KSYM_TRY(locate(worker, sample, field->code, address, &frame));
	if (!frame->name) {
		KSYM_TRY(ksym_worker_field_variable(worker, sample, field, &data));
		if (data.symbol)
			ksym_data_put(out, &data, KSYM_DATA_OWNER | KSYM_DATA_CPU);
		else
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
		struct ksym_data_result data = { 0 };
		struct ksym_frame *frame;

		/* A NULL callback is no missing name. */
		if (!address)
			continue;
		KSYM_TRY(locate(worker, sample, field->code, address, &frame));
		if (!frame->name)
			KSYM_TRY(find_variable(worker, sample, address, &data));
		if (data.symbol)
			continue;
		KSYM_TRY(ksym_count_field(container_of(worker, struct ksym_pass_worker, visible),
					  frame));
	}
	return NULL;
}

struct ksym_error *ksym_worker_count_frame(struct ksym_worker *worker,
					   const struct ksym_frame *frame)
{
	return ksym_count_field(container_of(worker, struct ksym_pass_worker, visible), frame);
}
