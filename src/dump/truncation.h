/* SPDX-License-Identifier: MIT */
/* The physical memory that an ELF dump lacks because it is cut short. libkdumpfile reads zeros
 * there. */
#ifndef KSYM_DUMP_TRUNCATION_H
#define KSYM_DUMP_TRUNCATION_H

#include "base/error.h"
#include "base/vec.h"

struct ksym_lost_range {
	uint64_t start, end;
};

/* By address; none overlap. */
KSYM_DEFINE_VEC(ksym_lost_ranges, struct ksym_lost_range);

/* Gives none for a file that is whole, or is not ELF. */
struct ksym_error *ksym_lost_ranges_read(int fd, struct ksym_lost_ranges *out);
/* Whether any of these bytes is lost. */
bool ksym_is_lost(const struct ksym_lost_ranges *lost, uint64_t address, uint64_t size);

#endif
