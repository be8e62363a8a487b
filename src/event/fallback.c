// SPDX-License-Identifier: MIT
/* What to try when the kernel refuses an event, and what to tell the user. */
#include <inttypes.h>

#include "event/internal.h"

/* Attributes that ksym sets by default, and the Linux version that added each. */
enum feature {
	FEATURE_DEFERRED_CHAIN, /* 6.19 */
	FEATURE_INHERITED_READ, /* 6.12 */
	FEATURE_LOST_COUNT,	/* 6.0 */
	FEATURE_BUILD_ID,	/* 5.12 */
	FEATURE_WEIGHT_STRUCT,	/* 5.12 */
	FEATURE_LBR_INDEX,	/* 5.7 */
	FEATURE_CGROUP,		/* 5.7; only probed, to explain a refusal */
	FEATURE_KSYMBOL,	/* 5.1 */
	FEATURE_COMM_EXEC,	/* 3.16 */
	FEATURE_MMAP2,		/* 3.16 */
	FEATURE_COUNT
};

static void set_feature(struct perf_event_attr *attr, enum feature feature, bool on)
{
	switch (feature) {
	case FEATURE_DEFERRED_CHAIN:
		ksym_attr_set_flag(attr, KSYM_DEFER_CALLCHAIN, on);
		ksym_attr_set_flag(attr, KSYM_DEFER_OUTPUT, on);
		break;
	case FEATURE_LBR_INDEX:
		if (on) {
			attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
			attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER |
						   PERF_SAMPLE_BRANCH_ANY |
						   PERF_SAMPLE_BRANCH_HW_INDEX;
		} else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
			attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX;
		}
		break;
	case FEATURE_CGROUP:
		attr->sample_type |= on ? PERF_SAMPLE_CGROUP : 0;
		break;
	case FEATURE_INHERITED_READ:
		attr->sample_type |= on ? PERF_SAMPLE_READ | PERF_SAMPLE_TID : 0;
		if (attr->sample_type & PERF_SAMPLE_READ)
			attr->inherit = on;
		break;
	case FEATURE_LOST_COUNT:
		attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
		attr->read_format |= on ? PERF_FORMAT_LOST : 0;
		break;
	case FEATURE_BUILD_ID:
		attr->build_id = on;
		break;
	case FEATURE_WEIGHT_STRUCT:
		if (on)
			attr->sample_type |= PERF_SAMPLE_WEIGHT_STRUCT;
		else if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
			attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
		break;
	case FEATURE_KSYMBOL:
		attr->ksymbol = on;
		break;
	case FEATURE_COMM_EXEC:
		attr->comm_exec = on;
		break;
	default:
		attr->mmap2 = on;
	}
}

/* Each is tried alone on a dummy event, so that none is blamed for what a PMU refuses. */
static unsigned int probe_missing_features(const struct ksym_system *system)
{
	const struct ksym_open_request self = { .cpu = -1, .group_fd = -1 };
	unsigned int missing = 0;

	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		struct perf_event_attr attr = ksym_dummy_attr();
		KSYM_AUTO(ksym_closep) int fd = -1;

		set_feature(&attr, feature, true);
		fd = system->open_event(system->context, &attr, &self);
		if (fd == -EINVAL || fd == -E2BIG)
			missing |= 1U << feature;
	}
	return missing;
}

static void drop_missing_features(const struct ksym_fallback *fallback,
				  struct perf_event_attr *attr)
{
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		if (fallback->missing_features & 1U << feature)
			set_feature(attr, feature, false);
	}
}

void ksym_fallback_begin(struct ksym_fallback *fallback, struct ksym_event *event)
{
	fallback->wanted = event->attr;
	drop_missing_features(fallback, &event->attr);
}

static bool adapt_to_older_kernel(struct ksym_fallback *fallback, struct perf_event_attr *attr)
{
	if (fallback->has_probed)
		return false;
	fallback->has_probed = true;
	fallback->missing_features = probe_missing_features(fallback->events->system);
	drop_missing_features(fallback, attr);
	return fallback->missing_features;
}

