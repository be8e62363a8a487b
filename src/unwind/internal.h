/* SPDX-License-Identifier: MIT */
/* Private to unwind/. */
#ifndef KSYM_UNWIND_INTERNAL_H
#define KSYM_UNWIND_INTERNAL_H

#include "base/hash.h"
#include "dwarf/cfi.h"
#include "unwind/unwind.h"

/* arch.c: what unwinding must know of an architecture. Registers have their DWARF numbers. */

enum {
	KSYM_UNWIND_REGISTERS = 33
};

struct ksym_unwind_arch {
	uint16_t elf_machine;
	uint8_t perf_ip; /* the bit of the instruction pointer in sample_regs_user */

	/* But for `sp` on ppc64, the rest is zero where only the first frame can be had. */
	uint8_t register_count, sp, pc;
	uint8_t link;	      /* holds the return address after a call; 0: the stack does */
	uint64_t preserved;   /* a bit for each register that a call keeps */
	bool signs_addresses; /* return addresses may carry a signature in their top bits */
	uint8_t perf_bits[KSYM_UNWIND_REGISTERS];

	/* The two instructions that a signal handler returns to, which may lack a table. */
	struct {
		const char *code;
		uint8_t size, first_size;
		uint16_t context; /* from the stack pointer to the saved registers */
		uint8_t slots[KSYM_UNWIND_REGISTERS];
	} sigreturn;

	/* Linkers may write no table for the PLT, whose stubs leave the stack alone. */
	uint8_t plt_header_size;
	uint8_t plt_stub_size; /* if set, that holds only for the first instruction of each */
};

/* NULL if not even the instruction pointer can be found. */
const struct ksym_unwind_arch *ksym_unwind_arch_find(uint16_t elf_machine);

/* rule.c: how to get from the registers at one instruction to those of its caller. */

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
	enum ksym_link_state link;
	bool has_frame;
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
