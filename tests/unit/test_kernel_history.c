// SPDX-License-Identifier: MIT
/* Modules and BPF programs that come and go, against a model that keeps every page at every time.
 */
#include "btf/program.h"
#include "space/lines.h"
#include "support/toy_kernel.h"

enum {
	HISTORIES = 60,
	STEPS = 80,
	PAGES = 24,
	OWNERS = 10, /* the even ones are modules, the odd ones programs */
	MANY = 100000,
};

struct history {
	uint64_t seed;
	struct {
		unsigned int first, pages; /* no pages: not loaded */
	} owners[OWNERS];
	char names[STEPS + 1][PAGES][16];
};

static uint64_t page_address(unsigned int page)
{
	return TOY_MODULES + page * KSYM_PAGE;
}

static void announce(struct history *history, struct toy *toy, unsigned int owner, uint64_t time,
		     bool loaded)
{
	unsigned int first = history->owners[owner].first, pages = history->owners[owner].pages;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	char name[8];

	snprintf(name, sizeof(name), "t%u", owner);
	for (unsigned int i = 0; i < pages; i++)
		snprintf(history->names[time][first + i], sizeof(**history->names),
			 owner % 2 ? "%s" : "%s_%u", name, i);
	if (!loaded)
		memset(&history->names[time][first], 0, pages * sizeof(**history->names));

	if (owner % 2) {
		assert_ok(ksym_kernel_add_code(
			toy->kernel,
			&(struct ksym_kernel_code){ time, page_address(first), pages * KSYM_PAGE,
						    name, true, !loaded }));
		return;
	}
	if (loaded)
		toy_pack_load(toy_module(name, page_address(first), pages), time, &piece);
	else
		toy_pack_unload(name, time, &piece);

	/* The user may have traced the same event. */
	if (random_below(&history->seed, 3) == 0)
		assert_ok(ksym_kernel_add_module_event(toy->kernel, time, name, loaded));
	toy_feed(toy, &piece);
	if (random_below(&history->seed, 3) == 0)
		assert_ok(ksym_kernel_add_module_event(toy->kernel, time, name, loaded));
}

static void step(struct history *history, struct toy *toy, uint64_t time)
{
	unsigned int owner = (unsigned int)random_below(&history->seed, OWNERS);
	unsigned int pages = 1 + (unsigned int)random_below(&history->seed, 4);
	unsigned int first = (unsigned int)random_below(&history->seed, PAGES - pages + 1);

	memcpy(history->names[time], history->names[time - 1], sizeof(*history->names));
	if (history->owners[owner].pages) {
		announce(history, toy, owner, time, false);
		history->owners[owner].pages = 0;
		return;
	}

	for (unsigned int i = 0; i < pages; i++)
		if (*history->names[time][first + i])
			return;
	history->owners[owner].first = first;
	history->owners[owner].pages = pages;
	announce(history, toy, owner, time, true);
}

static bool count_symbol(void *count, struct ksym_image *image,
			 const struct ksym_symbol *symbol KSYM_UNUSED)
{
	*(size_t *)count += image->kind == KSYM_IMAGE_MODULE;
	return true;
}

static void check_moment(struct history *history, const struct toy *toy, uint64_t time)
{
	size_t module_pages = 0, module_symbols = 0;

	for (unsigned int page = 0; page < PAGES; page++) {
		uint64_t address = page_address(page) + random_below(&history->seed, KSYM_PAGE);
		const char *name = history->names[time][page];

		assert_string_equal(toy_ask(toy, time, address).symbol ?: "", name);
		module_pages += !!strchr(name, '_');
		if (time && strcmp(name, history->names[time - 1][page]) != 0)
			assert_int_not_equal(ksym_kernel_epoch(toy->kernel, time),
					     ksym_kernel_epoch(toy->kernel, time - 1));
	}
	assert_ok(ksym_kernel_each_symbol(toy->kernel, time, NULL, NULL, count_symbol,
					  &module_symbols));
	assert_int_equal(module_symbols, module_pages);
}

TEST(histories_answer_as_the_model_does_however_often_they_settle)
{
	static struct history history;

	for (uint64_t seed = 1; seed <= HISTORIES; seed++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf first = { 0 };
		uint64_t first_comes_at = 1 + seed % STEPS;
		struct toy toy = { 0 };

		history = (struct history){ .seed = seed };
		toy_open(&toy, KSYM_KERNEL_HOST);
		toy_pack_first(NULL, &first);
		for (uint64_t time = 1; time <= STEPS; time++) {
			if (time == first_comes_at)
				toy_feed(&toy, &first);
			step(&history, &toy, time);
			if (seed % 2 && random_below(&history.seed, 4) == 0)
				check_moment(&history, &toy, time);
		}

		for (uint64_t time = 0; time <= STEPS; time++)
			check_moment(&history, &toy, time);
		assert_string_equal(toy_name(&toy, 0, TOY_TEXT + 0x100), "schedule");
		toy_close(&toy);
	}
}

