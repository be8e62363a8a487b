// SPDX-License-Identifier: MIT
#include "analysis/kwork.h"

#include <inttypes.h>

#include "analysis/sched.h"

const char *const ksym_kwork_classes[KSYM_KWORK_CLASSES][2] = {
	{ "irq", "irq:irq_handler_entry,irq:irq_handler_exit" },
	{ "softirq", "irq:softirq_raise,irq:softirq_entry,irq:softirq_exit" },
	{ "workqueue", "workqueue:workqueue_activate_work,workqueue:workqueue_execute_start,"
		       "workqueue:workqueue_execute_end" },
	{ "sched", "sched:sched_switch" },
};

/* A tracepoint's kind is its class and its step. */
enum step {
	RAISE,
	ENTRY,
	EXIT,
	STEPS,
};

/* The first field tells which interrupt, softirq or work item it is. */
static const struct ksym_analysis_tracepoint tracepoints[] = {
	{ "irq", "" }, /* nothing tells when a device raised its interrupt */
	{ "irq", "irq_handler_entry", { "irq", "name" } },
	{ "irq", "irq_handler_exit", { "irq" } },
	{ "irq", "softirq_raise", { "vec" } },
	{ "irq", "softirq_entry", { "vec" } },
	{ "irq", "softirq_exit", { "vec" } },
	{ "workqueue", "workqueue_activate_work", { "work" } },
	{ "workqueue", "workqueue_execute_start", { "work", "function" } },
	{ "workqueue", "workqueue_execute_end", { "work" } },
	{ "sched", "sched_switch", { "prev_pid", "prev_comm", "next_pid", "next_comm" } },
	{ 0 },
};

enum {
	SWITCH = KSYM_KWORK_SCHED * STEPS,
	MAX_SOFTIRQS = 32,
	MAX_NAME = 256,
};

enum cell {
	NAME,
	CPU,
	TID,
	MEAN,
	LONGEST,
	LONGEST_START,
	LONGEST_END,
	CELLS,
};

