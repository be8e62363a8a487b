// SPDX-License-Identifier: MIT
#include "timeline/trace_syntax.h"

#include <ctype.h>

static const char print_label[] = "\nprint fmt: ";

enum {
	LONGEST_FIELD_LINE = 512,
	DEEPEST_NESTING = 64,
	/* The library's parser goes a level deeper for each operator of a chain. */
	LONGEST_CHAIN = 512,
};

static bool is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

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

/* Such as "char comm[16]" or "__data_loc char[] name". It is cut down to the type. */
static bool parse_declaration(char *text, struct ksym_trace_field *field)
{
	char *end = text + strlen(text), *name;

	field->is_array = strchr(text, '[');
	if (ksym_ends_with(text, "]") && field->is_array)
		end = strchr(text, '[');
	*end = '\0';
	for (name = end; name > text && is_word_char(name[-1]);)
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

	if (!ksym_starts_with(line, "\tfield:") || !end ||
	    !take_number(&at, ";\toffset:", &field->offset) ||
	    !take_number(&at, "\tsize:", &field->size))
		return false;
	if (*at && (!take_number(&at, "\tsigned:", &is_signed) || *at))
		return false;
	field->is_signed = is_signed;
	*end = '\0';
	return parse_declaration(line + strlen("\tfield:"), field);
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
		char line[LONGEST_FIELD_LINE];

		if (!len)
			continue;
		snprintf(line, sizeof(line), "%.*s", (int)len, at);
		if (strlen(line) != len || out->len == KSYM_TRACE_MAX_FIELDS ||
		    !parse_field(line, &field)) {
			out->len = 0;
			break;
		}
		field.name = ksym_arena_strdup(names, field.name);
		KSYM_TRY_ALLOC(field.name && ksym_vec_push(out, field));
		at += len;
	}
	return NULL;
}

/* `at` follows a '%'. A width from the sample, or a long one, could ask for gigabytes of blanks. */
static bool is_modest_conversion(const char *at, const char *end)
{
	size_t len = 0;

	while (at + len < end && strchr("0123456789#-+ .*", at[len]))
		len++;
	if (memchr(at, '*', len))
		return end - at >= 3 && memcmp(at, ".*s", 3) == 0;
	for (size_t i = 0, digits = 0; i < len; i++) {
		digits = isdigit((unsigned char)at[i]) ? digits + 1 : 0;
		if (digits > 3)
			return false;
	}
	return len < 10;
}

/* Gives the closing quote of the string or character that starts at `at`, or NULL. */
static const char *skip_quoted(const char *at, const char *end)
{
	for (char quote = *at++; at < end; at++) {
		if (*at == quote)
			return at;
		if (*at == '%' && !is_modest_conversion(at + 1, end))
			break;
		at += *at == '\\';
	}
	return NULL;
}

static bool is_balanced(const char *at, const char *end)
{
	char closers[DEEPEST_NESTING];
	size_t chain_before[DEEPEST_NESTING], depth = 0, chain = 0;

	for (; at < end; at++) {
		if (*at == '"' || *at == '\'') {
			at = skip_quoted(at, end);
			if (!at)
				return false;
		} else if (strchr("([{", *at)) {
			if (depth == DEEPEST_NESTING)
				return false;
			chain_before[depth] = chain;
			closers[depth++] = *at == '(' ? ')' : *at == '[' ? ']' : '}';
		} else if (strchr(")]}", *at)) {
			if (!depth || closers[--depth] != *at)
				return false;
			chain = chain_before[depth] + (*at != '}');
		} else if (*at == ',') {
			chain = depth ? chain_before[depth - 1] : 0;
		} else if (ispunct((unsigned char)*at) && *at != '_') {
			chain++;
		}
		if (chain > LONGEST_CHAIN)
			return false;
	}
	return !depth;
}

bool ksym_trace_format_is_plain(struct ksym_bytes text)
{
	const char *start = find(text, print_label);

	if (!start ||
	    !find(text, "\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;"))
		return false;
	for (size_t i = 0; i < text.size; i++) {
		if ((text.data[i] < ' ' || text.data[i] > '~') && text.data[i] != '\t' &&
		    text.data[i] != '\n')
			return false;
	}
	return is_balanced(start + strlen(print_label), (const char *)text.data + text.size);
}
