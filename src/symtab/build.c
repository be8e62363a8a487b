// SPDX-License-Identifier: MIT
/* Builds a symbol table: sorts the symbols, computes their extents, and indexes the ranges. */
#include "base/pages.h"
#include "symtab/alias.h"
#include "symtab/internal.h"

enum {
	TYPICAL_NAME_SIZE = 28,
	LARGEST_HINT = 1 << 20,
	TOUCHED_AT_ONCE = 4096, /* entries */
	DIGITS = 1 << 11,
};

struct ksym_symtab_builder *ksym_symtab_builder_over(const char *names, size_t expected)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder = calloc(1, sizeof(*builder));

	if (!builder ||
	    !ksym_vec_reserve(&builder->entries, KSYM_MIN(expected, (size_t)LARGEST_HINT)))
		return NULL;
	builder->borrowed_names = names;
	return KSYM_TAKE(builder);
}

struct ksym_symtab_builder *ksym_symtab_builder_new(size_t expected)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder = ksym_symtab_builder_over(NULL, expected);

	if (!builder ||
	    !ksym_buf_reserve(&builder->names, builder->entries.cap * TYPICAL_NAME_SIZE))
		return NULL;
	return KSYM_TAKE(builder);
}

static void empty_builder(struct ksym_symtab_builder *builder)
{
	ksym_vec_free(&builder->entries);
	ksym_vec_free(&builder->limits);
	ksym_buf_free(&builder->names);
	*builder = (struct ksym_symtab_builder){ 0 };
}

void ksym_symtab_builder_free(struct ksym_symtab_builder *builder)
{
	if (builder)
		empty_builder(builder);
	free(builder);
}

static struct ksym_symtab_entry make_entry(uint64_t start, uint64_t size, size_t name,
					   unsigned int flags)
{
	if (!(flags & KSYM_SYMBOL_SIZED) || !size)
		return (struct ksym_symtab_entry){ start, 0, (uint32_t)name,
						   flags & ~KSYM_SYMBOL_SIZED };
	return (struct ksym_symtab_entry){ start, KSYM_MIN(size, UINT64_MAX - start),
					   (uint32_t)name, flags };
}

struct ksym_error *ksym_symtab_add(struct ksym_symtab_builder *builder, const char *name,
				   size_t name_len, uint64_t start, uint64_t size,
				   unsigned int flags)
{
	struct ksym_buf *names = &builder->names;
	size_t offset =
		builder->borrowed_names ? (size_t)(name - builder->borrowed_names) : names->len;
	struct ksym_symtab_entry entry = make_entry(start, size, offset, flags);

	if (name_len == KSYM_WHOLE_NAME)
		name_len = builder->borrowed_names ? 0 : strlen(name);
	if (unlikely(builder->entries.len >= KSYM_MAX_SYMBOLS))
		return ksym_error_coded(EFBIG, "more than the limit of %d symbols",
					KSYM_MAX_SYMBOLS);
	if (unlikely(ksym_add_saturated(offset, name_len) >= KSYM_MAX_NAME_BYTES))
		return ksym_error_coded(EFBIG, "symbol names take more than the limit of %d MiB",
					KSYM_MAX_NAME_BYTES >> 20);

	if (!builder->borrowed_names) {
		KSYM_TRY_ALLOC(ksym_buf_reserve(names, name_len + 1));
		*(char *)mempcpy(names->data + offset, name, name_len) = '\0';
		names->len += name_len + 1;
	}
	if (builder->entries.len % TOUCHED_AT_ONCE == 0 &&
	    builder->entries.cap - builder->entries.len >= TOUCHED_AT_ONCE)
		ksym_pages_touch(builder->entries.at + builder->entries.len,
				 TOUCHED_AT_ONCE * sizeof(struct ksym_symtab_entry));
	KSYM_TRY_ALLOC(ksym_vec_push(&builder->entries, entry));
	return NULL;
}

struct ksym_error *ksym_symtab_add_limit(struct ksym_symtab_builder *builder, uint64_t address)
{
	KSYM_TRY_ALLOC(ksym_vec_push(&builder->limits, address));
	return NULL;
}

/* A stable pass of a radix sort, by the digit of the addresses at `shift`. */
static void sort_by_digit(const struct ksym_symtab_entries *from, struct ksym_symtab_entry *to,
			  unsigned int shift)
{
	uint32_t offsets[DIGITS] = { 0 }, total = 0;

	for (size_t i = 0; i < from->len; i++)
		offsets[(from->at[i].start >> shift) % DIGITS]++;
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		total += offsets[i];
		offsets[i] = total - offsets[i];
	}
	for (size_t i = 0; i < from->len; i++)
		to[offsets[(from->at[i].start >> shift) % DIGITS]++] = from->at[i];
}

