/* SPDX-License-Identifier: MIT */
/*
 * The stubs through which a program calls other files. Linkers order and size them in many ways,
 * so each stub is decoded, and named by the relocation of the slot that it jumps through.
 */
#ifndef KSYM_ELF_PLT_H
#define KSYM_ELF_PLT_H

#include "elf/file.h"

struct ksym_plt_stub {
	uint64_t address, size;
	uint64_t slot;	   /* the address of its entry in the GOT */
	const char *name;  /* of its target; NULL for an indirect function of this file */
	uint64_t resolver; /* the address of that function */
};

KSYM_DEFINE_VEC(ksym_plt_stubs, struct ksym_plt_stub);

/* Fills an empty vector. A stub of an unknown form is left out. Names lie in the file's bytes. */
struct ksym_error *ksym_plt_find_stubs(const struct ksym_elf *elf, struct ksym_plt_stubs *stubs);

#endif
