// SPDX-License-Identifier: MIT
#include "kernel/select.h"

#include <limits.h>
#include <sys/utsname.h>

#include "find/cache.h"
#include "find/sysroot.h"
#include "kernel/select_vmlinux.h"
#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

/* The flags that speak of this kernel: the host's, or a guest's. */
struct given {
	const char *kallsyms, *modules, *sysroot;
};

static struct ksym_error *check_exists(const char *path)
{
	struct stat info;

	return path && stat(path, &info) ? ksym_error_os(errno, "%s", path) : NULL;
}

static struct ksym_error *read_flags(struct ksym_selection *selection, struct given *given)
{
	const struct ksym_symbol_opts *symbol_opts = selection->symbol_opts;

	*given = (struct given){ symbol_opts->kallsyms, symbol_opts->proc_modules,
				 symbol_opts->symfs };
	selection->vmlinux_flag = symbol_opts->vmlinux;
	if (selection->facts->role == KSYM_KERNEL_GUEST) {
		*given = (struct given){ symbol_opts->guest_kallsyms, symbol_opts->guest_modules,
					 symbol_opts->guest_mount };
		selection->vmlinux_flag = symbol_opts->guest_vmlinux;
	}

	KSYM_TRY(check_exists(given->kallsyms));
	KSYM_TRY(check_exists(given->modules));
	KSYM_TRY(check_exists(given->sysroot));
	KSYM_TRY(check_exists(selection->vmlinux_flag));
	ksym_vec_for_each(path, &symbol_opts->module_paths)
		KSYM_TRY(check_exists(*path));

	if (selection->facts->role == KSYM_KERNEL_GUEST && given->sysroot)
		KSYM_TRY_ALLOC(given->sysroot = ksym_file_cache_text(selection->file_cache, "%s/%d",
								     given->sysroot,
								     selection->facts->vmm_pid));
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
	KSYM_TRY(ksym_source_root_of(path, root));
	if (*root || !realpath(folder, real))
		return NULL;

	KSYM_TRY_ALLOC(whole = ksym_format("%s/%s", real, name));
	return ksym_source_root_of(whole, root);
}

static struct ksym_error *try_named_list(struct ksym_selector *selector, const struct given *given)
{
	KSYM_AUTO(ksym_freep) char *root = NULL;
	struct ksym_source_spec spec = {
		.paths = { KSYM_SOURCE_SUPPLIED, NULL, given->kallsyms, given->modules, true,
			   given->modules },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
	};

	KSYM_TRY(find_root(given->kallsyms, &root));
	spec.paths.root = root;
	if (!strncasecmp(ksym_basename(given->kallsyms), "System.map", strlen("System.map")))
		spec.paths = (struct ksym_source_paths){ KSYM_SOURCE_SYSTEM_MAP, NULL,
							 given->kallsyms, NULL, true };
	if (root && ksym_streq(root, "/")) {
		spec.paths.kind = KSYM_SOURCE_RUNNING;
		if (ksym_is_standalone(selector->selection)) {
			spec.trusted_because = "it is the running kernel's";
			selector->selection->identity.running = true;
		}
	}
	return ksym_source_try(selector, &spec);
}

static struct ksym_error *try_tree(struct ksym_selector *selector, const char *root)
{
	struct ksym_selection *selection = selector->selection;

	if (!root || (ksym_find_sysroot(selection, root) && ksym_has_kallsyms(selection)))
		return NULL;
	return ksym_source_try(selector, &(struct ksym_source_spec){
						 .paths = { KSYM_SOURCE_SUPPLIED, root },
						 .origin = KSYM_ORIGIN_SUPPLIED,
						 .for_symbols = !ksym_has_kallsyms(selection),
					 });
}

/* A guest's own tree comes before the flags that serve any guest; the host's flags come first. */
static struct ksym_error *try_given(struct ksym_selector *selector, struct given *given)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_source *kallsyms_source;

	if (selection->facts->role == KSYM_KERNEL_GUEST) {
		KSYM_TRY(try_tree(selector, given->sysroot));
		if (ksym_has_kallsyms(selection))
			given->kallsyms = given->modules = NULL;
	}
	if (given->kallsyms)
		KSYM_TRY(try_named_list(selector, given));
	if (selection->facts->role != KSYM_KERNEL_GUEST)
		KSYM_TRY(try_tree(selector, given->sysroot));

	kallsyms_source = selection->kallsyms_source.source;
	if (!given->modules || (kallsyms_source && kallsyms_source->paths.modules_named))
		return NULL;
	return ksym_source_check(
		selector,
		&(struct ksym_source_spec){
			.paths = { .modules = given->modules, .modules_named = true },
			.origin = KSYM_ORIGIN_NAMED,
		},
		&selection->modules_source);
}

