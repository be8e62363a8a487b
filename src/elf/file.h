/* SPDX-License-Identifier: MIT */
/* An ELF file in memory, of any class and byte order, unpacked if it was compressed. */
#ifndef KSYM_ELF_FILE_H
#define KSYM_ELF_FILE_H

#include <elf.h>

#include "base/arena.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/vec.h"

struct ksym_elf_section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, address, offset, size, alignment, entry_size;
	void *own_bytes; /* from malloc(), for a section that is not in the file */
};

struct ksym_elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size;
};

/*
 * Immutable once open, and so safe from any thread. It holds no file descriptor. Whoever needs
 * libelf or libdw makes a handle of its own over `blob`.
 */
struct ksym_elf {
	const char *path;
	size_t tree_length; /* the length of the sysroot at the start of `path`, or 0 */
	struct ksym_blob blob;
	bool packed;	    /* the file at `path` is compressed, or the bytes never were a file */
	bool is_boot_image; /* see boot/boot.h; `blob` need not be an ELF file */
	bool is_thumb;	    /* an Arm boot image of Thumb-2 code, which its symbols do not show */
	bool is_64, big_endian;
	uint16_t type, machine;
	uint32_t flags;
	struct ksym_build_id build_id;
	KSYM_VEC(struct ksym_elf_section) sections; /* by ELF index, the null section included */
	KSYM_VEC(struct ksym_elf_segment) segments;
	struct ksym_arena arena;
	/* The dwz file, if that came from a symbol server; set before the DWARF is opened. */
	struct ksym_elf *supplement;
};

/* `flags` are those of ksym_file_load(); unpacking is implied. */
struct ksym_error *ksym_elf_open(const char *path, unsigned int flags, struct ksym_elf **out);
/* The same for an open file, which stays open. */
struct ksym_error *ksym_elf_from_fd(int fd, const char *path, struct ksym_elf **out);
/* Takes the blob over, also on failure. `name` becomes the path. */
struct ksym_error *ksym_elf_from_blob(struct ksym_blob *blob, const char *name,
				      struct ksym_elf **out);
void ksym_elf_free(struct ksym_elf *elf);
KSYM_DEFINE_CLEANUP(struct ksym_elf, ksym_elf_free);

const struct ksym_elf_section *ksym_elf_section_named(const struct ksym_elf *elf, const char *name);
/* Empty for SHT_NOBITS, and for a section that lies outside the file. */
struct ksym_bytes ksym_elf_section_bytes(const struct ksym_elf *elf,
					 const struct ksym_elf_section *section);

/* The first section of a type, or NULL. */
const struct ksym_elf_section *ksym_elf_section_of_type(const struct ksym_elf *elf, uint32_t type);

/* A cursor over a section's bytes, in the file's byte order. */
struct ksym_cursor ksym_elf_section_cursor(const struct ksym_elf *elf,
					   const struct ksym_elf_section *section);

/* A section of strings, cut after its last terminator: any offset in it gives a whole one. */
struct ksym_bytes ksym_elf_strings(const struct ksym_elf *elf, uint32_t index);

static inline const char *ksym_elf_string_at(struct ksym_bytes strings, uint32_t offset)
{
	return offset < strings.size ? (const char *)strings.data + offset : "";
}

static inline bool ksym_elf_swaps(const struct ksym_elf *elf)
{
	return elf->big_endian != KSYM_HOST_BIG_ENDIAN;
}

/* Reads an address or a size, whose width depends on the file's class. */
static inline uint64_t ksym_elf_word(const struct ksym_elf *elf, struct ksym_cursor *in)
{
	return elf->is_64 ? ksym_cursor_u64(in) : ksym_cursor_u32(in);
}

/* An entry of a symbol table, as the file has it. */
struct ksym_elf_symbol {
	const char *name;
	uint64_t value, size;
	uint32_t section; /* an index, extended ones resolved; 0 unless defined in a section */
	uint8_t type, binding, other;
};

/* A symbol table, ready for reading by index. */
struct ksym_elf_symbols {
	const struct ksym_elf *elf;
	size_t count;
	struct ksym_bytes entries, names, extended_indexes;
};

/* The SHT_SYMTAB or SHT_DYNSYM section. Empty if there is none; fails if damaged or too large. */
struct ksym_error *ksym_elf_symbols_open(const struct ksym_elf *elf, uint32_t section_type,
					 struct ksym_elf_symbols *out);
/* `index` is below the count. */
struct ksym_elf_symbol ksym_elf_symbol_at(const struct ksym_elf_symbols *symbols, size_t index);
/*
 * From `index` on, the first entry that starts in or reaches into `low` to `high`; else the count.
 * The range may wrap around. No name is touched, which makes it quick.
 */
size_t ksym_elf_symbol_between(const struct ksym_elf_symbols *symbols, size_t index, uint64_t low,
			       uint64_t high);

typedef struct ksym_error *ksym_elf_symbol_fn(void *context, const struct ksym_elf_symbol *symbol);

/* Visits each entry of the SHT_SYMTAB or SHT_DYNSYM section, if there is one, from index 0. */
struct ksym_error *ksym_elf_each_symbol(const struct ksym_elf *elf, uint32_t section_type,
					ksym_elf_symbol_fn *visit, void *context);

struct ksym_relocation {
	uint64_t offset, addend;
	uint32_t symbol, type;
};

/* The SHT_REL or SHT_RELA section that applies to a section, or NULL. */
const struct ksym_elf_section *ksym_relocations_of(const struct ksym_elf *elf, uint32_t section);
struct ksym_relocation ksym_relocation_read(const struct ksym_elf *elf, bool has_addend,
					    struct ksym_cursor *in);

/* The GNU build id in a run of ELF notes, such as /sys/kernel/notes, in either byte order. */
struct ksym_build_id ksym_build_id_from_notes(const void *notes, size_t size);

#endif
