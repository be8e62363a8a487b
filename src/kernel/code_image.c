// SPDX-License-Identifier: MIT
#include "kernel/code_image.h"

static int compare_sections(const void *left, const void *right)
{
	const struct ksym_kernel_section *a = left, *b = right;

	return KSYM_COMPARE(!a->placed_by, !b->placed_by)
		       ?: KSYM_COMPARE(a->start, b->start)
		       ?: KSYM_COMPARE(a->end, b->end)
		       ?: KSYM_COMPARE(a->index, b->index) ?: strcmp(a->name, b->name);
}

void ksym_sections_sort(struct ksym_sections *sections)
{
	ksym_vec_sort(sections, compare_sections);
}

void ksym_code_image_destroy(struct ksym_code_image *code)
{
	ksym_image_destroy(&code->image);
	ksym_symtab_freep(&code->table);
	ksym_vec_free(&code->sections);
	ksym_kcore_copies_free(&code->copies);
}

void ksym_code_image_name(const struct ksym_image *image, uint64_t address,
			  struct ksym_answer *answer)
{
	const struct ksym_code_image *code = ksym_code_image_of(image);

	ksym_code_image_name_in(code, code->table, address, answer);
}

struct ksym_error *ksym_code_image_limit(const struct ksym_code_image *code,
					 struct ksym_symtab_builder *builder)
{
	ksym_vec_for_each(section, &code->sections)
		if (section->placed_by)
			KSYM_TRY(ksym_symtab_add_limit(builder, section->end));
	return NULL;
}

struct ksym_error *ksym_code_image_set_load_error(struct ksym_code_image *code,
						  struct ksym_error *failure)
{
	if (failure && ksym_error_code(failure) != ENOMEM) {
		ksym_warn(code->selection->symbol_opts->log, "%s: not used: %s", code->source,
			  ksym_error_clause(failure, code->source));
		code->reason = KSYM_REASON_UNREADABLE;
	}
	return ksym_error_only_nomem(failure);
}

bool ksym_is_code_section(const struct ksym_elf_section *section)
{
	if (!(section->flags & SHF_ALLOC) || !(section->flags & SHF_EXECINSTR))
		return false;
	/* One stray instruction makes the linker call all of .data executable. */
	return !(section->flags & SHF_WRITE) || !strstr(section->name, ".data");
}

struct ksym_error *ksym_add_elf_symbol(struct ksym_symtab_builder *builder,
				       const struct ksym_elf_symbol *symbol, uint64_t address,
				       bool is_code)
{
	unsigned int flags = KSYM_SYMBOL_SIZED;

	if (!*symbol->name || symbol->type == STT_SECTION || symbol->type == STT_FILE ||
	    ksym_name_is_marker(symbol->name, KSYM_WHOLE_NAME))
		return NULL;
	if (!is_code)
		flags |= KSYM_SYMBOL_DATA;
	else if (symbol->type == STT_FUNC)
		flags |= KSYM_SYMBOL_FUNCTION;
	if (symbol->binding != STB_LOCAL)
		flags |= symbol->binding == STB_WEAK ? KSYM_SYMBOL_WEAK : KSYM_SYMBOL_GLOBAL;
	return ksym_symtab_add(builder, symbol->name, KSYM_WHOLE_NAME, address, symbol->size,
			       flags);
}

struct ksym_error *ksym_add_entry(struct ksym_symtab_builder *builder,
				  const struct ksym_symlist *symlist,
				  const struct ksym_entry *entry, uint64_t address)
{
	return ksym_symtab_add(builder, ksym_symlist_name(symlist, entry), KSYM_WHOLE_NAME, address,
			       entry->size, entry->flags);
}

const char *ksym_snapshot_source(struct ksym_file_cache *file_cache,
				 const struct ksym_symlist *symlist)
{
	return symlist->source ? ksym_file_cache_text(file_cache, "snapshot of %s", symlist->source)
			       : "snapshot";
}
