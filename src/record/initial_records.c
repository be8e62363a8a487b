// SPDX-License-Identifier: MIT
#include "record/initial_records.h"

#include "event/system.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "perfdata/piece.h"

static struct ksym_error *take(struct ksym_initial_records *initial, int32_t machine)
{
	struct ksym_snapshot **snapshot;

	KSYM_TRY_ALLOC(
		ksym_vec_push(&initial->snapshots, (struct ksym_initial_snapshot){ machine }));
	snapshot = &ksym_vec_last(&initial->snapshots)->snapshot;
	return machine < 0 ? ksym_snapshot_take(snapshot)
			   : ksym_snapshot_take_guest(initial->guests, machine, snapshot);
}

static struct ksym_error *take_guests(struct ksym_initial_records *initial)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers mounted = { 0 };
	const struct ksym_symbol_opts *symbol_opts = initial->guests;

	/* The snapshot with pid 0 applies to each guest that has none of its own. */
	if (symbol_opts->guest_kallsyms || symbol_opts->guest_modules || symbol_opts->guest_vmlinux)
		KSYM_TRY(take(initial, 0));
	if (symbol_opts->guest_mount)
		KSYM_TRY(ksym_numbers_from_dir(&mounted, "%s", symbol_opts->guest_mount));
	if (symbol_opts->guest_mount && !mounted.len)
		ksym_warn(symbol_opts->log,
			  "%s holds no guest: each needs PID/proc/kallsyms there, by its VMM's pid",
			  symbol_opts->guest_mount);

	ksym_vec_for_each(pid, &mounted) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = take(initial, *pid);

		if (err && ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		if (err) {
			ksym_warn(symbol_opts->log,
				  "the recording will lack guest %d's symbols: %s", *pid,
				  ksym_error_message(err));
			initial->snapshots.len--;
		}
	}
	return NULL;
}

static void *take_all(void *context)
{
	struct ksym_initial_records *initial = context;

	initial->error = take(initial, -1);
	if (!initial->error && initial->guests)
		initial->error = take_guests(initial);
	return NULL;
}

struct ksym_error *ksym_initial_records_begin(struct ksym_initial_records *initial,
					      const struct ksym_symbol_opts *guests)
{
	initial->guests = guests;
	return ksym_thread_start(&initial->thread, take_all, initial);
}

struct ksym_error *ksym_initial_records_wait(struct ksym_initial_records *initial)
{
	ksym_thread_join(&initial->thread);
	return KSYM_TAKE(initial->error);
}

struct ksym_error *ksym_snapshot_put(const struct ksym_snapshot *snapshot, int32_t machine,
				     struct ksym_buf *records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = { 0 };
	struct ksym_piece piece = { KSYM_PIECE_KERNEL, machine };

	KSYM_TRY(ksym_snapshot_pack(snapshot, &packed));
	piece.bytes = (struct ksym_bytes){ (uint8_t *)packed.data, packed.len };
	ksym_piece_encode(&piece, false, records);
	KSYM_TRY_ALLOC(!records->failed);
	return NULL;
}

/* These are perf's names. The core kernel's map also names the symbol at its start. */
static void name_map(int32_t machine, bool is_core, const char *name, struct ksym_buf *out)
{
	if (!is_core)
		ksym_buf_printf(out, "[%s]", name);
	else if (machine > 0)
		ksym_buf_printf(out, "[guest.kernel.kallsyms.%d]", machine);
	else
		ksym_buf_puts(out, machine ? "[kernel.kallsyms]" : "[guest.kernel.kallsyms]");
}

static struct ksym_error *put_maps(const struct ksym_initial_snapshot *piece,
				   struct ksym_perf_header *header, bool build_ids,
				   struct ksym_buf *records)
{
	uint8_t mode = piece->machine < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_GUEST_KERNEL;
	struct ksym_snapshot_map map;

	for (size_t i = 0; ksym_snapshot_map(piece->snapshot, i, &map); i++) {
		struct ksym_perf_sideband mmap = { PERF_RECORD_MMAP, mode, .pid = piece->machine };
		KSYM_AUTO(ksym_buf_free) struct ksym_buf path = { 0 };

		name_map(piece->machine, i == 0, map.name, &path);
		if (build_ids && map.build_id.size)
			KSYM_TRY(ksym_perf_compose_build_id(
				header,
				&(struct ksym_perf_build_id){ ksym_buf_string(&path), map.build_id,
							      piece->machine, mode }));
		if (!map.start)
			continue;

		if (i == 0)
			ksym_buf_puts(&path, map.name);
		mmap.mmap.start = map.start;
		mmap.mmap.size = map.size;
		mmap.mmap.pgoff = i == 0 ? map.start : 0;
		mmap.mmap.path = ksym_buf_string(&path);
		KSYM_TRY_ALLOC(!path.failed);
		ksym_perf_sideband_encode(header, &mmap, records);
	}
	return NULL;
}

struct ksym_error *ksym_initial_records_encode(struct ksym_initial_records *initial,
					       struct ksym_perf_header *header, bool build_ids,
					       struct ksym_buf *records)
{
	ksym_vec_for_each(piece, &initial->snapshots) {
		KSYM_TRY(put_maps(piece, header, build_ids, records));
		KSYM_TRY(ksym_snapshot_put(piece->snapshot, piece->machine, records));
	}
	return NULL;
}

void ksym_initial_records_free(struct ksym_initial_records *initial)
{
	ksym_error_free(ksym_initial_records_wait(initial));
	ksym_vec_for_each(piece, &initial->snapshots)
		ksym_snapshot_free(piece->snapshot);
	ksym_vec_free(&initial->snapshots);
}
