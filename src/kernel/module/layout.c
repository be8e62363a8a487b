// SPDX-License-Identifier: MIT
/* Where each code section of a module was loaded: from sysfs, kallsyms, or the loader's rules. */
#include "kernel/module/module.h"

#include <inttypes.h>

/* A name in the listed symbols or sections. */
struct listed {
	const char *name;
	uint64_t address;
	bool repeated, matched;
};

struct lookup {
	KSYM_VEC(struct listed) items;
	struct ksym_index index;
};

struct layout {
	const struct ksym_module_image *image;
	const struct ksym_elf *elf;
	const struct ksym_arch *arch;
	bool frees_exit_text;
	struct ksym_kernel_section *sections; /* by ELF index; one without a name is not code */
	struct lookup symbols;
	struct ksym_check_result *check;
};

const char *ksym_modinfo(const struct ksym_elf *elf, const char *key)
{
	const struct ksym_elf_section *section = ksym_elf_section_named(elf, ".modinfo");
	struct ksym_cursor in =
		section ? ksym_elf_section_cursor(elf, section) : (struct ksym_cursor){ 0 };

	while (in.left) {
		const char *entry = ksym_cursor_string(&in);

		if (ksym_starts_with(entry, key) && entry[strlen(key)] == '=')
			return entry + strlen(key) + 1;
	}
	return NULL;
}

static void free_lookup(struct lookup *lookup)
{
	ksym_vec_free(&lookup->items);
	ksym_index_free(&lookup->index);
}

static struct listed *look_up(const struct lookup *lookup, const char *name)
{
	uint64_t hash = ksym_hash_string(name);
	struct listed *item;

	ksym_index_for_each(item, &lookup->index, hash)
		if (ksym_streq(item->name, name))
			break;
	return item;
}

static struct ksym_error *index_code(struct lookup *lookup, struct ksym_relocated_symlist from,
				     const struct ksym_entries *entries)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&lookup->items, entries->len));
	ksym_vec_for_each(entry, entries) {
		const char *name = ksym_symlist_name(from.symlist, entry);
		struct listed *item;

		if (!ksym_entry_is_code(entry))
			continue;
		item = look_up(lookup, name);
		if (item) {
			item->repeated = true;
			continue;
		}
		item = &lookup->items.at[lookup->items.len++];
		*item = (struct listed){ name, entry->address + from.delta };
		KSYM_TRY_ALLOC(ksym_index_add(&lookup->index, ksym_hash_string(name), item));
	}
	return NULL;
}

/* Whether the loader puts the section in an allocation of its own, and frees that after init. */
static bool is_init(const struct layout *layout, const char *name)
{
	if (layout->arch->keeps_init_text)
		return false;
	return ksym_starts_with(name, ".init") ||
	       (layout->frees_exit_text && ksym_starts_with(name, ".exit"));
}

static bool is_wanted(const struct layout *layout, const char *name)
{
	const struct ksym_module_instance *instance = &layout->image->instance;

	return !is_init(layout, name) || instance->saw_load || !instance->address;
}

static void place(struct ksym_kernel_section *section, uint64_t address, const char *placed_by)
{
	section->end = ksym_add_saturated(address, section->end - section->start);
	section->start = address;
	section->placed_by = placed_by;
}

static struct ksym_error *place_by_sysfs(struct layout *layout)
{
	struct ksym_relocated_symlist from = layout->image->sections;
	KSYM_AUTO(free_lookup) struct lookup lookup = { 0 };
	const struct ksym_module_instance *instance = &layout->image->instance;

	if (!from.symlist)
		return NULL;
	KSYM_TRY(index_code(&lookup, from, &from.symlist->sections));
	for (size_t i = 0; i < layout->elf->sections.len; i++) {
		struct ksym_kernel_section *section = &layout->sections[i];
		struct listed *item = section->name ? look_up(&lookup, section->name) : NULL;

		if (!item || item->matched)
			continue;
		item->matched = true;
		place(section, item->address,
		      from.symlist == instance->symlist && !instance->checked ? "snapshot"
									      : "sysfs");
		if (ksym_arch_is_stub_section(layout->arch, section->name)) {
			uint64_t next = ksym_entries_next(&from.symlist->sections,
							  item->address - from.delta);

			section->end = next == UINT64_MAX ? ksym_page_end(section->start)
							  : next + from.delta;
		}
	}
	return NULL;
}

static struct ksym_error *place_by_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	struct layout *layout = context;
	struct ksym_kernel_section *section;
	struct listed *item;
	uint64_t start;

	item = symbol->section ? look_up(&layout->symbols, symbol->name) : NULL;
	if (!item || symbol->section >= layout->elf->sections.len)
		return NULL;
	item->matched = true;
	section = &layout->sections[symbol->section];
	if (item->repeated || !section->name)
		return NULL;

	start = (item->address & layout->arch->code_address_mask) -
		(symbol->value & layout->arch->code_address_mask);
	/* A symbol in the module's main code is another function of the same name. */
	if (is_init(layout, section->name) && item->address >= layout->image->instance.code.start &&
	    item->address < layout->image->instance.code.end)
		return NULL;
	if (!section->placed_by)
		place(section, start, "kallsyms");
	else if (section->start != start)
		*layout->check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it puts %.150s at %#" PRIx64 ", but the kernel had it at %#" PRIx64,
			symbol->name, section->start + symbol->value, item->address);
	return NULL;
}

