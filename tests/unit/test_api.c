// SPDX-License-Identifier: MIT
/* The promises of include/ksym.h that built programs rely on. A change here breaks them. */
#include "support/check.h"

#include <pthread.h>

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
			       "ffffffff81000100 t show\n"
			       "ffffffff81000200 t show.isra.0\n"
			       "ffffffff81000300 T __memset\n"
			       "ffffffff81000300 W memset\n"
			       "ffffffff81000400 T _etext\n"
			       "ffffffff82000000 D jiffies\n"
			       "ffffffff82000008 D _edata\n";

/* An offset is so many bytes and so many pointers, which holds on 32 and 64 bits alike. */
#define assert_at(type, field, bytes, pointers) \
	assert_int_equal(offsetof(struct type, field), (bytes) + (pointers) * sizeof(void *))

TEST(options_keep_their_layout)
{
	const size_t head = offsetof(struct ksym_options, flags) + 8;

	assert_at(ksym_options, size, 0, 0);
	assert_int_equal(head, ksym_align_up(sizeof(size_t), _Alignof(uint64_t)) + 8);
	assert_at(ksym_options, kallsyms, head, 0);
	assert_at(ksym_options, vmlinux, head, 1);
	assert_at(ksym_options, proc_modules, head, 2);
	assert_at(ksym_options, module_paths, head, 3);
	assert_at(ksym_options, symfs, head, 4);
	assert_at(ksym_options, guest_kallsyms, head, 5);
	assert_at(ksym_options, guest_vmlinux, head, 6);
	assert_at(ksym_options, guest_modules, head, 7);
	assert_at(ksym_options, guest_mount, head, 8);
	assert_at(ksym_options, buildid_dir, head, 9);
	assert_at(ksym_options, debuginfod_urls, head, 10);
}

TEST(results_keep_their_layout)
{
	assert_at(ksym_result, address, 0, 0);
	assert_at(ksym_result, offset, 8, 0);
	assert_at(ksym_result, size, 16, 0);
	assert_at(ksym_result, symbol, 24, 0);
	assert_at(ksym_result, owner, 24, 1);
	assert_at(ksym_result, section, 24, 2);
	assert_at(ksym_result, source, 24, 3);
	assert_at(ksym_result, reason, 24, 4);
	assert_at(ksym_result, trust, 28, 4);
	assert_at(ksym_result, private_offset, 32, 4);
	assert_at(ksym_result, private_image, 40, 4);

	assert_at(ksym_source_line, function, 0, 0);
	assert_at(ksym_source_line, path, 0, 1);
	assert_at(ksym_source_line, line, 0, 2);
	assert_at(ksym_source_line, column, 4, 2);
	assert_at(ksym_source_line, inlined, 8, 2);
}

TEST(samples_keep_their_layout)
{
	assert_at(ksym_stack_frame, mode, 0, 0);
	assert_at(ksym_stack_frame, result, _Alignof(uint64_t), 0);

	assert_at(ksym_named_sample, time_ns, 0, 0);
	assert_at(ksym_named_sample, period, 8, 0);
	assert_at(ksym_named_sample, ip, 16, 0);
	assert_at(ksym_named_sample, event, 24, 0);
	assert_at(ksym_named_sample, comm, 24, 1);
	assert_at(ksym_named_sample, frames, 24, 2);
	assert_at(ksym_named_sample, depth, 24, 3);
	assert_at(ksym_named_sample, pid, 28, 3);
	assert_at(ksym_named_sample, tid, 32, 3);
	assert_at(ksym_named_sample, cpu, 36, 3);
}

TEST(constants_keep_their_values)
{
	static const char *const reasons[] = {
		"none",		"unmapped",   "gap",	    "stub",	"no-symbols", "stripped",
		"rejected",	"unreadable", "hidden",	    "unplaced", "unloaded",   "ambiguous",
		"lost-records", "no-jit-map", "guest-user", "unlisted", "stale",      "exited",
	};
	static const int trusts[] = { KSYM_TRUST_NONE, KSYM_TRUST_REJECTED, KSYM_TRUST_UNREFUTED,
				      KSYM_TRUST_VERIFIED };
	static const int modes[] = { KSYM_MODE_KERNEL,	     KSYM_MODE_USER,
				     KSYM_MODE_GUEST_KERNEL, KSYM_MODE_GUEST_USER,
				     KSYM_MODE_HYPERVISOR,   KSYM_MODE_UNKNOWN };

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		assert_string_equal(ksym_reason_name((enum ksym_reason)i), reasons[i]);
	for (size_t i = 0; i < ARRAY_SIZE(trusts); i++)
		assert_int_equal(trusts[i], i);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		assert_int_equal(modes[i], i);
	assert_int_equal(KSYM_OPEN_TRUST_SYMBOLS, 1);
	assert_int_equal(KSYM_OPEN_ANY_OWNER, 2);
	assert_int_equal(KSYM_OPEN_RUNNING, 4);
	assert_int_equal(KSYM_ELF_FILE_OFFSETS, 1);
	assert_int_equal(KSYM_STACK_SKIPPED, 1);
}

