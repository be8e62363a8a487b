// SPDX-License-Identifier: MIT
/* The option tables of the commands that record, and the parsers of their values. */
#include "cli/record_args.h"

#include <limits.h>
#include <sys/utsname.h>
#include <time.h>

#include "perfdata/registers.h"
#include "symtab/arch.h"

#define ARGS struct record_args
#define SAMPLING(field) recorder.sampling.field

enum {
	MAX_ZSTD_LEVEL = 22
};

/* A flag that touches several fields is declared on `events`. */
static struct record_args *all_args(void *events)
{
	return container_of(events, struct record_args, events);
}

static struct ksym_error *parse_event(void *target, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_events_parse(target, value);
}

static struct ksym_error *parse_pfm_events(void *events, const char *value,
					   bool negated KSYM_UNUSED)
{
	return ksym_events_parse_pfm(events, value);
}

static struct ksym_error *parse_filter(void *target, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_events_filter(target, value);
}

static struct ksym_error *exclude_self(void *target, const char *value KSYM_UNUSED, bool negated)
{
	char filter[32];

	snprintf(filter, sizeof(filter), "common_pid != %d", (int)getpid());
	return negated ? NULL : ksym_events_filter(target, filter);
}

/* A -G before any -e applies to all events, once they have been parsed. */
static struct ksym_error *parse_cgroups(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct record_args *args = all_args(target);

	args->cgroups = value;
	return args->events.list.len ? ksym_events_set_cgroups(target, value) : NULL;
}

static struct ksym_error *parse_positive(void *target, const char *value, bool negated KSYM_UNUSED)
{
	KSYM_TRY(parse_number(value, INT64_MAX, target));
	return *(uint64_t *)target ? NULL : ksym_error_new("must not be 0");
}

static struct ksym_error *parse_frequency(void *target, const char *value, bool negated)
{
	*(uint64_t *)target = KSYM_MAX_FREQUENCY;
	return strcasecmp(value, "max") == 0 ? NULL : parse_positive(target, value, negated);
}

static struct ksym_error *enable_call_graph(void *target, const char *value KSYM_UNUSED,
					    bool negated KSYM_UNUSED)
{
	struct ksym_call_graph *graph = target;

	if (graph->mode <= KSYM_CALL_GRAPH_NONE)
		graph->mode = KSYM_CALL_GRAPH_FP;
	return NULL;
}

static struct ksym_error *parse_call_graph(void *target, const char *value,
					   bool negated KSYM_UNUSED)
{
	*(struct ksym_call_graph *)target = (struct ksym_call_graph){ 0 };
	return ksym_call_graph_parse(value, target);
}

static struct ksym_error *parse_branches(void *target, const char *value, bool negated)
{
	*(uint64_t *)target = 0;
	return negated ? NULL : ksym_branch_filter_parse(value ? value : "any", target);
}

static struct ksym_error *parse_registers(void *mask, const char *value, bool negated)
{
	struct utsname kernel = { 0 };

	*(uint64_t *)mask = 0;
	uname(&kernel);
	return negated ? NULL
		       : ksym_registers_parse(ksym_arch_from_uname(kernel.machine)->elf_machine,
					      value, mask);
}

struct unit {
	char letter;
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ 'B', 1 }, { 'K', 1 << 10 }, { 'M', 1 << 20 }, { 'G', 1 << 30 }, { 0 }
};
static const struct unit time_units[] = {
	{ 's', 1000 }, { 'm', 60000 }, { 'h', 3600000 }, { 'd', 86400000 }, { 0 }
};

/* Digits and one of the units' letters. Gives 0 for anything else. */
static uint64_t with_unit(const char *text, const struct unit *unit)
{
	uint64_t number;

	if (!ksym_take_decimal(&text, &number))
		return 0;
	while (unit->letter && unit->letter != *text)
		unit++;
	return unit->letter && !text[1] && number <= INT64_MAX / unit->factor
		       ? number * unit->factor
		       : 0;
}

