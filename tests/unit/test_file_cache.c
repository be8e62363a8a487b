// SPDX-License-Identifier: MIT
/* A kernel's cache of ELF files. */
#include "support/check.h"

#include <fcntl.h>

#include "kernel/file_cache.h"

struct slow_open {
	const char *fifo;
	struct ksym_file_cache cache;
	struct ksym_symbol_opts opts;
	struct ksym_error *failure;
};

static void *open_fifo(void *context)
{
	struct slow_open *slow = context;
	const struct ksym_elf *elf;

	slow->failure = ksym_file_cache_elf(&slow->cache, &slow->opts, slow->fifo,
					    KSYM_FILE_ANY_KIND, &elf);
	return NULL;
}

/* A FIFO stands for a download. With one lock for all files, this would never end. */
TEST(a_slow_file_holds_up_no_other)
{
	struct slow_open slow = { scratch_path("fifo"), KSYM_FILE_CACHE_INIT };
	const struct ksym_elf *elf;
	pthread_t thread;
	int writer;

	assert_int_equal(mkfifo(slow.fifo, 0600), 0);
	assert_int_equal(pthread_create(&thread, NULL, open_fifo, &slow), 0);
	writer = open(slow.fifo, O_WRONLY | O_CLOEXEC);
	assert_true(writer >= 0);

	assert_string_equal(ksym_file_cache_text(&slow.cache, "%d", 7), "7");
	assert_fails_with(
		ksym_file_cache_elf(&slow.cache, &slow.opts, scratch_path("other"), 0, &elf),
		"other");

	close(writer);
	pthread_join(thread, NULL);
	assert_fails_with(slow.failure, "fifo");
	/* The failure is remembered: a second open would wait for a writer. */
	open_fifo(&slow);
	assert_fails_with(slow.failure, "fifo");
	ksym_file_cache_free(&slow.cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_file_holds_up_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
