// SPDX-License-Identifier: MIT
/* `ksym evlist`: the events of a recording. */
#include <inttypes.h>

#include "base/escape.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "output/describe.h"

struct evlist_args {
	struct session session;
	bool frequency, attributes, groups, trace_fields;
};

#define ARGS struct evlist_args

static const struct option_spec options[] = {
	OPT_STRING('i', "input", ARGS, session.input, "FILE",
		   "the recording; - is standard input (default: perf.data)"),
	OPT_FLAG('f', "force", ARGS, session.symbols.symbol_opts.force,
		 "read a recording that belongs to another user"),
	OPT_FLAG('F', "freq", ARGS, frequency, "add each event's frequency or period"),
	OPT_FLAG('v', "verbose", ARGS, attributes, "add all of each event's attributes"),
	OPT_FLAG('g', "group", ARGS, groups, "print each group on one line"),
	OPT_FLAG(0, "trace-fields", ARGS, trace_fields,
		 "add the names of each tracepoint's fields"),
	OPT_END,
};

static struct ksym_error *put_trace_fields(struct ksym_replay *replay,
					   const struct ksym_perf_event *event,
					   struct ksym_buf *out)
{
	struct ksym_tracepoint *tracepoint;
	const char *separator = " trace_fields: ";

	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(replay), event, &tracepoint));
	if (!tracepoint) {
		ksym_buf_puts(out, event->attr.type == PERF_TYPE_TRACEPOINT
					   ? " (no trace field)"
					   : " (not a tracepoint)");
		return NULL;
	}
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		if (ksym_starts_with(field->name, "common_"))
			continue;
		ksym_buf_printf_printable(out, "%s%s", separator, field->name);
		separator = ",";
	}
	ksym_buf_puts(out, *separator == ',' ? "" : " (no trace field)");
	return NULL;
}

static struct ksym_error *put_event(const struct evlist_args *args,
				    const struct ksym_perf_event *event, struct ksym_buf *out)
{
	const struct perf_event_attr *attr = &event->attr;

	if (args->groups) {
		if (event->leader == event->index)
			ksym_perf_describe_group(ksym_replay_header(args->session.replay), event,
						 out);
		return NULL;
	}

	ksym_buf_put_printable(out, event->name);
	if (args->attributes) {
		ksym_perf_describe_attr(event, true, out);
	} else if (args->frequency) {
		ksym_buf_printf(out, ": %s=%" PRIu64, attr->freq ? "sample_freq" : "sample_period",
				(uint64_t)attr->sample_period);
	}
	if (args->trace_fields) {
		ksym_buf_putc(out, args->attributes || args->frequency ? ',' : ':');
		KSYM_TRY(put_trace_fields(args->session.replay, event, out));
	}
	ksym_buf_putc(out, '\n');
	return NULL;
}

static struct ksym_error *list_events(struct evlist_args *args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	bool has_tracepoints = false, has_groups = false;
	const struct ksym_perf_header *header;

	KSYM_TRY(session_open(&args->session));
	header = ksym_replay_header(args->session.replay);
	/* A pipe may tell of its events at any point. */
	if (header->is_pipe)
		KSYM_TRY(ksym_replay_run(args->session.replay, &(struct ksym_visitor){ 0 }));

	ksym_vec_for_each(event, &header->events) {
		KSYM_TRY(put_event(args, *event, &out));
		has_tracepoints |= (*event)->attr.type == PERF_TYPE_TRACEPOINT;
		has_groups |= (*event)->leader != (*event)->index;
	}
	if (has_tracepoints && !args->trace_fields)
		ksym_buf_puts(&out, "# Tip: --trace-fields lists the fields of tracepoints\n");
	if (has_groups && !args->groups)
		ksym_buf_puts(&out, "# Tip: -g shows the groups\n");
	return stdout_drain(&out);
}

extern const struct command cmd_evlist;

static int run(struct words *words)
{
	struct evlist_args args = { .session = { .shows_no_names = true,
						 .symbols.offline = true } };

	command_parse_flags(&cmd_evlist, &args, words);
	if (args.groups && (args.attributes || args.frequency || args.trace_fields))
		return fail_usage(&cmd_evlist,
				  ksym_error_new("-g cannot go with -F, -v or --trace-fields"));
	return session_finish(&args.session, list_events(&args));
}

const struct command cmd_evlist = {
	.name = "evlist",
	.summary = "list the events of a recording",
	.usage = "[FLAGS]",
	.description =
		"Prints the name of each event in a recording, one a line, as perf evlist does.\n"
		"\n"
		"    ksym evlist -v -i perf.data",
	.options = options,
	.run = run,
};
