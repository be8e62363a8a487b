// SPDX-License-Identifier: MIT
/* Single records and feature sections. */
#include <linux/bpf.h>
#include <linux/btf.h>

#include "output/describe.h"
#include "perfdata/event_name.h"
#include "perfdata/piece.h"
#include "perfdata/sample_inline.h"
#include "record/internal.h"
#include "support/check.h"
#include "support/recording.h"

#define AUTO_RECORDING KSYM_AUTO(recording_free) struct recording
#define AUTO_BUF KSYM_AUTO(ksym_buf_free) struct ksym_buf

static struct ksym_perf_record first_record(const struct recording *recording)
{
	return ksym_perf_record_at((uint8_t *)recording->records.data, recording->header.swap);
}

static void put_words(struct recording *recording, struct ksym_perf_words words)
{
	for (size_t i = 0; i < words.count; i++)
		ksym_put_u64(&recording->records, ksym_perf_word(&words, i),
			     recording->header.swap);
}

static struct ksym_perf_record make_record(struct recording *recording, uint32_t type,
					   struct ksym_perf_words body)
{
	recording->records.len = 0;
	ksym_perf_record_begin(&recording->records, type, 0, recording->header.swap);
	put_words(recording, body);
	ksym_perf_record_end(&recording->records, 0, recording->header.swap);
	return first_record(recording);
}

static struct ksym_perf_record make_full_sample(struct recording *made)
{
	recording_add_event(
		made, "all",
		(struct perf_event_attr){ .sample_type = (PERF_SAMPLE_WEIGHT_STRUCT * 2 - 1) &
							 ~PERF_SAMPLE_WEIGHT,
					  .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID |
							 PERF_FORMAT_TOTAL_TIME_ENABLED,
					  .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX |
								KSYM_PERF_BRANCH_COUNTERS,
					  .sample_regs_user = 0x11,
					  .sample_regs_intr = 0x7 });
	ksym_perf_record_begin(&made->records, PERF_RECORD_SAMPLE, 0, made->header.swap);
	put_words(made, WORDS(100, 0xabc, 0x700000007, 55, 0xdef, 100, 100, 0x300000003, 9));
	put_words(made, WORDS(2, 77, 1, 100, 2, 101)); /* counts */
	put_words(made, WORDS(2, 0x10, 0x20));	       /* call chain */
	ksym_put_u32(&made->records, 4, made->header.swap);
	ksym_buf_puts(&made->records, "data");
	put_words(made, WORDS(1, 0, 0x30, 0x40, 0, 5));	    /* branches */
	put_words(made, WORDS(2, 0x50, 0x60, 16, 0, 0, 8)); /* user registers and stack */
	put_words(made, WORDS(0x0001000200000021, 34, 0, 2, 0, 0,
			      0)); /* weight, to the interrupt's registers */
	put_words(made, WORDS(35, 36, 4096, 4096, 8, 0));
	ksym_perf_record_end(&made->records, 0, made->header.swap);
	return first_record(made);
}

TEST(every_field_of_a_sample_is_found_in_either_byte_order)
{
	for (int swap = 0; swap < 2; swap++) {
		AUTO_RECORDING made = { .header.swap = swap };
		struct ksym_perf_record record = make_full_sample(&made);
		struct ksym_perf_sample sample;
		uint64_t time;

		assert_true(ksym_perf_sample_decode(&made.header, &record, &sample));
		assert_ptr_equal(ksym_perf_sample_peek(&made.header, &record, &time), sample.event);
		assert_true(sample.ip == 0xabc && sample.tid == 7 && sample.time == 55 &&
			    time == 55);
		assert_true(sample.addr == 0xdef && sample.cpu == 3 && sample.period == 9);
		assert_true(sample.read.count == 6 && ksym_perf_word(&sample.callchain, 1) == 0x20);
		assert_memory_equal(sample.raw.data, "data", 4);
		assert_true(sample.branches.count == 3 &&
			    ksym_perf_word(&sample.branches, 1) == 0x40);
		assert_true(ksym_perf_word(&sample.user_regs, 1) == 0x60 &&
			    sample.user_stack.size == 8);
		assert_true(sample.weight == 0x21 && sample.data_src == 34);
		assert_true(sample.phys_addr == 35 && sample.cgroup == 36);

		while (--record.size >= KSYM_PERF_RECORD_HEADER_SIZE)
			assert_false(ksym_perf_sample_decode(&made.header, &record, &sample));
	}
}

