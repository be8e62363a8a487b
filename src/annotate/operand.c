// SPDX-License-Identifier: MIT
/* Finds the branch target or data address in an instruction's text, as objdump prints it. */
#include "annotate/disassemble.h"

#include <elf.h>
#include <fnmatch.h>

/* Patterns for the mnemonics of direct branches. A call is tried first. */
static const struct branches {
	uint16_t elf_machine;
	const char *calls, *jumps;
} all_branches[] = {
	{ EM_X86_64, "call*", "@(j*|loop*|xbegin)" },
	{ EM_386, "call*", "@(j*|loop*|xbegin)" },
	{ EM_AARCH64, "bl", "@(b|b.*|[ct]b?(n)z)" },
	{ EM_ARM, "bl?(x)?([a-z][a-z])", "@(b?([a-z][a-z])?(.[nw])|cb?(n)z)" },
	{ EM_PPC64, "bl", "b*" },
	{ EM_S390, "bras?(l)", "@(j*|br*|c*j*)" },
	{ EM_RISCV, "jal", "@(j|b@(eq|ne|lt|le|gt|ge)*)" },
};

/* x86 puts prefixes such as "bnd" and "cs" before the mnemonic, so every word is tried. */
static enum ksym_link find_branch(const struct branches *branches, const char *text)
{
	while (*(text += strspn(text, " "))) {
		size_t len = strcspn(text, " ");
		char word[16];

		snprintf(word, sizeof(word), "%.*s", (int)len, text);
		if (!fnmatch(branches->calls, word, FNM_EXTMATCH))
			return KSYM_LINK_CALL;
		if (!fnmatch(branches->jumps, word, FNM_EXTMATCH))
			return KSYM_LINK_JUMP;
		text += len;
	}
	return KSYM_LINK_NONE;
}

static enum ksym_link link_of(const struct ksym_arch *arch, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_branches); i++) {
		if (all_branches[i].elf_machine == arch->elf_machine)
			return find_branch(&all_branches[i], text);
	}
	return KSYM_LINK_NONE;
}

struct ksym_operand ksym_operand_parse(const struct ksym_arch *arch, const char *text)
{
	int len = (int)strlen(text);
	struct ksym_operand operand = { .start = len, .end = len };

	for (const char *at = text; (at = strstr(at, "0x")); at++) {
		char *end;
		uint64_t address = strtoull(at, &end, 16);
		enum ksym_link link;

		if (at - text < 2 || !strchr(" ,", at[-1]) || (*end && *end != ' '))
			continue;
		link = at[-2] == '#' ? KSYM_LINK_REFERENCE : link_of(arch, text);
		if (link != KSYM_LINK_NONE)
			return (struct ksym_operand){ link, address, (int)(at - text),
						      (int)(end - text) };
	}
	return operand;
}
