// SPDX-License-Identifier: MIT
#include "symbols/kallsyms.h"

#include <elf.h>

#include "base/cursor.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum {
	/* Real lines average about 42 bytes. */
	SHORT_LINE = 32,
};

struct owner {
	uint32_t index, len;
	char name[];
};

struct parser {
	struct ksym_kallsyms *list;
	struct ksym_list_check check;
	struct ksym_index owners;
	const struct owner *last_owner;
	bool ends_unfinished; /* the last entry has no line end */
};

static bool is_type(char c)
{
	return (unsigned int)((c | 0x20) - 'a') < 26 || c == '?';
}

static bool is_owner(const struct owner *owner, const char *name, size_t len)
{
	return owner->len == len && !memcmp(owner->name, name, len);
}

/* Gives NULL when memory is short. */
static const struct owner *intern_owner(struct parser *parser, const char *name, size_t len)
{
	uint64_t hash = ksym_hash_bytes(name, len, 0);
	struct ksym_kallsyms *list = parser->list;
	struct owner *owner;

	ksym_index_for_each(owner, &parser->owners, hash) {
		if (is_owner(owner, name, len))
			return owner;
	}

	owner = ksym_arena_alloc(&list->arena, sizeof(*owner) + len + 1);
	if (!owner)
		return NULL;
	owner->index = (uint32_t)list->owners.len;
	owner->len = (uint32_t)len;
	memcpy(owner->name, name, len);
	if (!ksym_vec_push(&list->owners, owner->name) ||
	    !ksym_index_add(&parser->owners, hash, owner))
		return NULL;
	return owner;
}

/* Eight lower-case hexadecimal digits at once. */
static inline bool load_hex32(const char *text, uint64_t *value)
{
	uint64_t chars = ksym_load_u64(text, !KSYM_HOST_BIG_ENDIAN);
	uint64_t digits = (chars & EACH_BYTE(0x0f)) + 9 * ((chars >> 6) & EACH_BYTE(1));
	uint64_t letters = ((digits + EACH_BYTE(6)) >> 4) & EACH_BYTE(1);

	/* They were digits if printing them gives the same characters. */
	if ((digits & EACH_BYTE(0xf0)) ||
	    digits + EACH_BYTE('0') + letters * ('a' - '0' - 10) != chars)
		return false;

	digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
	*value = (uint32_t)(digits | digits >> 16);
	return true;
}

/* The first blank or control character, or NULL if there is none well before `end`. */
static inline const char *find_word_end(const char *at, const char *end)
{
	for (; end - at >= 8; at += 8) {
		uint64_t chars = ksym_load_u64(at, KSYM_HOST_BIG_ENDIAN);
		uint64_t found = (chars - EACH_BYTE('!')) & ~chars & EACH_BYTE(0x80);

		if (found)
			return at + __builtin_ctzll(found) / 8;
	}
	return NULL;
}

/*
 * Nearly every line is exactly as the kernel prints it, and has the owner of the line before.
 * Returns the start of the next line, or NULL to leave this one to parse_line().
 */
static inline const char *parse_plain_line(const char *at, const char *end,
					   const struct owner *owner,
					   struct ksym_kallsyms_entry *entry)
{
	uint64_t low;

	if (end - at < SHORT_LINE || !load_hex32(at, &entry->address))
		return NULL;
	at += 8;
	if (load_hex32(at, &low)) {
		entry->address = entry->address << 32 | low;
		at += 8;
	}
	if (at[0] != ' ' || !is_type(at[1]) || at[2] != ' ' || at[3] == '[')
		return NULL;
	entry->type = at[1];
	entry->name = at + 3;

	at = find_word_end(entry->name, end);
	if (!at || at == entry->name || at - entry->name > KSYM_KALLSYMS_MAX_NAME)
		return NULL;
	entry->name_len = (uint16_t)(at - entry->name);
	entry->owner = KSYM_KALLSYMS_CORE;
	if (*at == '\n')
		return at + 1;

	if (!owner || (size_t)(end - at) < owner->len + 4 || memcmp(at, "\t[", 2) != 0 ||
	    !is_owner(owner, at + 2, owner->len) || memcmp(at + 2 + owner->len, "]\n", 2) != 0)
		return NULL;
	entry->owner = owner->index;
	return at + owner->len + 4;
}

/* Takes plain lines for as long as they come and there is room. */
static void take_plain_lines(struct parser *parser)
{
	struct ksym_kallsyms *list = parser->list;
	const char *at = list->text.at, *end = list->text.end, *next;
	struct ksym_kallsyms_entry *entries = list->entries.at;
	size_t count = list->entries.len, room = list->entries.cap;
	uint64_t any_address = 0;

	while (count < room &&
	       (next = parse_plain_line(at, end, parser->last_owner, &entries[count]))) {
		any_address |= entries[count++].address;
		at = next;
	}

	list->text.at = at;
	list->text.line_number += count - list->entries.len;
	list->entries.len = parser->check.items = count;
	parser->check.any_address |= any_address;
}

/* `owner` gets the text between the brackets, or stays empty. */
static bool parse_line(struct ksym_text_line line, struct ksym_kallsyms_entry *entry,
		       struct ksym_text_line *owner)
{
	struct ksym_text_line address, type, name;

	if (memchr(line.start, '\0', ksym_text_length(&line)) ||
	    !ksym_text_take_word(&line, &address) ||
	    !ksym_text_address(&address, &entry->address) || !ksym_text_take_word(&line, &type) ||
	    ksym_text_length(&type) != 1 || !is_type(*type.start) ||
	    !ksym_text_take_word(&line, &name) || *name.start == '[' ||
	    ksym_text_length(&name) > KSYM_KALLSYMS_MAX_NAME)
		return false;
	entry->type = *type.start;
	entry->name = name.start;
	entry->name_len = (uint16_t)ksym_text_length(&name);

