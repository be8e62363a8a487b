/* SPDX-License-Identifier: MIT */
/* Recognises the call instruction before a return address. */
#ifndef KSYM_SYMTAB_CALL_H
#define KSYM_SYMTAB_CALL_H

#include "base/util.h"

enum {
	KSYM_LONGEST_CALL = 8, /* with its delay slot */
};

/*
 * How many bytes before `end` a call starts that returns to `end`; 0 if none does, and -1 for an
 * unknown ELF machine. KSYM_LONGEST_CALL bytes before `end` are read.
 */
int ksym_call_before(uint16_t machine, bool big_endian, const uint8_t *end);

#endif