static struct ksym_error *parse_size(void *target, const char *value, bool negated KSYM_UNUSED)
{
	*(uint64_t *)target = with_unit(value, size_units);
	return *(uint64_t *)target ? NULL : ksym_error_new("'%s' is not a size such as 64M", value);
}

static struct ksym_error *parse_ring_size(void *target, const char *value, bool negated)
{
	uint64_t bytes = with_unit(value, size_units);
	size_t *size = target;

	*size = (size_t)sysconf(_SC_PAGESIZE);
	if (!bytes) {
		KSYM_TRY(parse_positive(&bytes, value, negated));
		bytes = KSYM_MIN(bytes, UINT32_MAX) * *size;
	}
	if (bytes > UINT32_C(1) << 31)
		return ksym_error_new("a buffer is at most 2G");
	while (*size < bytes)
		*size *= 2;
	return NULL;
}

static struct ksym_error *parse_switch(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct ksym_recorder_options *options = target;
	bool by_signal = !value || ksym_streq(value, "signal");

	options->may_switch = true;
	options->switch_size = value ? with_unit(value, size_units) : 0;
	options->switch_ms = value ? with_unit(value, time_units) : 0;
	if (!by_signal && !options->switch_size && !options->switch_ms)
		return ksym_error_new(
			"'%s' is not 'signal', a size such as 64M or a time such as 30s", value);
	return NULL;
}

static struct ksym_error *parse_switch_event(void *target, const char *value,
					     bool negated KSYM_UNUSED)
{
	struct record_args *args = all_args(target);

	args->recorder.may_switch = true;
	args->recorder.switch_events = &args->switch_events;
	return ksym_events_parse(&args->switch_events, value);
}

static struct ksym_error *parse_threads(void *target, const char *value, bool negated)
{
	*(const char **)target = negated ? NULL : value && *value ? value : "cpu";
	return NULL;
}

static struct ksym_error *parse_synth(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct ksym_recorder_options *options = target;
	KSYM_AUTO(ksym_freep) char *copy = strdup(value);
	bool tasks = false, maps = false, cgroups = false;
	char *rest = copy, *kind;

	KSYM_TRY_ALLOC(copy);
	while ((kind = strsep(&rest, ","))) {
		if (!strcasecmp(kind, "all"))
			maps = cgroups = true;
		else if (!strcasecmp(kind, "task"))
			tasks = true;
		else if (!strcasecmp(kind, "mmap"))
			maps = true;
		else if (!strcasecmp(kind, "cgroup"))
			cgroups = true;
		else if (strcasecmp(kind, "no") != 0 && strcasecmp(kind, "none") != 0)
			return ksym_error_new("'%s' is none of no, task, mmap, cgroup and all",
					      kind);
	}
	options->no_initial_tasks = !tasks && !maps;
	options->no_initial_maps = !maps;
	options->no_initial_cgroups = !cgroups;
	return NULL;
}

/* "-1", "MS", or "FROM-TO,..." */
static struct ksym_error *parse_delay(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct ksym_recorder_options *options = target;
	KSYM_AUTO(ksym_freep) char *copy = strdup(value);
	char *rest = copy, *range;

	KSYM_TRY_ALLOC(copy);
	options->toggles_ms.len = 0;
	options->sampling.starts_disabled = !ksym_streq(value, "0");
	if (ksym_streq(value, "-1") || ksym_streq(value, "0"))
		return NULL;

	while ((range = strsep(&rest, ","))) {
		const char *times[] = { strsep(&range, "-"), NULL };

		times[1] = range;
		if (!range && strchr(value, ','))
			return ksym_error_new("'%s' is not a range such as 100-200", times[0]);
		for (size_t i = 0; i < ARRAY_SIZE(times) && times[i]; i++) {
			uint64_t ms;

			KSYM_TRY(parse_number(times[i], INT_MAX, &ms));
			if (options->toggles_ms.len && ms <= *ksym_vec_last(&options->toggles_ms))
				return ksym_error_new("the times must rise");
			KSYM_TRY_ALLOC(ksym_vec_push(&options->toggles_ms, ms));
		}
	}
	return NULL;
}

