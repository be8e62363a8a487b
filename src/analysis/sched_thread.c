// SPDX-License-Identifier: MIT
/* Each thread's identity, and its rows in the tables of `sched`. */
#include <math.h>

#include "analysis/sched.h"
#include "base/json.h"

struct family {
	int32_t pid, parent;
};

struct ksym_error *ksym_sched_note_family(struct ksym_analysis_run *run,
					  const struct ksym_perf_sideband *record)
{
	struct ksym_sched *sched = run->state;
	struct family *family = ksym_map_get(&sched->families, (uint32_t)record->tid);

	if (!family) {
		family = ksym_arena_alloc(&run->arena, sizeof(*family));
		KSYM_TRY_ALLOC(family &&
			       ksym_map_put(&sched->families, (uint32_t)record->tid, family));
		family->parent = -1;
	}
	family->pid = record->pid;
	if (record->type == PERF_RECORD_FORK)
		family->parent = record->task.ppid;
	return NULL;
}

static void apply_filters(const struct ksym_analysis_run *run, struct ksym_sched_task *task)
{
	task->is_wanted = ksym_matcher_wants_task(&run->matcher, task->key.pid, task->key.tid,
						  task->key.comm);
	task->no_stack = NULL;
}

static void set_tid(const struct ksym_sched *sched, struct ksym_sched_task *task, int32_t tid)
{
	const struct family *family = ksym_map_get(&sched->families, (uint32_t)tid);

	task->key.tid = tid;
	task->key.pid = family ? family->pid : tid ? -1 : 0;
	task->key.parent = family ? family->parent : -1;
}

/* Only /proc adds the work queue to a kworker's name, and only the recorder reads that. */
static struct ksym_error *set_name(struct ksym_sched *sched, struct ksym_sched_task *task,
				   struct ksym_bytes name)
{
	const char *recorded;

	memset(task->name, 0, sizeof(task->name));
	if (name.size)
		memcpy(task->name, name.data, name.size);
	KSYM_TRY(ksym_worker_comm(sched->worker, task->key.tid, &recorded));
	if (!task->key.tid)
		task->key.comm = "swapper";
	else if (!task->name[0] || (ksym_starts_with(task->name, "kworker/") &&
				    ksym_starts_with(recorded, task->name) &&
				    strchr("-+", recorded[strlen(task->name)])))
		task->key.comm = recorded;
	else
		task->key.comm = ksym_strings_intern(&sched->names, task->name, strlen(task->name));
	KSYM_TRY_ALLOC(task->key.comm);
	return NULL;
}

struct ksym_error *ksym_sched_task_find(struct ksym_analysis_run *run, int32_t kernel_tid,
					int32_t cpu, struct ksym_bytes name,
					struct ksym_sched_task **out)
{
	uint64_t key = kernel_tid ? (uint32_t)kernel_tid : UINT64_C(1) << 32 | (uint32_t)cpu;
	struct ksym_sched_task *task = ksym_map_get(&run->threads, key);

	name.size = KSYM_MIN(name.size, sizeof(task->name) - 1);
	if (unlikely(!task)) {
		task = ksym_arena_alloc(&run->arena, sizeof(*task));
		KSYM_TRY_ALLOC(task && ksym_map_put(&run->threads, key, task));
		task->kernel_tid = kernel_tid;
		set_tid(run->state, task, kernel_tid);
	}
	*out = task;
	if (likely(task->key.comm &&
		   (!name.size ||
		    (memcmp(task->name, name.data, name.size) == 0 && !task->name[name.size]))))
		return NULL;
	KSYM_TRY(set_name(run->state, task, name));
	apply_filters(run, task);
	return NULL;
}

struct ksym_error *ksym_sched_task_update(struct ksym_analysis_run *run,
					  struct ksym_sched_thread *thread, int32_t cpu)
{
	struct ksym_bytes name = { (const uint8_t *)thread->name, strlen(thread->name) };
	struct ksym_sched_task *task;

	KSYM_TRY(ksym_sched_task_find(run, thread->kernel_tid, cpu, name, &task));
	thread->user = task;
	if (ksym_sched_has_other_ids(thread, task)) {
		set_tid(run->state, task, thread->tid);
		task->key.pid = thread->pid;
		apply_filters(run, task);
	}
	return NULL;
}

/* Distances from the first run are small, so that their squares lose no precision. */
void ksym_sched_task_add_run(struct ksym_sched_task *task, uint64_t length)
{
	double distance;

	if (!task->runs++)
		task->first_run = task->min_run = length;
	task->min_run = KSYM_MIN(task->min_run, length);
	task->max_run = KSYM_MAX(task->max_run, length);
	task->run_total += length;
	distance = (double)(int64_t)(length - task->first_run);
	task->run_squares += distance * distance;
}

/* The standard error of the mean run. */
static uint64_t run_error_of(const struct ksym_sched_task *task)
{
	double runs = (double)task->runs;
	double sum = (double)(int64_t)(task->run_total - task->runs * task->first_run);

	if (task->runs < 2)
		return 0;
	return (uint64_t)sqrt(fmax(task->run_squares - sum * sum / runs, 0) / (runs - 1) / runs);
}

