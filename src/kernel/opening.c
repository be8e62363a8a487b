// SPDX-License-Identifier: MIT
/* What lay beside the core kernel when the recording began, by its own word and the witnesses'. */
#include "kernel/internal.h"

/* A module's stay, or one piece of generated code from a list. */
struct tenant {
	struct ksym_stay stay; /* of generated code: `unit`, `by`, `address` and `code` */
	const struct ksym_entry *generated;
	bool confirmed; /* recorded, and the witness has it in the same place */
	bool dropped;
	size_t order;
};

KSYM_DEFINE_VEC(tenants, struct tenant);

static const struct ksym_testimony *unless_snapshot(const struct ksym_findings *found,
						    const struct ksym_testimony *testimony)
{
	return testimony == &found->snapshot ? NULL : testimony;
}

/* The witness that says which modules there were besides the recorded ones, or NULL. */
static const struct ksym_testimony *choose_roster(const struct ksym_findings *found)
{
	const struct ksym_testimony *choices[3 + KSYM_MAX_TREES] = { &found->snapshot,
								     &found->listing,
								     &found->roster };

	for (size_t i = 0; i < found->tree_count; i++)
		choices[3 + i] = &found->trees[i].testimony;
	for (size_t i = 0; i < 3 + found->tree_count; i++) {
		const struct ksym_witness *witness = choices[i]->witness;

		if (ksym_saw_the_boot(choices[i]) &&
		    (witness->modules.len || witness->generated.len))
			return choices[i];
	}
	return NULL;
}

/*
 * Without /proc/modules, a module's first symbol stands for its base. But stubs may lie before
 * that, and while the module's init runs, so may its init code.
 */
static bool is_unmoved(const struct ksym_arch *arch, const struct ksym_stay *stay)
{
	const struct ksym_unit *unit = stay->unit;
	uint64_t init = ksym_unit_find(unit, &unit->symbols, "init_module");

	if (unit->base || !stay->by || stay->by->shift)
		return false;
	if (init && init < stay->address && !arch->keeps_init_text)
		return ksym_unit_first_code(unit, stay->address, ksym_page_end(stay->address));
	return stay->by->same_boot && ksym_module_base_is_in_doubt(arch, unit) &&
	       ksym_unit_first_code(unit, 0, UINT64_MAX) - stay->address < stay->module->size;
}

/* Sets the stay's unit to the best account of its module. */
static void find_unit(const struct ksym_findings *found, struct ksym_stay *stay)
{
	const struct ksym_testimony *choices[] = { &found->snapshot, &found->listing };

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		const struct ksym_unit *unit =
			ksym_witness_module(choices[i]->witness, stay->module->name);

		if (!unit || (stay->unit && (stay->unit->symbols.len || !unit->symbols.len)))
			continue;
		stay->unit = unit;
		stay->by = unless_snapshot(found, choices[i]);
	}
	if (stay->unit && !is_unmoved(found->identity.arch, stay))
		stay->shift = ksym_module_shift(
			found->identity.arch, stay->unit->base,
			ksym_unit_first_code(stay->unit, stay->unit->base, UINT64_MAX),
			stay->address);
	else
		stay->shift = 0;
}

static struct ksym_error *add_recorded(const struct ksym_kernel *kernel,
				       const struct ksym_testimony *roster, struct tenants *tenants)
{
	ksym_vec_for_each(known, &kernel->modules.list) {
		struct ksym_module *module = *known;
		struct tenant tenant = {
			.stay = { .module = module, .address = module->start, .recorded = true },
			.order = tenants->len,
		};
		const struct ksym_unit *listed;

		if (!module->start)
			continue;
		find_unit(kernel->found, &tenant.stay);
		ksym_stay_bound(kernel->found, &tenant.stay, module->size);

		listed = roster ? ksym_witness_module(roster->witness, module->name) : NULL;
		tenant.confirmed =
			listed && (ksym_unit_address(listed) == tenant.stay.code.start ||
				   ksym_unit_address(listed) == ksym_page_start(module->start));
		KSYM_TRY_ALLOC(ksym_vec_push(tenants, tenant));
	}
	return NULL;
}

