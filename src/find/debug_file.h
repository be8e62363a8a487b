/* SPDX-License-Identifier: MIT */
/* Where separate debug files are kept, by the conventions of GDB and the distributions. */
#ifndef KSYM_FIND_DEBUG_FILE_H
#define KSYM_FIND_DEBUG_FILE_H

#include "elf/file.h"
#include "find/symbol_opts.h"

/* ROOT/usr/lib/debug/.build-id/xx/rest.debug, from malloc(). NULL when memory is short. */
char *ksym_debug_path_by_id(const char *root, const struct ksym_build_id *id);

/*
 * Appends the places under `root` (NULL: "/") that may hold the debug file of `path`, the likeliest
 * first: by build id, by the debuglink in `elf` (which may be NULL), and under /usr/lib/debug.
 * The strings go in the arena. It opens nothing.
 */
struct ksym_error *ksym_debug_candidates(const char *root, const char *path,
					 const struct ksym_build_id *id, const struct ksym_elf *elf,
					 struct ksym_arena *arena, struct ksym_paths *out);

/* For files without a build id: whether `debug` has the checksum in the debuglink of `elf`. */
bool ksym_debuglink_matches(const struct ksym_elf *elf, const struct ksym_elf *debug);

/* The small debug file that is packed into a stripped one. Leaves `*out` alone if there is none. */
struct ksym_error *ksym_mini_debug_info_open(const struct ksym_elf *elf, struct ksym_elf **out);

#endif
