/* SPDX-License-Identifier: MIT */
/* Instructions from a kernel's memory: the copy in a recording's kcore_dir, or /proc/kcore. */
#ifndef KSYM_KERNEL_SOURCE_KCORE_H
#define KSYM_KERNEL_SOURCE_KCORE_H

#include "kernel/selection.h"

struct ksym_kcore_copy {
	uint64_t start;
	struct ksym_image_bytes memory;
};

/* The ranges that one image has read. */
KSYM_DEFINE_VEC(ksym_kcore_copies, struct ksym_kcore_copy);

void ksym_kcore_copies_free(struct ksym_kcore_copies *copies);

/*
 * Copies what there is of [start, end) around `address`, unless it is among the copies. Leaves
 * `out` zeroed if kcore cannot be read, and fails only if an allocation does.
 */
struct ksym_error *ksym_kcore_read(const struct ksym_selection *selection,
				   struct ksym_kcore_copies *copies, uint64_t start, uint64_t end,
				   uint64_t address, struct ksym_image_bytes *out);

/* An open kcore file, for reading single values. */
struct ksym_kcore_words {
	int fd;
	struct Elf *elf;
	size_t long_size; /* 0 if the file cannot be read */
	bool big_endian;
};

/* `out->fd` starts as -1. Fails only if an allocation does. */
struct ksym_error *ksym_kcore_words_open(const char *path, struct ksym_kcore_words *out);
/* `size` is 4 or 8. */
bool ksym_kcore_word(const struct ksym_kcore_words *kcore, uint64_t address, size_t size,
		     uint64_t *value);
void ksym_kcore_words_close(struct ksym_kcore_words *kcore);

#endif
