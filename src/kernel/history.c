// SPDX-License-Identifier: MIT
/* Modules as they come and go. Each event is applied once, in time order. */
#include "kernel/internal.h"
#include "kernel/sysfs.h"

static struct ksym_error *set_unplaced(struct ksym_modules_state *modules,
				       struct ksym_module *module, uint64_t time, bool unplaced)
{
	if (module->unplaced == unplaced)
		return NULL;
	if (modules->unplaced_turns.len)
		time = KSYM_MAX(time, *ksym_vec_last(&modules->unplaced_turns));
	if (modules->unplaced == !unplaced)
		KSYM_TRY_ALLOC(ksym_vec_push(&modules->unplaced_turns, time));
	modules->unplaced += unplaced ? 1 : (size_t)-1;
	module->unplaced = unplaced;
	return NULL;
}

bool ksym_modules_any_unplaced(const struct ksym_modules_state *modules, uint64_t time)
{
	return ksym_upper_bound_u64(modules->unplaced_turns.at, modules->unplaced_turns.len, time) %
	       2;
}

static struct ksym_error *end_stay(struct ksym_kernel *kernel, struct ksym_module *module,
				   uint64_t time)
{
	struct ksym_chart *chart = &kernel->modules.chart;

	KSYM_TRY(ksym_chart_end(chart, module->init_region, time, &kernel->unloaded.image));
	KSYM_TRY(ksym_chart_end(chart, module->region, time, &kernel->unloaded.image));
	module->image = NULL;
	module->region = module->init_region = 0;
	module->from_piece = false;
	return set_unplaced(&kernel->modules, module, time, false);
}

/* Init code is freed without a word, and the next module's is likely to take its place. */
static struct ksym_error *end_init_code(struct ksym_kernel *kernel, uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;

	ksym_vec_for_each(module, &modules->with_init)
		KSYM_TRY(ksym_chart_end(&modules->chart, (*module)->init_region, time,
					&kernel->unloaded.image));
	modules->with_init.len = 0;
	return NULL;
}

/* Some module may have gone unseen, and another may now lie in its place. */
static struct ksym_error *give_up_all(struct ksym_kernel *kernel, uint64_t time)
{
	struct ksym_modules_state *modules = &kernel->modules;

	while (modules->forgotten < modules->chart.history.len)
		KSYM_TRY(ksym_chart_end(&modules->chart, ++modules->forgotten, time,
					&kernel->ambiguous.image));
	modules->doubted = false;
	return NULL;
}

/* A size is only a bound: the code ends before the next module that is still there. */
static void cut_at_next_module(const struct ksym_kernel *kernel, struct ksym_stay *stay)
{
	const struct ksym_layout *layout =
		ksym_space_at(&kernel->modules.chart.space, KSYM_TIME_END);
	uint64_t last = ksym_stay_last_code(stay);
	const struct ksym_region *region;

	for (uint64_t at = last;
	     (region = ksym_layout_next(layout, at)) && region->start < stay->code.end;
	     at = region->end) {
		enum ksym_image_kind kind = region->image->kind;

		if (region->start <= last || kind == KSYM_IMAGE_UNKNOWN)
			continue;
		if (kind != KSYM_IMAGE_MODULE ||
		    region->start == ksym_module_image_of(region->image)->stay.code.start)
			stay->code.end = region->start;
	}
}

/* Without symbols or a size, only the module's file can tell how far its code reaches. */
static struct ksym_error *measure_by_file(struct ksym_kernel *kernel, struct ksym_stay *stay)
{
	struct ksym_module_image *image = ksym_module_image_new(kernel->found, stay);
	uint64_t limit = stay->code.end;
	struct ksym_error *err;

	KSYM_TRY_ALLOC(image);
	err = ksym_image_load(&image->code.image);
	if (!stay->unit->size && !stay->unit->symbols.len)
		stay->code.end = ksym_page_end(stay->address);

	ksym_vec_for_each(section, &image->code.sections) {
		if (!section->placed_by)
			break;
		if (section->start >= stay->init.start && section->start < stay->init.end)
			stay->init.end = KSYM_MAX(stay->init.end, section->end);
		else if (section->start >= stay->code.start && section->end <= limit)
			stay->code.end = KSYM_MAX(stay->code.end, ksym_page_end(section->end - 1));
	}
	ksym_module_image_free(image);
	return err;
}

/* Whether a witness that has the module at `address` saw it after its last load. */
static bool saw_last_load(const struct ksym_testimony *by, const struct ksym_module *module,
			  uint64_t address)
{
	if (by->witness->paths.kind == KSYM_WITNESS_RUNNING)
		return true;
	if (!module->start)
		return module->came_later;
	/* On s390 the recorded address starts no page, and lies a little above the base. */
	if (module->start % KSYM_PAGE)
		return module->start - address >= module->size;
	return module->start != address;
}

/* A tracepoint gives no address. A witness can, but only for the stay that it saw. */
static struct ksym_error *ask_witness(struct ksym_kernel *kernel, const struct ksym_testimony *by,
				      struct ksym_stay *stay)
{
	const char *name = stay->module->name;
	const struct ksym_unit *listed = ksym_witness_module(by->witness, name);
	KSYM_AUTO(ksym_unit_freep) struct ksym_unit *unit = NULL;
	uint64_t address;

