// SPDX-License-Identifier: MIT
/* Walks the kernel's list of modules, and reads what /proc and /sys would show of each. */
#include <ctype.h>

#include "dump/layout.h"
#include "elf/file.h"

enum {
	MAX_MODULES = 1 << 13,
	MAX_ENTRIES = 1 << 22, /* the symbols and sections of all modules */
	MAX_NAME_BYTES = 256 << 20,
	MAX_NAME = 512,
	MAX_MEMORY_TYPES = 16,
	MODULE_STATE_UNFORMED = 3,
	MODULE_ALIGNMENT = 32, /* struct module starts a cache line */
	MAX_DATA_SIZE = 16 << 20,
	BUILD_ID_NOTE_SIZE = 64,
};

struct reader {
	struct ksym_dump_memory *memory;
	struct ksym_dump *dump;
	size_t entries;

	/* In struct module. */
	struct ksym_dump_member state, list, name, self, kallsyms, sect_attrs;
	/* Its allocations: an array since Linux 6.4, and core_layout and init_layout before. */
	struct ksym_dump_member base, sizes[MAX_MEMORY_TYPES];
	struct ksym_dump_member symtab, num_symtab, strtab, typetab;
	/* A section has a structure of its own until 6.13, and then only a sysfs attribute. */
	struct ksym_dump_member bin_attrs, section_name, section_address;
};

static void find_allocations(struct reader *reader, const struct btf *btf)
{
	struct ksym_dump_member array = ksym_dump_member_find(btf, "module.mem");
	struct ksym_dump_member size = ksym_dump_member_find(btf, "module_memory.size");
	uint64_t each = ksym_dump_member_find(btf, "module_memory").size;

	if (!array.size || !each) {
		reader->base = ksym_dump_member_find(btf, "module.core_layout.base");
		reader->sizes[0] = ksym_dump_member_find(btf, "module.core_layout.size");
		reader->sizes[1] = ksym_dump_member_find(btf, "module.init_layout.size");
		return;
	}
	reader->base = ksym_dump_member_find(btf, "module_memory.base");
	reader->base.offset += array.offset;
	for (size_t i = 0; i < KSYM_MIN(array.size / each, (uint64_t)MAX_MEMORY_TYPES); i++)
		reader->sizes[i] = (struct ksym_dump_member){ array.offset + i * each + size.offset,
							      size.size };
}

static bool find_members(struct reader *reader, const struct btf *btf)
{
	reader->state = ksym_dump_member_find(btf, "module.state");
	reader->list = ksym_dump_member_find(btf, "module.list");
	reader->name = ksym_dump_member_find(btf, "module.name");
	reader->self = ksym_dump_member_find(btf, "module.mkobj.mod");
	reader->kallsyms = ksym_dump_member_find(btf, "module.kallsyms");
	reader->sect_attrs = ksym_dump_member_find(btf, "module.sect_attrs");
	find_allocations(reader, btf);

	reader->symtab = ksym_dump_member_find(btf, "mod_kallsyms.symtab");
	reader->num_symtab = ksym_dump_member_find(btf, "mod_kallsyms.num_symtab");
	reader->strtab = ksym_dump_member_find(btf, "mod_kallsyms.strtab");
	reader->typetab = ksym_dump_member_find(btf, "mod_kallsyms.typetab");

	reader->bin_attrs = ksym_dump_member_find(btf, "module_sect_attrs.grp.bin_attrs");
	reader->section_name = ksym_dump_member_find(btf, "bin_attribute.attr.name");
	reader->section_address = ksym_dump_member_find(btf, "module_sect_attr.address");
	reader->section_address.offset -=
		ksym_dump_member_find(btf, "module_sect_attr.battr").offset;
	if (!reader->section_address.size)
		reader->section_address = ksym_dump_member_find(btf, "bin_attribute.private");
	return reader->state.size && reader->list.size && reader->name.size && reader->base.size &&
	       reader->sizes[0].size;
}

/* Keeps the first cause. */
static struct ksym_error *set_fault(struct reader *reader, const char *what, const char *name)
{
	struct ksym_dump *dump = reader->dump;

	if (!dump->modules_fault)
		KSYM_TRY_ALLOC(dump->modules_fault =
				       ksym_arena_printf(&dump->arena, "%s%s", what, name));
	return NULL;
}

/* Past the limits, each further entry counts as unreadable. */
static struct ksym_error *read_name(struct reader *reader, uint64_t address, const char **out)
{
	char name[MAX_NAME];

	ksym_memory_string(reader->memory, address, name, sizeof(name));
	if (++reader->entries > MAX_ENTRIES || reader->dump->arena.total > MAX_NAME_BYTES) {
		reader->memory->failed = true;
		KSYM_TRY(set_fault(reader, "its modules have more symbols than the limit", ""));
	}
	KSYM_TRY_ALLOC(*out = ksym_arena_strdup(&reader->dump->arena, name));
	return NULL;
}

