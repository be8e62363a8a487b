// SPDX-License-Identifier: MIT
#include "kernel/snapshot/format.h"

#include <endian.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/pages.h"
#include "dwarf/encoding.h"
#include "space/reason.h"

enum {
	VERSION = 1,
	/* The fastest level with entropy coding: the recorder waits for it. */
	ZSTD_LEVEL = 1,
	/* More than any kernel has modules. */
	MAX_SYMLISTS = 1 << 20,
	SMALLEST_ENTRY = 4,
	/* More than symbols compress by. */
	USUAL_RATIO = 8,
	/* Tighter than for a file, as a recording may hold any number of pieces. */
	MAX_RATIO = 256,
	ALWAYS_UNPACKED = 64 << 10,
};

struct ksym_snapshot *ksym_snapshot_new(enum ksym_snapshot_kind kind, const char *module,
					uint64_t time)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = calloc(1, sizeof(*piece));

	if (!piece)
		return NULL;
	*piece = (struct ksym_snapshot){ .kind = kind,
					 .time = time,
					 .module = ksym_module_name(module) };
	if (kind == KSYM_SNAPSHOT_FIRST)
		ksym_error_free(ksym_source_new(
			&(struct ksym_source_paths){ &ksym_snapshot_source_ops }, &piece->source));
	return kind != KSYM_SNAPSHOT_FIRST || piece->source ? KSYM_TAKE(piece) : NULL;
}

void ksym_snapshot_free(struct ksym_snapshot *snapshot)
{
	if (!snapshot)
		return;
	ksym_source_free(snapshot->source);
	ksym_symlist_free(snapshot->symlist);
	free(snapshot);
}

static void put_number(struct ksym_buf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		ksym_buf_putc(out, (char)(value | 0x80));
	ksym_buf_putc(out, (char)value);
}

static void put_checksum(struct ksym_buf *out, const void *bytes, size_t size)
{
	uint64_t checksum = htole64(ksym_hash_bytes(bytes, size, 0));

	ksym_buf_put(out, &checksum, sizeof(checksum));
}

static void put_string(struct ksym_buf *out, const char *text)
{
	ksym_buf_put(out, text ?: "", strlen(text ?: "") + 1);
}

/* Column by column, which compresses better and faster than row by row. */
static void put_entries(struct ksym_buf *out, const struct ksym_symlist *symlist,
			const struct ksym_entries *list)
{
	uint64_t previous = 0;

	put_number(out, list->len);
	ksym_vec_for_each(entry, list) {
		put_number(out, entry->address - previous);
		previous = entry->address;
	}
	ksym_vec_for_each(entry, list)
		put_number(out, entry->size);
	ksym_vec_for_each(entry, list)
		ksym_buf_putc(out, (char)entry->flags);
	ksym_vec_for_each(entry, list)
		put_string(out, ksym_symlist_name(symlist, entry));
}

static void put_symlist(struct ksym_buf *out, const struct ksym_symlist *symlist)
{
	put_number(out, symlist->kind);
	put_string(out, symlist->name);
	put_string(out, symlist->source);
	put_number(out, symlist->trust);
	put_number(out, symlist->reason);
	put_number(out, symlist->build_id.size);
	ksym_buf_put(out, symlist->build_id.bytes, symlist->build_id.size);
	put_number(out, symlist->base);
	put_number(out, symlist->size);
	put_entries(out, symlist, &symlist->sections);
	put_entries(out, symlist, &symlist->symbols);
}

/* These follow all lists of a piece, where a reader of the first release does not look. */
static void put_data_entries(struct ksym_buf *out, const struct ksym_symlist *symlist)
{
	put_entries(out, symlist, &symlist->per_cpu);
	put_entries(out, symlist, &symlist->bases);
}

static void put_contents(struct ksym_buf *out, const struct ksym_snapshot *piece)
{
	const struct ksym_source *source = piece->source;

	if (piece->symlist) {
		put_symlist(out, piece->symlist);
		put_data_entries(out, piece->symlist);
	}
	if (!source)
		return;

	ksym_buf_reserve(out, source->core->names.len + 6 * source->core->symbols.len);
	put_string(out, source->release);
	put_string(out, source->machine);
	put_symlist(out, source->core);
	put_number(out, source->modules.len + source->generated.len);
	ksym_vec_for_each(symlist, &source->modules)
		put_symlist(out, *symlist);
	ksym_vec_for_each(symlist, &source->generated)
		put_symlist(out, *symlist);

	put_data_entries(out, source->core);
	ksym_vec_for_each(symlist, &source->modules)
		put_data_entries(out, *symlist);
}

static struct ksym_error *compress(const struct ksym_buf *plain, struct ksym_buf *out)
{
	size_t size = ZSTD_compressBound(plain->len);

	KSYM_TRY_ALLOC(!plain->failed);
	if (plain->len > KSYM_MAX_SNAPSHOT_SIZE)
		return ksym_error_coded(
			EFBIG, "the kernel's symbols exceed the snapshot's limit of %zu MiB",
			KSYM_MAX_SNAPSHOT_SIZE >> 20);
	if (!plain->len)
		return NULL;

