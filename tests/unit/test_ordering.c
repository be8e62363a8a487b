// SPDX-License-Identifier: MIT
/* The parts that put records and text in order, each against a plain model. */
#include <fcntl.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "base/pipeline.h"
#include "replay/queue.h"
#include "replay/reorder_buffer.h"
#include "support/check.h"
#include "support/recording.h"

TEST(ties_agree_with_an_array)
{
	struct ksym_tiebreak ties = { 0 };
	uint64_t seed = 1, first[200] = { 0 };
	struct ksym_tie_cursor cursor = { .at = 12345 };

	for (int i = 0; i < 20000; i++) {
		struct ksym_stamp stamp = { random_below(&seed, ARRAY_SIZE(first)),
					    1 + random_below(&seed, 1000) };

		assert_int_equal(ksym_tiebreak_sample_is_first(&ties, stamp, &cursor),
				 first[stamp.time] > stamp.position);
		assert_int_equal(ksym_tie_cursor_is_clear(&cursor, stamp.time),
				 stamp.time && !first[stamp.time]);
		for (size_t time = 0; time < ARRAY_SIZE(first); time++)
			assert_false(ksym_tie_cursor_is_clear(&cursor, time) &&
				     (!time || first[time]));
		assert_false(ksym_tie_cursor_is_clear(&cursor, UINT64_MAX));
		if (i % 500 == 499) {
			ksym_tiebreak_forget_before(&ties, stamp.time);
			memset(first, 0, stamp.time * sizeof(*first));
		} else if (i % 5 == 0) {
			assert_true(ksym_tiebreak_add(&ties, stamp));
			first[stamp.time] = first[stamp.time] ?: stamp.position;
		}
	}
	ksym_vec_free(&ties);
}

TEST(pending_copies_stay_whole_and_their_memory_bounded)
{
	KSYM_AUTO(ksym_pending_free) struct ksym_pending pending = { 0 };
	uint8_t bytes[200];

	for (uint64_t time = 1; time <= 100000; time++) {
		struct ksym_perf_record record = { bytes, .size = 1 + time % sizeof(bytes) };

		memset(bytes, (uint8_t)time, record.size);
		assert_ok(ksym_pending_add(&pending, &record, 3 * time, time));
		if (time % 100)
			continue;
		assert_ok(ksym_pending_drop(&pending, pending.queue.items.len - 10));
		assert_true(pending.copies.total < 1 << 20);
		ksym_vec_for_each(item, &pending.queue.items) {
			assert_int_equal(ksym_pending_position(item), 3 * item->time);
			memset(bytes, (uint8_t)item->time, sizeof(bytes));
			assert_memory_equal(item->record, bytes, 1 + item->time % sizeof(bytes));
		}
	}
}

struct relay {
	size_t emitted, bad_piece, bad_emit;
};

static struct ksym_error *take_next(void *context, const char *text, size_t size)
{
	struct relay *relay = context;

	if (size != sizeof(size_t) || memcmp(text, &relay->emitted, size) != 0)
		return ksym_error_new("out of order");
	return relay->emitted++ == relay->bad_emit ? ksym_error_new("bad emit") : NULL;
}

static struct ksym_error *hand_in(void *context, unsigned int worker KSYM_UNUSED, size_t number,
				  struct ksym_buf *out)
{
	struct relay *relay = context;

	if (number % 7 == 0)
		sched_yield();
	ksym_buf_put(out, &number, sizeof(number));
	return number == relay->bad_piece ? ksym_error_new("bad piece") : NULL;
}

static struct ksym_error *run_relay(struct relay *relay, unsigned int jobs)
{
	return ksym_parallel_emit(jobs, 3000, hand_in, relay,
				  &(struct ksym_text_sink){ take_next, relay });
}

