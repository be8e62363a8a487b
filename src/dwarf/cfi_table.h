/* SPDX-License-Identifier: MIT */
/* The entries of .eh_frame and .debug_frame: FDEs, and the CIEs that they share. */
#ifndef KSYM_DWARF_CFI_TABLE_H
#define KSYM_DWARF_CFI_TABLE_H

#include "dwarf/cfi.h"

struct ksym_cie {
	uint64_t code_factor, data_factor, return_register;
	uint8_t address_encoding;
	bool has_sized_data, is_signal;
	struct ksym_cursor program;
};

struct ksym_fde {
	struct ksym_cie cie;
	uint64_t start, size;
	struct ksym_cursor program;
};

bool ksym_fde_find(const struct ksym_cfi *table, uint64_t address, struct ksym_fde *out);

/* Reads an address in one of the DW_EH_PE_* encodings. `in` lies within the table. */
uint64_t ksym_cfi_address(const struct ksym_cfi *table, struct ksym_cursor *in, uint8_t encoding);

#endif
