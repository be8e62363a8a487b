// SPDX-License-Identifier: MIT
#include "event/sampling.h"
#include "perfdata/off_cpu.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "event/internal.h"

enum {
	DEFAULT_STACK_SIZE = 8192,
	ARM64_LINK_REGISTER = 30,
	SIDE_BAND_RING = 512 << 10, /* for a tracking event that has a ring to itself */
};

#define FIRST_BITS(count) ((UINT64_C(1) << (count)) - 1)

/* The registers that an unwinder may need, as the running kernel numbers them. */
#if defined(__x86_64__)
#define UNWIND_REGISTERS UINT64_C(0xff0fff) /* the kernel refuses ds, es, fs and gs */
#elif defined(__i386__) || defined(__arm__)
#define UNWIND_REGISTERS FIRST_BITS(16)
#elif defined(__aarch64__)
#define UNWIND_REGISTERS FIRST_BITS(33)
#elif defined(__powerpc__)
#define UNWIND_REGISTERS FIRST_BITS(43)
#elif defined(__s390__)
#define UNWIND_REGISTERS FIRST_BITS(34)
#else
#define UNWIND_REGISTERS FIRST_BITS(32)
#endif

struct setup {
	struct ksym_events *events;
	const struct ksym_sampling *sampling;
	const struct ksym_target *target;
	struct ksym_log *log;
};

static struct ksym_error *limit_frequency(const struct setup *setup, struct perf_event_attr *attr)
{
	uint64_t most = (uint64_t)ksym_kernel_limit(setup->events->system,
						    "perf_event_max_sample_rate", 100000);
	uint64_t wanted = attr->sample_freq;

	if (wanted <= most)
		return NULL;
	attr->sample_freq = most;
	if (wanted == KSYM_MAX_FREQUENCY)
		return NULL;
	if (setup->sampling->strict_frequency)
		return ksym_error_coded(ERANGE,
					"the kernel allows at most %" PRIu64 " Hz; to raise that:\n"
					"sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
					most, wanted);
	ksym_warn(setup->log,
		  "sampling at %" PRIu64 " Hz instead of %" PRIu64
		  ", which is all that kernel.perf_event_max_sample_rate allows",
		  most, wanted);
	return NULL;
}

static struct ksym_error *set_rate(const struct setup *setup, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t period = event->terms.period, frequency = event->terms.frequency;
	bool each_counts = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;

	if (!period && !frequency) {
		period = setup->sampling->period;
		frequency = setup->sampling->frequency;
	}
	if (!period && !frequency && each_counts)
		period = 1;

	/* Asked to record the period, the kernel samples every occurrence of a software event. */
	if (!period || (period == 1 && each_counts) || setup->sampling->with_period)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (period) {
		attr->sample_period = period;
		return NULL;
	}
	attr->freq = 1;
	attr->sample_freq = frequency ? frequency : KSYM_DEFAULT_FREQUENCY;
	return limit_frequency(setup, attr);
}

static bool kernel_runs_on(const char *machine)
{
	struct utsname kernel;

	return !uname(&kernel) && ksym_starts_with(kernel.machine, machine);
}

