// SPDX-License-Identifier: MIT
/* Lines and inline frames of tests/data/source/inlined.c, compiled in many ways. */
#include <spawn.h>
#include <sys/wait.h>

#include "dwarf/dwarf.h"
#include "dwarf/line_index.h"
#include "find/source_file.h"
#include "space/lines.h"
#include "support/check.h"
#include "symtab/spans.h"

#define SOURCE TEST_DATA_DIR "/source/inlined.c"
#define PROGRAM "gcc -O2 -DPROGRAM inlined.c -o "
#define OBJECT "clang -O2 -g -c inlined.c -o out --target="

/* Runs commands, which " ; " separates, in the scratch folder. Skips if a program is missing. */
static void build(const char *commands)
{
	char text[512], *rest = text, *argv[32];

	snprintf(text, sizeof(text), "%s", commands);
	while (rest) {
		size_t count = 0;
		int status;
		pid_t child;

		while ((argv[count] = strsep(&rest, " ")) && !ksym_streq(argv[count], ";"))
			count++;
		argv[count] = NULL;
		if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ)) {
			print_message("%s is not installed\n", argv[0]);
			skip();
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
}

static struct ksym_source_file source;

static uint32_t marked_line(const char *mark)
{
	char wanted[64];

	snprintf(wanted, sizeof(wanted), "/* mark: %s */", mark);
	for (uint32_t line = 1; line <= source.lines.len; line++) {
		if (strstr(ksym_source_file_line(&source, line), wanted))
			return line;
	}
	fail_msg("no mark %s", mark);
	return 0;
}

static struct ksym_object find_label(const struct ksym_elf *elf, const char *label)
{
	struct ksym_elf_symbols symbols;

	assert_ok(ksym_elf_symbols_open(elf, SHT_SYMTAB, &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&symbols, i);

		if (ksym_streq(symbol.name, label))
			return (struct ksym_object){ elf, elf->type == ET_REL ? symbol.section : 0,
						     symbol.value };
	}
	fail_msg("no symbol %s", label);
	return (struct ksym_object){ 0 };
}

/* Each function of the chain has a mark of the same name. */
static void check_chain(const struct ksym_elf *elf, struct ksym_line_index *index,
			const char *label, const char *const *functions, uint32_t count)
{
	struct ksym_object spot = find_label(elf, label);
	struct ksym_lines lines;

	assert_ok(ksym_line_index_find(index, spot.section, spot.address, &lines));
	assert_string_equal(lines.why ? lines.why : "", "");
	assert_int_equal(lines.count, count);
	for (uint32_t i = 0; i < count; i++) {
		assert_string_equal(lines.at[i].function, functions[i]);
		assert_int_equal(lines.at[i].line, marked_line(functions[i]));
		assert_string_equal(lines.at[i].file, "inlined.c");
		assert_int_equal(access(lines.at[i].path, R_OK), 0);
		assert_int_equal(lines.at[i].path[0], '/');
	}
}

static void check_build(const char *commands)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_line_index_freep) struct ksym_line_index *index = NULL;

	print_message("%s\n", commands);
	build(commands);
	assert_ok(ksym_elf_open("out", 0, &elf));
	assert_ok(ksym_line_index_new(elf, &index));
	check_chain(elf, index, "spot_deep", (const char *[]){ "innermost", "middle", "outer" }, 3);
	check_chain(elf, index, "spot_elsewhere", (const char *[]){ "elsewhere" }, 1);
	if (elf->type != ET_REL)
		check_chain(elf, index, "spot_nested", (const char *[]){ "nested" }, 1);
}

TEST(every_version_of_dwarf)
{
	check_build(PROGRAM "out -gdwarf-3");
	check_build(PROGRAM "out -gdwarf-4");
	check_build(PROGRAM "out -gdwarf-5");
	check_build(PROGRAM "out -gdwarf-5 -gdwarf64");
	check_build(PROGRAM "out -g -flto");
}

TEST(compressed_sections)
{
	check_build(PROGRAM "out -g -gz=zlib");
	check_build("objcopy --compress-debug-sections=zlib-gnu out");
	check_build("objcopy --decompress-debug-sections out ; "
		    "objcopy --compress-debug-sections=zstd out");
	check_build("gcc -O2 -g -gz=zlib -c inlined.c -o out");
}

TEST(both_of_libelfs_views_hold_the_section)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_dwarf_freep) struct ksym_dwarf *dwarf = NULL;
	KSYM_AUTO(ksym_libdw_close) struct ksym_libdw libdw = { 0 };
	Elf_Scn *first;

	check_build(PROGRAM "out -g");
	assert_ok(ksym_elf_open("out", 0, &elf));
	assert_ok(ksym_dwarf_open(elf, KSYM_DWARF_UNITS, &dwarf));
	assert_ok(ksym_libdw_open(dwarf, &libdw));
	first = elf_getscn(libdw.elf, 2);
	assert_ptr_equal(elf_getdata(first, NULL)->d_buf,
			 ksym_dwarf_section(dwarf, ".debug_info").data);
	assert_ptr_equal(elf_rawdata(first, NULL)->d_buf, elf_getdata(first, NULL)->d_buf);
}

