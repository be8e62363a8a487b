// SPDX-License-Identifier: MIT
#include "replay/sample_context.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct facts {
	uint64_t event_and_mode, comm, pid, tid, cpu;
	uint64_t kernel_epoch;
	uint64_t layout, before_exec, loading, incomplete;
};

static void ends_by(struct ksym_sample_context *sample_context, uint64_t sort_time)
{
	sample_context->before = KSYM_MIN(sample_context->before, sort_time);
}

static struct ksym_error *add_kernel(struct ksym_replay *replay,
				     struct ksym_sample_context *sample_context,
				     struct facts *facts)
{
	struct ksym_machine *host;

	KSYM_TRY(ksym_machines_get(&replay->machines, KSYM_HOST, &host));
	facts->kernel_epoch = ksym_kernel_epoch(host->kernel, sample_context->after);
	ends_by(sample_context, ksym_kernel_next_epoch(host->kernel, sample_context->after));
	return NULL;
}

static void add_process(const struct ksym_replay *replay, int32_t pid,
			struct ksym_sample_context *sample_context, struct facts *facts)
{
	struct ksym_process_view view = ksym_tasks_view(&replay->tasks, pid, sample_context->after);
	uint64_t first_loss = replay->sideband.first_loss;

	facts->layout = (uintptr_t)view.layout;
	facts->before_exec = (uintptr_t)view.before_exec;
	facts->loading = view.loading;
	facts->incomplete = view.incomplete || sample_context->after >= first_loss;
	ends_by(sample_context, ksym_tasks_next_view(&replay->tasks, pid, sample_context->after));
	if (sample_context->after < first_loss)
		ends_by(sample_context, first_loss);
}

/* Guests and stacks that are unwound or rebuilt from branches have no fingerprint. */
static bool is_plain(const struct ksym_pass *pass, const struct ksym_perf_sample *fields)
{
	enum ksym_mode mode = ksym_mode_of(fields->misc);
	uint64_t more = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_BRANCH_STACK;

	return (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_USER) &&
	       !pass->replay->header->machines_by_id.index.count &&
	       !(pass->visitor->max_depth && (fields->event->attr.sample_type & more));
}

struct ksym_error *ksym_sample_context_find(const struct ksym_pass *pass,
					    struct ksym_pass_worker *worker,
					    struct ksym_sample *sample, uint64_t sort_time,
					    struct ksym_sample_context *sample_context)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	bool in_kernel = ksym_mode_of(fields->misc) == KSYM_MODE_KERNEL;
	unsigned int details = pass->visitor->counts_by;
	struct ksym_replay *replay = pass->replay;
	struct facts facts = { .event_and_mode = sample_context->event_and_mode };
	XXH128_hash_t print;

	sample_context->after = sort_time;
	sample_context->before = ksym_tasks_next_comm(&replay->tasks, fields->tid, sort_time);
	KSYM_TRY(ksym_locator_comm(&worker->locator, fields->tid, sort_time, &sample->comm));
	sample_context->is_plain =
		is_plain(pass, fields) &&
		ksym_visit_wants_place(&pass->matcher, fields->misc, fields->cpu) &&
		ksym_matcher_wants_task(&pass->matcher, fields->pid, fields->tid, sample->comm);
	if (!sample_context->is_plain)
		return NULL;

	facts.comm = details & KSYM_BY_COMM ? (uintptr_t)sample->comm : 0;
	facts.pid = details & KSYM_BY_PID ? (uint32_t)fields->pid : 0;
	facts.tid = details & KSYM_BY_TID ? (uint32_t)fields->tid : 0;
	facts.cpu = details & KSYM_BY_CPU ? (uint32_t)fields->cpu : 0;
	if (in_kernel)
		KSYM_TRY(add_kernel(replay, sample_context, &facts));
	if (!in_kernel || pass->visitor->max_depth)
		add_process(replay, fields->pid, sample_context, &facts);

	print = XXH3_128bits(&facts, sizeof(facts));
	sample_context->print[0] = print.low64;
	sample_context->print[1] = print.high64;
	return NULL;
}

bool ksym_sample_context_covers_chain(const struct ksym_perf_sample *fields)
{
	bool in_kernel = ksym_mode_of(fields->misc) == KSYM_MODE_KERNEL;

	for (uint32_t i = 0; i < fields->callchain.count; i++) {
		uint64_t word = ksym_perf_word(&fields->callchain, i);

		if (word >= PERF_CONTEXT_MAX && word != PERF_CONTEXT_USER &&
		    (word != PERF_CONTEXT_KERNEL || !in_kernel))
			return false;
	}
	return true;
}
