// SPDX-License-Identifier: MIT
#include "inject/jitdump.h"

#include "base/hash.h"

enum {
	MAGIC = 0x4a695444,
	NEWEST_VERSION = 2, /* that of the specification; most runtimes write 1 */
	FILE_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	FLAG_COUNTS_CYCLES = 1 << 0,

	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
};

static struct ksym_error *take_header(struct ksym_cursor *in, struct ksym_jitdump *dump)
{
	uint32_t magic = ksym_cursor_u32(in), version, size;
	uint64_t flags;

	dump->swap = in->swap = magic == __builtin_bswap32(MAGIC);
	if (magic != MAGIC && !dump->swap)
		return ksym_error_new("is not a jitdump file");

	version = ksym_cursor_u32(in);
	size = ksym_cursor_u32(in);
	dump->elf_machine = (uint16_t)ksym_cursor_u32(in);
	ksym_cursor_u32(in); /* padding */
	dump->pid = ksym_cursor_u32(in);
	ksym_cursor_u64(in); /* when it was opened, by a clock that differs between runtimes */
	flags = ksym_cursor_u64(in);
	if (size < FILE_HEADER_SIZE || !ksym_cursor_take(in, size - FILE_HEADER_SIZE) || in->failed)
		return ksym_error_new("its header is cut short or damaged");

	if (version > NEWEST_VERSION || (flags & ~(uint64_t)FLAG_COUNTS_CYCLES))
		return ksym_error_new("is in a newer jitdump format (version %u)", version);
	dump->counts_cycles = flags & FLAG_COUNTS_CYCLES;
	return NULL;
}

static struct ksym_error *place(struct ksym_jitdump *dump, struct ksym_jit_placement placement)
{
	if (dump->placements.len == KSYM_JITDUMP_MAX_PLACEMENTS)
		return ksym_error_coded(EFBIG, "has more functions than the limit of %d",
					KSYM_JITDUMP_MAX_PLACEMENTS);
	KSYM_TRY_ALLOC(ksym_vec_push(&dump->placements, placement));
	return NULL;
}

/* Both kinds of record start with a pid, a tid, and an address that is given again later. */
static uint32_t take_pid(struct ksym_cursor *body)
{
	uint32_t pid = ksym_cursor_u32(body);

	ksym_cursor_take(body, sizeof(uint32_t) + sizeof(uint64_t));
	return pid;
}

/* `numbers` maps a pid and an index to a function's position plus one. */
static struct ksym_error *take_load(struct ksym_cursor *body, uint64_t time,
				    struct ksym_map *numbers, struct ksym_jitdump *dump)
{
	struct ksym_jit_placement placement = { time, .function = dump->functions.len };
	struct ksym_jit_function function;
	uint64_t size;

	function.pid = take_pid(body);
	placement.address = ksym_cursor_u64(body);
	size = ksym_cursor_u64(body);
	function.index = ksym_cursor_u64(body);
	function.name = ksym_cursor_string(body);
	body->failed |= size > body->left;
	if (body->failed || !size)
		return NULL;
	if (size > KSYM_JITDUMP_MAX_CODE_SIZE)
		return ksym_error_coded(EFBIG, "has a function larger than the limit of %d MiB",
					KSYM_JITDUMP_MAX_CODE_SIZE >> 20);

	/* The code ends the record: some runtimes pad the name. */
	function.code = (struct ksym_bytes){ body->at + body->left - size, size };
	KSYM_TRY_ALLOC(ksym_vec_push(&dump->functions, function));
	KSYM_TRY_ALLOC(ksym_map_put(numbers, ksym_hash_mix(function.index, function.pid),
				    (void *)(uintptr_t)dump->functions.len));
	return place(dump, placement);
}

static struct ksym_error *take_move(struct ksym_cursor *body, uint64_t time,
				    const struct ksym_map *numbers, struct ksym_jitdump *dump)
{
	uint32_t pid = take_pid(body);
	uint64_t address;
	size_t number;

	ksym_cursor_u64(body); /* the old address */
	address = ksym_cursor_u64(body);
	ksym_cursor_u64(body); /* the size, which stays the same */
	number = (uintptr_t)ksym_map_get(numbers, ksym_hash_mix(ksym_cursor_u64(body), pid));
	if (body->failed || !number)
		return NULL;
	return place(dump, (struct ksym_jit_placement){ time, address, number - 1 });
}

struct ksym_error *ksym_jitdump_parse(struct ksym_bytes bytes, struct ksym_jitdump *out)
{
	struct ksym_cursor in = ksym_cursor_make(bytes.data, bytes.size, false);
	KSYM_AUTO(ksym_map_free) struct ksym_map numbers = { 0 };

	KSYM_TRY(take_header(&in, out));
	while (in.left && !out->is_cut_short) {
		uint32_t type = ksym_cursor_u32(&in), size = ksym_cursor_u32(&in);
		uint64_t time = ksym_cursor_u64(&in);
		struct ksym_cursor body = ksym_cursor_split(
			&in, size < RECORD_HEADER_SIZE ? UINT64_MAX : size - RECORD_HEADER_SIZE);

		if (type == RECORD_LOAD)
			KSYM_TRY(take_load(&body, time, &numbers, out));
		else if (type == RECORD_MOVE)
			KSYM_TRY(take_move(&body, time, &numbers, out));
		out->is_cut_short = body.failed;
	}
	return NULL;
}

void ksym_jitdump_free(struct ksym_jitdump *dump)
{
	ksym_vec_free(&dump->functions);
	ksym_vec_free(&dump->placements);
}
