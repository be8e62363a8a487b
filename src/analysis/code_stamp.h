/* SPDX-License-Identifier: MIT */
/* Tells cheaply whether the running kernel's modules or BPF programs may have changed. */
#ifndef KSYM_ANALYSIS_CODE_STAMP_H
#define KSYM_ANALYSIS_CODE_STAMP_H

#include <stdint.h>

/* A value that differs after any module, BPF program or BPF link was loaded or unloaded. */
uint64_t ksym_running_code_stamp(void);

#endif
