// SPDX-License-Identifier: MIT
/* Whole recordings: each form, written and read back; then cut, damaged and past the limits. */
#include <fcntl.h>
#include <pthread.h>
#include <zstd.h>

#include "base/file.h"
#include "output/describe.h"
#include "perfdata/reader.h"
#include "support/check.h"
#include "support/recording.h"

#define AUTO_RECORDING KSYM_AUTO(recording_free) struct recording
#define AUTO_READER KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader
#define AUTO_BLOB KSYM_AUTO(ksym_blob_free) struct ksym_blob
#define AUTO_LOG KSYM_AUTO(ksym_log_free) struct ksym_log

enum {
	SAMPLE_SIZE = 56,
	MANY = 50000, /* more than two chunks */
	FORMS = (RECORDING_PIPE | RECORDING_ZSTD) + 1,
};

struct seen {
	size_t samples, records, chunks;
	uint64_t digest; /* of the chunks, each on its own */
};

static void add_samples(struct recording *recording, size_t count)
{
	for (size_t i = 0; i < count; i++)
		recording_add_sample(
			recording, (struct ksym_perf_sample){ recording->header.events.at[i % 2],
							      .ip = ksym_hash_u64(i), .time = i });
}

static struct recording make(bool swap, size_t samples)
{
	struct recording made = { .header.swap = swap };
	struct perf_event_attr attr = { .sample_type = USUAL_FIELDS, .precise_ip = 2, .mmap2 = 1 };

	recording_add_event(&made, "first", attr);
	recording_add_event(&made, "second", attr);
	made.header.events.at[0]->group_name = "pair";
	made.header.events.at[1]->leader = 0;
	assert_ok(ksym_perf_compose_string(&made.header, KSYM_PERF_FEATURE_OSRELEASE, "9.9.9"));
	assert_ok(ksym_perf_compose_build_id(
		&made.header, &(struct ksym_perf_build_id){ "/bin/x", { 2, { 1, 2 } }, -1, 2 }));
	add_samples(&made, samples);
	return made;
}

/* Each stream's samples must be those of add_samples(). */
static struct seen read_all(struct ksym_perf_reader *reader)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);
	struct seen seen = { 0 };

	for (size_t stream = 0, next = 0; stream < ksym_perf_reader_streams(reader);) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;
		struct ksym_perf_sample sample;

		assert_ok(ksym_perf_reader_next(reader, stream, &chunk));
		if (!chunk.size) {
			stream++;
			next = 0;
			continue;
		}
		seen.chunks++;
		seen.digest = ksym_hash_bytes(chunk.data, chunk.size, seen.digest);
		for (size_t at = 0; at < chunk.size; at += record.size, seen.records++) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			if (record.type != PERF_RECORD_SAMPLE)
				continue;
			assert_true(ksym_perf_sample_decode(header, &record, &sample));
			assert_int_equal(sample.ip, ksym_hash_u64(next));
			assert_int_equal(sample.event->index, next++ % 2);
			seen.samples++;
		}
	}
	return seen;
}

static void check_header(const struct ksym_perf_header *header)
{
	assert_int_equal(header->events.len, 2);
	assert_string_equal(header->events.at[1]->name, "second");
	assert_int_equal(header->events.at[1]->attr.precise_ip, 2);
	assert_int_equal(header->events.at[1]->leader, 0);
	assert_string_equal(header->events.at[0]->group_name, "pair");
	assert_string_equal(header->release, "9.9.9");
	assert_int_equal(header->build_ids.len, 1);
	assert_string_equal(ksym_build_id_format(&header->build_ids.at[0]->id).hex, "0102");
}

static struct ksym_blob stored(const struct recording *recording, unsigned int form)
{
	struct ksym_blob blob;

	assert_ok(
		ksym_file_load(recording_save(recording, "whole", form), KSYM_FILE_STRING, &blob));
	return blob;
}

static struct ksym_error *open_bytes(const void *bytes, size_t size, struct ksym_log *log,
				     struct ksym_perf_reader **out)
{
	return ksym_perf_reader_open(scratch_file("part", bytes, size), false, log, out);
}

