// SPDX-License-Identifier: MIT
#include "elf/file.h"

enum {
	MAX_HEADERS = 1 << 22,
	/* Real files have a handful of short notes. These bound the search in a hostile one. */
	MAX_NOTE_AREAS = 64,
	MAX_NOTE_AREA_SIZE = 1 << 20,
};

/* Where the ELF header says that a table of headers lies. */
struct header_table {
	uint64_t offset, count;
	uint16_t entry_size;
};

static struct ksym_bytes file_bytes(const struct ksym_elf *elf, uint64_t offset, uint64_t size)
{
	if (offset > elf->blob.size || size > elf->blob.size - offset)
		return (struct ksym_bytes){ 0 };
	return (struct ksym_bytes){ elf->blob.data + offset, size };
}

struct ksym_bytes ksym_elf_section_bytes(const struct ksym_elf *elf,
					 const struct ksym_elf_section *section)
{
	if (!section || section->type == SHT_NOBITS || section->type == SHT_NULL)
		return (struct ksym_bytes){ 0 };
	return file_bytes(elf, section->offset, section->size);
}

struct ksym_cursor ksym_elf_section_cursor(const struct ksym_elf *elf,
					   const struct ksym_elf_section *section)
{
	struct ksym_bytes bytes = ksym_elf_section_bytes(elf, section);

	return ksym_cursor_make(bytes.data, bytes.size, ksym_elf_swaps(elf));
}

struct ksym_bytes ksym_elf_strings(const struct ksym_elf *elf, uint32_t index)
{
	struct ksym_bytes strings = { 0 };

	if (index < elf->sections.len)
		strings = ksym_elf_section_bytes(elf, &elf->sections.at[index]);
	while (strings.size && strings.data[strings.size - 1])
		strings.size--;
	return strings;
}

static struct ksym_cursor table_entry(const struct ksym_elf *elf, const struct header_table *table,
				      uint64_t index)
{
	struct ksym_bytes bytes =
		file_bytes(elf, ksym_add_saturated(table->offset, index * table->entry_size),
			   table->entry_size);

	return ksym_cursor_make(bytes.data, bytes.size, ksym_elf_swaps(elf));
}

static struct ksym_elf_section read_section(const struct ksym_elf *elf, struct ksym_cursor *in)
{
	struct ksym_elf_section section = { .name = "" };

	ksym_cursor_u32(in);
	section.type = ksym_cursor_u32(in);
	section.flags = ksym_elf_word(elf, in);
	section.address = ksym_elf_word(elf, in);
	section.offset = ksym_elf_word(elf, in);
	section.size = ksym_elf_word(elf, in);
	section.link = ksym_cursor_u32(in);
	section.info = ksym_cursor_u32(in);
	section.alignment = ksym_elf_word(elf, in);
	section.entry_size = ksym_elf_word(elf, in);
	return section;
}

static struct ksym_error *read_sections(struct ksym_elf *elf, struct header_table table,
					uint32_t names_index)
{
	struct ksym_cursor in = table_entry(elf, &table, 0);
	struct ksym_elf_section first = read_section(elf, &in);
	struct ksym_bytes names;

	/* Values too large for the ELF header lie in the null section. */
	if (!table.count)
		table.count = first.size;
	if (names_index == SHN_XINDEX)
		names_index = first.link;
	if (table.count > MAX_HEADERS)
		return ksym_error_coded(EFBIG, "more than the limit of %d sections", MAX_HEADERS);
	if (in.failed || !file_bytes(elf, table.offset, table.count * table.entry_size).data)
		return ksym_error_new("cut short or damaged: its section headers are missing");

	KSYM_TRY_ALLOC(ksym_vec_reserve(&elf->sections, table.count));
	for (size_t i = 0; i < table.count; i++) {
		in = table_entry(elf, &table, i);
		elf->sections.at[elf->sections.len++] = read_section(elf, &in);
	}

	names = ksym_elf_strings(elf, names_index);
	for (size_t i = 0; i < table.count; i++) {
		in = table_entry(elf, &table, i);
		elf->sections.at[i].name = ksym_elf_string_at(names, ksym_cursor_u32(&in));
	}
	return NULL;
}

static struct ksym_error *read_segments(struct ksym_elf *elf, struct header_table table)
{
	if (table.count == PN_XNUM && elf->sections.len)
		table.count = elf->sections.at[0].info;
	if (table.count > MAX_HEADERS)
		return ksym_error_coded(EFBIG, "more than the limit of %d segments", MAX_HEADERS);

	for (uint64_t i = 0; i < table.count; i++) {
		struct ksym_cursor in = table_entry(elf, &table, i);
		struct ksym_elf_segment segment = { .type = ksym_cursor_u32(&in) };

		if (elf->is_64)
			segment.flags = ksym_cursor_u32(&in);
		segment.offset = ksym_elf_word(elf, &in);
		segment.address = ksym_elf_word(elf, &in);
		ksym_elf_word(elf, &in);
		segment.file_size = ksym_elf_word(elf, &in);
		segment.memory_size = ksym_elf_word(elf, &in);
		if (!elf->is_64)
			segment.flags = ksym_cursor_u32(&in);

		if (in.failed)
			return ksym_error_new("cut short or damaged: its segments are missing");
		KSYM_TRY_ALLOC(ksym_vec_push(&elf->segments, segment));
	}
	return NULL;
}

static struct ksym_build_id scan_notes(struct ksym_bytes notes, bool swap, uint64_t alignment)
{
	size_t size = KSYM_MIN(notes.size, (size_t)MAX_NOTE_AREA_SIZE);
	struct ksym_cursor in = ksym_cursor_make(notes.data, size, swap);

