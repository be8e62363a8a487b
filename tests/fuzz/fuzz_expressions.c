// SPDX-License-Identifier: MIT
/* What people type: events, probes, filters and fields. Nothing is opened or added. */
#include "event/event.h"
#include "fuzz/harness.h"
#include "output/script.h"
#include "probe/expression.h"
#include "probe/filter.h"
#include "replay/filter.h"
#include "support/made_up_machine.h"

static void parse_as_events(const char *text, bool hybrid)
{
	static struct ksym_system machines[2];
	static bool made[2];
	KSYM_AUTO(ksym_events_free) struct ksym_events events = { &machines[hybrid] };
	struct ksym_call_graph graph;
	uint64_t branches;

	if (!made[hybrid])
		machines[hybrid] = made_up_machine(hybrid);
	made[hybrid] = true;

	succeeds(ksym_call_graph_parse(text, &graph));
	succeeds(ksym_branch_filter_parse(text, &branches));
	if (!succeeds(ksym_events_parse(&events, text)))
		return;
	ksym_vec_for_each(event, &events.list) {
		require(event->leader < events.list.len);
		touch(event->name);
		touch(event->modifiers);
	}
	succeeds(ksym_events_set_cgroups(&events, text));
}

static void parse_as_probe(const char *text)
{
	KSYM_AUTO(ksym_probe_expression_free) struct ksym_probe_expression probe = { 0 };
	KSYM_AUTO(ksym_probe_expression_free) struct ksym_probe_expression range = { 0 };

	succeeds(ksym_probe_parse(text, &probe));
	succeeds(ksym_probe_parse_range(text, &range));
	if (succeeds(ksym_name_filter_check(text)))
		ksym_name_filter_matches(text, "vfs_read");
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	const char *text = as_string(take_part(&input));

	parse_as_events(text, input.size);
	parse_as_probe(text);
	succeeds(ksym_script_fields_parse(&(struct ksym_script_fields){ 0 }, text));
	succeeds(ksym_filter_check(&(struct ksym_filter){ .time = text }));
	succeeds(ksym_filter_check(&(struct ksym_filter){ .cpus = text }));
}
