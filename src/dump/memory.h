/* SPDX-License-Identifier: MIT */
/* A kernel's virtual memory, as a dump holds it. */
#ifndef KSYM_DUMP_MEMORY_H
#define KSYM_DUMP_MEMORY_H

#include "base/cursor.h"

enum {
	KSYM_DUMP_PAGE = 4096, /* no architecture has smaller pages */
};

struct ksym_dump_memory {
	/* False unless all the bytes are mapped, and are in the dump. */
	bool (*read)(struct ksym_dump_memory *memory, uint64_t address, void *out, size_t size);
	size_t word_size;
	bool swap;   /* the kernel's byte order is not the host's */
	bool failed; /* set by the functions below, so that a caller checks once */
};

/* An integer of 4 or 8 bytes. */
static inline uint64_t ksym_memory_load(const struct ksym_dump_memory *memory, const uint8_t *bytes,
					size_t size)
{
	return size == 8 ? ksym_load_u64(bytes, memory->swap) : ksym_load_u32(bytes, memory->swap);
}

/* The same at an address; 0 if it cannot be read. */
static inline uint64_t ksym_memory_integer(struct ksym_dump_memory *memory, uint64_t address,
					   size_t size)
{
	uint8_t bytes[8];

	if ((size == 4 || size == 8) && memory->read(memory, address, bytes, size))
		return ksym_memory_load(memory, bytes, size);
	memory->failed = true;
	return 0;
}

static inline uint64_t ksym_memory_word(struct ksym_dump_memory *memory, uint64_t address)
{
	return ksym_memory_integer(memory, address, memory->word_size);
}

/* Gives `out`, which is empty if the string cannot be read or does not fit. */
static inline const char *ksym_memory_string(struct ksym_dump_memory *memory, uint64_t address,
					     char *out, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		step = KSYM_MIN(size - done, KSYM_DUMP_PAGE - (address + done) % KSYM_DUMP_PAGE);
		if (!memory->read(memory, address + done, out + done, step))
			break;
		if (memchr(out + done, '\0', step))
			return out;
	}
	memory->failed = true;
	*out = '\0';
	return out;
}

#endif
