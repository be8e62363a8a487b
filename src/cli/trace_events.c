// SPDX-License-Identifier: MIT
#include "cli/trace_events.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "record/syscall_strings.h"

/* The kernel tests a filter's terms one by one, at every call. */
enum {
	MAX_FILTERED_NUMBERS = 96
};

/* The calls of this machine that a trace needs. */
struct needs {
	KSYM_VEC(const struct ksym_syscall *) calls;
	struct ksym_arena arena;
	const struct ksym_abi *abi;
};

static void free_needs(struct needs *needs)
{
	ksym_vec_free(&needs->calls);
	ksym_arena_free(&needs->arena);
}

static const struct ksym_abi *host_abi(void)
{
	struct utsname names;

	return ksym_abi_of_kernel(uname(&names) ? NULL : names.machine, sizeof(long) == 8);
}

struct ksym_error *trace_events_add_calls(struct record_args *args)
{
	struct ksym_event *entry;

	KSYM_TRY(ksym_events_parse(&args->events, "raw_syscalls:sys_enter,raw_syscalls:sys_exit"));
	entry = args->events.list.at;
	entry[1].terms.call_graph.mode = KSYM_CALL_GRAPH_NONE;
	/* With any register comes the task's ABI. The two of x86 also tell `int $0x80` apart. */
#if defined(__x86_64__) || defined(__aarch64__)
	entry->attr.sample_type |= PERF_SAMPLE_REGS_USER;
	entry->attr.sample_regs_user = KSYM_X86_ARG_REGS;
#endif
	return NULL;
}

static struct ksym_error *describe_calls(struct needs *needs, const struct ksym_trace *trace)
{
	const struct ksym_abi *abis[] = { needs->abi, needs->abi->compat, needs->abi->extra };

	for (size_t i = 0; i < ARRAY_SIZE(abis); i++) {
		for (uint32_t number = 0; abis[i] && number < KSYM_ABI_NUMBERS; number++) {
			struct ksym_syscall *call = ksym_syscall_describe(
				abis[i], abis[i]->first_number + number, &needs->arena);

			KSYM_TRY_ALLOC(call && ksym_vec_push(&needs->calls, call));
			call->is_selected = ksym_trace_selects(trace, call->name);
		}
	}
	return NULL;
}

/* A descriptor's path takes all the calls that change descriptors. */
static struct ksym_error *find_needs(struct needs *needs, const struct ksym_trace *trace,
				     bool wants_strings)
{
	bool shows_descriptors = false;
	size_t kept = 0;

	KSYM_TRY(describe_calls(needs, trace));
	ksym_vec_for_each(call, &needs->calls)
		shows_descriptors |= wants_strings && (*call)->is_selected && (*call)->descriptors;
	ksym_vec_for_each(call, &needs->calls) {
		enum ksym_syscall_effect effect = (*call)->effect;

		if ((*call)->is_selected ||
		    (shows_descriptors && effect >= KSYM_EFFECT_FORK &&
		     effect != KSYM_EFFECT_NEW_FD && effect != KSYM_EFFECT_FUTEX))
			needs->calls.at[kept++] = *call;
	}
	needs->calls.len = kept;
	return NULL;
}

/* Applies to the entries and the exits. */
static struct ksym_error *add_filter(struct ksym_events *events, struct ksym_buf *filter)
{
	struct ksym_events calls = *events;
	struct ksym_error *err;

	ksym_buf_string(filter);
	KSYM_TRY_ALLOC(!filter->failed);
	calls.last_parsed = 0;
	calls.list.len = 2;
	err = ksym_events_filter(&calls, filter->data);
	events->arena = calls.arena;
	return err;
}

