// SPDX-License-Identifier: MIT
/* The identities and symbols of user files in a recording. docs/user-code.md has the format. */
#include <zlib.h>
#include <zstd.h>

#include "base/unpack.h"
#include "user/image.h"

#define SOURCE "the recording"

enum {
	FORMAT_VERSION = 1,
	COMPRESSION_LEVEL = 3,
	MAX_PLAIN_SIZE = 1 << 30,

	/* These bits are on disk. */
	STORED_LOW_VDSO = 1 << 0,
	STORED_COMPLETE = 1 << 1,
	STORED_VERIFIED = 1 << 2,
	STORED_HAS_VERSION = 1 << 3,
};

_Static_assert(KSYM_SYMBOL_FUNCTION == 1 && KSYM_SYMBOL_DATA == 2 && KSYM_SYMBOL_GLOBAL == 4 &&
		       KSYM_SYMBOL_WEAK == 8 && KSYM_SYMBOL_SIZED == 16,
	       "the symbol flags are on disk");

struct piece {
	struct ksym_user_key key;
	struct ksym_build_id build_id; /* of the file, which the key may lack */
	unsigned int flags;
	struct ksym_bytes rest; /* the compressed symbols, or the content id */
};

static void put_number(struct ksym_buf *out, uint64_t value, unsigned int size)
{
	for (unsigned int i = 0; i < size; i++)
		ksym_buf_putc(out, (char)(value >> 8 * i));
}

static void put_string(struct ksym_buf *out, const char *text)
{
	ksym_buf_put(out, text, strlen(text) + 1);
}

static void put_build_id(struct ksym_buf *out, const struct ksym_build_id *id)
{
	put_number(out, id->size, 1);
	ksym_buf_put(out, id->bytes, id->size);
}

static void put_identity(struct ksym_buf *out, const struct ksym_user_key *key,
			 const struct ksym_build_id *build_id, unsigned int flags)
{
	put_string(out, key->path);
	put_build_id(out, &key->build_id);
	put_number(out, key->device_major, 4);
	put_number(out, key->device_minor, 4);
	put_number(out, key->inode, 8);
	put_number(out, key->inode_generation, 8);
	put_build_id(out, build_id);
	put_number(out,
		   flags | (key->low_vdso ? STORED_LOW_VDSO : 0) |
			   (key->version ? STORED_HAS_VERSION : 0),
		   1);
	if (key->version)
		put_number(out, key->version, 8);
}

static bool is_reused(const struct ksym_user_names *names, struct ksym_symbol symbol)
{
	const struct ksym_spans *reused = &names->reused;
	size_t above = ksym_upper_bound_keyed(reused->at, reused->len, sizeof(*reused->at),
					      symbol.start + symbol.size - 1);

	return above && reused->at[above - 1].end > symbol.start;
}

static void put_triple(struct ksym_buf *out, uint64_t first, uint64_t second, uint64_t third)
{
	put_number(out, first, 8);
	put_number(out, second, 8);
	put_number(out, third, 8);
}

/* The reused ranges, widened to the symbols that are left out for touching them. */
static void put_reused(struct ksym_buf *out, const struct ksym_user_names *names)
{
	uint64_t done = 0;

	ksym_vec_for_each(range, &names->reused) {
		uint64_t start = range->start, end = range->end;
		struct ksym_symbol symbol;

		if (ksym_symtab_find(names->table, start, &symbol))
			start = symbol.start;
		if (ksym_symtab_find(names->table, end - 1, &symbol))
			end = KSYM_MAX(end, symbol.start + symbol.size);
		if (end > done)
			put_triple(out, end, KSYM_MAX(start, done), 0);
		done = KSYM_MAX(done, end);
	}
}

