// SPDX-License-Identifier: MIT
#include "kernel/gather.h"

#include <limits.h>
#include <sys/utsname.h>

#include "kernel/core_choice.h"
#include "kernel/hearing.h"
#include "kernel/sysfs.h"
#include "locate/cache.h"
#include "locate/path.h"

/* The flags that speak of this kernel: the host's, or a guest's. */
struct given {
	const char *kallsyms, *modules, *tree;
};

static struct ksym_error *check_exists(const char *path)
{
	struct stat info;

	return path && stat(path, &info) ? ksym_error_os(errno, "%s", path) : NULL;
}

static struct ksym_error *read_flags(struct ksym_findings *found, struct given *given)
{
	const struct ksym_sources *sources = found->sources;

	*given = (struct given){ sources->kallsyms, sources->proc_modules, sources->symfs };
	found->vmlinux_flag = sources->vmlinux;
	if (found->facts->role == KSYM_KERNEL_GUEST) {
		*given = (struct given){ sources->guest_kallsyms, sources->guest_modules,
					 sources->guest_mount };
		found->vmlinux_flag = sources->guest_vmlinux;
	}

	KSYM_TRY(check_exists(given->kallsyms));
	KSYM_TRY(check_exists(given->modules));
	KSYM_TRY(check_exists(given->tree));
	KSYM_TRY(check_exists(found->vmlinux_flag));
	ksym_vec_for_each(path, &sources->module_paths)
		KSYM_TRY(check_exists(*path));

	if (found->facts->role == KSYM_KERNEL_GUEST && given->tree)
		KSYM_TRY_ALLOC(given->tree = ksym_shelf_text(found->shelf, "%s/%d", given->tree,
							     found->facts->vmm_pid));
	return NULL;
}

/* The path need not spell its tree out: the user may stand in the tree's proc/. */
static struct ksym_error *find_root(const char *path, char **root)
{
	const char *name = ksym_basename(path);
	KSYM_AUTO(ksym_freep) char *folder = ksym_format("%.*s.", (int)(name - path), path);
	KSYM_AUTO(ksym_freep) char *whole = NULL;
	char real[PATH_MAX];

	KSYM_TRY_ALLOC(folder);
	KSYM_TRY(ksym_witness_root_of(path, root));
	if (*root || !realpath(folder, real))
		return NULL;

	KSYM_TRY_ALLOC(whole = ksym_format("%s/%s", real, name));
	return ksym_witness_root_of(whole, root);
}

static struct ksym_error *hear_named_list(struct ksym_hearing *hearing, const struct given *given)
{
	KSYM_AUTO(ksym_freep) char *root = NULL;
	struct ksym_summons summons = {
		.paths = { KSYM_WITNESS_SUPPLIED, NULL, given->kallsyms, given->modules, true,
			   given->modules },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
	};

	KSYM_TRY(find_root(given->kallsyms, &root));
	summons.paths.root = root;
	if (!strncasecmp(ksym_basename(given->kallsyms), "System.map", strlen("System.map")))
		summons.paths = (struct ksym_witness_paths){ KSYM_WITNESS_SYSTEM_MAP, NULL,
							     given->kallsyms, NULL, true };
	if (root && ksym_streq(root, "/")) {
		summons.paths.kind = KSYM_WITNESS_RUNNING;
		if (ksym_is_standalone(hearing->found)) {
			summons.vouched = "it is the running kernel's";
			hearing->found->identity.running = true;
		}
	}
	return ksym_summon(hearing, &summons);
}

static struct ksym_error *hear_tree(struct ksym_hearing *hearing, const char *root)
{
	struct ksym_findings *found = hearing->found;

	if (!root || (ksym_find_tree(found, root) && ksym_has_listing(found)))
		return NULL;
	return ksym_summon(hearing, &(struct ksym_summons){
					    .paths = { KSYM_WITNESS_SUPPLIED, root },
					    .origin = KSYM_ORIGIN_SUPPLIED,
					    .for_symbols = !ksym_has_listing(found),
				    });
}

/* A guest's own tree comes before the flags that serve any guest; the host's flags come first. */
static struct ksym_error *hear_given(struct ksym_hearing *hearing, struct given *given)
{
	struct ksym_findings *found = hearing->found;
	const struct ksym_witness *listing;

	if (found->facts->role == KSYM_KERNEL_GUEST) {
		KSYM_TRY(hear_tree(hearing, given->tree));
		if (ksym_has_listing(found))
			given->kallsyms = given->modules = NULL;
	}
	if (given->kallsyms)
		KSYM_TRY(hear_named_list(hearing, given));
	if (found->facts->role != KSYM_KERNEL_GUEST)
		KSYM_TRY(hear_tree(hearing, given->tree));