/* Calls with other numbers than those of the tables can be chosen only by leaving some out. */
static struct ksym_error *filter_calls(struct ksym_events *events, const struct ksym_trace *trace,
				       const struct needs *needs)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf filter = { 0 };

	if (!trace->call_patterns.len || trace->excludes_calls ||
	    needs->calls.len > MAX_FILTERED_NUMBERS)
		return NULL;
	/* The exit of sigreturn has the number -1. */
	ksym_buf_printf(&filter, "id == -1 || id >= %d", KSYM_ABI_NUMBERS);
	ksym_vec_for_each(call, &needs->calls) {
		if ((*call)->number < KSYM_ABI_NUMBERS)
			ksym_buf_printf(&filter, " || id == %" PRId64, (*call)->number);
	}
	return add_filter(events, &filter);
}

/* Each line would cause more. A filter can tell ksym's threads, also later ones, only by name. */
static struct ksym_error *filter_self(struct ksym_events *events)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf filter = { 0 };
	char name[32];

	snprintf(name, sizeof(name), "ksym-%d", (int)getpid());
	prctl(PR_SET_NAME, name);
	ksym_buf_printf(&filter, "comm != \"%s\"", name);
	return add_filter(events, &filter);
}

static struct ksym_error *add_strings(struct record_args *args, const struct needs *needs,
				      const char *name)
{
	struct ksym_string_args calls[KSYM_STRING_CALLS] = { 0 };
	const struct ksym_target_spec *target = &args->recorder.target;
	struct ksym_events *events = &args->events;
	bool has_strings = false, has_exec = false;

	ksym_vec_for_each(each, &needs->calls) {
		const struct ksym_syscall *call = *each;
		bool is_exec = call->effect == KSYM_EFFECT_EXEC;
		uint8_t mask = call->strings | (is_exec ? KSYM_STRINGS_OF_EXEC : 0);

		if (!call->strings || call->number >= KSYM_STRING_CALLS)
			continue;
		if (call->abi == needs->abi->compat && !call->abi->first_number)
			calls[call->number].compat = mask;
		else
			calls[call->number].native = mask;
		has_strings = true;
		has_exec |= is_exec && call->is_selected;
	}
	if (!has_strings)
		return NULL;
	KSYM_TRY(ksym_syscall_strings_new(events, name, calls, &args->recorder.syscall_strings));
	/* -C alone wants no strings from the other CPUs. */
	if (target->cpus && !target->pids && !target->tids && !target->user)
		ksym_vec_last(&events->list)->is_cpu_wide = false;
	if (!has_exec)
		return NULL;
	/* A path that was not in memory at the entry of execve is gone at its exit. */
	KSYM_TRY(ksym_events_parse(events, "sched:sched_process_exec"));
	ksym_vec_last(&events->list)->name = KSYM_EXEC_PATH_EVENT;
	ksym_vec_last(&events->list)->terms.call_graph.mode = KSYM_CALL_GRAPH_NONE;
	return NULL;
}

struct ksym_error *trace_events_complete(struct record_args *args, const struct ksym_trace *trace,
					 bool has_workload, bool wants_strings)
{
	const struct ksym_target_spec *target = &args->recorder.target;
	bool is_partial = target->cpus || target->tids || args->events.list.at[0].filter ||
			  args->recorder.control || args->recorder.toggles_ms.len > 2;
	KSYM_AUTO(free_needs) struct needs needs = { .abi = host_abi() };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *refusal = NULL;

	/* They show when a thread was on a CPU whose calls are not recorded. */
	args->recorder.sampling.switch_events |= target->cpus != NULL;
	if (!target->pids && !target->tids &&
	    (target->all_cpus || target->cpus || target->user || args->cgroups || !has_workload))
		KSYM_TRY(filter_self(&args->events));
	if (!wants_strings && !trace->call_patterns.len)
		return NULL;
	KSYM_TRY(find_needs(&needs, trace, wants_strings));
	KSYM_TRY(filter_calls(&args->events, trace, &needs));
	refusal = wants_strings ? add_strings(args, &needs,
					      is_partial ? KSYM_PARTIAL_STRINGS_EVENT
							 : KSYM_STRINGS_EVENT)
				: NULL;
	if (refusal && !args->symbols.quiet)
		say("paths are shown as addresses: %s", ksym_error_message(refusal));
	return NULL;
}
