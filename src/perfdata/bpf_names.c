// SPDX-License-Identifier: MIT
#include "perfdata/bpf_names.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/btf.h>

enum {
	NAME_SIZE = 512 /* the kernel's limit for a symbol */
};

#define FIELD(name) offsetof(struct bpf_prog_info, name)

/* The bytes that follow a type's common part; too many for an unknown kind. */
static uint64_t btf_extra_size(uint32_t info)
{
	static const struct {
		uint8_t fixed, each;
	} sizes[BTF_KIND_ENUM64 + 1] = {
		[BTF_KIND_INT] = { 4, 0 },	[BTF_KIND_ARRAY] = { 12, 0 },
		[BTF_KIND_STRUCT] = { 0, 12 },	[BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4, 0 },	[BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4, 0 }, [BTF_KIND_ENUM64] = { 0, 12 },
	};
	uint32_t kind = BTF_INFO_KIND(info);

	if (kind >= ARRAY_SIZE(sizes))
		return UINT64_MAX;
	return sizes[kind].fixed + (uint64_t)sizes[kind].each * BTF_INFO_VLEN(info);
}

struct ksym_error *ksym_btf_parse(struct ksym_cursor in, struct ksym_btf *out)
{
	struct ksym_cursor body =
		ksym_bpf_field(in, ksym_bpf_u32(in, offsetof(struct btf_header, hdr_len)));
	struct ksym_cursor types =
		ksym_bpf_field(body, ksym_bpf_u32(in, offsetof(struct btf_header, type_off)));

	types = ksym_cursor_split(&types, ksym_bpf_u32(in, offsetof(struct btf_header, type_len)));
	out->strings = ksym_bpf_field(body, ksym_bpf_u32(in, offsetof(struct btf_header, str_off)));
	while (types.left >= sizeof(struct btf_type)) {
		uint32_t name = ksym_cursor_u32(&types);
		uint32_t info = ksym_cursor_u32(&types);

		ksym_cursor_u32(&types);
		ksym_cursor_take(&types, btf_extra_size(info));
		KSYM_TRY_ALLOC(ksym_vec_push(&out->name_offsets, name));
	}
	return NULL;
}

void ksym_btf_free(struct ksym_btf *btf)
{
	ksym_vec_free(&btf->name_offsets);
}

/* What follows the tag, or NULL if that cannot be known. */
static const char *function_name(const struct ksym_bpf_program *program, uint64_t index)
{
	struct ksym_cursor text = ksym_bpf_field(program->info, FIELD(name));
	uint32_t stride = ksym_bpf_u32(program->info, FIELD(func_info_rec_size)), type;
	const struct ksym_btf *btf = program->btf;
	const char *name;

	if (!ksym_bpf_u32(program->info, FIELD(nr_func_info))) {
		text = ksym_cursor_split(&text, BPF_OBJ_NAME_LEN);
		return index ? "F" : ksym_cursor_string(&text);
	}

	type = ksym_bpf_u32(program->func_info,
			    index * stride + offsetof(struct bpf_func_info, type_id));
	if (!btf || !type || type > btf->name_offsets.len)
		return NULL;
	text = ksym_bpf_field(btf->strings, btf->name_offsets.at[type - 1]);
	text.left = KSYM_MIN(text.left, (size_t)NAME_SIZE);
	name = ksym_cursor_string(&text);
	return *name ? name : NULL;
}

struct ksym_error *ksym_bpf_each_function(struct ksym_bpf_program program,
					  ksym_bpf_function_fn *visit, void *context)
{
	uint32_t count = ksym_bpf_u32(program.info, FIELD(nr_jited_ksyms));

	for (uint64_t i = 0; i < count; i++) {
		/* The entry function goes by the whole program's tag. */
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
