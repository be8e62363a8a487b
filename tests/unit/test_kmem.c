// SPDX-License-Identifier: MIT
/* Allocation statistics from the tracepoints of an older, two-node machine of either byte order. */
#include "output/kmem.h"
#include "support/check.h"
#include "support/recording.h"

enum event {
	KMALLOC,
	KMALLOC_NODE,
	KFREE,
	PAGE_ALLOC,
	PAGE_FREE
};

/* clang-format off */
#define SLAB_FIELDS \
	FORMAT_FIELD("unsigned long call_site", 8, 8, 0) FORMAT_FIELD("const void * ptr", 16, 8, 0) \
	FORMAT_FIELD("size_t bytes_req", 24, 8, 0) FORMAT_FIELD("size_t bytes_alloc", 32, 8, 0)
#define PAGE_FIELDS \
	FORMAT_FIELD("unsigned long pfn", 8, 8, 0) FORMAT_FIELD("u64 order", 16, 8, 0) \
	FORMAT_FIELD("u64 gfp_flags", 24, 8, 0) FORMAT_FIELD("s64 migratetype", 32, 8, 1)
#define NO_TEXT "\nprint fmt: \"\"\n"

static const char *const formats[] = {
	FORMAT_START("kmalloc", 0) SLAB_FIELDS NO_TEXT,
	FORMAT_START("kmalloc_node", 1) SLAB_FIELDS FORMAT_FIELD("s64 node", 40, 8, 1) NO_TEXT,
	FORMAT_START("kfree", 2) SLAB_FIELDS NO_TEXT,
	FORMAT_START("mm_page_alloc", 3) PAGE_FIELDS
	"\nprint fmt: \"gfp_flags=%s\", __print_flags(REC->gfp_flags, \"|\", {1, \"GFP_KERNEL\"}, {2, \"__GFP_ZERO\"})\n",
	FORMAT_START("mm_page_free", 4) PAGE_FIELDS NO_TEXT,
};
/* clang-format on */

static const struct {
	enum event event;
	int32_t cpu;
	uint64_t fields[5];
} history[] = {
	{ KMALLOC, 0, { 0xa0, 0x100, 24, 32 } },
	{ KMALLOC, 0, { 0xa0, 0x200, 24, 32 } },
	{ KMALLOC_NODE, 0, { 0xb0, 0x300, 512, 512, 1 } },
	{ KMALLOC_NODE, 1, { 0xb0, 0x400, 512, 512, 1 } },
	{ KMALLOC_NODE, 1, { 0xb0, 0x500, 512, 512, -1 } },
	{ KFREE, 1, { 0xc0, 0x100 } },
	{ KFREE, 1, { 0xc0, 0x100 } }, /* allocated again unseen */
	{ KFREE, 0, { 0xc0, 0x300 } },
	{ PAGE_ALLOC, 0, { 10, 1, 3, 1 } },
	{ PAGE_ALLOC, 0, { 20, 1, 3, 1 } },
	{ PAGE_ALLOC, 0, { -1, 9, 1, 0 } },
	{ PAGE_FREE, 0, { 10, 1 } },
	{ PAGE_FREE, 0, { 30, 0 } },
};

static void add_nodes(struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };

	ksym_put_u32(&section, 2, header->swap);
	for (uint32_t node = 0; node < 2; node++) {
		ksym_put_u32(&section, node, header->swap);
		ksym_buf_fill(&section, 0, 16);
		ksym_put_u32(&section, 2, header->swap);
		ksym_buf_put(&section, node ? "1" : "0", 2);
	}
	assert_ok(ksym_perf_header_add_feature(
		header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY,
		(struct ksym_bytes){ (uint8_t *)section.data, section.len }));
}

