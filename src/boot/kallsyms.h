/* SPDX-License-Identifier: MIT */
/*
 * The compressed symbol table that CONFIG_KALLSYMS links into a kernel. Nothing points to it, so it
 * is found by its contents. Its parts, in the order in which they lie:
 *
 *   to 4.5     addresses, count, names, markers, tokens, token index
 *   4.6 - 6.3  offsets, base, count, names, markers, [order by name], tokens, token index
 *   6.4 - 6.x  count, names, markers, tokens, token index, offsets, base, order by name
 *   7.x        the same without the base
 *
 * Each part is aligned to a pointer, or to 4 bytes in 7.x. Before 5.0 it is aligned to 16 or 256
 * bytes where the assembler takes ".align" as a power of two, as on Arm, MIPS and PowerPC.
 * OpenWrt's CONFIG_KALLSYMS_UNCOMPRESSED leaves out the tokens and their index.
 */
#ifndef KSYM_BOOT_KALLSYMS_H
#define KSYM_BOOT_KALLSYMS_H

#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

struct ksym_linked_symbol {
	uint64_t address;
	uint32_t name; /* an offset into `names` */
	char type;     /* nm's letter */
};

/* What the addresses of the symbols count from. */
enum ksym_linked_origin {
	KSYM_LINKED_ABSOLUTE,
	KSYM_LINKED_FROM_BYTES, /* the start of the bytes that were searched */
	KSYM_LINKED_FROM_BASE,	/* the word at `base_at`, which awaits its relocation */
};

struct ksym_linked_kallsyms {
	bool big_endian;
	KSYM_VEC(struct ksym_linked_symbol) symbols; /* by address */
	struct ksym_buf names;			     /* an ELF string table */
	enum ksym_linked_origin origin;

	/* Offsets into the bytes. */
	size_t names_at, token_index_end, base_at;
	size_t alignment; /* of the parts, if it is more than a pointer's; else 0 */
};

/*
 * Finds the table and reads the names and types. Fails with ENOENT if the bytes hold no table, and
 * with another code if they hold a part of one.
 */
struct ksym_error *ksym_linked_kallsyms_find(struct ksym_bytes bytes,
					     struct ksym_linked_kallsyms *out);
/* Reads the addresses, for pointers of 4 or 8 bytes. False if no layout gives sorted ones. */
bool ksym_linked_kallsyms_read_addresses(struct ksym_linked_kallsyms *table,
					 struct ksym_bytes bytes, size_t word_size);
/* Makes the addresses absolute. */
void ksym_linked_kallsyms_relocate(struct ksym_linked_kallsyms *table, uint64_t origin);
void ksym_linked_kallsyms_free(struct ksym_linked_kallsyms *table);

static inline const char *ksym_linked_name(const struct ksym_linked_kallsyms *table,
					   const struct ksym_linked_symbol *symbol)
{
	return table->names.data + symbol->name;
}

/* An integer of 2, 4 or 8 bytes in the table's byte order; 0 if it lies outside the bytes. */
static inline uint64_t ksym_linked_load(const struct ksym_linked_kallsyms *table,
					struct ksym_bytes bytes, size_t at, size_t size)
{
	bool swap = table->big_endian != KSYM_HOST_BIG_ENDIAN;

	if (at > bytes.size || size > bytes.size - at)
		return 0;
	if (size == 8)
		return ksym_load_u64(bytes.data + at, swap);
	return size == 4 ? ksym_load_u32(bytes.data + at, swap)
			 : ksym_load_u16(bytes.data + at, swap);
}

#endif
