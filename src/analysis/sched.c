// SPDX-License-Identifier: MIT
/* Turns the scheduler's steps into the rows of `sched`, and into the lines of `timehist`. */
#include "analysis/sched.h"

#include "perfdata/coverage.h"

enum event {
	RUNTIME,
	MIGRATION
};

enum field {
	COMM,
	PID,
	LENGTH,
	FROM_CPU = LENGTH,
	TO_CPU,
};

static const struct ksym_analysis_tracepoint tracepoints[] = {
	[RUNTIME] = { "sched", "sched_stat_runtime", { "comm", "pid", "runtime" } },
	[MIGRATION] = { "sched", "sched_migrate_task", { "comm", "pid", "orig_cpu", "dest_cpu" } },
	{ 0 },
};

enum {
	USUAL_SCHEDULER_FRAMES = 4,
	FIRST_FAIR_PRIO = 100,
	MOST_CPUS = 1 << 13, /* the largest NR_CPUS */
};

uint64_t ksym_sched_sum_ranges(const struct ksym_intervals *ranges, uint64_t from, uint64_t to)
{
	uint64_t sum = 0;

	/* The ranges may overlap, and come in any order. */
	while (from < to) {
		struct ksym_interval next = { to, to };

		ksym_vec_for_each(range, ranges) {
			if (range->last > from && range->first < next.first)
				next = *range;
		}
		sum += KSYM_MIN(next.last, to) - KSYM_MAX(next.first, from);
		from = next.last;
	}
	return sum;
}

/* The records of --switch-events also come from the CPUs that `record -C` leaves out. */
static inline bool is_recorded(const struct ksym_analysis_run *run, int32_t cpu)
{
	const struct ksym_scheduler *scheduler =
		&((const struct ksym_sched *)run->state)->scheduler;

	return likely(!scheduler->misses_cpus) ||
	       ksym_event_covers_cpu(ksym_replay_header(run->replay), scheduler->switch_event, cpu);
}

static inline bool wants_cpu(const struct ksym_analysis_run *run, int32_t cpu)
{
	return likely(((const struct ksym_sched *)run->state)->wants_all) ||
	       (ksym_intervals_want(&run->matcher.cpus, (uint32_t)cpu) && is_recorded(run, cpu));
}

static inline bool wants_place(const struct ksym_analysis_run *run, uint64_t time, int32_t cpu)
{
	return likely(((const struct ksym_sched *)run->state)->wants_all) ||
	       (wants_cpu(run, cpu) && ksym_intervals_want(&run->matcher.times, time));
}

static bool wants_task(const struct ksym_sched *sched, const struct ksym_sched_task *task,
		       int32_t prio)
{
	return task->is_wanted && ksym_intervals_want(&sched->prios, (uint32_t)prio);
}

static void put_line(struct ksym_analysis_run *run, const struct ksym_sched_line *line,
		     struct ksym_buf *out)
{
	struct ksym_sched *sched = run->state;

	sched->put_line(run, line, out);
	sched->lines++;
	run->any_wanted = true;
}

static struct ksym_error *find_cpu(struct ksym_analysis_run *run, int32_t number,
				   struct ksym_sched_cpu **out)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_cpu **recent =
		&sched->recent_cpus[(uint32_t)number % ARRAY_SIZE(sched->recent_cpus)];

	if (unlikely(!*recent || (*recent)->number != number))
		*recent = ksym_map_get(&sched->cpus, (uint32_t)number);
	*out = *recent;
	if (likely(*out))
		return NULL;
	*out = ksym_arena_alloc(&run->arena, sizeof(**out));
	KSYM_TRY_ALLOC(*out && ksym_map_put(&sched->cpus, (uint32_t)number, *out));
	(*out)->number = number;
	if (number >= 0 && number < MOST_CPUS)
		sched->cpu_count = KSYM_MAX(sched->cpu_count, (uint32_t)number + 1);
	return NULL;
}