static struct ksym_error *parse_clock(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const struct {
		const char *name, *short_name;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	const char *name = strncasecmp(value, "CLOCK_", 6) == 0 ? value + 6 : value;
	struct ksym_sampling *sampling = target;

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		char number[16];

		snprintf(number, sizeof(number), "%d", (int)clocks[i].id);
		if (strcasecmp(name, clocks[i].name) != 0 &&
		    strcasecmp(name, clocks[i].short_name) != 0 && !ksym_streq(name, number))
			continue;
		sampling->use_clock = true;
		sampling->clock = clocks[i].id;
		return NULL;
	}
	return ksym_error_new(
		"'%s' is none of monotonic, monotonic_raw, realtime, boottime and tai", value);
}

static struct ksym_error *parse_level(void *target, const char *value, bool negated KSYM_UNUSED)
{
	uint64_t level = 1;

	if (value)
		KSYM_TRY(parse_number(value, MAX_ZSTD_LEVEL, &level));
	*(int *)target = (int)level;
	return NULL;
}

static struct ksym_error *set_no_inherit(void *target, const char *value KSYM_UNUSED, bool negated)
{
	all_args(target)->recorder.sampling.no_inherit = !negated;
	all_args(target)->inherit_is_set = true;
	return NULL;
}

static struct ksym_error *set_opposite(void *target, const char *value KSYM_UNUSED, bool negated)
{
	*(bool *)target = negated;
	return NULL;
}

static struct ksym_error *keep_always(void *target KSYM_UNUSED, const char *value KSYM_UNUSED,
				      bool negated)
{
	return negated ? ksym_error_new("ksym always records this, to know what code was where")
		       : NULL;
}

static const struct option_spec target_options[] = {
	OPT_FLAG('a', "all-cpus", ARGS, recorder.target.all_cpus, "all that runs, on every CPU"),
	OPT_STRING('C', "cpu", ARGS, recorder.target.cpus, "LIST",
		   "all that runs on these CPUs, such as 0,4-7; with -p, -t or -u, only those"),
	OPT_STRING('p', "pid", ARGS, recorder.target.pids, "LIST", "these running processes"),
	OPT_STRING('t', "tid", ARGS, recorder.target.tids, "LIST", "these running threads"),
	OPT_STRING('u', "uid", ARGS, recorder.target.user, "USER", "this user's running processes"),
	OPT_CALL('G', "cgroup", ARGS, events, "LIST", parse_cgroups,
		 "only these cgroups, one for each event before it or one for all; implies -a"),
	OPT_CALL('i', "no-inherit", ARGS, events, NULL, set_no_inherit,
		 "leave out the threads and processes that the target starts"),
	OPT_FLAG(0, "guest", ARGS, SAMPLING(guest),
		 "sample inside KVM guests too, as 'ksym kvm' does"),
	OPT_FLAG(0, "no-host", ARGS, SAMPLING(no_host), "sample only inside KVM guests"),
	OPT_END,
};

const struct option_spec sampling_options[] = {
	OPT_CALL('e', "event", ARGS, events, "EVENTS", parse_event,
		 "what to sample; see 'ksym list' (default: cycles, or else cpu-clock)"),
	OPT_CALL('F', "freq", ARGS, SAMPLING(frequency), "HZ", parse_frequency,
		 "samples a second, or 'max' (default: 4000)"),
	OPT_CALL('c', "count", ARGS, SAMPLING(period), "N", parse_positive,
		 "take a sample every N events instead"),
	OPT_CALL('g', NULL, ARGS, SAMPLING(call_graph), NULL, enable_call_graph,
		 "record call chains, by frame pointers unless --call-graph says otherwise"),
	OPT_CALL(0, "call-graph", ARGS, SAMPLING(call_graph), "HOW", parse_call_graph,
		 "record call chains: fp[,FRAMES][,defer], dwarf[,STACK_BYTES] or lbr"),
	OPT_CALL('m', "mmap-pages", ARGS, recorder.ring_size, "SIZE", parse_ring_size,
		 "each CPU's buffer, in pages or as a size such as 16M"),
	OPT_UINT('r', "realtime", ARGS, recorder.realtime, "PRIORITY",
		 "empty the buffers with this SCHED_FIFO priority"),
	OPT_GROUP(ARGS, events, target_options, "What to watch"),
	OPT_END,
};