TEST(text_is_emitted_in_order_and_never_past_an_error)
{
	for (unsigned int jobs = 1; jobs <= 9; jobs += 2) {
		struct relay whole = { .bad_piece = SIZE_MAX, .bad_emit = SIZE_MAX };
		struct relay unmade = { .bad_piece = 1000, .bad_emit = SIZE_MAX };
		struct relay unwritten = { .bad_piece = SIZE_MAX, .bad_emit = 1000 };

		assert_ok(run_relay(&whole, jobs));
		assert_int_equal(whole.emitted, 3000);
		assert_fails_with(run_relay(&unmade, jobs), "bad piece");
		assert_int_equal(unmade.emitted, 1000);
		assert_fails_with(run_relay(&unwritten, jobs), "bad emit");
		assert_int_equal(unwritten.emitted, 1001);
	}
}

enum {
	TASKS = 3000,
	AHEAD = 3,
};

struct handover {
	size_t slots[AHEAD], ran, used;
	size_t bad_task, last_use;
	pthread_t owner;
};

static struct ksym_error *fill_slot(void *context, size_t number)
{
	struct handover *handover = context;

	if (number != handover->ran++)
		return ksym_error_new("out of order");
	handover->slots[number % AHEAD] = number;
	return number == handover->bad_task ? ksym_error_new("bad task") : NULL;
}

static struct ksym_error *use_slots(void *context, struct ksym_pipeline *pipeline)
{
	struct handover *handover = context;

	assert_true(pthread_equal(pthread_self(), handover->owner));
	for (size_t number = 0; number < TASKS; number++) {
		ksym_pipeline_allow(pipeline, number + AHEAD);
		KSYM_TRY(ksym_pipeline_wait(pipeline, number + 1));
		assert_int_equal(handover->slots[number % AHEAD], number);
		if (handover->used++ == handover->last_use)
			return ksym_error_new("bad use");
	}
	return NULL;
}

TEST(a_pipeline_runs_its_tasks_in_order_and_none_after_an_error)
{
	for (unsigned int jobs = 1; jobs <= 3; jobs++) {
		struct handover whole = { .bad_task = SIZE_MAX, SIZE_MAX, pthread_self() };
		struct handover unmade = { .bad_task = 1000, SIZE_MAX, pthread_self() };
		struct handover unused = { .bad_task = 1001, 1000, pthread_self() };

		assert_ok(ksym_pipeline_run(jobs, use_slots, fill_slot, &whole));
		assert_int_equal(whole.used, TASKS);
		assert_in_range(whole.ran, TASKS, TASKS + AHEAD - 1);
		assert_fails_with(ksym_pipeline_run(jobs, use_slots, fill_slot, &unmade),
				  "bad task");
		assert_true(unmade.used == 1000 && unmade.ran == 1001);
		assert_fails_with(ksym_pipeline_run(jobs, use_slots, fill_slot, &unused),
				  "bad use");
	}
}

