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

/* These numbers are on disk, and are never reused. */
enum ksym_snapshot_kind {
	KSYM_SNAPSHOT_FIRST = 1,
	KSYM_SNAPSHOT_LOAD = 2,
	KSYM_SNAPSHOT_UNLOAD = 3,
};

/* A piece that is not packed. */
struct ksym_snapshot;

/* An empty piece, or NULL when memory is short. A first piece has no module and no time. */
struct ksym_snapshot *ksym_snapshot_new(enum ksym_snapshot_kind kind, const char *module,
					uint64_t time);
void ksym_snapshot_free(struct ksym_snapshot *snapshot);
KSYM_DEFINE_CLEANUP(struct ksym_snapshot, ksym_snapshot_free);

/* The first piece of the running kernel. If addresses are hidden, it has only the identity. */
struct ksym_error *ksym_snapshot_take(struct ksym_snapshot **out);
/* Adds to that the per-CPU bases and the layout of memory, if /proc/kcore can be read. */
struct ksym_error *ksym_snapshot_add_bases(struct ksym_snapshot *first);
/*
 * The first piece of a guest: from its directory under the guest mount, else from the guest
 * kallsyms and modules. Fails, naming what is missing, if the sources hold no symbols for it.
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

/* Where the modules start in /proc/kallsyms, by a first piece; 0 if addresses are hidden. */
uint64_t ksym_snapshot_kallsyms_offset(const struct ksym_snapshot *first);
/*
 * Fills in a load from the running kernel, unless the module is gone. `lines` are the module's in
 * /proc/kallsyms, and may be empty.
 */
struct ksym_error *ksym_snapshot_read_module(struct ksym_snapshot *load,
					     const struct ksym_buf *lines);

/* Appends the piece's bytes, for an envelope of kind KSYM_PIECE_KERNEL. */
struct ksym_error *ksym_snapshot_pack(const struct ksym_snapshot *snapshot, struct ksym_buf *piece);

typedef struct ksym_error *ksym_snapshot_piece_fn(void *context, uint64_t time,
						  struct ksym_bytes piece);

/*
 * Gives `emit` packed pieces with all symbols of the files that this kernel uses, each with its
 * source and verdict. Fails with ENOENT if nothing has symbols.
 */
struct ksym_error *ksym_snapshot_kernel(struct ksym_kernel *kernel, ksym_snapshot_piece_fn *emit,
					void *context);

#endif
