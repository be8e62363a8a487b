// SPDX-License-Identifier: MIT
#include "user/data.h"

#include "space/variables.h"
#include "user/find.h"

enum {
	NULL_PAGE_SIZE = 0x1000,
	/* The search for the code below an address starts this close, and widens. */
	FIRST_REACH = 1 << 20,
	/* A file's read-only data may come this many maps before its code. */
	MAX_MAPS_BEFORE_CODE = 3,
};

static bool is_data(const struct ksym_elf_section *section)
{
	return (section->flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_TLS)) == SHF_ALLOC;
}

struct reader {
	struct ksym_variables *table;
	const struct ksym_elf *elf;
};

static struct ksym_error *add_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct reader *reader = context;
	const struct ksym_elf_section *section = &reader->elf->sections.at[symbol->section];

	if (!symbol->size || !is_data(section))
		return NULL;
	return ksym_variables_add_elf(
		reader->table, symbol,
		(struct ksym_variable){ symbol->value, .section = section->name });
}

/* The table's addresses are those in the file. */
static struct ksym_error *load(struct ksym_variables *table)
{
	struct ksym_user_image *user = ksym_user_image_of(table->image);
	const struct ksym_elf *elf;
	bool complete;

	if (ksym_user_file_has_changed(user)) {
		table->reason = KSYM_REASON_REJECTED;
		return NULL;
	}
	KSYM_TRY(ksym_user_fetch_code(user));
	elf = ksym_elf_has_symtab(user->debug) ? user->debug : user->code;
	if (!ksym_elf_has_symtab(elf))
		KSYM_TRY(ksym_user_find_debug(user, ksym_elf_has_symtab, false, &table->own_elf));
	elf = table->own_elf ?: elf;
	if (!elf) {
		table->reason = user->reason ?: KSYM_REASON_NO_SYMBOLS;
		return NULL;
	}

	complete = ksym_elf_has_symtab(elf);
	table->reason = complete ? KSYM_REASON_NONE : KSYM_REASON_STRIPPED;
	table->source = elf->path;
	table->trust = user->code ? user->trust : KSYM_TRUST_VERIFIED;
	table->from_elf = true;
	table->big_endian = elf->big_endian;
	ksym_vec_for_each(section, &elf->sections) {
		struct ksym_data_range range = { section->address, section->address + section->size,
						 section->name };

		if (is_data(section))
			KSYM_TRY(ksym_variables_add_range(table, range));
	}
	return ksym_error_only_nomem(ksym_elf_each_symbol(elf, complete ? SHT_SYMTAB : SHT_DYNSYM,
							  add_symbol,
							  &(struct reader){ table, elf }));
}

static struct ksym_error *open_dwarf(struct ksym_variables *table)
{
	struct ksym_object object;
	struct ksym_error *err = ksym_image_object(table->image, 0, KSYM_OBJECT_DEBUG, &object);

	return err ? ksym_error_only_nomem(err)
		   : ksym_type_catalog_add_dwarf(&table->types, object.elf);
}

static bool is_elf_code(const struct ksym_region *region)
{
	return region->executable && ksym_user_is_elf(region->image);
}

static const struct ksym_region *code_below(const struct ksym_layout *layout, uint64_t address)
{
	const struct ksym_region *found = NULL, *region;

	for (uint64_t reach = FIRST_REACH, from = address; !found && from; reach <<= 4) {
		from = reach && reach < address ? address - reach : 0;
		for (region = ksym_layout_next(layout, from); region && region->start <= address;
		     region = ksym_layout_next(layout, region->end))
			found = is_elf_code(region) ? region : found;
	}
	return found;
}

static const struct ksym_region *code_above(const struct ksym_layout *layout, uint64_t address)
{
	const struct ksym_region *region = ksym_layout_next(layout, address);

	for (int i = 0; region && i <= MAX_MAPS_BEFORE_CODE; i++) {
		if (is_elf_code(region))
			return region;
		region = ksym_layout_next(layout, region->end);
	}
	return NULL;
}

