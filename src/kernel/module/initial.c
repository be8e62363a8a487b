// SPDX-License-Identifier: MIT
/* The modules and BPF programs that were loaded at the start, from MMAP records and kallsyms. */
#include "kernel/internal.h"

/* A module, or a BPF program or trampoline from kallsyms. */
struct initial_map {
	/* For generated code, only `symlist`, `checked`, `address` and `code` are set. */
	struct ksym_module_instance instance;
	const struct ksym_entry *generated;
	bool confirmed; /* recorded, and the list of modules has it in the same place */
	bool dropped;
	size_t order;
};

KSYM_DEFINE_VEC(initial_maps, struct initial_map);

static const struct ksym_checked_source *unless_snapshot(const struct ksym_selection *selection,
							 const struct ksym_checked_source *checked)
{
	return checked == &selection->snapshot ? NULL : checked;
}

/* The source that lists the modules which have no MMAP record, or NULL. */
static const struct ksym_checked_source *
choose_modules_source(const struct ksym_selection *selection)
{
	const struct ksym_checked_source *choices[3 + KSYM_MAX_SYSROOTS] = {
		&selection->snapshot, &selection->kallsyms_source, &selection->modules_source
	};

	for (size_t i = 0; i < selection->sysroot_count; i++)
		choices[3 + i] = &selection->sysroots[i].checked;
	for (size_t i = 0; i < 3 + selection->sysroot_count; i++) {
		const struct ksym_source *source = choices[i]->source;

		if (ksym_source_is_same_boot(choices[i]) &&
		    (source->modules.len || source->generated.len))
			return choices[i];
	}
	return NULL;
}

/*
 * Without /proc/modules, a module's first symbol stands for its base. But stubs may lie before
 * that, and while the module's init runs, so may its init code.
 */
static bool is_unmoved(const struct ksym_arch *arch, const struct ksym_module_instance *instance)
{
	const struct ksym_symlist *symlist = instance->symlist;
	uint64_t init = ksym_symlist_find(symlist, &symlist->symbols, "init_module");

	if (symlist->base || !instance->checked || instance->checked->delta)
		return false;
	if (init && init < instance->address && !arch->keeps_init_text)
		return ksym_symlist_first_code(symlist, instance->address,
					       ksym_page_end(instance->address));
	return instance->checked->same_boot && ksym_module_base_is_in_doubt(arch, symlist) &&
	       ksym_module_first_code(symlist) - instance->address < instance->module->size;
}

/* Gives the instance its list: the snapshot's, unless only kallsyms has symbols. */
static void find_symlist(const struct ksym_selection *selection,
			 struct ksym_module_instance *instance)
{
	const struct ksym_checked_source *choices[] = { &selection->snapshot,
							&selection->kallsyms_source };

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		const struct ksym_symlist *symlist =
			ksym_source_module(choices[i]->source, instance->module->name);

		if (!symlist || (instance->symlist &&
				 (instance->symlist->symbols.len || !symlist->symbols.len)))
			continue;
		instance->symlist = symlist;
		instance->checked = unless_snapshot(selection, choices[i]);
	}
	if (instance->symlist && !is_unmoved(selection->identity.arch, instance))
		instance->delta = ksym_module_delta(
			selection->identity.arch, instance->symlist->base,
			ksym_module_first_code(instance->symlist), instance->address);
	else
		instance->delta = 0;
}

static struct ksym_error *add_recorded(const struct ksym_kernel *kernel,
				       const struct ksym_checked_source *modules_source,
				       struct initial_maps *maps)
{
	ksym_vec_for_each(known, &kernel->modules.list) {
		const struct ksym_module *module = *known;
		struct initial_map map = {
			.instance = { .module = module,
				      .address = module->start,
				      .recorded = true },
			.order = maps->len,
		};
		const struct ksym_symlist *listed;

		if (!module->start)
			continue;
		find_symlist(kernel->selection, &map.instance);
		ksym_module_instance_bound(kernel->selection, &map.instance, module->size);

		listed = modules_source ? ksym_source_module(modules_source->source, module->name)
					: NULL;
		map.confirmed =
			listed && (ksym_symlist_address(listed) == map.instance.code.start ||
				   ksym_symlist_address(listed) == ksym_page_start(module->start));
		KSYM_TRY_ALLOC(ksym_vec_push(maps, map));
	}
	return NULL;
}

static struct ksym_error *add_unrecorded(struct ksym_kernel *kernel,
					 const struct ksym_checked_source *modules_source,
					 const struct ksym_symlist *symlist, bool only_with_events,
					 struct initial_maps *maps)
{
	struct initial_map map = { .order = maps->len };
	struct ksym_module_instance *instance = &map.instance;

