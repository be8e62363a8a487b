// SPDX-License-Identifier: MIT
/* Lookups in a finished table, by address and by name. */
#include "base/hash.h"
#include "symtab/demangle.h"
#include "symtab/internal.h"

/* Chains of entries, in address order, by the hash of their names' stems. */
struct ksym_name_index {
	size_t mask;
	uint32_t *next;
	uint32_t heads[];
};

void ksym_symtab_free(struct ksym_symtab *table)
{
	if (!table)
		return;
	ksym_vec_free(&table->entries);
	free(table->own_names);
	ksym_addr_index_free(&table->ranges);
	ksym_vec_free(&table->unpacked);
	free(atomic_load(&table->by_name));
	free(table);
}

bool ksym_symtab_find(const struct ksym_symtab *table, uint64_t address, struct ksym_symbol *out)
{
	const struct ksym_addr_index_slot *range = ksym_addr_index_find(&table->ranges, address);

	if (likely(range->value & KSYM_PACKED)) {
		out->name = table->names + range->value % (1U << KSYM_PACKED_NAME_BITS);
		out->start = address - ((uint32_t)address - range->low);
		out->size = range[1].low - range->low;
		out->flags = (range->value & ~KSYM_PACKED) >> KSYM_PACKED_NAME_BITS;
		return true;
	}
	if (range->value == KSYM_TABLE_NO_ENTRY)
		return false;
	*out = ksym_symtab_entry_symbol(&table->unpacked.at[range->value], table->names);
	return true;
}

size_t ksym_symtab_count(const struct ksym_symtab *table)
{
	return table->entries.len;
}

struct ksym_symbol ksym_symtab_at(const struct ksym_symtab *table, size_t index)
{
	return ksym_symtab_entry_symbol(&table->entries.at[index], table->names);
}

static uint64_t hash_stem(const char *name)
{
	return ksym_hash_bytes(name, *name ? 1 + strcspn(name + 1, ".@$") : 0, 0);
}

static struct ksym_name_index *make_name_index(const struct ksym_symtab *table)
{
	struct ksym_name_index *index;
	size_t buckets = 1;

	while (buckets < table->entries.len)
		buckets *= 2;
	index = malloc(sizeof(*index) + (buckets + table->entries.len) * sizeof(uint32_t));
	if (!index)
		return NULL;
	index->mask = buckets - 1;
	index->next = index->heads + buckets;
	for (size_t i = 0; i < buckets; i++)
		index->heads[i] = KSYM_TABLE_NO_ENTRY;

	for (size_t i = table->entries.len; i--;) {
		uint32_t *head =
			&index->heads[hash_stem(ksym_symtab_at(table, i).name) & index->mask];

		index->next[i] = *head;
		*head = (uint32_t)i;
	}
	return index;
}

/* Threads may race to make it; all but one throw theirs away. */
static const struct ksym_name_index *name_index(const struct ksym_symtab *table)
{
	struct ksym_name_index *_Atomic *slot = &((struct ksym_symtab *)table)->by_name;
	struct ksym_name_index *index = atomic_load(slot), *winner = NULL;

	if (index)
		return index;
	index = make_name_index(table);
	if (atomic_compare_exchange_strong(slot, &winner, index))
		return index;
	free(index);
	return winner;
}

/* "@@" comes before the default version of a shared library's symbol, and "$" before a CFI hash. */
static bool is_suffix(const char *rest)
{
	return !*rest || *rest == '.' || ksym_starts_with(rest, "@@") ||
	       (*rest == '$' && strspn(rest + 1, "0123456789abcdef") == 32);
}

/* Visits each symbol, or with a name, those that demangle to it. */
static struct ksym_error *visit_each(const struct ksym_symtab *table, const char *name,
				     ksym_symbol_fn *visit, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };

	for (size_t i = 0; i < table->entries.len && !plain.failed; i++) {
		struct ksym_symbol symbol = ksym_symtab_at(table, i);

		plain.len = 0;
		if (name && !(ksym_demangle(symbol.name, &plain) &&
			      ksym_streq(ksym_buf_string(&plain), name)))
			continue;
		if (!visit(context, &symbol))
			break;
	}
	KSYM_TRY_ALLOC(!plain.failed);
	return NULL;
}

struct ksym_error *ksym_symtab_find_name(const struct ksym_symtab *table, const char *name,
					 ksym_symbol_fn *visit, void *context)
{
	const struct ksym_name_index *index;
	size_t len;

	if (!name || strstr(name, "::"))
		return visit_each(table, name, visit, context);
	len = strlen(name);
	KSYM_TRY_ALLOC(index = name_index(table));
	for (uint32_t i = index->heads[hash_stem(name) & index->mask]; i != KSYM_TABLE_NO_ENTRY;
	     i = index->next[i]) {
		struct ksym_symbol symbol = ksym_symtab_at(table, i);

		if (strncmp(symbol.name, name, len) == 0 && is_suffix(symbol.name + len) &&
		    !visit(context, &symbol))
			break;
	}
	return NULL;
}
