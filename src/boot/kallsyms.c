// SPDX-License-Identifier: MIT
#include "boot/kallsyms.h"

#include <ctype.h>

#include "base/pages.h"
#include "symtab/symtab.h"

enum {
	TOKENS = 256,
	NAMES_PER_MARKER = 256,
	MAX_NAME = 1024, /* twice KSYM_NAME_LEN */
	MAX_MARKER_STEP = NAMES_PER_MARKER * MAX_NAME,
	MIN_MARKERS = 3,
	MAX_COUNT = 1 << 22,
	ORDER_ENTRY_SIZE = 3,
	WIDE_ALIGNMENT_32 = 1 << 4,
	WIDE_ALIGNMENT_64 = 1 << 8,
	MAX_PADDING = WIDE_ALIGNMENT_64 - 1,
	/* Places that look like a part of the table and are checked in full. Kernels have one. */
	MAX_CANDIDATES = 32,
	/* Tokens are copied in blocks of this size, which nearly all of them fit. */
	TOKEN_BLOCK = 16,
};

struct finder {
	struct ksym_linked_kallsyms *table;
	struct ksym_bytes bytes;
	unsigned int candidates;

	struct {
		const uint8_t *text;
		size_t len;
	} tokens[TOKENS];
	uint8_t characters[TOKENS + TOKEN_BLOCK]; /* the tokens of an uncompressed table */
	size_t tokens_at, markers_at, marker_size, count;
};

static uint64_t load(const struct finder *finder, size_t at, size_t size)
{
	return ksym_linked_load(finder->table, finder->bytes, at, size);
}

/* The token index holds each token's offset, so the two confirm each other. */
static bool read_token_index(struct finder *finder, size_t index_at, size_t digits_at)
{
	size_t start = digits_at - load(finder, index_at + 2 * '0', 2), at = start;

	if (start > digits_at || index_at + 2 * TOKENS > finder->bytes.size)
		return false;
	for (size_t i = 0; i < TOKENS; i++) {
		if (at >= index_at || load(finder, index_at + 2 * i, 2) != at - start)
			return false;
		finder->tokens[i].text = finder->bytes.data + at;
		finder->tokens[i].len =
			strnlen((const char *)finder->bytes.data + at, index_at - at);
		if (finder->tokens[i].len >= MAX_NAME)
			return false;
		at += finder->tokens[i].len + 1;
	}
	finder->tokens_at = start;
	finder->table->token_index_end = index_at + 2 * TOKENS;
	return true;
}

static bool read_tokens(struct finder *finder, size_t digits_at)
{
	struct ksym_cursor in = ksym_cursor_make(
		finder->bytes.data + digits_at,
		KSYM_MIN(finder->bytes.size - digits_at, (size_t)UINT16_MAX), false);

	for (size_t i = '0'; i < TOKENS; i++)
		ksym_cursor_string(&in);
	for (size_t padding = 0; padding <= MAX_PADDING && !in.failed; padding++) {
		for (int big_endian = 0; big_endian <= 1; big_endian++) {
			finder->table->big_endian = big_endian;
			if (read_token_index(finder, (size_t)(in.at - finder->bytes.data) + padding,
					     digits_at))
				return true;
		}
	}
	return false;
}

/* A name is its number of tokens as a ULEB128, and a byte for each. */
static struct ksym_cursor next_name(struct ksym_cursor *in)
{
	size_t len = ksym_cursor_u8(in);

	if (len & 0x80)
		len = (len & 0x7f) | (size_t)ksym_cursor_u8(in) << 7;
	in->failed |= !len;
	return ksym_cursor_split(in, len);
}

static uint64_t marker(const struct finder *finder, size_t index)
{
	return load(finder, finder->markers_at + index * finder->marker_size, finder->marker_size);
}

static struct ksym_cursor names_cursor(const struct finder *finder, size_t names_at)
{
	return ksym_cursor_make(finder->bytes.data + names_at, finder->markers_at - names_at,
				false);
}

