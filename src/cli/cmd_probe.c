// SPDX-License-Identifier: MIT
/* `ksym probe`: adds, lists and removes kprobes and uprobes. */
#include "cli/symbol_args.h"
#include "cli/terminal.h"
#include "event/tracefs.h"
#include "probe/plan.h"
#include "probe/show.h"

#define FUNCTION_FILTER "!_* & !*@plt"
#define VARIABLE_FILTER "!__k???tab_* & !__crc_*"

enum {
	DEFAULT_MAX_PROBES = 128
};

/* A flag whose value may be left out. */
struct request {
	bool given;
	const char *value;
};

struct probe_args {
	struct ksym_paths additions, deletions, definitions, variables;
	struct request list, functions, markers;
	const char *lines, *filter, *module, *file;
	bool force, dry_run, externs;
	struct ksym_probe_rules rules;
	struct symbol_args symbols;

	KSYM_VEC(struct ksym_probe_expression) expressions;
	struct ksym_buf joined, out;
	struct ksym_probe_target target;
	struct ksym_sysfs_value tracefs;
	struct ksym_probe_definitions existing;
	struct ksym_probe_plan plan;
};

extern const struct command cmd_probe;

static struct ksym_error *check_actions(const struct probe_args *args)
{
	int actions = (args->additions.len || args->deletions.len) + !!args->definitions.len +
		      !!args->variables.len + args->list.given + args->functions.given +
		      args->markers.given + !!args->lines;

	if (actions != 1)
		return ksym_error_new(
			actions ? "only -a and -d go together; give one of -D, -F, -L, -V, -l and --sdt alone"
				: "expected a probe to add, or one of -d, -D, -F, -L, -V, -l and --sdt");
	if (args->module && args->file)
		return ksym_error_new("-m and -x cannot be used together");
	if (args->filter && !args->functions.given && !args->variables.len)
		return ksym_error_new("--filter is for -F and -V");
	if (args->filter && args->functions.value)
		return ksym_error_new("give the filter either to -F or to --filter");
	if (args->externs && !args->variables.len)
		return ksym_error_new("--externs is for -V");
	return NULL;
}

static struct ksym_error *parse_expressions(struct probe_args *args, const struct ksym_paths *texts)
{
	ksym_vec_for_each(text, texts) {
		KSYM_TRY_ALLOC(
			ksym_vec_push(&args->expressions, (struct ksym_probe_expression){ 0 }));
		KSYM_TRY((args->lines ? ksym_probe_parse_range : ksym_probe_parse)(
			*text, ksym_vec_last(&args->expressions)));
	}
	return NULL;
}

/* As in perf, the operands together are one probe, so that its arguments need no quotes. */
static struct ksym_error *parse_requests(struct probe_args *args, const struct words *operands)
{
	for (int i = 0; i < operands->count; i++)
		ksym_buf_printf(&args->joined, "%s%s", i ? " " : "", operands->at[i]);
	if (operands->count)
		KSYM_TRY_ALLOC(ksym_vec_push(&args->additions, ksym_buf_string(&args->joined)));
	KSYM_TRY(check_actions(args));

	KSYM_TRY(parse_expressions(args, &args->additions));
	KSYM_TRY(parse_expressions(args, &args->definitions));
	KSYM_TRY(parse_expressions(args, &args->variables));
	KSYM_TRY(parse_expressions(args, &(struct ksym_paths){ &args->lines, !!args->lines }));
	if (args->markers.given)
		args->filter = args->markers.value ?: "*";
	args->filter = args->filter ?: args->functions.value;
	args->filter = args->filter ?: args->functions.given ? FUNCTION_FILTER : VARIABLE_FILTER;
	return ksym_name_filter_check(args->filter);
}

static struct ksym_error *open_target(struct probe_args *args, bool running)
{
	struct ksym_symbol_opts *opts = &args->symbols.symbol_opts;

	if (args->file)
		return ksym_probe_target_file(opts, args->file, &args->target);
	if (args->module && (strchr(args->module, '/') || strstr(args->module, ".ko")))
		KSYM_TRY_ALLOC(ksym_vec_push(&opts->module_paths, args->module));
	return ksym_probe_target_kernel(opts, args->module, running, &args->target);
}

