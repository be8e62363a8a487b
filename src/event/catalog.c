// SPDX-License-Identifier: MIT
#include "event/catalog.h"

#include "event/pmu.h"
#include "event/tool.h"
#include "event/tracefs.h"
#include "event/vendor.h"
#include "perfdata/event_name.h"

/* Counting one's own user code takes the fewest privileges. */
static bool can_count(const struct ksym_system *system, uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = { .type = type,
					.size = PERF_ATTR_SIZE_VER0,
					.config = config,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	struct ksym_open_request request = { .cpu = -1, .group_fd = -1 };
	KSYM_AUTO(ksym_closep) int fd = system->open_event(system->context, &attr, &request);

	return fd >= 0 || (type == PERF_TYPE_SOFTWARE && fd != -ENOENT);
}

static bool is_offered(const struct ksym_system *system, const struct ksym_pmus *pmus,
		       const struct ksym_generic_event *event)
{
	if (can_count(system, event->type, event->config))
		return true;
	ksym_vec_for_each(pmu, pmus) {
		if (pmu->is_core && ksym_pmus_are_hybrid(pmus) &&
		    can_count(system, event->type,
			      event->config | (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT))
			return true;
	}
	return false;
}

static struct ksym_error *add_generic(struct ksym_catalog *catalog,
				      const struct ksym_system *system,
				      const struct ksym_pmus *pmus, enum ksym_event_kind kind)
{
	static const uint32_t types[] = {
		[KSYM_EVENT_HARDWARE] = PERF_TYPE_HARDWARE,
		[KSYM_EVENT_SOFTWARE] = PERF_TYPE_SOFTWARE,
		[KSYM_EVENT_CACHE] = PERF_TYPE_HW_CACHE,
	};
	struct ksym_generic_event event;

	for (size_t cursor = 0; ksym_generic_event_next(&cursor, &event);) {
		struct ksym_catalog_entry entry = { .kind = kind, .alias = event.alias };

		if (event.type != types[kind] || !is_offered(system, pmus, &event))
			continue;
		KSYM_TRY_ALLOC(entry.name = ksym_arena_strdup(&catalog->arena, event.name));
		if (kind == KSYM_EVENT_SOFTWARE) {
			entry.pmu = "software";
			entry.terms = ksym_arena_printf(&catalog->arena, "config=%#llx",
							(unsigned long long)event.config);
		}
		KSYM_TRY_ALLOC(ksym_vec_push(&catalog->entries, entry));
	}
	return NULL;
}

static struct ksym_error *add_pmu(struct ksym_catalog *catalog, const struct ksym_pmu *pmu)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	KSYM_TRY(ksym_pmu_list_events(pmu, &names));
	ksym_vec_for_each(name, &names) {
		struct ksym_catalog_entry entry = { .kind = KSYM_EVENT_PMU };
		struct ksym_sysfs_value terms;

		if (!ksym_sysfs_value_read(&terms, "%s/events/%s", pmu->dir, *name))
			continue;
		entry.name = ksym_arena_printf(&catalog->arena, "%s/%s/", pmu->name, *name);
		entry.terms = ksym_arena_strdup(&catalog->arena, terms.text);
		entry.pmu = ksym_arena_strdup(&catalog->arena, pmu->name);
		if (ksym_sysfs_value_read(&terms, "%s/events/%s.scale", pmu->dir, *name))
			KSYM_TRY_ALLOC(entry.scale =
					       ksym_arena_strdup(&catalog->arena, terms.text));
		if (ksym_sysfs_value_read(&terms, "%s/events/%s.unit", pmu->dir, *name))
			KSYM_TRY_ALLOC(entry.unit = ksym_arena_strdup(&catalog->arena, terms.text));
		KSYM_TRY_ALLOC(entry.name && entry.terms && entry.pmu &&
			       ksym_vec_push(&catalog->entries, entry));
	}
	return NULL;
}

static struct ksym_error *add_tracepoints(struct ksym_catalog *catalog,
					  const struct ksym_system *system, struct ksym_log *log)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	struct ksym_sysfs_value root;

	err = ksym_tracefs_find(system, &root);
	if (err) {
		ksym_warn(log, "tracepoints are left out: %s", ksym_error_message(err));
		return NULL;
	}

	KSYM_TRY(ksym_tracepoints_match(root.text, "*", "*", &names));
	ksym_vec_for_each(name, &names) {
		struct ksym_catalog_entry entry = { .kind = KSYM_EVENT_TRACEPOINT,
						    .pmu = "tracepoint" };

		KSYM_TRY_ALLOC(entry.name = ksym_arena_strdup(&catalog->arena, *name));
		KSYM_TRY_ALLOC(ksym_vec_push(&catalog->entries, entry));
	}
	return NULL;
}

