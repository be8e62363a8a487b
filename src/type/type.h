/* SPDX-License-Identifier: MIT */
/* A C type from DWARF or from BTF. */
#ifndef KSYM_TYPE_TYPE_H
#define KSYM_TYPE_TYPE_H

#include "base/buf.h"
#include "btf/btf.h"
#include "dwarf/die.h"

enum {
	KSYM_MAX_MEMBERS_SEARCHED = 100000,
	KSYM_MAX_TYPE_DEPTH = 128,
};

enum ksym_type_kind {
	KSYM_TYPE_NUMBER, /* or anything else that has no parts */
	KSYM_TYPE_POINTER,
	KSYM_TYPE_REFERENCE,
	KSYM_TYPE_STRUCTURE, /* or a union */
	KSYM_TYPE_ARRAY,
};

/* Without typedefs and qualifiers. */
struct ksym_type {
	const struct ksym_type_ops *ops;
	enum ksym_type_kind kind;
	uint64_t size; /* 0 if unknown */
	bool is_signed, is_union, is_only_declared;
	union {
		struct {
			Dwarf_Die die;
			Dwarf_Die user;		 /* the DIE that was declared with this type */
			unsigned int dimensions; /* of an array, those that are indexed already */
		};
		struct {
			const struct btf *btf;
			uint32_t id, declared_id;
		};
	};
};

struct ksym_member {
	struct ksym_type type;
	uint64_t offset;
	bool is_bit_field;
	/* A bit field's distance from `offset`, in the order of memory or else from the word's top.
	 */
	uint64_t bit_offset, bit_size, word_size;
	bool counts_from_top;
};

/* `name` is NULL for an anonymous member or a base class. Returns false to stop. */
typedef bool ksym_member_fn(void *context, const char *name, const struct ksym_member *member);

struct ksym_type_ops {
	/* What a pointer points to, or an array's element. False for void, or if it is unknown. */
	bool (*inner)(struct ksym_type *type, struct ksym_type *out);
	/* Also searches anonymous members and base classes. `out` starts zeroed. */
	bool (*member)(struct ksym_type *type, const char *name, struct ksym_member *out);
	void (*put_name)(struct ksym_type *type, struct ksym_buf *out);
	/* The name with the typedef that it was declared with, if any. */
	void (*put_declared)(struct ksym_type *type, struct ksym_buf *out);
	void (*each_member)(struct ksym_type *type, ksym_member_fn *visit, void *context);
};

/* The type of a variable, a member or a function's result. False for void, or if it is unknown. */
bool ksym_type_from_dwarf(Dwarf_Die *die, struct ksym_type *out);
bool ksym_type_from_btf(const struct btf *btf, uint32_t id, struct ksym_type *out);

/* Each appends that type as it was declared, in perf's form, such as "struct file*". */
void ksym_put_dwarf_type(Dwarf_Die *die, struct ksym_buf *out);
void ksym_put_btf_type(const struct btf *btf, uint32_t id, struct ksym_buf *out);

#endif
