/* SPDX-License-Identifier: MIT */
/* The bytes of a snapshot's pieces, which docs/snapshot-format.md describes. */
#ifndef KSYM_KERNEL_SNAPSHOT_FORMAT_H
#define KSYM_KERNEL_SNAPSHOT_FORMAT_H

#include "kernel/snapshot/snapshot.h"
#include "kernel/source/source.h"

/* A kernel with every option on and all its modules loaded needs a fifth of this. */
#define KSYM_MAX_SNAPSHOT_SIZE ((size_t)256 << 20)

struct ksym_snapshot {
	enum ksym_snapshot_kind kind;
	struct ksym_source *source; /* of a first piece; it always has a core */

	uint64_t time;
	struct ksym_module_name module;
	struct ksym_symlist *symlist; /* of a load; NULL if the module could not be read */
};

/*
 * If only the contents are damaged, it fails and still sets `*out`, without a source or symbols:
 * the header has its own checksum, and tells which module was loaded when.
 */
struct ksym_error *ksym_snapshot_unpack(struct ksym_bytes bytes, struct ksym_snapshot **out);

#endif
