// SPDX-License-Identifier: MIT
/* The containers, readers and other helpers of base/. */
#include "support/check.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/outfile.h"
#include "base/parallel.h"
#include "base/unpack.h"
#include "replay/queue.h"

TEST(numbers_are_written_as_printf_writes_them)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		uint64_t value = i ? random_below(&seed, UINT64_MAX) >> (i % 64) : UINT64_MAX;
		char wanted[64];

		snprintf(wanted, sizeof(wanted), "%7" PRIu64 "%09" PRIx64, value, value);
		buf.len = 0;
		ksym_buf_put_decimal(&buf, value, 7, ' ');
		ksym_buf_put_hex(&buf, value, 9, '0');
		assert_string_equal(ksym_buf_string(&buf), wanted);
	}
}

TEST(a_map_agrees_with_an_array)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map map = { 0 };
	char values[4], *model[300] = { NULL };
	uint64_t seed = 2;

	for (int i = 0; i < 20000; i++) {
		uint64_t key = random_below(&seed, ARRAY_SIZE(model)),
			 which = random_below(&seed, 6);

		if (which >= sizeof(values)) {
			assert_ptr_equal(ksym_map_remove(&map, key), KSYM_TAKE(model[key]));
		} else if (which) {
			assert_true(ksym_map_put(&map, key, model[key] = &values[which]));
		} else {
			model[key] = model[key] ?: values;
			assert_ptr_equal(ksym_map_get_or_put(&map, key, values), model[key]);
		}
		key = random_below(&seed, ARRAY_SIZE(model));
		assert_ptr_equal(ksym_map_get(&map, key), model[key]);
	}
}

TEST(a_cursor_fails_once_and_for_all)
{
	struct ksym_cursor in = ksym_cursor_make("\x01\x02\x03", 3, !KSYM_HOST_BIG_ENDIAN);

	assert_int_equal(ksym_cursor_u16(&in), 0x0102);
	assert_null(ksym_cursor_take_array(&in, UINT64_C(1) << 61, 8));
	assert_int_equal(ksym_cursor_u8(&in), 0);
	assert_string_equal(ksym_cursor_string(&in), "");
	assert_true(in.failed);
}

TEST(foreign_text_stays_text)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };
	const char *hostile = "\xc3\xa9\x1b[2J\n\xff\xc0\x80\xc2\x9b\"</script>";

	ksym_buf_put_printable(&buf, hostile);
	assert_string_equal(ksym_buf_string(&buf),
			    "\xc3\xa9\\x1b[2J\\x0a\\xff\\xc0\\x80\\xc2\\x9b\"</script>");
	buf.len = 0;
	ksym_buf_put_json(&buf, hostile);
	assert_string_equal(
		ksym_buf_string(&buf),
		"\"\xc3\xa9\\u001b[2J\\u000a\\ufffd\\ufffd\\ufffd\\u009b\\\"\\u003c/script>\"");
}

TEST(build_ids_ignore_the_padding_of_old_recordings)
{
	struct ksym_build_id exact, padded, unknown = ksym_build_id_make("\0\0\0\0", 4);

	assert_true(ksym_build_id_parse("A1b2", 4, &exact));
	assert_true(ksym_build_id_parse("a1b20000", 8, &padded));
	assert_true(ksym_build_id_equal(&exact, &padded));
	assert_false(ksym_build_id_equal(&unknown, &unknown));
	assert_false(ksym_build_id_parse("a1g2", 4, &exact));
	assert_string_equal(ksym_build_id_format(&exact).hex, "a1b2");
}

TEST(unpacking_stops_at_its_limit_and_at_a_cut)
{
	KSYM_AUTO(ksym_freep) char *zeros = calloc(3 << 20, 1);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	char packed[1000];
	size_t size = ZSTD_compress(packed, sizeof(packed), zeros, 3 << 20, 1);

	assert_ok(ksym_unpack(packed, size, 3 << 20, &out));
	assert_int_equal(out.len, 3 << 20);
	out.len = 0;
	assert_fails_with(ksym_unpack(packed, size, 1 << 20, &out), "limit of 1 MiB");
	out.len = 0;
	assert_fails_with(ksym_unpack(packed, size - 1, 4 << 20, &out), "cut short");
}

TEST(a_path_from_a_recording_never_opens_a_fifo)
{
	const char *fifo = scratch_path("fifo");
	struct ksym_blob blob;

	assert_int_equal(mkfifo(fifo, 0600), 0);
	assert_fails_with(ksym_file_load(fifo, 0, &blob), "is not a regular file");
	assert_fails_with(ksym_file_load(scratch_path(""), 0, &blob), "is a directory");
}

TEST(an_output_appears_whole_or_not_at_all)
{
	const char *path = scratch_file("out", "old", 3);
	struct ksym_outfile file;
	struct stat info;

	for (int commit = 0; commit <= 1; commit++) {
		assert_ok(ksym_outfile_open(&file, path, 0600));
		assert_ok(ksym_write_all(file.fd, path, "newer", 5));
		if (commit)
			assert_ok(ksym_outfile_commit(&file));
		ksym_outfile_discard(&file);
		assert_int_equal(stat(path, &info), 0);
		assert_int_equal(info.st_size, commit ? 5 : 3);
	}
	assert_fails_with(ksym_outfile_check_distinct(path, scratch_path("./out")), "overwrite");
}

static struct ksym_error *fail_from_500(void *context, unsigned int worker KSYM_UNUSED,
					size_t index)
{
	atomic_fetch_add((atomic_size_t *)context, 1);
	return index >= 500 ? ksym_error_new("task %zu", index) : NULL;
}

TEST(parallel_work_gives_the_first_error)
{
	atomic_size_t ran = 0;

	assert_ok(ksym_parallel_for(8, 500, fail_from_500, &ran));
	assert_int_equal(ran, 500);
	assert_fails_with(ksym_parallel_for(8, 100000, fail_from_500, &ran), "task 500");
	assert_in_range(ran, 1001, 1008);
}

TEST(a_queue_sorts_by_time_and_then_by_arrival)
{
	KSYM_AUTO(ksym_queue_free) struct ksym_queue queue = { 0 };
	static uint8_t records[3000];
	size_t due, early = 0;
	uint64_t seed = 3;

	for (size_t i = 0; i < sizeof(records); i++) {
		uint64_t time = i % 700 / 4 + random_below(&seed, 3);

		early += time <= 50;
		assert_true(ksym_queue_add(&queue, time, &records[i]));
	}
	assert_ok(ksym_queue_sort(&queue, 50, &due));
	assert_int_equal(due, early);
	assert_int_equal(queue.items.len, sizeof(records));
	for (const struct ksym_queued *item = queue.items.at; item < ksym_vec_last(&queue.items);
	     item++)
		assert_true(item[0].time < item[1].time ||
			    (item[0].time == item[1].time && item[0].record < item[1].record));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_written_as_printf_writes_them),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(a_cursor_fails_once_and_for_all),
		cmocka_unit_test(foreign_text_stays_text),
		cmocka_unit_test(build_ids_ignore_the_padding_of_old_recordings),
		cmocka_unit_test(unpacking_stops_at_its_limit_and_at_a_cut),
		cmocka_unit_test(a_path_from_a_recording_never_opens_a_fifo),
		cmocka_unit_test(an_output_appears_whole_or_not_at_all),
		cmocka_unit_test(parallel_work_gives_the_first_error),
		cmocka_unit_test(a_queue_sorts_by_time_and_then_by_arrival),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
