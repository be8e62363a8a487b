/* SPDX-License-Identifier: MIT */
/*
 * The values of the kernel's variables that tell where its memory lies: each CPU's entry of
 * __per_cpu_offset, and the bounds of the direct map, the vmalloc area and the page array.
 *
 * A snapshot stores them as a list of entries. Each has the variable's name, its value as
 * `address`, and the CPU as `size`.
 */
#ifndef KSYM_KERNEL_DATA_BASES_H
#define KSYM_KERNEL_DATA_BASES_H

#include "kernel/symlist.h"
#include "space/variables.h"

/* A kernel's memory. */
struct ksym_kernel_memory {
	const char *kcore; /* the path */
	/* The address of a variable of the core kernel, or 0. */
	uint64_t (*find)(const void *context, const char *name);
	const void *context;
};

/* Appends what can be read to `out->bases`, and sorts them. Fails only when memory is short. */
struct ksym_error *ksym_bases_read(const struct ksym_kernel_memory *memory,
				   struct ksym_symlist *out);

struct ksym_cpu_base {
	uint64_t start; /* of the CPU's copy of the first per-CPU variable */
	uint64_t offset;
	int32_t cpu;
};

struct ksym_bases {
	uint64_t direct_map, direct_map_end, vmalloc, page_array, pages; /* each is 0 if unknown */
	size_t cpu_count;
	struct ksym_cpu_base cpus[]; /* by `start` */
};

/* From malloc(), or NULL. `per_cpu_start` is the value of the first per-CPU symbol. */
struct ksym_bases *ksym_bases_new(const struct ksym_symlist *list, uint64_t per_cpu_start,
				  uint64_t address_mask);
/* The CPU whose per-CPU area is the nearest at or below the address, or NULL. */
const struct ksym_cpu_base *ksym_bases_cpu(const struct ksym_bases *bases, uint64_t address);
enum ksym_memory ksym_bases_memory(const struct ksym_bases *bases, uint64_t address);

#endif
