// SPDX-License-Identifier: MIT
/* `ksym explain`: where names come from, and why some are missing. */
#include "cli/resolver_args.h"
#include "cli/terminal.h"
#include "output/explain.h"

struct explain_args {
	struct resolver_args kernel;
	bool json;
};

#define ARGS struct explain_args

static const struct option_spec explain_options[] = {
	OPT_FLAG(0, "json", ARGS, json, "print JSON: one object, or one a line for addresses"),
	OPT_GROUP(ARGS, kernel, resolver_options, NULL),
	OPT_END,
};

extern const struct command cmd_explain;

/* The default input is perf.data. Without one, addresses and symbol files need no recording. */
static bool is_about_recording(struct session *session, const struct words *words)
{
	const struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;

	if (session->input)
		return true;
	if (!words->count && !ksym_names_kernel_file(symbol_opts) && !symbol_opts->symfs)
		return true;
	if (access("perf.data", F_OK))
		return false;
	session->input = "perf.data";
	return true;
}

static struct ksym_error *check_usage(const struct resolver_args *kernel, const struct words *words,
				      bool recording)
{
	if (!recording)
		return resolver_args_check_standalone(kernel);
	if (!words->count && (kernel->time != KSYM_TIME_END || kernel->vmm_pid != KSYM_HOST))
		return ksym_error_new("--time and --guest need an address to explain");
	return NULL;
}

static struct ksym_error *explain(struct explain_args *args, const struct words *words,
				  bool recording)
{
	struct session *session = &args->kernel.session;
	KSYM_AUTO(ksym_explanation_free)
	struct ksym_explanation explanation = { &session->symbols.symbol_opts };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	if (recording)
		KSYM_TRY(session_open(session));
	explanation.replay = session->replay;
	explanation.input = session->input;
	if (recording && !words->count) {
		KSYM_TRY(ksym_explanation_of_recording(&explanation, progress_show));
	} else {
		KSYM_TRY(resolver_args_ask(&args->kernel, words));
		KSYM_TRY(ksym_explanation_of_kernel(&explanation, &args->kernel.replies));
	}

	if (args->json) {
		ksym_explanation_put_json(&out, &explanation);
	} else {
		ksym_explanation_put_text(&out, &explanation, session->symbols.verbose);
		pager_start();
	}
	return stdout_drain(&out);
}

static int run_explain(struct words *words)
{
	struct explain_args args = { .kernel = { RESOLVER_ARGS_INIT } };
	bool recording;
	int status;

	command_parse(&cmd_explain, &args, words);
	recording = is_about_recording(&args.kernel.session, words);
	status = fail_usage(&cmd_explain, check_usage(&args.kernel, words, recording));
	if (status)
		exit(status);
	return resolver_args_finish(&args.kernel, explain(&args, words, recording));
}

const struct command cmd_explain = {
	.name = "explain",
	.summary = "show where names come from, why some are missing, and what to do",
	.usage = "[FLAGS]\n[FLAGS] ADDRESS...",
	.description =
		"Shows a recording's kernels, each piece of code with its addresses, each file that\n"
		"was considered with its verdict, and the samples without a name by reason, with the\n"
		"command that would fix each. Give it the same symbol flags as the report in question.\n"
		"\n"
		"Given an address, or any query that resolve takes, it shows how that one was decided.\n"
		"Where there is no recording, it explains the running kernel or the files that flags\n"
		"name.\n"
		"\n"
		"    ksym explain -i perf.data --symfs copied-root\n"
		"    ksym explain --time 2338.294512 0xffffffffc0401020\n"
		"    ksym explain --kallsyms kallsyms --vmlinux vmlinux",
	.options = explain_options,
	.run = run_explain,
};
