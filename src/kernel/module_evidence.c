// SPDX-License-Identifier: MIT
#include "kernel/module_evidence.h"

#include <inttypes.h>

#include "kernel/judge.h"
#include "kernel/sysfs.h"
#include "locate/path.h"

enum {
	/* perf fills its cache as it closes the recording, within this many seconds. */
	CACHE_DELAY = 60,
	/* A ppc64 module's kallsyms gives a function's local entry, just past its start. */
	LOCAL_ENTRY = 16,
};

/* One witness's account of the module. */
struct account {
	const struct ksym_testimony *by;
	const struct ksym_unit *unit; /* may be NULL */
	struct ksym_build_id build_id;
	uint64_t shift;
};

uint64_t ksym_module_shift(const struct ksym_arch *arch, uint64_t base, uint64_t code,
			   uint64_t address)
{
	uint64_t from = base && !(arch->stubs_come_first && code) ? base : code;

	return base == address || !from ? 0 : ksym_page_start(address) - ksym_page_start(from);
}

bool ksym_module_base_is_in_doubt(const struct ksym_arch *arch, const struct ksym_unit *unit)
{
	return arch->stub_sections && !unit->base &&
	       ksym_unit_first_code(unit, 0, UINT64_MAX) % KSYM_PAGE > LOCAL_ENTRY;
}

/* perf may cut a map short at the next module, and on s390 it starts the map at .text. */
static bool has_recorded_size(const struct ksym_module *module, const struct account *account)
{
	const struct ksym_unit *unit = account->unit;

	return !unit || !unit->size || unit->size == module->size || module->size_is_bound ||
	       (unit->base &&
		unit->base + account->shift + unit->size == module->start + module->size);
}

static int64_t seconds_after_recording(const struct ksym_findings *found, const char *path)
{
	struct stat info;

	if (!path || !found->facts->recorded_at || stat(path, &info))
		return INT64_MIN;
	return info.st_mtime - found->facts->recorded_at;
}

static struct ksym_ruling judge_running(const struct ksym_module_image *image,
					const struct account *account)
{
	const struct ksym_findings *found = image->code.found;
	const struct ksym_stay *stay = &image->stay;
	const struct ksym_module *module = stay->module;

	if (!stay->recorded && (ksym_is_standalone(found) || stay->saw_load))
		return ksym_rule(account->by->trust, "it is loaded in the running kernel");
	if (!stay->recorded)
		return ksym_rule(KSYM_TRUST_UNREFUTED, "it was loaded after the recording began");
	if (seconds_after_recording(found, module->path) > 0)
		return ksym_rule(KSYM_TRUST_REJECTED,
				 "no build id was recorded, and %.200s is newer than the recording",
				 module->path);
	if ((account->shift || module->was_loaded) && !ksym_module_is_in_tree(module))
		return ksym_rule(KSYM_TRUST_UNREFUTED,
				 "it was loaded again since, with the same name and size");
	return ksym_rule(account->by->trust,
			 "the running kernel has it with the same name and size");
}

/* The cache is keyed by the core kernel's build id, which vouches only for the kernel's modules. */
static struct ksym_ruling judge_cached(const struct ksym_module_image *image,
				       const struct account *account)
{
	int64_t age = seconds_after_recording(image->code.found, account->by->source);

	if (ksym_module_is_in_tree(image->stay.module))
		return ksym_rule(account->by->trust, "it came with this build of the kernel");
	if (age >= -CACHE_DELAY && age <= CACHE_DELAY && !account->shift)
		return ksym_rule(account->by->trust, "it was copied with the samples");
	return ksym_rule(KSYM_TRUST_NONE, "the module may have been rebuilt since this was cached");
}

static struct ksym_ruling judge(const struct ksym_module_image *image,
				const struct account *account)
{
	const struct ksym_stay *stay = &image->stay;
	const struct ksym_module *module = stay->module;
	const struct ksym_testimony *by = account->by;
	bool in_place;

	if (account->shift && account->unit &&
	    ksym_module_base_is_in_doubt(image->code.found->identity.arch, account->unit))
		return ksym_rule(
			KSYM_TRUST_NONE,
			"it has %s elsewhere, and only /proc/modules would say by how much",
			module->name);
	if (stay->recorded && module->build_id.size && account->build_id.size)
		return ksym_judge_identity(
			&(struct ksym_expected){ module->build_id, KSYM_TRUST_VERIFIED },
			&account->build_id, NULL);
	if (!by && !account->shift)
		return ksym_rule(account->unit->trust, "it is part of the recording");
	if (stay->recorded && !has_recorded_size(module, account))
		return ksym_rule(KSYM_TRUST_REJECTED,
				 "it gives %s %" PRIu64
				 " bytes, but the module that ran had %" PRIu64,
				 module->name, account->unit->size, module->size);

	if (by && by->witness->paths.kind == KSYM_WITNESS_RUNNING)
		return judge_running(image, account);
	if (by && by->witness->paths.kind == KSYM_WITNESS_CACHE)
		return judge_cached(image, account);
	in_place = by && by->same_boot && !account->shift &&
		   (stay->recorded
			    ? !module->was_loaded
			    : stay->saw_load || by->witness->paths.kind == KSYM_WITNESS_KCORE_DIR);
	if (in_place)
		return ksym_rule(by->trust, "it has the module where it ran");
	return ksym_rule(KSYM_MIN(by ? by->trust : account->unit->trust, KSYM_TRUST_UNREFUTED),
			 "no build id to compare, and nothing else disagrees");
}

