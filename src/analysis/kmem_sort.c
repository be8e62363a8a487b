// SPDX-License-Identifier: MIT
#include "analysis/kmem.h"

enum key {
	KEY_ADDRESS,
	KEY_CALL_SITE,
	KEY_BYTES,
	KEY_HITS,
	KEY_WASTE,
	KEY_PINGPONGS,
	KEY_ORDER,
	KEY_MOBILITY,
	KEY_GFP,
	KEY_COUNT,
};

/* A key without a name for an allocator does not apply to it. */
static const char *const key_names[KEY_COUNT][KSYM_KMEM_ALLOCATORS] = {
	[KEY_ADDRESS] = { "ptr", "page" },  [KEY_CALL_SITE] = { "callsite", "callsite" },
	[KEY_BYTES] = { "bytes", "bytes" }, [KEY_HITS] = { "hit", "hit" },
	[KEY_WASTE] = { "frag", NULL },	    [KEY_PINGPONGS] = { "pingpong", NULL },
	[KEY_ORDER] = { NULL, "order" },    [KEY_MOBILITY] = { NULL, "migtype" },
	[KEY_GFP] = { NULL, "gfp" },
};

struct keys {
	enum key at[KEY_COUNT];
	size_t len;
};

/* Gives KEY_COUNT if the first key of the list is not one of the allocator's. */
static enum key first_key(const char *list, enum ksym_kmem_allocator allocator)
{
	size_t len = strcspn(list, ",");
	enum key key = 0;

	for (; key < KEY_COUNT; key++) {
		const char *name = key_names[key][allocator];

		if (name && strlen(name) == len && strncmp(name, list, len) == 0)
			break;
	}
	return key;
}

static const char *rest_of(const char *list)
{
	const char *comma = strchr(list, ',');

	return comma ? comma + 1 : NULL;
}

struct ksym_error *ksym_kmem_check_keys(const char *keys,
					const bool allocators[KSYM_KMEM_ALLOCATORS])
{
	for (; keys; keys = rest_of(keys)) {
		bool is_known = false;

		for (size_t allocator = 0; allocator < KSYM_KMEM_ALLOCATORS; allocator++)
			is_known |=
				allocators[allocator] && first_key(keys, allocator) != KEY_COUNT;
		if (!is_known)
			return ksym_error_new(
				"--sort: '%.*s' is no key here; slab has ptr, callsite, bytes, hit, frag and pingpong, "
				"and page has page, callsite, bytes, hit, order, migtype and gfp",
				(int)strcspn(keys, ","), keys);
	}
	return NULL;
}

static struct keys parse_keys(const char *list, enum ksym_kmem_allocator allocator)
{
	bool is_used[KEY_COUNT + 1] = { [KEY_COUNT] = true };
	struct keys keys = { 0 };

	for (; list; list = rest_of(list)) {
		enum key key = first_key(list, allocator);

		if (!is_used[key])
			keys.at[keys.len++] = key;
		is_used[key] = true;
	}
	return keys;
}

static uint64_t value_of(const struct ksym_kmem_row *row, enum key key)
{
	switch (key) {
	case KEY_ADDRESS:
		return row->key.address;
	case KEY_CALL_SITE:
		return row->key.site ? row->key.site->address : 0;
	case KEY_BYTES:
		return row->allocated;
	case KEY_HITS:
		return row->hits;
	case KEY_PINGPONGS:
		return row->pingpongs;
	case KEY_ORDER:
		return row->key.order;
	case KEY_MOBILITY:
		return row->key.mobility;
	default:
		return row->key.gfp;
	}
}

static int compare_by(const struct ksym_kmem_row *a, const struct ksym_kmem_row *b, enum key key)
{
	if (key == KEY_WASTE)
		return KSYM_COMPARE(ksym_kmem_waste(a->requested, a->allocated),
				    ksym_kmem_waste(b->requested, b->allocated));
	return KSYM_COMPARE(value_of(a, key), value_of(b, key));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ksym_kmem_row *a = *(void *const *)left, *b = *(void *const *)right;
	const struct keys *keys = context;
	int order = 0;

	for (size_t i = 0; i < keys->len && !order; i++)
		order = compare_by(b, a, keys->at[i]);
	if (!order)
		order = compare_by(a, b, KEY_ADDRESS);
	if (!order)
		order = compare_by(a, b, KEY_CALL_SITE);
	return order ? order : KSYM_COMPARE(a->serial, b->serial);
}

void ksym_kmem_sort(struct ksym_kmem_table *table, enum ksym_kmem_allocator allocator,
		    const char *keys)
{
	struct keys parsed = parse_keys(keys, allocator);

	if (!parsed.len)
		parsed = parse_keys(allocator == KSYM_KMEM_SLAB ? "frag,hit,bytes" : "bytes,hit",
				    allocator);
	if (table->rows.len)
		qsort_r(table->rows.at, table->rows.len, sizeof(void *), compare_rows, &parsed);
}
