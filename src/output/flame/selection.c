// SPDX-License-Identifier: MIT
#include "output/flame/selection.h"

bool ksym_selection_has_event(const struct ksym_selection *selection,
			      const struct ksym_perf_event *event)
{
	const char *rest;

	if (!selection->event)
		return true;
	if (!ksym_starts_with(event->name, selection->event))
		return false;

	/* The colon in a tracepoint's name starts no modifiers. */
	rest = event->name + strlen(selection->event);
	return !*rest || *rest == '/' ||
	       (*rest == ':' &&
		(event->attr.type != PERF_TYPE_TRACEPOINT || strchr(selection->event, ':')));
}

struct ksym_error *ksym_selection_check_event(const struct ksym_selection *selection,
					      const struct ksym_timeline *timeline)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };

	if (!selection->event)
		return NULL;
	ksym_vec_for_each(event, &ksym_timeline_header(timeline)->events) {
		if (ksym_selection_has_event(selection, *event))
			return NULL;
		ksym_buf_printf(&names, "%s'%s'", names.len ? ", " : "", (*event)->name);
	}
	return ksym_error_new("%s has no event '%s', only %s", ksym_timeline_path(timeline),
			      selection->event, ksym_buf_string(&names));
}

static void drop_other_events(const struct ksym_selection *selection, struct ksym_profile *profile)
{
	const struct ksym_perf_header *header = ksym_timeline_header(profile->timeline);
	size_t kept = 0;

	for (size_t event = 0; event < profile->totals.len; event++) {
		if (!ksym_selection_has_event(selection, header->events.at[event]))
			profile->totals.at[event] = (struct ksym_count){ 0 };
	}
	ksym_vec_for_each(stack, &profile->stacks) {
		if (profile->totals.at[(*stack)->event].samples)
			profile->stacks.at[kept++] = *stack;
	}
	profile->stacks.len = kept;
}

struct ksym_error *ksym_selection_collect(const struct ksym_selection *selection,
					  struct ksym_timeline *timeline, unsigned int details,
					  struct ksym_profile **out)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	const struct ksym_profile_opts opts = { .details = details,
						.max_depth = selection->max_depth,
						.merges_strays = selection->merges_strays,
						.filter = selection->filter,
						.progress = selection->progress };

	KSYM_TRY(ksym_profile_collect(timeline, &opts, &profile));
	KSYM_TRY(ksym_selection_check_event(selection, timeline));
	if (selection->event)
		drop_other_events(selection, profile);
	*out = KSYM_TAKE(profile);
	return NULL;
}

struct ksym_visitor ksym_selection_visitor(const struct ksym_selection *selection,
					   enum ksym_order order, void *context)
{
	return (struct ksym_visitor){ .order = order,
				      .filter = selection->filter,
				      .max_depth = selection->max_depth,
				      .context = context,
				      .progress = selection->progress };
}
