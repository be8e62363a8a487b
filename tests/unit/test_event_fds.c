// SPDX-License-Identifier: MIT
/* Opening events on kernels and PMUs that are played by a substitute for the system call. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/buf.h"
#include "event/fds.h"
#include "event/sampling.h"
#include "support/check.h"
#include "support/made_up_machine.h"

enum {
	WORKLOAD = 4242
};

/* All zeros is a new kernel with one able PMU. */
struct kernel {
	bool hybrid, no_pmu, no_pmu_in_config, before_5_0, paranoid;
	bool precise_takes_guests; /* as AMD's does */
	unsigned int missing_precision;
	int offline_cpu, group_limit;
	int refusal; /* of every event */
	int group_size;
};

struct trial {
	struct kernel kernel;
	struct ksym_sampling sampling;
	struct ksym_target_spec spec;

	struct ksym_system system;
	struct ksym_events events;
	struct ksym_target target;
	struct ksym_event_fds counters;
	struct ksym_log log;
};

static int pmu_refusal(const struct kernel *kernel, const struct perf_event_attr *attr, int cpu)
{
	uint64_t pmu = attr->config >> PERF_PMU_TYPE_SHIFT;

	if (kernel->no_pmu || (pmu && kernel->no_pmu_in_config))
		return ENOENT;
	if (pmu && pmu != (cpu < 2 ? BIG_PMU : SMALL_PMU))
		return ENOENT;
	if (attr->precise_ip > 3 - kernel->missing_precision)
		return EOPNOTSUPP;
	return attr->precise_ip && attr->exclude_guest && kernel->precise_takes_guests ? EINVAL : 0;
}

static int play_kernel(void *context, struct perf_event_attr *attr,
		       const struct ksym_open_request *request)
{
	struct kernel *kernel = context;
	int fd;

	if (kernel->refusal)
		return -kernel->refusal;
	if (kernel->before_5_0 &&
	    (attr->build_id || attr->ksymbol || (attr->read_format & PERF_FORMAT_LOST)))
		return -EINVAL;
	if (kernel->paranoid && (!attr->exclude_kernel || request->pid == -1))
		return -EACCES;
	if (attr->freq && attr->sample_freq > 10000)
		return -EINVAL;
	if (kernel->offline_cpu && request->cpu == kernel->offline_cpu)
		return -ENODEV;
	if (attr->type == PERF_TYPE_HARDWARE && pmu_refusal(kernel, attr, request->cpu))
		return -pmu_refusal(kernel, attr, request->cpu);
	if (request->cpu == 0)
		kernel->group_size = request->group_fd < 0 ? 1 : kernel->group_size + 1;
	if (kernel->group_limit && kernel->group_size > kernel->group_limit)
		return -EINVAL;
	fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void free_trial(struct trial *trial)
{
	ksym_event_fds_close(&trial->counters);
	ksym_target_free(&trial->target);
	ksym_events_free(&trial->events);
	ksym_log_free(&trial->log);
}

#define TRIAL(...) KSYM_AUTO(free_trial) struct trial trial = { __VA_ARGS__ }

static struct ksym_error *open_events(struct trial *trial, const char *text)
{
	if (!trial->system.sysfs)
		trial->system = made_up_machine(trial->kernel.hybrid);
	trial->system.open_event = play_kernel;
	trial->system.context = &trial->kernel;
	trial->events.system = &trial->system;
	trial->log = KSYM_LOG_INIT;
	if (text)
		KSYM_TRY(ksym_events_parse(&trial->events, text));
	KSYM_TRY(ksym_target_resolve(&trial->system, &trial->spec, WORKLOAD, &trial->target));
	KSYM_TRY(ksym_events_configure(&trial->events, &trial->sampling, &trial->target,
				       &trial->log));
	return ksym_event_fds_open(&trial->counters, &trial->events, &trial->target, &trial->log);
}

/* Each event as "name@CPUs". */
static void assert_opened(const struct trial *trial, const char *wanted)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf got = { 0 };
	uint32_t previous = UINT32_MAX;

	ksym_vec_for_each(counter, &trial->counters) {
		if (counter->event != previous)
			ksym_buf_printf(&got, "%s%s@", got.len ? " " : "",
					trial->events.list.at[counter->event].name);
		ksym_buf_printf(&got, "%d", counter->cpu);
		previous = counter->event;
	}
	assert_string_equal(ksym_buf_string(&got), wanted);
}

