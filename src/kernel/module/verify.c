// SPDX-License-Identifier: MIT
/* Checks that the symbol list and the sysfs entries of a module are of the load that ran. */
#include "kernel/module/module.h"

#include <inttypes.h>

#include "kernel/source/sysfs.h"
#include "kernel/verify/placement.h"

enum {
	/* perf fills its cache as it closes the recording, within this many seconds. */
	CACHE_DELAY = 60,
	/* In seconds: the rounding of files' times, and how far a guest's clock may lag. */
	FILE_TIME_SLACK = 2,
	GUEST_CLOCK_SLACK = 60,
};

/* What one source says about the module. */
struct listing {
	const struct ksym_checked_source *checked;
	const struct ksym_symlist *symlist; /* may be NULL */
	struct ksym_build_id build_id;
	uint64_t delta;
};

uint64_t ksym_module_delta(const struct ksym_arch *arch, uint64_t base, uint64_t code,
			   uint64_t address)
{
	uint64_t from = base && !(arch->stubs_come_first && code) ? base : code;

	return base == address || !from ? 0 : ksym_page_start(address) - ksym_page_start(from);
}

bool ksym_module_base_is_in_doubt(const struct ksym_arch *arch, const struct ksym_symlist *symlist)
{
	return arch->stub_sections && !symlist->base &&
	       ksym_module_first_code(symlist) % KSYM_PAGE > KSYM_LOCAL_ENTRY;
}

/* perf may cut a map short at the next module, and on s390 it starts the map at .text. */
static bool has_recorded_size(const struct ksym_module_instance *instance,
			      const struct listing *listing)
{
	const struct ksym_module *module = instance->module;
	const struct ksym_symlist *symlist = listing->symlist;

	return !symlist || !symlist->size || symlist->size == module->size ||
	       instance->size_is_bound ||
	       (symlist->base &&
		symlist->base + listing->delta + symlist->size == module->start + module->size);
}

static int64_t seconds_after_recording(const struct ksym_selection *selection, const char *path)
{
	struct stat info;

	if (!path || !selection->facts->recorded_at || stat(path, &info))
		return INT64_MIN;
	return info.st_mtime - selection->facts->recorded_at;
}

static struct ksym_check_result verify_running(const struct ksym_module_image *image,
					       const struct listing *listing)
{
	const struct ksym_selection *selection = image->code.selection;
	const struct ksym_module_instance *instance = &image->instance;
	const struct ksym_module *module = instance->module;

	if (!instance->recorded && (ksym_is_standalone(selection) || instance->saw_load))
		return ksym_check_result_make(listing->checked->trust,
					      "it is loaded in the running kernel");
	if (!instance->recorded)
		return ksym_check_result_make(KSYM_TRUST_UNREFUTED,
					      "it was loaded after the recording began");
	if (seconds_after_recording(selection, module->path) > 0)
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"no build id was recorded, and %.200s is newer than the recording",
			module->path);
	if (listing->delta && !ksym_module_is_in_tree(module))
		return ksym_check_result_make(
			KSYM_TRUST_UNREFUTED,
			"it was loaded again since, with the same name and size");
	return ksym_check_result_make(listing->checked->trust,
				      "the running kernel has it with the same name and size");
}

/* The cache is keyed by the core kernel's build id, which identifies only in-tree modules. */
static struct ksym_check_result verify_cached(const struct ksym_module_image *image,
					      const struct listing *listing)
{
	int64_t age = seconds_after_recording(image->code.selection, listing->checked->label);

	if (ksym_module_is_in_tree(image->instance.module))
		return ksym_check_result_make(listing->checked->trust,
					      "it came with this build of the kernel");
	if (age >= -CACHE_DELAY && age <= CACHE_DELAY && !listing->delta)
		return ksym_check_result_make(listing->checked->trust,
					      "it was copied with the samples");
	return ksym_check_result_make(KSYM_TRUST_NONE,
				      "the module may have been rebuilt since this was cached");
}