static void set_call_graph(const struct ksym_sampling *sampling, struct ksym_event *event)
{
	struct ksym_call_graph graph = event->terms.call_graph;
	struct perf_event_attr *attr = &event->attr;

	if (!graph.mode) {
		graph.mode = sampling->call_graph.mode;
		graph.defers = sampling->call_graph.defers;
	}
	/* The function tracer may run in a page fault, so the kernel denies it all user memory. */
	if (event->tracepoint && ksym_streq(event->tracepoint, "ftrace:function")) {
		attr->exclude_callchain_user = 1;
		graph.mode = KSYM_MIN(graph.mode, (enum ksym_call_graph_mode)KSYM_CALL_GRAPH_FP);
	}
	if (!graph.mode && graph.max_stack)
		graph.mode = KSYM_CALL_GRAPH_FP;
	if (graph.mode <= KSYM_CALL_GRAPH_NONE)
		return;
	if (!graph.stack_size)
		graph.stack_size = sampling->call_graph.stack_size;

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = graph.max_stack ? graph.max_stack : sampling->call_graph.max_stack;
	attr->exclude_callchain_user |= sampling->kernel_callchains || event->is_cpu_wide;
	attr->exclude_callchain_kernel = sampling->user_callchains && !event->is_cpu_wide;
	if (graph.mode == KSYM_CALL_GRAPH_DWARF && !sampling->kernel_callchains) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user |= UNWIND_REGISTERS;
		attr->sample_stack_user = graph.stack_size ? graph.stack_size : DEFAULT_STACK_SIZE;
		attr->exclude_callchain_user = 1;
	} else if (graph.mode == KSYM_CALL_GRAPH_LBR) {
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
	} else if (!attr->exclude_callchain_user) {
		ksym_attr_set_flag(attr, KSYM_DEFER_CALLCHAIN, graph.defers);
		/* Only this register holds the caller of a function without a frame record. */
		if (kernel_runs_on("aarch64")) {
			attr->sample_type |= PERF_SAMPLE_REGS_USER;
			attr->sample_regs_user |= UINT64_C(1) << ARM64_LINK_REGISTER;
		}
	}
}