static void put_names(struct ksym_buf *out, const struct ksym_user_names *names)
{
	uint64_t previous = 0, count = 0;

	put_number(out, names->ranges.len, 4);
	ksym_vec_for_each(range, &names->ranges) {
		put_triple(out, range->offset, range->address, range->size);
		put_string(out, range->section ? range->section : "");
	}

	for (size_t i = 0; i < ksym_symtab_count(names->table); i++)
		count += !is_reused(names, ksym_symtab_at(names->table, i));
	put_number(out, count, 4);
	for (size_t i = 0; i < ksym_symtab_count(names->table); i++) {
		struct ksym_symbol symbol = ksym_symtab_at(names->table, i);

		if (is_reused(names, symbol))
			continue;
		put_number(out, symbol.start - previous, 8);
		put_number(out, symbol.size, 8);
		put_number(out, symbol.flags, 1);
		put_string(out, symbol.name);
		previous = symbol.start;
	}

	put_reused(out, names);
	ksym_vec_for_each(remnant, &names->remnants) {
		struct ksym_symbol symbol;

		if (ksym_symtab_find(names->table, remnant->start, &symbol) &&
		    !is_reused(names, symbol))
			put_triple(out, remnant->start, remnant->line_start, remnant->line_size);
	}
}

static uint32_t checksum(const void *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

static void put_piece(struct ksym_buf *piece, const struct ksym_buf *body)
{
	put_number(piece, FORMAT_VERSION, 4);
	put_number(piece, checksum(body->data, body->len), 4);
	ksym_buf_put(piece, body->data, body->len);
	piece->failed |= body->failed;
}

void ksym_user_file_encode(const struct ksym_user_map *map, const struct ksym_user_file_id *id,
			   struct ksym_buf *piece)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf body = { 0 };
	struct ksym_user_key key = ksym_user_key_of(map);

	put_identity(&body, &key, &id->build_id, 0);
	put_build_id(&body, &id->content);
	put_piece(piece, &body);
}

struct ksym_error *ksym_user_image_encode(struct ksym_image *image, struct ksym_buf *piece)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf body = { 0 };
	const struct ksym_user_image *user;
	size_t room, size;

	if (image->ops != &ksym_user_elf_ops && image->ops != &ksym_user_jit_ops)
		return NULL;
	KSYM_TRY(ksym_image_load(image));
	user = ksym_user_image_of(image);
	if (!user->names.table || user->names.trust == KSYM_TRUST_REJECTED || user->pid_reused_at)
		return NULL;

	put_names(&plain, &user->names);
	if (plain.len > MAX_PLAIN_SIZE)
		return ksym_error_coded(EFBIG, "%s: its symbols take more than the limit of %d MiB",
					image->path, MAX_PLAIN_SIZE >> 20);
	put_identity(&body, &user->key, &user->image.build_id,
		     (user->names.complete ? STORED_COMPLETE : 0) |
			     (user->names.trust == KSYM_TRUST_VERIFIED ? STORED_VERIFIED : 0));
	room = ZSTD_compressBound(plain.len);
	KSYM_TRY_ALLOC(!plain.failed && ksym_buf_reserve(&body, room) && !body.failed);
	size = ZSTD_compress(body.data + body.len, room, plain.data, plain.len, COMPRESSION_LEVEL);
	KSYM_TRY_ALLOC(!ZSTD_isError(size));
	body.len += size;

	put_piece(piece, &body);
	KSYM_TRY_ALLOC(!piece->failed);
	return NULL;
}

static struct ksym_build_id take_build_id(struct ksym_cursor *in)
{
	uint8_t size = ksym_cursor_u8(in);
	const void *bytes = ksym_cursor_take(in, size);

	return ksym_build_id_make(bytes, bytes ? size : 0);
}

static struct piece take_identity(struct ksym_cursor *in)
{
	struct piece stored = { .key.path = ksym_cursor_string(in) };

	stored.key.build_id = take_build_id(in);
	stored.key.device_major = ksym_cursor_u32(in);
	stored.key.device_minor = ksym_cursor_u32(in);
	stored.key.inode = ksym_cursor_u64(in);
	stored.key.inode_generation = ksym_cursor_u64(in);
	stored.build_id = take_build_id(in);
	stored.flags = ksym_cursor_u8(in);
	stored.key.low_vdso = stored.flags & STORED_LOW_VDSO;
	if (stored.flags & STORED_HAS_VERSION)
		stored.key.version = ksym_cursor_u64(in);
	stored.rest = (struct ksym_bytes){ in->at, in->left };
	return stored;
}

