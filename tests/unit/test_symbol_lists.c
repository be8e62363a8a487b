// SPDX-License-Identifier: MIT
/* kallsyms and /proc/modules, in the forms in which people save them. */
#include "support/check.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <uchar.h>

#include "base/buf.h"
#include "base/file.h"
#include "symtab/kallsyms.h"
#include "symtab/proc_modules.h"

static const char symbols[] = "0000000000000000 A percpu_base\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff810abcd0 t pick_next.isra.0\n"
			      "ffffffff81200000 T _etext\n"
			      "ffffffffc0001000 t wheel_spin\t[wheel]\n"
			      "ffffffffc0001f00 T wheel_stop\t[wheel]\n"
			      "ffffffffc0100040 t bpf_prog_0123456789abcdef\t[bpf]\n"
			      "ffffffffc0001800 ? wheel_odd\t[wheel]\n";

static const char modules[] = "wheel 8192 1 axle, Live 0xffffffffc0001000 (OE)\n"
			      "tables 4096 - - Unloading 0x0000000000000000\n"
			      "axle 12288 0 - Loading 0xffffffffc00a0000\n";

struct form {
	const char *above, *before_line, *tab, *line_end, *below;
	bool upper_case, drop_last_line_end;
	enum {
		UTF8,
		UTF16_LITTLE,
		UTF16_BIG
	} encoding;
	bool marked;
};

static void put_unit(struct ksym_buf *out, const struct form *form, unsigned int unit)
{
	if (form->encoding == UTF16_BIG)
		ksym_buf_putc(out, (char)(unit >> 8));
	ksym_buf_putc(out, (char)unit);
	if (form->encoding == UTF16_LITTLE)
		ksym_buf_putc(out, (char)(unit >> 8));
}

static void put_text(struct ksym_buf *out, const struct form *form, const char *text)
{
	for (; *text; text++)
		put_unit(out, form, (unsigned char)*text);
}

static void save_as(struct ksym_buf *out, const struct form *form, const char *text)
{
	bool in_address = false;

	if (form->marked && form->encoding == UTF8)
		ksym_buf_puts(out, "\xef\xbb\xbf");
	else if (form->encoding != UTF8)
		put_unit(out, form, 0xfeff);
	put_text(out, form, form->above);

	for (const char *at = text; *at; at++) {
		if (at == text || at[-1] == '\n')
			put_text(out, form, form->before_line);
		in_address = isxdigit(*at) && (in_address || ksym_starts_with(at, "ffffffff"));
		if (*at == '\t')
			put_text(out, form, form->tab);
		else if (*at != '\n')
			put_unit(out, form, in_address && form->upper_case ? toupper(*at) : *at);
		else if (at[1] || !form->drop_last_line_end)
			put_text(out, form, form->line_end);
	}
	if (!form->drop_last_line_end)
		put_text(out, form, form->below);
}

#define PICK(seed, ...)                                                \
	({                                                             \
		static const char *const choices_[] = { __VA_ARGS__ }; \
		choices_[random_below(seed, ARRAY_SIZE(choices_))];    \
	})

static struct form random_form(uint64_t *seed)
{
	return (struct form){
		.above = PICK(seed, "", "root@box:~# cat /proc/x\n", "A title\n=======\n\n"),
		.before_line = PICK(seed, "", "", "> ", ">> > ", "    "),
		.tab = PICK(seed, "\t", " ", "        "),
		.line_end = PICK(seed, "\n", "\n", "\r\n", "\r", "\r\r\n", " \n", "\n\n"),
		.below = PICK(seed, "", "root@box:~# ", "-- \nsent from a train\n"),
		.upper_case = random_below(seed, 2),
		.drop_last_line_end = !random_below(seed, 4),
		.encoding = random_below(seed, 3),
		.marked = random_below(seed, 2),
	};
}

static struct ksym_error *print_line(void *out, const struct ksym_kallsyms_line *line)
{
	ksym_buf_printf(out, "%016" PRIx64 " %c %.*s", line->address, line->type,
			(int)line->name_len, line->name);
	if (line->owner_len)
		ksym_buf_printf(out, "\t[%.*s]", (int)line->owner_len, line->owner);
	ksym_buf_putc(out, '\n');
	return NULL;
}

