// SPDX-License-Identifier: MIT
/* A jitdump file. The shared object that is made of each function must be one that ksym reads. */
#include "fuzz/harness.h"
#include "inject/jitdump.h"

static void check_object(const struct ksym_jitdump *dump, const struct ksym_jit_function *function,
			 bool is_64)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob file = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_build_id id;

	require_ok(ksym_jit_elf(dump, function, is_64, &id, &file));
	elf = as_elf((struct ksym_bytes){ file.data, file.size });
	require(elf && ksym_build_id_equal(&elf->build_id, &id));
	require(!memcmp(file.data + KSYM_JIT_ELF_CODE_OFFSET, function->code.data,
			function->code.size));
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	KSYM_AUTO(ksym_jitdump_free) struct ksym_jitdump dump = { 0 };

	if (!succeeds(ksym_jitdump_parse(input, &dump)))
		return;
	ksym_vec_for_each(placement, &dump.placements)
		require(placement->function < dump.functions.len);
	ksym_vec_for_each(function, &dump.functions)
		check_object(&dump, function, function->index % 2);
}
