// SPDX-License-Identifier: MIT
/* What a log says of its kernel, and where one boot ends and the next begins. */
#include "oops/oops.h"

static const struct {
	const char *sign, *machine;
} machine_signs[] = {
	{ "RIP: 0010:", "x86_64" },   { "EIP: ", "i686" },	   { "pstate: ", "aarch64" },
	{ " psr: ", "armv7l" },	      { "NIP: ", "ppc64le" },	   { "Krnl PSW", "s390x" },
	{ "epc : ", "riscv64" },      { "epc   : ", "mips" },	   { ", epc == ", "mips" },
	{ "PrId  : ", "mips" },	      { " ERA: ", "loongarch64" }, { ", era == ", "loongarch64" },
	{ " CRMD: ", "loongarch64" }, { "lbeg: ", "xtensa" },
};

/* MIPS prints its offset as a hashed pointer, unless the kernel runs with no_hash_pointers. */
#define RELOCATION_ALIGNMENT 0x10000

static const char *const report_openings[] = {
	"[ cut here ]", "BUG:",		"WARNING:",	    "INFO:",
	"Oops",		"Kernel panic", "Unable to handle", "=====",
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* A release starts with three numbers, as in "6.1.0". */
static bool copy_release(const struct ksym_text_line *word, struct ksym_oops_facts *facts)
{
	const char *at = word->start;
	size_t len = ksym_text_length(word);

	for (int number = 0; number < 3; number++) {
		if (number && (at == word->end || *at++ != '.'))
			return false;
		if (at == word->end || !is_digit(*at))
			return false;
		while (at < word->end && is_digit(*at))
			at++;
	}
	if (len >= sizeof(facts->release) || memchr(word->start, '/', len))
		return false;
	memcpy(facts->release, word->start, len);
	facts->release[len] = '\0';
	return true;
}

/* "#1", "#101-Ubuntu", or "team/project#1" where a bug tracker took it for a link. */
static bool read_build_number(const struct ksym_text_line *word, struct ksym_oops_facts *facts)
{
	struct ksym_text_line digits = { ksym_oops_after(word, "#") };

	if (!digits.start)
		return false;
	digits.end = ksym_oops_skip(digits.start, word->end, "0123456789");
	return ksym_text_decimal(&digits, &facts->build_number);
}

/* "... Not tainted 6.1.0-59-amd64 #1 Debian 6.1.195-1 [BUILD-ID]", or the same from lockdep. */
static void read_release(struct ksym_text_line rest, struct ksym_oops_facts *facts)
{
	struct ksym_text_line previous = { rest.start, rest.start }, word;
	const char *tainted = ksym_oops_after(&rest, "ainted");

	if (!tainted && !ksym_oops_after(&rest, " #"))
		return;
	for (; rest.start < rest.end; previous = word) {
		if (!ksym_text_take_word(&rest, &word))
			continue;
		if (*facts->release) {
			if (ksym_text_length(&word) == 2 * (size_t)KSYM_BUILD_ID_MAX)
				ksym_printed_id_parse(word.start, ksym_text_length(&word),
						      &facts->build_id);
		} else if (((tainted || *word.start == '#') && read_build_number(&word, facts)) ||
			   (tainted && previous.start > tainted && previous.end[-1] != '-')) {
			/* Old kernels of arm and ppc print "(6.1.0 #1)". */
			previous.start = ksym_oops_skip(previous.start, previous.end, "(");
			copy_release(&previous, facts);
		}
	}
}

/* "Kernel relocated by 0x1e0000", on MIPS and LoongArch. */
static void read_relocation(struct ksym_text_line rest, struct ksym_oops_facts *facts)
{
	struct ksym_text_line word;

	rest.start = ksym_oops_after(&rest, "Kernel relocated by ");
	if (rest.start && ksym_text_take_word(&rest, &word) && !rest.unfinished)
		facts->has_offset = ksym_text_hex(&word, &facts->offset) && facts->offset &&
				    !(facts->offset % RELOCATION_ALIGNMENT);
}

/* "Kernel Offset: 0x1e000000 from 0xffffffff81000000 (...)" or "Kernel Offset: disabled". */
static void read_offset(struct ksym_text_line rest, struct ksym_oops_facts *facts)
{
	struct ksym_text_line word;

	rest.start = ksym_oops_after(&rest, "Kernel Offset: ");
	if (!rest.start || !ksym_text_take_word(&rest, &word))
		return;
	facts->has_offset =
		ksym_text_equals(&word, "disabled") || (ksym_text_hex(&word, &facts->offset) &&
							!(rest.unfinished && word.end == rest.end));
	rest.start = ksym_oops_after(&rest, "from ");
	if (rest.start && ksym_text_take_word(&rest, &word))
		ksym_text_hex(&word, &facts->base);
}

/* Returns whether the line is the first of a boot. */
static bool read_line_facts(const struct ksym_text_line *line, struct ksym_oops_facts *facts)
{
	struct ksym_text_line banner = { ksym_oops_after(line, "Linux version "), line->end }, word;
	struct ksym_oops_reader reader = { ksym_arch_from_uname(NULL) };
	struct ksym_oops_frame frame;

	if (banner.start && ksym_text_take_word(&banner, &word) && copy_release(&word, facts))
		return true;

	read_release(*line, facts);
	read_offset(*line, facts);
	read_relocation(*line, facts);
	for (size_t i = 0; i < ARRAY_SIZE(machine_signs) && !facts->arch; i++) {
		if (ksym_oops_after(line, machine_signs[i].sign))
			facts->arch = ksym_arch_from_uname(machine_signs[i].machine);
	}
	ksym_oops_start_line(&reader, line);
	facts->has_frames = ksym_oops_next_frame(&reader, &frame);
	if (facts->has_frames)
		memcpy(facts->module, frame.reference.module, strlen(frame.reference.module));
	return false;
}

bool ksym_oops_read_time(const struct ksym_text_line *line, uint64_t *seconds)
{
	struct ksym_text_line rest = *line, digits;

	while ((rest.start = ksym_oops_after(&rest, "["))) {
		digits.start = ksym_oops_skip(rest.start, rest.end, " ");
		digits.end = ksym_oops_skip(digits.start, rest.end, "0123456789");
		if (ksym_oops_starts_with(digits.end, rest.end, ".") &&
		    ksym_text_decimal(&digits, seconds))
			return true;
	}
	return false;
}

static bool opens_report(const struct ksym_text_line *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(report_openings); i++) {
		if (ksym_oops_after(line, report_openings[i]))
			return true;
	}
	return false;
}