	if (!ksym_text_take_word(&line, owner))
		return true;
	if (line.start != line.end || ksym_text_length(owner) < 3 || *owner->start != '[' ||
	    owner->end[-1] != ']' || ksym_text_length(owner) > KSYM_KALLSYMS_MAX_NAME)
		return false;
	owner->start++;
	owner->end--;
	return true;
}

static void note_other_line(struct parser *parser, struct ksym_text_line line)
{
	struct ksym_text_line rest = line, first;
	uint64_t value;

	ksym_text_take_word(&rest, &first);
	/* nm lists undefined symbols without an address. */
	if (ksym_text_length(&first) == 1 && strchr("Uvw", *first.start) && rest.start != rest.end)
		return;
	if (line.unfinished && parser->check.items && ksym_text_hex(&first, &value))
		parser->check.cut_line = parser->list->text.line_number;
	ksym_list_note_other(&parser->check, &parser->list->text, &line);
}

static struct ksym_error *take_line(struct parser *parser, struct ksym_text_line line)
{
	struct ksym_kallsyms_entry entry = { .owner = KSYM_KALLSYMS_CORE };
	struct ksym_text_line owner = { 0 };

	if (!parse_line(line, &entry, &owner)) {
		note_other_line(parser, line);
		return NULL;
	}
	if (owner.start != owner.end) {
		parser->last_owner = intern_owner(parser, owner.start, ksym_text_length(&owner));
		KSYM_TRY_ALLOC(parser->last_owner);
		entry.owner = parser->last_owner->index;
	}

	KSYM_TRY_ALLOC(ksym_vec_push(&parser->list->entries, entry));
	parser->check.items++;
	parser->check.any_address |= entry.address;
	parser->ends_unfinished = line.unfinished;
	return NULL;
}

static bool lacks_etext(const struct ksym_kallsyms *list)
{
	bool has_stext = false;

	ksym_vec_for_each(entry, &list->entries) {
		if (entry->name_len != strlen("_etext") || entry->owner != KSYM_KALLSYMS_CORE)
			continue;
		if (ksym_kallsyms_is_named(entry, "_etext"))
			return false;
		has_stext |= ksym_kallsyms_is_named(entry, "_stext");
	}
	return has_stext;
}

/*
 * A last line without its end may be whole, as editors save it, or may stop inside the name. It
 * stops there if the core kernel is incomplete, or if it alone among the modules has no owner.
 */
static bool last_name_is_cut(const struct ksym_kallsyms *list)
{
	size_t index = list->entries.len - 1;

	if (list->entries.at[index].owner != KSYM_KALLSYMS_CORE)
		return false;
	if (list->owners.len == 1)
		return list->lacks_etext;

	while (index && list->entries.at[index - 1].owner != KSYM_KALLSYMS_CORE)
		index--;
	while (index && list->entries.at[index - 1].owner == KSYM_KALLSYMS_CORE)
		index--;
	return index == 0 && list->entries.at[0].owner == KSYM_KALLSYMS_CORE;
}

static struct ksym_error *parse_all(struct parser *parser, const char *name)
{
	struct ksym_kallsyms *list = parser->list;
	struct ksym_text_line line;

	KSYM_TRY_ALLOC(ksym_vec_push(&list->owners, ""));
	while (list->text.at != list->text.end) {
		/* The first entry shows that this is a list, so that room for all is not wasted. */
		if (list->entries.len == 1)
			KSYM_TRY_ALLOC(ksym_vec_reserve(&list->entries,
							(size_t)(list->text.end - list->text.at) /
								SHORT_LINE));
		take_plain_lines(parser);
		if (ksym_text_next_line(&list->text, &line))
			KSYM_TRY(take_line(parser, line));
	}

	list->lacks_etext = lacks_etext(list);
	if (parser->ends_unfinished && last_name_is_cut(list))
		parser->check.cut_line = list->text.line_number;
	return ksym_list_judge(&parser->check, name, "symbol list", "ADDRESS TYPE NAME [MODULE]");
}

struct ksym_error *ksym_kallsyms_parse(const void *bytes, size_t size, const char *name,
				       struct ksym_kallsyms *out)
{
	struct parser parser = { .list = out };
	struct ksym_error *err;

	*out = (struct ksym_kallsyms){ 0 };
	if (size >= SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG))
		return ksym_error_coded(KSYM_LIST_FOREIGN, "%s: is an ELF file, not a symbol list",
					name);
	KSYM_TRY(ksym_text_open(&out->text, bytes, size));

	err = parse_all(&parser, name);
	ksym_index_free(&parser.owners);
	if (err)
		ksym_kallsyms_free(out);
	return err;
}

void ksym_kallsyms_free(struct ksym_kallsyms *kallsyms)
{
	ksym_vec_free(&kallsyms->entries);
	ksym_vec_free(&kallsyms->owners);
	ksym_text_free(&kallsyms->text);
	ksym_arena_free(&kallsyms->arena);
	*kallsyms = (struct ksym_kallsyms){ 0 };
}

const struct ksym_kallsyms_entry *ksym_kallsyms_find(const struct ksym_kallsyms *kallsyms,
						     const char *name)
{
	const struct ksym_kallsyms_entry *lowest = NULL;
	size_t len = strlen(name);

	ksym_vec_for_each(entry, &kallsyms->entries) {
		if (entry->name_len == len && entry->owner == KSYM_KALLSYMS_CORE &&
		    !memcmp(entry->name, name, len) &&
		    (!lowest || entry->address < lowest->address))
			lowest = entry;
	}
	return lowest;
}
