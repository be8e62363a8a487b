// SPDX-License-Identifier: MIT
/* Snapshots of a kernel's symbols: taking them, and naming addresses from them. */
#include "kernel/source/sysfs.h"
#include "support/toy_kernel.h"

/* "old" is there from the start and goes at 10. "new" takes its place at 20. */
struct story {
	struct ksym_buf pieces[3];
};

static void write_story(struct story *story)
{
	toy_pack_first(toy_module("old", TOY_MODULES, 2), &story->pieces[0]);
	toy_pack_unload("old", 10, &story->pieces[1]);
	toy_pack_load(toy_module("new", TOY_MODULES, 1), 20, &story->pieces[2]);
}

static void free_story(struct story *story)
{
	for (size_t i = 0; i < ARRAY_SIZE(story->pieces); i++)
		ksym_buf_free(&story->pieces[i]);
}

static void tell_story(const struct story *story, struct toy *toy)
{
	toy_open(toy, KSYM_KERNEL_HOST);
	for (size_t i = 0; i < ARRAY_SIZE(story->pieces); i++)
		toy_feed(toy, &story->pieces[i]);
}

TEST(pieces_alone_name_everything_silently)
{
	KSYM_AUTO(free_story) struct story story = { 0 };
	struct toy toy = { 0 };

	write_story(&story);
	tell_story(&story, &toy);
	assert_string_equal(toy_name(&toy, 5, TOY_TEXT + 0xfff), "schedule");
	assert_string_equal(toy_name(&toy, 5, TOY_TEXT + 0x1000), "(unmapped)");
	assert_string_equal(toy_name(&toy, 9, TOY_MODULES + KSYM_PAGE), "old_1");
	assert_string_equal(toy_name(&toy, 10, TOY_MODULES), "(unloaded)");
	assert_string_equal(toy_name(&toy, 20, TOY_MODULES), "new_0");
	assert_string_equal(toy_name(&toy, 20, TOY_MODULES + KSYM_PAGE), "(unloaded)");
	assert_int_equal(toy_ask(&toy, 20, TOY_MODULES).trust, KSYM_TRUST_VERIFIED);
	assert_false(toy_warned(&toy, ""));
	toy_close(&toy);
}

static void check_no_wrong_name(const struct story *story)
{
	struct toy toy = { 0 };

	tell_story(story, &toy);
	assert_string_equal(toy_ask(&toy, 5, TOY_TEXT + 0x100).symbol ?: "schedule", "schedule");
	assert_string_equal(toy_ask(&toy, 5, TOY_MODULES).symbol ?: "old_0", "old_0");
	assert_string_equal(toy_ask(&toy, 20, TOY_MODULES).symbol ?: "new_0", "new_0");
	assert_true(toy_warned(&toy, "snapshot is not used"));
	toy_close(&toy);
}

TEST(any_damaged_byte_or_cut_is_noticed)
{
	KSYM_AUTO(free_story) struct story story = { 0 };

	write_story(&story);
	for (struct ksym_buf *piece = story.pieces; piece < story.pieces + 3; piece++) {
		size_t len = piece->len;

		for (size_t i = 0; i < len; i++) {
			piece->data[i] ^= (char)(1 << i % 8);
			check_no_wrong_name(&story);
			piece->data[i] ^= (char)(1 << i % 8);
			piece->len = i;
			check_no_wrong_name(&story);
			piece->len = len;
		}
	}
}

TEST(losing_both_the_unload_and_the_load_leaves_no_old_name)
{
	KSYM_AUTO(free_story) struct story story = { 0 };

	write_story(&story);
	story.pieces[1].data[2] ^= 1;
	for (size_t i = 0; i < story.pieces[2].len; i++) {
		story.pieces[2].data[i] ^= 1;
		check_no_wrong_name(&story);
		story.pieces[2].data[i] ^= 1;
	}
}

/* A stored piece, so that the format cannot change unnoticed: "m" loads at time 20. */
TEST(format_1_is_read_on_any_host)
{
	static const char bytes[] =
		"\x01\x02\x14\x6d\x00\x27\x2c\x2e\x35\x28\x97\xdb\xaf\x6b\x68\xf7\xd0\x07"
		"\xb2\x34\x69\xb1\x48\x28\xb5\x2f\xfd\x00\x58\x1d\x01\x00\xe8\x01\x6d\x00"
		"\x6d\x2e\x6b\x6f\x00\x03\x00\x00\x80\x80\x80\x80\xfc\xff\xff\xff\xff\x01"
		"\x80\x20\x00\x01\x20\x11\x66\x00\x01\x00\xc5\x36\xc7";
	struct toy toy = { 0 };

	toy_open(&toy, KSYM_KERNEL_HOST);
	assert_ok(ksym_kernel_add_snapshot(
		toy.kernel, (struct ksym_bytes){ (const uint8_t *)bytes, sizeof(bytes) - 1 }));
	assert_null(toy_ask(&toy, 19, TOY_MODULES).symbol);
	assert_string_equal(toy_name(&toy, 20, TOY_MODULES + 0x1f), "f");
	assert_string_equal(toy_name(&toy, 20, TOY_MODULES + 0x20), "(gap)");
	assert_string_equal(toy_ask(&toy, 20, TOY_MODULES).source, "snapshot of m.ko");
	toy_close(&toy);
}

