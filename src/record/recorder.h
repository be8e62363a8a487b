/* SPDX-License-Identifier: MIT */
/*
 * Makes one recording. It prints nothing and handles no signal. This is the only public header of
 * record/.
 *
 * The thread in ksym_recorder_run() only drains the rings. Other threads write and compress
 * (writer_thread.c), follow modules (module_monitor.h), and process the user files that samples hit
 * (buildid_worker.h).
 */
#ifndef KSYM_RECORD_RECORDER_H
#define KSYM_RECORD_RECORDER_H

#include "event/sampling.h"
#include "find/symbol_opts.h"

enum ksym_recorder_event {
	KSYM_RECORDER_STARTED,	/* the events count, and the workload runs */
	KSYM_RECORDER_ENABLED,	/* after a delay, or by a command */
	KSYM_RECORDER_DISABLED, /* likewise */
	KSYM_RECORDER_DUMPED,	/* a file is finished under this name; from another thread */
};

/* Zero is the default for all but the first two fields. It must outlive the recorder. */
struct ksym_recorder_options {
	struct ksym_events *events; /* the recorder completes them; none means the default */
	/* The log, the build-id cache and, with `sampling.guest`, the guests' symbols. */
	const struct ksym_symbol_opts *symbol_opts;

	struct ksym_sampling sampling;
	struct ksym_target_spec target;
	char *const *workload; /* ends with NULL; or NULL */
	size_t ring_size;      /* bytes for each CPU or thread, a power of two */
	const char *threads;   /* as --threads takes it, or NULL */
	unsigned int realtime; /* a SCHED_FIFO priority */
	unsigned int flush_ms; /* the longest that a record waits in its ring */
	/* With `sampling.starts_disabled`: the rising times at which to start, stop, start... */
	KSYM_VEC(uint64_t) toggles_ms;
	const char *control; /* as --control takes it */

	const char *path; /* NULL: the pipe format, to `fd`, which stays open */
	int fd;
	int zstd_level;
	bool kcore;	  /* `path` is a directory, with a copy of the kernel's code */
	bool stamp_names; /* each finished file moves to PATH.TIMESTAMP */
	bool may_switch;  /* there may be several files; it implies `stamp_names` */
	uint64_t switch_size, switch_ms;
	struct ksym_events *switch_events; /* optional: each occurrence starts a new file */
	unsigned int max_files;
	uint64_t max_size; /* stop once this many bytes are written */

	bool no_build_ids, all_build_ids, no_cache;
	bool self_contained;
	bool no_bpf;
	bool no_initial_tasks, no_initial_maps,
		no_initial_cgroups;		      /* leave what exists undescribed */
	struct ksym_syscall_strings *syscall_strings; /* or NULL */

	int argc; /* the command line, for the header */
	const char *const *argv;

	void (*notify)(void *context, enum ksym_recorder_event event, const char *path);
	void *context;
};

struct ksym_recorder_totals {
	uint64_t wakeups, samples, throttles;
	uint64_t lost;		/* for lack of room in a ring */
	uint64_t dropped;	/* by the kernel, for reasons of its own */
	uint64_t bytes;		/* in all files */
	uint64_t plain, packed; /* what was compressed, before and after */
	size_t ring_size;
	bool has_started;   /* the output has been created */
	bool writer_lagged; /* the rings had to wait for the output */
	bool hit_max_size;
};

struct ksym_recorder;

/*
 * Opens the events and takes the snapshot. It touches no output, and forks the workload without
 * letting it run: with one, call this before starting threads or handling signals.
 */
struct ksym_error *ksym_recorder_new(const struct ksym_recorder_options *options,
				     struct ksym_recorder **out);
/* Sends the workload SIGTERM before it returns, also on failure. */
struct ksym_error *ksym_recorder_run(struct ksym_recorder *recorder);
/* After the run. */
struct ksym_recorder_totals ksym_recorder_totals(const struct ksym_recorder *recorder);
/* Waits for the workload. Gives its status as waitpid() does, or 0 if the recorder ended it. */
int ksym_recorder_wait(struct ksym_recorder *recorder);
void ksym_recorder_free(struct ksym_recorder *recorder);

/* These two are safe from any thread or signal handler, also before the run. */
void ksym_recorder_stop(struct ksym_recorder *recorder);
/* With `may_switch`, goes on in a new file. */
void ksym_recorder_switch(struct ksym_recorder *recorder);

#endif