static int as_file(const void *bytes, size_t size)
{
	int fd = memfd_create("k", 0);

	assert_ok(ksym_write_all(fd, "k", bytes, size));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

static struct ksym_error *read_as_file(const struct ksym_buf *file,
				       struct ksym_kallsyms_reader *reader)
{
	KSYM_AUTO(ksym_closep) int fd = as_file(file->data, file->len);

	return ksym_kallsyms_read(fd, "k", reader);
}

TEST(every_form_of_kallsyms_reads_the_same)
{
	for (uint64_t round = 0, seed = 1; round < 2000; round++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf printed = { 0 };
		KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };
		struct ksym_kallsyms_reader reader = { print_line, &printed };
		struct form form = random_form(&seed);

		save_as(&file, &form, symbols);
		assert_ok(round % 2 && form.encoding == UTF8
				  ? ksym_kallsyms_parse(file.data, file.len, "k", &reader)
				  : read_as_file(&file, &reader));
		assert_string_equal(ksym_buf_string(&printed), symbols);
		assert_false(reader.lacks_etext);
	}
}

/* Gives the length of the core kernel's lines. */
static size_t make_long_list(struct ksym_buf *out, uint64_t *seed)
{
	size_t core_bytes = 0;

	for (unsigned int line = 0; line < 8000; line++) {
		ksym_buf_printf(out, "ffffffff81%06x t f", line * 16);
		ksym_buf_fill(out, 'x',
			      line == 3000 ? KSYM_KALLSYMS_MAX_NAME - 1 : random_below(seed, 40));
		ksym_buf_puts(out, line < 6000 ? "\n" : "\t[wheel]\n");
		if (line < 6000)
			core_bytes = out->len;
	}
	return core_bytes;
}

TEST(a_long_file_reads_the_same_in_every_form)
{
	for (uint64_t round = 0, seed = 3; round < 30; round++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
		KSYM_AUTO(ksym_buf_free) struct ksym_buf printed = { 0 };
		KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };
		struct ksym_kallsyms_reader reader = { print_line, &printed };
		struct form form = random_form(&seed);

		make_long_list(&plain, &seed);
		save_as(&file, &form, ksym_buf_string(&plain));
		assert_ok(read_as_file(&file, &reader));
		assert_string_equal(ksym_buf_string(&printed), plain.data);
	}
}

TEST(lines_and_bytes_are_counted_through_a_long_file)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };
	struct ksym_kallsyms_reader reader = { 0 };
	size_t core_bytes = make_long_list(&file, &(uint64_t){ 4 });

	assert_ok(read_as_file(&file, &reader));
	assert_int_equal(reader.core_bytes, core_bytes);
	file.data[core_bytes] = '!';
	assert_fails_with(read_as_file(&file, &reader), "line 6001 is damaged");
}

TEST(every_form_of_modules_reads_the_same)
{
	for (uint64_t round = 0, seed = 2; round < 2000; round++) {
		KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
		KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };
		KSYM_AUTO(ksym_closep) int fd = -1;
		struct form form = random_form(&seed);

		save_as(&file, &form, modules);
		fd = as_file(file.data, file.len);
		assert_ok(ksym_modules_read(fd, "m", &list));
		assert_int_equal(list.entries.len, 3);
		assert_string_equal(list.entries.at[0].name, "wheel");
		assert_int_equal(list.entries.at[0].address, 0xffffffffc0001000);
		assert_int_equal(list.entries.at[1].state, KSYM_MODULE_UNLOADING);
		assert_int_equal(list.entries.at[2].size, 12288);
		assert_int_equal(list.entries.at[2].address, 0xffffffffc00a0000);
	}
}

/* The code of the error, or 0. */
static int take_code(struct ksym_error *err)
{
	int code = err ? ksym_error_code(err) : 0;

	ksym_error_free(err);
	return code;
}

static int kallsyms_fault(const char *text, size_t size)
{
	return take_code(ksym_kallsyms_parse(text, size, "k", &(struct ksym_kallsyms_reader){ 0 }));
}

TEST(only_hexadecimal_digits_make_an_address)
{
	for (int c = 1; c < 256; c++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };

		ksym_buf_puts(&file, symbols);
		strstr(ksym_buf_string(&file), "abcd0")[2] = (char)c;
		assert_int_equal(kallsyms_fault(file.data, file.len) == 0, isxdigit(c) != 0);
	}
}

TEST(a_cut_inside_a_line_never_gives_half_a_name_or_address)
{
	const char *first_module = strstr(symbols, "wheel_spin");

	for (size_t size = (size_t)(strstr(symbols, "_stext") - symbols) + 7;
	     size < strlen(symbols); size++) {
		bool whole = symbols[size - 1] == '\n' || symbols[size] == '\n';
		bool after_etext = symbols + size >= strstr(symbols, "_etext") + 6;
		int fault = kallsyms_fault(symbols, size);

		/* The first module's name looks like the last of a System.map, which names nothing.
		 */
		if (symbols + size > first_module && symbols + size <= strchr(first_module, '['))
			continue;
		if (!whole)
			assert_int_equal(fault, KSYM_LIST_CUT_SHORT);
		else if (after_etext)
			assert_int_equal(fault, 0);
	}
	for (size_t size = (size_t)(strstr(modules, "axle 1") - modules) + 1;
	     size < strlen(modules) - 1; size++) {
		KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };

		assert_int_equal(take_code(ksym_modules_parse(modules, size, "m", &list)),
				 KSYM_LIST_CUT_SHORT);
	}
}

