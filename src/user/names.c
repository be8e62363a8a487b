// SPDX-License-Identifier: MIT
#include "user/names.h"

#include <inttypes.h>
#include <limits.h>

#include "base/buf.h"
#include "elf/go_functions.h"
#include "elf/plt.h"
#include "symtab/arch.h"

void ksym_user_names_free(struct ksym_user_names *names)
{
	ksym_symtab_free(names->table);
	ksym_vec_free(&names->ranges);
	ksym_vec_free(&names->reused);
	ksym_vec_free(&names->remnants);
	ksym_arena_free(&names->arena);
	*names = (struct ksym_user_names){ 0 };
}

static int compare_to_range(uint64_t value, uint64_t start, uint64_t size)
{
	return value < start ? -1 : value - start >= size;
}

static int compare_offset(const void *key, const void *item)
{
	const struct ksym_code_range *range = item;

	return compare_to_range(*(const uint64_t *)key, range->offset, range->size);
}

static int compare_address(const void *key, const void *item)
{
	const struct ksym_code_range *range = item;

	return compare_to_range(*(const uint64_t *)key, range->address, range->size);
}

static const struct ksym_code_range *find_range(const struct ksym_code_ranges *ranges, uint64_t key,
						int (*compare)(const void *, const void *))
{
	return ranges->len ? bsearch(&key, ranges->at, ranges->len, sizeof(*ranges->at), compare)
			   : NULL;
}

const struct ksym_code_range *ksym_code_range_at(const struct ksym_code_ranges *ranges,
						 uint64_t offset)
{
	return find_range(ranges, offset, compare_offset);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct ksym_code_range *a = left, *b = right;

	return KSYM_COMPARE(a->address, b->address) ?: KSYM_COMPARE(a->offset, b->offset);
}

/* Keeps the ranges that ascend in both address and offset: in a valid file, all. */
static void order_ranges(struct ksym_code_ranges *ranges)
{
	uint64_t address = 0, offset = 0;
	size_t kept = 0;

	ksym_vec_sort(ranges, compare_ranges);
	ksym_vec_for_each(range, ranges) {
		if (!range->size || range->address < address || range->offset < offset)
			continue;
		address = ksym_add_saturated(range->address, range->size);
		offset = ksym_add_saturated(range->offset, range->size);
		ranges->at[kept++] = *range;
	}
	ranges->len = kept;
}

static bool is_code(const struct ksym_elf_section *section)
{
	return (section->flags & SHF_ALLOC) && (section->flags & SHF_EXECINSTR);
}

struct ksym_error *ksym_user_names_read_ranges(struct ksym_user_names *names,
					       const struct ksym_elf *elf, const uint64_t *distance)
{
	struct ksym_code_ranges *ranges = &names->ranges;

	ksym_vec_for_each(section, &elf->sections) {
		struct ksym_code_range range = { section->offset, section->address, section->size,
						 NULL };

		if (!is_code(section))
			continue;
		if (distance)
			range.offset = range.address - *distance;
		range.section = ksym_arena_strndup(&names->arena, section->name,
						   strnlen(section->name, NAME_MAX));
		KSYM_TRY_ALLOC(range.section && ksym_vec_push(ranges, range));
	}
	ksym_vec_for_each(segment, &elf->segments) {
		struct ksym_code_range range = { segment->offset, segment->address,
						 segment->file_size, NULL };

		if (!elf->sections.len && segment->type == PT_LOAD && (segment->flags & PF_X))
			KSYM_TRY_ALLOC(ksym_vec_push(ranges, range));
	}
	order_ranges(ranges);
	return NULL;
}

bool ksym_elf_is_debug_file(const struct ksym_elf *elf)
{
	const struct ksym_elf_section *text = ksym_elf_section_named(elf, ".text");

	return text && text->type == SHT_NOBITS;
}

bool ksym_elf_has_symtab(const struct ksym_elf *elf)
{
	return elf && ksym_elf_section_of_type(elf, SHT_SYMTAB);
}

