/* SPDX-License-Identifier: MIT */
/* `kwork`: how long interrupts, softirqs and work items ran, and how long they waited to. */
#ifndef KSYM_ANALYSIS_KWORK_H
#define KSYM_ANALYSIS_KWORK_H

#include "analysis/row_cache.h"

enum ksym_kwork_class {
	KSYM_KWORK_IRQ,
	KSYM_KWORK_SOFTIRQ,
	KSYM_KWORK_WORKQUEUE,
	KSYM_KWORK_SCHED,
	KSYM_KWORK_CLASSES,
};

/* Its name for -k, and its events as for -e. */
extern const char *const ksym_kwork_classes[KSYM_KWORK_CLASSES][2];

/* A run counts one of them. */
enum ksym_kwork_table {
	KSYM_KWORK_RUNTIME,
	KSYM_KWORK_DELAY,
	KSYM_KWORK_THREADS,
};

/* One run of a handler. */
struct ksym_kwork_run {
	const char *name;
	uint64_t raised; /* 0 if that is not known */
	uint64_t start, end;
	int32_t cpu;
};

/* The state of a run. The caller sets the members above `cpus`, and zeroes the rest. */
struct ksym_kwork {
	enum ksym_kwork_table table;
	unsigned int classes; /* a bit for each that is wanted */
	const char *name;     /* the only one that is wanted, or NULL */
	bool with_summary;
	/* Optional: appends a line for each run, in place of counting it. */
	void (*put_line)(const struct ksym_kwork *kwork, const struct ksym_kwork_run *run,
			 struct ksym_buf *out);

	struct ksym_map cpus, activations;
	struct ksym_strings names;
	struct ksym_row_cache cache;
	const struct ksym_stack *no_stack; /* for the rows of threads */
	struct ksym_interval window;	   /* from the first sample to the last */
	uint64_t lines;
	/* On the wanted CPUs, for the table of threads. */
	uint64_t idle_time, irq_time, softirq_time, thread_time, cpu_count;
};

extern const struct ksym_analysis ksym_kwork_analysis;

void ksym_kwork_free(struct ksym_kwork *kwork);

#endif