static void end_idle(const struct ksym_analysis_run *run, struct ksym_sched_cpu *cpu, uint64_t time)
{
	if (cpu->idle_since && cpu->idle_since <= time &&
	    !ksym_gaps_overlap(&run->gaps, cpu->number, cpu->idle_since, time))
		cpu->idle += ksym_sched_time_in_range(run, cpu->idle_since, time);
	cpu->idle_since = 0;
}

/* A CPU whose first switch is out of its idle task has been idle since the first switch of all. */
static struct ksym_error *count_idle(struct ksym_analysis_run *run, int32_t number,
				     const struct ksym_sched_step *step)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_cpu *cpu;

	sched->window.first = sched->window.first ?: step->time;
	sched->window.last = KSYM_MAX(sched->window.last, step->time);
	KSYM_TRY(find_cpu(run, number, &cpu));
	if (step->out->kernel_tid) {
		cpu->idle_since = step->in && !step->in->kernel_tid ? step->time : 0;
	} else {
		cpu->idle_since = cpu->has_switched ? cpu->idle_since : sched->window.first;
		sched->has_idle_task = true;
		end_idle(run, cpu, step->time);
	}
	cpu->has_switched = true;
	return NULL;
}

static bool has_stacks_in_rows(const struct ksym_analysis_run *run)
{
	return run->browsable || run->asks_for_code;
}

static bool needs_stacks(const struct ksym_analysis_run *run)
{
	const struct ksym_sched *sched = run->state;

	return has_stacks_in_rows(run) || (sched->put_line && sched->max_stack);
}

struct shown_frames {
	struct ksym_frame *const *at;
	uint32_t depth;
};

/* Sets a line's frames and the task's stack. `*wanted`: the filters for code want the switch. */
static KSYM_NOINLINE struct ksym_error *take_stack(struct ksym_analysis_run *run,
						   const struct ksym_sample *sample,
						   struct ksym_sched_task *task,
						   struct shown_frames *frames, bool *wanted)
{
	struct ksym_sched *sched = run->state;
	bool in_rows = has_stacks_in_rows(run);
	struct ksym_sample own = *sample;
	uint32_t skipped = 0;

	if (!in_rows) {
		KSYM_TRY(ksym_worker_locate_chain(
			sched->worker, &own,
			KSYM_MIN(sched->max_stack, UINT32_MAX - USUAL_SCHEDULER_FRAMES) +
				USUAL_SCHEDULER_FRAMES));
		skipped = ksym_scheduler_frames(&sched->scheduler, &own);
	}
	if (in_rows || skipped >= USUAL_SCHEDULER_FRAMES) {
		KSYM_TRY(ksym_worker_locate_chain(sched->worker, &own, KSYM_WHOLE_CHAIN));
		skipped = ksym_scheduler_frames(&sched->scheduler, &own);
	}
	if (own.depth) {
		own.frames += skipped;
		own.addresses += skipped;
		own.depth -= skipped;
		own.leaf = own.frames[0];
	}
	*frames = (struct shown_frames){ own.frames, KSYM_MIN(own.depth, sched->max_stack) };
	if (!in_rows)
		return NULL;

	for (uint32_t i = 0; i < own.depth && !*wanted; i++)
		KSYM_TRY(ksym_matcher_wants_code(&run->matcher, own.frames[i], wanted));
	own.fields.event = run->requests[0].event;
	own.fields.pid = task->key.pid;
	own.fields.tid = task->key.tid;
	own.comm = task->key.comm;
	return *wanted ? ksym_stack_counter_save(run->counter, sched->worker, &own, &task->stack)
		       : NULL;
}

static void set_durations(const struct ksym_analysis_run *run, const struct ksym_sched_step *step,
			  const struct ksym_sched_task *task, struct ksym_sched_line *line)
{
	const struct ksym_wait *wait = &step->previous_wait;
	uint64_t unknown = ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, task->left_at, step->time)
				   ? KSYM_SCHED_LOST
				   : KSYM_SCHED_UNSEEN;

	line->run = step->ran_since ? step->time - step->ran_since : unknown;
	line->wait = wait->start ? wait->end - wait->start : unknown;
	line->delay = wait->woken ? wait->end - wait->woken : unknown;
	line->before_migration =
		wait->woken && task->migrated_at > wait->woken && task->migrated_at < wait->end
			? task->migrated_at - wait->woken
		: wait->woken ? 0
			      : unknown;
}

