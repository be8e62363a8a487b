/* SPDX-License-Identifier: MIT */
/* Finds the type of a static variable in one file's DWARF or BTF. It serves one thread at a time.
 */
#ifndef KSYM_TYPE_CATALOG_H
#define KSYM_TYPE_CATALOG_H

#include "type/type.h"

struct ksym_located_die {
	uint64_t address;
	Dwarf_Die die;
};

/* All zeros is empty. */
struct ksym_type_catalog {
	struct ksym_dwarf *dwarf;
	struct ksym_libdw libdw;
	KSYM_VEC(struct ksym_located_die) variables; /* by address */
	unsigned int
		scans; /* the first takes the variables outside functions, the second the rest */

	struct btf *btf, *base_btf;
	KSYM_VEC(const struct btf_type *) btf_variables;
	uint32_t btf_types_seen;
};

/* Leaves the catalog as it is if the file has no usable DWARF. The file outlives the catalog. */
struct ksym_error *ksym_type_catalog_add_dwarf(struct ksym_type_catalog *catalog,
					       const struct ksym_elf *elf);
void ksym_type_catalog_free(struct ksym_type_catalog *catalog);

/* A variable's symbol. */
struct ksym_type_query {
	const char *name;
	uint64_t size;	     /* 0 if unknown */
	const char *section; /* needed in a relocatable file */
	uint64_t value;	     /* as in the file */
};

/*
 * Each leaves `out->ops` NULL if the variable is not described. `*name` becomes its name in the
 * source, if that is known. The first runs inside ksym_libdw_guard().
 */
struct ksym_error *ksym_type_catalog_dwarf(struct ksym_type_catalog *catalog,
					   const struct ksym_type_query *query,
					   struct ksym_type *out, const char **name);
/* BTF is searched by name, so the caller must know that no other symbol has it. */
struct ksym_error *ksym_type_catalog_btf(struct ksym_type_catalog *catalog,
					 const struct ksym_type_query *query,
					 struct ksym_type *out);

#endif