static const char *scratch_text(const char *name, const char *text)
{
	return scratch_file(name, text, strlen(text));
}

TEST(a_guests_piece_comes_from_its_own_tree)
{
	struct ksym_symbol_opts symbol_opts = { .guest_mount = scratch_path("mount") };
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *taken = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	struct ksym_snapshot_map map;
	struct toy toy = { 0 };

	scratch_text("mount/7/proc/kallsyms",
		     "ffffffff81000000 T _text\nffffffff81000000 T start\n"
		     "ffffffff81000800 T _etext\nffffffffc0000000 t spin\t[hot]\n");
	scratch_text("mount/7/proc/modules", "hot 8192 0 - Live 0xffffffffc0000000\n");
	scratch_text("mount/7/sys/module/hot/sections/.text", "0xffffffffc0000000\n");
	scratch_text("mount/7/sys/module/hot/sections/.rodata", "0xffffffffc0001000\n");
	assert_fails_with(ksym_snapshot_take_guest(&symbol_opts, 8, &taken),
			  "mount/8/proc/kallsyms");
	assert_ok(ksym_snapshot_take_guest(&symbol_opts, 7, &taken));

	assert_true(ksym_snapshot_map(taken, 0, &map));
	assert_int_equal(map.size, 0x800);
	assert_true(ksym_snapshot_map(taken, 1, &map));
	assert_string_equal(map.name, "hot");
	assert_false(ksym_snapshot_map(taken, 2, &map));

	assert_ok(ksym_snapshot_pack(taken, &piece));
	toy_open(&toy, KSYM_KERNEL_GUEST);
	toy_feed(&toy, &piece);
	assert_string_equal(toy_name(&toy, 1, TOY_TEXT), "start");
	assert_string_equal(toy_name(&toy, 1, TOY_MODULES + 0xfff), "spin");
	assert_string_equal(toy_name(&toy, 1, TOY_MODULES + 0x1000), "(gap)");
	toy_close(&toy);
}

static bool check_same(void *toy, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	struct toy *pair = toy;

	assert_string_equal(toy_ask(&pair[0], 1, symbol->start).symbol ?: "",
			    toy_ask(&pair[1], 1, symbol->start).symbol ?: "");
	return true;
}

TEST(the_running_kernels_piece_names_as_the_kernel_does)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *taken = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	struct toy pair[2] = { 0 };
	size_t before, after;
	uint64_t text;

	assert_ok(ksym_procfs_address("/", "_stext", &text));
	if (!text) {
		print_message("this user may not see the kernel's addresses\n");
		skip();
	}
	assert_ok(ksym_snapshot_take(&taken));
	assert_ok(ksym_snapshot_pack(taken, &piece));
	toy_open(&pair[0], KSYM_KERNEL_STANDALONE);
	toy_open(&pair[1], KSYM_KERNEL_GUEST);
	toy_feed(&pair[1], &piece);
	assert_non_null(toy_ask(&pair[1], 1, text).symbol);

	assert_ok(ksym_kernel_update(pair[0].kernel));
	assert_ok(ksym_kernel_each_symbol(pair[0].kernel, 1, "vmlinux", NULL, check_same, pair));
	ksym_kernel_images(pair[0].kernel, &before);
	assert_ok(ksym_kernel_refresh(pair[0].kernel));
	ksym_kernel_images(pair[0].kernel, &after);
	assert_true(after < 2 * before);
	assert_int_equal(toy_ask(&pair[0], 1, text).trust, KSYM_TRUST_VERIFIED);
	toy_close(&pair[0]);
	toy_close(&pair[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_alone_name_everything_silently),
		cmocka_unit_test(any_damaged_byte_or_cut_is_noticed),
		cmocka_unit_test(losing_both_the_unload_and_the_load_leaves_no_old_name),
		cmocka_unit_test(format_1_is_read_on_any_host),
		cmocka_unit_test(a_guests_piece_comes_from_its_own_tree),
		cmocka_unit_test(the_running_kernels_piece_names_as_the_kernel_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
