// SPDX-License-Identifier: MIT
/* Writes the smallest ELF file from which perf, ksym and objdump can name and show one function. */
#include <gelf.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "inject/jitdump.h"

#define SECTION_NAMES "\0.text\0.note.gnu.build-id\0.symtab\0.strtab"

enum section_index {
	TEXT = 1,
	NOTE,
	SYMTAB,
	STRTAB,
};

struct build_id_note {
	GElf_Nhdr header;
	char name[sizeof(ELF_NOTE_GNU)];
	uint8_t id[KSYM_BUILD_ID_MAX];
};

KSYM_DEFINE_CLEANUP(Elf, elf_end);

static struct ksym_build_id build_id_of(const struct ksym_jit_function *function, uint16_t machine)
{
	uint64_t words[3], seed = ksym_hash_mix(ksym_hash_string(function->name), machine);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = ksym_hash_bytes(function->code.data, function->code.size, seed + i);
	return ksym_build_id_make(words, KSYM_BUILD_ID_MAX);
}

/* Sections are added in the order of SECTION_NAMES. `bytes` must last until elf_update(). */
static Elf_Data *add_section(Elf *elf, GElf_Shdr shdr, Elf_Type type, const void *bytes,
			     size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return NULL;
	for (size_t i = 0; i < elf_ndxscn(section); i++)
		shdr.sh_name += strlen(&SECTION_NAMES[shdr.sh_name]) + 1;
	*data = (Elf_Data){ (void *)bytes, type, EV_CURRENT, size, .d_align = shdr.sh_addralign };
	return gelf_update_shdr(section, &shdr) ? data : NULL;
}

/* The code's address equals its file offset, which its alignment puts right after the headers. */
static bool write_elf(Elf *elf, GElf_Ehdr *ehdr, struct ksym_bytes code,
		      const struct build_id_note *note, const struct ksym_buf *strings)
{
	const uint64_t start = KSYM_JIT_ELF_CODE_OFFSET;
	GElf_Phdr load = { PT_LOAD, PF_R | PF_X, start, start, start, code.size, code.size, 1 };
	GElf_Sym symbol = { sizeof(SECTION_NAMES),
			    GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
			    STV_DEFAULT,
			    TEXT,
			    start,
			    code.size };
	const GElf_Shdr text = { .sh_type = SHT_PROGBITS,
				 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
				 .sh_addr = start,
				 .sh_addralign = start };
	const GElf_Shdr notes = { .sh_type = SHT_NOTE, .sh_addralign = 4 };
	const GElf_Shdr symtab = {
		.sh_type = SHT_SYMTAB, .sh_link = STRTAB, .sh_info = 1, .sh_addralign = 8
	};
	const GElf_Shdr strtab = { .sh_type = SHT_STRTAB, .sh_addralign = 1 };
	GElf_Sym symbols[2] = { 0 };

	return gelf_newehdr(elf, ehdr->e_ident[EI_CLASS]) && gelf_update_ehdr(elf, ehdr) &&
	       gelf_newphdr(elf, 1) && gelf_update_phdr(elf, 0, &load) &&
	       add_section(elf, text, ELF_T_BYTE, code.data, code.size) &&
	       add_section(elf, notes, ELF_T_NHDR, note, sizeof(*note)) &&
	       gelf_update_sym(add_section(elf, symtab, ELF_T_SYM, symbols,
					   gelf_fsize(elf, ELF_T_SYM, 2, EV_CURRENT)),
			       1, &symbol) &&
	       add_section(elf, strtab, ELF_T_BYTE, strings->data, strings->len) &&
	       elf_update(elf, ELF_C_WRITE) > 0;
}

struct ksym_error *ksym_jit_elf(const struct ksym_jitdump *dump,
				const struct ksym_jit_function *function, bool is_64,
				struct ksym_build_id *id, struct ksym_blob *out)
{
	/* libelf writes only to a descriptor. */
	KSYM_AUTO(ksym_closep) int fd = memfd_create("jitted", MFD_CLOEXEC);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf strings = { 0 };
	KSYM_AUTO(elf_endp) Elf *elf = NULL;
	struct build_id_note note = { { sizeof(note.name), sizeof(note.id), NT_GNU_BUILD_ID },
				      ELF_NOTE_GNU };
	GElf_Ehdr ehdr = { .e_type = ET_DYN,
			   .e_machine = dump->elf_machine,
			   .e_version = EV_CURRENT,
			   .e_shstrndx = STRTAB };

	if (fd < 0)
		return ksym_error_os(errno, "memfd_create");
	ehdr.e_ident[EI_CLASS] = is_64 ? ELFCLASS64 : ELFCLASS32;
	ehdr.e_ident[EI_DATA] = dump->swap != KSYM_HOST_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
	*id = build_id_of(function, dump->elf_machine);
	memcpy(note.id, id->bytes, sizeof(note.id));
	ksym_buf_put(&strings, SECTION_NAMES, sizeof(SECTION_NAMES));
	ksym_buf_put(&strings, function->name, strlen(function->name) + 1);
	KSYM_TRY_ALLOC(!strings.failed);

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_WRITE, NULL);
	if (!write_elf(elf, &ehdr, function->code, &note, &strings))
		return ksym_error_new("cannot make an ELF file of %s: %s", function->name,
				      elf_errmsg(-1));
	return ksym_file_load_fd(fd, function->name, 0, out);
}
