/* SPDX-License-Identifier: MIT */
/* How the C library gets memory. That concerns the whole process, so libksym leaves it alone. */
#ifndef KSYM_CLI_HEAP_H
#define KSYM_CLI_HEAP_H

#include <stdint.h>

/* For a large recording, spends a few megabytes to spare thousands of page faults. */
void heap_prepare(uint64_t recording_bytes, unsigned int jobs);

#endif
