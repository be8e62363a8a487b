/* SPDX-License-Identifier: MIT */
/* Synthesized records for the tasks, maps and BPF programs that exist before the recording. */
#ifndef KSYM_RECORD_SYNTHESIZE_H
#define KSYM_RECORD_SYNTHESIZE_H

#include "base/log.h"
#include "event/system.h"
#include "perfdata/encode.h"

struct ksym_synthesize_options {
	const struct ksym_system *system;
	const struct ksym_perf_header *header;
	bool data_maps; /* not only those with code */
	bool build_ids;
	struct ksym_log *log;
};

/* Appends the threads, names and maps of these processes; for NULL, of all. */
struct ksym_error *ksym_synthesize_processes(const struct ksym_synthesize_options *options,
					     const struct ksym_numbers *pids, struct ksym_buf *out);

/* Appends a KSYMBOL record for each function of each BPF program, if this user may see them. */
struct ksym_error *ksym_synthesize_bpf(const struct ksym_perf_header *header, struct ksym_buf *out);

#endif