static void load(struct toy *toy, struct ksym_symlist *module, uint64_t time)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };

	toy_pack_load(module, time, &piece);
	toy_feed(toy, &piece);
}

TEST(a_size_that_counts_data_hides_no_neighbour)
{
	struct ksym_symlist *large = toy_module("large", page_address(0), 2);
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	large->size = 20 * KSYM_PAGE;
	load(&toy, toy_module("older", page_address(4), 1), 1);
	load(&toy, large, 2);
	load(&toy, toy_module("newer", page_address(2), 1), 3);
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 4, "large", false));

	assert_string_equal(toy_name(&toy, 2, page_address(4)), "older_0");
	assert_string_equal(toy_name(&toy, 3, page_address(1)), "large_1");
	assert_string_equal(toy_name(&toy, 4, page_address(1)), "(unloaded)");
	assert_string_equal(toy_name(&toy, 4, page_address(2)), "newer_0");
	toy_close(&toy);
}

TEST(init_code_ends_when_another_module_may_have_its_place)
{
	struct ksym_symlist *seen = toy_module("seen", page_address(0), 1);
	struct ksym_symlist *missed = toy_module("missed", page_address(1), 1);
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	toy_add_section(seen, ".init.text", page_address(9));
	toy_add_symbol(seen, "seen_init", page_address(9));
	toy_add_section(missed, ".init.text", page_address(9));
	load(&toy, seen, 1);
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 2, "unseen", true));
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 3, "unseen", false));
	load(&toy, missed, 4);

	assert_string_equal(toy_name(&toy, 1, page_address(9) + 8), "seen_init");
	assert_string_equal(toy_ask(&toy, 1, page_address(9)).section, ".init.text");
	assert_string_equal(toy_name(&toy, 2, page_address(9) + 8), "(unplaced)");
	assert_string_equal(toy_name(&toy, 3, page_address(9) + 8), "(unloaded)");
	assert_string_equal(toy_name(&toy, 4, page_address(9) + 8), "(unloaded)");
	assert_string_equal(toy_name(&toy, 4, page_address(0)), "seen_0");
	toy_close(&toy);
}

TEST(a_piece_that_comes_after_the_unload_revives_nothing)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf first = { 0 };
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	toy_pack_first(NULL, &first);
	toy_feed(&toy, &first);
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 1, "brief", true));
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 2, "brief", false));
	assert_string_equal(toy_name(&toy, 1, page_address(0)), "(unplaced)");
	load(&toy, toy_module("brief", page_address(0), 1), 1);
	assert_null(toy_ask(&toy, 3, page_address(0)).symbol);
	toy_close(&toy);
}

TEST(only_a_module_that_is_still_loaded_can_yet_be_placed)
{
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	assert_ok(ksym_kernel_add_module_event(toy.kernel, 1, "brief", true));
	assert_ok(ksym_kernel_update(toy.kernel));
	assert_true(ksym_kernel_identity(toy.kernel)->has_unplaced_module);

	assert_ok(ksym_kernel_add_module_event(toy.kernel, 2, "brief", false));
	assert_ok(ksym_kernel_update(toy.kernel));
	assert_false(ksym_kernel_identity(toy.kernel)->has_unplaced_module);
	toy_close(&toy);
}

TEST(perfs_made_up_name_gives_way_to_the_oldest_program_at_the_address)
{
	struct ksym_kernel_code code = { 0, TOY_MODULES, 41, "bpf_prog_0123456789abcdef_F", true };
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	assert_ok(ksym_kernel_add_bpf_name(toy.kernel, TOY_MODULES, 41, "bpf_prog_aa_resident"));
	assert_ok(ksym_kernel_add_bpf_name(toy.kernel, TOY_MODULES, 41, "bpf_prog_bb_later"));
	assert_ok(ksym_kernel_add_code(toy.kernel, &code));
	code.time = 5;
	code.name = "bpf_prog_bb_later";
	assert_ok(ksym_kernel_add_code(toy.kernel, &code));

	assert_string_equal(toy_name(&toy, 4, TOY_MODULES + 40), "bpf_prog_aa_resident");
	assert_string_equal(toy_name(&toy, 5, TOY_MODULES + 40), "bpf_prog_bb_later");
	assert_null(toy_ask(&toy, 5, TOY_MODULES + 41).symbol);
	toy_close(&toy);
}