TEST(each_fault_has_its_code_and_message)
{
	static const struct {
		const char *text, *message;
		int code;
	} cases[] = {
		{ "", "k: is empty", KSYM_LIST_EMPTY },
		{ "\xef\xbb\xbf\r\n \n", "k: is empty", KSYM_LIST_EMPTY },
		{ "00000000 T _text\n00000000 T f\n", "kptr_restrict", KSYM_LIST_HIDDEN },
		{ "  (null) T _text\n", "kptr_restrict", KSYM_LIST_HIDDEN },
		{ "c0008000 T _stext\nc0008100 T do_", "cut short", KSYM_LIST_CUT_SHORT },
		{ "c0008000 T a\n[...]\nc0009000 T b\n", "line 2 is damaged", KSYM_LIST_FOREIGN },
		{ "\177ELF\2\1\1", "is an ELF file", KSYM_LIST_FOREIGN },
		{ modules, "is not a symbol list", KSYM_LIST_FOREIGN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t size = strlen(cases[i].text);
		struct ksym_buf file = { (char *)cases[i].text, size };
		struct ksym_kallsyms_reader reader = { 0 };

		assert_int_equal(take_code(read_as_file(&file, &reader)), cases[i].code);
		assert_fails_with(read_as_file(&file, &reader), cases[i].message);
	}
}

TEST(hidden_modules_keep_their_names)
{
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	const char *text = "wheel 8192 0 - Live 0x00000000\naxle 4096 0 - Live 0x  (null)\n";

	assert_fails_with(ksym_modules_parse(text, strlen(text), "m", &list), "kptr_restrict");
	assert_int_equal(list.entries.len, 2);
	assert_int_equal(list.entries.at[1].size, 4096);
}

TEST(long_names_and_the_output_of_nm_are_read)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf printed = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf file = { 0 };
	struct ksym_kallsyms_reader reader = { print_line, &printed };

	ksym_buf_puts(&file, "c0008000 T _stext\n         U missing\nc0008100 T _R");
	ksym_buf_fill(&file, 'N', 2000);
	ksym_buf_puts(&file, "\nbf000000 t .L0 \t[wheel]\n");

	assert_ok(ksym_kallsyms_parse(file.data, file.len, "k", &reader));
	assert_non_null(strstr(ksym_buf_string(&printed), " _stext\n00000000c0008100 T _RN"));
	assert_int_equal(strspn(strchr(printed.data, 'N'), "N"), 2000);
	assert_true(ksym_ends_with(printed.data, "N\n00000000bf000000 t .L0\t[wheel]\n"));
	assert_true(reader.lacks_etext);
}

TEST(unicode_survives_utf16)
{
	char16_t text[] = u"\ufeffc0008000 T \u00e9\u20ac\U0001f600\n";
	KSYM_AUTO(ksym_buf_free) struct ksym_buf printed = { 0 };
	struct ksym_kallsyms_reader reader = { print_line, &printed };
	struct ksym_buf file = { (char *)text, sizeof(text) - 2 };

	assert_ok(read_as_file(&file, &reader));
	assert_string_equal(ksym_buf_string(&printed),
			    "00000000c0008000 T \u00e9\u20ac\U0001f600\n");
	text[15] = '?'; /* leaves half a surrogate pair */
	assert_fails_with(read_as_file(&file, &reader), "k: invalid UTF-16 at byte 28");
	file.data += 2;
	assert_fails_with(read_as_file(&file, &reader), "UTF-16 without a byte order mark");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_kallsyms_reads_the_same),
		cmocka_unit_test(a_long_file_reads_the_same_in_every_form),
		cmocka_unit_test(lines_and_bytes_are_counted_through_a_long_file),
		cmocka_unit_test(every_form_of_modules_reads_the_same),
		cmocka_unit_test(only_hexadecimal_digits_make_an_address),
		cmocka_unit_test(a_cut_inside_a_line_never_gives_half_a_name_or_address),
		cmocka_unit_test(each_fault_has_its_code_and_message),
		cmocka_unit_test(hidden_modules_keep_their_names),
		cmocka_unit_test(long_names_and_the_output_of_nm_are_read),
		cmocka_unit_test(unicode_survives_utf16),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