struct reader {
	struct ksym_user_names *names;
	const struct ksym_elf *code;
	const struct ksym_elf_section *descriptors; /* ppc64's .opd */
	struct ksym_symtab_builder *symbols;
	struct ksym_symtab_builder *resolvers; /* indirect functions, by address */

	const struct ksym_elf *from; /* the file whose table is being read */
	const struct ksym_arch *arch;
};

static struct ksym_error *add_at_address(struct reader *reader, const char *name, uint64_t address,
					 uint64_t size, unsigned int flags)
{
	const struct ksym_code_range *range =
		find_range(&reader->names->ranges, address, compare_address);

	if (!range)
		return NULL;
	return ksym_symtab_add(reader->symbols, name, strlen(name),
			       address - range->address + range->offset, size, flags);
}

/* On big-endian ppc64, a function's symbol lies on a descriptor, which starts with its address. */
static bool follow_descriptor(const struct reader *reader, struct ksym_elf_symbol *symbol)
{
	const struct ksym_elf_section *section = reader->descriptors;
	struct ksym_cursor in;

	if (!section || symbol->value - section->address >= section->size)
		return false;
	in = ksym_elf_section_cursor(reader->code, section);
	ksym_cursor_take(&in, symbol->value - section->address);
	symbol->value = ksym_cursor_u64(&in);
	return !in.failed;
}

static unsigned int flags_of(const struct ksym_elf_symbol *symbol)
{
	unsigned int flags = KSYM_SYMBOL_SIZED;

	if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
		flags |= KSYM_SYMBOL_FUNCTION;
	if (symbol->type == STT_OBJECT)
		flags |= KSYM_SYMBOL_DATA;
	if (symbol->binding != STB_LOCAL)
		flags |= symbol->binding == STB_WEAK ? KSYM_SYMBOL_WEAK : KSYM_SYMBOL_GLOBAL;
	return flags;
}

/* Hidden labels are the notes of build tools, such as annobin, and lie all over functions. */
static bool names_code(const struct ksym_elf_symbol *symbol)
{
	if (!symbol->section || !*symbol->name)
		return false;
	if (symbol->type == STT_NOTYPE)
		return (symbol->size || ELF64_ST_VISIBILITY(symbol->other) == STV_DEFAULT) &&
		       !ksym_name_is_marker(symbol->name, strlen(symbol->name));
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ||
	       symbol->type == STT_OBJECT;
}

static struct ksym_error *add_symbol(void *context, const struct ksym_elf_symbol *entry)
{
	struct reader *reader = context;
	struct ksym_elf_symbol symbol = *entry;
	unsigned int flags = flags_of(&symbol);

	if (!names_code(&symbol) || (!is_code(&reader->from->sections.at[symbol.section]) &&
				     !follow_descriptor(reader, &symbol)))
		return NULL;
	if (symbol.type == STT_GNU_IFUNC)
		KSYM_TRY(ksym_symtab_add(reader->resolvers, symbol.name, strcspn(symbol.name, "@"),
					 symbol.value, 1, flags));
	if (flags & KSYM_SYMBOL_FUNCTION)
		symbol.value &= reader->arch->code_address_mask;

	/* Among exports alone, the next symbol may lie many functions away. */
	if (!symbol.size && !reader->names->complete)
		symbol.size = 1;
	return add_at_address(reader, symbol.name, symbol.value, symbol.size, flags);
}

static struct ksym_error *add_table(struct reader *reader, const struct ksym_elf *elf,
				    uint32_t section_type)
{
	reader->from = elf;
	reader->arch = ksym_arch_from_elf(elf->machine, elf->is_64);
	return ksym_elf_each_symbol(elf, section_type, add_symbol, reader);
}

static struct ksym_error *add_go_function(void *reader, const char *name, uint64_t address,
					  uint64_t size)
{
	return add_at_address(reader, name, address, size,
			      KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED);
}