static KSYM_NOINLINE struct ksym_error *save_empty_stack(struct ksym_analysis_run *run,
							 struct ksym_sched_task *task)
{
	struct ksym_sched *sched = run->state;
	const struct ksym_sample sample = {
		.fields = { run->requests[0].event, .pid = task->key.pid, .tid = task->key.tid },
		.comm = task->key.comm,
		.leaf = sched->no_frame,
	};

	return ksym_stack_counter_save(run->counter, sched->worker, &sample, &task->no_stack);
}

/* Sets `*out` to the stack of the task's latest switch out, or to its empty one. */
static inline struct ksym_error *find_stack(struct ksym_analysis_run *run,
					    struct ksym_sched_task *task,
					    const struct ksym_stack **out)
{
	if (unlikely(!task->stack && !task->no_stack))
		KSYM_TRY(save_empty_stack(run, task));
	task->was_counted = true;
	*out = task->stack ?: task->no_stack;
	return NULL;
}

struct ksym_error *ksym_sched_task_add_wait(struct ksym_analysis_run *run,
					    struct ksym_sched_task *task,
					    const struct ksym_wait *wait)
{
	const union ksym_cell keys[] = {
		[KSYM_SCHED_THREAD] = { .object = &task->key },
		[KSYM_SCHED_NAME] = { .object = &task->key },
	};
	bool is_latency = run->analysis == &ksym_sched_latency_analysis;
	uint64_t delay = wait->woken ? wait->end - wait->woken : 0;
	uint64_t length = wait->start ? wait->end - wait->start : 0;
	struct ksym_sched *sched = run->state;
	const struct ksym_stack *stack;
	struct ksym_cached_row *row;
	union ksym_cell *cells;

	if ((!wait->woken && (is_latency || !wait->start)) ||
	    (!task->stack && ksym_matcher_asks_for_code(&run->matcher)))
		return NULL;
	KSYM_TRY(find_stack(run, task, &stack));
	KSYM_TRY(ksym_row_cache_find(&sched->cache, run, stack, keys, &row));
	cells = row->cells;
	if (!row->count.samples || delay > cells[KSYM_SCHED_MAX_DELAY].number) {
		cells[KSYM_SCHED_MAX_DELAY].number = delay;
		cells[KSYM_SCHED_MAX_DELAY_START].number = wait->woken;
		cells[KSYM_SCHED_MAX_DELAY_END].number = wait->end;
	}
	cells[KSYM_SCHED_DELAYS].number += wait->woken != 0;
	cells[KSYM_SCHED_DELAY].number += delay;
	cells[wait->state == KSYM_WAIT_RUNNABLE		 ? KSYM_SCHED_PREEMPTED
	      : wait->state == KSYM_WAIT_UNINTERRUPTIBLE ? KSYM_SCHED_IO_WAIT
							 : KSYM_SCHED_SLEEP]
		.number += length;
	ksym_count_add(&row->count, (struct ksym_count){ 1, is_latency ? delay : length });
	return NULL;
}

struct ksym_error *ksym_sched_task_settle(struct ksym_analysis_run *run,
					  struct ksym_sched_task *task, bool is_followed)
{
	struct ksym_wait wait = task->first_wait;

	task->is_followed = is_followed;
	task->first_wait.end = 0;
	return is_followed && wait.end ? ksym_sched_task_add_wait(run, task, &wait) : NULL;
}

static struct ksym_error *add_totals(struct ksym_analysis_run *run, struct ksym_sched_task *task)
{
	struct ksym_sched *sched = run->state;
	const struct ksym_stack *stack;
	const union ksym_cell cells[KSYM_SCHED_CELLS] = {
		[KSYM_SCHED_THREAD] = { .object = &task->key },
		[KSYM_SCHED_NAME] = { .object = &task->key },
		[KSYM_SCHED_THREADS] = { 1 },
		[KSYM_SCHED_HIGHEST_TID] = { (uint32_t)task->key.tid },
		[KSYM_SCHED_RUNTIME] = { sched->has_runtimes ? task->runtime : task->run_total },
		[KSYM_SCHED_RUNS] = { task->runs },
		[KSYM_SCHED_MIN_RUN] = { task->min_run },
		[KSYM_SCHED_MAX_RUN] = { task->max_run },
		[KSYM_SCHED_RUN_ERROR] = { run_error_of(task) },
		[KSYM_SCHED_MIGRATIONS] = { task->migrations },
	};

	/* Only a recording of whole CPUs has the idle task's switches, and that follows every
	 * thread. */
	if (!task->is_followed)
		KSYM_TRY(ksym_sched_task_settle(run, task,
						task->was_counted || sched->has_idle_task));
	if (!task->is_followed || !task->key.tid ||
	    !(task->was_counted || task->runs ||
	      (task->runtime && !ksym_matcher_asks_for_code(&run->matcher))))
		return NULL;
	run->any_wanted = true;
	KSYM_TRY(find_stack(run, task, &stack));
	return ksym_row_cache_add(&sched->cache, run, stack, 0, cells);
}

