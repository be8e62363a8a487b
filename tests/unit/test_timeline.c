// SPDX-License-Identifier: MIT
/* The timeline, fed with decoded records and no recording. */
#include "support/check.h"
#include "timeline/timeline.h"

enum {
	PARENT = 100,
	CHILD = 101,
	BASE = 0x400000,
};

static const struct ksym_symbol_opts defaults;

static void start(struct ksym_timeline *timeline)
{
	assert_ok(ksym_timeline_init(timeline, &defaults,
				     &(struct ksym_kernel_facts){ KSYM_KERNEL_HOST,
								  .release = "0.0-test",
								  .machine = "x86_64" },
				     &(struct ksym_user_facts){ 0 }));
}

static void apply(struct ksym_timeline *timeline, uint64_t time, struct ksym_perf_sideband record)
{
	record.tid = record.pid;
	record.time = time;
	assert_ok(ksym_timeline_apply(timeline, time, &record));
}

static void exec(struct ksym_timeline *timeline, uint64_t time, int32_t pid, const char *path)
{
	apply(timeline, time,
	      (struct ksym_perf_sideband){ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, .pid = pid,
					   .comm.name = ksym_basename(path) });
	apply(timeline, time + 1,
	      (struct ksym_perf_sideband){ PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, .pid = pid,
					   .mmap = { BASE, 0x1000, .path = path } });
}

static const char *comm_at(struct ksym_timeline *timeline, int32_t tid, uint64_t time)
{
	const char *comm;

	assert_ok(ksym_timeline_comm(timeline, tid, time, &comm));
	return comm;
}

static struct ksym_location locate(struct ksym_timeline *timeline, enum ksym_mode mode, int32_t pid,
				   uint64_t time, uint64_t address)
{
	struct ksym_perf_sample sample = { .pid = pid, .tid = pid };
	struct ksym_machine *last_guest = NULL;
	struct ksym_addr_context context;

	assert_ok(ksym_timeline_context(timeline, &sample, mode, time, &last_guest, &context));
	return context.kernel ? ksym_kernel_locate(context.kernel, time, address)
			      : ksym_addr_context_locate(&context, address);
}

TEST(a_child_has_its_parents_maps_and_name_until_it_execs)
{
	KSYM_AUTO(ksym_timeline_free) struct ksym_timeline timeline;

	start(&timeline);
	exec(&timeline, 10, PARENT, "/bin/first");
	apply(&timeline, 20,
	      (struct ksym_perf_sideband){ PERF_RECORD_FORK, .pid = CHILD,
					   .task = { PARENT, PARENT } });
	exec(&timeline, 30, CHILD, "/bin/second");

	assert_string_equal(comm_at(&timeline, CHILD, 15), ":101");
	assert_string_equal(comm_at(&timeline, CHILD, 25), "first");
	assert_string_equal(comm_at(&timeline, CHILD, 35), "second");
	assert_ptr_equal(locate(&timeline, KSYM_MODE_USER, CHILD, 15, BASE).image,
			 &timeline.unmapped.image);
	assert_string_equal(locate(&timeline, KSYM_MODE_USER, CHILD, 25, BASE).image->path,
			    "/bin/first");
	assert_string_equal(locate(&timeline, KSYM_MODE_USER, CHILD, 35, BASE).image->path,
			    "/bin/second");
	assert_string_equal(locate(&timeline, KSYM_MODE_USER, PARENT, 35, BASE).image->path,
			    "/bin/first");
	assert_ptr_equal(locate(&timeline, KSYM_MODE_GUEST_USER, PARENT, 35, BASE).image,
			 &timeline.guest_user.image);
}

static const char *kernel_name_at(struct ksym_timeline *timeline, uint64_t time, uint64_t address)
{
	struct ksym_location location = locate(timeline, KSYM_MODE_KERNEL, 0, time, address);
	struct ksym_answer answer;

	assert_ok(ksym_image_name(location.image, location.offset, &answer));
	return answer.symbol;
}

TEST(a_bpf_program_is_named_only_while_it_is_loaded)
{
	const uint64_t address = UINT64_C(0xffffffffc0001000);
	struct ksym_perf_sideband record = {
		PERF_RECORD_KSYMBOL,
		.ksymbol = { address, 0x40, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, "bpf_prog_1_count" }
	};
	KSYM_AUTO(ksym_timeline_free) struct ksym_timeline timeline;

	start(&timeline);
	apply(&timeline, 10, record);
	record.ksymbol.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	apply(&timeline, 20, record);

	assert_null(kernel_name_at(&timeline, 5, address));
	assert_string_equal(kernel_name_at(&timeline, 15, address), "bpf_prog_1_count");
	assert_null(kernel_name_at(&timeline, 25, address));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_has_its_parents_maps_and_name_until_it_execs),
		cmocka_unit_test(a_bpf_program_is_named_only_while_it_is_loaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
