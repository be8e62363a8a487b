/* SPDX-License-Identifier: MIT */
/*
 * Call frame information: where a caller's registers are, at each instruction. libdw reads it too,
 * but allocates room up to whatever register number a file names.
 */
#ifndef KSYM_DWARF_CFI_H
#define KSYM_DWARF_CFI_H

#include "dwarf/dwarf.h"

enum {
	/* Unwinding needs no register with a higher number, so rules for those are skipped. */
	KSYM_CFI_REGISTERS = 33
};

/* The CFA, or canonical frame address, is the stack pointer before the call. */
enum ksym_cfi_how {
	KSYM_CFI_UNSAID,
	KSYM_CFI_UNDEFINED,
	KSYM_CFI_SAME,
	KSYM_CFI_AT_OFFSET, /* from the CFA */
	KSYM_CFI_IS_OFFSET,
	KSYM_CFI_IN_REGISTER,
	KSYM_CFI_AT_EXPRESSION, /* which starts with the CFA on its stack */
	KSYM_CFI_IS_EXPRESSION,
};

struct ksym_cfi_rule {
	enum ksym_cfi_how how;
	union {
		uint64_t number; /* an offset or a register */
		struct ksym_bytes expression;
	};
};

struct ksym_cfi_row {
	/* Without an expression, the CFA is the register plus the offset. */
	uint64_t cfa_register, cfa_offset;
	struct ksym_bytes cfa_expression;
	struct ksym_cfi_rule registers[KSYM_CFI_REGISTERS];
	uint64_t return_register;
	enum ksym_cfi_how return_how; /* of that register, whatever its number */
	bool is_signal;
};

struct ksym_cfi_function {
	uint64_t start;
	size_t entry; /* its offset in the table */
};

/* One table, immutable once open. All zeros is empty. The file must outlive it. */
struct ksym_cfi {
	struct ksym_bytes bytes;
	uint64_t address;
	bool is_eh_frame, is_64, swap;
	KSYM_VEC(struct ksym_cfi_function) functions;
};

/* These fail only for lack of memory: a table that is absent or damaged has fewer rows. */
struct ksym_error *ksym_cfi_open_eh_frame(const struct ksym_elf *elf, struct ksym_cfi *out);
struct ksym_error *ksym_cfi_open_debug_frame(const struct ksym_dwarf *dwarf, struct ksym_cfi *out);
void ksym_cfi_close(struct ksym_cfi *table);

/* False if the table has no valid row for that address. */
bool ksym_cfi_row_at(const struct ksym_cfi *table, uint64_t address, struct ksym_cfi_row *out);

#endif