	alignment = alignment == 8 ? 8 : 4;
	while (in.left) {
		uint32_t name_size = ksym_cursor_u32(&in);
		uint32_t value_size = ksym_cursor_u32(&in);
		uint32_t type = ksym_cursor_u32(&in);
		const void *name = ksym_cursor_take(&in, name_size), *value;

		ksym_cursor_take(&in, (in.left - size) % alignment);
		value = ksym_cursor_take(&in, value_size);
		if (!in.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
			return ksym_build_id_make(value, value_size);
		ksym_cursor_take(&in, (in.left - size) % alignment);
	}
	return (struct ksym_build_id){ 0 };
}

struct ksym_build_id ksym_build_id_from_notes(const void *notes, size_t size)
{
	struct ksym_bytes bytes = { notes, size };
	struct ksym_build_id id = scan_notes(bytes, false, 4);

	return id.size ? id : scan_notes(bytes, true, 4);
}

/* Sections come first: the segments of a separate debug file describe another file. */
static void find_build_id(struct ksym_elf *elf)
{
	unsigned int areas = 0;

	ksym_vec_for_each(section, &elf->sections) {
		if (section->type == SHT_NOTE && !elf->build_id.size && areas++ < MAX_NOTE_AREAS)
			elf->build_id = scan_notes(ksym_elf_section_bytes(elf, section),
						   ksym_elf_swaps(elf), section->alignment);
	}
	ksym_vec_for_each(segment, &elf->segments) {
		struct ksym_bytes notes = file_bytes(elf, segment->offset, segment->file_size);

		if (segment->type == PT_NOTE && !elf->build_id.size && areas++ < MAX_NOTE_AREAS)
			elf->build_id = scan_notes(notes, ksym_elf_swaps(elf), 4);
	}
}

static struct ksym_error *read_headers(struct ksym_elf *elf)
{
	struct ksym_cursor in = ksym_cursor_make(elf->blob.data, elf->blob.size, false);
	const uint8_t *ident = ksym_cursor_take(&in, EI_NIDENT);
	struct header_table segments, sections;
	uint16_t names_index;

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return ksym_error_coded(ENOEXEC, elf->blob.size ? "not an ELF file" : "is empty");
	if ((ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64) ||
	    (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB))
		return ksym_error_new("damaged: its ELF class or byte order is unknown");
	elf->is_64 = ident[EI_CLASS] == ELFCLASS64;
	elf->big_endian = ident[EI_DATA] == ELFDATA2MSB;
	in.swap = ksym_elf_swaps(elf);

	elf->type = ksym_cursor_u16(&in);
	elf->machine = ksym_cursor_u16(&in);
	ksym_cursor_u32(&in);	 /* version */
	ksym_elf_word(elf, &in); /* entry point */
	segments.offset = ksym_elf_word(elf, &in);
	sections.offset = ksym_elf_word(elf, &in);
	elf->flags = ksym_cursor_u32(&in);
	ksym_cursor_u16(&in); /* size of this header */
	segments.entry_size = ksym_cursor_u16(&in);
	segments.count = ksym_cursor_u16(&in);
	sections.entry_size = ksym_cursor_u16(&in);
	sections.count = ksym_cursor_u16(&in);
	names_index = ksym_cursor_u16(&in);
	if (in.failed)
		return ksym_error_new("cut short in its ELF header");

	if (sections.offset)
		KSYM_TRY(read_sections(elf, sections, names_index));
	return segments.offset ? read_segments(elf, segments) : NULL;
}

struct ksym_error *ksym_elf_from_blob(struct ksym_blob *blob, const char *name,
				      struct ksym_elf **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = calloc(1, sizeof(*elf));
	struct ksym_error *err;

	if (!elf) {
		ksym_blob_free(blob);
		return ksym_error_nomem();
	}
	elf->blob = *blob;
	*blob = (struct ksym_blob){ 0 };
	elf->packed = true;
	elf->path = ksym_arena_strdup(&elf->arena, name);
	KSYM_TRY_ALLOC(elf->path);

	err = read_headers(elf);
	if (err)
		return ksym_error_wrap(err, "%s", name);
	find_build_id(elf);
	*out = KSYM_TAKE(elf);
	return NULL;
}

struct ksym_error *ksym_elf_from_fd(int fd, const char *path, struct ksym_elf **out)
{
	struct ksym_blob blob;
	char magic[SELFMAG];
	bool plain = pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;

	KSYM_TRY(ksym_file_load_fd(fd, path, KSYM_FILE_UNPACK, &blob));
	KSYM_TRY(ksym_elf_from_blob(&blob, path, out));
	(*out)->packed = !plain;
	return NULL;
}

struct ksym_error *ksym_elf_open(const char *path, unsigned int flags, struct ksym_elf **out)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (!(flags & KSYM_FILE_ANY_KIND))
		flags |= KSYM_FILE_STORED;
	KSYM_TRY(ksym_file_open(path, flags, &fd, NULL));
	return ksym_elf_from_fd(fd, path, out);
}

void ksym_elf_free(struct ksym_elf *elf)
{
	if (!elf)
		return;
	ksym_elf_free(elf->supplement);
	ksym_blob_free(&elf->blob);
	ksym_vec_free(&elf->sections);
	ksym_vec_free(&elf->segments);
	ksym_arena_free(&elf->arena);
	free(elf);
}

const struct ksym_elf_section *ksym_elf_section_named(const struct ksym_elf *elf, const char *name)
{
	ksym_vec_for_each(section, &elf->sections) {
		if (ksym_streq(section->name, name))
			return section;
	}
	return NULL;
}

const struct ksym_elf_section *ksym_elf_section_of_type(const struct ksym_elf *elf, uint32_t type)
{
	ksym_vec_for_each(section, &elf->sections) {
		if (section->type == type)
			return section;
	}
	return NULL;
}
