// SPDX-License-Identifier: MIT
/* Validates a `print fmt` for libtraceevent, whose parser uses freed memory after an error. */
#include "tracepoint/syntax.h"

/* libtraceevent's parser recurses for each parenthesis, and for each operator of a chain. */
enum {
	MAX_NESTING = 256
};

struct scanner {
	const char *at, *end; /* `at` never points to a space */
	const struct ksym_trace_fields *fields;
	struct ksym_buf *out;
	const char *copied; /* the input up to here has been copied to `out` */
	unsigned int long_size, depth;
	bool in_table; /* inside the { value, name } pairs of a helper: constants only */
};

/*
 * The kernel's print helpers. Each letter is an argument: e an expression, s a string, d a dynamic
 * field, t a table of { value, name } pairs.
 */
static const struct {
	const char *name, *arguments;
} helpers[] = {
	{ "__print_flags", "est" },
	{ "__print_symbolic", "et" },
	{ "__print_hex", "ee" },
	{ "__print_hex_str", "ee" },
	{ "__print_array", "eee" },
	{ "__builtin_expect", "ee" },
	{ "__get_str", "d" },
	{ "__get_rel_str", "d" },
	{ "__get_bitmask", "d" },
	{ "__get_rel_bitmask", "d" },
	{ "__get_cpumask", "d" },
	{ "__get_rel_cpumask", "d" },
	{ "__get_dynamic_array", "d" },
	{ "__get_rel_dynamic_array", "d" },
	{ "__get_dynamic_array_len", "d" },
	{ "__get_rel_dynamic_array_len", "d" },
};

static bool take_expression(struct scanner *in);

static void advance(struct scanner *in, size_t len)
{
	for (in->at += len; in->at < in->end && *in->at == ' ';)
		in->at++;
}

static bool next_is(const struct scanner *in, const char *text)
{
	size_t len = strlen(text);

	return (size_t)(in->end - in->at) >= len && memcmp(in->at, text, len) == 0;
}

static bool take(struct scanner *in, const char *text)
{
	bool seen = next_is(in, text);

	if (seen)
		advance(in, strlen(text));
	return seen;
}

static size_t word_length(const struct scanner *in)
{
	size_t len = 0;

	while (in->at + len < in->end && ksym_trace_is_word_char(in->at[len]))
		len++;
	return len;
}

static bool take_word(struct scanner *in, const char *word)
{
	return word_length(in) == strlen(word) && take(in, word);
}

/* A number or an identifier, other than libtraceevent's keywords and helpers. */
static bool take_plain_word(struct scanner *in)
{
	size_t len = word_length(in);

	if (!len || next_is(in, "REC") || next_is(in, "sizeof") || next_is(in, "__get_") ||
	    next_is(in, "__print_") || next_is(in, "__builtin_"))
		return false;
	advance(in, len);
	return true;
}

static const struct ksym_trace_field *take_field(struct scanner *in)
{
	ksym_vec_for_each(field, in->fields) {
		if (take_word(in, field->name))
			return field;
	}
	return NULL;
}

