// SPDX-License-Identifier: MIT
#include "tracepoint/printer.h"

#include <event-parse.h>
#include <pthread.h>
#include <trace-seq.h>

#include "base/text.h"

enum {
	/* Samples are copied into a buffer so large that no 16-bit offset or length leaves it. */
	PADDED_SIZE = 1 << 20,
	MAX_COUNT = 0xffff,
	MAX_CHECKED_FIELDS = 8,
};

struct ksym_trace_print_fmt {
	uint16_t id;
	/* Fields that libtraceevent uses as lengths, unchecked. They are checked in each sample. */
	struct check {
		struct tep_format_field *field;
		bool is_cpumask; /* else it gives the length of an array */
	} checks[MAX_CHECKED_FIELDS];
	size_t check_count;
};

struct ksym_trace_printer {
	struct tep_handle *tep;
	struct trace_seq text;
	uint8_t *padded; /* zero between calls */
	bool swap;
	/* Event ids are assigned downwards: adding a format, libtraceevent walks all lower ids. */
	uint16_t last_id;
	struct ksym_arena arena;

	const struct ksym_trace_namer *namer; /* these two are set while a sample is printed */
	struct ksym_error *namer_error;
};

/* libtraceevent's parser keeps its state in globals. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static char *name_function(void *context, unsigned long long *address, char **module)
{
	struct ksym_trace_printer *printer = context;
	const char *symbol = NULL;
	uint64_t offset = 0;

	*module = NULL;
	if (printer->namer && !printer->namer_error)
		printer->namer_error =
			printer->namer->name(printer->namer->context, *address, &symbol, &offset);
	if (symbol)
		*address -= offset;
	return (char *)symbol;
}

/*
 * Reads tracefs's printk_formats, whose lines are 0xADDRESS : "TEXT". A text of under two
 * characters is skipped, as libtraceevent would read outside it.
 */
static struct ksym_error *add_printk_formats(struct ksym_trace_printer *printer,
					     struct ksym_bytes table)
{
	struct ksym_text lines = ksym_text_over(table.data, table.size);
	int unused_bits = 64 - 8 * tep_get_long_size(printer->tep);

	for (struct ksym_text_line line; ksym_text_next_line(&lines, &line);) {
		KSYM_AUTO(ksym_freep) char *copy = strndup(line.start, ksym_text_length(&line));
		uint64_t address;
		char *rest;

		KSYM_TRY_ALLOC(copy);
		address = strtoull(copy, &rest, 16);
		if (!ksym_starts_with(rest, " : \"") || strlen(rest) < strlen(" : \"ab\""))
			continue;
		rest += strlen(" : ");
		KSYM_TRY_ALLOC(!tep_register_print_string(printer->tep, rest, address));
		/* Some versions of libtraceevent look the address up without swapping it. */
		address = __builtin_bswap64(address) >> unused_bits;
		KSYM_TRY_ALLOC(!printer->swap ||
			       !tep_register_print_string(printer->tep, rest, address));
	}
	return NULL;
}

KSYM_DEFINE_CLEANUP(struct ksym_trace_printer, ksym_trace_printer_free);

struct ksym_error *ksym_trace_printer_new(const struct ksym_tracing *tracing,
					  struct ksym_trace_printer **out)
{
	KSYM_AUTO(ksym_trace_printer_freep)
	struct ksym_trace_printer *printer = calloc(1, sizeof(*printer));

	KSYM_TRY_ALLOC(printer);
	printer->swap = tracing->big_endian != KSYM_HOST_BIG_ENDIAN;
	printer->padded = calloc(1, PADDED_SIZE);
	printer->tep = tep_alloc();
	trace_seq_init(&printer->text);
	KSYM_TRY_ALLOC(printer->padded && printer->tep && printer->text.buffer);