/* The key under which symbols serve every file with their build id. */
static struct ksym_user_key key_of_build(const struct ksym_build_id *id)
{
	return (struct ksym_user_key){ .path = "", .build_id = *id };
}

static struct piece *find_piece(const struct ksym_index *index, const struct ksym_user_key *key)
{
	uint64_t hash = ksym_user_key_hash(key);
	struct piece *stored;

	ksym_index_for_each(stored, index, hash) {
		if (ksym_user_key_equal(&stored->key, key))
			break;
	}
	return stored;
}

/* A later piece replaces an earlier one. */
static struct ksym_error *remember(struct ksym_user_images *images, struct ksym_index *index,
				   const struct piece *stored)
{
	struct piece *slot = find_piece(index, &stored->key);

	if (slot) {
		*slot = *stored;
		return NULL;
	}
	slot = ksym_arena_copy(&images->arena, stored, sizeof(*stored));
	KSYM_TRY_ALLOC(slot && ksym_index_add(index, ksym_user_key_hash(&slot->key), slot));
	return NULL;
}

static void warn_of_damage(const struct ksym_user_images *images)
{
	ksym_warn(images->symbol_opts->log,
		  "some of the program symbols in the recording are damaged, and are not used");
}

/* Adds a piece to `index`. A damaged one leaves `out` empty. */
static struct ksym_error *add_piece(struct ksym_user_images *images, struct ksym_index *index,
				    struct ksym_bytes bytes, struct piece *out)
{
	struct ksym_cursor in = ksym_cursor_make(bytes.data, bytes.size, KSYM_HOST_BIG_ENDIAN);
	uint32_t version = ksym_cursor_u32(&in), expected = ksym_cursor_u32(&in);
	struct piece piece;

	if (in.failed || !in.left || checksum(in.at, in.left) != expected) {
		warn_of_damage(images);
		return NULL;
	}
	if (version != FORMAT_VERSION) {
		ksym_warn(
			images->symbol_opts->log,
			"the recording has program symbols in format %u, which needs a newer ksym",
			version);
		return NULL;
	}

	in.at = ksym_arena_copy(&images->arena, in.at, in.left);
	KSYM_TRY_ALLOC(in.at);
	piece = take_identity(&in);
	if (in.failed) {
		warn_of_damage(images);
		return NULL;
	}
	*out = piece;
	if (piece.key.version)
		KSYM_TRY(ksym_user_add_version(images, &piece.key));
	return remember(images, index, &piece);
}

struct ksym_error *ksym_user_images_add_symbols(struct ksym_user_images *images,
						struct ksym_bytes piece)
{
	struct piece stored = { 0 };

	KSYM_TRY(add_piece(images, &images->stored, piece, &stored));
	stored.key = key_of_build(&stored.build_id);
	return stored.build_id.size ? remember(images, &images->stored, &stored) : NULL;
}

struct ksym_error *ksym_user_images_add_file(struct ksym_user_images *images,
					     struct ksym_bytes piece)
{
	return add_piece(images, &images->identities, piece, &(struct piece){ 0 });
}

/* The piece may come from a record that was synthesized from /proc, without a generation. */
static const struct piece *piece_for_file(const struct ksym_index *index, struct ksym_user_key key)
{
	const struct piece *piece = index->count ? find_piece(index, &key) : NULL;

	key.inode_generation = 0;
	return piece || !index->count ? piece : find_piece(index, &key);
}

struct ksym_user_file_id ksym_user_stored_id(const struct ksym_user_image *user)
{
	const struct piece *piece = piece_for_file(&user->images->identities, user->key);
	struct ksym_cursor in;

	if (!piece)
		return (struct ksym_user_file_id){ 0 };
	in = ksym_cursor_make(piece->rest.data, piece->rest.size, false);
	return (struct ksym_user_file_id){ piece->build_id, take_build_id(&in) };
}

static struct ksym_error *take_ranges(struct ksym_cursor *in, struct ksym_user_names *names,
				      struct ksym_symtab_builder *builder)
{
	for (uint32_t count = ksym_cursor_u32(in); count && !in->failed; count--) {
		struct ksym_code_range range = { .offset = ksym_cursor_u64(in) };
		const char *section;

		range.address = ksym_cursor_u64(in);
		range.size = ksym_cursor_u64(in);
		section = ksym_cursor_string(in);
		if (*section)
			KSYM_TRY_ALLOC(range.section = ksym_arena_strdup(&names->arena, section));
		KSYM_TRY_ALLOC(ksym_vec_push(&names->ranges, range));
		KSYM_TRY(ksym_symtab_add_limit(builder, range.offset + range.size));
	}
	return NULL;
}

