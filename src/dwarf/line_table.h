/* SPDX-License-Identifier: MIT */
/*
 * One unit's table from addresses to lines, in DWARF 2 to 5. libdw's own reader merges the
 * sequences, which gives the lines of code that the linker discarded to code that it kept.
 */
#ifndef KSYM_DWARF_LINE_TABLE_H
#define KSYM_DWARF_LINE_TABLE_H

#include "base/arena.h"
#include "dwarf/dwarf.h"
#include "dwarf/line.h"
#include "symtab/spans.h"

/* A place in the source; `file` is an index into the unit's table. */
struct ksym_position {
	uint32_t file, line, column;
};

struct ksym_line_file {
	const char *name;
	uint64_t directory;
	const char *path, *below; /* joined on first use */
	const uint8_t *md5;
};

/* All zeros is empty. */
struct ksym_line_table {
	const char *comp_dir;
	KSYM_VEC(const char *) directories;
	KSYM_VEC(struct ksym_line_file) files;
	KSYM_VEC(uint64_t) addresses; /* of the rows; they rise within a sequence */
	KSYM_VEC(struct ksym_position) positions;
	struct ksym_spans sequences; /* to the first row << 32 | the number of rows */
};

/* `offset` is in .debug_line. `comp_dir` may be NULL. Free the table after a failure too. */
struct ksym_error *ksym_line_table_read(const struct ksym_dwarf *dwarf, uint64_t offset,
					const char *comp_dir, struct ksym_line_table *table);
void ksym_line_table_free(struct ksym_line_table *table);

/* NULL if no row covers the address. */
const struct ksym_position *ksym_line_table_find(const struct ksym_line_table *table,
						 uint64_t address);
/* Sets all of `line` but its function, with paths in `arena`. */
struct ksym_error *ksym_line_table_describe(struct ksym_line_table *table,
					    const struct ksym_position *position,
					    struct ksym_arena *arena, struct ksym_line *line);

#endif
