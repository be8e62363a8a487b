/* SPDX-License-Identifier: MIT */
/* The symbol table of a user ELF file, indexed by file offset. */
#ifndef KSYM_USER_NAMES_H
#define KSYM_USER_NAMES_H

#include "elf/file.h"
#include "symtab/jit_map.h"

/* A range of a file that holds code. */
struct ksym_code_range {
	uint64_t offset, address, size;
	const char *section; /* NULL if unknown */
};

/* Sorted and disjoint by address. */
KSYM_DEFINE_VEC(ksym_code_ranges, struct ksym_code_range);

/* All zeros is empty. */
struct ksym_user_names {
	struct ksym_symtab *table;
	struct ksym_code_ranges ranges;
	struct ksym_spans
		reused; /* of a JIT map: addresses that may have held other code when sampled */
	struct ksym_jit_remnants remnants; /* of a JIT map */
	bool complete;			   /* not just what a stripped file exports */
	const char *source;
	enum ksym_trust trust;
	struct ksym_arena arena;
};

void ksym_user_names_free(struct ksym_user_names *names);

/* The range that holds a file offset, or NULL. */
const struct ksym_code_range *ksym_code_range_at(const struct ksym_code_ranges *ranges,
						 uint64_t offset);

/* Fills `names->ranges`. With a `distance`, each offset is the address minus that. */
struct ksym_error *ksym_user_names_read_ranges(struct ksym_user_names *names,
					       const struct ksym_elf *elf,
					       const uint64_t *distance);

/* Whether it has the headers of its code, but not the code itself. */
bool ksym_elf_is_debug_file(const struct ksym_elf *elf);
/* Whether the file has a full symbol table, as opposed to the dynamic one alone. */
bool ksym_elf_has_symtab(const struct ksym_elf *elf);

/*
 * Builds `names->table` for `names->ranges`, from the file that ran, its debug file, or both.
 * The table is the debug file's, else the code's own, else its exports and `mini`, if any.
 */
struct ksym_error *ksym_user_names_read(struct ksym_user_names *names, const struct ksym_elf *code,
					const struct ksym_elf *debug, const struct ksym_elf *mini);
/*
 * A table of those symbols of one file that start in or reach into the addresses from `low` to
 * `high`. It has no stubs. `names` gives the ranges, and gets `complete`.
 */
struct ksym_error *ksym_user_names_read_between(struct ksym_user_names *names,
						const struct ksym_elf *elf, uint64_t low,
						uint64_t high, struct ksym_symtab **out);

#endif
