// SPDX-License-Identifier: MIT
/* Unwind tables: real ones against libdw, and made-up ones for what compilers seldom write. */
#include <dwarf.h>
#include <link.h>

#include "base/buf.h"
#include "dwarf/cfi.h"
#include "support/check.h"
#include "unwind/internal.h"

enum {
	STRIDE = 7, /* bytes of code between the rows that are compared */
	START = 0x1000,
	SP = 7,
};

static void compare_register(Dwarf_Frame *frame, int number, const struct ksym_cfi_rule *rule)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	/* libdw fills these in from the ABI. */
	if (rule->how == KSYM_CFI_UNSAID) {
		assert_false(dwarf_frame_register(frame, number, room, &ops, &count));
		assert_true(!count || ops[count - 1].atom == DW_OP_stack_value);
		return;
	}
	assert_false(dwarf_frame_register(frame, number, room, &ops, &count));
	assert_int_equal(!count, rule->how == KSYM_CFI_SAME || rule->how == KSYM_CFI_UNDEFINED);
	if (rule->how == KSYM_CFI_AT_OFFSET)
		assert_int_equal(count == 2 ? ops[1].number : 0, rule->number);
	else if (rule->how == KSYM_CFI_IN_REGISTER)
		assert_int_equal(ops->number, rule->number);
	else if (rule->how == KSYM_CFI_AT_EXPRESSION)
		assert_int_equal(ops[1].atom, *rule->expression.data);
}

static bool compare_row(const struct ksym_cfi *ours, Dwarf_CFI *theirs, uint64_t address)
{
	KSYM_AUTO(ksym_freep) Dwarf_Frame *frame = NULL;
	struct ksym_cfi_row row;
	bool found = ksym_cfi_row_at(ours, address, &row), is_signal;
	Dwarf_Op *cfa;
	size_t count;

	/* libdw refuses a register for a CFA that was an expression, which libgcc accepts. */
	if (dwarf_cfi_addrframe(theirs, address, &frame))
		return false;
	assert_true(found);
	assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal), row.return_register);
	assert_int_equal(is_signal, row.is_signal);
	assert_false(dwarf_frame_cfa(frame, &cfa, &count));
	assert_int_equal(cfa->atom,
			 row.cfa_expression.size ? *row.cfa_expression.data : DW_OP_bregx);
	assert_true(row.cfa_expression.size ||
		    (cfa->number == row.cfa_register && cfa->number2 == row.cfa_offset));
	for (int number = 0; number < KSYM_CFI_REGISTERS; number++)
		compare_register(frame, number, &row.registers[number]);
	return true;
}

static size_t compare_file(const char *path, bool without_sections)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_cfi_close) struct ksym_cfi ours = { 0 };
	const struct ksym_elf_section *text;
	Dwarf_CFI *theirs;
	size_t rows = 0;
	Elf *handle;

	assert_ok(ksym_elf_open(path, 0, &elf));
	assert_non_null(text = ksym_elf_section_named(elf, ".text"));
	if (without_sections)
		elf->sections.len = 0;
	assert_ok(ksym_cfi_open_eh_frame(elf, &ours));
	elf_version(EV_CURRENT);
	handle = elf_memory((char *)elf->blob.data, elf->blob.size);
	theirs = dwarf_getcfi_elf(handle);

	for (uint64_t offset = 0; offset < text->size; offset += STRIDE)
		rows += compare_row(&ours, theirs, text->address + offset);
	dwarf_cfi_end(theirs);
	elf_end(handle);
	return rows;
}

static int compare_library(struct dl_phdr_info *info, size_t size KSYM_UNUSED, void *rows)
{
	if (strstr(info->dlpi_name, "/libc.") || strstr(info->dlpi_name, "/ld-"))
		*(size_t *)rows += compare_file(info->dlpi_name, false);
	return 0;
}

TEST(the_c_library_reads_as_in_libdw)
{
	size_t rows = 0;

	dl_iterate_phdr(compare_library, &rows);
	assert_true(rows > 100000);
}

TEST(the_c_library_of_arm64_too)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";

	if (access(path, R_OK))
		skip();
	assert_true(compare_file(path, false) > 100000);
}

