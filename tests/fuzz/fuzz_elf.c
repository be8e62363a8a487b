// SPDX-License-Identifier: MIT
/* An ELF file as a program, a vmlinux or a module; then kallsyms and /proc/modules to place it. */
#include "api/resolver.h"
#include "find/debug_file.h"
#include "fuzz/harness.h"
#include "kernel/module/module.h"
#include "user/names.h"

static void read_as_program(const struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_user_names_free) struct ksym_user_names names = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *mini = NULL;

	succeeds(ksym_mini_debug_info_open(elf, &mini));
	if (succeeds(ksym_user_names_read_ranges(&names, elf, NULL)) &&
	    succeeds(ksym_user_names_read(&names, elf, NULL, mini)) && names.table)
		question_table(names.table);
}

/* The first lookups in a file that is opened by itself read only the symbols around them. */
static void resolve_as_file(const struct ksym_elf *elf, const char *path,
			    const struct ksym_symbol_opts *symbol_opts)
{
	struct ksym_resolver *resolver = NULL;
	struct ksym_files *files;
	struct ksym_result result;

	require_ok(ksym_files_for_opts(symbol_opts, &files));
	succeeds(ksym_resolver_open_elf(files, path, 0, &resolver));
	for (size_t i = 0; resolver && i < elf->sections.len && i < 32; i++) {
		const struct ksym_elf_section *section = &elf->sections.at[i];

		require_ok(ksym_resolve(resolver, section->address + section->size / 2, &result,
					sizeof(result)));
		require(!result.symbol == !!result.reason);
		touch(result.symbol);
	}
	ksym_resolver_close(resolver);
	ksym_files_close(files);
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	const struct ksym_kernel_facts facts = { KSYM_KERNEL_HOST, .release = FUZZ_RELEASE };
	struct ksym_bytes file = take_part(&input), symbols = take_part(&input);
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = as_elf(file);
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *kernel = NULL;
	struct ksym_image *module;
	const char *name;

	if (!elf)
		return;
	read_as_program(elf);
	resolve_as_file(elf, as_file(file), symbol_opts);

	name = ksym_modinfo(elf, "name");
	if (elf->type == ET_REL)
		require(ksym_vec_push(&symbol_opts->module_paths, as_file(file)));
	else
		symbol_opts->vmlinux = as_file(file);
	symbol_opts->kallsyms = symbols.size ? as_file(symbols) : NULL;
	symbol_opts->proc_modules = input.size ? as_file(input) : NULL;

	require_ok(ksym_kernel_new(symbol_opts, &facts, &kernel));
	question_kernel(kernel);
	if (name && succeeds(ksym_kernel_module(kernel, name, &module)))
		question_image(module);
	ksym_vec_free(&symbol_opts->module_paths);
}
