// SPDX-License-Identifier: MIT
/* The DWARF expressions of call frame information: PLTs, signal frames and realigned stacks. */
#include <dwarf.h>

#include "timeline/unwind_rule.h"

enum {
	MAX_OPERANDS = 32
};

struct operands {
	uint64_t at[MAX_OPERANDS];
	size_t len;
};

static bool push(struct operands *stack, uint64_t value)
{
	if (stack->len == MAX_OPERANDS)
		return false;
	stack->at[stack->len++] = value;
	return true;
}

static bool push_copy(struct operands *stack, uint64_t below_top)
{
	return below_top < stack->len && push(stack, stack->at[stack->len - 1 - below_top]);
}

static bool push_register(struct operands *stack, const struct ksym_unwind_state *state,
			  uint64_t number, uint64_t offset)
{
	uint64_t value;

	return ksym_unwind_register(state, number, &value) && push(stack, value + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	int order = KSYM_COMPARE((int64_t)*left, (int64_t)right);

	if (atom == DW_OP_plus || atom == DW_OP_minus)
		*left += atom == DW_OP_plus ? right : -right;
	else if (atom == DW_OP_mul)
		*left *= right;
	else if (atom == DW_OP_and)
		*left &= right;
	else if (atom == DW_OP_or)
		*left |= right;
	else if (atom == DW_OP_xor)
		*left ^= right;
	else if (atom == DW_OP_shl && right < 64)
		*left <<= right;
	else if (atom == DW_OP_shr && right < 64)
		*left >>= right;
	else if (atom == DW_OP_eq || atom == DW_OP_ne)
		*left = (order == 0) == (atom == DW_OP_eq);
	else if (atom == DW_OP_lt || atom == DW_OP_ge)
		*left = (order < 0) == (atom == DW_OP_lt);
	else if (atom == DW_OP_gt || atom == DW_OP_le)
		*left = (order > 0) == (atom == DW_OP_gt);
	else
		return false;
	return true;
}

static bool change_top(const struct ksym_unwind_state *state, const Dwarf_Op *op,
		       struct operands *stack)
{
	uint64_t *top = &stack->at[stack->len - 1], was = *top;

	switch (op->atom) {
	case DW_OP_deref:
		return ksym_unwind_load(state, was, top);
	case DW_OP_plus_uconst:
		*top += op->number;
		return true;
	case DW_OP_neg:
		*top = -was;
		return true;
	case DW_OP_not:
		*top = ~was;
		return true;
	case DW_OP_drop:
		stack->len--;
		return true;
	case DW_OP_swap:
		if (stack->len < 2)
			return false;
		*top = top[-1];
		top[-1] = was;
		return true;
	default:
		return --stack->len && combine(op->atom, top - 1, was);
	}
}

static bool run(const struct ksym_unwind_state *state, const Dwarf_Op *op, struct operands *stack)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(stack, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(stack, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(stack, state, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(stack, state, op->number, op->number2);
	case DW_OP_call_frame_cfa:
		return push_register(stack, state, KSYM_UNWIND_CFA, 0);
	case DW_OP_dup:
		return push_copy(stack, 0);
	case DW_OP_over:
		return push_copy(stack, 1);
	case DW_OP_pick:
		return push_copy(stack, op->number);
	case DW_OP_nop:
		return true;
	default:
		return stack->len && change_top(state, op, stack);
	}
}

bool ksym_unwind_evaluate(const struct ksym_unwind_state *state, const Dwarf_Op *ops, size_t count,
			  uint64_t *out)
{
	struct operands stack = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!run(state, &ops[i], &stack))
			return false;
	}
	if (stack.len)
		*out = stack.at[stack.len - 1];
	return stack.len;
}
