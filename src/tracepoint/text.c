// SPDX-License-Identifier: MIT
/* The arguments of %s in a `print fmt`: strings, and helpers such as __print_flags(). */
#include "tracepoint/expression.h"

static uint64_t eval_operand(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			     size_t operand)
{
	return ksym_trace_eval_number(eval, expr->operands[operand]);
}

static void put_prefixed_hex(struct ksym_buf *out, uint64_t value)
{
	ksym_buf_puts(out, "0x");
	ksym_buf_put_hex(out, value, 0, ' ');
}

static void put_flags(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
		      struct ksym_buf *out)
{
	uint64_t flags = eval_operand(eval, expr, 0);
	struct ksym_bytes delimiter = { 0 };

	for (const struct ksym_trace_symbol *flag = expr->symbols; flag && flags;
	     flag = flag->next) {
		if (!flag->value || (flags & flag->value) != flag->value)
			continue;
		ksym_buf_put(out, delimiter.data, delimiter.size);
		ksym_buf_put(out, flag->name.data, flag->name.size);
		delimiter = expr->operands[1]->string;
		flags &= ~flag->value;
	}
	if (flags) {
		ksym_buf_put(out, delimiter.data, delimiter.size);
		put_prefixed_hex(out, flags);
	}
}

static void put_symbolic(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			 struct ksym_buf *out)
{
	uint64_t value = eval_operand(eval, expr, 0);
	const struct ksym_trace_symbol *symbol = expr->symbols;

	while (symbol && symbol->value != value)
		symbol = symbol->next;
	if (symbol)
		ksym_buf_put(out, symbol->name.data, symbol->name.size);
	else
		put_prefixed_hex(out, value);
}

void ksym_trace_put_hex(struct ksym_trace_eval *eval, struct ksym_bytes bytes, uint64_t count,
			char separator, struct ksym_buf *out)
{
	eval->is_invalid |= count > bytes.size;
	for (size_t i = 0; i < count && !eval->is_invalid; i++) {
		if (i && separator)
			ksym_buf_putc(out, separator);
		ksym_buf_put_hex(out, bytes.data[i], 2, '0');
	}
}

static void put_array(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
		      struct ksym_buf *out)
{
	struct ksym_bytes array = ksym_trace_eval_bytes(eval, expr->operands[0]);
	uint64_t count = eval_operand(eval, expr, 1), size = eval_operand(eval, expr, 2);

	ksym_buf_putc(out, '{');
	for (uint64_t i = 0; i < count && !eval->is_invalid && !eval->is_unknown; i++) {
		if (i)
			ksym_buf_putc(out, ',');
		put_prefixed_hex(out, ksym_trace_eval_element(eval, array, i, size));
	}
	ksym_buf_putc(out, '}');
}

static bool test_bit(const struct ksym_trace_eval *eval, struct ksym_bytes bytes, size_t bit)
{
	bool is_big_endian = eval->kernel->swap != KSYM_HOST_BIG_ENDIAN;
	size_t byte = bit / 8 ^ (is_big_endian ? eval->kernel->long_size - 1 : 0);

	return byte < bytes.size && (bytes.data[byte] >> bit % 8 & 1);
}

static void put_bit_list(const struct ksym_trace_eval *eval, struct ksym_bytes bytes, size_t bits,
			 struct ksym_buf *out)
{
	size_t start = out->len;

	for (size_t bit = 0; bit < bits; bit++) {
		size_t first = bit;

		if (!test_bit(eval, bytes, bit))
			continue;
		while (bit + 1 < bits && test_bit(eval, bytes, bit + 1))
			bit++;
		if (out->len > start)
			ksym_buf_putc(out, ',');
		ksym_buf_put_decimal(out, first, 0, ' ');
		if (bit > first) {
			ksym_buf_putc(out, '-');
			ksym_buf_put_decimal(out, bit, 0, ' ');
		}
	}
}

void ksym_trace_put_bitmap(struct ksym_trace_eval *eval, struct ksym_bytes bytes, uint64_t bits,
			   bool as_list, struct ksym_buf *out)
{
	unsigned int digit = 0;

	if (bits > 8 * (uint64_t)bytes.size) {
		eval->is_invalid = true;
		return;
	}
	if (as_list) {
		put_bit_list(eval, bytes, bits, out);
		return;
	}
	for (size_t bit = bits; bit--;) {
		digit = digit << 1 | test_bit(eval, bytes, bit);
		if (bit % 4)
			continue;
		ksym_buf_put_hex(out, digit, 0, ' ');
		digit = 0;
		if (bit && bit % 32 == 0)
			ksym_buf_putc(out, ',');
	}
}

/* A sample holds only the address of a constant string. Without its text, perf prints that. */
static void put_constant_string(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
				struct ksym_buf *out)
{
	uint64_t address = ksym_trace_truncate(ksym_trace_eval_number(eval, expr),
					       eval->kernel->long_size, false);
	const char *text = ksym_map_get(&eval->kernel->strings, address);

	if (text)
		ksym_buf_puts(out, text);
	else
		ksym_buf_put_hex(out, address, 0, ' ');
}

void ksym_trace_put_string(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			   struct ksym_buf *out)
{
	struct ksym_bytes bytes;

	expr = ksym_trace_eval_branch(eval, expr);
	switch (expr->op) {
	case KSYM_OP_PRINT_FLAGS:
		put_flags(eval, expr, out);
		break;
	case KSYM_OP_PRINT_SYMBOLIC:
		put_symbolic(eval, expr, out);
		break;
	case KSYM_OP_PRINT_HEX:
	case KSYM_OP_PRINT_HEX_STR:
		bytes = ksym_trace_eval_bytes(eval, expr->operands[0]);
		ksym_trace_put_hex(eval, bytes, eval_operand(eval, expr, 1),
				   expr->op == KSYM_OP_PRINT_HEX ? ' ' : 0, out);
		break;
	case KSYM_OP_PRINT_ARRAY:
		put_array(eval, expr, out);
		break;
	case KSYM_OP_PRINT_BITMASK:
	case KSYM_OP_PRINT_CPUMASK:
		bytes = ksym_trace_whole_bytes(expr->field, eval->raw);
		ksym_trace_put_bitmap(eval, bytes, 8 * bytes.size,
				      expr->op == KSYM_OP_PRINT_CPUMASK, out);
		break;
	case KSYM_OP_STRING:
	case KSYM_OP_ARRAY:
	case KSYM_OP_ADD:
		bytes = ksym_trace_eval_bytes(eval, expr);
		if (bytes.size)
			ksym_buf_put(out, bytes.data,
				     strnlen((const char *)bytes.data, bytes.size));
		break;
	default:
		put_constant_string(eval, expr, out);
	}
}
