// SPDX-License-Identifier: MIT
/* Event syntax, PMUs and targets, on a made-up machine. */
#include <linux/hw_breakpoint.h>

#include "event/catalog.h"
#include "event/event.h"
#include "event/tracefs.h"
#include "perfdata/tracing.h"
#include "record/internal.h"
#include "support/check.h"
#include "support/made_up_machine.h"

static struct ksym_system plain, hybrid;

#define EVENTS(machine) KSYM_AUTO(ksym_events_free) struct ksym_events events = { &(machine) }

/* Each event as "name=type:config", with "<leader" for a member of a group. */
static void assert_parses_to(struct ksym_system *machine, const char *text, const char *wanted)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf got = { 0 };
	EVENTS(*machine);

	assert_ok(ksym_events_parse(&events, text));
	for (size_t i = 0; i < events.list.len; i++) {
		const struct ksym_event *event = &events.list.at[i];

		ksym_buf_printf(&got, "%s%s=%u:%llx", i ? " " : "", event->name, event->attr.type,
				(unsigned long long)event->attr.config);
		if (event->leader != i)
			ksym_buf_printf(&got, "<%zu", event->leader);
	}
	assert_string_equal(ksym_buf_string(&got), wanted);
}

TEST(names_of_every_kind)
{
	static const char *const cases[][2] = {
		{ "cycles,instructions:u, cs", "cycles=0:0 instructions:u=0:1 cs=1:3" },
		{ "L1-dcache-load-misses,LLC-stores",
		  "L1-dcache-load-misses=3:10000 LLC-stores=3:102" },
		{ "r1a8:k,r0x3c", "r1a8:k=4:1a8 r0x3c=4:3c" },
		{ "sched:sched_*", "sched:sched_switch=2:13c sched:sched_waking=2:13f" },
		{ "*:*_entry:k", "irq:softirq_entry=2:8c" },
		{ "cpu/event=0x1c2,umask=3,inv/,cs",
		  "cpu/event=0x1c2,umask=3,inv/=4:1008003c2 cs=1:3" },
		{ "cpu/mem-loads/pp,mem-loads", "cpu/mem-loads/pp=4:1cd mem-loads=4:1cd" },
		{ "cpu/umask=2,per-core/", "cpu/umask=2,per-core/=4:211" },
		{ "cpu/r1a8,name='a/b,c'/", "a/b,c=4:1a8" },
		{ "imc/event=4/", "uncore_imc_0/event=4/=20:4 uncore_imc_1/event=4/=21:4" },
		{ "imc*/reads/", "uncore_imc_0/reads/=20:4" },
		{ "cs,{cycles,branches}:S,faults", "cs=1:3 cycles=0:0 branches=0:4<1 faults=1:2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_parses_to(&plain, cases[i][0], cases[i][1]);
}

TEST(a_hybrid_cpu_gets_each_hardware_event_on_each_core_pmu)
{
	static const char *const cases[][2] = {
		{ "cycles:u,cs",
		  "cpu_core/cycles/u=0:400000000 cpu_atom/cycles/u=0:a00000000 cs=1:3" },
		{ "r3c", "cpu_core/r3c/=4:3c cpu_atom/r3c/=10:3c" },
		{ "LLC-loads", "cpu_core/LLC-loads/=3:400000002 cpu_atom/LLC-loads/=3:a00000002" },
		{ "cpu_atom/instructions/", "cpu_atom/instructions/=0:a00000001" },
		{ "mem-loads", "cpu_core/mem-loads/=4:1cd cpu_atom/mem-loads/=10:5d0" },
		{ "cs,{cycles,faults}", "cs=1:3 cpu_core/cycles/=0:400000000 faults=1:2<1 "
					"cpu_atom/cycles/=0:a00000000 faults=1:2<3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_parses_to(&hybrid, cases[i][0], cases[i][1]);
}

TEST(modifiers_and_terms_set_the_attributes)
{
	const struct ksym_event *event;
	EVENTS(plain);

	assert_ok(ksym_events_parse(&events, "{cycles:upp,cs:H}:kD,cpu/mem-loads,ldlat=30/:G,"
					     "cpu-clock/period=5,max-stack=9,call-graph=dwarf/,"
					     "mem:0x1000/8:w:u"));
	event = events.list.at;
	assert_true(!event[0].attr.exclude_user && !event[0].attr.exclude_kernel);
	assert_true(event[0].attr.exclude_hv && event[0].attr.pinned);
	assert_int_equal(event[0].attr.precise_ip, 2);
	assert_true(event[1].attr.exclude_user && event[1].attr.exclude_guest);
	assert_false(event[1].attr.pinned);
	assert_true(event[2].attr.exclude_host && !event[2].attr.exclude_guest);
	assert_int_equal(event[2].attr.config1, 30);
	assert_int_equal(event[3].terms.period, 5);
	assert_int_equal(event[3].terms.call_graph.max_stack, 9);
	assert_int_equal(event[3].terms.call_graph.mode, KSYM_CALL_GRAPH_DWARF);
	assert_int_equal(event[4].attr.bp_addr, 0x1000);
	assert_int_equal(event[4].attr.bp_len, 8);
	assert_int_equal(event[4].attr.bp_type, HW_BREAKPOINT_W);
	assert_true(event[4].attr.exclude_kernel);
}

TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "cylces", "event 'cylces': this machine has no such event" },
		{ "", "name is missing" },
		{ "cycles,", "name is missing" },
		{ "cycles:x", "'x' has a modifier other than" },
		{ "cycles:pppp", "highest precision" },
		{ "sched:nothing", "no such tracepoint" },
		{ "sched:enable", "no such tracepoint" },
		{ "nowhere/event=1/", "no such PMU" },
		{ "cpu/event=1", "do not end with '/'" },
		{ "cpu/evnet=1/", "no event or term 'evnet'; its terms are event, future," },
		{ "cpu/umask=256/", "at most 0xff" },
		{ "cpu/umask=x/", "'x' is not a number" },
		{ "cpu/umask=/", "incomplete" },
		{ "cpu/future=1/", "sets config3" },
		{ "cpu/per-core/", "'umask' needs a value" },
		{ "cs/umask=1/", "unknown term 'umask'" },
		{ "cs/stack-size=70000/", "above the limit" },
		{ "{cycles,cs", "does not end with '}'" },
		{ "{{cycles}}", "name is missing" },
		{ "cycles}", "unexpected '}'" },
		{ "mem:0x10:rq", "r, w and x" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EVENTS(plain);

		assert_fails_with(ksym_events_parse(&events, cases[i][0]), cases[i][1]);
	}
}

TEST(any_text_gives_an_error_or_whole_groups)
{
	static const char *const parts[] = { "cycles", "cpu", "/", "/",	   ",",	  ",",	  "{", "}",
					     ":",      "u",   "'", "=",	   "inv", "r1",	  " ", "*",
					     "mem:",   "1",   "S", "name", "cs",  "sched" };
	size_t accepted = 0;
	uint64_t seed = 4;

	for (int round = 0; round < 3000; round++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
		EVENTS(hybrid);

		for (uint64_t count = 1 + random_below(&seed, 7); count; count--)
			ksym_buf_puts(&text, parts[random_below(&seed, ARRAY_SIZE(parts))]);
		err = ksym_events_parse(&events, ksym_buf_string(&text));
		accepted += !err;
		for (size_t i = 0; !err && i < events.list.len; i++) {
			size_t leader = events.list.at[i].leader;

			assert_true(leader == i || leader == events.list.at[i - 1].leader);
		}
	}
	assert_true(accepted > 50);
}

TEST(every_topdown_metric_ends_up_under_slots)
{
	static const char *const parts[] = { "slots", "topdown-retiring", "r8100", "cycles", "cs" };
	uint64_t seed = 5;

	made_up_file(false, "sys/bus/event_source/devices/cpu/events/slots", "umask=0x4\n");
	made_up_file(false, "sys/bus/event_source/devices/cpu/events/topdown-retiring",
		     "umask=0x80\n");
	for (int round = 0; round < 500; round++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
		size_t others = 0;
		EVENTS(plain);

		for (uint64_t groups = 1 + random_below(&seed, 4); groups; groups--) {
			uint64_t size = 1 + random_below(&seed, 3);

			ksym_buf_puts(&text, size > 1 ? ",{" : ",");
			for (uint64_t i = 0; i < size; i++) {
				uint64_t part = random_below(&seed, ARRAY_SIZE(parts));

				ksym_buf_printf(&text, "%s%s", i ? "," : "", parts[part]);
				others += part != 0;
			}
			ksym_buf_puts(&text, size > 1 ? "}" : "");
		}
		assert_ok(ksym_events_parse(&events, ksym_buf_string(&text) + 1));
		for (size_t i = 0; i < events.list.len; i++) {
			const struct ksym_event *event = &events.list.at[i];

			assert_true(event->leader == i || event->leader == event[-1].leader);
			if (event->attr.config >= 0x8000)
				assert_int_equal(events.list.at[event->leader].attr.config, 0x400);
			others -= event->attr.config != 0x400;
		}
		assert_int_equal(others, 0);
	}
}

TEST(filters_and_cgroups_go_to_the_events_before_them)
{
	EVENTS(hybrid);

	assert_fails_with(ksym_events_filter(&events, "a"), "must follow");
	assert_ok(ksym_events_parse(&events, "cycles"));
	assert_fails_with(ksym_events_filter(&events, "a"), "not a tracepoint");
	assert_ok(ksym_events_parse(&events, "sched:*"));
	assert_ok(ksym_events_filter(&events, "a"));
	assert_ok(ksym_events_filter(&events, "b"));
	assert_null(events.list.at[1].filter);
	assert_string_equal(events.list.at[3].filter, "(a) && (b)");

	assert_ok(ksym_events_set_cgroups(&events, "web,,db"));
	assert_string_equal(events.list.at[1].cgroup, "web");
	assert_string_equal(events.list.at[2].cgroup, "");
	assert_string_equal(events.list.at[3].cgroup, "db");
	assert_fails_with(ksym_events_set_cgroups(&events, "x,y"), "more cgroups");
}

TEST(the_copies_of_an_event_on_a_hybrid_cpu_share_its_cgroup)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf got = { 0 };
	EVENTS(hybrid);

	assert_ok(ksym_events_parse(&events, "{cycles,branches,cs},cycles,cs"));
	assert_ok(ksym_events_set_cgroups(&events, "a,b,c,d,e"));
	ksym_vec_for_each(event, &events.list)
		ksym_buf_puts(&got, event->cgroup ?: "-");
	assert_string_equal(ksym_buf_string(&got), "abcabcdde");
}

TEST(a_name_stands_for_the_instances_of_its_pmu)
{
	static const struct {
		const char *pmu, *name;
		bool matches;
	} cases[] = {
		{ "uncore_imc_10", "imc", true },
		{ "uncore_imc_10", "imc_10", true },
		{ "uncore_imc_10", "imc_1", false },
		{ "uncore_imc_free_running_0", "uncore_imc", false },
		{ "smmuv3_pmcg_ff88840", "smmuv3_pmcg", true },
		{ "hisi_sccl1_l3c0", "hisi_sccl1_l3c", true },
		{ "amd_df", "amd", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(
			ksym_pmu_matches(&(struct ksym_pmu){ .name = (char *)cases[i].pmu },
					 cases[i].name),
			cases[i].matches);
}

TEST(tracing_data_holds_each_format_once)
{
	const char *names[] = { "sched:sched_switch", "irq:softirq_entry", "sched:sched_switch" };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf data = { 0 };
	KSYM_AUTO(ksym_tracing_free) struct ksym_tracing parsed = { 0 };

	assert_ok(ksym_tracing_data(plain.tracefs, names, ARRAY_SIZE(names), &data));
	assert_ok(
		ksym_tracing_parse((struct ksym_bytes){ (uint8_t *)data.data, data.len }, &parsed));
	assert_int_equal(parsed.formats.len, 2);
	assert_string_equal(parsed.formats.at[1].system, "sched");
	assert_int_equal(parsed.formats.at[1].id, SWITCH_TRACEPOINT);
}

TEST(every_listed_event_of_sysfs_is_one)
{
	KSYM_AUTO(ksym_catalog_free) struct ksym_catalog catalog = { 0 };

	assert_ok(ksym_catalog_add(&catalog, &hybrid, KSYM_EVENT_PMU, NULL));
	assert_int_equal(catalog.entries.len, 4);
	assert_string_equal(catalog.entries.at[0].name, "cpu_atom/mem-loads/");
	assert_string_equal(catalog.entries.at[3].name, "uncore_imc_0/reads/");
	assert_string_equal(catalog.entries.at[3].terms, "event=0x4");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_every_kind),
		cmocka_unit_test(a_hybrid_cpu_gets_each_hardware_event_on_each_core_pmu),
		cmocka_unit_test(modifiers_and_terms_set_the_attributes),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(any_text_gives_an_error_or_whole_groups),
		cmocka_unit_test(filters_and_cgroups_go_to_the_events_before_them),
		cmocka_unit_test(the_copies_of_an_event_on_a_hybrid_cpu_share_its_cgroup),
		cmocka_unit_test(a_name_stands_for_the_instances_of_its_pmu),
		cmocka_unit_test(tracing_data_holds_each_format_once),
		cmocka_unit_test(every_listed_event_of_sysfs_is_one),
		cmocka_unit_test(every_topdown_metric_ends_up_under_slots),
	};

	plain = made_up_machine(false);
	hybrid = made_up_machine(true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