static void add_runtime(const struct ksym_analysis_run *run, struct ksym_sched_task *task,
			int32_t cpu, uint64_t from, uint64_t to)
{
	if (task->is_wanted && wants_cpu(run, cpu))
		task->runtime += ksym_sched_time_in_range(run, from, to);
}

/* Since when the task is known to have been on the CPU without gaining runtime; or 0. */
static uint64_t uncounted_since(const struct ksym_analysis_run *run,
				const struct ksym_sched_task *task, uint64_t switched_in,
				int32_t cpu, uint64_t now)
{
	uint64_t since = KSYM_MAX(switched_in, task->accounted_on == cpu ? task->accounted_at : 0);

	return since <= now && !ksym_gaps_overlap(&run->gaps, cpu, since, now) ? since : 0;
}

/* Before Linux 5.16, a real-time or deadline thread has no sched_stat_runtime at all. */
static void end_runtime(const struct ksym_analysis_run *run, struct ksym_sched_task *task,
			int32_t cpu, const struct ksym_sched_step *step)
{
	const struct ksym_sched *sched = run->state;

	if (sched->misses_runtimes || (step->out->prio < FIRST_FAIR_PRIO && !task->accounted_at)) {
		/* The run's part before an execve() is in the row of the former tid. */
		uint64_t since = uncounted_since(run, task, step->former_tid ? 0 : step->ran_since,
						 cpu, step->time);

		if (since)
			add_runtime(run, task, cpu, since, step->time);
	}
	task->accounted_at = 0;
}

/*
 * Any CPU may account for a running thread, as when it wakes another thread onto that one's CPU. A
 * recording of some tasks or CPUs lacks such events, so there an event only shows that the
 * thread still runs.
 */
static void account_runtime(const struct ksym_analysis_run *run, struct ksym_sched_task *task,
			    const struct ksym_perf_sample *sample, int32_t tid, uint64_t length)
{
	const struct ksym_sched *sched = run->state;
	bool is_own = tid == (int32_t)ksym_trace_number(sched->scheduler.common_pid, sample->raw);
	uint64_t now = sample->time, since = 0;
	int32_t cpu = is_own ? sample->cpu : task->accounted_at ? task->accounted_on : -1;

	if (unlikely(!is_own || sched->misses_runtimes)) {
		const struct ksym_sched_thread *thread =
			ksym_scheduler_recent(&sched->scheduler, tid)
				?: ksym_map_get(&sched->scheduler.threads, (uint32_t)tid);
		bool is_there = thread && thread->is_running && (!is_own || thread->cpu == cpu);

		cpu = is_there ? thread->cpu : cpu;
		if (sched->misses_runtimes)
			since = uncounted_since(run, task, is_there ? thread->switched_in : 0, cpu,
						now);
	}
	add_runtime(run, task, cpu, since ?: now - KSYM_MIN(length, now), now);
	task->accounted_at = cpu >= 0 ? now : 0;
	task->accounted_on = cpu;
}

