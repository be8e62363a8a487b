// SPDX-License-Identifier: MIT
/* Counting on made-up machines, whose counters read what each test says. */
#include <sys/mman.h>

#include "stat/print.h"
#include "stat/stat.h"
#include "support/check.h"
#include "support/made_up_machine.h"

enum {
	IMC_0 = 20,
	IMC_1 = 21,
	POWER = 22,
	ANY = -2, /* as a CPU */
};

/* What an event reads. An event without an entry is refused. The list ends with all zeros. */
struct answer {
	uint32_t type;
	uint64_t config;
	int cpu;
	uint64_t words[5];
};

static int open_answer(void *context, struct perf_event_attr *attr,
		       const struct ksym_open_request *request)
{
	for (const struct answer *answer = context; answer->words[1]; answer++) {
		int fd;

		if (answer->type != attr->type || answer->config != attr->config ||
		    (answer->cpu != ANY && answer->cpu != request->cpu))
			continue;
		if (attr->type >= IMC_0 && request->pid != -1)
			return -EINVAL;
		fd = memfd_create("counter", MFD_CLOEXEC);
		assert_int_equal(pwrite(fd, answer->words, sizeof(answer->words), 0),
				 sizeof(answer->words));
		return fd;
	}
	return -ENOENT;
}

static struct ksym_error *on_open(void *context KSYM_UNUSED)
{
	return NULL;
}

static void put(bool hybrid, const char *dir, const char *name, const char *text)
{
	char path[200];

	snprintf(path, sizeof(path), "sys/%s/%s", dir, name);
	made_up_file(hybrid, path, text);
}

/* Two sockets, each with one core of two threads; and a PMU that has a CPU too many in its mask. */
static struct ksym_system machine(bool hybrid, const struct answer *answers)
{
	static const char *const files[][2] = {
		{ "uncore_imc_0/events/reads.scale", "6.103515625e-5" },
		{ "uncore_imc_1/cpumask", "2" },
		{ "uncore_imc_1/events/reads", "event=0x4" },
		{ "uncore_imc_1/events/reads.scale", "6.103515625e-5" },
		{ "uncore_imc_1/events/reads.unit", "MiB" },
		{ "power/type", "22" },
		{ "power/cpumask", "0-2" },
		{ "power/events/energy-pkg", "config=2" },
		{ "power/events/energy-pkg.scale", "0.25" },
		{ "power/events/energy-pkg.unit", "Joules" },
		{ "power/events/energy-pkg.per-pkg", "1" },
	};
	struct ksym_system system = made_up_machine(hybrid);
	char dir[64];

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		put(hybrid, "bus/event_source/devices", files[i][0], files[i][1]);
	for (int cpu = 0; cpu < 4; cpu++) {
		snprintf(dir, sizeof(dir), "devices/system/cpu/cpu%d/topology", cpu);
		put(hybrid, dir, "physical_package_id", cpu < 2 ? "0" : "1");
		put(hybrid, dir, "core_id", "5");
	}
	system.open_event = open_answer;
	system.context = (void *)answers;
	return system;
}

/* Counts `true`, and compares the CSV with all metrics that apply. */
static void check(bool hybrid, const struct answer *answers, const char *names,
		  struct ksym_stat_options options, const char *expected)
{
	struct ksym_system system = machine(hybrid, answers);
	KSYM_AUTO(ksym_events_free) struct ksym_events events = { &system, .only_counts = true };
	KSYM_AUTO(ksym_stat_freep) struct ksym_stat *stat = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_stat_printer printer = { &(struct ksym_stat_format){ .separator = "," } };
	char *const workload[] = { (char *)"true", NULL };
	struct ksym_stat_result result;

	assert_ok(ksym_events_parse(&events, names));
	options.events = &events;
	options.first_optional = events.list.len;
	options.workload = workload;
	options.on_open = on_open;
	assert_ok(ksym_stat_new(&options, &stat));
	assert_ok(ksym_stat_run(stat, &result));