static void set_fields(const struct ksym_sampling *sampling, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	const struct {
		bool wanted;
		uint64_t bits;
	} fields[] = {
		{ sampling->raw || attr->type == PERF_TYPE_TRACEPOINT,
		  PERF_SAMPLE_RAW | PERF_SAMPLE_CPU },
		{ sampling->data, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC },
		{ sampling->phys_data, PERF_SAMPLE_PHYS_ADDR },
		{ sampling->data_src, PERF_SAMPLE_DATA_SRC },
		{ sampling->weight, PERF_SAMPLE_WEIGHT_STRUCT },
		{ sampling->cgroups, PERF_SAMPLE_CGROUP },
		{ sampling->user_regs, PERF_SAMPLE_REGS_USER },
		{ sampling->intr_regs, PERF_SAMPLE_REGS_INTR },
		{ sampling->transaction, PERF_SAMPLE_TRANSACTION },
		{ sampling->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE },
		{ sampling->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		attr->sample_type |= fields[i].wanted ? fields[i].bits : 0;

	attr->sample_regs_user |= sampling->user_regs;
	attr->sample_regs_intr |= sampling->intr_regs;
	if (attr->config2 != KSYM_OFF_CPU_MARK && !event->terms.no_branches)
		attr->branch_sample_type = event->terms.branches ?: sampling->branches;
	set_call_graph(sampling, event);
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

/* On AMD a precise event moves to the PMU of IBS, where no other hardware event can join it. */
static bool may_be_precise(const struct ksym_events *events, const struct ksym_event *event)
{
	size_t end = ksym_group_end(events, event->leader), hardware = 0;

	for (size_t i = event->leader; i < end; i++)
		hardware += events->list.at[i].attr.type != PERF_TYPE_SOFTWARE &&
			    !events->list.at[i].tracepoint;
	ksym_vec_for_each(pmu, &events->pmus) {
		if (hardware > 1 && ksym_streq(pmu->name, "ibs_op"))
			return false;
	}
	return event->attr.type != PERF_TYPE_SOFTWARE && !event->tracepoint;
}

static void set_exclusions(const struct setup *setup, struct ksym_event *event)
{
	const struct ksym_sampling *sampling = setup->sampling;
	struct perf_event_attr *attr = &event->attr;

	if (sampling->all_kernel || sampling->all_user) {
		attr->exclude_user = sampling->all_kernel;
		attr->exclude_kernel = sampling->all_user;
		event->terms.names_levels = true;
	}
	if (!event->terms.names_machine) {
		attr->exclude_guest = !sampling->guest;
		attr->exclude_host = sampling->no_host;
		event->terms.names_machine = sampling->no_host;
	}
	if (event->terms.most_precise && may_be_precise(setup->events, event))
		attr->precise_ip = 3;
}

/* x86 refuses a precise event that does not sample. */
static void only_count(struct perf_event_attr *attr)
{
	attr->freq = 0;
	attr->sample_period = 0;
	attr->precise_ip = 0;
}

/* With :S, one event of a group samples, and each sample holds the counts of the whole group. */
static void set_reading(const struct setup *setup, size_t index)
{
	struct ksym_event *event = &setup->events->list.at[index];
	struct perf_event_attr *attr = &event->attr;

	if (!setup->events->list.at[event->leader].terms.leader_samples)
		return;
	attr->sample_type |= PERF_SAMPLE_READ;
	/* To readers, `inherit` means that each thread has totals of its own. A CPU has not. */
	attr->inherit &= !setup->target->is_cpu_wide;
	if (ksym_group_end(setup->events, event->leader) > event->leader + 1)
		attr->read_format |= PERF_FORMAT_GROUP;
	if (setup->sampling->running_time)
		attr->read_format |=
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (index != ksym_group_sampler(setup->events, event->leader) && !event->terms.period &&
	    !event->terms.frequency)
		only_count(attr);
}

static bool overwrites(const struct ksym_sampling *sampling, const struct ksym_event *event)
{
	return event->terms.overwrite || (sampling->overwrite && !event->terms.no_overwrite);
}

static void set_output(const struct ksym_sampling *sampling, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->write_backward = overwrites(sampling, event);
	/* Deferred frames are to be overwritten with their samples, not kept by the tracker. */
	ksym_attr_set_flag(attr, KSYM_DEFER_OUTPUT,
			   attr->write_backward && ksym_attr_has_flag(attr, KSYM_DEFER_CALLCHAIN));
	if (sampling->thread_counts) {
		attr->inherit_stat = 1;
		attr->read_format |=
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	}
	if (sampling->no_samples)
		only_count(attr);
}

/* The attributes of every event, the tracking one included. */
static void set_basics(const struct setup *setup, struct ksym_event *event, bool is_leader)
{
	const struct ksym_sampling *sampling = setup->sampling;
	struct perf_event_attr *attr = &event->attr;

	attr->size = PERF_ATTR_SIZE_VER7; /* the most that perf 6.1 reads */
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	if (setup->target->is_cpu_wide || sampling->cpu || sampling->switch_events)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (setup->events->list.len > 1 || sampling->identifier)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;

	attr->inherit = event->terms.inherit || (!sampling->no_inherit && !event->terms.no_inherit);
	/* A thread's ring cannot be inherited. The tracker's are those of the CPUs. */
	if (setup->target->is_per_thread)
		attr->inherit = event->is_tracking;
	attr->disabled = is_leader;
	attr->enable_on_exec = is_leader && setup->target->is_workload &&
			       (!sampling->starts_disabled || event->is_tracking);
	/* No exec enables an event of a CPU. */
	if (event->is_cpu_wide && attr->enable_on_exec)
		attr->disabled = attr->enable_on_exec = 0;
	attr->use_clockid = sampling->use_clock;
	attr->clockid = sampling->use_clock ? sampling->clock : 0;
	attr->wakeup_events = sampling->no_buffering;
}

static void set_tracking(const struct setup *setup, struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = 1;
	attr->build_id = !setup->sampling->no_mmap_build_ids;
	attr->context_switch = setup->sampling->switch_events;
	attr->namespaces = setup->sampling->namespaces;
	attr->cgroup = setup->sampling->cgroups;
	attr->mmap_data = setup->sampling->data_maps;
	ksym_vec_for_each(event, &setup->events->list) {
		if (event->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER))
			attr->mmap_data = 1;
		if (ksym_attr_has_flag(&event->attr, KSYM_DEFER_CALLCHAIN) &&
		    !event->attr.write_backward)
			ksym_attr_set_flag(attr, KSYM_DEFER_OUTPUT, true);
	}
}

/*
 * The first event cannot track if it starts late, misses CPUs or tasks that others see, or has its
 * records overwritten.
 */
static bool needs_tracker(const struct setup *setup)
{
	const struct ksym_event *first = &setup->events->list.at[0];

	if (!setup->target->is_workload || setup->sampling->starts_disabled ||
	    setup->target->is_per_thread || overwrites(setup->sampling, first) ||
	    (first->pmu && first->pmu->cpus.len))
		return true;
	ksym_vec_for_each(event, &setup->events->list) {
		if (event->terms.inherit || event->terms.no_inherit || event->terms.leader_samples)
			return true;
	}
	return false;
}

struct ksym_error *ksym_events_check_sampling(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		if (event->pmu && ksym_pmu_event_writes_aux(event->pmu, &event->attr))
			return ksym_error_new("event '%s' writes a hardware trace to an AUX area, "
					      "which ksym does not record; perf does",
					      event->name);
		if (ksym_is_topdown_metric(events, event) &&
		    (!events->list.at[event->leader].terms.leader_samples ||
		     ksym_group_sampler(events, event->leader) ==
			     ksym_group_end(events, event->leader)))
			return ksym_error_new("event '%s' can be counted, but not sampled; let "
					      "another event read it: -e '{slots,cycles,%s}:S'",
					      event->name, event->typed);
	}
	return NULL;
}

bool ksym_events_overwrite(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		if (event->attr.write_backward)
			return true;
	}
	return false;
}

