// SPDX-License-Identifier: MIT
#include "tracepoint/printer.h"

#include "base/text.h"

enum {
	MAX_WIDTH = 999,
	MAX_TEXT_SIZE = 1 << 20,
	/* The kernel does not escape quotes in a format string, so several may look like its end.
	 */
	MAX_CLOSING_QUOTES = 8,
};

/* Literal text, and the conversion that follows it. */
struct conversion {
	struct ksym_bytes literal;
	char letter; /* 0 for text alone */
	char flags[6], extension[8];
	uint8_t size;
	/* The last two may be NULL. */
	const struct ksym_trace_expr *value, *width, *precision;
	struct conversion *next;
};

struct ksym_trace_print_fmt {
	const struct ksym_trace_kernel *kernel;
	const struct ksym_trace_fields *fields;
	struct conversion *conversions;
	/* By field: whether only arguments with an unknown value use it. NULL if that holds for
	 * none. */
	bool *is_appended;
};

/* Reads tracefs's printk_formats, whose lines are 0xADDRESS : "TEXT". */
struct ksym_error *ksym_trace_kernel_init(struct ksym_trace_kernel *kernel,
					  const struct ksym_tracing *tracing,
					  struct ksym_arena *arena)
{
	struct ksym_text lines =
		ksym_text_over(tracing->printk_formats.data, tracing->printk_formats.size);

	kernel->long_size = tracing->long_size == 4 ? 4 : 8;
	kernel->swap = tracing->big_endian != KSYM_HOST_BIG_ENDIAN;
	for (struct ksym_text_line line, word; ksym_text_next_line(&lines, &line);) {
		struct ksym_trace_parser in = { .arena = arena };
		struct ksym_bytes text;
		uint64_t address;

		if (!ksym_text_take_word(&line, &word) || !ksym_text_hex(&word, &address) ||
		    !ksym_text_take_word(&line, &word) || ksym_text_length(&line) < 2)
			continue;
		line.start++;
		line.end--;
		if (ksym_text_length(&line) >= 2 && memcmp(line.end - 2, "\\n", 2) == 0)
			line.end -= 2;
		KSYM_TRY_ALLOC(ksym_trace_unescape(&in, line.start, line.end, &text) &&
			       ksym_map_put(&kernel->strings, address, (void *)text.data));
	}
	return NULL;
}

static const struct ksym_trace_expr *parse_argument(struct ksym_trace_parser *in)
{
	while (in->at < in->end && *in->at == ' ')
		in->at++;
	return in->at < in->end && *in->at++ == ',' ? ksym_trace_parse_expr(in) : NULL;
}

/* A width or a precision: digits, "*" for an argument, or nothing. */
static bool parse_count(struct ksym_trace_parser *in, const char **at,
			const struct ksym_trace_expr **out)
{
	struct ksym_trace_expr count = { KSYM_OP_CONSTANT };
	char *end;

	if (**at == '*') {
		++*at;
		*out = parse_argument(in);
	} else if (isdigit((unsigned char)**at) || (*at)[-1] == '.') {
		count.value = strtoull(*at, &end, 10);
		*at = end;
		*out = ksym_arena_copy(in->arena, &count, sizeof(count));
		in->out_of_memory |= !*out;
	} else {
		return true;
	}
	return *out;
}

static uint8_t parse_size(const char **at, uint8_t long_size)
{
	uint8_t size = sizeof(int32_t);

	for (; **at && strchr("hlLzZtj", **at); ++*at) {
		if (**at == 'h')
			size = (*at)[-1] == 'h' ? 1 : 2;
		else
			size = **at == 'L' || **at == 'j' || (*at)[-1] == 'l' ? 8 : long_size;
	}
	return size;
}

