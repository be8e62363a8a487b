// SPDX-License-Identifier: MIT
/* The least ELF file from which perf, ksym and objdump can name and show one function. */
#include <elf.h>

#include "inject/jitdump.h"
#include "perfdata/encode.h"

enum section_index {
	NO_SECTION,
	TEXT,
	NOTE,
	SYMTAB,
	STRTAB,
	SECTION_COUNT,
};

static const struct {
	const char *name;
	uint32_t type, flags;
} sections[SECTION_COUNT] = {
	[NO_SECTION] = { "", SHT_NULL, 0 },
	[TEXT] = { ".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR },
	[NOTE] = { ".note.gnu.build-id", SHT_NOTE, 0 },
	[SYMTAB] = { ".symtab", SHT_SYMTAB, 0 },
	[STRTAB] = { ".strtab", SHT_STRTAB, 0 },
};

struct object {
	struct ksym_buf *out;
	bool swap, is_64;
	struct {
		size_t start, size, name;
	} parts[SECTION_COUNT];
	size_t section_table;
};

#define SIZE_OF(object, type) ((object)->is_64 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static void put_half(struct object *object, uint16_t value)
{
	ksym_put_u16(object->out, value, object->swap);
}

static void put_word(struct object *object, uint32_t value)
{
	ksym_put_u32(object->out, value, object->swap);
}

static void put_long(struct object *object, uint64_t value)
{
	if (object->is_64)
		ksym_put_u64(object->out, value, object->swap);
	else
		put_word(object, (uint32_t)value);
}

/* Ends a section that started where the one before it ended. */
static void end_section(struct object *object, enum section_index index)
{
	object->parts[index].start = object->section_table;
	object->parts[index].size = object->out->len - object->section_table;
	ksym_buf_fill(object->out, 0, -object->out->len % 8);
	object->section_table = object->out->len;
}

static struct ksym_build_id build_id_of(const struct ksym_jit_function *function, uint16_t machine)
{
	uint64_t words[3], seed = ksym_hash_mix(ksym_hash_string(function->name), machine);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = ksym_hash_bytes(function->code.data, function->code.size, seed + i);
	return ksym_build_id_make(words, KSYM_BUILD_ID_MAX);
}

static void put_note(struct object *object, const struct ksym_build_id *id)
{
	put_word(object, sizeof(ELF_NOTE_GNU));
	put_word(object, id->size);
	put_word(object, NT_GNU_BUILD_ID);
	ksym_buf_put(object->out, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	ksym_buf_put(object->out, id->bytes, id->size);
}

static void put_symbol_extent(struct object *object)
{
	put_long(object, object->parts[TEXT].start);
	put_long(object, object->parts[TEXT].size);
}

static void put_symbols(struct object *object)
{
	ksym_buf_fill(object->out, 0, SIZE_OF(object, Sym));
	put_word(object, 1); /* its name is the first string */
	if (!object->is_64)
		put_symbol_extent(object);
	ksym_buf_putc(object->out, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC));
	ksym_buf_putc(object->out, STV_DEFAULT);
	put_half(object, TEXT);
	if (object->is_64)
		put_symbol_extent(object);
}

static void put_strings(struct object *object, const char *function)
{
	size_t start = object->out->len;

	ksym_buf_putc(object->out, '\0');
	ksym_buf_put(object->out, function, strlen(function) + 1);
	for (size_t i = TEXT; i < SECTION_COUNT; i++) {
		object->parts[i].name = object->out->len - start;
		ksym_buf_put(object->out, sections[i].name, strlen(sections[i].name) + 1);
	}
}

static void put_section_header(struct object *object, enum section_index index)
{
	put_word(object, object->parts[index].name);
	put_word(object, sections[index].type);
	put_long(object, sections[index].flags);
	put_long(object, index == TEXT ? object->parts[index].start : 0);
	put_long(object, object->parts[index].start);
	put_long(object, object->parts[index].size);
	put_word(object, index == SYMTAB ? STRTAB : 0);
	put_word(object, index == SYMTAB); /* the first global symbol */
	put_long(object, index == NO_SECTION ? 0 : 4);
	put_long(object, index == SYMTAB ? SIZE_OF(object, Sym) : 0);
}

static void put_file_header(struct object *object, uint16_t machine)
{
	const char identity[EI_NIDENT] = {
		ELFMAG0,
		ELFMAG1,
		ELFMAG2,
		ELFMAG3,
		object->is_64 ? ELFCLASS64 : ELFCLASS32,
		object->swap != KSYM_HOST_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB,
		EV_CURRENT,
	};

	ksym_buf_put(object->out, identity, sizeof(identity));
	put_half(object, ET_DYN);
	put_half(object, machine);
	put_word(object, EV_CURRENT);
	put_long(object, 0); /* no entry point */
	put_long(object, SIZE_OF(object, Ehdr));
	put_long(object, object->section_table);
	put_word(object, 0); /* no flags */
	put_half(object, SIZE_OF(object, Ehdr));
	put_half(object, SIZE_OF(object, Phdr));
	put_half(object, 1);
	put_half(object, SIZE_OF(object, Shdr));
	put_half(object, SECTION_COUNT);
	put_half(object, STRTAB);
}

/* Its addresses are its offsets. */
static void put_segment(struct object *object)
{
	put_word(object, PT_LOAD);
	if (object->is_64)
		put_word(object, PF_R | PF_X);
	for (int field = 0; field < 3; field++)
		put_long(object, object->parts[TEXT].start);
	put_long(object, object->parts[TEXT].size);
	put_long(object, object->parts[TEXT].size);
	if (!object->is_64)
		put_word(object, PF_R | PF_X);
	put_long(object, 1);
}

struct ksym_build_id ksym_jit_elf(const struct ksym_jitdump *dump,
				  const struct ksym_jit_function *function, bool is_64,
				  struct ksym_buf *out)
{
	struct object object = { out, dump->swap, is_64,
				 .section_table = KSYM_JIT_ELF_CODE_OFFSET };
	struct ksym_build_id id = build_id_of(function, dump->elf_machine);
	size_t size;

	ksym_buf_fill(out, 0, KSYM_JIT_ELF_CODE_OFFSET);
	ksym_buf_put(out, function->code.data, function->code.size);
	end_section(&object, TEXT);
	put_note(&object, &id);
	end_section(&object, NOTE);
	put_symbols(&object);
	end_section(&object, SYMTAB);
	put_strings(&object, function->name);
	end_section(&object, STRTAB);
	for (enum section_index index = 0; index < SECTION_COUNT; index++)
		put_section_header(&object, index);

	/* The headers go into the room before the code, now that all offsets are known. */
	size = out->len;
	out->len = 0;
	put_file_header(&object, dump->elf_machine);
	put_segment(&object);
	out->len = size;
	return id;
}