static bool leave_kernel_out(struct ksym_event *event)
{
	if (event->attr.exclude_kernel || event->terms.names_levels || event->tracepoint)
		return false;
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	return true;
}

/* Newer kernels deny a chain that could hold kernel frames, even in samples of user code. */
static bool leave_kernel_frames_out(struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	    attr->exclude_callchain_kernel)
		return false;
	attr->exclude_callchain_kernel = 1;
	return true;
}

/*
 * Some PMUs cannot tell guests apart, and some only at a lower precision. Apple's insists that they
 * are left out.
 */
static bool adapt_to_pmu(const struct ksym_fallback *fallback, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->exclude_guest == fallback->wanted.exclude_guest && !event->terms.names_machine) {
		attr->exclude_guest = !attr->exclude_guest;
		return true;
	}
	attr->exclude_guest = fallback->wanted.exclude_guest;
	if (!attr->precise_ip)
		return false;
	attr->precise_ip--;
	return true;
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Before Linux 6.6, Arm's PMUs cannot be named in the config. The CPU then picks the PMU. */
static bool drop_pmu_type(const struct ksym_fallback *fallback, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (!is_generic_hardware(attr) || !event->pmu || !(attr->config >> PERF_PMU_TYPE_SHIFT))
		return false;
	/* An event on any CPU would go to the first PMU, whichever was meant. */
	if (fallback->target->is_per_thread)
		return ksym_event_use_own_encoding(event);
	attr->config &= PERF_HW_EVENT_MASK;
	attr->precise_ip = fallback->wanted.precise_ip;
	return true;
}

static bool use_clock(struct perf_event_attr *attr)
{
	bool is_in_samples = attr->sample_period || (attr->sample_type & PERF_SAMPLE_READ);

	if (attr->type != PERF_TYPE_HARDWARE || attr->config != PERF_COUNT_HW_CPU_CYCLES ||
	    attr->branch_sample_type || !is_in_samples)
		return false;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	return true;
}

/* Such a PMU has the event, so a clock is no substitute for it. */
static bool refuses_filter(const struct perf_event_attr *attr, int code)
{
	return code == EOPNOTSUPP && (attr->exclude_host || attr->exclude_idle);
}

static bool means_unsupported(int code)
{
	return code == ENOENT || code == ENXIO || code == ENODEV || code == EOPNOTSUPP;
}

bool ksym_fallback_next(struct ksym_fallback *fallback, struct ksym_event *event, int code)
{
	if (code == EACCES || code == EPERM)
		return leave_kernel_out(event) || leave_kernel_frames_out(&event->attr);
	if (code == EINVAL || code == E2BIG)
		return adapt_to_older_kernel(fallback, &event->attr) ||
		       adapt_to_pmu(fallback, event);
	if (!means_unsupported(code))
		return false;
	return adapt_to_pmu(fallback, event) || drop_pmu_type(fallback, event) ||
	       (!refuses_filter(&event->attr, code) && use_clock(&event->attr));
}

static int64_t paranoid_level(const struct ksym_fallback *fallback)
{
	return ksym_kernel_limit(fallback->events->system, "perf_event_paranoid", 2);
}

static struct ksym_error *rename_as_clock(struct ksym_events *events, struct ksym_event *event)
{
	char *kept = ksym_arena_strdup(&events->arena, event->modifiers), *end = kept;

	KSYM_TRY_ALLOC(kept);
	for (const char *letter = event->modifiers; *letter; letter++) {
		if (*letter != 'p' && *letter != 'P')
			*end++ = *letter;
	}
	*end = '\0';
	event->modifiers = kept;
	event->name = ksym_arena_printf(&events->arena, "cpu-clock%s%s", *kept ? ":" : "", kept);
	return event->name ? NULL : ksym_error_nomem();
}

struct ksym_error *ksym_fallback_accept(const struct ksym_fallback *fallback,
					struct ksym_event *event, struct ksym_log *log)
{
	const struct perf_event_attr *wanted = &fallback->wanted, *got = &event->attr;