	printer.counts = ksym_stat_counts(stat);
	assert_ok(ksym_figures_find(printer.counts, 0,
				    KSYM_ALL_METRICS & ~UINT32_C(8) /* CPUs_utilized */,
				    &printer.figures));
	ksym_stat_print_run(&printer, &(struct ksym_stat_caption){ 0 }, &text);
	ksym_vec_free(&printer.figures);
	assert_string_equal(ksym_buf_string(&text), expected);
}

#define OPTIONS(kind, ...) ((struct ksym_stat_options){ .aggregation = (kind), __VA_ARGS__ })
#define TASK OPTIONS(KSYM_AGGREGATE_ALL)
#define CPUS(kind) OPTIONS(kind, .target.all_cpus = true)
#define HW(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define ON(pmu, name) PERF_TYPE_HARDWARE, (uint64_t)(pmu) << 32 | PERF_COUNT_HW_##name
#define TASK_CLOCK PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK

TEST(multiplexed_counts_are_scaled)
{
	static const struct answer answers[] = {
		{ TASK_CLOCK, ANY, { 2000000, 2000000, 2000000 } },
		{ HW(CPU_CYCLES), ANY, { 1500000, 2000000, 500000 } },
		{ HW(INSTRUCTIONS), ANY, { 6000000, 2000000, 1000000 } },
		{ HW(BRANCH_MISSES), ANY, { 0, 2000000, 0 } },
		{ 0 },
	};

	check(false, answers, "task-clock,cycles,instructions,branch-misses,bus-cycles", TASK,
	      "2.00,msec,task-clock,2000000,100.00,,\n"
	      "6000000,,cycles,500000,25.00,3.0,GHz  cycles_frequency\n"
	      "12000000,,instructions,1000000,50.00,2.0,instructions  insn_per_cycle\n"
	      "<not counted>,,branch-misses,0,0.00,,\n"
	      "<not supported>,,bus-cycles,0,100.00,,\n");
	check(false, answers, "cycles", OPTIONS(KSYM_AGGREGATE_ALL, .no_scaling = true),
	      "1500000,,cycles,500000,25.00,,\n");
}

TEST(each_cpu_is_scaled_by_its_own_times)
{
	static const struct answer answers[] = {
		{ HW(CPU_CYCLES), 0, { 900, 100, 10 } },
		{ HW(CPU_CYCLES), ANY, { 1, 100, 100 } },
		{ 0 },
	};

	check(false, answers, "cycles", CPUS(KSYM_AGGREGATE_ALL), "9003,,cycles,310,77.50,,\n");
	check(false, answers, "cycles", CPUS(KSYM_PER_CORE),
	      "S0-D0-C5,2,9001,,cycles,110,55.00,,\nS1-D0-C5,2,2,,cycles,200,100.00,,\n");
}

TEST(a_group_is_read_at_once)
{
	static const struct answer answers[] = {
		{ HW(BRANCH_INSTRUCTIONS), ANY, { 2, 100, 50, 400, 10 } },
		{ HW(BRANCH_MISSES), ANY, { 1, 1, 1, 1 } },
		{ 0 },
	};

	check(false, answers, "{branches,bus-cycles,branch-misses}", TASK,
	      "800,,branches,50,50.00,,\n"
	      "<not supported>,,bus-cycles,0,100.00,,\n"
	      "20,,branch-misses,50,50.00,2.5,%  branch_miss_rate\n");
}

TEST(a_metric_pairs_events_of_the_same_code)
{
	static const struct answer answers[] = {
		{ HW(CPU_CYCLES), ANY, { 1000, 9, 9 } },
		{ HW(INSTRUCTIONS), ANY, { 500, 9, 9 } },
		{ HW(STALLED_CYCLES_FRONTEND), ANY, { 100, 9, 9 } },
		{ HW(STALLED_CYCLES_BACKEND), ANY, { 400, 9, 9 } },
		{ 0 },
	};

	check(false, answers, "cycles:k,instructions:u", TASK,
	      "1000,,cycles:k,9,100.00,,\n500,,instructions:u,9,100.00,,\n");
	check(false, answers, "cycles,instructions,stalled-cycles-frontend,stalled-cycles-backend",
	      TASK,
	      "1000,,cycles,9,100.00,,\n"
	      "500,,instructions,9,100.00,0.5,instructions  insn_per_cycle\n"
	      "100,,stalled-cycles-frontend,9,100.00,0.10,frontend_cycles_idle\n"
	      ",,,,,0.80,stalled_cycles_per_instruction\n"
	      "400,,stalled-cycles-backend,9,100.00,0.40,backend_cycles_idle\n");
}