/* Parses what follows a '%', and takes its arguments from `in`. */
static bool parse_conversion(struct ksym_trace_parser *in, const char **at, struct conversion *out)
{
	size_t len = strspn(*at, "-+ #0");

	if (len >= sizeof(out->flags))
		return false;
	memcpy(out->flags, *at, len);
	*at += len;
	if (!parse_count(in, at, &out->width))
		return false;
	if (**at == '.') {
		++*at;
		if (!parse_count(in, at, &out->precision))
			return false;
	}
	out->size = parse_size(at, in->kernel->long_size);
	if (!**at || !strchr("diuxXocsp", **at))
		return false;
	out->letter = *(*at)++;
	for (len = 0; out->letter == 'p' && isalnum((unsigned char)**at); ++*at) {
		if (len + 1 < sizeof(out->extension))
			out->extension[len++] = **at;
	}
	out->value = parse_argument(in);
	return out->value;
}

/* Splits the format string `at` into conversions. `in` is at the comma before the arguments. */
static struct conversion *parse_conversions(struct ksym_trace_parser *in, const char *at)
{
	struct conversion *first = NULL, **link = &first;

	do {
		struct conversion *conversion = ksym_arena_alloc(in->arena, sizeof(*conversion));

		in->out_of_memory |= !conversion;
		if (!conversion)
			return NULL;
		*link = conversion;
		link = &conversion->next;
		conversion->literal = (struct ksym_bytes){ (const uint8_t *)at, strcspn(at, "%") };
		at += conversion->literal.size;
		if (!*at++)
			break;
		if (*at == '%') {
			conversion->literal.size++;
			at++;
		} else if (!parse_conversion(in, &at, conversion)) {
			return NULL;
		}
	} while (*at);

	while (in->at < in->end && (isspace((unsigned char)*in->at) || *in->at == ','))
		in->at++;
	return in->at == in->end ? first : NULL;
}

/* The next quote that a comma or the end of the text follows. */
static const char *find_closing_quote(const char *at, const char *end)
{
	for (; at < end; at += 1 + (*at == '\\' && at + 1 < end)) {
		if (*at == '"' && (at + 1 == end || at[1] == ','))
			return at;
	}
	return NULL;
}

static struct conversion *parse_print_fmt(struct ksym_trace_parser *in)
{
	const char *start = in->at + 1, *quote = in->at;

	if (in->at >= in->end || *in->at != '"')
		return NULL;
	for (size_t i = 0; i < MAX_CLOSING_QUOTES; i++) {
		struct conversion *conversions;
		struct ksym_bytes text;

		quote = find_closing_quote(quote + 1, in->end);
		if (!quote || !ksym_trace_unescape(in, start, quote, &text))
			break;
		in->at = quote + 1;
		conversions = parse_conversions(in, (const char *)text.data);
		if (conversions)
			return conversions;
	}
	return NULL;
}

/* A return probe's format gives its function and caller in hex. The kernel's own trace names them.
 */
static void name_return_probe(struct conversion *conversion)
{
	for (; conversion; conversion = conversion->next) {
		const char *name = conversion->value && conversion->value->op == KSYM_OP_FIELD
					   ? conversion->value->field->name
					   : "";
		bool is_function = ksym_streq(name, "__probe_func");

		if (is_function || ksym_streq(name, "__probe_ret_ip")) {
			conversion->letter = 'p';
			conversion->extension[0] = is_function ? 's' : 'S';
		}
	}
}

static void mark_fields(const struct ksym_trace_print_fmt *print_fmt,
			const struct ksym_trace_expr *expr, bool is_appended)
{
	bool has_field = expr->op == KSYM_OP_FIELD || expr->op == KSYM_OP_ARRAY;

	for (size_t i = 0; has_field && i < print_fmt->fields->len; i++) {
		if (print_fmt->fields->at[i].name == expr->field->name)
			print_fmt->is_appended[i] = is_appended;
	}
	for (size_t i = 0; i < ARRAY_SIZE(expr->operands) && expr->operands[i]; i++)
		mark_fields(print_fmt, expr->operands[i], is_appended);
}

