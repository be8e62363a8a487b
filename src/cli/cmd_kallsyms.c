// SPDX-License-Identifier: MIT
/* `ksym kallsyms`: where kernel symbols start and end, in the format of perf kallsyms. */
#include <ctype.h>
#include <inttypes.h>

#include "base/escape.h"
#include "cli/resolver_args.h"
#include "cli/terminal.h"

static void put_match(const char *name, const struct ksym_reply *reply, struct ksym_buf *out)
{
	const struct ksym_result *result = &reply->result;
	uint64_t start = result->address, end = start + result->size;
	const char *owner = ksym_streq(result->owner, "vmlinux") ? NULL : result->owner;

	if (owner)
		ksym_buf_printf_printable(out, "%s: [%s] [%s]", name, owner, owner);
	else
		ksym_buf_printf_printable(out, "%s: [kernel] [kernel.kallsyms]", name);
	ksym_buf_printf(out, " %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n", start, end,
			start, end);
}

static bool is_address(const char *word)
{
	size_t digits = strspn(word, "0123456789abcdefABCDEF");

	return isdigit((unsigned char)*word) || (digits >= 8 && !word[digits]);
}

static struct ksym_error *print_symbol(struct resolver_args *args, const char *name)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	/* The resolver also answers addresses and offsets, which are no names. */
	if (!strpbrk(name, "+ #") && !is_address(name))
		KSYM_TRY(ksym_replies_ask(&args->replies, ksym_text_of(name)));
	ksym_vec_for_each(reply, &args->replies.list) {
		if (reply->has_address && reply->result.symbol && reply->result.owner)
			put_match(name, reply, &out);
	}
	if (!out.len) {
		ksym_buf_put_printable(&out, name);
		ksym_buf_puts(&out, ": not found\n");
	}
	ksym_replies_clear(&args->replies);
	return stdout_drain(&out);
}

static struct ksym_error *print_symbols(struct resolver_args *args, const struct words *names)
{
	if (args->session.input)
		KSYM_TRY(session_open(&args->session));
	KSYM_TRY(resolver_args_ask(args, &(struct words){ 0 }));
	for (int i = 0; i < names->count; i++)
		KSYM_TRY(print_symbol(args, names->at[i]));
	return NULL;
}

extern const struct command cmd_kallsyms;

static int run(struct words *words)
{
	struct resolver_args args = { RESOLVER_ARGS_INIT };
	struct ksym_error *err = NULL;

	command_parse(&cmd_kallsyms, &args, words);
	if (!words->count)
		err = ksym_error_new("give the name of a symbol");
	else if (!args.session.input)
		err = resolver_args_check_standalone(&args);
	if (err)
		exit(fail_usage(&cmd_kallsyms, err));
	return resolver_args_finish(&args, print_symbols(&args, words));
}

const struct command cmd_kallsyms = {
	.name = "kallsyms",
	.summary = "print where kernel symbols start and end",
	.usage = "[FLAGS] NAME...",
	.description =
		"Looks each name up in the running kernel and its modules, or in the kernel that the\n"
		"flags choose, and prints a line for every symbol of that name, as perf kallsyms does.\n"
		"'ksym resolve' says more, and also takes addresses.\n"
		"\n"
		"    ksym kallsyms schedule ext4_readdir",
	.options = resolver_options,
	.run = run,
};
