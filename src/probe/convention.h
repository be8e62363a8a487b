/* SPDX-License-Identifier: MIT */
/* Registers and calling conventions. BTF has no locations, so these tell where arguments are. */
#ifndef KSYM_PROBE_CONVENTION_H
#define KSYM_PROBE_CONVENTION_H

#include "symtab/arch.h"
#include "type/type.h"

/* A value in the kernel's syntax for fetching. All zeros is empty. */
struct ksym_probe_value {
	enum {
		KSYM_VALUE_DIRECT, /* it is `base` plus `offset` */
		KSYM_VALUE_MEMORY, /* that sum is its address */
		KSYM_VALUE_SYMBOL, /* it lies `offset` bytes behind `base`, which starts with "@" */
	} kind;
	struct ksym_buf base;
	int64_t offset;
};

/* Whether a function must preserve the register of that DWARF number, so that no argument is in it.
 */
bool ksym_probe_is_callee_saved(uint16_t machine, uint64_t number);

/* Each call below fails with ENODATA, and a message that follows the value's name. */

/* Appends the kernel's name, such as "%di", for the register of that DWARF number. */
struct ksym_error *ksym_probe_put_register(uint16_t machine, uint64_t number, struct ksym_buf *out);

/* Where a parameter of a FUNC_PROTO is, at the function's first instruction. */
struct ksym_error *ksym_probe_locate_parameter(const struct ksym_arch *arch, const struct btf *btf,
					       const struct btf_type *prototype, uint32_t index,
					       struct ksym_probe_value *out);
/* Where a function's result is, once it has returned. */
struct ksym_error *ksym_probe_locate_result(const struct ksym_arch *arch,
					    const struct ksym_type *type,
					    struct ksym_probe_value *out);

#endif
