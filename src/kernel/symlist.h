/* SPDX-License-Identifier: MIT */
/*
 * The symbols and sections that one source lists for one owner of code: the core kernel, a module,
 * or all BPF programs. The addresses are those in the source.
 */
#ifndef KSYM_KERNEL_SYMLIST_H
#define KSYM_KERNEL_SYMLIST_H

#include "base/buf.h"
#include "base/build_id.h"
#include "base/vec.h"
#include "symtab/symtab.h"

/* These numbers are in snapshots, and are never reused. */
enum ksym_symlist_kind {
	KSYM_SYMLIST_CORE = 0,
	KSYM_SYMLIST_MODULE = 1,
	KSYM_SYMLIST_GENERATED = 2,
};

enum {
	KSYM_TEXT_MARKERS = 6,
	/* The flag of a module's writable variable. kallsyms has no weak variables. */
	KSYM_ENTRY_WRITABLE = KSYM_SYMBOL_WEAK,
};

struct ksym_symlist {
	enum ksym_symlist_kind kind;
	char *name;
	struct ksym_build_id build_id;
	uint64_t base, size;		       /* as in /proc/modules; 0: unknown */
	struct ksym_entries symbols, sections; /* by address, once sorted */
	struct ksym_entries per_cpu;	       /* the symbols that kallsyms calls absolute */
	struct ksym_entries bases;	       /* in a snapshot; see kernel/data/bases.h */
	struct ksym_buf names;
	uint64_t text_markers[KSYM_TEXT_MARKERS]; /* _stext, _etext and so on, for fast lookup */

	/* Only in a snapshot: where it came from, and what was decided about it. */
	char *source;
	enum ksym_trust trust;
	enum ksym_reason reason; /* why it has no symbols, if that is known */
};

/* Gives NULL when memory is short. */
struct ksym_symlist *ksym_symlist_new(enum ksym_symlist_kind kind, const char *name);
void ksym_symlist_free(struct ksym_symlist *symlist);
KSYM_DEFINE_CLEANUP(struct ksym_symlist, ksym_symlist_free);

/* Appends to the symbols or sections. The entry's own `name` is ignored. */
struct ksym_error *ksym_symlist_add(struct ksym_symlist *symlist, struct ksym_entries *list,
				    const char *name, size_t name_len, struct ksym_entry entry);
/* For a marker such as _etext that does not go through ksym_symlist_add(). */
void ksym_symlist_note_text_marker(struct ksym_symlist *symlist, const char *name,
				   uint64_t address);
/* Takes the base, the size and the symbols of another list. */
struct ksym_error *ksym_symlist_copy_symbols(struct ksym_symlist *symlist,
					     const struct ksym_symlist *from);
void ksym_symlist_sort(struct ksym_symlist *symlist);

uint64_t ksym_symlist_hash(const struct ksym_symlist *symlist);
bool ksym_symlist_equal(const struct ksym_symlist *a, const struct ksym_symlist *b);

static inline const char *ksym_symlist_name(const struct ksym_symlist *symlist,
					    const struct ksym_entry *entry)
{
	return symlist->names.data + entry->name;
}

static inline bool ksym_entry_is_code(const struct ksym_entry *entry)
{
	return !(entry->flags & KSYM_SYMBOL_DATA);
}

/* The address of the first symbol or section with that name, or 0. Linear, but for markers. */
uint64_t ksym_symlist_find(const struct ksym_symlist *symlist, const struct ksym_entries *list,
			   const char *name);
/* The address of _stext, else of _text, or 0. */
uint64_t ksym_symlist_text_start(const struct ksym_symlist *core);
/* The address of the lowest or highest code symbol in [start, end), or 0. `symlist` may be NULL. */
uint64_t ksym_symlist_first_code(const struct ksym_symlist *symlist, uint64_t start, uint64_t end);
uint64_t ksym_symlist_last_code(const struct ksym_symlist *symlist, uint64_t start, uint64_t end);

/* No architecture has smaller pages, and the kernel allocates code in whole ones. */
#define KSYM_PAGE UINT64_C(0x1000)

static inline uint64_t ksym_page_start(uint64_t address)
{
	return address & ~(KSYM_PAGE - 1);
}

static inline uint64_t ksym_page_end(uint64_t address)
{
	return ksym_add_saturated(ksym_page_start(address), KSYM_PAGE);
}

/* A module's name as the kernel spells it, with "_" for "-". */
struct ksym_module_name {
	char text[128];
};

/* From a name, "[name]", or the path of a file such as name.ko.xz. */
struct ksym_module_name ksym_module_name(const char *text);
/* The length of ".ko", ".ko.xz" or the like at the end of a path, or 0. */
size_t ksym_module_suffix(const char *path);

#endif
