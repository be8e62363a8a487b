// SPDX-License-Identifier: MIT
/* The DWARF expressions of call frame information: PLTs, signal frames and realigned stacks. */
#include <dwarf.h>

#include "dwarf/encoding.h"
#include "unwind/internal.h"

enum {
	MAX_OPERANDS = 32,
	LONGEST_EXPRESSION = 1024, /* bytes; it is run for every sample */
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

	return number != KSYM_UNWIND_CFA && ksym_unwind_register(state, number, &value) &&
	       push(stack, value + offset);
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

static bool change_top(const struct ksym_unwind_state *state, uint8_t atom, struct ksym_cursor *in,
		       struct operands *stack)
{
	uint64_t *top = &stack->at[stack->len - 1], was = *top;

	switch (atom) {
	case DW_OP_deref:
		return ksym_unwind_load(state, was, top);
	case DW_OP_plus_uconst:
		*top += ksym_cursor_uleb128(in);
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
		return --stack->len && combine(atom, top - 1, was);
	}
}

static uint64_t take_constant(uint8_t atom, struct ksym_cursor *in)
{
	switch (atom) {
	case DW_OP_const1u:
		return ksym_cursor_u8(in);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)ksym_cursor_u8(in);
	case DW_OP_const2u:
		return ksym_cursor_u16(in);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)ksym_cursor_u16(in);
	case DW_OP_const4u:
		return ksym_cursor_u32(in);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)ksym_cursor_u32(in);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return ksym_cursor_u64(in);
	default:
		return ksym_cursor_leb128(in, atom == DW_OP_consts);
	}
}

static bool run(const struct ksym_unwind_state *state, struct ksym_cursor *in,
		struct operands *stack)
{
	uint8_t atom = ksym_cursor_u8(in);
	uint64_t number;

	switch (atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(stack, atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(stack, take_constant(atom, in));
	case DW_OP_breg0 ... DW_OP_breg31:
	case DW_OP_bregx:
		number = atom == DW_OP_bregx ? ksym_cursor_uleb128(in)
					     : (uint64_t)atom - DW_OP_breg0;
		return push_register(stack, state, number, ksym_cursor_leb128(in, true));
	case DW_OP_dup:
		return push_copy(stack, 0);
	case DW_OP_over:
		return push_copy(stack, 1);
	case DW_OP_pick:
		return push_copy(stack, ksym_cursor_u8(in));
	case DW_OP_nop:
		return true;
	default:
		return stack->len && change_top(state, atom, in, stack);
	}
}

bool ksym_unwind_evaluate(const struct ksym_unwind_state *state, const struct ksym_recipe *recipe,
			  uint64_t *out)
{
	struct ksym_cursor in =
		ksym_cursor_make(recipe->expression, recipe->expression_size, state->swap);
	struct operands stack = { 0 };

	if (in.left > LONGEST_EXPRESSION)
		return false;
	stack.len = recipe->base == KSYM_UNWIND_CFA &&
		    ksym_unwind_register(state, recipe->base, stack.at);
	while (in.left) {
		if (!run(state, &in, &stack) || in.failed)
			return false;
	}
	if (stack.len)
		*out = stack.at[stack.len - 1];
	return stack.len;
}
