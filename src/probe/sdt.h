/* SPDX-License-Identifier: MIT */
/* SDT markers: the probe points that <sys/sdt.h> describes in a program's .note.stapsdt. */
#ifndef KSYM_PROBE_SDT_H
#define KSYM_PROBE_SDT_H

#include "base/buf.h"
#include "elf/file.h"

/* Its strings lie in the ELF file. */
struct ksym_sdt_marker {
	const char *provider, *name;
	const char *arguments; /* "SIZE@OPERAND ...", in the assembler's syntax */
	uint64_t address;      /* as linked */
	uint64_t offset;       /* in the file; 0 if no segment with code holds it */
	bool has_semaphore;
	uint64_t semaphore; /* its offset in the file; 0 if no writable segment holds it */
};

KSYM_DEFINE_VEC(ksym_sdt_markers, struct ksym_sdt_marker);

/* Appends the file's markers. Fails if the notes are damaged. */
struct ksym_error *ksym_sdt_read(const struct ksym_elf *elf, struct ksym_sdt_markers *out);

size_t ksym_sdt_argument_count(const struct ksym_sdt_marker *marker);
/*
 * Appends "FETCH:TYPE" for an argument, counted from 0. `type` is the user's, or NULL. Fails with
 * ENODATA, and a message that follows the argument's name, if the kernel could not fetch it.
 */
struct ksym_error *ksym_sdt_put_fetch(const struct ksym_elf *elf,
				      const struct ksym_sdt_marker *marker, size_t index,
				      const char *type, struct ksym_buf *out);

#endif
