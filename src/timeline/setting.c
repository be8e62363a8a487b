// SPDX-License-Identifier: MIT
#include "timeline/setting.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct facts {
	uint64_t event_and_mode, comm, pid, tid, cpu;
	uint64_t kernel_epoch;
	uint64_t layout, before_exec, loading, incomplete;
};

static void ends_by(struct ksym_setting *setting, uint64_t moment)
{
	setting->before = KSYM_MIN(setting->before, moment);
}

static struct ksym_error *add_kernel(struct ksym_timeline *timeline, struct ksym_setting *setting,
				     struct facts *facts)
{
	struct ksym_machine *host;

	KSYM_TRY(ksym_machines_get(&timeline->machines, KSYM_HOST, &host));
	facts->kernel_epoch = ksym_kernel_epoch(host->kernel, setting->after);
	ends_by(setting, ksym_kernel_next_epoch(host->kernel, setting->after));
	return NULL;
}

static void add_process(const struct ksym_timeline *timeline, int32_t pid,
			struct ksym_setting *setting, struct facts *facts)
{
	struct ksym_process_view view = ksym_tasks_view(&timeline->tasks, pid, setting->after);
	uint64_t first_loss = timeline->sideband.first_loss;

	facts->layout = (uintptr_t)view.layout;
	facts->before_exec = (uintptr_t)view.before_exec;
	facts->loading = view.loading;
	facts->incomplete = view.incomplete || setting->after >= first_loss;
	ends_by(setting, ksym_tasks_next_view(&timeline->tasks, pid, setting->after));
	if (setting->after < first_loss)
		ends_by(setting, first_loss);
}

/* Guests and stacks that are unwound or rebuilt from branches have no fingerprint. */
static bool is_plain(const struct ksym_replay *replay, const struct ksym_perf_sample *fields)
{
	enum ksym_mode mode = ksym_mode_of(fields->misc);
	uint64_t more = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_BRANCH_STACK;

	return (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_USER) &&
	       !replay->timeline->header->machines_by_id.index.count &&
	       !(replay->visitor->max_depth && (fields->event->attr.sample_type & more));
}

struct ksym_error *ksym_setting_find(const struct ksym_replay *replay,
				     struct ksym_replay_worker *worker, struct ksym_sample *sample,
				     uint64_t moment, struct ksym_setting *setting)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	bool in_kernel = ksym_mode_of(fields->misc) == KSYM_MODE_KERNEL;
	unsigned int details = replay->visitor->counts_by;
	struct ksym_timeline *timeline = replay->timeline;
	struct facts facts = { .event_and_mode = setting->event_and_mode };
	XXH128_hash_t print;

	setting->after = moment;
	setting->before = ksym_tasks_next_comm(&timeline->tasks, fields->tid, moment);
	KSYM_TRY(ksym_locator_comm(&worker->locator, fields->tid, moment, &sample->comm));
	setting->is_plain =
		is_plain(replay, fields) &&
		ksym_visit_wants_place(&replay->matcher, fields->misc, fields->cpu) &&
		ksym_matcher_wants_task(&replay->matcher, fields->pid, fields->tid, sample->comm);
	if (!setting->is_plain)
		return NULL;

	facts.comm = details & KSYM_BY_COMM ? (uintptr_t)sample->comm : 0;
	facts.pid = details & KSYM_BY_PID ? (uint32_t)fields->pid : 0;
	facts.tid = details & KSYM_BY_TID ? (uint32_t)fields->tid : 0;
	facts.cpu = details & KSYM_BY_CPU ? (uint32_t)fields->cpu : 0;
	if (in_kernel)
		KSYM_TRY(add_kernel(timeline, setting, &facts));
	if (!in_kernel || replay->visitor->max_depth)
		add_process(timeline, fields->pid, setting, &facts);

	print = XXH3_128bits(&facts, sizeof(facts));
	setting->print[0] = print.low64;
	setting->print[1] = print.high64;
	return NULL;
}

bool ksym_setting_covers_chain(const struct ksym_perf_sample *fields)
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