/* Whether `count` names start here, meet every marker, and end where the markers start. */
static bool walk_names(struct finder *finder, size_t names_at, size_t count)
{
	struct ksym_cursor in = names_cursor(finder, names_at);
	size_t size = in.left;

	for (size_t i = 0; i < count && !in.failed; i++) {
		if (i % NAMES_PER_MARKER == 0 &&
		    marker(finder, i / NAMES_PER_MARKER) != size - in.left)
			return false;
		finder->candidates += i == NAMES_PER_MARKER;
		next_name(&in);
	}
	if (in.failed || in.left > MAX_PADDING)
		return false;
	while (in.left)
		if (ksym_cursor_u8(&in))
			return false;
	return true;
}

/* The count has 4 or 8 bytes, and may be followed by padding. */
static bool find_names(struct finder *finder)
{
	for (size_t at = finder->markers_at; at >= 8 && finder->candidates < MAX_CANDIDATES;
	     at -= 4) {
		size_t count = 0, back = 0;

		if (!finder->bytes.data[at])
			continue;
		while (!count && back <= MAX_PADDING)
			count = load(finder, at - (back += 4), 4);
		if (count > (MIN_MARKERS - 1) * NAMES_PER_MARKER && count <= MAX_COUNT &&
		    finder->markers_at - at - marker(finder, (count - 1) / NAMES_PER_MARKER) <=
			    MAX_MARKER_STEP &&
		    walk_names(finder, at, count)) {
			finder->table->names_at = at;
			if (back > sizeof(uint64_t))
				finder->table->alignment = back > WIDE_ALIGNMENT_32
								   ? WIDE_ALIGNMENT_64
								   : WIDE_ALIGNMENT_32;
			finder->count = count;
			return true;
		}
	}
	return false;
}

/* A marker is the offset of every 256th name. It has the size of a pointer before Linux 4.20. */
static bool starts_markers(const struct finder *finder)
{
	if (marker(finder, 0))
		return false;
	for (size_t i = 1; i < MIN_MARKERS; i++) {
		uint64_t step = marker(finder, i) - marker(finder, i - 1);

		if (step < 2 * NAMES_PER_MARKER || step > MAX_MARKER_STEP)
			return false;
	}
	return true;
}

static bool try_markers(struct finder *finder, size_t at)
{
	finder->markers_at = at;
	for (finder->marker_size = 4; finder->marker_size <= 8; finder->marker_size += 4)
		if (starts_markers(finder) && ++finder->candidates <= MAX_CANDIDATES &&
		    find_names(finder))
			return true;
	return false;
}

/* A character that occurs in a name is its own token, so the ten digits stand in a row. */
static bool try_compressed(struct finder *finder, size_t digits_at)
{
	size_t reach = (ORDER_ENTRY_SIZE + 1) * (size_t)MAX_COUNT;

	if (!read_tokens(finder, digits_at))
		return false;
	for (size_t back = 4;
	     back <= KSYM_MIN(finder->tokens_at, reach) && finder->candidates < MAX_CANDIDATES;
	     back += 4)
		if (try_markers(finder, finder->tokens_at - back))
			return true;
	return false;
}

/* From any name, the rest lead to a zero byte: padding, or the first marker. */
static bool try_uncompressed(struct finder *finder, size_t name_at)
{
	struct ksym_cursor in =
		ksym_cursor_make(finder->bytes.data + name_at, finder->bytes.size - name_at, false);
	size_t end, markers;

	if (++finder->candidates > MAX_CANDIDATES)
		return false;
	for (size_t i = 0; i < MAX_COUNT && in.left && *in.at; i++)
		next_name(&in);
	end = finder->bytes.size - in.left;

	for (size_t at = ksym_align_up(end, 4); at <= end + MAX_PADDING; at += 4) {
		for (int big_endian = 0; big_endian <= 1; big_endian++) {
			finder->table->big_endian = big_endian;
			if (!try_markers(finder, at))
				continue;
			for (size_t i = 0; i < TOKENS; i++) {
				finder->characters[i] = (uint8_t)i;
				finder->tokens[i].text = &finder->characters[i];
				finder->tokens[i].len = 1;
			}
			markers = (finder->count + NAMES_PER_MARKER - 1) / NAMES_PER_MARKER;
			finder->table->token_index_end = at + markers * finder->marker_size;
			return true;
		}
	}
	return false;
}

