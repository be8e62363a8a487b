/* SPDX-License-Identifier: MIT */
/* The jitdump format, in which a runtime logs each function that it generates or moves. */
#ifndef KSYM_INJECT_JITDUMP_H
#define KSYM_INJECT_JITDUMP_H

#include "base/buf.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/vec.h"

enum {
	KSYM_JITDUMP_MAX_PLACEMENTS = 1 << 22,
	KSYM_JITDUMP_MAX_CODE_SIZE = 1 << 30,
	KSYM_JIT_ELF_CODE_OFFSET = 0x100,
};

/* One generated function. The pointers lead into the dump's bytes. */
struct ksym_jit_function {
	uint64_t index; /* the runtime's number for it */
	uint32_t pid;	/* a forked child may go on writing to its parent's dump */
	const char *name;
	struct ksym_bytes code;
};

/* From `time` on, a function lies at `address`. */
struct ksym_jit_placement {
	uint64_t time, address;
	size_t function;
};

/* All zeros is empty. */
struct ksym_jitdump {
	bool swap;
	bool counts_cycles; /* its times are the processor's counter, not CLOCK_MONOTONIC */
	bool is_cut_short;  /* or damaged: it has what came before that */
	uint16_t elf_machine;
	uint32_t pid; /* as the process knew itself */
	KSYM_VEC(struct ksym_jit_function) functions;
	KSYM_VEC(struct ksym_jit_placement) placements;
};

struct ksym_error *ksym_jitdump_parse(struct ksym_bytes bytes, struct ksym_jitdump *out);
void ksym_jitdump_free(struct ksym_jitdump *dump);

/* Makes a shared object that holds one function. `*id` becomes its build id. */
struct ksym_error *ksym_jit_elf(const struct ksym_jitdump *dump,
				const struct ksym_jit_function *function, bool is_64,
				struct ksym_build_id *id, struct ksym_blob *out);

#endif