/* A dry run mounts nothing, and needs no privilege. */
static struct ksym_error *read_existing(struct probe_args *args)
{
	if (args->dry_run && (!ksym_tracefs_is_mounted(&ksym_this_system, &args->tracefs) ||
			      access(args->tracefs.text, X_OK))) {
		args->tracefs.text[0] = '\0';
		return NULL;
	}
	KSYM_TRY(ksym_tracefs_find(&ksym_this_system, &args->tracefs));
	return ksym_probe_events_read(args->tracefs.text, &args->existing);
}

static struct ksym_error *make_plan(struct probe_args *args)
{
	const char *tracefs = args->tracefs.text;

	args->plan =
		(struct ksym_probe_plan){ &args->target, args->rules, &args->existing, args->force,
					  !*tracefs || ksym_probe_events_can_share(tracefs) };
	ksym_vec_for_each(expression, &args->expressions)
		KSYM_TRY(ksym_probe_plan_add(&args->plan, expression));
	return NULL;
}

static struct ksym_error *print_definitions(struct probe_args *args)
{
	KSYM_TRY(make_plan(args));
	ksym_vec_for_each(definition, &args->plan.definitions.list) {
		ksym_probe_put_definition(definition, &args->out);
		ksym_buf_putc(&args->out, '\n');
	}
	return NULL;
}

static struct ksym_error *print_added(struct probe_args *args,
				      const struct ksym_probe_definitions *added)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_probe_definition *last = ksym_vec_last(&added->list);

	ksym_buf_printf(&text, "%s new event%s:\n", args->dry_run ? "Would add" : "Added",
			added->list.len > 1 ? "s" : "");
	ksym_vec_for_each(definition, &added->list) {
		KSYM_TRY(ksym_probe_show_definition(&args->target, definition, &text));
		if (args->symbols.verbose) {
			ksym_buf_puts(&text, "    ");
			ksym_probe_put_definition(definition, &text);
			ksym_buf_putc(&text, '\n');
		}
	}
	if (!args->dry_run)
		ksym_buf_printf(
			&text,
			"\nYou can now record it, such as with:\n\n\tksym record -e %s:%s -aR sleep 1\n\n",
			last->group, last->event);

	symbol_args_show_log(&args->symbols);
	if (!args->symbols.quiet)
		fputs(ksym_buf_string(&text), stderr);
	return NULL;
}

static struct ksym_error *add_probes(struct probe_args *args)
{
	KSYM_TRY(make_plan(args));
	if (!args->dry_run)
		KSYM_TRY(ksym_probe_events_add(args->tracefs.text, &args->plan.definitions));
	return print_added(args, &args->plan.definitions);
}

/* With -m or -x, -d and -l apply only to the probes in that module or file. */
static const char *selected_owner(const struct probe_args *args)
{
	return args->module ? args->target.image->owner : args->target.path;
}

static struct ksym_error *delete_probes(struct probe_args *args, const char *pattern)
{
	KSYM_AUTO(ksym_probe_definitions_free) struct ksym_probe_definitions deleted = { 0 };

	KSYM_TRY(ksym_probe_take_deleted(&args->existing, selected_owner(args), pattern, &deleted));
	ksym_vec_for_each(definition, &deleted.list) {
		if (!args->dry_run)
			KSYM_TRY(ksym_probe_events_remove(args->tracefs.text, definition));
		if (!args->symbols.quiet)
			fprintf(stderr, "%s event: %s:%s\n",
				args->dry_run ? "Would remove" : "Removed", definition->group,
				definition->event);
	}

	/* Scripts clean up with '*', whether or not there is anything. */
	if (!deleted.list.len && strchr(pattern, '*'))
		ksym_warn(&args->symbols.log, "no probe matches %s", pattern);
	if (deleted.list.len || strchr(pattern, '*'))
		return NULL;
	return ksym_error_coded(
		ENOENT,
		"no probe matches %s; -l lists them, and another program's needs its GROUP:",
		pattern);
}

static struct ksym_error *change_probes(struct probe_args *args)
{
	KSYM_TRY(read_existing(args));
	if (args->additions.len || args->module || args->file)
		KSYM_TRY(open_target(args, !args->dry_run));
	ksym_vec_for_each(pattern, &args->deletions)
		KSYM_TRY(delete_probes(args, *pattern));
	return args->additions.len ? add_probes(args) : NULL;
}

