// SPDX-License-Identifier: MIT
/*
 * What ksym adds to a recording. A part is a kind, a time and plain contents, which are compressed
 * and given their checksums here. For a program's symbols, the next part holds the contents.
 */
#include <zlib.h>
#include <zstd.h>

#include "fuzz/harness.h"
#include "kernel/snapshot/format.h"
#include "perfdata/encode.h"
#include "user/user.h"

enum {
	AS_IT_IS = 0,
	USER_SYMBOLS = KSYM_SNAPSHOT_UNLOAD + 1,
	KINDS,
};

static struct ksym_bytes bytes_of(const struct ksym_buf *buf)
{
	require(!buf->failed);
	return (struct ksym_bytes){ (const uint8_t *)buf->data, buf->len };
}

static void put_compressed(struct ksym_buf *out, struct ksym_bytes plain)
{
	size_t room = ZSTD_compressBound(plain.size);

	require(ksym_buf_reserve(out, room));
	out->len += ZSTD_compress(out->data + out->len, room, plain.data, plain.size, 1);
}

static void put_number(struct ksym_buf *out, uint64_t value)
{
	do
		ksym_buf_putc(out, (char)((value & 0x7f) | (value > 0x7f ? 0x80 : 0)));
	while (value >>= 7);
}

static void add_snapshot(struct ksym_kernel *kernel, uint8_t kind, struct ksym_cursor *in)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	uint8_t time = ksym_cursor_u8(in);
	const char *module = ksym_cursor_string(in);

	put_compressed(&packed, (struct ksym_bytes){ in->at, in->left });
	put_number(&piece, 1);
	put_number(&piece, kind);
	put_number(&piece, time);
	ksym_buf_put(&piece, module, strlen(module) + 1);
	put_number(&piece, in->left);
	put_number(&piece, packed.len);
	ksym_put_u64(&piece, ksym_hash_bytes(packed.data, packed.len, 0), KSYM_HOST_BIG_ENDIAN);
	ksym_put_u64(&piece, ksym_hash_bytes(piece.data, piece.len, 0), KSYM_HOST_BIG_ENDIAN);
	ksym_buf_put(&piece, packed.data, packed.len);
	succeeds(ksym_kernel_add_snapshot(kernel, bytes_of(&piece)));
}

static void try_user_symbols(const struct ksym_symbol_opts *symbol_opts,
			     struct ksym_cursor identity, struct ksym_bytes plain)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf body = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	struct ksym_user_map map = { .pid = 1, .size = 1 << 20, .executable = true };
	struct ksym_region region;

	ksym_buf_put(&body, identity.at, identity.left);
	put_compressed(&body, plain);
	ksym_put_u32(&piece, 1, KSYM_HOST_BIG_ENDIAN);
	ksym_put_u32(&piece, crc32_z(0, (uint8_t *)body.data, body.len), KSYM_HOST_BIG_ENDIAN);
	ksym_buf_put(&piece, body.data, body.len);

	map.path = ksym_cursor_string(&identity);
	require_ok(ksym_user_images_new(symbol_opts, &(struct ksym_user_facts){ 0 }, &images));
	require_ok(ksym_user_images_add_symbols(images, bytes_of(&piece)));
	require_ok(ksym_user_images_add_file(images, bytes_of(&piece)));
	ksym_user_images_add_clock(images, plain);
	if (succeeds(ksym_user_images_map(images, &map, &region)))
		question_image(region.image);
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	const struct ksym_kernel_facts facts = { KSYM_KERNEL_HOST, .release = FUZZ_RELEASE };
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *kernel = NULL;

	require_ok(ksym_kernel_new(symbol_opts, &facts, &kernel));
	while (input.size) {
		struct ksym_bytes part = take_part(&input);
		struct ksym_cursor in = ksym_cursor_make(part.data, part.size, false);
		uint8_t kind = ksym_cursor_u8(&in) % KINDS;

		if (!part.size) /* as between the rounds of a pipe */
			question_kernel(kernel);
		else if (kind == AS_IT_IS)
			succeeds(ksym_kernel_add_snapshot(kernel,
							  (struct ksym_bytes){ in.at, in.left }));
		else if (kind == USER_SYMBOLS)
			try_user_symbols(symbol_opts, in, take_part(&input));
		else
			add_snapshot(kernel, kind, &in);
	}
	question_kernel(kernel);
}