static struct ksym_error *read_symbols(struct reader *reader, uint64_t address,
				       struct ksym_dump_module *module)
{
	struct ksym_dump_memory *memory = reader->memory;
	uint64_t kallsyms = ksym_dump_member_read(memory, address, reader->kallsyms);
	uint64_t symtab = ksym_dump_member_read(memory, kallsyms, reader->symtab);
	uint64_t strtab = ksym_dump_member_read(memory, kallsyms, reader->strtab);
	uint64_t typetab = ksym_dump_member_read(memory, kallsyms, reader->typetab);
	uint64_t count = ksym_dump_member_read(memory, kallsyms, reader->num_symtab);
	size_t word = memory->word_size, size = word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

	for (uint64_t i = 1; i < count && !memory->failed; i++) {
		struct ksym_dump_symbol symbol = { 0 };
		uint8_t bytes[sizeof(Elf64_Sym)] = { 0 };
		const uint8_t *info = bytes + (word == 8 ? offsetof(Elf64_Sym, st_info)
							 : offsetof(Elf32_Sym, st_info));

		memory->failed = !memory->read(memory, symtab + i * size, bytes, size) ||
				 !memory->read(memory, typetab + i, &symbol.type, 1);
		KSYM_TRY(read_name(reader, strtab + ksym_memory_load(memory, bytes, 4),
				   &symbol.name));
		symbol.address = ksym_memory_load(memory, bytes + word, word);
		symbol.size = (uint32_t)ksym_memory_load(memory, bytes + 2 * word, word);
		if (symbol.type == 't' && ELF64_ST_BIND(*info) == STB_GLOBAL)
			symbol.type = 'T';
		if (*symbol.name && isalpha((unsigned char)symbol.type))
			KSYM_TRY_ALLOC(ksym_vec_push(&module->symbols, symbol));
	}
	if (!memory->failed)
		return NULL;
	module->symbols.len = 0;
	return set_fault(reader, "it lacks the pages with the symbols of ", module->name);
}

/* A module that is still loading has no sections in sysfs yet. */
static struct ksym_error *read_sections(struct reader *reader, uint64_t address,
					struct ksym_dump_module *module)
{
	struct ksym_dump_memory *memory = reader->memory;
	uint64_t attrs = ksym_dump_member_read(memory, address, reader->sect_attrs);
	uint64_t at = ksym_dump_member_read(memory, attrs, reader->bin_attrs), attribute;
	uint8_t note[BUILD_ID_NOTE_SIZE];

	for (; !memory->failed && (attribute = ksym_memory_word(memory, at));
	     at += memory->word_size) {
		struct ksym_dump_symbol section = { ksym_dump_member_read(
			memory, attribute, reader->section_address) };

		KSYM_TRY(read_name(reader,
				   ksym_dump_member_read(memory, attribute, reader->section_name),
				   &section.name));
		KSYM_TRY_ALLOC(ksym_vec_push(&module->sections, section));
		if (ksym_streq(section.name, ".note.gnu.build-id") &&
		    memory->read(memory, section.address, note, sizeof(note)))
			module->build_id = ksym_build_id_from_notes(note, sizeof(note));
	}
	if (memory->failed)
		module->sections.len = 0;
	return NULL;
}

/* Sets `failed` if the structure itself cannot be read. */
static struct ksym_error *read_module(struct reader *reader, uint64_t address)
{
	struct ksym_dump_memory *memory = reader->memory;
	struct ksym_dump_module module = { 0 }, *added;

	if (ksym_dump_member_read(memory, address, reader->state) == MODULE_STATE_UNFORMED)
		return NULL;
	KSYM_TRY(read_name(reader, address + reader->name.offset, &module.name));
	module.base = ksym_dump_member_read(memory, address, reader->base);
	for (size_t i = 0; i < MAX_MEMORY_TYPES && reader->sizes[i].size; i++)
		module.size += ksym_dump_member_read(memory, address, reader->sizes[i]);
	memory->failed |= !*module.name;
	if (memory->failed)
		return NULL;

	KSYM_TRY_ALLOC(ksym_vec_push(&reader->dump->modules, module));
	added = ksym_vec_last(&reader->dump->modules);
	KSYM_TRY(read_symbols(reader, address, added));
	memory->failed = false;
	KSYM_TRY(read_sections(reader, address, added));
	memory->failed = false;
	return NULL;
}

/*
 * For a kernel without data symbols: the variable that points to a struct module which points back.
 * A module is known by the pointer to itself in its kobject. Gives 0 if no module is loaded.
 */
