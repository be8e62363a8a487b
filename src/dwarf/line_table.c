// SPDX-License-Identifier: MIT
#include "dwarf/line_table.h"

#include <dwarf.h>

#include "base/buf.h"
#include "dwarf/encoding.h"
#include "dwarf/sections.h"

struct header {
	const struct ksym_dwarf *dwarf;
	size_t offset_size;
	uint16_t version;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
};

/* The state machine that a line program drives. */
struct machine {
	struct ksym_line_table *table;
	uint64_t lowest_code;
	uint64_t address;
	struct ksym_position position;
	size_t first_row; /* of the open sequence */
};

static struct ksym_error *damaged(void)
{
	return ksym_error_new("its line table is damaged");
}

static const char *string_at(const struct header *header, const char *section,
			     struct ksym_cursor *in)
{
	struct ksym_bytes strings = ksym_dwarf_section(header->dwarf, section);
	uint64_t offset = ksym_cursor_sized(in, header->offset_size);

	return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

/* Each form takes at least one byte, which bounds the number of entries. */
static void read_form(const struct header *header, uint64_t form, struct ksym_cursor *in,
		      const char **text, uint64_t *number)
{
	if (form == DW_FORM_string)
		*text = ksym_cursor_string(in);
	else if (form == DW_FORM_line_strp)
		*text = string_at(header, ".debug_line_str", in);
	else if (form == DW_FORM_strp)
		*text = string_at(header, ".debug_str", in);
	else if (form == DW_FORM_udata)
		*number = ksym_cursor_uleb128(in);
	else if (form == DW_FORM_data1)
		*number = ksym_cursor_u8(in);
	else if (form == DW_FORM_data2)
		*number = ksym_cursor_u16(in);
	else if (form == DW_FORM_data4 || form == DW_FORM_data8)
		*number = ksym_cursor_sized(in, form == DW_FORM_data4 ? 4 : 8);
	else if (form == DW_FORM_data16)
		ksym_cursor_take(in, 16);
	else
		ksym_cursor_take(in, form == DW_FORM_block ? ksym_cursor_uleb128(in) : UINT64_MAX);
}

/* DWARF 5 lists directories and files alike: what an entry holds, and then the entries. */
static struct ksym_error *read_entries(const struct header *header, struct ksym_cursor *in,
				       bool are_files, struct ksym_line_table *table)
{
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
	uint8_t fields = ksym_cursor_u8(in);

	for (unsigned int i = 0; i < fields; i++) {
		contents[i] = ksym_cursor_uleb128(in);
		forms[i] = ksym_cursor_uleb128(in);
	}
	for (uint64_t left = ksym_cursor_uleb128(in); left; left--) {
		struct ksym_line_file entry = { 0 };

		for (unsigned int i = 0; i < fields; i++) {
			const uint8_t *bytes = in->at;
			const char *text = NULL;
			uint64_t number = 0;

			read_form(header, forms[i], in, &text, &number);
			if (contents[i] == DW_LNCT_path)
				entry.name = text;
			else if (contents[i] == DW_LNCT_directory_index)
				entry.directory = number;
			else if (contents[i] == DW_LNCT_MD5 && forms[i] == DW_FORM_data16)
				entry.md5 = bytes;
		}
		if (in->failed || !entry.name)
			return damaged();
		KSYM_TRY_ALLOC(are_files ? ksym_vec_push(&table->files, entry)
					 : ksym_vec_push(&table->directories, entry.name));
	}
	return NULL;
}

/* Before DWARF 5, both lists count from 1, and directory 0 is DW_AT_comp_dir. */
static struct ksym_error *read_old_entries(struct ksym_cursor *in, struct ksym_line_table *table)
{
	const char *name;

	KSYM_TRY_ALLOC(ksym_vec_push(&table->directories, ""));
	while (*(name = ksym_cursor_string(in)))
		KSYM_TRY_ALLOC(ksym_vec_push(&table->directories, name));

	KSYM_TRY_ALLOC(ksym_vec_push(&table->files, (struct ksym_line_file){ 0 }));
	while (*(name = ksym_cursor_string(in))) {
		struct ksym_line_file file = { name, ksym_cursor_uleb128(in) };

		ksym_cursor_uleb128(in); /* time */
		ksym_cursor_uleb128(in); /* size */
		KSYM_TRY_ALLOC(ksym_vec_push(&table->files, file));
	}
	return NULL;
}

/* Leaves `unit` at the program. */
static struct ksym_error *read_header(struct ksym_cursor *unit, struct header *header,
				      struct ksym_line_table *table)
{
	struct ksym_cursor in;

