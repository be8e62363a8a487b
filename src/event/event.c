// SPDX-License-Identifier: MIT
#include "event/event.h"

#include <ctype.h>

#include "event/internal.h"
#include "event/tool.h"
#include "event/tracefs.h"
#include "event/vendor.h"
#include "perfdata/event_name.h"

/* One event as typed: NAME[:SECOND][/TERMS/][:MODIFIERS]. */
struct event_syntax {
	const char *whole;
	const char *name;
	const char *second; /* a tracepoint's name, or NULL */
	const char *terms;  /* or NULL */
	const char *modifiers;
};

static struct ksym_error *add_event(struct ksym_events *events, struct ksym_event event,
				    const char *terms, const char *modifiers)
{
	KSYM_TRY_ALLOC(event.name);
	event.leader = events->list.len;
	event.modifiers = modifiers;
	KSYM_TRY(ksym_event_apply_terms(&event, terms ? terms : "", &events->arena));
	KSYM_TRY(ksym_event_apply_modifiers(&event, modifiers));

	/* On a hybrid CPU, the upper half of a generic event's config says which PMU is meant. */
	if (event.pmu && ksym_pmus_are_hybrid(&events->pmus) &&
	    (event.attr.type == PERF_TYPE_HARDWARE || event.attr.type == PERF_TYPE_HW_CACHE))
		event.attr.config |= (uint64_t)event.pmu->type << PERF_PMU_TYPE_SHIFT;
	KSYM_TRY_ALLOC(ksym_vec_push(&events->list, event));
	return NULL;
}

static struct ksym_error *add_on_pmu(struct ksym_events *events, const struct ksym_pmu *pmu,
				     const char *name, const char *terms, const char *modifiers)
{
	struct ksym_event event = { .attr.type = pmu->type, .pmu = pmu, .name = name };

	if (!name)
		event.name =
			ksym_arena_printf(&events->arena, "%s/%s/%s", pmu->name, terms, modifiers);
	return add_event(events, event, terms, modifiers);
}

/* Adds NAME/TERMS/ as PMU/NAME,TERMS/. */
static struct ksym_error *add_name_as_term(struct ksym_events *events, const struct ksym_pmu *pmu,
					   const struct event_syntax *typed, bool keep_name)
{
	bool more = typed->terms && *typed->terms;
	const char *terms = ksym_arena_printf(&events->arena, "%s%s%s", typed->name,
					      more ? "," : "", more ? typed->terms : "");

	KSYM_TRY_ALLOC(terms);
	KSYM_TRY(add_on_pmu(events, pmu, keep_name ? typed->whole : NULL, terms, typed->modifiers));
	ksym_vec_last(&events->list)->is_replica = pmu->is_core && !keep_name;
	return NULL;
}

/* One of several PMUs may lack a name or a term. Keeps the first such error, and returns others. */
static struct ksym_error *put_aside_if_lacking(struct ksym_error *err, struct ksym_error **first)
{
	if (!err || ksym_error_code(err) != ENOENT)
		return err;
	if (*first)
		ksym_error_free(err);
	else
		*first = err;
	return NULL;
}

/* Fails if all kinds of core lack the event, as the first one did. */
static struct ksym_error *add_on_cores(struct ksym_events *events, const struct event_syntax *typed,
				       bool name_is_pmu)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first = NULL;
	bool hybrid = ksym_pmus_are_hybrid(&events->pmus);
	size_t before = events->list.len;

	ksym_vec_for_each(pmu, &events->pmus) {
		struct ksym_error *err;

		if (!pmu->is_core)
			continue;
		err = name_is_pmu ? add_on_pmu(events, pmu, NULL, typed->terms, typed->modifiers)
				  : add_name_as_term(events, pmu, typed, !hybrid);
		if (!err)
			ksym_vec_last(&events->list)->is_replica = hybrid;
		KSYM_TRY(put_aside_if_lacking(err, &first));
	}
	if (events->list.len > before)
		return NULL;
	return first ? KSYM_TAKE(first) : ksym_error_new("this machine has no PMU for its terms");
}

