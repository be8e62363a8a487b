// SPDX-License-Identifier: MIT
#include "analysis/syscall/trace.h"
#include "analysis/absences.h"

#include "analysis/syscall/events.h"
#include "analysis/syscall/listing.h"

enum {
	MAX_ERRNO = 4095,
	POWERPC_EXECVE = 11,
};

static struct ksym_error *find_syscall(struct ksym_analysis_run *run, int32_t number,
				       bool is_compat, const struct ksym_syscall **out)
{
	struct ksym_trace *trace = run->state;
	uint64_t key = (uint64_t)is_compat << 32 | (uint32_t)number;
	struct ksym_syscall *syscall = ksym_map_get(&trace->syscalls, key);

	if (unlikely(!syscall)) {
		syscall = ksym_syscall_describe(ksym_abi_of_call(trace->abi, number, is_compat),
						number, &run->arena);
		KSYM_TRY_ALLOC(syscall && ksym_map_put(&trace->syscalls, key, syscall));
		syscall->is_selected = ksym_trace_selects(trace, syscall->name);
	}
	*out = syscall;
	return NULL;
}

/*
 * The tracepoints do not say which table a number is of. The registers do, if they were recorded:
 * on x86 even for `int $0x80` in a 64-bit program, whose arguments are not in di and si.
 */
static bool is_compat_call(const struct ksym_trace *trace, const struct ksym_traced_thread *thread,
			   const struct ksym_perf_sample *sample, const uint64_t *args)
{
	uint64_t recorded = sample->event->attr.sample_regs_user;
	size_t si = (size_t)__builtin_popcount(recorded & 0xf);

	if (sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_64)
		return sample->user_regs_abi || thread->process->is_compat;
	return args && trace->is_x86_64 && (recorded & KSYM_X86_ARG_REGS) == KSYM_X86_ARG_REGS &&
	       (args[1] != ksym_perf_word(&sample->user_regs, si) ||
		args[0] != ksym_perf_word(&sample->user_regs, si + 1));
}

static bool has_gap(const struct ksym_analysis_run *run, uint64_t from, uint64_t to)
{
	return ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, from, to);
}

static bool follows_descriptors(const struct ksym_trace *trace)
{
	return trace->has_strings && trace->lines && !trace->misses_calls;
}

/* Brings a process's descriptors up to that time. A lost call may have closed any of them. */
static struct ksym_error *update_descriptors(const struct ksym_analysis_run *run,
					     struct ksym_traced_process *process, uint64_t time)
{
	if (!process->descriptors_time)
		KSYM_TRY(ksym_descriptors_adopt(&process->descriptors, process->pid,
						&((struct ksym_trace *)run->state)->open_files));
	if (has_gap(run, process->descriptors_time, time))
		ksym_descriptors_free(&process->descriptors);
	process->descriptors_time = time;
	return NULL;
}

static struct ksym_error *end_call(struct ksym_analysis_run *run, struct ksym_traced_thread *thread,
				   bool counts)
{
	thread->in_call = false;
	return ksym_trace_list_call(run, thread, counts);
}

/* For a call whose exit should have been there. */
static struct ksym_error *abandon_call(struct ksym_analysis_run *run,
				       struct ksym_traced_thread *thread)
{
	if (!thread->in_call)
		return NULL;
	run->unpaired += thread->call.stack != NULL;
	return end_call(run, thread, true);
}

static void begin_call(struct ksym_traced_thread *thread, const struct ksym_sample *sample,
		       bool has_entry)
{
	struct ksym_call *call = &thread->call;

	call->comm = thread->comm;
	call->pid = sample->fields.pid;
	call->tid = sample->fields.tid;
	call->cpu = sample->fields.cpu;
	call->has_entry = has_entry;
	call->has_exit = call->is_announced = false;
	call->entry_time = sample->fields.time;
	call->error = call->has_text = 0;
}

/* Gives a string to each argument that points to it and has none. Sets `*used` if there is one. */
static struct ksym_error *give_string(struct ksym_call *call, uint64_t address, const void *text,
				      size_t len, bool *used)
{
	for (unsigned int i = 0; i < KSYM_SYSCALL_ARGS; i++) {
		if (!(call->syscall->strings & ~call->has_text & 1U << i) ||
		    call->args[i] != address)
			continue;
		KSYM_TRY_ALLOC(ksym_call_set_text(call, i, text, len));
		*used = true;
	}
	return NULL;
}

