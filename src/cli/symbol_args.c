// SPDX-License-Identifier: MIT
#include "cli/symbol_args.h"

#include <sys/resource.h>

#include "base/parallel.h"
#include "cli/terminal.h"

#define ARGS struct symbol_args

const struct option_spec symbol_options[] = {
	OPT_STRING(0, "kallsyms", ARGS, symbol_opts.kallsyms, "FILE",
		   "a copy of the recorded machine's /proc/kallsyms, or its System.map"),
	OPT_STRING(0, "vmlinux", ARGS, symbol_opts.vmlinux, "FILE",
		   "the kernel's ELF file, or its boot image (vmlinuz)"),
	OPT_STRING(0, "proc-modules", ARGS, symbol_opts.proc_modules, "FILE",
		   "a copy of the recorded machine's /proc/modules"),
	OPT_STRING(0, "vmcore", ARGS, symbol_opts.vmcore, "FILE",
		   "a memory dump of the kernel, which gives its symbols and modules"),
	OPT_STRINGS(0, "module-path", ARGS, symbol_opts.module_paths, "PATH",
		    "a .ko file, or a build tree to search for modules; may be repeated"),
	OPT_STRING(0, "symfs", ARGS, symbol_opts.symfs, "DIR",
		   "a copy of the recorded machine's file tree, to search instead of /"),
	OPT_STRING(0, "guestkallsyms", ARGS, symbol_opts.guest_kallsyms, "FILE",
		   "a copy of a guest's /proc/kallsyms"),
	OPT_STRING(0, "guestmodules", ARGS, symbol_opts.guest_modules, "FILE",
		   "a copy of a guest's /proc/modules"),
	OPT_STRING(0, "guestvmlinux", ARGS, symbol_opts.guest_vmlinux, "FILE",
		   "a guest kernel's ELF file, or its boot image"),
	OPT_STRING(0, "guestvmcore", ARGS, symbol_opts.guest_vmcore, "FILE",
		   "a guest's memory dump, as from 'virsh dump --memory-only'"),
	OPT_STRING(0, "guest-kaslr-offset", ARGS, symbol_opts.guest_kaslr_offset, "HEX",
		   "a guest's KASLR offset, or its console's 'Kernel Offset:' line"),
	OPT_STRING(0, "guestmount", ARGS, symbol_opts.guest_mount, "DIR",
		   "holds each guest's file tree, under the pid of its VMM"),
	OPT_STRING(0, "buildid-dir", ARGS, symbol_opts.buildid_dir, "DIR",
		   "the build-id cache (default: ~/.debug)"),
	OPT_STRINGS(0, "source", ARGS, symbol_opts.source_dirs, "DIR",
		    "a tree to search for source files; may be repeated"),
	OPT_STRINGS(0, "prefix-map", ARGS, symbol_opts.prefix_maps, "OLD=NEW",
		    "read source files that were built under OLD from NEW; may be repeated"),
	OPT_FLAG(0, "trust-symbols", ARGS, symbol_opts.trust_symbols,
		 "use symbol files even if they are from another build"),
	OPT_FLAG(0, "no-demangle", ARGS, no_demangle, "leave C++ and Rust names as they are"),
	OPT_UINT(0, "jobs", ARGS, jobs, "N",
		 "the most threads to use (default: one for each core)"),
	OPT_END,
};

static const struct ksym_option_names flag_names = {
	.vmlinux = "--vmlinux",
	.kallsyms = "--kallsyms",
	.proc_modules = "--proc-modules",
	.symfs = "--symfs",
	.module_paths = "--module-path",
	.guest_vmlinux = "--guestvmlinux",
	.guest_kallsyms = "--guestkallsyms",
	.guest_modules = "--guestmodules",
	.guest_mount = "--guestmount",
	.vmcore = "--vmcore",
	.guest_vmcore = "--guestvmcore",
	.guest_kaslr_offset = "--guest-kaslr-offset",
	.source_dirs = "--source",
	.prefix_maps = "--prefix-map",
	.trust_symbols = "--trust-symbols",
	.force = "-f",
};

static const char *get_env(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/*
 * A thread reserves 72 MiB of addresses for its stack and for malloc(), and uses little of them.
 * Under `ulimit -v`, most of the limit must be left for data.
 */
static unsigned int most_jobs(void)
{
	const rlim_t addresses_per_job = 256 << 20;
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur / addresses_per_job >= KSYM_MAX_JOBS)
		return KSYM_MAX_JOBS;
	return (unsigned int)(limit.rlim_cur / addresses_per_job) ?: 1;
}

struct ksym_error *symbol_args_prepare(struct symbol_args *args)
{
	struct ksym_symbol_opts *symbol_opts = &args->symbol_opts;
	const char *home = get_env("HOME");

	if (symbol_opts->log == &args->log) /* a second call */
		return NULL;
	args->log = KSYM_LOG_INIT;
	args->jobs = KSYM_MIN(args->jobs ?: ksym_default_jobs(), most_jobs());
	symbol_opts->log = &args->log;
	symbol_opts->names = &flag_names;
	args->downloads.progress = progress_show_download;
	symbol_opts->downloads = &args->downloads;
	symbol_opts->demangle = !args->no_demangle;
	symbol_opts->debuginfod_urls = args->offline ? NULL : get_env("DEBUGINFOD_URLS");
	if (!symbol_opts->buildid_dir)
		symbol_opts->buildid_dir = get_env("PERF_BUILDID_DIR");
	if (!symbol_opts->buildid_dir && home) {
		args->default_buildid_dir = ksym_format("%s/.debug", home);
		KSYM_TRY_ALLOC(args->default_buildid_dir);
		symbol_opts->buildid_dir = args->default_buildid_dir;
	}
	ksym_vec_for_each(map, &symbol_opts->prefix_maps) {
		if (!strchr(*map, '='))
			return ksym_error_new("--prefix-map %s: expected OLD=NEW", *map);
	}
	return ksym_symbol_opts_check(symbol_opts);
}

void symbol_args_show_log(struct symbol_args *args)
{
	struct ksym_log_entry entry;

	for (; ksym_log_get(&args->log, args->log_shown, &entry); args->log_shown++) {
		if (!args->quiet && (entry.level == KSYM_LOG_WARNING || args->verbose))
			say("%s", entry.text);
	}
}

void symbol_args_free(struct symbol_args *args)
{
	ksym_vec_free(&args->symbol_opts.module_paths);
	ksym_vec_free(&args->symbol_opts.source_dirs);
	ksym_vec_free(&args->symbol_opts.prefix_maps);
	ksym_log_free(&args->log);
	free(KSYM_TAKE(args->default_buildid_dir));
}
