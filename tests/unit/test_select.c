// SPDX-License-Identifier: MIT
/* The priority of symbol sources, with a made-up tree in place of the running kernel. */
#include <inttypes.h>
#include <time.h>

#include "kernel/verify/source.h"
#include "support/toy_kernel.h"

#define RELEASE "6.1.0-toy"

struct run {
	struct ksym_symbol_opts opts;
	struct ksym_kernel_facts facts;
	struct ksym_module_list modules;
	struct ksym_recorded recorded;
};

static const char *kallsyms(const char *name, uint64_t text)
{
	char lines[256];
	int len = snprintf(lines, sizeof(lines),
			   "%" PRIx64 " T _text\n%" PRIx64 " T schedule\n%" PRIx64 " T _etext\n",
			   text, text + 0x100, text + 0x1000);

	return scratch_file(name, lines, (size_t)len);
}

static const char *tree(const char *name, const char *release, uint64_t text)
{
	char path[64], banner[64];

	snprintf(path, sizeof(path), "%s/proc/version", name);
	scratch_file(path, banner, (size_t)sprintf(banner, "Linux version %s (toy)\n", release));
	snprintf(path, sizeof(path), "%s/proc/kallsyms", name);
	kallsyms(path, text);
	return scratch_path(name);
}

static void start(struct run *run, enum ksym_kernel_role role)
{
	*run = (struct run){
		.facts = { role, 7, RELEASE, "x86_64", .recorded_at = time(NULL) },
		.recorded = { .modules = &run->modules },
	};
	run->facts.running_root = tree("running", RELEASE, TOY_TEXT);
	if (role == KSYM_KERNEL_HOST)
		run->recorded.core =
			(struct ksym_expected){ .ref_reloc_sym = "_text", .address = TOY_TEXT };
}

/* Checks the end of the selected list's path, and that the inputs are unchanged. */
static void expect(const struct run *run, const char *path, enum ksym_trust trust, bool running)
{
	KSYM_AUTO(ksym_file_cache_free) struct ksym_file_cache files = KSYM_FILE_CACHE_INIT;
	KSYM_AUTO(ksym_sources_free) struct ksym_sources sources = { 0 };
	struct ksym_select_input input = { &run->opts, &run->facts, &run->recorded, &files,
					   &sources };
	struct ksym_selection selection;
	struct run before;

	memcpy(&before, run, sizeof(before));
	assert_ok(ksym_select_sources(&input, &selection));
	assert_memory_equal(&before, run, sizeof(before));
	if (path)
		assert_true(ksym_ends_with(selection.identity.kallsyms ?: "", path));
	else
		assert_null(selection.identity.kallsyms);
	assert_int_equal(selection.kallsyms_source.trust, trust);
	assert_int_equal(selection.identity.running, running);
	ksym_vmlinux_image_free(selection.core);
}

TEST(each_source_of_the_host_gives_way_to_the_one_above_it)
{
	struct run run;

	start(&run, KSYM_KERNEL_HOST);
	expect(&run, "running/proc/kallsyms", KSYM_TRUST_VERIFIED, true);
	kallsyms("kcore_dir/kallsyms", TOY_TEXT);
	run.facts.kcore_dir = scratch_path("kcore_dir");
	expect(&run, "kcore_dir/kallsyms", KSYM_TRUST_VERIFIED, true);
	run.opts.symfs = tree("symfs", RELEASE, TOY_TEXT);
	expect(&run, "symfs/proc/kallsyms", KSYM_TRUST_UNREFUTED, true);
	run.opts.kallsyms = kallsyms("named", TOY_TEXT);
	expect(&run, "named", KSYM_TRUST_UNREFUTED, true);
}

TEST(a_rejected_source_gives_way_to_the_one_below_it)
{
	struct run run;

	start(&run, KSYM_KERNEL_HOST);
	run.opts.kallsyms = kallsyms("misaligned", TOY_TEXT + 0x1000);
	run.opts.symfs = tree("newer", "6.2.0-toy", TOY_TEXT);
	expect(&run, "running/proc/kallsyms", KSYM_TRUST_VERIFIED, true);
}

TEST(the_running_kernel_needs_the_recorded_release_address_and_boot)
{
	struct run run;

	start(&run, KSYM_KERNEL_HOST);
	run.facts.running_root = tree("newer", "6.2.0-toy", TOY_TEXT);
	expect(&run, NULL, KSYM_TRUST_NONE, false);
	run.facts.running_root = tree("moved", RELEASE, TOY_TEXT + 0x200000);
	expect(&run, NULL, KSYM_TRUST_NONE, false);

	start(&run, KSYM_KERNEL_HOST);
	run.facts.release = NULL;
	expect(&run, NULL, KSYM_TRUST_NONE, false);
	start(&run, KSYM_KERNEL_HOST);
	run.recorded.core.ref_reloc_sym = NULL;
	expect(&run, NULL, KSYM_TRUST_NONE, false);
}

TEST(without_a_recording_the_running_kernel_is_the_default)
{
	struct run run;

	start(&run, KSYM_KERNEL_STANDALONE);
	expect(&run, "running/proc/kallsyms", KSYM_TRUST_VERIFIED, true);
	run.opts.symfs = tree("symfs", RELEASE, TOY_TEXT);
	expect(&run, "symfs/proc/kallsyms", KSYM_TRUST_UNREFUTED, false);
	run.facts.is_running = true;
	expect(&run, "running/proc/kallsyms", KSYM_TRUST_VERIFIED, true);
}

static void expect_for_guest(const struct run *run, const char *path)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = NULL;

	expect(run, path, KSYM_TRUST_UNREFUTED, false);
	assert_ok(ksym_select_guest_source(&run->opts, run->facts.vmm_pid, &source));
	assert_true(ksym_ends_with(source->paths.kallsyms, path));
}

TEST(a_guest_and_its_snapshot_have_one_order_and_nothing_of_the_host)
{
	struct ksym_source *source;
	struct run run;

	start(&run, KSYM_KERNEL_GUEST);
	run.opts.kallsyms = kallsyms("named", TOY_TEXT);
	expect(&run, NULL, KSYM_TRUST_NONE, false);
	assert_fails_with(ksym_select_guest_source(&run.opts, 7, &source), "guest_mount");

	run.opts.guest_kallsyms = kallsyms("any-guest", TOY_TEXT);
	expect_for_guest(&run, "any-guest");
	tree("mount/7", RELEASE, TOY_TEXT);
	run.opts.guest_mount = scratch_path("mount");
	expect_for_guest(&run, "mount/7/proc/kallsyms");
	run.facts.vmm_pid = 8;
	expect_for_guest(&run, "any-guest");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_source_of_the_host_gives_way_to_the_one_above_it),
		cmocka_unit_test(a_rejected_source_gives_way_to_the_one_below_it),
		cmocka_unit_test(the_running_kernel_needs_the_recorded_release_address_and_boot),
		cmocka_unit_test(without_a_recording_the_running_kernel_is_the_default),
		cmocka_unit_test(a_guest_and_its_snapshot_have_one_order_and_nothing_of_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