static struct ksym_error *add_unrecorded(struct ksym_kernel *kernel,
					 const struct ksym_testimony *roster,
					 const struct ksym_unit *unit, bool only_with_events,
					 struct tenants *tenants)
{
	struct tenant tenant = { .order = tenants->len };
	struct ksym_stay *stay = &tenant.stay;

	KSYM_TRY(ksym_kernel_module_named(kernel, unit->name, &stay->module));
	stay->address = ksym_unit_address(unit);
	if (stay->module->start || stay->module->came_later || !stay->address ||
	    (only_with_events && !stay->module->last_event))
		return NULL;

	find_unit(kernel->found, stay);
	if (!stay->unit || (!stay->unit->symbols.len && stay->unit != unit)) {
		stay->unit = unit;
		stay->by = unless_snapshot(kernel->found, roster);
		stay->shift = 0;
	}
	ksym_stay_bound(kernel->found, stay, unit->base ? unit->size : 0);
	KSYM_TRY_ALLOC(ksym_vec_push(tenants, tenant));
	return NULL;
}

static struct ksym_error *add_generated(const struct ksym_testimony *by,
					const struct ksym_unit *unit, struct tenants *tenants)
{
	/* Trampolines take a page each. */
	uint64_t length = ksym_streq(unit->name, "bpf") ? KSYM_GUESSED_LENGTH : 0;

	ksym_vec_for_each(symbol, &unit->symbols) {
		uint64_t end = symbol->size
				       ? ksym_add_saturated(symbol->address, symbol->size)
				       : ksym_page_end(ksym_add_saturated(symbol->address, length));
		struct tenant tenant = {
			.stay = { .unit = unit,
				  .by = by,
				  .address = symbol->address,
				  .code = { symbol->address, end } },
			.generated = symbol,
			.order = tenants->len,
		};

		if (symbol->address)
			KSYM_TRY_ALLOC(ksym_vec_push(tenants, tenant));
	}
	return NULL;
}

static struct ksym_error *add_listed(struct ksym_kernel *kernel,
				     const struct ksym_testimony *roster, struct tenants *tenants)
{
	/* Where loads were traced and the modules recorded, one with no event came afterwards. */
	bool only_with_events =
		tenants->len && kernel->modules.events.len && roster != &kernel->found->snapshot;

	ksym_vec_for_each(unit, &roster->witness->modules)
		KSYM_TRY(add_unrecorded(kernel, roster, *unit, only_with_events, tenants));
	ksym_vec_for_each(unit, &roster->witness->generated)
		KSYM_TRY(add_generated(roster, *unit, tenants));
	return NULL;
}

static int compare_tenants(const void *left, const void *right)
{
	const struct tenant *a = left, *b = right;

	if (a->stay.code.start != b->stay.code.start)
		return KSYM_COMPARE(a->stay.code.start, b->stay.code.start);
	if (a->generated && b->generated)
		return strcmp(ksym_entry_name(a->stay.unit, a->generated),
			      ksym_entry_name(b->stay.unit, b->generated))
			       ?: KSYM_COMPARE(a->order, b->order);
	return KSYM_COMPARE(a->order, b->order);
}

/* The witness has `newcomer` where the recording has `recorded`, and the change has no date. */
static void settle_dispute(const struct ksym_findings *found, struct tenant *recorded,
			   struct tenant *newcomer)
{
	const struct ksym_testimony *by = newcomer->stay.by;
	struct ksym_stay *stay = &recorded->stay;