static struct ksym_error *take_early_strings(const struct ksym_analysis_run *run,
					     struct ksym_traced_thread *thread)
{
	unsigned int count = KSYM_MIN(thread->early_count, (unsigned int)KSYM_EARLY_STRINGS);
	bool used;

	while (count--) {
		const struct ksym_early_string *string =
			&thread->early[--thread->early_count % KSYM_EARLY_STRINGS];

		if (!has_gap(run, string->time, thread->call.entry_time))
			KSYM_TRY(give_string(&thread->call, string->address, string->text.data,
					     string->text.len, &used));
	}
	thread->early_count = 0;
	return NULL;
}

static struct ksym_error *take_entry(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample,
				     struct ksym_traced_thread *thread)
{
	const struct ksym_trace_field *const *fields = ksym_analysis_format(run, sample)->fields;
	struct ksym_bytes raw = sample->fields.raw;
	struct ksym_trace *trace = run->state;
	struct ksym_call *call = &thread->call;
	const uint8_t *args;

	if (unlikely(raw.size < (uint64_t)fields[1]->offset + fields[1]->size))
		return NULL;
	KSYM_TRY(abandon_call(run, thread));
	begin_call(thread, sample, true);
	args = raw.data + fields[1]->offset;
	for (size_t i = 0; i < KSYM_SYSCALL_ARGS; i++)
		call->args[i] = trace->abi->is_32 ? ksym_load_u32(args + 4 * i, fields[1]->swap)
						  : ksym_load_u64(args + 8 * i, fields[1]->swap);
	KSYM_TRY(find_syscall(run, (int32_t)ksym_trace_number(fields[0], raw),
			      is_compat_call(trace, thread, &sample->fields, call->args),
			      &call->syscall));
	thread->in_call = true;
	KSYM_TRY(ksym_trace_filter_call(run, worker, sample, thread));

	if (thread->early_count)
		KSYM_TRY(take_early_strings(run, thread));
	if (follows_descriptors(trace)) {
		KSYM_TRY(update_descriptors(run, thread->process, call->entry_time));
		KSYM_TRY(ksym_descriptors_enter(&thread->process->descriptors, call));
	}
	if (call->syscall->effect == KSYM_EFFECT_EXEC)
		thread->process->exec_tid = thread->tid;
	if (call->syscall->effect == KSYM_EFFECT_EXIT)
		return end_call(run, thread, true);
	ksym_trace_list_entry(trace, thread);
	return NULL;
}

/* On x86, the exit of execve has its number in the new program's ABI. */
static bool is_exit_of(const struct ksym_syscall *syscall, int32_t number, int64_t result)
{
	return syscall->number == number || syscall->effect == KSYM_EFFECT_SIGRETURN ||
	       (syscall->effect == KSYM_EFFECT_EXEC && !result);
}

/*
 * For an exit without an entry. On arm64, that of an exec has its number in the old ABI. On PowerPC
 * before Linux 5.19 it has 0.
 */
static struct ksym_error *find_unentered(struct ksym_analysis_run *run,
					 const struct ksym_perf_sample *sample,
					 struct ksym_traced_thread *thread, int32_t number)
{
	const struct ksym_trace *trace = run->state;
	bool is_compat = is_compat_call(trace, thread, sample, NULL);
	const struct ksym_syscall *other;

	if (thread->is_in_exec && !number && trace->abi->family == KSYM_FAMILY_POWERPC)
		number = POWERPC_EXECVE;
	KSYM_TRY(find_syscall(run, number, is_compat, &thread->call.syscall));
	if (!thread->is_in_exec || thread->call.syscall->effect == KSYM_EFFECT_EXEC)
		return NULL;
	KSYM_TRY(find_syscall(run, number, !is_compat, &other));
	if (other->effect == KSYM_EFFECT_EXEC)
		thread->call.syscall = other;
	return NULL;
}

