// SPDX-License-Identifier: MIT
/* Lookups in an updated kernel: the image at an address, its regions, and symbols by name. */
#include "kernel/internal.h"

static const struct ksym_sections *core_sections(const struct ksym_kernel *kernel)
{
	return &ksym_code_image_of(kernel->selection->core)->sections;
}

/*
 * Where all listed code was followed, anything else in the module area is code that the kernel
 * does not list: indirect-branch thunks, or classic BPF such as seccomp filters.
 */
static bool is_unlisted(const struct ksym_selection *selection, uint64_t address)
{
	uint64_t area = ksym_module_area(selection);

	return area && address >= area && ksym_follows_modules(selection);
}

/* The image for an address outside all regions. */
static const struct ksym_image *image_for_miss(const struct ksym_kernel *kernel, uint64_t time,
					       uint64_t address)
{
	if (!core_sections(kernel)->len && address >= kernel->selection->expected.address)
		return kernel->selection->core;
	if (ksym_modules_any_unplaced(&kernel->modules, time))
		return &kernel->unplaced.image;
	return is_unlisted(kernel->selection, address) ? &kernel->unlisted.image
						       : &kernel->unmapped.image;
}

static const struct ksym_image *image_at(const struct ksym_kernel *kernel, uint64_t time,
					 uint64_t address)
{
	const struct ksym_region *generated, *region;

	if (!kernel->selection)
		return &kernel->unmapped.image;
	if (ksym_sections_find(core_sections(kernel), address))
		return kernel->selection->core;

	/* KSYMBOL records come first: their bounds are exact, and the others' are not. */
	generated = ksym_region_history_find(&kernel->generated.history, time, address);
	if (generated && generated->image->kind != KSYM_IMAGE_UNKNOWN)
		return generated->image;
	region = ksym_region_history_find(&kernel->modules.history, time, address);
	if (!region || (generated && region->image->kind != KSYM_IMAGE_MODULE))
		region = generated;

	if (!region)
		return image_for_miss(kernel, time, address);
	if (region->image == &kernel->unloaded.image &&
	    ksym_modules_any_unplaced(&kernel->modules, time))
		return &kernel->unplaced.image;
	return region->image;
}

struct ksym_location ksym_kernel_locate(const struct ksym_kernel *kernel, uint64_t time,
					uint64_t address)
{
	return (struct ksym_location){ (struct ksym_image *)image_at(kernel, time, address),
				       address };
}

uint64_t ksym_kernel_epoch(const struct ksym_kernel *kernel, uint64_t time)
{
	const struct ksym_modules_state *modules = &kernel->modules;

	return (kernel->generation << 32) +
	       ksym_upper_bound_by_time(&modules->history.space.versions, time) +
	       ksym_upper_bound_by_time(&kernel->generated.history.space.versions, time) +
	       ksym_upper_bound_u64(modules->unplaced_times.at, modules->unplaced_times.len, time);
}

uint64_t ksym_kernel_next_epoch(const struct ksym_kernel *kernel, uint64_t time)
{
	uint64_t modules = ksym_next_change(&kernel->modules.history.space.versions, time);
	uint64_t generated = ksym_next_change(&kernel->generated.history.space.versions, time);
	uint64_t unplaced = ksym_next_change(&kernel->modules.unplaced_times, time);
	uint64_t placed = KSYM_MIN(modules, generated);

	return KSYM_MIN(placed, unplaced);
}

const struct ksym_kernel_identity *ksym_kernel_identity(const struct ksym_kernel *kernel)
{
	return kernel->selection ? &kernel->selection->identity : &kernel->initial_identity;
}

struct ksym_image *const *ksym_kernel_images(const struct ksym_kernel *kernel, size_t *count)
{
	*count = kernel->images.len;
	return kernel->images.at;
}

static int compare_regions(const void *left, const void *right)
{
	const struct ksym_kernel_region *a = left, *b = right;

	return KSYM_COMPARE(a->region.start, b->region.start)
		       ?: KSYM_COMPARE(a->load_time, b->load_time)
		       ?: KSYM_COMPARE(a->unload_time, b->unload_time)
		       ?: KSYM_COMPARE(a->region.end, b->region.end)
		       ?: strcmp(a->region.image->dso, b->region.image->dso);
}

