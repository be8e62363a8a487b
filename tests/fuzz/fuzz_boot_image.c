// SPDX-License-Identifier: MIT
/* A boot image. What it is opened as must be safe to read: every symbol and every section. */
#include "boot/boot.h"
#include "fuzz/harness.h"

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	struct ksym_blob blob = { malloc(input.size + 1), input.size };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_elf_symbols symbols;

	require(blob.data);
	if (input.size)
		memcpy(blob.data, input.data, input.size);
	if (!succeeds(ksym_kernel_file_from_blob(&blob, "image", &elf)) || !elf->is_boot_image)
		return;

	require_ok(ksym_elf_symbols_open(elf, SHT_SYMTAB, &symbols));
	require(symbols.count > 1);
	for (size_t i = 1; i < symbols.count; i++)
		touch(ksym_elf_symbol_at(&symbols, i).name);
	ksym_vec_for_each(section, &elf->sections) {
		struct ksym_bytes bytes = ksym_elf_section_bytes(elf, section);

		require(!bytes.size || memchr(bytes.data, bytes.data[bytes.size - 1], bytes.size));
	}
}
