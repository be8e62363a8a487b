// SPDX-License-Identifier: MIT
/* What lay beside the core kernel when the recording began, by its own word and the witnesses'. */
#include "kernel/internal.h"

/* A module's stay, or one piece of generated code from a list. */
struct initial_map {
	struct ksym_module_instance
		instance; /* of generated code: `unit`, `by`, `address` and `code` */
	const struct ksym_entry *generated;
	bool confirmed; /* recorded, and the witness has it in the same place */
	bool dropped;
	size_t order;
};

KSYM_DEFINE_VEC(initial_maps, struct initial_map);

static const struct ksym_checked_source *unless_snapshot(const struct ksym_selection *selection,
							 const struct ksym_checked_source *checked)
{
	return checked == &selection->snapshot ? NULL : checked;
}

/* The witness that says which modules there were besides the recorded ones, or NULL. */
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

	if (symlist->base || !instance->by || instance->by->delta)
		return false;
	if (init && init < instance->address && !arch->keeps_init_text)
		return ksym_symlist_first_code(symlist, instance->address,
					       ksym_page_end(instance->address));
	return instance->by->same_boot && ksym_module_base_is_in_doubt(arch, symlist) &&
	       ksym_symlist_first_code(symlist, 0, UINT64_MAX) - instance->address <
		       instance->module->size;
}

/* Sets the stay's unit to the best account of its module. */
static void find_unit(const struct ksym_selection *selection, struct ksym_module_instance *instance)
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
		instance->by = unless_snapshot(selection, choices[i]);
	}
	if (instance->symlist && !is_unmoved(selection->identity.arch, instance))
		instance->delta = ksym_module_delta(
			selection->identity.arch, instance->symlist->base,
			ksym_symlist_first_code(instance->symlist, instance->symlist->base,
						UINT64_MAX),
			instance->address);
	else
		instance->delta = 0;
}

static struct ksym_error *add_recorded(const struct ksym_kernel *kernel,
				       const struct ksym_checked_source *modules_source,
				       struct initial_maps *initial_maps)
{
	ksym_vec_for_each(known, &kernel->modules.list) {
		struct ksym_module *module = *known;
		struct initial_map initial_map = {
			.instance = { .module = module,
				      .address = module->start,
				      .recorded = true },
			.order = initial_maps->len,
		};
		const struct ksym_symlist *listed;

		if (!module->start)
			continue;
		find_unit(kernel->selection, &initial_map.instance);
		ksym_module_instance_bound(kernel->selection, &initial_map.instance, module->size);

		listed = modules_source ? ksym_source_module(modules_source->source, module->name)
					: NULL;
		initial_map.confirmed =
			listed &&
			(ksym_symlist_address(listed) == initial_map.instance.code.start ||
			 ksym_symlist_address(listed) == ksym_page_start(module->start));
		KSYM_TRY_ALLOC(ksym_vec_push(initial_maps, initial_map));
	}
	return NULL;
}

static struct ksym_error *add_unrecorded(struct ksym_kernel *kernel,
					 const struct ksym_checked_source *modules_source,
					 const struct ksym_symlist *symlist, bool only_with_events,
					 struct initial_maps *initial_maps)
{
	struct initial_map initial_map = { .order = initial_maps->len };
	struct ksym_module_instance *instance = &initial_map.instance;

	KSYM_TRY(ksym_kernel_module_named(kernel, symlist->name, &instance->module));
	instance->address = ksym_symlist_address(symlist);
	if (instance->module->start || instance->module->loaded_later || !instance->address ||
	    (only_with_events && !instance->module->last_event))
		return NULL;

	find_unit(kernel->selection, instance);
	if (!instance->symlist ||
	    (!instance->symlist->symbols.len && instance->symlist != symlist)) {
		instance->symlist = symlist;
		instance->by = unless_snapshot(kernel->selection, modules_source);
		instance->delta = 0;
	}
	ksym_module_instance_bound(kernel->selection, instance, symlist->base ? symlist->size : 0);
	KSYM_TRY_ALLOC(ksym_vec_push(initial_maps, initial_map));
	return NULL;
}

static struct ksym_error *add_generated(const struct ksym_checked_source *by,
					const struct ksym_symlist *symlist,
					struct initial_maps *initial_maps)
{
	/* Trampolines take a page each. */
	uint64_t length = ksym_streq(symlist->name, "bpf") ? KSYM_GUESSED_LENGTH : 0;

	ksym_vec_for_each(symbol, &symlist->symbols) {
		uint64_t end = symbol->size
				       ? ksym_add_saturated(symbol->address, symbol->size)
				       : ksym_page_end(ksym_add_saturated(symbol->address, length));
		struct initial_map initial_map = {
			.instance = { .symlist = symlist,
				      .by = by,
				      .address = symbol->address,
				      .code = { symbol->address, end } },
			.generated = symbol,
			.order = initial_maps->len,
		};

		if (symbol->address)
			KSYM_TRY_ALLOC(ksym_vec_push(initial_maps, initial_map));
	}
	return NULL;
}

static struct ksym_error *add_listed(struct ksym_kernel *kernel,
				     const struct ksym_checked_source *modules_source,
				     struct initial_maps *initial_maps)
{
	/* Where loads were traced and the modules recorded, one with no event came afterwards. */
	bool only_with_events = initial_maps->len && kernel->modules.events.len &&
				modules_source != &kernel->selection->snapshot;