static const char *save_history(bool swap, const char *release)
{
	KSYM_AUTO(recording_free) struct recording made = { .header.swap = swap };

	for (size_t id = 0; id < ARRAY_SIZE(formats); id++)
		recording_add_event(
			&made, "",
			(struct perf_event_attr){ PERF_TYPE_TRACEPOINT, .config = id,
						  .sample_type = USUAL_FIELDS | PERF_SAMPLE_RAW });
	recording_add_formats(&made, "kmem", formats, ARRAY_SIZE(formats), "");
	assert_ok(ksym_perf_compose_string(&made.header, KSYM_PERF_FEATURE_OSRELEASE, release));
	add_nodes(&made.header);

	for (size_t i = 0; i < ARRAY_SIZE(history); i++) {
		uint64_t raw[6] = { 0 };

		for (size_t field = 0; field < 5; field++)
			raw[1 + field] = ksym_load_u64(&history[i].fields[field], swap);
		recording_add_sample(&made,
				     (struct ksym_perf_sample){
					     made.header.events.at[history[i].event], .ip = 0xd0,
					     .time = (i + 1) * KSYM_NSEC_PER_SEC,
					     .cpu = history[i].cpu, .misc = PERF_RECORD_MISC_KERNEL,
					     .raw = { (uint8_t *)raw, sizeof(raw) } });
	}
	return recording_save(&made, "kmem.data", RECORDING_FILE);
}

/* The text, with each run of blanks as one. */
static char *statistics(const char *path, struct ksym_kmem_options options, const char *keys)
{
	KSYM_AUTO(ksym_replay_freep) struct ksym_replay *replay = NULL;
	KSYM_AUTO(ksym_kmem_free) struct ksym_kmem kmem = { 0 };
	static const struct ksym_symbol_opts no_sources;
	struct ksym_perf_reader *reader;
	struct ksym_buf text = { 0 };
	size_t kept = 1;

	options.views[KSYM_KMEM_BY_CALLER] = options.views[KSYM_KMEM_BY_ADDRESS] = true;
	assert_ok(ksym_perf_reader_open(path, false, NULL, &reader));
	assert_ok(ksym_replay_new(reader, &no_sources, 1, &replay));
	assert_ok(ksym_kmem_collect(replay, &options, &kmem));
	ksym_kmem_sort(&kmem.stats[KSYM_KMEM_SLAB].tables[KSYM_KMEM_BY_CALLER], KSYM_KMEM_SLAB,
		       keys);
	assert_ok(ksym_kmem_write(&kmem, &options, &(struct ksym_kmem_layout){ { 9, 9 } }, &text));

	for (size_t i = 1; i < text.len; i++) {
		if (text.data[i] != ' ' || text.data[kept - 1] != ' ')
			text.data[kept++] = text.data[i];
	}
	text.len = kept;
	return ksym_buf_take_string(&text);
}

#define assert_holds(text, part) assert_non_null(strstr(text, part))

TEST(rows_and_totals_follow_the_history)
{
	for (int swap = 0; swap < 2; swap++) {
		KSYM_AUTO(ksym_freep)
		char *text = statistics(save_history(swap, "5.10.0"),
					(struct ksym_kmem_options){ 0 }, NULL);

		assert_holds(
			text,
			" 0xa0 | 64/32 | 48/24 | 2 | 1 | 25.000%\n 0xb0 | 1536/512 | 1536/512 | 3 | 0 | 0.000%\n");
		assert_holds(text, "freed: 544\nNet total bytes allocated: 1056\n");
		assert_holds(text, "Cross CPU allocations: 1/5\n");
		assert_holds(text, "# 00000003: K|Z: GFP_KERNEL|__GFP_ZERO\n");
		assert_holds(text, "\n 16 | 2 | 1 | MOVABLE | K|Z | 0xd0\n");
		assert_holds(
			text,
			"alloc-only requests : 1 [ 8 KB ]\nTotal free-only requests : 1 [ 4 KB ]\n");
		assert_holds(text, "failures : 1 [ 2048 KB ]\n");
	}
}

TEST(live_keeps_what_was_not_freed)
{
	KSYM_AUTO(ksym_freep)
	char *text = statistics(save_history(false, "3.10.0"),
				(struct ksym_kmem_options){ .live = true }, "bytes");

	assert_holds(text, " 0xb0 | 1024/512 | 1024/512 | 2 | 0 | 0.000%\n 0xa0 | 32/32 |");
	assert_holds(text, "\n 20 | 8 | 1 | 1 | RECLAIM |");
	assert_null(strstr(text, " 0x100 "));
}

TEST(a_time_range_leaves_out_the_rest)
{
	KSYM_AUTO(ksym_freep)
	char *text = statistics(save_history(false, "5.10.0"),
				(struct ksym_kmem_options){ .time = "1.5,3.5" }, NULL);

	assert_holds(text, "allocated: 544\nTotal bytes freed: 0\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_and_totals_follow_the_history),
		cmocka_unit_test(live_keeps_what_was_not_freed),
		cmocka_unit_test(a_time_range_leaves_out_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
