// SPDX-License-Identifier: MIT
#include "dwarf/scopes.h"

#include <dwarf.h>

#include "dwarf/sections.h"

enum {
	MAX_NESTING = 512,
	MAX_ORIGINS = 16,
};

struct walk {
	const struct ksym_dwarf *dwarf;
	/* May walk the DIE's children. `parent` is the visitor's to use. */
	struct ksym_error *(*visit)(struct walk *walk, Dwarf_Die *die, int tag, uint32_t parent);
	unsigned int nesting;
	bool everywhere;
	struct ksym_dwarf_functions *functions;
	struct ksym_function_scopes *function;
};

struct ksym_error *ksym_spans_add_die(struct ksym_spans *spans, const struct ksym_dwarf *dwarf,
				      Dwarf_Die *die, uint64_t value)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	/* dwarf_hasattr() reads only the abbreviation, and most DIEs have no address. */
	if (!dwarf_hasattr(die, DW_AT_high_pc) && !dwarf_hasattr(die, DW_AT_ranges))
		return NULL;
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (start >= dwarf->lowest_code)
			KSYM_TRY(ksym_spans_add(spans, start, end, value));
	}
	return next < 0 ? ksym_libdw_error() : NULL;
}

static struct ksym_error *walk_children(struct walk *walk, Dwarf_Die *die, uint32_t parent)
{
	Dwarf_Die child;
	int status;

	if (++walk->nesting > MAX_NESTING)
		return ksym_error_new("its DIEs nest deeper than the limit of %d", MAX_NESTING);
	for (status = dwarf_child(die, &child); !status; status = dwarf_siblingof(&child, &child))
		KSYM_TRY(walk->visit(walk, &child, dwarf_tag(&child), parent));
	walk->nesting--;
	return status < 0 ? ksym_libdw_error() : NULL;
}

static struct ksym_error *visit_for_functions(struct walk *walk, Dwarf_Die *die, int tag,
					      uint32_t parent)
{
	struct ksym_dwarf_functions *functions = walk->functions;

	if (tag == DW_TAG_subprogram) {
		size_t before = functions->spans.len;

		KSYM_TRY(ksym_spans_add_die(&functions->spans, walk->dwarf, die,
					    functions->list.len));
		if (functions->spans.len > before)
			KSYM_TRY_ALLOC(ksym_vec_push(
				&functions->list,
				(struct ksym_function_scopes){ dwarf_dieoffset(die) }));
	}
	if (walk->everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module)
		return walk_children(walk, die, parent);
	return NULL;
}

static void free_function(struct ksym_function_scopes *function)
{
	ksym_vec_free(&function->scopes);
	ksym_vec_free(&function->spans);
}

static void free_functions(struct ksym_dwarf_functions *functions)
{
	ksym_vec_for_each(function, &functions->list)
		free_function(function);
	ksym_vec_free(&functions->list);
	ksym_vec_free(&functions->spans);
}

void ksym_scopes_free(struct ksym_scopes *scopes)
{
	free_functions(&scopes->outer);
	free_functions(&scopes->all);
}

static struct ksym_error *find_function(struct walk walk, Dwarf_Die *unit, uint64_t address,
					struct ksym_function_scopes **out)
{
	struct ksym_dwarf_functions *functions = walk.functions;
	uint64_t found;

	if (!functions->read) {
		free_functions(functions);
		KSYM_TRY(walk_children(&walk, unit, 0));
		KSYM_TRY(ksym_spans_flatten(&functions->spans));
		functions->read = true;
	}
	if (ksym_spans_find(&functions->spans, address, &found))
		*out = &functions->list.at[found];
	return NULL;
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name, uint32_t absent)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? absent
									  : (uint32_t)value;
}