	listing = found->listing.witness;
	if (!given->modules || (listing && listing->paths.modules_named))
		return NULL;
	return ksym_hear(hearing,
			 &(struct ksym_summons){
				 .paths = { .modules = given->modules, .modules_named = true },
				 .origin = KSYM_ORIGIN_NAMED,
			 },
			 &found->roster);
}

static struct ksym_error *hear_kcore_dir(struct ksym_hearing *hearing)
{
	const char *folder = hearing->found->facts->kcore_dir;
	KSYM_AUTO(ksym_freep) char *kallsyms = ksym_path_under(folder, "kallsyms");
	KSYM_AUTO(ksym_freep) char *modules = ksym_path_under(folder, "modules");

	KSYM_TRY_ALLOC(kallsyms && modules);
	return ksym_summon(hearing,
			   &(struct ksym_summons){
				   .paths = { KSYM_WITNESS_KCORE_DIR, NULL, kallsyms, modules },
				   .for_symbols = true,
				   .vouched = "it was copied with the samples",
			   });
}

/* Whether an older copy of kallsyms can say all that the running kernel's would. */
static bool copy_suffices(const struct ksym_hearing *hearing, const struct ksym_witness *running,
			  const char *path)
{
	size_t known = 0;
	struct stat info;

	ksym_vec_for_each(module, hearing->recorded->modules) {
		if ((*module)->last_event || !ksym_module_is_in_tree(*module))
			return false;
		known += !!ksym_witness_module(running, (*module)->name);
	}
	return !running->modules.len || (known == running->modules.len && !stat(path, &info) &&
					 info.st_mtime >= ksym_running_since());
}

static bool lacks_a_module(const struct ksym_witness *copy, const struct ksym_witness *running)
{
	ksym_vec_for_each(unit, &running->modules)
		if ((*unit)->base && !ksym_witness_module(copy, (*unit)->name))
			return true;
	return false;
}

/* `running` is the running kernel if it is the recorded one. Its own kallsyms is slow to read. */
static struct ksym_error *hear_cache(struct ksym_hearing *hearing, struct ksym_witness *running)
{
	struct ksym_findings *found = hearing->found;
	struct ksym_summons summons = {
		.paths.kind = KSYM_WITNESS_CACHE,
		.for_symbols = true,
		.vouched = "the cache holds it under the recorded build id",
	};
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_witness *copy;

	KSYM_TRY(ksym_cache_find(found->sources->buildid_dir, &hearing->recorded->core.build_id,
				 KSYM_CACHE_KALLSYMS, &path));
	if (!path || !found->expected.anchor)
		return NULL;
	summons.paths.kallsyms = path;

	if (running) {
		KSYM_TRY(ksym_witness_read(running, false, found->sources->notes));
		if (!copy_suffices(hearing, running, path))
			return NULL;
		KSYM_TRY(ksym_hearing_call(hearing, &summons.paths, &copy));
		KSYM_TRY(ksym_witness_read(copy, true, found->sources->notes));
		if (lacks_a_module(copy, running))
			return NULL;
	}
	return ksym_summon(hearing, &summons);
}

/* Sets `vouched` if it is the recorded build, and `identity.running` if also the recorded boot. */
static struct ksym_error *recognise_running(struct ksym_findings *found,
					    const struct ksym_witness *running,
					    struct ksym_summons *summons)
{
	const struct ksym_expected *expected = &found->expected;
	struct ksym_ruling ruling =
		ksym_judge_identity(expected, &running->build_id, running->release);
	uint64_t address = 0;

	if (ruling.trust == KSYM_TRUST_REJECTED || !expected->anchor)
		return NULL;
	KSYM_TRY(ksym_running_address(expected->anchor, &address));
	if (address != expected->address)
		return NULL;

	/* perf writes the release and the build id last, so a killed one leaves neither. */
	if (ruling.trust != KSYM_TRUST_VERIFIED && !(expected->release && running->release)) {
		if (!ksym_has_listing(found) && !found->vmlinux_flag)
			ksym_warn(found->sources->notes,
				  "the recording does not say which kernel it is from; "
				  "if it is the running one, add --kallsyms /proc/kallsyms");
		return NULL;
	}

	/* Without KASLR, a kernel that was rebuilt and booted since has the same of both. */
	found->identity.running = !ksym_has_booted_since(found->facts->recorded_at);
	if (found->identity.running)
		summons->vouched = "it has the recorded release and address";
	else if (ruling.trust != KSYM_TRUST_VERIFIED)
		summons->origin = KSYM_ORIGIN_SUPPLIED;
	return NULL;
}

static struct ksym_error *hear_system(struct ksym_hearing *hearing)
{
	struct ksym_summons summons = { .paths = { KSYM_WITNESS_RUNNING, "/" } };
	struct ksym_findings *found = hearing->found;
	struct ksym_witness *running = NULL;