	header->version = ksym_cursor_u16(unit);
	if (header->version < 2 || header->version > 5)
		return damaged();
	if (header->version >= 5)
		ksym_cursor_take(unit, 2); /* sizes of an address and a segment */
	in = ksym_cursor_split(unit, ksym_cursor_sized(unit, header->offset_size));

	header->instruction_size = ksym_cursor_u8(&in);
	ksym_cursor_take(&in, header->version >= 4 ? 2 : 1); /* for VLIW, and is_stmt */
	header->line_base = (int8_t)ksym_cursor_u8(&in);
	header->line_range = ksym_cursor_u8(&in);
	header->opcode_base = ksym_cursor_u8(&in);
	header->operand_counts = ksym_cursor_take(&in, (uint64_t)header->opcode_base - 1);
	if (in.failed || !header->line_range)
		return damaged();

	if (header->version >= 5) {
		KSYM_TRY(read_entries(header, &in, false, table));
		KSYM_TRY(read_entries(header, &in, true, table));
	} else {
		KSYM_TRY(read_old_entries(&in, table));
	}
	return in.failed ? damaged() : NULL;
}

static struct ksym_error *close_sequence(struct machine *machine, uint64_t end)
{
	struct ksym_line_table *table = machine->table;
	size_t first = machine->first_row, count = table->addresses.len - first;

	machine->first_row = table->addresses.len;
	if (machine->first_row > UINT32_MAX)
		return damaged();
	if (!count || table->addresses.at[first] < machine->lowest_code)
		return NULL;
	return ksym_spans_add(&table->sequences, table->addresses.at[first], end,
			      (uint64_t)first << 32 | count);
}

/* Of several rows for one address, the last describes the instruction. */
static inline struct ksym_error *add_row(struct machine *machine)
{
	struct ksym_line_table *table = machine->table;

	if (table->addresses.len > machine->first_row) {
		uint64_t last = *ksym_vec_last(&table->addresses);

		if (machine->address == last) {
			*ksym_vec_last(&table->positions) = machine->position;
			return NULL;
		}
		if (unlikely(machine->address < last))
			KSYM_TRY(close_sequence(machine, last));
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&table->addresses, machine->address) &&
		       ksym_vec_push(&table->positions, machine->position));
	return NULL;
}

static void start_sequence(struct machine *machine)
{
	machine->address = 0;
	machine->position = (struct ksym_position){ .file = 1, .line = 1 };
}

static struct ksym_error *run_extended(struct machine *machine, struct ksym_cursor *program)
{
	struct ksym_cursor in = ksym_cursor_split(program, ksym_cursor_uleb128(program));
	uint8_t opcode = in.left ? ksym_cursor_u8(&in) : 0;

	if (opcode == DW_LNE_set_address) {
		machine->address = ksym_cursor_sized(&in, in.left);
	} else if (opcode == DW_LNE_end_sequence) {
		KSYM_TRY(close_sequence(machine, machine->address));
		start_sequence(machine);
	}
	return in.failed ? damaged() : NULL;
}

static inline struct ksym_error *run_standard(struct machine *machine, const struct header *header,
					      uint8_t opcode, struct ksym_cursor *in)
{
	switch (opcode) {
	case 0:
		return run_extended(machine, in);
	case DW_LNS_copy:
		return add_row(machine);
	case DW_LNS_advance_pc:
		machine->address += ksym_cursor_uleb128(in) * header->instruction_size;
		break;
	case DW_LNS_advance_line:
		machine->position.line += (uint32_t)ksym_cursor_leb128(in, true);
		break;
	case DW_LNS_set_file:
		machine->position.file = (uint32_t)ksym_cursor_uleb128(in);
		break;
	case DW_LNS_set_column:
		machine->position.column = (uint32_t)ksym_cursor_uleb128(in);
		break;
	case DW_LNS_const_add_pc:
		machine->address += (uint64_t)((255 - header->opcode_base) / header->line_range) *
				    header->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += ksym_cursor_u16(in);
		break;
	default:
		for (unsigned int i = 0; i < header->operand_counts[opcode - 1]; i++)
			ksym_cursor_uleb128(in);
	}
	return NULL;
}