/* The width may be what is unknown, as in "%*pbl" with nr_cpu_ids. */
static bool has_unknown(const struct conversion *conversion)
{
	return conversion->value->has_unknown ||
	       (conversion->width && conversion->width->has_unknown) ||
	       (conversion->precision && conversion->precision->has_unknown);
}

static struct ksym_error *find_appended_fields(struct ksym_trace_print_fmt *print_fmt,
					       struct ksym_arena *arena)
{
	const struct conversion *at;

	for (at = print_fmt->conversions; at; at = at->next) {
		if (!at->value || !has_unknown(at))
			continue;
		if (!print_fmt->is_appended)
			print_fmt->is_appended =
				ksym_arena_alloc(arena, print_fmt->fields->len * sizeof(bool));
		KSYM_TRY_ALLOC(print_fmt->is_appended);
		mark_fields(print_fmt, at->value, true);
	}
	for (at = print_fmt->conversions; at && print_fmt->is_appended; at = at->next) {
		if (at->value && !has_unknown(at))
			mark_fields(print_fmt, at->value, false);
	}
	return NULL;
}

struct ksym_error *ksym_trace_compile(const struct ksym_trace_kernel *kernel,
				      const struct ksym_tracing_format *format,
				      const struct ksym_trace_fields *fields,
				      struct ksym_arena *arena,
				      const struct ksym_trace_print_fmt **out)
{
	const char *end = (const char *)format->text.data + format->text.size;
	struct ksym_trace_parser in = { ksym_trace_after(format->text, "\nprint fmt: "),
					end - (end[-1] == '\n'), kernel, fields, arena };
	struct ksym_trace_print_fmt print_fmt = { kernel, fields, parse_print_fmt(&in) };

	*out = NULL;
	KSYM_TRY_ALLOC(!in.out_of_memory);
	if (!print_fmt.conversions)
		return NULL;
	name_return_probe(print_fmt.conversions);
	KSYM_TRY(find_appended_fields(&print_fmt, arena));
	*out = ksym_arena_copy(arena, &print_fmt, sizeof(print_fmt));
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

static int eval_count(struct ksym_trace_eval *eval, const struct ksym_trace_expr *count, int absent)
{
	return count ? (int)ksym_trace_eval_number(eval, count) : absent;
}

static void put_integer(struct ksym_trace_eval *eval, const struct conversion *conversion,
			int width, struct ksym_buf *out)
{
	char letter = conversion->letter, format[24];
	bool is_signed = letter == 'd' || letter == 'i';
	uint64_t value = ksym_trace_truncate(ksym_trace_eval_number(eval, conversion->value),
					     conversion->size, is_signed);
	bool is_negative = is_signed && (int64_t)value < 0;
	bool pads_zeros = conversion->flags[0] == '0';
	int precision;

	/* The common conversions avoid printf, which would take most of the time. */
	if (!conversion->flags[pads_zeros] && !conversion->precision && width >= 0 &&
	    !(is_negative && width) && letter != 'X' && letter != 'o') {
		if (is_negative)
			ksym_buf_putc(out, '-');
		(letter == 'x' ? ksym_buf_put_hex
			       : ksym_buf_put_decimal)(out, is_negative ? -value : value,
						       (unsigned int)width, pads_zeros ? '0' : ' ');
		return;
	}
	precision = eval_count(eval, conversion->precision, -1);
	eval->is_invalid |= precision > MAX_WIDTH;
	snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags, letter);
	if (!eval->is_invalid)
		ksym_buf_printf(out, format, width, precision, (unsigned long long)value);
}

