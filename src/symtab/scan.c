// SPDX-License-Identifier: MIT
/* One lookup without a table: the rules of ksym_symtab_build(), applied to a single address. */
#include "symtab/alias.h"
#include "symtab/internal.h"

enum {
	/* Nearly every address of code has a symbol this close on each side. */
	NEARBY = 16 << 10
};

/* What the symbols and limits so far say about `address`. A symbol without a name is none. */
struct ksym_symtab_scan {
	uint64_t address;
	struct ksym_symbol last;   /* the best of those that start last, at or below it */
	struct ksym_symbol around; /* the same among the sized code that covers it */
	uint64_t last_limit;	   /* at or below it */
	uint64_t next;		   /* the first symbol or limit above it */
};

static void keep_later(struct ksym_symbol *kept, const struct ksym_symbol *symbol)
{
	if (!kept->name || symbol->start > kept->start ||
	    (symbol->start == kept->start && ksym_alias_compare(symbol, kept) < 0))
		*kept = *symbol;
}

void ksym_symtab_scan_symbol(struct ksym_symtab_scan *scan, struct ksym_symbol symbol)
{
	if (symbol.start > scan->address) {
		scan->next = KSYM_MIN(scan->next, symbol.start);
		return;
	}
	keep_later(&scan->last, &symbol);
	if (!(symbol.flags & KSYM_SYMBOL_DATA) && scan->address - symbol.start < symbol.size)
		keep_later(&scan->around, &symbol);
}

void ksym_symtab_scan_limit(struct ksym_symtab_scan *scan, uint64_t limit)
{
	if (limit > scan->address)
		scan->next = KSYM_MIN(scan->next, limit);
	else
		scan->last_limit = KSYM_MAX(scan->last_limit, limit);
}

static struct ksym_symtab_scan scan_within(const struct ksym_symtab_source *source,
					   uint64_t address, uint64_t reach)
{
	struct ksym_symtab_scan scan = { address, .next = UINT64_MAX };
	struct ksym_symtab_builder builder = { .borrowed_names = source->names, .scan = &scan };

	ksym_error_free(source->fill(source->context, &builder, address - KSYM_MIN(address, reach),
				     ksym_add_saturated(address, reach)));
	return scan;
}

static bool ends_in_label(const struct ksym_symtab_scan *scan)
{
	return scan->last.name && !(scan->last.flags & (KSYM_SYMBOL_SIZED | KSYM_SYMBOL_DATA)) &&
	       scan->last.start >= scan->last_limit;
}

static bool nearby_decides(const struct ksym_symtab_scan *scan)
{
	return scan->last.name && scan->address - scan->last.start <= NEARBY &&
	       (!ends_in_label(scan) || scan->next - scan->address <= NEARBY);
}

bool ksym_symtab_scan(const struct ksym_symtab_source *source, uint64_t address,
		      struct ksym_symbol *out)
{
	struct ksym_symtab_scan scan = scan_within(source, address, NEARBY);

	if (!nearby_decides(&scan))
		scan = scan_within(source, address, UINT64_MAX);

	if (ends_in_label(&scan)) {
		struct ksym_symbol outer = scan_within(source, scan.last.start, 0).around;
		uint64_t end =
			KSYM_MIN(scan.next, outer.name ? outer.start + outer.size : UINT64_MAX);

		if (end != UINT64_MAX && address < end) {
			*out = scan.last;
			out->size = end - out->start;
			return true;
		}
	}
	*out = scan.around;
	return out->name;
}
