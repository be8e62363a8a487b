// SPDX-License-Identifier: MIT
#include "oops/fit.h"

#include "elf/file.h"
#include "symtab/call.h"

/* How often an address follows a call. Stack scans also find other pointers into the code. */
#define CALL_IF_RIGHT 0.85
#define CALL_IF_WRONG 0.1
#define CODE_ODDS 1e6
/* Divided by the number of addresses: the odds of a run that reject the file. */
#define REJECTING_ODDS 0.02

enum {
	MIN_CODE_WORDS = 4,
	MICROMIPS_FLAG = 0x02000000, /* in e_flags: the instructions have another encoding */
};

static uint32_t load_word(const uint8_t *bytes, unsigned int size, bool big_endian)
{
	uint32_t word = 0;

	for (unsigned int i = 0; i < size; i++)
		word = word << 8 | bytes[big_endian ? i : size - 1 - i];
	return word;
}

/* `out->bytes` stays empty if no file has that many bytes there. */
static struct ksym_error *read_code(struct ksym_image *image, uint64_t offset, size_t size,
				    struct ksym_image_bytes *out)
{
	struct ksym_error *err = ksym_image_read(image, offset, out);

	if (err || out->bytes.size < size)
		*out = (struct ksym_image_bytes){ 0 };
	return ksym_error_only_nomem(err);
}

struct ksym_error *ksym_oops_call_before(struct ksym_location at, int *distance)
{
	struct ksym_image_bytes code;
	const struct ksym_elf *elf;

	*distance = -1;
	KSYM_TRY(read_code(at.image, at.offset - KSYM_LONGEST_CALL, KSYM_LONGEST_CALL, &code));
	elf = code.object.elf;
	if (code.bytes.size && !(elf && elf->machine == EM_MIPS && (elf->flags & MICROMIPS_FLAG)))
		*distance = ksym_call_before(elf ? elf->machine : code.arch->elf_machine,
					     code.big_endian, code.bytes.data + KSYM_LONGEST_CALL);
	return NULL;
}

/* Half of the words must match: relocations and run-time patching change some. */
static struct ksym_error *test_code(const struct ksym_oops_code *printed, struct ksym_location pc,
				    struct ksym_oops_fit *fit)
{
	unsigned int size = printed->word_size, words = 0, equal = 0;
	struct ksym_image_bytes code;

	KSYM_TRY(read_code(pc.image, pc.offset - printed->fault, printed->size, &code));
	for (size_t at = 0; code.bytes.size && at + size <= printed->size; at += size, words++) {
		uint32_t word = load_word(printed->bytes + at, size, false);

		equal += word == load_word(code.bytes.data + at, size, false) ||
			 word == load_word(code.bytes.data + at, size, code.big_endian);
	}
	fit->code_tested = words >= MIN_CODE_WORDS;
	fit->code_matches = 2 * equal >= words;
	if (fit->code_tested) {
		fit->odds = fit->code_matches ? fit->odds * CODE_ODDS : fit->odds / CODE_ODDS;
		fit->rejects |= !fit->code_matches;
	}
	return NULL;
}

struct ksym_error *ksym_oops_test_fit(const struct ksym_oops_evidence *evidence,
				      struct ksym_image *image, uint64_t delta,
				      struct ksym_oops_fit *out)
{
	/* Builds agree at the start of the text and drift apart later, so the worst run decides. */
	double run = 1, worst = 1;

	*out = (struct ksym_oops_fit){ .odds = 1 };
	ksym_vec_for_each(address, &evidence->returns) {
		struct ksym_location at = { image, *address + delta };
		struct ksym_answer answer;
		double ratio;
		int distance;

		KSYM_TRY(ksym_image_name(image, at.offset, &answer));
		if (!answer.symbol || !answer.offset)
			continue;
		KSYM_TRY(ksym_oops_call_before(at, &distance));
		if (distance < 0)
			continue;
		ratio = distance ? CALL_IF_RIGHT / CALL_IF_WRONG
				 : (1 - CALL_IF_RIGHT) / (1 - CALL_IF_WRONG);
		out->returns++;
		out->after_call += distance > 0;
		out->odds *= ratio;
		run = KSYM_MIN(run * ratio, 1.0);
		worst = KSYM_MIN(worst, run);
	}
	out->rejects = out->returns - out->after_call > 1 &&
		       (out->odds < 1 || worst * out->returns < REJECTING_ODDS);
	if (!evidence->code.size)
		return NULL;
	return test_code(&evidence->code, (struct ksym_location){ image, evidence->pc + delta },
			 out);
}