static struct ksym_error *place_by_kallsyms(struct layout *layout,
					    struct ksym_relocated_symlist from)
{
	if (!from.symlist || !ksym_elf_section_of_type(layout->elf, SHT_SYMTAB))
		return NULL;
	KSYM_TRY(index_code(&layout->symbols, from, &from.symlist->symbols));
	KSYM_TRY(ksym_error_only_nomem(
		ksym_elf_each_symbol(layout->elf, SHT_SYMTAB, place_by_symbol, layout)));
	ksym_vec_for_each(item, &layout->symbols.items)
		if (!item->matched && layout->check->trust == KSYM_TRUST_UNREFUTED)
			*layout->check = ksym_check_result_make(
				KSYM_TRUST_REJECTED, "it lacks %.150s, which the loaded module had",
				item->name);
	return NULL;
}

static uint64_t align_for(const struct ksym_elf_section *section, uint64_t address)
{
	uint64_t alignment = section->alignment;

	return alignment && !(alignment & (alignment - 1)) ? ksym_align_up(address, alignment)
							   : address;
}

/* The loader packs the code sections in the order of their headers, each at its own alignment. */
static void place_by_replay(struct layout *layout)
{
	const struct ksym_module_instance *instance = &layout->image->instance;
	/* Where a GOT comes first, perf records the address of .text, which is not page-aligned. */
	bool known = !layout->arch->stubs_come_first || instance->address % KSYM_PAGE;
	uint64_t origin = ksym_page_start(instance->address), next = instance->address - origin;

	for (size_t i = 0; i < layout->elf->sections.len; i++) {
		struct ksym_kernel_section *section = &layout->sections[i];
		bool is_stub;

		if (!section->name || is_init(layout, section->name))
			continue;
		is_stub = ksym_arch_is_stub_section(layout->arch, section->name);
		if (known && !section->placed_by && !is_stub)
			place(section, origin + align_for(&layout->elf->sections.at[i], next),
			      "replay");
		next = section->end - origin;

		/* The loader sizes a section of stubs itself, which moves all that follows. */
		if (is_stub || section->start < section->end)
			known = section->placed_by && !is_stub && layout->arch->replays_layout;
	}
}

/* A module that is not loaded still has names to look up, so its sections must not overlap. */
static void place_anywhere(struct layout *layout)
{
	uint64_t next = 0;

	for (int init = 0; init <= 1; init++) {
		for (size_t i = 0; i < layout->elf->sections.len; i++) {
			struct ksym_kernel_section *section = &layout->sections[i];

			if (!section->name || is_init(layout, section->name) != init)
				continue;
			place(section, align_for(&layout->elf->sections.at[i], next), "file");
			next = section->end;
		}
	}
}

static void check_bounds(const struct layout *layout, const struct ksym_sections *sections)
{
	const struct ksym_module_instance *instance = &layout->image->instance;
	/* The end of a stretched map was only guessed from the symbols. */
	uint64_t end = 0,
		 limit = instance->size_is_bound
				 ? ksym_add_saturated(instance->address, instance->module->size)
				 : instance->code.end;

	ksym_vec_for_each(section, sections) {
		if (!section->placed_by)
			break;
		if (section->start < end)
			*layout->check =
				ksym_check_result_make(KSYM_TRUST_REJECTED,
						       "its sections overlap at %.100s when placed "
						       "as the kernel placed them",
						       section->name);
		else if (instance->recorded && section->end > limit &&
			 !ksym_arch_is_stub_section(layout->arch, section->name))
			*layout->check = ksym_check_result_make(
				KSYM_TRUST_REJECTED,
				"its code takes %#" PRIx64
				" bytes, but the module had only %#" PRIx64,
				section->end - instance->address, limit - instance->address);
		end = section->end;
	}
}

static void free_layout(struct layout *layout)
{
	free(layout->sections);
	free_lookup(&layout->symbols);
}

struct ksym_error *ksym_module_layout(const struct ksym_module_image *image,
				      struct ksym_relocated_symlist listed,
				      const struct ksym_elf *elf, struct ksym_sections *out,
				      struct ksym_check_result *check)
{
	const char *vermagic = ksym_modinfo(elf, "vermagic");
	KSYM_AUTO(free_layout)
	struct layout layout = {
		.image = image,
		.elf = elf,
		.arch = ksym_arch_from_elf(elf->machine, elf->is_64),
		.frees_exit_text = vermagic && !strstr(vermagic, "mod_unload"),
		.sections = calloc(elf->sections.len + 1, sizeof(*layout.sections)),
		.check = check,
	};

	KSYM_TRY_ALLOC(layout.sections);
	for (uint32_t i = 1; i < elf->sections.len; i++) {
		const struct ksym_elf_section *section = &elf->sections.at[i];

		if (ksym_is_code_section(section) && is_wanted(&layout, section->name))
			layout.sections[i] = (struct ksym_kernel_section){ .name = section->name,
									   .end = section->size,
									   .index = i };
	}

	if (image->instance.address) {
		KSYM_TRY(place_by_sysfs(&layout));
		KSYM_TRY(place_by_kallsyms(&layout, listed));
		place_by_replay(&layout);
	} else {
		place_anywhere(&layout);
	}

	out->len = 0;
	for (size_t i = 0; i < elf->sections.len; i++)
		if (layout.sections[i].start < layout.sections[i].end)
			KSYM_TRY_ALLOC(ksym_vec_push(out, layout.sections[i]));
	ksym_sections_sort(out);
	check_bounds(&layout, out);
	return NULL;
}