TEST(a_file_without_sections_has_the_same_rows)
{
	size_t rows = compare_file("/proc/self/exe", false);

	assert_true(rows && rows == compare_file("/proc/self/exe", true));
}

static void put_entry(struct ksym_buf *table, const void *head, size_t size, struct ksym_bytes rest)
{
	uint32_t length = (uint32_t)(size + rest.size);

	ksym_buf_put(table, &length, sizeof(length));
	ksym_buf_put(table, head, size);
	ksym_buf_put(table, rest.data, rest.size);
}

/* The row at `offset` in a function of 256 bytes, whose code factor is 2 and data factor -8. */
static bool row_of(struct ksym_bytes program, uint64_t offset, struct ksym_cfi_row *out)
{
	static const uint8_t cie[] = { 0,
				       0,
				       0,
				       0,
				       1,
				       'z',
				       'R',
				       0,
				       2,
				       0x78,
				       16,
				       1,
				       DW_EH_PE_udata4,
				       DW_CFA_def_cfa,
				       SP,
				       8,
				       DW_CFA_offset | 16,
				       1 };
	const struct {
		uint32_t to_cie, start, size;
		uint8_t data_size;
	} __attribute__((packed)) fde = { sizeof(cie) + 8, START, 256, 0 };
	struct ksym_elf_section section = { ".eh_frame", SHT_PROGBITS };
	struct ksym_elf elf = { .is_64 = true,
				.big_endian = KSYM_HOST_BIG_ENDIAN,
				.sections = { .at = &section, .len = 1 } };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };
	KSYM_AUTO(ksym_cfi_close) struct ksym_cfi table = { 0 };

	put_entry(&bytes, cie, sizeof(cie), (struct ksym_bytes){ 0 });
	put_entry(&bytes, &fde, sizeof(fde), program);
	elf.blob = (struct ksym_blob){ (uint8_t *)bytes.data, bytes.len };
	section.size = bytes.len;
	assert_ok(ksym_cfi_open_eh_frame(&elf, &table));
	return ksym_cfi_row_at(&table, START + offset, out);
}

#define BYTES(...)                                              \
	((struct ksym_bytes){ (const uint8_t[]){ __VA_ARGS__ }, \
			      sizeof((const uint8_t[]){ __VA_ARGS__ }) })

static void check_rule(struct ksym_bytes program, enum ksym_cfi_how how, int64_t number)
{
	struct ksym_cfi_row row;

	assert_true(row_of(program, 0, &row));
	assert_int_equal(row.registers[16].how, how);
	assert_int_equal(row.registers[16].number, number);
}

TEST(each_way_to_place_a_register)
{
	check_rule(BYTES(DW_CFA_offset_extended, 16, 3), KSYM_CFI_AT_OFFSET, -24);
	check_rule(BYTES(DW_CFA_offset_extended_sf, 16, 0x7e), KSYM_CFI_AT_OFFSET, 16);
	check_rule(BYTES(DW_CFA_GNU_negative_offset_extended, 16, 3), KSYM_CFI_AT_OFFSET, 24);
	check_rule(BYTES(DW_CFA_val_offset, 16, 2), KSYM_CFI_IS_OFFSET, -16);
	check_rule(BYTES(DW_CFA_val_offset_sf, 16, 0x7f), KSYM_CFI_IS_OFFSET, 8);
	check_rule(BYTES(DW_CFA_GNU_args_size, 8, DW_CFA_same_value, 16), KSYM_CFI_SAME, 0);
	check_rule(BYTES(DW_CFA_undefined, 16, DW_CFA_restore_extended, 16), KSYM_CFI_AT_OFFSET,
		   -8);
}

TEST(a_row_holds_from_its_address_to_the_next)
{
	struct ksym_bytes program = BYTES(DW_CFA_advance_loc1, 5, DW_CFA_def_cfa_offset_sf, 0x7c);
	struct ksym_cfi_row row;

	assert_true(row_of(program, 9, &row) && row.cfa_offset == 8);
	assert_true(row_of(program, 10, &row) && row.cfa_offset == 32);
	assert_true(row_of(program, 255, &row));
	assert_false(row_of(program, 256, &row));
	assert_false(row_of(program, -1, &row));
}

