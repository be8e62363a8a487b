/* SPDX-License-Identifier: MIT */
/* Where the user says that symbols may come from. Every command fills this from the same flags. */
#ifndef KSYM_FIND_SYMBOL_OPTS_H
#define KSYM_FIND_SYMBOL_OPTS_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/log.h"
#include "base/path.h"

KSYM_DEFINE_VEC(ksym_paths, const char *);

/* What all downloads from symbol servers share. All zeros is the default. */
struct ksym_downloads {
	/* Any thread may call it. `total` is 0 while unknown; the last call has `finished`. */
	void (*progress)(const char *what, uint64_t done, uint64_t total, bool finished);
	atomic_bool stalled; /* a server ran into the time limit, so none is asked again */
};

/* What the caller calls each option, for messages that advise one. */
struct ksym_option_names {
	const char *vmlinux, *kallsyms, *proc_modules, *symfs, *module_paths;
	const char *guest_vmlinux, *guest_kallsyms, *guest_modules, *guest_mount;
	const char *vmcore, *guest_vmcore, *guest_kaslr_offset;
	const char *source_dirs, *prefix_maps, *trust_symbols, *force;
};

/* NULL means "not given". The options are constant once parsed, and outlive their users. */
struct ksym_symbol_opts {
	const char *vmlinux;
	const char *kallsyms; /* or a System.map */
	const char *proc_modules;
	const char *vmcore;		/* a memory dump */
	const char *symfs;		/* a copy of the host's file tree; never serves a guest */
	struct ksym_paths module_paths; /* .ko files and build trees */
	struct ksym_paths elf_paths;	/* user files and trees of them, to search by build id */

	const char *guest_vmlinux;
	const char *guest_kallsyms;
	const char *guest_modules;
	const char *guest_vmcore;
	const char *guest_kaslr_offset; /* as the guest's console prints it */
	const char *guest_mount;	/* holds a tree for each guest, named by its VMM's pid */

	struct ksym_paths source_dirs; /* trees of source files */
	struct ksym_paths prefix_maps; /* "OLD=NEW", for the paths of source files */

	const char *buildid_dir;	  /* perf's cache; NULL: use none */
	const char *debuginfod_urls;	  /* NULL: touch no network */
	struct ksym_downloads *downloads; /* may be NULL */

	bool trust_symbols; /* use files that the identity checks reject */
	bool demangle;
	bool few_lookups; /* are likely, so the first ones need not pay for a vmlinux's table */
	bool force;	  /* use recordings and JIT maps that belong to another user */

	struct ksym_log *log;
	const struct ksym_option_names *names; /* NULL: those of ksym.h */
};

const struct ksym_option_names *ksym_option_names(const struct ksym_symbol_opts *opts);
/* Fails if a named path is missing. Call it early: a file may be needed only after hours. */
struct ksym_error *ksym_symbol_opts_check(const struct ksym_symbol_opts *opts);
/* False if none was given, or if it is malformed. */
bool ksym_guest_kaslr_offset(const struct ksym_symbol_opts *opts, uint64_t *out);

/* Whether a file that names the core kernel was given: for the host, and for guests. */
static inline bool ksym_names_kernel_file(const struct ksym_symbol_opts *opts)
{
	return opts->vmlinux || opts->kallsyms || opts->vmcore;
}

static inline bool ksym_names_guest_file(const struct ksym_symbol_opts *opts)
{
	return opts->guest_vmlinux || opts->guest_kallsyms || opts->guest_vmcore ||
	       opts->guest_mount;
}

/* How much of `path` is the `symfs` or `guest_mount` directory; 0 if it lies in neither. */
size_t ksym_path_tree_length(const struct ksym_symbol_opts *symbol_opts, const char *path);

#endif
