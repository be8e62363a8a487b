// SPDX-License-Identifier: MIT
#include "boot/raw.h"

enum {
	IMAGE_ALIGNMENT = 4096,
	MAX_HEAD_SIZE = 16 << 20, /* between the image's start and its first symbol */
	MAX_SEARCHES = 64,
	MAX_MATCHES = 8, /* of a string or a symbol; kernels have one or two */
	WORDS_PER_RELA = 3,
	MIN_BTF_HEADER_SIZE = 24,
	MAX_BTF_HEADER_SIZE = 64,
	MAX_BTF_LAYOUT_SIZE = 4096, /* between the types and the strings */
};

struct raw {
	struct ksym_elf *elf;
	struct ksym_linked_kallsyms *table;
	struct ksym_bytes bytes;
	size_t word_size;
	uint64_t start;	       /* the address of the first byte */
	bool has_odd_pointers; /* to functions */
	unsigned int searches; /* for a relocation */
};

static uint64_t load(const struct raw *raw, size_t at, size_t size)
{
	return ksym_linked_load(raw->table, raw->bytes, at, size);
}

/* The offset of the next match from `from` on, or the size of the bytes. */
static size_t find_bytes(struct ksym_bytes bytes, size_t from, const void *wanted, size_t size)
{
	const uint8_t *hit = from < bytes.size
				     ? memmem(bytes.data + from, bytes.size - from, wanted, size)
				     : NULL;

	return hit ? (size_t)(hit - bytes.data) : bytes.size;
}

/* Whether a relocation gives the word at `address` this value. */
static bool has_relocation(struct raw *raw, uint64_t address, uint64_t addend)
{
	size_t word = raw->word_size;

	if (raw->searches++ >= MAX_SEARCHES)
		return false;
	for (size_t at = 0; at < raw->bytes.size; at += word)
		if (load(raw, at, word) == address && load(raw, at + 2 * word, word) == addend)
			return true;
	return false;
}

/* Whether a pointer to `function` holds this value, if the image starts at `start`. */
static bool points_to(struct raw *raw, uint64_t value, uint64_t function, uint64_t start,
		      uint64_t *origin)
{
	/* Bit 0 selects Thumb or microMIPS. */
	raw->has_odd_pointers = value & 1;
	*origin = (value & ~UINT64_C(1)) - (function & ~UINT64_C(1));
	switch (raw->table->origin) {
	case KSYM_LINKED_ABSOLUTE:
		return !*origin;
	case KSYM_LINKED_FROM_BYTES:
		return *origin == start;
	default:
		/* s390 relocates the base by a symbol, which leaves only its alignment to check. */
		return *origin - start < MAX_HEAD_SIZE &&
		       (*origin % IMAGE_ALIGNMENT == 0 ||
			has_relocation(raw, start + raw->table->base_at, *origin));
	}
}

/*
 * Looks for the two pointers: side by side, or as the addends of two relocations in a row, where
 * the linker has left the pointers themselves zero.
 */
static bool find_pointers(struct raw *raw, size_t string_at, uint64_t function)
{
	size_t word = raw->word_size;

	for (size_t at = 0; at < raw->bytes.size; at += word) {
		uint64_t start = load(raw, at, word) - string_at, origin;
		bool is_rela;

		if (likely(start % IMAGE_ALIGNMENT))
			continue;
		is_rela = load(raw, at - 2 * word, word) + word == load(raw, at + word, word);
		if (!is_rela && raw->table->origin == KSYM_LINKED_FROM_BASE)
			continue;
		if (points_to(raw, load(raw, at + (is_rela ? WORDS_PER_RELA : 1) * word, word),
			      function, start, &origin)) {
			ksym_linked_kallsyms_relocate(raw->table, origin);
			raw->start = start;
			return true;
		}
	}
	return false;
}

/*
 * Every kernel has __setup("rdinit=", rdinit_setup), which is a pointer to that string followed by
 * one to that function. The first tells the image's address. The second proves that names and
 * addresses were paired rightly, and with the right word size.
 */
static bool find_start(struct raw *raw)
{
	static const char string[] = "rdinit=", function[] = "rdinit_setup";
	size_t tried = 0;

	ksym_vec_for_each(symbol, &raw->table->symbols) {
		const char *name = ksym_linked_name(raw->table, symbol);

		/* LTO and CFI append to the name. */
		if (*name != *function || !ksym_starts_with(name, function) ||
		    !strchr(".$", name[strlen(function)]))
			continue;
		for (size_t at = 0; tried++ < MAX_MATCHES; at++) {
			at = find_bytes(raw->bytes, at, string, sizeof(string));
			if (at == raw->bytes.size)
				break;
			if (find_pointers(raw, at, symbol->address))
				return true;
		}
	}
	return false;
}