	KSYM_TRY_ALLOC(ksym_buf_reserve(out, size));
	size = ZSTD_compress(out->data, size, plain->data, plain->len, ZSTD_LEVEL);
	/* With that much room, nothing else can go wrong. */
	KSYM_TRY_ALLOC(!ZSTD_isError(size));
	out->len = size;
	return NULL;
}

struct ksym_error *ksym_snapshot_pack(const struct ksym_snapshot *snapshot, struct ksym_buf *piece)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = { 0 };
	size_t start = piece->len;

	put_contents(&plain, snapshot);
	KSYM_TRY(compress(&plain, &packed));

	put_number(piece, VERSION);
	put_number(piece, snapshot->kind);
	put_number(piece, snapshot->time);
	put_string(piece, snapshot->module.text);
	put_number(piece, plain.len);
	put_number(piece, packed.len);
	put_checksum(piece, packed.data, packed.len);
	KSYM_TRY_ALLOC(!piece->failed);
	put_checksum(piece, piece->data + start, piece->len - start);
	ksym_buf_put(piece, packed.data, packed.len);
	KSYM_TRY_ALLOC(!piece->failed);
	return NULL;
}

static inline uint64_t get_at_most(struct ksym_cursor *in, uint64_t limit)
{
	uint64_t value = ksym_cursor_uleb128(in);

	in->failed |= value > limit;
	return in->failed ? 0 : value;
}

static struct ksym_error *get_entries(struct ksym_cursor *in, struct ksym_symlist *symlist,
				      struct ksym_entries *list)
{
	size_t count =
		get_at_most(in, KSYM_MIN(in->left / SMALLEST_ENTRY, (size_t)KSYM_MAX_SYMBOLS));
	const uint8_t *names;
	uint64_t address = 0;
	size_t size;

	KSYM_TRY_ALLOC(ksym_vec_reserve(list, count));
	ksym_pages_touch(list->at, count * sizeof(*list->at));
	list->len = count;
	ksym_vec_for_each(entry, list) {
		address += get_at_most(in, UINT64_MAX - address);
		entry->address = address;
	}
	ksym_vec_for_each(entry, list)
		entry->size = (uint32_t)get_at_most(
			in, KSYM_MIN(UINT32_MAX, UINT64_MAX - entry->address));
	ksym_vec_for_each(entry, list)
		entry->flags = ksym_cursor_u8(in) & (2 * KSYM_SYMBOL_SIZED - 1);

	names = in->at;
	ksym_vec_for_each(entry, list) {
		size_t offset = symlist->names.len + (size_t)(in->at - names);
		const char *name = ksym_cursor_string(in);

		in->failed |= offset >= KSYM_MAX_ENTRY_NAMES;
		entry->name = (uint32_t)offset;
		if (list == &symlist->symbols)
			ksym_symlist_note_text_marker(symlist, name, entry->address);
	}

	size = (size_t)(in->at - names);
	KSYM_TRY_ALLOC(ksym_buf_reserve(&symlist->names, size));
	ksym_pages_touch(symlist->names.data + symlist->names.len, size);
	ksym_buf_put(&symlist->names, names, size);
	return NULL;
}

static struct ksym_error *malformed(void)
{
	return ksym_error_coded(EBADMSG, "its contents are malformed");
}

static struct ksym_error *get_symlist(struct ksym_cursor *in, struct ksym_symlist **out)
{
	enum ksym_symlist_kind kind = get_at_most(in, KSYM_SYMLIST_GENERATED);
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *symlist =
		ksym_symlist_new(kind, ksym_module_name(ksym_cursor_string(in)).text);
	const char *source = ksym_cursor_string(in);
	const void *id;
	size_t id_size;

	KSYM_TRY_ALLOC(symlist && (!*source || (symlist->source = strdup(source))));
	symlist->trust = get_at_most(in, KSYM_TRUST_VERIFIED);
	symlist->reason = get_at_most(in, KSYM_REASON_COUNT - 1);
	id_size = get_at_most(in, KSYM_BUILD_ID_MAX);
	id = ksym_cursor_take(in, id_size);
	if (id)
		symlist->build_id = ksym_build_id_make(id, id_size);
	symlist->base = ksym_cursor_uleb128(in);
	symlist->size = ksym_cursor_uleb128(in);
	KSYM_TRY(get_entries(in, symlist, &symlist->sections));
	KSYM_TRY(get_entries(in, symlist, &symlist->symbols));

	if (in->failed || !symlist->trust)
		return malformed();
	*out = KSYM_TAKE(symlist);
	return NULL;
}

static struct ksym_error *get_data_entries(struct ksym_cursor *in, struct ksym_symlist *symlist)
{
	if (in->left) {
		KSYM_TRY(get_entries(in, symlist, &symlist->per_cpu));
		KSYM_TRY(get_entries(in, symlist, &symlist->bases));
	}
	return in->failed ? malformed() : NULL;
}

