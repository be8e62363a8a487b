/* SPDX-License-Identifier: MIT */
/* The variables of an updated kernel and of its modules. Any thread may call these. */
#ifndef KSYM_KERNEL_DATA_DATA_H
#define KSYM_KERNEL_DATA_DATA_H

#include "kernel/kernel.h"
#include "space/data.h"

/* The variable at an address, without its member. Loads only the tables that may hold it. */
struct ksym_error *ksym_kernel_name_data(const struct ksym_kernel *kernel, uint64_t time,
					 uint64_t address, struct ksym_data_result *out);

/* As ksym_resolve_data_name(). */
struct ksym_error *ksym_kernel_find_data(const struct ksym_kernel *kernel, uint64_t time,
					 const char *owner, const char *path,
					 ksym_data_result_fn *visit, void *context);

struct btf;

/* The core kernel's BTF, for btf__free(). `*out` is NULL if none is known to be of this kernel. */
struct ksym_error *ksym_kernel_read_btf(const struct ksym_kernel *kernel, struct btf **out);

/* Whether the address is below the kernel's. False on s390 and SPARC, where the two overlap. */
bool ksym_kernel_is_user_address(const struct ksym_kernel *kernel, uint64_t address);

#endif
