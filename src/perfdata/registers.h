/* SPDX-License-Identifier: MIT */
/* The names of the registers that a sample can hold, by their bits in the attribute's masks. */
#ifndef KSYM_PERFDATA_REGISTERS_H
#define KSYM_PERFDATA_REGISTERS_H

#include "base/buf.h"
#include "base/error.h"

/* Appends the name as perf spells it, or "unknown", in at least five columns. */
void ksym_put_register_name(struct ksym_buf *out, uint16_t elf_machine, unsigned int bit);

/*
 * Takes names in any case, with commas between them. NULL means all that the kernel gives for any
 * event. "?" fails, with those names as the message.
 */
struct ksym_error *ksym_registers_parse(uint16_t elf_machine, const char *list, uint64_t *mask);

#endif
