/* SPDX-License-Identifier: MIT */
/* Source lines and inline frames for one ELF file. It reads only the units asked about. */
#ifndef KSYM_DWARF_LINE_INDEX_H
#define KSYM_DWARF_LINE_INDEX_H

#include "dwarf/line.h"
#include "elf/file.h"

struct ksym_line_index;

/* Fails with ENOENT if the file has no debug information. The file outlives the index. */
struct ksym_error *ksym_line_index_new(const struct ksym_elf *elf, struct ksym_line_index **out);
void ksym_line_index_free(struct ksym_line_index *index);
KSYM_DEFINE_CLEANUP(struct ksym_line_index, ksym_line_index_free);

/*
 * `section` and `offset` are as in struct ksym_object. Safe from any thread; the answer lives as
 * long as the index. Damaged DWARF is reported in `out`; the call fails only when memory is short.
 */
struct ksym_error *ksym_line_index_find(struct ksym_line_index *index, uint32_t section,
					uint64_t offset, struct ksym_lines *out);

#endif
