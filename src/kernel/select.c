// SPDX-License-Identifier: MIT
#include "kernel/select.h"

#include <sys/utsname.h>

#include "base/path.h"
#include "kernel/samples.h"
#include "kernel/verify/source.h"

/* What a selection is made for. */
enum {
	STANDALONE = 1 << KSYM_KERNEL_STANDALONE,
	HOST = 1 << KSYM_KERNEL_HOST,
	GUEST = 1 << KSYM_KERNEL_GUEST,
	GUEST_SNAPSHOT = GUEST << 1,
};

/* The first usable symbol list is taken. Only a named one is also tried beside a snapshot. */
static const struct {
	struct ksym_error *(*try)(struct ksym_selector *selector);
	unsigned int serves;
} priority[] = {
	{ ksym_try_snapshot, HOST | GUEST },
	{ ksym_try_tree, GUEST | GUEST_SNAPSHOT },
	{ ksym_try_named_list, STANDALONE | HOST | GUEST | GUEST_SNAPSHOT },
	{ ksym_try_dump, STANDALONE | HOST | GUEST },
	{ ksym_try_tree, STANDALONE | HOST },
	{ ksym_try_named_modules, STANDALONE | HOST | GUEST },
	{ ksym_try_kcore_dir, HOST },
	{ ksym_try_cache, HOST | GUEST },
	{ ksym_try_running, HOST },
	{ ksym_try_running_alone, STANDALONE },
	{ ksym_try_vmlinux, STANDALONE | HOST | GUEST },
	{ ksym_try_tree_system_maps, STANDALONE | HOST | GUEST },
};

_Static_assert(ARRAY_SIZE(priority) <= KSYM_MAX_SYSROOTS, "each source may add a sysroot");

static struct ksym_error *set_given_paths(struct ksym_selection *selection)
{
	const struct ksym_symbol_opts *opts = selection->symbol_opts;
	const struct ksym_kernel_facts *facts = selection->facts;
	struct ksym_given_paths *given = &selection->given;
	KSYM_AUTO(ksym_freep) char *path = NULL;

	if (facts->role == KSYM_KERNEL_GUEST) {
		*given = (struct ksym_given_paths){ opts->guest_kallsyms, opts->guest_modules,
						    opts->guest_vmlinux, NULL, opts->guest_vmcore };
		if (opts->guest_mount)
			KSYM_TRY_ALLOC(given->root = ksym_file_cache_text(
					       selection->file_cache, "%s/%d", opts->guest_mount,
					       facts->vmm_pid));
		return NULL;
	}
	*given = (struct ksym_given_paths){ opts->kallsyms, opts->proc_modules, opts->vmlinux,
					    opts->symfs, opts->vmcore };
	if (facts->is_running && !given->kallsyms) {
		KSYM_TRY_ALLOC(path = ksym_path_under(facts->running_root, "proc/kallsyms"));
		KSYM_TRY_ALLOC(given->kallsyms =
				       ksym_file_cache_text(selection->file_cache, "%s", path));
	}
	return NULL;
}

/* Builds the selection from nothing. Of an earlier attempt, only the rejections are kept. */
static struct ksym_error *try_all(const struct ksym_select_input *input, unsigned int purpose,
				  struct ksym_selector *selector)
{
	const struct ksym_kernel_facts *facts = input->facts;
	struct ksym_selection *selection = selector->selection;
	size_t kept = 0;

	ksym_vec_for_each(verdict, &selector->verdicts)
		if (verdict->trust == KSYM_TRUST_REJECTED)
			selector->verdicts.at[kept++] = *verdict;
	selector->verdicts.len = kept;
	*selector = (struct ksym_selector){ selection, input->recorded, input->sources,
					    selector->verdicts };
	*selection = (struct ksym_selection){
		.symbol_opts = input->symbol_opts,
		.facts = facts,
		.file_cache = input->file_cache,
		.expected = input->recorded->core,
		.identity.release = facts->role == KSYM_KERNEL_GUEST ? NULL : facts->release,
		.identity.arch = ksym_arch_from_uname(facts->machine),
		.identity.build_id = input->recorded->core.build_id,
	};
	if (facts->role == KSYM_KERNEL_HOST)
		selection->expected.release = facts->release;
	KSYM_TRY(set_given_paths(selection));

	for (size_t i = 0; i < ARRAY_SIZE(priority) && !selector->start_over; i++)
		if (priority[i].serves & purpose)
			KSYM_TRY(priority[i].try(selector));
	return NULL;
}

