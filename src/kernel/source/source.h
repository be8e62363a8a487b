/* SPDX-License-Identifier: MIT */
/*
 * A witness is one view of one boot: a symbol list, with whatever lies beside it to say which
 * kernel it is and where the modules were. This only reads; judge.h decides whether it counts.
 */
#ifndef KSYM_KERNEL_SOURCE_SOURCE_H
#define KSYM_KERNEL_SOURCE_SOURCE_H

#include "base/hash.h"
#include "base/log.h"
#include "kernel/symlist.h"

enum ksym_source_kind {
	KSYM_SOURCE_SUPPLIED,	/* files that the user named, or a tree */
	KSYM_SOURCE_SYSTEM_MAP, /* link-time addresses */
	KSYM_SOURCE_SNAPSHOT,
	KSYM_SOURCE_KCORE_DIR,
	KSYM_SOURCE_CACHE,
	KSYM_SOURCE_RUNNING,
};

/* Where its files are. Each may be NULL. */
struct ksym_source_paths {
	enum ksym_source_kind kind;
	const char *root; /* of a tree with proc/ and sys/; it stands in for the next two */
	const char *kallsyms, *modules;
	bool kallsyms_named, modules_named; /* by a flag: it must exist, and may be a pipe */
};

KSYM_DEFINE_VEC(ksym_symlists, struct ksym_symlist *);

enum {
	/* Owners of generated code, such as "bpf". The kernel has three. */
	KSYM_MAX_GENERATORS = 16,
};

struct ksym_source {
	struct ksym_source_paths paths;
	const char *release, *machine; /* NULL if unknown */
	struct ksym_build_id build_id;

	struct ksym_symlist *core; /* NULL without symbols */
	struct ksym_symlists modules, generated;
	struct ksym_symlists former; /* what an update replaced; images may still use it */
	uint64_t core_bytes;	     /* the length of the core's lines in the file */
	bool cut_short;		     /* the list lacks _etext */
	bool lists_read, symbols_read;

	/* Why there are no symbols; NO_SYMBOLS if the file is just not there. */
	enum ksym_reason fault;
	const char *fault_text;

	struct ksym_index by_name;
	struct ksym_arena arena;
};

/* Reads only the release and the build id, which is cheap. */
struct ksym_error *ksym_source_new(const struct ksym_source_paths *paths, struct ksym_source **out);
void ksym_source_free(struct ksym_source *source);
KSYM_DEFINE_CLEANUP(struct ksym_source, ksym_source_free);

/*
 * Reads the list of modules and, if asked, the symbols, each once. An unfit file sets `fault` or
 * costs a warning; the call fails only if a named file cannot be opened.
 */
struct ksym_error *ksym_source_read(struct ksym_source *source, bool symbols, struct ksym_log *log);
/* Adds the modules and generated code among these lines of kallsyms. A failure leaves none. */
struct ksym_error *ksym_source_parse(struct ksym_source *source, const void *bytes, size_t size);

/* Takes the modules and generated code of a later reading. Those that are the same stay put. */
struct ksym_error *ksym_source_update(struct ksym_source *source, struct ksym_source *later);

/* Takes the unit over, also on failure. */
struct ksym_error *ksym_source_add(struct ksym_source *source, struct ksym_symlist *symlist);
/* `witness` may be NULL. */
struct ksym_symlist *ksym_source_module(const struct ksym_source *source, const char *name);

/* The tree whose proc/kallsyms is at `path`, from malloc(); NULL if it lies in none. */
struct ksym_error *ksym_source_root_of(const char *path, char **root);

#endif