static void assert_same_sample(const struct ksym_perf_sample *a, const struct ksym_perf_sample *b)
{
	assert_true(a->event == b->event && a->misc == b->misc && a->id == b->id && a->ip == b->ip);
	assert_true(a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu);
	assert_true(a->time == b->time && a->period == b->period && a->addr == b->addr);
	assert_true(a->callchain.data == b->callchain.data &&
		    a->callchain.count == b->callchain.count);
	assert_true(a->raw.data == b->raw.data && a->raw.size == b->raw.size);
}

TEST(a_checked_tracepoint_decodes_as_any_sample_does)
{
	static const uint64_t fields[] = { PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_ID,
					   PERF_SAMPLE_CALLCHAIN,  PERF_SAMPLE_IP,
					   PERF_SAMPLE_TID,	   PERF_SAMPLE_TIME,
					   PERF_SAMPLE_CPU,	   PERF_SAMPLE_PERIOD,
					   PERF_SAMPLE_ADDR,	   PERF_SAMPLE_STREAM_ID };
	unsigned int passed = 0;

	for (unsigned int choice = 0; choice < 1 << ARRAY_SIZE(fields); choice++) {
		struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT,
						.sample_type = PERF_SAMPLE_RAW };
		struct ksym_perf_sample fast = { 0 }, slow;
		const struct ksym_perf_event *event;
		struct ksym_perf_checked checked;
		struct ksym_perf_record record;
		AUTO_RECORDING made = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			attr.sample_type |= choice >> i & 1 ? fields[i] : 0;
		event = recording_add_event(&made, "traced", attr);
		recording_add_sample(&made,
				     (struct ksym_perf_sample){
					     .ip = 1,
					     .time = 2,
					     .period = 3,
					     .addr = 4,
					     .pid = 5,
					     .tid = -1,
					     .cpu = 7,
					     .misc = 2,
					     .callchain = WORDS(8, 9),
					     .raw = { (const uint8_t *)"twelve bytes", 12 } });
		record = first_record(&made);
		checked = ksym_perf_tracepoint_check(event, &record);
		if (!checked.place)
			continue;
		passed++;
		ksym_perf_tracepoint_decode(event, record.data, &checked, &fast);
		assert_true(ksym_perf_sample_decode(&made.header, &record, &slow));
		assert_same_sample(&fast, &slow);

		while (--record.size >= event->layout.fixed_size)
			assert_int_equal(ksym_perf_tracepoint_check(event, &record).place, 0);
		record = first_record(&made);
		/* As the length of a call chain, eight times this is 0. */
		memcpy(made.records.data + event->layout.fixed_size,
		       &(uint64_t){ UINT64_C(1) << 61 }, 8);
		assert_int_equal(ksym_perf_tracepoint_check(event, &record).place, 0);
	}
	assert_int_equal(passed, 8);
}

