// SPDX-License-Identifier: MIT
#include "support/check.h"

#include <ftw.h>

void check_error(struct ksym_error *err, const char *wanted, const char *file, int line)
{
	bool as_wanted = err ? wanted && strstr(ksym_error_message(err), wanted) : !wanted;

	if (!as_wanted)
		print_error("wanted: %s\ngot:    %s\n", wanted ? wanted : "success",
			    err ? ksym_error_message(err) : "success");
	ksym_error_free(err);
	if (!as_wanted)
		_fail(file, line);
}

static struct ksym_arena paths;
static char *scratch;

static int remove_entry(const char *path, const struct stat *info KSYM_UNUSED, int kind KSYM_UNUSED,
			struct FTW *place KSYM_UNUSED)
{
	return remove(path);
}

static void remove_scratch(void)
{
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	ksym_arena_free(&paths);
}

const char *scratch_path(const char *name)
{
	if (!scratch) {
		const char *parent = getenv("TMPDIR");

		scratch =
			ksym_arena_printf(&paths, "%s/ksym-test-XXXXXX", parent ? parent : "/tmp");
		assert_non_null(mkdtemp(scratch));
		atexit(remove_scratch);
	}
	return ksym_arena_printf(&paths, "%s/%s", scratch, name);
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
	char *path = (char *)scratch_path(name);
	FILE *file;

	for (char *slash = path + strlen(scratch); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "wb");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
	return path;
}
