// SPDX-License-Identifier: MIT
/* Applies the loads and unloads of modules to the kernel's layout, each once and in time order. */
#include "kernel/internal.h"
#include "kernel/source/sysfs.h"

static struct ksym_error *set_unplaced(struct ksym_modules_state *modules,
				       struct ksym_module_status *status, uint64_t time,
				       bool unplaced)
{
	if (status->unplaced == unplaced)
		return NULL;
	if (modules->unplaced_times.len)
		time = KSYM_MAX(time, *ksym_vec_last(&modules->unplaced_times));
	if (modules->unplaced == !unplaced)
		KSYM_TRY_ALLOC(ksym_vec_push(&modules->unplaced_times, time));
	modules->unplaced += unplaced ? 1 : (size_t)-1;
	status->unplaced = unplaced;
	return NULL;
}

bool ksym_modules_any_unplaced(const struct ksym_modules_state *modules, uint64_t time)
{
	return ksym_upper_bound_u64(modules->unplaced_times.at, modules->unplaced_times.len, time) %
	       2;
}

static struct ksym_error *end_instance(struct ksym_kernel *kernel,
				       struct ksym_module_status *status, uint64_t time)
{
	struct ksym_region_history *history = &kernel->modules.history;

	KSYM_TRY(ksym_region_history_end(history, status->init_region, time,
					 &kernel->unloaded.image));
	KSYM_TRY(ksym_region_history_end(history, status->region, time, &kernel->unloaded.image));
	status->image = NULL;
	status->region = status->init_region = 0;
	status->from_piece = false;
	return set_unplaced(&kernel->modules, status, time, false);
}

/* No event marks the freeing of init code. The next module's is likely to take its place. */
static struct ksym_error *end_init_code(struct ksym_kernel *kernel, uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;

	ksym_vec_for_each(region, &modules->init_regions)
		KSYM_TRY(ksym_region_history_end(&modules->history, *region, time,
						 &kernel->unloaded.image));
	modules->init_regions.len = 0;
	return NULL;
}

/* An unload may have been lost, and another module may now lie in that one's place. */
static struct ksym_error *end_all_as_ambiguous(struct ksym_kernel *kernel, uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;

	while (modules->ended_regions < modules->history.history.len)
		KSYM_TRY(ksym_region_history_end(&modules->history, ++modules->ended_regions, time,
						 &kernel->ambiguous.image));
	modules->lost_event = false;
	return NULL;
}

/* A module's size includes its data, so its code ends before the next loaded module. */
static void cut_at_next_module(const struct ksym_kernel *kernel,
			       struct ksym_module_instance *instance)
{
	const struct ksym_layout *layout =
		ksym_space_at(&kernel->modules.history.space, KSYM_TIME_END);
	uint64_t last = ksym_module_instance_last_code(instance);
	const struct ksym_region *region;

	for (uint64_t at = last;
	     (region = ksym_layout_next(layout, at)) && region->start < instance->code.end;
	     at = region->end) {
		enum ksym_image_kind kind = region->image->kind;

		if (region->start <= last || kind == KSYM_IMAGE_UNKNOWN)
			continue;
		if (kind != KSYM_IMAGE_MODULE ||
		    region->start == ksym_module_image_of(region->image)->instance.code.start)
			instance->code.end = region->start;
	}
}

/* Without symbols or a size, only the module's file can tell how far its code reaches. */
static struct ksym_error *measure_by_file(struct ksym_kernel *kernel,
					  struct ksym_module_instance *instance)
{
	struct ksym_module_image *image = ksym_module_image_new(kernel->selection, instance);
	uint64_t limit = instance->code.end;
	struct ksym_error *err;

	KSYM_TRY_ALLOC(image);
	err = ksym_image_load(&image->code.image);
	if (!instance->symlist->size && !instance->symlist->symbols.len)
		instance->code.end = ksym_page_end(instance->address);

	ksym_vec_for_each(section, &image->code.sections) {
		if (!section->placed_by)
			break;
		if (section->start >= instance->init.start && section->start < instance->init.end)
			instance->init.end = KSYM_MAX(instance->init.end, section->end);
		else if (section->start >= instance->code.start && section->end <= limit)
			instance->code.end =
				KSYM_MAX(instance->code.end, ksym_page_end(section->end - 1));
	}
	ksym_module_image_free(image);
	return err;
}

/* Whether a source that has the module at `address` was read after the module's last load. */
static bool saw_last_load(const struct ksym_checked_source *checked,
			  const struct ksym_module *module, uint64_t address)
{
	if (ksym_source_has(checked->source, KSYM_SOURCE_LIVE))
		return true;
	if (!module->start)
		return ksym_module_starts_unloaded(module);
	/* On s390 the recorded address starts no page, and lies a little above the base. */
	if (module->start % KSYM_PAGE)
		return module->start - address >= module->size;
	return module->start != address;
}

/* The module_load tracepoint has no address. A source has one, for the load that it saw. */
static struct ksym_error *place_by_source(struct ksym_kernel *kernel,
					  const struct ksym_checked_source *checked,
					  struct ksym_module_instance *instance)
{
	const char *name = instance->module->name;
	const struct ksym_symlist *listed = ksym_source_module(checked->source, name);
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	uint64_t address;

	if (instance->symlist || !ksym_source_is_same_boot(checked))
		return NULL;
	KSYM_TRY_ALLOC(symlist = ksym_symlist_new(KSYM_SYMLIST_MODULE, name));
	if (listed)
		KSYM_TRY(ksym_symlist_copy_symbols(symlist, listed));
	if (checked->source->paths.root)
		KSYM_TRY(ksym_sysfs_module(checked->source->paths.root, symlist));

