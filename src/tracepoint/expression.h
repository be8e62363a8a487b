/* SPDX-License-Identifier: MIT */
/*
 * The arguments of a `print fmt`, which are C expressions over a sample's fields. parser.c makes a
 * tree of each, and evaluate.c and text.c compute its value for a sample.
 */
#ifndef KSYM_TRACEPOINT_EXPRESSION_H
#define KSYM_TRACEPOINT_EXPRESSION_H

#include "base/hash.h"
#include "tracepoint/syntax.h"

enum ksym_trace_op {
	KSYM_OP_CONSTANT,
	KSYM_OP_UNKNOWN, /* a kernel variable or enumerator, whose value no recording holds */
	KSYM_OP_FIELD,
	KSYM_OP_ARRAY,	      /* the bytes of a field */
	KSYM_OP_ARRAY_LENGTH, /* their number */
	KSYM_OP_STRING,
	KSYM_OP_CAST,
	KSYM_OP_SWAP_BYTES,
	KSYM_OP_INDEX,
	KSYM_OP_CONDITIONAL,

	KSYM_OP_LOGICAL_OR,
	KSYM_OP_LOGICAL_AND,
	KSYM_OP_EQUAL,
	KSYM_OP_NOT_EQUAL,
	KSYM_OP_LESS,
	KSYM_OP_LESS_EQUAL,
	KSYM_OP_GREATER,
	KSYM_OP_GREATER_EQUAL,

	KSYM_OP_OR,
	KSYM_OP_XOR,
	KSYM_OP_AND,
	KSYM_OP_SHIFT_LEFT,
	KSYM_OP_SHIFT_RIGHT,
	KSYM_OP_ADD,
	KSYM_OP_SUBTRACT,
	KSYM_OP_MULTIPLY,
	KSYM_OP_DIVIDE,
	KSYM_OP_REMAINDER,

	/* The kernel's helpers that give text. */
	KSYM_OP_PRINT_FLAGS,
	KSYM_OP_PRINT_SYMBOLIC,
	KSYM_OP_PRINT_HEX,
	KSYM_OP_PRINT_HEX_STR,
	KSYM_OP_PRINT_ARRAY,
	KSYM_OP_PRINT_BITMASK,
	KSYM_OP_PRINT_CPUMASK,
};

/* An integer type, or a pointer to one. */
struct ksym_trace_type {
	uint8_t size; /* of the integer; 0 for a structure or an unknown typedef */
	bool is_signed, is_pointer;
};

/* One { value, "name" } of __print_flags() or __print_symbolic(). */
struct ksym_trace_symbol {
	uint64_t value;
	struct ksym_bytes name;
	const struct ksym_trace_symbol *next;
};

struct ksym_trace_expr {
	enum ksym_trace_op op;
	struct ksym_trace_type type; /* for a comparison, the type that it compares in */
	bool has_unknown;	     /* it or an operand is KSYM_OP_UNKNOWN */
	uint16_t height;
	const struct ksym_trace_expr *operands[3];
	union {
		uint64_t value;
		const struct ksym_trace_field *field;
		struct ksym_bytes string;
		const struct ksym_trace_symbol *symbols;
	};
};

/* What all formats of a recording share. */
struct ksym_trace_kernel {
	uint8_t long_size;
	bool swap;
	struct ksym_map strings; /* printk_formats: from addresses to strings */
};

struct ksym_trace_parser {
	const char *at, *end;
	const struct ksym_trace_kernel *kernel;
	const struct ksym_trace_fields *fields;
	struct ksym_arena *arena;
	unsigned int depth;
	bool out_of_memory;
};

/* Parses up to the next comma. NULL if the text is no expression that ksym supports. */
const struct ksym_trace_expr *ksym_trace_parse_expr(struct ksym_trace_parser *in);
/* The text of a string literal without its quotes, with escapes replaced. */
bool ksym_trace_unescape(struct ksym_trace_parser *in, const char *start, const char *end,
			 struct ksym_bytes *out);

/* type.c: parses a type such as "const u32 *" at `*at`, and returns whether it surely is one. */
bool ksym_trace_parse_type(const char **at, const char *end, uint8_t long_size,
			   struct ksym_trace_type *out);
struct ksym_trace_type ksym_trace_field_type(const struct ksym_trace_field *field,
					     uint8_t long_size);
/* C's usual arithmetic conversions. */
struct ksym_trace_type ksym_trace_common_type(struct ksym_trace_type a, struct ksym_trace_type b,
					      uint8_t long_size);

/* `value` as an integer of `size` bytes, extended to 64 bits. */
static inline uint64_t ksym_trace_truncate(uint64_t value, unsigned int size, bool is_signed)
{
	unsigned int unused = 64 - 8 * size;

	value <<= unused;
	return is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

/* The state of printing one sample. */
struct ksym_trace_eval {
	const struct ksym_trace_kernel *kernel;
	struct ksym_bytes raw;
	bool is_unknown; /* the value needs a KSYM_OP_UNKNOWN */
	bool is_invalid; /* a division by zero, or a read outside an array */
};

uint64_t ksym_trace_eval_number(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr);
/* Follows casts and conditionals to the expression that gives a string or an array. */
const struct ksym_trace_expr *ksym_trace_eval_branch(struct ksym_trace_eval *eval,
						     const struct ksym_trace_expr *expr);
/* The memory that a pointer expression points to, up to the end of its array. */
struct ksym_bytes ksym_trace_eval_bytes(struct ksym_trace_eval *eval,
					const struct ksym_trace_expr *expr);
/* The integer of `size` bytes at `index` of an array. */
uint64_t ksym_trace_eval_element(struct ksym_trace_eval *eval, struct ksym_bytes array,
				 uint64_t index, uint64_t size);

/* text.c: appends what %s prints. */
void ksym_trace_put_string(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			   struct ksym_buf *out);
/* Appends the first `count` bytes in hexadecimal, with `separator` between them unless it is 0. */
void ksym_trace_put_hex(struct ksym_trace_eval *eval, struct ksym_bytes bytes, uint64_t count,
			char separator, struct ksym_buf *out);
/* Appends the first `bits` of an array of longs, as "00000000,0000002f" or as "0-3,5". */
void ksym_trace_put_bitmap(struct ksym_trace_eval *eval, struct ksym_bytes bytes, uint64_t bits,
			   bool as_list, struct ksym_buf *out);

/*
 * pointer.c: appends what %p prints with the letters `extension`, such as "I4". Returns false for
 * an extension that does not read the memory at the pointer.
 */
bool ksym_trace_put_pointee(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			    const char *extension, uint64_t width, struct ksym_buf *out);

#endif