	KSYM_TRY(ksym_kernel_module_named(kernel, symlist->name, &instance->module));
	instance->address = ksym_symlist_address(symlist);
	if (instance->module->start || ksym_module_starts_unloaded(instance->module) ||
	    !instance->address || (only_with_events && !instance->module->was_freed))
		return NULL;

	find_symlist(kernel->selection, instance);
	if (!instance->symlist ||
	    (!instance->symlist->symbols.len && instance->symlist != symlist)) {
		instance->symlist = symlist;
		instance->checked = unless_snapshot(kernel->selection, modules_source);
		instance->delta = 0;
	}
	ksym_module_instance_bound(kernel->selection, instance, symlist->base ? symlist->size : 0);
	KSYM_TRY_ALLOC(ksym_vec_push(maps, map));
	return NULL;
}

static struct ksym_error *add_generated(const struct ksym_checked_source *checked,
					const struct ksym_symlist *symlist,
					struct initial_maps *maps)
{
	/* Trampolines take a page each. */
	uint64_t length = ksym_streq(symlist->name, "bpf") ? KSYM_GUESSED_LENGTH : 0;

	ksym_vec_for_each(symbol, &symlist->symbols) {
		uint64_t end = symbol->size
				       ? ksym_add_saturated(symbol->address, symbol->size)
				       : ksym_page_end(ksym_add_saturated(symbol->address, length));
		struct initial_map map = {
			.instance = { .symlist = symlist,
				      .checked = checked,
				      .address = symbol->address,
				      .code = { symbol->address, end } },
			.generated = symbol,
			.order = maps->len,
		};

		if (symbol->address)
			KSYM_TRY_ALLOC(ksym_vec_push(maps, map));
	}
	return NULL;
}

static struct ksym_error *add_listed(struct ksym_kernel *kernel,
				     const struct ksym_checked_source *modules_source,
				     struct initial_maps *maps)
{
	/* With MMAP records and traced loads, a module that has neither was loaded afterwards. */
	bool only_with_events = maps->len && kernel->modules.events.len &&
				!kernel->modules.signs.time &&
				modules_source != &kernel->selection->snapshot;

	ksym_vec_for_each(symlist, &modules_source->source->modules)
		KSYM_TRY(add_unrecorded(kernel, modules_source, *symlist, only_with_events, maps));
	ksym_vec_for_each(symlist, &modules_source->source->generated)
		KSYM_TRY(add_generated(modules_source, *symlist, maps));
	return NULL;
}

static int compare_initial_maps(const void *left, const void *right)
{
	const struct initial_map *a = left, *b = right;

	if (a->instance.code.start != b->instance.code.start)
		return KSYM_COMPARE(a->instance.code.start, b->instance.code.start);
	if (a->generated && b->generated)
		return strcmp(ksym_symlist_name(a->instance.symlist, a->generated),
			      ksym_symlist_name(b->instance.symlist, b->generated))
			       ?: KSYM_COMPARE(a->order, b->order);
	return KSYM_COMPARE(a->order, b->order);
}

/* Whether perf ran a module's map up to the next one, to the kernel or to the top of memory. */
static bool is_stretched(const struct ksym_selection *selection, const struct ksym_module *module,
			 uint64_t next)
{
	uint64_t end = module->start + module->size, kernel = selection->expected.address;

	return module->size >= KSYM_MAX_MODULE_SIZE || end == next ||
	       (module->start < kernel && end >= kernel) || end + 1 < module->start ||
	       (end - 1) >> 1 == UINT32_MAX >> 1;
}

/* Other code, such as BPF programs, may lie in a stretched map. The module's list bounds it. */
static void shrink_stretched_maps(const struct ksym_selection *selection, struct initial_maps *maps)
{
	uint64_t next = 0;

	for (size_t i = maps->len; i--;) {
		struct ksym_module_instance *instance = &maps->at[i].instance;
		uint64_t end = instance->code.end;

		if (!instance->recorded)
			continue;
		instance->size_is_bound = is_stretched(selection, instance->module, next);
		next = instance->address;
		if (instance->size_is_bound && instance->symlist) {
			ksym_module_instance_bound(selection, instance, instance->symlist->size);
			instance->code.end = KSYM_MIN(instance->code.end, end);
		}
	}
}

/* A list has `listed` where the recording has `recorded`, and no event dates the change. */
static void resolve_overlap(const struct ksym_selection *selection, struct initial_map *recorded,
			    struct initial_map *listed)
{
	const struct ksym_checked_source *checked = listed->instance.checked;
	struct ksym_module_instance *instance = &recorded->instance;

