// SPDX-License-Identifier: MIT
/* Applies the fit test to symbol lists and ELF files, and words its result for a verdict. */
#include <inttypes.h>

#include "kernel/verify/compare.h"
#include "kernel/verify/fit.h"

enum {
	MIN_DATA_SIZE = 1 << 20, /* of any kernel, after its text */
};

void ksym_fit_cover_core(struct ksym_fit_subject *subject)
{
	/* x86-64 maps only the kernel image here, whatever its KASLR offset. */
	static const uint64_t x86_64_start = UINT64_C(0xffffffff80000000),
			      x86_64_end = UINT64_C(0xffffffffa0000000);
	const struct ksym_symlist *core = subject->symlist;
	uint64_t etext = ksym_symlist_find(core, &core->symbols, "_etext");
	uint64_t last = etext ? etext + MIN_DATA_SIZE : ksym_symlist_last_code(core, 0, UINT64_MAX);

	subject->start = ksym_symlist_text_start(core) + subject->delta;
	subject->end =
		KSYM_MAX(last, ksym_symlist_find(core, &core->symbols, "_edata")) + subject->delta;
	if (subject->arch->elf_machine == EM_X86_64 && subject->start >= x86_64_start && etext) {
		subject->start = x86_64_start;
		subject->end = KSYM_MAX(subject->end, x86_64_end);
	}
}

struct ksym_error *ksym_check_fit(const struct ksym_fit_subject *subject,
				  struct ksym_check_result *check)
{
	static const char *const phrases[KSYM_FIT_TESTS] = {
		[KSYM_FIT_IN_CODE] = "sampled addresses lie in its code",
		[KSYM_FIT_STARTS] = "functions have a sample at their start",
		[KSYM_FIT_CALLEES] = "call sites lead to one function",
		[KSYM_FIT_ENTRIES] = "entry stubs call their handler",
		[KSYM_FIT_RETURNS] = "return addresses follow a call",
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf why = { 0 };
	const char *separator = "";
	struct ksym_fit fit;

	if (check->trust != KSYM_TRUST_UNREFUTED || !subject->facts->samples)
		return NULL;
	KSYM_TRY(ksym_fit_test(subject, &fit));
	if (fit.outcome == KSYM_FIT_FAILED)
		ksym_buf_printf(
			&why,
			"it does not fit the samples, so it is of another build or boot; from %#" PRIx64
			" to %#" PRIx64 ", ",
			fit.start, fit.end);
	else
		ksym_buf_puts(
			&why,
			fit.outcome == KSYM_FIT_PASSED
				? "it fits the samples: "
				: "no build id to compare, and the samples are too few to test it: ");

	for (int test = 0; test < KSYM_FIT_TESTS; test++) {
		const struct ksym_fit_count *counts = &fit.counts[test];

		if (!counts->tested ||
		    (test == KSYM_FIT_IN_CODE && counts->agreed == counts->tested &&
		     fit.outcome == KSYM_FIT_FAILED))
			continue;
		ksym_buf_printf(&why, "%s%" PRIu32 " of %" PRIu32 " %s", separator, counts->agreed,
				counts->tested, phrases[test]);
		if (test != KSYM_FIT_IN_CODE)
			ksym_buf_printf(&why, " (%" PRIu32 " by chance)", counts->by_chance);
		separator = ", ";
	}
	if (!*separator)
		ksym_buf_puts(&why, "none lies in its code");
	ksym_buf_string(&why);
	KSYM_TRY_ALLOC(!why.failed);
	*check = ksym_check_result_make(fit.outcome == KSYM_FIT_FAILED ? KSYM_TRUST_REJECTED
								       : check->trust,
					"%s", why.data);
	check->fit = fit;
	return NULL;
}

struct placed_elf {
	const struct ksym_elf *elf;
	const struct ksym_sections *sections;
	uint64_t delta;
};

static struct ksym_bytes code_at(const void *context, uint64_t address)
{
	const struct placed_elf *file = context;
	const struct ksym_kernel_section *section;

	if (!file->sections)
		return ksym_object_bytes(
			&(struct ksym_object){ file->elf, 0, address - file->delta });
	section = ksym_sections_find(file->sections, address);
	if (!section)
		return (struct ksym_bytes){ 0 };
	return ksym_object_bytes(
		&(struct ksym_object){ file->elf, section->index, address - section->start });
}

struct ksym_error *ksym_fit_elf(const struct ksym_elf *elf, const struct ksym_sections *sections,
				struct ksym_fit_subject subject, struct ksym_check_result *check)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	struct placed_elf file = { elf, sections, subject.delta };

	if (check->trust != KSYM_TRUST_UNREFUTED || !subject.facts->samples)
		return NULL;
	if (!subject.symlist) {
		KSYM_TRY(ksym_symlist_of_elf(elf, sections, &symlist));
		subject.symlist = symlist;
	}
	if (!sections)
		ksym_fit_cover_core(&subject);
	subject.code = code_at;
	subject.context = &file;
	return ksym_check_fit(&subject, check);
}
