// SPDX-License-Identifier: MIT
/*
 * Modules that were replaced without a sign in perf's recording. The running kernel may show that:
 * a module's folder in sysfs has the time at which it was first looked up, as udev does at the
 * load.
 */
#include "base/perf_clock.h"
#include "kernel/internal.h"
#include "kernel/samples.h"

/* A time of day that is no earlier than the load; UINT64_MAX if unknown. */
static uint64_t loaded_by(const char *name)
{
	char path[sizeof("/sys/module/") + sizeof(struct ksym_module_name)];
	struct stat info;

	snprintf(path, sizeof(path), "/sys/module/%s", name);
	return stat(path, &info) ? UINT64_MAX : KSYM_FILE_TIME(info.st_ctim);
}

/* A copy of a recording was written in an instant, and so has no module in that span. */
static bool was_seen_meanwhile(const struct ksym_kernel_facts *facts, const char *name)
{
	uint64_t seen = loaded_by(name);

	return seen > facts->created_at && seen < facts->written_at;
}

/* perf looks up each module's folder before it samples, so a later folder is of another load. */
static struct ksym_error *was_reloaded(const struct ksym_kernel_facts *facts, const char *name,
				       bool *out)
{
	uint64_t first = UINT64_MAX, seen = loaded_by(name), offset;

	if (!facts->has_perf_clock || !facts->samples || !was_seen_meanwhile(facts, name))
		return NULL;
	KSYM_TRY(ksym_kernel_samples_need(facts, KSYM_SAMPLES_SOME));
	ksym_vec_for_each(sampled, &facts->samples->addresses)
		first = KSYM_MIN(first, sampled->first_time);
	offset = ksym_perf_clock_offset();
	*out = offset && seen - ksym_perf_clock_error(seen) > ksym_add_saturated(offset, first);
	return NULL;
}

/* A module that was loaded during the recording, with the place or the name of `old`; or NULL. */
static const char *find_successor(const struct ksym_kernel_facts *facts,
				  const struct ksym_source *running,
				  const struct ksym_module_instance *old)
{
	ksym_vec_for_each(each, &running->modules) {
		const struct ksym_symlist *listed = *each;
		uint64_t address = ksym_symlist_address(listed);
		bool overlaps = address < old->code.end &&
				old->code.start < ksym_add_saturated(address, listed->size ?: 1);

		if ((overlaps || ksym_streq(listed->name, old->module->name)) &&
		    was_seen_meanwhile(facts, listed->name))
			return listed->name;
	}
	return NULL;
}

struct ksym_error *ksym_module_check_replaced(const struct ksym_kernel *kernel,
					      const struct ksym_checked_source *running,
					      struct ksym_module_instance *instance)
{
	const struct ksym_selection *selection = kernel->selection;
	const char *name, *successor = NULL;
	const struct ksym_symlist *namesake;
	bool is_reloaded = false;

	if (!instance->recorded || instance->reason || !kernel->facts.created_at ||
	    kernel->modules.events.len || !selection->identity.running ||
	    ksym_follows_modules(selection) || selection->symbol_opts->trust_symbols)
		return NULL;
	name = instance->module->name;
	namesake = ksym_source_module(running->source, name);
	if (!namesake || (ksym_symlist_address(namesake) &&
			  !ksym_range_holds(instance->code, ksym_symlist_address(namesake))))
		successor = find_successor(&kernel->facts, running->source, instance);
	else if (!ksym_module_is_in_tree(instance->module))
		KSYM_TRY(was_reloaded(&kernel->facts, name, &is_reloaded));
	if (!successor && !is_reloaded)
		return NULL;

	instance->reason = KSYM_REASON_AMBIGUOUS;
	ksym_warn(selection->symbol_opts->log,
		  "sysfs shows that %s was loaded in place of the recorded %s during the recording",
		  successor ?: name, name);
	return NULL;
}

bool ksym_module_was_loaded_since(const struct ksym_selection *selection,
				  const struct ksym_module *module)
{
	const struct ksym_kernel_facts *facts = selection->facts;
	uint64_t newest = 0, seen, offset;

	if (!selection->identity.running || ksym_module_is_in_tree(module))
		return false;
	seen = loaded_by(module->name);
	if (seen == UINT64_MAX)
		return false;
	if (!facts->is_pipe || !facts->samples)
		return facts->written_at && seen > facts->written_at;

	/* A pipe has no date. One that is read as it is written has samples from after its opening.
	 */
	ksym_vec_for_each(sampled, &facts->samples->addresses)
		newest = KSYM_MAX(newest, sampled->last_time);
	offset = (facts->has_perf_clock ? ksym_perf_clock_offset() : 0)
			 ?: ksym_wall_now() - ksym_now_ns();
	return newest && KSYM_MIN(seen, facts->opened_at) > ksym_add_saturated(offset, newest);
}