static const struct ksym_column columns[] = {
	[NAME] = { "name", "Name", KSYM_TYPE_STRING },
	[CPU] = { "on_cpu", "CPU", KSYM_TYPE_COUNT },
	[TID] = { "kernel_tid", "Tid", KSYM_TYPE_COUNT },
	[MEAN] = { "avg_ns", "Mean", KSYM_TYPE_TIME, KSYM_MEAN },
	[LONGEST] = { "max_ns", "Max", KSYM_TYPE_TIME, KSYM_MAXIMUM },
	[LONGEST_START] = { "max_start_ns", "Max start", KSYM_TYPE_TIME, KSYM_AT_MAXIMUM },
	[LONGEST_END] = { "max_end_ns", "Max end", KSYM_TYPE_TIME, KSYM_AT_MAXIMUM },
	{ "count", "Count", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	{ "total_ns", "Total", KSYM_TYPE_TIME, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD },
	{ 0 },
};

/* A handler that has been entered, if its `run` has a name. */
struct handler {
	struct ksym_kwork_run run;
	uint64_t id;
	const struct ksym_stack *stack; /* NULL if the filters leave it out */
};

struct cpu {
	int32_t number;
	struct handler irq, softirq;
	uint64_t raised[MAX_SOFTIRQS];
	uint64_t first_softirq; /* the time of the first entry, or 0 */

	/* The thread that runs, and how the time since its switch was spent. */
	int32_t pid, tid;
	const char *comm;
	uint64_t switched_at, charged_until;
	uint64_t in_thread, in_irq, in_softirq;
};

static const char *intern(struct ksym_kwork *kwork, struct ksym_bytes text)
{
	const char *start = text.size ? (const char *)text.data : "";

	return ksym_strings_intern(&kwork->names, start, strnlen(start, text.size));
}

/* The recorded kernel's own `print fmt` names a softirq: "vec=1 [action=TIMER]". */
static struct ksym_error *put_softirq(const struct ksym_analysis_format *format,
				      const struct ksym_sample *sample, uint64_t vector,
				      struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const char *action;

	KSYM_TRY(ksym_tracepoint_print(format->tracepoint, sample->fields.raw, NULL, &text));
	action = strstr(ksym_buf_string(&text), "action=");
	action = action ? action + strlen("action=") : "";
	ksym_buf_printf(out, "(s)%.*s:%" PRIu64, (int)strcspn(action, "]"), action, vector);
	return NULL;
}

/* Gives `own` a work item's function as its leaf. */
static struct ksym_error *name_handler(struct ksym_analysis_run *run, struct ksym_worker *worker,
				       struct ksym_sample *own, struct handler *handler)
{
	const struct ksym_analysis_format *format = ksym_analysis_format(run, own);
	enum ksym_kwork_class class = format->kind / STEPS;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	struct ksym_bytes raw = own->fields.raw;
	uint64_t function =
		class == KSYM_KWORK_WORKQUEUE ? ksym_trace_number(format->fields[1], raw) : 0;

	KSYM_TRY(ksym_worker_locate(worker, own, KSYM_MODE_KERNEL, function, false, &own->leaf));
	if (class == KSYM_KWORK_IRQ) {
		struct ksym_bytes device = ksym_trace_bytes(format->fields[1], raw);

		ksym_buf_printf(&name, "%.*s:%" PRIu64,
				(int)KSYM_MIN(device.size, (size_t)MAX_NAME),
				device.size ? (const char *)device.data : "", handler->id);
	} else if (class == KSYM_KWORK_SOFTIRQ) {
		KSYM_TRY(put_softirq(format, own, handler->id, &name));
	} else if (own->leaf->name) {
		ksym_buf_printf(&name, "(w)%s", own->leaf->name);
	} else {
		ksym_buf_printf(&name, "(w)%#" PRIx64, function);
	}
	handler->run.name =
		intern(run->state, (struct ksym_bytes){ (uint8_t *)name.data, name.len });
	KSYM_TRY_ALLOC(handler->run.name && !name.failed);
	return NULL;
}

/* -n takes a name with or without its class and its number. */
static bool has_name(const char *name, const char *wanted)
{
	const char *bare = name[0] == '(' && name[1] && name[2] == ')' ? name + 3 : name;

	return !wanted || ksym_streq(name, wanted) ||
	       (ksym_starts_with(bare, wanted) && strchr(":", bare[strlen(wanted)]));
}

static struct ksym_error *enter(struct ksym_analysis_run *run, struct ksym_worker *worker,
				const struct ksym_sample *sample, struct handler *handler,
				uint64_t id, uint64_t raised)
{
	struct ksym_kwork *kwork = run->state;
	struct ksym_sample own = *sample;
	bool wanted = false;

	run->unpaired += handler->stack != NULL;
	if (raised && (raised > own.fields.time ||
		       ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, raised, own.fields.time)))
		raised = 0;
	*handler = (struct handler){ { NULL, raised, own.fields.time, 0, own.fields.cpu }, id };
	KSYM_TRY(name_handler(run, worker, &own, handler));
	if (kwork->table == KSYM_KWORK_THREADS || !has_name(handler->run.name, kwork->name) ||
	    !(kwork->classes & 1U << ksym_analysis_format(run, sample)->kind / STEPS))
		return NULL;
	KSYM_TRY(ksym_worker_comm(worker, own.fields.tid, &own.comm));
	KSYM_TRY(ksym_analysis_wants(run, &own, &wanted));
	own.fields.event = run->requests[kwork->table].event;
	return wanted ? ksym_row_cache_save(&kwork->cache, run, worker, &own, &handler->stack)
		      : NULL;
}

static struct ksym_error *add_row(struct ksym_analysis_run *run, const struct ksym_stack *stack,
				  const struct ksym_kwork_run *span, int32_t tid, uint64_t length)
{
	struct ksym_kwork *kwork = run->state;
	const union ksym_cell cells[CELLS] = {
		[NAME].text = span->name,
		[CPU].number = kwork->table == KSYM_KWORK_THREADS ? 0 : (uint32_t)span->cpu,
		[TID].number = (uint32_t)tid,
		[MEAN].number = length,
		[LONGEST].number = length,
		[LONGEST_START].number = span->start,
		[LONGEST_END].number = span->end,
	};

	return ksym_row_cache_add(&kwork->cache, run, stack, length, cells);
}

