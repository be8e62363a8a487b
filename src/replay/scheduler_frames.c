// SPDX-License-Identifier: MIT
/* Tells the scheduler's own frames, in a switch or a wake-up, from those of its callers. */
#include "replay/scheduler.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !(name[0] == **prefixes && name[1] == (*prefixes)[1] &&
			      ksym_starts_with(name, *prefixes)))
		prefixes++;
	return *prefixes;
}

static bool is_tracing_code(const char *name)
{
	static const char *const prefixes[] = { "perf_trace_", "__traceiter_", "trace_sched_",
						NULL };

	return starts_with_any(name, prefixes);
}

/* The functions that any wake-up passes through, whatever its cause. */
static bool is_wakeup_code(const char *name)
{
	static const char *const prefixes[] = {
		"try_to_wake_up", "ttwu_",	  "wake_up_", "__wake_up",
		"swake_up",	  "wake_bit_",	  "pollwake", "__pollwake",
		"complete.",	  "complete_all", NULL,
	};

	return is_tracing_code(name) || starts_with_any(name, prefixes) ||
	       ksym_streq(name, "complete") || ksym_ends_with(name, "wake_function");
}

struct ksym_error *ksym_scheduler_waking_frame(struct ksym_scheduler *scheduler,
					       const struct ksym_sample *sample,
					       struct ksym_frame **out)
{
	enum {
		IS_WAKEUP_CODE = 1,
		IS_CALLER
	};

	for (uint32_t i = 0; i < sample->depth && !*out; i++) {
		struct ksym_frame *frame = sample->frames[i];
		uintptr_t verdict = (uintptr_t)ksym_map_get(&scheduler->wakeup_frames, frame->id);

		if (!verdict) {
			verdict = frame->name && is_wakeup_code(frame->name) ? IS_WAKEUP_CODE
									     : IS_CALLER;
			KSYM_TRY_ALLOC(ksym_map_put(&scheduler->wakeup_frames, frame->id,
						    (void *)verdict));
		}
		if (verdict == IS_CALLER)
			*out = frame;
	}
	return NULL;
}

static bool is_scheduler_code(const char *name)
{
	static const char *const prefixes[] = {
		"__schedule",
		"schedule.",
		"schedule_timeout",
		"schedule_hrtimeout",
		"schedule_preempt",
		"schedule_rtlock",
		"preempt_schedule",
		"io_schedule",
		"__cond_resched",
		"_cond_resched",
		"__perf_event_task_sched_out",
		NULL,
	};

	return ksym_streq(name, "schedule") || is_tracing_code(name) ||
	       starts_with_any(name, prefixes);
}

static bool is_scheduler_frame(struct ksym_scheduler *scheduler, const struct ksym_frame *frame)
{
	__auto_type known = &scheduler->known_code[frame->id % ARRAY_SIZE(scheduler->known_code)];

	if (frame->mode != KSYM_MODE_KERNEL || !frame->name)
		return false;
	if (known->name != frame->name)
		*known = (struct ksym_known_code){ frame->name, is_scheduler_code(frame->name) };
	return known->is_scheduler;
}

uint32_t ksym_scheduler_frames(struct ksym_scheduler *scheduler, const struct ksym_sample *sample)
{
	uint32_t count = 0;

	while (count + 1 < sample->depth && is_scheduler_frame(scheduler, sample->frames[count]))
		count++;
	return count;
}
