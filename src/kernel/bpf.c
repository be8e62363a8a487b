// SPDX-License-Identifier: MIT
/* The stored code and line tables of BPF programs, and the KSYMBOL records that they belong to. */
#include "kernel/internal.h"

struct ksym_error *ksym_kernel_add_bpf_program(struct ksym_kernel *kernel,
					       const struct ksym_bpf_function *function)
{
	struct ksym_map *programs = &kernel->generated.programs;

	if (function && !ksym_map_get(programs, function->program_id))
		KSYM_TRY_ALLOC(ksym_map_put(programs, function->program_id, (void *)function));
	return NULL;
}

struct ksym_error *ksym_kernel_add_bpf_piece(struct ksym_kernel *kernel, struct ksym_bytes piece)
{
	const struct ksym_bpf_function *first;
	struct ksym_error *err = ksym_bpf_program_unpack(piece, &kernel->arena, &first);

	if (!err)
		return ksym_kernel_add_bpf_program(kernel, first);
	if (ksym_error_code(err) != ENOMEM)
		ksym_warn(kernel->symbol_opts->log,
			  "the recorded code and source lines of a BPF program are not used: %s",
			  ksym_error_message(err));
	return ksym_error_only_nomem(err);
}

/*
 * If two CPUs load programs at once, a record may get the other's id. That program has no function
 * at the record's address, so the record gets no lines rather than wrong ones.
 */
void ksym_kernel_add_bpf_load(struct ksym_kernel *kernel, uint32_t id)
{
	struct ksym_ksymbol_state *state = &kernel->generated;

	for (size_t i = state->pending.len; id && i-- > state->applied;) {
		struct ksym_kernel_code *code = &state->pending.at[i].code;

		if (code->program_id || code->removed)
			break;
		code->program_id = id;
	}
}

const struct ksym_bpf_function *ksym_bpf_stored_function(const struct ksym_kernel *kernel,
							 const struct ksym_kernel_code *record)
{
	const struct ksym_bpf_function *function =
		record->program_id ? ksym_map_get(&kernel->generated.programs, record->program_id)
				   : NULL;

	while (function && (function->start != record->start || function->size != record->size))
		function = function->next;
	return function;
}
