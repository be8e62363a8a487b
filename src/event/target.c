// SPDX-License-Identifier: MIT
#include "event/target.h"

#include <pwd.h>

enum {
	/* Of the CPUs that could be plugged in: a machine may claim hundreds, and each costs forks
	 * time. */
	MAX_ABSENT_CPUS = 8
};

long ksym_status_field(const struct ksym_sysfs_value *status, const char *label)
{
	/* The first line holds the name, in which the kernel escapes line breaks. */
	for (const char *line = status->text; (line = strchr(line, '\n'));) {
		if (ksym_starts_with(++line, label))
			return strtol(line + strlen(label), NULL, 10);
	}
	return -1;
}

static struct ksym_error *add_process(const struct ksym_system *system, int pid,
				      struct ksym_target *target, bool all_threads)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers tids = { 0 };

	KSYM_TRY_ALLOC(ksym_numbers_add(&target->processes, pid) &&
		       (!all_threads || ksym_numbers_add(&target->whole_processes, pid)));
	KSYM_TRY(ksym_numbers_from_dir(&tids, "%s/%d/task", system->procfs, pid));
	ksym_vec_for_each(tid, &tids)
		KSYM_TRY_ALLOC(ksym_numbers_add(&target->tracked_threads, *tid) &&
			       (!all_threads || ksym_numbers_add(&target->threads, *tid)));
	return NULL;
}

static struct ksym_error *add_listed(const struct ksym_system *system, const char *list,
				     bool whole_processes, struct ksym_target *target)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers ids = { 0 };

	KSYM_TRY(ksym_numbers_parse(&ids, list));
	ksym_vec_for_each(id, &ids) {
		struct ksym_sysfs_value status;

		if (!ksym_sysfs_value_read(&status, "%s/%d/status", system->procfs, *id))
			return ksym_error_coded(ESRCH, "there is no %s %d",
						whole_processes ? "process" : "thread", *id);
		KSYM_TRY(add_process(system, (int)ksym_status_field(&status, "Tgid:"), target,
				     whole_processes));
		KSYM_TRY_ALLOC(ksym_numbers_add(&target->threads, *id));
	}
	return NULL;
}

static struct ksym_error *find_user(const char *name, uint64_t *uid)
{
	const struct passwd *entry = getpwnam(name);
	const char *end = name;

	if (entry)
		*uid = entry->pw_uid;
	else if (!ksym_take_decimal(&end, uid) || *end)
		return ksym_error_new("there is no user '%s'", name);
	return NULL;
}

/* Of the processes that have not been seen, adds the user's and the children of targets. */
static struct ksym_error *add_new_processes(const struct ksym_system *system,
					    struct ksym_target *target, bool children)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers pids = { 0 };

	KSYM_TRY(ksym_numbers_from_dir(&pids, "%s", system->procfs));
	ksym_vec_for_each(pid, &pids) {
		struct ksym_sysfs_value status;

		if (ksym_numbers_has(&target->seen_pids, *pid))
			continue;
		KSYM_TRY_ALLOC(ksym_numbers_add(&target->seen_pids, *pid));
		if (*pid == getpid() || !(children || target->has_user) ||
		    !ksym_sysfs_value_read(&status, "%s/%d/status", system->procfs, *pid))
			continue;
		if ((target->has_user &&
		     (uint64_t)ksym_status_field(&status, "Uid:") == target->uid) ||
		    (children && ksym_numbers_has(&target->whole_processes,
						  (int)ksym_status_field(&status, "PPid:"))))
			KSYM_TRY(add_process(system, *pid, target, true));
	}
	return NULL;
}

struct ksym_error *ksym_target_update(const struct ksym_system *system, struct ksym_target *target)
{
	KSYM_TRY(add_new_processes(system, target, true));
	ksym_vec_for_each(pid, &target->whole_processes)
		KSYM_TRY(add_process(system, *pid, target, true));
	return NULL;
}

/* Adds up to `most` CPUs of a list in sysfs, beyond those that the target has. */
static struct ksym_error *add_offline(const struct ksym_system *system, const char *list,
				      size_t most, struct ksym_target *target)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers cpus = { 0 };
	size_t before = target->offline.len;

	KSYM_TRY(ksym_cpu_list(system, list, &cpus));
	ksym_vec_for_each(cpu, &cpus) {
		if (target->offline.len - before < most && !ksym_numbers_has(&target->online, *cpu))
			KSYM_TRY_ALLOC(ksym_numbers_add(&target->offline, *cpu));
	}
	return NULL;
}

static struct ksym_error *choose_cpus(const struct ksym_system *system, const char *list,
				      struct ksym_target *target)
{
	KSYM_TRY(ksym_online_cpus(system, &target->online));
	if (!list) {
		ksym_vec_for_each(cpu, &target->online)
			KSYM_TRY_ALLOC(ksym_numbers_add(&target->cpus, *cpu));
		return NULL;
	}

	target->names_cpus = true;
	KSYM_TRY(ksym_numbers_parse(&target->cpus, list));
	ksym_vec_for_each(cpu, &target->cpus) {
		if (!ksym_numbers_has(&target->online, *cpu))
			return ksym_error_coded(ENODEV, "CPU %d is offline, or does not exist",
						*cpu);
	}
	return NULL;
}

struct ksym_error *ksym_target_resolve(const struct ksym_system *system,
				       const struct ksym_target_spec *spec, int workload,
				       struct ksym_target *out)
{
	KSYM_TRY(choose_cpus(system, spec->cpus, out));
	if (spec->pids)
		KSYM_TRY(add_listed(system, spec->pids, true, out));
	if (spec->tids)
		KSYM_TRY(add_listed(system, spec->tids, false, out));
	if (spec->user)
		KSYM_TRY(find_user(spec->user, &out->uid));
	out->has_user = spec->user;
	if (spec->pids || spec->user)
		KSYM_TRY(add_new_processes(system, out, false));
	if (spec->user && !out->threads.len)
		return ksym_error_coded(ESRCH, "the user '%s' has no process", spec->user);
	if (!out->threads.len) {
		out->is_workload = workload && !spec->all_cpus && !spec->cpus;
		out->is_cpu_wide = !out->is_workload;
		KSYM_TRY_ALLOC(ksym_numbers_add(&out->threads, out->is_workload ? workload : -1));
		KSYM_TRY_ALLOC(ksym_numbers_add(&out->tracked_threads, out->threads.at[0]));
	}
	if (spec->any_cpu && !spec->cpus && !out->is_cpu_wide) {
		out->is_per_thread = true;
		out->cpus.len = 0;
		KSYM_TRY_ALLOC(ksym_numbers_add(&out->cpus, -1));
	}
	if (!out->is_cpu_wide) {
		KSYM_TRY(add_offline(system, "present", SIZE_MAX, out));
		KSYM_TRY(add_offline(system, "possible", MAX_ABSENT_CPUS, out));
	}
	return NULL;
}

void ksym_target_free(struct ksym_target *target)
{
	ksym_vec_free(&target->online);
	ksym_vec_free(&target->offline);
	ksym_vec_free(&target->whole_processes);
	ksym_vec_free(&target->seen_pids);
	ksym_vec_free(&target->cpus);
	ksym_vec_free(&target->threads);
	ksym_vec_free(&target->tracked_threads);
	ksym_vec_free(&target->processes);
}
