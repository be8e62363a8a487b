// SPDX-License-Identifier: MIT
/* Tracepoint formats, and the fields and text of their samples. */
#include <netinet/in.h>

#include "perfdata/tracing.h"
#include "support/check.h"
#include "support/recording.h"
#include "tracepoint/tracepoint.h"

/* clang-format off */
static const char fields[] = FORMAT_START("example", 7)
	FORMAT_FIELD("unsigned long site", 8, 8, 0)
	FORMAT_FIELD("short delta", 16, 2, 1)
	FORMAT_FIELD("char comm[6]", 18, 6, 0)
	FORMAT_FIELD("__data_loc char[] path", 24, 4, 0)
	FORMAT_FIELD("__rel_loc char[] near", 28, 4, 0)
	FORMAT_FIELD("const char * label", 32, 8, 0)
	FORMAT_FIELD("u32 big", 40, 4, 0);
/* clang-format on */

static const char each_field[] =
	"site=0x1010 delta=-2 comm=sixsix path=/etc near=tc label=0x500 big=4000000000";

struct example {
	struct recording recording;
	struct ksym_tracepoints *tracepoints;
	struct ksym_tracepoint *tracepoint;
	struct ksym_bytes raw;
	struct ksym_buf text;
};

static void example_free(struct example *example)
{
	ksym_tracepoints_free(example->tracepoints);
	recording_free(&example->recording);
	ksym_buf_free(&example->text);
}

#define AUTO_EXAMPLE KSYM_AUTO(example_free) struct example

static void make_from(struct example *example, bool swap, const char *format)
{
	struct ksym_buf *raw = &example->recording.records;
	const struct ksym_perf_event *event;

	example->recording.header.swap = swap;
	event = recording_add_event(&example->recording, "",
				    (struct perf_event_attr){ PERF_TYPE_TRACEPOINT, .config = 7 });
	recording_add_formats(&example->recording, "test", &format, 1,
			      "0x500 : \"constant\"\n0x9 : \"\"\n:\n");
	assert_ok(ksym_tracepoints_new(&example->recording.header, &example->tracepoints));
	assert_ok(ksym_tracepoints_get(example->tracepoints, event, &example->tracepoint));

	ksym_put_u64(raw, 0, swap);
	ksym_put_u64(raw, 0x1010, swap);
	ksym_put_u16(raw, -2, swap);
	ksym_buf_puts(raw, "sixsix");
	ksym_put_u32(raw, 5 << 16 | 44, swap);
	ksym_put_u32(raw, 3 << 16 | 14, swap);
	ksym_put_u64(raw, 0x500, swap);
	ksym_put_u32(raw, 4000000000, swap);
	ksym_buf_put(raw, "/etc", 5);
	example->raw = (struct ksym_bytes){ (uint8_t *)raw->data, raw->len };
}

static void make(struct example *example, bool swap, const char *print)
{
	KSYM_AUTO(ksym_freep) char *format = ksym_format("%s\nprint fmt: %s\n", fields, print);

	make_from(example, swap, format);
	assert_non_null(example->tracepoint);
}

static struct ksym_error *name_one(void *context KSYM_UNUSED, uint64_t address, const char **symbol,
				   uint64_t *offset)
{
	if (address >= 0x1000 && address < 0x2000) {
		*symbol = "function";
		*offset = address - 0x1000;
	}
	return NULL;
}

static const char *print(struct example *example)
{
	example->text.len = 0;
	assert_ok(ksym_tracepoint_print(example->tracepoint, example->raw,
					&(struct ksym_trace_namer){ name_one }, &example->text));
	return ksym_buf_string(&example->text);
}

static void assert_prints(const char *format, const char *wanted)
{
	for (int swap = 0; swap < 2; swap++) {
		AUTO_EXAMPLE example = { 0 };

		make(&example, swap, format);
		assert_string_equal(print(&example), wanted);
	}
}