/* A probe is listed even if its symbols are missing. */
static struct ksym_error *list_probe(struct probe_args *args,
				     const struct ksym_probe_definition *definition)
{
	KSYM_AUTO(ksym_probe_target_free) struct ksym_probe_target file = { 0 };
	KSYM_AUTO(ksym_freep)
	char *path = strndup(definition->place, strcspn(definition->place, ":"));
	struct ksym_probe_target *target = definition->is_user ? &file : &args->target;

	KSYM_TRY_ALLOC(path);
	if (definition->is_user)
		ksym_error_free(ksym_probe_target_file(&args->symbols.symbol_opts, path, target));
	else if (!target->symbol_opts)
		ksym_error_free(open_target(args, true));
	return ksym_probe_show_definition(target->image ? target : NULL, definition, &args->out);
}

static struct ksym_error *list_probes(struct probe_args *args)
{
	KSYM_TRY(read_existing(args));
	if (args->module || args->file)
		KSYM_TRY(open_target(args, true));
	ksym_vec_for_each(definition, &args->existing.list) {
		if (ksym_probe_matches(definition, selected_owner(args), args->list.value))
			KSYM_TRY(list_probe(args, definition));
	}
	return NULL;
}

static struct ksym_error *show(struct probe_args *args)
{
	KSYM_TRY(open_target(args, false));
	if (args->definitions.len)
		return print_definitions(args);
	if (args->functions.given)
		return ksym_probe_show_functions(&args->target, args->filter, &args->out);
	if (args->markers.given)
		return ksym_probe_show_markers(&args->target, args->filter, &args->out);
	if (args->lines)
		return ksym_probe_show_lines(&args->target, args->expressions.at, &args->out);
	ksym_vec_for_each(expression, &args->expressions)
		KSYM_TRY(ksym_probe_show_variables(&args->target, expression, args->rules,
						   args->filter, args->externs, &args->out));
	return NULL;
}

static struct ksym_error *act(void *context)
{
	struct probe_args *args = context;

	KSYM_TRY(symbol_args_prepare(&args->symbols));
	if (args->additions.len || args->deletions.len)
		return change_probes(args);

	KSYM_TRY(args->list.given ? list_probes(args) : show(args));
	KSYM_TRY_ALLOC(!args->out.failed);
	if (args->functions.given || args->lines)
		pager_start();
	return stdout_write(NULL, args->out.data, args->out.len);
}

static void probe_args_free(struct probe_args *args)
{
	ksym_vec_for_each(expression, &args->expressions)
		ksym_probe_expression_free(expression);
	ksym_vec_free(&args->expressions);
	ksym_vec_free(&args->additions);
	ksym_vec_free(&args->deletions);
	ksym_vec_free(&args->definitions);
	ksym_vec_free(&args->variables);
	ksym_probe_definitions_free(&args->existing);
	ksym_probe_definitions_free(&args->plan.definitions);
	ksym_probe_target_free(&args->target);
	ksym_buf_free(&args->joined);
	ksym_buf_free(&args->out);
	symbol_args_free(&args->symbols);
}

static int run(struct words *words)
{
	KSYM_AUTO(probe_args_free)
	struct probe_args args = { .rules.max_sites = DEFAULT_MAX_PROBES };
	struct ksym_error *err;

	command_parse(&cmd_probe, &args, words);
	err = parse_requests(&args, words);
	if (err)
		return fail_usage(&cmd_probe, err);

	err = ksym_libdw_guard(NULL, act, &args);
	pager_stop();
	symbol_args_show_log(&args.symbols);
	return fail(err);
}

static struct ksym_error *set_request(void *target, const char *value, bool negated)
{
	*(struct request *)target = (struct request){ !negated, value };
	return NULL;
}

#define ARGS struct probe_args

