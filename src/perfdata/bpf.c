// SPDX-License-Identifier: MIT
/*
 * The names of BPF functions, from the BPF_PROG_INFO and BPF_BTF features. The kernel spells them
 * "bpf_prog_TAG_NAME", with the function's name from BTF if the program has any.
 */
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/btf.h>

#include "perfdata/header.h"

/* The arrays that perf may have stored after a `bpf_prog_info`, whose pointers are then offsets. */
enum {
	HAS_ADDRESSES = 1 << 3,
	HAS_LENGTHS = 1 << 4,
	HAS_FUNC_INFO = 1 << 5,
	HAS_TAGS = 1 << 8,
};

enum {
	LONGEST_NAME = 511
};

struct btf {
	struct ksym_cursor strings;
	KSYM_VEC(uint32_t) name_offsets; /* by type id, less one */
};

struct program {
	struct ksym_cursor info, data;
	uint64_t arrays;
};

/* Past the end of an older, shorter structure, these give 0. */
static struct ksym_cursor from(struct ksym_cursor in, uint64_t offset)
{
	ksym_cursor_take(&in, offset);
	return in;
}

static uint32_t u32_at(struct ksym_cursor in, uint64_t offset)
{
	in = from(in, offset);
	return ksym_cursor_u32(&in);
}

static uint64_t u64_at(struct ksym_cursor in, uint64_t offset)
{
	in = from(in, offset);
	return ksym_cursor_u64(&in);
}

#define FIELD(name) offsetof(struct bpf_prog_info, name)

static struct ksym_cursor array_of(const struct program *program, uint64_t flag, size_t field)
{
	return from(program->data,
		    program->arrays & flag ? u64_at(program->info, field) : UINT64_MAX);
}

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

static struct ksym_error *parse_btf(struct ksym_cursor in, struct btf *btf)
{
	struct ksym_cursor body = from(in, u32_at(in, offsetof(struct btf_header, hdr_len)));
	struct ksym_cursor types = from(body, u32_at(in, offsetof(struct btf_header, type_off)));

	types = ksym_cursor_split(&types, u32_at(in, offsetof(struct btf_header, type_len)));
	btf->strings = from(body, u32_at(in, offsetof(struct btf_header, str_off)));
	while (types.left >= sizeof(struct btf_type)) {
		uint32_t name = ksym_cursor_u32(&types);
		uint32_t info = ksym_cursor_u32(&types);

		ksym_cursor_u32(&types);
		ksym_cursor_take(&types, btf_extra_size(info));
		KSYM_TRY_ALLOC(ksym_vec_push(&btf->name_offsets, name));
	}
	return NULL;
}

static void free_btfs(struct ksym_map *btfs)
{
	struct btf *btf;

	ksym_map_for_each(btf, &btfs->index) {
		ksym_vec_free(&btf->name_offsets);
		free(btf);
	}
	ksym_map_free(btfs);
}

static struct ksym_error *parse_btfs(struct ksym_cursor in, struct ksym_map *btfs)
{
	for (uint32_t count = ksym_cursor_u32(&in); count; count--) {
		uint32_t id = ksym_cursor_u32(&in);
		struct ksym_cursor bytes = ksym_cursor_split(&in, ksym_cursor_u32(&in));
		KSYM_AUTO(ksym_freep) struct btf *btf = NULL;

		if (bytes.left < sizeof(struct btf_header) || ksym_map_get(btfs, id))
			break;
		btf = calloc(1, sizeof(*btf));
		KSYM_TRY_ALLOC(btf && ksym_map_put(btfs, id, btf));
		KSYM_TRY(parse_btf(bytes, KSYM_TAKE(btf)));
	}
	return NULL;
}

/* What follows the tag, or NULL if the recording does not tell. */
static const char *function_name(const struct program *program, const struct ksym_map *btfs,
				 uint64_t index)
{
	const struct btf *btf = ksym_map_get(btfs, u32_at(program->info, FIELD(btf_id)));
	struct ksym_cursor text = from(program->info, FIELD(name));
	const char *name;
	uint32_t type;

	if (!u32_at(program->info, FIELD(nr_func_info))) {
		text = ksym_cursor_split(&text, BPF_OBJ_NAME_LEN);
		return index ? "F" : ksym_cursor_string(&text);
	}

	type = u32_at(array_of(program, HAS_FUNC_INFO, FIELD(func_info)),
		      index * u32_at(program->info, FIELD(func_info_rec_size)) +
			      offsetof(struct bpf_func_info, type_id));
	if (!btf || !type || type > btf->name_offsets.len)
		return NULL;
	text = from(btf->strings, btf->name_offsets.at[type - 1]);
	text.left = KSYM_MIN(text.left, (size_t)LONGEST_NAME + 1);
	name = ksym_cursor_string(&text);
	return *name ? name : NULL;
}

static struct ksym_error *add_function(struct ksym_perf_header *header, uint64_t start,
				       uint32_t size, const uint8_t *tag, const char *name)
{
	struct ksym_perf_bpf_function *function;

	KSYM_TRY(ksym_perf_header_check_room(header, LONGEST_NAME));
	function = ksym_arena_alloc(&header->arena, sizeof(*function));
	KSYM_TRY_ALLOC(function);
	function->start = start;
	function->size = size;
	function->name = ksym_arena_printf(&header->arena, "bpf_prog_%016" PRIx64 "%s%s",
					   ksym_load_u64(tag, !KSYM_HOST_BIG_ENDIAN),
					   *name ? "_" : "", name);
	KSYM_TRY_ALLOC(function->name && ksym_vec_push(&header->bpf_functions, function));
	return NULL;
}

static struct ksym_error *add_program(struct ksym_perf_header *header,
				      const struct program *program, const struct ksym_map *btfs)
{
	struct ksym_cursor addresses = array_of(program, HAS_ADDRESSES, FIELD(jited_ksyms));
	struct ksym_cursor lengths = array_of(program, HAS_LENGTHS, FIELD(jited_func_lens));
	struct ksym_cursor tags = array_of(program, HAS_TAGS, FIELD(prog_tags));
	uint32_t count = u32_at(program->info, FIELD(nr_jited_ksyms));

	for (uint64_t i = 0; i < count; i++) {
		uint64_t start = ksym_cursor_u64(&addresses);
		uint32_t size = ksym_cursor_u32(&lengths);
		/* The entry function goes by the whole program's tag. */
		struct ksym_cursor tag =
			i ? from(tags, i * BPF_TAG_SIZE) : from(program->info, FIELD(tag));
		const char *name = function_name(program, btfs, i);

		if (addresses.failed || lengths.failed || tag.left < BPF_TAG_SIZE)
			break;
		if (start && name)
			KSYM_TRY(add_function(header, start, size, tag.at, name));
	}
	return NULL;
}

struct ksym_error *ksym_perf_header_read_bpf(struct ksym_perf_header *header)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_PROG_INFO);
	KSYM_AUTO(free_btfs) struct ksym_map btfs = { 0 };

	KSYM_TRY(parse_btfs(ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_BPF_BTF), &btfs));
	for (uint32_t count = ksym_cursor_u32(&in); count; count--) {
		uint32_t info_size = ksym_cursor_u32(&in);
		uint32_t data_size = ksym_cursor_u32(&in);
		struct program program = { .arrays = ksym_cursor_u64(&in) };

		program.info = ksym_cursor_split(&in, info_size);
		program.data = ksym_cursor_split(&in, data_size);
		if (in.failed)
			break;
		KSYM_TRY(add_program(header, &program, &btfs));
	}
	return NULL;
}
