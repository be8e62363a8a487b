// SPDX-License-Identifier: MIT
#include "find/symbol_opts.h"

#include "base/file.h"
#include "base/text.h"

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
		.vmcore = "ksym_options.vmcore",
		.guest_vmcore = "ksym_options.guest_vmcore",
		.guest_kaslr_offset = "ksym_options.guest_kaslr_offset",
		.source_dirs = "a source directory",
		.prefix_maps = "a prefix map",
		.trust_symbols = "KSYM_OPEN_TRUST_SYMBOLS",
		.force = "KSYM_OPEN_ANY_OWNER",
	};

	return opts->names ?: &library;
}

static struct ksym_error *check_file(const char *option, const char *path)
{
	return path && access(path, F_OK) ? ksym_error_os(errno, "%s %s", option, path) : NULL;
}

bool ksym_guest_kaslr_offset(const struct ksym_symbol_opts *opts, uint64_t *out)
{
	static const char label[] = "Kernel Offset:";
	const char *given = opts->guest_kaslr_offset ?: "", *labelled = strstr(given, label);
	struct ksym_text_line rest = ksym_text_of(labelled ? labelled + strlen(label) : given),
			      word;

	*out = 0;
	rest.end = rest.start + strcspn(rest.start, "\r\n");
	ksym_text_skip_blanks(&rest);
	if (!ksym_text_take_word(&rest, &word) ||
	    !(ksym_text_equals(&word, "disabled") || ksym_text_hex(&word, out)))
		return false;
	return !ksym_text_take_word(&rest, &word) || ksym_text_equals(&word, "from");
}

static struct ksym_error *check_dumps(const struct ksym_symbol_opts *opts)
{
	const struct ksym_option_names *names = ksym_option_names(opts);
	uint64_t offset;

	KSYM_TRY(check_file(names->vmcore, opts->vmcore));
	KSYM_TRY(check_file(names->guest_vmcore, opts->guest_vmcore));
	if (opts->vmcore && opts->kallsyms)
		return ksym_error_new("give %s or %s, not both", names->vmcore, names->kallsyms);
	if (opts->guest_vmcore && opts->guest_kallsyms)
		return ksym_error_new("give %s or %s, not both", names->guest_vmcore,
				      names->guest_kallsyms);
	if (opts->guest_kaslr_offset && !ksym_guest_kaslr_offset(opts, &offset))
		return ksym_error_new(
			"%s %s: expected a hexadecimal number, 'disabled', or the console's 'Kernel Offset:' line",
			names->guest_kaslr_offset, opts->guest_kaslr_offset);
	return NULL;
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
	KSYM_TRY(check_dumps(opts));
	ksym_vec_for_each(path, &opts->module_paths)
		KSYM_TRY(check_file(names->module_paths, *path));
	ksym_vec_for_each(path, &opts->elf_paths)
		KSYM_TRY(check_file("ksym_options.elf_paths", *path));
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