static struct ksym_error *take_exit(struct ksym_analysis_run *run, struct ksym_worker *worker,
				    const struct ksym_sample *sample,
				    struct ksym_traced_thread *thread)
{
	const struct ksym_trace_field *const *fields = ksym_analysis_format(run, sample)->fields;
	int32_t number = (int32_t)ksym_trace_number(fields[0], sample->fields.raw);
	int64_t result = (int64_t)ksym_trace_number(fields[1], sample->fields.raw);
	struct ksym_call *call = &thread->call;
	bool fits = thread->in_call && is_exit_of(call->syscall, number, result), counts = true;

	thread->early_count = 0;
	if (unlikely(run->partial_event) && thread->in_call && !fits &&
	    !has_gap(run, call->entry_time, sample->fields.time))
		KSYM_TRY(ksym_absences_note_misfit(run, &sample->fields));
	if (unlikely(!fits || has_gap(run, call->entry_time, sample->fields.time) ||
		     ksym_analysis_was_away(run, thread->tid, call->entry_time))) {
		KSYM_TRY(abandon_call(run, thread));
		if (number == -1)
			return NULL;
		begin_call(thread, sample, false);
		KSYM_TRY(find_unentered(run, &sample->fields, thread, number));
		KSYM_TRY(ksym_trace_filter_call(run, worker, sample, thread));
		/* After a gap it may be the call that was just counted. A child's return is none.
		 */
		counts = !fits && !(call->syscall->effect == KSYM_EFFECT_FORK && !result);
	}
	if (call->syscall->abi->is_32)
		result = (uint32_t)result >= (uint32_t)-MAX_ERRNO ? (int64_t)(int32_t)result
								  : (int64_t)(uint32_t)result;
	if (result < 0 && result >= -MAX_ERRNO && call->syscall->effect != KSYM_EFFECT_SIGRETURN)
		call->error = (int)-result;
	call->result = result;
	call->has_exit = true;
	thread->is_in_exec = false;
	call->exit_time = sample->fields.time;
	call->comm = thread->comm;

	if (follows_descriptors(run->state)) {
		KSYM_TRY(update_descriptors(run, thread->process, call->exit_time));
		KSYM_TRY(ksym_descriptors_exit(&thread->process->descriptors, call));
	}
	return end_call(run, thread, counts);
}

/* A sample of record/syscall_strings.c: an address, and the string there. */
static struct ksym_error *take_string(struct ksym_analysis_run *run,
				      const struct ksym_perf_sample *sample,
				      struct ksym_traced_thread *thread)
{
	struct ksym_early_string *early;
	const char *text;
	uint64_t address;
	bool used = false;
	size_t len;

	if (sample->raw.size <= sizeof(address))
		return NULL;
	address = ksym_load_u64(sample->raw.data, ksym_replay_header(run->replay)->swap);
	text = (const char *)sample->raw.data + sizeof(address);
	len = strnlen(text, sample->raw.size - sizeof(address));
	if (thread->in_call && !has_gap(run, thread->call.entry_time, sample->time))
		KSYM_TRY(give_string(&thread->call, address, text, len, &used));
	if (used)
		return NULL;

	early = &thread->early[thread->early_count++ % KSYM_EARLY_STRINGS];
	early->address = address;
	early->time = sample->time;
	early->text.len = 0;
	ksym_buf_put(&early->text, text, len);
	KSYM_TRY_ALLOC(!early->text.failed);
	return NULL;
}

/* A path that comes without its address serves only a call that has one string. */
static struct ksym_error *take_path(struct ksym_analysis_run *run, const struct ksym_sample *sample,
				    struct ksym_traced_thread *thread, enum ksym_traced_kind kind)
{
	struct ksym_bytes path =
		ksym_trace_bytes(ksym_analysis_format(run, sample)->fields[0], sample->fields.raw);
	struct ksym_call *call = &thread->call;
	unsigned int strings = thread->in_call ? call->syscall->strings : 0;

	if (__builtin_popcount(strings) != 1 || (call->has_text & strings) ||
	    (kind == KSYM_TRACED_EXEC_PATH && !ksym_streq(call->syscall->name, "execve")) ||
	    has_gap(run, call->entry_time, sample->fields.time))
		return NULL;
	KSYM_TRY_ALLOC(ksym_call_set_text(call, (unsigned int)__builtin_ctz(strings), path.data,
					  path.size));
	return NULL;
}

