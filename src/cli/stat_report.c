// SPDX-License-Identifier: MIT
#include "cli/stat_report.h"

#include <inttypes.h>

#include "base/escape.h"
#include "cli/stat_args.h"
#include "cli/terminal.h"
#include "output/describe.h"

struct reporter {
	struct stat_args *args;
	const struct ksym_perf_header *header;
	struct stat_output output;
};

/* As in perf, the title is the whole command line of the recorder. */
static void describe_recorder(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CMDLINE);
	uint32_t words = header->is_pipe ? 0 : ksym_cursor_u32(&in);

	ksym_buf_puts(out, words ? "'" : "'pipe");
	for (uint32_t i = 0; i < words && !in.failed; i++)
		ksym_buf_printf(out, "%s%s", i ? " " : "", ksym_perf_cursor_string(&in));
	ksym_buf_putc(out, '\'');
}

static struct ksym_error *report_round(void *context, const struct ksym_stat_round *round)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf target = { 0 };
	struct reporter *reporter = context;
	struct stat_output *output = &reporter->output;

	if (round->is_first)
		KSYM_TRY(stat_output_prepare(output, reporter->args, round->counts));
	if (!round->has_intervals) {
		describe_recorder(reporter->header, &target);
		ksym_stat_print_run(&output->printer,
				    &(struct ksym_stat_caption){ ksym_buf_string(&target) },
				    &output->text);
	} else if (!round->is_final) {
		ksym_stat_print_interval(&output->printer, round->time, &output->text);
	}
	return stat_output_flush(output, reporter->args);
}

static struct ksym_error *report(struct stat_args *args)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	struct reporter reporter = { args };
	struct ksym_error *err;

	KSYM_TRY(session_open_reader(&args->session, &reader));
	reporter.header = ksym_perf_reader_header(reader);
	err = stat_output_open(&reporter.output, args);
	if (!err)
		err = ksym_stat_recording_read(reader,
					       args->names_aggregation ? args->options.aggregation
								       : KSYM_AGGREGATIONS,
					       report_round, &reporter);
	stat_output_close(&reporter.output);
	return err;
}

int stat_report(struct stat_args *args)
{
	struct ksym_error *err = report(args);

	symbol_args_show_log(&args->session.symbols);
	return fail(err);
}

static struct ksym_error *script_round(void *context KSYM_UNUSED,
				       const struct ksym_stat_round *round)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	if (round->is_first)
		ksym_buf_printf(&text, "%3s %8s %15s %15s %15s %15s %s\n", "CPU", "THREAD", "VAL",
				"ENA", "RUN", "TIME", "EVENT");
	ksym_vec_for_each(counter, &round->counts->counters) {
		ksym_vec_for_each(reading, &counter->readings) {
			if (!reading->is_stored)
				continue;
			ksym_buf_printf_printable(&text,
						  "%3d %8d %15" PRIu64 " %15" PRIu64 " %15" PRIu64
						  " %15" PRIu64 " %s",
						  reading->cpu, reading->tid, reading->now.count,
						  reading->now.enabled, reading->now.running,
						  round->time, counter->name);
			ksym_buf_putc(&text, '\n');
		}
		KSYM_TRY(stdout_drain(&text));
	}
	return stdout_drain(&text);
}

struct ksym_error *stat_script(struct ksym_perf_reader *reader, bool with_header)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	pager_start();
	if (with_header)
		ksym_perf_describe_header(ksym_perf_reader_header(reader), false, &text);
	KSYM_TRY(stdout_drain(&text));
	return ksym_stat_recording_read(reader, KSYM_AGGREGATE_ALL, script_round, NULL);
}
