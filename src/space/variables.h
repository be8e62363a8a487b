/* SPDX-License-Identifier: MIT */
/*
 * The variables of an image. The table is built when a data address is first asked for, and is then
 * constant. Types are read later still, under its lock.
 */
#ifndef KSYM_SPACE_VARIABLES_H
#define KSYM_SPACE_VARIABLES_H

#include "base/hash.h"
#include "space/data.h"
#include "type/catalog.h"

struct ksym_variable {
	uint64_t start;
	uint64_t size; /* from the ELF file; 0 if unknown */
	const char *name, *section;
	uint64_t value; /* of its symbol in the ELF file */
	/* For one without a size: how far it may run. With 0, only its first byte is named. */
	uint64_t limit;
	uint8_t flags; /* enum ksym_symbol_flags */
	bool is_per_cpu;

	/* Set when the table is finished. */
	uint64_t extent; /* the bytes that it names; 0 for a marker, or the lesser of two aliases */
	bool ends_at_symbol;
	uint64_t reach; /* the highest end of it and of those before it */
};

KSYM_DEFINE_VEC(ksym_variable_list, struct ksym_variable);

struct ksym_data_range {
	uint64_t start, end;
	const char *section; /* NULL if unknown */
	bool is_freed;	     /* init data */
};

struct ksym_variables;

struct ksym_variables_ops {
	/* Runs under the image's lock. A missing file is no error. */
	struct ksym_error *(*load)(struct ksym_variables *table);
	/* Each of these two adds to `types`. They run once, without the image's lock. */
	struct ksym_error *(*open_dwarf)(struct ksym_variables *table);
	struct ksym_error *(*open_btf)(struct ksym_variables *table); /* may be NULL */
};

struct ksym_variables {
	struct ksym_image *image;
	const struct ksym_variables_ops *ops;

	/* Set by `load`. */
	struct ksym_variable_list statics, per_cpu;
	KSYM_VEC(struct ksym_data_range) ranges;
	const char *source;
	enum ksym_trust trust;
	enum ksym_reason reason; /* for an address in no variable, if that is not a gap */
	bool from_elf, big_endian;
	struct ksym_elf *own_elf; /* freed with the table */
	void *extra;		  /* from malloc(), for the owner of the image */

	pthread_mutex_t lock;
	struct ksym_index by_name;
	struct ksym_type_catalog types;
	uint64_t bias; /* unless `from_elf`: an address minus that in the DWARF, by `open_dwarf` */
	bool dwarf_opened, btf_opened;
	struct ksym_map members, pointees; /* by offset */
	struct ksym_strings strings;
};

struct ksym_error *ksym_image_variables(struct ksym_image *image,
					const struct ksym_variables_ops *ops,
					struct ksym_variables **out);
void ksym_variables_free(struct ksym_variables *table);

/* For `load`. */
struct ksym_error *ksym_variables_add(struct ksym_variables *table, struct ksym_variable variable);
/* Takes the name, size, value and binding from the symbol, unless it is no variable's. */
struct ksym_error *ksym_variables_add_elf(struct ksym_variables *table,
					  const struct ksym_elf_symbol *symbol,
					  struct ksym_variable variable);
struct ksym_error *ksym_variables_add_range(struct ksym_variables *table,
					    struct ksym_data_range range);

/* The variable that names the byte, or NULL. */
const struct ksym_variable *ksym_variable_at(const struct ksym_variable_list *list,
					     uint64_t offset);
const struct ksym_data_range *ksym_variables_range(const struct ksym_variables *table,
						   uint64_t offset);
/* Fills in all but the address and the CPU. `offset` counts from the variable's start. */
void ksym_variables_describe(const struct ksym_variables *table,
			     const struct ksym_variable *variable, uint64_t offset,
			     struct ksym_data_result *data);
/* Gives a static variable, or the reason for a gap. False if the offset is not in the image's data.
 */
bool ksym_variables_name(const struct ksym_variables *table, uint64_t offset,
			 struct ksym_data_result *data);

KSYM_DEFINE_VEC(ksym_variable_refs, const struct ksym_variable *);

/* Appends the variables whose names agree with `path` up to the first "." or "[" of each. */
struct ksym_error *ksym_variables_named(struct ksym_variables *table, const char *path,
					struct ksym_variable_refs *out);

/*
 * members.c: describes the part of a variable at a path such as ".se.vruntime", or with "" the
 * variable. Fails with EINVAL if it has no such part, or if its type is unknown.
 */
struct ksym_error *ksym_variables_follow(struct ksym_variables *table,
					 const struct ksym_variable *variable, const char *path,
					 struct ksym_data_result *data);

#endif
