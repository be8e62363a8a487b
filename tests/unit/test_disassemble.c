// SPDX-License-Identifier: MIT
/* The real objdump on a few instructions of each architecture, and the targets read from its text.
 */
#include "annotate/disassemble.h"
#include "support/check.h"

#define CODE(text) .bytes = { (const uint8_t *)(text), sizeof(text) - 1 }

/* Each has a call to its start plus 0x40, a jump to its start, and something that is neither. */
static const struct example {
	const char *machine;
	struct ksym_code code;
} examples[] = {
	{ "x86_64",
	  { CODE("\xe8\x3b\0\0\0"
		 "\x2e\x75\xf8"
		 "\xff\x14\x25\x10\0\0\0") } },
	{ "x86_64",
	  { CODE("\xe8\x3b\0\0\0"
		 "\x75\xf9"
		 "\xb8\x10\0\0\0"),
	    .style = "intel" } },
	{ "i686",
	  { CODE("\xe8\x3b\0\0\0"
		 "\xeb\xf9"
		 "\xa1\x10\0\0\0") } },
	{ "aarch64",
	  { CODE("\x10\0\0\x94"
		 "\xe0\xff\x0f\x37"
		 "\0\0\0\x90") } },
	{ "armv7l",
	  { CODE("\x0e\0\0\xeb"
		 "\xfd\xff\xff\x9a"
		 "\x71\0\x20\xe1") } },
	{ "armv7l",
	  { CODE("\0\xf0\x1e\xf8"
		 "\xfc\xdd"
		 "\x01\xbe"),
	    .thumb = true } },
	{ "ppc64",
	  { CODE("\x48\0\0\x41"
		 "\x40\x9e\xff\xfc"
		 "\x60\0\0\0"),
	    .big_endian = true } },
	{ "s390x",
	  { CODE("\xc0\xe5\0\0\0\x20"
		 "\xa7\x74\xff\xfd"
		 "\xc0\x10\0\0\0\x10"),
	    .big_endian = true } },
	{ "riscv64",
	  { CODE("\xef\0\0\x04"
		 "\x75\xfd"
		 "\x05\x65") } },
};

static void check_example(const struct example *example)
{
	static const enum ksym_link links[] = { KSYM_LINK_CALL, KSYM_LINK_JUMP, KSYM_LINK_NONE };
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly listing = { 0 };
	struct ksym_code code = example->code;
	struct ksym_error *err;
	uint64_t next;

	code.arch = ksym_arch_from_uname(example->machine);
	next = code.address = code.arch->address_bits == 64 ? 0xffffffff81000000 : 0xc0008000;
	err = ksym_disassemble(&code, &listing);
	if (err && ksym_error_code(err) == ENOENT) {
		print_message("%s\n", ksym_error_message(err));
		ksym_error_free(err);
		skip();
	}
	assert_ok(err);

	assert_int_equal(listing.instructions.len, ARRAY_SIZE(links));
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		const struct ksym_instruction *instruction = &listing.instructions.at[i];
		struct ksym_operand operand = ksym_operand_parse(code.arch, instruction->text);

		print_message("%s: %s\n", example->machine, instruction->text);
		assert_int_equal(instruction->address, next);
		assert_int_equal(operand.link, links[i]);
		if (operand.link)
			assert_int_equal(operand.address, code.address + (i ? 0 : 0x40));
		next += instruction->size;
	}
	assert_int_equal(next, code.address + code.bytes.size);
}

TEST(calls_and_jumps_of_every_architecture)
{
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		check_example(&examples[i]);
}

TEST(a_missing_cross_objdump_is_named_by_its_package)
{
	struct ksym_code code = { ksym_arch_from_uname("s390x"), CODE("\x07\xfe") };
	struct ksym_disassembly listing = { 0 };

	assert_int_equal(setenv("PATH", scratch_path("nothing"), 1), 0);
	assert_fails_with(ksym_disassemble(&code, &listing), "package binutils-s390x-linux-gnu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_and_jumps_of_every_architecture),
		cmocka_unit_test(a_missing_cross_objdump_is_named_by_its_package),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
