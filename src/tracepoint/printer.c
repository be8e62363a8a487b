// SPDX-License-Identifier: MIT
#include "tracepoint/printer.h"

#include <event-parse.h>
#include <pthread.h>
#include <trace-seq.h>

enum {
	/* No sum of offsets and lengths of 16 bits leads out of this. */
	PADDED_SIZE = 1 << 20,
	LARGEST_COUNT = 0xffff,
	MOST_CHECKED_FIELDS = 8,
	LONGEST_CONSTANT_STRING = 1024,
};

struct ksym_trace_recipe {
	uint16_t id;
	/* Fields that the library trusts. They are checked in each sample. */
	struct check {
		struct tep_format_field *field;
		bool is_cpumask; /* else it gives the length of an array */
	} checks[MOST_CHECKED_FIELDS];
	size_t check_count;
};

struct ksym_trace_printer {
	struct tep_handle *tep;
	struct trace_seq text;
	uint8_t *padded; /* zero between calls */
	bool swap;
	/* Ids are our own, and fall: for each format, the library looks at all with a lower one. */
	uint16_t last_id;
	struct ksym_arena arena;

	const struct ksym_trace_namer *namer; /* during a call, like the next */
	struct ksym_error *namer_error;
};

/* libtraceevent's parser keeps its place in globals. */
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

/* Some versions of the library look an address up without minding its byte order. */
static struct ksym_error *add_constant(struct ksym_trace_printer *printer, const char *text,
				       uint64_t address)
{
	uint64_t swapped = __builtin_bswap64(address) >> (64 - 8 * tep_get_long_size(printer->tep));

	KSYM_TRY_ALLOC(!tep_register_print_string(printer->tep, text, address));
	if (printer->swap)
		KSYM_TRY_ALLOC(!tep_register_print_string(printer->tep, text, swapped));
	return NULL;
}

/* Each line is 0xADDRESS : "TEXT". The library reads outside a text of under two characters. */
static struct ksym_error *add_constant_strings(struct ksym_trace_printer *printer,
					       struct ksym_bytes table)
{
	for (size_t at = 0, len; at < table.size; at += len + 1) {
		const uint8_t *end = memchr(table.data + at, '\n', table.size - at);
		char line[LONGEST_CONSTANT_STRING], *rest;
		unsigned long long address;

		len = end ? (size_t)(end - table.data) - at : table.size - at;
		if (len >= sizeof(line))
			continue;
		memcpy(line, table.data + at, len);
		line[len] = '\0';
		address = strtoull(line, &rest, 16);
		if (ksym_starts_with(rest, " : \"") && strlen(rest) >= strlen(" : \"ab\""))
			KSYM_TRY(add_constant(printer, rest + strlen(" : "), address));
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
	KSYM_TRY(add_constant_strings(printer, tracing->printk_formats));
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

static bool is_constant_within(const struct tep_print_arg *arg, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (!arg || arg->type != TEP_PRINT_ATOM || !arg->atom.atom)
		return false;
	value = strtoull(arg->atom.atom, NULL, 0);
	return value >= least && value <= most;
}

static bool add_check(struct ksym_trace_recipe *recipe, struct tep_format_field *field,
		      bool is_cpumask)
{
	if (!field || recipe->check_count == MOST_CHECKED_FIELDS)
		return false;
	recipe->checks[recipe->check_count++] = (struct check){ field, is_cpumask };
	return true;
}

static bool is_bounded(const struct tep_print_arg *arg, struct tep_event *event,
		       struct ksym_trace_recipe *recipe)
{
	if (!arg || arg->type != TEP_PRINT_FIELD)
		return is_constant_within(arg, 0, LARGEST_COUNT) ||
		       (arg && arg->type == TEP_PRINT_DYNAMIC_ARRAY_LEN);
	return add_check(recipe, tep_find_any_field(event, arg->field.name), false);
}

static bool is_array(const struct tep_print_arg *arg)
{
	return arg && (arg->type == TEP_PRINT_FIELD || arg->type == TEP_PRINT_DYNAMIC_ARRAY);
}

/* Whether working out `arg` can neither divide by zero nor read outside the padded sample. */
static bool is_safe(const struct tep_print_arg *arg, struct tep_event *event,
		    struct ksym_trace_recipe *recipe)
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
		return add_check(recipe, tep_find_any_field(event, arg->bitmask.bitmask), true);
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return arg->dynarray.field;
	case TEP_PRINT_TYPE:
		return is_safe(arg->typecast.item, event, recipe);
	case TEP_PRINT_FLAGS:
		return is_safe(arg->flags.field, event, recipe);
	case TEP_PRINT_SYMBOL:
		return is_safe(arg->symbol.field, event, recipe);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_array(arg->hex.field) && is_safe(arg->hex.field, event, recipe) &&
		       is_bounded(arg->hex.size, event, recipe);
	case TEP_PRINT_INT_ARRAY:
		return is_array(arg->int_array.field) &&
		       is_safe(arg->int_array.field, event, recipe) &&
		       is_bounded(arg->int_array.count, event, recipe) &&
		       is_constant_within(arg->int_array.el_size, 1, 8);
	case TEP_PRINT_OP:
		if (strchr("/%", arg->op.op[0]) && !is_constant_within(arg->op.right, 1, INT64_MAX))
			return false;
		if (arg->op.op[0] == '[' &&
		    !is_constant_within(arg->op.right, 0, LARGEST_COUNT / 8))
			return false;
		if (arg->op.op[0] == '?' && (!arg->op.right || arg->op.right->type != TEP_PRINT_OP))
			return false;
		return is_safe(arg->op.left, event, recipe) &&
		       is_safe(arg->op.right, event, recipe);
	default:
		return false;
	}
}

