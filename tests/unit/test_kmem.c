// SPDX-License-Identifier: MIT
/* Allocation statistics from the tracepoints of an older, two-node machine of either byte order. */
#include "analysis/folded_stacks.h"
#include "output/diff_text.h"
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

struct run {
	struct ksym_replay *replay;
	struct ksym_kmem kmem;
	struct ksym_analysis_run analysis;
};

static void run_free(struct run *run)
{
	ksym_analysis_run_free(&run->analysis);
	ksym_kmem_free(&run->kmem);
	ksym_replay_free(run->replay);
}

static void collect(struct run *run, const char *path, struct ksym_filter filter)
{
	static const struct ksym_symbol_opts no_sources;
	struct ksym_perf_reader *reader;

	run->analysis.analysis = &ksym_kmem_analysis;
	run->analysis.state = &run->kmem;
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->analysis.requests[i] =
			(struct ksym_table_request){ true, run->kmem.live ? "bytes" : NULL,
						     SIZE_MAX };
	assert_ok(ksym_perf_reader_open(path, false, NULL, &reader));
	assert_ok(ksym_replay_new(reader, &no_sources, 1, &run->replay));
	assert_ok(ksym_analysis_collect(&run->analysis, run->replay,
					(struct ksym_profile_opts){ .filter = filter }));
}

/* Makes each run of blanks one. */
static char *squeeze(struct ksym_buf *text)
{
	size_t kept = 1;

	for (size_t i = 1; i < text->len; i++) {
		if (text->data[i] != ' ' || text->data[kept - 1] != ' ')
			text->data[kept++] = text->data[i];
	}
	text->len = kept;
	return ksym_buf_take_string(text);
}

static char *statistics(const char *path, bool live, struct ksym_filter filter)
{
	KSYM_AUTO(run_free) struct run run = { .kmem.live = live };
	struct ksym_buf text = { 0 };

	collect(&run, path, filter);
	assert_ok(ksym_kmem_write(&run.analysis, false, &text));
	return squeeze(&text);
}

static struct ksym_error *append(void *text, const char *more, size_t size)
{
	ksym_buf_put(text, more, size);
	return NULL;
}

#define assert_holds(text, part) assert_non_null(strstr(text, part))

TEST(rows_and_totals_follow_the_history)
{
	for (int swap = 0; swap < 2; swap++) {
		KSYM_AUTO(ksym_freep)
		char *text =
			statistics(save_history(swap, "5.10.0"), false, (struct ksym_filter){ 0 });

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
	char *text = statistics(save_history(false, "3.10.0"), true, (struct ksym_filter){ 0 });

	assert_holds(text, " 0xb0 | 1024/512 | 1024/512 | 2 | 0 | 0.000% (?) no-probes\n");
	assert_holds(text, " 0xa0 | 32/32 | 24/24 | 1 | 0 | 25.000%\n");
	assert_holds(text, "\n 20 | 8 | 1 | 1 | RECLAIM |");
	assert_null(strstr(text, " 0x100 "));
}

TEST(a_time_range_leaves_out_the_rest)
{
	KSYM_AUTO(ksym_freep)
	char *text = statistics(save_history(false, "5.10.0"), false,
				(struct ksym_filter){ .time = "1.5,3.5" });

	assert_holds(text, "allocated: 544\nTotal bytes freed: 0\n");
}

TEST(a_filter_chooses_allocations_and_keeps_their_frees)
{
	KSYM_AUTO(ksym_freep)
	char *text = statistics(save_history(false, "5.10.0"), false,
				(struct ksym_filter){ .cpus = "0" });

	/* CPU 1 freed the first object. */
	assert_holds(text,
		     " 0xa0 | 64/32 | 48/24 | 2 | 1 | 25.000%\n 0xb0 | 512/512 | 512/512 | 1 |");
	assert_holds(text, "allocated: 576\nTotal bytes freed: 544\n");
}

TEST(the_shared_printers_show_an_analysis)
{
	KSYM_AUTO(run_free) struct run run = { 0 };
	struct ksym_buf out = { 0 };
	const struct ksym_text_sink sink = { append, &out };
	KSYM_AUTO(ksym_freep) char *text = NULL;

	collect(&run, save_history(false, "5.10.0"), (struct ksym_filter){ 0 });
	for (int json = 0; json < 2; json++)
		assert_ok(ksym_tables_print(run.analysis.profile, &run.analysis.tables, NULL,
					    &(struct ksym_table_style){ .json = json }, &sink));
	text = squeeze(&out);
	assert_holds(
		text,
		"# Overhead Bytes Hits Callsite Mean Requested Ping-pong Frag First Last Certain Doubt Rank\n");
	assert_holds(text, " 96.00% 1536 3 0xb0 512 1536 0 0.00% 3.000000 5.000000 1 none 2\n");
	assert_holds(
		text,
		"{\"table\":\"slab-alloc\",\"overhead\":2.0000,\"bytes\":32,\"hit\":1,\"ptr\":\"0x100\",");
	assert_holds(
		text,
		"\"mean_bytes\":32,\"requested\":48,\"pingpong\":1,\"frag\":25.0000,"
		"\"first\":1000000000,\"last\":2000000000,\"certain\":1,\"doubt\":\"none\",\"rank\":2}\n");
	assert_holds(text, "\"order\":1,\"migtype\":\"MOVABLE\",\"gfp\":\"0x3\","
			   "\"gfp_flags\":\"GFP_KERNEL|__GFP_ZERO\",");
}

TEST(an_analysis_can_be_compared_and_folded)
{
	KSYM_AUTO(run_free) struct run all = { .analysis.browsable = true };
	KSYM_AUTO(run_free) struct run part = { 0 };
	KSYM_AUTO(ksym_fold_free) struct ksym_folded_stacks fold = { 0 };
	struct ksym_rows *tables[2];
	KSYM_AUTO(ksym_diff_free) struct ksym_diff diff = { { KSYM_DIFF_RATIO }, tables, 2 };
	const char *path = save_history(false, "5.10.0");

	collect(&all, path, (struct ksym_filter){ 0 });
	collect(&part, path, (struct ksym_filter){ .cpus = "1" });
	for (size_t i = 0; i < 2; i++) {
		const struct ksym_analysis_run *kmem = i ? &part.analysis : &all.analysis;

		assert_ok(ksym_rows_new(kmem->profile, kmem->tables.at->view,
					kmem->tables.at->events, NULL, &tables[i]));
	}
	assert_ok(ksym_diff_pair_rows(&diff));
	assert_int_equal(diff.rows.len, 2);
	assert_int_equal(ksym_diff_count(diff.rows.at[0], 0).period, 1536);
	assert_int_equal(ksym_diff_count(diff.rows.at[0], 1).period, 1024);
	ksym_rows_free(tables[0]);
	ksym_rows_free(tables[1]);

	assert_ok(ksym_fold_make(&fold, &(struct ksym_export_filter){ 0 }, all.analysis.profile,
				 NULL));
	assert_int_equal(fold.events.at[KMALLOC].totals[KSYM_FOLD_SUBJECT].period, 1600);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_and_totals_follow_the_history),
		cmocka_unit_test(live_keeps_what_was_not_freed),
		cmocka_unit_test(a_time_range_leaves_out_the_rest),
		cmocka_unit_test(a_filter_chooses_allocations_and_keeps_their_frees),
		cmocka_unit_test(the_shared_printers_show_an_analysis),
		cmocka_unit_test(an_analysis_can_be_compared_and_folded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