TEST(fields_are_read_only_from_inside_the_sample)
{
	AUTO_EXAMPLE example = { 0 };
	const struct ksym_trace_field *delta, *path;

	make(&example, true, "\"\"");
	assert_string_equal(example.recording.header.events.at[0]->name, "test:example");
	assert_null(ksym_tracepoint_field_named(example.tracepoint, "absent"));
	delta = ksym_tracepoint_field_named(example.tracepoint, "delta");
	path = ksym_tracepoint_field_named(example.tracepoint, "path");
	assert_int_equal(ksym_trace_number(delta, example.raw), -2);
	assert_int_equal(ksym_trace_bytes(path, example.raw).size, 4);

	example.raw.size--;
	assert_int_equal(ksym_trace_bytes(path, example.raw).size, 0);
	example.raw.size = 17;
	assert_int_equal(ksym_trace_number(delta, example.raw), 0);
}

TEST(a_number_of_any_size_and_place_keeps_its_sign)
{
	for (unsigned int choice = 0; choice < 4 * 16 * 4; choice++) {
		struct ksym_trace_field field = { .size = 1U << choice % 4,
						  .offset = choice / 4 % 16,
						  .is_signed = choice & 64,
						  .swap = choice & 128 };
		bool is_little = (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) != field.swap;
		size_t end = field.offset + field.size;
		KSYM_AUTO(ksym_freep) uint8_t *data = malloc(end);

		memset(data, 0x55, field.offset);
		memset(data + field.offset, 0xff, field.size);
		data[is_little ? field.offset : end - 1] = 0xfd;
		ksym_trace_field_prepare(&field);
		assert_int_equal(
			ksym_trace_number(&field, (struct ksym_bytes){ data, end }),
			(field.is_signed ? UINT64_MAX : UINT64_MAX >> (64 - 8 * field.size)) - 2);
		assert_int_equal(ksym_trace_number(&field, (struct ksym_bytes){ data, end - 1 }),
				 0);
	}
}

TEST(the_format_prints_the_sample)
{
	assert_prints("\"%pS %ps %pS\", (void *)REC->site, REC->site, REC->label",
		      "function+0x10 function 0x500");
	assert_prints("\"%hd %s %s %s\", REC->delta, REC->comm, __get_str(path), REC->label",
		      "-2 sixsix /etc constant");
	assert_prints(
		"\"%s\", __print_flags(REC->site, \"|\", { 0x10, \"A\" }, { 1 << 12, \"B\" })",
		"A|B");
	assert_prints("\"%u %s\", REC->big / 1000, __print_hex(REC->comm, 2)", "4000000 73 69");
	assert_prints(
		"\"%d %d\", REC->big ? 1 : REC->comm[1], REC->big ? REC->comm[1] / sizeof(u16) : 0",
		"1 52");
}

TEST(a_signed_short_is_widened_as_in_c)
{
	assert_prints("\"%d %x %hx %d\", REC->delta, REC->delta, REC->delta, REC->delta",
		      "-2 fffffffe fffe -2");
	assert_prints("\"%d %d\", REC->big ? REC->delta : 1, !REC->big ? 1 : REC->delta", "-2 -2");
}

