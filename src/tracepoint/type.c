// SPDX-License-Identifier: MIT
/* The C types in a tracepoint's casts and field declarations. */
#include "base/text.h"
#include "tracepoint/expression.h"

enum {
	LONG = 0xff /* stands for the size of the recorded kernel's long */
};

/* A leading "__" is ignored. */
static const struct {
	const char *name;
	uint8_t size;
	bool is_signed;
} type_names[] = {
	{ "void", 1 },		{ "char", 1 },
	{ "short", 2, true },	{ "int", 4, true },
	{ "long", LONG, true }, { "uint", 4 },
	{ "ulong", LONG },	{ "u8", 1 },
	{ "u16", 2 },		{ "u32", 4 },
	{ "u64", 8 },		{ "s8", 1, true },
	{ "s16", 2, true },	{ "s32", 4, true },
	{ "s64", 8, true },	{ "uint8_t", 1 },
	{ "uint16_t", 2 },	{ "uint32_t", 4 },
	{ "uint64_t", 8 },	{ "int8_t", 1, true },
	{ "int16_t", 2, true }, { "int32_t", 4, true },
	{ "int64_t", 8, true }, { "be16", 2 },
	{ "be32", 4 },		{ "be64", 8 },
	{ "le16", 2 },		{ "le32", 4 },
	{ "le64", 8 },		{ "size_t", LONG },
	{ "uintptr_t", LONG },	{ "ssize_t", LONG, true },
	{ "loff_t", 8, true },	{ "pid_t", 4, true },
	{ "gfp_t", 4 },		{ "dev_t", 4 },
};

/* Applies one word of a type, such as the second "long" of "long long". */
static bool add_type_name(struct ksym_text_line word, struct ksym_trace_type *type)
{
	if (ksym_text_length(&word) > 2 && memcmp(word.start, "__", 2) == 0)
		word.start += 2;
	for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
		if (!ksym_text_equals(&word, type_names[i].name))
			continue;
		if (type->size == LONG && type_names[i].size == LONG)
			type->size = 8;
		else if (!type->size || !ksym_text_equals(&word, "int"))
			type->size = type_names[i].size;
		type->is_signed = type_names[i].is_signed;
		return true;
	}
	return false;
}

bool ksym_trace_parse_type(const char **at, const char *end, uint8_t long_size,
			   struct ksym_trace_type *out)
{
	bool is_type = false, says_signed = false, says_unsigned = false;
	unsigned int words = 0, stars = 0;

	*out = (struct ksym_trace_type){ 0 };
	while (*at < end && !isdigit((unsigned char)**at)) {
		struct ksym_text_line word = { *at, ksym_trace_word_end(*at, end) };

		if (word.start == word.end) {
			if (**at != ' ' && (**at != '*' || !words))
				break;
			stars += *(*at)++ == '*';
			continue;
		}
		if (stars && !ksym_text_equals(&word, "const"))
			break;
		says_signed |= ksym_text_equals(&word, "signed");
		says_unsigned |= ksym_text_equals(&word, "unsigned");
		is_type |= add_type_name(word, out) ||
			   (ksym_text_length(&word) > 2 && memcmp(word.end - 2, "_t", 2) == 0);
		words++;
		*at = word.end;
	}
	if (says_signed || says_unsigned)
		*out = (struct ksym_trace_type){ out->size ?: 4, says_signed };
	if (out->size == LONG || stars > 1)
		out->size = long_size;
	out->is_pointer = stars;
	return is_type || says_signed || says_unsigned || stars || words > 1;
}

static bool is_integer_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

struct ksym_trace_type ksym_trace_field_type(const struct ksym_trace_field *field,
					     uint8_t long_size)
{
	const char *at = field->declaration, *bracket = strchr(at, '[');
	const char *end = bracket ?: at + strlen(at);
	struct ksym_trace_type type;
	unsigned long count;
	char *after;

	if (field->place == KSYM_TRACE_INLINE || !bracket) {
		while (end > at && ksym_trace_is_word_char(end[-1]))
			end--;
	}
	ksym_trace_parse_type(&at, end, long_size, &type);
	if (!field->is_array) {
		if (type.is_pointer)
			return type;
		return (struct ksym_trace_type){ is_integer_size(field->size) ? field->size : 0,
						 field->is_signed };
	}

	/* An array's length may be a macro's name. Then only its type gives an element's size. */
	count = bracket ? strtoul(bracket + 1, &after, 0) : 0;
	if (count && *after == ']' && field->place == KSYM_TRACE_INLINE)
		type.size = is_integer_size(field->size / count) ? field->size / count : 0;
	else if (type.is_pointer)
		type.size = long_size;
	/* The format knows a typedef's sign, and that of a plain char, which varies. */
	type.is_signed |= field->is_signed && field->place == KSYM_TRACE_INLINE;
	type.is_pointer = true;
	return type;
}

static struct ksym_trace_type promote(struct ksym_trace_type type, uint8_t long_size)
{
	if (type.is_pointer)
		return (struct ksym_trace_type){ long_size };
	return type.size < 4 ? (struct ksym_trace_type){ 4, true } : type;
}

struct ksym_trace_type ksym_trace_common_type(struct ksym_trace_type a, struct ksym_trace_type b,
					      uint8_t long_size)
{
	a = promote(a, long_size);
	b = promote(b, long_size);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return a.is_signed ? b : a;
}