static struct ksym_error *try_kcore_dir(struct ksym_selector *selector)
{
	const char *folder = selector->selection->facts->kcore_dir;
	KSYM_AUTO(ksym_freep) char *kallsyms = ksym_path_under(folder, "kallsyms");
	KSYM_AUTO(ksym_freep) char *modules = ksym_path_under(folder, "modules");

	KSYM_TRY_ALLOC(kallsyms && modules);
	return ksym_source_try(selector,
			       &(struct ksym_source_spec){
				       .paths = { KSYM_SOURCE_KCORE_DIR, NULL, kallsyms, modules },
				       .for_symbols = true,
				       .trusted_because = "it was copied with the samples",
			       });
}

/* Whether an older copy of kallsyms can say all that the running kernel's would. */
static bool copy_suffices(const struct ksym_selector *selector, const struct ksym_source *running,
			  const char *path)
{
	size_t known = 0;
	struct stat info;

	ksym_vec_for_each(module, selector->recorded->modules) {
		if ((*module)->last_event || !ksym_module_is_in_tree(*module))
			return false;
		known += !!ksym_source_module(running, (*module)->name);
	}
	return !running->modules.len || (known == running->modules.len && !stat(path, &info) &&
					 info.st_mtime >= ksym_running_since());
}

static bool lacks_a_module(const struct ksym_source *copy, const struct ksym_source *running)
{
	ksym_vec_for_each(symlist, &running->modules)
		if ((*symlist)->base && !ksym_source_module(copy, (*symlist)->name))
			return true;
	return false;
}

/* `running` is the running kernel if it is the recorded one. Its own kallsyms is slow to read. */
static struct ksym_error *try_cache(struct ksym_selector *selector, struct ksym_source *running)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_source_spec spec = {
		.paths.kind = KSYM_SOURCE_CACHE,
		.for_symbols = true,
		.trusted_because = "the cache holds it under the recorded build id",
	};
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_source *copy;

	KSYM_TRY(ksym_cache_find(selection->symbol_opts->buildid_dir,
				 &selector->recorded->core.build_id, KSYM_CACHE_KALLSYMS, &path));
	if (!path || !selection->expected.ref_reloc_sym)
		return NULL;
	spec.paths.kallsyms = path;

	if (running) {
		KSYM_TRY(ksym_source_read(running, false, selection->symbol_opts->log));
		if (!copy_suffices(selector, running, path))
			return NULL;
		KSYM_TRY(ksym_source_get(selector, &spec.paths, &copy));
		KSYM_TRY(ksym_source_read(copy, true, selection->symbol_opts->log));
		if (lacks_a_module(copy, running))
			return NULL;
	}
	return ksym_source_try(selector, &spec);
}

/* Sets `vouched` if it is the recorded build, and `identity.running` if also the recorded boot. */
static struct ksym_error *recognise_running(struct ksym_selection *selection,
					    const struct ksym_source *running,
					    struct ksym_source_spec *spec)
{
	const struct ksym_expected *expected = &selection->expected;
	struct ksym_check_result check =
		ksym_check_identity(expected, &running->build_id, running->release);
	uint64_t address = 0;

	if (check.trust == KSYM_TRUST_REJECTED || !expected->ref_reloc_sym)
		return NULL;
	KSYM_TRY(ksym_running_address(expected->ref_reloc_sym, &address));
	if (address != expected->address)
		return NULL;

	/* perf writes the release and the build id last, so a killed one leaves neither. */
	if (check.trust != KSYM_TRUST_VERIFIED && !(expected->release && running->release)) {
		if (!ksym_has_kallsyms(selection) && !selection->vmlinux_flag)
			ksym_warn(selection->symbol_opts->log,
				  "the recording does not say which kernel it is from; "
				  "if it is the running one, add --kallsyms /proc/kallsyms");
		return NULL;
	}

	/* Without KASLR, a kernel that was rebuilt and booted since has the same of both. */
	selection->identity.running = !ksym_has_booted_since(selection->facts->recorded_at);
	if (selection->identity.running)
		spec->trusted_because = "it has the recorded release and address";
	else if (check.trust != KSYM_TRUST_VERIFIED)
		spec->origin = KSYM_ORIGIN_SUPPLIED;
	return NULL;
}

static struct ksym_error *try_system(struct ksym_selector *selector)
{
	struct ksym_source_spec spec = { .paths = { KSYM_SOURCE_RUNNING, "/" } };
	struct ksym_selection *selection = selector->selection;
	struct ksym_source *running = NULL;