TEST(what_cannot_be_printed_safely_is_shown_field_by_field)
{
	static const char *const formats[] = {
		"\"%d\", REC->big / REC->common_pid",
		"\"%d\", REC->big % 0",
		"\"%s\", __print_array(1 > 2, 2, 2)",
		"\"%d\", REC->comm[REC->big]",
		"\"%s\", __print_hex(REC->comm, REC->big)",
		"\"%s\", __print_array(REC->comm, 2000000, 8)",
		"\"%*d\", REC->big, 1",
		"\"%2000000000d\", 1",
		"\"%d\", REC->absent",
		"\"%d %d\", REC->big",
		"\"%pU\", REC->comm",
		"\"%d\", 1 << REC->big",
		"\"%s\", unknown_helper(REC->big)",
		"\"%d\", (REC->big",
		"\"%d\", REC->big ? 1",
		"\"%d\", REC->big +",
		"\"unfinished",
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf deep = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		assert_prints(formats[i], each_field);
	ksym_buf_puts(&deep, "\"%d\", ");
	ksym_buf_fill(&deep, '!', 100000);
	ksym_buf_puts(&deep, "1");
	assert_prints(ksym_buf_string(&deep), each_field);
}

TEST(a_cpumask_is_printed_only_from_inside_the_sample)
{
	AUTO_EXAMPLE example = { 0 };

	make(&example, false, "\"%s\", __get_cpumask(path)");
	assert_non_null(strstr(print(&example), "0-3,5,"));
	example.raw.size--;
	assert_string_equal(print(&example), "");
}

/* The compiler that builds this test gives the right answer. */
#define assert_like_c(format, ...)                                     \
	do {                                                           \
		char wanted[200];                                      \
                                                                       \
		snprintf(wanted, sizeof(wanted), format, __VA_ARGS__); \
		assert_prints(#format ", " #__VA_ARGS__, wanted);      \
	} while (0)

TEST(expressions_and_conversions_follow_c)
{
	const struct {
		short delta;
		char comm[7];
		uint32_t big;
	} sample = { -2, "sixsix", 4000000000 }, *REC = &sample;

	assert_like_c("%u %u %d", REC->big ^ 1, REC->big + REC->big, 100 / REC->delta * 3);
	assert_like_c("%d %d %u", REC->delta >> 1, 7 % REC->delta, REC->big >> 31 << 4);
	assert_like_c("%d %d", REC->delta < 0, (unsigned int)REC->delta < REC->big);
	assert_like_c("%d %d %d", 10 - 3 - 2, !REC->big, REC->big && ~REC->delta);
	assert_like_c("%llu %lld", 2ULL * REC->big, -(long long)REC->big);
	assert_like_c("%d %d %d", (uint8_t)REC->delta, (signed char)0x1fe, (bool)REC->big);
	assert_like_c("%llx %llx", (long long)0xffffffff, (long long)-4294967295);
	assert_like_c("%c%c %s", *REC->comm, REC->comm[-REC->delta], &REC->comm[3]);
	assert_like_c("%d", REC->delta > 0 ? 1 : REC->delta < -1 ? 2 : 3);
	assert_like_c("[%5d] [%-5d] [%05d] [%+d]", REC->delta, REC->delta, REC->delta, 7);
	assert_like_c("[%#x] [%08X] [%#o] [%.3u] 5%%", REC->big, 255, 8, 5);
	assert_like_c("[%8s] [%-8.2s] [%*d] [%.*s]", REC->comm, REC->comm, -3, 1, 3, "abcdef");
}

TEST(helpers_print_as_in_the_kernel)
{
	assert_prints("\"%s\", __print_flags(REC->site, \"+\", { 0x10, \"A\" }, { 0, \"ZERO\" })",
		      "A+0x1000");
	assert_prints(
		"\"%s %s\", __print_symbolic(REC->delta, { -2, \"B\" }, { -1, ((void *)0) }), "
		"__print_symbolic(5, { 0, NULL }, { 5, \"late\" })",
		"B 0x5");
	assert_prints("\"%s %s\", __print_array(REC->comm, 2, 1), __print_hex_str(REC->comm, 2)",
		      "{0x73,0x69} 7369");
	assert_prints("\"%pI4 %pM %3phC\", REC->comm, REC->comm, __get_dynamic_array(path)",
		      "115.105.120.115 73:69:78:73:69:78 2f:65:74");
	assert_prints("\"%p %p\", REC->label, (void *)0", "0x500 (nil)");
	assert_prints("\"path=\"%s\", n=%d\", __get_str(path), 1", "path=\"/etc\", n=1");
}

TEST(what_needs_a_kernel_variable_is_not_made_up)
{
	assert_prints("\"page=%p pfn=%lx\", (struct page *)vmemmap_base + REC->site, REC->site",
		      "page=? pfn=1010");
	assert_prints("\"page=%p\", (struct page *)0x8000 + REC->site", "page=? site=0x1010");
	assert_prints("\"cpus=%*pbl\", nr_cpu_ids, REC->comm", "cpus=? comm=sixsix");
	assert_prints("\"age=%lu\", (jiffies - REC->big) / HZ", "age=? big=4000000000");
	assert_prints(
		"\"%s\", __print_flags(REC->site, \"|\", { ENUMERATOR, \"A\" }, { 0x10, \"B\" })",
		"B|0x1000");
}

TEST(byte_swaps_print_as_the_kernel_expands_them)
{
	assert_prints("\"%x %x\", (__u16)__builtin_bswap16((__u16)(( __u16)(__be16)(REC->delta))), "
		      "(__builtin_constant_p(REC->big) ? 0 : __fswab32(REC->big))",
		      "feff 286bee");
	assert_prints("\"%llx\", __fswab64(REC->site)", "1010000000000000");
}

TEST(a_cast_to_an_unknown_typedef_loses_no_bits)
{
	assert_prints("\"%llx %llx\", (phys_addr_t)REC->big << 12, (pteval_t)1 << 63",
		      "ee6b2800000 8000000000000000");
	assert_prints("\"%d %d\", (off_t)REC->delta / 2, (REC->big | ~REC->big) == (uid_t)-1",
		      "-1 1");
}

/* Prints `raw` by a whole format, in the host's byte order. */
static void assert_prints_raw(const char *format, const void *raw, size_t size, const char *wanted)
{
	AUTO_EXAMPLE example = { 0 };

	make_from(&example, false, format);
	assert_non_null(example.tracepoint);
	example.raw = (struct ksym_bytes){ raw, size };
	assert_string_equal(print(&example), wanted);
}

/* clang-format off */
TEST(a_probe_prints_its_array_of_strings)
{
	const struct {
		uint32_t common[2], argv[2];
		char text[8];
	} raw = { .argv = { 3 << 16 | 16, 3 << 16 | 19 }, "ls\0-l" };

	assert_prints_raw(FORMAT_START("a", 7) FORMAT_FIELD("__data_loc char[][2] argv", 8, 8, 1)
			  "\nprint fmt: \"argv={\\\"%s\\\",\\\"%s\\\"}\", "
			  "__get_str(argv[0]), __get_str(argv[1])\n",
			  &raw, sizeof(raw), "argv={\"ls\",\"-l\"}");
}

TEST(the_elements_of_an_array_have_the_sign_of_its_field)
{
	const int8_t raw[10] = { [8] = -3, -4 };

	assert_prints_raw(FORMAT_START("a", 7) FORMAT_FIELD("char a[1]", 8, 1, 1)
			  FORMAT_FIELD("char b[1]", 9, 1, 0)
			  "\nprint fmt: \"%d %d\", REC->a[0], REC->b[0]\n",
			  raw, sizeof(raw), "-3 252");
}

TEST(an_ipv6_socket_address_has_its_flow_and_scope)
{
	const struct sockaddr_in6 raw = { AF_INET6, htons(80), htonl(0x10000005),
					  IN6ADDR_LOOPBACK_INIT, 2 };

	assert_prints_raw(FORMAT_START("a", 7) FORMAT_FIELD("u8 to[28]", 0, 28, 0)
			  "\nprint fmt: \"%pISpsfc %pISc\", REC->to, REC->to\n",
			  &raw, sizeof(raw), "[::1]:80/5%2 ::1");
}
/* clang-format on */

TEST(a_long_is_that_of_the_kernel_and_not_of_perf)
{
	for (int of_kernel = 4; of_kernel <= 8; of_kernel += 4) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf data = { 0 };
		KSYM_AUTO(ksym_freep)
		char *page =
			ksym_format("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				    "\tfield: local_t commit;\toffset:8;\tsize:%d;\tsigned:1;\n",
				    of_kernel);
		struct ksym_tracing tracing;

		ksym_buf_printf(&data, "\027\010\104tracing0.6%c%c%c", 0,
				(char)KSYM_HOST_BIG_ENDIAN, 4);
		ksym_put_u32(&data, 4096, false);
		ksym_buf_put(&data, "header_page", sizeof("header_page"));
		ksym_put_u64(&data, strlen(page), false);
		ksym_buf_puts(&data, page);
		assert_ok(ksym_tracing_parse((struct ksym_bytes){ (uint8_t *)data.data, data.len },
					     &tracing));
		assert_int_equal(tracing.long_size, of_kernel);
		ksym_tracing_free(&tracing);
	}
}

TEST(a_format_with_unsound_fields_is_no_format)
{
	static const char *const formats[] = {
		FORMAT_START("a", 7)
			FORMAT_FIELD("int far", 4000000000, 4, 0) "\nprint fmt: \"\"\n",
		FORMAT_START("a", 7)
			FORMAT_FIELD("__data_loc char[] odd", 8, 3, 0) "\nprint fmt: \"\"\n",
		FORMAT_START("a", 7) FORMAT_FIELD("", 8, 4, 0) "\nprint fmt: \"\"\n",
		FORMAT_START("a", 7),
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		AUTO_EXAMPLE example = { 0 };

		make_from(&example, false, formats[i]);
		assert_null(example.tracepoint);
	}
}

static void damage(struct ksym_buf *text, uint64_t *seed)
{
	static const char *const scraps[] = {
		"(",
		")",
		"()",
		"[",
		"]",
		"[]",
		"{",
		"}",
		"{}",
		",",
		"\"",
		"'",
		"?",
		":",
		"-",
		"/",
		"%",
		"*",
		"<<",
		"!",
		".",
		"=",
		"0",
		"9999999999",
		" ",
		"REC->",
		"REC->big",
		"sizeof",
		"(int)",
		"%s",
		"%p",
		"%pI6",
		"%pU",
		"%*ph",
		"__get_str(big)",
		"__get_bitmask(path)",
		"__get_dynamic_array(big)",
		"__print_symbolic",
		"\\",
	};
	KSYM_AUTO(ksym_freep) char *old = strdup(ksym_buf_string(text));
	size_t at = random_below(seed, text->len),
	       cut = random_below(seed, 3) ? 0 : random_below(seed, 12);

	text->len = at;
	if (!cut || random_below(seed, 2))
		ksym_buf_puts(text, scraps[random_below(seed, ARRAY_SIZE(scraps))]);
	ksym_buf_puts(text, old + KSYM_MIN(at + cut, strlen(old)));
}

TEST(damaged_formats_print_something_of_modest_length)
{
	uint64_t seed = 3;

	for (size_t round = 0; round < 2000; round++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf format = { 0 };
		AUTO_EXAMPLE example = { 0 };

		ksym_buf_printf(
			&format, "%s\nprint fmt: %s\n", fields,
			"\"%pS %s %s %d %s %s %.*s %s\", (void *)REC->site, __get_str(path), REC->big ? "
			"__print_flags(REC->big & ~3, \"|\", { (unsigned long)(1 << 2), \"A\" }) : \"none\", "
			"REC->comm[1] * 2 / sizeof(int), __print_symbolic(REC->delta, { -2, \"B\" }, { 'c', \"C\" }), "
			"__print_hex(__get_dynamic_array(path), __get_dynamic_array_len(path)), 2, "
			"__get_rel_str(near), __print_array(REC->comm, 2, 2)");
		for (size_t times = 1 + round % 3; times; times--)
			damage(&format, &seed);
		make_from(&example, round % 2, ksym_buf_string(&format));
		if (example.tracepoint)
			assert_in_range(strlen(print(&example)), 0, 1 << 20);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_are_read_only_from_inside_the_sample),
		cmocka_unit_test(a_number_of_any_size_and_place_keeps_its_sign),
		cmocka_unit_test(the_format_prints_the_sample),
		cmocka_unit_test(a_signed_short_is_widened_as_in_c),
		cmocka_unit_test(what_cannot_be_printed_safely_is_shown_field_by_field),
		cmocka_unit_test(a_cpumask_is_printed_only_from_inside_the_sample),
		cmocka_unit_test(expressions_and_conversions_follow_c),
		cmocka_unit_test(helpers_print_as_in_the_kernel),
		cmocka_unit_test(what_needs_a_kernel_variable_is_not_made_up),
		cmocka_unit_test(byte_swaps_print_as_the_kernel_expands_them),
		cmocka_unit_test(a_cast_to_an_unknown_typedef_loses_no_bits),
		cmocka_unit_test(a_probe_prints_its_array_of_strings),
		cmocka_unit_test(the_elements_of_an_array_have_the_sign_of_its_field),
		cmocka_unit_test(an_ipv6_socket_address_has_its_flow_and_scope),
		cmocka_unit_test(a_long_is_that_of_the_kernel_and_not_of_perf),
		cmocka_unit_test(a_format_with_unsound_fields_is_no_format),
		cmocka_unit_test(damaged_formats_print_something_of_modest_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