/* `sample` is NULL if a record of --switch-events gave the step. */
static struct ksym_error *switch_out(struct ksym_analysis_run *run,
				     const struct ksym_sample *sample, int32_t cpu,
				     const struct ksym_sched_step *step,
				     const struct ksym_sched_task *next)
{
	struct shown_frames frames = { 0 };
	struct ksym_sched_thread *thread = step->out;
	bool wanted = !ksym_matcher_asks_for_code(&run->matcher);
	struct ksym_sched *sched = run->state;
	struct ksym_sched_task *task;

	if (is_recorded(run, cpu))
		KSYM_TRY(count_idle(run, cpu, step));
	KSYM_TRY(ksym_sched_task_of(run, thread, cpu, &task));
	if (unlikely(step->former_tid))
		KSYM_TRY(ksym_sched_task_end(run, step->former_tid));
	if (unlikely(!task->is_followed))
		KSYM_TRY(ksym_sched_task_settle(run, task, thread->is_followed));
	task->stack = NULL;
	if (needs_stacks(run) && sample && task->key.tid && task->is_wanted)
		KSYM_TRY(take_stack(run, sample, task, &frames, &wanted));
	wanted &= task->is_followed && wants_task(sched, task, thread->prio) && wants_cpu(run, cpu);
	if (wanted && step->ran_since) {
		uint64_t length = ksym_sched_time_in_range(run, step->ran_since, step->time);

		if (length || wants_place(run, step->time, cpu))
			ksym_sched_task_add_run(task, length);
	}
	if (sched->has_runtimes)
		end_runtime(run, task, cpu, step);
	sched->switches += wanted && wants_place(run, step->time, cpu);
	if (wanted && sched->put_line && wants_place(run, step->time, cpu)) {
		struct ksym_sched_line line = { KSYM_SCHED_SWITCH, step->time, cpu,
						.frames = frames.at, .depth = frames.depth };

		set_durations(run, step, task, &line);
		line.thread = &task->key;
		line.other = next ? &next->key : NULL;
		line.first_prio = step->ran_since ? task->first_prio : thread->prio;
		line.prio = thread->prio;
		line.state = (char)(thread->kernel_tid ? thread->wait.letter : 'I');
		put_line(run, &line, sample ? &sched->worker->text : &sched->held_lines);
	}
	task->left_at = step->time;
	return thread->is_dead ? ksym_sched_task_end(run, thread->kernel_tid) : NULL;
}

/* The thread that was running when it woke or moved another. */
static KSYM_NOINLINE struct ksym_error *put_action(struct ksym_analysis_run *run,
						   const struct ksym_sample *sample,
						   const struct ksym_sched_task *other,
						   int32_t prio, struct ksym_sched_line line)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct ksym_thread_key thread = { fields->pid, fields->tid };
	struct ksym_sched *sched = run->state;
	const struct ksym_sched_thread *running = ksym_scheduler_current(&sched->scheduler, fields);

	if (running && thread.tid < 0)
		thread.tid = running->tid;
	KSYM_TRY(ksym_worker_comm(sched->worker, thread.tid, &thread.comm));
	/* A recording of some tasks has the wake-ups of all, but the names of only its own. */
	if ((sched->scheduler.is_per_task || sched->scheduler.switch_event->attr.enable_on_exec) &&
	    other->key.pid <= 0 && !ksym_map_get(&sched->families, (uint32_t)thread.tid))
		return NULL;
	if (!wants_place(run, fields->time, fields->cpu) ||
	    !(wants_task(sched, other, prio) ||
	      (ksym_matcher_wants_task(&run->matcher, thread.pid, thread.tid, thread.comm) &&
	       ksym_intervals_want(&sched->prios, running ? (uint32_t)running->prio : UINT32_MAX))))
		return NULL;
	line.time = fields->time;
	line.cpu = fields->cpu;
	line.thread = &thread;
	line.other = &other->key;
	put_line(run, &line, &sched->worker->text);
	return NULL;
}

static struct ksym_error *take_step(struct ksym_analysis_run *run, const struct ksym_sample *sample,
				    int32_t cpu, const struct ksym_sched_step *step)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_task *next = NULL;

	if (step->in)
		KSYM_TRY(ksym_sched_task_of(run, step->in, cpu, &next));
	if (step->out)
		KSYM_TRY(switch_out(run, sample, cpu, step, next));
	if (!next)
		return NULL;
	next->first_prio = step->in->prio;
	if (!next->key.tid || !wants_task(sched, next, step->in->prio) ||
	    !wants_place(run, step->time, cpu))
		return NULL;
	if (likely(step->in->is_followed))
		return ksym_sched_task_add_wait(run, next, &step->in->wait);
	next->first_wait = step->in->wait;
	return NULL;
}