static uint32_t count_bpf_lines(const char *release, const char *kernel_function)
{
	KSYM_AUTO(ksym_freep)
	char *kallsyms = ksym_format(
		"ffffffff81000000 T _text\nffffffff81000100 T %s\nffffffff81001000 T _etext\n",
		kernel_function);
	const struct ksym_kernel_facts facts = { KSYM_KERNEL_HOST, .machine = "x86_64",
						 .release = release };
	const struct ksym_bpf_line line = { .line_col = 7 << 10 };
	const struct ksym_bpf_function function = { TOY_MODULES,    41, "", .program_id = 3,
						    .lines = &line, 1 };
	struct toy toy = { .log = KSYM_LOG_INIT, .symbol_opts.log = &toy.log };
	const struct ksym_lines *lines;
	struct ksym_location location;
	uint32_t count;

	toy.symbol_opts.kallsyms = scratch_file("kallsyms", kallsyms, strlen(kallsyms));
	assert_ok(ksym_kernel_new(&toy.symbol_opts, &facts, &toy.kernel));
	assert_ok(ksym_kernel_add_bpf_program(toy.kernel, &function));
	assert_ok(ksym_kernel_add_code(
		toy.kernel,
		&(struct ksym_kernel_code){ 1, TOY_MODULES, 41, "bpf_prog_aa_f", true }));
	ksym_kernel_add_bpf_load(toy.kernel, 3);
	assert_string_equal(toy_name(&toy, 2, TOY_MODULES), "bpf_prog_aa_f");
	location = ksym_kernel_locate(toy.kernel, 2, TOY_MODULES + 8);
	assert_ok(ksym_image_lines(location.image, location.offset, &lines));
	count = lines->count;
	toy_close(&toy);
	return count;
}

TEST(a_kernel_with_cfi_gives_no_misplaced_bpf_lines)
{
	assert_int_equal(count_bpf_lines("6.12.0-toy", "schedule"), 1);
	assert_int_equal(count_bpf_lines("6.6.0-toy", "report_cfi_failure"), 1);
	assert_int_equal(count_bpf_lines("6.12.0-toy", "report_cfi_failure"), 0);
}

/* Each of these updates the kernel after every change: anything quadratic would run for hours. */
TEST(a_hundred_thousand_programs)
{
	struct toy toy = { 0 };
	char name[32];

	toy_open(&toy, KSYM_KERNEL_HOST);
	for (unsigned int i = 0; i < MANY; i++) {
		struct ksym_kernel_code code = { 1 + i, TOY_MODULES + 64 * (uint64_t)i, 48, name,
						 true };

		snprintf(name, sizeof(name), "bpf_prog_%u", i);
		assert_ok(ksym_kernel_add_code(toy.kernel, &code));
		assert_string_equal(toy_name(&toy, code.time, code.start + 47), name);
	}
	assert_string_equal(toy_name(&toy, MANY, TOY_MODULES), "bpf_prog_0");
	assert_null(toy_ask(&toy, 1, TOY_MODULES + 64).symbol);
	toy_close(&toy);
}

TEST(a_hundred_thousand_reloads_share_their_images)
{
	static const char *const names[] = { "ping", "pong" }, *const symbols[] = { "ping_0",
										    "pong_0" };
	struct toy toy = { 0 };
	size_t images;

	toy_open(&toy, KSYM_KERNEL_HOST);
	for (uint64_t i = 0; i < MANY; i++) {
		load(&toy, toy_module(names[i % 2], TOY_MODULES, 1), 1 + 2 * i);
		assert_ok(ksym_kernel_add_module_event(toy.kernel, 2 + 2 * i, names[i % 2], false));
		assert_string_equal(toy_name(&toy, 1 + 2 * i, TOY_MODULES), symbols[i % 2]);
	}
	assert_string_equal(toy_name(&toy, 3, TOY_MODULES), "pong_0");
	assert_string_equal(toy_name(&toy, 4, TOY_MODULES), "(unloaded)");
	ksym_kernel_images(toy.kernel, &images);
	assert_int_equal(images, 3);
	toy_close(&toy);
}

TEST(a_hundred_thousand_maps_in_a_stream)
{
	struct toy toy = { 0 };
	char path[32];

	toy_open(&toy, KSYM_KERNEL_HOST);
	for (unsigned int i = 0; i < MANY; i++) {
		struct ksym_kernel_map map = { i, page_address(i), KSYM_PAGE, 0, path };

		snprintf(path, sizeof(path), "[m%u]", i);
		assert_ok(ksym_kernel_add_map(toy.kernel, &map));
		assert_ok(ksym_kernel_update(toy.kernel));
		assert_string_equal(ksym_kernel_locate(toy.kernel, i, map.start).image->dso, path);
	}
	toy_close(&toy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(histories_answer_as_the_model_does_however_often_they_settle),
		cmocka_unit_test(a_size_that_counts_data_hides_no_neighbour),
		cmocka_unit_test(init_code_ends_when_another_module_may_have_its_place),
		cmocka_unit_test(a_piece_that_comes_after_the_unload_revives_nothing),
		cmocka_unit_test(only_a_module_that_is_still_loaded_can_yet_be_placed),
		cmocka_unit_test(perfs_made_up_name_gives_way_to_the_oldest_program_at_the_address),
		cmocka_unit_test(a_kernel_with_cfi_gives_no_misplaced_bpf_lines),
		cmocka_unit_test(a_hundred_thousand_programs),
		cmocka_unit_test(a_hundred_thousand_reloads_share_their_images),
		cmocka_unit_test(a_hundred_thousand_maps_in_a_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
