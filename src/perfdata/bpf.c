// SPDX-License-Identifier: MIT
/* The BPF_PROG_INFO and BPF_BTF features. */
#include <linux/bpf.h>

#include "perfdata/bpf_names.h"

/* The arrays that perf may have stored after a `bpf_prog_info`, whose pointers are then offsets. */
enum {
	HAS_ADDRESSES = 1 << 3,
	HAS_LENGTHS = 1 << 4,
	HAS_FUNC_INFO = 1 << 5,
	HAS_TAGS = 1 << 8,
};

struct stored_program {
	struct ksym_cursor info, data;
	uint64_t arrays;
};

#define FIELD(name) offsetof(struct bpf_prog_info, name)

static void free_btfs(struct ksym_map *btfs)
{
	struct btf *btf;

	ksym_map_for_each(btf, &btfs->index)
		btf__free(btf);
	ksym_map_free(btfs);
}

static struct ksym_error *parse_btfs(struct ksym_cursor in, struct ksym_map *btfs)
{
	for (uint32_t count = ksym_cursor_u32(&in); count; count--) {
		uint32_t id = ksym_cursor_u32(&in);
		struct ksym_cursor bytes = ksym_cursor_split(&in, ksym_cursor_u32(&in));
		KSYM_AUTO(btf__freep) struct btf *btf = NULL;

		if (bytes.left < sizeof(struct btf_header) || ksym_map_get(btfs, id))
			break;
		KSYM_TRY(ksym_btf_parse((struct ksym_bytes){ bytes.at, bytes.left }, &btf));
		KSYM_TRY_ALLOC(!btf || ksym_map_put(btfs, id, btf));
		btf = NULL;
	}
	return NULL;
}

static struct ksym_cursor array_of(const struct stored_program *stored, uint64_t flag, size_t field)
{
	struct ksym_cursor offset = ksym_bpf_field(stored->info, field);

	return ksym_bpf_field(stored->data,
			      stored->arrays & flag ? ksym_cursor_u64(&offset) : UINT64_MAX);
}

static struct ksym_error *add_function(void *context, const struct ksym_perf_bpf_function *function)
{
	struct ksym_perf_header *header = context;
	struct ksym_perf_bpf_function *kept;

	KSYM_TRY(ksym_perf_header_check_room(header, strlen(function->name)));
	kept = ksym_arena_copy(&header->arena, function, sizeof(*function));
	KSYM_TRY_ALLOC(kept);
	kept->name = ksym_arena_strdup(&header->arena, function->name);
	KSYM_TRY_ALLOC(kept->name && ksym_vec_push(&header->bpf_functions, kept));
	return NULL;
}

static struct ksym_error *add_program(struct ksym_perf_header *header,
				      const struct stored_program *stored,
				      const struct ksym_map *btfs)
{
	const struct ksym_bpf_program program = {
		.info = stored->info,
		.addresses = array_of(stored, HAS_ADDRESSES, FIELD(jited_ksyms)),
		.lengths = array_of(stored, HAS_LENGTHS, FIELD(jited_func_lens)),
		.func_info = array_of(stored, HAS_FUNC_INFO, FIELD(func_info)),
		.tags = array_of(stored, HAS_TAGS, FIELD(prog_tags)),
		.btf = ksym_map_get(btfs, ksym_bpf_u32(stored->info, FIELD(btf_id))),
	};

	return ksym_bpf_each_function(program, add_function, header);
}

struct ksym_error *ksym_perf_header_read_bpf(struct ksym_perf_header *header)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_PROG_INFO);
	KSYM_AUTO(free_btfs) struct ksym_map btfs = { 0 };

	KSYM_TRY(parse_btfs(ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_BTF), &btfs));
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