static struct ksym_check_result verify(const struct ksym_module_image *image,
				       const struct listing *listing)
{
	const struct ksym_module_instance *instance = &image->instance;
	const struct ksym_module *module = instance->module;
	const struct ksym_checked_source *checked = listing->checked;
	bool in_place;

	if (listing->delta && listing->symlist &&
	    ksym_module_base_is_in_doubt(image->code.selection->identity.arch, listing->symlist))
		return ksym_check_result_make(
			KSYM_TRUST_NONE,
			"it has %s at another address, and without /proc/modules the distance is unknown",
			module->name);
	if (instance->recorded && module->build_id.size && listing->build_id.size)
		return ksym_check_identity(
			&(struct ksym_expected){ module->build_id, KSYM_TRUST_VERIFIED },
			&listing->build_id, NULL);
	if (!checked && !listing->delta)
		return ksym_check_result_make(listing->symlist->trust,
					      "it is part of the recording");
	if (instance->recorded && !has_recorded_size(instance, listing))
		return ksym_check_result_make(KSYM_TRUST_REJECTED,
					      "it gives %s %" PRIu64
					      " bytes, but the module that ran had %" PRIu64,
					      module->name, listing->symlist->size, module->size);

	if (checked && ksym_source_has(checked->source, KSYM_SOURCE_LIVE))
		return verify_running(image, listing);
	if (checked && ksym_source_has(checked->source, KSYM_SOURCE_ANY_BOOT))
		return verify_cached(image, listing);
	in_place = checked && checked->same_boot && !listing->delta &&
		   (instance->recorded
			    ? !module->was_loaded
			    : instance->saw_load ||
				      ksym_source_has(checked->source, KSYM_SOURCE_WITH_SAMPLES));
	if (in_place)
		return ksym_check_result_make(checked->trust, "it has the module where it ran");
	return ksym_check_result_make(
		KSYM_MIN(checked ? checked->trust : listing->symlist->trust, KSYM_TRUST_UNREFUTED),
		"no build id to compare, and nothing else disagrees");
}

struct ksym_error *ksym_module_fit(const struct ksym_module_image *image,
				   struct ksym_relocated_symlist list, const struct ksym_elf *elf,
				   const struct ksym_sections *sections, uint64_t since,
				   uint64_t until, struct ksym_check_result *check)
{
	const struct ksym_selection *selection = image->code.selection;
	struct ksym_fit_subject subject = {
		.facts = selection->facts,
		.arch = selection->identity.arch,
		.start = image->instance.code.start,
		.end = image->instance.code.start,
		.since = since,
		.until = until,
	};

	/* Past the module's known code lie stubs and other code, which say nothing about the file.
	 */
	if (elf) {
		ksym_vec_for_each(section, sections)
			if (section->placed_by &&
			    ksym_range_holds(image->instance.code, section->start) &&
			    !ksym_arch_is_stub_section(subject.arch, section->name)) {
				subject.start = subject.start < subject.end ? subject.start
									    : section->start;
				subject.end = section->end;
			}
		return ksym_fit_elf(elf, sections, subject, check);
	}
	if (!list.symlist || !list.symlist->symbols.len)
		return NULL;
	subject.symlist = list.symlist;
	subject.delta = list.delta;
	subject.start =
		ksym_symlist_first_code(list.symlist, subject.start - list.delta, UINT64_MAX) +
		list.delta;
	subject.end = ksym_page_end(ksym_module_instance_last_code(&image->instance));
	return ksym_check_fit(&subject, check);
}

/* A dump cannot show which modules were replaced after it was taken. */
static bool dump_may_be_older(const struct ksym_module_image *image)
{
	const struct ksym_selection *selection = image->code.selection;
	const struct ksym_module_instance *instance = &image->instance;
	int64_t recorded_at = selection->facts->recorded_at;

	if (!instance->checked || !ksym_source_has(instance->checked->source, KSYM_SOURCE_MOMENT) ||
	    ksym_is_standalone(selection) ||
	    (instance->recorded && ksym_module_is_in_tree(instance->module)))
		return false;
	/* A copy of the dump has a later time, so ask the dumped kernel's clock too. */
	return seconds_after_recording(selection, instance->checked->source->paths.kallsyms) <
		       -FILE_TIME_SLACK ||
	       recorded_at - GUEST_CLOCK_SLACK > instance->checked->source->moment.taken_at;
}

