// SPDX-License-Identifier: MIT
#include "space/image_symtab.h"

static bool pass_on(void *context, const struct ksym_symbol *symbol)
{
	struct ksym_symbol_walk *walk = context;

	walk->stopped = !walk->visit(walk->context, walk->image, symbol);
	return !walk->stopped;
}

struct ksym_error *ksym_symbol_walk_symtab(struct ksym_symbol_walk *walk,
					   const struct ksym_symtab *table)
{
	if (!table || walk->stopped)
		return NULL;
	if (walk->name)
		return ksym_symtab_find_name(table, walk->name, pass_on, walk);

	for (size_t i = 0; i < ksym_symtab_count(table) && !walk->stopped; i++) {
		struct ksym_symbol symbol = ksym_symtab_at(table, i);

		pass_on(walk, &symbol);
	}
	return NULL;
}
