/* SPDX-License-Identifier: MIT */
/* Copies of the running kernel's files, in the places where perf looks for them. */
#ifndef KSYM_CAPTURE_KCORE_H
#define KSYM_CAPTURE_KCORE_H

#include "capture/system.h"
#include "locate/sources.h"
#include "perfdata/header.h"

/* Makes FOLDER/kcore_dir, with kallsyms, modules, and the parts of /proc/kcore that hold code. */
struct ksym_error *ksym_kcore_copy(const struct ksym_system *system, const char *folder);

/* Puts kallsyms into the build-id cache, under the header's id, unless one is there. */
void ksym_kallsyms_cache(const struct ksym_system *system, const struct ksym_perf_header *header,
			 const struct ksym_sources *sources);

#endif
