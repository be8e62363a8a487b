// SPDX-License-Identifier: MIT
#include "perfdata/registers.h"

#include <elf.h>
#include <strings.h>

/* Registers with neighbouring bits: a list of names, or a prefix and a run of numbers. */
static const struct run {
	uint16_t elf_machine;
	uint8_t first_bit;
	const char *names;
	uint8_t count, first_number;
	bool is_special; /* the kernel gives it only for some events or processors */
	bool is_wide;	 /* it takes two bits, and two words of the sample */
} runs[] = {
	{ EM_X86_64, 0, "AX BX CX DX SI DI BP SP IP FLAGS CS SS" },
	{ EM_X86_64, 12, "DS ES FS GS", .is_special = true },
	{ EM_X86_64, 16, "R", 8, 8 },
	{ EM_X86_64, 32, "XMM", 16, .is_special = true, .is_wide = true },
	{ EM_386, 0, "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS" },
	{ EM_AARCH64, 0, "x", 30 },
	{ EM_AARCH64, 30, "lr sp pc" },
	{ EM_AARCH64, 46, "vg", .is_special = true },
	{ EM_ARM, 0, "r", 11 },
	{ EM_ARM, 11, "fp ip sp lr pc" },
	{ EM_PPC64, 0, "r", 32 },
	{ EM_PPC64, 32, "nip msr orig_r3 ctr link xer ccr softe trap dar dsisr" },
	{ EM_PPC64, 43, "sier mmcra mmcr0 mmcr1 mmcr2 mmcr3 sier2 sier3", .is_special = true },
	{ EM_PPC64, 51, "pmc", 6, 1, .is_special = true },
	{ EM_PPC64, 57, "sdar siar", .is_special = true },
	{ EM_S390, 0, "R", 16 },
	{ EM_S390, 16, "FP", 16 },
	{ EM_S390, 32, "MASK PC" },
	{ EM_RISCV, 0, "pc ra sp gp tp t0 t1 t2 s0 s1" },
	{ EM_RISCV, 10, "a", 8 },
	{ EM_RISCV, 18, "s", 10, 2 },
	{ EM_RISCV, 28, "t", 4, 3 },
};

struct name {
	char text[16];
};

/* Gives NULL if no register has that bit. */
static const struct run *find_name(uint16_t elf_machine, unsigned int bit, struct name *out)
{
	for (const struct run *run = runs; run < runs + ARRAY_SIZE(runs); run++) {
		unsigned int index = (bit - run->first_bit) >> run->is_wide;
		const char *word = run->names;

		if (run->elf_machine != elf_machine || bit < run->first_bit)
			continue;
		if (index < run->count) {
			snprintf(out->text, sizeof(out->text), "%.4s%u", word,
				 run->first_number + index);
			return run;
		}
		while (!run->count && index && (word = strchr(word + 1, ' ')))
			index--;
		if (run->count || !word)
			continue;
		word += *word == ' ';
		snprintf(out->text, sizeof(out->text), "%.*s", (int)strcspn(word, " "), word);
		return run;
	}
	return NULL;
}

void ksym_put_register_name(struct ksym_buf *out, uint16_t elf_machine, unsigned int bit)
{
	struct name name;

	ksym_buf_printf(out, "%5s", find_name(elf_machine, bit, &name) ? name.text : "unknown");
}

static uint64_t bits_named(uint16_t elf_machine, const char *word, size_t len)
{
	uint64_t bits = 0;
	struct name name;

	for (unsigned int bit = 0; bit < 64; bit++) {
		if (find_name(elf_machine, bit, &name) && strlen(name.text) == len &&
		    strncasecmp(name.text, word, len) == 0)
			bits |= UINT64_C(1) << bit;
	}
	return bits;
}

struct ksym_error *ksym_registers_parse(uint16_t elf_machine, const char *list, uint64_t *mask)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };
	struct name name;

	*mask = 0;
	for (unsigned int bit = 0; bit < 64; bit++) {
		const struct run *run = find_name(elf_machine, bit, &name);

		if (!run || run->is_special)
			continue;
		*mask |= (uint64_t)!list << bit;
		ksym_buf_printf(&names, " %s", name.text);
	}
	if (!names.len)
		return ksym_error_new("ksym does not know this architecture's registers");
	if (list && ksym_streq(list, "?"))
		return ksym_error_new("available registers:%s", ksym_buf_string(&names));

	while (list) {
		size_t len = strcspn(list, ",");
		uint64_t bits = bits_named(elf_machine, list, len);

		if (!bits)
			return ksym_error_new("'%.*s' is no register; there are%s", (int)len, list,
					      ksym_buf_string(&names));
		*mask |= bits;
		list = list[len] ? list + len + 1 : NULL;
	}
	return NULL;
}
