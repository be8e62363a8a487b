// SPDX-License-Identifier: MIT
/* A memory dump: a crashed kernel's vmcore, or a guest's memory as its VMM saved it. */
#include "dump/dump.h"

#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

static struct ksym_error *add_core(struct ksym_source *source, const struct ksym_dump *dump)
{
	const struct ksym_linked_kallsyms *table = &dump->kallsyms;
	struct ksym_symlist *core;

	KSYM_TRY(ksym_source_symlist(source, "", &core));
	ksym_vec_for_each(symbol, &table->symbols)
		KSYM_TRY(ksym_source_add_symbol(source, core, ksym_linked_name(table, symbol),
						symbol->type,
						(struct ksym_entry){ symbol->address }));
	return NULL;
}

static struct ksym_error *add_module(struct ksym_source *source,
				     const struct ksym_dump_module *module)
{
	struct ksym_symlist *symlist =
		ksym_symlist_new(KSYM_SYMLIST_MODULE, ksym_module_name(module->name).text);

	KSYM_TRY(ksym_source_add(source, symlist));
	symlist->base = module->base;
	symlist->size = module->size;
	symlist->build_id = module->build_id;
	if (!module->symbols.len)
		symlist->reason = KSYM_REASON_UNREADABLE;
	ksym_vec_for_each(symbol, &module->symbols)
		KSYM_TRY(ksym_source_add_symbol(
			source, symlist, symbol->name, symbol->type,
			(struct ksym_entry){ symbol->address, symbol->size }));
	ksym_vec_for_each(section, &module->sections)
		KSYM_TRY(ksym_symlist_add(symlist, &symlist->sections, section->name,
					  strlen(section->name),
					  (struct ksym_entry){ section->address }));
	ksym_symlist_sort(symlist);
	return NULL;
}

static struct ksym_error *keep(struct ksym_source *source, const char *text, const char **out)
{
	if (text)
		KSYM_TRY_ALLOC(*out = ksym_arena_strdup(&source->arena, text));
	return NULL;
}

static struct ksym_error *add_moment(struct ksym_source *source, const struct ksym_dump *dump)
{
	struct ksym_source_moment *moment = &source->moment;
	struct stat info;

	/* A copy of the file is younger than the dump, and a guest's clock may be ahead. */
	if (dump->wall_time > 0 && !stat(source->paths.kallsyms, &info)) {
		moment->taken_at = KSYM_MIN(dump->wall_time, (int64_t)info.st_mtime);
		moment->booted_at = moment->taken_at - dump->uptime;
	}
	return keep(source, dump->last_unloaded, &moment->last_unloaded);
}

static struct ksym_error *read_dump(struct ksym_source *source)
{
	KSYM_AUTO(ksym_dump_free) struct ksym_dump dump = { 0 };

	KSYM_TRY(ksym_dump_read(source->paths.kallsyms, &dump));
	KSYM_TRY(add_core(source, &dump));
	ksym_vec_for_each(module, &dump.modules)
		KSYM_TRY(add_module(source, module));
	if (dump.has_whole_text) {
		const char *text = dump.image.data + (dump.stext - dump.image_start);

		source->text.size = dump.etext - dump.stext;
		KSYM_TRY_ALLOC(source->text.data =
				       ksym_arena_copy(&source->arena, text, source->text.size));
		source->big_endian = dump.kallsyms.big_endian;
	}
	source->build_id = dump.build_id;
	source->has_kaslr_offset = dump.has_kaslr_offset;
	source->kaslr_offset = dump.kaslr_offset;
	KSYM_TRY(keep(source, dump.release, &source->release));
	KSYM_TRY(keep(source, dump.machine, &source->machine));
	KSYM_TRY(keep(source, dump.modules_fault, &source->modules_fault));
	return add_moment(source, &dump);
}

/* The identity is known only once the kernel is found, which is most of the work. */
static struct ksym_error *identify(struct ksym_source *source)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *problem = read_dump(source);

	if (!problem)
		return NULL;
	KSYM_TRY_ALLOC(ksym_error_code(problem) != ENOMEM);
	ksym_source_clear(source);
	source->fault = KSYM_REASON_UNREADABLE;
	return keep(source, ksym_error_clause(problem, source->paths.kallsyms),
		    &source->fault_text);
}

static struct ksym_error *warn_of_modules(struct ksym_source *source, struct ksym_log *log)
{
	if (source->modules_fault)
		ksym_warn(log, "%s: modules may have no names: %s", source->paths.kallsyms,
			  source->modules_fault);
	return NULL;
}

static const struct ksym_source_ops ops = { "dump", KSYM_SOURCE_USER_SUPPLIED | KSYM_SOURCE_MOMENT,
					    identify, .read_modules = warn_of_modules };

struct ksym_error *ksym_try_dump(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_source_spec spec = {
		.paths = { &ops, .kallsyms = selection->given.vmcore, .kallsyms_named = true },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
	};

	/* A guest with symbols of its own does not take those that were named for any guest. */
	if (!spec.paths.kallsyms ||
	    (selection->facts->role == KSYM_KERNEL_GUEST && ksym_best_list(selection)))
		return NULL;
	return ksym_source_try(selector, &spec);
}