static struct ksym_error *take_wakeup(struct ksym_analysis_run *run,
				      const struct ksym_sample *sample,
				      struct ksym_sched_thread *woken)
{
	const struct ksym_sched *sched = run->state;
	struct ksym_sched_task *task;

	/* With both events, each wake-up is recorded twice. */
	if (sched->scheduler.waking_event && sample->fields.event == sched->scheduler.wakeup_event)
		return NULL;
	KSYM_TRY(ksym_sched_task_of(run, woken, sample->fields.cpu, &task));
	return put_action(run, sample, task, woken->prio,
			  (struct ksym_sched_line){ KSYM_SCHED_WAKEUP });
}

/* The task that a sched_stat_runtime or a migration is about. */
static inline struct ksym_error *find_subject(struct ksym_analysis_run *run,
					      const struct ksym_perf_sample *fields,
					      const struct ksym_analysis_format *format,
					      int32_t tid, struct ksym_sched_task **out)
{
	const struct ksym_sched *sched = run->state;
	const struct ksym_sched_thread *thread = ksym_scheduler_recent(&sched->scheduler, tid);

	*out = thread ? ksym_sched_last_task(thread) : NULL;
	if (!*out && tid)
		*out = ksym_map_get(&run->threads, (uint32_t)tid);
	/* Only a switch renames a task: during execve(), the tid may be that of another thread. */
	if (likely(*out && (*out)->left_at))
		return NULL;
	return ksym_sched_task_find(run, tid, fields->cpu,
				    ksym_trace_bytes(format->fields[COMM], fields->raw), out);
}

static KSYM_NOINLINE struct ksym_error *take_runtime(struct ksym_analysis_run *run,
						     const struct ksym_perf_sample *fields,
						     const struct ksym_analysis_format *format)
{
	int32_t tid = (int32_t)ksym_trace_number(format->fields[PID], fields->raw);
	struct ksym_sched_task *task;

	KSYM_TRY(find_subject(run, fields, format, tid, &task));
	account_runtime(run, task, fields, tid,
			ksym_trace_number(format->fields[LENGTH], fields->raw));
	if (unlikely(!task->is_followed) && fields->tid == task->key.tid)
		return ksym_sched_task_settle(run, task, true);
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *take_migration(struct ksym_analysis_run *run,
						       const struct ksym_sample *sample,
						       const struct ksym_analysis_format *format)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct ksym_sched *sched = run->state;
	struct ksym_sched_line line = {
		KSYM_SCHED_MIGRATION,
		.from_cpu = (int32_t)ksym_trace_number(format->fields[FROM_CPU], fields->raw),
		.to_cpu = (int32_t)ksym_trace_number(format->fields[TO_CPU], fields->raw),
	};
	struct ksym_sched_task *task;

	KSYM_TRY(find_subject(run, fields, format,
			      (int32_t)ksym_trace_number(format->fields[PID], fields->raw), &task));
	task->migrated_at = fields->time;
	task->migrations += ksym_intervals_want(&run->matcher.times, fields->time);
	return sched->migrations && sched->put_line
		       ? put_action(run, sample, task, task->first_prio, line)
		       : NULL;
}

static KSYM_NOINLINE struct ksym_error *take_event(struct ksym_analysis_run *run,
						   const struct ksym_sample *sample,
						   const struct ksym_analysis_format *format)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_step step;

	KSYM_TRY(ksym_scheduler_sample(&sched->scheduler, sample, &step));
	if (format->tracepoint)
		return take_migration(run, sample, format);
	if (step.woken)
		return sched->wakeups && sched->put_line ? take_wakeup(run, sample, step.woken)
							 : NULL;
	return take_step(run, sample, sample->fields.cpu, &step);
}

static inline struct ksym_error *dispatch(struct ksym_analysis_run *run,
					  const struct ksym_sample *sample)
{
	const struct ksym_analysis_format *format = ksym_analysis_format(run, sample);
	const struct ksym_sched *sched = run->state;

	if (format->tracepoint && format->kind == RUNTIME)
		return sched->has_runtimes ? take_runtime(run, &sample->fields, format) : NULL;
	return take_event(run, sample, format);
}