static void assert_one_note(struct ksym_log *log, const char *text)
{
	assert_int_equal(log->list.len, 1);
	assert_non_null(strstr(log->list.at[0].text, text));
}

TEST(every_form_reads_back_twice_alike)
{
	for (unsigned int variant = 0; variant < 2 * FORMS; variant++) {
		AUTO_RECORDING made = make(variant / FORMS, MANY);
		AUTO_LOG log = KSYM_LOG_INIT;
		AUTO_READER *reader = NULL;
		struct seen first, second;
		uint64_t done, total;

		assert_ok(ksym_perf_reader_open(recording_save(&made, "a", variant % FORMS), false,
						&log, &reader));
		check_header(ksym_perf_reader_header(reader));
		first = read_all(reader);
		ksym_perf_reader_progress(reader, ksym_perf_reader_streams(reader) - 1, &done,
					  &total);
		assert_ok(ksym_perf_reader_rewind(reader));
		second = read_all(reader);

		assert_int_equal(first.samples, MANY);
		assert_true(first.chunks > 2 && done == total && total);
		assert_memory_equal(&first, &second, sizeof(first));
		check_header(ksym_perf_reader_header(reader));
		assert_int_equal(log.list.len, 0);
	}
}

struct feeder {
	struct ksym_blob bytes;
	int fds[2];
};

static void *feed(void *context)
{
	struct feeder *feeder = context;

	for (size_t at = 0, step; at < feeder->bytes.size; at += step) {
		step = KSYM_MIN(feeder->bytes.size - at, at % 997 + 1);
		ksym_error_free(
			ksym_write_all(feeder->fds[1], "pipe", feeder->bytes.data + at, step));
	}
	close(feeder->fds[1]);
	return NULL;
}

TEST(every_form_comes_through_a_pipe_in_scraps)
{
	for (unsigned int form = 0; form < FORMS; form++) {
		AUTO_RECORDING made = make(false, 5000);
		struct feeder feeder = { stored(&made, form) };
		AUTO_READER *reader = NULL;
		pthread_t thread;

		assert_int_equal(pipe(feeder.fds), 0);
		assert_int_equal(pthread_create(&thread, NULL, feed, &feeder), 0);
		assert_ok(ksym_perf_reader_open_fd(feeder.fds[0], "pipe", NULL, &reader));
		check_header(ksym_perf_reader_header(reader));
		assert_int_equal(ksym_perf_reader_can_rewind(reader), !(form & RECORDING_PIPE));
		assert_int_equal(read_all(reader).samples, 5000);
		pthread_join(thread, NULL);
		ksym_blob_free(&feeder.bytes);
	}
}

TEST(a_killed_recorder_leaves_its_samples_and_its_header)
{
	for (unsigned int form = 0; form <= RECORDING_ZSTD; form += RECORDING_ZSTD) {
		AUTO_RECORDING made = make(false, 100);
		AUTO_LOG log = KSYM_LOG_INIT;
		AUTO_READER *reader = NULL;

		assert_ok(ksym_perf_reader_open(recording_save(&made, "a", form | RECORDING_KILLED),
						false, &log, &reader));
		check_header(ksym_perf_reader_header(reader));
		assert_int_equal(read_all(reader).samples, 100);
		assert_one_note(&log, "recorder was killed");
	}
}

TEST(a_cut_at_any_byte_leaves_every_whole_sample)
{
	for (unsigned int variant = 0; variant < 4; variant++) {
		AUTO_RECORDING made = make(variant / 2, 12);
		AUTO_BLOB whole = stored(&made, variant % 2);
		size_t start = (uint8_t *)memmem(whole.data, whole.size, made.records.data,
						 made.records.len) -
			       whole.data;

		for (size_t size = 0; size < whole.size; size++) {
			size_t room = size > start ? size - start : 0;
			AUTO_LOG log = KSYM_LOG_INIT;
			AUTO_READER *reader = NULL;
			struct ksym_error *err = open_bytes(whole.data, size, &log, &reader);

			if (err) {
				assert_true(size < start);
				assert_fails_with(err, "/part: ");
				continue;
			}
			assert_int_equal(read_all(reader).samples,
					 KSYM_MIN(room / SAMPLE_SIZE, (size_t)12));
			/* Nothing shows that a pipe was cut between two records. */
			if (variant % 2 != RECORDING_PIPE || room % SAMPLE_SIZE)
				assert_one_note(&log, "cut short");
		}
	}
}

