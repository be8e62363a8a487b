/* SPDX-License-Identifier: MIT */
/*
 * The names of a BPF program's functions. The kernel spells them "bpf_prog_TAG_NAME", with the
 * function's name from BTF if the program has any.
 */
#ifndef KSYM_PERFDATA_BPF_NAMES_H
#define KSYM_PERFDATA_BPF_NAMES_H

#include "perfdata/header.h"

/* What lies `offset` bytes on. Past the end of an older, shorter structure, numbers read as 0. */
static inline struct ksym_cursor ksym_bpf_field(struct ksym_cursor in, uint64_t offset)
{
	ksym_cursor_take(&in, offset);
	return in;
}

static inline uint32_t ksym_bpf_u32(struct ksym_cursor in, uint64_t offset)
{
	in = ksym_bpf_field(in, offset);
	return ksym_cursor_u32(&in);
}

/* The names of a program's types. It points into their bytes. All zeros is empty. */
struct ksym_btf {
	struct ksym_cursor strings;
	KSYM_VEC(uint32_t) name_offsets; /* by type id, less one */
};

/* Of damaged data it gives the types before the damage. */
struct ksym_error *ksym_btf_parse(struct ksym_cursor in, struct ksym_btf *out);
void ksym_btf_free(struct ksym_btf *btf);

/* A `bpf_prog_info` of any version, and the arrays that it points to. A missing one is empty. */
struct ksym_bpf_program {
	struct ksym_cursor info, addresses, lengths, func_info, tags;
	const struct ksym_btf *btf; /* or NULL */
};

/* The name lasts only for the call. */
typedef struct ksym_error *ksym_bpf_function_fn(void *context,
						const struct ksym_perf_bpf_function *function);

/* Visits each function whose address and name are known. */
struct ksym_error *ksym_bpf_each_function(struct ksym_bpf_program program,
					  ksym_bpf_function_fn *visit, void *context);

#endif
