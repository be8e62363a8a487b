/* SPDX-License-Identifier: MIT */
/* A recording's tracing data: the container that holds the `format` files of its tracepoints. */
#ifndef KSYM_PERFDATA_TRACING_H
#define KSYM_PERFDATA_TRACING_H

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

/* Pointers lead into the tracing data. */
struct ksym_tracing_format {
	const char *system;
	struct ksym_bytes name, text;
	uint64_t id; /* the `config` of its events */
};

struct ksym_tracing {
	bool big_endian;
	uint8_t long_size; /* of the kernel */
	uint32_t page_size;
	KSYM_VEC(struct ksym_tracing_format) formats;
	struct ksym_bytes printk_formats; /* the kernel's constant strings, by address */
};

/* Of damaged data it gives the formats before the damage. Fails only for lack of memory. */
struct ksym_error *ksym_tracing_parse(struct ksym_bytes data, struct ksym_tracing *out);
void ksym_tracing_free(struct ksym_tracing *tracing);

#endif