/* For the first sample, and one that follows lines of side-band records. */
static KSYM_NOINLINE struct ksym_error *take_sample_slow(struct ksym_analysis_run *run,
							 struct ksym_worker *worker,
							 const struct ksym_sample *sample)
{
	struct ksym_sched *sched = run->state;

	if (!sched->worker) {
		KSYM_TRY(ksym_worker_locate(
			worker, sample, run->ignores_kernel ? KSYM_MODE_UNKNOWN : KSYM_MODE_KERNEL,
			0, false, &sched->no_frame));
		sched->worker = worker;
	}
	ksym_buf_put(&worker->text, sched->held_lines.data, sched->held_lines.len);
	sched->held_lines.len = 0;
	return dispatch(run, sample);
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	const struct ksym_sched *sched = run->state;

	return unlikely(!sched->worker || sched->held_lines.len)
		       ? take_sample_slow(run, worker, sample)
		       : dispatch(run, sample);
}

static KSYM_NOINLINE struct ksym_error *take_record(struct ksym_analysis_run *run,
						    const struct ksym_perf_sideband *record)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_step step;

	if (record->type == PERF_RECORD_LOST && sched->put_line &&
	    wants_place(run, record->time, record->cpu))
		put_line(run,
			 &(struct ksym_sched_line){ KSYM_SCHED_LOSS, record->time, record->cpu,
						    .lost = record->lost.count },
			 &sched->held_lines);
	if (record->type == PERF_RECORD_FORK && record->time) {
		/* The tid's last thread may have ended unseen. */
		const struct ksym_sched_thread *earlier =
			ksym_scheduler_find(&sched->scheduler, record->tid);

		if (earlier)
			KSYM_TRY(ksym_sched_task_end(run, earlier->kernel_tid));
	}
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
		KSYM_TRY(ksym_sched_note_family(run, record));
	KSYM_TRY(ksym_scheduler_sideband(&sched->scheduler, record, &step));
	return sched->worker && (step.in || step.out) ? take_step(run, NULL, record->cpu, &step)
						      : NULL;
}

static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	const struct ksym_sched *sched = run->state;

	return ksym_scheduler_is_repeat(&sched->scheduler, record) ? NULL
								   : take_record(run, record);
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	struct ksym_sched *sched = run->state;
	struct ksym_sched_cpu *cpu;

	ksym_map_for_each(cpu, &sched->cpus.index)
		end_idle(run, cpu, sched->window.last);
	run->unpaired = sched->scheduler.broken_waits;
	if (sched->scheduler.is_blind)
		ksym_warn(ksym_replay_symbol_opts(run->replay)->log,
			  "%s lacks some CPUs, so only the waits of threads that were seen to stay "
			  "on one CPU count; 'ksym sched record -C' follows the others too",
			  ksym_replay_path(run->replay));
	KSYM_TRY_ALLOC(!sched->held_lines.failed);
	if (sched->held_lines.len)
		KSYM_TRY(run->emit(run, sched->held_lines.data, sched->held_lines.len));
	return ksym_sched_end_tasks(run);
}

/* ksym adds the records of --switch-events whenever it follows only some tasks or a cgroup. */
static bool may_be_partial(const struct ksym_analysis_run *run,
			   const struct ksym_scheduler *scheduler)
{
	ksym_vec_for_each(event, &ksym_replay_header(run->replay)->events) {
		if ((*event)->attr.context_switch)
			return true;
	}
	return scheduler->misses_cpus || scheduler->switch_event->attr.enable_on_exec;
}

