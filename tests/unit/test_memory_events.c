// SPDX-License-Identifier: MIT
/* The events of `mem record`, on machines whose sysfs has the files of the kernel's drivers. */
#include <fcntl.h>

#include "base/buf.h"
#include "event/fds.h"
#include "event/memory.h"
#include "event/sampling.h"
#include "support/check.h"

enum {
	IBS_TYPE = 11,
	MEM_LOADS = 0x1cd,
	MEM_LOADS_AUX = 0x8203,
	IBS_SOFTWARE_FILTER = 1,
};

struct machine {
	const char *name;
	bool needs_aux, before_5_12, paranoid;

	uint64_t leader_config;
	struct ksym_system system;
	struct ksym_events events;
	struct ksym_target target;
	struct ksym_event_fds fds;
	struct ksym_log log;
};

static void machine_free(struct machine *machine)
{
	ksym_event_fds_close(&machine->fds);
	ksym_target_free(&machine->target);
	ksym_events_free(&machine->events);
	ksym_log_free(&machine->log);
}

#define MACHINE(...) KSYM_AUTO(machine_free) struct machine machine = { __VA_ARGS__ }
#define ATTR(index) (machine.events.list.at[index].attr)
#define BOTH .loads = true, .stores = true
#define OPEN(...) open_events(&machine, &(struct ksym_memory_events){ __VA_ARGS__ })

static void put_file(const struct machine *machine, const char *pmu, const char *file,
		     const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/bus/event_source/devices/%s/%s", machine->name, pmu, file);
	scratch_file(path, text, strlen(text));
}

