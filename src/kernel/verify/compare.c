// SPDX-License-Identifier: MIT
#include "kernel/verify/compare.h"

#include "elf/opd.h"
#include "symtab/alias.h"

enum {
	/* Lists of one build differ a little: kallsyms leaves out a few of System.map's labels. */
	SYMBOLS_PER_MISSING = 20,
};

KSYM_DEFINE_VEC(names, const char *);

/* A list cannot tell a function from a label, but a vmlinux can. */
static bool may_be_function(const struct ksym_entry *symbol)
{
	return ksym_entry_is_code(symbol) &&
	       (symbol->flags & (KSYM_SYMBOL_SIZED | KSYM_SYMBOL_FUNCTION)) != KSYM_SYMBOL_SIZED;
}

static bool has_code_at(const struct ksym_symlist *symlist, uint64_t address)
{
	return ksym_symlist_first_code(symlist, address, address + 1);
}

/* Sets the start of the text in `symlist`, and its distance to that in `other`. */
static bool align(const struct ksym_symlist *symlist, const struct ksym_symlist *other,
		  uint64_t *start, uint64_t *delta)
{
	static const char *const markers[] = { "_stext", "_text" };

	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		uint64_t theirs = ksym_symlist_find(other, &other->symbols, markers[i]);

		*start = ksym_symlist_find(symlist, &symlist->symbols, markers[i]);
		*delta = theirs - *start;
		if (*start && theirs)
			return true;
	}
	return false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* One of `missing` that `other` has where `symlist` has nothing, or NULL. */
static const char *find_moved(const struct ksym_symlist *symlist, const struct ksym_symlist *other,
			      uint64_t delta, struct names *missing)
{
	if (!missing->len)
		return NULL;
	ksym_vec_sort(missing, compare_names);
	ksym_vec_for_each(symbol, &other->symbols) {
		const char *name = ksym_symlist_name(other, symbol);

		if (may_be_function(symbol) && !has_code_at(symlist, symbol->address - delta) &&
		    bsearch(&name, missing->at, missing->len, sizeof(name), compare_names))
			return name;
	}
	return NULL;
}

struct ksym_error *ksym_compare_symlists(struct ksym_core_list these, struct ksym_core_list others,
					 enum ksym_agreement *out,
					 struct ksym_check_result *rejection)
{
	const struct ksym_symlist *symlist = these.symlist;
	uint64_t end = ksym_symlist_find(symlist, &symlist->symbols, "_etext") ?: UINT64_MAX, start,
		 delta;
	KSYM_AUTO(ksym_vec_free) struct names missing = { 0 };
	size_t functions = 0;
	const char *moved;

	*out = KSYM_AGREEMENT_UNKNOWN;
	if (!align(symlist, others.symlist, &start, &delta))
		return NULL;

	ksym_vec_for_each(symbol, &symlist->symbols) {
		if (!may_be_function(symbol) || symbol->address < start || symbol->address >= end)
			continue;
		functions++;
		if (!has_code_at(others.symlist, symbol->address + delta))
			KSYM_TRY_ALLOC(ksym_vec_push(&missing, ksym_symlist_name(symlist, symbol)));
	}

	moved = find_moved(symlist, others.symlist, delta, &missing);
	*out = moved					       ? KSYM_AGREEMENT_NONE
	       : missing.len > functions / SYMBOLS_PER_MISSING ? KSYM_AGREEMENT_PARTIAL
							       : KSYM_AGREEMENT_FULL;
	if (moved)
		*rejection = ksym_check_result_make(
			KSYM_TRUST_REJECTED, "%.100s and %.100s have %.80s in different places",
			these.source, others.source, moved);
	else if (*out == KSYM_AGREEMENT_PARTIAL)
		*rejection = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%zu of the %zu functions in %.100s start where %.100s has none",
			missing.len, functions, these.source, others.source);
	return NULL;
}

void ksym_check_is_whole(struct ksym_core_list part, struct ksym_core_list whole,
			 struct ksym_check_result *rejection)
{
	const struct ksym_symlist *symlist = whole.symlist;
	uint64_t end = ksym_symlist_find(symlist, &symlist->symbols, "_etext"), start, delta;

	if (!align(symlist, part.symlist, &start, &delta))
		return;
	ksym_vec_for_each(symbol, &symlist->symbols) {
		const char *name = ksym_symlist_name(symlist, symbol);

		/* The padding before a function never runs. */
		if (!may_be_function(symbol) || symbol->address < start || symbol->address >= end ||
		    has_code_at(part.symlist, symbol->address + delta) ||
		    ksym_starts_with(name, "__pfx_") || ksym_starts_with(name, "__cfi_"))
			continue;
		*rejection = ksym_check_result_make(
			KSYM_TRUST_REJECTED, "it lacks %.80s, which %.200s has, so it was filtered",
			name, whole.source);
		return;
	}
}

struct elf_reader {
	const struct ksym_elf *elf;
	uint64_t mask;
	struct ksym_symlist *symlist;
	uint64_t *starts; /* of a module's sections, by index; 0 if one is not placed */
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
	if (reader->starts && !reader->starts[symbol->section])
		return NULL;
	if (reader->starts)
		entry.address += reader->starts[symbol->section];
	if (!ksym_is_code_section(&reader->elf->sections.at[symbol->section])) {
		ksym_symlist_note_text_marker(reader->symlist, symbol->name, entry.address);
		return NULL;
	}
	return ksym_symlist_add(reader->symlist, &reader->symlist->symbols, symbol->name,
				strlen(symbol->name), entry);
}

struct ksym_error *ksym_symlist_of_elf(const struct ksym_elf *elf,
				       const struct ksym_sections *sections,
				       struct ksym_symlist **out)
{
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *symlist = ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux");
	struct elf_reader reader = {
		elf, ksym_arch_from_elf(elf->machine, elf->is_64)->code_address_mask, symlist
	};
	KSYM_AUTO(ksym_freep) uint64_t *starts = NULL;
	struct ksym_error *damage;

	KSYM_TRY_ALLOC(symlist);
	if (sections) {
		KSYM_TRY_ALLOC(reader.starts = starts =
				       calloc(elf->sections.len + 1, sizeof(*starts)));
		ksym_vec_for_each(section, sections)
			if (section->placed_by && section->index < elf->sections.len)
				starts[section->index] = section->start;
	}
	damage = ksym_elf_each_kernel_symbol(elf, add_elf_symbol, &reader);
	if (damage) /* Without its markers it compares with no list. */
		memset(symlist->text_markers, 0, sizeof(symlist->text_markers));
	KSYM_TRY(ksym_error_only_nomem(damage));
	ksym_symlist_sort(symlist);
	*out = KSYM_TAKE(symlist);
	return NULL;
}
