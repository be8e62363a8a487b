// SPDX-License-Identifier: MIT
/* One load of a module: the bounds of its code, its image and its regions. */
#include "kernel/internal.h"

enum {
	/* The code of a module that has no known size ends at a gap this wide. */
	MAX_CODE_GAP = 1 << 20,
	MAX_LAST_INIT_FUNCTION = 1024,
};

uint64_t ksym_symlist_first_section(const struct ksym_symlist *symlist)
{
	ksym_vec_for_each(section, &symlist->sections) {
		const char *name = ksym_symlist_name(symlist, section);

		if (ksym_streq(name, ".text") || ksym_streq(name, ".plt") ||
		    ksym_streq(name, ".stubs"))
			return section->address;
	}
	return 0;
}

/* Whether code at `next` is the first of an allocation, after the guard page of that at `last`. */
static bool starts_allocation(uint64_t last, uint64_t next)
{
	return next - last > MAX_CODE_GAP ||
	       (next - last > KSYM_PAGE && next % KSYM_PAGE <= KSYM_LOCAL_ENTRY);
}

/*
 * kallsyms lists a module's init code while it runs, and that of a livepatch or an old kernel even
 * after it was freed. Returns the range of those symbols, if they lie apart from other code.
 */
static struct ksym_addr_range listed_init_code(const struct ksym_symlist *symlist)
{
	uint64_t init = ksym_symlist_find(symlist, &symlist->symbols, "init_module"), below, above;
	struct ksym_addr_range range = { init, init + 1 };

	if (!init)
		return (struct ksym_addr_range){ 0 };
	while ((below = ksym_symlist_last_code(symlist, 1, range.start)) &&
	       !starts_allocation(below, range.start))
		range.start = below;
	while ((above = ksym_symlist_first_code(symlist, range.end, UINT64_MAX)) &&
	       !starts_allocation(range.end - 1, above))
		range.end = above + 1;
	if ((!below && !above) ||
	    ksym_range_holds(range,
			     ksym_symlist_find(symlist, &symlist->symbols, "cleanup_module")))
		return (struct ksym_addr_range){ 0 };
	return range;
}

uint64_t ksym_module_first_code(const struct ksym_symlist *symlist)
{
	uint64_t first =
		symlist ? ksym_symlist_first_code(symlist, symlist->base ?: 1, UINT64_MAX) : 0;
	struct ksym_addr_range init;

	if (!first || symlist->base)
		return first;
	init = listed_init_code(symlist);
	return first == init.start ? ksym_symlist_first_code(symlist, init.end, UINT64_MAX) : first;
}

uint64_t ksym_symlist_address(const struct ksym_symlist *symlist)
{
	return symlist->base
		       ?: ksym_page_start(ksym_symlist_first_section(symlist)
						  ?: ksym_module_first_code(symlist));
}

static uint64_t guess_end(const struct ksym_symlist *symlist, uint64_t start)
{
	uint64_t last = start, init = listed_init_code(symlist).start;
	uint64_t limit = init > start ? ksym_page_start(init) : UINT64_MAX;

	for (size_t i = ksym_entries_from(&symlist->symbols, start); i < symlist->symbols.len;
	     i++) {
		const struct ksym_entry *symbol = &symlist->symbols.at[i];

		if (symbol->address - last > MAX_CODE_GAP || symbol->address >= limit)
			break;
		if (ksym_entry_is_code(symbol))
			last = symbol->address;
	}
	return KSYM_MIN(limit, ksym_page_end(ksym_add_saturated(last, KSYM_GUESSED_LENGTH)));
}

/* Init code lies in an allocation of its own, whose size only a snapshot of a .ko knows. */
static struct ksym_addr_range init_range(const struct ksym_symlist *symlist)
{
	struct ksym_addr_range range = { 0 };

	ksym_vec_for_each(section, &symlist->sections) {
		const char *name = ksym_symlist_name(symlist, section);
		uint64_t next = KSYM_MIN(ksym_entries_next(&symlist->sections, section->address),
					 ksym_add_saturated(section->address, MAX_CODE_GAP));
		uint64_t last = ksym_symlist_last_code(symlist, section->address, next);

		if (!ksym_starts_with(name, ".init") ||
		    !(strstr(name, ".text") || strstr(name, ".plt") || last))
			continue;
		if (range.start && section->address - range.start > MAX_CODE_GAP)
			break;
		range.start = range.start ?: section->address;
		if (section->size)
			range.end = section->address + section->size;
		else
			range.end =
				KSYM_MIN(next, ksym_page_end(last ? last + MAX_LAST_INIT_FUNCTION
								  : section->address));
	}
	return range;
}