static struct ksym_error *count_delay(struct ksym_analysis_run *run, struct handler *handler)
{
	struct ksym_kwork_run wait = { handler->run.name, 0, handler->run.raised,
				       handler->run.start, handler->run.cpu };
	const struct ksym_stack *stack = KSYM_TAKE(handler->stack);

	return stack && wait.start ? add_row(run, stack, &wait, 0, wait.end - wait.start) : NULL;
}

/* A work item may sleep, and go on on another CPU. */
static struct ksym_error *leave(struct ksym_analysis_run *run, struct ksym_worker *worker,
				const struct ksym_sample *sample, struct handler *handler,
				uint64_t id, bool may_move)
{
	struct ksym_kwork *kwork = run->state;
	struct handler ended = *handler;

	*handler = (struct handler){ 0 };
	ended.run.end = sample->fields.time;
	if (!ended.stack)
		return NULL;
	if (ended.id != id || ended.run.end < ended.run.start ||
	    ksym_gaps_overlap(&run->gaps, may_move ? KSYM_ANY_CPU : ended.run.cpu, ended.run.start,
			      ended.run.end)) {
		run->unpaired++;
		return NULL;
	}
	if (!kwork->put_line)
		return add_row(run, ended.stack, &ended.run, 0, ended.run.end - ended.run.start);
	kwork->put_line(kwork, &ended.run, &worker->text);
	kwork->lines++;
	return NULL;
}

/* Ends the handlers in which this event cannot occur: their exits were not recorded. */
static void end_unseen(struct cpu *cpu, unsigned int kind)
{
	if (kind % STEPS == ENTRY || kind == SWITCH || kind == KSYM_KWORK_SOFTIRQ * STEPS + EXIT)
		cpu->irq.run.name = NULL;
	if (kind == SWITCH || (kind % STEPS == ENTRY && kind / STEPS != KSYM_KWORK_IRQ))
		cpu->softirq.run.name = NULL;
}

/* Gives the time since the CPU's last event to whatever ran. */
static void charge(const struct ksym_analysis_run *run, struct cpu *cpu, uint64_t now)
{
	uint64_t *sum = cpu->irq.run.name	? &cpu->in_irq
			: cpu->softirq.run.name ? &cpu->in_softirq
						: &cpu->in_thread;

	if (now < cpu->charged_until)
		return;
	if (!ksym_gaps_overlap(&run->gaps, cpu->number, cpu->charged_until, now))
		*sum += ksym_sched_time_in_range(run, cpu->charged_until, now);
	cpu->charged_until = now;
}

static struct ksym_error *count_thread(struct ksym_analysis_run *run, struct cpu *cpu)
{
	struct ksym_kwork *kwork = run->state;
	const struct ksym_kwork_run span = { cpu->comm, 0, cpu->switched_at, cpu->charged_until };
	uint64_t length = cpu->in_thread;
	bool wanted = ksym_intervals_want(&run->matcher.cpus, (uint32_t)cpu->number);

	/* With a switch lost, the time may be another thread's. */
	if (ksym_gaps_overlap(&run->gaps, cpu->number, span.start, span.end)) {
		run->unpaired += wanted;
		wanted = false;
	}
	if (wanted) {
		kwork->irq_time += cpu->in_irq;
		kwork->softirq_time += cpu->in_softirq;
		*(cpu->tid ? &kwork->thread_time : &kwork->idle_time) += length;
	}
	cpu->in_thread = cpu->in_irq = cpu->in_softirq = 0;
	cpu->switched_at = span.end;
	if (!wanted || !length || !has_name(span.name, kwork->name) ||
	    !ksym_matcher_wants_task(&run->matcher, cpu->pid, cpu->tid, span.name))
		return NULL;
	run->any_wanted = true;
	return add_row(run, kwork->no_stack, &span, cpu->tid, length);
}

