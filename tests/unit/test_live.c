// SPDX-License-Identifier: MIT
/* An endless pipe through a live profile. LIVE_UPDATES=1800 makes it an hour's worth. */
#include <malloc.h>

#include "analysis/live.h"
#include "base/file.h"
#include "base/thread.h"
#include "support/check.h"
#include "support/recording.h"

enum {
	SAMPLES_PER_UPDATE = 16000, /* two seconds of two CPUs */
	SAMPLES_PER_ROUND = 800,
	SAMPLES_PER_PROCESS = 40,
	USUAL_UPDATES = 80,
	CODE = 0x400000,
	PERIOD = 1000,
};

struct run {
	int ends[2];
	uint64_t updates, samples;
	struct ksym_live live;
	uint64_t counted, updates_done;
	size_t peaks[4]; /* of the heap, in each quarter of the run */
};

/* A process with a name of its own. Every fourth sample misses its code; callers are garbage. */
static void add_process(struct recording *recording, uint64_t *seed, int32_t pid, uint64_t *time)
{
	struct ksym_perf_sideband task = { .pid = pid, .tid = pid, .time = ++*time }, map = task;
	char name[16];

	snprintf(name, sizeof(name), "job%d", pid);
	task.type = PERF_RECORD_COMM;
	task.comm.name = name;
	recording_add_sideband(recording, task);
	map.type = PERF_RECORD_MMAP;
	map.misc = PERF_RECORD_MISC_USER;
	map.mmap = (__typeof__(map.mmap)){ .start = CODE, .size = 0x1000, .path = "/gone/job" };
	recording_add_sideband(recording, map);

	for (int i = 0; i < SAMPLES_PER_PROCESS; i++) {
		uint64_t ip =
			i % 4 ? CODE + random_below(seed, 64) : 1 + random_below(seed, CODE - 1);
		struct ksym_perf_sample sample = {
			.misc = PERF_RECORD_MISC_USER,
			.pid = pid,
			.tid = pid,
			.ip = ip,
			.time = *time += 125000,
			.period = PERIOD,
			.callchain =
				WORDS(PERF_CONTEXT_USER, ip, random_below(seed, UINT64_MAX >> 1),
				      random_below(seed, UINT64_MAX >> 1)),
		};

		recording_add_sample(recording, sample);
	}
	task = (struct ksym_perf_sideband){ PERF_RECORD_EXIT, .pid = pid, .tid = pid,
					    .time = ++*time };
	recording_add_sideband(recording, task);
}

static void *feed(void *context)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .sample_type = USUAL_FIELDS | PERF_SAMPLE_CALLCHAIN };
	struct recording recording = { 0 };
	struct run *run = context;
	uint64_t seed = 1, time = 1;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob start = { 0 };

	recording_add_event(&recording, "cpu-clock", attr);
	assert_ok(ksym_file_load(recording_save(&recording, "start", RECORDING_PIPE), 0, &start));
	assert_ok(ksym_write_all(run->ends[1], "pipe", start.data, start.size));

	for (uint64_t done = 0; done < run->samples; done += SAMPLES_PER_PROCESS) {
		add_process(&recording, &seed, (int32_t)(2 + done / SAMPLES_PER_PROCESS), &time);
		if ((done + SAMPLES_PER_PROCESS) % SAMPLES_PER_ROUND)
			continue;
		recording_end_round(&recording);
		assert_ok(ksym_write_all(run->ends[1], "pipe", recording.records.data,
					 recording.records.len));
		recording.records.len = 0;
	}
	close(run->ends[1]);
	recording_free(&recording);
	return NULL;
}

static struct ksym_error *count(void *context, struct ksym_worker *worker,
				const struct ksym_sample *sample)
{
	struct run *run = context;

	run->counted++;
	return ksym_stack_counter_add(run->live.counter, worker, sample, NULL);
}

static struct ksym_error *update_if_due(void *context)
{
	struct run *run = context;
	struct mallinfo2 heap;
	size_t *peak;