struct ksym_error *ksym_sched_task_end(struct ksym_analysis_run *run, int32_t kernel_tid)
{
	struct ksym_sched_task *task = ksym_map_remove(&run->threads, (uint32_t)kernel_tid);

	if (!task)
		return NULL;
	task->has_ended = true;
	return add_totals(run, task);
}

struct ksym_error *ksym_sched_end_tasks(struct ksym_analysis_run *run)
{
	struct ksym_sched_task *task;

	ksym_map_for_each(task, &run->threads.index)
		KSYM_TRY(add_totals(run, task));
	return ksym_row_cache_flush(&((struct ksym_sched *)run->state)->cache, run);
}

static struct ksym_value name_of(struct ksym_buf *text, union ksym_cell cell)
{
	const struct ksym_thread_key *thread = cell.object;

	ksym_buf_put_printable(text, thread->comm);
	return (struct ksym_value){ .name = thread->comm };
}

static void put_name_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			  const struct ksym_value *value)
{
	ksym_json_string(out, "comm", value->name);
}

static uint64_t quotient(const uint64_t *measures, enum ksym_sched_cell sum,
			 enum ksym_sched_cell count)
{
	const uint64_t *cells = measures + KSYM_MEASURE_CELLS;

	return cells[count] ? cells[sum] / cells[count] : 0;
}

static uint64_t mean_delay(const uint64_t *measures)
{
	return quotient(measures, KSYM_SCHED_DELAY, KSYM_SCHED_DELAYS);
}

static uint64_t mean_run(const uint64_t *measures)
{
	return quotient(measures, KSYM_SCHED_RUNTIME, KSYM_SCHED_RUNS);
}

static double relative_error(const uint64_t *measures)
{
	return ksym_percent(measures[KSYM_MEASURE_CELLS + KSYM_SCHED_RUN_ERROR],
			    mean_run(measures));
}

const struct ksym_column ksym_sched_columns[] = {
	[KSYM_SCHED_THREAD] = KSYM_THREAD_COLUMN,
	[KSYM_SCHED_NAME] = { "name", "Task", .of_cell = name_of, .put_json = put_name_json },
	[KSYM_SCHED_DELAYS] = { "count", "Count", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_SCHED_DELAY] = { "delay_ns", "Delay", KSYM_TYPE_DURATION, KSYM_SUM },
	[KSYM_SCHED_MAX_DELAY] = { "max_delay_ns", "Max delay", KSYM_TYPE_DURATION, KSYM_MAXIMUM },
	[KSYM_SCHED_MAX_DELAY_START] = { "max_delay_start_ns", "Max delay start", KSYM_TYPE_TIME,
					 KSYM_AT_MAXIMUM },
	[KSYM_SCHED_MAX_DELAY_END] = { "max_delay_end_ns", "Max delay end", KSYM_TYPE_TIME,
				       KSYM_AT_MAXIMUM },
	[KSYM_SCHED_SLEEP] = { "sleep_ns", "Sleep", KSYM_TYPE_DURATION, KSYM_SUM },
	[KSYM_SCHED_IO_WAIT] = { "iowait_ns", "I/O wait", KSYM_TYPE_DURATION, KSYM_SUM },
	[KSYM_SCHED_PREEMPTED] = { "preempt_ns", "Preempted", KSYM_TYPE_DURATION, KSYM_SUM },
	[KSYM_SCHED_THREADS] = { "threads", "Threads", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_SCHED_HIGHEST_TID] = { "highest_tid", "Highest tid", KSYM_TYPE_COUNT, KSYM_MAXIMUM },
	[KSYM_SCHED_RUNTIME] = { "runtime_ns", "Runtime", KSYM_TYPE_DURATION, KSYM_SUM },
	[KSYM_SCHED_RUNS] = { "runs", "Runs", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_SCHED_MIN_RUN] = { "min_run_ns", "Min run", KSYM_TYPE_DURATION, KSYM_MAXIMUM },
	[KSYM_SCHED_MAX_RUN] = { "max_run_ns", "Max run", KSYM_TYPE_DURATION, KSYM_MAXIMUM },
	[KSYM_SCHED_RUN_ERROR] = { "run_error_ns", "Run error", KSYM_TYPE_DURATION, KSYM_MAXIMUM },
	[KSYM_SCHED_MIGRATIONS] = { "migrations", "Migrations", KSYM_TYPE_COUNT, KSYM_SUM },
	{ "avg_delay_ns", "Avg delay", KSYM_TYPE_DURATION, KSYM_MEAN, .number = mean_delay },
	{ "avg_run_ns", "Avg run", KSYM_TYPE_DURATION, KSYM_MEAN, .number = mean_run },
	{ "stddev", "Stddev", KSYM_TYPE_PERCENT, KSYM_MEAN, .percent = relative_error },
	{ 0 },
};
