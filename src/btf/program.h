/* SPDX-License-Identifier: MIT */
/* The functions of a BPF program: their names, their code after the JIT, and their line tables. */
#ifndef KSYM_BTF_PROGRAM_H
#define KSYM_BTF_PROGRAM_H

#include <linux/bpf.h>

#include "base/arena.h"
#include "base/buf.h"
#include "btf/btf.h"

enum {
	KSYM_BPF_MAX_FUNCTIONS = 512 /* of one program; the verifier allows 256 */
};

/* It holds from `offset` in the function up to the next line's. */
struct ksym_bpf_line {
	uint32_t offset;
	uint32_t path, text; /* offsets in the function's `strings` */
	uint32_t line_col;   /* as in struct bpf_line_info */
};

struct ksym_bpf_function {
	uint64_t start, size;
	const char *name; /* the kernel's, "bpf_prog_TAG_NAME"; empty if unknown */
	uint32_t program_id;
	bool big_endian;
	struct ksym_bytes code;		   /* `size` bytes, or empty */
	struct ksym_bytes strings;	   /* empty, or ends with a zero byte */
	const struct ksym_bpf_line *lines; /* by offset */
	size_t line_count;
	const struct ksym_bpf_function *next; /* of the same program */
};

static inline const char *ksym_bpf_string(const struct ksym_bpf_function *function, uint32_t offset)
{
	return offset < function->strings.size ? (const char *)function->strings.data + offset : "";
}

/* NAME of a symbol "bpf_prog_TAG_NAME"; any other symbol as it is. */
static inline const char *ksym_bpf_source_name(const char *symbol)
{
	const size_t prefix = strlen("bpf_prog_0123456789abcdef_");

	return ksym_starts_with(symbol, "bpf_prog_") && strlen(symbol) > prefix &&
			       strspn(symbol + strlen("bpf_prog_"), "0123456789abcdef") ==
				       2 * BPF_TAG_SIZE
		       ? symbol + prefix
		       : symbol;
}

/* The line that holds an offset of the function, or NULL. */
const struct ksym_bpf_line *ksym_bpf_line_at(const struct ksym_bpf_function *function,
					     uint64_t offset);
/* Whether both have the same code and source lines. Either may be NULL. */
bool ksym_bpf_functions_equal(const struct ksym_bpf_function *a, const struct ksym_bpf_function *b);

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
	struct ksym_cursor code, line_info, line_addresses;
	const struct btf *btf;	   /* or NULL */
	struct ksym_bytes strings; /* of that BTF */
};

/*
 * Each of the next three gives a program's first function, or NULL. The functions are in `arena`.
 * Here their code and strings stay where `program` has them.
 */
struct ksym_error *ksym_bpf_program_read(struct ksym_bpf_program program, struct ksym_arena *arena,
					 const struct ksym_bpf_function **out);
/* From the running kernel, if this user may see it. Unless `start` is 0, a function must be there.
 */
struct ksym_error *ksym_bpf_program_from_kernel(uint32_t id, uint64_t start,
						struct ksym_arena *arena,
						const struct ksym_bpf_function **out);
/* From the form in docs/snapshot-format.md. Fails if it is damaged. */
struct ksym_error *ksym_bpf_program_unpack(struct ksym_bytes packed, struct ksym_arena *arena,
					   const struct ksym_bpf_function **out);
struct ksym_error *ksym_bpf_program_pack(const struct ksym_bpf_function *first,
					 struct ksym_buf *out);

/* The running kernel's function of that address and name, or NULL. An `id` of 0 means any program.
 */
struct ksym_error *ksym_bpf_function_from_kernel(uint32_t id, uint64_t start, const char *name,
						 struct ksym_arena *arena,
						 const struct ksym_bpf_function **out);
/* Visits each function of the running kernel's programs, if this user may see them. */
void ksym_bpf_each_loaded_function(void (*visit)(void *context, uint64_t start, uint32_t size),
				   void *context);

#endif
