/* SPDX-License-Identifier: MIT */
/*
 * A symbol table: flat, sorted, disjoint ranges with one block of names. It knows nothing of
 * machines or time. Once built it is immutable, and safe to read from any thread.
 */
#ifndef KSYM_SYMTAB_SYMTAB_H
#define KSYM_SYMTAB_SYMTAB_H

#include "base/error.h"
#include "symtab/entries.h"

/* The most that one table holds. Past either, adding fails with EFBIG. */
enum {
	KSYM_MAX_SYMBOLS = 1 << 25,
	KSYM_MAX_NAME_BYTES = 1 << 30,
};

enum ksym_symbol_flags {
	KSYM_SYMBOL_FUNCTION = 1 << 0, /* typed as a function, as opposed to a bare label */
	KSYM_SYMBOL_DATA = 1 << 1,     /* ends the code before it, and is found by name only */
	KSYM_SYMBOL_GLOBAL = 1 << 2,
	KSYM_SYMBOL_WEAK = 1 << 3,
	KSYM_SYMBOL_SIZED = 1 << 4, /* `size` is from the file, not the distance to the next */
};

struct ksym_symbol {
	const char *name;
	uint64_t start, size;
	unsigned int flags;
};

struct ksym_symtab;
struct ksym_symtab_builder;

/* Copies the names. `expected` hints at the number of symbols. Gives NULL when memory is short. */
struct ksym_symtab_builder *ksym_symtab_builder_new(size_t expected);
/* The same for names that lie terminated in one block, which outlives the table: none is copied. */
struct ksym_symtab_builder *ksym_symtab_builder_over(const char *names, size_t expected);
void ksym_symtab_builder_free(struct ksym_symtab_builder *builder);
KSYM_DEFINE_CLEANUP(struct ksym_symtab_builder, ksym_symtab_builder_free);

/* For `name_len`: up to the terminator, which is not sought if the name is not copied. */
#define KSYM_WHOLE_NAME SIZE_MAX

/* In any order. `size` counts only with KSYM_SYMBOL_SIZED, and if not 0. */
struct ksym_error *ksym_symtab_add(struct ksym_symtab_builder *builder, const char *name,
				   size_t name_len, uint64_t start, uint64_t size,
				   unsigned int flags);
/* The end of a section or region: no unsized symbol that starts below `address` reaches it. */
struct ksym_error *ksym_symtab_add_limit(struct ksym_symtab_builder *builder, uint64_t address);

/*
 * Computes the extents, and leaves the builder empty.
 *  - A sized symbol ends at its size. An unsized one runs to the next symbol or limit; with
 *    neither above it, it covers nothing.
 *  - A label inside a sized function names the code from there to the next symbol, or to
 *    that function's end. Where a symbol inside another ends, the outer one resumes.
 *  - Among aliases the choice does not depend on the order of adding, and a function beats a
 *    section marker.
 */
struct ksym_error *ksym_symtab_build(struct ksym_symtab_builder *builder, struct ksym_symtab **out);
/*
 * The same for a sorted list that is moved by `delta`, in a builder over its names that has only
 * limits. The table is a quarter of the size: it finds addresses, but counts no symbols.
 */
struct ksym_error *ksym_symtab_build_from(struct ksym_symtab_builder *builder,
					  const struct ksym_entries *list, uint64_t delta,
					  struct ksym_symtab **out);
void ksym_symtab_free(struct ksym_symtab *table);
KSYM_DEFINE_CLEANUP(struct ksym_symtab, ksym_symtab_free);

/* The symbol that covers `address`, never a neighbour. No lock and no allocation. */
bool ksym_symtab_find(const struct ksym_symtab *table, uint64_t address, struct ksym_symbol *out);

/* Every symbol that was added, aliases and data too, by address and then by preference. */
size_t ksym_symtab_count(const struct ksym_symtab *table);
struct ksym_symbol ksym_symtab_at(const struct ksym_symtab *table, size_t index);

/* Returns false to stop. */
typedef bool ksym_symbol_fn(void *context, const struct ksym_symbol *symbol);

/*
 * Visits the symbols called `name` and those that add a compiler's suffix to it (".isra.0",
 * ".llvm.123"), by address; with a NULL name, all. A name with "::" is compared with
 * the demangled names. The first search for any other builds an index.
 */
struct ksym_error *ksym_symtab_find_name(const struct ksym_symtab *table, const char *name,
					 ksym_symbol_fn *visit, void *context);

#endif
