// SPDX-License-Identifier: MIT
#include "analysis/export_filter.h"

static bool selects(const char *wanted, const char *name, const struct perf_event_attr *attr)
{
	const char *rest;

	if (!ksym_starts_with(name, wanted))
		return false;

	/* In a tracepoint's name, the first colon is not the start of modifiers. */
	rest = name + strlen(wanted);
	return !*rest || *rest == '/' ||
	       (*rest == ':' && (attr->type != PERF_TYPE_TRACEPOINT || strchr(wanted, ':'))) ||
	       ksym_ends_with(wanted, "/");
}

bool ksym_export_filter_has_event(const struct ksym_export_filter *filter,
				  const struct ksym_perf_event *event)
{
	struct ksym_perf_plain_name plain;

	return !filter->event || selects(filter->event, event->name, &event->attr) ||
	       selects(filter->event, ksym_perf_plain_name(event, &plain), &event->attr);
}

const struct ksym_perf_event *ksym_export_merged_event(const struct ksym_export_filter *filter,
						       const struct ksym_perf_header *header,
						       const struct ksym_perf_event *event,
						       bool *is_merged)
{
	*is_merged = false;
	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		return event;
	ksym_vec_for_each(other, &header->events) {
		if (ksym_perf_are_replicas(*other, event) &&
		    ksym_export_filter_has_event(filter, *other)) {
			*is_merged = true;
			return (*other)->index < event->index ? *other : event;
		}
	}
	return event;
}

const char *ksym_export_event_name(const struct ksym_export_filter *filter,
				   const struct ksym_perf_header *header,
				   const struct ksym_perf_event *event,
				   struct ksym_perf_plain_name *room)
{
	bool is_merged;

	ksym_export_merged_event(filter, header, event, &is_merged);
	return is_merged ? ksym_perf_plain_name(event, room) : event->name;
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

static struct ksym_error *merge_replicas(const struct ksym_export_filter *filter,
					 struct ksym_profile *profile)
{
	const struct ksym_perf_header *header = ksym_replay_header(profile->replay);
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(uint32_t) merged = { 0 };
	bool has_replicas = false;

	for (uint32_t event = 0; event < profile->totals.len; event++) {
		struct ksym_count *total = &profile->totals.at[event];
		uint32_t first = event;
		bool is_merged;

		if (total->samples)
			first = ksym_export_merged_event(filter, header, header->events.at[event],
							 &is_merged)
					->index;
		KSYM_TRY_ALLOC(ksym_vec_push(&merged, first));
		if (first == event)
			continue;
		ksym_count_add(&profile->totals.at[first], *total);
		*total = (struct ksym_count){ 0 };
		has_replicas = true;
	}
	for (size_t i = 0; has_replicas && i < profile->stacks.len; i++)
		profile->stacks.at[i]->event = merged.at[profile->stacks.at[i]->event];
	return NULL;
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
	KSYM_TRY(merge_replicas(filter, profile));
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
