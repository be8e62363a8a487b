// SPDX-License-Identifier: MIT
/* The instructions that an oops prints around the fault. */
#include <elf.h>

#include "oops/oops.h"

enum {
	PPC_DUMP_WORDS = 16
};

static void restart(struct ksym_oops_code *code)
{
	*code = (struct ksym_oops_code){ .words_awaited = code->words_awaited };
}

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

	if (*word.start == '?' || *word.start == 'X') {
		if (code->mark)
			code->cut = true;
		else
			restart(code);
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

/* dmesg's colours may stand before and after the words. */
static struct ksym_text_line without_colours(struct ksym_text_line text)
{
	const char *plain = ksym_oops_after(&text, "\033[");

	while (plain == text.start + 2) {
		const char *last = memchr(plain, 'm', (size_t)(text.end - plain));

		text.start = last ? last + 1 : text.end;
		plain = ksym_oops_after(&text, "\033[");
	}
	text.end = plain ? plain - 2 : text.end;
	return text;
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

bool ksym_oops_read_code(struct ksym_oops_code *code, const struct ksym_text_line *line)
{
	const char *start = ksym_oops_after(line, "Code: ");
	struct ksym_text_line rest, word;

	if (ksym_oops_after(line, "Instruction dump:")) {
		*code = (struct ksym_oops_code){ .words_awaited = PPC_DUMP_WORDS };
		return false;
	}
	if (!start)
		return code->words_awaited && continue_dump(code, *line);

	*code = (struct ksym_oops_code){ 0 };
	rest = without_colours((struct ksym_text_line){ start, line->end });
	while (rest.start < rest.end) {
		if (ksym_text_take_word(&rest, &word) && !add_word(code, word))
			break;
	}
	return code->mark;
}

const struct ksym_arch *ksym_oops_code_arch(const struct ksym_oops_code *code, const char *machine)
{
	const struct ksym_arch *arch = ksym_arch_from_uname(machine);

	if (code->word_size == 1)
		return arch->elf_machine == EM_386 ? arch : ksym_arch_from_uname("x86_64");
	if (code->mark == '<')
		return ksym_arch_from_uname("ppc64le");
	if (arch->elf_machine == EM_ARM || arch->elf_machine == EM_RISCV)
		return arch;
	return ksym_arch_from_uname(code->word_size == 2 ? "riscv64" : "aarch64");
}