TEST(a_checked_switch_decodes_as_any_side_band_record_does)
{
	static const uint64_t fields[] = { PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_ID, PERF_SAMPLE_TID,
					   PERF_SAMPLE_CPU, PERF_SAMPLE_STREAM_ID };

	for (unsigned int choice = 0; choice < 2 << ARRAY_SIZE(fields); choice++) {
		struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TIME };
		bool is_wide = choice >> ARRAY_SIZE(fields);
		struct ksym_perf_sideband fast = { 0 }, slow;
		struct ksym_perf_event_finder finder;
		const struct ksym_perf_event *event;
		struct ksym_perf_record record;
		AUTO_RECORDING made = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			attr.sample_type |= choice >> i & 1 ? fields[i] : 0;
		event = recording_add_event(&made, "switches", attr);
		/* The trailer is the last of these words, however many fields it has. */
		record = make_record(&made,
				     is_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
				     WORDS(0x100000002, 0x300000004, 0x500000006, 0x700000008,
					   0x90000000a, 0xb0000000c, 0xd0000000e));
		finder = ksym_perf_event_finder_of(&made.header, false);
		assert_ptr_equal(ksym_perf_switch_event(&finder, &record), event);
		ksym_perf_switch_decode(event, record.data,
					&(struct ksym_perf_checked){ .place = record.size }, &fast);
		assert_true(ksym_perf_sideband_decode(&made.header, &record, &slow));
		assert_memory_equal(&fast, &slow, sizeof(fast));
		assert_int_equal(ksym_perf_switch_time(event, &record, false), slow.time);

		record.size =
			KSYM_PERF_RECORD_HEADER_SIZE + 8 * is_wide + event->layout.trailer_size - 1;
		assert_null(ksym_perf_switch_event(&finder, &record));
	}
}

/* As for -e '{cpu/branches,branch_type=any/,cpu/branch-misses,branch_type=counter/}'. */
TEST(branches_have_counters_if_any_of_the_group_asks)
{
	const struct {
		uint32_t count, name_size;
		char name[4];
		uint32_t leader, members;
	} group = { 1, 4, "two", 0, 2 };
	struct perf_event_attr attr = { .sample_type =
						PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT };
	AUTO_RECORDING made = { 0 };
	struct ksym_perf_sample sample;
	struct ksym_perf_record record;

	recording_add_event(&made, "leader", attr);
	attr.branch_sample_type = KSYM_PERF_BRANCH_COUNTERS;
	recording_add_event(&made, "member", attr);
	assert_ok(ksym_perf_header_add_feature(
		&made.header, KSYM_PERF_FEATURE_GROUP_DESC,
		(struct ksym_bytes){ (const uint8_t *)&group, sizeof(group) }));
	record = make_record(&made, PERF_RECORD_SAMPLE, WORDS(1, 0x30, 0x40, 0, 5, 77));
	assert_true(ksym_perf_sample_decode(&made.header, &record, &sample));
	assert_true(sample.event->index == 0 && sample.weight == 77);
}

TEST(absent_fields_have_their_defaults_and_huge_counts_fail)
{
	AUTO_RECORDING made = { 0 };
	struct ksym_perf_sample sample;
	struct ksym_perf_record record;

	recording_add_event(&made, "",
			    (struct perf_event_attr){ .sample_type = PERF_SAMPLE_CALLCHAIN,
						      .sample_period = 40 });
	record = make_record(&made, PERF_RECORD_SAMPLE, WORDS(0));
	assert_true(ksym_perf_sample_decode(&made.header, &record, &sample));
	assert_true(sample.pid == -1 && sample.cpu == -1 && sample.period == 40 && !sample.time);
	record = make_record(&made, PERF_RECORD_SAMPLE, WORDS((UINT64_C(1) << 61) + 1, 0));
	assert_false(ksym_perf_sample_decode(&made.header, &record, &sample));
}