	ksym_vec_for_each(symlist, &modules_source->source->modules)
		KSYM_TRY(add_unrecorded(kernel, modules_source, *symlist, only_with_events,
					initial_maps));
	ksym_vec_for_each(symlist, &modules_source->source->generated)
		KSYM_TRY(add_generated(modules_source, *symlist, initial_maps));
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

/* The witness has `newcomer` where the recording has `recorded`, and the change has no date. */
static void settle_dispute(const struct ksym_selection *selection, struct initial_map *recorded,
			   struct initial_map *newcomer)
{
	const struct ksym_checked_source *by = newcomer->instance.by;
	struct ksym_module_instance *instance = &recorded->instance;

	newcomer->dropped = true;
	/* The running kernel is seen so late that its changes say nothing of the recording. */
	if (newcomer->generated || !by || ksym_source_has(by->source, KSYM_SOURCE_LIVE) ||
	    instance->module->was_freed)
		return;
	instance->reason = KSYM_REASON_AMBIGUOUS;
	ksym_warn(selection->symbol_opts->log,
		  "%s has %s where the recording has %s, and nothing says when that changed",
		  by->label, newcomer->instance.module->name, instance->module->name);
}

static void settle_disputes(const struct ksym_selection *selection,
			    struct initial_maps *initial_maps)
{
	struct initial_map *recorded = NULL;

	ksym_vec_for_each(initial_map, initial_maps) {
		if (initial_map->instance.recorded)
			recorded = initial_map;
		else if (recorded && initial_map->instance.address < recorded->instance.code.end &&
			 (!recorded->confirmed ||
			  initial_map->instance.address <= recorded->instance.address))
			settle_dispute(selection, recorded, initial_map);
	}

	recorded = NULL;
	for (size_t i = initial_maps->len; i--;) {
		struct initial_map *initial_map = &initial_maps->at[i];

		if (initial_map->instance.recorded)
			recorded = initial_map;
		else if (recorded && !recorded->confirmed && !initial_map->generated &&
			 ksym_module_instance_last_code(&initial_map->instance) >=
				 recorded->instance.code.start)
			settle_dispute(selection, recorded, initial_map);
	}
}

/* All were there at once, so none reaches into the next. Of two at one address, the first stays. */
static void cut_at_neighbours(struct initial_maps *initial_maps)
{
	struct initial_map *last = NULL;

	ksym_vec_for_each(initial_map, initial_maps) {
		if (initial_map->dropped)
			continue;
		if (last && last->instance.code.start == initial_map->instance.code.start) {
			initial_map->dropped = true;
			if (!last->generated && !initial_map->generated)
				last->instance.reason = KSYM_REASON_AMBIGUOUS;
			continue;
		}
		if (last && last->instance.code.end >= initial_map->instance.code.start) {
			if (last->instance.recorded && initial_map->instance.recorded)
				last->instance.module->size_is_bound =
					last->instance.address + last->instance.module->size ==
					initial_map->instance.address;
			last->instance.code.end = initial_map->instance.code.start;
		}
		last = initial_map;
	}
}

static struct ksym_error *map_generated(struct ksym_kernel *kernel,
					const struct initial_map *initial_map)
{
	const struct ksym_module_instance *instance = &initial_map->instance;
	bool in_snapshot = instance->by == &kernel->selection->snapshot;
	struct ksym_ksymbol code = {
		.name = ksym_symlist_name(instance->symlist, initial_map->generated),
		.owner = instance->symlist->name,
		.source = instance->by->label,
		.start = instance->code.start,
		.end = instance->code.end,
		.trust = instance->by->trust,
		.by = instance->by,
	};
	struct ksym_kernel_region entry = {
		.region = { code.start, code.end },
		.placed_by = in_snapshot ? "snapshot" : "kallsyms",
	};
	size_t handle;

	/* Its records tell its size and its dates. It has still served to bound its neighbour. */
	if (ksym_ksymbol_is_recorded(kernel, code.start))
		return NULL;
	KSYM_TRY(ksym_ksymbol_image(kernel, &code, &entry.region.image));
	return ksym_region_history_add(&kernel->modules.history, &entry, &handle);
}

struct ksym_error *ksym_modules_open(struct ksym_kernel *kernel)
{
	const struct ksym_checked_source *modules_source = choose_modules_source(kernel->selection);
	KSYM_AUTO(ksym_vec_free) struct initial_maps initial_maps = { 0 };

	KSYM_TRY(add_recorded(kernel, modules_source, &initial_maps));
	if (modules_source)
		KSYM_TRY(add_listed(kernel, modules_source, &initial_maps));
	ksym_vec_sort(&initial_maps, compare_initial_maps);
	settle_disputes(kernel->selection, &initial_maps);
	cut_at_neighbours(&initial_maps);

	ksym_vec_for_each(initial_map, &initial_maps) {
		if (initial_map->dropped)
			continue;
		KSYM_TRY(initial_map->generated
				 ? map_generated(kernel, initial_map)
				 : ksym_module_instance_begin(kernel, &initial_map->instance, 0));
	}
	return NULL;
}
