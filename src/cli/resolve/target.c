// SPDX-License-Identifier: MIT
#include "cli/resolve/target.h"

#include "base/text.h"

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

#define ARGS struct subject

const struct option_spec subject_options[] = {
	OPT_CALL(0, "time", ARGS, time, "SECONDS", parse_time,
		 "the moment in the recording, as script prints it (default: its end)"),
	OPT_CALL(0, "guest", ARGS, vmm_pid, "PID", parse_pid,
		 "the kernel of the recording's guest whose VMM has this pid"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

struct ksym_error *subject_check_standalone(const struct subject *subject)
{
	const struct ksym_symbol_opts *symbol_opts = &subject->session.symbols.symbol_opts;

	if (subject->time != KSYM_TIME_END || subject->vmm_pid != KSYM_HOST)
		return ksym_error_new("--time and --guest need a recording (-i)");
	if (symbol_opts->guest_kallsyms || symbol_opts->guest_modules ||
	    symbol_opts->guest_vmlinux || symbol_opts->guest_mount)
		return ksym_error_new("a guest's files need a recording (-i); without one, "
				      "name them with --kallsyms, --vmlinux or --symfs");
	return NULL;
}

struct ksym_error *subject_open(struct subject *subject)
{
	struct session *session = &subject->session;
	struct ksym_resolver *resolver = &subject->resolver;

	*resolver = (struct ksym_resolver){ .time = subject->time, .is_view = true };
	if (session->replay)
		return ksym_recorded_kernel(session->replay, subject->vmm_pid, &resolver->kernel);

	KSYM_TRY(symbol_args_prepare(&session->symbols));
	session->symbols.symbol_opts.few_lookups = true;
	return ksym_standalone_kernel(&session->symbols.symbol_opts, &resolver->kernel);
}

int subject_finish(struct subject *subject, struct ksym_error *err)
{
	if (!subject->session.replay)
		ksym_kernel_freep(&subject->resolver.kernel);
	subject->session.shows_no_names = true;
	return session_finish(&subject->session, err);
}
