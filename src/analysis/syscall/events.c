// SPDX-License-Identifier: MIT
#include "analysis/syscall/events.h"

#include <fnmatch.h>

const struct ksym_analysis_tracepoint ksym_trace_tracepoints[] = {
	[KSYM_TRACED_ENTRY] = { "raw_syscalls", "sys_enter", { "id", "args" } },
	[KSYM_TRACED_EXIT] = { "raw_syscalls", "sys_exit", { "id", "ret" } },
	[KSYM_TRACED_EXEC_PATH] = { "sched", "sched_process_exec", { "filename" } },
	/* The probe that perf's manual suggests for paths. */
	[KSYM_TRACED_GETNAME] = { "probe", "vfs_getname", { "pathname" } },
	{ 0 },
};

static bool any_matches(const char *const *patterns, size_t count, const char *name)
{
	while (count && fnmatch(patterns[count - 1], name, 0))
		count--;
	return count;
}

bool ksym_trace_selects(const struct ksym_trace *trace, const char *call)
{
	return !trace->no_calls && (!trace->call_patterns.len ||
				    any_matches(trace->call_patterns.at, trace->call_patterns.len,
						call) != trace->excludes_calls);
}

static bool is_listed(const struct ksym_trace *trace, const struct ksym_perf_event *event)
{
	if (event->attr.type == PERF_TYPE_SOFTWARE)
		return event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
		       event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN;
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return false;
	return trace->is_live || (!trace->call_patterns.len && !trace->event_patterns.len) ||
	       any_matches(trace->event_patterns.at, trace->event_patterns.len, event->name);
}

static enum ksym_traced_kind kind_of(const struct ksym_analysis_run *run,
				     const struct ksym_perf_event *event)
{
	const struct ksym_analysis_format *format = &run->formats.at[event->index];
	const struct ksym_trace *trace = run->state;

	if (event == trace->entry_event || event == trace->exit_event)
		return format->kind;
	if (format->tracepoint && (format->kind == KSYM_TRACED_GETNAME ||
				   (format->kind == KSYM_TRACED_EXEC_PATH &&
				    ksym_streq(event->name, KSYM_EXEC_PATH_EVENT))))
		return format->kind;
	if (ksym_starts_with(event->name, KSYM_STRINGS_EVENT))
		return KSYM_TRACED_STRING;
	return is_listed(trace, event) ? KSYM_TRACED_LISTED : KSYM_TRACED_IGNORED;
}

static struct ksym_error *find_calls(struct ksym_analysis_run *run)
{
	const char *machine = ksym_replay_header(run->replay)->machine;
	const char *path = ksym_replay_path(run->replay);
	struct ksym_trace *trace = run->state;
	const struct ksym_trace_field *args;

	trace->entry_event = ksym_analysis_event(run, KSYM_TRACED_ENTRY);
	trace->exit_event = ksym_analysis_event(run, KSYM_TRACED_EXIT);
	if (!trace->entry_event || !trace->exit_event)
		return ksym_error_new(
			"%s: needs the events raw_syscalls:sys_enter and raw_syscalls:sys_exit; 'ksym trace record' records them",
			path);
	args = run->formats.at[trace->entry_event->index].fields[1];
	if (args->size != 4 * KSYM_SYSCALL_ARGS && args->size != 8 * KSYM_SYSCALL_ARGS)
		return ksym_error_new("%s: raw_syscalls:sys_enter does not have six arguments",
				      path);
	trace->abi = ksym_abi_of_kernel(machine, args->size == 8 * KSYM_SYSCALL_ARGS);
	trace->is_x86_64 = ksym_streq(trace->abi->name, "x86-64");
	trace->is_big_endian = args->swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	trace->misses_calls |= !trace->entry_event->attr.inherit;
	if (!trace->abi->family)
		ksym_warn(ksym_replay_symbol_opts(run->replay)->log,
			  "%s: the system calls of the architecture '%s' are shown by number", path,
			  machine ?: "unknown");
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i].event = i % 2 ? trace->exit_event : trace->entry_event;
	return NULL;
}

struct ksym_error *ksym_trace_find_events(struct ksym_analysis_run *run)
{
	const struct ksym_perf_header *header = ksym_replay_header(run->replay);
	struct ksym_trace *trace = run->state;

	if (!trace->abi && !trace->no_calls)
		KSYM_TRY(find_calls(run));
	trace->misses_calls |= run->partial_event != NULL;
	run->ignores_kernel =
		!trace->kinds.len &&
		!ksym_perf_any_event_has(header, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
	while (trace->kinds.len < header->events.len) {
		enum ksym_traced_kind kind = kind_of(run, header->events.at[trace->kinds.len]);

		run->ignores_kernel &= kind != KSYM_TRACED_LISTED;
		trace->misses_calls |= ksym_streq(header->events.at[trace->kinds.len]->name,
						  KSYM_PARTIAL_STRINGS_EVENT);
		trace->has_strings |= kind == KSYM_TRACED_STRING || kind == KSYM_TRACED_GETNAME;
		KSYM_TRY_ALLOC(ksym_vec_push(&trace->kinds, (uint8_t)kind));
	}
	ksym_vec_for_each(pattern, &trace->event_patterns) {
		bool found = trace->is_live;

		ksym_vec_for_each(event, &header->events)
			found |= !fnmatch(*pattern, (*event)->name, 0);
		if (!found)
			return ksym_error_new(
				"%s: has no event %s; 'ksym trace record -e %s' records it",
				ksym_replay_path(run->replay), *pattern, *pattern);
	}
	return NULL;
}