	if (got->type != wanted->type && got->type == PERF_TYPE_SOFTWARE) {
		ksym_warn(log, "this machine has no PMU that samples cycles; using cpu-clock");
		KSYM_TRY(rename_as_clock(fallback->events, event));
	} else if (got->precise_ip != wanted->precise_ip && !event->terms.most_precise) {
		ksym_warn(log, "event '%s': the PMU allows only precision %u, not %u", event->name,
			  (unsigned int)got->precise_ip, (unsigned int)wanted->precise_ip);
	}

	if (got->exclude_guest && !wanted->exclude_guest && got->sample_period)
		ksym_warn(log, "event '%s': the PMU cannot sample inside guests", event->name);
	if (ksym_attr_has_flag(wanted, KSYM_DEFER_CALLCHAIN) &&
	    !ksym_attr_has_flag(got, KSYM_DEFER_CALLCHAIN))
		ksym_warn(log, "this kernel cannot defer call chains (Linux 6.19 can), so each "
			       "sample holds its own");

	if (got->inherit != wanted->inherit)
		ksym_warn(
			log,
			"this kernel cannot inherit events with :S (Linux 6.12 can), so the threads and processes that the target starts are not sampled; use -a, or drop :S");

	if (got->exclude_kernel != wanted->exclude_kernel) {
		bool bare = !*event->modifiers && !ksym_ends_with(event->name, "/");

		ksym_warn(log,
			  "kernel.perf_event_paranoid is %" PRId64
			  " and ksym lacks CAP_PERFMON, so "
			  "the profile will lack all kernel code; to include it, use sudo, or:\n"
			  "sudo sysctl kernel.perf_event_paranoid=1 kernel.kptr_restrict=0",
			  paranoid_level(fallback));
		event->name = ksym_arena_printf(&fallback->events->arena, "%s%su", event->name,
						bare ? ":" : "");
		KSYM_TRY_ALLOC(event->name);
	}
	return NULL;
}

static struct ksym_error *explain_denial(const struct ksym_fallback *fallback,
					 const struct ksym_event *event, int code)
{
	int64_t level = paranoid_level(fallback), enough = 2;
	const char *verb = event->attr.sample_period ? "sample" : "count", *object = "at all";

	if (event->tracepoint) {
		enough = -1;
		verb = event->attr.sample_period ? "record" : verb;
		object = "tracepoints";
	} else if (fallback->target->is_cpu_wide) {
		enough = 0;
		object = "whole CPUs";
	} else if (!event->attr.exclude_kernel) {
		enough = 1;
		object = "the kernel";
	}

	if (level > enough && geteuid() != 0)
		return ksym_error_coded(code,
					"kernel.perf_event_paranoid is %" PRId64 " and ksym lacks "
					"CAP_PERFMON, so it may not %s %s; use sudo, or:\n"
					"sudo sysctl kernel.perf_event_paranoid=%" PRId64,
					level, verb, object, enough);
	if (fallback->target->processes.len && geteuid() != 0)
		return ksym_error_coded(code, "watching another user's process, or a set-uid one, "
					      "takes CAP_PERFMON; use sudo");
	return ksym_error_coded(code,
				"the kernel denies it (kernel.perf_event_paranoid is %" PRId64 "); "
				"a container needs CAP_PERFMON and a seccomp profile that allows "
				"perf_event_open, as with 'docker run --cap-add PERFMON'",
				level);
}

/* perf_event_open(2) names this file as the test for CONFIG_PERF_EVENTS. */
static bool has_perf_events(const struct ksym_system *system)
{
	return ksym_kernel_limit(system, "perf_event_paranoid", INT64_MIN) != INT64_MIN;
}

/* Zen 3 records branches only for one event, at a fixed period: see amd_brs_hw_config(). */
static bool has_amd_brs(const struct ksym_events *events)
{
	const struct ksym_pmu *core = ksym_pmu_of_type(&events->pmus, PERF_TYPE_RAW);
	struct ksym_sysfs_value terms;

	return core && ksym_pmu_find_event(core, "branch-brs", &terms);
}

