// SPDX-License-Identifier: MIT
#include "kernel/collate.h"

#include "kernel/code_image.h"
#include "symbols/alias.h"

enum {
	/* Lists of one build differ a little: kallsyms leaves out a few of System.map's labels. */
	SYMBOLS_PER_STRAY = 20,
};

KSYM_DEFINE_VEC(names, const char *);

/* A list cannot tell a function from a label, but a vmlinux can. */
static bool may_be_function(const struct ksym_entry *symbol)
{
	return ksym_entry_is_code(symbol) &&
	       (symbol->flags & (KSYM_SYMBOL_SIZED | KSYM_SYMBOL_FUNCTION)) != KSYM_SYMBOL_SIZED;
}

static bool has_code_at(const struct ksym_unit *unit, uint64_t address)
{
	return ksym_unit_first_code(unit, address, address + 1);
}

/* Sets where `unit` has its text, and the distance from there to the text of `other`. */
static bool align(const struct ksym_unit *unit, const struct ksym_unit *other, uint64_t *start,
		  uint64_t *shift)
{
	static const char *const anchors[] = { "_stext", "_text" };

	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++) {
		uint64_t theirs = ksym_unit_find(other, &other->symbols, anchors[i]);

		*start = ksym_unit_find(unit, &unit->symbols, anchors[i]);
		*shift = theirs - *start;
		if (*start && theirs)
			return true;
	}
	return false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* One of `strays` that `other` has where `unit` has nothing, or NULL. */
static const char *find_moved(const struct ksym_unit *unit, const struct ksym_unit *other,
			      uint64_t shift, struct names *strays)
{
	if (!strays->len)
		return NULL;
	ksym_vec_sort(strays, compare_names);
	ksym_vec_for_each(symbol, &other->symbols) {
		const char *name = ksym_entry_name(other, symbol);

		if (may_be_function(symbol) && !has_code_at(unit, symbol->address - shift) &&
		    bsearch(&name, strays->at, strays->len, sizeof(name), compare_names))
			return name;
	}
	return NULL;
}

struct ksym_error *ksym_collate(struct ksym_core_list these, struct ksym_core_list others,
				struct ksym_collation *out)
{
	const struct ksym_unit *unit = these.unit;
	uint64_t end = ksym_unit_find(unit, &unit->symbols, "_etext") ?: UINT64_MAX, start, shift;
	KSYM_AUTO(ksym_vec_free) struct names strays = { 0 };
	size_t functions = 0;
	const char *moved;

	*out = (struct ksym_collation){ KSYM_AGREEMENT_UNKNOWN };
	if (!align(unit, others.unit, &start, &shift))
		return NULL;

	ksym_vec_for_each(symbol, &unit->symbols) {
		if (!may_be_function(symbol) || symbol->address < start || symbol->address >= end)
			continue;
		functions++;
		if (!has_code_at(others.unit, symbol->address + shift))
			KSYM_TRY_ALLOC(ksym_vec_push(&strays, ksym_entry_name(unit, symbol)));
	}

	moved = find_moved(unit, others.unit, shift, &strays);
	if (moved)
		*out = (struct ksym_collation){
			KSYM_AGREEMENT_NONE,
			ksym_rule(KSYM_TRUST_REJECTED,
				  "%.100s and %.100s have %.80s in different places", these.source,
				  others.source, moved),
		};
	else if (strays.len > functions / SYMBOLS_PER_STRAY)
		*out = (struct ksym_collation){
			KSYM_AGREEMENT_PARTIAL,
			ksym_rule(KSYM_TRUST_REJECTED,
				  "%zu of the %zu functions in %.100s start where %.100s has none",
				  strays.len, functions, these.source, others.source),
		};
	else
		out->agreement = KSYM_AGREEMENT_FULL;
	return NULL;
}

struct elf_reader {
	const struct ksym_elf *elf;
	uint64_t mask;
	struct ksym_unit *unit;
};

static struct ksym_error *add_elf_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct elf_reader *reader = context;
	struct ksym_entry entry = { symbol->value, .flags = KSYM_SYMBOL_SIZED };

	if (!symbol->section || symbol->section >= reader->elf->sections.len || !*symbol->name ||
	    ksym_name_is_marker(symbol->name, KSYM_WHOLE_NAME))
		return NULL;
	if (symbol->type == STT_FUNC) {
		entry.address &= reader->mask;
		entry.flags |= KSYM_SYMBOL_FUNCTION;
	}
	if (!ksym_is_code_section(&reader->elf->sections.at[symbol->section])) {
		ksym_unit_note_landmark(reader->unit, symbol->name, entry.address);
		return NULL;
	}
	return ksym_unit_add(reader->unit, &reader->unit->symbols, symbol->name,
			     strlen(symbol->name), entry);
}

struct ksym_error *ksym_unit_of_vmlinux(const struct ksym_elf *elf, struct ksym_unit **out)
{
	KSYM_AUTO(ksym_unit_freep)
	struct ksym_unit *unit = ksym_unit_new(KSYM_UNIT_CORE, "vmlinux");
	struct elf_reader reader = {
		elf, ksym_arch_from_elf(elf->machine, elf->is_64)->code_address_mask, unit
	};
	struct ksym_error *damage;

	KSYM_TRY_ALLOC(unit);
	damage = ksym_elf_each_symbol(elf, SHT_SYMTAB, add_elf_symbol, &reader);
	if (damage) {
		KSYM_TRY(ksym_error_only_nomem(damage));
		KSYM_TRY_ALLOC(*out = ksym_unit_new(KSYM_UNIT_CORE, "vmlinux"));
		return NULL;
	}
	ksym_unit_sort(unit);
	*out = KSYM_TAKE(unit);
	return NULL;
}
