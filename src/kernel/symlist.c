// SPDX-License-Identifier: MIT
#include "kernel/symlist.h"

#include "base/hash.h"

struct ksym_symlist *ksym_symlist_new(enum ksym_symlist_kind kind, const char *name)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = calloc(1, sizeof(*symlist));

	if (!symlist)
		return NULL;
	symlist->kind = kind;
	symlist->name = strdup(name);
	return symlist->name ? KSYM_TAKE(symlist) : NULL;
}

void ksym_symlist_free(struct ksym_symlist *symlist)
{
	if (!symlist)
		return;
	ksym_vec_free(&symlist->symbols);
	ksym_vec_free(&symlist->sections);
	ksym_vec_free(&symlist->per_cpu);
	ksym_vec_free(&symlist->bases);
	ksym_buf_free(&symlist->names);
	free(symlist->name);
	free(symlist->source);
	free(symlist);
}

/* An index into `text_markers`, or -1. */
static inline int text_marker_of(const char *name)
{
	static const char *const names[KSYM_TEXT_MARKERS] = {
		"_text", "_stext", "_etext", "_edata", "_sinittext", "_einittext",
	};

	if (name[0] != '_' || name[1] == '_')
		return -1;
	for (int i = 0; i < KSYM_TEXT_MARKERS; i++)
		if (ksym_streq(name, names[i]))
			return i;
	return -1;
}

void ksym_symlist_note_text_marker(struct ksym_symlist *symlist, const char *name, uint64_t address)
{
	int index = text_marker_of(name);

	if (index >= 0 && (!symlist->text_markers[index] || address < symlist->text_markers[index]))
		symlist->text_markers[index] = address;
}

struct ksym_error *ksym_symlist_add(struct ksym_symlist *symlist, struct ksym_entries *list,
				    const char *name, size_t name_len, struct ksym_entry entry)
{
	struct ksym_buf *names = &symlist->names;
	char *copy;

	if (list->len >= KSYM_MAX_SYMBOLS || names->len + name_len >= KSYM_MAX_ENTRY_NAMES)
		return ksym_error_coded(
			EFBIG, "%s has more than %d symbols, or %d MiB of their names",
			symlist->name, KSYM_MAX_SYMBOLS, KSYM_MAX_ENTRY_NAMES >> 20);

	entry.name = (uint32_t)names->len;
	KSYM_TRY_ALLOC(ksym_buf_reserve(names, name_len + 1) && ksym_vec_push(list, entry));
	copy = memcpy(names->data + names->len, name, name_len);
	copy[name_len] = '\0';
	names->len += name_len + 1;
	if (name_len <= strlen("_sinittext") && list == &symlist->symbols)
		ksym_symlist_note_text_marker(symlist, copy, entry.address);
	return NULL;
}

struct ksym_error *ksym_symlist_copy_symbols(struct ksym_symlist *symlist,
					     const struct ksym_symlist *from)
{
	symlist->base = from->base;
	symlist->size = from->size;
	ksym_vec_for_each(symbol, &from->symbols) {
		const char *name = ksym_symlist_name(from, symbol);

		KSYM_TRY(ksym_symlist_add(symlist, &symlist->symbols, name, strlen(name), *symbol));
	}
	ksym_vec_for_each(symbol, &from->per_cpu) {
		const char *name = ksym_symlist_name(from, symbol);

		KSYM_TRY(ksym_symlist_add(symlist, &symlist->per_cpu, name, strlen(name), *symbol));
	}
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct ksym_entry *a = left, *b = right;

	return KSYM_COMPARE(a->address, b->address) ?: (int)a->name - (int)b->name;
}

static void sort_entries(struct ksym_entries *list)
{
	/* The core kernel's list comes sorted, and is long. */
	for (size_t i = 1; i < list->len; i++) {
		if (list->at[i - 1].address > list->at[i].address) {
			ksym_vec_sort(list, compare_entries);
			return;
		}
	}
}

void ksym_symlist_sort(struct ksym_symlist *symlist)
{
	sort_entries(&symlist->symbols);
	sort_entries(&symlist->sections);
	sort_entries(&symlist->per_cpu);
	sort_entries(&symlist->bases);
}

