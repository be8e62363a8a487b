// SPDX-License-Identifier: MIT
#include "replay/scheduler.h"

#include "replay/internal.h"

/* In a tracepoint's common_flags. */
enum {
	TRACE_FLAG_HARDIRQ = 0x08,
	TRACE_FLAG_SOFTIRQ = 0x10,
};

const char *const ksym_wait_state_names[KSYM_WAIT_STATES] = {
	"on-cpu", "sleeping", "uninterruptible", "runnable", "blocked",
};

static void free_thread(const struct ksym_scheduler *scheduler, struct ksym_sched_thread *thread)
{
	if (thread && scheduler->release)
		scheduler->release(thread->own);
	free(thread);
}

void ksym_scheduler_free(struct ksym_scheduler *scheduler)
{
	struct ksym_sched_thread *thread;

	ksym_map_for_each(thread, &scheduler->threads.index)
		free_thread(scheduler, thread);
	free_thread(scheduler, scheduler->dead);
	ksym_map_free(&scheduler->threads);
	ksym_map_free(&scheduler->by_local_tid);
	ksym_map_free(&scheduler->wakeup_frames);
}

struct ksym_sched_thread *ksym_scheduler_find(const struct ksym_scheduler *scheduler, int32_t tid)
{
	if (tid <= 0)
		return NULL;
	if (!scheduler->in_namespace && ksym_scheduler_recent(scheduler, tid))
		return ksym_scheduler_recent(scheduler, tid);
	return ksym_map_get(scheduler->in_namespace ? &scheduler->by_local_tid
						    : &scheduler->threads,
			    (uint32_t)tid);
}

/* Each CPU has an idle task of its own. */
static uint64_t key_of(int32_t kernel_tid, int32_t cpu)
{
	return kernel_tid ? (uint32_t)kernel_tid : UINT64_C(1) << 32 | (uint32_t)cpu;
}

static KSYM_NOINLINE struct ksym_sched_thread *find_or_add(struct ksym_scheduler *scheduler,
							   int32_t kernel_tid, int32_t cpu)
{
	uint64_t key = key_of(kernel_tid, cpu);
	struct ksym_sched_thread *thread = ksym_map_get(&scheduler->threads, key);

	if (thread && kernel_tid)
		scheduler->recent[key % ARRAY_SIZE(scheduler->recent)] = thread;
	if (likely(thread))
		return thread;
	thread = calloc(1, sizeof(*thread) + scheduler->thread_size);
	if (!thread || !ksym_map_put(&scheduler->threads, key, thread)) {
		free(thread);
		return NULL;
	}
	thread->kernel_tid = thread->tid = kernel_tid;
	thread->pid = thread->cpu = thread->queued_on = -1;
	return thread;
}

/* Gives NULL when memory is short. */
static inline struct ksym_sched_thread *get_thread(struct ksym_scheduler *scheduler,
						   int32_t kernel_tid, int32_t cpu)
{
	return ksym_scheduler_recent(scheduler, kernel_tid)
		       ?: find_or_add(scheduler, kernel_tid, cpu);
}

static size_t slot_of(const struct ksym_scheduler *scheduler, int32_t cpu)
{
	return (uint32_t)cpu % ARRAY_SIZE(scheduler->entered);
}

/* The thread that was last seen to come onto the sample's CPU, if it must still be there. */
static struct ksym_sched_thread *last_entered(const struct ksym_scheduler *scheduler,
					      const struct ksym_perf_sample *sample)
{
	struct ksym_sched_thread *thread = ksym_map_get(
		&scheduler->threads, (uint32_t)scheduler->entered[slot_of(scheduler, sample->cpu)]);

	if (!thread || !thread->is_running || thread->cpu != sample->cpu ||
	    ksym_gaps_overlap(scheduler->gaps, sample->cpu, thread->switched_in, sample->time))
		return NULL;
	return thread;
}

