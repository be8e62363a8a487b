// SPDX-License-Identifier: MIT
#include "cli/record_args.h"

#include "cli/breakpoints.h"
#include "record/syscall_strings.h"

void record_args_init(struct record_args *args)
{
	*args = (struct record_args){ .default_output = "perf.data" };
	args->events.system = args->switch_events.system = &ksym_this_system;
	args->recorder.events = &args->events;
	args->recorder.symbol_opts = &args->symbols.symbol_opts;
}

static struct ksym_error *check_target(struct record_args *args)
{
	struct ksym_target_spec *target = &args->recorder.target;
	bool names_tasks = target->pids || target->tids || target->user;

	if (names_tasks && args->cgroups)
		return ksym_error_new("-G watches whole CPUs, so it cannot go with -p, -t or -u");
	if (names_tasks && target->all_cpus && !args->symbols.quiet)
		say("-p, -t and -u override -a");
	if (target->any_cpu &&
	    (target->cpus || args->cgroups || (target->all_cpus && !names_tasks)) &&
	    !args->symbols.quiet)
		say("-a, -C and -G override --per-thread");
	if (target->any_cpu && args->inherit_is_set && !args->recorder.sampling.no_inherit)
		return ksym_error_new("give --per-thread or --inherit, not both");
	if (target->tids && !target->pids && !target->user && !args->inherit_is_set)
		args->recorder.sampling.no_inherit = true;
	if (!args->cgroups)
		return NULL;

	target->all_cpus = true;
	if (!args->events.list.len)
		KSYM_TRY(ksym_events_add_default(&args->events));
	if (ksym_vec_last(&args->events.list)->cgroup ||
	    (args->events.list.at[0].cgroup && strchr(args->cgroups, ',')))
		return NULL;
	return ksym_events_set_cgroups(&args->events, args->cgroups);
}

static bool has_unused_files(const struct record_args *args)
{
	ksym_vec_for_each(event, &args->events.list) {
		if (event->symbol)
			return false;
	}
	return args->symbols.symbol_opts.vmlinux || args->symbols.symbol_opts.module_paths.len;
}

struct ksym_error *record_args_check(struct record_args *args)
{
	const struct ksym_recorder_options *options = &args->recorder;
	const struct ksym_sampling *sampling = &options->sampling;
	const struct ksym_symbol_opts *symbol_opts = options->symbol_opts;
	bool names_guests = symbol_opts->guest_kallsyms || symbol_opts->guest_modules ||
			    symbol_opts->guest_vmlinux || symbol_opts->guest_mount;
	struct ksym_error *err;
	const struct {
		bool clash;
		const char *message;
	} rules[] = {
		{ sampling->frequency && sampling->period, "give -F or -c, not both" },
		{ sampling->all_kernel && sampling->all_user,
		  "give --all-kernel or --all-user, not both" },
		{ sampling->kernel_callchains && sampling->user_callchains,
		  "give --kernel-callchains or --user-callchains, not both" },
		{ sampling->branches && sampling->call_graph.mode == KSYM_CALL_GRAPH_LBR,
		  "--call-graph lbr cannot go with -b or -j" },
		{ options->kcore && options->may_switch, "--kcore cannot go with --switch-output" },
		{ options->max_files && !options->may_switch,
		  "--switch-max-files needs --switch-output" },
		{ options->switch_size && sampling->overwrite,
		  "with --overwrite, --switch-output takes 'signal' or a time, not a size" },
		{ options->threads && options->target.any_cpu,
		  "give --threads or --per-thread, not both" },
		{ options->no_build_ids && options->all_build_ids,
		  "give -B or --buildid-all, not both" },
		{ names_guests && !sampling->guest && !sampling->no_host,
		  "a guest's symbols need --guest" },
		{ has_unused_files(args), "--vmlinux and --module-path serve only mem:SYMBOL here; "
					  "give them to the command that reads the recording" },
		{ args->off_cpu && (sampling->all_user || sampling->no_host),
		  "--off-cpu samples the host's kernel, so it cannot go with --all-user or --no-host" },
		{ args->output && !*args->output, "-o needs a name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].clash)
			return ksym_error_new("%s", rules[i].message);
	}
	KSYM_TRY(ksym_events_check_sampling(&args->events));
	KSYM_TRY(breakpoints_place(&args->switch_events, symbol_opts));
	args->recorder.sampling.guest |= sampling->no_host;
	KSYM_TRY(breakpoints_place(&args->events, symbol_opts));
	KSYM_TRY(check_target(args));
	err = args->off_cpu ? ksym_events_add_off_cpu(&args->events, &args->recorder.sampling)
			    : NULL;
	return err ? ksym_error_wrap(err, "--off-cpu") : NULL;
}

void record_args_free(struct record_args *args)
{
	ksym_syscall_strings_free(args->recorder.syscall_strings);
	ksym_events_free(&args->events);
	ksym_events_free(&args->switch_events);
	ksym_vec_free(&args->recorder.toggles_ms);
	symbol_args_free(&args->symbols);
}
