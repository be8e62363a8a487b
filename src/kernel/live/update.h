/* SPDX-License-Identifier: MIT */
/* Changes the lists of a running kernel's source. ksym_kernel_update() then lays them out anew. */
#ifndef KSYM_KERNEL_LIVE_UPDATE_H
#define KSYM_KERNEL_LIVE_UPDATE_H

#include "kernel/kernel.h"
#include "kernel/source/source.h"

/* The source with the symbols of /proc/kallsyms, unless the kernel is recorded, or has others. */
struct ksym_source *ksym_live_source(const struct ksym_kernel *kernel);

/* The rest need that source. */

/* Reads the symbols of all modules again and, if asked, those of generated code. */
struct ksym_error *ksym_live_read_lists(struct ksym_kernel *kernel, bool of_generated);
/* `index` is among the source's modules. Those after it move down. */
struct ksym_error *ksym_live_drop_module(struct ksym_kernel *kernel, size_t index);
void ksym_live_drop_generated(struct ksym_kernel *kernel);
/* Takes KSYMBOL records in time order. One that the lists already reflect does no harm. */
struct ksym_error *ksym_live_apply_records(struct ksym_kernel *kernel,
					   const struct ksym_kernel_code *records, size_t count);

#endif