/* ksym_kernel_update() reserved the room. */
static void list_regions(struct ksym_kernel *kernel)
{
	struct ksym_kernel_region_list *list = &kernel->regions;

	ksym_vec_for_each(section, core_sections(kernel))
		list->at[list->len++] = (struct ksym_kernel_region){
			.region = { section->start, section->end, 0, kernel->selection->core },
			.unload_time = KSYM_TIME_END,
			.section = *section->name ? section->name : NULL,
			.placed_by = section->placed_by,
		};
	ksym_vec_for_each(entry, &kernel->modules.history.history)
		list->at[list->len++] = *entry;
	ksym_vec_for_each(entry, &kernel->generated.history.history)
		list->at[list->len++] = *entry;
	ksym_vec_sort(list, compare_regions);
}

const struct ksym_kernel_region *ksym_kernel_regions(const struct ksym_kernel *kernel,
						     size_t *count)
{
	struct ksym_kernel *owner = (struct ksym_kernel *)kernel;

	pthread_mutex_lock(&owner->file_cache.lock);
	if (!kernel->regions.len && kernel->is_updated)
		list_regions(owner);
	*count = kernel->regions.len;
	pthread_mutex_unlock(&owner->file_cache.lock);
	return kernel->regions.at;
}

struct ksym_error *ksym_kernel_image_sections(struct ksym_image *image,
					      const struct ksym_kernel_section **sections,
					      size_t *count)
{
	*sections = NULL;
	*count = 0;
	if (image->kind != KSYM_IMAGE_KERNEL && image->kind != KSYM_IMAGE_MODULE)
		return NULL;
	KSYM_TRY(ksym_image_load(image));
	*sections = ksym_code_image_of(image)->sections.at;
	*count = ksym_code_image_of(image)->sections.len;
	return NULL;
}

struct walk {
	const struct ksym_kernel *kernel;
	uint64_t time;
	const char *owner, *name;
	ksym_kernel_symbol_fn *visit;
	void *context;
	bool must_be_mapped, stopped;
};

static bool visit_symbol(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct walk *walk = context;

	/* Init code is freed before its module, and a later region may cover any code. */
	if (walk->must_be_mapped && !(symbol->flags & KSYM_SYMBOL_DATA) &&
	    image_at(walk->kernel, walk->time, symbol->start) != image)
		return true;
	walk->stopped = !walk->visit(walk->context, image, symbol);
	return !walk->stopped;
}

static struct ksym_error *visit_image(struct walk *walk, struct ksym_image *image)
{
	if (walk->stopped || (walk->owner && !ksym_streq(walk->owner, image->owner)))
		return NULL;
	return ksym_image_each_symbol(image, walk->name, visit_symbol, walk);
}

static struct ksym_error *visit_history(struct walk *walk,
					const struct ksym_region_history *history)
{
	ksym_vec_for_each(entry, &history->history) {
		bool is_loaded =
			entry->load_time <= walk->time &&
			(walk->time < entry->unload_time || entry->unload_time == KSYM_TIME_END);

		/* The region of a module's init code names its section; the main one does not. */
		if (is_loaded && !entry->section)
			KSYM_TRY(visit_image(walk, entry->region.image));
	}
	return NULL;
}

struct ksym_error *ksym_kernel_each_symbol(const struct ksym_kernel *kernel, uint64_t time,
					   const char *owner, const char *name,
					   ksym_kernel_symbol_fn *visit, void *context)
{
	struct ksym_module_name canonical = ksym_module_name(owner ?: "");
	struct walk walk = { kernel, time, owner ? canonical.text : NULL, name, visit, context };

	if (!kernel->selection)
		return NULL;
	KSYM_TRY(visit_image(&walk, kernel->selection->core));

	walk.must_be_mapped = true;
	KSYM_TRY(visit_history(&walk, &kernel->modules.history));
	KSYM_TRY(visit_history(&walk, &kernel->generated.history));

	walk.must_be_mapped = false;
	ksym_vec_for_each(image, &kernel->loose)
		KSYM_TRY(visit_image(&walk, *image));
	return NULL;
}