static struct ksym_resolver *open_text(const char *text)
{
	struct ksym_options options = { .size = sizeof(options) };
	char *path = strdup(scratch_file("kallsyms", text, strlen(text)));
	struct ksym_resolver *resolver;

	options.kallsyms = path;
	assert_ok(ksym_resolver_open(&options, &resolver));
	free(path);
	return resolver;
}

TEST(options_of_a_later_release_are_taken_unless_they_ask_for_more)
{
	struct {
		struct ksym_options known;
		uint64_t later;
	} options = { { .size = sizeof(options) } };
	struct ksym_resolver *resolver;

	options.known.kallsyms = scratch_file("kallsyms", kallsyms, strlen(kallsyms));
	assert_ok(ksym_resolver_open(&options.known, &resolver));
	ksym_resolver_close(resolver);

	options.later = 1;
	assert_fails_with(ksym_resolver_open(&options.known, &resolver), "sets a field");
	options.known.size = sizeof(options.known);
	options.known.flags = UINT64_C(1) << 40;
	assert_fails_with(ksym_resolver_open(&options.known, &resolver), "sets a flag");
	options.known.size = 0;
	assert_fails_with(ksym_resolver_open(&options.known, &resolver), "size must be set");
}

TEST(a_batch_fills_results_of_a_later_release)
{
	const uint64_t addresses[] = { 0xffffffff81000210, 0x1000, 0xffffffff81000104 };
	struct ksym_resolver *resolver = open_text(kallsyms);
	struct {
		struct ksym_result known;
		uint64_t later;
	} results[ARRAY_SIZE(addresses)];

	memset(results, 0xff, sizeof(results));
	assert_ok(
		ksym_resolve_batch(resolver, addresses, 3, &results[0].known, sizeof(results[0])));
	assert_string_equal(results[0].known.symbol, "show.isra.0");
	assert_string_equal(results[0].known.owner, "vmlinux");
	assert_null(results[1].known.symbol);
	assert_int_equal(results[1].known.reason, KSYM_REASON_UNMAPPED);
	assert_int_equal(results[2].known.offset, 4);
	assert_int_equal(results[2].known.size, 0x100);
	assert_int_equal(results[2].later, 0);

	assert_fails_with(ksym_resolve(resolver, 0, &results[0].known, 8), "is not the size");
	ksym_resolver_close(resolver);
}

static bool keep_first(void *context, const struct ksym_result *result)
{
	*(struct ksym_result *)context = *result;
	return false;
}

TEST(a_name_finds_aliases_and_data)
{
	struct ksym_resolver *resolver = open_text(kallsyms);
	struct ksym_result found = { 0 };

	assert_ok(ksym_resolve_name(resolver, "ext4", "show", keep_first, &found));
	assert_null(found.symbol);
	assert_ok(ksym_resolve_name(resolver, "vmlinux", "show", keep_first, &found));
	assert_int_equal(found.address, 0xffffffff81000100);

	assert_ok(ksym_resolve_name(resolver, NULL, "memset", keep_first, &found));
	assert_string_equal(found.symbol, "memset");
	assert_ok(ksym_resolve_name(resolver, NULL, "__memset", keep_first, &found));
	assert_string_equal(found.symbol, "__memset");

	assert_ok(ksym_resolve_name(resolver, NULL, "jiffies", keep_first, &found));
	assert_int_equal(found.address, 0xffffffff82000000);
	assert_int_equal(found.reason, KSYM_REASON_NONE);
	assert_true(ksym_ends_with(found.source, "/kallsyms"));
	ksym_resolver_close(resolver);
}

TEST(an_unfit_file_gives_a_warning_and_a_reason)
{
	struct ksym_resolver *resolver = open_text("00000000 T _stext\n00000000 T f\n");
	struct ksym_result result;

	assert_ok(ksym_resolve(resolver, 0xc0008000, &result, sizeof(result)));
	assert_int_equal(result.reason, KSYM_REASON_HIDDEN);
	assert_non_null(strstr(ksym_resolver_warning(resolver, 0), "kptr_restrict"));
	assert_null(ksym_resolver_warning(resolver, 100));
	ksym_resolver_close(resolver);
}