static struct ksym_error *add_numbered(struct ksym_events *events, const struct event_syntax *typed,
				       uint32_t type, uint64_t config)
{
	struct ksym_event event = { .attr = { .type = type, .config = config },
				    .name = typed->whole };
	bool needs_pmu = ksym_pmus_are_hybrid(&events->pmus) ||
			 (typed->terms && ksym_count_pmu_terms(typed->terms));

	if (type == PERF_TYPE_SOFTWARE || !needs_pmu)
		return add_event(events, event, typed->terms, typed->modifiers);
	return add_on_cores(events, typed, false);
}

static struct ksym_error *add_tracepoints(struct ksym_events *events,
					  const struct event_syntax *typed)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names found = { 0 };
	const char *root = events->tracefs.text;

	if (!*root)
		KSYM_TRY(ksym_tracefs_find(events->system, &events->tracefs));
	KSYM_TRY(ksym_tracepoints_match(root, typed->name, typed->second, &found));
	if (!found.len)
		return ksym_error_new("no such tracepoint in %s/events; see 'ksym list'", root);

	ksym_vec_for_each(name, &found) {
		struct ksym_event event = { .attr.type = PERF_TYPE_TRACEPOINT };
		uint64_t id;

		KSYM_TRY(ksym_tracepoint_id(root, *name, &id));
		event.attr.config = id;
		event.name = event.tracepoint = ksym_arena_strdup(&events->arena, *name);
		KSYM_TRY(add_event(events, event, typed->terms, typed->modifiers));
	}
	return NULL;
}

/* PMU/TERMS/, where the name may stand for several PMUs. */
static struct ksym_error *add_pmu_events(struct ksym_events *events,
					 const struct event_syntax *typed)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first = NULL;
	size_t before = events->list.len;

	ksym_vec_for_each(pmu, &events->pmus) {
		if (ksym_streq(pmu->name, typed->name))
			return add_on_pmu(events, pmu, typed->whole, typed->terms,
					  typed->modifiers);
	}
	ksym_vec_for_each(pmu, &events->pmus) {
		if (pmu->is_core && ksym_streq(typed->name, "cpu"))
			return add_on_cores(events, typed, true);
	}
	ksym_vec_for_each(pmu, &events->pmus) {
		if (ksym_pmu_matches(pmu, typed->name))
			KSYM_TRY(put_aside_if_lacking(
				add_on_pmu(events, pmu, NULL, typed->terms, typed->modifiers),
				&first));
	}
	return events->list.len > before ? NULL : KSYM_TAKE(first);
}

/* A name from the events directory of any PMU. */
static struct ksym_error *add_sysfs_events(struct ksym_events *events,
					   const struct event_syntax *typed)
{
	bool hybrid = ksym_pmus_are_hybrid(&events->pmus);
	struct ksym_sysfs_value terms;

	ksym_vec_for_each(pmu, &events->pmus) {
		if (ksym_pmu_find_event(pmu, typed->name, &terms))
			KSYM_TRY(add_name_as_term(events, pmu, typed, pmu->is_core && !hybrid));
	}
	return NULL;
}

