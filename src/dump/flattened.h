/* SPDX-License-Identifier: MIT */
/*
 * makedumpfile's flattened format, which QEMU writes too: a header, and then the pieces of a dump
 * file, each with its offset. libkdumpfile reads it only from version 0.5.3 on.
 */
#ifndef KSYM_DUMP_FLATTENED_H
#define KSYM_DUMP_FLATTENED_H

#include "base/error.h"

bool ksym_dump_is_flattened(int fd);
/* Writes the dump file to `out`. */
struct ksym_error *ksym_dump_reassemble(int fd, int out);

#endif