/* An ELF file has its global symbols in no order, where comparing would miss every other branch. */
static struct ksym_error *sort_entries(struct ksym_symtab_entries *entries)
{
	KSYM_AUTO(ksym_freep) struct ksym_symtab_entry *spare = NULL;
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < entries->len; i++) {
		varying |= entries->at[i - 1].start ^ entries->at[i].start;
		sorted &= entries->at[i - 1].start <= entries->at[i].start;
	}
	if (sorted)
		return NULL;

	KSYM_TRY_ALLOC(spare = malloc(entries->len * sizeof(*spare)));
	ksym_pages_touch(spare, entries->len * sizeof(*spare));
	entries->cap = entries->len;
	while (varying) {
		unsigned int shift = (unsigned int)__builtin_ctzll(varying);
		struct ksym_symtab_entry *filled = spare;

		sort_by_digit(entries, filled, shift);
		spare = entries->at;
		entries->at = filled;
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
	}
	return NULL;
}

static int compare_aliases(const void *a, const void *b, void *names)
{
	struct ksym_symbol first = ksym_symtab_entry_symbol(a, names);
	struct ksym_symbol second = ksym_symtab_entry_symbol(b, names);

	/* Data names no code, so any fixed order will do. Thousands may share an address. */
	if (first.flags & second.flags & KSYM_SYMBOL_DATA)
		return strcmp(first.name, second.name) ?: KSYM_COMPARE(second.size, first.size);
	return ksym_alias_compare(&first, &second);
}

static int compare_addresses(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* One pass up the address space. */
struct sweep {
	struct ksym_symtab *table;
	uint64_t at; /* the ranges reach to here */
	const uint64_t *limits;
	size_t limits_left;
	struct ksym_symtab_entries open; /* symbols that cover `at`; the last names the code */
	bool failed;			 /* memory was short */
};

static void check(struct sweep *sweep, bool allocated)
{
	if (unlikely(!allocated))
		sweep->failed = true;
}

static uint64_t end_of(const struct ksym_symtab_entry *entry)
{
	return entry->start + entry->size;
}

/* Gives the addresses up to `end` to a symbol. */
static inline void add_range(struct sweep *sweep, uint64_t end,
			     const struct ksym_symtab_entry *entry)
{
	struct ksym_symtab *table = sweep->table;
	uint32_t value = KSYM_PACKED | entry->flags << KSYM_PACKED_NAME_BITS | entry->name;

	if (entry->start != sweep->at || end_of(entry) != end || entry->size > UINT32_MAX ||
	    entry->name >> KSYM_PACKED_NAME_BITS || entry->flags >> KSYM_PACKED_FLAG_BITS) {
		value = (uint32_t)table->unpacked.len;
		check(sweep, ksym_vec_push(&table->unpacked, *entry));
	}
	check(sweep, ksym_addr_index_add(&table->ranges, sweep->at, value));
	sweep->at = end;
}

static void add_gap(struct sweep *sweep, uint64_t end)
{
	struct ksym_addr_index *ranges = &sweep->table->ranges;

	if (!ranges->slots.len || ksym_vec_last(&ranges->slots)->value != KSYM_TABLE_NO_ENTRY)
		check(sweep, ksym_addr_index_add(ranges, sweep->at, KSYM_TABLE_NO_ENTRY));
	sweep->at = end;
}

/* Where a symbol ends, the one around it resumes. */
static void advance(struct sweep *sweep, uint64_t address)
{
	while (sweep->open.len && sweep->at < address) {
		const struct ksym_symtab_entry *inner = ksym_vec_last(&sweep->open);

		add_range(sweep, KSYM_MIN(end_of(inner), address), inner);
		while (sweep->open.len && end_of(ksym_vec_last(&sweep->open)) <= sweep->at)
			sweep->open.len--;
	}
	if (sweep->at < address)
		add_gap(sweep, address);
}

/* The distance from a label to whatever ends it. `next` is where the next symbol starts. */
static inline uint64_t label_size(struct sweep *sweep, uint64_t next)
{
	while (sweep->limits_left && *sweep->limits <= sweep->at) {
		sweep->limits++;
		sweep->limits_left--;
	}
	if (sweep->limits_left)
		next = KSYM_MIN(next, *sweep->limits);
	if (sweep->open.len)
		next = KSYM_MIN(next, end_of(ksym_vec_last(&sweep->open)));
	return next == UINT64_MAX ? 0 : next - sweep->at;
}

static bool names_code(const struct ksym_symtab_entry *entry)
{
	return !(entry->flags & KSYM_SYMBOL_DATA) && entry->size;
}

/* Takes a symbol that has no alias, and gives it its size. */
static inline void take_symbol(struct sweep *sweep, struct ksym_symtab_entry *entry, uint64_t next)
{
	if (sweep->at < entry->start)
		advance(sweep, entry->start);
	if (!(entry->flags & KSYM_SYMBOL_SIZED))
		entry->size = label_size(sweep, next);

	if (names_code(entry) && !sweep->open.len && end_of(entry) <= next)
		add_range(sweep, end_of(entry), entry);
	else if (names_code(entry))
		check(sweep, ksym_vec_push(&sweep->open, *entry));
}

/* The same for the symbols at one address, which it sorts. */
static void take_aliases(struct sweep *sweep, struct ksym_symtab_entry *best, size_t count,
			 uint64_t next)
{
	qsort_r(best, count, sizeof(*best), compare_aliases, (char *)sweep->table->names);
	advance(sweep, best->start);
	if (!(best->flags & KSYM_SYMBOL_SIZED))
		best->size = label_size(sweep, next);

	while (count--) {
		struct ksym_symtab_entry *entry = &best[count];

		if (!(entry->flags & KSYM_SYMBOL_SIZED))
			entry->size = best->size;
		/* An alias that is longer than the best one names the rest. */
		if (names_code(entry) && (entry == best || entry->size > best->size))
			check(sweep, ksym_vec_push(&sweep->open, *entry));
	}
}

static void sweep_entries(struct sweep *sweep, struct ksym_symtab_entries *entries)
{
	for (size_t first = 0, end = 0; first < entries->len; first = end) {
		uint64_t next;

		while (end < entries->len && entries->at[end].start == entries->at[first].start)
			end++;
		next = end < entries->len ? entries->at[end].start : UINT64_MAX;
		if (end - first == 1)
			take_symbol(sweep, &entries->at[first], next);
		else
			take_aliases(sweep, &entries->at[first], end - first, next);
	}
}

/* For the part of a list from `first` to `end`, after which the next symbol is at `above`. */
static void sweep_list(struct sweep *sweep, const struct ksym_entries *list, size_t first,
		       size_t end, uint64_t delta, uint64_t above)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_symtab_entries aliases = { 0 };

	for (size_t i = first; i < end; i++) {
		const struct ksym_entry *listed = &list->at[i];
		struct ksym_symtab_entry entry = make_entry(listed->address + delta, listed->size,
							    listed->name, listed->flags);
		uint64_t next = i + 1 < end ? listed[1].address + delta : above;

		if (next != entry.start && !aliases.len) {
			take_symbol(sweep, &entry, next);
		} else if (!ksym_vec_push(&aliases, entry)) {
			sweep->failed = true;
		} else if (next != entry.start) {
			take_aliases(sweep, aliases.at, aliases.len, next);
			aliases.len = 0;
		}
	}
}