/* Whether the sample shows that a thread has become its process's leader, as execve() makes it. */
static bool became_leader(const struct ksym_sched_thread *thread,
			  const struct ksym_perf_sample *sample)
{
	return thread->pid > 0 && thread->tid != thread->pid && sample->tid == thread->pid;
}

struct ksym_sched_thread *ksym_scheduler_current(const struct ksym_scheduler *scheduler,
						 const struct ksym_perf_sample *sample)
{
	struct ksym_sched_thread *named = ksym_scheduler_find(scheduler, sample->tid), *entered;
	int32_t kernel_tid;

	if (likely(named && named->is_running && named->cpu == sample->cpu))
		return named;
	if (sample->tid >= 0) {
		entered = last_entered(scheduler, sample);
		return entered && became_leader(entered, sample) ? entered : named;
	}
	/* A thread that has released its ids still has the kernel's in a tracepoint's record. */
	if (!sample->raw.size || !scheduler->common_pid)
		return NULL;
	kernel_tid = (int32_t)ksym_trace_number(scheduler->common_pid, sample->raw);
	if (scheduler->dead && scheduler->dead->kernel_tid == kernel_tid)
		named = scheduler->dead;
	return ksym_map_get(&scheduler->threads, (uint32_t)kernel_tid) ?: named;
}

static void forget_local_tid(struct ksym_scheduler *scheduler,
			     const struct ksym_sched_thread *thread)
{
	if (ksym_map_get(&scheduler->by_local_tid, (uint32_t)thread->tid) == thread)
		ksym_map_remove(&scheduler->by_local_tid, (uint32_t)thread->tid);
}

/* The thread is freed only when the next one ends, so that the caller can still read it. */
static void end_thread(struct ksym_scheduler *scheduler, struct ksym_sched_thread *thread)
{
	thread->is_dead = true;
	memset(scheduler->recent, 0, sizeof(scheduler->recent));
	ksym_map_remove(&scheduler->threads, (uint32_t)thread->kernel_tid);
	forget_local_tid(scheduler, thread);
	free_thread(scheduler, scheduler->dead);
	scheduler->dead = thread;
}

static KSYM_NOINLINE void set_name(struct ksym_sched_thread *thread,
				   const struct ksym_trace_field *field, struct ksym_bytes raw)
{
	struct ksym_bytes name = ksym_trace_bytes(field, raw);

	if (!name.size)
		return;
	memset(thread->name, 0, sizeof(thread->name));
	memcpy(thread->name, name.data, KSYM_MIN(name.size, (size_t)KSYM_TASK_COMM_LEN));
}

static KSYM_ALWAYS_INLINE struct ksym_sched_thread *
named_thread(struct ksym_scheduler *scheduler, const struct ksym_switch_fields *fields,
	     struct ksym_bytes raw, int32_t kernel_tid, int32_t cpu)
{
	struct ksym_sched_thread *thread = get_thread(scheduler, kernel_tid, cpu);

	if (unlikely(!thread))
		return NULL;
	if (unlikely(fields->comm_end - 1 >= raw.size ||
		     memcmp(thread->name, raw.data + fields->comm_end - KSYM_TASK_COMM_LEN,
			    KSYM_TASK_COMM_LEN) != 0))
		set_name(thread, fields->comm, raw);
	thread->prio = (int32_t)ksym_trace_number(fields->prio, raw);
	return thread;
}

/* Takes the ids and the name from the thread's own sample. One that is exiting has none left. */
static KSYM_ALWAYS_INLINE struct ksym_error *identify(struct ksym_scheduler *scheduler,
						      struct ksym_sched_thread *thread,
						      const struct ksym_sample *sample)
{
	int32_t tid = sample->fields.tid;

	if (tid < 0)
		return NULL;
	scheduler->in_namespace |= tid != thread->kernel_tid;
	if (scheduler->in_namespace && tid && ksym_scheduler_find(scheduler, tid) != thread) {
		forget_local_tid(scheduler, thread);
		KSYM_TRY_ALLOC(ksym_map_put(&scheduler->by_local_tid, (uint32_t)tid, thread));
	}
	thread->pid = sample->fields.pid;
	thread->tid = tid;
	thread->comm = sample->comm;
	return NULL;
}

