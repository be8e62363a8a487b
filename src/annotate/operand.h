/* SPDX-License-Identifier: MIT */
/* The address that an instruction calls, jumps to or refers to, read from objdump's text. */
#ifndef KSYM_ANNOTATE_OPERAND_H
#define KSYM_ANNOTATE_OPERAND_H

#include "symtab/arch.h"

enum ksym_link {
	KSYM_LINK_NONE,
	KSYM_LINK_CALL,
	KSYM_LINK_JUMP,
	KSYM_LINK_REFERENCE, /* a PC-relative address, which objdump gives in a comment */
};

struct ksym_operand {
	enum ksym_link link;
	uint64_t address;
	int start, end; /* of the address in the text; without one, both are the text's length */
};

struct ksym_operand ksym_operand_parse(const struct ksym_arch *arch, const char *text);

#endif
