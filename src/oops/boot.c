// SPDX-License-Identifier: MIT
/* What a log says of its kernel, and where one boot ends and the next begins. */
#include "oops/oops.h"

static const struct {
	const char *sign, *machine;
} machine_signs[] = {
	{ "RIP: 0010:", "x86_64" }, { "EIP: ", "i686" },    { "pstate: ", "aarch64" },
	{ " psr: ", "armv7l" },	    { "NIP: ", "ppc64le" }, { "Krnl PSW", "s390x" },
	{ "epc : ", "riscv64" },
};

static const char *const report_openings[] = {
	"[ cut here ]", "BUG:",		"WARNING:",	    "INFO:",
	"Oops",		"Kernel panic", "Unable to handle", "=====",
};

bool ksym_oops_take_line(struct ksym_text_line *text, struct ksym_text_line *line,
			 struct ksym_text_line *ending)
{
	const char *at = text->start;

	if (at == text->end)
		return false;
	while (at < text->end && *at != '\n' && *at != '\r')
		at++;
	*line = (struct ksym_text_line){ text->start, at, at == text->end };

	/* A serial console may add a CR to a line that has one. */
	if (text->end - at >= 3 && !memcmp(at, "\r\r\n", 3))
		at += 3;
	else if (text->end - at >= 2 && !memcmp(at, "\r\n", 2))
		at += 2;
	else if (at < text->end)
		at++;
	*ending = (struct ksym_text_line){ line->end, at };
	text->start = at;
	return true;
}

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

/* "#1", or with a distribution's mark, "#101-Ubuntu" or "#26~22.04.1-Ubuntu". */
static bool read_build_number(const struct ksym_text_line *word, struct ksym_oops_facts *facts)
{
	struct ksym_text_line digits = { word->start + 1, word->start + 1 };

	while (digits.end < word->end && is_digit(*digits.end))
		digits.end++;
	return *word->start == '#' && ksym_text_decimal(&digits, &facts->build_number);
}

/* "... Not tainted 6.1.0-59-amd64 #1 Debian 6.1.195-1 [BUILD-ID]", or the same from lockdep. */
static void read_release(struct ksym_text_line rest, struct ksym_oops_facts *facts)
{
	struct ksym_text_line previous = { rest.start, rest.start }, word;

	if (!ksym_oops_after(&rest, " #"))
		return;
	for (; rest.start < rest.end; previous = word) {
		if (!ksym_text_take_word(&rest, &word))
			continue;
		if (*facts->release) {
			if (ksym_text_length(&word) == 2 * (size_t)KSYM_BUILD_ID_MAX)
				ksym_build_id_parse(word.start, ksym_text_length(&word),
						    &facts->build_id);
		} else if (read_build_number(&word, facts)) {
			copy_release(&previous, facts);
		}
	}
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
	struct ksym_oops_reader reader = { 0 };
	struct ksym_oops_frame frame;

	if (banner.start && ksym_text_take_word(&banner, &word) && copy_release(&word, facts))
		return true;

	read_release(*line, facts);
	read_offset(*line, facts);
	for (size_t i = 0; i < ARRAY_SIZE(machine_signs) && !facts->machine; i++) {
		if (ksym_oops_after(line, machine_signs[i].sign))
			facts->machine = machine_signs[i].machine;
	}
	ksym_oops_start_line(&reader, line);
	facts->has_frames = ksym_oops_next_frame(&reader, &frame);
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
	if (found->machine && !facts->machine)
		facts->machine = found->machine;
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

/* The same as ksym_oops_read_boot(), but it returns 0 if the first line is of another boot. */
static size_t read_same_boot(struct ksym_text_line text, struct ksym_oops_facts *facts, bool fresh)
{
	const char *start = text.start, *report = NULL;
	struct ksym_oops_facts before_report;
	struct ksym_text_line line, ending;

	while (!facts->ended && ksym_oops_take_line(&text, &line, &ending)) {
		struct ksym_oops_facts found = { 0 };

		if (read_line_facts(&line, &found) && !(fresh && line.start == start))
			return (size_t)(line.start - start);

		/* A report names its release only after its first lines, which go with it. */
		if (!report && *facts->release && opens_report(&line)) {
			report = line.start;
			before_report = *facts;
		}
		if (disagree(facts, &found)) {
			if (!report || (fresh && report == start))
				return (size_t)(line.start - start);
			*facts = before_report;
			return (size_t)(report - start);
		}
		if (*found.release)
			report = NULL;
		merge(facts, &found);
	}
	return (size_t)(text.start - start);
}

size_t ksym_oops_read_boot(struct ksym_text_line text, struct ksym_oops_facts *facts,
			   bool *new_boot)
{
	size_t size = read_same_boot(text, facts, false);

	*new_boot = !size && text.start != text.end;
	if (!*new_boot)
		return size;
	*facts = (struct ksym_oops_facts){ 0 };
	return read_same_boot(text, facts, true);
}
