/* SPDX-License-Identifier: MIT */
/* A function's bytes, and where they came from. */
#ifndef KSYM_ANNOTATE_CODE_H
#define KSYM_ANNOTATE_CODE_H

#include "annotate/annotate.h"
#include "elf/file.h"

/* A function's code, which lives as long as the replay. */
struct ksym_function_code {
	struct ksym_code code;	   /* at its address at run time in a kernel, and else as linked */
	struct ksym_object object; /* `elf` is NULL for code from the kernel's memory */
	const char *path;

	struct ksym_kernel *kernel; /* NULL for user code */
	uint64_t time;		    /* when the function was in that kernel */
};

struct ksym_error *ksym_function_code_read(struct ksym_replay *replay,
					   const struct ksym_hot_function *function,
					   struct ksym_function_code *out);

/* unlinked.c: the targets of instructions in a .ko file, which only its relocations give. */

/* All zeros has no relocations. */
struct ksym_unlinked {
	const struct ksym_function_code *code;
	bool has_addends;
	KSYM_VEC(struct ksym_relocation) relocations; /* of the function, by offset */
	size_t next;
	struct ksym_elf_symbols symbols;
	struct ksym_symtab *sized; /* by section << 32 | offset */
};

struct ksym_unlinked_target {
	const char *symbol;
	uint64_t offset;
	bool in_section; /* it lies in the function's own section, at `address` */
	uint64_t address;
};

/* Does nothing unless the code came from a relocatable file. */
struct ksym_error *ksym_unlinked_open(const struct ksym_function_code *code,
				      struct ksym_unlinked *out);
void ksym_unlinked_free(struct ksym_unlinked *unlinked);

/* False if no relocation changes the instruction. Call it in ascending order of address. */
bool ksym_unlinked_target(struct ksym_unlinked *unlinked,
			  const struct ksym_instruction *instruction,
			  const struct ksym_operand *operand, struct ksym_unlinked_target *out);

#endif
