// SPDX-License-Identifier: MIT
/* The first walk guesses where chunks start. Right or wrong, it must see what a plain walk sees. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "perfdata/prescan.h"
#include "perfdata/sample_inline.h"
#include "support/check.h"
#include "support/recording.h"

enum {
	SAMPLES = 1500,
	CHAIN_WORDS = 505, /* so that a sample takes 4,104 bytes, and the file six chunks */
	SAMPLE_SIZE = 8 * (CHAIN_WORDS + 8),
	STACK_SIZE = 12 << 10, /* so that the file takes five wide chunks */
};

struct seen {
	uint64_t chunks, samples, times, others;
};

static bool refuse_maps;

/* The linker sends the library's calls here. */
void *__real_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset);

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (refuse_maps)
		return MAP_FAILED;
	return __real_mmap64(address, size, protection, flags, fd, offset);
}

static bool wants_all(const struct ksym_perf_event *event KSYM_UNUSED)
{
	return true;
}

static bool wants_none(const struct ksym_perf_event *event KSYM_UNUSED)
{
	return false;
}

/* With `decoy`, each word of each chain is a record header that leads to another one. */
static const char *make(bool decoy, unsigned int form)
{
	KSYM_AUTO(recording_free) struct recording made = { 0 };
	const struct perf_event_header fake = { PERF_RECORD_SAMPLE, 0, SAMPLE_SIZE };
	uint64_t chain[CHAIN_WORDS] = { 0 };

	recording_add_event(
		&made, "a:tracepoint",
		(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
					  .sample_type = USUAL_FIELDS | PERF_SAMPLE_CALLCHAIN });
	for (size_t i = 0; decoy && i < CHAIN_WORDS; i++)
		memcpy(&chain[i], &fake, sizeof(fake));
	for (uint64_t time = 1; time <= SAMPLES; time++) {
		recording_add_sample(
			&made, (struct ksym_perf_sample){
				       .time = time,
				       .callchain = { (const uint8_t *)chain, CHAIN_WORDS } });
		if (time % 400 == 0)
			recording_end_round(&made);
	}
	return recording_save(&made, "made", form);
}

/* Samples that may copy the stack, whether they do or not, are mapped in wider windows. */
static const char *make_with_stacks(uint64_t samples, uint32_t stack_size)
{
	KSYM_AUTO(recording_free) struct recording made = { 0 };
	static const uint8_t stack[STACK_SIZE];

	recording_add_event(
		&made, "cpu-clock",
		(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					  .sample_type = USUAL_FIELDS | PERF_SAMPLE_STACK_USER });
	for (uint64_t time = 1; time <= samples; time++)
		recording_add_sample(
			&made, (struct ksym_perf_sample){ .time = time,
							  .user_stack = { stack, stack_size } });
	return recording_save(&made, "made", RECORDING_FILE);
}

static void zero_at(const char *path, off_t offset)
{
	KSYM_AUTO(ksym_closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
	static const char zeros[2 * STACK_SIZE];

	assert_int_equal(pwrite(fd, zeros, sizeof(zeros), offset), sizeof(zeros));
}

static void note_other(struct seen *seen, const struct ksym_perf_record *record, size_t place)
{
	seen->others = ksym_hash_bytes(record->data, record->size, seen->others + place);
}

static struct seen walk(struct ksym_perf_reader *reader)
{
	for (struct seen seen = { 0 };;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		uint64_t earliest = UINT64_MAX, latest = 0;
		struct ksym_perf_record record;

		assert_ok(ksym_perf_reader_next(reader, 0, &chunk));
		if (!chunk.size)
			return seen;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, false);
			if (record.type != PERF_RECORD_SAMPLE) {
				note_other(&seen, &record, at);
				continue;
			}
			ksym_perf_sample_peek(ksym_perf_reader_header(reader), &record, &latest);
			earliest = KSYM_MIN(earliest, latest);
			seen.samples++;
		}
		seen.chunks = ksym_hash_mix(seen.chunks, chunk.size);
		seen.times = ksym_hash_mix(seen.times + earliest, latest);
	}
}

static struct seen prescan(struct ksym_perf_prescanner *prescanner)
{
	for (struct seen seen = { 0 };;) {
		const struct ksym_perf_chunk_summary *summary;
		const uint8_t *kept;

		assert_ok(ksym_perf_prescan(prescanner, &summary));
		if (!summary->size)
			return seen;
		kept = (const uint8_t *)summary->kept.data;
		ksym_vec_for_each(place, &summary->places) {
			struct ksym_perf_record record = ksym_perf_record_at(kept, false);

			note_other(&seen, &record, *place);
			kept += record.size;
		}
		seen.samples += summary->samples;
		seen.chunks = ksym_hash_mix(seen.chunks, summary->size);
		seen.times = ksym_hash_mix(seen.times + summary->earliest, summary->latest);
	}
}

/* Gives the number of chunks whose start was guessed right. */
static size_t compare(const char *path, unsigned int jobs)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *plain = NULL;
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	KSYM_AUTO(ksym_perf_prescanner_free) struct ksym_perf_prescanner prescanner = { 0 };
	struct seen wanted, prescanned, again;

	assert_ok(ksym_perf_reader_open(path, false, NULL, &plain));
	assert_ok(ksym_perf_reader_open(path, false, NULL, &reader));
	prescanner = (struct ksym_perf_prescanner){ reader, 0, jobs, wants_none };
	wanted = walk(plain);
	prescanned = prescan(&prescanner);
	assert_ok(ksym_perf_reader_rewind(reader));
	again = walk(reader);

	assert_true(wanted.samples > SAMPLES / 2);
	assert_memory_equal(&prescanned, &wanted, sizeof(wanted));
	assert_memory_equal(&again, &wanted, sizeof(wanted));
	return prescanner.chunks_guessed;
}

