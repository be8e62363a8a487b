// SPDX-License-Identifier: MIT
#include "analysis/export_filter.h"

bool ksym_export_filter_has_event(const struct ksym_export_filter *filter,
				  const struct ksym_perf_event *event)
{
	const char *rest;

	if (!filter->event)
		return true;
	if (!ksym_starts_with(event->name, filter->event))
		return false;

	/* In a tracepoint's name, the first colon is not the start of modifiers. */
	rest = event->name + strlen(filter->event);
	return !*rest || *rest == '/' ||
	       (*rest == ':' &&
		(event->attr.type != PERF_TYPE_TRACEPOINT || strchr(filter->event, ':')));
}

struct ksym_error *ksym_export_filter_check_event(const struct ksym_export_filter *filter,
						  const struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };

	if (!filter->event)
		return NULL;
	ksym_vec_for_each(event, &ksym_replay_header(replay)->events) {
		if (ksym_export_filter_has_event(filter, *event))
			return NULL;
		ksym_buf_printf(&names, "%s'%s'", names.len ? ", " : "", (*event)->name);
	}
	return ksym_error_new("%s has no event '%s', only %s", ksym_replay_path(replay),
			      filter->event, ksym_buf_string(&names));
}

static void drop_other_events(const struct ksym_export_filter *filter, struct ksym_profile *profile)
{
	const struct ksym_perf_header *header = ksym_replay_header(profile->replay);
	size_t kept = 0;

	for (size_t event = 0; event < profile->totals.len; event++) {
		if (!ksym_export_filter_has_event(filter, header->events.at[event]))
			profile->totals.at[event] = (struct ksym_count){ 0 };
	}
	ksym_vec_for_each(stack, &profile->stacks) {
		if (profile->totals.at[(*stack)->event].samples)
			profile->stacks.at[kept++] = *stack;
	}
	profile->stacks.len = kept;
}

struct ksym_error *ksym_export_filter_collect(const struct ksym_export_filter *filter,
					      struct ksym_replay *replay, unsigned int details,
					      struct ksym_profile **out)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	const struct ksym_profile_opts opts = { .details = details,
						.max_depth = filter->max_depth,
						.merges_unmapped = filter->merges_unmapped,
						.logs = filter->logs,
						.filter = filter->filter,
						.progress = filter->progress };

	KSYM_TRY(ksym_profile_collect(replay, &opts, &profile));
	KSYM_TRY(ksym_export_filter_check_event(filter, replay));
	if (filter->event)
		drop_other_events(filter, profile);
	*out = KSYM_TAKE(profile);
	return NULL;
}

struct ksym_visitor ksym_export_filter_visitor(const struct ksym_export_filter *filter,
					       enum ksym_order order, void *context)
{
	return (struct ksym_visitor){ .order = order,
				      .filter = filter->filter,
				      .max_depth = filter->max_depth,
				      .context = context,
				      .progress = filter->progress };
}
