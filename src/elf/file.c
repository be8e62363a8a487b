// SPDX-License-Identifier: MIT
#include "elf/file.h"

#include <gelf.h>

enum {
	MAX_HEADERS = 1 << 22,
	/* Real files have a handful of short notes. These bound the search in a hostile one. */
	MAX_NOTE_AREAS = 64,
	MAX_NOTE_AREA_SIZE = 1 << 20,
};

KSYM_DEFINE_CLEANUP(Elf, elf_end);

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
	if (section->own_bytes)
		return (struct ksym_bytes){ section->own_bytes, section->size };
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

/* libelf's error codes are private, so errno tells whether memory was short. */
static struct ksym_error *missing(const char *part)
{
	KSYM_TRY_ALLOC(errno != ENOMEM);
	return ksym_error_new("cut short or damaged: cannot read its %s", part);
}

/*
 * elf_memory() allocates for every section, so the limit is checked before it. A count beyond 16
 * bits is the sh_size of section 0.
 */
static struct ksym_error *check_section_count(const struct ksym_elf *elf)
{
	struct ksym_cursor file =
		ksym_cursor_make(elf->blob.data, elf->blob.size, ksym_elf_swaps(elf));
	struct ksym_cursor header = file;
	uint64_t table;

	ksym_cursor_take(&header, elf->is_64 ? offsetof(Elf64_Ehdr, e_shoff)
					     : offsetof(Elf32_Ehdr, e_shoff));
	table = ksym_elf_word(elf, &header);
	ksym_cursor_take(&file, table);
	ksym_cursor_take(&file, elf->is_64 ? offsetof(Elf64_Shdr, sh_size)
					   : offsetof(Elf32_Shdr, sh_size));
	if (table && ksym_elf_word(elf, &file) > MAX_HEADERS)
		return ksym_error_coded(EFBIG, "more than the limit of %d sections", MAX_HEADERS);
	return NULL;
}

static struct ksym_error *read_sections(struct ksym_elf *elf, Elf *handle)
{
	size_t count, names_index;
	struct ksym_bytes names;
	GElf_Shdr shdr;

	if (elf_getshdrnum(handle, &count) || !count || elf_getshdrstrndx(handle, &names_index))
		return missing("section headers");
	KSYM_TRY_ALLOC(ksym_vec_reserve(&elf->sections, count));
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getshdr(elf_getscn(handle, i), &shdr))
			return missing("section headers");
		elf->sections.at[elf->sections.len++] =
			(struct ksym_elf_section){ "",
						   shdr.sh_type,
						   shdr.sh_link,
						   shdr.sh_info,
						   shdr.sh_flags,
						   shdr.sh_addr,
						   shdr.sh_offset,
						   shdr.sh_size,
						   shdr.sh_addralign,
						   shdr.sh_entsize };
	}

	names = ksym_elf_strings(elf, (uint32_t)names_index);
	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(handle, i), &shdr); i++)
		elf->sections.at[i].name = ksym_elf_string_at(names, shdr.sh_name);
	return NULL;
}

static struct ksym_error *read_segments(struct ksym_elf *elf, Elf *handle, uint32_t count)
{
	if (count == PN_XNUM && elf->sections.len)
		count = elf->sections.at[0].info;
	if (count > MAX_HEADERS)
		return ksym_error_coded(EFBIG, "more than the limit of %d segments", MAX_HEADERS);

	for (uint32_t i = 0; i < count; i++) {
		GElf_Phdr phdr;

		if (!gelf_getphdr(handle, (int)i, &phdr))
			return missing("program headers");
		KSYM_TRY_ALLOC(ksym_vec_push(
			&elf->segments,
			(struct ksym_elf_segment){ phdr.p_type, phdr.p_flags, phdr.p_offset,
						   phdr.p_vaddr, phdr.p_filesz, phdr.p_memsz }));
	}
	return NULL;
}

/* gelf_getnote() needs an ELF file, and /sys/kernel/notes is none. */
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

/* The headers are copied out of libelf, whose handles are not safe to share between threads. */
static struct ksym_error *read_headers(struct ksym_elf *elf)
{
	KSYM_AUTO(elf_endp) Elf *handle = NULL;
	const uint8_t *ident = elf->blob.data;
	GElf_Ehdr ehdr;

	if (elf->blob.size < EI_NIDENT || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return ksym_error_coded(ENOEXEC, elf->blob.size ? "not an ELF file" : "is empty");
	elf->is_64 = ident[EI_CLASS] == ELFCLASS64;
	elf->big_endian = ident[EI_DATA] == ELFDATA2MSB;
	KSYM_TRY(check_section_count(elf));

	elf_version(EV_CURRENT);
	errno = 0;
	handle = elf_memory((char *)elf->blob.data, elf->blob.size);
	if (!gelf_getehdr(handle, &ehdr))
		return missing("ELF header");
	elf->type = ehdr.e_type;
	elf->machine = ehdr.e_machine;
	elf->flags = ehdr.e_flags;

	if (ehdr.e_shoff)
		KSYM_TRY(read_sections(elf, handle));
	return ehdr.e_phoff ? read_segments(elf, handle, ehdr.e_phnum) : NULL;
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
	ksym_vec_for_each(section, &elf->sections)
		free(section->own_bytes);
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
