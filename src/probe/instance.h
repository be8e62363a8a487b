/* SPDX-License-Identifier: MIT */
/* Searches DWARF by source position, for functions, their inlined copies, and their statements. */
#ifndef KSYM_PROBE_INSTANCE_H
#define KSYM_PROBE_INSTANCE_H

#include "dwarf/die.h"
#include "probe/debug.h"

enum {
	/* How deeply scopes and types may nest. */
	KSYM_PROBE_MAX_DEPTH = 128
};

/*
 * Statements that need no instruction share an address with the next. gcc numbers them from 0, as
 * "views", and a variable may change between them. This one is the instruction's, after them all.
 */
#define KSYM_PROBE_LAST_VIEW UINT32_MAX

/* One copy of a function's code. */
struct ksym_probe_instance {
	struct ksym_probe_debug *debug;
	Dwarf_Die unit;
	Dwarf_Die outer; /* the function that has the stack frame; `die` itself unless inlined */
	Dwarf_Die die;
	bool inlined;
	bool continues; /* the rest of a function that the compiler split, inlined into its start */
	uint64_t entry;
	Dwarf_Die caller; /* the function around it, if it is inlined */
};

KSYM_DEFINE_VEC(ksym_probe_instances, struct ksym_probe_instance);

/* Appends the copies of the functions of that name in a file whose path ends so. Either may be
 * NULL. */
struct ksym_error *ksym_probe_find_instances(struct ksym_probe_debug *debug, const char *function,
					     const char *file, struct ksym_probe_instances *out);
/* Keeps only the instances of the function that contains the line. */
struct ksym_error *ksym_probe_keep_owners(struct ksym_probe_instances *instances, uint32_t line);
/* The function, not inlined, whose code holds `pc`. */
bool ksym_probe_instance_at(struct ksym_probe_debug *debug, uint64_t pc,
			    struct ksym_probe_instance *out);
/* The view at which a function, or an inlined copy, is entered. */
uint32_t ksym_probe_entry_view(Dwarf_Die *die);
/* Whether `file` is the end of `path`, in whole components. */
bool ksym_probe_path_matches(const char *path, const char *file);

struct ksym_probe_statement {
	uint64_t pc;
	uint32_t view, line;
	bool is_call; /* known only as the line that calls an inlined function */
};

KSYM_DEFINE_VEC(ksym_probe_statements, struct ksym_probe_statement);

/* Replaces `out` with the statements of the instance that lie in its own source. */
struct ksym_error *ksym_probe_find_statements(struct ksym_probe_instance *instance,
					      struct ksym_probe_statements *out);

/* The file that declares the DIE, or NULL. An older dwarf_decl_file() misses DWARF 5's file 0. */
const char *ksym_dwarf_source_file(Dwarf_Die *die);

#endif
