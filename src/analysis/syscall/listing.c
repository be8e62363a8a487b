// SPDX-License-Identifier: MIT
#include "analysis/syscall/listing.h"

#include "perfdata/off_cpu.h"

enum {
	FLUSH_BYTES = 1 << 16
};

const struct ksym_column ksym_trace_columns[] = {
	KSYM_DURATION_COLUMNS,
	[KSYM_TRACE_SYSCALL] = { "syscall", "Syscall", KSYM_TYPE_STRING },
	[KSYM_TRACE_NUMBER] = { "number", "Number" },
	[KSYM_TRACE_ABI] = { "abi", "ABI", KSYM_TYPE_STRING },
	[KSYM_TRACE_ERRNO] = { "errno", "Error", KSYM_TYPE_STRING },
	[KSYM_TRACE_FAILURES] = { "errors", "Errors", KSYM_TYPE_COUNT, KSYM_SUM },
	{ "calls", "Calls", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	KSYM_DURATION_TOTALS,
	{ 0 },
};

/* The kernel's frames at a call's entry are always the same. */
static void drop_kernel_frames(struct ksym_sample *sample)
{
	while (sample->depth && sample->frames[0]->mode == KSYM_MODE_KERNEL) {
		sample->frames++;
		sample->depth--;
	}
}

/* Sets `*out` to NULL if the filters refuse the sample. */
static struct ksym_error *save_stack(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample, const char *comm,
				     const struct ksym_stack **out)
{
	const struct ksym_trace *trace = run->state;
	struct ksym_sample site = *sample;
	bool wanted;

	*out = NULL;
	site.comm = comm;
	if (ksym_event_has_chains(sample->fields.event))
		KSYM_TRY(ksym_analysis_add_chain(run, worker, &site));
	if (!trace->kernel_frames)
		drop_kernel_frames(&site);
	if (site.depth < trace->min_depth)
		return NULL;
	if (trace->max_depth)
		site.depth = KSYM_MIN(site.depth, trace->max_depth);
	/* The sample's own address is the tracepoint's, and not worth the kernel's symbols. */
	if (site.depth)
		site.leaf = site.frames[0];
	else
		KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_UNKNOWN, 0, false,
					    &site.leaf));
	KSYM_TRY(ksym_analysis_wants(run, &site, &wanted));
	return wanted ? ksym_stack_counter_save(run->counter, worker, &site, out) : NULL;
}

struct ksym_error *ksym_trace_filter_call(struct ksym_analysis_run *run, struct ksym_worker *worker,
					  const struct ksym_sample *sample,
					  struct ksym_traced_thread *thread)
{
	struct ksym_call *call = &thread->call;

	call->stack = NULL;
	if (!call->syscall->is_selected)
		return NULL;
	if (run->matcher.times.len || run->matcher.cpus.len ||
	    (run->chain_depth && (sample->fields.event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)))
		return save_stack(run, worker, sample, thread->comm, &call->stack);
	if (!thread->stack)
		KSYM_TRY(save_stack(run, worker, sample, thread->comm, &thread->stack));
	call->stack = thread->stack;
	return NULL;
}

static struct ksym_error *emit(struct ksym_analysis_run *run, size_t at_least)
{
	struct ksym_buf *text = &((struct ksym_trace *)run->state)->text;
	size_t len = text->len;

	KSYM_TRY_ALLOC(!text->failed);
	if (len < at_least)
		return NULL;
	text->len = 0;
	return run->emit(NULL, text->data, len);
}

static struct ksym_error *end_line(struct ksym_analysis_run *run)
{
	struct ksym_trace *trace = run->state;

	if (++trace->line_count == trace->max_lines) {
		trace->is_full = true;
		if (trace->on_full)
			trace->on_full();
	}
	return emit(run, FLUSH_BYTES);
}

/* A string that was not in memory comes only at the exit, and the line waits for that. */
static bool lacks_strings(const struct ksym_trace *trace, const struct ksym_call *call)
{
	for (unsigned int i = 0; trace->has_strings && i < KSYM_SYSCALL_ARGS; i++) {
		if ((call->syscall->strings & ~call->has_text & 1U << i) && call->args[i])
			return true;
	}
	return false;
}

/* A call that is still running when something else happens gets a line for its entry. */
static void announce(struct ksym_trace *trace)
{
	struct ksym_traced_thread *thread = KSYM_TAKE(trace->entered);

	if (!thread || lacks_strings(trace, &thread->call))
		return;
	trace->lines->put_call(trace, &thread->call, true);
	thread->call.is_announced = true;
}

