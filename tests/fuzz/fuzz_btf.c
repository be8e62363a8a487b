// SPDX-License-Identifier: MIT
/* BTF as a probe uses it, a module's BTF after it, and a stored BPF program. */
#include "btf/program.h"
#include "fuzz/harness.h"
#include "probe/convention.h"
#include "type/path.h"

enum {
	MAX_TYPES = 256,
	MAX_PARAMETERS = 16,
};

static void question_types(const struct btf *btf)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_S390, EM_ARM };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	for (uint32_t id = 0; id <= btf__type_cnt(btf) && id < MAX_TYPES; id++) {
		const struct btf_type *raw = btf__type_by_id(btf, id);
		uint16_t machine = machines[id % ARRAY_SIZE(machines)];
		struct ksym_type type;

		ksym_put_btf_type(btf, id, &name);
		if (!ksym_type_from_btf(btf, id, &type))
			continue;
		name.len = 0;
		ksym_type_path_at(&type, type.size / 2, id % 2, &name);
		succeeds(ksym_type_follow(&type, ksym_buf_string(&name), id % 2,
					  &(struct ksym_part){ 0 }));
		if (type.kind == KSYM_TYPE_STRUCTURE)
			type.ops->member(&type, "count", &(struct ksym_member){ 0 });
		else if (type.kind != KSYM_TYPE_NUMBER)
			type.ops->inner(&type, &type);
		for (uint32_t i = 0;
		     btf_is_func_proto(raw) && i < btf_vlen(raw) && i < MAX_PARAMETERS; i++) {
			struct ksym_probe_value value = { 0 };

			succeeds(ksym_probe_locate_parameter(
				ksym_arch_from_elf(machine, machine != EM_ARM), btf, raw, i,
				&value));
			ksym_buf_free(&value.base);
		}
	}
}

static void question_program(struct ksym_bytes packed)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf again = { 0 };
	const struct ksym_bpf_function *function, *copy;

	if (!succeeds(ksym_bpf_program_unpack(packed, &arena, &function)) || !function)
		return;
	require_ok(ksym_bpf_program_pack(function, &again));
	if (!succeeds(ksym_bpf_program_unpack(
		    (struct ksym_bytes){ (uint8_t *)again.data, again.len }, &arena, &copy)))
		return;
	for (; function; function = function->next, copy = copy->next) {
		const struct ksym_bpf_line *line = ksym_bpf_line_at(function, function->size / 2);

		require(ksym_bpf_functions_equal(function, copy));
		touch(line ? ksym_bpf_string(function, line->text) : NULL);
	}
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	struct ksym_bytes first = take_part(&input);
	KSYM_AUTO(btf__freep) struct btf *base = NULL;
	KSYM_AUTO(btf__freep) struct btf *split = NULL;

	question_program(first);
	ksym_btf_strings(first);
	ksym_error_free(ksym_btf_parse(first, &base));
	if (base && input.size)
		ksym_error_free(ksym_btf_parse_split(take_part(&input), base, &split));
	if (base)
		question_types(split ?: base);
}