	if (selection->facts->kcore_dir && !ksym_has_kallsyms(selection))
		KSYM_TRY(try_kcore_dir(selector));
	if (selection->facts->role == KSYM_KERNEL_HOST) {
		KSYM_TRY(ksym_source_get(selector, &spec.paths, &running));
		KSYM_TRY(recognise_running(selection, running, &spec));
	}
	if (!ksym_has_kallsyms(selection))
		KSYM_TRY(try_cache(selector, selection->identity.running ? running : NULL));
	if (!running || ksym_find_sysroot(selection, "/"))
		return NULL;

	/* Only the recording's map can tell whether these are the addresses that it means. */
	if (!selection->expected.ref_reloc_sym) {
		ksym_reason_refine(&selection->module_reason, KSYM_REASON_HIDDEN);
		return NULL;
	}
	spec.for_symbols = !ksym_has_kallsyms(selection);
	if (!spec.for_symbols && !selection->identity.running)
		return NULL;
	return ksym_source_try(selector, &spec);
}

static struct ksym_error *try_running_alone(struct ksym_selector *selector)
{
	struct ksym_source_spec spec = {
		.paths = { KSYM_SOURCE_RUNNING, "/" },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
		.trusted_because = "it is the running kernel's",
	};
	const char *wanted = selector->selection->facts->release;
	struct ksym_source *running;

	KSYM_TRY(ksym_source_get(selector, &spec.paths, &running));
	if (wanted && !ksym_streq(wanted, running->release ?: ""))
		return NULL;
	selector->selection->identity.running = true;
	return ksym_source_try(selector, &spec);
}

static void sum_up(struct ksym_selection *selection)
{
	const struct ksym_checked_source *kallsyms_source = &selection->kallsyms_source;
	struct utsname names;

	ksym_reason_refine(&selection->module_reason, KSYM_REASON_NO_SYMBOLS);
	ksym_reason_refine(&selection->reason, selection->module_reason);
	selection->identity.ref_reloc_sym = selection->expected.ref_reloc_sym;
	selection->identity.address = selection->expected.address;
	selection->identity.has_list = ksym_has_kallsyms(selection);
	selection->identity.has_snapshot = ksym_has_symbols(&selection->snapshot);
	if (ksym_has_symbols(kallsyms_source)) {
		selection->identity.kallsyms = kallsyms_source->label;
		if (kallsyms_source->source->paths.kind == KSYM_SOURCE_SYSTEM_MAP) {
			selection->identity.kaslr_offset_known = true;
			selection->identity.kaslr_offset = kallsyms_source->delta;
		}
	}
	if (selection->identity.running && !selection->identity.arch->elf_machine && !uname(&names))
		selection->identity.arch = ksym_arch_from_uname(names.machine);
}

/* A kallsyms that is there but unfit has had its own warning. */
static struct ksym_error *warn_of_bare_mount(const struct ksym_selection *selection,
					     const char *sysroot)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(sysroot, "proc/kallsyms");

	KSYM_TRY_ALLOC(path);
	if (access(path, F_OK))
		ksym_warn(selection->symbol_opts->log, "guest %d has no symbols: %s is missing",
			  selection->facts->vmm_pid, path);
	return NULL;
}

static void free_selector(struct ksym_selector *selector)
{
	ksym_vec_free(&selector->verdicts);
}

struct ksym_error *ksym_select_sources(struct ksym_selection *selection,
				       const struct ksym_recorded *recorded,
				       struct ksym_sources *sources)
{
	KSYM_AUTO(free_selector) struct ksym_selector selector = { selection, recorded, sources };
	const struct ksym_kernel_facts *facts = selection->facts;
	struct ksym_core_source source = { 0 };
	struct given given;

	KSYM_TRY(read_flags(selection, &given));
	selection->expected = recorded->core;
	if (facts->role == KSYM_KERNEL_HOST)
		selection->expected.release = facts->release;
	selection->identity = (struct ksym_kernel_identity){
		.release = facts->role == KSYM_KERNEL_GUEST ? NULL : facts->release,
		.arch = ksym_arch_from_uname(facts->machine),
		.build_id = recorded->core.build_id,
	};

	if (recorded->snapshot)
		KSYM_TRY(ksym_source_check_snapshot(&selector));
	KSYM_TRY(try_given(&selector, &given));
	if (!ksym_is_standalone(selection))
		KSYM_TRY(try_system(&selector));
	else if (!given.kallsyms && !given.modules && !given.sysroot && !selection->vmlinux_flag)
		KSYM_TRY(try_running_alone(&selector));

	KSYM_TRY(ksym_select_vmlinux(&selector, ksym_find_sysroot(selection, given.sysroot),
				     &source));
	if (facts->role == KSYM_KERNEL_GUEST && facts->vmm_pid > 0 && given.sysroot &&
	    !source.elf && !source.checked)
		KSYM_TRY(warn_of_bare_mount(selection, given.sysroot));
	sum_up(selection);
	return ksym_vmlinux_image_new(selection, &source, &selector.verdicts, &selection->core);
}
