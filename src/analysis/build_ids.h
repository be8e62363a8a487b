/* SPDX-License-Identifier: MIT */
/* The build ids of a recording's files and of a kernel, for buildid-list and buildid-cache. */
#ifndef KSYM_ANALYSIS_BUILD_IDS_H
#define KSYM_ANALYSIS_BUILD_IDS_H

#include "api/resolver.h"
#include "find/cache.h"

/*
 * Appends the recording's build-id table or, with `only_hit` or without a table, the files that
 * samples hit. The names live as long as the replay.
 */
struct ksym_error *ksym_build_ids_of_recording(struct ksym_replay *replay, bool only_hit,
					       ksym_progress_fn *progress,
					       struct ksym_cache_entries *out);
/* Appends the files with a build id that samples or their call chains hit, each once. */
struct ksym_error *ksym_build_ids_of_chains(struct ksym_replay *replay, ksym_progress_fn *progress,
					    struct ksym_cache_entries *out);
/* Appends one line for each. An unknown id is left blank. */
void ksym_build_ids_put(struct ksym_buf *out, const struct ksym_cache_entries *entries);
/* Appends the build id, start, end and name of vmlinux and of each module. */
void ksym_build_ids_put_kernel_maps(struct ksym_buf *out, const struct ksym_kernel *kernel);
/* Prefers a vmlinux with DWARF. Fails with ENOENT, and lists the paths that were tried. */
struct ksym_error *ksym_matching_vmlinux(const struct ksym_kernel *kernel, const char **path);

#endif
