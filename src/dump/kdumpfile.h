/* SPDX-License-Identifier: MIT */
/* A dump file's pages, registers and address translation, from libkdumpfile, loaded on demand. */
#ifndef KSYM_DUMP_KDUMPFILE_H
#define KSYM_DUMP_KDUMPFILE_H

#include "base/error.h"
#include "dump/kernel.h"

struct ksym_kdumpfile;

struct ksym_error *ksym_kdumpfile_open(const char *path, struct ksym_kdumpfile **out);
void ksym_kdumpfile_close(struct ksym_kdumpfile *file);
KSYM_DEFINE_CLEANUP(struct ksym_kdumpfile, ksym_kdumpfile_close);

/* Whether an ELF file ends before its segments do. What is missing cannot be read. */
bool ksym_kdumpfile_is_cut_short(const struct ksym_kdumpfile *file);

struct ksym_vmcoreinfo {
	char text[KSYM_VMCOREINFO_SIZE];
};

/* Whether the file has the text as a note. */
bool ksym_kdumpfile_note(struct ksym_kdumpfile *file, struct ksym_vmcoreinfo *out);
/* Finds the next page that starts with such a text, and moves the physical `*address` past it. */
bool ksym_kdumpfile_search(struct ksym_kdumpfile *file, uint64_t *address,
			   struct ksym_vmcoreinfo *out);

/* The memory as the kernel with this VMCOREINFO maps it. Valid until the next call. */
struct ksym_error *ksym_kdumpfile_memory(struct ksym_kdumpfile *file, const char *vmcoreinfo,
					 struct ksym_dump_memory **out);
/* After that call: a CPU's program counter. False past the last CPU. */
bool ksym_kdumpfile_pc(struct ksym_kdumpfile *file, unsigned int cpu, uint64_t *out);

#endif
