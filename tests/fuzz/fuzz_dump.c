// SPDX-License-Identifier: MIT
/* What ksym itself reads of a dump: a VMCOREINFO and the memory at BASE, or a flattened file. */
#include <sys/mman.h>

#include "dump/flattened.h"
#include "dump/kernel.h"
#include "fuzz/harness.h"

#define BASE UINT32_C(0xc0000000)

struct flat_memory {
	struct ksym_dump_memory memory;
	struct ksym_bytes bytes;
};

static bool read_flat(struct ksym_dump_memory *memory, uint64_t address, void *out, size_t size)
{
	struct ksym_bytes bytes = container_of(memory, struct flat_memory, memory)->bytes;

	if (address - BASE > bytes.size || size > bytes.size - (address - BASE))
		return false;
	memcpy(out, bytes.data + (address - BASE), size);
	return true;
}

static void read_kernel(struct flat_memory flat, const char *vmcoreinfo)
{
	KSYM_AUTO(ksym_dump_free) struct ksym_dump dump = { 0 };

	if (!succeeds(ksym_dump_read_core(&flat.memory, vmcoreinfo, &dump)))
		return;
	require_ok(ksym_dump_read_modules(&flat.memory, &dump));
	touch(dump.modules_fault);
	touch(dump.last_unloaded);
	ksym_vec_for_each(module, &dump.modules) {
		touch(module->name);
		ksym_vec_for_each(symbol, &module->symbols)
			touch(symbol->name);
		ksym_vec_for_each(section, &module->sections)
			touch(section->name);
	}
}

static void reassemble(struct ksym_bytes input)
{
	KSYM_AUTO(ksym_closep) int in = -1, out = memfd_create("dump", 0);

	require_ok(ksym_file_open(as_file(input), 0, &in, NULL));
	if (ksym_dump_is_flattened(in))
		succeeds(ksym_dump_reassemble(in, out));
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	const char *vmcoreinfo;

	reassemble(input);
	vmcoreinfo = as_string(take_part(&input));
	for (size_t word_size = 4; word_size <= 8 && input.size; word_size += 4)
		read_kernel((struct flat_memory){ { read_flat, word_size }, input }, vmcoreinfo);
}
