// SPDX-License-Identifier: MIT
/* The command-line parser. */
#include "support/check.h"

#include "cli/options.h"

struct args {
	bool all, children, no_inherit;
	unsigned int verbose, frequency;
	const char *sort, *symfs, *level, *graph;
};

static const struct option_spec options[] = {
	OPT_FLAG('a', "all-cpus", struct args, all, ""),
	OPT_FLAG(0, "children", struct args, children, ""),
	OPT_FLAG(0, "no-inherit", struct args, no_inherit, ""),
	OPT_COUNT('v', "verbose", struct args, verbose, ""),
	OPT_UINT('F', "freq", struct args, frequency, "N", ""),
	OPT_STRING('s', "sort", struct args, sort, "KEYS", ""),
	OPT_STRING(0, "symfs", struct args, symfs, "DIR", ""),
	OPT_STRING('z', NULL, struct args, level, "N", "", .flags = OPTION_ATTACHED_VALUE),
	OPT_STRING('g', NULL, struct args, graph, "HOW", "", .flags = OPTION_OPTIONAL_VALUE),
	OPT_REFUSED(0, "gtk", "try --stdio"),
	OPT_END,
};

static struct args args;
static struct words operands;

static struct ksym_error *parse(const char *line, bool stop_at_operand)
{
	static char text[200], *argv[20];
	struct parse_rules rules = { options, stop_at_operand };
	char *rest = text;
	bool help;

	snprintf(text, sizeof(text), "%s", line);
	for (operands = (struct words){ argv, 0 }; (argv[operands.count] = strsep(&rest, " "));)
		operands.count++;
	args = (struct args){ .children = true, .no_inherit = true };
	return options_parse(&rules, &args, &operands, &help);
}

TEST(short_flags_bundle_and_take_attached_values)
{
	assert_ok(parse("-avvs comm,dso -F99 -z=3", false));
	assert_true(args.all);
	assert_int_equal(args.verbose, 2);
	assert_string_equal(args.sort, "comm,dso");
	assert_int_equal(args.frequency, 99);
	assert_string_equal(args.level, "3");
}

TEST(long_flags_take_prefixes_and_negations)
{
	assert_ok(parse("--so=sym --symf /tree --no-child --inherit", false));
	assert_string_equal(args.sort, "sym");
	assert_string_equal(args.symfs, "/tree");
	assert_false(args.children || args.no_inherit);
}

TEST(optional_values_leave_flags_and_workloads_alone)
{
	assert_ok(parse("-g -z sleep -a", true));
	assert_string_equal(args.graph, "");
	assert_string_equal(args.level, "");
	assert_false(args.all);
	assert_int_equal(operands.count, 2);

	assert_ok(parse("one -g none -- -a", false));
	assert_string_equal(args.graph, "none");
	assert_string_equal(operands.at[1], "-a");
}

TEST(mistakes_name_the_flag)
{
	assert_fails_with(parse("--s x", false), "--s could be --sort or --symfs");
	assert_fails_with(parse("-ax", false), "unknown flag -x");
	assert_fails_with(parse("-F", false), "-F: needs a value");
	assert_fails_with(parse("--freq=-1", false), "--freq: '-1' is not a whole number");
	assert_fails_with(parse("-F 99999999999", false), "above the limit");
	assert_fails_with(parse("--children=yes", false), "--children: takes no value");
	assert_fails_with(parse("--gtk", false), "--gtk: ksym does not support");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_flags_bundle_and_take_attached_values),
		cmocka_unit_test(long_flags_take_prefixes_and_negations),
		cmocka_unit_test(optional_values_leave_flags_and_workloads_alone),
		cmocka_unit_test(mistakes_name_the_flag),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
