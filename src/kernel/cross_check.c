// SPDX-License-Identifier: MIT
#include "kernel/cross_check.h"

#include "kernel/collate.h"
#include "kernel/sysfs.h"
#include "locate/cache.h"
#include "locate/path.h"

/* Leaves `*out` alone unless the file is a whole symbol list. */
static struct ksym_error *read_list(struct ksym_hearing *hearing, const char *path,
				    struct ksym_core_list *out)
{
	struct ksym_witness *witness;

	KSYM_TRY(ksym_hearing_call(
		hearing, &(struct ksym_witness_paths){ KSYM_WITNESS_CACHE, NULL, path }, &witness));
	KSYM_TRY(ksym_witness_read(witness, true, hearing->found->sources->notes));
	if (witness->core && !witness->cut_short)
		*out = (struct ksym_core_list){ witness->core, witness->paths.kallsyms };
	return NULL;
}

static struct ksym_error *read_tree_if_recorded(struct ksym_hearing *hearing, const char *root,
						struct ksym_core_list *out)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_build_id id;

	if (out->unit || !root)
		return NULL;
	KSYM_TRY(ksym_sysfs_kernel_id(root, &id));
	if (!ksym_build_id_equal(&id, &hearing->recorded->core.build_id))
		return NULL;
	KSYM_TRY_ALLOC(path = ksym_path_under(root, "proc/kallsyms"));
	return read_list(hearing, path, out);
}

/* A list that is known to be the recorded build's. The running kernel's is slow to read. */
static struct ksym_error *find_proof(struct ksym_hearing *hearing, struct ksym_core_list *out)
{
	const struct ksym_findings *found = hearing->found;
	KSYM_AUTO(ksym_freep) char *path = NULL;

	if (ksym_has_symbols(&found->snapshot) && found->snapshot.trust == KSYM_TRUST_VERIFIED) {
		*out = ksym_core_list_of(&found->snapshot);
		return NULL;
	}

	if (found->facts->kcore_dir)
		KSYM_TRY_ALLOC(path = ksym_path_under(found->facts->kcore_dir, "kallsyms"));
	else
		KSYM_TRY(ksym_cache_find(found->sources->buildid_dir,
					 &hearing->recorded->core.build_id, KSYM_CACHE_KALLSYMS,
					 &path));
	if (path)
		KSYM_TRY(read_list(hearing, path, out));
	if (found->facts->role != KSYM_KERNEL_HOST)
		return NULL;
	KSYM_TRY(read_tree_if_recorded(hearing, found->sources->symfs, out));
	return read_tree_if_recorded(hearing, "/", out);
}

/* Both ways, since a function that the list lacks would get the name of the one before it. */
static struct ksym_error *check_by_proof(struct ksym_core_list list, struct ksym_core_list proof,
					 struct ksym_ruling *ruling)
{
	struct ksym_collation collation;

	KSYM_TRY(ksym_collate(list, proof, &collation));
	if (!ksym_collation_objects(&collation))
		KSYM_TRY(ksym_collate(proof, list, &collation));
	if (ksym_collation_objects(&collation))
		*ruling = collation.objection;
	return NULL;
}

/* As when /proc/kallsyms was copied on the machine that reads the recording. */
static struct ksym_error *check_by_running(struct ksym_hearing *hearing, struct ksym_core_list list,
					   struct ksym_ruling *ruling)
{
	const struct ksym_expected *expected = &hearing->found->expected;
	const char *anchor = expected->anchor ?: "_stext";
	struct ksym_core_list own = { 0 };
	struct ksym_collation collation;
	struct ksym_witness *running;
	struct ksym_ruling identity;
	uint64_t address;

	KSYM_TRY(ksym_hearing_call(
		hearing, &(struct ksym_witness_paths){ KSYM_WITNESS_RUNNING, "/" }, &running));
	identity = ksym_judge_identity(expected, &running->build_id, running->release);
	if (identity.trust != KSYM_TRUST_REJECTED)
		return NULL;

	KSYM_TRY(ksym_running_address(anchor, &address));
	if (address && address == ksym_unit_find(list.unit, &list.unit->symbols, anchor))
		KSYM_TRY(read_list(hearing, running->paths.kallsyms, &own));
	if (!own.unit)
		return NULL;

	KSYM_TRY(ksym_collate(own, list, &collation));
	if (collation.agreement == KSYM_AGREEMENT_FULL)
		*ruling = ksym_rule(KSYM_TRUST_REJECTED, "it lists the running kernel: %.280s",
				    identity.why);
	return NULL;
}

struct ksym_error *ksym_check_by_lists(struct ksym_hearing *hearing,
				       const struct ksym_testimony *list,
				       struct ksym_ruling *ruling)
{
	struct ksym_core_list proof = { 0 };

	KSYM_TRY(find_proof(hearing, &proof));
	if (proof.unit)
		return check_by_proof(ksym_core_list_of(list), proof, ruling);
	if (ksym_is_standalone(hearing->found))
		return NULL;
	return check_by_running(hearing, ksym_core_list_of(list), ruling);
}

static struct ksym_error *collate_with_file(const struct ksym_elf *elf,
					    const struct ksym_testimony *list,
					    struct ksym_collation *out)
{
	KSYM_AUTO(ksym_unit_freep) struct ksym_unit *unit = NULL;

	KSYM_TRY(ksym_unit_of_vmlinux(elf, &unit));
	return ksym_collate((struct ksym_core_list){ unit, elf->path }, ksym_core_list_of(list),
			    out);
}

struct ksym_error *ksym_check_by_vmlinux(const struct ksym_testimony *list,
					 const struct ksym_vmlinux_search *vmlinux,
					 struct ksym_ruling *ruling)
{
	const struct ksym_search *search = &vmlinux->search;
	const struct ksym_elf *other = vmlinux->other_build;
	struct ksym_collation collation;

	/* The vmlinux names the core, so a list that only lacks some of it does no harm. */
	if (search->elf && search->trust == KSYM_TRUST_VERIFIED) {
		KSYM_TRY(collate_with_file(search->elf, list, &collation));
		if (collation.agreement == KSYM_AGREEMENT_NONE)
			*ruling = collation.objection;
		return NULL;
	}

	/* A kallsyms with the recorded addresses outweighs any file that is not proven. */
	if (search->elf || (!list->shift && list->witness->paths.kind != KSYM_WITNESS_SYSTEM_MAP))
		return NULL;
	if (vmlinux->dispute.trust) {
		*ruling = vmlinux->dispute;
	} else if (other) {
		KSYM_TRY(collate_with_file(other, list, &collation));
		if (collation.agreement == KSYM_AGREEMENT_FULL)
			*ruling = ksym_rule(KSYM_TRUST_REJECTED,
					    "it lists %.200s, which is another build", other->path);
	}
	return NULL;
}
