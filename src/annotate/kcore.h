/* SPDX-License-Identifier: MIT */
/* Kernel memory from /proc/kcore or a copy, which claims terabytes and so is read in pieces. */
#ifndef KSYM_ANNOTATE_KCORE_H
#define KSYM_ANNOTATE_KCORE_H

#include "base/error.h"

struct ksym_error *ksym_kcore_read(const char *path, uint64_t address, void *bytes, size_t size,
				   bool *big_endian);

#endif