/* Checks the conversion after a '%'. A '*' or long width could ask for gigabytes of padding. */
static bool is_bounded_conversion(const char *at, const char *end)
{
	size_t len = 0;

	while (at + len < end && strchr("0123456789#-+ .*hlzZL", at[len]))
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

static bool take_quoted(struct scanner *in, char quote)
{
	if (in->at == in->end || *in->at != quote)
		return false;
	for (const char *at = in->at + 1; at < in->end; at += 1 + (*at == '\\')) {
		if (*at == quote) {
			advance(in, (size_t)(at + 1 - in->at));
			return true;
		}
		if (*at == '%' && !is_bounded_conversion(at + 1, in->end))
			break;
	}
	return false;
}

static bool take_strings(struct scanner *in)
{
	bool taken = false;

	while (take_quoted(in, '"'))
		taken = true;
	return taken;
}

/*
 * Rewrites a signed char or short field with explicit sign extension: libtraceevent reads all
 * fields as unsigned. Applies only to a whole argument or branch of "?:", because libtraceevent
 * would regroup the added operators inside a larger expression.
 */
static bool take_narrow_field(struct scanner *in)
{
	struct scanner ahead = *in;
	const struct ksym_trace_field *field = take(&ahead, "REC->") ? take_field(&ahead) : NULL;
	unsigned int sign;

	if (!field || !field->is_signed || (field->size != 1 && field->size != 2) ||
	    strchr(field->declaration, '[') || (ahead.at < ahead.end && !strchr(",:)", *ahead.at)))
		return false;

	sign = 1U << (8 * field->size - 1);
	ksym_buf_printf(in->out, "%.*s(((REC->%s + %u) & %u) - %u)", (int)(in->at - in->copied),
			in->copied, field->name, sign, 2 * sign - 1, sign);
	in->at = in->copied = ahead.at;
	return true;
}

static bool take_table(struct scanner *in)
{
	bool valid;

	in->in_table = true;
	do {
		valid = take(in, "{") && take_expression(in) && take(in, ",") &&
			(take_strings(in) || take_expression(in)) && take(in, "}");
	} while (valid && take(in, ","));
	in->in_table = false;
	return valid;
}

static bool take_argument(struct scanner *in, char kind)
{
	const struct ksym_trace_field *field;

	switch (kind) {
	case 'e':
		return take_expression(in);
	case 's':
		return take_strings(in);
	case 't':
		return take_table(in);
	default:
		field = take_field(in);
		return field && field->place != KSYM_TRACE_INLINE;
	}
}

static bool take_arguments(struct scanner *in, const char *kinds)
{
	for (const char *before = "("; *kinds; kinds++, before = ",") {
		if (!take(in, before) || !take_argument(in, *kinds))
			return false;
	}
	return take(in, ")");
}

/* A type and its ')'. "(word)" is a cast only if an operand follows, or `must_be_type` is set. */
static bool take_type(struct scanner *in, bool must_be_type)
{
	struct scanner ahead = *in;
	size_t parts = 0;

	while (ahead.at < ahead.end && !isdigit((unsigned char)*ahead.at) &&
	       take_plain_word(&ahead))
		parts++;
	if (!parts)
		return false;
	parts += take(&ahead, "*");
	if (!take(&ahead, ")") || !(must_be_type || parts > 1 || word_length(&ahead) ||
				    next_is(&ahead, "(") || next_is(&ahead, "~")))
		return false;
	*in = ahead;
	return true;
}

static unsigned int size_of_type(const struct scanner *type, const char *end)
{
	static const struct {
		const char *ending;
		unsigned int size; /* 0: that of a long */
	} sizes[] = {
		{ "long long", 8 }, { "long", 0 },  { "*", 0 },	   { "size_t", 0 },
		{ "int", 4 },	    { "short", 2 }, { "char", 1 }, { "u64", 8 },
		{ "u32", 4 },	    { "u16", 2 },   { "u8", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = strlen(sizes[i].ending);

		if ((size_t)(end - type->at) >= len && memcmp(end - len, sizes[i].ending, len) == 0)
			return sizes[i].size ? sizes[i].size : type->long_size;
	}
	return 0;
}

/* Replaces sizeof(...) with its value: libtraceevent's own sizeof reads freed memory. */
static bool take_sizeof(struct scanner *in)
{
	const char *start = in->at;
	struct scanner type;
	unsigned int size = 0;

	if (!take_word(in, "sizeof") || !take(in, "("))
		return false;
	type = *in;
	if (take(in, "REC->")) {
		const struct ksym_trace_field *field = take_field(in);

		size = field && take(in, ")") ? field->size : 0;
	} else if (take_type(in, true)) {
		size = size_of_type(&type, memchr(type.at, ')', (size_t)(in->at - type.at)));
	}
	ksym_buf_printf(in->out, "%.*s%u ", (int)(start - in->copied), in->copied, size);
	in->copied = in->at;
	return size;
}

static bool take_index(struct scanner *in)
{
	return !take(in, "[") || (!in->in_table && take_plain_word(in) && take(in, "]"));
}

static bool take_primary(struct scanner *in)
{
	if (take(in, "("))
		return take_expression(in) && take(in, ")") && take_index(in);
	if ((!in->in_table && take_strings(in)) || take_quoted(in, '\'') || take_plain_word(in))
		return true;
	if (next_is(in, "sizeof"))
		return take_sizeof(in);
	if (in->in_table)
		return false;
	if (take(in, "REC->"))
		return take_field(in) && take_index(in);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (take_word(in, helpers[i].name))
			return take_arguments(in, helpers[i].arguments);
	}
	return false;
}

/* A unary operator or a cast. */
static bool take_prefix(struct scanner *in)
{
	struct scanner ahead = *in;

	if (next_is(in, "--") || next_is(in, "++"))
		return false;
	if (!take(&ahead, "-") && !take(&ahead, "+") && !take(&ahead, "!") && !take(&ahead, "~") &&
	    !(take(&ahead, "(") && take_type(&ahead, false)))
		return false;
	*in = ahead;
	return true;
}

/*
 * libtraceevent divides constants as it parses, and groups a / b * c from the right. To rule out a
 * division by zero, a divisor must be a sizeof or a non-zero number, and the last of its term.
 */
static bool next_is_divisor(const struct scanner *in)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf unused = { 0 };
	struct scanner ahead = *in;
	char number[32];

	ahead.out = &unused;
	ahead.copied = ahead.at;
	snprintf(number, sizeof(number), "%.*s", (int)word_length(in), in->at);
	if (!(strtoull(number, NULL, 0) ? take_plain_word(&ahead) : take_sizeof(&ahead)))
		return false;
	return !next_is(&ahead, "*") && !next_is(&ahead, "/") && !next_is(&ahead, "%");
}