/* The entries that `delta` carries past the top of the address space come first. */
static void sweep_shifted(struct sweep *sweep, const struct ksym_entries *list, uint64_t delta)
{
	size_t wrap = delta ? ksym_entries_from(list, -delta) : 0;

	sweep_list(sweep, list, wrap, list->len, delta,
		   wrap ? list->at[0].address + delta : UINT64_MAX);
	sweep_list(sweep, list, 0, wrap, delta, UINT64_MAX);
}

static struct ksym_error *build(struct ksym_symtab_builder *builder,
				const struct ksym_entries *list, uint64_t delta,
				struct ksym_symtab **out)
{
	KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = calloc(1, sizeof(*table));
	size_t count = list ? list->len : builder->entries.len;
	struct sweep sweep = { .table = table,
			       .limits = builder->limits.at,
			       .limits_left = builder->limits.len };

	KSYM_TRY_ALLOC(table);
	table->entries = builder->entries;
	builder->entries = (struct ksym_symtab_entries){ 0 };
	table->own_names = KSYM_TAKE(builder->names.data);
	table->names = builder->borrowed_names ?: table->own_names;
	ksym_vec_sort(&builder->limits, compare_addresses);
	KSYM_TRY(sort_entries(&table->entries));

	/* A symbol starts at most one range and ends at most one. Unused room is never touched. */
	KSYM_TRY_ALLOC(ksym_vec_reserve(&table->ranges.slots, 2 * count + 1));
	ksym_pages_touch(table->ranges.slots.at, count * sizeof(struct ksym_addr_index_slot));
	if (list)
		sweep_shifted(&sweep, list, delta);
	else
		sweep_entries(&sweep, &table->entries);
	advance(&sweep, UINT64_MAX);
	add_gap(&sweep, UINT64_MAX);
	ksym_vec_free(&sweep.open);

	KSYM_TRY_ALLOC(!sweep.failed);
	KSYM_TRY(ksym_addr_index_finish(&table->ranges));
	*out = KSYM_TAKE(table);
	return NULL;
}

struct ksym_error *ksym_symtab_build_from(struct ksym_symtab_builder *builder,
					  const struct ksym_entries *list, uint64_t delta,
					  struct ksym_symtab **out)
{
	struct ksym_error *err = build(builder, list, delta, out);

	empty_builder(builder);
	return err;
}

struct ksym_error *ksym_symtab_build(struct ksym_symtab_builder *builder, struct ksym_symtab **out)
{
	return ksym_symtab_build_from(builder, NULL, 0, out);
}