static struct ksym_error *take_reused(struct ksym_cursor *in, struct ksym_spans *reused)
{
	for (uint64_t done = 0; reused->len < KSYM_MAX_SYMBOLS;) {
		struct ksym_cursor next = *in;
		uint64_t end = ksym_cursor_u64(&next), start = ksym_cursor_u64(&next);

		if (ksym_cursor_u64(&next) || next.failed || start < done || end <= start)
			break;
		KSYM_TRY(ksym_spans_add(reused, start, end, 0));
		done = end;
		*in = next;
	}
	return NULL;
}

static struct ksym_error *take_remnants(struct ksym_cursor *in, uint32_t symbols,
					struct ksym_jit_remnants *remnants)
{
	while (in->left && !in->failed && remnants->len < symbols) {
		struct ksym_jit_remnant remnant = { ksym_cursor_u64(in) };

		remnant.line_start = ksym_cursor_u64(in);
		remnant.line_size = ksym_cursor_u64(in);
		in->failed |= remnant.line_start > remnant.start;
		KSYM_TRY_ALLOC(ksym_vec_push(remnants, remnant));
	}
	return NULL;
}

static struct ksym_error *unpack_names(struct ksym_bytes packed, struct ksym_user_names *names)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder = ksym_symtab_builder_new(0);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_cursor in;
	uint64_t start = 0;
	uint32_t count;

	KSYM_TRY_ALLOC(builder);
	if (ksym_is_packed(packed.data, packed.size))
		KSYM_TRY(ksym_unpack(packed.data, packed.size, MAX_PLAIN_SIZE, &plain));
	in = ksym_cursor_make(plain.data, plain.len, KSYM_HOST_BIG_ENDIAN);
	KSYM_TRY(take_ranges(&in, names, builder));

	count = ksym_cursor_u32(&in);
	for (uint32_t i = 0; i < count && !in.failed; i++) {
		uint64_t step = ksym_cursor_u64(&in), size = ksym_cursor_u64(&in);
		uint8_t flags = ksym_cursor_u8(&in);
		const char *name = ksym_cursor_string(&in);

		KSYM_TRY(ksym_symtab_add(builder, name, strlen(name), start += step, size, flags));
	}
	KSYM_TRY(take_reused(&in, &names->reused));
	KSYM_TRY(take_remnants(&in, count, &names->remnants));
	return in.failed ? ksym_error_new("cut short") : ksym_symtab_build(builder, &names->table);
}

static const struct piece *stored_for(const struct ksym_user_image *user)
{
	struct ksym_build_id id = ksym_user_recorded_id(user);
	const struct piece *stored = piece_for_file(&user->images->stored, user->key);
	struct ksym_user_key key;

	if (!id.size || (stored && ksym_build_id_equal(&stored->build_id, &id)))
		return stored;
	key = key_of_build(&id);
	return find_piece(&user->images->stored, &key);
}

struct ksym_error *ksym_user_read_embedded(struct ksym_user_image *user,
					   struct ksym_user_names *names)
{
	const struct piece *stored = stored_for(user);
	struct ksym_error *err;

	if (!stored)
		return NULL;
	err = unpack_names(stored->rest, names);
	if (err) {
		ksym_user_names_free(names);
		if (ksym_error_code(err) != ENOMEM)
			warn_of_damage(user->images);
		return ksym_user_add_failure(user, "snapshot", SOURCE, err);
	}

	names->source = SOURCE;
	names->complete = stored->flags & STORED_COMPLETE;
	names->trust = stored->flags & STORED_VERIFIED ? KSYM_TRUST_VERIFIED : KSYM_TRUST_UNREFUTED;
	return ksym_user_add_verdict(user,
				     (struct ksym_verdict){ "snapshot", SOURCE, names->trust, true,
							    "stored with the samples" });
}
