// SPDX-License-Identifier: MIT
/* The instructions that an oops prints around the fault. */
#include <elf.h>

#include "oops/oops.h"

enum {
	PPC_DUMP_WORDS = 16,
	XTENSA_DUMP_BYTES = 32,
};

/* "0f", "<0f>", "(e5832000)", or "??" and "XXXXXXXX" for memory that could not be read. */
static bool add_word(struct ksym_oops_code *code, struct ksym_text_line word)
{
	size_t digits = ksym_text_length(&word);
	char mark = 0;
	uint64_t value;

	if (digits > 2 && ((*word.start == '<' && word.end[-1] == '>') ||
			   (*word.start == '(' && word.end[-1] == ')'))) {
		mark = *word.start++;
		word.end--;
		digits -= 2;
	}
	if (digits != 2 && digits != 4 && digits != 8)
		return false;

	code->words++;
	if (*word.start == '?' || *word.start == 'X') {
		if (code->mark)
			code->cut = true;
		else
			code->size = 0;
		return true;
	}
	if (!ksym_text_hex(&word, &value) || code->size + digits / 2 > sizeof(code->bytes))
		return false;
	if (code->cut)
		return true;

	if (mark && !code->mark) {
		code->mark = mark;
		code->fault = code->size;
	}
	if (!code->size)
		code->word_size = (unsigned int)digits / 2;
	for (size_t i = 0; i < digits / 2; i++)
		code->bytes[code->size++] = (uint8_t)(value >> (8 * i));
	return true;
}

/* The lines below "Instruction dump:" have no label: their words are those of the right length. */
static bool continue_dump(struct ksym_oops_code *code, struct ksym_text_line rest)
{
	unsigned int awaited = code->words_awaited;
	struct ksym_text_line word;

	while (rest.start < rest.end && code->words_awaited) {
		ksym_text_take_word(&rest, &word);
		if (ksym_text_length(&word) >= 8 && add_word(code, word))
			code->words_awaited--;
	}
	if (code->words_awaited == awaited) {
		code->words_awaited = 0;
		return false;
	}
	return !code->words_awaited && code->mark;
}

/* MIPS: "Cause : 8080000c", with the top bit set if the fault was in a branch's delay slot. */
static bool is_in_delay_slot(struct ksym_text_line rest)
{
	struct ksym_text_line word;
	uint64_t cause;

	return ksym_text_take_word(&rest, &word) && ksym_text_hex(&word, &cause) && cause >> 31 & 1;
}

bool ksym_oops_read_code(struct ksym_oops_code *code, const struct ksym_text_line *line)
{
	struct ksym_text_line rest = { ksym_oops_after(line, "Cause : "), line->end }, word;

	if (line->start == line->end)
		return false;
	if (rest.start)
		*code = (struct ksym_oops_code){ .in_delay_slot = is_in_delay_slot(rest) };
	if (ksym_oops_after(line, "Instruction dump:")) {
		*code = (struct ksym_oops_code){ .words_awaited = PPC_DUMP_WORDS };
		rest.start = ksym_oops_after(line, "Instruction dump:");
		if (ksym_oops_skip(rest.start, rest.end, " ") == rest.end)
			return false;
		return continue_dump(code, rest);
	}
	rest.start = ksym_oops_after(line, "Code: ");
	if (!rest.start)
		return code->words_awaited && continue_dump(code, *line);

	*code = (struct ksym_oops_code){ .in_delay_slot = code->in_delay_slot && !code->words };
	while (rest.start < rest.end) {
		if (ksym_text_take_word(&rest, &word) && !add_word(code, word))
			break;
	}
	return code->mark;
}

bool ksym_oops_ends_dump(const struct ksym_text_line *line)
{
	return ksym_oops_after(line, "Code: ") || ksym_oops_after(line, "RIP: 0033:") ||
	       ksym_oops_after(line, "---[ end ");
}

/* Nearly every A32 instruction has the condition "always", 0xe, in its top bits. */
static bool looks_like_a32(const struct ksym_oops_code *code)
{
	size_t always = 0;

	for (size_t at = 3; at < code->size; at += 4)
		always += code->bytes[at] >> 4 == 0xe;
	return 2 * always > code->size / 4;
}

const struct ksym_arch *ksym_oops_code_arch(const struct ksym_oops_code *code,
					    const struct ksym_arch *likely)
{
	uint16_t machine = likely->elf_machine;

	if (code->word_size == 1) {
		if (machine == EM_386)
			return likely;
		/* Xtensa prints bytes too, but fewer. */
		return machine != EM_NONE || code->words > XTENSA_DUMP_BYTES
			       ? ksym_arch_from_uname("x86_64")
			       : NULL;
	}
	if (code->mark == '(') {
		if (machine == EM_ARM || machine == EM_RISCV)
			return likely;
		if (code->word_size == 2)
			return NULL;
		return ksym_arch_from_uname(
			machine != EM_AARCH64 && looks_like_a32(code) ? "arm" : "arm64");
	}
	if (code->word_size != 4)
		return NULL;
	if (machine == EM_MIPS || machine == EM_LOONGARCH || machine == EM_PPC64)
		return likely;
	return code->words == PPC_DUMP_WORDS ? ksym_arch_from_uname("ppc64") : NULL;
}