TEST(a_missing_file_is_an_error)
{
	struct ksym_options options = { sizeof(options), .kallsyms = scratch_path("absent") };
	struct ksym_recording *recording;
	struct ksym_resolver *resolver;

	assert_fails_with(ksym_resolver_open(&options, &resolver), "absent: No such file");
	assert_fails_with(ksym_recording_open(options.kallsyms, NULL, &recording), "absent");
	options = (struct ksym_options){ sizeof(options), .symfs = scratch_path("absent") };
	assert_fails_with(ksym_resolver_open(&options, &resolver), "absent: No such file");
}

struct racer {
	pthread_t thread;
	const struct ksym_files *files;
	const struct ksym_resolver *common;
	int named;
};

static bool is_named(const struct ksym_resolver *resolver, uint64_t address, const char *name)
{
	struct ksym_result results[2] = { 0 };
	struct ksym_build_id_frame frame;
	size_t count = 1;

	ksym_error_free(
		ksym_resolve_stack(resolver, NULL, &address, &count, 0, results, sizeof(*results))
			?: ksym_to_build_ids(resolver, &address, 1, &frame)
			?: ksym_resolve_build_ids(resolver, &frame, &count, 0, results + 1,
						  sizeof(*results)));
	return ksym_streq(results[0].symbol ?: "", name) &&
	       ksym_streq(results[1].symbol ?: "", name);
}

static void *open_and_look_up(void *context)
{
	struct racer *racer = context;

	for (int round = 0; round < 50; round++) {
		struct ksym_resolver *own = NULL;

		ksym_error_free(ksym_resolver_open_process(racer->files, getpid(), &own));
		racer->named += own && is_named(own, (uintptr_t)open_and_look_up, __func__) &&
				is_named(racer->common, (uintptr_t)open_and_look_up, __func__);
		ksym_resolver_close(own);
	}
	return NULL;
}

TEST(threads_share_files_and_a_process)
{
	struct ksym_resolver *common;
	struct ksym_files *files;
	struct racer racers[4];

	assert_ok(ksym_files_open(NULL, &files));
	assert_ok(ksym_resolver_open_process(files, getpid(), &common));
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		racers[i] = (struct racer){ .files = files, .common = common };
		assert_false(pthread_create(&racers[i].thread, NULL, open_and_look_up, &racers[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		pthread_join(racers[i].thread, NULL);
		assert_int_equal(racers[i].named, 50);
	}
	ksym_resolver_close(common);
	ksym_files_close(files);
}

TEST(a_call_that_a_resolver_cannot_serve_is_an_error)
{
	struct ksym_resolver *kernel = open_text(kallsyms), *ids;
	struct ksym_build_id_frame frame = { .status = 7 };
	struct ksym_files *files;
	struct ksym_result result;
	uint64_t address = 1;
	size_t count = 1;

	assert_ok(ksym_files_open(NULL, &files));
	assert_fails_with(ksym_resolver_open_process(files, -5, &ids), "no process has the pid");
	assert_fails_with(ksym_resolver_open_elf(files, "/bin/sh", 2, &ids), "a flag is set");
	assert_ok(ksym_resolver_open_build_ids(files, &ids));
	assert_fails_with(ksym_to_build_ids(kernel, &address, 1, &frame), "only user code");
	assert_fails_with(ksym_resolve_build_ids(ids, &frame, &count, 0, &result, sizeof(result)),
			  "neither a build id nor an address");
	assert_fails_with(ksym_resolve_stack(ids, NULL, &address, &count, 0, &result, 8),
			  "not the size");
	assert_fails_with(ksym_resolve_data_name(ids, NULL, "a.b", NULL, NULL), "only a kernel's");
	assert_ok(ksym_resolver_refresh(ids));
	assert_false(ksym_resolver_is_stale(ids) || ksym_resolver_is_stale(kernel));
	assert_int_equal(ksym_resolver_fd(kernel), -1);
	ksym_resolver_close(ids);
	ksym_resolver_close(kernel);
	ksym_files_close(files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_keep_their_layout),
		cmocka_unit_test(results_keep_their_layout),
		cmocka_unit_test(samples_keep_their_layout),
		cmocka_unit_test(constants_keep_their_values),
		cmocka_unit_test(options_of_a_later_release_are_taken_unless_they_ask_for_more),
		cmocka_unit_test(a_batch_fills_results_of_a_later_release),
		cmocka_unit_test(a_name_finds_aliases_and_data),
		cmocka_unit_test(an_unfit_file_gives_a_warning_and_a_reason),
		cmocka_unit_test(a_missing_file_is_an_error),
		cmocka_unit_test(threads_share_files_and_a_process),
		cmocka_unit_test(a_call_that_a_resolver_cannot_serve_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