TEST(a_cut_in_compressed_data_leaves_the_blocks_before_it)
{
	AUTO_RECORDING made = make(false, 10000);
	AUTO_BLOB whole = stored(&made, RECORDING_ZSTD | RECORDING_PIPE);
	size_t before = 0;
	uint64_t seed = 1;

	for (size_t size = 2000; size < whole.size; size += 1 + random_below(&seed, 4000)) {
		AUTO_READER *reader = NULL;
		size_t samples;

		assert_ok(open_bytes(whole.data, size, NULL, &reader));
		samples = read_all(reader).samples;
		assert_true(samples >= before && samples + 1200 >= 10000 * size / whole.size);
		before = samples;
	}
}

/* As perf 6.14 and later write them, here so small that every record spans several. */
static void pack_in_scraps(const struct ksym_buf *plain, struct ksym_buf *out)
{
	static char packed[1 << 16];
	size_t size = ZSTD_compress(packed, sizeof(packed), plain->data, plain->len, 1);

	for (size_t at = 0, step; at < size; at += step) {
		size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_COMPRESSED2, 0, false);

		step = KSYM_MIN(size - at, (size_t)13);
		ksym_put_u64(out, step, false);
		ksym_buf_put(out, packed + at, step);
		ksym_perf_record_end(out, start, false);
	}
}

TEST(a_folder_has_a_stream_for_each_file)
{
	AUTO_RECORDING first = make(false, 3), second = make(false, 200);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = { 0 };
	AUTO_LOG log = KSYM_LOG_INIT;
	AUTO_READER *reader = NULL;

	pack_in_scraps(&second.records, &packed);
	recording_save(&first, "folder/data", RECORDING_FILE);
	scratch_file("folder/data.0", packed.data, packed.len);
	scratch_file("folder/data.1", "", 0);
	scratch_file("folder/data.3", packed.data, packed.len);
	scratch_file("folder/data.old", "x", 1);
	scratch_file("folder/kcore_dir/kallsyms", "", 0);

	assert_ok(ksym_perf_reader_open(scratch_path("folder"), false, &log, &reader));
	assert_int_equal(ksym_perf_reader_streams(reader), 4);
	assert_int_equal(read_all(reader).samples, 403);
	assert_string_equal(ksym_perf_reader_kcore_dir(reader), scratch_path("folder/kcore_dir"));
	assert_one_note(&log, "data.N files are missing");
}

TEST(trailing_data_and_unknown_records_are_stepped_over)
{
	AUTO_RECORDING made = make(false, 0);
	AUTO_READER *reader = NULL, *copier = NULL;
	size_t start = ksym_perf_record_begin(&made.records, KSYM_PERF_RECORD_AUXTRACE, 0, false);
	struct ksym_perf_chunk chunk = { 0 };
	const char *path;

	ksym_put_u64(&made.records, 3 << 20, false);
	ksym_perf_record_end(&made.records, start, false);
	ksym_buf_fill(&made.records, PERF_RECORD_SAMPLE, 3 << 20);
	ksym_perf_marker_encode(1000, false, &made.records);
	add_samples(&made, 5);
	assert_ok(ksym_perf_compose_string(&made.header, 200, "from the future"));
	path = recording_save(&made, "a", RECORDING_FILE);

	assert_ok(ksym_perf_reader_open(path, false, NULL, &reader));
	assert_int_equal(read_all(reader).samples, 5);
	assert_true(ksym_perf_has_feature(ksym_perf_reader_header(reader), 200));

	assert_ok(ksym_perf_reader_open(path, false, NULL, &copier));
	ksym_perf_reader_keep_aux(copier);
	do {
		ksym_perf_chunk_release(&chunk);
		assert_ok(ksym_perf_reader_next(copier, 0, &chunk));
	} while (chunk.size && !chunk.aux_size);
	assert_int_equal(chunk.aux_size, 3 << 20);
	assert_int_equal(chunk.data[chunk.size + chunk.aux_size - 1], PERF_RECORD_SAMPLE);
	ksym_perf_chunk_release(&chunk);
}

