// SPDX-License-Identifier: MIT
/* The variables of the core kernel: from a vmlinux if there is one, else from the symbol list. */
#include "base/path.h"
#include "kernel/data/tables.h"
#include "kernel/source/vmlinux.h"
#include "kernel/vmlinux_image.h"

static const struct ksym_selection *selection_of(const struct ksym_variables *table)
{
	return ksym_code_image_of(table->image)->selection;
}

struct elf_reader {
	struct ksym_variables *table;
	const struct ksym_elf *elf;
	uint64_t kaslr_offset;
};

static bool is_data(const struct ksym_elf_section *section)
{
	return (section->flags & SHF_ALLOC) && !ksym_is_code_section(section);
}

static struct ksym_error *add_elf_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct elf_reader *reader = context;
	const struct ksym_elf_section *section = &reader->elf->sections.at[symbol->section];
	/* A per-CPU section that is linked at zero does not move with the kernel. */
	struct ksym_variable variable = {
		symbol->value + (section->address ? reader->kaslr_offset : 0),
		.section = section->name,
		.is_per_cpu = !section->address || ksym_is_per_cpu_section(section->name),
	};

	if (!is_data(section) || symbol->value - section->address > section->size)
		return NULL;
	reader->table->from_elf |= symbol->size != 0;
	return ksym_variables_add_elf(reader->table, symbol, variable);
}

static struct ksym_error *read_elf(struct elf_reader reader, enum ksym_trust trust)
{
	struct ksym_variables *table = reader.table;

	table->source = reader.elf->path;
	table->trust = trust;
	table->big_endian = reader.elf->big_endian;
	return ksym_error_only_nomem(
		ksym_elf_each_symbol(reader.elf, SHT_SYMTAB, add_elf_symbol, &reader));
}

static struct ksym_error *add_elf_ranges(const struct elf_reader *reader)
{
	ksym_vec_for_each(section, &reader->elf->sections) {
		uint64_t start = section->address + reader->kaslr_offset;
		struct ksym_data_range range = { start, start + section->size, section->name };

		if (is_data(section) && section->address)
			KSYM_TRY(ksym_variables_add_range(reader->table, range));
	}
	return NULL;
}

static struct ksym_error *read_list(struct ksym_variables *table,
				    const struct ksym_checked_source *checked)
{
	const struct ksym_symlist *list = checked->source->core;
	uint64_t text = ksym_symlist_text_start(list);
	uint64_t per_cpu_end = ksym_symlist_find(list, &list->per_cpu, "__per_cpu_end");

	table->source = checked->label;
	table->trust = checked->trust;
	/* A System.map lists per-CPU offsets as data, far below the kernel. */
	ksym_vec_for_each(entry, &list->symbols) {
		uint64_t delta = entry->address < text / 2 ? 0 : checked->delta;

		if (!ksym_entry_is_code(entry))
			KSYM_TRY(ksym_variables_add(table,
						    ksym_listed_variable(list, entry, delta)));
	}
	ksym_vec_for_each(entry, &list->per_cpu) {
		if (per_cpu_end && entry->address <= per_cpu_end)
			KSYM_TRY(ksym_variables_add(table, ksym_listed_variable(list, entry, 0)));
	}
	return NULL;
}

static const struct ksym_variable *find_in(const struct ksym_variable_list *list, const char *name)
{
	ksym_vec_for_each(variable, list) {
		if (ksym_streq(variable->name, name))
			return variable;
	}
	return NULL;
}

static uint64_t address_of(const void *table, const char *name)
{
	const struct ksym_variable *variable =
		find_in(&((const struct ksym_variables *)table)->statics, name);

	return variable ? variable->start : 0;
}

static struct ksym_data_range marked_range(const struct ksym_variables *table, const char *start,
					   const char *end)
{
	const struct ksym_variable *first = find_in(&table->statics, start);

	return first ? (struct ksym_data_range){ first->start, address_of(table, end) }
		     : (struct ksym_data_range){ 0 };
}

/* Without sections and sizes, the linker's symbols tell which data is writable or per-CPU. */
static struct ksym_error *apply_markers(struct ksym_variables *table)
{
	static const struct {
		const char *start, *end, *section;
		bool is_writable;
	} marked[] = {
		{ "__start_ro_after_init", "__end_ro_after_init", NULL, true },
		{ "__start_rodata", "__end_rodata", ".rodata", false },
		{ "__bss_start", "__bss_stop", ".bss", true },
		{ "_sdata", "_edata", ".data", true },
	};
	struct ksym_data_range per_cpu = marked_range(table, "__per_cpu_start", "__per_cpu_end");
	size_t kept = 0;

	for (size_t i = 0; i < ARRAY_SIZE(marked); i++) {
		struct ksym_data_range range = marked_range(table, marked[i].start, marked[i].end);

		range.section = marked[i].section;
		/* On some architectures, .data's markers enclose .rodata. */
		ksym_vec_for_each(variable, &table->statics) {
			if (variable->start < range.start || variable->start >= range.end ||
			    ksym_variables_range(table, variable->start))
				continue;
			variable->section = range.section;
			variable->limit = marked[i].is_writable ? range.end : 0;
		}
		KSYM_TRY(ksym_variables_add_range(table, range));
	}