	if (stay->unit || !ksym_saw_the_boot(by))
		return NULL;
	KSYM_TRY_ALLOC(unit = ksym_unit_new(KSYM_UNIT_MODULE, name));
	if (listed)
		KSYM_TRY(ksym_unit_copy_symbols(unit, listed));
	if (by->witness->paths.root)
		KSYM_TRY(ksym_sysfs_module(by->witness->paths.root, unit));

	address = ksym_unit_address(unit);
	if (!address || !saw_last_load(by, stay->module, address))
		return NULL;
	stay->by = by;
	return ksym_kernel_keep_unit(kernel, KSYM_TAKE(unit), &stay->unit);
}

static struct ksym_error *ask_witnesses(struct ksym_kernel *kernel, struct ksym_stay *stay)
{
	const struct ksym_findings *found = kernel->found;

	KSYM_TRY(ask_witness(kernel, &found->listing, stay));
	for (size_t i = 0; i < found->tree_count; i++)
		KSYM_TRY(ask_witness(kernel, &found->trees[i].testimony, stay));
	return ask_witness(kernel, &found->roster, stay);
}

static struct ksym_error *apply_load(struct ksym_kernel *kernel,
				     const struct ksym_module_event *event, bool is_last)
{
	struct ksym_stay stay = { .module = event->module, .unit = event->unit, .saw_load = true };

	KSYM_TRY(end_stay(kernel, stay.module, event->time));
	stay.module->from_piece = event->is_piece;
	if (event->is_piece && kernel->found->snapshot_rejected)
		stay.unit = NULL;
	if (!stay.unit && is_last)
		KSYM_TRY(ask_witnesses(kernel, &stay));
	stay.address = stay.unit ? ksym_unit_address(stay.unit) : 0;

	if (!stay.address || !stay.unit->sections.len)
		KSYM_TRY(end_init_code(kernel, event->time));
	if (!stay.address) {
		if (kernel->modules.doubted)
			KSYM_TRY(give_up_all(kernel, event->time));
		return set_unplaced(&kernel->modules, stay.module, event->time, true);
	}

	ksym_stay_bound(kernel->found, &stay, stay.unit->size);
	if (stay.by &&
	    (!stay.unit->symbols.len ||
	     (stay.init.end && !ksym_unit_first_code(stay.unit, stay.init.start, stay.init.end))))
		KSYM_TRY(measure_by_file(kernel, &stay));
	cut_at_next_module(kernel, &stay);
	return ksym_stay_begin(kernel, &stay, event->time);
}

static struct ksym_error *apply(struct ksym_kernel *kernel, size_t index)
{
	struct ksym_modules_state *modules = &kernel->modules;
	const struct ksym_module_event *event = &modules->events.at[index];
	struct ksym_module *module = event->module;

	if (event->change == KSYM_MODULE_UNREADABLE) {
		KSYM_TRY(end_init_code(kernel, event->time));
		if (modules->doubted)
			KSYM_TRY(give_up_all(kernel, event->time));
		modules->doubted = true;
		return NULL;
	}

	/* A piece may trail its tracepoint by rounds, and the module may have gone since. */
	if (event->time < module->freed_at)
		return NULL;
	if (event->change == KSYM_MODULE_WENT) {
		module->freed_at = event->time;
		return end_stay(kernel, module, event->time);
	}
	if (!event->is_piece && module->from_piece)
		return NULL;
	return apply_load(kernel, event, module->last_event == index + 1);
}

static int compare_events(const void *left, const void *right)
{
	const struct ksym_module_event *a = left, *b = right;

	return KSYM_COMPARE(a->time, b->time) ?: KSYM_COMPARE(a->order, b->order);
}

void ksym_modules_clear(struct ksym_modules_state *modules)
{
	ksym_chart_free(&modules->chart);
	ksym_vec_free(&modules->with_init);
	ksym_vec_free(&modules->unplaced_turns);
	modules->applied = modules->unplaced = modules->forgotten = 0;
	modules->doubted = false;

	ksym_vec_for_each(known, &modules->list) {
		struct ksym_module *module = *known;

		module->image = NULL;
		module->region = module->init_region = module->last_event = module->freed_at = 0;
		module->unplaced = module->from_piece = false;
	}
}

struct ksym_error *ksym_modules_advance(struct ksym_kernel *kernel, bool anew)
{
	struct ksym_modules_state *modules = &kernel->modules;

	if (anew)
		ksym_modules_clear(modules);
	if (modules->applied < modules->events.len)
		ksym_sort(modules->events.at + modules->applied,
			  modules->events.len - modules->applied, sizeof(*modules->events.at),
			  compare_events);

	for (size_t i = modules->applied; i < modules->events.len; i++) {
		struct ksym_module *module = modules->events.at[i].module;

		if (module && !module->last_event)
			module->came_later = modules->events.at[i].change == KSYM_MODULE_CAME;
		if (module)
			module->last_event = i + 1;
	}

	if (anew)
		KSYM_TRY(ksym_modules_open(kernel));
	for (; modules->applied < modules->events.len; modules->applied++)
		KSYM_TRY(apply(kernel, modules->applied));
	return NULL;
}