static struct ksym_error *add_section(const struct raw *raw, const char *name, uint64_t flags,
				      uint64_t start, uint64_t end)
{
	uint64_t offset = start - raw->start;
	bool in_file = offset <= raw->bytes.size && end - start <= raw->bytes.size - offset;
	struct ksym_elf_section section = { .name = name,
					    .type = in_file ? SHT_PROGBITS : SHT_NOBITS,
					    .flags = flags,
					    .address = start,
					    .offset = in_file ? offset : 0,
					    .size = end - start };

	if (start < end)
		KSYM_TRY_ALLOC(ksym_vec_push(&raw->elf->sections, section));
	return NULL;
}

static uint64_t address_of(const struct ksym_linked_kallsyms *table, const char *name)
{
	ksym_vec_for_each(symbol, &table->symbols)
		if (*ksym_linked_name(table, symbol) == *name &&
		    ksym_streq(ksym_linked_name(table, symbol), name))
			return symbol->address;
	return 0;
}

/*
 * Code outside the marked text, such as the head or the exit text, is in the table only with
 * CONFIG_KALLSYMS_ALL. Each run of it ends at its last symbol, whose size nothing tells.
 */
static struct ksym_error *add_unmarked_code(const struct raw *raw)
{
	size_t marked = raw->elf->sections.len;
	uint64_t first = 0, last = 0;

	ksym_vec_for_each(symbol, &raw->table->symbols) {
		bool is_code = (symbol->type | 0x20) == 't';

		for (size_t i = 0; i < marked; i++) {
			const struct ksym_elf_section *section = &raw->elf->sections.at[i];

			is_code &= !section->size ||
				   symbol->address - section->address > section->size;
		}
		if (is_code && raw->elf->sections.len < SHN_LORESERVE / 2) {
			first = first ?: symbol->address;
			last = symbol->address;
		} else if (first) {
			KSYM_TRY(add_section(raw, "", SHF_ALLOC | SHF_EXECINSTR, first, last));
			first = 0;
		}
	}
	return first ? add_section(raw, "", SHF_ALLOC | SHF_EXECINSTR, first, last) : NULL;
}

/* The size of the BTF that starts here, or 0. Its types come first, and its strings last. */
static uint64_t btf_size(struct ksym_cursor in)
{
	size_t room = in.left;
	uint64_t header, types_at, types, strings_at, strings;

	ksym_cursor_u32(&in);
	header = ksym_cursor_u32(&in);
	types_at = ksym_cursor_u32(&in);
	types = ksym_cursor_u32(&in);
	strings_at = ksym_cursor_u32(&in);
	strings = ksym_cursor_u32(&in);
	if (in.failed || header < MIN_BTF_HEADER_SIZE || header > MAX_BTF_HEADER_SIZE || types_at ||
	    strings_at - types > MAX_BTF_LAYOUT_SIZE || header + strings_at + strings > room)
		return 0;
	return header + strings_at + strings;
}

/* The largest after the table: built-in BPF programs have small ones. */
struct ksym_bytes ksym_raw_kernel_btf(const struct ksym_linked_kallsyms *table,
				      struct ksym_bytes bytes)
{
	static const uint8_t magics[2][4] = { { 0x9f, 0xeb, 1 }, { 0xeb, 0x9f, 1 } };
	struct ksym_bytes best = { bytes.data, 0 };

	for (size_t at = table->token_index_end;; at++) {
		uint64_t size;

		at = find_bytes(bytes, at, magics[table->big_endian], sizeof(*magics));
		if (at == bytes.size)
			return best;
		size = btf_size(ksym_cursor_make(bytes.data + at, bytes.size - at,
						 table->big_endian != KSYM_HOST_BIG_ENDIAN));
		if (size > best.size)
			best = (struct ksym_bytes){ bytes.data + at, size };
	}
}

static struct ksym_error *add_btf(const struct raw *raw)
{
	struct ksym_bytes btf = ksym_raw_kernel_btf(raw->table, raw->bytes);
	uint64_t start = raw->start + (uint64_t)(btf.data - raw->bytes.data);

	return add_section(raw, ".BTF", 0, start, start + btf.size);
}

/* The sections overlap: a symbol belongs to the first that holds it. */
static struct ksym_error *add_sections(const struct raw *raw)
{
	const struct ksym_linked_kallsyms *table = raw->table;
	uint64_t text = address_of(table, "_stext") ?: address_of(table, "_text");
	uint64_t etext = address_of(table, "_etext"), end = raw->start + raw->bytes.size;
	uint64_t init = address_of(table, "_sinittext");

