// SPDX-License-Identifier: MIT
/*
 * perf records no unload of a module, but it does record that rmmod or modprobe ran. From then on
 * any module's addresses may be another's, so each must show that it is still there.
 */
#include "kernel/internal.h"
#include "kernel/samples.h"
#include "kernel/source/sysfs.h"
#include "kernel/verify/fit.h"

enum {
	/* One run unloads a module, one loads another that then fails, and one restores the first.
	 */
	RUNS_TO_SWAP = 3,
};

static struct ksym_error *add_sign(struct ksym_kernel *kernel, uint64_t time,
				   enum ksym_module_change change)
{
	struct ksym_modules_state *modules = &kernel->modules;
	struct ksym_module_event event = { time, modules->events.len, change };

	KSYM_TRY_ALLOC(ksym_vec_push(&modules->events, event));
	modules->signs.time = modules->signs.time ?: time;
	kernel->dirty = kernel->layout_stale = true;
	return NULL;
}

/* Whether modprobe removed a module is unknown, and matters only once something is loaded. */
struct ksym_error *ksym_kernel_add_module_tool(struct ksym_kernel *kernel, uint64_t time,
					       enum ksym_module_tool tool, uint64_t before_start)
{
	struct ksym_unload_signs *signs = &kernel->modules.signs;

	signs->before_start = before_start;
	if (tool == KSYM_TOOL_RMMOD && !signs->saw_rmmod) {
		KSYM_TRY(add_sign(kernel, time, KSYM_MODULE_SOME_UNLOAD));
		signs->saw_rmmod = true;
	} else if (tool != KSYM_TOOL_RMMOD && !signs->saw_reload &&
		   (signs->saw_rmmod || signs->saw_modprobe)) {
		KSYM_TRY(add_sign(kernel, time, KSYM_MODULE_MAYBE_RELOAD));
		signs->saw_reload = true;
	}
	signs->saw_modprobe |= tool == KSYM_TOOL_MODPROBE;
	if ((signs->saw_rmmod || signs->saw_modprobe) && signs->runs < RUNS_TO_SWAP &&
	    ++signs->runs == RUNS_TO_SWAP)
		kernel->dirty = kernel->layout_stale = true;
	return NULL;
}

struct ksym_error *ksym_modules_find_stayed(struct ksym_kernel *kernel)
{
	KSYM_AUTO(ksym_modules_free) struct ksym_modules old = { 0 };
	const struct ksym_selection *selection = kernel->selection;

	if (!kernel->modules.signs.time || ksym_follows_modules(selection) ||
	    !selection->identity.running || !kernel->modules.signs.before_start)
		return NULL;
	KSYM_TRY(ksym_sysfs_modules_before(kernel->modules.signs.before_start, &old));
	ksym_vec_for_each(entry, &old.entries) {
		ksym_vec_for_each(module, &kernel->modules.list)
			if (ksym_streq((*module)->name, entry->name))
				ksym_module_status(&kernel->modules, *module)->has_stayed = true;
	}
	return NULL;
}

bool ksym_kernel_awaits_signs(const struct ksym_kernel *kernel)
{
	if (kernel->selection && ksym_follows_modules(kernel->selection))
		return false;
	ksym_vec_for_each(module, &kernel->modules.list)
		if ((*module)->start && !ksym_module_is_in_tree(*module))
			return true;
	return false;
}

/* The running kernel is exempt: ksym_module_was_loaded_since() tells whether it has a later load.
 */
static bool sign_may_follow(const struct ksym_kernel *kernel)
{
	const struct ksym_kernel_facts *facts = &kernel->facts;

	return facts->role == KSYM_KERNEL_HOST && facts->samples && facts->samples->is_partial &&
	       !kernel->selection->identity.running;
}

void ksym_module_instance_set_lifetime(const struct ksym_kernel *kernel,
				       struct ksym_module_instance *instance)
{
	const struct ksym_unload_signs *signs = &kernel->modules.signs;
	const struct ksym_module *module = instance->module;