TEST(a_record_of_no_size_ends_the_stream)
{
	AUTO_RECORDING made = make(false, 4);
	AUTO_LOG log = KSYM_LOG_INIT;
	AUTO_READER *reader = NULL;

	ksym_buf_fill(&made.records, 0, 4096);
	assert_ok(ksym_perf_reader_open(recording_save(&made, "a", RECORDING_FILE), false, &log,
					&reader));
	assert_int_equal(read_all(reader).samples, 4);
	assert_ok(ksym_perf_reader_rewind(reader));
	assert_int_equal(read_all(reader).samples, 4);
	assert_one_note(&log, "damaged at byte");
}

TEST(a_pipe_carries_more_ids_than_fit_a_record)
{
	AUTO_RECORDING made = make(false, 2);
	AUTO_READER *reader = NULL;

	for (uint64_t id = 1000; id < 21000; id++)
		assert_ok(ksym_perf_header_add_ids(&made.header, made.header.events.at[1],
						   (struct ksym_bytes){ (uint8_t *)&id, 8 }));
	assert_ok(ksym_perf_reader_open(recording_save(&made, "a", RECORDING_PIPE), false, NULL,
					&reader));
	check_header(ksym_perf_reader_header(reader));
	assert_int_equal(ksym_perf_reader_header(reader)->events.at[1]->ids.len, 20001);
}

TEST(a_32_bit_big_endian_machine_has_its_feature_bits_in_other_places)
{
	AUTO_RECORDING made = make(!KSYM_HOST_BIG_ENDIAN, 1);
	AUTO_BLOB whole = stored(&made, RECORDING_FILE);
	AUTO_READER *reader = NULL;

	memcpy(whole.data + 72, whole.data + 76, 4);
	memset(whole.data + 76, 0, 4);
	assert_ok(open_bytes(whole.data, whole.size, NULL, &reader));
	check_header(ksym_perf_reader_header(reader));
}

TEST(what_is_no_recording_is_called_by_its_name)
{
	struct ksym_perf_reader *reader;

	assert_fails_with(ksym_perf_reader_open(scratch_path("none"), false, NULL, &reader),
			  "none: No such file");
	assert_fails_with(open_bytes("", 0, NULL, &reader), "part: is empty");
	assert_fails_with(open_bytes("root:x:0:0:root:/root\n", 22, NULL, &reader),
			  "not a perf.data");
	assert_fails_with(open_bytes("\x1f\x8b\x08\0\0\0\0\0\0\0\0\0\0\0\0", 16, NULL, &reader),
			  "unpack it");
	scratch_file("hollow/other", "", 0);
	assert_fails_with(ksym_perf_reader_open(scratch_path("hollow"), false, NULL, &reader),
			  "no recording");
	assert_int_equal(mkfifo(scratch_path("hollow/data"), 0600), 0);
	assert_fails_with(ksym_perf_reader_open(scratch_path("hollow"), false, NULL, &reader),
			  "not a regular file");
}

TEST(a_file_of_another_user_needs_force)
{
	AUTO_RECORDING made = make(false, 1);
	const char *path = recording_save(&made, "theirs", RECORDING_FILE);
	AUTO_READER *reader = NULL;

	if (chown(path, geteuid() + 1, -1))
		skip();
	assert_fails_with(ksym_perf_reader_open(path, false, NULL, &reader),
			  "neither you nor root");
	assert_ok(ksym_perf_reader_open(path, true, NULL, &reader));
}