	listed->dropped = true;
	/* The running kernel is read long after the recording, so it may differ without harm. */
	if (listed->generated || !checked || ksym_source_has(checked->source, KSYM_SOURCE_LIVE) ||
	    instance->module->was_freed)
		return;
	instance->reason = KSYM_REASON_AMBIGUOUS;
	ksym_warn(selection->symbol_opts->log,
		  "%s has %s where the recording has %s, and nothing says when that changed",
		  checked->label, listed->instance.module->name, instance->module->name);
}

static void resolve_overlaps(const struct ksym_selection *selection, struct initial_maps *maps)
{
	struct initial_map *recorded = NULL;

	ksym_vec_for_each(map, maps) {
		if (map->instance.recorded)
			recorded = map;
		else if (recorded && map->instance.address < recorded->instance.code.end &&
			 (!recorded->confirmed ||
			  map->instance.address <= recorded->instance.address))
			resolve_overlap(selection, recorded, map);
	}

	recorded = NULL;
	for (size_t i = maps->len; i--;) {
		struct initial_map *map = &maps->at[i];

		if (map->instance.recorded)
			recorded = map;
		else if (recorded && !recorded->confirmed && !map->generated &&
			 ksym_module_instance_last_code(&map->instance) >=
				 recorded->instance.code.start)
			resolve_overlap(selection, recorded, map);
	}
}

/* Ends each map at the next. Of two at one address, the first is kept. */
static void cut_at_neighbours(struct initial_maps *maps)
{
	struct initial_map *last = NULL;

	ksym_vec_for_each(map, maps) {
		if (map->dropped)
			continue;
		if (last && last->instance.code.start == map->instance.code.start) {
			map->dropped = true;
			if (!last->generated && !map->generated)
				last->instance.reason = KSYM_REASON_AMBIGUOUS;
			continue;
		}
		if (last)
			last->instance.code.end =
				KSYM_MIN(last->instance.code.end, map->instance.code.start);
		last = map;
	}
}

static struct ksym_error *map_generated(struct ksym_kernel *kernel, const struct initial_map *map)
{
	const struct ksym_module_instance *instance = &map->instance;
	bool in_snapshot = instance->checked == &kernel->selection->snapshot;
	struct ksym_ksymbol code = {
		.name = ksym_symlist_name(instance->symlist, map->generated),
		.owner = instance->symlist->name,
		.source = instance->checked->label,
		.start = instance->code.start,
		.end = instance->code.end,
		.trust = instance->checked->trust,
		.checked = instance->checked,
	};
	struct ksym_kernel_region entry = {
		.region = { code.start, code.end },
		.placed_by = in_snapshot ? "snapshot" : "kallsyms",
	};
	size_t handle;

	/* KSYMBOL records give its size and lifetime. This entry only bounds its neighbours. */
	if (ksym_ksymbol_is_recorded(kernel, code.start))
		return NULL;
	KSYM_TRY(ksym_ksymbol_image(kernel, &code, &entry.region.image));
	return ksym_region_history_add(&kernel->modules.history, &entry, &handle);
}

static const struct ksym_checked_source *running_source(const struct ksym_selection *selection)
{
	for (size_t i = 0; i < selection->sysroot_count; i++) {
		const struct ksym_checked_source *checked = &selection->sysroots[i].checked;

		if (checked->source && ksym_source_has(checked->source, KSYM_SOURCE_LIVE))
			return checked;
	}
	return NULL;
}

struct ksym_error *ksym_modules_map_initial(struct ksym_kernel *kernel)
{
	const struct ksym_checked_source *modules_source = choose_modules_source(kernel->selection);
	const struct ksym_checked_source *running = running_source(kernel->selection);
	KSYM_AUTO(ksym_vec_free) struct initial_maps maps = { 0 };

	KSYM_TRY(add_recorded(kernel, modules_source, &maps));
	if (modules_source)
		KSYM_TRY(add_listed(kernel, modules_source, &maps));
	ksym_vec_sort(&maps, compare_initial_maps);
	shrink_stretched_maps(kernel->selection, &maps);
	resolve_overlaps(kernel->selection, &maps);
	cut_at_neighbours(&maps);
	KSYM_TRY(ksym_modules_find_stayed(kernel));

	ksym_vec_for_each(map, &maps) {
		if (map->dropped)
			continue;
		if (running)
			KSYM_TRY(ksym_module_check_replaced(kernel, running, &map->instance));
		if (!map->generated)
			ksym_module_instance_set_lifetime(kernel, &map->instance);
		KSYM_TRY(map->generated ? map_generated(kernel, map)
					: ksym_module_instance_begin(kernel, &map->instance, 0));
	}
	return NULL;
}