static int compare_numbers(const void *a, const void *b, const void *context KSYM_UNUSED)
{
	return KSYM_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Leaves the two lowest bits to the comparison. */
static struct ksym_sort_prefix upper_bits(const void *item, const void *context KSYM_UNUSED)
{
	uint32_t number = *(const uint32_t *)item;

	return (struct ksym_sort_prefix){ number >> 6, (number >> 2) % 16 };
}

TEST(a_parallel_sort_is_stable_at_every_size)
{
	static const size_t counts[] = { 0, 1, 2, 3, 4095, 4096, 4097, 20000 };
	static uint32_t numbers[20000], *items[20000];

	for (size_t round = 0; round < 4 * ARRAY_SIZE(counts); round++) {
		const struct ksym_sort_order order = { compare_numbers,
						       round & 1 ? upper_bits : NULL };
		size_t count = counts[round / 4];

		for (size_t i = 0; i < count; i++) {
			numbers[i] = ksym_hash_u64(i + 1) % (round & 2 ? 3 : 5000);
			items[i] = &numbers[i];
		}
		assert_ok(ksym_parallel_sort(3, items, count, &order));
		for (size_t i = 1; i < count; i++)
			assert_true(*items[i - 1] < *items[i] ||
				    (*items[i - 1] == *items[i] && items[i - 1] < items[i]));
	}
}

enum {
	SAMPLES = 100,
	CHAIN_WORDS = 505,
	SAMPLE_SIZE = 8 * (CHAIN_WORDS + 8),
};

struct meddling {
	const char *path;
	size_t sample;
	struct perf_event_header header;
};

static struct ksym_error *overwrite_header(void *context)
{
	const struct meddling *meddling = context;
	KSYM_AUTO(ksym_closep) int fd = open(meddling->path, O_RDWR | O_CLOEXEC);
	uint64_t data[2]; /* its offset and size */

	assert_int_equal(pread(fd, data, sizeof(data), 40), sizeof(data));
	assert_int_equal(
		pwrite(fd, &meddling->header, sizeof(meddling->header),
		       (off_t)(data[0] + data[1] - (SAMPLES - meddling->sample) * SAMPLE_SIZE)),
		sizeof(meddling->header));
	return NULL;
}

static struct ksym_error *ignore(void *context KSYM_UNUSED, struct ksym_worker *worker KSYM_UNUSED,
				 const struct ksym_sample *sample KSYM_UNUSED)
{
	return NULL;
}

/* The samples are large, and an event copies stacks, so the first walk marks them. */
static struct ksym_error *replay_changed(size_t sample, struct perf_event_header header)
{
	static const uint64_t chain[CHAIN_WORDS];
	KSYM_AUTO(recording_free) struct recording made = { 0 };
	const struct ksym_symbol_opts symbol_opts = { 0 };
	KSYM_AUTO(ksym_replay_freep) struct ksym_replay *replay = NULL;
	struct meddling meddling = { NULL, sample, header };
	const struct ksym_visitor visitor = { KSYM_ORDER_SERIAL, .context = &meddling,
					      .sample = ignore, .between = overwrite_header };
	struct ksym_perf_reader *reader;

	recording_add_event(
		&made, "chains",
		(struct perf_event_attr){ .sample_type = USUAL_FIELDS | PERF_SAMPLE_CALLCHAIN });
	recording_add_event(
		&made, "stacks",
		(struct perf_event_attr){ .sample_type = USUAL_FIELDS | PERF_SAMPLE_STACK_USER });
	for (uint64_t time = 1; time <= SAMPLES; time++)
		recording_add_sample(
			&made, (struct ksym_perf_sample){
				       .time = time,
				       .callchain = { (const uint8_t *)chain, CHAIN_WORDS } });
	meddling.path = recording_save(&made, "made", RECORDING_FILE);
	assert_ok(ksym_perf_reader_open(meddling.path, false, NULL, &reader));
	assert_ok(ksym_replay_new(reader, &symbol_opts, 1, &replay));
	return ksym_replay_run(replay, &visitor);
}

TEST(a_marked_sample_that_changes_between_the_walks_is_noticed)
{
	const struct perf_event_header same = { PERF_RECORD_SAMPLE, 0, SAMPLE_SIZE };
	const struct perf_event_header empty = { PERF_RECORD_SAMPLE, 0, 0 };
	const struct perf_event_header longer = { PERF_RECORD_SAMPLE, 0, 60000 };
	const struct perf_event_header other = { PERF_RECORD_COMM, 0, SAMPLE_SIZE };

	assert_ok(replay_changed(5, same));
	assert_fails_with(replay_changed(5, empty), "changed");
	assert_fails_with(replay_changed(5, other), "changed");
	assert_fails_with(replay_changed(SAMPLES - 2, longer), "changed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ties_agree_with_an_array),
		cmocka_unit_test(pending_copies_stay_whole_and_their_memory_bounded),
		cmocka_unit_test(text_is_emitted_in_order_and_never_past_an_error),
		cmocka_unit_test(a_pipeline_runs_its_tasks_in_order_and_none_after_an_error),
		cmocka_unit_test(a_parallel_sort_is_stable_at_every_size),
		cmocka_unit_test(a_marked_sample_that_changes_between_the_walks_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
