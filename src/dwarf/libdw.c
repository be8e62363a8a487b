// SPDX-License-Identifier: MIT
/*
 * Opens libdw handles over sections that are already decompressed and relocated. libdw would
 * decompress them again for each handle, so it gets an ELF file of headers alone, whose section
 * data is then pointed at the shared bytes.
 */
#include <gelf.h>
#include <setjmp.h>

#include "dwarf/sections.h"

enum {
	FIRST_SECTION = 2, /* after the null section and the names */
	NAME_ROOM = 24,
};

struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_SECTION + KSYM_DWARF_SECTION_KINDS];
	char names[1 + KSYM_DWARF_SECTION_KINDS][NAME_ROOM];
};

static void to_file_order(void *bytes, size_t size, Elf_Type type, unsigned int byte_order)
{
	Elf_Data data = { .d_buf = bytes, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	elf64_xlatetof(&data, &data, byte_order);
}

/* ELFCLASS64 serves 32-bit files too: libdw takes the address size from each unit's header. */
static void write_headers(const struct ksym_dwarf *dwarf, struct headers *out)
{
	unsigned int byte_order = dwarf->elf->big_endian ? ELFDATA2MSB : ELFDATA2LSB;

	out->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, byte_order,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = dwarf->elf->machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(out->file),
		.e_shoff = offsetof(struct headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)(FIRST_SECTION + dwarf->section_count),
		.e_shstrndx = 1,
	};
	for (unsigned int i = 1; i < out->file.e_shnum; i++)
		out->sections[i] = (Elf64_Shdr){
			.sh_name = (i - 1) * NAME_ROOM,
			.sh_type = i == 1 ? SHT_STRTAB : SHT_PROGBITS,
			.sh_offset = offsetof(struct headers, names),
			.sh_size = sizeof(out->names),
		};
	for (size_t i = 0; i < dwarf->section_count; i++)
		snprintf(out->names[1 + i], NAME_ROOM, "%s", dwarf->sections[i].name);
	to_file_order(&out->file, sizeof(out->file), ELF_T_EHDR, byte_order);
	to_file_order(out->sections, sizeof(out->sections), ELF_T_SHDR, byte_order);
}

/* libdw's out-of-memory handler takes no argument, and must not return. */
static _Thread_local jmp_buf *innermost_guard;

static __attribute__((noreturn)) void leave_libdw(void)
{
	longjmp(*innermost_guard, 1);
}

/* If a second thread's first allocation fails, libdw drops a list that dwarf_end() would walk. */
static void abandon(struct ksym_libdw *libdw)
{
	for (; libdw; libdw = libdw->supplement)
		libdw->dw = NULL;
}

struct ksym_error *ksym_libdw_guard(struct ksym_libdw *shared,
				    struct ksym_error *(*work)(void *context), void *context)
{
	jmp_buf here, *outer = innermost_guard;
	struct ksym_error *err;

	innermost_guard = &here;
	errno = 0;
	if (setjmp(here)) {
		abandon(shared);
		err = ksym_error_nomem();
	} else {
		err = work(context);
	}
	innermost_guard = outer;
	return err;
}

/* libdw's own error codes are private. */
struct ksym_error *ksym_libdw_error(void)
{
	return errno == ENOMEM ? ksym_error_nomem() : ksym_error_new("%s", dwarf_errmsg(-1));
}

/* libelf has two views of a section, and which one libdw takes depends on its release. */
static struct ksym_error *point_at(Elf_Scn *section, const uint8_t *bytes, size_t size)
{
	Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);

	KSYM_TRY_ALLOC(raw && converted);
	raw->d_buf = converted->d_buf = (void *)bytes;
	raw->d_size = converted->d_size = size;
	return NULL;
}

static struct ksym_error *open_one(const struct ksym_dwarf *dwarf, uint64_t unit,
				   struct ksym_libdw *out)
{
	struct headers *headers = calloc(1, sizeof(*headers));

	KSYM_TRY_ALLOC(out->headers = headers);
	elf_version(EV_CURRENT);
	write_headers(dwarf, headers);

	KSYM_TRY_ALLOC(out->elf = elf_memory((char *)headers, sizeof(*headers)));
	for (size_t i = 0; i < dwarf->section_count; i++) {
		struct ksym_bytes bytes = dwarf->sections[i].bytes;
		uint64_t start = ksym_streq(dwarf->sections[i].name, ".debug_info") ? unit : 0;

		if (start && start >= bytes.size)
			return ksym_error_new("it lies outside .debug_info");
		KSYM_TRY(point_at(elf_getscn(out->elf, FIRST_SECTION + i), bytes.data + start,
				  bytes.size - start));
	}

	errno = 0;
	out->dw = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	if (!out->dw)
		return ksym_error_wrap(ksym_libdw_error(), "%s", dwarf->elf->path);
	dwarf_new_oom_handler(out->dw, leave_libdw);
	return NULL;
}

struct ksym_error *ksym_libdw_open_unit(const struct ksym_dwarf *dwarf, uint64_t unit,
					struct ksym_libdw *out)
{
	KSYM_AUTO(ksym_libdw_close) struct ksym_libdw libdw = { 0 };

	KSYM_TRY(open_one(dwarf, unit, &libdw));
	if (dwarf->supplement) {
		KSYM_TRY_ALLOC(libdw.supplement = calloc(1, sizeof(*libdw.supplement)));
		KSYM_TRY(open_one(dwarf->supplement, 0, libdw.supplement));
		dwarf_setalt(libdw.dw, libdw.supplement->dw);
	}
	*out = libdw;
	libdw = (struct ksym_libdw){ 0 };
	return NULL;
}

struct ksym_error *ksym_libdw_open(const struct ksym_dwarf *dwarf, struct ksym_libdw *out)
{
	return ksym_libdw_open_unit(dwarf, 0, out);
}

static void close_one(struct ksym_libdw *libdw)
{
	dwarf_end(libdw->dw);
	elf_end(libdw->elf);
	free(libdw->headers);
}

void ksym_libdw_close(struct ksym_libdw *libdw)
{
	close_one(libdw);
	if (libdw->supplement)
		close_one(libdw->supplement);
	free(libdw->supplement);
	*libdw = (struct ksym_libdw){ 0 };
}
