/* SPDX-License-Identifier: MIT */
/* For images that answer from a symbol table. */
#ifndef KSYM_SPACE_IMAGE_SYMTAB_H
#define KSYM_SPACE_IMAGE_SYMTAB_H

#include "space/image.h"

/* Gives the answer the symbol that covers `offset`, or else the reason `miss`. */
static inline void ksym_answer_from_symtab(struct ksym_answer *answer,
					   const struct ksym_symtab *table, uint64_t offset,
					   enum ksym_reason miss)
{
	struct ksym_symbol symbol;

	if (!ksym_symtab_find(table, offset, &symbol)) {
		answer->reason = miss;
		return;
	}
	answer->symbol = symbol.name;
	answer->offset = offset - symbol.start;
	answer->size = symbol.size;
}

/* One call of ksym_image_each_symbol(), which may go through several tables. */
struct ksym_symbol_walk {
	struct ksym_image *image;
	const char *name;
	ksym_image_symbol_fn *visit;
	void *context;
	bool stopped;
};

/* `table` may be NULL. */
struct ksym_error *ksym_symbol_walk_symtab(struct ksym_symbol_walk *walk,
					   const struct ksym_symtab *table);

#endif
