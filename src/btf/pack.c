// SPDX-License-Identifier: MIT
/* A BPF program as ksym stores it in a recording; see docs/snapshot-format.md. */
#include <endian.h>
#include <zstd.h>

#include "base/hash.h"
#include "base/unpack.h"
#include "btf/program.h"

enum {
	MAX_UNPACKED_SIZE = 64 << 20,
	FLAG_BIG_ENDIAN = 1 << 0,
};

/* The strings that the lines use, which are few of those in the BTF. */
struct used_strings {
	struct ksym_buf text;
	struct ksym_map offsets; /* from the BTF's to one more than that in `text` */
};

static void used_strings_free(struct used_strings *used)
{
	ksym_buf_free(&used->text);
	ksym_map_free(&used->offsets);
}

static void put_u32(struct ksym_buf *out, uint64_t value)
{
	ksym_buf_put(out, &(uint32_t){ htole32((uint32_t)value) }, sizeof(uint32_t));
}

static void put_string(struct used_strings *used, const struct ksym_bpf_function *function,
		       uint32_t offset, struct ksym_buf *out)
{
	uintptr_t known = (uintptr_t)ksym_map_get(&used->offsets, offset);
	const char *text = ksym_bpf_string(function, offset);

	if (!known) {
		known = used->text.len + 1;
		ksym_buf_put(&used->text, text, strlen(text) + 1);
		out->failed |= !ksym_map_put(&used->offsets, offset, (void *)known);
	}
	put_u32(out, known - 1);
}

static void put_function(struct used_strings *used, const struct ksym_bpf_function *function,
			 struct ksym_buf *out)
{
	ksym_buf_put(out, &(uint64_t){ htole64(function->start) }, sizeof(uint64_t));
	put_u32(out, function->size);
	put_u32(out, function->code.size);
	ksym_buf_put(out, function->code.data, function->code.size);
	put_u32(out, function->line_count);
	for (size_t i = 0; i < function->line_count; i++) {
		put_u32(out, function->lines[i].offset);
		put_string(used, function, function->lines[i].path, out);
		put_string(used, function, function->lines[i].text, out);
		put_u32(out, function->lines[i].line_col);
	}
}

struct ksym_error *ksym_bpf_program_pack(const struct ksym_bpf_function *first,
					 struct ksym_buf *out)
{
	KSYM_AUTO(used_strings_free) struct used_strings used = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf functions = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	size_t count = 0, size;

	for (const struct ksym_bpf_function *each = first; each; each = each->next, count++)
		put_function(&used, each, &functions);
	put_u32(&plain, first->program_id);
	put_u32(&plain, first->big_endian ? FLAG_BIG_ENDIAN : 0);
	put_u32(&plain, used.text.len);
	ksym_buf_put(&plain, used.text.data, used.text.len);
	put_u32(&plain, count);
	ksym_buf_put(&plain, functions.data, functions.len);

	size = ZSTD_compressBound(plain.len);
	KSYM_TRY_ALLOC(!used.text.failed && !functions.failed && !plain.failed &&
		       ksym_buf_reserve(out, size));
	size = ZSTD_compress(out->data + out->len, size, plain.data, plain.len, 1);
	KSYM_TRY_ALLOC(!ZSTD_isError(size));
	out->len += size;
	return NULL;
}

static struct ksym_bytes take_bytes(struct ksym_cursor *in)
{
	struct ksym_cursor bytes = ksym_cursor_split(in, ksym_cursor_u32(in));

	return (struct ksym_bytes){ bytes.at, bytes.left };
}

static struct ksym_error *take_function(struct ksym_cursor *in, struct ksym_arena *arena,
					struct ksym_bpf_function *function)
{
	struct ksym_bpf_line *lines;
	struct ksym_cursor table;

	function->start = ksym_cursor_u64(in);
	function->size = ksym_cursor_u32(in);
	function->code = take_bytes(in);
	in->failed |= function->code.size && function->code.size != function->size;
	table = ksym_cursor_split(in, (uint64_t)ksym_cursor_u32(in) * sizeof(*lines));
	if (!table.left)
		return NULL;

	KSYM_TRY_ALLOC(function->lines = lines = ksym_arena_alloc(arena, table.left));
	function->line_count = table.left / sizeof(*lines);
	for (size_t i = 0; i < function->line_count; i++) {
		lines[i].offset = ksym_cursor_u32(&table);
		lines[i].path = ksym_cursor_u32(&table);
		lines[i].text = ksym_cursor_u32(&table);
		lines[i].line_col = ksym_cursor_u32(&table);
		in->failed |= i && lines[i].offset < lines[i - 1].offset;
	}
	return NULL;
}

struct ksym_error *ksym_bpf_program_unpack(struct ksym_bytes packed, struct ksym_arena *arena,
					   const struct ksym_bpf_function **out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_bpf_function common = { .name = "" }, *function;
	struct ksym_cursor in = { .swap = KSYM_HOST_BIG_ENDIAN };
	uint32_t count;

	*out = NULL;
	KSYM_TRY(ksym_unpack(packed.data, packed.size, MAX_UNPACKED_SIZE, &plain));
	if ((in.left = plain.len))
		KSYM_TRY_ALLOC(in.at = ksym_arena_copy(arena, plain.data, plain.len));
	common.program_id = ksym_cursor_u32(&in);
	common.big_endian = ksym_cursor_u32(&in) & FLAG_BIG_ENDIAN;
	common.strings = take_bytes(&in);
	count = ksym_cursor_u32(&in);
	in.failed |= count > KSYM_BPF_MAX_FUNCTIONS ||
		     (common.strings.size && common.strings.data[common.strings.size - 1]);

	for (; count && !in.failed; count--) {
		KSYM_TRY_ALLOC(*out = function = ksym_arena_copy(arena, &common, sizeof(common)));
		KSYM_TRY(take_function(&in, arena, function));
		out = &function->next;
	}
	return in.failed ? ksym_error_new("it is damaged") : NULL;
}