static const struct option_spec field_options[] = {
	OPT_FLAG('R', "raw-samples", ARGS, SAMPLING(raw), "each event's raw data"),
	OPT_CALL('T', "timestamp", ARGS, events, NULL, keep_always, "the time (always recorded)"),
	OPT_CALL('k', "clockid", ARGS, recorder.sampling, "CLOCK", parse_clock,
		 "take times from monotonic, monotonic_raw, realtime, boottime or tai"),
	OPT_FLAG('P', "period", ARGS, SAMPLING(with_period), "the period, even with -c"),
	OPT_FLAG(0, "sample-cpu", ARGS, SAMPLING(cpu), "the CPU"),
	OPT_FLAG(0, "sample-identifier", ARGS, SAMPLING(identifier), "the event's id"),
	OPT_FLAG('d', "data", ARGS, SAMPLING(data), "the data address, and maps of data"),
	OPT_FLAG(0, "sample-mem-info", ARGS, SAMPLING(data_src), "just where the data came from"),
	OPT_FLAG(0, "data-mmap", ARGS, SAMPLING(data_maps), "just the maps of data"),
	OPT_FLAG(0, "phys-data", ARGS, SAMPLING(phys_data), "the physical data address"),
	OPT_FLAG(0, "data-page-size", ARGS, SAMPLING(data_page_size), "the data's page size"),
	OPT_FLAG(0, "code-page-size", ARGS, SAMPLING(code_page_size), "the code's page size"),
	OPT_FLAG('W', "weight", ARGS, SAMPLING(weight), "the cost that the PMU reports"),
	OPT_FLAG(0, "transaction", ARGS, SAMPLING(transaction), "transaction flags"),
	OPT_FLAG(0, "running-time", ARGS, SAMPLING(running_time),
		 "with :S, how long the events were enabled and running"),
	OPT_CALL('b', "branch-any", ARGS, SAMPLING(branches), NULL, parse_branches,
		 "the latest branches"),
	OPT_CALL('j', "branch-filter", ARGS, SAMPLING(branches), "KINDS", parse_branches,
		 "the latest branches of these kinds, such as any_call,u"),
	OPT_CALL('I', "intr-regs", ARGS, SAMPLING(intr_regs), "LIST", parse_registers,
		 "the registers at the sample: all, or such as di,r8; '?' lists them",
		 .flags = OPTION_ATTACHED_VALUE),
	OPT_CALL(0, "user-regs", ARGS, SAMPLING(user_regs), "LIST", parse_registers,
		 "the same for the registers with which the thread left user mode",
		 .flags = OPTION_ATTACHED_VALUE),
	OPT_FLAG(0, "kernel-callchains", ARGS, SAMPLING(kernel_callchains),
		 "only the kernel's part of each call chain"),
	OPT_FLAG(0, "user-callchains", ARGS, SAMPLING(user_callchains),
		 "only the user part of each call chain"),
	OPT_FLAG(0, "off-cpu", ARGS, off_cpu,
		 "also where and how long threads wait, and who wakes them; implies -g"),
	OPT_FLAG(0, "switch-events", ARGS, SAMPLING(switch_events), "records of context switches"),
	OPT_FLAG(0, "latency", ARGS, SAMPLING(switch_events),
		 "the same, for the Latency column of 'ksym report'"),
	OPT_FLAG(0, "namespaces", ARGS, SAMPLING(namespaces), "records of new namespaces"),
	OPT_FLAG(0, "all-cgroups", ARGS, SAMPLING(cgroups),
		 "the cgroup, and the paths of all cgroups"),
	OPT_FLAG('s', "stat", ARGS, SAMPLING(thread_counts),
		 "the counts of each thread that the target starts, for 'ksym report -T'"),
	OPT_FLAG('n', "no-samples", ARGS, SAMPLING(no_samples),
		 "no samples, only the other records"),
	OPT_CALL(
		0, "synth", ARGS, recorder, "KINDS", parse_synth,
		"what to describe of all that exists at the start: no, task, mmap, cgroup or all (the default)"),
	OPT_END,
};