static struct ksym_error *get_load(struct ksym_cursor *in, struct ksym_symlist **out)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;

	KSYM_TRY(get_symlist(in, &symlist));
	KSYM_TRY(get_data_entries(in, symlist));
	*out = KSYM_TAKE(symlist);
	return NULL;
}

static struct ksym_error *get_text(struct ksym_cursor *in, struct ksym_source *source,
				   const char **out)
{
	const char *text = ksym_cursor_string(in);

	KSYM_TRY_ALLOC(!*text || (*out = ksym_arena_strdup(&source->arena, text)));
	return NULL;
}

static struct ksym_error *get_source(struct ksym_cursor *in, struct ksym_source *source)
{
	KSYM_TRY(get_text(in, source, &source->release));
	KSYM_TRY(get_text(in, source, &source->machine));
	KSYM_TRY(get_symlist(in, &source->core));
	source->build_id = source->core->build_id;

	for (uint64_t count = get_at_most(in, MAX_SYMLISTS); count; count--) {
		KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;

		KSYM_TRY(get_symlist(in, &symlist));
		if (symlist->kind == KSYM_SYMLIST_CORE)
			return malformed();
		KSYM_TRY(ksym_source_add(source, KSYM_TAKE(symlist)));
	}

	KSYM_TRY(get_data_entries(in, source->core));
	ksym_vec_for_each(symlist, &source->modules)
		KSYM_TRY(get_data_entries(in, *symlist));
	return NULL;
}

/* In one step, which needs no window and no copy. */
static struct ksym_error *decompress(struct ksym_cursor packed, size_t size, struct ksym_buf *out)
{
	KSYM_TRY_ALLOC(ksym_buf_reserve(out, size));
	ksym_pages_touch(out->data, KSYM_MIN(size, USUAL_RATIO * packed.left));
	out->len = ZSTD_decompress(out->data, size, packed.at, packed.left);
	KSYM_TRY_ALLOC(ZSTD_getErrorCode(out->len) != ZSTD_error_memory_allocation);
	return out->len == size ? NULL : malformed();
}

static struct ksym_error *get_contents(struct ksym_snapshot *piece, struct ksym_cursor packed,
				       uint64_t checksum, uint64_t size)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_cursor in;

	if (packed.failed || ksym_hash_bytes(packed.at, packed.left, 0) != checksum)
		return ksym_error_coded(EBADMSG, "it is damaged: its checksum does not match");
	if (size > KSYM_MAX_SNAPSHOT_SIZE)
		return ksym_error_coded(EFBIG, "it exceeds the limit of %zu MiB",
					KSYM_MAX_SNAPSHOT_SIZE >> 20);
	if (size > ALWAYS_UNPACKED + (uint64_t)packed.left * MAX_RATIO)
		return ksym_error_coded(
			EFBIG, "it unpacks to more than the limit of %d times its size", MAX_RATIO);
	if (size)
		KSYM_TRY(decompress(packed, size, &plain));

	in = ksym_cursor_make(plain.data, plain.len, false);
	if (piece->kind == KSYM_SNAPSHOT_FIRST)
		return get_source(&in, piece->source);
	return piece->kind == KSYM_SNAPSHOT_LOAD && size ? get_load(&in, &piece->symlist) : NULL;
}

struct ksym_error *ksym_snapshot_unpack(struct ksym_bytes bytes, struct ksym_snapshot **out)
{
	struct ksym_cursor in = ksym_cursor_make(bytes.data, bytes.size, KSYM_HOST_BIG_ENDIAN);
	uint64_t version = ksym_cursor_uleb128(&in), kind = ksym_cursor_uleb128(&in),
		 time = ksym_cursor_uleb128(&in);
	const char *module = ksym_cursor_string(&in);
	uint64_t size = ksym_cursor_uleb128(&in), packed_size = ksym_cursor_uleb128(&in);
	uint64_t checksum = ksym_cursor_u64(&in);
	uint64_t header_checksum = ksym_hash_bytes(bytes.data, bytes.size - in.left, 0);
	struct ksym_error *err;

	if (ksym_cursor_u64(&in) != header_checksum || in.failed)
		return ksym_error_coded(EBADMSG,
					"it is damaged: the checksum of its header does not match");
	if (version != VERSION || kind < KSYM_SNAPSHOT_FIRST || kind > KSYM_SNAPSHOT_UNLOAD)
		return ksym_error_coded(ENOTSUP,
					"it is of format %llu, kind %llu, which needs a newer ksym",
					(unsigned long long)version, (unsigned long long)kind);

	KSYM_TRY_ALLOC(*out = ksym_snapshot_new(kind, module, time));
	err = get_contents(*out, ksym_cursor_split(&in, packed_size), checksum, size);
	if (err)
		ksym_source_free(KSYM_TAKE((*out)->source));
	return err;
}
