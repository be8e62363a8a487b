/* SPDX-License-Identifier: MIT */
/* A C type from DWARF or from BTF, as far as a probe needs to know it. */
#ifndef KSYM_PROBE_TYPE_H
#define KSYM_PROBE_TYPE_H

#include "base/buf.h"
#include "btf/btf.h"
#include "probe/instance.h"

enum {
	KSYM_PROBE_MAX_MEMBERS_SEARCHED = 100000
};

enum ksym_probe_type_kind {
	KSYM_TYPE_NUMBER, /* or anything else that has no parts */
	KSYM_TYPE_POINTER,
	KSYM_TYPE_REFERENCE,
	KSYM_TYPE_STRUCTURE, /* or a union */
	KSYM_TYPE_ARRAY,
};

/* Without typedefs and qualifiers. */
struct ksym_probe_type {
	const struct ksym_probe_type_ops *ops;
	enum ksym_probe_type_kind kind;
	uint64_t size; /* 0 if unknown */
	bool is_signed, is_only_declared;
	union {
		struct {
			Dwarf_Die die;
			unsigned int dimensions; /* of an array, those that are indexed already */
		};
		struct {
			const struct btf *btf;
			uint32_t id;
		};
	};
};

struct ksym_probe_member {
	struct ksym_probe_type type;
	uint64_t offset;
	bool is_bit_field;
	/* A bit field's distance from `offset`, in the order of memory or else from the word's top.
	 */
	uint64_t bit_offset, bit_size, word_size;
	bool counts_from_top;
};

struct ksym_probe_type_ops {
	/* What a pointer points to, or an array's element. False for void, or if it is unknown. */
	bool (*inner)(struct ksym_probe_type *type, struct ksym_probe_type *out);
	/* Also searches anonymous members and base classes. `out` starts zeroed. */
	bool (*member)(struct ksym_probe_type *type, const char *name,
		       struct ksym_probe_member *out);
	void (*put_name)(struct ksym_probe_type *type, struct ksym_buf *out);
};

/* The type of a variable, a member or a function's result. False for void, or if it is unknown. */
bool ksym_probe_dwarf_type(Dwarf_Die *die, struct ksym_probe_type *out);
bool ksym_probe_btf_type(const struct btf *btf, uint32_t id, struct ksym_probe_type *out);

/* Each appends that type as it was declared, in perf's form, such as "struct file*". */
void ksym_probe_put_dwarf_type(Dwarf_Die *die, struct ksym_buf *out);
void ksym_probe_put_btf_type(const struct btf *btf, uint32_t id, struct ksym_buf *out);

#endif