static const struct option_spec output_options[] = {
	OPT_STRING(
		'o', "output", ARGS, output, "FILE",
		"where to write, or '-' for standard output (default: perf.data; standard output if that is a pipe)"),
	OPT_CALL('z', "compression-level", ARGS, recorder.zstd_level, "LEVEL", parse_level,
		 "compress with zstd, at a level up to 22 (default: 1)",
		 .flags = OPTION_ATTACHED_VALUE),
	OPT_FLAG(0, "self-contained", ARGS, recorder.self_contained,
		 "store the symbols of the user files that were hit, too"),
	OPT_FLAG(0, "kcore", ARGS, recorder.kcore,
		 "write a directory that also holds a copy of the kernel's code"),
	OPT_CALL(0, "switch-output", ARGS, recorder, "WHEN", parse_switch,
		 "start a new file at SIGUSR2 ('signal', the default), at a size such as 64M, or "
		 "after a time such as 30s",
		 .flags = OPTION_ATTACHED_VALUE),
	OPT_CALL(
		0, "switch-output-event", ARGS, events, "EVENTS", parse_switch_event,
		"start a new file whenever one of these occurs in the target; implies --switch-output"),
	OPT_FLAG(
		0, "overwrite", ARGS, SAMPLING(overwrite),
		"keep only the latest samples, as many as -m holds, and write them when a file ends"),
	OPT_CALL(0, "tail-synthesize", ARGS, events, NULL, keep_always,
		 "describe the tasks and maps that exist at the end (always recorded)"),
	OPT_UINT(0, "switch-max-files", ARGS, recorder.max_files, "N",
		 "keep only the last N files"),
	OPT_FLAG(0, "timestamp-filename", ARGS, recorder.stamp_names,
		 "add the time to the finished file's name"),
	OPT_CALL(0, "max-size", ARGS, recorder.max_size, "SIZE", parse_size,
		 "stop once this much is written"),
	OPT_FLAG(0, "no-buffering", ARGS, SAMPLING(no_buffering), "write each sample at once"),
	OPT_FLAG('B', "no-buildid", ARGS, recorder.no_build_ids,
		 "write no table of build ids, and leave the cache alone"),
	OPT_FLAG('N', "no-buildid-cache", ARGS, recorder.no_cache,
		 "leave the build-id cache alone"),
	OPT_FLAG(0, "buildid-all", ARGS, recorder.all_build_ids,
		 "treat every mapped file as if it were hit"),
	OPT_CALL(0, "buildid-mmap", ARGS, SAMPLING(no_mmap_build_ids), NULL, set_opposite,
		 "put build ids, not inodes, into the records of maps (the default)"),
	OPT_STRING(0, "vmlinux", ARGS, symbols.symbol_opts.vmlinux, "FILE",
		   "for mem:SYMBOL, the running kernel's ELF file"),
	OPT_STRINGS(0, "module-path", ARGS, symbols.symbol_opts.module_paths, "PATH",
		    "for mem:SYMBOL, a .ko file or a build tree; may be repeated"),
	OPT_STRING(0, "buildid-dir", ARGS, symbols.symbol_opts.buildid_dir, "DIR",
		   "the build-id cache (default: ~/.debug)"),
	OPT_FLAG(0, "no-bpf-event", ARGS, recorder.no_bpf, "do not follow BPF programs"),
	OPT_CALL(0, "timestamp-boundary", ARGS, events, NULL, keep_always, NULL,
		 .flags = OPTION_HIDDEN),
	OPT_END,
};

static const struct option_spec guest_options[] = {
	OPT_STRING(0, "guestkallsyms", ARGS, symbols.symbol_opts.guest_kallsyms, "FILE",
		   "a copy of a guest's /proc/kallsyms"),
	OPT_STRING(0, "guestmodules", ARGS, symbols.symbol_opts.guest_modules, "FILE",
		   "a copy of a guest's /proc/modules"),
	OPT_STRING(0, "guestvmlinux", ARGS, symbols.symbol_opts.guest_vmlinux, "FILE",
		   "a guest kernel's ELF file"),
	OPT_STRING(0, "guestmount", ARGS, symbols.symbol_opts.guest_mount, "DIR",
		   "holds each guest's file tree, under the pid of its VMM"),
	OPT_END,
};