/* Sets `*trust` to NONE if the account is not to be used. */
static struct ksym_error *hear(struct ksym_module_image *image, const struct account *account,
			       struct ksym_candidate candidate, enum ksym_trust *trust)
{
	const struct ksym_findings *found = image->code.found;
	struct ksym_ruling ruling = judge(image, account);
	/* The makers of a snapshot have had their say, by --trust-symbols too. */
	bool used = ksym_judge_admits(found, KSYM_ORIGIN_SUPPLIED, ruling.trust) ||
		    (!account->by && account->unit->trust == KSYM_TRUST_REJECTED);

	if (account->by && account->by->witness->paths.kind == KSYM_WITNESS_SUPPLIED)
		candidate.origin = KSYM_ORIGIN_SUPPLIED;
	else if (account->by && ruling.trust == KSYM_TRUST_REJECTED)
		used = false;
	if (!used && ruling.trust == KSYM_TRUST_REJECTED)
		ksym_reason_refine(&image->code.reason, KSYM_REASON_REJECTED);
	*trust = used ? ruling.trust : KSYM_TRUST_NONE;
	return ksym_judge_record(found, &image->code.image.verdicts, &candidate, &ruling, used);
}

static void expect(struct ksym_module_image *image, const struct ksym_build_id *id,
		   enum ksym_trust trust)
{
	if (image->expected.build_id.size)
		return;
	image->expected.build_id = *id;
	image->expected.id_trust = trust;
}

/* Leaves `*id` alone unless the tree is that of the stay's own witness. */
static struct ksym_error *hear_sysfs(struct ksym_module_image *image, const struct ksym_tree *tree,
				     struct ksym_build_id *id)
{
	const struct ksym_stay *stay = &image->stay;
	const char *name = stay->module->name;
	KSYM_AUTO(ksym_unit_freep) struct ksym_unit *sysfs = ksym_unit_new(KSYM_UNIT_MODULE, name);
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(tree->root, "sys/module/%s", name);
	struct account account = { &tree->testimony,
				   ksym_witness_module(tree->testimony.witness, name) };
	enum ksym_trust trust;

	KSYM_TRY_ALLOC(sysfs && path);
	KSYM_TRY(ksym_sysfs_module(tree->root, sysfs));
	if (!sysfs->build_id.size && !sysfs->sections.len)
		return NULL;
	if (stay->by && stay->by->witness == tree->testimony.witness)
		*id = sysfs->build_id;
	if (image->sysfs)
		return NULL;

	account.build_id = sysfs->build_id;
	account.shift = ksym_module_shift(image->code.found->identity.arch,
					  account.unit ? account.unit->base : 0,
					  ksym_unit_first_section(sysfs), stay->address);
	KSYM_TRY(hear(image, &account, (struct ksym_candidate){ "sysfs", path }, &trust));
	if (!trust)
		return NULL;

	expect(image, &sysfs->build_id, trust);
	image->in_kcore |= tree->testimony.witness->paths.kind == KSYM_WITNESS_RUNNING &&
			   !account.shift && !image->code.found->facts->kcore_dir;
	/* Without a base or a .text to go by, they may be those of another place. */
	if (ksym_entries_next(&sysfs->sections, stay->code.start - account.shift - 1) <
	    stay->code.end - account.shift)
		image->sections = (struct ksym_shifted){ sysfs, account.shift };
	image->sysfs = KSYM_TAKE(sysfs);
	return NULL;
}

static struct ksym_error *hear_unit(struct ksym_module_image *image, const struct ksym_build_id *id)
{
	const struct ksym_stay *stay = &image->stay;
	const struct ksym_unit *unit = stay->unit;
	struct account account = { stay->by, unit, unit->build_id.size ? unit->build_id : *id,
				   stay->shift };
	struct ksym_candidate candidate = { stay->by ? "kallsyms" : "snapshot" };
	enum ksym_trust trust;

	candidate.path =
		stay->by ? stay->by->source : ksym_snapshot_source(image->code.found->shelf, unit);
	KSYM_TRY_ALLOC(candidate.path);
	if (stay->by && !unit->symbols.len) {
		candidate.kind = "sysfs";
		candidate.path = stay->by->witness->paths.root;
	}
	KSYM_TRY(hear(image, &account, candidate, &trust));
	if (!trust)
		return NULL;

	expect(image, &unit->build_id, trust);
	if (unit->sections.len)
		image->sections = (struct ksym_shifted){ unit, stay->shift };
	if (unit->reason)
		image->code.reason = unit->reason;
	if (unit->symbols.len) {
		image->symbols = (struct ksym_shifted){ unit, stay->shift };
		image->code.source = candidate.path;
		image->code.trust = trust;
	}
	return NULL;
}

struct ksym_error *ksym_module_hear_witnesses(struct ksym_module_image *image)
{
	const struct ksym_findings *found = image->code.found;
	const struct ksym_stay *stay = &image->stay;
	const struct ksym_unit *unit = stay->unit;
	bool is_whole = unit && (unit->sections.len || unit->build_id.size);
	struct ksym_build_id id = { 0 };

	image->expected = (struct ksym_expected){ .release = found->identity.release };
	if (stay->recorded || !stay->address)
		expect(image, &stay->module->build_id, KSYM_TRUST_VERIFIED);
	if (!stay->address)
		return NULL;

	for (size_t i = 0; i < found->tree_count && !is_whole; i++)
		if (found->trees[i].testimony.witness)
			KSYM_TRY(hear_sysfs(image, &found->trees[i], &id));
	if (unit && (is_whole || unit->symbols.len || unit->reason))
		KSYM_TRY(hear_unit(image, &id));
	return NULL;
}
