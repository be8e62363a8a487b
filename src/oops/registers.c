// SPDX-License-Identifier: MIT
#include "oops/registers.h"

#include <elf.h>
#include <fnmatch.h>

enum {
	MAX_LABEL = 16,
	S390_ROWS = 4,
};

/* Shell patterns for the word in front of a value, or of a row of values, without its colon. */
/* clang-format off */
static const struct {
	uint16_t machine;
	const char *labels[8];
} dumps[] = {
	{ EM_X86_64, { "R[A-D]X", "R[SD]I", "RBP", "R[01][0-9]", "CR2", "DR[0-3]" } },
	{ EM_386, { "E[A-D]X", "E[SD]I", "E[BS]P", "CR2", "DR[0-3]" } },
	{ EM_AARCH64, { "x[0-9]", "x[12][0-9]", "sp" } },
	{ EM_ARM, { "r[0-9]", "r10", "[sif]p" } },
	{ EM_PPC64, { "GPR[0-3][0-9]", "DAR", "DEAR" } },
	{ EM_PPC, { "GPR[0-3][0-9]", "DAR", "DEAR" } },
	{ EM_RISCV, { "[ast][0-9]", "s1[01]", "[sgt]p", "badaddr", "sbadaddr" } },
	{ EM_MIPS, { "$", "$[1-3][0-9]", "BadVA" } },
	{ EM_LOONGARCH, { "[ast][0-9]", "[st]p", "u0", "BADV" } },
	{ EM_XTENSA, { "a[01][0-9]", "excvaddr" } },
	{ EM_SPARCV9, { "[goli][0-7]", "sp" } },
};

/* s390's "Failing address:" is not here: it is only that of the page. */
static const char *const access_labels[] = {
	"page fault for address: ", "paging request at ", " virtual address ",
	"for data at address ", "data access at ", " on read at ", " on write at ",
	" at addr ", /* KASAN */
	"write to ", "read to ", "(marked) to ", /* KCSAN */
	"CR2: ", "DAR: ", "DEAR: ", "badaddr: ", "BadVA : ", "BADV: ", "excvaddr: ",
};
/* clang-format on */

void ksym_oops_start_registers(struct ksym_oops_registers *reader, const struct ksym_arch *arch,
			       const struct ksym_text_line *line)
{
	reader->line = reader->rest = *line;
	reader->after_label = false;
	reader->labels = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(dumps); i++) {
		if (dumps[i].machine == arch->elf_machine)
			reader->labels = dumps[i].labels;
	}

	if (ksym_oops_after(line, "Krnl GPRS:"))
		reader->rows_left = S390_ROWS;
	else if (ksym_oops_after(line, "Krnl Code:") || ksym_oops_after(line, "Call Trace:"))
		reader->rows_left = 0;
	else if (reader->rows_left && line->start != line->end)
		reader->rows_left--;
}

static bool is_register(const struct ksym_oops_registers *reader, struct ksym_text_line word)
{
	char name[MAX_LABEL];

	word.end -= word.end[-1] == ':';
	if (!reader->labels || ksym_text_length(&word) >= sizeof(name))
		return false;
	*(char *)mempcpy(name, word.start, ksym_text_length(&word)) = '\0';
	for (const char *const *label = reader->labels; *label; label++) {
		if (!fnmatch(*label, name, 0))
			return true;
	}
	return false;
}

static bool follows_access_label(const struct ksym_text_line *line, const char *at)
{
	for (size_t i = 0; i < ARRAY_SIZE(access_labels); i++) {
		size_t len = strlen(access_labels[i]);

		if ((size_t)(at - line->start) >= len && !memcmp(at - len, access_labels[i], len))
			return true;
	}
	return false;
}

/* Only a whole word of 32 or 64 bits counts, since a mailer may have cut a longer one. */
static bool read_value(struct ksym_text_line word, struct ksym_oops_value *value)
{
	word.end -= word.end[-1] == ',';
	if (ksym_oops_starts_with(word.start, word.end, "0x"))
		word.start += 2;
	value->end = word.end;
	return (ksym_text_length(&word) == 8 || ksym_text_length(&word) == 16) &&
	       ksym_text_hex(&word, &value->address);
}

bool ksym_oops_next_value(struct ksym_oops_registers *reader, struct ksym_oops_value *value)
{
	struct ksym_text_line word;

	while (reader->rest.start < reader->rest.end) {
		if (!ksym_text_take_word(&reader->rest, &word))
			continue;
		if (read_value(word, value)) {
			value->is_accessed = follows_access_label(&reader->line, word.start);
			if (value->is_accessed || reader->after_label ||
			    (reader->rows_left && ksym_text_length(&word) == 16))
				return true;
		} else if (is_register(reader, word)) {
			reader->after_label = true;
		} else {
			/* A label may go on, as in "x9 :" and MIPS's "$ 4   :". */
			reader->after_label &=
				ksym_text_length(&word) == 1 && strchr(":048", *word.start);
		}
	}
	return false;
}
