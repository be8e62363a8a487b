// SPDX-License-Identifier: MIT
/* User images, paths and the cache, with this test program as the file that ran. */
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <time.h>

#include "elf/file.h"
#include "find/cache.h"
#include "support/check.h"
#include "user/cache_add.h"

int main(void);

struct fixture {
	struct ksym_log log;
	struct ksym_symbol_opts symbol_opts;
	struct ksym_user_images *images;
};

static void set_up(struct fixture *fixture, const char *hostname, int64_t recorded_at)
{
	struct utsname own;

	uname(&own);
	*fixture = (struct fixture){ .log = KSYM_LOG_INIT, .symbol_opts.log = &fixture->log };
	assert_ok(ksym_user_images_new(
		&fixture->symbol_opts,
		&(struct ksym_user_facts){
			own.release, own.machine, hostname ? hostname : own.nodename, recorded_at,
			.clock.file_mtime =
				recorded_at ? (recorded_at + 1) * KSYM_NSEC_PER_SEC : 0 },
		&fixture->images));
}

static void tear_down(struct fixture *fixture)
{
	ksym_user_images_free(fixture->images);
	ksym_log_free(&fixture->log);
}

/* The map record that a recorder would make for an address of this process. */
static struct ksym_user_map own_map(uintptr_t address)
{
	struct ksym_user_map map = { .pid = getpid(), .executable = true };
	FILE *maps = fopen("/proc/self/maps", "r");
	static char line[4096];
	unsigned long long start = 0, end = 0, pgoff = 0, inode = 0;
	int name = 0;

	while (address < start || address >= end) {
		assert_non_null(fgets(line, sizeof(line), maps));
		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
		sscanf(line, "%llx-%llx %*s %llx %x:%x %llu %n", &start, &end, &pgoff,
		       &map.device_major, &map.device_minor, &inode, &name);
	}
	fclose(maps);
	*strchrnul(line, '\n') = '\0';
	map.start = start;
	map.size = end - start;
	map.pgoff = pgoff;
	map.inode = inode;
	map.path = line + name;
	return map;
}

static struct ksym_image *image_of(struct fixture *fixture, const struct ksym_user_map *map)
{
	struct ksym_region region;

	assert_ok(ksym_user_images_map(fixture->images, map, &region));
	return region.image;
}

static struct ksym_answer name_main(struct fixture *fixture, const struct ksym_user_map *map)
{
	struct ksym_answer answer;

	assert_ok(ksym_image_name(image_of(fixture, map),
				  (uintptr_t)main + 2 - map->start + map->pgoff, &answer));
	return answer;
}

static enum ksym_reason reason_for(const struct ksym_user_map *map, const char *hostname,
				   int64_t recorded_at)
{
	KSYM_AUTO(tear_down) struct fixture fixture;

	set_up(&fixture, hostname, recorded_at);
	return name_main(&fixture, map).reason;
}

TEST(a_file_without_a_recorded_id_must_be_the_very_file)
{
	const struct ksym_user_map own = own_map((uintptr_t)main);
	struct ksym_user_map map = own;

	assert_int_equal(reason_for(&map, NULL, time(NULL)), KSYM_REASON_NONE);
	assert_int_equal(reason_for(&map, "another-host", 0), KSYM_REASON_REJECTED);
	assert_int_equal(reason_for(&map, NULL, 1000), KSYM_REASON_REJECTED);
	map.inode++;
	assert_int_equal(reason_for(&map, NULL, 0), KSYM_REASON_REJECTED);

	map.inode = 0;
	assert_int_equal(reason_for(&map, NULL, 0), KSYM_REASON_NONE);
	assert_int_equal(reason_for(&map, "", 0), KSYM_REASON_REJECTED);
}

/* Pid 2 is the parent of the kernel's threads, whose entries in /proc fail in several ways. */
TEST(only_the_file_itself_can_be_unreadable)
{
	struct ksym_user_map map = own_map((uintptr_t)main);

	map.pid = 2;
	map.path = "/no/such/file";
	assert_int_equal(reason_for(&map, NULL, 0), KSYM_REASON_NO_SYMBOLS);
	map.path = scratch_file("cut", ELFMAG, SELFMAG);
	assert_int_equal(reason_for(&map, NULL, 0), KSYM_REASON_UNREADABLE);
}