static struct ksym_error *run_program(const struct header *header, struct ksym_cursor in,
				      struct ksym_line_table *table)
{
	struct machine machine = { table, header->dwarf->lowest_code };

	start_sequence(&machine);
	while (in.left) {
		uint8_t opcode = ksym_cursor_u8(&in);

		if (opcode < header->opcode_base) {
			KSYM_TRY(run_standard(&machine, header, opcode, &in));
			continue;
		}
		opcode -= header->opcode_base;
		machine.address +=
			(uint64_t)(opcode / header->line_range) * header->instruction_size;
		machine.position.line +=
			(uint32_t)(header->line_base + opcode % header->line_range);
		KSYM_TRY(add_row(&machine));
	}
	if (in.failed || machine.first_row != table->addresses.len)
		return damaged();
	return ksym_spans_flatten(&table->sequences);
}

struct ksym_error *ksym_line_table_read(const struct ksym_dwarf *dwarf, uint64_t offset,
					const char *comp_dir, struct ksym_line_table *table)
{
	struct ksym_bytes section = ksym_dwarf_section(dwarf, ".debug_line");
	struct ksym_cursor in =
		ksym_cursor_make(section.data, section.size, ksym_elf_swaps(dwarf->elf));
	struct header header = { .dwarf = dwarf };

	table->comp_dir = comp_dir ? comp_dir : "";
	ksym_cursor_take(&in, offset);
	in = ksym_cursor_unit(&in, &header.offset_size);
	KSYM_TRY(read_header(&in, &header, table));
	return run_program(&header, in, table);
}

void ksym_line_table_free(struct ksym_line_table *table)
{
	ksym_vec_free(&table->directories);
	ksym_vec_free(&table->files);
	ksym_vec_free(&table->addresses);
	ksym_vec_free(&table->positions);
	ksym_vec_free(&table->sequences);
}

const struct ksym_position *ksym_line_table_find(const struct ksym_line_table *table,
						 uint64_t address)
{
	uint64_t rows;
	size_t first, above;

	if (!ksym_spans_find(&table->sequences, address, &rows))
		return NULL;
	first = rows >> 32;
	above = ksym_upper_bound_u64(table->addresses.at + first, (uint32_t)rows, address);
	return &table->positions.at[first + above - 1];
}

/* An absolute component replaces the path so far. "." components are dropped. */
static void append_path(struct ksym_buf *path, const char *part)
{
	if (*part == '/') {
		path->len = 0;
		ksym_buf_putc(path, '/');
	}
	while (*(part += strspn(part, "/"))) {
		size_t len = strcspn(part, "/");

		if (len != 1 || *part != '.') {
			if (path->len && path->data[path->len - 1] != '/')
				ksym_buf_putc(path, '/');
			ksym_buf_put(path, part, len);
		}
		part += len;
	}
}

static struct ksym_error *join_path(const struct ksym_line_table *table,
				    struct ksym_line_file *file, struct ksym_arena *arena)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf base = { 0 }, path = { 0 };
	const char *directory = table->directories.at[file->directory];

	append_path(&base, table->comp_dir);
	append_path(&path, table->comp_dir);
	/* DWARF 5 repeats DW_AT_comp_dir, which a prefix map may have made relative. */
	if (!ksym_streq(directory, table->comp_dir))
		append_path(&path, directory);
	append_path(&path, file->name);
	file->path = ksym_arena_strdup(arena, ksym_buf_string(&path));
	KSYM_TRY_ALLOC(file->path && !path.failed && !base.failed);

	file->below = file->path;
	if (base.len && path.len > base.len && !memcmp(path.data, base.data, base.len) &&
	    path.data[base.len] == '/')
		file->below += base.len + 1;
	return NULL;
}

struct ksym_error *ksym_line_table_describe(struct ksym_line_table *table,
					    const struct ksym_position *position,
					    struct ksym_arena *arena, struct ksym_line *line)
{
	struct ksym_line_file *file;

	line->path = line->file = "??";
	line->line = line->column = 0;
	line->md5 = NULL;
	if (!position || position->file >= table->files.len)
		return NULL;
	file = &table->files.at[position->file];
	if (!file->name || file->directory >= table->directories.len)
		return NULL;

	if (!file->below)
		KSYM_TRY(join_path(table, file, arena));
	line->path = file->path;
	line->file = file->below;
	line->md5 = file->md5;
	line->line = position->line;
	line->column = position->column;
	return NULL;
}