/* Whether the map at the address can be a file's data: its own, or the zeroed pages of .bss. */
static bool may_belong(const struct ksym_region *map, const struct ksym_region *code)
{
	const char *path = map ? map->image->path : NULL;

	return !map || ksym_streq(path, code->image->path) || ksym_streq(path, "[heap]") ||
	       ksym_streq(path, "//anon") || map->image->kind == KSYM_IMAGE_JIT;
}

/* No record tells of an unmapping, but a new map over a file's initialized data shows one. */
static bool was_replaced(const struct ksym_region *map, const struct ksym_region *code,
			 const struct ksym_data_result *data)
{
	return map && !ksym_streq(map->image->path, code->image->path) &&
	       !(data->section && strstr(data->section, "bss"));
}

static struct ksym_error *try_file(const struct ksym_region *code, const struct ksym_region *map,
				   struct ksym_data_result *data)
{
	static const struct ksym_variables_ops ops = { load, open_dwarf };
	struct ksym_variables *table;

	if (!code || !may_belong(map, code))
		return NULL;
	KSYM_TRY(ksym_image_load(code->image));
	KSYM_TRY(ksym_image_variables(code->image, &ops, &table));
	if (!table->source && map && map->image == code->image)
		data->reason = table->reason;

	ksym_vec_for_each(range, &ksym_user_image_of(code->image)->names.ranges) {
		if (range->offset < code->end - code->bias &&
		    range->offset + range->size > code->start - code->bias) {
			uint64_t linked =
				data->address - code->bias - range->offset + range->address;
			struct ksym_data_result found = *data;

			if (ksym_variables_name(table, linked, &found) &&
			    !was_replaced(map, code, &found))
				*data = found;
			break;
		}
	}
	return NULL;
}

enum ksym_memory ksym_memory_of_path(const char *path)
{
	if (ksym_starts_with(path, "[stack"))
		return KSYM_MEMORY_STACK;
	if (ksym_streq(path, "[heap]"))
		return KSYM_MEMORY_HEAP;
	if (ksym_user_path_is_anonymous(path))
		return KSYM_MEMORY_ANONYMOUS;
	return *path == '/' ? KSYM_MEMORY_FILE : KSYM_MEMORY_USER;
}

static enum ksym_memory memory_of(const struct ksym_region *map, uint64_t address)
{
	enum ksym_memory memory;

	if (!map)
		return address < NULL_PAGE_SIZE ? KSYM_MEMORY_NULL_PAGE : KSYM_MEMORY_USER;
	memory = ksym_memory_of_path(map->image->path);
	if (map->image->kind == KSYM_IMAGE_JIT && memory != KSYM_MEMORY_STACK &&
	    memory != KSYM_MEMORY_HEAP)
		return KSYM_MEMORY_ANONYMOUS;
	return memory;
}

struct ksym_error *ksym_process_name_data(const struct ksym_layout *layout, uint64_t address,
					  struct ksym_data_result *out)
{
	const struct ksym_region *map = ksym_layout_find(layout, address);

	*out = ksym_data_miss(address, memory_of(map, address), KSYM_REASON_UNMAPPED);
	if (map) {
		out->owner = map->image->owner;
		out->private_image = map->image;
		out->private_offset = address - map->bias;
	}
	if (out->memory == KSYM_MEMORY_STACK || out->memory == KSYM_MEMORY_NULL_PAGE)
		return NULL;

	KSYM_TRY(try_file(code_below(layout, address), map, out));
	if (out->memory != KSYM_MEMORY_STATIC && (!map || out->memory == KSYM_MEMORY_FILE))
		KSYM_TRY(try_file(code_above(layout, address), map, out));
	if (out->memory != KSYM_MEMORY_STATIC && map && map->executable)
		KSYM_TRY(ksym_data_from_code(ksym_region_locate(map, address), out));
	return NULL;
}
