/* SPDX-License-Identifier: MIT */
/* The functions in the pclntab of a Go program, which stripping leaves. From Go 1.18 on. */
#ifndef KSYM_ELF_GO_FUNCTIONS_H
#define KSYM_ELF_GO_FUNCTIONS_H

#include "elf/file.h"

typedef struct ksym_error *ksym_go_function_fn(void *context, const char *name, uint64_t address,
					       uint64_t size);

/* Visits none if the file has no such table, and stops where that is damaged. */
struct ksym_error *ksym_go_each_function(const struct ksym_elf *elf, ksym_go_function_fn *visit,
					 void *context);

#endif
