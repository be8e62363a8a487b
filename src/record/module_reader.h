/* SPDX-License-Identifier: MIT */
/* Reads a module's symbols from /proc/kallsyms right after its load. For one thread at a time. */
#ifndef KSYM_RECORD_MODULE_READER_H
#define KSYM_RECORD_MODULE_READER_H

#include "kernel/snapshot/snapshot.h"

struct ksym_module_reader;

/* `first` is from ksym_snapshot_take(), and may be freed afterwards. */
struct ksym_error *ksym_module_reader_new(const struct ksym_snapshot *first,
					  struct ksym_module_reader **out);
void ksym_module_reader_free(struct ksym_module_reader *reader);

/*
 * Skips a little of the core kernel's lines, which take long to read, so that the next load can be
 * read while its init code still runs. Call it when idle, for as long as it returns true.
 */
bool ksym_module_reader_prepare(struct ksym_module_reader *reader);
/* Fills in the piece for a load of `module`. The piece stays empty if the module is gone. */
struct ksym_error *ksym_module_reader_read(struct ksym_module_reader *reader, const char *module,
					   struct ksym_snapshot *load);

#endif
