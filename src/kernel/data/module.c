// SPDX-License-Identifier: MIT
/* The variables of one load of a module: from its .ko if there is one, else from the list. */
#include "kernel/data/tables.h"
#include "kernel/module/files.h"

/*
 * A later load may have its code at the same address, and its data elsewhere: since Linux 6.4, and
 * in older kernels with backports, a module's data has allocations of its own.
 */
bool ksym_module_list_places_data(const struct ksym_module_image *module, uint64_t delta)
{
	const struct ksym_module_instance *instance = &module->instance;

	if (delta)
		return false;
	if (!instance->checked || ksym_is_standalone(module->code.selection))
		return true;
	return ksym_source_is_same_boot(instance->checked) &&
	       !(instance->recorded && (instance->until || instance->module->was_freed));
}

/* Per-CPU offsets depend on the order of loading, so only a list of this very load gives them. */
const struct ksym_entries *ksym_module_listed_per_cpu(const struct ksym_module_image *module)
{
	static const struct ksym_entries none;

	if (!module->symbols.symlist ||
	    !ksym_module_list_places_data(module, module->symbols.delta))
		return &none;
	return &module->symbols.symlist->per_cpu;
}

static bool is_kept(const char *section)
{
	return !ksym_starts_with(section, ".init");
}

struct placement {
	uint64_t start;
	bool is_known, is_refuted;
};

struct elf_reader {
	struct ksym_variables *table;
	const struct ksym_module_image *module;
	const struct ksym_elf *elf;
	struct placement *sections; /* by ELF index */
	struct ksym_index listed;   /* the list's variables, by name */
};

static bool is_data(const struct ksym_elf_section *section)
{
	return (section->flags & SHF_ALLOC) && !ksym_is_code_section(section) &&
	       is_kept(section->name);
}

static void place(struct placement *section, uint64_t start)
{
	section->is_refuted |= section->is_known && section->start != start;
	section->is_known = true;
	section->start = start;
}

static struct ksym_error *index_listed(struct elf_reader *reader, const struct ksym_entries *list)
{
	ksym_vec_for_each(entry, list) {
		const char *name = ksym_symlist_name(reader->module->symbols.symlist, entry);

		if (!ksym_entry_is_code(entry))
			KSYM_TRY_ALLOC(ksym_index_add(&reader->listed,
						      ksym_hash_foreign(name, strlen(name)),
						      (void *)entry));
	}
	return NULL;
}

static struct ksym_error *place_by_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	struct elf_reader *reader = context;
	struct ksym_relocated_symlist list = reader->module->symbols;
	uint64_t hash = ksym_hash_foreign(symbol->name, strlen(symbol->name));
	const struct ksym_entry *entry, *match = NULL;

	if (!is_data(&reader->elf->sections.at[symbol->section]))
		return NULL;
	ksym_index_for_each(entry, &reader->listed, hash) {
		if (!ksym_streq(ksym_symlist_name(list.symlist, entry), symbol->name))
			continue;
		if (match)
			return NULL;
		match = entry;
	}
	if (match)
		place(&reader->sections[symbol->section],
		      match->address + list.delta - symbol->value);
	return NULL;
}

static struct ksym_error *place_sections(struct elf_reader *reader)
{
	const struct ksym_module_image *module = reader->module;
	struct ksym_relocated_symlist sysfs = module->sections, list = module->symbols;

	for (size_t i = 0; sysfs.symlist && i < reader->elf->sections.len; i++) {
		const struct ksym_elf_section *section = &reader->elf->sections.at[i];
		uint64_t start = is_data(section) ? ksym_symlist_find(sysfs.symlist,
								      &sysfs.symlist->sections,
								      section->name)
						  : 0;

		if (start && ksym_module_list_places_data(module, sysfs.delta))
			place(&reader->sections[i], start + sysfs.delta);
	}
	if (list.symlist && ksym_module_list_places_data(module, list.delta))
		KSYM_TRY(index_listed(reader, &list.symlist->symbols));
	KSYM_TRY(index_listed(reader, ksym_module_listed_per_cpu(module)));
	return ksym_elf_each_symbol(reader->elf, SHT_SYMTAB, place_by_symbol, reader);
}

static struct ksym_error *add_elf_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct elf_reader *reader = context;
	const struct ksym_elf_section *section = &reader->elf->sections.at[symbol->section];
	const struct placement *placed = &reader->sections[symbol->section];

	if (!placed->is_known || symbol->value >= section->size)
		return NULL;
	return ksym_variables_add_elf(
		reader->table, symbol,
		(struct ksym_variable){ placed->start + symbol->value, .section = section->name,
					.is_per_cpu = ksym_is_per_cpu_section(section->name) });
}

static void free_reader(struct elf_reader *reader)
{
	free(reader->sections);
	ksym_index_free(&reader->listed);
}

/* Adds nothing if the file puts a variable elsewhere than the kernel had it. */
static struct ksym_error *read_elf(struct ksym_variables *table, const struct ksym_elf *elf,
				   enum ksym_trust trust)
{
	KSYM_AUTO(free_reader)
	struct elf_reader reader = { table, ksym_module_image_of(table->image), elf,
				     calloc(elf->sections.len + 1, sizeof(*reader.sections)) };