static bool try_matches(struct finder *finder, const char *wanted, size_t size,
			bool (*try)(struct finder *finder, size_t at))
{
	struct ksym_bytes bytes = finder->bytes;

	for (size_t at = 0, tried = 0; at < bytes.size && tried < 8 * MAX_CANDIDATES;
	     at++, tried++) {
		const uint8_t *hit = memmem(bytes.data + at, bytes.size - at, wanted, size);

		if (!hit)
			break;
		at = (size_t)(hit - bytes.data);
		if (try(finder, at))
			return true;
	}
	return false;
}

/* Writes the type and the name. Returns their length, or 0 if that is MAX_NAME or more. */
static size_t expand_name(const struct finder *finder, struct ksym_cursor name, char *out)
{
	size_t len = 0;

	for (size_t i = 0; i < name.left; i++) {
		const uint8_t *text = finder->tokens[name.at[i]].text;
		size_t token_len = finder->tokens[name.at[i]].len;

		if (len + token_len >= MAX_NAME)
			return 0;
		/* The token index follows the tokens, so a block never reads past the bytes. */
		if (likely(token_len <= TOKEN_BLOCK))
			memcpy(out + len, text, TOKEN_BLOCK);
		else
			memcpy(out + len, text, token_len);
		len += token_len;
	}
	out[len] = '\0';
	return len;
}

static struct ksym_error *expand_names(const struct finder *finder)
{
	struct ksym_linked_kallsyms *table = finder->table;
	struct ksym_cursor in = names_cursor(finder, table->names_at);
	struct ksym_buf *names = &table->names;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&table->symbols, finder->count) &&
		       ksym_buf_reserve(names, 3 * in.left));
	ksym_pages_touch(table->symbols.at, finder->count * sizeof(*table->symbols.at));
	ksym_pages_touch(names->data, 2 * in.left);
	ksym_buf_putc(names, '\0');
	for (size_t i = 0; i < finder->count; i++) {
		char *text;
		size_t len;

		KSYM_TRY_ALLOC(ksym_buf_reserve(names, MAX_NAME + TOKEN_BLOCK));
		text = names->data + names->len;
		len = expand_name(finder, next_name(&in), text);
		if (len < 2 || !isgraph((unsigned char)*text))
			return ksym_error_new("its kallsyms table is damaged at symbol %zu", i);
		if (names->len > KSYM_MAX_NAME_BYTES)
			return ksym_error_coded(EFBIG,
						"symbol names take more than the limit of %d MiB",
						KSYM_MAX_NAME_BYTES >> 20);
		table->symbols.at[table->symbols.len++] =
			(struct ksym_linked_symbol){ .name = names->len + 1, .type = *text };
		names->len += len + 1;
	}
	return NULL;
}

struct ksym_error *ksym_linked_kallsyms_find(struct ksym_bytes bytes,
					     struct ksym_linked_kallsyms *out)
{
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
				       '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };
	static const char stext[] = "\7T_stext";
	struct finder finder = { out, bytes };

	*out = (struct ksym_linked_kallsyms){ 0 };
	if (try_matches(&finder, digits, sizeof(digits), try_compressed) ||
	    try_matches(&finder, stext, strlen(stext), try_uncompressed))
		return expand_names(&finder);
	if (finder.tokens_at)
		return ksym_error_new("its kallsyms table is damaged, or has an unknown layout");
	return ksym_error_coded(ENOENT, "it has no kallsyms table");
}

static bool is_sorted(const struct ksym_linked_kallsyms *table, size_t word_size)
{
	const struct ksym_linked_symbol *symbols = table->symbols.at;
	size_t last = table->symbols.len - 1;

	for (size_t i = 0; i < last; i++)
		if (symbols[i].address > symbols[i + 1].address)
			return false;
	return symbols[0].address < symbols[last].address &&
	       (word_size == 8 || symbols[last].address <= UINT32_MAX);
}

static bool read_absolute(struct ksym_linked_kallsyms *table, struct ksym_bytes bytes, size_t at,
			  size_t word_size)
{
	table->origin = KSYM_LINKED_ABSOLUTE;
	for (size_t i = 0; i < table->symbols.len; i++)
		table->symbols.at[i].address =
			ksym_linked_load(table, bytes, at + i * word_size, word_size);
	return at <= bytes.size && is_sorted(table, word_size);
}

