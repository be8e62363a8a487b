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
	uint64_t time;	/* of the records; 0 at the start of a file */
	bool data_maps; /* not only those with code */
	bool no_maps, build_ids;
	struct ksym_log *log;
};

/*
 * Appends the threads, names and maps of these processes; for NULL, of all. With a time, it is a
 * rescan after missed records: all are described, and those of `pids` that have exited lose their
 * names and maps.
 */
struct ksym_error *ksym_synthesize_processes(const struct ksym_synthesize_options *options,
					     const struct ksym_numbers *pids, struct ksym_buf *out);

/* Appends the symbols, code and lines of each BPF program, if this user may see them. */
struct ksym_error *ksym_synthesize_bpf(const struct ksym_perf_header *header, struct ksym_buf *out);
/* Appends the BPF_EVENT record of a load, and the program's code and lines if it is still there. */
struct ksym_error *ksym_synthesize_bpf_load(const struct ksym_perf_header *header,
					    const struct ksym_perf_sideband *load,
					    struct ksym_buf *out);

#endif
