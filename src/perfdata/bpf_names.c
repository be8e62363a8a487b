// SPDX-License-Identifier: MIT
#include "perfdata/bpf_names.h"

#include <inttypes.h>
#include <linux/bpf.h>

enum {
	NAME_SIZE = 512 /* the kernel's limit for a symbol */
};

#define FIELD(name) offsetof(struct bpf_prog_info, name)

/* The NAME in "bpf_prog_TAG_NAME", or NULL if it is unknown. */
static const char *function_name(const struct ksym_bpf_program *program, uint64_t index)
{
	struct ksym_cursor text = ksym_bpf_field(program->info, FIELD(name));
	uint32_t stride = ksym_bpf_u32(program->info, FIELD(func_info_rec_size)), type;
	const struct btf_type *function;
	const char *name;

	if (!ksym_bpf_u32(program->info, FIELD(nr_func_info))) {
		text = ksym_cursor_split(&text, BPF_OBJ_NAME_LEN);
		return index ? "F" : ksym_cursor_string(&text);
	}

	type = ksym_bpf_u32(program->func_info,
			    index * stride + offsetof(struct bpf_func_info, type_id));
	function = program->btf ? btf__type_by_id(program->btf, type) : NULL;
	name = function ? btf__name_by_offset(program->btf, function->name_off) : NULL;
	return name && *name && strnlen(name, NAME_SIZE) < NAME_SIZE ? name : NULL;
}

struct ksym_error *ksym_bpf_each_function(struct ksym_bpf_program program,
					  ksym_bpf_function_fn *visit, void *context)
{
	uint32_t count = ksym_bpf_u32(program.info, FIELD(nr_jited_ksyms));

	for (uint64_t i = 0; i < count; i++) {
		/* The entry function is named with the whole program's tag. */
		struct ksym_cursor tag = i ? ksym_bpf_field(program.tags, i * BPF_TAG_SIZE)
					   : ksym_bpf_field(program.info, FIELD(tag));
		const char *name = function_name(&program, i);
		char whole[NAME_SIZE];
		struct ksym_perf_bpf_function function = { .name = whole };

		function.start = ksym_cursor_u64(&program.addresses);
		function.size = ksym_cursor_u32(&program.lengths);
		if (program.addresses.failed || program.lengths.failed || tag.left < BPF_TAG_SIZE)
			break;
		if (!function.start || !name)
			continue;
		snprintf(whole, sizeof(whole), "bpf_prog_%016" PRIx64 "%s%s",
			 ksym_load_u64(tag.at, !KSYM_HOST_BIG_ENDIAN), *name ? "_" : "", name);
		KSYM_TRY(visit(context, &function));
	}
	return NULL;
}
