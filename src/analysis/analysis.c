// SPDX-License-Identifier: MIT
#include "analysis/analysis.h"

static struct ksym_error *prepare(void *context)
{
	struct ksym_analysis_run *run = context;

	return run->analysis->prepare ? run->analysis->prepare(run) : NULL;
}

static struct ksym_error *take_sample(void *context, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_analysis_run *run = context;

	return run->analysis->sample(run, worker, sample);
}

bool ksym_analysis_wants(const struct ksym_analysis_run *run, const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;

	return ksym_intervals_want(&run->matcher.cpus, (uint32_t)fields->cpu) &&
	       ksym_matcher_wants_task(&run->matcher, fields->pid, fields->tid, sample->comm) &&
	       ksym_matcher_wants_code(&run->matcher, sample->leaf);
}

static void run_free(struct ksym_analysis_run *run)
{
	ksym_stack_counter_free(run->counter);
	ksym_matcher_free(&run->matcher);
}

struct ksym_error *ksym_analysis_collect(const struct ksym_analysis *analysis, void *state,
					 struct ksym_replay *replay,
					 const struct ksym_profile_opts *opts,
					 struct ksym_profile **out)
{
	KSYM_AUTO(run_free) struct ksym_analysis_run run = { state, replay, .analysis = analysis };
	const struct ksym_filter *filter = &opts->filter;
	const struct ksym_visitor visitor = {
		.order = analysis->order,
		.filter = { filter->time, .no_host = filter->no_host,
			    .no_guest = filter->no_guest },
		.max_depth = KSYM_MAX(analysis->max_depth, opts->max_depth),
		.context = &run,
		.sample = take_sample,
		.between = prepare,
		.progress = opts->progress,
	};

	KSYM_TRY(ksym_matcher_init(&run.matcher, filter, (struct ksym_interval){ 0 }));
	KSYM_TRY(ksym_stack_counter_new(replay, opts, &run.counter));
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	if (analysis->finish)
		KSYM_TRY(analysis->finish(&run));
	return ksym_stack_counter_take(run.counter, out);
}