	ksym_vec_for_each(variable, &table->statics) {
		if (!per_cpu.end || variable->start < per_cpu.start ||
		    variable->start > per_cpu.end) {
			table->statics.at[kept++] = *variable;
			continue;
		}
		variable->is_per_cpu = true;
		variable->limit = per_cpu.end;
		KSYM_TRY(ksym_variables_add(table, *variable));
	}
	table->statics.len = kept;
	return NULL;
}

/* A kernel that runs or was recorded has freed its init data. One in an oops may not have. */
static struct ksym_error *add_freed_range(struct ksym_variables *table)
{
	const struct ksym_selection *selection = selection_of(table);
	struct ksym_data_range init = marked_range(table, "__init_begin", "__init_end");

	init.is_freed = true;
	if (ksym_is_standalone(selection) && !selection->identity.running)
		return NULL;
	KSYM_TRY(ksym_variables_add_range(table, init));
	/* It overlaps others, and must be found first. */
	if (init.start < init.end) {
		*ksym_vec_last(&table->ranges) = table->ranges.at[0];
		table->ranges.at[0] = init;
	}
	return NULL;
}

static struct ksym_error *find_bases(struct ksym_variables *table)
{
	const struct ksym_selection *selection = selection_of(table);
	const struct ksym_source *snapshot = selection->snapshot.source;
	uint64_t first = UINT64_MAX;
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *live = ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux");
	KSYM_AUTO(ksym_freep)
	char *kcore = ksym_path_under(selection->facts->running_root, "proc/kcore");
	const struct ksym_checked_source *listed = ksym_best_list(selection);
	const struct ksym_symlist *list = live;

	KSYM_TRY_ALLOC(live && kcore);
	if (snapshot && snapshot->core->bases.len && selection->snapshot.same_boot)
		list = snapshot->core;
	else if (listed && listed->source->core->bases.len && ksym_source_is_same_boot(listed))
		list = listed->source->core;
	else if (selection->identity.running)
		KSYM_TRY(ksym_bases_read(&(struct ksym_kernel_memory){ kcore, address_of, table },
					 live));

	ksym_vec_for_each(variable, &table->per_cpu)
		first = KSYM_MIN(first, variable->start);
	KSYM_TRY_ALLOC(table->extra = ksym_bases_new(list, first, ksym_address_mask(selection)));
	return NULL;
}

/* A debug file has the sizes that a list or a boot image lacks. No server is asked for them. */
static struct ksym_error *read_debug_file(struct elf_reader *reader)
{
	const struct ksym_selection *selection = selection_of(reader->table);
	KSYM_AUTO(ksym_vec_free) struct ksym_verdicts verdicts = { 0 };
	struct ksym_vmlinux_search vmlinux;

	if (!selection->expected.ref_reloc_sym || !selection->expected.build_id.size)
		return NULL;
	ksym_vmlinux_search_init(&vmlinux, selection, KSYM_NEED_DEBUG, &verdicts);
	KSYM_TRY(ksym_vmlinux_find_local(&vmlinux));
	if (!vmlinux.search.elf || vmlinux.search.trust != KSYM_TRUST_VERIFIED)
		return NULL;
	reader->elf = vmlinux.search.elf;
	reader->kaslr_offset = vmlinux.kaslr_offset;
	return read_elf(*reader, vmlinux.search.trust);
}

static struct ksym_error *load(struct ksym_variables *table)
{
	const struct ksym_core_source *from = ksym_vmlinux_image_source(table->image);
	struct elf_reader reader = { table, from->elf, from->kaslr_offset };
	const struct ksym_checked_source *listed = ksym_best_list(selection_of(table));

	if (!from->elf || from->elf->is_boot_image)
		KSYM_TRY(read_debug_file(&reader));
	if (!table->statics.len && from->elf)
		KSYM_TRY(read_elf((struct elf_reader){ table, from->elf, from->kaslr_offset },
				  from->trust));
	if (!table->from_elf && listed) {
		table->statics.len = table->per_cpu.len = 0;
		KSYM_TRY(read_list(table, listed));
	}

	KSYM_TRY(table->from_elf ? add_elf_ranges(&reader) : apply_markers(table));
	KSYM_TRY(add_freed_range(table));
	return find_bases(table);
}

static struct ksym_error *open_dwarf(struct ksym_variables *table)
{
	struct ksym_object object;
	struct ksym_error *err = ksym_image_object(table->image, 0, KSYM_OBJECT_DEBUG, &object);

	if (err)
		return ksym_error_only_nomem(err);
	table->bias = -object.address;
	table->big_endian = object.elf->big_endian;
	return ksym_type_catalog_add_dwarf(&table->types, object.elf);
}

struct ksym_error *ksym_core_variables(struct ksym_image *core, struct ksym_variables **out)
{
	static const struct ksym_variables_ops ops = { load, open_dwarf, ksym_kernel_open_btf };

	return ksym_image_variables(core, &ops, out);
}
