// SPDX-License-Identifier: MIT
#include "kernel/source/kcore.h"

#include "space/object.h"

enum {
	MAX_HEADERS = 64 << 10, /* of the ELF header and the program headers together */
	MAX_COPY = 256 << 20,
};

void ksym_kcore_copies_free(struct ksym_kcore_copies *copies)
{
	ksym_vec_for_each(copy, copies)
		ksym_elf_free(*copy);
	ksym_vec_free(copies);
}

/* A stretch of memory, and the form of the file that holds it. */
struct stretch {
	uint64_t start, end, offset;
	bool is_64, big_endian;
	uint16_t machine;
};

static uint64_t read_word(const struct stretch *stretch, struct ksym_cursor *in)
{
	return stretch->is_64 ? ksym_cursor_u64(in) : ksym_cursor_u32(in);
}

static bool cut_to_segment(struct stretch *stretch, struct ksym_cursor *in, uint64_t address)
{
	uint32_t type = ksym_cursor_u32(in);
	uint64_t offset, start, size;

	ksym_cursor_take(in, stretch->is_64 ? sizeof(Elf64_Word) : 0);
	offset = read_word(stretch, in);
	start = read_word(stretch, in);
	read_word(stretch, in);
	size = read_word(stretch, in);
	if (in->failed || type != PT_LOAD || address < start || address - start >= size)
		return false;

	stretch->start = KSYM_MAX(stretch->start, start);
	stretch->end = KSYM_MIN(stretch->end, ksym_add_saturated(start, size));
	stretch->offset = offset + (stretch->start - start);
	return stretch->start <= address && address < stretch->end &&
	       stretch->end - stretch->start <= MAX_COPY;
}

/* /proc/kcore claims to be as large as the address space, so only its head is parsed. */
static bool find_stretch(struct stretch *stretch, const uint8_t *head, size_t size,
			 uint64_t address)
{
	struct ksym_cursor in, table;
	size_t entry_size, count;

	if (size < sizeof(Elf64_Ehdr) || memcmp(head, ELFMAG, SELFMAG))
		return false;
	stretch->is_64 = head[EI_CLASS] == ELFCLASS64;
	stretch->big_endian = head[EI_DATA] == ELFDATA2MSB;
	in = table = ksym_cursor_make(head, size, stretch->big_endian != KSYM_HOST_BIG_ENDIAN);

	ksym_cursor_take(&in, offsetof(Elf32_Ehdr, e_machine));
	stretch->machine = ksym_cursor_u16(&in);
	ksym_cursor_u32(&in);
	read_word(stretch, &in);
	ksym_cursor_take(&table, read_word(stretch, &in));
	read_word(stretch, &in);
	ksym_cursor_take(&in, sizeof(Elf32_Word) + sizeof(Elf32_Half));
	entry_size = ksym_cursor_u16(&in);
	count = ksym_cursor_u16(&in);

	for (size_t i = 0; i < count; i++) {
		struct ksym_cursor entry = ksym_cursor_split(&table, entry_size);

		if (cut_to_segment(stretch, &entry, address))
			return true;
	}
	return false;
}

/* Appends numbers, each as wide as its letter in `widths` says: "w" is a word of the file. */
static void put(struct ksym_buf *out, const struct stretch *stretch, const char *widths,
		const uint64_t *values)
{
	for (; *widths; widths++, values++) {
		int width = *widths == 'w' ? (stretch->is_64 ? 8 : 4) : *widths - '0';

		for (int i = 0; i < width; i++)
			ksym_buf_putc(out, (char)(*values >>
						  8 * (stretch->big_endian ? width - 1 - i : i)));
	}
}

