// SPDX-License-Identifier: MIT
/* Address spaces over time, and their images. */
#include "support/check.h"

#include "space/lines.h"
#include "space/space.h"

enum {
	ADDRESSES = 200,
	CHANGES = 120,
	IMAGES = 8
};

/* The naive model: the newest change at or before the time that covers the address. */
static const struct ksym_region *model_find(const struct ksym_region *changes, uint64_t time,
					    uint64_t address)
{
	for (size_t i = KSYM_MIN(time / 10, (uint64_t)CHANGES); i--;) {
		if (changes[i].start <= address && address < changes[i].end)
			return changes[i].image ? &changes[i] : NULL;
	}
	return NULL;
}

static void compare_history(uint64_t seed)
{
	KSYM_AUTO(ksym_space_store_free) struct ksym_space_store store = { 0 };
	KSYM_AUTO(ksym_space_free) struct ksym_space space = { 0 };
	struct ksym_region changes[CHANGES];
	struct ksym_image images[IMAGES];

	for (size_t i = 0; i < CHANGES; i++) {
		uint64_t start = random_below(&seed, ADDRESSES),
			 which = random_below(&seed, IMAGES);

		changes[i] = (struct ksym_region){ start, start + random_below(&seed, 40), i,
						   which ? &images[which] : NULL };
		assert_ok(ksym_space_map(&store, &space, 10 * (i + 1), &changes[i]));
	}
	for (uint64_t time = 0; time < 10 * CHANGES + 20; time += 7) {
		for (uint64_t address = 0; address < ADDRESSES + 40; address++) {
			const struct ksym_region *wanted = model_find(changes, time, address);
			const struct ksym_region *found =
				ksym_layout_find(ksym_space_at(&space, time), address);

			assert_int_equal(found ? found->bias + 1 : 0,
					 wanted ? wanted->bias + 1 : 0);
		}
	}
}

TEST(lookups_agree_with_a_naive_model)
{
	for (uint64_t seed = 1; seed <= 20; seed++)
		compare_history(seed);
}

TEST(a_fork_keeps_the_parent_as_it_stood)
{
	KSYM_AUTO(ksym_space_store_free) struct ksym_space_store store = { 0 };
	KSYM_AUTO(ksym_space_free) struct ksym_space parent = { 0 };
	KSYM_AUTO(ksym_space_free) struct ksym_space child = { 0 };
	struct ksym_image old, new;

	assert_ok(ksym_space_map(&store, &parent, 1, &(struct ksym_region){ 10, 50, 0, &old }));
	assert_ok(ksym_space_reset(&child, 2, ksym_space_at(&parent, 2)));
	assert_ok(ksym_space_map(&store, &parent, 3, &(struct ksym_region){ 20, 30, 0, &new }));
	assert_ptr_equal(ksym_layout_find(ksym_space_at(&child, 9), 25)->image, &old);
	assert_ptr_equal(ksym_layout_find(ksym_space_at(&parent, 9), 25)->image, &new);
	assert_null(ksym_layout_find(ksym_space_at(&child, 1), 25));
}

static struct ksym_error *read_bytes(struct ksym_image *image KSYM_UNUSED, uint64_t offset,
				     struct ksym_image_bytes *out)
{
	if (offset < 4)
		out->bytes = (struct ksym_bytes){ (const uint8_t *)"code" + offset, 4 - offset };
	return NULL;
}

static struct ksym_error *give_lines(struct ksym_image *image KSYM_UNUSED, uint64_t offset,
				     struct ksym_lines *out)
{
	static const struct ksym_line line = { .line = 7 };

	if (offset >= 4)
		return ksym_error_coded(ENOENT, "past the end");
	*out = (struct ksym_lines){ &line, 1 };
	return NULL;
}

TEST(an_image_without_a_file_gives_its_own_bytes_and_lines)
{
	static const struct ksym_image_ops ops = { .read = read_bytes, .lines = give_lines };
	const struct ksym_lines *lines;
	struct ksym_image_bytes code;
	struct ksym_image image;

	ksym_image_init(&image, &ops, KSYM_IMAGE_BPF);
	assert_ok(ksym_image_read(&image, 2, &code));
	assert_memory_equal(code.bytes.data, "de", 2);
	assert_fails_with(ksym_image_read(&image, 4, &code), "no file holds");

	assert_ok(ksym_image_lines(&image, 2, &lines));
	assert_int_equal(lines->at->line, 7);
	assert_ok(ksym_image_lines(&image, 4, &lines));
	assert_string_equal(lines->why, "past the end");
	ksym_image_destroy(&image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_image_without_a_file_gives_its_own_bytes_and_lines),
		cmocka_unit_test(lookups_agree_with_a_naive_model),
		cmocka_unit_test(a_fork_keeps_the_parent_as_it_stood),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