struct ksym_error *ksym_trace_printer_add(struct ksym_trace_printer *printer,
					  const struct ksym_tracing_format *format,
					  const struct ksym_trace_fields *fields,
					  const struct ksym_trace_recipe **out)
{
	struct ksym_trace_recipe recipe = { .id = --printer->last_id };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct tep_event *event = NULL;
	enum tep_errno failure;

	*out = NULL;
	if (!ksym_trace_format_rewrite(format->text, recipe.id, fields,
				       tep_get_long_size(printer->tep), &text))
		return NULL;
	KSYM_TRY_ALLOC(!text.failed);

	/* Under its own system's name, an event of ftrace would take its format from the sample. */
	pthread_mutex_lock(&parser_lock);
	failure = tep_parse_format(printer->tep, &event, text.data, text.len, "recorded");
	pthread_mutex_unlock(&parser_lock);
	KSYM_TRY_ALLOC(failure != TEP_ERRNO__MEM_ALLOC_FAILED);
	if (failure || !event || (event->flags & TEP_EVENT_FL_FAILED))
		return NULL;

	for (const struct tep_print_arg *arg = event->print_fmt.args; arg; arg = arg->next) {
		if (!is_safe(arg, event, &recipe))
			return NULL;
	}
	*out = ksym_arena_copy(&printer->arena, &recipe, sizeof(recipe));
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

/* The library takes a mask outside the sample to be empty, and asks for 3 GB to print that. */
static bool is_whole_cpumask(const struct tep_format_field *field, uint64_t place, size_t size)
{
	uint64_t start = place & 0xffff, len = place >> 16;

	if (field->flags & TEP_FIELD_IS_RELATIVE)
		start += (uint64_t)field->offset + (uint64_t)field->size;
	return len && start + len <= size && (size_t)field->offset + (size_t)field->size <= size;
}

static bool passes_checks(const struct ksym_trace_recipe *recipe, const uint8_t *padded,
			  size_t size)
{
	for (size_t i = 0; i < recipe->check_count; i++) {
		const struct check *check = &recipe->checks[i];
		unsigned long long value;

		if (tep_read_number_field(check->field, padded, &value))
			return false;
		if (check->is_cpumask ? !is_whole_cpumask(check->field, value, size) : value > size)
			return false;
	}
	return true;
}

struct ksym_error *ksym_trace_printer_print(struct ksym_trace_printer *printer,
					    const struct ksym_trace_recipe *recipe,
					    struct ksym_bytes raw,
					    const struct ksym_trace_namer *namer,
					    struct ksym_buf *out, bool *printed)
{
	struct tep_record record = { .data = printer->padded, .size = (int)raw.size };
	uint16_t id = ksym_load_u16(&recipe->id, printer->swap);

	*printed = false;
	if (raw.size < sizeof(id) || raw.size > KSYM_PERF_MAX_RECORD_SIZE)
		return NULL;
	/* The library picks the format by the sample's first field, which must not pick another. */
	memcpy(printer->padded, raw.data, raw.size);
	memcpy(printer->padded, &id, sizeof(id));

	*printed = passes_checks(recipe, printer->padded, raw.size);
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