static char letter_of(const struct ksym_scheduler *scheduler, uint64_t state)
{
	enum {
		OLD_UNINTERRUPTIBLE = 0x002,
		OLD_PARKED = 0x200,
		OLD_NO_LOAD = 0x400,
	};

	if (scheduler->has_shifted_states)
		state = (state & 0xff) >> 1;
	if (!scheduler->has_old_states)
		return state & 0xff ? "SDTtXZPI"[__builtin_ctzll(state)] : 'R';
	if ((state & OLD_UNINTERRUPTIBLE) && (state & OLD_NO_LOAD))
		return 'I';
	if (state & 0x7f)
		return "SDTtZXX"[__builtin_ctzll(state)];
	return state == OLD_PARKED ? 'P' : 'R';
}

static void set_state(struct ksym_wait *wait, char letter)
{
	wait->letter = letter;
	wait->state = letter == 'R'   ? KSYM_WAIT_RUNNABLE
		      : letter == 'D' ? KSYM_WAIT_UNINTERRUPTIBLE
		      : letter == '?' ? KSYM_WAIT_BLOCKED
				      : KSYM_WAIT_SLEEPING;
	wait->woken = letter == 'R' ? wait->start : 0;
}

static KSYM_ALWAYS_INLINE void switch_out(struct ksym_scheduler *scheduler,
					  struct ksym_sched_thread *thread, int32_t cpu,
					  char letter, struct ksym_sched_step *step)
{
	step->ran_since = 0;
	step->previous_wait = (struct ksym_wait){ 0 };
	if (!thread->is_running) {
		scheduler->broken_waits += thread->wait.start && thread->kernel_tid;
	} else if (thread->cpu == cpu && thread->switched_in <= step->time &&
		   !ksym_gaps_overlap(scheduler->gaps, cpu, thread->switched_in, step->time)) {
		step->ran_since = thread->switched_in;
		step->previous_wait = thread->wait;
	}
	step->out = thread;
	step->former_tid = 0;
	thread->is_running = false;
	thread->switched_in = 0;
	thread->cpu = cpu;
	thread->wait = (struct ksym_wait){ .start = step->time };
	set_state(&thread->wait, letter);
	thread->queued_on = letter == 'R' ? cpu : -1;
	if ((letter == 'X' || letter == 'Z') && thread->kernel_tid)
		end_thread(scheduler, thread);
}

/*
 * Whether another CPU began to wake the thread while that was still switching out. The limits keep
 * an unrelated wake-up from standing in for one that was not recorded.
 */
static bool was_woken_early(const struct ksym_sched_thread *thread, uint64_t now)
{
	enum {
		LONGEST_SWITCH_NS = 1000000,
		LONGEST_WAIT_NS = 100000000,
	};

	return thread->early_waking && thread->wait.start &&
	       thread->wait.start - thread->early_waking < LONGEST_SWITCH_NS &&
	       now - thread->wait.start < LONGEST_WAIT_NS;
}

/*
 * With `is_blind`, whether the thread may have run elsewhere during its wait. Another CPU can take
 * a runnable thread unseen, which shows if its own CPU then goes idle.
 */
static bool may_have_run(const struct ksym_scheduler *scheduler,
			 const struct ksym_sched_thread *thread, int32_t cpu)
{
	const struct ksym_sched_thread *idle = ksym_map_get(&scheduler->threads, key_of(0, cpu));

	return thread->kernel_tid &&
	       (thread->queued_on != cpu || (idle && idle->last_switched_in >= thread->wait.woken));
}

static KSYM_ALWAYS_INLINE void switch_in(struct ksym_scheduler *scheduler,
					 struct ksym_sched_thread *thread, int32_t cpu,
					 struct ksym_sched_step *step)
{
	struct ksym_wait *wait = &thread->wait;
	uint64_t since = wait->start ?: wait->woken;