/* A binary operator. "^" is refused: some versions of libtraceevent evaluate it as 0. */
static bool take_operator(struct scanner *in)
{
	static const char *const operators[] = { "<<", ">>", "<=", ">=", "==", "!=",
						 "&&", "||", "<",  ">",	 "&",  "|",
						 "+",  "-",  "*",  "/",	 "%" };
	struct scanner ahead = *in;

	if (next_is(in, "--") || next_is(in, "++"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (!take(&ahead, operators[i]))
			continue;
		if (strchr("/%", *operators[i]) && !next_is_divisor(&ahead))
			return false;
		*in = ahead;
		return true;
	}
	return false;
}

static void insert(struct scanner *in, char c)
{
	ksym_buf_put(in->out, in->copied, (size_t)(in->at - in->copied));
	ksym_buf_putc(in->out, c);
	in->copied = in->at;
}

/*
 * One branch of "?:", put in parentheses. Without them, libtraceevent ends the branch after its
 * first field, or crashes on an array index.
 */
static bool take_branch(struct scanner *in)
{
	if (take_narrow_field(in))
		return true;
	if (!next_is(in, "REC->") && !next_is(in, "("))
		return take_expression(in);
	insert(in, '(');
	if (!take_expression(in))
		return false;
	insert(in, ')');
	return true;
}

static bool take_expression(struct scanner *in)
{
	unsigned int depth = in->depth;

	do {
		while (++in->depth < MAX_NESTING && take_prefix(in))
			continue;
		if (in->depth >= MAX_NESTING || !take_primary(in))
			return false;
	} while (take_operator(in));
	if (take(in, "?") && !(take_branch(in) && take(in, ":") && take_branch(in)))
		return false;
	in->depth = depth;
	return true;
}

/* Words and stars, with one pair of brackets after the name or, for a dynamic field, before it. */
static bool is_supported_declaration(const struct ksym_trace_field *field)
{
	const char *text = field->declaration;
	struct scanner in = { text, text + strlen(text) };
	size_t words = 0;

	if (isdigit((unsigned char)*field->name) || strstr(text, "__attribute__"))
		return false;
	while (take_plain_word(&in) || (words && take(&in, "*")))
		words++;
	if (field->place != KSYM_TRACE_INLINE)
		return words > 1 && (!take(&in, "[]") || take_plain_word(&in)) && in.at == in.end;
	if (take(&in, "[")) {
		while (take_plain_word(&in) && (take(&in, "+") || take(&in, "*")))
			continue;
		if (!take(&in, "]"))
			return false;
	}
	return words > 1 && in.at == in.end;
}

static bool put_fields(const struct ksym_trace_fields *fields, struct ksym_buf *out)
{
	ksym_vec_for_each(field, fields) {
		if (!is_supported_declaration(field))
			return false;
		/* A blank line ends the common fields. libtraceevent needs only the first. */
		ksym_buf_printf(out, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n%s",
				field->declaration, field->offset, field->size, field->is_signed,
				field == fields->at ? "\n" : "");
	}
	return ksym_streq(fields->at->declaration, "unsigned short common_type") &&
	       !fields->at->offset && fields->at->size == 2 && fields->len > 1;
}

/* A return probe's format gives its function and caller in hex. The kernel's own trace names them.
 */
static void name_return_probe(struct scanner *in)
{
	static const char hex[] = "\"(%lx <- %lx)";

	if ((size_t)(in->at - in->copied) > strlen(hex) &&
	    memcmp(in->copied, hex, strlen(hex)) == 0) {
		ksym_buf_puts(in->out, "\"(%ps <- %pS)");
		in->copied += strlen(hex);
	}
}

bool ksym_trace_format_rewrite(struct ksym_bytes text, uint16_t id,
			       const struct ksym_trace_fields *fields, unsigned int long_size,
			       struct ksym_buf *out)
{
	const char *start = ksym_trace_after(text, "\nprint fmt: ");
	const char *end = (const char *)text.data + text.size;
	struct scanner in = { start, end - (end[-1] == '\n'), fields, out, start, long_size };

	for (const char *at = start; at < in.end; at++) {
		if ((*at < ' ' || *at > '~') && *at != '\t' && *at != '\n')
			return false;
	}
	ksym_buf_printf(out, "name: event\nID: %u\nformat:\n", id);
	if (!put_fields(fields, out))
		return false;

	ksym_buf_puts(out, "\nprint fmt: ");
	if (!take_strings(&in))
		return false;
	name_return_probe(&in);
	/* The kernel escapes tabs in arguments. A raw tab makes libtraceevent leak memory. */
	if (memchr(in.at, '\t', (size_t)(in.end - in.at)))
		return false;
	while (take(&in, ",")) {
		if (!take_narrow_field(&in) && !take_expression(&in))
			return false;
	}
	ksym_buf_printf(out, "%.*s\n", (int)(in.at - in.copied), in.copied);
	return in.at == in.end;
}
