// SPDX-License-Identifier: MIT
#include "type/catalog.h"

#include <dwarf.h>

enum {
	SCANS = 2
};

struct ksym_error *ksym_type_catalog_add_dwarf(struct ksym_type_catalog *catalog,
					       const struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_dwarf_freep) struct ksym_dwarf *dwarf = NULL;
	struct ksym_error *err = ksym_dwarf_open(elf, KSYM_DWARF_UNITS, &dwarf)
					 ?: ksym_libdw_open(dwarf, &catalog->libdw);

	if (!err)
		catalog->dwarf = KSYM_TAKE(dwarf);
	return ksym_error_only_nomem(err);
}

void ksym_type_catalog_free(struct ksym_type_catalog *catalog)
{
	ksym_vec_free(&catalog->variables);
	ksym_vec_free(&catalog->btf_variables);
	ksym_libdw_close(&catalog->libdw);
	ksym_dwarf_free(catalog->dwarf);
	btf__free(catalog->btf);
	btf__free(catalog->base_btf);
	*catalog = (struct ksym_type_catalog){ 0 };
}

/* A variable that the compiler split, or that is thread-local, has more than one operation. */
static bool static_address(Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute location;
	Dwarf_Block block;
	Dwarf_Op *operations;
	size_t count;

	/* libdw keeps each expression that it decodes, and most are those of local variables. */
	if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &block) ||
	    !block.length || (*block.data != DW_OP_addr && *block.data != DW_OP_addrx) ||
	    dwarf_getlocation(&location, &operations, &count) || count != 1)
		return false;
	*address = operations->number;
	return operations->atom == DW_OP_addr || ksym_dwarf_indexed_address(&location, address);
}

static struct ksym_error *scan_scope(struct ksym_type_catalog *catalog, Dwarf_Die *scope, int depth)
{
	Dwarf_Die child;

	ksym_dwarf_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		uint64_t address;

		if (tag == DW_TAG_variable && static_address(&child, &address))
			KSYM_TRY_ALLOC(ksym_vec_push(&catalog->variables,
						     (struct ksym_located_die){ address, child }));
		else if (depth < KSYM_MAX_TYPE_DEPTH &&
			 (tag == DW_TAG_namespace ||
			  (catalog->scans &&
			   (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block))))
			KSYM_TRY(scan_scope(catalog, &child, depth + 1));
	}
	return NULL;
}

static int compare_located(const void *left, const void *right)
{
	const struct ksym_located_die *a = left, *b = right;

	return KSYM_COMPARE(a->address, b->address)
		       ?: KSYM_COMPARE((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

static struct ksym_error *scan(struct ksym_type_catalog *catalog)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	catalog->variables.len = 0;
	while (!dwarf_get_units(catalog->libdw.dw, unit, &unit, NULL, NULL, &die, NULL))
		KSYM_TRY(scan_scope(catalog, &die, 0));
	ksym_vec_sort(&catalog->variables, compare_located);
	catalog->scans++;
	return NULL;
}

/* Whether the symbol is `name`, or adds a compiler's suffix to it, or clang's "function." prefix.
 */
static bool is_symbol_of(const char *symbol, const char *name)
{
	const char *at = strstr(symbol, name);

	return at && (at == symbol || at[-1] == '.') && strchr(".", at[strlen(name)]);
}

/* Empty variables, and those that the linker discarded, share an address with others. */
static void choose(struct ksym_type_catalog *catalog, const struct ksym_type_query *query,
		   uint64_t address, struct ksym_type *out, const char **name)
{
	size_t i = ksym_upper_bound_keyed(catalog->variables.at, catalog->variables.len,
					  sizeof(*catalog->variables.at), address);

	while (i-- && catalog->variables.at[i].address == address) {
		Dwarf_Die *die = &catalog->variables.at[i].die;
		const char *own = dwarf_diename(die);
		struct ksym_type type;

		if (!own || !ksym_type_from_dwarf(die, &type))
			continue;
		if (is_symbol_of(query->name, own)) {
			*out = type;
			*name = own;
			return;
		}
		if (address && query->size && type.size == query->size)
			*out = type;
	}
}

struct ksym_error *ksym_type_catalog_dwarf(struct ksym_type_catalog *catalog,
					   const struct ksym_type_query *query,
					   struct ksym_type *out, const char **name)
{
	const struct ksym_elf *elf = catalog->dwarf ? ksym_dwarf_elf(catalog->dwarf) : NULL;
	const struct ksym_elf_section *section;
	uint64_t address = query->value;

	*out = (struct ksym_type){ 0 };
	if (!elf)
		return NULL;
	if (elf->type == ET_REL) {
		section = query->section ? ksym_elf_section_named(elf, query->section) : NULL;
		if (!section)
			return NULL;
		address = ksym_dwarf_address(catalog->dwarf, (uint32_t)(section - elf->sections.at),
					     query->value);
	}

	if (catalog->scans)
		choose(catalog, query, address, out, name);
	while (!out->ops && catalog->scans < SCANS) {
		KSYM_TRY(scan(catalog));
		choose(catalog, query, address, out, name);
	}
	return NULL;
}

static struct ksym_error *scan_btf(struct ksym_type_catalog *catalog)
{
	uint32_t first = catalog->base_btf ? btf__type_cnt(catalog->base_btf) : 1;

	for (; first + catalog->btf_types_seen < btf__type_cnt(catalog->btf);
	     catalog->btf_types_seen++) {
		const struct btf_type *type =
			btf__type_by_id(catalog->btf, first + catalog->btf_types_seen);

		if (btf_is_var(type))
			KSYM_TRY_ALLOC(ksym_vec_push(&catalog->btf_variables, type));
	}
	return NULL;
}

struct ksym_error *ksym_type_catalog_btf(struct ksym_type_catalog *catalog,
					 const struct ksym_type_query *query, struct ksym_type *out)
{
	const struct btf *btf = catalog->btf;

	*out = (struct ksym_type){ 0 };
	if (btf)
		KSYM_TRY(scan_btf(catalog));
	ksym_vec_for_each(variable, &catalog->btf_variables) {
		if (ksym_streq(btf__name_by_offset(btf, (*variable)->name_off) ?: "",
			       query->name) &&
		    ksym_type_from_btf(btf, (*variable)->type, out))
			break;
	}
	if (query->size && out->size != query->size)
		*out = (struct ksym_type){ 0 };
	return NULL;
}
