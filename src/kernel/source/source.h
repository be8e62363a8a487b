/* SPDX-License-Identifier: MIT */
/*
 * A symbol source: the symbols and modules of one boot of one kernel, from a kallsyms, a snapshot
 * or the like. A source only reads. verify/source.h decides whether it is used.
 */
#ifndef KSYM_KERNEL_SOURCE_SOURCE_H
#define KSYM_KERNEL_SOURCE_SOURCE_H

#include "base/cursor.h"
#include "base/hash.h"
#include "base/log.h"
#include "kernel/symlist.h"

struct ksym_source;

/* What callers may ask about a source. None asks which kind it is. */
enum ksym_source_cap {
	KSYM_SOURCE_LINK_ADDRESSES = 1 << 0, /* without the KASLR offset of any boot */
	KSYM_SOURCE_ANY_BOOT = 1 << 1,	     /* copied at an unknown time, in any boot */
	KSYM_SOURCE_WITH_SAMPLES = 1 << 2,   /* copied by the recorder */
	KSYM_SOURCE_LIVE = 1 << 3,	     /* read from the running kernel, after the recording */
	KSYM_SOURCE_USER_SUPPLIED = 1 << 4,  /* a machine's files, as the user copied them */
	KSYM_SOURCE_MOMENT = 1 << 5,	     /* a kernel's whole state at one time; has `moment` */
};

/* Each operation is optional. A bad file sets `fault` or gets a warning, and is no error. */
struct ksym_source_ops {
	const char *name; /* the kind of file, in verdicts */
	unsigned int caps;
	/* Sets `release` and `build_id`. Must be cheap: it runs for sources that are not used. */
	struct ksym_error *(*identify)(struct ksym_source *source);
	/* These two fill in the symbol lists, with ksym_source_add(). */
	struct ksym_error *(*read_symbols)(struct ksym_source *source);
	struct ksym_error *(*read_modules)(struct ksym_source *source, struct ksym_log *log);
};

extern const struct ksym_source_ops ksym_snapshot_source_ops, ksym_running_source_ops,
	ksym_cache_source_ops;

/* Where a source's files are. Each path may be NULL. */
struct ksym_source_paths {
	const struct ksym_source_ops *ops;
	const char *root; /* a directory with proc/ and sys/; gives defaults for the next two */
	const char *kallsyms, *modules;
	bool kallsyms_named, modules_named; /* by the user: it must exist, and may be a pipe */
};

KSYM_DEFINE_VEC(ksym_symlists, struct ksym_symlist *);

enum {
	/* Owners of generated code, such as "bpf". The kernel has three. */
	KSYM_MAX_GENERATORS = 16,
};

/* When a source was taken, and what it shows of the time before. */
struct ksym_source_moment {
	int64_t booted_at, taken_at; /* in seconds since 1970; 0 if unknown */
	const char *last_unloaded;   /* a module; "" if none was unloaded, NULL if unknown */
};

struct ksym_source {
	struct ksym_source_paths paths;
	const char *release, *machine; /* NULL if unknown */
	struct ksym_build_id build_id;
	bool has_kaslr_offset;
	uint64_t kaslr_offset; /* of its own addresses */
	struct ksym_source_moment moment;
	struct ksym_bytes text; /* the core kernel's, from _stext on; may be empty */
	bool big_endian;

	struct ksym_symlist *core; /* NULL without symbols */
	struct ksym_symlists modules, generated;
	struct ksym_symlists former; /* replaced by an update, but perhaps still used by images */
	uint64_t core_bytes;	     /* the length of the core kernel's lines in kallsyms */
	bool cut_short;		     /* the list lacks _etext */
	bool modules_read, symbols_read;

	/* Why there are no symbols; NO_SYMBOLS if the file is missing. */
	enum ksym_reason fault;
	const char *fault_text;
	const char *modules_fault; /* why some modules are missing, or NULL */

	struct ksym_index by_name;
	struct ksym_arena arena;
};

static inline bool ksym_source_has(const struct ksym_source *source, enum ksym_source_cap cap)
{
	return source->paths.ops->caps & cap;
}

/* Copies the paths, and reads only the identity. */
struct ksym_error *ksym_source_new(const struct ksym_source_paths *paths, struct ksym_source **out);
/* Drops all symbol lists. */
void ksym_source_clear(struct ksym_source *source);
void ksym_source_free(struct ksym_source *source);
KSYM_DEFINE_CLEANUP(struct ksym_source, ksym_source_free);

KSYM_DEFINE_VEC(ksym_sources, struct ksym_source *);

void ksym_sources_free(struct ksym_sources *sources);

/* Reads the modules and, if asked, the symbols, each once. Fails if a named file is missing. */
struct ksym_error *ksym_source_read(struct ksym_source *source, bool symbols, struct ksym_log *log);
/* Adds the symbols in these lines of kallsyms. After a failure the source has none. */
struct ksym_error *ksym_source_parse(struct ksym_source *source, const void *bytes, size_t size);
/* Moves the module at that index to `former`. */
struct ksym_error *ksym_source_drop_module(struct ksym_source *source, size_t index);
/* Takes the modules, and perhaps the generated code, of a later reading. Equal lists stay. */
struct ksym_error *ksym_source_update(struct ksym_source *source, struct ksym_source *later,
				      bool of_generated);

/* Takes ownership of `symlist`, also on failure. */
struct ksym_error *ksym_source_add(struct ksym_source *source, struct ksym_symlist *symlist);
/* The list of an owner as kallsyms spells it, "" for the core kernel. Adds it if it is new. */
struct ksym_error *ksym_source_symlist(struct ksym_source *source, const char *owner,
				       struct ksym_symlist **out);
/* Adds a symbol with nm's `type` to one of its lists, unless it is of a kind that names nothing. */
struct ksym_error *ksym_source_add_symbol(const struct ksym_source *source,
					  struct ksym_symlist *symlist, const char *name, char type,
					  struct ksym_entry entry);
/* `source` may be NULL. */
struct ksym_symlist *ksym_source_module(const struct ksym_source *source, const char *name);

#endif
