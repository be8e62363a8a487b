/* SPDX-License-Identifier: MIT */
/*
 * A snapshot is what a recording carries of its kernel: a first piece with its identity, symbols
 * and modules, and a small piece for each later load and unload (docs/snapshot-format.md).
 *
 * Taking a piece only reads. Packing compresses it, and can wait, or run on another thread.
 * ksym_kernel_add_snapshot() reads the packed bytes.
 */
#ifndef KSYM_KERNEL_SNAPSHOT_SNAPSHOT_H
#define KSYM_KERNEL_SNAPSHOT_SNAPSHOT_H

#include "base/buf.h"
#include "kernel/kernel.h"

/* A piece that was taken and is not yet packed. */
struct ksym_snapshot;

void ksym_snapshot_free(struct ksym_snapshot *snapshot);
KSYM_DEFINE_CLEANUP(struct ksym_snapshot, ksym_snapshot_free);

/* The first piece of the running kernel. If addresses are hidden, it has only the identity. */
struct ksym_error *ksym_snapshot_take(struct ksym_snapshot **out);
/*
 * The first piece of a guest: from its tree under the guest mount, else from the guest kallsyms
 * and modules. Fails, naming what is missing, if the sources hold no symbols for it.
 */
struct ksym_error *ksym_snapshot_take_guest(const struct ksym_symbol_opts *symbol_opts,
					    int32_t vmm_pid, struct ksym_snapshot **out);

/* What a recorder needs for its own MMAP records and build ids, so that it reads nothing twice. */
struct ksym_snapshot_map {
	const char *name;     /* a module's; for the core kernel, that of the symbol at `start` */
	uint64_t start, size; /* 0 if hidden */
	struct ksym_build_id build_id;
};

/*
 * Of a first piece: the core kernel at index 0, then each module. Of a load: its module, if that
 * was seen. False past the last.
 */
bool ksym_snapshot_map(const struct ksym_snapshot *snapshot, size_t index,
		       struct ksym_snapshot_map *out);

/* Reads modules of the running kernel as they load. One thread at a time may use it. */
struct ksym_module_watch;

/* `first` is from ksym_snapshot_take(), and may be freed afterwards. */
struct ksym_error *ksym_module_watch_new(const struct ksym_snapshot *first,
					 struct ksym_module_watch **out);
void ksym_module_watch_free(struct ksym_module_watch *watch);
KSYM_DEFINE_CLEANUP(struct ksym_module_watch, ksym_module_watch_free);

/*
 * Winds /proc/kallsyms a short step towards where the modules start; the whole way takes as long
 * as reading it. The next load is then read in a moment, while its init code may still run.
 * Optional: call it when idle, for as long as it returns true.
 */
bool ksym_module_watch_prepare(struct ksym_module_watch *watch);

/*
 * The piece for a module:module_load event. If the module is gone already, the piece says only
 * that it came; a NULL `watch` asks for just that, which is right when the module is known to
 * have been freed since, as its name may now be another's.
 */
struct ksym_error *ksym_snapshot_take_load(struct ksym_module_watch *watch, const char *module,
					   uint64_t time, struct ksym_snapshot **out);
/* The piece for a module:module_free event. */
struct ksym_error *ksym_snapshot_take_unload(const char *module, uint64_t time,
					     struct ksym_snapshot **out);

/* Appends the piece's bytes, for an envelope of kind KSYM_PIECE_KERNEL. */
struct ksym_error *ksym_snapshot_pack(const struct ksym_snapshot *snapshot, struct ksym_buf *piece);

typedef struct ksym_error *ksym_snapshot_piece_fn(void *context, struct ksym_bytes piece);

/*
 * Gives `emit` the packed pieces that let a recording do without the files that this settled
 * kernel uses. Each part keeps its source and verdict. Fails with ENOENT if nothing has symbols.
 */
struct ksym_error *ksym_snapshot_kernel(struct ksym_kernel *kernel, ksym_snapshot_piece_fn *emit,
					void *context);

#endif
