/* SPDX-License-Identifier: MIT */
/*
 * The one resolver: the kernel or user file whose addresses are named. The commands and ksym.h both
 * open it with the calls below, and close it with ksym_resolver_close().
 */
#ifndef KSYM_API_RESOLVER_H
#define KSYM_API_RESOLVER_H

#include "kernel/symref.h"
#include "replay/replay.h"

/* Read-only outside api/. */
struct ksym_resolver {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_kernel *kernel;    /* NULL for user code */
	struct ksym_image *file;       /* set only if addresses are offsets in one file */
	struct ksym_replay *recording; /* owns `kernel`; NULL without a recording */
	int32_t vmm_pid;
	uint64_t time;

	struct ksym_kernel_watch *watch;      /* set only if the running kernel is followed */
	struct ksym_user_code *user;	      /* set only if it is from a struct ksym_files */
	struct ksym_user_images *user_images; /* else owns `file` */
	struct ksym_symref_finder finder;
	struct ksym_settings *settings; /* owns `symbol_opts`, for ksym_resolver_open() */
};

KSYM_DEFINE_CLEANUP(struct ksym_resolver, ksym_resolver_close);

/* Selects a kernel. All zeros: the files that the options name, or else the running kernel. */
struct ksym_kernel_spec {
	bool running; /* the running kernel, which a named vmlinux or symfs must then match */
	bool follows; /* if it is the running one: notice when its code changes */
	/* These choose among installed kernels, unless the options name a vmlinux or kallsyms. */
	const char *release;
	struct ksym_build_id build_id;
	/* Without `release`: use that of the first .ko among the module paths, or of this module's.
	 */
	const char *module;
};

/* `spec` may be NULL. */
struct ksym_error *ksym_resolver_for_kernel(const struct ksym_symbol_opts *symbol_opts,
					    const struct ksym_kernel_spec *spec,
					    struct ksym_resolver **out);
/* A program or shared library. Its addresses are file offsets. */
struct ksym_error *ksym_resolver_for_file(const struct ksym_symbol_opts *symbol_opts,
					  const char *path, struct ksym_resolver **out);
/* The kernel of KSYM_HOST or of a guest, at `time`. Fails with ENOENT if there is no such guest. */
struct ksym_error *ksym_resolver_for_recording(struct ksym_replay *replay, int32_t vmm_pid,
					       uint64_t time, struct ksym_resolver **out);

/* ksym_files_open() with the program's options, which must outlive the files. */
struct ksym_error *ksym_files_for_opts(const struct ksym_symbol_opts *symbol_opts,
				       struct ksym_files **out);
/* Refreshes a resolver that follows the running kernel, if a change was noticed. */
struct ksym_error *ksym_resolver_catch_up(struct ksym_resolver *resolver);

/* For a kernel, or the offsets of a file. */
static inline struct ksym_location ksym_resolver_locate(const struct ksym_resolver *resolver,
							uint64_t address)
{
	if (resolver->file)
		return (struct ksym_location){ resolver->file, address };
	return ksym_kernel_locate(resolver->kernel, resolver->time, address);
}

/* Looks up "func+0x1a/0x90 [module]" in a kernel. No other thread may use the resolver meanwhile.
 */
struct ksym_error *ksym_resolver_find(struct ksym_resolver *resolver,
				      const struct ksym_symref *symref,
				      struct ksym_symref_result *out);

typedef void ksym_progress_fn(void *context, uint64_t done, uint64_t total);

/* Replays every sample, only to fill the totals, the guests and the miss statistics. */
struct ksym_error *ksym_replay_count_samples(struct ksym_replay *replay,
					     ksym_progress_fn *progress);

#endif