	if (text < raw->start || etext <= text || etext > end)
		return ksym_error_new("cut short or damaged: its text is not within the image");
	KSYM_TRY_ALLOC(ksym_vec_push(&raw->elf->sections, (struct ksym_elf_section){ .name = "" }));
	KSYM_TRY(add_section(raw, ".text", SHF_ALLOC | SHF_EXECINSTR, text, etext));
	if (init)
		KSYM_TRY(add_section(raw, ".init.text", SHF_ALLOC | SHF_EXECINSTR, init,
				     address_of(table, "_einittext")));
	KSYM_TRY(add_unmarked_code(raw));
	KSYM_TRY(add_section(raw, ".data", SHF_ALLOC | SHF_WRITE, raw->start, end));
	KSYM_TRY(add_section(raw, ".bss", SHF_ALLOC | SHF_WRITE, end, address_of(table, "_end")));
	return add_btf(raw);
}

/*
 * The vDSOs and other ELF files in a kernel have build ids too, within a page of their ELF header.
 * If more than one note is left, the build id stays unknown.
 */
static struct ksym_build_id search_build_id(const struct raw *raw)
{
	static const uint8_t tails[2][8] = { { NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U' },
					     { 0, 0, 0, NT_GNU_BUILD_ID, 'G', 'N', 'U' } };
	struct ksym_build_id id = { 0 };

	for (size_t at = IMAGE_ALIGNMENT;; at++) {
		size_t size;

		at = find_bytes(raw->bytes, at, tails[raw->table->big_endian], sizeof(*tails));
		if (at == raw->bytes.size)
			return id;
		size = load(raw, at - 4, 4);
		if (load(raw, at - 8, 4) != sizeof(ELF_NOTE_GNU) ||
		    size > raw->bytes.size - at - sizeof(*tails) ||
		    memmem(raw->bytes.data + at - IMAGE_ALIGNMENT, IMAGE_ALIGNMENT, ELFMAG,
			   SELFMAG))
			continue;
		if (id.size)
			return (struct ksym_build_id){ 0 };
		id = ksym_build_id_make(raw->bytes.data + at + sizeof(*tails), size);
	}
}

/* The table has these bounds from Linux 6.10 on, and before that with CONFIG_KALLSYMS_ALL. */
static struct ksym_build_id find_build_id(const struct raw *raw)
{
	uint64_t start = address_of(raw->table, "__start_notes") - raw->start;
	uint64_t stop = address_of(raw->table, "__stop_notes") - raw->start;

	if (start >= stop || stop > raw->bytes.size)
		return search_build_id(raw);
	return ksym_build_id_from_notes(raw->bytes.data + start, stop - start);
}

/* For the architectures whose raw image has no header: a function that only they have. */
static uint16_t guess_machine(const struct ksym_linked_kallsyms *table)
{
	if (address_of(table, "__dabt_svc"))
		return EM_ARM;
	return address_of(table, "handle_adel") ? EM_MIPS : EM_NONE;
}

/* From Armv6 on, the instructions of a big-endian kernel are little-endian. */
static void describe_arm(const struct raw *raw)
{
	raw->elf->is_thumb = raw->has_odd_pointers;
	if (raw->elf->big_endian &&
	    (address_of(raw->table, "v6_early_abort") || address_of(raw->table, "v7_early_abort")))
		raw->elf->flags |= EF_ARM_BE8;
}

struct ksym_error *ksym_raw_kernel_describe(struct ksym_elf *elf,
					    struct ksym_linked_kallsyms *table)
{
	struct raw raw = { elf, table, { elf->blob.data, elf->blob.size } };
	bool has_addresses = false;

	for (raw.word_size = 8; raw.word_size >= 4; raw.word_size -= 4) {
		if (!ksym_linked_kallsyms_read_addresses(table, raw.bytes, raw.word_size))
			continue;
		has_addresses = true;
		if (!find_start(&raw))
			continue;
		elf->is_64 = raw.word_size == 8;
		elf->big_endian = table->big_endian;
		elf->type = ET_EXEC;
		elf->machine = elf->machine ?: guess_machine(table);
		if (elf->machine == EM_ARM)
			describe_arm(&raw);
		elf->build_id = find_build_id(&raw);
		return add_sections(&raw);
	}
	if (!has_addresses)
		return ksym_error_new("its kallsyms table is damaged, or has an unknown layout");
	return ksym_error_new(
		"cut short or damaged: its data does not agree with its kallsyms table");
}