void ksym_trace_list_entry(struct ksym_trace *trace, struct ksym_traced_thread *thread)
{
	if (!trace->lines || !thread->call.stack || trace->failures_only || trace->min_duration)
		return;
	announce(trace);
	trace->entered = thread;
}

struct ksym_error *ksym_trace_list_call(struct ksym_analysis_run *run,
					struct ksym_traced_thread *thread, bool counts)
{
	struct ksym_trace *trace = run->state;
	const struct ksym_call *call = &thread->call;
	bool is_timed = call->has_entry && call->has_exit && call->exit_time >= call->entry_time;
	uint64_t duration = is_timed ? call->exit_time - call->entry_time : KSYM_UNTIMED;

	if (trace->entered == thread)
		trace->entered = NULL;
	if (!call->stack || trace->is_full || (trace->failures_only && !call->error) ||
	    (trace->min_duration && (!is_timed || duration < trace->min_duration)))
		return NULL;
	if (counts && run->tables.len)
		KSYM_TRY_ALLOC(ksym_tally_add(&thread->tally, call->stack, call->syscall,
					      (uint64_t)call->error, duration));
	if (!trace->lines)
		return NULL;
	announce(trace);
	trace->lines->put_call(trace, call, false);
	return end_line(run);
}

struct ksym_error *ksym_trace_list_event(struct ksym_analysis_run *run, struct ksym_worker *worker,
					 const struct ksym_sample *sample)
{
	struct ksym_trace *trace = run->state;
	struct ksym_tracepoint *tracepoint;
	struct ksym_sample site = *sample;
	bool wanted;

	if (!trace->lines)
		return NULL;
	KSYM_TRY(ksym_worker_comm(worker, sample->fields.tid, &site.comm));
	KSYM_TRY(ksym_worker_locate(worker, sample, ksym_mode_of(sample->fields.misc),
				    sample->fields.ip, false, &site.leaf));
	KSYM_TRY(ksym_analysis_wants(run, &site, &wanted));
	if (!wanted)
		return NULL;
	KSYM_TRY(ksym_analysis_add_chain(run, worker, &site));
	if (site.depth < trace->min_depth)
		return NULL;
	if (trace->max_depth)
		site.depth = KSYM_MIN(site.depth, trace->max_depth);
	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(run->replay), sample->fields.event,
				      &tracepoint));
	if (tracepoint)
		KSYM_TRY(ksym_trace_enums_add(&trace->enums, run->replay, tracepoint));
	announce(trace);
	KSYM_TRY(trace->lines->put_event(trace, worker, &site, tracepoint));
	return end_line(run);
}

struct ksym_error *ksym_trace_flush(struct ksym_analysis_run *run)
{
	struct ksym_trace *trace = run->state;

	if (trace->is_live && !trace->is_full)
		announce(trace);
	return emit(run, 1);
}

static struct ksym_error *add_row(struct ksym_analysis_run *run,
				  const struct ksym_tally_entry *entry, const char *comm)
{
	const struct ksym_trace *trace = run->state;
	const struct ksym_syscall *syscall = entry->key.object;
	struct ksym_stack stack = *(const struct ksym_stack *)entry->key.site;
	int error = (int)entry->key.number;
	char number[16];
	union ksym_cell cells[KSYM_TRACE_CELLS] = {
		[KSYM_TRACE_SYSCALL] = { .text = syscall->name },
		[KSYM_TRACE_NUMBER] = { (uint64_t)syscall->number },
		[KSYM_TRACE_ABI] = { .text = syscall->abi->name },
		[KSYM_TRACE_ERRNO] = { .text = ksym_abi_errno(syscall->abi, error).name ?: number },
		[KSYM_TRACE_FAILURES] = { error ? entry->count.samples : 0 },
	};

	snprintf(number, sizeof(number), "%d", error);
	ksym_tally_put_cells(entry, cells);
	stack.comm = stack.comm ? comm : NULL;
	/* The tables of calls belong to the entry's event, and those of errors to the exit's. */
	stack.event = trace->entry_event->index;
	KSYM_TRY(ksym_stack_counter_add_stack(run->counter, &stack, entry->count, cells));
	stack.event = trace->exit_event->index;
	return error ? ksym_stack_counter_add_stack(run->counter, &stack, entry->count, cells)
		     : NULL;
}

struct ksym_error *ksym_trace_add_rows(struct ksym_analysis_run *run,
				       const struct ksym_traced_thread *thread)
{
	const struct ksym_tally_entry *entry;

	ksym_map_for_each(entry, &thread->tally.index)
		KSYM_TRY(add_row(run, entry, thread->call.comm));
	return NULL;
}
