// SPDX-License-Identifier: MIT
#include "cli/off_cpu_args.h"

static struct ksym_error *set_mode(enum ksym_off_cpu_mode *target, enum ksym_off_cpu_mode mode)
{
	if (*target && *target != mode)
		return ksym_error_new("give only one of --off-cpu, --no-off-cpu and --wall-clock");
	*target = mode;
	return NULL;
}

static struct ksym_error *set_off_cpu(void *target, const char *value KSYM_UNUSED, bool negated)
{
	return set_mode(target, negated ? KSYM_OFF_CPU_NEVER : KSYM_OFF_CPU_ONLY);
}

static struct ksym_error *set_wall_clock(void *target, const char *value KSYM_UNUSED, bool negated)
{
	return negated ? ksym_error_new("give --off-cpu or --no-off-cpu instead")
		       : set_mode(target, KSYM_OFF_CPU_WALL_CLOCK);
}

#define ARGS struct ksym_off_cpu_opts

const struct option_spec off_cpu_options[] = {
	OPT_CALL(0, "off-cpu", ARGS, mode, NULL, set_off_cpu,
		 "only the time from each switch out to the switch in, for any recording of "
		 "scheduler switches; --no-off-cpu counts the switches instead"),
	OPT_CALL(0, "wall-clock", ARGS, mode, NULL, set_wall_clock,
		 "the time on and off the CPU together"),
	OPT_END,
};

struct ksym_error *session_open_weighed(struct session *session, struct ksym_off_cpu_opts opts)
{
	/* Only a whole recording tells in advance when records were lost. */
	session->rereads |= opts.mode == KSYM_OFF_CPU_ONLY || opts.mode == KSYM_OFF_CPU_WALL_CLOCK;
	KSYM_TRY(session_open(session));
	return ksym_replay_weigh_off_cpu(session->replay, opts);
}
