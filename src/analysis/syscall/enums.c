// SPDX-License-Identifier: MIT
#include "analysis/syscall/enums.h"

#include "btf/enum.h"
#include "kernel/data/data.h"

static struct ksym_error *open_btf(struct ksym_trace_enums *enums, struct ksym_replay *replay)
{
	struct ksym_kernel *kernel;

	if (enums->btf_opened)
		return NULL;
	enums->btf_opened = true;
	KSYM_TRY(ksym_replay_kernel(replay, -1, &kernel));
	return ksym_kernel_read_btf(kernel, &enums->btf);
}

/*
 * A module may have an enum of its own under a name that the core kernel also uses. The core
 * kernel's BTF has a typedef for each of its tracepoints, except those of system calls.
 */
static bool is_of_core_kernel(const struct btf *btf, const struct ksym_tracepoint *tracepoint)
{
	char name[256];

	snprintf(name, sizeof(name), "btf_trace_%s", ksym_tracepoint_name(tracepoint));
	return ksym_streq(ksym_tracepoint_system(tracepoint), "syscalls") ||
	       btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF) > 0;
}

struct ksym_error *ksym_trace_enums_add(struct ksym_trace_enums *enums, struct ksym_replay *replay,
					struct ksym_tracepoint *tracepoint)
{
	if (ksym_map_get(&enums->searched, (uintptr_t)tracepoint))
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&enums->searched, (uintptr_t)tracepoint, tracepoint));
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		const char *declaration = field->declaration;
		const struct btf_type *type;
		char name[128];

		if (ksym_starts_with(declaration, "const "))
			declaration += strlen("const ");
		if (!ksym_trace_is_number(field) || strchr(declaration, '*') ||
		    !ksym_starts_with(declaration, "enum ") ||
		    sscanf(declaration, "enum %127s", name) != 1)
			continue;
		KSYM_TRY(open_btf(enums, replay));
		if (!enums->btf || !is_of_core_kernel(enums->btf, tracepoint))
			return NULL;
		type = ksym_btf_enum_named(enums->btf, name);
		if (type && type->size <= field->size)
			KSYM_TRY_ALLOC(ksym_map_put(&enums->types, (uintptr_t)field, (void *)type));
	}
	return NULL;
}

bool ksym_trace_enums_has(const struct ksym_trace_enums *enums,
			  const struct ksym_trace_field *field)
{
	return ksym_map_get(&enums->types, (uintptr_t)field);
}

const char *ksym_trace_enumerator(const struct ksym_trace_enums *enums,
				  const struct ksym_trace_field *field, struct ksym_bytes raw)
{
	const struct btf_type *type = ksym_map_get(&enums->types, (uintptr_t)field);

	if (!type || !ksym_trace_bytes(field, raw).size)
		return NULL;
	return ksym_btf_enumerator(enums->btf, type, ksym_trace_number(field, raw));
}

void ksym_trace_enums_free(struct ksym_trace_enums *enums)
{
	btf__free(enums->btf);
	ksym_map_free(&enums->searched);
	ksym_map_free(&enums->types);
}
