// SPDX-License-Identifier: MIT
/* Finds the fields of a tracepoint that hold code addresses, by their names and `print fmt`. */
#include "tracepoint/syntax.h"

/* Fields that the kernel prints with %lx, or whose %ps does not tell enough. */
static const struct {
	const char *system, *field; /* a NULL system is any */
	unsigned int code;
} known_fields[] = {
	{ NULL, "__probe_ip", KSYM_TRACE_CODE_OFFSET | KSYM_TRACE_CODE_PROBE },
	{ NULL, "__probe_func", KSYM_TRACE_CODE_FUNCTION | KSYM_TRACE_CODE_PROBE },
	{ NULL, "__probe_ret_ip",
	  KSYM_TRACE_CODE_OFFSET | KSYM_TRACE_CODE_RETURN | KSYM_TRACE_CODE_PROBE },
	{ "kmem", "call_site", KSYM_TRACE_CODE_OFFSET | KSYM_TRACE_CODE_RETURN },
	{ "exceptions", "address", 0 }, /* the data that faulted */
};

/* The end of the string or character constant that starts at `at`. */
static const char *skip_quoted(const char *at, const char *end)
{
	for (char quote = *at++; at < end; at += 1 + (*at == '\\' && at + 1 < end)) {
		if (*at == quote)
			return at + 1;
	}
	return end;
}

/* The comma that ends the argument at `at`, or `end`. */
static const char *skip_argument(const char *at, const char *end)
{
	for (long depth = 0; at < end && (depth > 0 || *at != ',');) {
		depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
		at = *at == '"' || *at == '\'' ? skip_quoted(at, end) : at + 1;
	}
	return at;
}

/* The field that an argument such as "(void *)REC->func" is, or NULL for any other expression. */
static struct ksym_trace_field *field_of(const char *at, const char *end,
					 struct ksym_trace_fields *fields)
{
	const char *name = ksym_trace_after(
		(struct ksym_bytes){ (const uint8_t *)at, (size_t)(end - at) }, "REC->");

	for (; name && at < name - strlen("REC->"); at++) {
		if (!ksym_trace_is_word_char(*at) && !strchr(" *()", *at))
			return NULL;
	}
	while (name && end > name && strchr(" )\n", end[-1]))
		end--;
	ksym_vec_for_each(field, fields) {
		if (name && strlen(field->name) == (size_t)(end - name) &&
		    memcmp(field->name, name, (size_t)(end - name)) == 0)
			return field;
	}
	return NULL;
}

/* Before Linux 5.5, %pf and %pF were used too. */
unsigned int ksym_trace_code_of_conversion(char letter)
{
	if (letter == 's' || letter == 'f')
		return KSYM_TRACE_CODE_FUNCTION;
	if (letter == 'S' || letter == 'F')
		return KSYM_TRACE_CODE_OFFSET;
	return letter == 'B' ? KSYM_TRACE_CODE_OFFSET | KSYM_TRACE_CODE_RETURN : 0;
}

static void mark_printed_fields(struct ksym_bytes text, struct ksym_trace_fields *fields)
{
	const char *at = ksym_trace_after(text, "\nprint fmt: ");
	const char *end = (const char *)text.data + text.size;
	const char *format_end = skip_argument(at, end), *comma = format_end;

	while (comma < end && (at = memchr(at, '%', (size_t)(format_end - at)))) {
		const char *argument;
		struct ksym_trace_field *field;

		for (at++; at < format_end && strchr("0123456789#-+ .*hlzZL", *at); at++) {
			if (*at == '*' && comma < end)
				comma = skip_argument(comma + 1, end);
		}
		if (format_end - at < 2 || comma == end)
			break;
		if (*at++ == '%')
			continue;
		argument = comma + 1;
		comma = skip_argument(argument, end);
		if (at[-1] == 'p' && (field = field_of(argument, comma, fields)) &&
		    !field->is_array)
			field->code = field->code ?: ksym_trace_code_of_conversion(*at);
	}
}

void ksym_trace_mark_code_fields(const struct ksym_tracing_format *format,
				 struct ksym_trace_fields *fields)
{
	static const char user_fault[] = "page_fault_user";
	bool is_user_fault = format->name.size == strlen(user_fault) &&
			     memcmp(format->name.data, user_fault, strlen(user_fault)) == 0;

	if (fields->len)
		mark_printed_fields(format->text, fields);
	ksym_vec_for_each(field, fields) {
		for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
			if (ksym_streq(field->name, known_fields[i].field) && !field->is_array &&
			    ksym_streq(format->system, known_fields[i].system ?: format->system))
				field->code = known_fields[i].code;
		}
		if (field->code && is_user_fault)
			field->code |= KSYM_TRACE_CODE_USER;
	}
}
