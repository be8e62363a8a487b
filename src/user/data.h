/* SPDX-License-Identifier: MIT */
/* The variables of a process's programs and libraries. */
#ifndef KSYM_USER_DATA_H
#define KSYM_USER_DATA_H

#include "space/data.h"
#include "space/space.h"

/*
 * The variable at an address, without its member. A file's code tells where it was loaded, so the
 * layout need not have the maps of data. Any thread may call it.
 */
struct ksym_error *ksym_process_name_data(const struct ksym_layout *layout, uint64_t address,
					  struct ksym_data_result *out);
/* The kind of memory in a mapping with that path. */
enum ksym_memory ksym_memory_of_path(const char *path);

#endif
