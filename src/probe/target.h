/* SPDX-License-Identifier: MIT */
/* What is probed: a kernel, one of its modules, or a user file. */
#ifndef KSYM_PROBE_TARGET_H
#define KSYM_PROBE_TARGET_H

#include "api/resolver.h"
#include "btf/btf.h"
#include "probe/debug.h"
#include "probe/sdt.h"
#include "symtab/demangle.h"

/* Addresses at which the kernel allows no probe. */
struct ksym_probe_blacklisted {
	uint64_t start, end;
	const char *why;
};

struct ksym_probe_btf {
	const struct ksym_image *image; /* NULL for a module's own base */
	struct btf *btf;
};

struct ksym_probe_target {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_image *image; /* the core kernel, the module or the user file */

	struct ksym_resolver *resolver;
	struct ksym_kernel *kernel; /* the resolver's; NULL for a user file */
	char *path;		    /* of the user file, absolute */

	KSYM_VEC(struct ksym_probe_debug *) debugs;
	KSYM_VEC(struct ksym_probe_btf) btfs;
	struct ksym_elf *elf; /* the user file, once its markers are read */
	struct ksym_sdt_markers markers;
	KSYM_VEC(struct ksym_probe_blacklisted) blacklist;
	bool has_blacklist, has_live_blacklist;
};

/*
 * `module` is a name, the path of a .ko among the module paths, or NULL for the whole kernel. With
 * `running`, the symbols must be the running kernel's. Free the target after a failure too.
 */
struct ksym_error *ksym_probe_target_kernel(const struct ksym_symbol_opts *symbol_opts,
					    const char *module, bool running,
					    struct ksym_probe_target *out);
/* A `path` without a slash that is not in the current directory is looked for in $PATH. */
struct ksym_error *ksym_probe_target_file(const struct ksym_symbol_opts *symbol_opts,
					  const char *path, struct ksym_probe_target *out);
void ksym_probe_target_free(struct ksym_probe_target *target);

struct ksym_probe_symbol {
	struct ksym_image *image;
	struct ksym_symbol symbol; /* `start` is an offset of the image */
};

KSYM_DEFINE_VEC(ksym_probe_symbols, struct ksym_probe_symbol);

/*
 * Appends the symbols of a name, as in ksym_symtab_find_name(), or with NULL all. They come from
 * `image`, or with NULL from the target, and the whole kernel includes its loaded modules.
 */
struct ksym_error *ksym_probe_find_symbols(const struct ksym_probe_target *target,
					   struct ksym_image *image, const char *name,
					   struct ksym_probe_symbols *out);
/* Counts the symbols with exactly that name. `first`, unless NULL, gets the start of the first. */
struct ksym_error *ksym_probe_count_symbols(const struct ksym_probe_target *target,
					    struct ksym_image *image, const char *name,
					    size_t *count, uint64_t *first);
/* Whether the symbol is the start of code that can be called. */
bool ksym_probe_is_function(const struct ksym_symbol *symbol);

/* The image's DWARF, which the target owns. Fails with ENOENT if there is none. */
struct ksym_error *ksym_probe_target_debug(struct ksym_probe_target *target,
					   struct ksym_image *image, struct ksym_probe_debug **out);

/* Fills `markers`. Fails if the target is no user file, or has none. */
struct ksym_error *ksym_probe_target_markers(struct ksym_probe_target *target);

/* Why no probe may go there, as a clause that follows "it"; or NULL if one may. */
struct ksym_error *ksym_probe_blacklisted(struct ksym_probe_target *target,
					  struct ksym_location location, const char **why);
/* The same for a module's section, whose name may be NULL. */
const char *ksym_probe_section_blacklisted(const char *section);

#endif