uint64_t ksym_symlist_hash(const struct ksym_symlist *symlist)
{
	uint64_t hash = ksym_hash_mix(ksym_hash_string(symlist->name), symlist->base);

	hash = ksym_hash_bytes(symlist->build_id.bytes, sizeof(symlist->build_id.bytes), hash);
	hash = ksym_hash_bytes(symlist->names.data, symlist->names.len, hash + symlist->size);
	ksym_vec_for_each(symbol, &symlist->symbols)
		hash = ksym_hash_mix(hash, symbol->address + symbol->size);
	ksym_vec_for_each(section, &symlist->sections)
		hash = ksym_hash_mix(hash, section->address + section->size);
	return symlist->source ? ksym_hash_mix(hash, ksym_hash_string(symlist->source)) : hash;
}

static bool entries_equal(const struct ksym_entries *a, const struct ksym_entries *b)
{
	if (a->len != b->len)
		return false;
	for (size_t i = 0; i < a->len; i++)
		if (compare_entries(&a->at[i], &b->at[i]) || a->at[i].size != b->at[i].size ||
		    a->at[i].flags != b->at[i].flags)
			return false;
	return true;
}

bool ksym_symlist_equal(const struct ksym_symlist *a, const struct ksym_symlist *b)
{
	return a->kind == b->kind && a->base == b->base && a->size == b->size &&
	       a->trust == b->trust && a->reason == b->reason && ksym_streq(a->name, b->name) &&
	       ksym_streq(a->source ?: "", b->source ?: "") &&
	       !memcmp(&a->build_id, &b->build_id, sizeof(a->build_id)) &&
	       entries_equal(&a->symbols, &b->symbols) && entries_equal(&a->per_cpu, &b->per_cpu) &&
	       entries_equal(&a->sections, &b->sections) && a->names.len == b->names.len &&
	       (!a->names.len || !memcmp(a->names.data, b->names.data, a->names.len));
}

uint64_t ksym_symlist_find(const struct ksym_symlist *symlist, const struct ksym_entries *list,
			   const char *name)
{
	if (list == &symlist->symbols && text_marker_of(name) >= 0)
		return symlist->text_markers[text_marker_of(name)];

	ksym_vec_for_each(entry, list) {
		const char *candidate = ksym_symlist_name(symlist, entry);

		if (candidate[0] == name[0] && ksym_streq(candidate, name))
			return entry->address;
	}
	return 0;
}

uint64_t ksym_symlist_text_start(const struct ksym_symlist *core)
{
	return ksym_symlist_find(core, &core->symbols, "_stext")
		       ?: ksym_symlist_find(core, &core->symbols, "_text");
}

uint64_t ksym_symlist_first_code(const struct ksym_symlist *symlist, uint64_t start, uint64_t end)
{
	const struct ksym_entries *list = symlist ? &symlist->symbols : &(struct ksym_entries){ 0 };

	for (size_t i = ksym_entries_from(list, start); i < list->len && list->at[i].address < end;
	     i++)
		if (ksym_entry_is_code(&list->at[i]))
			return list->at[i].address;
	return 0;
}

uint64_t ksym_symlist_last_code(const struct ksym_symlist *symlist, uint64_t start, uint64_t end)
{
	const struct ksym_entries *list = symlist ? &symlist->symbols : &(struct ksym_entries){ 0 };

	for (size_t i = ksym_entries_from(list, end); i-- && list->at[i].address >= start;)
		if (ksym_entry_is_code(&list->at[i]))
			return list->at[i].address;
	return 0;
}

size_t ksym_module_suffix(const char *path)
{
	static const char *const suffixes[] = { ".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (ksym_ends_with(path, suffixes[i]))
			return strlen(suffixes[i]);
	return 0;
}

struct ksym_module_name ksym_module_name(const char *text)
{
	struct ksym_module_name name = { 0 };
	const char *start = ksym_basename(text);
	size_t len = strlen(start) - ksym_module_suffix(start);

	if (len >= 2 && start[0] == '[' && start[len - 1] == ']') {
		start++;
		len -= 2;
	}
	for (size_t i = 0; i < len && i < sizeof(name.text) - 1; i++)
		name.text[i] = (char)(start[i] == '-' ? '_' : start[i]);
	return name;
}