	if (ksym_follows_modules(kernel->selection) ||
	    ksym_module_status(&kernel->modules, module)->has_stayed)
		return;
	instance->until = module->was_freed ? module->first_unload_time : signs->time;
	instance->maybe_rebuilt = !ksym_module_is_in_tree(module) &&
				  (module->was_loaded || signs->saw_reload ||
				   (instance->recorded && sign_may_follow(kernel)));
}

struct ksym_error *ksym_modules_need_samples(const struct ksym_kernel *kernel)
{
	const struct ksym_selection *selection = kernel->selection;
	bool has_files =
		selection->symbol_opts->module_paths.len || ksym_is_given_list(&selection->given);

	if (ksym_follows_modules(selection))
		return NULL;
	if (kernel->modules.signs.time ||
	    (kernel->facts.is_pipe && ksym_kernel_awaits_signs(kernel)))
		return ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_ALL);
	ksym_vec_for_each(known, &kernel->modules.list) {
		const struct ksym_module *module = *known;

		if (module->start && module->was_loaded)
			KSYM_TRY(ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_ALL));
		else if (!module->build_id.size &&
			 (has_files ||
			  (module->start && ksym_module_was_loaded_since(selection, module))))
			KSYM_TRY(ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_SOME));
	}
	return NULL;
}

static bool has_samples_since(const struct ksym_module_image *image, uint64_t time)
{
	const struct ksym_kernel_facts *facts = image->code.selection->facts;
	const struct ksym_addr_range *code = &image->instance.code;
	const struct ksym_sampled_address *sampled;
	size_t count = 0;

	sampled = facts->samples ? ksym_kernel_samples_in(facts, code->start, code->end, &count)
				 : NULL;
	while (count && sampled[count - 1].last_time < time)
		count--;
	return count;
}

/*
 * The later samples must pass the fit test. If only modprobe ran, and too seldom to swap a module
 * and restore it, it is enough that they do not fail it, and that the running kernel still has the
 * same build at the same address. From a pipe, the kernel may have been asked before the unload.
 */
static struct ksym_error *is_still_there(const struct ksym_unload_signs *signs,
					 struct ksym_module_image *image,
					 const struct ksym_module_event *sign, bool *out)
{
	const struct ksym_selection *selection = image->code.selection;
	struct ksym_check_result check = { KSYM_TRUST_UNREFUTED };
	bool asks_sysfs = sign->change == KSYM_MODULE_MAYBE_RELOAD && selection->identity.running &&
			  !selection->facts->kcore_dir && !selection->facts->is_pipe &&
			  signs->runs < RUNS_TO_SWAP;

	if (!asks_sysfs && !has_samples_since(image, sign->time))
		return NULL;
	KSYM_TRY(ksym_image_load(&image->code.image));
	if (!image->code.table)
		return NULL;

	KSYM_TRY(ksym_module_fit(image, image->symbols, image->elf, &image->code.sections,
				 sign->time, 0, &check));
	*out = check.fit.outcome == KSYM_FIT_PASSED ||
	       (asks_sysfs && image->in_kcore && image->code.trust == KSYM_TRUST_VERIFIED &&
		check.fit.outcome != KSYM_FIT_FAILED);
	return NULL;
}

struct ksym_error *ksym_modules_apply_sign(struct ksym_kernel *kernel,
					   const struct ksym_module_event *sign)
{
	struct ksym_modules_state *modules = &kernel->modules;

	if (ksym_follows_modules(kernel->selection))
		return NULL;
	ksym_vec_for_each(status, &modules->status) {
		bool is_there = false;

		if (!status->image || !status->region || status->has_stayed ||
		    modules->history.history.at[status->region - 1].unload_time != KSYM_TIME_END)
			continue;
		KSYM_TRY(is_still_there(&modules->signs, status->image, sign, &is_there));
		if (!is_there)
			KSYM_TRY(ksym_region_history_end(&modules->history, status->region,
							 sign->time, &kernel->ambiguous.image));
	}
	return NULL;
}