static const struct option_spec refused_options[] = {
	OPT_REFUSED(0, "affinity", NULL),
	OPT_REFUSED(0, "guestvmcore",
		    "dump the guest after recording, and give the dump to report"),
	OPT_REFUSED(0, "guest-kaslr-offset", "give it to report"),
	OPT_REFUSED(0, "aio", "it always writes from another thread"),
	OPT_REFUSED(0, "aux-sample", NULL),
	OPT_REFUSED(0, "clang-opt", NULL),
	OPT_REFUSED(0, "clang-path", NULL),
	OPT_REFUSED(0, "debuginfod", NULL),
	OPT_REFUSED(0, "group", "use -e '{a,b}'"),
	OPT_REFUSED(0, "mmap-flush", NULL),
	OPT_REFUSED(0, "num-thread-synthesize", NULL),
	OPT_REFUSED(0, "off-cpu-thresh", "--off-cpu keeps every wait with its time"),
	OPT_REFUSED(0, "proc-map-timeout", "it always reads all of a process's maps"),
	OPT_REFUSED(0, "setup-filter", NULL),
	OPT_REFUSED('S', "snapshot", NULL),
	OPT_END,
};

const struct option_spec record_options[] = {
	OPT_GROUP(ARGS, events, sampling_options, NULL),
	OPT_CALL(0, "pfm-events", ARGS, events, "EVENTS", parse_pfm_events,
		 "events in the syntax of libpfm4, such as INST_RETIRED:ANY_P:u"),
	OPT_CALL(0, "filter", ARGS, events, "FILTER", parse_filter,
		 "the kernel's filter for the tracepoints of the -e before it"),
	OPT_CALL(0, "exclude-perf", ARGS, events, NULL, exclude_self,
		 "filter ksym's main thread out of those tracepoints"),
	OPT_FLAG(0, "per-thread", ARGS, recorder.target.any_cpu,
		 "give each thread a buffer, rather than each CPU; implies -i"),
	OPT_CALL(
		0, "threads", ARGS, recorder.threads, "LAYOUT", parse_threads,
		"empty the buffers with a thread for each cpu (the default), core, package or numa "
		"node, or as in 0-3/0:4-7/4, where each thread has CPUS/AFFINITY",
		.flags = OPTION_ATTACHED_VALUE),
	OPT_FLAG(0, "all-kernel", ARGS, SAMPLING(all_kernel), "sample only kernel code"),
	OPT_FLAG(0, "all-user", ARGS, SAMPLING(all_user), "sample only user code"),
	OPT_FLAG(0, "strict-freq", ARGS, SAMPLING(strict_frequency),
		 "fail if the kernel does not allow the frequency"),
	OPT_CALL(
		'D', "delay", ARGS, recorder, "MS", parse_delay,
		"start this much later, or sample only in ranges such as 100-200,500-900; -1 waits "
		"for --control"),
	OPT_STRING(0, "control", ARGS, recorder.control, "WHERE",
		   "take enable, disable, stop and ping from fifo:CTL[,ACK] or fd:CTL[,ACK]"),
	OPT_FLAG(0, "dry-run", ARGS, dry_run, "only check the flags and events"),
	OPT_FLAG('q', "quiet", ARGS, symbols.quiet, "print only errors"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose, "say which events were opened, and more"),
	OPT_GROUP(ARGS, events, field_options, "What else to record"),
	OPT_GROUP(ARGS, events, output_options, "The output"),
	OPT_GROUP(ARGS, events, guest_options, "With --guest, the symbols to store"),
	OPT_GROUP(ARGS, events, refused_options, NULL),
	OPT_END,
};

_Static_assert(offsetof(ARGS, events) == 0, "the groups' offsets count from this field");
