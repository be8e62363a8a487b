// SPDX-License-Identifier: MIT
/* The BPF_PROG_INFO and BPF_BTF features. */
#include <linux/bpf.h>

#include "perfdata/header.h"

/* The arrays that perf may have stored after a `bpf_prog_info`, whose pointers are then offsets. */
enum {
	HAS_CODE = 1 << 0,
	HAS_ADDRESSES = 1 << 3,
	HAS_LENGTHS = 1 << 4,
	HAS_FUNC_INFO = 1 << 5,
	HAS_LINE_INFO = 1 << 6,
	HAS_LINE_ADDRESSES = 1 << 7,
	HAS_TAGS = 1 << 8,
};

struct stored_program {
	struct ksym_cursor info, data;
	uint64_t arrays;
};

#define FIELD(name) offsetof(struct bpf_prog_info, name)

struct stored_btf {
	struct btf *btf;
	struct ksym_bytes strings; /* in the header's copy of the feature */
};

static void free_btfs(struct ksym_map *btfs)
{
	struct stored_btf *stored;

	ksym_map_for_each(stored, &btfs->index)
		btf__free(stored->btf);
	ksym_map_free(btfs);
}

static struct ksym_error *parse_btfs(struct ksym_perf_header *header, struct ksym_map *btfs)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_BTF);

	for (uint32_t count = ksym_cursor_u32(&in); count; count--) {
		uint32_t id = ksym_cursor_u32(&in);
		struct ksym_cursor part = ksym_cursor_split(&in, ksym_cursor_u32(&in));
		struct ksym_bytes bytes = { part.at, part.left };
		struct stored_btf *stored;

		if (bytes.size < sizeof(struct btf_header) || ksym_map_get(btfs, id))
			break;
		KSYM_TRY_ALLOC(stored = ksym_arena_alloc(&header->arena, sizeof(*stored)));
		KSYM_TRY_ALLOC(ksym_map_put(btfs, id, stored));
		KSYM_TRY(ksym_btf_parse(bytes, &stored->btf));
		stored->strings = ksym_btf_strings(bytes);
	}
	return NULL;
}

static struct ksym_cursor array_of(const struct stored_program *stored, uint64_t flag, size_t field)
{
	struct ksym_cursor offset = ksym_bpf_field(stored->info, field);

	return ksym_bpf_field(stored->data,
			      stored->arrays & flag ? ksym_cursor_u64(&offset) : UINT64_MAX);
}

static struct ksym_error *add_program(struct ksym_perf_header *header,
				      const struct stored_program *stored,
				      const struct ksym_map *btfs)
{
	const struct stored_btf *btf =
		ksym_map_get(btfs, ksym_bpf_u32(stored->info, FIELD(btf_id)));
	const struct ksym_bpf_program program = {
		.info = stored->info,
		.addresses = array_of(stored, HAS_ADDRESSES, FIELD(jited_ksyms)),
		.lengths = array_of(stored, HAS_LENGTHS, FIELD(jited_func_lens)),
		.func_info = array_of(stored, HAS_FUNC_INFO, FIELD(func_info)),
		.tags = array_of(stored, HAS_TAGS, FIELD(prog_tags)),
		.code = array_of(stored, HAS_CODE, FIELD(jited_prog_insns)),
		.line_info = array_of(stored, HAS_LINE_INFO, FIELD(line_info)),
		.line_addresses = array_of(stored, HAS_LINE_ADDRESSES, FIELD(jited_line_info)),
		.btf = btf ? btf->btf : NULL,
		.strings = btf ? btf->strings : (struct ksym_bytes){ 0 },
	};
	const struct ksym_bpf_function *function;

	KSYM_TRY(ksym_perf_header_check_room(header, stored->data.left));
	KSYM_TRY(ksym_bpf_program_read(program, &header->arena, &function));
	for (; function; function = function->next)
		KSYM_TRY_ALLOC(!*function->name || ksym_vec_push(&header->bpf_functions, function));
	return NULL;
}

struct ksym_error *ksym_perf_header_read_bpf(struct ksym_perf_header *header)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_PROG_INFO);
	KSYM_AUTO(free_btfs) struct ksym_map btfs = { 0 };

	KSYM_TRY(parse_btfs(header, &btfs));
	for (uint32_t count = ksym_cursor_u32(&in); count; count--) {
		uint32_t info_size = ksym_cursor_u32(&in);
		uint32_t data_size = ksym_cursor_u32(&in);
		struct stored_program program = { .arrays = ksym_cursor_u64(&in) };

		program.info = ksym_cursor_split(&in, info_size);
		program.data = ksym_cursor_split(&in, data_size);
		if (in.failed)
			break;
		KSYM_TRY(add_program(header, &program, &btfs));
	}
	return NULL;
}