static struct ksym_error *put_pointer(struct ksym_trace_eval *eval,
				      const struct conversion *conversion,
				      const struct ksym_trace_namer *namer, struct ksym_buf *out)
{
	uint64_t address = ksym_trace_truncate(ksym_trace_eval_number(eval, conversion->value),
					       eval->kernel->long_size, false);
	unsigned int code = ksym_trace_code_of_conversion(conversion->extension[0]);
	const char *symbol = NULL;
	uint64_t offset = 0;

	if (code && namer && !eval->is_unknown && !eval->is_invalid)
		KSYM_TRY(namer->name(namer->context, address, &symbol, &offset));
	if (!code && !address) {
		ksym_buf_puts(out, "(nil)");
		return NULL;
	}
	if (symbol)
		ksym_buf_puts(out, symbol);
	if (!symbol || (code & KSYM_TRACE_CODE_OFFSET)) {
		ksym_buf_puts(out, symbol ? "+0x" : "0x");
		ksym_buf_put_hex(out, symbol ? offset : address, 0, ' ');
	}
	return NULL;
}

/* Pads the text from `start` on with spaces: on the right for a negative width. */
static void pad(struct ksym_buf *out, size_t start, int width)
{
	size_t len = out->len - start, wanted = (size_t)abs(width);

	if (len >= wanted)
		return;
	ksym_buf_fill(out, ' ', wanted - len);
	if (width > 0 && !out->failed) {
		memmove(out->data + start + wanted - len, out->data + start, len);
		memset(out->data + start, ' ', wanted - len);
	}
}

static struct ksym_error *put_conversion(struct ksym_trace_eval *eval,
					 const struct conversion *conversion,
					 const struct ksym_trace_namer *namer, struct ksym_buf *out)
{
	/* For these two, the width is the number of bytes or bits to print. */
	bool width_is_length = conversion->extension[0] == 'h' || conversion->extension[0] == 'b';
	int width = eval_count(eval, conversion->width, conversion->extension[0] == 'h');
	size_t start = out->len, limit;
	char c;

	if (!width_is_length && (width > MAX_WIDTH || width < -MAX_WIDTH)) {
		eval->is_invalid = true;
		return NULL;
	}
	switch (conversion->letter) {
	case 's':
		limit = (size_t)eval_count(eval, conversion->precision, -1);
		ksym_trace_put_string(eval, conversion->value, out);
		out->len = start + KSYM_MIN(out->len - start, limit);
		break;
	case 'c':
		c = (char)ksym_trace_eval_number(eval, conversion->value);
		ksym_buf_put(out, &c, c != '\0');
		break;
	case 'p':
		if (!ksym_trace_put_pointee(eval, conversion->value, conversion->extension,
					    (uint64_t)width, out))
			KSYM_TRY(put_pointer(eval, conversion, namer, out));
		break;
	default:
		put_integer(eval, conversion, width, out);
	}
	if (eval->is_unknown) {
		eval->is_unknown = false;
		out->len = start;
		ksym_buf_putc(out, '?');
	}
	if (width && !width_is_length)
		pad(out, start, strchr(conversion->flags, '-') ? -abs(width) : width);
	return NULL;
}

struct ksym_error *ksym_trace_print(const struct ksym_trace_print_fmt *print_fmt,
				    struct ksym_bytes raw, const struct ksym_trace_namer *namer,
				    struct ksym_buf *out, bool *printed)
{
	struct ksym_trace_eval eval = { print_fmt->kernel, raw };
	size_t start = out->len;

	*printed = false;
	for (const struct conversion *at = print_fmt->conversions; at; at = at->next) {
		ksym_buf_put(out, at->literal.data, at->literal.size);
		if (at->letter)
			KSYM_TRY(put_conversion(&eval, at, namer, out));
		if (eval.is_invalid || out->len - start > MAX_TEXT_SIZE) {
			out->len = start;
			return NULL;
		}
	}
	for (size_t i = 0; print_fmt->is_appended && i < print_fmt->fields->len; i++) {
		if (!print_fmt->is_appended[i])
			continue;
		ksym_buf_printf(out, " %s=", print_fmt->fields->at[i].name);
		ksym_trace_put_field(&print_fmt->fields->at[i], raw, out);
	}
	*printed = true;
	return NULL;
}