void ksym_module_instance_bound(const struct ksym_selection *selection,
				struct ksym_module_instance *instance, uint64_t size)
{
	const struct ksym_symlist *symlist = instance->symlist;
	uint64_t base =
		symlist && symlist->base ? symlist->base + instance->delta : instance->address;

	/* On s390 the recorded address is that of .text, and the stubs come before it. */
	instance->code.start = ksym_page_start(instance->address);
	if (selection->identity.arch->stubs_come_first && instance->address - base < MAX_CODE_GAP)
		instance->code.start = ksym_page_start(base);

	if (size)
		instance->code.end =
			ksym_add_saturated(instance->address, KSYM_MIN(size, KSYM_MAX_MODULE_SIZE));
	else if (symlist && symlist->symbols.len)
		instance->code.end =
			guess_end(symlist, instance->address - instance->delta) + instance->delta;
	else
		instance->code.end = ksym_add_saturated(instance->address, KSYM_MAX_MODULE_SIZE);

	if (instance->saw_load && symlist && !selection->identity.arch->keeps_init_text)
		instance->init = init_range(symlist);
}

uint64_t ksym_module_instance_last_code(const struct ksym_module_instance *instance)
{
	uint64_t end = instance->code.end, last;

	if (instance->init.start > instance->code.start)
		end = KSYM_MIN(end, instance->init.start);
	last = ksym_symlist_last_code(instance->symlist, instance->code.start - instance->delta,
				      end - instance->delta);
	return last ? last + instance->delta : instance->address;
}

struct ksym_error *ksym_kernel_add_image(struct ksym_kernel *kernel, uint64_t hash,
					 struct ksym_image *image)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&kernel->images, kernel->images.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&kernel->image_index, hash, image));
	kernel->images.at[kernel->images.len++] = image;
	return NULL;
}

static bool same_instance(const struct ksym_module_instance *a,
			  const struct ksym_module_instance *b)
{
	return a->module == b->module && a->symlist == b->symlist && a->checked == b->checked &&
	       a->delta == b->delta && a->address == b->address &&
	       !memcmp(&a->code, &b->code, sizeof(a->code)) &&
	       !memcmp(&a->init, &b->init, sizeof(a->init)) && a->recorded == b->recorded &&
	       a->size_is_bound == b->size_is_bound && a->saw_load == b->saw_load &&
	       a->since == b->since && a->until == b->until &&
	       a->maybe_rebuilt == b->maybe_rebuilt && a->reason == b->reason;
}

KSYM_DEFINE_CLEANUP(struct ksym_module_image, ksym_module_image_free);

struct ksym_error *ksym_module_instance_image(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      struct ksym_module_image **out)
{
	KSYM_AUTO(ksym_module_image_freep) struct ksym_module_image *made = NULL;
	uint64_t hash = ksym_hash_mix((uintptr_t)instance->module, (uintptr_t)instance->symlist);
	struct ksym_image *image;

	hash = ksym_hash_mix(ksym_hash_mix(hash, instance->address), instance->code.end);
	ksym_index_for_each(image, &kernel->image_index, hash) {
		if (image->kind == KSYM_IMAGE_MODULE &&
		    same_instance(&ksym_module_image_of(image)->instance, instance)) {
			*out = ksym_module_image_of(image);
			return NULL;
		}
	}

	KSYM_TRY_ALLOC(made = ksym_module_image_new(kernel->selection, instance));
	KSYM_TRY(ksym_kernel_add_image(kernel, hash, &made->code.image));
	*out = KSYM_TAKE(made);
	return NULL;
}

static const char *placed_by(const struct ksym_module_instance *instance)
{
	if (instance->recorded || (!instance->checked && !instance->symlist->symbols.len &&
				   !instance->symlist->sections.len))
		return "recording";
	if (!instance->checked)
		return "snapshot";
	if (instance->symlist->base)
		return "modules";
	return instance->symlist->sections.len ? "sysfs" : "kallsyms";
}

struct ksym_error *ksym_module_instance_begin(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;
	struct ksym_module_status *status = ksym_module_status(modules, instance->module);
	struct ksym_kernel_region entry = {
		.region = { instance->code.start, instance->code.end },
		.load_time = time,
		.placed_by = placed_by(instance),
	};

	KSYM_TRY(ksym_module_instance_image(kernel, instance, &status->image));
	entry.region.image = &status->image->code.image;
	KSYM_TRY(ksym_region_history_add(&modules->history, &entry, &status->region));
	if (!instance->init.end)
		return NULL;

	entry.region.start = instance->init.start;
	entry.region.end = instance->init.end;
	entry.section = ".init.text";
	entry.placed_by = instance->checked ? "sysfs" : "snapshot";
	KSYM_TRY(ksym_region_history_add(&modules->history, &entry, &status->init_region));
	KSYM_TRY_ALLOC(ksym_vec_push(&modules->init_regions, status->init_region));
	return NULL;
}
