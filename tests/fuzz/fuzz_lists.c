// SPDX-License-Identifier: MIT
/* Lists in text: kallsyms or a JIT map or a process's maps, then /proc/modules. */
#include "fuzz/harness.h"
#include "symtab/jit_map.h"
#include "symtab/kallsyms.h"
#include "symtab/proc_modules.h"
#include "user/maps.h"

static struct ksym_error *check_line(void *context KSYM_UNUSED,
				     const struct ksym_kallsyms_line *line)
{
	require(line->name_len && !memchr(line->name, '\n', line->name_len));
	require(!line->owner_len || !memchr(line->owner, '\n', line->owner_len));
	return NULL;
}

static void parse_each(struct ksym_bytes symbols, struct ksym_bytes loaded)
{
	struct ksym_kallsyms_reader reader = { check_line };
	KSYM_AUTO(ksym_modules_free) struct ksym_modules modules = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_spans reused = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_jit_remnants remnants = { 0 };
	KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;
	struct ksym_user_map map;
	char access[5];

	if (ksym_maps_parse_line(as_string(symbols), &map, access))
		touch(map.path);
	succeeds(ksym_kallsyms_parse(symbols.data, symbols.size, "kallsyms", &reader));

	succeeds(ksym_modules_parse(loaded.data, loaded.size, "modules", &modules));
	ksym_vec_for_each(entry, &modules.entries)
		touch(entry->name);

	if (succeeds(ksym_jit_map_parse(symbols.data, symbols.size, &reused, &remnants, &table)))
		question_table(table);
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	/* A host's list would be held against the running kernel's, which is slow. */
	const struct ksym_kernel_facts facts = { KSYM_KERNEL_STANDALONE, .release = FUZZ_RELEASE };
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *kernel = NULL;
	struct ksym_bytes symbols = take_part(&input), loaded = take_part(&input);

	parse_each(symbols, loaded);
	symbol_opts->kallsyms = as_file(symbols);
	symbol_opts->proc_modules = loaded.size ? as_file(loaded) : NULL;
	require_ok(ksym_kernel_new(symbol_opts, &facts, &kernel));
	question_kernel(kernel);
}
