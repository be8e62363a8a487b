// SPDX-License-Identifier: MIT
#include "timeline/machines.h"

enum {
	ANY_GUEST = 0,
	/* Each guest gets a copy of the records for ANY_GUEST. This limits all the copies. */
	MAX_SHARED_COPIES = 1 << 20,
	SNAPSHOT_BYTES_PER_COPY = 256,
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
	KSYM_TRY_ALLOC(machines->facts.samples = ksym_kernel_samples_new());
	return ksym_kernel_new(symbol_opts, &machines->facts, &machines->host.kernel);
}

/* An error is dropped here, since it recurs when the kernel is needed. */
static void *load_host(void *machines)
{
	struct ksym_machine *host;
	struct ksym_error *err = ksym_machines_get(machines, KSYM_HOST, &host);
	size_t count;

	ksym_error_free(err ? err : ksym_image_load(ksym_kernel_images(host->kernel, &count)[0]));
	return NULL;
}

void ksym_machines_preload(struct ksym_machines *machines, bool in_background)
{
	if (in_background)
		ksym_error_free(ksym_thread_start(&machines->preloader, load_host, machines));
	if (!machines->preloader.started)
		load_host(machines);
}

void ksym_machines_wait(struct ksym_machines *machines)
{
	ksym_thread_join(&machines->preloader);
}

void ksym_machines_free(struct ksym_machines *machines)
{
	struct ksym_machine *guest;

	ksym_machines_wait(machines);
	ksym_map_for_each(guest, &machines->guests.index)
		ksym_kernel_freep(&guest->kernel);
	ksym_kernel_freep(&machines->host.kernel);
	ksym_kernel_samples_free(machines->facts.samples);
	ksym_map_free(&machines->guests);
	ksym_vec_free(&machines->guest_pids);
	ksym_vec_free(&machines->shared_records);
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

struct ksym_error *ksym_machines_modify(struct ksym_machines *machines, int32_t vmm_pid,
					struct ksym_kernel **out)
{
	struct ksym_machine *machine;

	ksym_machines_wait(machines);
	KSYM_TRY(find_or_add(machines, vmm_pid, &machine));
	machine->up_to_date = false;
	*out = machine->kernel;
	return NULL;
}

static struct ksym_error *add_to_kernel(struct ksym_machine *machine,
					const struct ksym_kernel_record *record)
{
	const struct ksym_kernel_map *map = &record->map;

	machine->up_to_date = false;
	if (!map->path && machine->has_own_records)
		return ksym_kernel_add_own_snapshot(machine->kernel, record->piece);
	if (!map->path)
		return ksym_kernel_add_snapshot(machine->kernel, record->piece);
	if (!map->size && map->build_id.size)
		return ksym_kernel_add_build_id(machine->kernel, map->path, &map->build_id);
	return ksym_kernel_add_map(machine->kernel, map);
}

static struct ksym_error *add_record(struct ksym_machines *machines, int32_t vmm_pid,
				     struct ksym_kernel_record record)
{
	struct ksym_machine *machine;

	if (vmm_pid != ANY_GUEST) {
		ksym_machines_wait(machines);
		KSYM_TRY(find_or_add(machines, vmm_pid, &machine));
		machine->has_own_records |= record.map.size || record.piece.size;
		return add_to_kernel(machine, &record);
	}
	if (record.map.path)
		record.map.path = ksym_arena_strdup(&machines->arena, record.map.path);
	else
		record.piece.data =
			ksym_arena_copy(&machines->arena, record.piece.data, record.piece.size);
	KSYM_TRY_ALLOC((record.map.path || record.piece.data) &&
		       ksym_vec_push(&machines->shared_records, record));
	return NULL;
}

struct ksym_error *ksym_machines_add_map(struct ksym_machines *machines, int32_t vmm_pid,
					 const struct ksym_kernel_map *map)
{
	return add_record(machines, vmm_pid, (struct ksym_kernel_record){ .map = *map });
}

struct ksym_error *ksym_machines_add_snapshot(struct ksym_machines *machines, int32_t vmm_pid,
					      struct ksym_bytes piece)
{
	return add_record(machines, vmm_pid, (struct ksym_kernel_record){ .piece = piece });
}

static struct ksym_error *add_shared(struct ksym_machines *machines, struct ksym_machine *machine,
				     const struct ksym_kernel_record *record)
{
	machines->shared_copies += 1 + record->piece.size / SNAPSHOT_BYTES_PER_COPY;
	if (machines->shared_copies > MAX_SHARED_COPIES)
		return ksym_error_coded(
			EFBIG, "the recording's guests share more maps than the limit of %d",
			MAX_SHARED_COPIES);
	return add_to_kernel(machine, record);
}

static struct ksym_error *update(struct ksym_machines *machines, struct ksym_machine *machine)
{
	bool shares = machine->vmm_pid != KSYM_HOST && !machine->has_own_records;
	size_t *added = &machine->shared_records_added;

	for (; shares && *added < machines->shared_records.len; ++*added)
		KSYM_TRY(add_shared(machines, machine, &machines->shared_records.at[*added]));
	if (!machine->up_to_date)
		KSYM_TRY(ksym_kernel_update(machine->kernel));
	machine->up_to_date = true;
	return NULL;
}

static void warn_of_shared_kallsyms(const struct ksym_machines *machines)
{
	const char *kallsyms = machines->symbol_opts->guest_kallsyms;
	struct ksym_machine *guest;
	size_t served = 0;

	ksym_map_for_each(guest, &machines->guests.index) {
		const char *used =
			guest->up_to_date ? ksym_kernel_identity(guest->kernel)->kallsyms : NULL;

		served += used && ksym_streq(used, kallsyms);
	}
	if (served > 1)
		ksym_warn(
			machines->symbol_opts->log,
			"%s serves several guests, and is right only for those that run that kernel at those addresses; give each its own with %s",
			kallsyms, ksym_option_names(machines->symbol_opts)->guest_mount);
}

struct ksym_error *ksym_machines_get(struct ksym_machines *machines, int32_t vmm_pid,
				     struct ksym_machine **out)
{
	struct ksym_error *err;
	bool was_up_to_date;

	*out = &machines->host;
	if (vmm_pid == KSYM_HOST && machines->host.up_to_date)
		return NULL;
	pthread_mutex_lock(&machines->lock);
	err = find_or_add(machines, vmm_pid, out);
	was_up_to_date = err || (*out)->up_to_date;
	if (!err)
		err = update(machines, *out);
	if (!was_up_to_date && machines->symbol_opts->guest_kallsyms)
		warn_of_shared_kallsyms(machines);
	pthread_mutex_unlock(&machines->lock);
	return err;
}
