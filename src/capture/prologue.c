// SPDX-License-Identifier: MIT
#include "capture/prologue.h"

#include "capture/system.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "perfdata/piece.h"

static struct ksym_error *take(struct ksym_prologue *prologue, int32_t machine)
{
	struct ksym_snapshot **snapshot;

	KSYM_TRY_ALLOC(ksym_vec_push(&prologue->pieces, (struct ksym_first_piece){ machine }));
	snapshot = &ksym_vec_last(&prologue->pieces)->snapshot;
	return machine < 0 ? ksym_snapshot_take(snapshot)
			   : ksym_snapshot_take_guest(prologue->guests, machine, snapshot);
}

static struct ksym_error *take_guests(struct ksym_prologue *prologue)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers mounted = { 0 };
	const struct ksym_sources *sources = prologue->guests;

	/* What lies under pid 0 serves any guest that has nothing of its own. */
	if (sources->guest_kallsyms || sources->guest_modules || sources->guest_vmlinux)
		KSYM_TRY(take(prologue, 0));
	if (sources->guest_mount)
		KSYM_TRY(ksym_numbers_from_folder(&mounted, "%s", sources->guest_mount));
	if (sources->guest_mount && !mounted.len)
		ksym_warn(sources->notes,
			  "%s holds no guest: each needs PID/proc/kallsyms there, by its VMM's pid",
			  sources->guest_mount);

	ksym_vec_for_each(pid, &mounted) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = take(prologue, *pid);

		if (err && ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		if (err) {
			ksym_warn(sources->notes, "the recording will lack guest %d's symbols: %s",
				  *pid, ksym_error_message(err));
			prologue->pieces.len--;
		}
	}
	return NULL;
}

static void *take_all(void *context)
{
	struct ksym_prologue *prologue = context;

	prologue->error = take(prologue, -1);
	if (!prologue->error && prologue->guests)
		prologue->error = take_guests(prologue);
	return NULL;
}

struct ksym_error *ksym_prologue_begin(struct ksym_prologue *prologue,
				       const struct ksym_sources *guests)
{
	prologue->guests = guests;
	return ksym_thread_start(&prologue->thread, take_all, prologue);
}

struct ksym_error *ksym_prologue_wait(struct ksym_prologue *prologue)
{
	ksym_thread_join(&prologue->thread);
	return KSYM_TAKE(prologue->error);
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

static struct ksym_error *put_maps(const struct ksym_first_piece *piece,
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

struct ksym_error *ksym_prologue_encode(struct ksym_prologue *prologue,
					struct ksym_perf_header *header, bool build_ids,
					struct ksym_buf *records)
{
	ksym_vec_for_each(piece, &prologue->pieces) {
		KSYM_TRY(put_maps(piece, header, build_ids, records));
		KSYM_TRY(ksym_snapshot_put(piece->snapshot, piece->machine, records));
	}
	return NULL;
}

void ksym_prologue_free(struct ksym_prologue *prologue)
{
	ksym_error_free(ksym_prologue_wait(prologue));
	ksym_vec_for_each(piece, &prologue->pieces)
		ksym_snapshot_free(piece->snapshot);
	ksym_vec_free(&prologue->pieces);
}