/* A name that libpfm4 knows. On a hybrid CPU, the event's name says which cores count it. */
static struct ksym_error *add_vendor_events(struct ksym_events *events,
					    const struct event_syntax *typed)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_vendor_codes codes = { 0 };
	bool hybrid = ksym_pmus_are_hybrid(&events->pmus), more = typed->terms && *typed->terms;

	KSYM_TRY(ksym_vendor_event_find(typed->name, &codes));
	ksym_vec_for_each(attr, &codes) {
		const struct ksym_pmu *pmu = ksym_pmu_of_type(&events->pmus, attr->type);
		struct ksym_event event = { .attr = *attr, .pmu = pmu, .name = typed->whole };

		if (!pmu && hybrid)
			return ksym_error_new("libpfm4 does not say which kind of core has it");
		if (pmu && (pmu->is_core ? hybrid : codes.len > 1))
			event.name = ksym_arena_printf(&events->arena, "%s/%s%s%s/%s", pmu->name,
						       typed->name, more ? "," : "",
						       more ? typed->terms : "", typed->modifiers);
		event.is_replica = pmu && pmu->is_core && hybrid;
		event.terms.names_levels = attr->exclude_user || attr->exclude_kernel;
		event.terms.names_machine = attr->exclude_guest || attr->exclude_host;
		*(attr->freq ? &event.terms.frequency : &event.terms.period) = attr->sample_period;
		KSYM_TRY(add_event(events, event, typed->terms, typed->modifiers));
	}
	return NULL;
}

/* libpfm4's own syntax: [PMU::]EVENT[:MASK][:MODIFIER[=VALUE]]... */
static struct ksym_error *add_in_pfm_syntax(struct ksym_events *events, const char *whole)
{
	struct event_syntax typed = { .whole = whole, .name = whole, .modifiers = "" };
	size_t before = events->list.len;

	KSYM_TRY(add_vendor_events(events, &typed));
	if (events->list.len > before)
		return NULL;
	return ksym_error_new(
		"%s", ksym_libpfm_is_installed()
			      ? "libpfm4 has no such event for this CPU; see 'ksym list pfm'"
			      : "libpfm4 is not installed");
}

static struct ksym_error *add_breakpoint(struct ksym_events *events, const char *whole, char *text)
{
	struct ksym_event event = { .name = whole };

	KSYM_TRY(ksym_breakpoint_parse(&text, &event));
	return add_event(events, event, NULL, text ? text : "");
}

/* NAME or tool/NAME/. */
static enum ksym_tool_event tool_event(const struct event_syntax *typed)
{
	bool as_term = typed->terms && ksym_streq(typed->name, "tool");

	return ksym_tool_event_find(as_term ? typed->terms : typed->name);
}

static struct ksym_error *add_tool_event(struct ksym_events *events,
					 const struct event_syntax *typed)
{
	struct ksym_event event = { .attr = { .type = KSYM_TYPE_TOOL, .config = tool_event(typed) },
				    .name = typed->whole };

	if (!events->only_counts)
		return ksym_error_new("only 'ksym stat' counts it");
	return add_event(events, event, ksym_streq(typed->name, "tool") ? NULL : typed->terms,
			 typed->modifiers);
}

static bool is_numbered(const char *name, uint32_t *type, uint64_t *config)
{
	struct ksym_generic_event generic;

	*type = PERF_TYPE_RAW;
	if (!ksym_generic_event_find(name, &generic))
		return ksym_raw_event_parse(name, config);
	*type = generic.type;
	*config = generic.config;
	return true;
}

static struct ksym_error *split_event(char *text, struct event_syntax *typed)
{
	char *head = ksym_next_token(&text, "/");

	typed->name = strsep(&head, ":");
	typed->modifiers = "";
	if (text) {
		typed->second = head;
		typed->terms = ksym_next_token(&text, "/");
		if (!text)
			return ksym_error_new("the terms do not end with '/'");
		typed->modifiers = text + (*text == ':');
	} else if (head) {
		uint64_t config;
		uint32_t type;

		if (!ksym_are_modifiers(head) && !is_numbered(typed->name, &type, &config))
			typed->second = strsep(&head, ":");
		typed->modifiers = head ? head : "";
	}
	return NULL;
}

static struct ksym_error *add_typed(struct ksym_events *events, const char *whole)
{
	char *text = ksym_arena_strdup(&events->arena, whole);
	struct event_syntax typed = { .whole = whole };
	size_t before = events->list.len;
	uint64_t config;
	uint32_t type;

