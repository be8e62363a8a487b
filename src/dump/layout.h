/* SPDX-License-Identifier: MIT */
/* Where the members of a dumped kernel's structures lie, by the BTF in its image. */
#ifndef KSYM_DUMP_LAYOUT_H
#define KSYM_DUMP_LAYOUT_H

#include "btf/btf.h"
#include "dump/kernel.h"

struct ksym_dump_member {
	uint64_t offset;
	uint64_t size; /* 0: there is no such member */
};

/* `*out` is NULL if the kernel has no BTF that libbpf can read. */
struct ksym_error *ksym_dump_btf(const struct ksym_dump *dump, struct btf **out);
/* A member by its path, such as "module.mkobj.mod". Without a dot, the whole structure. */
struct ksym_dump_member ksym_dump_member_find(const struct btf *btf, const char *path);

/* The value of an integer or a pointer in the structure at `address`. */
static inline uint64_t ksym_dump_member_read(struct ksym_dump_memory *memory, uint64_t address,
					     struct ksym_dump_member member)
{
	return ksym_memory_integer(memory, address + member.offset, member.size);
}

#endif