TEST(every_chunk_after_the_first_is_guessed)
{
	assert_int_equal(compare(make(false, RECORDING_FILE), 1), 5);
	assert_int_equal(compare(make(false, RECORDING_FILE), 7), 5);
}

TEST(data_that_looks_like_records_misleads_nothing)
{
	assert_in_range(compare(make(true, RECORDING_FILE), 7), 1, 4);
}

TEST(other_forms_are_walked_in_turn)
{
	assert_int_equal(compare(make(false, RECORDING_PIPE), 3), 0);
	assert_int_equal(compare(make(false, RECORDING_ZSTD), 3), 0);
}

TEST(nothing_after_a_damaged_record_is_guessed)
{
	const char *path = make(false, RECORDING_FILE);

	zero_at(path, 7 << 19);
	assert_int_equal(compare(path, 7), 2);
}

TEST(stack_copies_are_guessed_up_to_a_cut_or_damage)
{
	const char *path = make_with_stacks(SAMPLES, STACK_SIZE);

	assert_int_equal(compare(path, 1), 4);
	assert_int_equal(compare(path, 7), 4);
	assert_int_equal(truncate(path, (16 << 20) + 100), 0);
	assert_int_equal(compare(path, 7), 2);
	zero_at(path, 11 << 20);
	assert_int_equal(compare(path, 7), 1);
}

TEST(stack_copies_are_read_once_they_cannot_be_mapped)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	KSYM_AUTO(ksym_perf_prescanner_free) struct ksym_perf_prescanner prescanner = { 0 };
	const struct ksym_perf_chunk_summary *summary;
	size_t marks = 0;

	assert_ok(
		ksym_perf_reader_open(make_with_stacks(SAMPLES, STACK_SIZE), false, NULL, &reader));
	prescanner = (struct ksym_perf_prescanner){ reader, 0, 1, wants_none };
	do {
		assert_ok(ksym_perf_prescan(&prescanner, &summary));
		refuse_maps = prescanner.chunks_guessed > 0;
		ksym_vec_for_each(mark, &summary->marks)
			assert_int_equal(mark->time, ++marks);
	} while (summary->size);
	refuse_maps = false;
	assert_int_equal(marks, SAMPLES);
	assert_int_equal(prescanner.chunks_guessed, 4);
}

TEST(small_samples_get_few_marks)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	KSYM_AUTO(ksym_perf_prescanner_free) struct ksym_perf_prescanner prescanner = { 0 };
	const struct ksym_perf_chunk_summary *summary;

	assert_ok(ksym_perf_reader_open(make_with_stacks(30000, 0), false, NULL, &reader));
	prescanner = (struct ksym_perf_prescanner){ reader, 0, 1, wants_none };
	assert_ok(ksym_perf_prescan(&prescanner, &summary));
	assert_int_equal(summary->samples, 30000);
	assert_true(summary->marks.len <= (4 << 20) / KSYM_PERF_LARGE_RECORD);
}

TEST(what_could_not_be_mapped_is_read_again_whole)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	struct seen first, second;

	assert_ok(ksym_perf_reader_open(make(false, RECORDING_FILE), false, NULL, &reader));
	refuse_maps = true;
	first = walk(reader);
	refuse_maps = false;
	assert_ok(ksym_perf_reader_rewind(reader));
	second = walk(reader);

	assert_int_equal(first.samples, SAMPLES);
	assert_memory_equal(&first, &second, sizeof(first));
}

TEST(nothing_is_guessed_in_a_file_that_cannot_be_mapped)
{
	refuse_maps = true;
	assert_int_equal(compare(make(false, RECORDING_FILE), 3), 0);
	refuse_maps = false;
}

TEST(guesses_wait_while_much_is_kept)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	KSYM_AUTO(ksym_perf_prescanner_free) struct ksym_perf_prescanner prescanner = { 0 };
	const struct ksym_perf_chunk_summary *summary;
	size_t samples = 0;

	assert_ok(ksym_perf_reader_open(make(false, RECORDING_FILE), false, NULL, &reader));
	prescanner = (struct ksym_perf_prescanner){ reader, 0, 1, wants_all };
	do {
		assert_ok(ksym_perf_prescan(&prescanner, &summary));
		assert_true(prescanner.kept_bytes < (1 << 20) + SAMPLE_SIZE * 2);
		samples += summary->samples;
	} while (summary->size);
	assert_int_equal(samples, SAMPLES);
	assert_int_equal(prescanner.chunks_guessed, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_chunk_after_the_first_is_guessed),
		cmocka_unit_test(data_that_looks_like_records_misleads_nothing),
		cmocka_unit_test(other_forms_are_walked_in_turn),
		cmocka_unit_test(nothing_after_a_damaged_record_is_guessed),
		cmocka_unit_test(stack_copies_are_guessed_up_to_a_cut_or_damage),
		cmocka_unit_test(stack_copies_are_read_once_they_cannot_be_mapped),
		cmocka_unit_test(small_samples_get_few_marks),
		cmocka_unit_test(what_could_not_be_mapped_is_read_again_whole),
		cmocka_unit_test(nothing_is_guessed_in_a_file_that_cannot_be_mapped),
		cmocka_unit_test(guesses_wait_while_much_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
