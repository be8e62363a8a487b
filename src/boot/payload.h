/* SPDX-License-Identifier: MIT */
/* Takes the kernel out of the files that boot loaders read. */
#ifndef KSYM_BOOT_PAYLOAD_H
#define KSYM_BOOT_PAYLOAD_H

#include "base/file.h"
#include "boot/kallsyms.h"

/* A kernel as it lies in memory, or as an ELF file. */
struct ksym_boot_payload {
	struct ksym_bytes bytes;
	struct ksym_blob blob; /* owns `bytes`, unless they are the file itself */
	uint16_t machine;      /* as the headers around it tell; EM_NONE if they do not */
	struct ksym_linked_kallsyms table;
};

/*
 * Starts with a file in `bytes`, goes on to the kernel inside it, and finds its table. Fails with
 * ENOEXEC if the file is no boot image at all, or holds a kernel without the table.
 */
struct ksym_error *ksym_boot_payload_find(struct ksym_boot_payload *payload);
void ksym_boot_payload_free(struct ksym_boot_payload *payload);

#endif