	if (thread->is_running ||
	    (since && (KSYM_MAX(since, wait->woken) > step->time ||
		       (unlikely(scheduler->is_blind) && may_have_run(scheduler, thread, cpu)) ||
		       ksym_gaps_overlap(scheduler->gaps, KSYM_ANY_CPU, since, step->time)))) {
		/* A thread that was never seen to leave is one that the recording does not follow.
		 */
		scheduler->broken_waits += thread->kernel_tid && thread->pid >= 0;
		*wait = (struct ksym_wait){ 0 };
	} else if (!wait->woken && was_woken_early(thread, step->time)) {
		wait->woken = wait->start;
		wait->waker = thread->early_waker;
	}
	wait->end = thread->switched_in = thread->last_switched_in = step->time;
	thread->early_waking = 0;
	thread->is_running = true;
	thread->cpu = cpu;
	scheduler->entered[slot_of(scheduler, cpu)] = thread->kernel_tid;
	step->in = thread;
}

/*
 * Finds the thread that a switch takes off the CPU. When one that is not its process's leader calls
 * execve(), it exchanges tids with the dying leader. Either may then leave under the other's tid.
 */
static struct ksym_error *find_leaving(struct ksym_scheduler *scheduler,
				       const struct ksym_sample *sample,
				       struct ksym_sched_thread **out, int32_t *former_tid)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	int32_t tid = (int32_t)ksym_trace_number(scheduler->prev.pid, fields->raw);
	struct ksym_sched_thread *entered = NULL, *named = NULL;

	if (unlikely(tid != scheduler->entered[slot_of(scheduler, fields->cpu)]) && tid) {
		entered = last_entered(scheduler, fields);
		named = ksym_map_get(&scheduler->threads, (uint32_t)tid);
	}
	if (entered && named && entered->pid == entered->tid && named->pid == entered->pid) {
		*out = entered;
		return NULL;
	}
	if (entered && became_leader(entered, fields)) {
		if (named)
			end_thread(scheduler, named);
		*former_tid = entered->kernel_tid;
		KSYM_TRY_ALLOC(ksym_map_put(&scheduler->threads, (uint32_t)tid, entered));
		ksym_map_remove(&scheduler->threads, (uint32_t)entered->kernel_tid);
		entered->kernel_tid = tid;
	}
	KSYM_TRY_ALLOC(*out = named_thread(scheduler, &scheduler->prev, fields->raw, tid,
					   fields->cpu));
	return identify(scheduler, *out, sample);
}

static KSYM_NOINLINE struct ksym_error *take_switch(struct ksym_scheduler *scheduler,
						    const struct ksym_sample *sample,
						    struct ksym_sched_step *step)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	bool is_counter = fields->event->attr.type == PERF_TYPE_SOFTWARE;
	struct ksym_sched_thread *thread;
	int32_t former_tid = 0;
	char letter = '?';

	if (is_counter && fields->tid < 0)
		return NULL;
	if (is_counter) {
		KSYM_TRY_ALLOC(thread = get_thread(scheduler, fields->tid, fields->cpu));
		KSYM_TRY(identify(scheduler, thread, sample));
	} else {
		KSYM_TRY(find_leaving(scheduler, sample, &thread, &former_tid));
	}
	thread->is_followed = true;
	if (!is_counter && scheduler->prev_state) {
		uint64_t state = ksym_trace_number(scheduler->prev_state, fields->raw);

		/*
		 * Linux 4.15 to 4.19 had each state one bit too high, until a fix that many got
		 * later. It shows in the idle task, which is always runnable.
		 */
		scheduler->has_shifted_states |=
			scheduler->may_shift_states && !thread->kernel_tid && state == 1;
		letter = letter_of(scheduler, state);
	}
	switch_out(scheduler, thread, fields->cpu, letter, step);
	step->former_tid = former_tid;
	if (is_counter)
		return NULL;

	KSYM_TRY_ALLOC(
		thread = named_thread(scheduler, &scheduler->next, fields->raw,
				      (int32_t)ksym_trace_number(scheduler->next.pid, fields->raw),
				      fields->cpu));
	if (thread != step->out)
		switch_in(scheduler, thread, fields->cpu, step);
	return NULL;
}

