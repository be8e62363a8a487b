// SPDX-License-Identifier: MIT
/* From symbols in any order to sorted entries, their extents, and their index. */
#include "base/buf.h"
#include "base/vec.h"
#include "symbols/alias.h"
#include "symbols/table_internal.h"

enum {
	TYPICAL_NAME_SIZE = 28,
	LARGEST_HINT = 1 << 20,
};

struct ksym_table_builder {
	KSYM_VEC(struct ksym_table_entry) entries;
	KSYM_VEC(uint64_t) limits;
	struct ksym_buf names;
};

struct ksym_table_builder *ksym_table_builder_new(size_t expected)
{
	KSYM_AUTO(ksym_table_builder_freep)
	struct ksym_table_builder *builder = calloc(1, sizeof(*builder));

	expected = KSYM_MIN(expected, (size_t)LARGEST_HINT);
	if (!builder || !ksym_vec_reserve(&builder->entries, expected) ||
	    !ksym_buf_reserve(&builder->names, expected * TYPICAL_NAME_SIZE))
		return NULL;
	return KSYM_TAKE(builder);
}

static void empty_builder(struct ksym_table_builder *builder)
{
	ksym_vec_free(&builder->entries);
	ksym_vec_free(&builder->limits);
	ksym_buf_free(&builder->names);
	*builder = (struct ksym_table_builder){ 0 };
}

void ksym_table_builder_free(struct ksym_table_builder *builder)
{
	if (builder)
		empty_builder(builder);
	free(builder);
}

struct ksym_error *ksym_table_add(struct ksym_table_builder *builder, const char *name,
				  size_t name_len, uint64_t start, uint64_t size,
				  unsigned int flags)
{
	struct ksym_buf *names = &builder->names;
	struct ksym_table_entry entry = { start, 0, (uint32_t)names->len,
					  flags & ~KSYM_SYMBOL_SIZED };

	if (unlikely(builder->entries.len >= KSYM_MAX_SYMBOLS))
		return ksym_error_coded(EFBIG, "more than the limit of %d symbols",
					KSYM_MAX_SYMBOLS);
	if (unlikely(name_len >= KSYM_MAX_NAME_BYTES - names->len))
		return ksym_error_coded(EFBIG, "symbol names take more than the limit of %d MiB",
					KSYM_MAX_NAME_BYTES >> 20);
	if ((flags & KSYM_SYMBOL_SIZED) && size) {
		entry.size = KSYM_MIN(size, UINT64_MAX - start);
		entry.flags = flags;
	}

	KSYM_TRY_ALLOC(ksym_buf_reserve(names, name_len + 1));
	KSYM_TRY_ALLOC(ksym_vec_push(&builder->entries, entry));
	memcpy(names->data + names->len, name, name_len);
	names->data[names->len + name_len] = '\0';
	names->len += name_len + 1;
	return NULL;
}

struct ksym_error *ksym_table_add_limit(struct ksym_table_builder *builder, uint64_t address)
{
	KSYM_TRY_ALLOC(ksym_vec_push(&builder->limits, address));
	return NULL;
}

/* A merge sort that moves only what is out of place. `spare` has room for half the entries. */
static void merge_sort(struct ksym_table_entry *entries, size_t count,
		       struct ksym_table_entry *spare)
{
	struct ksym_table_entry *right = entries + count / 2, *end = entries + count;
	struct ksym_table_entry *out = entries + 1, *left = spare, *left_end;

	while (out < end && out[-1].start <= out->start)
		out++;
	if (out >= end)
		return;
	if (out < right)
		merge_sort(entries, count / 2, spare);
	merge_sort(right, count - count / 2, spare);

	for (out = right; out > entries && out[-1].start > right->start;)
		out--;
	left_end = mempcpy(spare, out, (size_t)(right - out) * sizeof(*out));
	while (left < left_end && right < end)
		*out++ = right->start < left->start ? *right++ : *left++;
	memcpy(out, left, (size_t)(left_end - left) * sizeof(*out));
}

static struct ksym_error *sort_entries(struct ksym_table *table)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_table_entry *spare = malloc((table->count / 2 + 1) * sizeof(*spare));

	KSYM_TRY_ALLOC(spare);
	if (table->count > 1)
		merge_sort(table->entries, table->count, spare);
	return NULL;
}

static int compare_aliases(const void *a, const void *b, void *names)
{
	struct ksym_symbol first = ksym_table_entry_symbol(a, names);
	struct ksym_symbol second = ksym_table_entry_symbol(b, names);

	/* Data names no code, so any fixed order will do; a vmlinux has thousands at one address.
	 */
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
	struct ksym_table *table;
	size_t ranges;
	const uint64_t *limits;
	size_t limits_left;
	KSYM_VEC(uint32_t) open; /* entries that have started; the last names the code */
};

static uint64_t end_of(const struct sweep *sweep, uint32_t index)
{
	return sweep->table->entries[index].start + sweep->table->entries[index].size;
}

static void begin_range(struct sweep *sweep, uint64_t start, uint32_t entry)
{
	struct ksym_table *table = sweep->table;

	if (sweep->ranges && table->range_start[sweep->ranges - 1] == start)
		sweep->ranges--;
	table->range_start[sweep->ranges] = start;
	table->ranges[sweep->ranges++] = (struct ksym_finder_slot){ (uint32_t)start, entry };
}