static struct ksym_error *add_tool_events(struct ksym_catalog *catalog)
{
	for (enum ksym_tool_event event = 0; event < KSYM_TOOL_END; event++) {
		struct ksym_catalog_entry entry = { .kind = KSYM_EVENT_TOOL,
						    .name = ksym_tool_names[event].name,
						    .pmu = "tool",
						    .description =
							    ksym_tool_names[event].description };

		KSYM_TRY_ALLOC(!entry.name || ksym_vec_push(&catalog->entries, entry));
	}
	return NULL;
}

struct vendor_context {
	struct ksym_catalog *catalog;
	const struct ksym_pmus *pmus;
};

static struct ksym_error *add_vendor_event(void *context, const char *name, const char *description,
					   const struct perf_event_attr *attr)
{
	const struct vendor_context *vendor = context;
	struct ksym_arena *arena = &vendor->catalog->arena;
	const struct ksym_pmu *known = ksym_pmu_of_type(vendor->pmus, attr->type);
	struct ksym_catalog_entry entry = { .kind = KSYM_EVENT_VENDOR, .description = description };

	/* libpfm4 goes by the CPU's model, which a virtual machine without a PMU has too. */
	if (!known)
		return NULL;
	entry.name = ksym_arena_strdup(arena, name);
	entry.pmu = ksym_arena_strdup(arena, known->name);
	entry.terms = ksym_arena_printf(arena, "config=%#llx", (unsigned long long)attr->config);
	if (entry.terms && attr->config1)
		entry.terms = ksym_arena_printf(arena, "%s,config1=%#llx", entry.terms,
						(unsigned long long)attr->config1);
	KSYM_TRY_ALLOC(entry.name && entry.pmu && entry.terms &&
		       ksym_vec_push(&vendor->catalog->entries, entry));
	return NULL;
}

static int compare_entries(const void *a, const void *b)
{
	const struct ksym_catalog_entry *left = a, *right = b;

	return left->kind != right->kind ? KSYM_COMPARE(left->kind, right->kind)
					 : strcmp(left->name, right->name);
}

struct ksym_error *ksym_catalog_add(struct ksym_catalog *catalog, const struct ksym_system *system,
				    enum ksym_event_kind kind, struct ksym_log *log)
{
	KSYM_AUTO(ksym_pmus_free) struct ksym_pmus pmus = { 0 };

	KSYM_TRY(ksym_pmus_load(system, &pmus));
	if (kind == KSYM_EVENT_TRACEPOINT) {
		KSYM_TRY(add_tracepoints(catalog, system, log));
	} else if (kind == KSYM_EVENT_TOOL) {
		KSYM_TRY(add_tool_events(catalog));
	} else if (kind == KSYM_EVENT_VENDOR) {
		KSYM_TRY(ksym_vendor_events_each(add_vendor_event,
						 &(struct vendor_context){ catalog, &pmus }));
	} else if (kind == KSYM_EVENT_PMU) {
		ksym_vec_for_each(pmu, &pmus)
			KSYM_TRY(add_pmu(catalog, pmu));
	} else {
		KSYM_TRY(add_generic(catalog, system, &pmus, kind));
	}
	ksym_vec_sort(&catalog->entries, compare_entries);
	return NULL;
}

void ksym_catalog_free(struct ksym_catalog *catalog)
{
	ksym_vec_free(&catalog->entries);
	ksym_arena_free(&catalog->arena);
}