static void assert_only_note(const struct trial *trial, const char *text)
{
	assert_int_equal(trial->log.list.len, text != NULL);
	if (text && !strstr(trial->log.list.at[0].text, text))
		fail_msg("'%s' lacks '%s'", trial->log.list.at[0].text, text);
}

#define ATTR(index) (trial.events.list.at[index].attr)

TEST(the_default_is_the_most_precise_cycles)
{
	TRIAL(.kernel.missing_precision = 1);

	assert_ok(open_events(&trial, NULL));
	assert_opened(&trial, "cycles@0123");
	assert_int_equal(ATTR(0).precise_ip, 2);
	assert_int_equal(ATTR(0).sample_freq, 4000);
	assert_true(ATTR(0).exclude_guest && ATTR(0).build_id && ATTR(0).enable_on_exec);
	assert_only_note(&trial, NULL);
}

TEST(a_precision_that_was_asked_for_is_lowered_aloud)
{
	TRIAL(.kernel.missing_precision = 2);

	assert_ok(open_events(&trial, "cycles:ppp"));
	assert_int_equal(ATTR(0).precise_ip, 1);
	assert_only_note(&trial, "only precision 1, not 3");
}

TEST(what_a_pmu_refuses_costs_no_other_feature)
{
	TRIAL(.kernel.precise_takes_guests = true);

	assert_ok(open_events(&trial, NULL));
	assert_int_equal(ATTR(0).precise_ip, 3);
	assert_true(!ATTR(0).exclude_guest && ATTR(0).build_id && ATTR(0).ksymbol);
}

TEST(without_a_pmu_cycles_become_a_clock)
{
	TRIAL(.kernel.no_pmu = true);

	assert_ok(open_events(&trial, "cycles:upp"));
	assert_opened(&trial, "cpu-clock:u@0123");
	assert_int_equal(ATTR(0).type, PERF_TYPE_SOFTWARE);
	assert_only_note(&trial, "using cpu-clock");
}

TEST(cycles_that_a_leader_reads_become_a_clock_too)
{
	TRIAL(.kernel.no_pmu = true);

	assert_ok(open_events(&trial, "{cycles,cycles}:S"));
	assert_int_equal(ATTR(1).type, PERF_TYPE_SOFTWARE);
	assert_int_equal(ATTR(1).sample_period, 0);
}

TEST(other_hardware_events_have_no_substitute)
{
	TRIAL(.kernel.no_pmu = true);

	assert_fails_with(open_events(&trial, "cs,instructions"),
			  "event 'instructions': this machine does not have it");
}

TEST(a_kernel_that_cannot_copy_stacks_still_has_perf_events)
{
	TRIAL(.kernel.refusal = ENOSYS, .sampling.call_graph.mode = KSYM_CALL_GRAPH_DWARF);

	assert_fails_with(open_events(&trial, "cs"), "cannot copy user stacks");
}

TEST(a_kernel_without_perf_events_is_told_by_its_settings)
{
	TRIAL(.kernel.refusal = ENOSYS, .sampling.call_graph.mode = KSYM_CALL_GRAPH_DWARF,
	      .system = made_up_machine(false));

	trial.system.procfs = trial.system.sysfs;
	assert_fails_with(open_events(&trial, "cs"), "without CONFIG_PERF_EVENTS");
}

TEST(too_many_breakpoints_are_no_full_disk)
{
	TRIAL(.kernel.refusal = ENOSPC);

	assert_fails_with(open_events(&trial, "mem:0x1000"), "no breakpoint left");
}

TEST(each_kind_of_core_samples_on_its_own_cpus)
{
	TRIAL(.kernel.hybrid = true);

	assert_ok(open_events(&trial, "{cycles,cs}"));
	assert_opened(&trial, "cpu_core/cycles/@01 cs@01 cpu_atom/cycles/@23 cs@23 dummy:u@0123");
	assert_true(ATTR(4).mmap2 && !ATTR(0).mmap2);
	assert_true(ATTR(2).disabled && !ATTR(3).disabled);
}

TEST(an_older_big_little_kernel_picks_the_pmu_by_cpu)
{
	TRIAL(.kernel = { .hybrid = true, .no_pmu_in_config = true });

	assert_ok(open_events(&trial, NULL));
	assert_opened(&trial, "cpu_core/cycles/@01 cpu_atom/cycles/@23 dummy:u@0123");
	assert_int_equal(ATTR(1).config, PERF_COUNT_HW_CPU_CYCLES);
	assert_int_equal(ATTR(1).precise_ip, 3);
}