static bool read_pc_relative(struct ksym_linked_kallsyms *table, struct ksym_bytes bytes, size_t at)
{
	table->origin = KSYM_LINKED_FROM_BYTES;
	for (size_t i = 0; i < table->symbols.len; i++, at += 4)
		table->symbols.at[i].address =
			(uint64_t)at + (int32_t)ksym_linked_load(table, bytes, at, 4);
	return is_sorted(table, 8) && table->symbols.at[0].address < bytes.size;
}

/*
 * With CONFIG_KALLSYMS_ABSOLUTE_PERCPU (x86-64 before 6.15), an offset that is not negative is the
 * value of a per-CPU symbol, and the others count down from -1.
 */
static bool read_base_relative(struct ksym_linked_kallsyms *table, struct ksym_bytes bytes,
			       size_t base_at, size_t word_size)
{
	size_t count = table->symbols.len;
	size_t at = base_at - ksym_align_up(4 * count, table->alignment ?: word_size);
	uint64_t base = ksym_linked_load(table, bytes, base_at, word_size);
	bool absolute_percpu = word_size == 8 && base &&
			       (int32_t)ksym_linked_load(table, bytes, at + 4 * (count - 1), 4) < 0;

	table->base_at = base_at;
	table->origin = base ? KSYM_LINKED_ABSOLUTE : KSYM_LINKED_FROM_BASE;
	for (size_t i = 0; i < count; i++) {
		uint32_t offset = ksym_linked_load(table, bytes, at + 4 * i, 4);
		uint64_t *address = &table->symbols.at[i].address;

		if (!absolute_percpu)
			*address = base + offset;
		else
			*address = (int32_t)offset < 0 ? base + ~offset : offset;
	}
	return at < base_at && base_at < bytes.size && is_sorted(table, word_size);
}

/* The order by name holds each symbol's index once, as three big-endian bytes. */
static bool is_order_by_name(struct ksym_bytes bytes, size_t at, uint64_t count)
{
	uint64_t sum = 0;

	if (at > bytes.size || ORDER_ENTRY_SIZE * count > bytes.size - at)
		return false;
	for (const uint8_t *entry = bytes.data + at, *end = entry + ORDER_ENTRY_SIZE * count;
	     entry < end; entry += ORDER_ENTRY_SIZE)
		sum += entry[0] << 16 | entry[1] << 8 | entry[2];
	return sum == count * (count - 1) / 2;
}

bool ksym_linked_kallsyms_read_addresses(struct ksym_linked_kallsyms *table,
					 struct ksym_bytes bytes, size_t word_size)
{
	size_t count = table->symbols.len, offsets_at = table->token_index_end;
	size_t base_at = ksym_align_up(offsets_at, word_size) + ksym_align_up(4 * count, word_size);
	size_t alignment = table->alignment ?: word_size, count_at = table->names_at - alignment;

	if (is_order_by_name(bytes, base_at + word_size, count))
		return read_base_relative(table, bytes, base_at, word_size);
	/* A 32-bit kernel that cannot be relocated has whole addresses, above those of the image.
	 */
	if (is_order_by_name(bytes, offsets_at + 4 * count, count))
		return read_pc_relative(table, bytes, offsets_at) ||
		       (word_size == 4 && read_absolute(table, bytes, offsets_at, 4));
	return read_base_relative(table, bytes, count_at - alignment, word_size) ||
	       read_absolute(table, bytes, count_at - ksym_align_up(count * word_size, alignment),
			     word_size);
}

void ksym_linked_kallsyms_relocate(struct ksym_linked_kallsyms *table, uint64_t origin)
{
	ksym_vec_for_each(symbol, &table->symbols)
		symbol->address += origin;
	table->origin = KSYM_LINKED_ABSOLUTE;
}

void ksym_linked_kallsyms_free(struct ksym_linked_kallsyms *table)
{
	ksym_vec_free(&table->symbols);
	ksym_buf_free(&table->names);
}
