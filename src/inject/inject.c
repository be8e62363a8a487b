// SPDX-License-Identifier: MIT
#include "inject/inject.h"

#include "inject/aslr.h"
#include "inject/jit.h"
#include "inject/map_ids.h"
#include "inject/samples.h"
#include "inject/sched_stat.h"
#include "inject/usage.h"
#include "perfdata/compose.h"

struct injection {
	const struct ksym_inject_options *options;
	struct ksym_perf_reader *reader; /* owned by `usage.replay` */
	struct ksym_usage usage;
	struct ksym_jit jit;
	struct ksym_map_ids map_ids;
	struct ksym_sample_editor samples;
	struct ksym_aslr aslr;
	struct ksym_edits edits;
};

static void free_injection(struct injection *injection)
{
	ksym_edits_free(&injection->edits);
	ksym_aslr_free(&injection->aslr);
	ksym_sample_editor_free(&injection->samples);
	ksym_map_free(&injection->map_ids.by_path);
	ksym_jit_free(&injection->jit);
	ksym_usage_free(&injection->usage);
}

static struct ksym_error *scan_record(void *context, const struct ksym_perf_record *record,
				      struct ksym_bytes aux KSYM_UNUSED)
{
	struct injection *injection = context;

	if (record->type == KSYM_PERF_RECORD_AUXTRACE)
		injection->usage.hits_all = true;
	return injection->options->jit ? ksym_jit_scan(&injection->jit, record) : NULL;
}

static struct ksym_error *plan_rewrites(struct injection *injection)
{
	const struct ksym_inject_options *options = injection->options;
	struct ksym_edits *edits = &injection->edits;

	if (options->map_build_ids)
		KSYM_TRY(ksym_inject_map_ids(&injection->map_ids, injection->usage.replay, edits));
	injection->samples = (struct ksym_sample_editor){ injection->usage.replay, options->aslr };
	if (options->convert_callchains || options->aslr)
		KSYM_TRY(ksym_inject_callchains(&injection->samples, options->progress, edits));
	return options->aslr ? ksym_inject_aslr(&injection->aslr, injection->reader,
						options->symbol_opts->log, edits)
			     : NULL;
}

static struct ksym_error *plan(struct injection *injection)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(injection->reader);
	const struct ksym_inject_options *options = injection->options;
	bool lists = options->build_ids || options->all_build_ids;

	/* Branches, like hardware traces, lead into code where no sample lies. */
	injection->usage.hits_all = ksym_perf_any_event_has(header, PERF_SAMPLE_BRANCH_STACK);
	/* This pass also completes the header, which a pipe may send in parts. */
	KSYM_TRY(ksym_each_record(injection->reader, scan_record, injection));
	KSYM_TRY(ksym_perf_compose_copy(&injection->edits.header, header));

	if (lists || options->snapshot)
		KSYM_TRY(ksym_usage_find(&injection->usage, options->progress));
	if (options->snapshot)
		KSYM_TRY(ksym_inject_snapshot(&injection->usage, &injection->edits));
	if (lists)
		KSYM_TRY(ksym_inject_build_ids(&injection->usage, options->all_build_ids,
					       &injection->edits));
	if (options->sched_stat)
		KSYM_TRY(ksym_inject_sched_stat(injection->usage.replay, injection->reader,
						&injection->edits));
	KSYM_TRY(plan_rewrites(injection));
	return options->jit ? ksym_jit_merge(&injection->jit, &injection->edits) : NULL;
}

/* Readers reject files that are newer than a recording, whose age they take from its mtime. */
static struct ksym_error *copy_mtime(const struct ksym_outfile *output, int64_t recorded_at)
{
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = recorded_at } };

	if (output->temporary && recorded_at && futimens(output->fd, times))
		return ksym_error_os(errno, "%s: cannot set its time", output->path);
	return NULL;
}

struct ksym_error *ksym_inject(struct ksym_perf_reader *reader,
			       const struct ksym_inject_options *options,
			       const struct ksym_outfile *output)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);
	KSYM_AUTO(free_injection)
	struct injection injection = { options, reader, .jit = { header, options->symbol_opts } };

	ksym_perf_reader_keep_aux(reader);
	KSYM_TRY(ksym_replay_new(reader, options->symbol_opts, options->jobs,
				 &injection.usage.replay));
	if (ksym_perf_reader_kcore_dir(reader) && !options->snapshot)
		ksym_warn(options->symbol_opts->log,
			  "%s is not copied; --snapshot would keep its symbols",
			  ksym_perf_reader_kcore_dir(reader));

	KSYM_TRY(plan(&injection));
	KSYM_TRY(ksym_edits_apply(&injection.edits, reader, output));
	return copy_mtime(output, header->recorded_at);
}