	KSYM_TRY_ALLOC(text);
	if (ksym_starts_with(text, "mem:"))
		return add_breakpoint(events, whole, text + strlen("mem:"));
	if (events->takes_pfm_syntax || (strstr(text, "::") && !strchr(text, '/')))
		return add_in_pfm_syntax(events, whole);
	KSYM_TRY(split_event(text, &typed));
	if (typed.second)
		return add_tracepoints(events, &typed);
	if (is_numbered(typed.name, &type, &config))
		return add_numbered(events, &typed, type, config);

	if (tool_event(&typed))
		return add_tool_event(events, &typed);
	if (typed.terms)
		KSYM_TRY(add_pmu_events(events, &typed));
	if (events->list.len == before)
		KSYM_TRY(add_sysfs_events(events, &typed));
	if (events->list.len == before)
		KSYM_TRY(add_vendor_events(events, &typed));
	if (events->list.len == before)
		return ksym_error_new("this machine has no such %s; see 'ksym list'",
				      typed.terms ? "PMU or event" : "event");
	return NULL;
}

/* Takes the text up to a comma or brace that lies outside /terms/. */
static struct ksym_error *parse_event(struct ksym_events *events, const char **text)
{
	const char *start = *text + strspn(*text, " \t\n"), *end = start, *whole;
	bool has_terms = !ksym_starts_with(start, "mem:"), in_terms = false, quoted = false;
	size_t first = events->list.len;
	struct ksym_error *err;

	for (; *end && (in_terms || !strchr(",{}", *end)); end++) {
		quoted ^= *end == '\'';
		in_terms ^= *end == '/' && has_terms && !quoted;
	}
	*text = end;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	if (end == start)
		return ksym_error_new("an event's name is missing");

	KSYM_TRY_ALLOC(whole = ksym_arena_strndup(&events->arena, start, (size_t)(end - start)));
	err = add_typed(events, whole);
	for (size_t i = first; i < events->list.len; i++)
		events->list.at[i].typed = whole;
	return err ? ksym_error_wrap(err, "event '%s'", whole) : NULL;
}

/* NULL for an event that is not tied to a kind of core. */
static const struct ksym_pmu *core_of(const struct ksym_event *event)
{
	return event->pmu && event->pmu->is_core ? event->pmu : NULL;
}

/* Appends those of the events [first, end) that are of `core`, or of none, as one group. */
static struct ksym_error *copy_group(struct ksym_events *events, size_t first, size_t end,
				     const struct ksym_pmu *core, bool with_others)
{
	size_t leader = events->list.len - (end - first);

	for (size_t i = first; i < end; i++) {
		struct ksym_event member = events->list.at[i];

		if (core_of(&member) ? core_of(&member) != core : !with_others)
			continue;
		if (events->list.len - (end - first) != leader)
			member.attr.pinned = member.attr.exclusive = 0;
		member.leader = leader;
		KSYM_TRY_ALLOC(ksym_vec_push(&events->list, member));
	}
	return NULL;
}

/*
 * Groups the events from `first` on. No group can span two core PMUs, so each gets its own. For
 * samples to read them, the other members join each; counting takes them once, as a further group.
 */
static struct ksym_error *form_groups(struct ksym_events *events, size_t first)
{
	size_t end = events->list.len;
	const struct ksym_pmu *core = NULL;
	bool spans_cores = false;

	for (size_t i = first; i < end; i++) {
		const struct ksym_pmu *own = core_of(&events->list.at[i]);

		spans_cores |= own && core && own != core;
		core = own ?: core;
	}
	ksym_vec_for_each(pmu, &events->pmus) {
		bool used = false;

		for (size_t i = first; i < end; i++)
			used |= core_of(&events->list.at[i]) == pmu;
		if (used)
			KSYM_TRY(copy_group(events, first, end, pmu,
					    !spans_cores || !events->only_counts));
	}
	if (!core || (spans_cores && events->only_counts))
		KSYM_TRY(copy_group(events, first, end, NULL, true));