static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	struct ksym_cursor cpus =
		ksym_perf_feature_cursor(ksym_replay_header(run->replay), KSYM_PERF_FEATURE_NRCPUS);
	bool is_latency = run->analysis == &ksym_sched_latency_analysis;
	struct ksym_sched *sched = run->state;
	struct ksym_scheduler *scheduler = &sched->scheduler;
	const char *missing = NULL;

	scheduler->replay = run->replay;
	scheduler->gaps = &run->gaps;
	KSYM_TRY(ksym_scheduler_prepare(scheduler));
	sched->wants_all = !run->is_filtered && !scheduler->misses_cpus;
	if (!scheduler->switch_event || scheduler->switch_event->attr.type != PERF_TYPE_TRACEPOINT)
		missing = "sched:sched_switch";
	else if ((is_latency || sched->wakeups) && !scheduler->waking_event &&
		 !scheduler->wakeup_event)
		missing = "sched:sched_waking or sched:sched_wakeup";
	else if ((sched->migrations || sched->before_migration) &&
		 !ksym_analysis_event(run, MIGRATION))
		missing = "sched:sched_migrate_task";
	if (missing)
		return ksym_error_new("%s: has no %s event; 'ksym sched record' records it",
				      ksym_replay_path(run->replay), missing);
	if (run->requests[0].event)
		return NULL;

	run->requests[KSYM_SCHED_BY_THREAD].event = scheduler->switch_event;
	run->requests[KSYM_SCHED_BY_NAME].event = is_latency ? scheduler->switch_event : NULL;
	run->ignores_kernel = !needs_stacks(run);
	sched->has_runtimes = is_latency && ksym_analysis_event(run, RUNTIME);
	sched->misses_runtimes = may_be_partial(run, scheduler);
	sched->cpu_count = ksym_cursor_u32(&cpus);
	sched->cpu_count = KSYM_MIN(sched->cpu_count, (uint32_t)MOST_CPUS);
	if (!scheduler->waking_event && !scheduler->wakeup_event)
		ksym_warn(
			ksym_replay_symbol_opts(run->replay)->log,
			"%s has no sched:sched_waking event, so only the delays of preempted threads are known",
			ksym_replay_path(run->replay));
	return NULL;
}

#define COMMON_MEMBERS                                                                         \
	.tracepoints = tracepoints, .columns = ksym_sched_columns, .order = KSYM_ORDER_SERIAL, \
	.finds_chains = true, .is_lazy = true, .pairs_events = true, .prepare = find_events,   \
	.sample = take_sample, .sideband = take_sideband, .finish = finish

#define DELAY_ORDER "avg_delay_ns,max_delay_ns,count,runtime_ns"

const struct ksym_analysis ksym_sched_latency_analysis = {
	.event_sets = { { "sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new,"
			  "sched:sched_stat_runtime,sched:sched_migrate_task,sched:sched_process_fork" } },
	.needs_switches = true,
	.aggregates = "runtime_ns,count,delay_ns,avg_delay_ns,max_delay_ns,max_delay_start_ns,max_delay_end_ns",
	.browser_aggregates = "runtime_ns,count,avg_delay_ns,max_delay_ns",
	.tables = {
		[KSYM_SCHED_BY_THREAD] = { "thread", "thread", DELAY_ORDER },
		[KSYM_SCHED_BY_NAME] = { "comm", "threads,highest_tid,name", DELAY_ORDER },
	},
	COMMON_MEMBERS,
};

const struct ksym_analysis ksym_sched_timehist_analysis = {
	.aggregates = "runs,runtime_ns,min_run_ns,avg_run_ns,max_run_ns,stddev,migrations,"
		      "sleep_ns,iowait_ns,preempt_ns,delay_ns",
	.browser_aggregates = "runs,runtime_ns,sleep_ns,iowait_ns,preempt_ns,delay_ns",
	.tables = { [KSYM_SCHED_BY_THREAD] = { "summary", "thread", "runtime_ns" } },
	COMMON_MEMBERS,
};

void ksym_sched_free(struct ksym_sched *sched)
{
	ksym_scheduler_free(&sched->scheduler);
	ksym_vec_free(&sched->prios);
	ksym_map_free(&sched->families);
	ksym_map_free(&sched->cpus);
	ksym_strings_free(&sched->names);
	ksym_row_cache_free(&sched->cache);
	ksym_buf_free(&sched->held_lines);
}