/* The headers of a file with one section, .text, whose bytes are to follow. */
static void put_headers(struct ksym_buf *out, const struct stretch *stretch)
{
	static const char names[] = "\0.text\0.shstrtab";
	size_t header = stretch->is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	size_t section = stretch->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	size_t names_at = header + 3 * section;

	ksym_buf_put(out, ELFMAG, SELFMAG);
	put(out, stretch, "111",
	    (uint64_t[]){ stretch->is_64 ? ELFCLASS64 : ELFCLASS32,
			  stretch->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT });
	ksym_buf_fill(out, 0, EI_NIDENT - EI_OSABI);
	put(out, stretch, "224www4222222",
	    (uint64_t[]){ ET_EXEC, stretch->machine, EV_CURRENT, 0, 0, header, 0, header, 0, 0,
			  section, 3, 2 });

	ksym_buf_fill(out, 0, section);
	put(out, stretch, "44wwww44ww",
	    (uint64_t[]){ 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, stretch->start,
			  names_at + sizeof(names), stretch->end - stretch->start, 0, 0, 1, 0 });
	put(out, stretch, "44wwww44ww",
	    (uint64_t[]){ sizeof("\0.text"), SHT_STRTAB, 0, 0, names_at, sizeof(names), 0, 0, 1,
			  0 });
	ksym_buf_put(out, names, sizeof(names));
}

static struct ksym_error *append_bytes(struct ksym_buf *out, int fd, uint64_t offset, size_t size)
{
	ssize_t got = 1;

	KSYM_TRY_ALLOC(ksym_buf_reserve(out, size) && !out->failed);
	for (; size && got > 0; size -= (size_t)got, offset += (size_t)got) {
		got = pread(fd, out->data + out->len, size, (off_t)offset);
		if (got < 0)
			break;
		out->len += (size_t)got;
	}
	return NULL;
}

static struct ksym_error *copy(const char *path, struct stretch stretch, uint64_t address,
			       struct ksym_elf **out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_blob blob = { 0 };
	struct stat info;

	KSYM_TRY(ksym_file_open(path, 0, &fd, &info));
	KSYM_TRY(append_bytes(&bytes, fd, 0, MAX_HEADERS));
	if (!find_stretch(&stretch, (const uint8_t *)bytes.data, bytes.len, address) ||
	    stretch.end - stretch.start > (uint64_t)info.st_size)
		return NULL;

	bytes.len = 0;
	put_headers(&bytes, &stretch);
	blob.size = bytes.len + (stretch.end - stretch.start);
	KSYM_TRY(append_bytes(&bytes, fd, stretch.offset, stretch.end - stretch.start));
	if (bytes.len < blob.size)
		return NULL;
	KSYM_TRY_ALLOC(blob.data = (uint8_t *)ksym_buf_take_string(&bytes));
	return ksym_elf_from_blob(&blob, path, out);
}

struct ksym_error *ksym_kcore_read(const struct ksym_selection *selection,
				   struct ksym_kcore_copies *copies, uint64_t start, uint64_t end,
				   uint64_t address, struct ksym_image_bytes *out)
{
	const char *folder = selection->facts->kcore_dir
				     ?: selection->identity.running ? "/proc"
								    : NULL;
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_elf *elf = NULL;

	ksym_vec_for_each(known, copies) {
		const struct ksym_elf_section *text = &(*known)->sections.at[1];

		if (address - text->address < text->size)
			elf = *known;
	}
	if (!elf && folder) {
		KSYM_TRY_ALLOC(path = ksym_format("%s/kcore", folder));
		KSYM_TRY_ALLOC(ksym_vec_reserve(copies, copies->len + 1));
		KSYM_TRY(ksym_error_only_nomem(
			copy(path, (struct stretch){ start, end }, address, &elf)));
		if (elf)
			copies->at[copies->len++] = elf;
	}
	if (elf)
		*out = (struct ksym_image_bytes){
			ksym_object_bytes(&(struct ksym_object){ elf, 0, address }), elf->path,
			ksym_arch_from_elf(elf->machine, elf->is_64), elf->big_endian
		};
	return NULL;
}