/* A later scope has a higher number, so a child wins over its parent. */
static struct ksym_error *visit_for_inlines(struct walk *walk, Dwarf_Die *die, int tag,
					    uint32_t parent)
{
	struct ksym_function_scopes *function = walk->function;
	uint32_t number = (uint32_t)function->scopes.len;
	struct ksym_dwarf_scope scope;

	if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
		return walk_children(walk, die, parent);
	if (tag != DW_TAG_inlined_subroutine)
		return NULL;

	scope = (struct ksym_dwarf_scope){
		.die = dwarf_dieoffset(die),
		.parent = parent,
		.depth = function->scopes.at[parent].depth + 1,
	};
	KSYM_TRY_ALLOC(ksym_vec_push(&function->scopes, scope));
	KSYM_TRY(ksym_spans_add_die(&function->spans, walk->dwarf, die, number));
	return walk_children(walk, die, number);
}

static struct ksym_error *read_inlines(const struct ksym_dwarf *dwarf, Dwarf *dw,
				       struct ksym_function_scopes *function)
{
	struct walk walk = { dwarf, visit_for_inlines, .function = function };
	Dwarf_Die die;

	free_function(function);
	if (!dwarf_offdie(dw, function->die, &die))
		return ksym_libdw_error();
	KSYM_TRY_ALLOC(
		ksym_vec_push(&function->scopes, (struct ksym_dwarf_scope){ function->die }));
	KSYM_TRY(walk_children(&walk, &die, 0));
	KSYM_TRY(ksym_spans_flatten(&function->spans));
	function->read = true;
	return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr(die, name, &attribute));

	return text && *text ? text : NULL;
}

bool ksym_die_name(Dwarf_Die die, bool one_unit, const char **out)
{
	*out = NULL;
	for (int steps = 0; steps < MAX_ORIGINS; steps++) {
		const char *linked = string_of(&die, DW_AT_linkage_name)
					     ?: string_of(&die, DW_AT_MIPS_linkage_name);
		Dwarf_Attribute link;

		*out = linked ?: *out ?: string_of(&die, DW_AT_name);
		if (linked || (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
			       !dwarf_attr(&die, DW_AT_specification, &link)))
			break;

		/* elfutils 0.188 follows only the older of these two forms into the dwz file. */
		if (link.form == DW_FORM_ref_sup4)
			link.form = DW_FORM_GNU_ref_alt;
		if (one_unit && (link.form == DW_FORM_ref_addr || link.form == DW_FORM_GNU_ref_alt))
			return false;
		if (link.form == DW_FORM_ref_sup8 || !dwarf_formref_die(&link, &die))
			break;
	}
	return true;
}

struct ksym_position ksym_die_call_site(Dwarf_Die *die)
{
	return (struct ksym_position){
		.file = number_of(die, DW_AT_call_file, UINT32_MAX),
		.line = number_of(die, DW_AT_call_line, 0),
		.column = number_of(die, DW_AT_call_column, 0),
	};
}

struct ksym_error *ksym_scopes_find(struct ksym_scopes *scopes, const struct ksym_dwarf *dwarf,
				    Dwarf_Die *unit, uint64_t address,
				    struct ksym_dwarf_scope **all, uint32_t *index)
{
	struct walk outer = { dwarf, visit_for_functions, .functions = &scopes->outer };
	struct walk nested = { dwarf, visit_for_functions, .functions = &scopes->all,
			       .everywhere = true };
	struct ksym_function_scopes *function = NULL;
	Dwarf *dw = dwarf_cu_getdwarf(unit->cu);
	uint64_t innermost = 0;

	*all = NULL;
	KSYM_TRY(find_function(outer, unit, address, &function));
	if (!function)
		KSYM_TRY(find_function(nested, unit, address, &function));
	if (!function)
		return NULL;

	if (!function->read)
		KSYM_TRY(read_inlines(dwarf, dw, function));
	ksym_spans_find(&function->spans, address, &innermost);
	*all = function->scopes.at;
	*index = (uint32_t)innermost;
	return NULL;
}