static const struct option_spec options[] = {
	OPT_STRINGS('a', "add", ARGS, additions, "PROBE", "add a probe; may be repeated"),
	OPT_STRINGS('d', "del", ARGS, deletions, "[GROUP:]EVENT",
		    "remove the probes that match a shell pattern"),
	OPT_CALL('l', "list", ARGS, list, "[GROUP:]EVENT", set_request,
		 "list the probes, or those that match", .flags = OPTION_OPTIONAL_VALUE),
	OPT_STRINGS('D', "definition", ARGS, definitions, "PROBE",
		    "print a probe as the kernel takes it, and add nothing"),
	OPT_CALL('F', "funcs", ARGS, functions, "FILTER", set_request, "list the functions",
		 .flags = OPTION_OPTIONAL_VALUE),
	OPT_CALL(0, "sdt", ARGS, markers, "FILTER", set_request,
		 "list the SDT markers of the -x file", .flags = OPTION_OPTIONAL_VALUE),
	OPT_STRING(
		'L', "line", ARGS, lines, "RANGE",
		"show the source of FUNC[:LINE[-LINE|+COUNT]] or FILE:LINE..., and number the lines that can be probed"),
	OPT_STRINGS('V', "vars", ARGS, variables, "PLACE",
		    "show the variables that a probe there can fetch"),
	OPT_FLAG(0, "externs", ARGS, externs, "with -V, show the file's global variables too"),
	OPT_STRING(
		0, "filter", ARGS, filter, "FILTER",
		"for -F and -V: shell patterns, combined with !, & and | (default for -F: " FUNCTION_FILTER
		")"),
	OPT_STRING('m', "module", ARGS, module, "MODULE",
		   "probe a module, given by its name or its .ko file"),
	OPT_STRING('x', "exec", ARGS, file, "FILE", "probe a program or a shared library"),
	OPT_FLAG('f', "force", ARGS, force, "if an event's name is taken, add a number to it"),
	OPT_FLAG('n', "dry-run", ARGS, dry_run, "say what -a and -d would do, and do nothing"),
	OPT_FLAG(0, "no-inlines", ARGS, rules.no_inlines, "leave out a function's inlined copies"),
	OPT_UINT(0, "max-probes", ARGS, rules.max_sites, "N",
		 "the most places that one probe may have (default: 128)"),
	OPT_STRING('k', NULL, ARGS, symbols.symbol_opts.vmlinux, "FILE", "the same as --vmlinux"),
	OPT_STRINGS('s', NULL, ARGS, symbols.symbol_opts.source_dirs, "DIR",
		    "the same as --source"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose,
		  "also show the definitions, and the files that were considered"),
	OPT_FLAG('q', "quiet", ARGS, symbols.quiet, "print only results and errors"),
	OPT_SYMBOLS(ARGS, symbols),
	OPT_REFUSED(0, "bootconfig", "-D prints the form for kprobe_events"),
	OPT_REFUSED(0, "cache", "ksym keeps no cache of probes"),
	OPT_REFUSED(0, "demangle-kernel", "kernel names are demangled like all others"),
	OPT_REFUSED(0, "range", "-V PLACE+OFFSET shows the variables at any instruction"),
	OPT_REFUSED(0, "target-ns", "give -x the file's path under /proc/PID/root"),
	OPT_END,
};

const struct command cmd_probe = {
	.name = "probe",
	.summary = "add, list and remove probes in the kernel or in programs",
	.usage = "[FLAGS] [-a] '[[GROUP:]EVENT=]PLACE [[NAME=]ARGUMENT[:TYPE]]...'\n"
		 "[FLAGS] -d [GROUP:]EVENT | -l | -D PROBE\n"
		 "[FLAGS] -F [FILTER] | -L RANGE | -V PLACE | --sdt [FILTER]",
	.description =
		"Makes a tracepoint of any function or source line. A PLACE is FUNC, FUNC+OFFSET,\n"
		"FUNC%return, FUNC:LINE (counted from the function's name), FILE:LINE or an address.\n"
		"FUNC may be a shell pattern, and FUNC@FILE chooses among functions of one name.\n"
		"Every copy of a function gets a probe, inlined ones too. With -x, a PLACE may be an\n"
		"SDT marker, %sdt_PROVIDER:NAME.\n"
		"\n"
		"An ARGUMENT is a register such as %di, $retval, any other of the kernel's forms, a\n"
		"variable such as file->f_flags or name:string, or $params or $vars for all of them.\n"
		"For a kernel function's arguments and result, BTF is enough. Lines, other variables\n"
		"and inlined copies need DWARF.\n"
		"\n"
		"If one probe fails, none is added. -D, -F, -L and -V need no privilege, and work from\n"
		"the --vmlinux or --kallsyms of any machine.\n"
		"\n"
		"    ksym probe 'vfs_read count file->f_flags'\n"
		"    ksym probe -m ext4 'ext4_sync_file%return $retval'\n"
		"    ksym record -e 'probe:*' -a sleep 1\n"
		"    ksym probe -d '*'",
	.options = options,
	.run = run,
};