static bool disagree(const struct ksym_oops_facts *a, const struct ksym_oops_facts *b)
{
	if (a->has_offset && b->has_offset && a->offset != b->offset)
		return true;
	return *a->release && *b->release &&
	       (!ksym_streq(a->release, b->release) ||
		(a->build_number && b->build_number && a->build_number != b->build_number));
}

static void merge(struct ksym_oops_facts *facts, const struct ksym_oops_facts *found)
{
	if (*found->release) {
		memcpy(facts->release, found->release, sizeof(facts->release));
		facts->build_number = found->build_number;
	}
	facts->arch = facts->arch ?: found->arch;
	if (!*facts->module)
		memcpy(facts->module, found->module, sizeof(facts->module));
	if (found->build_id.size)
		facts->build_id = found->build_id;
	if (found->has_offset) {
		/* A panic prints this line last. If no frame came before, a person moved it up. */
		facts->ended = facts->has_frames;
		facts->has_offset = true;
		facts->offset = found->offset;
		facts->base = found->base;
	}
	facts->has_frames |= found->has_frames;
}

/* Returns where the boot ends, which is the start of `lines` if the first is of another boot. */
static const char *read_same_boot(struct ksym_oops_lines *lines, struct ksym_oops_facts *facts,
				  bool fresh)
{
	const char *start = lines->rest.start, *report = NULL, *at = start;
	struct ksym_oops_facts before_report;

	for (; !facts->ended && ksym_oops_next_line(lines); at = lines->rest.start) {
		struct ksym_oops_facts found = { 0 };

		if (read_line_facts(&lines->text, &found) && !(fresh && at == start))
			return at;

		/* A report names its release only after its first lines, which go with it. */
		if (!report && *facts->release && opens_report(&lines->text)) {
			report = at;
			before_report = *facts;
		}
		if (disagree(facts, &found)) {
			if (!report || (fresh && report == start))
				return at;
			*facts = before_report;
			return report;
		}
		if (*found.release)
			report = NULL;
		merge(facts, &found);
	}
	return at;
}

struct ksym_error *ksym_oops_read_boot(struct ksym_text_line *text, struct ksym_oops_facts *facts,
				       bool *new_boot)
{
	KSYM_AUTO(ksym_oops_lines_free) struct ksym_oops_lines lines = { *text };
	const char *end = read_same_boot(&lines, facts, false);

	*new_boot = end == text->start;
	if (*new_boot) {
		*facts = (struct ksym_oops_facts){ 0 };
		lines.rest = *text;
		end = read_same_boot(&lines, facts, true);
	}
	KSYM_TRY_ALLOC(!lines.buffer.failed);
	text->end = end;
	return NULL;
}
