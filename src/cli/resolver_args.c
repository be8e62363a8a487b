// SPDX-License-Identifier: MIT
#include "cli/resolver_args.h"

static struct ksym_error *parse_time(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct ksym_text_line word = ksym_text_of(value);

	/* As pasted from the output of script. */
	word.end -= ksym_ends_with(value, ":");
	if (!ksym_text_seconds(&word, target))
		return ksym_error_new("'%s' is not a time in seconds, such as 2338.294512", value);
	return NULL;
}

static struct ksym_error *parse_pid(void *target, const char *value, bool negated KSYM_UNUSED)
{
	uint64_t pid;

	KSYM_TRY(parse_number(value, INT32_MAX, &pid));
	*(int32_t *)target = (int32_t)pid;
	return NULL;
}

#define ARGS struct resolver_args

const struct option_spec resolver_options[] = {
	OPT_CALL(0, "time", ARGS, time, "SECONDS", parse_time,
		 "the moment in the recording, as script prints it (default: its end)"),
	OPT_CALL(0, "guest", ARGS, vmm_pid, "PID", parse_pid,
		 "the kernel of the recording's guest whose VMM has this pid"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

struct ksym_error *resolver_args_check_standalone(const struct resolver_args *args)
{
	const struct ksym_symbol_opts *symbol_opts = &args->session.symbols.symbol_opts;

	if (args->time != KSYM_TIME_END || args->vmm_pid != KSYM_HOST)
		return ksym_error_new("--time and --guest need a recording (-i)");
	if (ksym_names_guest_file(symbol_opts) || symbol_opts->guest_modules ||
	    symbol_opts->guest_kaslr_offset)
		return ksym_error_new("a guest's files need a recording (-i); without one, "
				      "name them with --kallsyms, --vmlinux, --vmcore or --symfs");
	return NULL;
}

struct ksym_error *resolver_args_ask(struct resolver_args *args, const struct words *operands)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };
	struct symbol_args *symbols = &args->session.symbols;
	const char *text;

	if (args->session.replay) {
		KSYM_TRY(ksym_resolver_for_recording(args->session.replay, args->vmm_pid,
						     args->time, &args->replies.resolver));
	} else {
		KSYM_TRY(symbol_args_prepare(symbols));
		symbols->symbol_opts.few_lookups = true;
		KSYM_TRY(ksym_resolver_for_kernel(&symbols->symbol_opts, NULL,
						  &args->replies.resolver));
	}

	/* The operands are one line, so that "func+0x1a/0x90 [module]" needs no quotes. */
	for (int i = 0; i < operands->count; i++)
		ksym_buf_printf(&line, "%s ", operands->at[i]);
	text = ksym_buf_string(&line);
	KSYM_TRY_ALLOC(!line.failed);
	return ksym_replies_ask(&args->replies, ksym_text_of(text));
}

int resolver_args_finish(struct resolver_args *args, struct ksym_error *err)
{
	ksym_replies_free(&args->replies);
	ksym_resolver_close(args->replies.resolver);
	args->session.shows_no_names = true;
	return session_finish(&args->session, err);
}
