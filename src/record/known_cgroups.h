/* SPDX-License-Identifier: MIT */
/* For --all-cgroups: the CGROUP records that the kernel does not write itself. */
#ifndef KSYM_RECORD_KNOWN_CGROUPS_H
#define KSYM_RECORD_KNOWN_CGROUPS_H

#include "base/buf.h"
#include "event/system.h"
#include "perfdata/header.h"

/* All zeros is empty. */
struct ksym_known_cgroups {
	struct ksym_map known; /* a set of the ids that have a record, or were looked for in vain */
};

/* Appends a record for each mounted cgroup that is not known. */
struct ksym_error *ksym_known_cgroups_scan(struct ksym_known_cgroups *cgroups,
					   const struct ksym_system *system,
					   const struct ksym_perf_header *header,
					   struct ksym_buf *out);
/* Takes the kernel's records, and scans if a sample is of a cgroup that is not known. */
struct ksym_error *ksym_known_cgroups_follow(struct ksym_known_cgroups *cgroups,
					     const struct ksym_system *system,
					     const struct ksym_perf_header *header,
					     const struct ksym_buf *records, struct ksym_buf *out);
void ksym_known_cgroups_free(struct ksym_known_cgroups *cgroups);

#endif
