// SPDX-License-Identifier: MIT
#include "tracepoint/syntax.h"

static const char field_label[] = "\tfield:";
static const char print_label[] = "\nprint fmt: ";

enum {
	MAX_FIELD_LINE = 512,
};

static bool take_number(const char **at, const char *label, uint32_t *out)
{
	unsigned long value;
	char *end;

	if (!ksym_starts_with(*at, label) || !isdigit((unsigned char)(*at)[strlen(label)]))
		return false;
	value = strtoul(*at + strlen(label), &end, 10);
	*out = value;
	*at = end + (*end == ';');
	return *end == ';' && value <= KSYM_PERF_MAX_RECORD_SIZE;
}

/* Parses "char comm[16]" or "__data_loc char[] name". Truncates `text` to the type. */
static bool parse_declaration(char *text, struct ksym_trace_field *field)
{
	char *end = text + strlen(text), *name;

	field->is_array = strchr(text, '[');
	if (ksym_ends_with(text, "]") && field->is_array)
		end = strchr(text, '[');
	*end = '\0';
	for (name = end; name > text && ksym_trace_is_word_char(name[-1]);)
		name--;
	if (name == text || name == end)
		return false;

	field->is_address = strchr(text, '*');
	name[-1] = '\0';
	field->name = name;
	field->is_address |= !field->is_signed && strstr(text, "long");
	field->is_string = field->is_array && !strchr(text, '*') &&
			   (strstr(text, "char") || strstr(text, "u8") || strstr(text, "s8"));
	if (ksym_starts_with(text, "__data_loc"))
		field->place = KSYM_TRACE_DATA_LOC;
	else if (ksym_starts_with(text, "__rel_loc"))
		field->place = KSYM_TRACE_REL_LOC;
	field->is_array |= field->place != KSYM_TRACE_INLINE;
	return field->place == KSYM_TRACE_INLINE || field->size == sizeof(uint32_t);
}

static bool parse_field(char *line, struct ksym_trace_field *field)
{
	char *end = strchr(line, ';');
	const char *at = end;
	uint32_t is_signed = 0;

	if (!ksym_starts_with(line, field_label) || !end ||
	    !take_number(&at, ";\toffset:", &field->offset) ||
	    !take_number(&at, "\tsize:", &field->size))
		return false;
	if (*at && (!take_number(&at, "\tsigned:", &is_signed) || *at))
		return false;
	field->is_signed = is_signed;
	*end = '\0';
	return parse_declaration(line + strlen(field_label), field);
}

static const char *find(struct ksym_bytes text, const char *wanted)
{
	return text.size ? memmem(text.data, text.size, wanted, strlen(wanted)) : NULL;
}

struct ksym_error *ksym_trace_format_fields(struct ksym_bytes text, bool swap,
					    struct ksym_arena *names, struct ksym_trace_fields *out)
{
	const char *at = find(text, "\nformat:\n"), *end = find(text, print_label);

	if (!at || !end || text.size > KSYM_TRACE_MAX_FORMAT_SIZE)
		return NULL;
	for (at += strlen("\nformat:\n"); at < end; at++) {
		size_t len = (size_t)((const char *)memchr(at, '\n', (size_t)(end - at) + 1) - at);
		struct ksym_trace_field field = { .swap = swap };
		char line[MAX_FIELD_LINE];

		if (!len)
			continue;
		snprintf(line, sizeof(line), "%.*s", (int)len, at);
		if (strlen(line) != len || out->len == KSYM_TRACE_MAX_FIELDS ||
		    !parse_field(line, &field)) {
			out->len = 0;
			break;
		}
		field.name = ksym_arena_strdup(names, field.name);
		field.declaration = ksym_arena_strndup(
			names, at + strlen(field_label),
			(size_t)((const char *)memchr(at, ';', len) - at) - strlen(field_label));
		KSYM_TRY_ALLOC(field.name && field.declaration && ksym_vec_push(out, field));
		at += len;
	}
	return NULL;
}

const char *ksym_trace_find_print_format(struct ksym_bytes text)
{
	const char *label = find(text, print_label);

	return label ? label + strlen(print_label) : NULL;
}
