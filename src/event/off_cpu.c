// SPDX-License-Identifier: MIT
/*
 * The events of `record --off-cpu`. A task's sched_switch event fires as it leaves the CPU, and the
 * records of context switches say when it is back. The kernel gives sched_waking to the events of
 * the task that is woken too, so none of this needs to watch the whole system.
 */
#include "perfdata/off_cpu.h"

#include "event/sampling.h"

/* `*out` is the user's own event of that tracepoint if there is one, or else a new one. */
static struct ksym_error *add_tracepoint(struct ksym_events *events, const char *name,
					 struct ksym_event **out)
{
	*out = NULL;
	ksym_vec_for_each(event, &events->list) {
		if (!*out && event->tracepoint && ksym_streq(event->tracepoint, name))
			*out = event;
	}
	if (*out && ((*out)->filter || (*out)->terms.period > 1 || (*out)->terms.frequency))
		return ksym_error_new("%s can have no filter or period, as every one is needed",
				      name);
	if (!*out) {
		const char *cgroup = events->list.at[0].cgroup;

		KSYM_TRY(ksym_events_parse(events, name));
		*out = ksym_vec_last(&events->list);
		(*out)->cgroup = cgroup;
	}
	(*out)->terms.period = 1;
	(*out)->attr.config2 = KSYM_OFF_CPU_MARK;
	return NULL;
}

struct ksym_error *ksym_events_add_off_cpu(struct ksym_events *events,
					   struct ksym_sampling *sampling)
{
	struct ksym_event *event;

	if (!events->list.len)
		KSYM_TRY(ksym_events_add_default(events));
	if (!sampling->call_graph.mode)
		sampling->call_graph.mode = KSYM_CALL_GRAPH_FP;
	sampling->switch_events = true;

	/* A tracepoint has no branch stack. */
	KSYM_TRY(add_tracepoint(events, "sched:sched_switch", &event));
	if (sampling->call_graph.mode == KSYM_CALL_GRAPH_LBR)
		event->terms.call_graph.mode = KSYM_CALL_GRAPH_FP;

	/* Of a waker, only the kernel's innermost frames are read. */
	KSYM_TRY(add_tracepoint(events, "sched:sched_waking", &event));
	if (!event->terms.call_graph.mode)
		event->terms.call_graph =
			(struct ksym_call_graph){ KSYM_CALL_GRAPH_FP, .max_stack = 10 };
	return NULL;
}