/* The task ran for 600 ns on a big core and 400 ns on a small one. */
static const struct answer hybrid_task[] = {
	{ TASK_CLOCK, ANY, { 1000, 1000, 1000 } },
	{ ON(BIG_PMU, CPU_CYCLES), ANY, { 2400, 1000, 600 } },
	{ ON(SMALL_PMU, CPU_CYCLES), ANY, { 800, 1000, 400 } },
	{ ON(BIG_PMU, INSTRUCTIONS), ANY, { 3600, 1000, 300 } },
	{ ON(SMALL_PMU, INSTRUCTIONS), ANY, { 400, 1000, 200 } },
	{ 0 },
};

TEST(time_on_another_kind_of_core_is_no_multiplexing)
{
	check(true, hybrid_task, "task-clock,cycles,instructions", TASK,
	      "0.00,msec,task-clock,1000,100.00,,\n"
	      "2400,,cpu_core/cycles/,600,60.00,4.0,GHz  cycles_frequency\n"
	      "800,,cpu_atom/cycles/,400,40.00,2.0,GHz  cycles_frequency\n"
	      "7200,,cpu_core/instructions/,300,30.00,3.0,instructions  insn_per_cycle\n"
	      "800,,cpu_atom/instructions/,200,20.00,1.0,instructions  insn_per_cycle\n");
}

TEST(a_group_has_one_factor_although_one_kind_of_core_lacks_a_member)
{
	static const struct answer answers[] = {
		{ ON(BIG_PMU, CPU_CYCLES), ANY, { 2, 1000, 300, 1200, 60 } },
		{ ON(SMALL_PMU, CPU_CYCLES), ANY, { 400, 1000, 200 } },
		{ BIG_PMU, 0xd1, ANY, { 1, 1, 1, 1 } },
		{ 0 },
	};

	check(true, answers, "{cycles,cpu_core/rd1/}", TASK,
	      "2400,,cpu_core/cycles/,300,30.00,,\n"
	      "120,,cpu_core/rd1/,300,30.00,,\n"
	      "800,,cpu_atom/cycles/,200,20.00,,\n");
}

TEST(members_of_no_kind_of_core_count_once)
{
	static const struct answer answers[] = {
		{ ON(BIG_PMU, CPU_CYCLES), ANY, { 60, 9, 6 } },
		{ ON(SMALL_PMU, CPU_CYCLES), ANY, { 30, 9, 3 } },
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, ANY, { 7, 9, 9 } },
		{ IMC_0, 4, 0, { 16384, 9, 9 } },
		{ IMC_1, 4, 2, { 8192, 9, 9 } },
		{ 0 },
	};

	check(true, answers, "{faults,cycles,imc/reads/}", TASK,
	      "60,,cpu_core/cycles/,6,66.67,,\n"
	      "30,,cpu_atom/cycles/,3,33.33,,\n"
	      "7,,faults,9,100.00,,\n"
	      "1.50,MiB,imc/reads/,18,100.00,,\n");
}

TEST(kinds_of_cores_are_merged_or_chosen)
{
	check(true, hybrid_task, "cycles,instructions",
	      OPTIONS(KSYM_AGGREGATE_ALL, .hybrid_merge = true),
	      "3200,,cycles,1000,100.00,,\n"
	      "8000,,instructions,500,50.00,2.5,instructions  insn_per_cycle\n");
	check(true, hybrid_task, "cycles", OPTIONS(KSYM_AGGREGATE_ALL, .pmu_filter = "atom"),
	      "2000,,cpu_atom/cycles/,400,40.00,,\n");
}