/* Reads all that there is to read, the way that -D and --header do. */
static struct ksym_error *describe_all(const void *bytes, size_t size, bool with_records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_perf_header *header;
	AUTO_READER *reader = NULL;

	KSYM_TRY(open_bytes(bytes, size, NULL, &reader));
	header = ksym_perf_reader_header(reader);
	ksym_perf_describe_header(header, true, &text);
	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, 0, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; with_records && at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			assert_in_range(record.size, 8, chunk.size - at);
			ksym_perf_describe_record(header, &record, at, &text);
		}
	}
}

TEST(damage_gives_whole_records_or_an_error_that_names_the_file)
{
	uint64_t seed = 2;

	for (unsigned int variant = 0; variant < 2 * FORMS; variant++) {
		AUTO_RECORDING made = make(variant / FORMS, 4);
		AUTO_BLOB whole = stored(&made, variant % FORMS);

		for (size_t at = 0; at < whole.size; at++) {
			uint8_t kept = whole.data[at];
			struct ksym_error *err;

			whole.data[at] = random_below(&seed, 2) ? 0xff : random_below(&seed, 90);
			err = describe_all(whole.data, whole.size, true);
			if (err)
				assert_fails_with(err, "/part: ");
			whole.data[at] = kept;
		}
	}
}

TEST(too_many_events_are_refused)
{
	AUTO_RECORDING made = make(false, 0);
	AUTO_BLOB whole = { 0 };

	for (size_t i = 0; i < KSYM_PERF_MAX_EVENTS; i++) {
		size_t start =
			ksym_perf_record_begin(&made.records, KSYM_PERF_RECORD_ATTR, 0, false);

		ksym_buf_fill(&made.records, 0, PERF_ATTR_SIZE_VER0);
		ksym_perf_record_end(&made.records, start, false);
	}
	whole = stored(&made, RECORDING_PIPE);
	assert_fails_with(describe_all(whole.data, whole.size, false),
			  "more events than the limit");
}

/* One frame of blocks that each repeat a byte 131,072 times. */
TEST(a_compression_bomb_is_refused)
{
	AUTO_RECORDING made = make(false, 0);
	size_t start = ksym_perf_record_begin(&made.records, KSYM_PERF_RECORD_COMPRESSED, 0, false);
	AUTO_BLOB whole = { 0 };

	ksym_buf_put(&made.records, "\x28\xb5\x2f\xfd\x00\x38", 6);
	for (size_t i = 0; i < 2000; i++)
		ksym_buf_put(&made.records, "\x02\x00\x10\x30", 4);
	ksym_perf_record_end(&made.records, start, false);
	whole = stored(&made, RECORDING_FILE);
	assert_fails_with(describe_all(whole.data, whole.size, false),
			  "unpacks to more than the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_reads_back_twice_alike),
		cmocka_unit_test(every_form_comes_through_a_pipe_in_scraps),
		cmocka_unit_test(a_killed_recorder_leaves_its_samples_and_its_header),
		cmocka_unit_test(a_cut_at_any_byte_leaves_every_whole_sample),
		cmocka_unit_test(a_cut_in_compressed_data_leaves_the_blocks_before_it),
		cmocka_unit_test(a_folder_has_a_stream_for_each_file),
		cmocka_unit_test(trailing_data_and_unknown_records_are_stepped_over),
		cmocka_unit_test(a_record_of_no_size_ends_the_stream),
		cmocka_unit_test(a_pipe_carries_more_ids_than_fit_a_record),
		cmocka_unit_test(a_32_bit_big_endian_machine_has_its_feature_bits_in_other_places),
		cmocka_unit_test(what_is_no_recording_is_called_by_its_name),
		cmocka_unit_test(a_file_of_another_user_needs_force),
		cmocka_unit_test(damage_gives_whole_records_or_an_error_that_names_the_file),
		cmocka_unit_test(too_many_events_are_refused),
		cmocka_unit_test(a_compression_bomb_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