static void add_intel(const struct machine *machine, const char *pmu, const char *type, bool aux)
{
	put_file(machine, pmu, "type", type);
	put_file(machine, pmu, "format/event", "config:0-7\n");
	put_file(machine, pmu, "format/umask", "config:8-15\n");
	put_file(machine, pmu, "format/ldlat", "config1:0-15\n");
	put_file(machine, pmu, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
	put_file(machine, pmu, "events/mem-stores", "event=0xcd,umask=0x2\n");
	if (aux)
		put_file(machine, pmu, "events/mem-loads-aux", "event=0x03,umask=0x82\n");
}

static void add_amd(const struct machine *machine, bool has_filters)
{
	put_file(machine, "cpu", "type", "4\n");
	put_file(machine, "ibs_fetch", "type", "10\n");
	put_file(machine, "ibs_op", "type", "11\n");
	if (has_filters) {
		put_file(machine, "ibs_op", "format/swfilt", "config2:0\n");
		put_file(machine, "ibs_op", "format/ldlat", "config1:0-11\n");
	}
}

/* Refuses what intel_pmu_hw_config() and perf_ibs_init() refuse. */
static int play_kernel(void *context, struct perf_event_attr *attr,
		       const struct ksym_open_request *request)
{
	struct machine *machine = context;
	uint64_t weights = attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE;

	if (weights == PERF_SAMPLE_WEIGHT_TYPE ||
	    (machine->before_5_12 && weights == PERF_SAMPLE_WEIGHT_STRUCT))
		return -EINVAL;
	if (machine->paranoid && !attr->exclude_kernel)
		return -EACCES;
	if (request->group_fd < 0)
		machine->leader_config = attr->config;
	if (machine->needs_aux && attr->type == PERF_TYPE_RAW && attr->config == MEM_LOADS &&
	    machine->leader_config != MEM_LOADS_AUX)
		return -ENODATA;
	if (attr->type == IBS_TYPE &&
	    (attr->exclude_guest ||
	     (attr->exclude_kernel && !(attr->config2 & IBS_SOFTWARE_FILTER))))
		return -EINVAL;
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static struct ksym_error *open_events(struct machine *machine,
				      const struct ksym_memory_events *wanted)
{
	const char *root = scratch_path(machine->name);
	char online[256];

	snprintf(online, sizeof(online), "%s/devices/system/cpu/online", machine->name);
	scratch_file(online, "0-3\n", 4);
	machine->system = (struct ksym_system){ root, root, root, play_kernel, machine };
	machine->events.system = &machine->system;
	KSYM_TRY(ksym_events_add_memory(&machine->events, wanted));

	machine->log = KSYM_LOG_INIT;
	KSYM_TRY(ksym_target_resolve(&machine->system, &(struct ksym_target_spec){ 0 }, 4242,
				     &machine->target));
	KSYM_TRY(ksym_events_configure(&machine->events, &(struct ksym_sampling){ .weight = true },
				       &machine->target, &machine->log));
	return ksym_event_fds_open(&machine->fds, &machine->events, &machine->target,
				   &machine->log);
}

static void assert_refused(struct ksym_error *err, const char *text)
{
	assert_non_null(err);
	if (!strstr(ksym_error_message(err), text))
		fail_msg("'%s' lacks '%s'", ksym_error_message(err), text);
	ksym_error_free(err);
}

TEST(pebs_samples_loads_above_a_latency_and_stores)
{
	const uint64_t fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
	MACHINE("skylake");

	add_intel(&machine, "cpu", "4\n", false);
	assert_ok(OPEN(BOTH));
	assert_int_equal(machine.events.list.len, 2);
	assert_int_equal(ATTR(0).config, MEM_LOADS);
	assert_int_equal(ATTR(0).config1, 30);
	assert_int_equal(ATTR(1).config, 0x2cd);
	assert_true(ATTR(0).precise_ip && ATTR(1).precise_ip && ATTR(0).mmap_data);
	assert_int_equal(ATTR(0).sample_type & ATTR(1).sample_type & fields, fields);
}

TEST(an_older_kernel_gets_the_plain_weight)
{
	MACHINE("old", .before_5_12 = true);

	add_intel(&machine, "cpu", "4\n", false);
	assert_ok(OPEN(.stores = true));
	assert_int_equal(machine.events.list.len, 1);
	assert_int_equal(ATTR(0).sample_type & PERF_SAMPLE_WEIGHT_TYPE, PERF_SAMPLE_WEIGHT);
}

TEST(only_the_big_cores_loads_get_the_auxiliary_leader)
{
	MACHINE("alder-lake", .needs_aux = true);

	add_intel(&machine, "cpu_core", "4\n", true);
	add_intel(&machine, "cpu_atom", "10\n", false);
	put_file(&machine, "cpu_core", "cpus", "0-1\n");
	put_file(&machine, "cpu_atom", "cpus", "2-3\n");
	assert_ok(OPEN(.loads = true, .latency = 50));
	assert_int_equal(ATTR(0).config, MEM_LOADS_AUX);
	assert_int_equal(machine.events.list.at[1].leader, 0);
	assert_true(ATTR(1).config == MEM_LOADS && ATTR(1).config1 == 50 && ATTR(1).precise_ip);
	assert_true(ATTR(2).type == 10 && ATTR(2).config1 == 50);
	assert_int_equal(machine.events.list.at[2].leader, 2);
}

TEST(ibs_is_one_event_that_cannot_filter)
{
	MACHINE("zen2");

	add_amd(&machine, false);
	assert_refused(OPEN(.loads = true), "loads and stores together");
	assert_refused(OPEN(BOTH, .one_level = true), "cannot sample only the kernel");
	assert_refused(OPEN(BOTH, .latency = 256), "no such filter");
	assert_ok(OPEN(BOTH));
	assert_string_equal(machine.events.list.at[0].name, "ibs_op//");
	assert_true(ATTR(0).type == IBS_TYPE && !ATTR(0).config && !ATTR(0).exclude_guest);
}

TEST(newer_ibs_filters_by_latency_and_for_a_user_without_privileges)
{
	MACHINE("zen5", .paranoid = true);

	add_amd(&machine, true);
	assert_refused(OPEN(BOTH, .latency = 30), "128 to 2048");
	assert_ok(OPEN(BOTH, .latency = 256));
	assert_true(ATTR(0).config1 == 256 && ATTR(0).exclude_kernel);
}

TEST(without_such_a_pmu_the_error_says_what_works)
{
	MACHINE("virtual");

	put_file(&machine, "cpu", "type", "4\n");
	assert_refused(OPEN(BOTH), "ksym record -d -e page-faults");
	put_file(&machine, "arm_spe_0", "type", "9\n");
	assert_refused(OPEN(BOTH), "Arm's SPE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pebs_samples_loads_above_a_latency_and_stores),
		cmocka_unit_test(an_older_kernel_gets_the_plain_weight),
		cmocka_unit_test(only_the_big_cores_loads_get_the_auxiliary_leader),
		cmocka_unit_test(ibs_is_one_event_that_cannot_filter),
		cmocka_unit_test(newer_ibs_filters_by_latency_and_for_a_user_without_privileges),
		cmocka_unit_test(without_such_a_pmu_the_error_says_what_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