	address = ksym_symlist_address(symlist);
	if (!address || !saw_last_load(checked, instance->module, address))
		return NULL;
	instance->checked = checked;
	return ksym_kernel_intern_symlist(kernel, KSYM_TAKE(symlist), &instance->symlist);
}

static struct ksym_error *place_by_sources(struct ksym_kernel *kernel,
					   struct ksym_module_instance *instance)
{
	const struct ksym_selection *selection = kernel->selection;

	KSYM_TRY(place_by_source(kernel, &selection->kallsyms_source, instance));
	for (size_t i = 0; i < selection->sysroot_count; i++)
		KSYM_TRY(place_by_source(kernel, &selection->sysroots[i].checked, instance));
	return place_by_source(kernel, &selection->modules_source, instance);
}

static struct ksym_error *apply_load(struct ksym_kernel *kernel,
				     const struct ksym_module_event *event, bool is_last)
{
	struct ksym_module_status *status = ksym_module_status(&kernel->modules, event->module);
	struct ksym_module_instance instance = { .module = event->module,
						 .symlist = event->symlist,
						 .saw_load = true };

	KSYM_TRY(end_instance(kernel, status, event->time));
	status->from_piece = event->is_piece;
	if (event->is_piece && kernel->selection->snapshot_rejected)
		instance.symlist = NULL;
	if (!instance.symlist && is_last)
		KSYM_TRY(place_by_sources(kernel, &instance));
	instance.since = instance.checked ? event->time : 0;
	/* In a pipe, the source may describe a load that is still to come. */
	instance.maybe_rebuilt = instance.checked && kernel->facts.is_pipe;
	instance.address = instance.symlist ? ksym_symlist_address(instance.symlist) : 0;

	if (!instance.address || !instance.symlist->sections.len)
		KSYM_TRY(end_init_code(kernel, event->time));
	if (!instance.address) {
		if (kernel->modules.lost_event)
			KSYM_TRY(end_all_as_ambiguous(kernel, event->time));
		return set_unplaced(&kernel->modules, status, event->time, true);
	}

	ksym_module_instance_bound(kernel->selection, &instance, instance.symlist->size);
	if (instance.checked &&
	    (!instance.symlist->symbols.len ||
	     (instance.init.end &&
	      !ksym_symlist_first_code(instance.symlist, instance.init.start, instance.init.end))))
		KSYM_TRY(measure_by_file(kernel, &instance));
	cut_at_next_module(kernel, &instance);
	return ksym_module_instance_begin(kernel, &instance, event->time);
}

static struct ksym_error *apply(struct ksym_kernel *kernel, size_t index)
{
	struct ksym_modules_state *modules = &kernel->modules;
	const struct ksym_module_event *event = &modules->events.at[index];
	struct ksym_module_status *status;

	if (event->change == KSYM_MODULE_SOME_UNLOAD || event->change == KSYM_MODULE_MAYBE_RELOAD)
		return ksym_modules_apply_sign(kernel, event);
	if (event->change == KSYM_MODULE_UNREADABLE) {
		KSYM_TRY(end_init_code(kernel, event->time));
		if (modules->lost_event)
			KSYM_TRY(end_all_as_ambiguous(kernel, event->time));
		modules->lost_event = true;
		return NULL;
	}

	/* A piece may come rounds after its tracepoint, so after the module's unload. */
	status = ksym_module_status(modules, event->module);
	if (event->time < status->unload_time)
		return NULL;
	if (event->change == KSYM_MODULE_UNLOAD) {
		status->unload_time = event->time;
		return end_instance(kernel, status, event->time);
	}
	if (!event->is_piece && status->from_piece)
		return NULL;
	return apply_load(kernel, event, status->last_event == index + 1);
}

static int compare_events(const void *left, const void *right)
{
	const struct ksym_module_event *a = left, *b = right;

	return KSYM_COMPARE(a->time, b->time) ?: KSYM_COMPARE(a->order, b->order);
}

void ksym_modules_clear(struct ksym_modules_state *modules)
{
	ksym_region_history_free(&modules->history);
	ksym_vec_free(&modules->init_regions);
	ksym_vec_free(&modules->unplaced_times);
	modules->applied = modules->unplaced = modules->ended_regions = 0;
	modules->lost_event = false;
	ksym_vec_for_each(status, &modules->status)
		*status = (struct ksym_module_status){ 0 };
}

struct ksym_error *ksym_modules_advance(struct ksym_kernel *kernel, bool rebuild)
{
	struct ksym_modules_state *modules = &kernel->modules;

	if (rebuild) {
		KSYM_TRY(ksym_modules_need_samples(kernel));
		ksym_modules_clear(modules);
	}
	if (modules->applied < modules->events.len)
		ksym_sort(modules->events.at + modules->applied,
			  modules->events.len - modules->applied, sizeof(*modules->events.at),
			  compare_events);

	for (size_t i = modules->applied; i < modules->events.len; i++)
		if (modules->events.at[i].module)
			ksym_module_status(modules, modules->events.at[i].module)->last_event =
				i + 1;

	if (rebuild)
		KSYM_TRY(ksym_modules_map_initial(kernel));
	for (; modules->applied < modules->events.len; modules->applied++)
		KSYM_TRY(apply(kernel, modules->applied));
	return NULL;
}
