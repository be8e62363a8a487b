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

static struct ksym_error *parse_process(void *target, const char *value, bool negated)
{
	KSYM_TRY(parse_pid(target, value, negated));
	return *(int32_t *)target ? NULL : ksym_error_new("no process has the pid 0");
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

const struct option_spec user_code_options[] = {
	OPT_CALL('p', "pid", ARGS, pid, "PID", parse_process,
		 "look up in this running process, instead of a kernel"),
	OPT_STRING(0, "elf", ARGS, elf, "FILE",
		   "look up in this program, library or debug file, instead of a kernel"),
	OPT_FLAG(0, "file-offsets", ARGS, file_offsets,
		 "with --elf, addresses are offsets in the file, as in call chains and BPF stacks"),
	OPT_END,
};

struct ksym_error *resolver_args_check_user_code(const struct resolver_args *args)
{
	const struct ksym_symbol_opts *opts = &args->session.symbols.symbol_opts;
	const char *flag = args->pid ? "--pid" : "--elf";

	if (args->file_offsets && !args->elf)
		return ksym_error_new("--file-offsets needs --elf");
	if (!args->pid && !args->elf)
		return NULL;
	if (args->pid && args->elf)
		return ksym_error_new("give --pid or --elf, not both");
	if (args->session.input)
		return ksym_error_new("%s takes no recording (-i)", flag);
	if (ksym_names_kernel_file(opts) || opts->proc_modules || opts->module_paths.len)
		return ksym_error_new(
			"%s looks up user code, so it takes no --vmlinux, --kallsyms, "
			"--vmcore, --proc-modules or --module-path",
			flag);
	return NULL;
}

static struct ksym_error *open_standalone(struct resolver_args *args)
{
	struct symbol_args *symbols = &args->session.symbols;
	struct ksym_resolver **out = &args->replies.resolver;

	KSYM_TRY(symbol_args_prepare(symbols));
	symbols->symbol_opts.few_lookups = true;
	if (!args->pid && !args->elf)
		return ksym_resolver_for_kernel(
			&symbols->symbol_opts,
			&(struct ksym_kernel_spec){ .follows = args->follows }, out);
	KSYM_TRY(ksym_files_for_opts(&symbols->symbol_opts, &args->files));
	if (args->pid)
		return ksym_resolver_open_process(args->files, args->pid, out);
	return ksym_resolver_open_elf(args->files, args->elf,
				      args->file_offsets ? KSYM_ELF_FILE_OFFSETS : 0, out);
}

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
	const char *text;

	if (args->session.replay)
		KSYM_TRY(ksym_resolver_for_recording(args->session.replay, args->vmm_pid,
						     args->time, &args->replies.resolver));
	else
		KSYM_TRY(open_standalone(args));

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
	ksym_files_close(args->files);
	args->session.shows_no_names = true;
	return session_finish(&args->session, err);
}