	memmove(events->list.at + first, events->list.at + end,
		(events->list.len - end) * sizeof(*events->list.at));
	events->list.len -= end - first;
	return NULL;
}

/* {EVENT,...}[:MODIFIERS], after its brace. */
static struct ksym_error *parse_group(struct ksym_events *events, const char **text)
{
	size_t first = events->list.len, len;
	const char *modifiers;

	do {
		KSYM_TRY(parse_event(events, text));
		if (**text != ',' && **text != '}')
			return ksym_error_new("a group does not end with '}'");
	} while (*(*text)++ == ',');

	if (**text == ':') {
		len = strcspn(++*text, ", ");
		KSYM_TRY_ALLOC(modifiers = ksym_arena_strndup(&events->arena, *text, len));
		*text += len;
		for (size_t i = first; i < events->list.len; i++)
			KSYM_TRY(ksym_event_apply_modifiers(&events->list.at[i], modifiers));
	}
	*text += strspn(*text, " ");
	return form_groups(events, first);
}

struct ksym_error *ksym_events_parse(struct ksym_events *events, const char *text)
{
	if (!events->has_pmus)
		KSYM_TRY(ksym_pmus_load(events->system, &events->pmus));
	events->has_pmus = true;
	events->last_parsed = events->list.len;

	do {
		text += strspn(text, " \t\n");
		if (*text == '{') {
			text++;
			KSYM_TRY(parse_group(events, &text));
		} else {
			KSYM_TRY(parse_event(events, &text));
		}
		if (*text && *text != ',')
			return ksym_error_new("unexpected '%s' after an event", text);
	} while (*text++);
	return ksym_events_group_topdown(events);
}

struct ksym_error *ksym_events_parse_pfm(struct ksym_events *events, const char *text)
{
	struct ksym_error *err;

	events->takes_pfm_syntax = true;
	err = ksym_events_parse(events, text);
	events->takes_pfm_syntax = false;
	return err;
}

struct ksym_error *ksym_events_filter(struct ksym_events *events, const char *filter)
{
	if (events->last_parsed == events->list.len)
		return ksym_error_new("must follow the -e of a tracepoint");

	for (size_t i = events->last_parsed; i < events->list.len; i++) {
		struct ksym_event *event = &events->list.at[i];

		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			return ksym_error_new("'%s' is not a tracepoint", event->name);
		event->filter = event->filter ? ksym_arena_printf(&events->arena, "(%s) && (%s)",
								  event->filter, filter)
					      : ksym_arena_strdup(&events->arena, filter);
		KSYM_TRY_ALLOC(event->filter);
	}
	return NULL;
}

/* The first of the copies that a hybrid CPU has made of one event. */
static const struct ksym_event *original_of(const struct ksym_events *events,
					    const struct ksym_event *event)
{
	const struct ksym_event *other = events->list.at;

	while (other != event &&
	       (other->typed != event->typed ||
		!(event->is_replica ? other->is_replica : other->name == event->name)))
		other++;
	return other;
}

struct ksym_error *ksym_events_set_cgroups(struct ksym_events *events, const char *list)
{
	char *rest = ksym_arena_strdup(&events->arena, list);
	bool one_for_all = !strchr(list, ',');
	const char *name = NULL;

	KSYM_TRY_ALLOC(rest);
	ksym_vec_for_each(event, &events->list) {
		const struct ksym_event *original = original_of(events, event);

		if (event->cgroup)
			continue;
		if (original == event && (!name || !one_for_all))
			name = strsep(&rest, ",");
		event->cgroup = original == event ? name : original->cgroup;
	}
	return rest ? ksym_error_new("there are more cgroups than events before them") : NULL;
}

void ksym_events_free(struct ksym_events *events)
{
	ksym_vec_free(&events->list);
	ksym_pmus_free(&events->pmus);
	ksym_arena_free(&events->arena);
}
