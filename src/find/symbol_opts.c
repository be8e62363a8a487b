// SPDX-License-Identifier: MIT
#include "find/symbol_opts.h"

#include "base/file.h"

const struct ksym_option_names *ksym_option_names(const struct ksym_symbol_opts *opts)
{
	static const struct ksym_option_names library = {
		.vmlinux = "ksym_options.vmlinux",
		.kallsyms = "ksym_options.kallsyms",
		.proc_modules = "ksym_options.proc_modules",
		.symfs = "ksym_options.symfs",
		.module_paths = "ksym_options.module_paths",
		.guest_vmlinux = "ksym_options.guest_vmlinux",
		.guest_kallsyms = "ksym_options.guest_kallsyms",
		.guest_modules = "ksym_options.guest_modules",
		.guest_mount = "ksym_options.guest_mount",
		.source_dirs = "a source directory",
		.prefix_maps = "a prefix map",
		.trust_symbols = "KSYM_OPEN_TRUST_SYMBOLS",
	};

	return opts->names ?: &library;
}

static struct ksym_error *check_file(const char *option, const char *path)
{
	return path && access(path, F_OK) ? ksym_error_os(errno, "%s %s", option, path) : NULL;
}

struct ksym_error *ksym_symbol_opts_check(const struct ksym_symbol_opts *opts)
{
	const struct ksym_option_names *names = ksym_option_names(opts);

	KSYM_TRY(check_file(names->kallsyms, opts->kallsyms));
	KSYM_TRY(check_file(names->vmlinux, opts->vmlinux));
	KSYM_TRY(check_file(names->proc_modules, opts->proc_modules));
	KSYM_TRY(check_file(names->guest_kallsyms, opts->guest_kallsyms));
	KSYM_TRY(check_file(names->guest_vmlinux, opts->guest_vmlinux));
	KSYM_TRY(check_file(names->guest_modules, opts->guest_modules));
	ksym_vec_for_each(path, &opts->module_paths)
		KSYM_TRY(check_file(names->module_paths, *path));
	ksym_vec_for_each(dir, &opts->source_dirs)
		KSYM_TRY(ksym_check_folder(names->source_dirs, *dir));
	KSYM_TRY(ksym_check_folder(names->symfs, opts->symfs));
	return ksym_check_folder(names->guest_mount, opts->guest_mount);
}

static size_t length_if_below(const char *root, const char *path)
{
	size_t len = root ? strlen(root) : 0;

	while (len && root[len - 1] == '/')
		len--;
	return len && !strncmp(path, root, len) && path[len] == '/' ? len : 0;
}

size_t ksym_path_tree_length(const struct ksym_symbol_opts *symbol_opts, const char *path)
{
	return KSYM_MAX(length_if_below(symbol_opts->symfs, path),
			length_if_below(symbol_opts->guest_mount, path));
}