	KSYM_TRY_ALLOC(reader.sections);
	KSYM_TRY(place_sections(&reader));
	for (size_t i = 0; i < elf->sections.len; i++) {
		if (reader.sections[i].is_refuted)
			return NULL;
	}
	for (size_t i = 0; i < elf->sections.len; i++) {
		const struct ksym_elf_section *section = &elf->sections.at[i];
		uint64_t start = reader.sections[i].start;
		struct ksym_data_range range = { start, start + section->size, section->name };

		if (reader.sections[i].is_known && !ksym_is_per_cpu_section(section->name))
			KSYM_TRY(ksym_variables_add_range(table, range));
	}
	table->from_elf = true;
	table->big_endian = elf->big_endian;
	table->source = elf->path;
	table->trust = trust;
	return ksym_elf_each_symbol(elf, SHT_SYMTAB, add_elf_symbol, &reader);
}

/* The next writable variable, if it may be in the same allocation; else the end of the page. */
static uint64_t listed_limit(const struct ksym_module_image *module, const struct ksym_entry *entry)
{
	const struct ksym_symlist *list = module->symbols.symlist;
	size_t index = ksym_entries_from(&list->symbols, entry->address + 1);
	const struct ksym_entry *next = index < list->symbols.len ? &list->symbols.at[index] : NULL;

	if (!next || ksym_entry_is_code(next) || !(next->flags & KSYM_ENTRY_WRITABLE) ||
	    next->address - entry->address > (list->size ?: KSYM_PAGE))
		return ksym_page_end(entry->address);
	return next->address;
}

/* Sets the section that sysfs puts the variable in, and ends the variable with it. */
static void bound_by_section(struct ksym_variable *variable, struct ksym_relocated_symlist sysfs)
{
	const struct ksym_entries *sections = &sysfs.symlist->sections;
	size_t next = ksym_entries_from(sections, variable->start - sysfs.delta + 1);

	/* Only sections of code have sizes, and a list of those has no others. */
	if (next && !sections->at[next - 1].size)
		variable->section = ksym_symlist_name(sysfs.symlist, &sections->at[next - 1]);
	if (next < sections->len)
		variable->limit =
			KSYM_MIN(variable->limit, sections->at[next].address + sysfs.delta);
}

static struct ksym_error *read_list(struct ksym_variables *table)
{
	const struct ksym_module_image *module = ksym_module_image_of(table->image);
	struct ksym_relocated_symlist list = module->symbols;
	const struct ksym_entries *per_cpu = ksym_module_listed_per_cpu(module);

	table->source =
		module->instance.checked ? module->instance.checked->label : module->code.source;
	table->trust = module->code.trust;
	ksym_vec_for_each(entry, per_cpu) {
		struct ksym_variable variable = ksym_listed_variable(list.symlist, entry, 0);

		variable.is_per_cpu = true;
		/* What follows the last is unused, or belongs to a module that is nearer. */
		variable.limit = ksym_page_end(ksym_vec_last(per_cpu)->address);
		KSYM_TRY(ksym_variables_add(table, variable));
	}
	if (!ksym_module_list_places_data(module, list.delta))
		return NULL;

	ksym_vec_for_each(entry, &list.symlist->symbols) {
		struct ksym_variable variable =
			ksym_listed_variable(list.symlist, entry, list.delta);
		uint64_t limit =
			entry->flags & KSYM_ENTRY_WRITABLE ? listed_limit(module, entry) : 0;

		if (ksym_entry_is_code(entry))
			continue;
		variable.limit = limit ? limit + list.delta : 0;
		if (module->sections.symlist)
			bound_by_section(&variable, module->sections);
		if (!variable.section || is_kept(variable.section))
			KSYM_TRY(ksym_variables_add(table, variable));
	}
	return NULL;
}

/* The module's file, from the search that ksym_image_object() shares. Under the image's lock. */
static struct ksym_error *find_file(struct ksym_module_image *module, enum ksym_object_use use,
				    const struct ksym_module_file **out)
{
	struct ksym_search *search = &module->objects[use].search;

	*out = &module->objects[use].file;
	if (search->selection)
		return NULL;
	return ksym_module_find_file(module, ksym_need_for(use), KSYM_SEARCH_ALL, search,
				     &module->objects[use].file);
}

static bool has_symtab(const struct ksym_elf *elf)
{
	return elf && ksym_elf_section_of_type(elf, SHT_SYMTAB);
}

static struct ksym_error *load(struct ksym_variables *table)
{
	struct ksym_module_image *module = ksym_module_image_of(table->image);
	const struct ksym_module_file *file =
		&(struct ksym_module_file){ module->elf, module->code.trust };

	if (module->instance.reason || module->code.reason == KSYM_REASON_AMBIGUOUS)
		return NULL;
	if (!has_symtab(file->elf))
		KSYM_TRY(find_file(module, KSYM_OBJECT_CODE, &file));
	if (!has_symtab(file->elf))
		KSYM_TRY(find_file(module, KSYM_OBJECT_DEBUG, &file));
	if (has_symtab(file->elf))
		KSYM_TRY(ksym_error_only_nomem(read_elf(table, file->elf, file->trust)));
	return table->from_elf || !module->symbols.symlist ? NULL : read_list(table);
}

static struct ksym_error *open_dwarf(struct ksym_variables *table)
{
	const struct ksym_module_file *file;
	struct ksym_error *err;

	if (!table->from_elf)
		return NULL;
	KSYM_TRY(ksym_image_lock(table->image));
	err = find_file(ksym_module_image_of(table->image), KSYM_OBJECT_DEBUG, &file);
	pthread_mutex_unlock(&table->image->lock);
	return err || !file->elf ? err : ksym_type_catalog_add_dwarf(&table->types, file->elf);
}

struct ksym_error *ksym_module_variables(struct ksym_module_image *module,
					 struct ksym_variables **out)
{
	static const struct ksym_variables_ops ops = { load, open_dwarf, ksym_kernel_open_btf };

	return ksym_image_variables(&module->code.image, &ops, out);
}
