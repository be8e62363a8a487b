/* SPDX-License-Identifier: MIT */
/* How to get from the registers at one instruction to those of its caller. */
#ifndef KSYM_UNWIND_RULE_H
#define KSYM_UNWIND_RULE_H

#include "base/hash.h"
#include "dwarf/cfi.h"
#include "space/image.h"
#include "unwind/arch.h"

enum {
	/* As a base: the canonical frame address, which is the stack pointer before the call. */
	KSYM_UNWIND_CFA = KSYM_UNWIND_REGISTERS
};

/* A value: a register plus an offset, or the result of an expression. */
struct ksym_recipe {
	uint8_t target; /* the register that gets it */
	uint8_t base;	/* for an expression: if this is the CFA, that starts on its stack */
	bool loads;	/* the value is the word at that address */
	uint32_t expression_size;
	uint64_t offset;
	const uint8_t *expression;
};

enum ksym_rule_kind {
	KSYM_RULE_UNKNOWN,
	KSYM_RULE_OUTERMOST,
	KSYM_RULE_CALL,
	KSYM_RULE_SIGNAL, /* the next frame was interrupted, and made no call */
};

struct ksym_rule {
	struct ksym_image *image;
	uint64_t offset;
	bool exact;

	enum ksym_rule_kind kind;
	uint8_t return_register;
	uint8_t count;
	/* Set if every register that changes was simply pushed: their bits, and how far down. */
	uint64_t pushed, pushed_size;
	struct ksym_recipe cfa;
	struct ksym_recipe registers[]; /* those that change */
};

/* One thread's rules, and its handles on the files' tables. Set `arch` and leave the rest zero. */
struct ksym_rules {
	const struct ksym_unwind_arch *arch;
	struct ksym_index known;
	struct ksym_map tables; /* by ELF file */
	struct ksym_arena arena;
};

/* `location` is that of an interrupted instruction if `exact`, and else one before a return. */
struct ksym_error *ksym_rules_find(struct ksym_rules *rules, struct ksym_location location,
				   bool exact, const struct ksym_rule **out);
void ksym_rules_free(struct ksym_rules *rules);

/* A frame's registers, and the copy of the stack that starts at `stack_start`. */
struct ksym_unwind_state {
	uint64_t values[KSYM_UNWIND_REGISTERS + 1];
	uint64_t known; /* a bit for each value */
	struct ksym_bytes stack;
	uint64_t stack_start;
	bool swap;
};

static inline bool ksym_unwind_register(const struct ksym_unwind_state *state, uint64_t number,
					uint64_t *out)
{
	if (number > KSYM_UNWIND_CFA || !(state->known >> number & 1))
		return false;
	*out = state->values[number];
	return true;
}

static inline bool ksym_unwind_load(const struct ksym_unwind_state *state, uint64_t address,
				    uint64_t *out)
{
	uint64_t offset = address - state->stack_start;

	if (offset >= state->stack.size || state->stack.size - offset < sizeof(*out))
		return false;
	*out = ksym_load_u64(state->stack.data + offset, state->swap);
	return true;
}

/* False if the expression needs what the sample lacks, or has an operation that is not known. */
bool ksym_unwind_evaluate(const struct ksym_unwind_state *state, const struct ksym_recipe *recipe,
			  uint64_t *out);

#endif