	if (run->counted < (run->updates_done + 1) * SAMPLES_PER_UPDATE)
		return NULL;
	heap = mallinfo2();
	peak = &run->peaks[run->updates_done++ * 4 / run->updates];
	*peak = KSYM_MAX(*peak, heap.uordblks + heap.hblkhd);
	return ksym_live_update(&run->live, KSYM_LIVE_DECAY);
}

static void check_counts(const struct run *run, struct ksym_replay *replay)
{
	const struct ksym_profile *profile = run->live.profile;
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };
	uint64_t unmapped = 0;

	assert_int_equal(ksym_replay_totals(replay).samples, run->samples);
	assert_ok(ksym_replay_miss_stats(replay, &miss_stats));
	assert_int_equal(miss_stats.len, 2);
	assert_int_equal(miss_stats.at[1].reason, KSYM_REASON_UNMAPPED);
	assert_int_equal(miss_stats.at[1].samples, run->samples / 4);

	/* Seven eighths of the past add up to eight updates, though every stack has one sample. */
	assert_in_range(profile->totals.at[0].samples, SAMPLES_PER_UPDATE * 79 / 10,
			SAMPLES_PER_UPDATE * 81 / 10);
	assert_int_equal(profile->totals.at[0].period, profile->totals.at[0].samples * PERIOD);
	ksym_vec_for_each(stack, &profile->stacks) {
		assert_int_equal(strtol((*stack)->comm + strlen("job"), NULL, 10), (*stack)->pid);
		assert_ptr_equal(ksym_replay_frame(replay, (*stack)->leaf->id), (*stack)->leaf);
		assert_ptr_equal((*stack)->frames[0], (*stack)->leaf);
		unmapped += (*stack)->leaf->answer.reason == KSYM_REASON_UNMAPPED;
	}
	assert_in_range(unmapped * 100 / profile->stacks.len, 24, 25);
}

TEST(memory_stays_flat_and_counts_stay_true)
{
	const char *updates = getenv("LIVE_UPDATES");
	struct run run = { .updates = updates ? strtoull(updates, NULL, 10) : USUAL_UPDATES };
	const struct ksym_profile_opts opts = { .details = KSYM_BY_COMM | KSYM_BY_PID,
						.max_depth = KSYM_WHOLE_CHAIN };
	const struct ksym_visitor visitor = { .max_depth = KSYM_WHOLE_CHAIN,
					      .context = &run,
					      .sample = count,
					      .between = update_if_due };
	const struct ksym_symbol_opts symbol_opts = { 0 };
	struct ksym_replay *replay;
	struct ksym_perf_reader *reader;
	struct ksym_thread feeder;
	uint64_t samples;

	run.samples = run.updates * SAMPLES_PER_UPDATE;
	assert_int_equal(pipe(run.ends), 0);
	assert_ok(ksym_thread_start(&feeder, feed, &run));
	assert_ok(ksym_perf_reader_open_fd(run.ends[0], "pipe", NULL, &reader));
	assert_ok(ksym_replay_new(reader, &symbol_opts, 1, &replay));
	assert_ok(ksym_live_init(&run.live, replay, &opts));
	assert_ok(ksym_replay_run(replay, &visitor));
	ksym_thread_join(&feeder);

	print_message("heap peaks by quarter: %zu, %zu, %zu and %zu MiB\n", run.peaks[0] >> 20,
		      run.peaks[1] >> 20, run.peaks[2] >> 20, run.peaks[3] >> 20);
	assert_true(run.peaks[3] <= run.peaks[1] + run.peaks[1] / 4);
	check_counts(&run, replay);

	samples = run.live.profile->totals.at[0].samples;
	assert_ok(ksym_live_update(&run.live, KSYM_LIVE_HOLD));
	assert_int_equal(run.live.profile->totals.at[0].samples, samples);
	assert_ok(ksym_live_update(&run.live, KSYM_LIVE_ZERO));
	assert_int_equal(run.live.profile->stacks.len, 0);
	ksym_live_free(&run.live);
	ksym_replay_free(replay);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_stays_flat_and_counts_stay_true),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
