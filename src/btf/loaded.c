// SPDX-License-Identifier: MIT
/* The BPF programs of the running kernel. */
#include <bpf/bpf.h>

#include "base/file.h"
#include "btf/program.h"

static bool get_info(int fd, struct bpf_prog_info *info)
{
	uint32_t size = sizeof(*info);

	return fd >= 0 && bpf_obj_get_info_by_fd(fd, info, &size) == 0;
}

static bool has_function_at(int fd, uint64_t start)
{
	uint64_t starts[KSYM_BPF_MAX_FUNCTIONS] = { 0 };
	struct bpf_prog_info info;

	memset(&info, 0, sizeof(info));
	info.nr_jited_ksyms = ARRAY_SIZE(starts);
	info.jited_ksyms = (uintptr_t)starts;
	if (!get_info(fd, &info))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (starts[i] == start)
			return true;
	}
	return false;
}

void ksym_bpf_each_loaded_function(void (*visit)(void *context, uint64_t start, uint32_t size),
				   void *context)
{
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		KSYM_AUTO(ksym_closep) int fd = bpf_prog_get_fd_by_id(id);
		uint64_t starts[KSYM_BPF_MAX_FUNCTIONS] = { 0 };
		uint32_t sizes[KSYM_BPF_MAX_FUNCTIONS] = { 0 };
		struct bpf_prog_info info;

		memset(&info, 0, sizeof(info));
		info.nr_jited_ksyms = info.nr_jited_func_lens = KSYM_BPF_MAX_FUNCTIONS;
		info.jited_ksyms = (uintptr_t)starts;
		info.jited_func_lens = (uintptr_t)sizes;
		if (!get_info(fd, &info))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(starts) && starts[i]; i++)
			visit(context, starts[i], sizes[i]);
	}
}

/* An array that the kernel does not report stays unasked for: an older one rejects the field. */
static bool make_room(struct ksym_arena *arena, uint64_t size, __u64 *pointer,
		      struct ksym_cursor *out)
{
	void *room = size ? ksym_arena_alloc(arena, size) : NULL;

	*pointer = (uintptr_t)room;
	*out = ksym_cursor_make(room, size, false);
	return room || !size;
}

static bool ask_for_arrays(const struct bpf_prog_info *sizes, struct ksym_arena *arena,
			   struct bpf_prog_info *info, struct ksym_bpf_program *program)
{
	memset(info, 0, sizeof(*info));
	info->func_info_rec_size = sizes->func_info_rec_size;
	info->line_info_rec_size = sizes->line_info_rec_size;
	info->jited_line_info_rec_size = sizes->jited_line_info_rec_size;

#define ASK(count, item_size, field, cursor)                                                 \
	make_room(arena, (uint64_t)(info->count = sizes->count) * (item_size), &info->field, \
		  &program->cursor)
	return ASK(nr_jited_ksyms, sizeof(uint64_t), jited_ksyms, addresses) &&
	       ASK(nr_jited_func_lens, sizeof(uint32_t), jited_func_lens, lengths) &&
	       ASK(nr_prog_tags, BPF_TAG_SIZE, prog_tags, tags) &&
	       ASK(nr_func_info, info->func_info_rec_size, func_info, func_info) &&
	       ASK(nr_line_info, info->line_info_rec_size, line_info, line_info) &&
	       ASK(nr_jited_line_info, info->jited_line_info_rec_size, jited_line_info,
		   line_addresses) &&
	       ASK(jited_prog_len, 1, jited_prog_insns, code);
#undef ASK
}

struct ksym_error *ksym_bpf_program_from_kernel(uint32_t id, uint64_t start,
						struct ksym_arena *arena,
						const struct ksym_bpf_function **out)
{
	KSYM_AUTO(ksym_closep) int fd = bpf_prog_get_fd_by_id(id);
	KSYM_AUTO(btf__freep) struct btf *btf = NULL;
	struct bpf_prog_info sizes, info;
	struct ksym_bpf_program program = { ksym_cursor_make(&info, sizeof(info), false) };

	*out = NULL;
	memset(&sizes, 0, sizeof(sizes));
	if (!get_info(fd, &sizes) || (start && !has_function_at(fd, start)))
		return NULL;
	KSYM_TRY_ALLOC(ask_for_arrays(&sizes, arena, &info, &program));
	if (!get_info(fd, &info))
		return NULL;

	/* The kernel clears the pointer of an array that it withholds. */
	if (!info.jited_ksyms)
		return NULL;
	if (!info.jited_prog_insns)
		program.code.left = 0;
	if (info.nr_func_info && (program.btf = btf = ksym_btf_from_kernel(info.btf_id))) {
		uint32_t size = 0;
		const uint8_t *raw = btf__raw_data(btf, &size);
		struct ksym_bytes strings =
			ksym_btf_strings((struct ksym_bytes){ raw, raw ? size : 0 });

		if (strings.size)
			KSYM_TRY_ALLOC(strings.data =
					       ksym_arena_copy(arena, strings.data, strings.size));
		program.strings = strings;
	}
	return ksym_bpf_program_read(program, arena, out);
}

struct ksym_error *ksym_bpf_function_from_kernel(uint32_t id, uint64_t start, const char *name,
						 struct ksym_arena *arena,
						 const struct ksym_bpf_function **out)
{
	*out = NULL;
	if (id)
		KSYM_TRY(ksym_bpf_program_from_kernel(id, start, arena, out));
	for (uint32_t any = 0; !id && !*out && bpf_prog_get_next_id(any, &any) == 0;)
		KSYM_TRY(ksym_bpf_program_from_kernel(any, start, arena, out));
	while (*out && ((*out)->start != start || !ksym_streq((*out)->name, name)))
		*out = (*out)->next;
	return NULL;
}
