/* SPDX-License-Identifier: MIT */
/* The table of `kvm stat report` as perf prints it, and after it that of the guest's functions. */
#ifndef KSYM_OUTPUT_KVM_STAT_H
#define KSYM_OUTPUT_KVM_STAT_H

#include "analysis/kvm_stat.h"

struct ksym_error *ksym_kvm_stat_write(const struct ksym_analysis_run *run, bool raw_addresses,
				       struct ksym_buf *out);

#endif
