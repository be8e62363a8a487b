/* SPDX-License-Identifier: MIT */
/* Where the user says that symbols may come from. Every command fills this from the same flags. */
#ifndef KSYM_FIND_SYMBOL_OPTS_H
#define KSYM_FIND_SYMBOL_OPTS_H

#include <stdatomic.h>

#include "base/log.h"

KSYM_DEFINE_VEC(ksym_paths, const char *);

/* What all downloads from symbol servers share. All zeros is the default. */
struct ksym_downloads {
	/* Any thread may call it. `total` is 0 while unknown; the last call has `finished`. */
	void (*progress)(const char *what, uint64_t done, uint64_t total, bool finished);
	atomic_bool stalled; /* a server ran into the time limit, so none is asked again */
};

/* NULL means "not given". It outlives all that is made from it. */
struct ksym_symbol_opts {
	const char *vmlinux;
	const char *kallsyms; /* or a System.map */
	const char *proc_modules;
	const char *symfs;		/* a copy of the host's file tree; never serves a guest */
	struct ksym_paths module_paths; /* .ko files and build trees */

	const char *guest_vmlinux;
	const char *guest_kallsyms;
	const char *guest_modules;
	const char *guest_mount; /* holds a tree for each guest, named by its VMM's pid */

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
};

#endif