TEST(a_name_that_stood_for_two_files_does_not_lend_its_id)
{
	struct ksym_user_map map = own_map((uintptr_t)main), other = map;
	KSYM_AUTO(tear_down) struct fixture fixture;
	struct ksym_build_id id;

	assert_ok(ksym_user_find_build_id(&map, &id));
	set_up(&fixture, NULL, 0);
	other.inode++;
	assert_ok(ksym_user_images_add_build_id(fixture.images, map.path, &id));
	assert_ptr_not_equal(image_of(&fixture, &map), image_of(&fixture, &other));

	assert_int_equal(name_main(&fixture, &other).reason, KSYM_REASON_AMBIGUOUS);
	assert_string_equal(name_main(&fixture, &map).symbol, "main");
	assert_int_equal(name_main(&fixture, &map).trust, KSYM_TRUST_VERIFIED);
}

TEST(a_kept_file_is_found_by_its_id)
{
	struct ksym_user_map map = own_map((uintptr_t)main);
	KSYM_AUTO(tear_down) struct fixture fixture;
	struct ksym_user_file_id id;
	struct ksym_object object;

	set_up(&fixture, "another-host", 0);
	fixture.symbol_opts.buildid_dir = scratch_path("kept");
	assert_ok(ksym_user_identify(&map, &(struct ksym_clock_ref){ 0 },
				     fixture.symbol_opts.buildid_dir, &id));
	map.build_id = id.build_id;
	map.path = "/no/such/file";

	assert_string_equal(name_main(&fixture, &map).symbol, "main");
	assert_ok(
		ksym_image_object(image_of(&fixture, &map), map.pgoff, KSYM_OBJECT_CODE, &object));
	assert_true(ksym_starts_with(object.elf->path, fixture.symbol_opts.buildid_dir));
}

TEST(the_vdso_is_kept_too)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_user_map map;
	struct ksym_user_file_id id;

	if (!getauxval(AT_SYSINFO_EHDR))
		skip();
	map = own_map(getauxval(AT_SYSINFO_EHDR));
	assert_ok(
		ksym_user_identify(&map, &(struct ksym_clock_ref){ 0 }, scratch_path("vdso"), &id));
	assert_ok(ksym_cache_find(scratch_path("vdso"), &id.build_id, KSYM_CACHE_VDSO, &path));
	assert_non_null(path);
}

static void encode_self(const struct ksym_user_map *map, struct ksym_buf *piece)
{
	KSYM_AUTO(tear_down) struct fixture fixture;

	set_up(&fixture, NULL, 0);
	assert_ok(ksym_user_image_encode(image_of(&fixture, map), piece));
}

TEST(stored_symbols_give_the_same_answers)
{
	struct ksym_user_map map = own_map((uintptr_t)main);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	KSYM_AUTO(tear_down) struct fixture here, there;

	set_up(&here, NULL, 0);
	set_up(&there, "another-host", 0);
	encode_self(&map, &piece);
	assert_ok(ksym_user_images_add_symbols(
		there.images, (struct ksym_bytes){ (uint8_t *)piece.data, piece.len }));

	for (uint64_t offset = map.pgoff; offset < map.pgoff + map.size; offset += 7) {
		struct ksym_answer wanted, got;

		assert_ok(ksym_image_name(image_of(&here, &map), offset, &wanted));
		assert_ok(ksym_image_name(image_of(&there, &map), offset, &got));
		assert_string_equal(got.symbol ?: "-", wanted.symbol ?: "-");
		assert_string_equal(got.section ?: "-", wanted.section ?: "-");
		assert_true(got.offset == wanted.offset && got.size == wanted.size &&
			    got.reason == wanted.reason);
	}
	assert_string_equal(name_main(&there, &map).source, "the recording");
}

TEST(damaged_stored_symbols_name_nothing)
{
	struct ksym_user_map map = own_map((uintptr_t)main);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	uint64_t seed = 5;

	encode_self(&map, &piece);
	for (size_t round = 0; round < 60; round++) {
		size_t at = round < 20 ? round / 2 : random_below(&seed, piece.len);
		struct ksym_bytes bytes = { (uint8_t *)piece.data, round % 2 ? at : piece.len };
		KSYM_AUTO(tear_down) struct fixture fixture;
		struct ksym_log_entry note;

		set_up(&fixture, "another-host", 0);
		piece.data[at] ^= 4;
		assert_ok(ksym_user_images_add_symbols(fixture.images, bytes));
		piece.data[at] ^= 4;
		assert_true(ksym_log_get(&fixture.log, 0, &note));
		assert_null(name_main(&fixture, &map).symbol);
	}
}