struct ksym_error *ksym_events_add_default(struct ksym_events *events)
{
	KSYM_TRY(ksym_events_parse(events, "cycles"));
	ksym_vec_for_each(event, &events->list)
		event->terms.most_precise = true;
	return NULL;
}

static struct ksym_error *add_tracker(const struct setup *setup)
{
	struct ksym_events *events = setup->events;
	struct ksym_event tracker = { .attr = ksym_dummy_attr(),
				      .name = "dummy:u",
				      .modifiers = "u",
				      .leader = events->list.len,
				      .ring_size =
					      setup->sampling->switch_events ? 0 : SIDE_BAND_RING,
				      .is_tracking = true };

	ksym_vec_for_each(event, &events->list)
		tracker.terms.inherit |= event->terms.inherit;
	KSYM_TRY_ALLOC(ksym_vec_push(&events->list, tracker));
	return NULL;
}

struct ksym_error *ksym_events_configure(struct ksym_events *events,
					 const struct ksym_sampling *sampling,
					 const struct ksym_target *target, struct ksym_log *log)
{
	const struct setup setup = { events, sampling, target, log };

	if (!events->list.len)
		KSYM_TRY(ksym_events_add_default(events));
	KSYM_TRY(ksym_events_check_sampling(events));
	ksym_events_drop_missing_replicas(events, log);
	KSYM_TRY(ksym_events_add_mem_loads_aux(events, sampling->data || sampling->data_src));
	if (needs_tracker(&setup))
		KSYM_TRY(add_tracker(&setup));

	for (size_t i = 0; i < events->list.len; i++) {
		struct ksym_event *event = &events->list.at[i];

		set_basics(&setup, event, event->leader == i);
		if (event->is_tracking)
			continue;
		KSYM_TRY(set_rate(&setup, event));
		set_fields(sampling, event);
		if (event->terms.branches &&
		    event->attr.branch_sample_type != event->terms.branches)
			return ksym_error_new(
				"event '%s': branch_type cannot go with a call graph from the LBR",
				event->name);
		set_exclusions(&setup, event);
		set_reading(&setup, i);
		set_output(sampling, event);
	}
	set_tracking(&setup, &ksym_events_tracker(events)->attr);
	return NULL;
}

struct ksym_event *ksym_events_tracker(const struct ksym_events *events)
{
	struct ksym_event *last = ksym_vec_last(&events->list);

	return last->is_tracking ? last : &events->list.at[0];
}