static struct ksym_error *take_switch(struct ksym_analysis_run *run,
				      const struct ksym_sample *sample, struct cpu *cpu)
{
	const struct ksym_trace_field *const *fields = ksym_analysis_format(run, sample)->fields;
	struct ksym_bytes raw = sample->fields.raw;

	cpu->tid = (int32_t)ksym_trace_number(fields[0], raw);
	KSYM_TRY_ALLOC(cpu->comm = intern(run->state, ksym_trace_bytes(fields[1], raw)));
	KSYM_TRY(count_thread(run, cpu));
	cpu->pid = -1;
	cpu->tid = (int32_t)ksym_trace_number(fields[2], raw);
	KSYM_TRY_ALLOC(cpu->comm = intern(run->state, ksym_trace_bytes(fields[3], raw)));
	return NULL;
}

/* Until a CPU's first switch, the thread of its first sample has run since the start. */
static struct ksym_error *find_cpu(struct ksym_analysis_run *run, struct ksym_worker *worker,
				   const struct ksym_sample *sample, struct cpu **out)
{
	struct ksym_kwork *kwork = run->state;
	struct ksym_sample own = *sample;

	*out = ksym_map_get(&kwork->cpus, (uint32_t)own.fields.cpu);
	if (*out)
		return NULL;
	KSYM_TRY(ksym_worker_comm(worker, own.fields.tid, &own.comm));
	if (!kwork->no_stack) {
		kwork->window.first = own.fields.time;
		own.fields.event = run->requests[kwork->table].event;
		KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL, 0, false, &own.leaf));
		KSYM_TRY(ksym_stack_counter_save(run->counter, worker, &own, &kwork->no_stack));
	}
	*out = ksym_arena_alloc(&run->arena, sizeof(**out));
	KSYM_TRY_ALLOC(*out && ksym_map_put(&kwork->cpus, (uint32_t)own.fields.cpu, *out));
	**out = (struct cpu){ own.fields.cpu, .tid = own.fields.tid, .comm = own.comm,
			      .switched_at = kwork->window.first,
			      .charged_until = kwork->window.first };
	kwork->cpu_count += ksym_intervals_want(&run->matcher.cpus, (uint32_t)own.fields.cpu);
	return NULL;
}

/*
 * A softirq waits from its first raise. But events are enabled one by one, so before a CPU's first
 * entry, a softirq may have run unseen. A work item is pending only once, unless it is cancelled.
 */
static struct ksym_error *note_raise(struct ksym_kwork *kwork, struct cpu *cpu,
				     enum ksym_kwork_class class, uint64_t id, uint64_t time)
{
	if (class == KSYM_KWORK_WORKQUEUE && time)
		KSYM_TRY_ALLOC(ksym_map_put(&kwork->activations, id, (void *)(uintptr_t)time));
	else if (class == KSYM_KWORK_SOFTIRQ && id < MAX_SOFTIRQS &&
		 cpu->raised[id] < (cpu->first_softirq ?: UINT64_MAX))
		cpu->raised[id] = time;
	return NULL;
}

