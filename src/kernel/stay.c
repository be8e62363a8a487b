// SPDX-License-Identifier: MIT
/* One stay of a module in memory: its bounds, and the image that equal stays share. */
#include "kernel/internal.h"

enum {
	/* The code of a module that has no known size ends at a gap this wide. */
	MAX_CODE_GAP = 1 << 20,
	MAX_LAST_INIT_FUNCTION = 1024,
};

uint64_t ksym_unit_first_section(const struct ksym_unit *unit)
{
	ksym_vec_for_each(section, &unit->sections) {
		const char *name = ksym_entry_name(unit, section);

		if (ksym_streq(name, ".text") || ksym_streq(name, ".plt") ||
		    ksym_streq(name, ".stubs"))
			return section->address;
	}
	return 0;
}

uint64_t ksym_unit_address(const struct ksym_unit *unit)
{
	return unit->base
		       ?: ksym_page_start(ksym_unit_first_section(unit)
						  ?: ksym_unit_first_code(unit, 1, UINT64_MAX));
}

static uint64_t guess_end(const struct ksym_unit *unit, uint64_t start)
{
	uint64_t last = start;

	for (size_t i = ksym_entries_from(&unit->symbols, start); i < unit->symbols.len; i++) {
		const struct ksym_entry *symbol = &unit->symbols.at[i];

		if (symbol->address - last > MAX_CODE_GAP)
			break;
		if (ksym_entry_is_code(symbol))
			last = symbol->address;
	}
	return ksym_page_end(ksym_add_saturated(last, KSYM_GUESSED_LENGTH));
}

/* Init code lies in an allocation of its own, whose size only a snapshot of a .ko knows. */
static struct ksym_range init_range(const struct ksym_unit *unit)
{
	struct ksym_range range = { 0 };

	ksym_vec_for_each(section, &unit->sections) {
		const char *name = ksym_entry_name(unit, section);
		uint64_t next = KSYM_MIN(ksym_entries_next(&unit->sections, section->address),
					 ksym_add_saturated(section->address, MAX_CODE_GAP));
		uint64_t last = ksym_unit_last_code(unit, section->address, next);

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

void ksym_stay_bound(const struct ksym_findings *found, struct ksym_stay *stay, uint64_t size)
{
	const struct ksym_unit *unit = stay->unit;
	uint64_t base = unit && unit->base ? unit->base + stay->shift : stay->address;

	/* On s390 the recorded address is that of .text, and the stubs come before it. */
	stay->code.start = ksym_page_start(stay->address);
	if (found->identity.arch->stubs_come_first && stay->address - base < MAX_CODE_GAP)
		stay->code.start = ksym_page_start(base);

	if (size)
		stay->code.end =
			ksym_add_saturated(stay->address, KSYM_MIN(size, KSYM_MAX_MODULE_SIZE));
	else if (unit && unit->symbols.len)
		stay->code.end = guess_end(unit, stay->address - stay->shift) + stay->shift;
	else
		stay->code.end = ksym_add_saturated(stay->address, KSYM_MAX_MODULE_SIZE);

	if (stay->saw_load && unit && !found->identity.arch->keeps_init_text)
		stay->init = init_range(unit);
}

uint64_t ksym_stay_last_code(const struct ksym_stay *stay)
{
	uint64_t end = stay->code.end, last;

	if (stay->init.start > stay->code.start)
		end = KSYM_MIN(end, stay->init.start);
	last = ksym_unit_last_code(stay->unit, stay->code.start - stay->shift, end - stay->shift);
	return last ? last + stay->shift : stay->address;
}

struct ksym_error *ksym_kernel_keep_image(struct ksym_kernel *kernel, uint64_t hash,
					  struct ksym_image *image)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&kernel->images, kernel->images.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&kernel->image_index, hash, image));
	kernel->images.at[kernel->images.len++] = image;
	return NULL;
}

static bool same_stay(const struct ksym_stay *a, const struct ksym_stay *b)
{
	return a->module == b->module && a->unit == b->unit && a->by == b->by &&
	       a->shift == b->shift && a->address == b->address &&
	       !memcmp(&a->code, &b->code, sizeof(a->code)) &&
	       !memcmp(&a->init, &b->init, sizeof(a->init)) && a->recorded == b->recorded &&
	       a->saw_load == b->saw_load && a->reason == b->reason;
}

KSYM_DEFINE_CLEANUP(struct ksym_module_image, ksym_module_image_free);

struct ksym_error *ksym_stay_image(struct ksym_kernel *kernel, const struct ksym_stay *stay,
				   struct ksym_module_image **out)
{
	KSYM_AUTO(ksym_module_image_freep) struct ksym_module_image *made = NULL;
	uint64_t hash = ksym_hash_mix((uintptr_t)stay->module, (uintptr_t)stay->unit);
	struct ksym_image *image;

	hash = ksym_hash_mix(ksym_hash_mix(hash, stay->address), stay->code.end);
	ksym_index_for_each(image, &kernel->image_index, hash) {
		if (image->kind == KSYM_IMAGE_MODULE &&
		    same_stay(&ksym_module_image_of(image)->stay, stay)) {
			*out = ksym_module_image_of(image);
			return NULL;
		}
	}

	KSYM_TRY_ALLOC(made = ksym_module_image_new(kernel->found, stay));
	KSYM_TRY(ksym_kernel_keep_image(kernel, hash, &made->code.image));
	*out = KSYM_TAKE(made);
	return NULL;
}

static const char *placed_by(const struct ksym_stay *stay)
{
	if (stay->recorded || (!stay->by && !stay->unit->symbols.len && !stay->unit->sections.len))
		return "recording";
	if (!stay->by)
		return "snapshot";
	if (stay->unit->base)
		return "modules";
	return stay->unit->sections.len ? "sysfs" : "kallsyms";
}

struct ksym_error *ksym_stay_begin(struct ksym_kernel *kernel, const struct ksym_stay *stay,
				   uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;
	struct ksym_module *module = stay->module;
	struct ksym_kernel_region entry = {
		.region = { stay->code.start, stay->code.end },
		.born = time,
		.placed_by = placed_by(stay),
	};

	KSYM_TRY(ksym_stay_image(kernel, stay, &module->image));
	entry.region.image = &module->image->code.image;
	KSYM_TRY(ksym_chart_add(&modules->chart, &entry, &module->region));
	if (!stay->init.end)
		return NULL;

	entry.region.start = stay->init.start;
	entry.region.end = stay->init.end;
	entry.section = ".init.text";
	entry.placed_by = stay->by ? "sysfs" : "snapshot";
	KSYM_TRY(ksym_chart_add(&modules->chart, &entry, &module->init_region));
	KSYM_TRY_ALLOC(ksym_vec_push(&modules->with_init, module));
	return NULL;
}