	if (found->facts->kcore_dir && !ksym_has_listing(found))
		KSYM_TRY(hear_kcore_dir(hearing));
	if (found->facts->role == KSYM_KERNEL_HOST) {
		KSYM_TRY(ksym_hearing_call(hearing, &summons.paths, &running));
		KSYM_TRY(recognise_running(found, running, &summons));
	}
	if (!ksym_has_listing(found))
		KSYM_TRY(hear_cache(hearing, found->identity.running ? running : NULL));
	if (!running || ksym_find_tree(found, "/"))
		return NULL;

	/* Only the recording's map can tell whether these are the addresses that it means. */
	if (!found->expected.anchor) {
		ksym_reason_refine(&found->module_reason, KSYM_REASON_HIDDEN);
		return NULL;
	}
	summons.for_symbols = !ksym_has_listing(found);
	if (!summons.for_symbols && !found->identity.running)
		return NULL;
	return ksym_summon(hearing, &summons);
}

static struct ksym_error *hear_running_alone(struct ksym_hearing *hearing)
{
	struct ksym_summons summons = {
		.paths = { KSYM_WITNESS_RUNNING, "/" },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
		.vouched = "it is the running kernel's",
	};
	const char *wanted = hearing->found->facts->release;
	struct ksym_witness *running;

	KSYM_TRY(ksym_hearing_call(hearing, &summons.paths, &running));
	if (wanted && !ksym_streq(wanted, running->release ?: ""))
		return NULL;
	hearing->found->identity.running = true;
	return ksym_summon(hearing, &summons);
}

static void sum_up(struct ksym_findings *found)
{
	const struct ksym_testimony *listing = &found->listing;
	struct utsname names;

	ksym_reason_refine(&found->module_reason, KSYM_REASON_NO_SYMBOLS);
	ksym_reason_refine(&found->reason, found->module_reason);
	found->identity.anchor = found->expected.anchor;
	found->identity.address = found->expected.address;
	found->identity.has_list = ksym_has_listing(found);
	found->identity.has_snapshot = ksym_has_symbols(&found->snapshot);
	if (ksym_has_symbols(listing)) {
		found->identity.kallsyms = listing->source;
		if (listing->witness->paths.kind == KSYM_WITNESS_SYSTEM_MAP) {
			found->identity.slide_known = true;
			found->identity.slide = listing->shift;
		}
	}
	if (found->identity.running && !found->identity.arch->elf_machine && !uname(&names))
		found->identity.arch = ksym_arch_from_uname(names.machine);
}

/* A kallsyms that is there but unfit has had its own warning. */
static struct ksym_error *warn_of_bare_mount(const struct ksym_findings *found, const char *tree)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(tree, "proc/kallsyms");

	KSYM_TRY_ALLOC(path);
	if (access(path, F_OK))
		ksym_warn(found->sources->notes, "guest %d has no symbols: %s is missing",
			  found->facts->vmm_pid, path);
	return NULL;
}

static void free_hearing(struct ksym_hearing *hearing)
{
	ksym_vec_free(&hearing->verdicts);
}

struct ksym_error *ksym_gather(struct ksym_findings *found, const struct ksym_recorded *recorded,
			       struct ksym_witnesses *witnesses)
{
	KSYM_AUTO(free_hearing) struct ksym_hearing hearing = { found, recorded, witnesses };
	const struct ksym_kernel_facts *facts = found->facts;
	struct ksym_core_source source = { 0 };
	struct given given;

	KSYM_TRY(read_flags(found, &given));
	found->expected = recorded->core;
	if (facts->role == KSYM_KERNEL_HOST)
		found->expected.release = facts->release;
	found->identity = (struct ksym_kernel_identity){
		.release = facts->role == KSYM_KERNEL_GUEST ? NULL : facts->release,
		.arch = ksym_arch_from_uname(facts->machine),
		.build_id = recorded->core.build_id,
	};

	if (recorded->snapshot)
		KSYM_TRY(ksym_hear_snapshot(&hearing));
	KSYM_TRY(hear_given(&hearing, &given));
	if (!ksym_is_standalone(found))
		KSYM_TRY(hear_system(&hearing));
	else if (!given.kallsyms && !given.modules && !given.tree && !found->vmlinux_flag)
		KSYM_TRY(hear_running_alone(&hearing));

	KSYM_TRY(ksym_choose_core(&hearing, ksym_find_tree(found, given.tree), &source));
	if (facts->role == KSYM_KERNEL_GUEST && facts->vmm_pid > 0 && given.tree && !source.elf &&
	    !source.testimony)
		KSYM_TRY(warn_of_bare_mount(found, given.tree));
	sum_up(found);
	return ksym_core_image_new(found, &source, &hearing.verdicts, &found->core);
}