TEST(one_kind_of_core_does_not_count_for_another)
{
	static const struct answer answers[] = {
		{ ON(BIG_PMU, BUS_CYCLES), ANY, { 7, 9, 9 } },
		{ HW(BUS_CYCLES), ANY, { 7, 9, 9 } },
		{ 0 },
	};

	check(true, answers, "bus-cycles", TASK,
	      "7,,cpu_core/bus-cycles/,9,100.00,,\n"
	      "<not supported>,,cpu_atom/bus-cycles/,0,100.00,,\n");
}

/* As on Arm before Linux 6.6, where a generic event cannot name its PMU. */
TEST(an_older_kernel_counts_by_the_codes_in_sysfs)
{
	static const struct answer answers[] = {
		{ BIG_PMU, 0x11, ANY, { 10, 9, 6 } },
		{ SMALL_PMU, 0x11, ANY, { 4, 9, 3 } },
		{ BIG_PMU, 0x08, ANY, { 20, 9, 6 } },
		{ 0 },
	};

	put(true, "bus/event_source/devices/cpu_core/events", "cpu_cycles", "event=0x11");
	put(true, "bus/event_source/devices/cpu_atom/events", "cpu_cycles", "event=0x11");
	put(true, "bus/event_source/devices/cpu_core/events", "inst_retired", "event=0x08");
	check(true, answers, "cycles,cpu_core/instructions/", TASK,
	      "10,,cpu_core/cycles/,6,66.67,,\n"
	      "4,,cpu_atom/cycles/,3,33.33,,\n"
	      "30,,cpu_core/instructions/,6,66.67,2.0,instructions  insn_per_cycle\n");
}

static const struct answer uncore[] = {
	{ IMC_0, 4, 0, { 16384, 9, 9 } },
	{ IMC_1, 4, 2, { 8192, 9, 9 } },
	{ POWER, 2, ANY, { 10, 9, 9 } },
	{ 0 },
};

TEST(uncore_pmus_are_merged_in_their_unit)
{
	check(false, uncore, "imc/reads/", CPUS(KSYM_AGGREGATE_ALL),
	      "1.50,MiB,imc/reads/,18,100.00,,\n");
	check(false, uncore, "READS", TASK, "1.50,MiB,READS,18,100.00,,\n");
	check(false, uncore, "imc/reads/", CPUS(KSYM_PER_SOCKET),
	      "S0,1,1.00,MiB,imc/reads/,9,100.00,,\nS1,1,0.50,MiB,imc/reads/,9,100.00,,\n");
	check(false, uncore, "{imc/reads/}",
	      OPTIONS(KSYM_PER_CPU, .target.all_cpus = true, .no_merge = true),
	      "CPU0,1.00,MiB,uncore_imc_0/reads/,9,100.00,,\n"
	      "CPU2,0.50,MiB,uncore_imc_1/reads/,9,100.00,,\n");
}

TEST(a_package_counts_once)
{
	check(false, uncore, "power/energy-pkg/", CPUS(KSYM_AGGREGATE_ALL),
	      "5.00,Joules,power/energy-pkg/,18,100.00,,\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(multiplexed_counts_are_scaled),
		cmocka_unit_test(each_cpu_is_scaled_by_its_own_times),
		cmocka_unit_test(a_group_is_read_at_once),
		cmocka_unit_test(a_metric_pairs_events_of_the_same_code),
		cmocka_unit_test(time_on_another_kind_of_core_is_no_multiplexing),
		cmocka_unit_test(a_group_has_one_factor_although_one_kind_of_core_lacks_a_member),
		cmocka_unit_test(members_of_no_kind_of_core_count_once),
		cmocka_unit_test(kinds_of_cores_are_merged_or_chosen),
		cmocka_unit_test(one_kind_of_core_does_not_count_for_another),
		cmocka_unit_test(an_older_kernel_counts_by_the_codes_in_sysfs),
		cmocka_unit_test(uncore_pmus_are_merged_in_their_unit),
		cmocka_unit_test(a_package_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
