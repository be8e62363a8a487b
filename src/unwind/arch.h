/* SPDX-License-Identifier: MIT */
/* What unwinding must know of an architecture. Registers have their DWARF numbers. */
#ifndef KSYM_UNWIND_ARCH_H
#define KSYM_UNWIND_ARCH_H

#include "base/util.h"

enum {
	KSYM_UNWIND_REGISTERS = 33
};

struct ksym_unwind_arch {
	uint16_t elf_machine;
	uint8_t perf_ip; /* the bit of the instruction pointer in sample_regs_user */

	/* The rest is zero where only the first frame can be had. */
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

#endif