TEST(chosen_cpus_may_all_be_of_one_kind)
{
	TRIAL(.kernel.hybrid = true, .spec.cpus = "3");

	assert_ok(open_events(&trial, NULL));
	assert_opened(&trial, "cpu_atom/cycles/@3 dummy:u@0123");
}

TEST(an_older_kernel_loses_only_what_it_lacks)
{
	TRIAL(.kernel.before_5_0 = true, .spec.all_cpus = true);

	assert_ok(open_events(&trial, "cycles:pp,cs"));
	assert_true(ATTR(2).mmap2 && ATTR(2).comm_exec && !ATTR(2).build_id && !ATTR(2).ksymbol);
	assert_int_equal(ATTR(1).read_format, PERF_FORMAT_ID);
	assert_true(ATTR(0).exclude_guest && ATTR(0).precise_ip == 2);
	assert_only_note(&trial, NULL);
}

TEST(the_frequency_is_lowered_to_the_limit)
{
	TRIAL(.sampling.frequency = 20000);

	assert_ok(open_events(&trial, "cycles"));
	assert_int_equal(ATTR(0).sample_freq, 10000);
	assert_only_note(&trial, "10000 Hz instead of 20000");
}

TEST(a_strict_frequency_is_not)
{
	TRIAL(.sampling = { .frequency = 20000, .strict_frequency = true });

	assert_fails_with(open_events(&trial, "cycles"), "perf_event_max_sample_rate=20000");
}

TEST(without_privileges_the_kernel_is_left_out)
{
	TRIAL(.kernel.paranoid = true);

	assert_ok(open_events(&trial, "cycles,cs:H,cpu/event=1/"));
	assert_opened(&trial, "cycles:u@0123 cs:Hu@0123 cpu/event=1/u@0123");
	assert_only_note(&trial, "sysctl kernel.perf_event_paranoid=1");
}

TEST(but_not_if_it_was_asked_for)
{
	TRIAL(.kernel.paranoid = true);

	assert_fails_with(open_events(&trial, "cycles:k"), "CAP_PERFMON");
	assert_only_note(&trial, NULL);
}

TEST(a_cpu_that_has_just_gone_is_passed_over)
{
	TRIAL(.kernel.offline_cpu = 2, .spec.all_cpus = true);

	made_up_file(false, "sys/devices/system/cpu/cpu2/online", "0\n");
	assert_ok(open_events(&trial, "{cycles,cs}"));
	assert_opened(&trial, "cycles@013 cs@013 dummy:u@013");
}

TEST(a_weak_group_splits_where_it_must)
{
	TRIAL(.kernel.group_limit = 2);

	assert_ok(open_events(&trial, "{cycles,branches,instructions,cs}:W"));
	assert_int_equal(trial.events.list.at[1].leader, 0);
	assert_int_equal(trial.events.list.at[3].leader, 2);
	assert_true(ATTR(2).enable_on_exec);
}

TEST(many_cpus_raise_the_limit_on_open_files)
{
	TRIAL(.system = made_up_machine(false), .spec.all_cpus = true);
	struct rlimit limit;

	made_up_file(false, "sys/devices/system/cpu/online", "0-255\n");
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = 64;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_ok(open_events(&trial, "cycles,cs"));
	assert_int_equal(trial.counters.len, 3 * 256);
}

TEST(a_thread_is_sampled_alone_but_its_whole_process_is_tracked)
{
	TRIAL(.spec = { .tids = "101", .cpus = "1" });

	made_up_file(false, "proc/101/status", "Name:\tTgid: 7\nTgid:\t100\n");
	made_up_file(false, "proc/100/task/100/comm", "");
	made_up_file(false, "proc/100/task/101/comm", "");
	assert_ok(open_events(&trial, "cs"));
	assert_opened(&trial, "cs@1 dummy:u@00112233");
	assert_int_equal(trial.counters.at[0].tid, 101);
	assert_int_equal(trial.target.processes.at[0], 100);
}

