/* SPDX-License-Identifier: MIT */
/* Names the values of a tracepoint's enum fields, from the traced kernel's BTF. */
#ifndef KSYM_ANALYSIS_SYSCALL_ENUMS_H
#define KSYM_ANALYSIS_SYSCALL_ENUMS_H

#include "base/hash.h"
#include "replay/replay.h"

struct btf;

/* All zeros is empty. It serves one thread. */
struct ksym_trace_enums {
	struct btf *btf; /* NULL if none is known to be the traced kernel's */
	bool btf_opened;
	struct ksym_map searched; /* tracepoints, by address */
	struct ksym_map types;	  /* by the address of a field */
};

/* Looks up the types of a tracepoint's fields, once. The first enum among them opens the BTF. */
struct ksym_error *ksym_trace_enums_add(struct ksym_trace_enums *enums, struct ksym_replay *replay,
					struct ksym_tracepoint *tracepoint);
/* Whether the field is an enum whose enumerators are known. */
bool ksym_trace_enums_has(const struct ksym_trace_enums *enums,
			  const struct ksym_trace_field *field);
/* The name of the field's value, or NULL. */
const char *ksym_trace_enumerator(const struct ksym_trace_enums *enums,
				  const struct ksym_trace_field *field, struct ksym_bytes raw);
void ksym_trace_enums_free(struct ksym_trace_enums *enums);

#endif