static struct ksym_error *explain(const struct ksym_fallback *fallback,
				  const struct ksym_event *event, int code)
{
	const struct ksym_pmu *pmu = event->pmu;

	if (code == EACCES || code == EPERM)
		return explain_denial(fallback, event, code);
	if (code == ENOSYS && (event->attr.sample_type & PERF_SAMPLE_STACK_USER) &&
	    has_perf_events(fallback->events->system))
		return ksym_error_coded(code, "this kernel cannot copy user stacks, as "
					      "--call-graph dwarf needs; use -g");
	if (code == ENOSPC && event->attr.type == PERF_TYPE_BREAKPOINT)
		return ksym_error_coded(code, "the processor has no breakpoint left");
	if (code == ENOSYS)
		return ksym_error_coded(code, "this kernel was built without CONFIG_PERF_EVENTS");
	if (code == EMFILE)
		return ksym_error_coded(code, "too many open files; raise 'ulimit -Hn', or choose "
					      "fewer events, CPUs or threads");
	if (code == EOVERFLOW)
		return ksym_error_coded(code, "it asks for more frames than "
					      "kernel.perf_event_max_stack allows");
	if (code == EBUSY)
		return ksym_error_coded(code, "another program has the PMU to itself");
	if (code == ENODATA)
		return ksym_error_coded(code,
					"its data source needs a group that mem-loads-aux leads");
	if (code == EINVAL && (event->attr.sample_type & PERF_SAMPLE_CGROUP) &&
	    (fallback->missing_features & 1U << FEATURE_CGROUP))
		return ksym_error_coded(code, "--all-cgroups needs Linux 5.7, built with "
					      "CONFIG_CGROUP_PERF");
	if (event->attr.branch_sample_type && code == EINVAL && has_amd_brs(fallback->events))
		return ksym_error_coded(
			code,
			"AMD's BRS records all kinds of branches, for one event with a fixed period: -b -e branch-brs -c 1000003");
	if (event->attr.branch_sample_type && (means_unsupported(code) || code == EINVAL))
		return ksym_error_coded(code, "this machine cannot record branches with it, as -b, "
					      "-j and --call-graph lbr need");
	if (code == ENOENT && event->cgroup && *event->cgroup &&
	    event->attr.type != PERF_TYPE_HARDWARE)
		return ksym_error_coded(
			code,
			"the cgroup '%s' lacks the perf_event controller; the kernel adds it once any controller is enabled, as by:\n"
			"  echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control",
			event->cgroup);
	if (refuses_filter(&event->attr, code))
		return ksym_error_coded(code, "its PMU cannot leave out %s",
					event->attr.exclude_host ? "the host" : "idle time");
	if (code == EOPNOTSUPP && event->attr.sample_period)
		return ksym_error_coded(code, "its PMU can count it, but not sample it");
	if (means_unsupported(code))
		return ksym_error_coded(code, "this machine does not have it; see 'ksym list'");
	if (code == EINVAL && pmu && ksym_starts_with(pmu->name, "ibs_") &&
	    (event->attr.exclude_kernel || event->attr.exclude_user))
		return ksym_error_coded(code, "IBS tells the kernel from user code only with the "
					      "term swfilt=1, from Linux 6.14 on");
	if (code == EINVAL && event != &fallback->events->list.at[event->leader] &&
	    (!pmu || pmu->is_core))
		return ksym_error_coded(code,
					"the kernel refuses it in this group, which may need "
					"more counters than the PMU has; :W splits such a group");
	if (code == EINVAL && pmu && !pmu->is_core)
		return ksym_error_coded(code,
					"the PMU %s refuses it; such PMUs often cannot "
					"sample, or need -a",
					pmu->name);
	return ksym_error_os(code, "the kernel refuses it with these settings");
}

struct ksym_error *ksym_fallback_explain(const struct ksym_fallback *fallback,
					 const struct ksym_event *event, int code)
{
	return ksym_error_wrap(explain(fallback, event, code), "event '%s'", event->name);
}