/* All tasks outside the recorder's pid namespace have the tid 0, but differ in `common_pid`. */
static struct ksym_traced_thread *thread_of(struct ksym_trace *trace,
					    const struct ksym_perf_sample *sample,
					    enum ksym_traced_kind kind)
{
	int32_t other;

	if (likely(sample->tid > 0) || kind == KSYM_TRACED_STRING || sample->raw.size < 8)
		return ksym_traced_thread_get(&trace->tasks, sample->pid, sample->tid);
	other = (int32_t)~ksym_load_u32(sample->raw.data + 4, false);
	return ksym_traced_thread_get(&trace->tasks, other, other);
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_trace *trace = run->state;
	enum ksym_traced_kind kind = trace->kinds.at[sample->fields.event->index];
	struct ksym_traced_thread *thread;

	if (kind == KSYM_TRACED_IGNORED || trace->is_full)
		return NULL;
	if (unlikely(!trace->first_time) && kind != KSYM_TRACED_STRING)
		trace->first_time = sample->fields.time;
	if (kind == KSYM_TRACED_LISTED)
		return ksym_trace_list_event(run, worker, sample);
	KSYM_TRY_ALLOC(thread = thread_of(trace, &sample->fields, kind));
	if (unlikely(!thread->comm))
		KSYM_TRY(ksym_worker_comm(worker, sample->fields.tid, &thread->comm));
	if (kind == KSYM_TRACED_ENTRY)
		return take_entry(run, worker, sample, thread);
	if (kind == KSYM_TRACED_EXIT)
		return take_exit(run, worker, sample, thread);
	return kind == KSYM_TRACED_STRING ? take_string(run, &sample->fields, thread)
					  : take_path(run, sample, thread, kind);
}

/* A call that is still running has never returned. */
static struct ksym_error *end_thread(struct ksym_analysis_run *run,
				     struct ksym_traced_thread *thread)
{
	if (!thread)
		return NULL;
	if (thread->in_call)
		KSYM_TRY(end_call(run, thread, true));
	KSYM_TRY(ksym_trace_add_rows(run, thread));
	ksym_traced_thread_remove(&((struct ksym_trace *)run->state)->tasks, thread);
	return NULL;
}

static struct ksym_traced_thread *known_thread(const struct ksym_analysis_run *run, int32_t tid)
{
	return ksym_map_get(&((const struct ksym_trace *)run->state)->tasks.threads, (uint32_t)tid);
}

static struct ksym_error *take_fork(struct ksym_analysis_run *run,
				    const struct ksym_perf_sideband *record)
{
	struct ksym_trace *trace = run->state;
	struct ksym_traced_thread *parent, *child;
	bool is_synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC;

	if (!is_synthesized)
		KSYM_TRY(end_thread(run, known_thread(run, record->tid)));
	KSYM_TRY_ALLOC(child = ksym_traced_thread_get(&trace->tasks, record->pid, record->tid));
	parent = known_thread(run, record->task.ptid);
	if (is_synthesized || !parent || parent->process == child->process)
		return NULL;
	child->process->is_compat = parent->process->is_compat;
	child->process->descriptors_time = record->time;
	ksym_descriptors_free(&child->process->descriptors);
	if (!follows_descriptors(trace))
		return NULL;
	KSYM_TRY(update_descriptors(run, parent->process, record->time));
	return ksym_descriptors_fork(&parent->process->descriptors, &child->process->descriptors,
				     parent->in_call ? &parent->call : NULL);
}

/* A thread that is not the first of its process returns from execve with the first one's tid. */
static struct ksym_error *take_exec(struct ksym_analysis_run *run,
				    const struct ksym_perf_sideband *record)
{
	struct ksym_trace *trace = run->state;
	struct ksym_traced_thread *thread, *caller;
	struct ksym_call spare;

	KSYM_TRY_ALLOC(thread = ksym_traced_thread_get(&trace->tasks, record->pid, record->tid));
	thread->is_in_exec = true;
	thread->process->is_compat = false;
	ksym_descriptors_exec(&thread->process->descriptors);
	caller = known_thread(run, thread->process->exec_tid);
	if (!caller || caller == thread || caller->process != thread->process || !caller->in_call ||
	    caller->call.syscall->effect != KSYM_EFFECT_EXEC)
		return NULL;

	if (thread->in_call)
		KSYM_TRY(end_call(run, thread, true));
	spare = thread->call;
	thread->call = caller->call;
	caller->call = spare;
	caller->call.comm = thread->call.comm;
	thread->in_call = true;
	caller->in_call = false;
	if (trace->entered == caller)
		trace->entered = thread;
	return end_thread(run, caller);
}