TEST(units_that_aranges_leave_out)
{
	check_build(PROGRAM "out -g ; objcopy -R .debug_aranges out");
	scratch_file("other.c", "int other(void) { return 1; }\n", 30);
	check_build("gcc -O2 -g -DPROGRAM -c inlined.c ; "
		    "objcopy -R .debug_aranges -R .rela.debug_aranges inlined.o ; "
		    "gcc -g other.c inlined.o -o out");
}

TEST(discarded_code_lends_no_lines)
{
	check_build(PROGRAM "out -g -pie -fPIE -ffunction-sections -Wl,--gc-sections");
}

TEST(modules_of_every_architecture)
{
	check_build("gcc -O2 -gdwarf-4 -c inlined.c -o out");
	check_build("gcc -O2 -gdwarf-5 -ffunction-sections -c inlined.c -o out");
	check_build(OBJECT "x86_64-linux-gnu");
	check_build(OBJECT "i686-linux-gnu");
	check_build(OBJECT "aarch64-linux-gnu");
	check_build(OBJECT "aarch64_be-linux-gnu");
	check_build(OBJECT "armv7-linux-gnueabihf");
	check_build(OBJECT "powerpc64-linux-gnu");
	check_build(OBJECT "powerpc64le-linux-gnu -gdwarf-4");
	check_build(OBJECT "s390x-linux-gnu");
	check_build(OBJECT "riscv64-linux-gnu -mrelax");
	check_build(OBJECT "mips64el-linux-gnu");
}

TEST(a_module_has_addresses_for_each_section)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_dwarf_freep) struct ksym_dwarf *dwarf = NULL;
	struct ksym_object spot;
	uint64_t offset;
	uint32_t section;

	build("gcc -O2 -g -c inlined.c -o out");
	assert_ok(ksym_elf_open("out", 0, &elf));
	assert_ok(ksym_dwarf_open(elf, KSYM_DWARF_ALL, &dwarf));
	spot = find_label(elf, "spot_elsewhere");
	assert_true(ksym_dwarf_place(dwarf, ksym_dwarf_address(dwarf, spot.section, spot.address),
				     &section, &offset));
	assert_string_equal(elf->sections.at[section].name, ".noinstr.text");
	assert_int_equal(offset, spot.address);
	assert_false(ksym_dwarf_place(dwarf, 0, &section, &offset));
	assert_false(ksym_dwarf_place(dwarf, UINT32_MAX, &section, &offset));
}

static void check_refusal(const char *commands, const char *reason)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_line_index *index;

	build(commands);
	assert_ok(ksym_elf_open("out", 0, &elf));
	assert_fails_with(ksym_line_index_new(elf, &index), reason);
}

#define TWO_PROGRAMS PROGRAM "out -g ; " PROGRAM "twin -g -O1 ; "

TEST(dwz_files)
{
	check_build(TWO_PROGRAMS "dwz --dwarf-5 -m common out twin");
	check_build(TWO_PROGRAMS "dwz -m common out twin");
	check_refusal("cp twin common", "is from another build");
	check_refusal("rm common", "its dwz file common (build id ");
	check_refusal(PROGRAM "out", "out has no debug information");
}

TEST(a_dwz_file_is_found_in_a_copied_tree)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_line_index_freep) struct ksym_line_index *index = NULL;

	build(TWO_PROGRAMS "mkdir -p tree/usr/lib/debug/.dwz tree/usr/lib/debug/bin");
	build("dwz -m tree/usr/lib/debug/.dwz/x -M /usr/lib/debug/.dwz/x out twin ; "
	      "mv out tree/usr/lib/debug/bin");
	assert_ok(ksym_elf_open("tree/usr/lib/debug/bin/out", 0, &elf));
	assert_ok(ksym_line_index_new(elf, &index));
	check_chain(elf, index, "spot_deep", (const char *[]){ "innermost", "middle", "outer" }, 3);
}

/* An image of one file, whose offsets are addresses in the section of a label. */
struct file_image {
	struct ksym_image image;
	struct ksym_object spot;
};

static struct ksym_error *give_object(struct ksym_image *image, uint64_t offset,
				      enum ksym_object_use use KSYM_UNUSED, struct ksym_object *out)
{
	*out = container_of(image, struct file_image, image)->spot;
	out->address = offset;
	return NULL;
}

static void open_image(struct file_image *file, const struct ksym_elf *elf)
{
	static const struct ksym_image_ops ops = { .object = give_object };

	ksym_image_init(&file->image, &ops, KSYM_IMAGE_USER);
	file->spot = find_label(elf, "spot_deep");
}

