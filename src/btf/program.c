// SPDX-License-Identifier: MIT
#include "btf/program.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/bpf.h>

#include "base/vec.h"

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

static const char *whole_name(const struct ksym_bpf_program *program, uint64_t index,
			      struct ksym_arena *arena)
{
	/* The entry function is named with the whole program's tag. */
	struct ksym_cursor tag = index ? ksym_bpf_field(program->tags, index * BPF_TAG_SIZE)
				       : ksym_bpf_field(program->info, FIELD(tag));
	const char *name = function_name(program, index);
	char whole[NAME_SIZE];

	if (!name || tag.left < BPF_TAG_SIZE)
		return "";
	snprintf(whole, sizeof(whole), "bpf_prog_%016" PRIx64 "%s%s",
		 ksym_load_u64(tag.at, !KSYM_HOST_BIG_ENDIAN), *name ? "_" : "", name);
	return ksym_arena_strdup(arena, whole);
}

/* The line table has each function's lines in turn. `*next` is the first entry not yet taken. */
static struct ksym_error *take_lines(const struct ksym_bpf_program *program, uint64_t *next,
				     struct ksym_arena *arena, struct ksym_bpf_function *function)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_bpf_line) lines = { 0 };
	uint32_t count = ksym_bpf_u32(program->info, FIELD(nr_line_info));
	uint32_t info_size = ksym_bpf_u32(program->info, FIELD(line_info_rec_size));
	uint32_t address_size = ksym_bpf_u32(program->info, FIELD(jited_line_info_rec_size));

	if (count != ksym_bpf_u32(program->info, FIELD(nr_jited_line_info)) ||
	    info_size < sizeof(struct bpf_line_info) || address_size < sizeof(uint64_t) ||
	    !program->strings.size)
		return NULL;
	for (; *next < count; ++*next) {
		struct ksym_cursor info = ksym_bpf_field(program->line_info, *next * info_size);
		struct ksym_cursor address =
			ksym_bpf_field(program->line_addresses, *next * address_size);
		uint64_t offset = ksym_cursor_u64(&address) - function->start;
		struct ksym_bpf_line line = { (uint32_t)offset };

		ksym_cursor_u32(&info); /* the BPF instruction */
		line.path = ksym_cursor_u32(&info);
		line.text = ksym_cursor_u32(&info);
		line.line_col = ksym_cursor_u32(&info);
		if (info.failed || address.failed || (lines.len && offset >= function->size))
			break;
		if (lines.len && offset < ksym_vec_last(&lines)->offset)
			return NULL;
		if (offset < function->size)
			KSYM_TRY_ALLOC(ksym_vec_push(&lines, line));
	}
	if (lines.len)
		KSYM_TRY_ALLOC(function->lines = ksym_arena_copy(arena, lines.at,
								 lines.len * sizeof(*lines.at)));
	function->line_count = lines.len;
	return NULL;
}

struct ksym_error *ksym_bpf_program_read(struct ksym_bpf_program program, struct ksym_arena *arena,
					 const struct ksym_bpf_function **out)
{
	uint32_t count = ksym_bpf_u32(program.info, FIELD(nr_jited_ksyms));
	struct ksym_cursor code =
		ksym_cursor_split(&program.code, ksym_bpf_u32(program.info, FIELD(jited_prog_len)));
	uint64_t next_line = 0;

	*out = NULL;
	for (uint64_t i = 0; i < count && i < KSYM_BPF_MAX_FUNCTIONS; i++) {
		struct ksym_bpf_function *kept, function = {
			.start = ksym_cursor_u64(&program.addresses),
			.size = ksym_cursor_u32(&program.lengths),
			.program_id = ksym_bpf_u32(program.info, FIELD(id)),
			.big_endian = program.info.swap != KSYM_HOST_BIG_ENDIAN,
			.strings = program.strings,
		};
		struct ksym_cursor own = ksym_cursor_split(&code, function.size);

		if (program.addresses.failed || program.lengths.failed)
			break;
		if (!function.start)
			continue;
		function.code = (struct ksym_bytes){ own.at, own.left };
		KSYM_TRY_ALLOC(function.name = whole_name(&program, i, arena));
		KSYM_TRY(take_lines(&program, &next_line, arena, &function));
		KSYM_TRY_ALLOC(*out = kept = ksym_arena_copy(arena, &function, sizeof(function)));
		out = &kept->next;
	}
	return NULL;
}

const struct ksym_bpf_line *ksym_bpf_line_at(const struct ksym_bpf_function *function,
					     uint64_t offset)
{
	size_t low = 0, high = offset < function->size ? function->line_count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (function->lines[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &function->lines[low - 1] : NULL;
}

static bool same_string(const struct ksym_bpf_function *a, uint32_t in_a,
			const struct ksym_bpf_function *b, uint32_t in_b)
{
	return !strncmp(ksym_bpf_string(a, in_a), ksym_bpf_string(b, in_b), PATH_MAX);
}

bool ksym_bpf_functions_equal(const struct ksym_bpf_function *a, const struct ksym_bpf_function *b)
{
	if (!a || !b || a == b)
		return a == b;
	if (a->code.size != b->code.size || a->line_count != b->line_count ||
	    (a->code.size && memcmp(a->code.data, b->code.data, a->code.size)))
		return false;
	for (size_t i = 0; i < a->line_count; i++) {
		const struct ksym_bpf_line *x = &a->lines[i], *y = &b->lines[i];

		if (x->offset != y->offset || x->line_col != y->line_col ||
		    !same_string(a, x->path, b, y->path) || !same_string(a, x->text, b, y->text))
			return false;
	}
	return true;
}
