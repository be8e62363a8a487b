// SPDX-License-Identifier: MIT
#include "cli/symbol_args.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cli/terminal.h"

#define ARGS struct symbol_args

const struct option_spec symbol_options[] = {
	OPT_STRING(0, "kallsyms", ARGS, sources.kallsyms, "FILE",
		   "a copy of the recorded machine's /proc/kallsyms, or its System.map"),
	OPT_STRING(0, "vmlinux", ARGS, sources.vmlinux, "FILE", "the kernel's ELF file"),
	OPT_STRING(0, "proc-modules", ARGS, sources.proc_modules, "FILE",
		   "a copy of the recorded machine's /proc/modules"),
	OPT_STRINGS(0, "module-path", ARGS, sources.module_paths, "PATH",
		    "a .ko file, or a build tree to search for modules; may be repeated"),
	OPT_STRING(0, "symfs", ARGS, sources.symfs, "DIR",
		   "a copy of the recorded machine's file tree, to search instead of /"),
	OPT_STRING(0, "guestkallsyms", ARGS, sources.guest_kallsyms, "FILE",
		   "a copy of a guest's /proc/kallsyms"),
	OPT_STRING(0, "guestmodules", ARGS, sources.guest_modules, "FILE",
		   "a copy of a guest's /proc/modules"),
	OPT_STRING(0, "guestvmlinux", ARGS, sources.guest_vmlinux, "FILE",
		   "a guest kernel's ELF file"),
	OPT_STRING(0, "guestmount", ARGS, sources.guest_mount, "DIR",
		   "holds each guest's file tree, under the pid of its VMM"),
	OPT_STRING(0, "buildid-dir", ARGS, sources.buildid_dir, "DIR",
		   "the build-id cache (default: ~/.debug)"),
	OPT_STRINGS(0, "source", ARGS, sources.source_dirs, "DIR",
		    "a tree to search for source files; may be repeated"),
	OPT_STRINGS(0, "prefix-map", ARGS, sources.prefix_maps, "OLD=NEW",
		    "read source files that were built under OLD from NEW; may be repeated"),
	OPT_FLAG(0, "trust-symbols", ARGS, sources.trust_symbols,
		 "use symbol files even if they are from another build"),
	OPT_FLAG(0, "no-demangle", ARGS, no_demangle, "leave C++ and Rust names as they are"),
	OPT_UINT(0, "jobs", ARGS, jobs, "N",
		 "the most threads to use (default: one for each core)"),
	OPT_END,
};

static const char *get_setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* At once, as a file may be needed only after hours, or not at all. */
static struct ksym_error *check_paths(const struct ksym_sources *sources)
{
	const struct {
		const char *flag, *path;
	} files[] = {
		{ "--kallsyms", sources->kallsyms },
		{ "--vmlinux", sources->vmlinux },
		{ "--proc-modules", sources->proc_modules },
		{ "--guestkallsyms", sources->guest_kallsyms },
		{ "--guestvmlinux", sources->guest_vmlinux },
		{ "--guestmodules", sources->guest_modules },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i].path && access(files[i].path, F_OK))
			return ksym_error_os(errno, "%s %s", files[i].flag, files[i].path);
	}
	ksym_vec_for_each(path, &sources->module_paths) {
		if (access(*path, F_OK))
			return ksym_error_os(errno, "--module-path %s", *path);
	}
	ksym_vec_for_each(dir, &sources->source_dirs)
		KSYM_TRY(ksym_check_folder("--source", *dir));
	KSYM_TRY(ksym_check_folder("--symfs", sources->symfs));
	return ksym_check_folder("--guestmount", sources->guest_mount);
}

struct ksym_error *symbol_args_prepare(struct symbol_args *args)
{
	struct ksym_sources *sources = &args->sources;
	const char *home = get_setting("HOME");

	args->notes = KSYM_NOTES_INIT;
	args->jobs = args->jobs ? KSYM_MIN(args->jobs, (unsigned int)KSYM_MAX_JOBS)
				: ksym_default_jobs();
	sources->notes = &args->notes;
	args->downloads.progress = progress_show_download;
	sources->downloads = &args->downloads;
	sources->demangle = !args->no_demangle;
	sources->debuginfod_urls = get_setting("DEBUGINFOD_URLS");
	if (!sources->buildid_dir)
		sources->buildid_dir = get_setting("PERF_BUILDID_DIR");
	if (!sources->buildid_dir && home) {
		args->default_buildid_dir = ksym_format("%s/.debug", home);
		KSYM_TRY_ALLOC(args->default_buildid_dir);
		sources->buildid_dir = args->default_buildid_dir;
	}
	ksym_vec_for_each(map, &sources->prefix_maps) {
		if (!strchr(*map, '='))
			return ksym_error_new("--prefix-map %s: expected OLD=NEW", *map);
	}
	return check_paths(sources);
}

void symbol_args_show_notes(struct symbol_args *args)
{
	struct ksym_note note;

	for (; ksym_notes_get(&args->notes, args->notes_shown, &note); args->notes_shown++) {
		if (!args->quiet && (note.level == KSYM_NOTE_WARNING || args->verbose))
			say("%s", note.text);
	}
}

void symbol_args_free(struct symbol_args *args)
{
	ksym_vec_free(&args->sources.module_paths);
	ksym_vec_free(&args->sources.source_dirs);
	ksym_vec_free(&args->sources.prefix_maps);
	ksym_notes_free(&args->notes);
	free(KSYM_TAKE(args->default_buildid_dir));
}