/* On the real kernel, and with nothing of sampling.h. */
TEST(a_group_can_be_counted)
{
	enum {
		PAGES = 64
	};
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	struct ksym_event_reading clock, faults;
	struct ksym_error *err;
	TRIAL(.events.system = &ksym_this_system, .log = KSYM_LOG_INIT);

	assert_ok(ksym_events_parse(&trial.events, "{task-clock,page-faults}:u"));
	ATTR(0).disabled = 1;
	ATTR(0).read_format = ATTR(1).read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
	assert_ok(ksym_target_resolve(&ksym_this_system,
				      &(struct ksym_target_spec){ .any_cpu = true }, getpid(),
				      &trial.target));
	err = ksym_event_fds_open(&trial.counters, &trial.events, &trial.target, &trial.log);
	if (err && ksym_error_code(err) != EINVAL) {
		print_message("%s\n", ksym_error_message(err));
		ksym_error_free(err);
		free_trial(&trial);
		skip();
	}
	assert_ok(err);
	assert_opened(&trial, "task-clock@-1 page-faults@-1");

	ksym_event_fds_enable(&trial.counters, &trial.events, false, true);
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
	ksym_event_fds_enable(&trial.counters, &trial.events, false, false);
	assert_ok(ksym_event_fds_read(&trial.counters, &trial.events, 0, &clock));
	assert_ok(ksym_event_fds_read(&trial.counters, &trial.events, 1, &faults));
	assert_in_range(faults.value, PAGES, 16 * PAGES);
	assert_true(clock.value > faults.value && clock.time_enabled == faults.time_enabled);
	munmap(memory, PAGES * page);
}

TEST(events_that_start_in_reverse_outlast_those_before_them)
{
	struct ksym_event_reading first, last;
	struct ksym_error *err;
	TRIAL(.events.system = &ksym_this_system, .log = KSYM_LOG_INIT);

	assert_ok(ksym_events_parse(&trial.events, "page-faults:u,minor-faults:u"));
	trial.events.starts_in_reverse = true;
	ATTR(0).disabled = ATTR(1).disabled = 1;
	ATTR(0).read_format = ATTR(1).read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	assert_ok(ksym_target_resolve(&ksym_this_system,
				      &(struct ksym_target_spec){ .any_cpu = true }, getpid(),
				      &trial.target));
	err = ksym_event_fds_open(&trial.counters, &trial.events, &trial.target, &trial.log);
	if (err) {
		print_message("%s\n", ksym_error_message(err));
		ksym_error_free(err);
		free_trial(&trial);
		skip();
	}
	for (int i = 0; i < 1000; i++) {
		ksym_event_fds_enable(&trial.counters, &trial.events, false, true);
		ksym_event_fds_enable(&trial.counters, &trial.events, false, false);
		assert_ok(ksym_event_fds_read(&trial.counters, &trial.events, 0, &first));
		assert_ok(ksym_event_fds_read(&trial.counters, &trial.events, 1, &last));
		assert_true(first.time_enabled <= last.time_enabled);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_is_the_most_precise_cycles),
		cmocka_unit_test(a_precision_that_was_asked_for_is_lowered_aloud),
		cmocka_unit_test(what_a_pmu_refuses_costs_no_other_feature),
		cmocka_unit_test(without_a_pmu_cycles_become_a_clock),
		cmocka_unit_test(cycles_that_a_leader_reads_become_a_clock_too),
		cmocka_unit_test(other_hardware_events_have_no_substitute),
		cmocka_unit_test(a_kernel_that_cannot_copy_stacks_still_has_perf_events),
		cmocka_unit_test(a_kernel_without_perf_events_is_told_by_its_settings),
		cmocka_unit_test(too_many_breakpoints_are_no_full_disk),
		cmocka_unit_test(each_kind_of_core_samples_on_its_own_cpus),
		cmocka_unit_test(an_older_big_little_kernel_picks_the_pmu_by_cpu),
		cmocka_unit_test(chosen_cpus_may_all_be_of_one_kind),
		cmocka_unit_test(an_older_kernel_loses_only_what_it_lacks),
		cmocka_unit_test(the_frequency_is_lowered_to_the_limit),
		cmocka_unit_test(a_strict_frequency_is_not),
		cmocka_unit_test(without_privileges_the_kernel_is_left_out),
		cmocka_unit_test(but_not_if_it_was_asked_for),
		cmocka_unit_test(a_cpu_that_has_just_gone_is_passed_over),
		cmocka_unit_test(a_weak_group_splits_where_it_must),
		cmocka_unit_test(many_cpus_raise_the_limit_on_open_files),
		cmocka_unit_test(a_thread_is_sampled_alone_but_its_whole_process_is_tracked),
		cmocka_unit_test(a_group_can_be_counted),
		cmocka_unit_test(events_that_start_in_reverse_outlast_those_before_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