TEST(a_batch_gives_the_answers_of_single_questions)
{
	enum {
		COUNT = 2000
	};
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	static struct ksym_location places[COUNT];
	static const struct ksym_lines *batch[COUNT];
	struct file_image together, alone;
	uint64_t seed = 1, found = 0;

	build(PROGRAM "out -g");
	assert_ok(ksym_elf_open("out", 0, &elf));
	open_image(&together, elf);
	open_image(&alone, elf);
	for (size_t i = 0; i < COUNT; i++)
		places[i] =
			(struct ksym_location){ &together.image, alone.spot.address - 400 +
									 random_below(&seed, 800) };
	assert_ok(ksym_locations_lines(places, COUNT, 8, batch));

	for (size_t i = 0; i < COUNT; i++) {
		const struct ksym_lines *single;

		assert_ok(ksym_image_lines(&alone.image, places[i].offset, &single));
		assert_int_equal(batch[i]->count, single->count);
		for (uint32_t level = 0; level < single->count; level++, found++)
			assert_int_equal(batch[i]->at[level].line, single->at[level].line);
	}
	assert_true(found > COUNT / 4);
	ksym_image_destroy(&together.image);
	ksym_image_destroy(&alone.image);
}

static void check_damage(const char *commands)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	uint64_t seed = 7, noticed = 0;

	build(commands);
	assert_ok(ksym_elf_open("out", 0, &elf));
	for (int round = 0; round < 6000; round++) {
		const struct ksym_elf_section *section =
			&elf->sections.at[random_below(&seed, elf->sections.len)];
		const struct ksym_lines *lines;
		struct file_image file;
		uint8_t *byte, was;

		if (!strstr(section->name, ".debug"))
			continue;
		open_image(&file, elf);
		byte = elf->blob.data + section->offset + random_below(&seed, section->size);
		was = *byte;
		*byte = (uint8_t)random_below(&seed, 256);

		assert_ok(ksym_image_lines(&file.image, file.spot.address, &lines));
		assert_true(!lines->count == !!lines->why);
		noticed += lines->damaged && ksym_starts_with(lines->why, "out: ");
		ksym_image_destroy(&file.image);
		*byte = was;
	}
	assert_true(noticed > 10);
}

TEST(damage_is_a_reason_and_never_a_failure)
{
	check_damage("gcc -O2 -gdwarf-4 -c inlined.c -o out");
	check_damage("gcc -O2 -g -gz=zlib -c inlined.c -o out");
	check_damage(OBJECT "riscv64-linux-gnu -mrelax");
}

TEST(the_highest_span_wins)
{
	uint64_t seed = 3;

	for (int round = 0; round < 500; round++) {
		KSYM_AUTO(ksym_vec_free) struct ksym_spans spans = { 0 };
		uint64_t painted[128] = { 0 };

		for (uint64_t value = 1, last = random_below(&seed, 30); value <= last; value++) {
			uint64_t start = random_below(&seed, 100),
				 end = start + random_below(&seed, 28);

			assert_ok(ksym_spans_add(&spans, start, end, value));
			while (start < end)
				painted[start++] = value;
		}
		for (int flat = 0; flat <= 1; flat++) {
			for (uint64_t address = 0; address < ARRAY_SIZE(painted); address++) {
				uint64_t value = 0;

				(flat ? ksym_spans_find : ksym_spans_scan)(&spans, address, &value);
				assert_int_equal(value, painted[address]);
			}
			assert_ok(ksym_spans_flatten(&spans));
		}
	}
}

static int copy_source(void **state KSYM_UNUSED)
{
	static const struct ksym_symbol_opts defaults;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	assert_ok(ksym_file_load(SOURCE, 0, &text));
	scratch_file("inlined.c", text.data, text.size);
	assert_ok(ksym_source_file_open(&defaults, SOURCE, NULL, NULL, NULL, &source));
	return chdir(scratch_path("."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_version_of_dwarf),
		cmocka_unit_test(compressed_sections),
		cmocka_unit_test(both_of_libelfs_views_hold_the_section),
		cmocka_unit_test(units_that_aranges_leave_out),
		cmocka_unit_test(discarded_code_lends_no_lines),
		cmocka_unit_test(modules_of_every_architecture),
		cmocka_unit_test(a_module_has_addresses_for_each_section),
		cmocka_unit_test(dwz_files),
		cmocka_unit_test(a_dwz_file_is_found_in_a_copied_tree),
		cmocka_unit_test(a_batch_gives_the_answers_of_single_questions),
		cmocka_unit_test(damage_is_a_reason_and_never_a_failure),
		cmocka_unit_test(the_highest_span_wins),
	};

	return cmocka_run_group_tests(tests, copy_source, NULL);
}
