/* SPDX-License-Identifier: MIT */
/* The lines of /proc/modules, in any form that base/text.h reads. */
#ifndef KSYM_SYMTAB_PROC_MODULES_H
#define KSYM_SYMTAB_PROC_MODULES_H

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

enum ksym_module_state {
	KSYM_MODULE_LIVE,
	KSYM_MODULE_LOADING,
	KSYM_MODULE_UNLOADING,
};

struct ksym_modules_entry {
	const char *name;
	uint64_t address; /* 0: hidden, or the module has no code */
	uint64_t size;	  /* of code and data together */
	enum ksym_module_state state;
};

/* All zeros is empty. It does not refer to the parsed bytes. */
struct ksym_modules {
	KSYM_VEC(struct ksym_modules_entry) entries; /* in the order of the file */
	struct ksym_arena arena;
};

/*
 * Lines above and below the list, such as a prompt, are skipped. An error has a code from
 * enum ksym_list_fault and a message that starts with `name`. After KSYM_LIST_HIDDEN, `out` still
 * holds the names and sizes; after any other it is empty. Free it either way.
 *
 * KSYM_LIST_EMPTY is what a kernel without loaded modules gives, too.
 */
struct ksym_error *ksym_modules_parse(const void *bytes, size_t size, const char *name,
				      struct ksym_modules *out);
/* The same for an open file, in any form that base/line_reader.h reads. */
struct ksym_error *ksym_modules_read(int fd, const char *name, struct ksym_modules *out);
void ksym_modules_free(struct ksym_modules *modules);

#endif
