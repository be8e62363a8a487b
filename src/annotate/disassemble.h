/* SPDX-License-Identifier: MIT */
/* Disassembles bytes by running objdump, or a cross objdump, without a shell. */
#ifndef KSYM_ANNOTATE_DISASSEMBLE_H
#define KSYM_ANNOTATE_DISASSEMBLE_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"
#include "symtab/arch.h"

struct ksym_code {
	const struct ksym_arch *arch;
	bool big_endian;	 /* the byte order of the instructions */
	bool thumb;		 /* on arm */
	uint32_t elf_flags;	 /* of its file, or 0 */
	uint64_t address;	 /* of the first byte */
	struct ksym_bytes bytes; /* as they lie in memory */
	const char *objdump;	 /* the program to run; NULL: choose by the architecture */
	const char *style;	 /* for objdump -M, such as "intel"; or NULL */
};

struct ksym_instruction {
	uint64_t address;
	uint32_t size;
	const char *text; /* printable, without tabs: "mov    %rsp,%rbp" */
};

/* All zeros is empty. */
struct ksym_disassembly {
	KSYM_VEC(struct ksym_instruction) instructions;
	struct ksym_arena arena;
};

/* Appends to `out`. Fails with ENOENT, naming the package to install, if objdump is missing. */
struct ksym_error *ksym_disassemble(const struct ksym_code *code, struct ksym_disassembly *out);
void ksym_disassembly_free(struct ksym_disassembly *disassembly);

enum ksym_link {
	KSYM_LINK_NONE,
	KSYM_LINK_CALL,
	KSYM_LINK_JUMP,
	KSYM_LINK_REFERENCE, /* a PC-relative address, which objdump gives in a comment */
};

/* The address that an instruction calls, jumps to or refers to, read from objdump's text. */
struct ksym_operand {
	enum ksym_link link;
	uint64_t address;
	int start, end; /* of the address in the text; without one, both are the text's length */
};

struct ksym_operand ksym_operand_parse(const struct ksym_arch *arch, const char *text);

#endif
