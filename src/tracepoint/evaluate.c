// SPDX-License-Identifier: MIT
/* Computes the numbers and arrays of a `print fmt` for one sample, by C's rules. */
#include "tracepoint/expression.h"

static uint64_t convert(const struct ksym_trace_eval *eval, uint64_t value,
			struct ksym_trace_type type)
{
	if (type.is_pointer)
		return ksym_trace_truncate(value, eval->kernel->long_size, false);
	return type.size ? ksym_trace_truncate(value, type.size, type.is_signed) : value;
}

static uint64_t invalid(struct ksym_trace_eval *eval)
{
	/* An unknown operand counts as 0, which must not pass for a division by zero. */
	eval->is_invalid |= !eval->is_unknown;
	return 0;
}

static bool is_true(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr)
{
	return expr->op == KSYM_OP_ARRAY || ksym_trace_eval_number(eval, expr);
}

const struct ksym_trace_expr *ksym_trace_eval_branch(struct ksym_trace_eval *eval,
						     const struct ksym_trace_expr *expr)
{
	for (;;) {
		if (expr->op == KSYM_OP_CONDITIONAL)
			expr = expr->operands[is_true(eval, expr->operands[0]) ? 1 : 2];
		else if (expr->op == KSYM_OP_CAST && expr->type.is_pointer)
			expr = expr->operands[0];
		else
			return expr;
	}
}

struct ksym_bytes ksym_trace_eval_bytes(struct ksym_trace_eval *eval,
					const struct ksym_trace_expr *expr)
{
	expr = ksym_trace_eval_branch(eval, expr);
	if (expr->op == KSYM_OP_STRING)
		return expr->string;
	if (expr->op == KSYM_OP_ARRAY)
		return ksym_trace_whole_bytes(expr->field, eval->raw);
	if (expr->op == KSYM_OP_ADD && expr->type.is_pointer) {
		struct ksym_bytes bytes = ksym_trace_eval_bytes(eval, expr->operands[0]);
		uint64_t count = ksym_trace_eval_number(eval, expr->operands[1]);

		if (count < bytes.size / expr->type.size)
			return (struct ksym_bytes){ bytes.data + count * expr->type.size,
						    bytes.size - count * expr->type.size };
	}
	invalid(eval);
	return (struct ksym_bytes){ 0 };
}

uint64_t ksym_trace_eval_element(struct ksym_trace_eval *eval, struct ksym_bytes array,
				 uint64_t index, uint64_t size)
{
	if (!size || index >= array.size / size)
		return invalid(eval);
	switch (size) {
	case 1:
		return array.data[index];
	case 2:
		return ksym_load_u16(array.data + 2 * index, eval->kernel->swap);
	case 4:
		return ksym_load_u32(array.data + 4 * index, eval->kernel->swap);
	case 8:
		return ksym_load_u64(array.data + 8 * index, eval->kernel->swap);
	default:
		return invalid(eval);
	}
}

static uint64_t divide(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr, uint64_t a,
		       uint64_t b)
{
	uint64_t quotient;

	if (!b)
		return invalid(eval);
	if (!expr->type.is_signed)
		quotient = a / b;
	else
		quotient = b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
	return expr->op == KSYM_OP_DIVIDE ? quotient : a - quotient * b;
}

static uint64_t shift(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr, uint64_t a,
		      uint64_t count)
{
	if (count >= 64)
		return invalid(eval);
	if (expr->op == KSYM_OP_SHIFT_LEFT)
		return a << count;
	return expr->type.is_signed ? (uint64_t)((int64_t)a >> count) : a >> count;
}

static uint64_t eval_binary(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr)
{
	uint64_t a = convert(eval, ksym_trace_eval_number(eval, expr->operands[0]), expr->type);
	uint64_t b = convert(eval, ksym_trace_eval_number(eval, expr->operands[1]), expr->type);
	int order =
		expr->type.is_signed ? KSYM_COMPARE((int64_t)a, (int64_t)b) : KSYM_COMPARE(a, b);

	if (expr->type.is_pointer)
		b *= expr->type.size;
	switch (expr->op) {
	case KSYM_OP_EQUAL:
		return order == 0;
	case KSYM_OP_NOT_EQUAL:
		return order != 0;
	case KSYM_OP_LESS:
		return order < 0;
	case KSYM_OP_LESS_EQUAL:
		return order <= 0;
	case KSYM_OP_GREATER:
		return order > 0;
	case KSYM_OP_GREATER_EQUAL:
		return order >= 0;
	case KSYM_OP_OR:
		return a | b;
	case KSYM_OP_XOR:
		return a ^ b;
	case KSYM_OP_AND:
		return a & b;
	case KSYM_OP_ADD:
		return a + b;
	case KSYM_OP_SUBTRACT:
		return a - b;
	case KSYM_OP_MULTIPLY:
		return a * b;
	case KSYM_OP_SHIFT_LEFT:
	case KSYM_OP_SHIFT_RIGHT:
		return shift(eval, expr, a, b);
	default:
		return divide(eval, expr, a, b);
	}
}

static uint64_t eval_index(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr)
{
	struct ksym_bytes array = ksym_trace_eval_bytes(eval, expr->operands[0]);
	uint64_t index = ksym_trace_eval_number(eval, expr->operands[1]);

	return ksym_trace_eval_element(eval, array, index, expr->type.size);
}

uint64_t ksym_trace_eval_number(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr)
{
	const struct ksym_trace_expr *const *operands = expr->operands;
	uint64_t value;

	switch (expr->op) {
	case KSYM_OP_CONSTANT:
		return expr->value;
	case KSYM_OP_FIELD:
		value = ksym_trace_number(expr->field, eval->raw);
		break;
	case KSYM_OP_ARRAY_LENGTH:
		return ksym_trace_whole_bytes(expr->field, eval->raw).size;
	case KSYM_OP_CAST:
		value = ksym_trace_eval_number(eval, operands[0]);
		break;
	case KSYM_OP_SWAP_BYTES:
		value = __builtin_bswap64(ksym_trace_eval_number(eval, operands[0])) >>
			(64 - 8 * expr->type.size);
		break;
	case KSYM_OP_INDEX:
		value = eval_index(eval, expr);
		break;
	case KSYM_OP_CONDITIONAL:
		value = ksym_trace_eval_number(eval, operands[is_true(eval, operands[0]) ? 1 : 2]);
		break;
	case KSYM_OP_LOGICAL_OR:
		return is_true(eval, operands[0]) || is_true(eval, operands[1]);
	case KSYM_OP_LOGICAL_AND:
		return is_true(eval, operands[0]) && is_true(eval, operands[1]);
	case KSYM_OP_EQUAL ... KSYM_OP_REMAINDER:
		value = eval_binary(eval, expr);
		break;
	case KSYM_OP_UNKNOWN:
		eval->is_unknown = true;
		return 0;
	default:
		return invalid(eval);
	}
	return convert(eval, value, expr->type);
}