static void fill_identity(struct ksym_selection *selection)
{
	const struct ksym_checked_source *list = &selection->kallsyms_source;
	struct utsname names;

	ksym_reason_refine(&selection->module_reason, KSYM_REASON_NO_SYMBOLS);
	ksym_reason_refine(&selection->reason, selection->module_reason);
	selection->identity.ref_reloc_sym = selection->expected.ref_reloc_sym;
	selection->identity.address = selection->expected.address;
	selection->identity.has_list = ksym_best_list(selection);
	selection->identity.has_snapshot = ksym_has_symbols(&selection->snapshot);
	if (ksym_has_symbols(list)) {
		selection->identity.kallsyms = list->label;
		if (ksym_source_has(list->source, KSYM_SOURCE_LINK_ADDRESSES) ||
		    list->source->has_kaslr_offset) {
			selection->identity.kaslr_offset_known = true;
			selection->identity.kaslr_offset = list->source->kaslr_offset + list->delta;
		}
	}
	if (selection->identity.running && !selection->identity.arch->elf_machine && !uname(&names))
		selection->identity.arch = ksym_arch_from_uname(names.machine);
}

/* A kallsyms that exists but is unusable has had its own warning. */
static struct ksym_error *warn_of_empty_mount(const struct ksym_selection *selection)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(selection->given.root, "proc/kallsyms");

	KSYM_TRY_ALLOC(path);
	if (access(path, F_OK))
		ksym_warn(selection->symbol_opts->log, "guest %d has no symbols: %s is missing",
			  selection->facts->vmm_pid, path);
	return NULL;
}

static void warn_of_unused_offset(const struct ksym_selection *selection)
{
	const struct ksym_option_names *names = ksym_option_names(selection->symbol_opts);

	if (selection->facts->role != KSYM_KERNEL_GUEST || selection->tried_given_offset ||
	    !selection->symbol_opts->guest_kaslr_offset)
		return;
	ksym_warn(selection->symbol_opts->log, "%s is not used for guest %d: %s",
		  names->guest_kaslr_offset, selection->facts->vmm_pid,
		  selection->expected.ref_reloc_sym
			  ? "its kallsyms or the recording says where its kernel lay"
			  : "it has no vmlinux, boot image, System.map or dump to place");
}

static void free_selector(struct ksym_selector *selector)
{
	ksym_vec_free(&selector->verdicts);
}

struct ksym_error *ksym_select_sources(const struct ksym_select_input *input,
				       struct ksym_selection *out)
{
	KSYM_AUTO(free_selector) struct ksym_selector selector = { out };
	struct ksym_core_source *core = &selector.core;

	/* Each further attempt has rejected one more source, so this ends. */
	do
		KSYM_TRY(try_all(input, 1U << input->facts->role, &selector));
	while (selector.start_over);

	/* A module's files are opened later, when no samples are on offer. */
	if (input->recorded->modules->len && !out->snapshot.source &&
	    (ksym_is_given_list(&out->given) || input->symbol_opts->module_paths.len))
		KSYM_TRY(ksym_kernel_samples_need(input->facts, KSYM_SAMPLES_SOME));
	ksym_vec_for_each(verdict, &selector.verdicts)
		out->wants_more_samples |= verdict->fit.outcome != KSYM_FIT_UNTESTED &&
					   verdict->trust != KSYM_TRUST_REJECTED;

	core->checked = ksym_best_list(out);
	if (core->checked && !core->elf)
		core->trust = core->checked->trust;
	if (input->facts->role == KSYM_KERNEL_GUEST && input->facts->vmm_pid > 0 &&
	    out->given.root && !core->elf && !core->checked)
		KSYM_TRY(warn_of_empty_mount(out));
	warn_of_unused_offset(out);
	fill_identity(out);
	return ksym_vmlinux_image_new(out, core, &selector.verdicts, &out->core);
}

struct ksym_error *ksym_select_guest_source(const struct ksym_symbol_opts *symbol_opts,
					    int32_t vmm_pid, struct ksym_source **out)
{
	const struct ksym_option_names *names = ksym_option_names(symbol_opts);
	struct ksym_kernel_facts facts = { KSYM_KERNEL_GUEST, vmm_pid, .running_root = "/" };
	KSYM_AUTO(ksym_file_cache_free) struct ksym_file_cache files = KSYM_FILE_CACHE_INIT;
	struct ksym_recorded nothing = { .modules = &(struct ksym_module_list){ 0 } };
	KSYM_AUTO(ksym_sources_free) struct ksym_sources sources = { 0 };
	struct ksym_select_input input = { symbol_opts, &facts, &nothing, &files, &sources };
	struct ksym_selection selection;
	KSYM_AUTO(free_selector) struct ksym_selector selector = { &selection };

	KSYM_TRY(try_all(&input, GUEST_SNAPSHOT, &selector));
	ksym_vec_for_each(source, &sources) {
		if (*source == selection.kallsyms_source.source && (*source)->core) {
			*out = KSYM_TAKE(*source);
			return NULL;
		}
	}
	if (selector.verdicts.len)
		return ksym_error_coded(ENOENT, "%s: %s", ksym_vec_last(&selector.verdicts)->path,
					ksym_vec_last(&selector.verdicts)->why);
	return ksym_error_coded(ENOENT, "the guest's symbols need %s or %s", names->guest_mount,
				names->guest_kallsyms);
}
