// SPDX-License-Identifier: MIT
#include "annotate/kcore.h"

#include <inttypes.h>

#include "symbols/elf_file.h"

enum {
	HEADERS_SIZE = 64 << 10
};

static struct ksym_error *read_at(int fd, const char *path, uint64_t offset, void *bytes,
				  size_t size, size_t *got)
{
	for (*got = 0; *got < size;) {
		ssize_t more = pread(fd, (char *)bytes + *got, size - *got, (off_t)(offset + *got));

		if (more > 0)
			*got += (size_t)more;
		else if (!more)
			break;
		else if (errno != EINTR)
			return ksym_error_os(errno, "%s", path);
	}
	return NULL;
}

struct ksym_error *ksym_kcore_read(const char *path, uint64_t address, void *bytes, size_t size,
				   bool *big_endian)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob headers = { .data = malloc(HEADERS_SIZE) };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY_ALLOC(headers.data);
	KSYM_TRY(ksym_file_open(path, 0, &fd, NULL));
	KSYM_TRY(read_at(fd, path, 0, headers.data, HEADERS_SIZE, &headers.size));
	KSYM_TRY(ksym_elf_from_blob(&headers, path, &elf));
	*big_endian = elf->big_endian;

	ksym_vec_for_each(segment, &elf->segments) {
		uint64_t into = address - segment->address;
		size_t got;

		if (segment->type != PT_LOAD || into >= segment->file_size ||
		    segment->file_size - into < size)
			continue;
		KSYM_TRY(read_at(fd, path, segment->offset + into, bytes, size, &got));
		return got == size ? NULL : ksym_error_new("%s: is cut short", path);
	}
	return ksym_error_new("%s: does not hold the address %#" PRIx64, path, address);
}
