// SPDX-License-Identifier: MIT
/* The first lookups in a shared file, which build no table, give the answers of the whole table. */
#include "support/check.h"

#include <dlfcn.h>

#include "api/result.h"
#include "base/hash.h"

enum {
	ROUNDS = 300
};

static struct ksym_result look_up(const struct ksym_resolver *resolver, uint64_t offset)
{
	struct ksym_result result;

	assert_ok(ksym_resolve(resolver, offset, &result, sizeof(result)));
	return result;
}

struct opened {
	struct ksym_files *files;
	struct ksym_resolver *resolver;
};

static struct opened open_anew(const char *path)
{
	struct opened opened;

	assert_ok(ksym_files_open(NULL, &opened.files));
	assert_ok(ksym_resolver_open_elf(opened.files, path, KSYM_ELF_FILE_OFFSETS,
					 &opened.resolver));
	return opened;
}

static void close_opened(struct opened opened)
{
	ksym_resolver_close(opened.resolver);
	ksym_files_close(opened.files);
}

/* Looks at the first and last bytes of functions, and at any between. */
static void compare(const char *path)
{
	struct opened whole = open_anew(path);
	size_t without_table = 0;

	assert_ok(ksym_image_load(look_up(whole.resolver, 0).private_image));
	for (uint64_t seed = 0, round = 0; round < ROUNDS; seed++) {
		uint64_t offset = ksym_hash_u64(seed) % (2 << 20);
		struct ksym_result wanted = look_up(whole.resolver, offset), got;
		struct opened fresh;

		if (!wanted.symbol)
			continue;
		if (round++ % 3)
			offset += (round % 3 ? 0 : wanted.size) - wanted.offset - seed % 2;
		wanted = look_up(whole.resolver, offset);
		fresh = open_anew(path);
		got = look_up(fresh.resolver, offset);
		without_table += !ksym_result_location(&got).image->loaded;

		assert_string_equal(got.symbol ?: "", wanted.symbol ?: "");
		assert_string_equal(got.section ?: "", wanted.section ?: "");
		assert_string_equal(got.source, wanted.source);
		assert_int_equal(got.offset, wanted.offset);
		assert_int_equal(got.size, wanted.size);
		assert_int_equal(got.reason, wanted.reason);
		assert_int_equal(got.trust, wanted.trust);
		close_opened(fresh);
	}
	assert_true(without_table > ROUNDS / 4);
	close_opened(whole);
}

TEST(in_a_program)
{
	compare("/proc/self/exe");
}

TEST(in_libc_with_its_aliases_and_labels)
{
	Dl_info library;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
	compare(library.dli_fname);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(in_a_program),
		cmocka_unit_test(in_libc_with_its_aliases_and_labels),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
