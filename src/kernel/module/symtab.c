// SPDX-License-Identifier: MIT
/* The symbol table of one load of a module, at run-time addresses. */
#include "elf/opd.h"
#include "kernel/module/module.h"

enum {
	/* Exit functions are short, so one that comes last does not cover the pages that follow. */
	MAX_EXIT_FUNCTION = 1024,
};

static struct ksym_error *add_listed(const struct ksym_module_image *image, bool with_code,
				     struct ksym_symtab_builder *builder)
{
	const struct ksym_symlist *symlist = image->symbols.symlist;
	uint64_t mask = image->code.selection->identity.arch->code_address_mask;

	ksym_vec_for_each(symbol, &symlist->symbols) {
		uint64_t address = symbol->address + image->symbols.delta;
		bool inside = ksym_range_holds(image->instance.code, address);

		/* Data that lies apart from the code has moved by an unknown distance. */
		if (!ksym_entry_is_code(symbol) && (inside || !image->symbols.delta))
			KSYM_TRY(ksym_add_entry(builder, symlist, symbol, address));
		else if (with_code && (inside || ksym_range_holds(image->instance.init, address)))
			KSYM_TRY(ksym_add_entry(builder, symlist, symbol, address & mask));
	}
	return NULL;
}

struct elf_reader {
	const struct ksym_elf *elf;
	const struct ksym_kernel_section **by_index;
	uint64_t mask;
	struct ksym_symtab_builder *builder;
};

static struct ksym_error *add_elf_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct elf_reader *reader = context;
	const struct ksym_kernel_section *section = symbol->section < reader->elf->sections.len
							    ? reader->by_index[symbol->section]
							    : NULL;
	uint64_t value = symbol->type == STT_FUNC ? symbol->value & reader->mask : symbol->value;

	/* A label at the very end would name what follows the section. */
	if (!section || value >= section->end - section->start)
		return NULL;
	return ksym_add_elf_symbol(reader->builder, symbol, section->start + value, true);
}

struct ksym_error *ksym_module_symtab_from_elf(struct ksym_module_image *image,
					       const struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder = ksym_symtab_builder_new(0);
	KSYM_AUTO(ksym_freep)
	const struct ksym_kernel_section **by_index = calloc(elf->sections.len, sizeof(void *));
	struct elf_reader reader = {
		elf, by_index, ksym_arch_from_elf(elf->machine, elf->is_64)->code_address_mask,
		builder
	};

	KSYM_TRY_ALLOC(builder && by_index);
	ksym_vec_for_each(section, &image->code.sections)
		if (section->placed_by)
			by_index[section->index] = section;
	KSYM_TRY(ksym_elf_each_kernel_symbol(elf, add_elf_symbol, &reader));
	if (image->symbols.symlist)
		KSYM_TRY(add_listed(image, false, builder));
	KSYM_TRY(ksym_code_image_limit(&image->code, builder));
	return ksym_symtab_build(builder, &image->code.table);
}

/* A module's size counts its data too, which since Linux 6.4 lies elsewhere. */
static uint64_t data_outside(const struct ksym_symlist *symlist)
{
	uint64_t bytes = 0, page = 0;

	ksym_vec_for_each(symbol, &symlist->symbols) {
		if (ksym_entry_is_code(symbol) || symbol->address - symlist->base < symlist->size ||
		    ksym_page_start(symbol->address) == page)
			continue;
		page = ksym_page_start(symbol->address);
		bytes += KSYM_PAGE;
	}
	return bytes;
}

/* How far the last function may reach. */
static uint64_t text_end(const struct ksym_module_image *image)
{
	const struct ksym_symlist *symlist = image->symbols.symlist;
	const struct ksym_addr_range *code = &image->instance.code;
	uint64_t delta = image->symbols.delta, end = code->end - delta;
	uint64_t last = ksym_symlist_last_code(symlist, code->start - delta, end);
	uint64_t bound = UINT64_MAX;

	if (last == ksym_symlist_find(symlist, &symlist->symbols, "cleanup_module"))
		bound = ksym_page_end(last + MAX_EXIT_FUNCTION);
	else if (symlist->base && symlist->size > data_outside(symlist))
		bound = KSYM_MAX(symlist->base + symlist->size - data_outside(symlist),
				 ksym_page_end(last));
	return KSYM_MIN(end, bound) + delta;
}

/* The loader's stubs follow the last function, and a list does not show where. */
static struct ksym_addr_range ambiguous_tail(const struct ksym_module_image *image, uint64_t end)
{
	const struct ksym_symlist *symlist = image->symbols.symlist;
	uint64_t delta = image->symbols.delta, start = image->instance.code.start - delta;
	uint64_t last = ksym_symlist_last_code(symlist, start, end - delta);

	if (!last || !image->code.selection->identity.arch->stub_sections ||
	    image->sections.symlist || ksym_is_standalone(image->code.selection))
		return (struct ksym_addr_range){ 0 };
	return (struct ksym_addr_range){ last + delta + 1, end };
}

/* sysfs gives neither sizes nor flags: a section runs to the next, and is code if it holds some. */
static struct ksym_error *add_sections(struct ksym_module_image *image, uint64_t code_end)
{
	const struct ksym_module_instance *instance = &image->instance;
	struct ksym_relocated_symlist from = image->sections, symbols = image->symbols;

	ksym_vec_for_each(entry, &from.symlist->sections) {
		uint64_t next = ksym_entries_next(&from.symlist->sections, entry->address);
		struct ksym_kernel_section section = {
			.name = ksym_symlist_name(from.symlist, entry),
			.start = entry->address + from.delta,
			.placed_by = from.symlist == instance->symlist && !instance->checked
					     ? "snapshot"
					     : "sysfs",
		};
		bool is_stub = ksym_arch_is_stub_section(image->code.selection->identity.arch,
							 section.name);
		uint64_t limit = ksym_range_holds(instance->init, section.start)
					 ? instance->init.end
				 : !ksym_range_holds(instance->code, section.start) ? 0
				 : is_stub ? instance->code.end
					   : code_end;

		if (limit <= section.start)
			continue;
		section.end =
			section.start +
			(entry->size ?: KSYM_MIN(next - entry->address, limit - section.start));
		if (is_stub ||
		    ksym_symlist_first_code(symbols.symlist, section.start - symbols.delta,
					    section.end - symbols.delta))
			KSYM_TRY_ALLOC(ksym_vec_push(&image->code.sections, section));
	}
	ksym_sections_sort(&image->code.sections);
	return NULL;
}

struct ksym_error *ksym_module_symtab_from_list(struct ksym_module_image *image)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder =
		ksym_symtab_builder_new(image->symbols.symlist->symbols.len);
	uint64_t end = text_end(image);

	KSYM_TRY_ALLOC(builder);
	if (image->sections.symlist)
		KSYM_TRY(add_sections(image, end));
	KSYM_TRY(add_listed(image, true, builder));
	image->ambiguous = ambiguous_tail(image, end);
	KSYM_TRY(ksym_symtab_add_limit(builder, image->ambiguous.start ?: end));
	KSYM_TRY(ksym_symtab_add_limit(builder, image->instance.init.end));
	KSYM_TRY(ksym_code_image_limit(&image->code, builder));
	return ksym_symtab_build(builder, &image->code.table);
}