static uint64_t take_raise(struct ksym_kwork *kwork, struct cpu *cpu, enum ksym_kwork_class class,
			   uint64_t id, uint64_t now)
{
	uint64_t time = 0;

	if (class == KSYM_KWORK_WORKQUEUE) {
		uintptr_t stored = (uintptr_t)ksym_map_get(&kwork->activations, id);

		/* A pointer of 32 bits holds only the time's low half. */
		time = stored ? now - (uintptr_t)(now - stored) : 0;
		ksym_map_remove(&kwork->activations, id);
	} else if (class == KSYM_KWORK_SOFTIRQ && id < MAX_SOFTIRQS) {
		time = cpu->raised[id];
		cpu->raised[id] = 0;
		cpu->first_softirq = cpu->first_softirq ?: now;
	}
	return time;
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	const struct ksym_analysis_format *format = ksym_analysis_format(run, sample);
	const struct ksym_perf_sample *fields = &sample->fields;
	enum ksym_kwork_class class = format->kind / STEPS;
	struct ksym_kwork *kwork = run->state;
	struct handler *handler;
	struct cpu *cpu;
	uint64_t id;

	if (!format->tracepoint)
		return NULL;
	KSYM_TRY(find_cpu(run, worker, sample, &cpu));
	kwork->window.last = KSYM_MAX(kwork->window.last, fields->time);
	cpu->pid = fields->pid;
	if (kwork->table == KSYM_KWORK_THREADS) {
		end_unseen(cpu, format->kind);
		charge(run, cpu, fields->time);
	}
	if (class == KSYM_KWORK_SCHED)
		return kwork->table == KSYM_KWORK_THREADS ? take_switch(run, sample, cpu) : NULL;

	id = ksym_trace_number(format->fields[0], fields->raw);
	if (format->kind % STEPS == RAISE)
		return note_raise(kwork, cpu, class, id, fields->time);
	handler = class == KSYM_KWORK_IRQ	? &cpu->irq
		  : class == KSYM_KWORK_SOFTIRQ ? &cpu->softirq
						: ksym_analysis_thread(run, fields->tid);
	KSYM_TRY_ALLOC(handler);
	if (format->kind % STEPS == EXIT)
		return leave(run, worker, sample, handler, id, class == KSYM_KWORK_WORKQUEUE);
	KSYM_TRY(enter(run, worker, sample, handler, id,
		       take_raise(kwork, cpu, class, id, fields->time)));
	return kwork->table == KSYM_KWORK_DELAY ? count_delay(run, handler) : NULL;
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	struct ksym_kwork *kwork = run->state;
	struct cpu *cpu;

	ksym_map_for_each(cpu, &kwork->cpus.index) {
		if (kwork->table != KSYM_KWORK_THREADS)
			break;
		charge(run, cpu, kwork->window.last);
		KSYM_TRY(count_thread(run, cpu));
	}
	return ksym_row_cache_flush(&kwork->cache, run);
}

static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	const struct ksym_kwork *kwork = run->state;
	const struct ksym_perf_event **event = &run->requests[kwork->table].event;

	if (kwork->table == KSYM_KWORK_THREADS) {
		*event = ksym_analysis_event(run, SWITCH);
	} else {
		for (unsigned int class = 0; class < KSYM_KWORK_SCHED && !*event; class ++) {
			if (kwork->classes & 1U << class)
				*event = ksym_analysis_event(run, class * STEPS + ENTRY);
		}
	}
	if (!*event)
		return ksym_error_new(
			"%s: has no %s; 'ksym kwork record' records them",
			ksym_replay_path(run->replay),
			kwork->table == KSYM_KWORK_THREADS
				? "sched:sched_switch events"
				: "events of the wanted interrupts, softirqs or work queues");
	if (!((*event)->attr.sample_type & PERF_SAMPLE_CPU))
		return ksym_error_new(
			"%s: its samples do not tell their CPU; record with --sample-cpu",
			ksym_replay_path(run->replay));
	return NULL;
}

const struct ksym_analysis ksym_kwork_analysis = {
	.tracepoints = tracepoints,
	.columns = columns,
	.aggregates = "total_ns,count,avg_ns,max_ns,max_start_ns,max_end_ns",
	.tables = {
		[KSYM_KWORK_RUNTIME] = { "runtime", "name,on_cpu", "total_ns,max_ns,count" },
		[KSYM_KWORK_DELAY] = { "delay", "name,on_cpu", "avg_ns,max_ns,count" },
		[KSYM_KWORK_THREADS] = { "threads", "kernel_tid,name", "total_ns" },
	},
	.order = KSYM_ORDER_SERIAL,
	.thread_size = sizeof(struct handler),
	.finds_chains = true, /* and wants none */
	.is_lazy = true,
	.pairs_events = true,
	.prepare = find_events,
	.sample = take_sample,
	.finish = finish,
};

void ksym_kwork_free(struct ksym_kwork *kwork)
{
	ksym_map_free(&kwork->cpus);
	ksym_map_free(&kwork->activations);
	ksym_strings_free(&kwork->names);
	ksym_row_cache_free(&kwork->cache);
}