struct ksym_error *ksym_module_check_fit(const struct ksym_module_image *image,
					 struct ksym_relocated_symlist list,
					 const struct ksym_elf *elf,
					 const struct ksym_sections *sections,
					 struct ksym_check_result *check)
{
	const struct ksym_module_instance *instance = &image->instance;
	const char *doubt = instance->recorded ? NULL
					       : ksym_why_modules_may_differ(image->code.selection,
									     instance->checked);

	if (!doubt && !(elf && instance->recorded) && dump_may_be_older(image))
		doubt = "the dump may be older than the recording";
	KSYM_TRY(ksym_module_fit(image, list, elf, sections, instance->since, instance->until,
				 check));
	if (instance->maybe_rebuilt && check->trust == KSYM_TRUST_UNREFUTED &&
	    check->fit.outcome != KSYM_FIT_PASSED)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%s may have been rebuilt and loaded again during the recording, and neither a build id nor the samples show that this is the build that ran",
			instance->module->name);
	if (doubt && check->trust == KSYM_TRUST_UNREFUTED && check->fit.outcome != KSYM_FIT_PASSED)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%s, and the samples are too few to show that %s lay there; if it did, add %s",
			doubt, instance->module->name,
			ksym_option_names(image->code.selection->symbol_opts)->trust_symbols);
	return NULL;
}

/* Only the samples can tie the running kernel's later load to a module without a build id. */
static bool is_of_later_load(const struct ksym_module_image *image, const struct listing *listing)
{
	const struct ksym_module_instance *instance = &image->instance;

	return listing->checked && ksym_source_has(listing->checked->source, KSYM_SOURCE_LIVE) &&
	       instance->recorded && !instance->module->build_id.size &&
	       ksym_module_was_loaded_since(image->code.selection, instance->module);
}

/* Sets `*trust` to NONE if the listing is not to be used. */
static struct ksym_error *check_source(struct ksym_module_image *image,
				       const struct listing *listing,
				       struct ksym_candidate candidate, enum ksym_trust *trust)
{
	const struct ksym_selection *selection = image->code.selection;
	struct ksym_check_result check = verify(image, listing);
	bool is_later = is_of_later_load(image, listing), used;

	if (listing->checked &&
	    (is_later || image->instance.maybe_rebuilt || dump_may_be_older(image)) &&
	    !(image->instance.recorded &&
	      ksym_build_id_equal(&image->instance.module->build_id, &listing->build_id)))
		check.trust = KSYM_MIN(check.trust, KSYM_TRUST_UNREFUTED);
	if (listing->checked)
		KSYM_TRY(ksym_module_check_fit(
			image, (struct ksym_relocated_symlist){ listing->symlist, listing->delta },
			NULL, NULL, &check));
	if (check.trust >= KSYM_TRUST_UNREFUTED && check.fit.outcome != KSYM_FIT_PASSED && is_later)
		check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%s was loaded again after the recording, and neither a build id nor the samples show that this is the build that ran",
			image->instance.module->name);
	/* A rejected list in a snapshot was forced in with --trust-symbols, so use it. */
	used = ksym_source_is_usable(selection, KSYM_ORIGIN_SUPPLIED, check.trust) ||
	       (!listing->checked && listing->symlist->trust == KSYM_TRUST_REJECTED);

	if (listing->checked &&
	    ksym_source_has(listing->checked->source, KSYM_SOURCE_USER_SUPPLIED))
		candidate.origin = KSYM_ORIGIN_SUPPLIED;
	else if (listing->checked && check.trust == KSYM_TRUST_REJECTED)
		used = false;
	if (!used && check.trust == KSYM_TRUST_REJECTED)
		ksym_reason_refine(&image->code.reason, KSYM_REASON_REJECTED);
	*trust = used ? check.trust : KSYM_TRUST_NONE;
	return ksym_verdict_record(selection, &image->code.image.verdicts, &candidate, &check,
				   used);
}

static void expect(struct ksym_module_image *image, const struct ksym_build_id *id,
		   enum ksym_trust trust)
{
	if (image->expected.build_id.size)
		return;
	image->expected.build_id = *id;
	image->expected.id_trust = trust;
}