/* MiniDebugInfo holds just the functions that the file does not export. */
static struct ksym_error *add_stripped_file(struct reader *reader, const struct ksym_elf *mini)
{
	reader->names->complete = ksym_elf_has_symtab(mini);
	if (mini)
		KSYM_TRY(add_table(reader, mini, SHT_SYMTAB));
	else
		KSYM_TRY(ksym_go_each_function(reader->code, add_go_function, reader));
	return add_table(reader, reader->code, SHT_DYNSYM);
}

static struct ksym_error *add_stubs(struct reader *reader)
{
	KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *resolvers = NULL;
	KSYM_AUTO(ksym_vec_free) struct ksym_plt_stubs stubs = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	struct ksym_symbol resolver;

	KSYM_TRY(ksym_plt_find_stubs(reader->code, &stubs));
	KSYM_TRY(ksym_symtab_build(reader->resolvers, &resolvers));
	ksym_vec_for_each(stub, &stubs) {
		name.len = 0;
		if (stub->name)
			ksym_buf_puts(&name, stub->name);
		else if (ksym_symtab_find(resolvers, stub->resolver, &resolver))
			ksym_buf_puts(&name, resolver.name);
		else
			ksym_buf_printf(&name, "*ABS*+0x%" PRIx64, stub->resolver);
		ksym_buf_puts(&name, "@plt");

		KSYM_TRY(add_at_address(reader, ksym_buf_string(&name), stub->address, stub->size,
					KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_GLOBAL |
						KSYM_SYMBOL_SIZED));
		KSYM_TRY_ALLOC(!name.failed);
	}
	return NULL;
}

struct ksym_error *ksym_user_names_read(struct ksym_user_names *names, const struct ksym_elf *code,
					const struct ksym_elf *debug, const struct ksym_elf *mini)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *symbols = ksym_symtab_builder_new(0);
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *resolvers = ksym_symtab_builder_new(0);
	const struct ksym_elf *full = ksym_elf_has_symtab(debug) ? debug : code;
	struct reader reader = { names, code, .symbols = symbols, .resolvers = resolvers };

	KSYM_TRY_ALLOC(symbols && resolvers);
	if (code && code->machine == EM_PPC64)
		reader.descriptors = ksym_elf_section_named(code, ".opd");

	names->complete = ksym_elf_has_symtab(full);
	if (names->complete)
		KSYM_TRY(add_table(&reader, full, SHT_SYMTAB));
	else if (code)
		KSYM_TRY(add_stripped_file(&reader, mini));
	if (code)
		KSYM_TRY(add_stubs(&reader));

	ksym_vec_for_each(range, &names->ranges)
		KSYM_TRY(ksym_symtab_add_limit(symbols, range->offset + range->size));
	return ksym_symtab_build(symbols, &names->table);
}

struct ksym_error *ksym_user_names_read_between(struct ksym_user_names *names,
						const struct ksym_elf *elf, uint64_t low,
						uint64_t high, struct ksym_symtab **out)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *symbols = ksym_symtab_builder_new(0);
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *resolvers = ksym_symtab_builder_new(0);
	struct reader reader = { names, .symbols = symbols, .resolvers = resolvers, .from = elf,
				 .arch = ksym_arch_from_elf(elf->machine, elf->is_64) };
	struct ksym_elf_symbols table;

	KSYM_TRY_ALLOC(symbols && resolvers);
	names->complete = ksym_elf_has_symtab(elf);
	KSYM_TRY(ksym_elf_symbols_open(elf, names->complete ? SHT_SYMTAB : SHT_DYNSYM, &table));
	/* A Thumb function's value is one past its address. */
	for (size_t i = 0; (i = ksym_elf_symbol_between(&table, i, low, high + 1)) < table.count;
	     i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&table, i);

		KSYM_TRY(add_symbol(&reader, &symbol));
	}
	return ksym_symtab_build(symbols, out);
}
