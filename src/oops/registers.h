/* SPDX-License-Identifier: MIT */
/* Finds the values in a log that may be data addresses: registers, and the address of a fault. */
#ifndef KSYM_OOPS_REGISTERS_H
#define KSYM_OOPS_REGISTERS_H

#include "oops/oops.h"

struct ksym_oops_value {
	const char *end;
	uint64_t address;
	bool is_accessed; /* the address of a fault, rather than a pointer to a whole object */
};

/* The state between lines. All zeros is the start. */
struct ksym_oops_registers {
	const char *const *labels; /* NULL if the architecture is unknown */
	struct ksym_text_line line, rest;
	bool after_label;
	unsigned int rows_left; /* of s390's dump, where only the first row has a label */
};

void ksym_oops_start_registers(struct ksym_oops_registers *reader, const struct ksym_arch *arch,
			       const struct ksym_text_line *line);
bool ksym_oops_next_value(struct ksym_oops_registers *reader, struct ksym_oops_value *value);

#endif
