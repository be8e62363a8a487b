// SPDX-License-Identifier: MIT
/* The parsers of logs and probes, on text that is nearly right. The sanitizers judge the rest. */
#include "base/buf.h"
#include "oops/oops.h"
#include "probe/expression.h"
#include "probe/filter.h"
#include "support/check.h"

enum {
	ROUNDS = 20000,
	MOST_PIECES = 12,
};

static void put_random_text(struct ksym_buf *out, const char *const *pieces, size_t count,
			    uint64_t *seed)
{
	out->len = 0;
	for (uint64_t left = 1 + random_below(seed, MOST_PIECES); left; left--) {
		const char *piece = pieces[random_below(seed, count)];
		size_t len = strlen(piece);

		ksym_buf_put(out, piece, random_below(seed, 8) ? len : 1 + random_below(seed, len));
	}
}

TEST(reference_takes_its_own_bytes_only)
{
	static const char text[] = "read.isra.0+0x1a/0x90 [my-mod 0123abcd] [next]";
	struct ksym_symref reference;

	assert_int_equal(ksym_symref_parse(text, strlen(text), &reference),
			 strlen(text) - strlen(" [next]"));
	assert_string_equal(reference.name, "read.isra.0");
	assert_string_equal(reference.module, "my-mod");
	assert_string_equal(ksym_build_id_format(&reference.build_id).hex, "0123abcd");
	assert_true(reference.offset == 0x1a && reference.size == 0x90);

	assert_int_equal(ksym_symref_parse("f+12 [open", 10, &reference), 4);
	assert_true(reference.offset == 12 && !reference.size && !*reference.module);
	assert_int_equal(ksym_symref_parse("f+", 2, &reference), 0);
	assert_int_equal(ksym_symref_parse("1f+0x1", 6, &reference), 0);
}

static size_t count_frames(struct ksym_text_line text)
{
	struct ksym_oops_reader reader = { ksym_arch_from_uname(NULL) };
	struct ksym_oops_code code = { 0 };
	KSYM_AUTO(ksym_oops_lines_free) struct ksym_oops_lines lines = { text };
	struct ksym_oops_frame frame;
	size_t count = 0;

	while (ksym_oops_next_line(&lines)) {
		struct ksym_text_line line = lines.text;
		const char *raw = lines.message.start;

		for (const char *at = line.start; at < line.end; at++) {
			assert_true(raw <= ksym_oops_raw_byte(&lines, at));
			raw = ksym_oops_raw_byte(&lines, at);
			assert_true(raw < lines.rest.start);
		}
		ksym_oops_start_line(&reader, &line);
		for (const char *last = line.start; ksym_oops_next_frame(&reader, &frame);
		     count++) {
			assert_true(last <= frame.start && frame.start < frame.end &&
				    frame.end <= line.end);
			last = frame.end;
		}
		if (ksym_oops_read_code(&code, &line))
			assert_true(code.fault < code.size && code.word_size);
	}
	return count;
}

TEST(every_log_is_read_to_its_end)
{
	static const char *const pieces[] = {
		"\n",
		"\r\n",
		" ",
		"f+0x1/0x2",
		" [mod]",
		"[<ffffffff81000000>]",
		"0xffffffff81000000",
		"RIP: 0010:",
		"Code: ",
		"<0f> ",
		"(e5832000) ",
		"XXXXXXXX ",
		"Instruction dump:\n",
		" 6.1.0 #1\n",
		" 6.2.0 #2\n",
		"Linux version 6.1.0\n",
		"Kernel Offset: 0x10 from 0x20\n",
		"Kernel Offset: disabled\n",
		"BUG:",
		"\033[0m",
		"(",
		"[ 1.5] WARNING: CPU: 0 PID: 1 at a/path/that/is/long/enough/to/be/wrapped.c:1",
		"=\n",
		"&gt; ",
		"{\"MESSAGE\":\"",
		"\\\"",
		" [mod@3e6ee6ae+0x96e0]",
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf made = { 0 };
	uint64_t seed = 1;
	size_t frames = 0;

	for (int round = 0; round < ROUNDS; round++) {
		KSYM_AUTO(ksym_freep)
		char *exact = NULL; /* so that a read past the end is caught */
		struct ksym_oops_facts facts = { 0 };
		struct ksym_text_line text;
		bool new_boot;

		put_random_text(&made, pieces, ARRAY_SIZE(pieces), &seed);
		exact = memcpy(malloc(made.len), made.data, made.len);
		text = (struct ksym_text_line){ exact, exact + made.len };
		frames += count_frames(text);
		while (text.start < text.end) {
			struct ksym_text_line boot = text;

			assert_ok(ksym_oops_read_boot(&boot, &facts, &new_boot));
			assert_in_range(ksym_text_length(&boot), 1, ksym_text_length(&text));
			text.start = boot.end;
		}
	}
	assert_true(frames > ROUNDS / 20);
}

/* Returns whether the text was accepted. */
static bool check_outcome(struct ksym_error *outcome, const char *text)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = outcome;

	if (err)
		assert_in_range(strlen(strrchr(ksym_error_message(err), '\n')), 2,
				strlen(text) + 2);
	return !err;
}

TEST(every_probe_is_parsed_or_shown_with_a_position)
{
	static const char *const pieces[] = {
		"f",	   "f",	      " ",	 " ", "a.c", ":", "12",	 "+", "-",
		"%return", "%di",     "$retval", "=", "->",  ".", "[1]", "(", ")",
		"@",	   ":string", "\\\"",	 "!", "&",   "|", "0x1",
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf made = { 0 };
	size_t accepted = 0;
	uint64_t seed = 2;

	for (int round = 0; round < ROUNDS; round++) {
		KSYM_AUTO(ksym_probe_expression_free) struct ksym_probe_expression probe = { 0 };
		KSYM_AUTO(ksym_probe_expression_free) struct ksym_probe_expression range = { 0 };
		KSYM_AUTO(ksym_freep) char *text = NULL;

		put_random_text(&made, pieces, ARRAY_SIZE(pieces), &seed);
		text = strdup(ksym_buf_string(&made));
		accepted += check_outcome(ksym_probe_parse(text, &probe), text);
		check_outcome(ksym_probe_parse_range(text, &range), text);
		check_outcome(ksym_name_filter_check(text), text);
	}
	assert_in_range(accepted, ROUNDS / 50, ROUNDS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reference_takes_its_own_bytes_only),
		cmocka_unit_test(every_log_is_read_to_its_end),
		cmocka_unit_test(every_probe_is_parsed_or_shown_with_a_position),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
