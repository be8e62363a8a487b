// SPDX-License-Identifier: MIT
/* The recordings of ksym.h: opening one, and visiting its samples. */
#include "api/resolver.h"
#include "api/result.h"
#include "api/settings.h"

struct ksym_recording {
	struct ksym_settings *settings;
	struct ksym_replay *replay;
	bool is_pipe;
	bool abandoned; /* a pipe was not read to its end, so its kernels may lack records */
};

KSYM_DEFINE_CLEANUP(struct ksym_recording, ksym_recording_close);

struct ksym_error *ksym_recording_open(const char *path, const struct ksym_options *options,
				       struct ksym_recording **out)
{
	KSYM_AUTO(ksym_recording_closep) struct ksym_recording *recording = NULL;
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_perf_reader *reader;
	struct ksym_kernel *host;

	recording = calloc(1, sizeof(*recording));
	KSYM_TRY_ALLOC(recording);
	KSYM_TRY(ksym_settings_new(options, &recording->settings));
	symbol_opts = &recording->settings->symbol_opts;

	KSYM_TRY(ksym_perf_reader_advise(
		ksym_perf_reader_open(path, symbol_opts->force, symbol_opts->log, &reader),
		ksym_option_names(symbol_opts)->force));
	recording->is_pipe = !ksym_perf_reader_can_rewind(reader);
	/* One job, so that the library starts no thread. */
	KSYM_TRY(ksym_replay_new(reader, symbol_opts, 1, &recording->replay));

	/* The first pass over a file cannot be resumed, so it runs before there is a handle. */
	if (!recording->is_pipe)
		KSYM_TRY(ksym_replay_kernel(recording->replay, KSYM_HOST, &host));
	*out = KSYM_TAKE(recording);
	return NULL;
}

void ksym_recording_close(struct ksym_recording *recording)
{
	if (!recording)
		return;
	ksym_replay_freep(&recording->replay);
	ksym_settings_freep(&recording->settings);
	free(recording);
}

const char *ksym_recording_warning(const struct ksym_recording *recording, size_t index)
{
	return ksym_nth_warning(&recording->settings->log, index);
}

struct ksym_error *ksym_recording_resolver(struct ksym_recording *recording, int32_t vmm_pid,
					   uint64_t time_ns, struct ksym_resolver **out)
{
	struct ksym_error *err;

	if (recording->abandoned)
		return ksym_error_new("%s: was not read to its end",
				      ksym_replay_path(recording->replay));
	err = ksym_resolver_for_recording(recording->replay, vmm_pid, time_ns, out);
	recording->abandoned = err && recording->is_pipe && ksym_error_code(err) != ENOENT;
	return err;
}

struct sample_walk {
	ksym_named_sample_fn *visit;
	void *context;
	bool stopped;
	KSYM_VEC(struct ksym_stack_frame) frames;
	/* The caller gets pointers, so that a frame may grow in later releases. */
	KSYM_VEC(const struct ksym_stack_frame *) pointers;
};

static void add_frame(struct sample_walk *walk, const struct ksym_frame *frame)
{
	struct ksym_stack_frame *added = &walk->frames.at[walk->frames.len];

	added->mode = frame->mode;
	added->result =
		ksym_result_make(frame->address, ksym_frame_line_location(frame), &frame->answer);
	walk->pointers.at[walk->frames.len++] = added;
}

static struct ksym_error *collect_frames(struct sample_walk *walk, const struct ksym_sample *sample)
{
	size_t most = (size_t)sample->depth + 1;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&walk->frames, most) &&
		       ksym_vec_reserve(&walk->pointers, most));
	walk->frames.len = 0;

	/* A call chain starts with the sampled instruction, unless it leaves that side out. */
	add_frame(walk, sample->leaf);
	for (uint32_t i = 0; i < sample->depth; i++) {
		if (i || sample->frames[i] != sample->leaf)
			add_frame(walk, sample->frames[i]);
	}
	return NULL;
}

static struct ksym_error *visit_sample(void *context, struct ksym_worker *worker KSYM_UNUSED,
				       const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct sample_walk *walk = context;
	struct ksym_named_sample named;

	KSYM_TRY(collect_frames(walk, sample));
	named = (struct ksym_named_sample){
		.time_ns = fields->time,
		.period = fields->period,
		.ip = fields->ip,
		.event = fields->event->name,
		.comm = sample->comm,
		.frames = walk->pointers.at,
		.depth = (uint32_t)walk->frames.len,
		.pid = fields->pid,
		.tid = fields->tid,
		.cpu = fields->cpu,
	};

	walk->stopped = !walk->visit(walk->context, &named);
	return walk->stopped ? ksym_error_coded(ECANCELED, "stopped by the caller") : NULL;
}

struct ksym_error *ksym_recording_each_sample(struct ksym_recording *recording,
					      ksym_named_sample_fn *visit, void *context)
{
	struct sample_walk walk = { visit, context };
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_SERIAL,
		.max_depth = KSYM_WHOLE_CHAIN,
		.context = &walk,
		.sample = visit_sample,
	};
	struct ksym_error *err = ksym_replay_run(recording->replay, &visitor);

	recording->abandoned |= err && recording->is_pipe;
	ksym_vec_free(&walk.frames);
	ksym_vec_free(&walk.pointers);
	if (walk.stopped)
		ksym_error_free(KSYM_TAKE(err));
	return err;
}
