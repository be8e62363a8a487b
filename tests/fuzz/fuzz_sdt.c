// SPDX-License-Identifier: MIT
/* The SDT markers of an ELF file. A second part stands in for their arguments. */
#include "fuzz/harness.h"
#include "probe/sdt.h"

enum {
	MAX_MARKERS = 64,
	MAX_ARGUMENTS = 12,
};

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = as_elf(take_part(&input));
	KSYM_AUTO(ksym_vec_free) struct ksym_sdt_markers markers = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf fetch = { 0 };

	if (!elf || !succeeds(ksym_sdt_read(elf, &markers)))
		return;
	if (markers.len && input.size)
		markers.at->arguments = as_string(take_part(&input));
	for (size_t i = 0; i < markers.len && i < MAX_MARKERS; i++) {
		size_t count = ksym_sdt_argument_count(&markers.at[i]);

		touch(markers.at[i].provider);
		touch(markers.at[i].name);
		for (size_t j = 0; j <= MAX_ARGUMENTS; j++)
			require(!succeeds(
					ksym_sdt_put_fetch(elf, &markers.at[i], j, NULL, &fetch)) ||
				j < count);
	}
}
