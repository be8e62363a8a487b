// SPDX-License-Identifier: MIT
/*
 * The events of `record --off-cpu`. A task's sched_switch event fires as it leaves the CPU, and the
 * records of context switches say when it is back. sched_waking fires in the waker, which may be
 * any task or an interrupt, so that event alone watches whole CPUs.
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
		KSYM_TRY(ksym_events_parse(events, name));
		*out = ksym_vec_last(&events->list);
	}
	(*out)->terms.period = 1;
	(*out)->attr.config2 = KSYM_OFF_CPU_MARK;
	return NULL;
}

struct ksym_error *ksym_events_add_off_cpu(struct ksym_events *events,
					   struct ksym_sampling *sampling)
{
	struct ksym_event *event;
	size_t count;

	if (!events->list.len)
		KSYM_TRY(ksym_events_add_default(events));
	if (!sampling->call_graph.mode)
		sampling->call_graph.mode = KSYM_CALL_GRAPH_FP;
	sampling->switch_events = true;

	KSYM_TRY(add_tracepoint(events, "sched:sched_switch", &event));
	event->cgroup = event->cgroup ?: events->list.at[0].cgroup;
	/* A tracepoint has no branch stack. */
	if (sampling->call_graph.mode == KSYM_CALL_GRAPH_LBR)
		event->terms.call_graph.mode = KSYM_CALL_GRAPH_FP;

	count = events->list.len;
	KSYM_TRY(add_tracepoint(events, "sched:sched_waking", &event));
	event->is_cpu_wide = events->list.len > count;
	/* Of a waker, only the kernel's innermost frames are read. */
	if (!event->terms.call_graph.mode)
		event->terms.call_graph =
			(struct ksym_call_graph){ KSYM_CALL_GRAPH_FP, .max_stack = 10 };
	return NULL;
}
