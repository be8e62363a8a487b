// SPDX-License-Identifier: MIT
#include "kernel/source/kcore.h"

#include <gelf.h>

#include "base/path.h"

enum {
	MAX_COPY = 256 << 20,
};

KSYM_DEFINE_CLEANUP(Elf, elf_end);

void ksym_kcore_copies_free(struct ksym_kcore_copies *copies)
{
	ksym_vec_for_each(copy, copies)
		free((void *)copy->memory.bytes.data);
	ksym_vec_free(copies);
}

static bool find_segment(Elf *elf, uint64_t address, GElf_Phdr *out)
{
	for (int i = 0; gelf_getphdr(elf, i, out); i++)
		if (out->p_type == PT_LOAD && address >= out->p_vaddr &&
		    address - out->p_vaddr < out->p_filesz)
			return true;
	return false;
}

/* Appends the part of [start, end) that lies in the segment with `address`, if there is one. */
static struct ksym_error *add_copy(const char *path, uint64_t start, uint64_t end, uint64_t address,
				   struct ksym_kcore_copies *copies)
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	KSYM_AUTO(elf_endp) Elf *elf = NULL;
	KSYM_AUTO(ksym_freep) uint8_t *data = NULL;
	GElf_Phdr segment;
	GElf_Ehdr header;
	struct stat info;
	size_t size;

	KSYM_TRY(ksym_file_open(path, 0, &fd, &info));
	elf_version(EV_CURRENT);
	/* Not mapped: /proc/kcore claims to be as large as the address space. */
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(elf, &header) || !find_segment(elf, address, &segment))
		return NULL;
	start = KSYM_MAX(start, segment.p_vaddr);
	end = KSYM_MIN(end, ksym_add_saturated(segment.p_vaddr, segment.p_filesz));
	if (address < start || address >= end || end - start > MAX_COPY ||
	    end - start > (uint64_t)info.st_size)
		return NULL;

	size = end - start;
	KSYM_TRY_ALLOC((data = malloc(size)) && ksym_vec_reserve(copies, copies->len + 1));
	if (pread(fd, data, size, (off_t)(segment.p_offset + start - segment.p_vaddr)) ==
	    (ssize_t)size)
		copies->at[copies->len++] = (struct ksym_kcore_copy){
			start,
			{ { KSYM_TAKE(data), size },
			  path,
			  ksym_arch_from_elf(header.e_machine,
					     header.e_ident[EI_CLASS] == ELFCLASS64),
			  header.e_ident[EI_DATA] == ELFDATA2MSB }
		};
	return NULL;
}

static bool find_copy(const struct ksym_kcore_copies *copies, uint64_t address,
		      struct ksym_image_bytes *out)
{
	ksym_vec_for_each(copy, copies) {
		if (address - copy->start < copy->memory.bytes.size) {
			*out = copy->memory;
			out->bytes.data += address - copy->start;
			out->bytes.size -= address - copy->start;
			return true;
		}
	}
	return false;
}

struct ksym_error *ksym_kcore_read(const struct ksym_selection *selection,
				   struct ksym_kcore_copies *copies, uint64_t start, uint64_t end,
				   uint64_t address, struct ksym_image_bytes *out)
{
	const struct ksym_kernel_facts *facts = selection->facts;
	KSYM_AUTO(ksym_freep) char *path = NULL;
	const char *kept;

	if (find_copy(copies, address, out) || (!facts->kcore_dir && !selection->identity.running))
		return NULL;
	path = facts->kcore_dir ? ksym_path_under(facts->kcore_dir, "kcore")
				: ksym_path_under(facts->running_root, "proc/kcore");
	KSYM_TRY_ALLOC(path && (kept = ksym_file_cache_text(selection->file_cache, "%s", path)));
	KSYM_TRY(ksym_error_only_nomem(add_copy(kept, start, end, address, copies)));
	find_copy(copies, address, out);
	return NULL;
}

struct ksym_error *ksym_kcore_words_open(const char *path, struct ksym_kcore_words *out)
{
	struct ksym_error *err = ksym_file_open(path, 0, &out->fd, NULL);
	GElf_Ehdr header;

	if (err)
		return ksym_error_only_nomem(err);
	elf_version(EV_CURRENT);
	out->elf = elf_begin(out->fd, ELF_C_READ, NULL);
	if (gelf_getehdr(out->elf, &header)) {
		out->long_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
		out->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	}
	return NULL;
}

bool ksym_kcore_word(const struct ksym_kcore_words *kcore, uint64_t address, size_t size,
		     uint64_t *value)
{
	bool swap = kcore->big_endian != KSYM_HOST_BIG_ENDIAN;
	uint8_t bytes[sizeof(*value)];
	GElf_Phdr segment;

	if (!find_segment(kcore->elf, address, &segment) ||
	    pread(kcore->fd, bytes, size, (off_t)(segment.p_offset + address - segment.p_vaddr)) !=
		    (ssize_t)size)
		return false;
	*value = size == sizeof(*value) ? ksym_load_u64(bytes, swap) : ksym_load_u32(bytes, swap);
	return true;
}

void ksym_kcore_words_close(struct ksym_kcore_words *kcore)
{
	elf_end(kcore->elf);
	ksym_closep(&kcore->fd);
}