/* Where a symbol ends, the one around it resumes. */
static void close_until(struct sweep *sweep, uint64_t address)
{
	while (sweep->open.len && end_of(sweep, *ksym_vec_last(&sweep->open)) <= address) {
		uint64_t end = end_of(sweep, *ksym_vec_last(&sweep->open));

		while (sweep->open.len && end_of(sweep, *ksym_vec_last(&sweep->open)) <= end)
			sweep->open.len--;
		begin_range(sweep, end,
			    sweep->open.len ? *ksym_vec_last(&sweep->open) : KSYM_TABLE_NO_ENTRY);
	}
}

/* The distance from a label to whatever ends it. `next` is the first entry above it. */
static uint64_t label_size(struct sweep *sweep, uint64_t start, size_t next)
{
	uint64_t end = UINT64_MAX;

	while (sweep->limits_left && *sweep->limits <= start) {
		sweep->limits++;
		sweep->limits_left--;
	}
	if (sweep->limits_left)
		end = *sweep->limits;
	else if (next == sweep->table->count && !sweep->open.len)
		return 0;

	if (next < sweep->table->count)
		end = KSYM_MIN(end, sweep->table->entries[next].start);
	if (sweep->open.len)
		end = KSYM_MIN(end, end_of(sweep, *ksym_vec_last(&sweep->open)));
	return end - start;
}

/* Takes the entries from `first` up to `next`, which share their address. */
static struct ksym_error *open_aliases(struct sweep *sweep, size_t first, size_t next)
{
	struct ksym_table_entry *entries = sweep->table->entries, *best = &entries[first];
	size_t depth = sweep->open.len;
	uint64_t size;

	if (next - first > 1)
		qsort_r(best, next - first, sizeof(*best), compare_aliases, sweep->table->names);
	size = best->flags & KSYM_SYMBOL_SIZED ? best->size : label_size(sweep, best->start, next);

	for (size_t i = next; i-- > first;) {
		struct ksym_table_entry *entry = &entries[i];

		if (!(entry->flags & KSYM_SYMBOL_SIZED))
			entry->size = size;
		/* An alias that is longer than the best one names the rest. */
		if (!(entry->flags & KSYM_SYMBOL_DATA) && entry->size &&
		    (entry == best || entry->size > size))
			KSYM_TRY_ALLOC(ksym_vec_push(&sweep->open, (uint32_t)i));
	}
	if (sweep->open.len > depth)
		begin_range(sweep, best->start, *ksym_vec_last(&sweep->open));
	return NULL;
}

static struct ksym_error *cut_ranges(struct sweep *sweep)
{
	const struct ksym_table *table = sweep->table;

	begin_range(sweep, 0, KSYM_TABLE_NO_ENTRY);
	for (size_t first = 0, next = 0; first < table->count; first = next) {
		uint64_t start = table->entries[first].start;

		while (next < table->count && table->entries[next].start == start)
			next++;
		close_until(sweep, start);
		KSYM_TRY(open_aliases(sweep, first, next));
	}
	close_until(sweep, UINT64_MAX);
	return NULL;
}

static void pack_ranges(struct ksym_table *table, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		uint32_t *value = &table->ranges[i].value;
		const struct ksym_table_entry *entry;

		if (*value == KSYM_TABLE_NO_ENTRY)
			continue;
		entry = &table->entries[*value];
		if (entry->start == table->range_start[i] &&
		    entry->size == table->range_start[i + 1] - entry->start &&
		    entry->size <= UINT32_MAX && !(entry->name >> KSYM_PACKED_NAME_BITS) &&
		    !(entry->flags >> KSYM_PACKED_FLAG_BITS))
			*value = KSYM_PACKED | entry->flags << KSYM_PACKED_NAME_BITS | entry->name;
	}
}

/* Each entry starts at most one range and ends at most one. Unused room is never touched. */
static struct ksym_error *allocate_ranges(struct ksym_table *table)
{
	size_t ranges = 2 * table->count + 1;

	table->range_start = malloc(ranges * sizeof(*table->range_start));
	table->ranges = malloc(ranges * sizeof(*table->ranges));
	KSYM_TRY_ALLOC(table->range_start && table->ranges);
	return NULL;
}

static struct ksym_error *build(struct ksym_table_builder *builder, struct ksym_table **out)
{
	KSYM_AUTO(ksym_table_freep) struct ksym_table *table = calloc(1, sizeof(*table));
	struct sweep sweep = { .table = table,
			       .limits = builder->limits.at,
			       .limits_left = builder->limits.len };
	struct ksym_error *err;

	KSYM_TRY_ALLOC(table);
	table->count = builder->entries.len;
	table->entries = KSYM_TAKE(builder->entries.at);
	table->names = KSYM_TAKE(builder->names.data);
	ksym_vec_sort(&builder->limits, compare_addresses);
	KSYM_TRY(sort_entries(table));
	KSYM_TRY(allocate_ranges(table));

	err = cut_ranges(&sweep);
	ksym_vec_free(&sweep.open);
	KSYM_TRY(err);
	pack_ranges(table, sweep.ranges);
	KSYM_TRY(ksym_finder_init(&table->finder, table->range_start, table->ranges, sweep.ranges));
	*out = KSYM_TAKE(table);
	return NULL;
}

struct ksym_error *ksym_table_build(struct ksym_table_builder *builder, struct ksym_table **out)
{
	struct ksym_error *err = build(builder, out);

	empty_builder(builder);
	return err;
}
