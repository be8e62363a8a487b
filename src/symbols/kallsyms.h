/* SPDX-License-Identifier: MIT */
/*
 * The lines of /proc/kallsyms, System.map or nm, in any form that base/text.h reads. This only
 * parses: which entries name code, and how far each reaches, is for the caller to decide.
 */
#ifndef KSYM_SYMBOLS_KALLSYMS_H
#define KSYM_SYMBOLS_KALLSYMS_H

#include "base/hash.h"
#include "base/text.h"
#include "base/vec.h"

enum {
	KSYM_KALLSYMS_CORE = 0, /* the owner of a line without a [module] column */
	KSYM_KALLSYMS_MAX_NAME = UINT16_MAX,
};

struct ksym_kallsyms_entry {
	uint64_t address;
	const char *name; /* not terminated */
	uint32_t owner;	  /* an index into `owners` */
	uint16_t name_len;
	char type; /* nm's letter */
};

/* All zeros is empty. Names point into the parsed bytes, which must outlive it. */
struct ksym_kallsyms {
	KSYM_VEC(struct ksym_kallsyms_entry) entries; /* in the order of the file */
	/* "" for the core kernel, then each distinct column without brackets: "ext4", "bpf". */
	KSYM_VEC(const char *) owners;
	/* It has _stext and no _etext, so it was probably cut between two lines: worth a warning.
	 */
	bool lacks_etext;

	struct ksym_text text;
	struct ksym_arena arena;
};

/*
 * Lines above and below the list, such as a prompt, are skipped. An error has a code from
 * enum ksym_list_fault and a message that starts with `name`; `out` is then empty.
 */
struct ksym_error *ksym_kallsyms_parse(const void *bytes, size_t size, const char *name,
				       struct ksym_kallsyms *out);
void ksym_kallsyms_free(struct ksym_kallsyms *kallsyms);

/* The lowest entry of the core kernel with that name, or NULL. It scans all the entries. */
const struct ksym_kallsyms_entry *ksym_kallsyms_find(const struct ksym_kallsyms *kallsyms,
						     const char *name);

static inline bool ksym_kallsyms_is_named(const struct ksym_kallsyms_entry *entry, const char *name)
{
	return entry->name_len == strlen(name) && !memcmp(entry->name, name, entry->name_len);
}

#endif