	tep_set_file_bigendian(printer->tep,
			       tracing->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(printer->tep, tracing->long_size == 4 ? 4 : 8);
	KSYM_TRY_ALLOC(!tep_set_function_resolver(printer->tep, name_function, printer));
	KSYM_TRY(add_printk_formats(printer, tracing->printk_formats));
	*out = KSYM_TAKE(printer);
	return NULL;
}

void ksym_trace_printer_free(struct ksym_trace_printer *printer)
{
	if (!printer)
		return;
	if (printer->text.buffer)
		trace_seq_destroy(&printer->text);
	if (printer->tep)
		tep_free(printer->tep);
	ksym_arena_free(&printer->arena);
	free(printer->padded);
	free(printer);
}

static bool is_constant_within(const struct tep_print_arg *arg, uint64_t min, uint64_t max)
{
	uint64_t value;

	if (!arg || arg->type != TEP_PRINT_ATOM || !arg->atom.atom)
		return false;
	value = strtoull(arg->atom.atom, NULL, 0);
	return value >= min && value <= max;
}

static bool add_check(struct ksym_trace_print_fmt *print_fmt, struct tep_format_field *field,
		      bool is_cpumask)
{
	if (!field || print_fmt->check_count == MAX_CHECKED_FIELDS)
		return false;
	print_fmt->checks[print_fmt->check_count++] = (struct check){ field, is_cpumask };
	return true;
}

static bool is_bounded(const struct tep_print_arg *arg, struct tep_event *event,
		       struct ksym_trace_print_fmt *print_fmt)
{
	if (!arg || arg->type != TEP_PRINT_FIELD)
		return is_constant_within(arg, 0, MAX_COUNT) ||
		       (arg && arg->type == TEP_PRINT_DYNAMIC_ARRAY_LEN);
	return add_check(print_fmt, tep_find_any_field(event, arg->field.name), false);
}

static bool is_array(const struct tep_print_arg *arg)
{
	return arg && (arg->type == TEP_PRINT_FIELD || arg->type == TEP_PRINT_DYNAMIC_ARRAY);
}

/* Whether evaluating `arg` can neither divide by zero nor read outside the padded sample. */
static bool is_safe(const struct tep_print_arg *arg, struct tep_event *event,
		    struct ksym_trace_print_fmt *print_fmt)
{
	if (!arg)
		return false;
	switch (arg->type) {
	case TEP_PRINT_NULL:
	case TEP_PRINT_ATOM:
		return true;
	case TEP_PRINT_FIELD:
		return tep_find_any_field(event, arg->field.name);
	case TEP_PRINT_STRING:
		return tep_find_any_field(event, arg->string.string);
	case TEP_PRINT_BITMASK:
		return tep_find_any_field(event, arg->bitmask.bitmask);
	case TEP_PRINT_CPUMASK:
		return add_check(print_fmt, tep_find_any_field(event, arg->bitmask.bitmask), true);
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return arg->dynarray.field;
	case TEP_PRINT_TYPE:
		return is_safe(arg->typecast.item, event, print_fmt);
	case TEP_PRINT_FLAGS:
		return is_safe(arg->flags.field, event, print_fmt);
	case TEP_PRINT_SYMBOL:
		return is_safe(arg->symbol.field, event, print_fmt);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_array(arg->hex.field) && is_safe(arg->hex.field, event, print_fmt) &&
		       is_bounded(arg->hex.size, event, print_fmt);
	case TEP_PRINT_INT_ARRAY:
		return is_array(arg->int_array.field) &&
		       is_safe(arg->int_array.field, event, print_fmt) &&
		       is_bounded(arg->int_array.count, event, print_fmt) &&
		       is_constant_within(arg->int_array.el_size, 1, 8);
	case TEP_PRINT_OP:
		if (strchr("/%", arg->op.op[0]) && !is_constant_within(arg->op.right, 1, INT64_MAX))
			return false;
		if (arg->op.op[0] == '[' && !is_constant_within(arg->op.right, 0, MAX_COUNT / 8))
			return false;
		if (arg->op.op[0] == '?' && (!arg->op.right || arg->op.right->type != TEP_PRINT_OP))
			return false;
		return is_safe(arg->op.left, event, print_fmt) &&
		       is_safe(arg->op.right, event, print_fmt);
	default:
		return false;
	}
}

struct ksym_error *ksym_trace_printer_add(struct ksym_trace_printer *printer,
					  const struct ksym_tracing_format *format,
					  const struct ksym_trace_fields *fields,
					  const struct ksym_trace_print_fmt **out)
{
	struct ksym_trace_print_fmt print_fmt = { .id = --printer->last_id };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct tep_event *event = NULL;
	enum tep_errno failure;

	*out = NULL;
	if (!ksym_trace_format_rewrite(format->text, print_fmt.id, fields,
				       tep_get_long_size(printer->tep), &text))
		return NULL;
	KSYM_TRY_ALLOC(!text.failed);

	/* The system is renamed: an event of "ftrace" would take its format from the sample. */
	pthread_mutex_lock(&parser_lock);
	failure = tep_parse_format(printer->tep, &event, text.data, text.len, "recorded");
	pthread_mutex_unlock(&parser_lock);
	KSYM_TRY_ALLOC(failure != TEP_ERRNO__MEM_ALLOC_FAILED);
	if (failure || !event || (event->flags & TEP_EVENT_FL_FAILED))
		return NULL;

	for (const struct tep_print_arg *arg = event->print_fmt.args; arg; arg = arg->next) {
		if (!is_safe(arg, event, &print_fmt))
			return NULL;
	}
	*out = ksym_arena_copy(&printer->arena, &print_fmt, sizeof(print_fmt));
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

/* libtraceevent allocates 3 GB to print a cpumask that is empty or outside the sample. */
static bool is_whole_cpumask(const struct tep_format_field *field, uint64_t place, size_t size)
{
	uint64_t start = place & 0xffff, len = place >> 16;

	if (field->flags & TEP_FIELD_IS_RELATIVE)
		start += (uint64_t)field->offset + (uint64_t)field->size;
	return len && start + len <= size && (size_t)field->offset + (size_t)field->size <= size;
}

static bool passes_checks(const struct ksym_trace_print_fmt *print_fmt, const uint8_t *padded,
			  size_t size)
{
	for (size_t i = 0; i < print_fmt->check_count; i++) {
		const struct check *check = &print_fmt->checks[i];
		unsigned long long value;

		if (tep_read_number_field(check->field, padded, &value))
			return false;
		if (check->is_cpumask ? !is_whole_cpumask(check->field, value, size) : value > size)
			return false;
	}
	return true;
}

struct ksym_error *ksym_trace_printer_print(struct ksym_trace_printer *printer,
					    const struct ksym_trace_print_fmt *print_fmt,
					    struct ksym_bytes raw,
					    const struct ksym_trace_namer *namer,
					    struct ksym_buf *out, bool *printed)
{
	struct tep_record record = { .data = printer->padded, .size = (int)raw.size };
	uint16_t id = ksym_load_u16(&print_fmt->id, printer->swap);

	*printed = false;
	if (raw.size < sizeof(id) || raw.size > KSYM_PERF_MAX_RECORD_SIZE)
		return NULL;
	/* libtraceevent selects the format by the sample's common_type, so that is set to ours. */
	memcpy(printer->padded, raw.data, raw.size);
	memcpy(printer->padded, &id, sizeof(id));

	*printed = passes_checks(print_fmt, printer->padded, raw.size);
	if (*printed) {
		printer->namer = namer;
		trace_seq_reset(&printer->text);
		tep_print_event(printer->tep, &printer->text, &record, "%s", TEP_PRINT_INFO);
		ksym_buf_put(out, printer->text.buffer,
			     strnlen(printer->text.buffer, printer->text.len));
		out->failed |= printer->text.state != TRACE_SEQ__GOOD;
	}
	memset(printer->padded, 0, raw.size);
	return KSYM_TAKE(printer->namer_error);
}
