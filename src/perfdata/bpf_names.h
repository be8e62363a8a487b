/* SPDX-License-Identifier: MIT */
/*
 * The names of a BPF program's functions. The kernel spells them "bpf_prog_TAG_NAME", with the
 * function's name from BTF if the program has any.
 */
#ifndef KSYM_PERFDATA_BPF_NAMES_H
#define KSYM_PERFDATA_BPF_NAMES_H

#include "btf/btf.h"
#include "perfdata/header.h"

/* A cursor at a field. A field that an older, shorter structure lacks reads as 0. */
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

/* A `bpf_prog_info` of any version, and the arrays that it points to. A missing one is empty. */
struct ksym_bpf_program {
	struct ksym_cursor info, addresses, lengths, func_info, tags;
	const struct btf *btf; /* or NULL */
};

/* The name lasts only for the call. */
typedef struct ksym_error *ksym_bpf_function_fn(void *context,
						const struct ksym_perf_bpf_function *function);

/* Visits each function whose address and name are known. */
struct ksym_error *ksym_bpf_each_function(struct ksym_bpf_program program,
					  ksym_bpf_function_fn *visit, void *context);

#endif
