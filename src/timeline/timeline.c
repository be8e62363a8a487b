// SPDX-License-Identifier: MIT
#include "timeline/timeline.h"

struct ksym_error *ksym_timeline_init(struct ksym_timeline *timeline,
				      const struct ksym_symbol_opts *symbol_opts,
				      const struct ksym_kernel_facts *kernel,
				      const struct ksym_user_facts *user)
{
	*timeline = (struct ksym_timeline){ .first_loss = UINT64_MAX,
					    .tid_comms_lock = PTHREAD_MUTEX_INITIALIZER };
	timeline->tasks.names_kthreads_at_fork =
		kernel->release && strverscmp(kernel->release, "6.4") >= 0;
	ksym_nameless_image_init(&timeline->unmapped, KSYM_REASON_UNMAPPED);
	ksym_nameless_image_init(&timeline->unrecorded, KSYM_REASON_LOST_RECORDS);
	ksym_nameless_image_init(&timeline->guest_user, KSYM_REASON_GUEST_USER);
	KSYM_TRY(ksym_machines_init(&timeline->machines, symbol_opts, kernel));
	KSYM_TRY(ksym_user_images_new(symbol_opts, user, &timeline->user_images));
	/* No record ever names the idle task. */
	return ksym_tasks_rename(&timeline->tasks, 0, (struct ksym_task_id){ 0, 0 }, "swapper");
}

void ksym_timeline_free(struct ksym_timeline *timeline)
{
	ksym_strings_free(&timeline->tid_comms);
	ksym_image_destroy(&timeline->unmapped.image);
	ksym_image_destroy(&timeline->unrecorded.image);
	ksym_image_destroy(&timeline->guest_user.image);
	ksym_tasks_free(&timeline->tasks);
	ksym_user_images_freep(&timeline->user_images);
	ksym_machines_free(&timeline->machines);
}

struct ksym_error *ksym_timeline_comm(struct ksym_timeline *timeline, int32_t tid, uint64_t time,
				      const char **out)
{
	char text[sizeof(":-2147483648")];

	*out = ksym_tasks_comm(&timeline->tasks, tid, time);
	if (likely(*out))
		return NULL;
	snprintf(text, sizeof(text), ":%d", tid);
	pthread_mutex_lock(&timeline->tid_comms_lock);
	*out = ksym_strings_intern(&timeline->tid_comms, text, strlen(text));
	pthread_mutex_unlock(&timeline->tid_comms_lock);
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

static struct ksym_error *kernel_context(struct ksym_timeline *timeline, int32_t vmm_pid,
					 uint64_t time, struct ksym_machine **last_guest,
					 struct ksym_addr_context *context)
{
	struct ksym_machine *machine = *last_guest;

	if (!machine || machine->vmm_pid != vmm_pid)
		KSYM_TRY(ksym_machines_get(&timeline->machines, vmm_pid, &machine));
	if (vmm_pid != KSYM_HOST)
		*last_guest = machine;
	context->kernel = machine->kernel;
	context->key = ksym_kernel_epoch(machine->kernel, time);
	context->owner = machine->number;
	return NULL;
}

/* The address at which a sample taken in the kernel left user code, or 0. */
static uint64_t user_entry(const struct ksym_perf_sample *fields)
{
	for (uint32_t i = 1; i < fields->callchain.count; i++) {
		if (ksym_perf_word(&fields->callchain, i - 1) == PERF_CONTEXT_USER)
			return ksym_perf_word(&fields->callchain, i);
	}
	return 0;
}

/* Until execve has set the new registers, the user frames are those of the old program. */
static bool is_inside_execve(const struct ksym_process_view *view,
			     const struct ksym_perf_sample *fields)
{
	uint64_t entry;

	if (!view->before_exec || ksym_mode_of(fields->misc) != KSYM_MODE_KERNEL)
		return false;
	if (view->loading || !view->layout)
		return true;
	entry = user_entry(fields);
	return !ksym_layout_find(view->layout, entry) && ksym_layout_find(view->before_exec, entry);
}

static void process_context(struct ksym_timeline *timeline, const struct ksym_perf_sample *sample,
			    uint64_t time, struct ksym_addr_context *context)
{
	struct ksym_process_view view = ksym_tasks_view(&timeline->tasks, sample->pid, time);
	bool inside = is_inside_execve(&view, sample);

	context->layout = inside ? view.before_exec : view.layout;
	context->inherited = inside ? view.inherited_before_exec : view.inherited;
	context->key = (uintptr_t)context->layout;
	context->owner = view.incomplete || time >= timeline->first_loss;
	if (context->owner)
		context->missing = &timeline->unrecorded.image;
}

struct ksym_error *ksym_timeline_context(struct ksym_timeline *timeline,
					 const struct ksym_perf_sample *sample, enum ksym_mode mode,
					 uint64_t time, struct ksym_machine **last_guest,
					 struct ksym_addr_context *out)
{
	/* A sample that `perf inject` merged in from a guest has that guest's own modes. */
	bool merged = sample->machine_pid != 0;

	*out = (struct ksym_addr_context){ .mode = mode, .missing = &timeline->unmapped.image };
	if (merged && (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_GUEST_KERNEL))
		return kernel_context(timeline, sample->machine_pid, time, last_guest, out);
	if (mode == KSYM_MODE_KERNEL)
		return kernel_context(timeline, KSYM_HOST, time, last_guest, out);
	if (mode == KSYM_MODE_GUEST_KERNEL) /* Without a pid it is still not the host. */
		return kernel_context(timeline, KSYM_MAX(sample->pid, 0), time, last_guest, out);
	if (mode == KSYM_MODE_GUEST_USER || merged)
		out->missing = &timeline->guest_user.image;
	else if (mode == KSYM_MODE_USER)
		process_context(timeline, sample, time, out);
	return NULL;
}