/*
 * A thread that the recording does not follow has ":TID" for its name, but may have been woken. One
 * that is exiting has ":-1".
 */
static struct ksym_error *name_waker(struct ksym_scheduler *scheduler,
				     const struct ksym_perf_sample *sample,
				     struct ksym_waker *waker)
{
	const struct ksym_sched_thread *thread = waker->comm && waker->comm[0] == ':'
							 ? ksym_scheduler_current(scheduler, sample)
							 : NULL;

	if (!thread || !thread->name[0])
		return NULL;
	waker->tid = thread->tid;
	/* A serial visitor needs no lock. */
	waker->comm = ksym_strings_intern(&scheduler->replay->timeline.tid_comms, thread->name,
					  strlen(thread->name));
	KSYM_TRY_ALLOC(waker->comm);
	return NULL;
}

/* An interrupt wakes in the context of whichever thread it broke into, which is not the waker. */
static KSYM_ALWAYS_INLINE struct ksym_error *find_waker(struct ksym_scheduler *scheduler,
							const struct ksym_sample *sample,
							struct ksym_waker *out)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	uint64_t flags = ksym_trace_number(scheduler->flags, fields->raw);

	*out = (struct ksym_waker){ 0 };
	/* sched_wakeup may fire on the target's CPU, in an interrupt or in its idle task. */
	if (fields->event == scheduler->wakeup_event &&
	    ((flags & TRACE_FLAG_HARDIRQ) || !fields->tid))
		return NULL;
	if (flags & (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ))
		out->kind = flags & TRACE_FLAG_HARDIRQ ? KSYM_WAKER_HARDIRQ : KSYM_WAKER_SOFTIRQ;
	else
		*out = (struct ksym_waker){ KSYM_WAKER_THREAD, fields->pid, fields->tid,
					    sample->comm };
	if (out->kind == KSYM_WAKER_THREAD)
		KSYM_TRY(name_waker(scheduler, fields, out));
	return sample->depth ? ksym_scheduler_waking_frame(scheduler, sample, &out->frame) : NULL;
}

/*
 * With `is_blind`. A wake-up names the CPU on which its target ran last. If that is not the one
 * that it was seen to leave, or it was runnable, it has run since.
 */
static void check_last_cpu(struct ksym_scheduler *scheduler, struct ksym_sched_thread *thread,
			   int32_t cpu)
{
	if (thread->wait.woken || cpu != thread->cpu) {
		scheduler->broken_waits += thread->wait.start != 0;
		thread->wait = (struct ksym_wait){ 0 };
	}
	thread->queued_on = cpu;
}

static void take_migration(struct ksym_scheduler *scheduler, const struct ksym_perf_sample *sample)
{
	struct ksym_sched_thread *thread =
		ksym_map_get(&scheduler->threads,
			     (uint32_t)ksym_trace_number(scheduler->migration.pid, sample->raw));

	if (thread)
		thread->queued_on = -1;
}

static KSYM_NOINLINE struct ksym_error *take_wakeup(struct ksym_scheduler *scheduler,
						    const struct ksym_switch_fields *fields,
						    const struct ksym_sample *sample,
						    struct ksym_sched_step *step)
{
	struct ksym_sched_thread *thread = named_thread(
		scheduler, fields, sample->fields.raw,
		(int32_t)ksym_trace_number(fields->pid, sample->fields.raw), sample->fields.cpu);

