/* SPDX-License-Identifier: MIT */
/* Records for what was there before the recording began, which the kernel never reports. */
#ifndef KSYM_CAPTURE_SCAN_H
#define KSYM_CAPTURE_SCAN_H

#include "base/notes.h"
#include "capture/system.h"
#include "perfdata/encode.h"

struct ksym_scan_options {
	const struct ksym_system *system;
	const struct ksym_perf_header *header;
	bool data_maps; /* not only those with code */
	bool build_ids;
	struct ksym_notes *notes;
};

/* Appends the threads, names and maps of these processes; for NULL, of all. */
struct ksym_error *ksym_scan_processes(const struct ksym_scan_options *options,
				       const struct ksym_numbers *pids, struct ksym_buf *out);

/* Appends a KSYMBOL record for each function of each BPF program, if this user may see them. */
struct ksym_error *ksym_scan_bpf(const struct ksym_perf_header *header, struct ksym_buf *out);

#endif
