// SPDX-License-Identifier: MIT
#include "dump/flattened.h"

#include "base/cursor.h"
#include "base/file.h"

#define SIGNATURE "makedumpfile"
#define MAX_OFFSET (UINT64_C(1) << 44)

enum {
	HEADER_SIZE = 4096,
};

bool ksym_dump_is_flattened(int fd)
{
	char start[sizeof(SIGNATURE)];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       !memcmp(start, SIGNATURE, sizeof(start));
}

static struct ksym_error *take(int fd, off_t *at, void *out, size_t size)
{
	ssize_t got = pread(fd, out, size, *at);

	if (got < 0)
		return ksym_error_os(errno, "cannot read it");
	*at += got;
	return (size_t)got == size ? NULL : ksym_error_new("cut short: its last piece is missing");
}

struct ksym_error *ksym_dump_reassemble(int fd, int out)
{
	uint8_t bytes[16 << 10];

	for (off_t at = HEADER_SIZE;;) {
		uint64_t offset, size;

		KSYM_TRY(take(fd, &at, bytes, 2 * sizeof(uint64_t)));
		offset = ksym_load_u64(bytes, !KSYM_HOST_BIG_ENDIAN);
		size = ksym_load_u64(bytes + sizeof(offset), !KSYM_HOST_BIG_ENDIAN);
		if (offset == UINT64_MAX)
			return NULL;
		if (offset > MAX_OFFSET || size > MAX_OFFSET ||
		    lseek(out, (off_t)offset, SEEK_SET) < 0)
			return ksym_error_new("damaged before byte %lld", (long long)at);
		for (size_t step; size; size -= step) {
			step = KSYM_MIN(size, sizeof(bytes));
			KSYM_TRY(take(fd, &at, bytes, step));
			KSYM_TRY(ksym_write_all(out, "its copy in TMPDIR", bytes, step));
		}
	}
}
