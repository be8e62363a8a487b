/* SPDX-License-Identifier: MIT */
/*
 * The lines of /proc/kallsyms, System.map or nm, in any form that base/text.h reads. This only
 * parses: which lines name code, and how far each reaches, is for the caller to decide.
 */
#ifndef KSYM_SYMTAB_KALLSYMS_H
#define KSYM_SYMTAB_KALLSYMS_H

#include "base/text.h"

enum {
	KSYM_KALLSYMS_MAX_NAME = UINT16_MAX,
};

/* One parsed line. The strings are not terminated, and last only for the visit. */
struct ksym_kallsyms_line {
	uint64_t address;
	const char *name;
	const char *owner; /* the column without its brackets: "ext4", "bpf" */
	size_t name_len;
	size_t owner_len; /* 0 for the core kernel */
	char type;	  /* nm's letter */
};

struct ksym_kallsyms_reader {
	/* Gets the lines in the order of the file. It may be NULL. */
	struct ksym_error *(*visit)(void *context, const struct ksym_kallsyms_line *line);
	void *context;

	/* The list has _stext and no _etext, so it was probably cut between two lines. */
	bool lacks_etext;
	/* The length of the kernel's own lines, which come first. */
	uint64_t core_bytes;
};

/*
 * Lines above and below the list, such as a prompt, are skipped. A fault of the list has a code
 * from enum ksym_list_fault and a message that starts with `name`. It is known only at the end,
 * and the caller must then drop all that it was given.
 */
struct ksym_error *ksym_kallsyms_parse(const void *bytes, size_t size, const char *name,
				       struct ksym_kallsyms_reader *reader);
/* The same for an open file, which may be compressed. A plain one is never in memory whole. */
struct ksym_error *ksym_kallsyms_read(int fd, const char *name,
				      struct ksym_kallsyms_reader *reader);

/* Whether it is the core kernel's symbol of that name. */
static inline bool ksym_kallsyms_is(const struct ksym_kallsyms_line *line, const char *name)
{
	return line->name_len == strlen(name) && !line->owner_len &&
	       !memcmp(line->name, name, strlen(name));
}

#endif
