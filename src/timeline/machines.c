// SPDX-License-Identifier: MIT
#include "timeline/machines.h"

enum {
	ANY_GUEST = 0,
	/* Each guest gets a copy of what was recorded for any guest. This bounds them together. */
	MAX_SHARED_COPIES = 1 << 20,
	PIECE_BYTES_A_COPY = 256,
};

struct ksym_error *ksym_machines_init(struct ksym_machines *machines,
				      const struct ksym_symbol_opts *symbol_opts,
				      const struct ksym_kernel_facts *facts)
{
	*machines = (struct ksym_machines){
		.symbol_opts = symbol_opts,
		.facts = *facts,
		.host.vmm_pid = KSYM_HOST,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return ksym_kernel_new(symbol_opts, facts, &machines->host.kernel);
}

/* An error is dropped here, since it comes again when the kernel is needed. */
static void warm_up(void *machines)
{
	struct ksym_machine *host;
	struct ksym_error *err = ksym_machines_get(machines, KSYM_HOST, &host);
	size_t count;

	ksym_error_free(err ? err : ksym_image_load(ksym_kernel_images(host->kernel, &count)[0]));
}

void ksym_machines_warm_up(struct ksym_machines *machines)
{
	machines->warming = ksym_thread_start(&machines->warmer, warm_up, machines);
}

void ksym_machines_wait(struct ksym_machines *machines)
{
	if (machines->warming)
		ksym_thread_join(&machines->warmer);
	machines->warming = false;
}

void ksym_machines_free(struct ksym_machines *machines)
{
	struct ksym_machine *guest;

	ksym_machines_wait(machines);
	ksym_map_for_each(guest, &machines->guests.index)
		ksym_kernel_freep(&guest->kernel);
	ksym_kernel_freep(&machines->host.kernel);
	ksym_map_free(&machines->guests);
	ksym_vec_free(&machines->guest_pids);
	ksym_vec_free(&machines->shared_evidence);
	ksym_arena_free(&machines->arena);
}

static struct ksym_error *add_guest(struct ksym_machines *machines, int32_t vmm_pid,
				    struct ksym_machine **out)
{
	struct ksym_kernel_facts facts = machines->facts;
	size_t at = machines->guest_pids.len;
	struct ksym_machine *guest;

	if (at == KSYM_MAX_GUESTS)
		return ksym_error_new("the recording has more guests than the limit of %d",
				      KSYM_MAX_GUESTS);
	guest = ksym_arena_alloc(&machines->arena, sizeof(*guest));
	KSYM_TRY_ALLOC(guest && ksym_vec_reserve(&machines->guest_pids, at + 1));
	guest->vmm_pid = facts.vmm_pid = vmm_pid;
	guest->number = (uint32_t)at + 1;
	facts.role = KSYM_KERNEL_GUEST;
	facts.release = facts.kcore_dir = NULL;
	KSYM_TRY(ksym_kernel_new(machines->symbol_opts, &facts, &guest->kernel));
	if (!ksym_map_put(&machines->guests, (uint32_t)vmm_pid, guest)) {
		ksym_kernel_free(guest->kernel);
		return ksym_error_nomem();
	}

	for (; at && machines->guest_pids.at[at - 1] > vmm_pid; at--)
		machines->guest_pids.at[at] = machines->guest_pids.at[at - 1];
	machines->guest_pids.at[at] = vmm_pid;
	machines->guest_pids.len++;
	*out = guest;
	return NULL;
}

static struct ksym_error *find_or_add(struct ksym_machines *machines, int32_t vmm_pid,
				      struct ksym_machine **out)
{
	*out = vmm_pid == KSYM_HOST ? &machines->host
				    : ksym_map_get(&machines->guests, (uint32_t)vmm_pid);
	return *out ? NULL : add_guest(machines, vmm_pid, out);
}

struct ksym_error *ksym_machines_for_evidence(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_kernel **out)
{
	struct ksym_machine *machine;

	ksym_machines_wait(machines);
	KSYM_TRY(find_or_add(machines, vmm_pid, &machine));
	machine->settled = false;
	*out = machine->kernel;
	return NULL;
}

static struct ksym_error *give(struct ksym_machine *machine, const struct ksym_evidence *evidence)
{
	const struct ksym_kernel_map *map = &evidence->map;

	machine->settled = false;
	if (!map->path && machine->has_own_evidence)
		return ksym_kernel_add_own_snapshot(machine->kernel, evidence->piece);
	if (!map->path)
		return ksym_kernel_add_snapshot(machine->kernel, evidence->piece);
	if (!map->size && map->build_id.size)
		return ksym_kernel_add_build_id(machine->kernel, map->path, &map->build_id);
	return ksym_kernel_add_map(machine->kernel, map);
}

static struct ksym_error *add_evidence(struct ksym_machines *machines, int32_t vmm_pid,
				       struct ksym_evidence evidence)
{
	struct ksym_machine *machine;

	if (vmm_pid != ANY_GUEST) {
		ksym_machines_wait(machines);
		KSYM_TRY(find_or_add(machines, vmm_pid, &machine));
		machine->has_own_evidence |= evidence.map.size || evidence.piece.size;
		return give(machine, &evidence);
	}
	if (evidence.map.path)
		evidence.map.path = ksym_arena_strdup(&machines->arena, evidence.map.path);
	else
		evidence.piece.data =
			ksym_arena_copy(&machines->arena, evidence.piece.data, evidence.piece.size);
	KSYM_TRY_ALLOC((evidence.map.path || evidence.piece.data) &&
		       ksym_vec_push(&machines->shared_evidence, evidence));
	return NULL;
}

struct ksym_error *ksym_machines_add_map(struct ksym_machines *machines, int32_t vmm_pid,
					 const struct ksym_kernel_map *map)
{
	return add_evidence(machines, vmm_pid, (struct ksym_evidence){ .map = *map });
}

struct ksym_error *ksym_machines_add_snapshot(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_bytes piece)
{
	return add_evidence(machines, vmm_pid, (struct ksym_evidence){ .piece = piece });
}

static struct ksym_error *give_shared(struct ksym_machines *machines, struct ksym_machine *machine,
				      const struct ksym_evidence *evidence)
{
	machines->shared_copies += 1 + evidence->piece.size / PIECE_BYTES_A_COPY;
	if (machines->shared_copies > MAX_SHARED_COPIES)
		return ksym_error_coded(
			EFBIG, "the recording's guests share more maps than the limit of %d",
			MAX_SHARED_COPIES);
	return give(machine, evidence);
}

static struct ksym_error *settle(struct ksym_machines *machines, struct ksym_machine *machine)
{
	bool shares = machine->vmm_pid != KSYM_HOST && !machine->has_own_evidence;
	size_t *given = &machine->shared_evidence_given;

	for (; shares && *given < machines->shared_evidence.len; ++*given)
		KSYM_TRY(give_shared(machines, machine, &machines->shared_evidence.at[*given]));
	if (!machine->settled)
		KSYM_TRY(ksym_kernel_update(machine->kernel));
	machine->settled = true;
	return NULL;
}

static void warn_of_shared_kallsyms(const struct ksym_machines *machines)
{
	const char *kallsyms = machines->symbol_opts->guest_kallsyms;
	struct ksym_machine *guest;
	size_t served = 0;

	ksym_map_for_each(guest, &machines->guests.index) {
		const char *used =
			guest->settled ? ksym_kernel_identity(guest->kernel)->kallsyms : NULL;

		served += used && ksym_streq(used, kallsyms);
	}
	if (served > 1)
		ksym_warn(
			machines->symbol_opts->log,
			"%s serves several guests, and is right only for those that run that kernel at those addresses; give each its own with --guestmount",
			kallsyms);
}

struct ksym_error *ksym_machines_get(struct ksym_machines *machines, int32_t vmm_pid,
				     struct ksym_machine **out)
{
	struct ksym_error *err;
	bool was_settled;

	*out = &machines->host;
	if (vmm_pid == KSYM_HOST && machines->host.settled)
		return NULL;
	pthread_mutex_lock(&machines->lock);
	err = find_or_add(machines, vmm_pid, out);
	was_settled = err || (*out)->settled;
	if (!err)
		err = settle(machines, *out);
	if (!was_settled && machines->symbol_opts->guest_kallsyms)
		warn_of_shared_kallsyms(machines);
	pthread_mutex_unlock(&machines->lock);
	return err;
}
