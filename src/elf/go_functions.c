// SPDX-License-Identifier: MIT
#include "elf/go_functions.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

enum {
	ENTRY_SIZE = 8, /* the offsets of a function's code and of its record */
	MAX_TEXT_PADDING = 64,
};

struct table {
	uint64_t count, text, text_size;
	uint8_t pc_unit;
	struct ksym_cursor names, pc_values, functions;
};

static struct ksym_cursor from_offset(struct ksym_cursor in, uint64_t offset)
{
	ksym_cursor_take(&in, offset);
	return in;
}

/*
 * The header lacks the address where a relocation or the runtime supplies it. It is that of .text
 * if Go's code fills the section: an external linker puts C code before it.
 */
static uint64_t guess_text(const struct ksym_elf *elf, uint64_t size)
{
	const struct ksym_elf_section *text = ksym_elf_section_named(elf, ".text");

	return text && text->size - size <= MAX_TEXT_PADDING ? text->address : 0;
}

static bool read_header(const struct ksym_elf *elf, const struct ksym_cursor whole,
			struct table *out)
{
	struct ksym_cursor in = whole, last;
	uint32_t magic = ksym_cursor_u32(&in);

	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || ksym_cursor_u16(&in))
		return false;
	out->pc_unit = ksym_cursor_u8(&in);
	if (!out->pc_unit || ksym_cursor_u8(&in) != (elf->is_64 ? 8 : 4))
		return false;
	out->count = ksym_elf_word(elf, &in);
	ksym_elf_word(elf, &in); /* the number of source files */
	out->text = ksym_elf_word(elf, &in);
	out->names = from_offset(whole, ksym_elf_word(elf, &in));
	ksym_elf_word(elf, &in); /* the compilation units */
	ksym_elf_word(elf, &in); /* the source files */
	out->pc_values = from_offset(whole, ksym_elf_word(elf, &in));
	out->functions = from_offset(whole, ksym_elf_word(elf, &in));

	/* One more entry gives the end of the last function. */
	last = out->functions;
	ksym_cursor_take_array(&last, out->count, ENTRY_SIZE);
	out->text_size = ksym_cursor_u32(&last);
	out->text = out->text ?: guess_text(elf, out->text_size);
	return !in.failed && !last.failed && out->text && out->text_size <= elf->blob.size;
}

/*
 * The table of a function's frame sizes covers just its code. Padding or C code may follow before
 * the next entry, which is `room` away. Gives 0 if the size is unknown.
 */
static uint64_t function_size(const struct table *table, uint32_t offset, uint64_t room)
{
	struct ksym_cursor in = from_offset(table->pc_values, offset);
	uint64_t size = 0;

	/* Pairs of a change of the value and a distance. Only the first may have no change. */
	while (offset && (ksym_cursor_uleb128(&in) || !size)) {
		uint64_t units = ksym_cursor_uleb128(&in);

		if (!units || units > (room - size) / table->pc_unit)
			return 0;
		size += units * table->pc_unit;
	}
	return in.failed ? 0 : size;
}

struct ksym_error *ksym_go_each_function(const struct ksym_elf *elf, ksym_go_function_fn *visit,
					 void *context)
{
	const struct ksym_elf_section *section =
		ksym_elf_section_named(elf, ".gopclntab")
			?: ksym_elf_section_named(elf, ".data.rel.ro.gopclntab");
	struct ksym_cursor entries;
	struct table table;
	uint32_t start, next;

	if (!section || !read_header(elf, ksym_elf_section_cursor(elf, section), &table))
		return NULL;
	entries = table.functions;
	for (start = ksym_cursor_u32(&entries); table.count--; start = next) {
		struct ksym_cursor record = from_offset(table.functions, ksym_cursor_u32(&entries));
		struct ksym_cursor name;
		uint64_t size;

		next = ksym_cursor_u32(&entries);
		if (next < start || next > table.text_size || ksym_cursor_u32(&record) != start)
			break;
		name = from_offset(table.names, ksym_cursor_u32(&record));
		ksym_cursor_u32(&record); /* the size of the arguments */
		ksym_cursor_u32(&record); /* the call of deferreturn */
		size = function_size(&table, ksym_cursor_u32(&record), next - start);
		if (size) {
			const char *text = ksym_cursor_string(&name);

			if (!*text)
				break;
			KSYM_TRY(visit(context, text, table.text + start, size));
		}
	}
	return NULL;
}