/* Sets `*id` to the build id in sysfs if the instance's symbols come from the same sysroot. */
static struct ksym_error *try_sysfs(struct ksym_module_image *image,
				    const struct ksym_sysroot *sysroot, struct ksym_build_id *id)
{
	const struct ksym_module_instance *instance = &image->instance;
	const char *name = instance->module->name;
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *sysfs = ksym_symlist_new(KSYM_SYMLIST_MODULE, name);
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(sysroot->root, "sys/module/%s", name);
	struct listing listing = { &sysroot->checked,
				   ksym_source_module(sysroot->checked.source, name) };
	enum ksym_trust trust;

	KSYM_TRY_ALLOC(sysfs && path);
	KSYM_TRY(ksym_sysfs_module(sysroot->root, sysfs));
	if (!sysfs->build_id.size && !sysfs->sections.len)
		return NULL;
	if (instance->checked && instance->checked->source == sysroot->checked.source)
		*id = sysfs->build_id;
	if (image->sysfs)
		return NULL;

	listing.build_id = sysfs->build_id;
	listing.delta = ksym_module_delta(image->code.selection->identity.arch,
					  listing.symlist ? listing.symlist->base : 0,
					  ksym_symlist_first_section(sysfs), instance->address);
	KSYM_TRY(check_source(image, &listing, (struct ksym_candidate){ "sysfs", path }, &trust));
	if (!trust)
		return NULL;

	expect(image, &sysfs->build_id, trust);
	image->in_kcore |= ksym_source_has(sysroot->checked.source, KSYM_SOURCE_LIVE) &&
			   !listing.delta && !image->code.selection->facts->kcore_dir;
	/* Without a base or a .text, the sections may be those of a load at another address. */
	if (ksym_entries_next(&sysfs->sections, instance->code.start - listing.delta - 1) <
	    instance->code.end - listing.delta)
		image->sections = (struct ksym_relocated_symlist){ sysfs, listing.delta };
	image->sysfs = KSYM_TAKE(sysfs);
	return NULL;
}

static struct ksym_error *try_symlist(struct ksym_module_image *image,
				      const struct ksym_build_id *id)
{
	const struct ksym_module_instance *instance = &image->instance;
	const struct ksym_symlist *symlist = instance->symlist;
	struct listing listing = { instance->checked, symlist,
				   symlist->build_id.size ? symlist->build_id : *id,
				   instance->delta };
	struct ksym_candidate candidate = { instance->checked
						    ? instance->checked->source->paths.ops->name
						    : "snapshot" };
	enum ksym_trust trust;

	candidate.path = instance->checked
				 ? instance->checked->label
				 : ksym_snapshot_source(image->code.selection->file_cache, symlist);
	KSYM_TRY_ALLOC(candidate.path);
	if (instance->checked && !symlist->symbols.len && instance->checked->source->paths.root) {
		candidate.kind = "sysfs";
		candidate.path = instance->checked->source->paths.root;
	}
	KSYM_TRY(check_source(image, &listing, candidate, &trust));
	if (!trust)
		return NULL;

	expect(image, &symlist->build_id, trust);
	if (symlist->sections.len)
		image->sections = (struct ksym_relocated_symlist){ symlist, instance->delta };
	if (symlist->reason)
		image->code.reason = symlist->reason;
	if (symlist->symbols.len) {
		image->symbols = (struct ksym_relocated_symlist){ symlist, instance->delta };
		image->code.source = candidate.path;
		image->code.trust = trust;
	}
	return NULL;
}

struct ksym_error *ksym_module_check_sources(struct ksym_module_image *image)
{
	const struct ksym_selection *selection = image->code.selection;
	const struct ksym_module_instance *instance = &image->instance;
	const struct ksym_symlist *symlist = instance->symlist;
	bool has_sysfs = symlist && (symlist->sections.len || symlist->build_id.size);
	struct ksym_build_id id = { 0 };

	image->expected = (struct ksym_expected){ .release = selection->identity.release };
	if (instance->recorded || !instance->address)
		expect(image, &instance->module->build_id, KSYM_TRUST_VERIFIED);
	if (!instance->address)
		return NULL;

	for (size_t i = 0; i < selection->sysroot_count && !has_sysfs; i++)
		if (selection->sysroots[i].checked.source)
			KSYM_TRY(try_sysfs(image, &selection->sysroots[i], &id));
	if (symlist && (has_sysfs || symlist->symbols.len || symlist->reason))
		KSYM_TRY(try_symlist(image, &id));
	return NULL;
}