TEST(a_register_ends_an_expression_for_the_cfa)
{
	struct ksym_cfi_row row;

	assert_true(
		row_of(BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0, DW_CFA_def_cfa_register, 6),
		       0, &row));
	assert_true(!row.cfa_expression.size && row.cfa_register == 6 && row.cfa_offset == 8);
}

TEST(a_huge_register_number_is_passed_over)
{
	check_rule(BYTES(DW_CFA_offset_extended, 0x90, 0x80, 0x80, 0x3a, 5), KSYM_CFI_AT_OFFSET,
		   -8);
}

TEST(damaged_and_oversized_programs_give_no_row)
{
	static uint8_t program[256 << 10];
	struct ksym_cfi_row row;

	assert_false(row_of(BYTES(DW_CFA_restore_state), 0, &row));
	assert_false(row_of(BYTES(DW_CFA_expression, 3, 2, DW_OP_lit0), 0, &row));
	assert_false(row_of(BYTES(DW_CFA_high_user, 0, 0), 0, &row));

	assert_true(row_of((struct ksym_bytes){ program, sizeof(program) - 13 }, 0, &row));
	assert_false(row_of((struct ksym_bytes){ program, sizeof(program) - 12 }, 0, &row));
	memset(program, DW_CFA_remember_state, 17);
	assert_true(row_of((struct ksym_bytes){ program, 16 }, 0, &row));
	assert_false(row_of((struct ksym_bytes){ program, 17 }, 0, &row));
}

/* With a CFA of 100 and a stack pointer of 40. Gives -1000 if it has no value. */
static int64_t value_of(struct ksym_bytes expression)
{
	const struct ksym_unwind_state state = { { [SP] = 40, [KSYM_UNWIND_CFA] = 100 },
						 1 << SP | UINT64_C(1) << KSYM_UNWIND_CFA };
	const struct ksym_recipe recipe = { .base = KSYM_UNWIND_CFA,
					    .expression_size = (uint32_t)expression.size,
					    .expression = expression.data };
	uint64_t value;

	return ksym_unwind_evaluate(&state, &recipe, &value) ? (int64_t)value : -1000;
}

TEST(expressions)
{
	static uint8_t nops[1025];

	assert_int_equal(value_of(BYTES(DW_OP_plus_uconst, 0x80, 1)), 228);
	assert_int_equal(value_of(BYTES(DW_OP_breg7, 0x7e, DW_OP_minus)), 62);
	assert_int_equal(value_of(BYTES(DW_OP_bregx, SP, 2, DW_OP_pick, 1, DW_OP_plus)), 142);
	assert_int_equal(value_of(BYTES(DW_OP_const1s, 0xf0, DW_OP_and)), 96);
	assert_int_equal(
		value_of(BYTES(DW_OP_const2s, 0xff, 0xff, DW_OP_const2u, 0xff, 0xff, DW_OP_plus)),
		65534);
	assert_int_equal(value_of(BYTES(DW_OP_const4s, 0xff, 0xff, 0xff, 0xff, DW_OP_consts, 0x7d,
					DW_OP_mul)),
			 3);
	assert_int_equal(value_of(BYTES(DW_OP_bregx, KSYM_UNWIND_CFA, 0)), -1000);
	assert_int_equal(value_of(BYTES(DW_OP_breg6, 0)), -1000);
	assert_int_equal(value_of(BYTES(DW_OP_const4u, 1)), -1000);

	memset(nops, DW_OP_nop, sizeof(nops));
	assert_int_equal(value_of((struct ksym_bytes){ nops, 1024 }), 100);
	assert_int_equal(value_of((struct ksym_bytes){ nops, 1025 }), -1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_c_library_reads_as_in_libdw),
		cmocka_unit_test(the_c_library_of_arm64_too),
		cmocka_unit_test(a_file_without_sections_has_the_same_rows),
		cmocka_unit_test(each_way_to_place_a_register),
		cmocka_unit_test(a_row_holds_from_its_address_to_the_next),
		cmocka_unit_test(a_register_ends_an_expression_for_the_cfa),
		cmocka_unit_test(a_huge_register_number_is_passed_over),
		cmocka_unit_test(damaged_and_oversized_programs_give_no_row),
		cmocka_unit_test(expressions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
