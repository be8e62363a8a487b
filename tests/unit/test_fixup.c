// SPDX-License-Identifier: MIT
/* A thread with inherited events and its own reports everything twice. One report must stay. */
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "record/fixup.h"
#include "support/check.h"

enum {
	PARENT = 10,
	LATE = 11,
};

/* The parent's events on CPUs 0 and 1, and those that were opened on its child. */
static struct ksym_event_fd descriptors[] = {
	{ .cpu = 0, .tid = PARENT, .id = 1 },
	{ .cpu = 1, .tid = PARENT, .id = 2 },
	{ .cpu = 0, .tid = LATE, .id = 3 },
	{ .cpu = 1, .tid = LATE, .id = 4 },
};

/* A pass over the rings: samples as pairs of tid and id. An id of 0 is an EXIT through id 1. */
static void assert_pass(struct ksym_fixup *fixup, const char *given, const char *wanted)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf got = { 0 };
	struct ksym_perf_record record;
	struct ksym_perf_sample sample;

	for (char *at = (char *)given; *at;) {
		int32_t tid = (int32_t)strtol(at, &at, 10);
		uint64_t id = strtoul(at + 1, &at, 10);
		size_t start;

		if (!id) {
			ksym_perf_sideband_encode(
				fixup->header,
				&(struct ksym_perf_sideband){ PERF_RECORD_EXIT,
							      .event = fixup->header->events.at[0],
							      .id_tid = tid },
				&records);
			continue;
		}
		start = ksym_perf_record_begin(&records, PERF_RECORD_SAMPLE, 0, false);
		ksym_put_u64(&records, id, false);
		ksym_put_u32(&records, PARENT, false);
		ksym_put_u32(&records, tid, false);
		ksym_perf_record_end(&records, start, false);
	}
	ksym_fixup_apply(fixup, &records, 0);
	ksym_records_for_each(record, &records) {
		if (record.type == PERF_RECORD_SAMPLE &&
		    ksym_perf_sample_decode(fixup->header, &record, &sample))
			ksym_buf_printf(&got, "%s%d:%d", got.len ? " " : "", sample.tid,
					(int)sample.id);
	}
	assert_string_equal(ksym_buf_string(&got), wanted);
}

TEST(each_thread_reports_through_one_descriptor_for_each_cpu)
{
	const struct perf_event_attr attr = { .sample_type =
						      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID,
					      .sample_id_all = 1 };
	KSYM_AUTO(ksym_perf_header_free) struct ksym_perf_header header = { 0 };
	KSYM_AUTO(ksym_fixup_free) struct ksym_fixup fixup = { &header };

	assert_ok(
		ksym_perf_compose_event(&header, &attr, "event", 0, (uint64_t[]){ 1, 2, 3, 4 }, 4));
	assert_ok(
		ksym_fixup_drop_duplicates(&fixup, &(struct ksym_event_fds){ descriptors, 4 }, 2));

	assert_pass(&fixup, "10:1 11:1 11:3 10:2 11:4 11:2", "10:1 11:3 10:2 11:4");
	/* The grandchild has inherited both on CPU 0, and only its parent's own on CPU 1. */
	assert_pass(&fixup, "12:1 12:3 12:4 12:3 12:1", "12:1 12:4 12:1");
	/* Its last samples may follow its EXIT by a pass. Then its tid is free for another thread.
	 */
	assert_pass(&fixup, "12:0", "");
	assert_pass(&fixup, "12:3 12:1", "12:1");
	assert_pass(&fixup, "12:3", "12:3");
}

/* The total that a sample has after the fixup. */
static uint64_t fixed_total(struct ksym_fixup *fixup, uint64_t id, uint64_t total)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	size_t start = ksym_perf_record_begin(&records, PERF_RECORD_SAMPLE, 0, false);

	ksym_put_u64(&records, id, false);
	ksym_put_u64(&records, total, false);
	ksym_put_u64(&records, id, false);
	ksym_perf_record_end(&records, start, false);
	ksym_fixup_apply(fixup, &records, 0);
	return ksym_load_u64((const uint8_t *)records.data + records.len - 16, false);
}

TEST(a_total_goes_on_from_its_last_sample_when_a_cpu_returns)
{
	const struct perf_event_attr attr = { .sample_type =
						      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_READ,
					      .read_format = PERF_FORMAT_ID };
	KSYM_AUTO(ksym_perf_header_free) struct ksym_perf_header header = { 0 };
	KSYM_AUTO(ksym_fixup_free) struct ksym_fixup fixup = { &header };

	assert_ok(ksym_perf_compose_event(&header, &attr, "event", 0, (uint64_t[]){ 1, 2 }, 2));
	assert_ok(ksym_fixup_follow_totals(&fixup, &(struct ksym_event_fds){ descriptors, 2 }));
	assert_int_equal(fixed_total(&fixup, 1, 100), 100);
	assert_int_equal(fixed_total(&fixup, 2, 900), 900);
	assert_ok(ksym_fixup_rename(&fixup, &(struct ksym_event_fd){ .id = 5 }, 1));
	assert_int_equal(fixed_total(&fixup, 1, 120), 120);
	assert_int_equal(fixed_total(&fixup, 5, 3), 123);
	assert_int_equal(fixed_total(&fixup, 5, 7), 127);
	assert_ok(ksym_fixup_rename(&fixup, &(struct ksym_event_fd){ .id = 6 }, 1));
	assert_int_equal(fixed_total(&fixup, 6, 1), 128);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_reports_through_one_descriptor_for_each_cpu),
		cmocka_unit_test(a_total_goes_on_from_its_last_sample_when_a_cpu_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
