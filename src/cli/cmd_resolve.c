// SPDX-License-Identifier: MIT
/* `ksym resolve`: turns addresses into names, and names into addresses. */
#include "base/json.h"
#include "base/line_reader.h"
#include "cli/resolver_args.h"
#include "cli/terminal.h"
#include "output/reply.h"
#include "output/system_map.h"

enum {
	/* Source lines are found much faster for many addresses at once. */
	MAX_PENDING_REPLIES = 16384
};

struct resolve_args {
	struct resolver_args kernel;
	bool json, lines, system_map;
	bool asked, answered;
};

#define ARGS struct resolve_args

static const struct option_spec resolve_options[] = {
	OPT_FLAG(0, "json", ARGS, json, "print one JSON object a line"),
	OPT_FLAG('l', "lines", ARGS, lines, "add source lines and inlined calls"),
	OPT_FLAG(0, "system-map", ARGS, system_map, "print every symbol, as a System.map"),
	OPT_GROUP(ARGS, kernel, user_code_options, NULL),
	OPT_GROUP(ARGS, kernel, resolver_options, NULL),
	OPT_END,
};

extern const struct command cmd_resolve;

/* A reason counts as an answer, unless the symbol files could not be read. */
static bool is_answer(const struct ksym_reply *reply)
{
	return !reply->fault && reply->result.reason != KSYM_REASON_UNREADABLE;
}

static struct ksym_error *print_replies(struct resolve_args *args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	struct symbol_args *symbols = &args->kernel.session.symbols;

	if (args->lines)
		KSYM_TRY(ksym_replies_add_lines(&args->kernel.replies, symbols->jobs));
	ksym_vec_for_each(reply, &args->kernel.replies.list) {
		args->asked = true;
		args->answered |= is_answer(reply);
		if (args->json) {
			ksym_json_open(&out, NULL, '{');
			ksym_reply_put_json_members(&out, reply, symbols->symbol_opts.demangle);
			ksym_buf_puts(&out, "}\n");
		} else {
			ksym_reply_put_text(&out, reply, symbols->symbol_opts.demangle);
		}
	}
	ksym_replies_clear(&args->kernel.replies);

	symbol_args_show_log(symbols);
	return stdout_drain(&out);
}

static const struct ksym_line_reader standard_input = {
	.fd = STDIN_FILENO,
	.name = "standard input",
	.max_line = 1 << 20,
	.max_converted = 256 << 20,
};

static struct ksym_error *answer_lines(void *context, struct ksym_text *lines)
{
	struct resolve_args *args = context;
	struct ksym_text_line line;

	KSYM_TRY(ksym_resolver_catch_up(args->kernel.replies.resolver));
	while (ksym_text_next_line(lines, &line)) {
		KSYM_TRY(ksym_replies_ask(&args->kernel.replies, line));
		if (args->kernel.replies.list.len >= MAX_PENDING_REPLIES)
			KSYM_TRY(print_replies(args));
	}
	return print_replies(args);
}

static struct ksym_error *print_system_map(struct resolve_args *args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	struct ksym_error *err = ksym_system_map_put(&out, args->kernel.replies.resolver);

	symbol_args_show_log(&args->kernel.session.symbols);
	return err ?: stdout_drain(&out);
}

static struct ksym_error *resolve(struct resolve_args *args, const struct words *words)
{
	bool quiet = args->kernel.session.symbols.quiet;

	if (args->kernel.session.input)
		KSYM_TRY(session_open(&args->kernel.session));
	args->kernel.follows = !words->count && !args->system_map;
	KSYM_TRY(resolver_args_ask(&args->kernel, words));

	if (args->system_map)
		return print_system_map(args);
	if (words->count) {
		KSYM_TRY(print_replies(args));
	} else {
		symbol_args_show_log(&args->kernel.session.symbols);
		if (isatty(STDIN_FILENO) && !quiet)
			say("type addresses or names; Ctrl-D ends");
		KSYM_TRY(ksym_read_lines(&standard_input, answer_lines, args));
	}
	if (!args->asked && !quiet)
		say("nothing to resolve: no address or name was given");
	return args->asked && !args->answered ? ksym_error_new("nothing could be resolved") : NULL;
}

static struct ksym_error *check_usage(const struct resolve_args *args, const struct words *words)
{
	const char *input = args->kernel.session.input;

	if (args->system_map && (words->count || args->json || args->lines))
		return ksym_error_new("--system-map takes no query, --json or --lines");
	if (args->system_map && (args->kernel.pid || args->kernel.elf))
		return ksym_error_new(
			"--system-map is for a kernel, so it takes no --pid or --elf");
	KSYM_TRY(resolver_args_check_user_code(&args->kernel));
	if (!input)
		return resolver_args_check_standalone(&args->kernel);
	if (ksym_streq(input, "-") && !words->count && !args->system_map)
		return ksym_error_new("with -i -, give the addresses as arguments");
	return NULL;
}

static int run_resolve(struct words *words)
{
	struct resolve_args args = { .kernel = { RESOLVER_ARGS_INIT } };
	int status;

	command_parse(&cmd_resolve, &args, words);
	status = fail_usage(&cmd_resolve, check_usage(&args, words));
	if (status)
		exit(status);
	return resolver_args_finish(&args.kernel, resolve(&args, words));
}

const struct command cmd_resolve = {
	.name = "resolve",
	.summary = "turn addresses into names, and names into addresses",
	.usage = "[FLAGS] [QUERY...]",
	.description =
		"Looks up each query in the running kernel, in the files that flags name, or with -i\n"
		"in a recording. A query is a hexadecimal address, NAME, MODULE:NAME, or code as the\n"
		"kernel prints it, where the size chooses among functions of one name. A name finds\n"
		"all its symbols, with compiler suffixes such as .isra.0 too. An address without a\n"
		"name gets the reason why. With --pid or --elf, the queries are about user code.\n"
		"\n"
		"Without arguments the queries come from standard input, and each line is answered at\n"
		"once, so that another program can keep ksym running as a co-process.\n"
		"\n"
		"    ksym resolve 0xffffffff813a61f0 vfs_read ext4:ext4_map_blocks\n"
		"    ksym resolve --lines -k vmlinux 'vfs_read+0x9d/0x310'\n"
		"    ksym resolve --kallsyms kallsyms.gz --json <addresses\n"
		"    ksym resolve --lines --pid 4711 0x7f3a1c2f8a90 libc.so.6:malloc\n"
		"    ksym resolve --elf ./server 0x1139\n"
		"    ksym resolve --system-map -k /boot/vmlinuz-$(uname -r)\n"
		"    ksym resolve -i perf.data --time 2338.294512 0xffffffffc0401020",
	.options = resolve_options,
	.run = run_resolve,
};