	KSYM_TRY_ALLOC(step->woken = thread);
	if (fields == &scheduler->new) {
		/* The tid may be that of an earlier thread whose exit was not recorded. */
		thread->is_running = false;
		thread->wait = (struct ksym_wait){ .state = KSYM_WAIT_RUNNABLE, .letter = 'R' };
	}
	if (thread->is_running) {
		if (fields != &scheduler->waking)
			return NULL;
		thread->early_waking = step->time;
		return find_waker(scheduler, sample, &thread->early_waker);
	}
	/* Shifted, the state I has the bit of a preemption. */
	if (unlikely(scheduler->has_shifted_states) && thread->wait.letter == 'R' &&
	    thread->wait.start && thread->wait.woken == thread->wait.start)
		set_state(&thread->wait, 'I');
	if (unlikely(scheduler->is_blind) &&
	    (fields != &scheduler->wakeup || !scheduler->waking_event))
		check_last_cpu(scheduler, thread,
			       (int32_t)ksym_trace_number(fields->target_cpu, sample->fields.raw));
	if (thread->wait.woken)
		return NULL;
	thread->wait.woken = KSYM_MAX(step->time, thread->wait.start);
	if (fields == &scheduler->wakeup && was_woken_early(thread, step->time)) {
		thread->wait.waker = thread->early_waker;
		return NULL;
	}
	return find_waker(scheduler, sample, &thread->wait.waker);
}

/* Most records switch nothing out, and clearing `previous_wait` would be most of their cost. */
static void start_step(struct ksym_sched_step *step, uint64_t time)
{
	step->time = time;
	step->out = step->in = step->woken = NULL;
}

struct ksym_error *ksym_scheduler_sample(struct ksym_scheduler *scheduler,
					 const struct ksym_sample *sample,
					 struct ksym_sched_step *step)
{
	const struct ksym_perf_event *event = sample->fields.event;

	start_step(step, sample->fields.time);
	if (!step->time)
		return NULL;
	if (event == scheduler->switch_event)
		return take_switch(scheduler, sample, step);
	if (event == scheduler->waking_event)
		return take_wakeup(scheduler, &scheduler->waking, sample, step);
	if (event == scheduler->wakeup_event)
		return take_wakeup(scheduler, &scheduler->wakeup, sample, step);
	if (event == scheduler->new_event)
		return take_wakeup(scheduler, &scheduler->new, sample, step);
	if (event == scheduler->migration_event)
		take_migration(scheduler, &sample->fields);
	return NULL;
}

/* A record that follows a sample of the same switch changes nothing, but may add the state. */
static void take_switch_record(struct ksym_scheduler *scheduler, struct ksym_sched_thread *thread,
			       const struct ksym_perf_sideband *record,
			       struct ksym_sched_step *step)
{
	bool is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		if (!thread->is_running)
			switch_in(scheduler, thread, record->cpu, step);
	} else if (thread->is_running) {
		switch_out(scheduler, thread, record->cpu, is_preempted ? 'R' : '?', step);
	} else if (is_preempted && thread->wait.state == KSYM_WAIT_BLOCKED) {
		set_state(&thread->wait, 'R');
	}
}

struct ksym_error *ksym_scheduler_sideband(struct ksym_scheduler *scheduler,
					   const struct ksym_perf_sideband *record,
					   struct ksym_sched_step *step)
{
	struct ksym_sched_thread *thread = ksym_scheduler_find(scheduler, record->tid);

	start_step(step, record->time);
	if (!record->time || record->tid <= 0)
		return NULL;
	switch (record->type) {
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_SWITCH:
		scheduler->is_per_task = record->type == PERF_RECORD_SWITCH;
		if (!thread && !scheduler->in_namespace &&
		    !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
			KSYM_TRY_ALLOC(thread = get_thread(scheduler, record->tid, record->cpu));
		if (!thread)
			return NULL;
		thread->is_followed |= scheduler->is_per_task;
		take_switch_record(scheduler, thread, record, step);
		return NULL;
	case PERF_RECORD_EXIT:
		/* A task's own events end here, before its last switch. */
		if (thread && scheduler->is_per_task)
			switch_out(scheduler, thread, record->cpu, 'X', step);
		return NULL;
	case PERF_RECORD_FORK:
		if (thread)
			end_thread(scheduler, thread);
		return NULL;
	default:
		return NULL;
	}
}
