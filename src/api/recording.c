// SPDX-License-Identifier: MIT
#include "api/resolver.h"
#include "api/result.h"

enum {
	GUESTS_IN_MESSAGE = 8
};

struct ksym_recording {
	struct ksym_settings settings;
	struct ksym_replay *replay;
	bool is_pipe;
	bool abandoned; /* a pipe was not read to its end, so its kernels lack evidence */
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
	KSYM_TRY(ksym_settings_init(&recording->settings, options));
	symbol_opts = &recording->settings.symbol_opts;

	KSYM_TRY(ksym_perf_reader_open(path, symbol_opts->force, symbol_opts->log, &reader));
	recording->is_pipe = !ksym_perf_reader_can_rewind(reader);
	/* One job: a library should not start threads behind its caller's back. */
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
	ksym_settings_free(&recording->settings);
	free(recording);
}

const char *ksym_recording_warning(const struct ksym_recording *recording, size_t index)
{
	return ksym_settings_warning(&recording->settings, index);
}

static struct ksym_error *pass_sample(void *context KSYM_UNUSED,
				      struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_sample *sample KSYM_UNUSED)
{
	return NULL;
}

const struct ksym_visitor ksym_idle_visitor = { .order = KSYM_ORDER_ANY, .sample = pass_sample };

static bool has_guest(const struct ksym_replay *replay, int32_t vmm_pid)
{
	size_t count;
	const int32_t *guests = ksym_replay_guests(replay, &count);

	for (size_t i = 0; i < count; i++) {
		if (guests[i] == vmm_pid)
			return true;
	}
	return false;
}

static struct ksym_error *no_such_guest(const struct ksym_replay *replay, int32_t vmm_pid)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf others = { 0 };
	size_t count;
	const int32_t *guests = ksym_replay_guests(replay, &count);

	for (size_t i = 0; i < count && i < GUESTS_IN_MESSAGE; i++)
		ksym_buf_printf(&others, "%s%d", i ? ", " : "; it has ", guests[i]);
	return ksym_error_coded(ENOENT, "%s: has no guest with VMM pid %d%s%s",
				ksym_replay_path(replay), vmm_pid, ksym_buf_string(&others),
				count > GUESTS_IN_MESSAGE ? " and more" : "");
}

struct ksym_error *ksym_recorded_kernel(struct ksym_replay *replay, int32_t vmm_pid,
					struct ksym_kernel **out)
{
	/* A guest may show in nothing but its samples. */
	if (vmm_pid != KSYM_HOST && !has_guest(replay, vmm_pid)) {
		KSYM_TRY(ksym_replay_run(replay, &ksym_idle_visitor));
		if (!has_guest(replay, vmm_pid))
			return no_such_guest(replay, vmm_pid);
	}
	return ksym_replay_kernel(replay, vmm_pid, out);
}

struct ksym_error *ksym_recording_resolver(struct ksym_recording *recording, int32_t vmm_pid,
					   uint64_t time_ns, struct ksym_resolver **out)
{
	struct ksym_resolver *resolver;
	struct ksym_kernel *kernel;
	struct ksym_error *err;

	if (recording->abandoned)
		return ksym_error_new("%s: was not read to its end",
				      ksym_replay_path(recording->replay));
	err = ksym_recorded_kernel(recording->replay, vmm_pid, &kernel);
	recording->abandoned = err && recording->is_pipe && ksym_error_code(err) != ENOENT;
	KSYM_TRY(err);

	resolver = malloc(sizeof(*resolver));
	KSYM_TRY_ALLOC(resolver);

	*resolver =
		(struct ksym_resolver){ kernel, time_ns, &recording->settings, .is_view = true };
	*out = resolver;
	return NULL;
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
	added->result = ksym_result_make(frame->address, frame->location, &frame->answer);
	walk->pointers.at[walk->frames.len++] = added;
}

static struct ksym_error *collect_frames(struct sample_walk *walk, const struct ksym_sample *sample)
{
	size_t most = (size_t)sample->depth + 1;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&walk->frames, most) &&
		       ksym_vec_reserve(&walk->pointers, most));
	walk->frames.len = 0;

	/* A chain repeats the sampled instruction, but not after skid, or if it is user-only. */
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