/* The kernel puts these pages near the top of the address space. Arm has no vdso by default. */
static struct ksym_error *take_map(struct ksym_trace *trace,
				   const struct ksym_perf_sideband *record)
{
	struct ksym_traced_thread *thread;

	if (!ksym_streq(record->mmap.path, "[vdso]") && !ksym_streq(record->mmap.path, "[sigpage]"))
		return NULL;
	KSYM_TRY_ALLOC(thread = ksym_traced_thread_get(&trace->tasks, record->pid, record->tid));
	thread->process->is_compat = record->mmap.start <= UINT32_MAX;
	return NULL;
}

static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	struct ksym_traced_thread *renamed =
		record->type == PERF_RECORD_COMM ? known_thread(run, record->tid) : NULL;

	if (renamed) {
		renamed->comm = NULL;
		renamed->stack = NULL;
	}
	if (record->type == PERF_RECORD_FORK)
		return take_fork(run, record);
	if (record->type == PERF_RECORD_EXIT)
		return end_thread(run, known_thread(run, record->tid));
	if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return take_exec(run, record);
	return record->type == PERF_RECORD_MMAP ? take_map(run->state, record) : NULL;
}

static int compare_threads(const void *left, const void *right)
{
	const struct ksym_traced_thread *const *a = left, *const *b = right;

	return KSYM_COMPARE((*a)->call.entry_time, (*b)->call.entry_time)
		       ?: KSYM_COMPARE((*a)->tid, (*b)->tid);
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_traced_thread *) threads = { 0 };
	struct ksym_trace *trace = run->state;
	struct ksym_traced_thread *each;

	ksym_map_for_each(each, &trace->tasks.threads.index)
		KSYM_TRY_ALLOC(ksym_vec_push(&threads, each));
	ksym_vec_sort(&threads, compare_threads);
	ksym_vec_for_each(thread, &threads)
		KSYM_TRY(end_thread(run, *thread));
	return ksym_trace_flush(run);
}

static struct ksym_error *prepare(struct ksym_analysis_run *run)
{
	KSYM_TRY(ksym_trace_find_events(run));
	return ksym_trace_flush(run);
}

#define CALL_COLUMNS "syscall,number,abi,errors,min_ns,mean_ns,max_ns,untimed"
#define ERROR_COLUMNS "syscall,number,abi,errno"

const struct ksym_analysis ksym_trace_analysis = {
	.tracepoints = ksym_trace_tracepoints,
	.columns = ksym_trace_columns,
	.aggregates = "calls,total_ns",
	.tables = {
		[KSYM_TRACE_CALLS] = { "calls", "pid," CALL_COLUMNS, "total_ns,calls" },
		[KSYM_TRACE_ERRORS] = { "errors", "pid," ERROR_COLUMNS, "calls" },
		[KSYM_TRACE_TOTAL_CALLS] = { "total-calls", CALL_COLUMNS, "total_ns,calls" },
		[KSYM_TRACE_TOTAL_ERRORS] = { "total-errors", ERROR_COLUMNS, "calls" },
	},
	.order = KSYM_ORDER_SERIAL,
	.finds_chains = true,
	.is_lazy = true,
	.pairs_events = true,
	.pairs_by_thread = true,
	.unpaired = { "call has no duration", "calls have no duration" },
	.prepare = prepare,
	.sample = take_sample,
	.sideband = take_sideband,
	.finish = finish,
};

void ksym_trace_free(struct ksym_trace *trace)
{
	ksym_vec_free(&trace->call_patterns);
	ksym_vec_free(&trace->event_patterns);
	ksym_vec_free(&trace->open_files.list);
	ksym_arena_free(&trace->open_files.arena);
	ksym_buf_free(&trace->text);
	ksym_buf_free(&trace->scratch);
	ksym_vec_free(&trace->kinds);
	ksym_map_free(&trace->syscalls);
	ksym_trace_enums_free(&trace->enums);
	ksym_traced_tasks_free(&trace->tasks);
}