	newcomer->dropped = true;
	/* The running kernel is seen so late that its changes say nothing of the recording. */
	if (newcomer->generated || !by || by->witness->paths.kind == KSYM_WITNESS_RUNNING ||
	    stay->module->was_freed)
		return;
	stay->reason = KSYM_REASON_AMBIGUOUS;
	ksym_warn(found->sources->notes,
		  "%s has %s where the recording has %s, and nothing says when that changed",
		  by->source, newcomer->stay.module->name, stay->module->name);
}

static void settle_disputes(const struct ksym_findings *found, struct tenants *tenants)
{
	struct tenant *recorded = NULL;

	ksym_vec_for_each(tenant, tenants) {
		if (tenant->stay.recorded)
			recorded = tenant;
		else if (recorded && tenant->stay.address < recorded->stay.code.end &&
			 (!recorded->confirmed || tenant->stay.address <= recorded->stay.address))
			settle_dispute(found, recorded, tenant);
	}

	recorded = NULL;
	for (size_t i = tenants->len; i--;) {
		struct tenant *tenant = &tenants->at[i];

		if (tenant->stay.recorded)
			recorded = tenant;
		else if (recorded && !recorded->confirmed && !tenant->generated &&
			 ksym_stay_last_code(&tenant->stay) >= recorded->stay.code.start)
			settle_dispute(found, recorded, tenant);
	}
}

/* All were there at once, so none reaches into the next. Of two at one address, the first stays. */
static void cut_at_neighbours(struct tenants *tenants)
{
	struct tenant *last = NULL;

	ksym_vec_for_each(tenant, tenants) {
		if (tenant->dropped)
			continue;
		if (last && last->stay.code.start == tenant->stay.code.start) {
			tenant->dropped = true;
			if (!last->generated && !tenant->generated)
				last->stay.reason = KSYM_REASON_AMBIGUOUS;
			continue;
		}
		if (last && last->stay.code.end >= tenant->stay.code.start) {
			if (last->stay.recorded && tenant->stay.recorded)
				last->stay.module->size_is_bound =
					last->stay.address + last->stay.module->size ==
					tenant->stay.address;
			last->stay.code.end = tenant->stay.code.start;
		}
		last = tenant;
	}
}

static struct ksym_error *map_generated(struct ksym_kernel *kernel, const struct tenant *tenant)
{
	const struct ksym_stay *stay = &tenant->stay;
	bool in_snapshot = stay->by == &kernel->found->snapshot;
	struct ksym_generated code = {
		.name = ksym_entry_name(stay->unit, tenant->generated),
		.owner = stay->unit->name,
		.source = stay->by->source,
		.start = stay->code.start,
		.end = stay->code.end,
		.trust = stay->by->trust,
		.by = stay->by,
	};
	struct ksym_kernel_region entry = {
		.region = { code.start, code.end },
		.placed_by = in_snapshot ? "snapshot" : "kallsyms",
	};
	size_t handle;

	/* Its records tell its size and its dates. It has still served to bound its neighbour. */
	if (ksym_generated_is_recorded(kernel, code.start))
		return NULL;
	KSYM_TRY(ksym_generated_image(kernel, &code, &entry.region.image));
	return ksym_chart_add(&kernel->modules.chart, &entry, &handle);
}

struct ksym_error *ksym_modules_open(struct ksym_kernel *kernel)
{
	const struct ksym_testimony *roster = choose_roster(kernel->found);
	KSYM_AUTO(ksym_vec_free) struct tenants tenants = { 0 };

	KSYM_TRY(add_recorded(kernel, roster, &tenants));
	if (roster)
		KSYM_TRY(add_listed(kernel, roster, &tenants));
	ksym_vec_sort(&tenants, compare_tenants);
	settle_disputes(kernel->found, &tenants);
	cut_at_neighbours(&tenants);

	ksym_vec_for_each(tenant, &tenants) {
		if (tenant->dropped)
			continue;
		KSYM_TRY(tenant->generated ? map_generated(kernel, tenant)
					   : ksym_stay_begin(kernel, &tenant->stay, 0));
	}
	return NULL;
}
