/* SPDX-License-Identifier: MIT */
/* `kvm stat`: the time that the host takes to handle a guest's exits, by their cause. */
#ifndef KSYM_ANALYSIS_KVM_STAT_H
#define KSYM_ANALYSIS_KVM_STAT_H

#include "analysis/analysis.h"
#include "analysis/durations.h"

enum ksym_kvm_event {
	KSYM_KVM_VMEXIT,
	KSYM_KVM_MMIO,
	KSYM_KVM_IOPORT,
	KSYM_KVM_MSR,
};

/* Each second table also tells the guest's functions apart. */
enum ksym_kvm_table {
	KSYM_KVM_EXITS,
	KSYM_KVM_EXIT_FUNCTIONS,
	KSYM_KVM_ACCESSES,
	KSYM_KVM_ACCESS_FUNCTIONS,
};

/* The state of a run. The caller sets the members above `exit_event`, and zeroes the rest. */
struct ksym_kvm_stat {
	enum ksym_kvm_event event;
	int64_t vcpu;	      /* -1: all */
	const char *pids;     /* for the heading */
	bool shows_functions; /* even if none has a name */

	const struct ksym_perf_event *exit_event;
	/* Of kvm_exit and kvm_entry, whose fields depend on the architecture. Each may be NULL. */
	const struct ksym_trace_field *code, *detail, *address, *vcpu_id, *kernel_tid;
	const struct ksym_trace_field *entry_address;
	bool is_arm64, has_names;
	bool marks_nested;			      /* the recording has kvm_nested_vmexit */
	struct ksym_nameless_image nested, ambiguous; /* a nested guest's code, and what may be */
	struct ksym_map nameless_stacks; /* by the tally's entry, for those that are UNMARKED */
	struct ksym_map nesting_guests;	 /* by the VMM's pid */
	struct ksym_map reasons;	 /* from a code to its name */
	uint64_t named_causes[128];	 /* some of its keys, with the top bit set */
	struct ksym_tally tally;
};

extern const struct ksym_analysis ksym_kvm_stat_analysis;

void ksym_kvm_stat_free(struct ksym_kvm_stat *kvm);

#endif
