// SPDX-License-Identifier: MIT
#include "user/memory.h"

#include <fcntl.h>

enum {
	MAX_HEADERS_SIZE = 4096,
	MAX_VDSO_SIZE = 1 << 20,
};

static struct ksym_error *open_memory(int32_t pid, int *out)
{
	char path[sizeof("/proc/-2147483648/mem")];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	*out = open(path, O_RDONLY | O_CLOEXEC);
	return *out < 0 ? ksym_error_os(errno, "%s", path) : NULL;
}

struct ksym_error *ksym_memory_read_vdso(int32_t pid, const struct ksym_user_map *map,
					 struct ksym_blob *out)
{
	size_t size = (size_t)KSYM_MIN(map->size, (uint64_t)MAX_VDSO_SIZE);
	KSYM_AUTO(ksym_freep) void *copy = malloc(size);
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY_ALLOC(copy);
	KSYM_TRY(open_memory(pid, &fd));
	if (pread(fd, copy, size, (off_t)map->start) != (ssize_t)size)
		return ksym_error_coded(EIO, "cannot read the vdso of process %d", pid);
	*out = (struct ksym_blob){ .data = KSYM_TAKE(copy), .size = size };
	return NULL;
}

/* Breakpoints and uprobes change the code, so the comparison ends before it. */
static size_t headers_size(const struct ksym_elf *elf, const struct ksym_elf_segment *first)
{
	uint64_t size = KSYM_MIN(first->file_size, (uint64_t)MAX_HEADERS_SIZE);

	ksym_vec_for_each(section, &elf->sections) {
		if (section->flags & (SHF_EXECINSTR | SHF_WRITE))
			size = KSYM_MIN(size, section->offset);
	}
	return (size_t)KSYM_MIN(size, (uint64_t)elf->blob.size);
}

struct ksym_error *ksym_memory_has_headers(int32_t pid, const struct ksym_user_map *map,
					   const struct ksym_elf *elf, bool *out)
{
	const struct ksym_elf_segment *first = NULL, *code = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	char bytes[MAX_HEADERS_SIZE];
	uint64_t address;
	size_t size;

	ksym_vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && !first)
			first = segment;
		if (segment->type == PT_LOAD && (segment->flags & PF_X) && !code &&
		    segment->offset + segment->file_size > map->pgoff)
			code = segment;
	}
	if (!code) {
		*out = false;
		return NULL;
	}
	if (first->offset)
		return ksym_error_new("%s: its headers are not loaded", elf->path);

	KSYM_TRY(open_memory(pid, &fd));
	address = map->start - map->pgoff + code->offset - code->address + first->address;
	size = headers_size(elf, first);
	*out = pread(fd, bytes, size, (off_t)address) == (ssize_t)size &&
	       !memcmp(bytes, elf->blob.data, size);
	return NULL;
}
