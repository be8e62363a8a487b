// SPDX-License-Identifier: MIT
/* `ksym check feature`: tells a script whether ksym has some of perf's optional features. */
#include "cli/command.h"
#include "cli/features.h"

struct check_args {
	bool quiet;
};

static const struct option_spec options[] = {
	OPT_FLAG('q', "quiet", struct check_args, quiet, "print nothing"),
	OPT_END,
};

extern const struct command cmd_check;

static int run(struct words *words)
{
	struct check_args args = { 0 };
	bool has_all = true;

	command_parse(&cmd_check, &args, words);
	if (words->count != 2 || !ksym_streq(words->at[0], "feature"))
		return fail_usage(&cmd_check,
				  ksym_error_new("give 'feature' and one list of names"));

	for (char *rest = words->at[1], *name; (name = strsep(&rest, ","));) {
		const struct feature *feature = feature_find(name);

		has_all &= feature && feature_is_present(feature);
		if (args.quiet)
			continue;
		if (feature)
			feature_print(feature);
		else
			say("unknown feature '%s'; 'ksym version --build-options' lists them",
			    name);
	}
	return !has_all;
}

const struct command cmd_check = {
	.name = "check",
	.summary = "tell whether ksym has some of perf's optional features",
	.usage = "feature [-q] NAME[,NAME...]",
	.description =
		"Exits with 0 if ksym does what each of these features of perf stands for, and with 1\n"
		"if not. 'ksym version --build-options' lists the names.\n"
		"\n"
		"    ksym check feature -q dwarf-unwind,zstd",
	.options = options,
	.run = run,
};