TEST(side_band_records_read_back_and_print_as_in_perf)
{
	static const struct {
		struct ksym_perf_sideband record;
		const char *text;
	} cases[] = {
		{ { PERF_RECORD_MMAP, .pid = -1, .mmap = { 0x10, 0x20, 0x30, .path = "[k]" } },
		  "PERF_RECORD_MMAP -1/0: [0x10(0x20) @ 0x30]: x [k]\n" },
		{ { PERF_RECORD_MMAP,
		    .mmap = { 1, 2, 0, 7, 8, 9, 10, 5, 2, .path = "/a", .is_mmap2 = true } },
		  "PERF_RECORD_MMAP2 0/0: [0x1(0x2) @ 0 09:0a 7 8]: r-xp /a\n" },
		{ { PERF_RECORD_MMAP,
		    .mmap = { .build_id = { 1, { 0xab } }, .path = "/b", .is_mmap2 = true } },
		  "PERF_RECORD_MMAP2 0/0: [0(0) @ 0 <ab>]: ---p /b\n" },
		{ { PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, .pid = 1, .tid = 2,
		    .comm = { "a\033" } },
		  "PERF_RECORD_COMM exec: a\\x1b:1/2\n" },
		{ { PERF_RECORD_FORK, .pid = 1, .tid = 2, .task = { 3, 4 } },
		  "PERF_RECORD_FORK(1:2):(3:4)\n" },
		{ { PERF_RECORD_LOST, .lost = { 1, 6 } }, "PERF_RECORD_LOST lost 6\n" },
		{ { PERF_RECORD_KSYMBOL, .ksymbol = { 0xc0, 4, 1, 0, "p" } },
		  "PERF_RECORD_KSYMBOL addr c0 len 4 type 1 flags 0x0 name p\n" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		AUTO_RECORDING made = { .header.swap = i % 2 };
		struct ksym_perf_sideband given = cases[i / 2].record, read;
		struct ksym_perf_record record;
		AUTO_BUF text = { 0 };

		recording_add_event(
			&made, "a",
			(struct perf_event_attr){ .sample_type = PERF_SAMPLE_IDENTIFIER });
		given.event = recording_add_event(
			&made, "b", (struct perf_event_attr){ .sample_type = USUAL_FIELDS });
		given.time = 99;
		given.cpu = 3;
		recording_add_sideband(&made, given);
		record = first_record(&made);
		assert_true(ksym_perf_sideband_decode(&made.header, &record, &read));
		assert_true(read.event == given.event && read.time == 99 && read.cpu == 3);
		ksym_perf_describe_sideband(&read, &text);
		assert_string_equal(ksym_buf_string(&text), cases[i / 2].text);
		record.size = 16;
		assert_false(ksym_perf_sideband_decode(&made.header, &record, &read));
	}
}

/* disabled, exclude_kernel; precise_ip 2; sample_id_all: as a big-endian compiler lays them out. */
TEST(big_endian_bit_fields_keep_their_meaning)
{
	struct perf_event_attr attr = { 0 };

	memcpy((char *)&attr + 40, "\x84\x01\x20", 3);
	if (!KSYM_HOST_BIG_ENDIAN)
		ksym_perf_attr_to_host(&attr);
	assert_true(attr.disabled && attr.exclude_kernel && attr.sample_id_all && !attr.inherit);
	assert_int_equal(attr.precise_ip, 2);
}

TEST(events_without_a_name_get_that_of_perf)
{
	static const struct {
		struct perf_event_attr attr;
		const char *name;
	} cases[] = {
		{ { PERF_TYPE_HARDWARE, .exclude_guest = 1 }, "cycles" },
		{ { PERF_TYPE_SOFTWARE, .precise_ip = 3, .exclude_guest = 1 }, "cpu-clock:pppH" },
		{ { PERF_TYPE_SOFTWARE, .config = 9 }, "dummy:HG" },
		{ { PERF_TYPE_HW_CACHE, .config = 0x10000, .exclude_kernel = 1, .exclude_hv = 1 },
		  "L1-dcache-load-misses:u" },
		{ { PERF_TYPE_RAW, .config = 0x1a8, .exclude_host = 1 }, "raw 0x1a8:G" },
		{ { PERF_TYPE_BREAKPOINT, .bp_addr = 16, .bp_type = 3, .exclude_guest = 1 },
		  "mem:0x10:rw" },
		{ { 42 }, "unknown attr type: 42" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_BUF name = { 0 };

		ksym_perf_event_name(&cases[i].attr, &name);
		assert_string_equal(ksym_buf_string(&name), cases[i].name);
	}
}

static uint64_t word_of(const char text[8])
{
	return ksym_load_u64(text, false);
}

TEST(records_name_events_and_mark_guests)
{
	AUTO_RECORDING made = { 0 };
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, .config = 5,
					.sample_type = PERF_SAMPLE_ID };
	const struct ksym_perf_event *first = recording_add_event(&made, "", attr);
	const struct ksym_perf_event *second = recording_add_event(&made, "", attr);
	struct ksym_perf_sample sample;
	struct ksym_perf_record record;

	record = make_record(&made, KSYM_PERF_RECORD_EVENT_TYPE, WORDS(5, word_of("old:name")));
	assert_ok(ksym_perf_header_add_record(&made.header, &record));
	record = make_record(&made, KSYM_PERF_RECORD_EVENT_UPDATE,
			     WORDS(2, 101, word_of("renamed")));
	assert_ok(ksym_perf_header_add_record(&made.header, &record));
	assert_string_equal(first->name, "old:name");
	assert_string_equal(second->name, "renamed");

	record = make_record(&made, KSYM_PERF_RECORD_ID_INDEX, WORDS(1, 101, 0, 0, 0, 4321, 0));
	assert_ok(ksym_perf_header_add_record(&made.header, &record));
	record = make_record(&made, PERF_RECORD_SAMPLE, WORDS(101));
	assert_true(ksym_perf_sample_decode(&made.header, &record, &sample));
	assert_true(sample.event == second && sample.machine_pid == 4321);
	record = make_record(&made, PERF_RECORD_SAMPLE, WORDS(102));
	assert_false(ksym_perf_sample_decode(&made.header, &record, &sample));
}

static size_t join_all_but(const struct ksym_buf *records, size_t left_out,
			   struct ksym_bytes wanted)
{
	KSYM_AUTO(ksym_piece_joiner_free) struct ksym_piece_joiner joiner = { 0 };
	struct ksym_perf_record record;
	size_t joined = 0;

	for (size_t at = 0, index = 0; at < records->len; at += record.size, index++) {
		const struct ksym_piece *piece = NULL;

		record = ksym_perf_record_at((uint8_t *)records->data + at, true);
		assert_true(record.size >= 80 && record.size % 8 == 0);
		if (index != left_out)
			assert_ok(ksym_piece_join(&joiner, &record, true, &piece));
		if (piece) {
			assert_true(piece->kind == 7 && piece->machine == -1 &&
				    piece->bytes.size == wanted.size);
			assert_memory_equal(piece->bytes.data, wanted.data, wanted.size);
			joined++;
		}
	}
	return joined;
}

TEST(a_piece_is_joined_only_from_all_its_parts)
{
	static uint8_t bytes[2 * (60 << 10) + 3];
	struct ksym_piece piece = { 7, -1, { bytes, sizeof(bytes) } };
	AUTO_BUF records = { 0 };

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = ksym_hash_u64(i);
	ksym_piece_encode(&piece, true, &records);
	ksym_piece_encode(&piece, true, &records);
	assert_int_equal(join_all_but(&records, SIZE_MAX, piece.bytes), 2);
	for (size_t part = 0; part < 6; part++)
		assert_int_equal(join_all_but(&records, part, piece.bytes), 1);
}

/* A program of two functions, as perf stores it. */
static void put_program(struct ksym_buf *out, uint32_t btf_id)
{
	const struct {
		uint64_t addresses[2];
		uint32_t lengths[2];
		struct bpf_func_info functions[2];
		char tags[16];
	} data = { { 0x1000, 0x2000 }, { 16, 32 }, { { 0, 2 }, { 9, 3 } }, "aaaaaaaabbbbbbbb" };
	const struct bpf_prog_info info = {
		.tag = "pppppppp",
		.name = "short",
		.nr_jited_ksyms = 2,
		.jited_func_lens = 16,
		.btf_id = btf_id,
		.func_info_rec_size = 8,
		.func_info = 24,
		.nr_func_info = btf_id ? 2 : 0,
		.prog_tags = 40,
	};

	ksym_put_u32(out, sizeof(info), false);
	ksym_put_u32(out, sizeof(data), false);
	ksym_put_u64(out, 0x138, false);
	ksym_buf_put(out, &info, sizeof(info));
	ksym_buf_put(out, &data, sizeof(data));
}

TEST(bpf_functions_are_spelled_as_by_the_kernel)
{
	static const struct {
		uint32_t count, id, size;
		struct btf_header header;
		uint32_t types[10];
		char strings[32];
	} btf = { 1,
		  4,
		  96,
		  { BTF_MAGIC, 1, 0, 24, 0, 40, 40, 32 },
		  { 0, BTF_KIND_INT << 24, 4, 32, 1, BTF_KIND_FUNC << 24, 0, 25,
		    BTF_KIND_FUNC << 24, 0 },
		  "\0longer_than_fifteen_has\0helper" };
	static const char *const names[] = {
		"bpf_prog_7070707070707070_short",
		"bpf_prog_6262626262626262_F",
		"bpf_prog_7070707070707070_longer_than_fifteen_has",
		"bpf_prog_6262626262626262_helper",
	};
	AUTO_RECORDING made = { 0 };
	struct ksym_buf *programs = &made.records;

	ksym_put_u32(programs, 3, false);
	put_program(programs, 0);
	put_program(programs, 4);
	put_program(programs, 5); /* its BTF is missing, so its names are not known */
	assert_ok(ksym_perf_header_add_feature(
		&made.header, KSYM_PERF_FEATURE_BPF_PROG_INFO,
		(struct ksym_bytes){ (uint8_t *)programs->data, programs->len }));
	assert_ok(ksym_perf_header_add_feature(
		&made.header, KSYM_PERF_FEATURE_BPF_BTF,
		(struct ksym_bytes){ (const uint8_t *)&btf, sizeof(btf) }));
	assert_ok(ksym_perf_header_read_bpf(&made.header));

	assert_int_equal(made.header.bpf_functions.len, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_string_equal(made.header.bpf_functions.at[i]->name, names[i]);
		assert_int_equal(made.header.bpf_functions.at[i]->start, i % 2 ? 0x2000 : 0x1000);
	}
}

TEST(the_header_is_described_in_comment_lines_alone)
{
	AUTO_RECORDING made = { 0 };
	AUTO_BUF text = { 0 };

	assert_ok(ksym_perf_compose_event(&made.header, &(struct perf_event_attr){ .freq = 1 }, "a",
					  0, &(uint64_t){ 5 }, 1));
	assert_ok(ksym_perf_compose_event(&made.header, &(struct perf_event_attr){ 0 }, "b", 0,
					  NULL, 0));
	assert_ok(ksym_describe_host(&made.header, 2, (const char *[]){ "ksym", "two\nlines" }));
	assert_ok(ksym_describe_clock(&made.header, CLOCK_MONOTONIC));
	ksym_perf_describe_header(&made.header, true, &text);

	assert_non_null(strstr(ksym_buf_string(&text), "\n# cmdline : ksym two\\x0alines \n"));
	assert_non_null(
		strstr(text.data, "\n# event : name = a, , id = { 5 }, size = 128, freq = 1\n"));
	assert_non_null(strstr(text.data, "\n# clockid: monotonic (1)\n"));
	for (const char *line = text.data; *line; line = strchr(line, '\n') + 1)
		assert_int_equal(*line, '#');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_of_a_sample_is_found_in_either_byte_order),
		cmocka_unit_test(a_checked_tracepoint_decodes_as_any_sample_does),
		cmocka_unit_test(a_checked_switch_decodes_as_any_side_band_record_does),
		cmocka_unit_test(branches_have_counters_if_any_of_the_group_asks),
		cmocka_unit_test(absent_fields_have_their_defaults_and_huge_counts_fail),
		cmocka_unit_test(side_band_records_read_back_and_print_as_in_perf),
		cmocka_unit_test(big_endian_bit_fields_keep_their_meaning),
		cmocka_unit_test(events_without_a_name_get_that_of_perf),
		cmocka_unit_test(records_name_events_and_mark_guests),
		cmocka_unit_test(a_piece_is_joined_only_from_all_its_parts),
		cmocka_unit_test(bpf_functions_are_spelled_as_by_the_kernel),
		cmocka_unit_test(the_header_is_described_in_comment_lines_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
