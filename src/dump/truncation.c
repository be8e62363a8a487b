// SPDX-License-Identifier: MIT
#include "dump/truncation.h"

#include <gelf.h>
#include <sys/stat.h>

static int compare_ranges(const void *left, const void *right)
{
	const struct ksym_lost_range *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start);
}

static void merge(struct ksym_lost_ranges *ranges)
{
	size_t count = 0;

	ksym_vec_sort(ranges, compare_ranges);
	ksym_vec_for_each(range, ranges) {
		if (count && range->start <= ranges->at[count - 1].end)
			ranges->at[count - 1].end = KSYM_MAX(ranges->at[count - 1].end, range->end);
		else
			ranges->at[count++] = *range;
	}
	ranges->len = count;
}

static struct ksym_error *add_segments(Elf *elf, uint64_t file_size, struct ksym_lost_ranges *out)
{
	size_t count;

	if (elf_getphdrnum(elf, &count))
		return ksym_error_new("its program headers cannot be read: %s", elf_errmsg(-1));
	for (size_t i = 0; i < count; i++) {
		struct ksym_lost_range range;
		GElf_Phdr segment;
		uint64_t kept;

		if (!gelf_getphdr(elf, (int)i, &segment))
			return ksym_error_new("its program headers cannot be read: %s",
					      elf_errmsg(-1));
		kept = file_size - KSYM_MIN(file_size, segment.p_offset);
		range = (struct ksym_lost_range){ ksym_add_saturated(segment.p_paddr, kept),
						  ksym_add_saturated(segment.p_paddr,
								     segment.p_filesz) };
		if (segment.p_type == PT_LOAD && range.start < range.end)
			KSYM_TRY_ALLOC(ksym_vec_push(out, range));
	}
	merge(out);
	return NULL;
}

struct ksym_error *ksym_lost_ranges_read(int fd, struct ksym_lost_ranges *out)
{
	struct ksym_error *err = NULL;
	struct stat info;
	Elf *elf;

	if (fstat(fd, &info))
		return ksym_error_os(errno, "its size is unknown");
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf)
		return ksym_error_new("its header cannot be read: %s", elf_errmsg(-1));
	if (elf_kind(elf) == ELF_K_ELF)
		err = add_segments(elf, (uint64_t)info.st_size, out);
	elf_end(elf);
	return err;
}

bool ksym_is_lost(const struct ksym_lost_ranges *lost, uint64_t address, uint64_t size)
{
	size_t next = ksym_upper_bound_keyed(lost->at, lost->len, sizeof(*lost->at),
					     ksym_add_saturated(address, size) - 1);

	return next && lost->at[next - 1].end > address;
}