static uint64_t search_list_head(const struct reader *reader)
{
	struct ksym_dump_memory *memory = reader->memory;
	const struct ksym_dump *dump = reader->dump;
	uint64_t data = (dump->image_start + dump->image.len) & -(uint64_t)KSYM_DUMP_PAGE;
	uint8_t page[KSYM_DUMP_PAGE];

	for (uint64_t at = data - MAX_DATA_SIZE / 4; at != data + MAX_DATA_SIZE;
	     at += sizeof(page)) {
		if (!memory->read(memory, at, page, sizeof(page)))
			continue;
		for (size_t i = 0; i < sizeof(page); i += memory->word_size) {
			uint64_t next = ksym_memory_load(memory, page + i, memory->word_size);
			uint64_t module = next - reader->list.offset;

			if (module % MODULE_ALIGNMENT == 0 && module > MAX_DATA_SIZE &&
			    module - dump->image_start > dump->image.len &&
			    ksym_memory_word(memory, next + memory->word_size) == at + i &&
			    ksym_dump_member_read(memory, module, reader->self) == module &&
			    ksym_dump_member_read(memory, at + i - reader->list.offset,
						  reader->self) != at + i - reader->list.offset)
				return at + i;
		}
	}
	return 0;
}

static struct ksym_error *walk_list(struct reader *reader)
{
	struct ksym_dump_memory *memory = reader->memory;
	uint64_t head = ksym_dump_symbol(reader->dump, "modules") ?: search_list_head(reader);
	uint64_t at = head;

	memory->failed = false;
	for (size_t count = 0; head && (at = ksym_memory_word(memory, at)) != head; count++) {
		if (count == MAX_MODULES) {
			ksym_vec_for_each(module, &reader->dump->modules) {
				ksym_vec_free(&module->symbols);
				ksym_vec_free(&module->sections);
			}
			reader->dump->modules.len = 0;
			return set_fault(reader, "its list of modules does not end", "");
		}
		KSYM_TRY(read_module(reader, at - reader->list.offset));
		if (memory->failed)
			return set_fault(reader, "its list of modules breaks off", "");
	}
	return NULL;
}

static struct ksym_error *read_last_unloaded(struct ksym_dump_memory *memory,
					     struct ksym_dump *dump)
{
	uint64_t address = ksym_dump_symbol(dump, "last_unloaded_module");
	char name[MAX_NAME] = "";

	memory->failed = false;
	if (address)
		ksym_memory_string(memory, address, name, sizeof(name));
	/* Without CONFIG_MODULE_UNLOAD, neither the variable nor this function exists. */
	if (address ? !memory->failed : !ksym_dump_symbol(dump, "module_refcount"))
		KSYM_TRY_ALLOC(dump->last_unloaded = ksym_arena_strdup(&dump->arena, name));
	return NULL;
}

/* The copy of the timekeeper is a variable of its own until Linux 6.12. */
static void read_clock(struct ksym_dump_memory *memory, const struct btf *btf,
		       struct ksym_dump *dump)
{
	struct ksym_dump_member within = ksym_dump_member_find(btf, "tk_data.timekeeper");
	uint64_t address = within.size ? ksym_dump_symbol(dump, "timekeeper_data")
						 ?: ksym_dump_symbol(dump, "tk_core")
				       : ksym_dump_symbol(dump, "shadow_timekeeper");

	if (!address)
		return;
	address += within.offset;
	dump->wall_time = (int64_t)ksym_dump_member_read(
		memory, address, ksym_dump_member_find(btf, "timekeeper.xtime_sec"));
	dump->uptime = (uint32_t)ksym_dump_member_read(
		memory, address, ksym_dump_member_find(btf, "timekeeper.ktime_sec"));
}

struct ksym_error *ksym_dump_read_modules(struct ksym_dump_memory *memory, struct ksym_dump *dump)
{
	KSYM_AUTO(btf__freep) struct btf *btf = NULL;
	struct reader reader = { memory, dump };

	/* A kernel without CONFIG_MODULES. LTO may inline a function that is not exported. */
	if (!ksym_dump_symbol(dump, "register_module_notifier") &&
	    !ksym_dump_symbol(dump, "module_address_lookup"))
		return NULL;
	KSYM_TRY(ksym_dump_btf(dump, &btf));
	if (!btf)
		return set_fault(
			&reader,
			"its kernel has no BTF (CONFIG_DEBUG_INFO_BTF), so the layout of struct module is unknown",
			"");
	if (!find_members(&reader, btf))
		return set_fault(&reader, "its kernel's struct module has an unknown layout", "");
	read_clock(memory, btf, dump);
	KSYM_TRY(read_last_unloaded(memory, dump));
	return walk_list(&reader);
}