/* Headers lie at both ends of a file. The sanitizers judge what reading them does. */
TEST(damaged_files_give_an_answer_or_an_error)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob good = { 0 };
	size_t refused = 0, read = 0;
	uint64_t seed = 9;

	assert_ok(ksym_file_load("/bin/true", KSYM_FILE_STRING, &good));
	for (size_t round = 0; round < 1500; round++) {
		KSYM_AUTO(ksym_freep)
		uint8_t *bad = memcpy(malloc(good.size), good.data, good.size);
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
		KSYM_AUTO(tear_down) struct fixture fixture;
		struct ksym_answer answer;
		struct ksym_image *image;

		for (int i = 0; i < 24; i++) {
			size_t at = random_below(&seed, 2048);

			bad[i % 2 ? at : good.size - 1 - at] = (uint8_t)random_below(&seed, 256);
		}
		set_up(&fixture, NULL, 0);
		err = ksym_user_images_open(fixture.images, scratch_file("bad", bad, good.size),
					    &image);
		refused += err != NULL;
		if (err)
			continue;
		assert_ok(ksym_image_name(image, random_below(&seed, good.size), &answer));
		assert_true(!answer.symbol != !answer.reason);
		read++;
	}
	assert_true(refused && read);
}

TEST(paths_stay_under_their_root)
{
	static const char *const cases[][3] = {
		{ "/srv/tree/", "/usr//lib/./libc.so", "/srv/tree/usr/lib/libc.so" },
		{ "../tree", "/../../etc/shadow", "../tree/etc/shadow" },
		{ "/srv/tree", "a/b/../../../c/..", "/srv/tree" },
		{ "tree", "/lib/..hidden/...", "tree/lib/..hidden/..." },
		{ NULL, "../bin/sh", "/bin/sh" },
		{ "/", "", "/" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		KSYM_AUTO(ksym_freep) char *path = ksym_path_under(cases[i][0], "%s", cases[i][1]);

		assert_string_equal(path, cases[i][2]);
	}
}

TEST(the_cache_keeps_one_build_together)
{
	static const uint8_t md5[KSYM_BUILD_ID_MAX] = "sixteen-byte-md5";
	struct ksym_cache_entry first = { "/../../a", ksym_build_id_make(md5, 16) };
	struct ksym_cache_entry second = { "[kernel.kallsyms]", first.id };
	struct ksym_build_id padded = ksym_build_id_make(md5, sizeof(md5));
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries entries = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	const struct ksym_bytes bytes = { md5, 4 };
	const char *dir = scratch_path("cache");
	KSYM_AUTO(ksym_freep) char *path = NULL;

	assert_ok(ksym_cache_add_bytes(dir, &first, KSYM_CACHE_ELF, bytes));
	assert_ok(ksym_cache_add_bytes(dir, &second, KSYM_CACHE_KALLSYMS, bytes));
	assert_ok(ksym_cache_list(dir, NULL, &arena, &entries));
	assert_int_equal(entries.len, 2);
	assert_string_equal(entries.at[0].name, "/a");
	assert_string_equal(entries.at[1].name, "[kernel.kallsyms]");

	assert_ok(ksym_cache_remove(dir, &first));
	assert_fails_with(ksym_cache_remove(dir, &first), "is not in the cache");
	assert_ok(ksym_cache_find(dir, &padded, KSYM_CACHE_ELF, &path));
	assert_non_null(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_without_a_recorded_id_must_be_the_very_file),
		cmocka_unit_test(only_the_file_itself_can_be_unreadable),
		cmocka_unit_test(a_name_that_stood_for_two_files_does_not_lend_its_id),
		cmocka_unit_test(a_kept_file_is_found_by_its_id),
		cmocka_unit_test(the_vdso_is_kept_too),
		cmocka_unit_test(stored_symbols_give_the_same_answers),
		cmocka_unit_test(damaged_stored_symbols_name_nothing),
		cmocka_unit_test(damaged_files_give_an_answer_or_an_error),
		cmocka_unit_test(paths_stay_under_their_root),
		cmocka_unit_test(the_cache_keeps_one_build_together),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
