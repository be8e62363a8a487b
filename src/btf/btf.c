// SPDX-License-Identifier: MIT
#include "btf/btf.h"

#include <bpf/libbpf.h>
#include <byteswap.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "base/file.h"

enum {
	MAX_TYPE_DEPTH = 128,
	FIRST_HEADER_SIZE = 24,
};

/* libbpf has one print callback for the whole process, so the program's own is put back. */
static pthread_mutex_t libbpf_print_lock = PTHREAD_MUTEX_INITIALIZER;

static libbpf_print_fn_t mute_libbpf(void)
{
	pthread_mutex_lock(&libbpf_print_lock);
	return libbpf_set_print(NULL);
}

static void unmute_libbpf(const libbpf_print_fn_t *print)
{
	libbpf_set_print(*print);
	pthread_mutex_unlock(&libbpf_print_lock);
}

/*
 * Linux 7.2's header goes on with the place of a layout section, which is not needed here, and an
 * older libbpf refuses that in the other byte order. Points `bytes` to a copy without those fields.
 */
static struct ksym_error *shorten_header(struct ksym_bytes *bytes, struct ksym_buf *copy)
{
	struct ksym_cursor in = ksym_cursor_make(bytes->data, bytes->size, false);
	uint32_t size;

	in.swap = ksym_cursor_u16(&in) != BTF_MAGIC;
	ksym_cursor_u16(&in); /* the version and flags */
	size = ksym_cursor_u32(&in);
	if (size <= FIRST_HEADER_SIZE || size > bytes->size)
		return NULL;
	ksym_buf_put(copy, bytes->data, FIRST_HEADER_SIZE);
	ksym_buf_put(copy, bytes->data + size, bytes->size - size);
	KSYM_TRY_ALLOC(!copy->failed);
	size = in.swap ? bswap_32(FIRST_HEADER_SIZE) : FIRST_HEADER_SIZE;
	memcpy(copy->data + offsetof(struct btf_header, hdr_len), &size, sizeof(size));
	*bytes = (struct ksym_bytes){ (const uint8_t *)copy->data, copy->len };
	return NULL;
}

struct ksym_error *ksym_btf_parse(struct ksym_bytes bytes, struct btf **out)
{
	KSYM_AUTO(unmute_libbpf) libbpf_print_fn_t print KSYM_UNUSED = mute_libbpf();
	KSYM_AUTO(ksym_buf_free) struct ksym_buf copy = { 0 };

	KSYM_TRY(shorten_header(&bytes, &copy));
	*out = btf__new(bytes.data, (uint32_t)KSYM_MIN(bytes.size, UINT32_MAX));
	KSYM_TRY_ALLOC(*out || errno != ENOMEM || !bytes.size);
	return NULL;
}

/* btf__resolve_size() stops at 32 bits, and older ones follow an id that the BTF lacks. */
uint64_t ksym_btf_size(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type;
	uint64_t count = 1;

	for (int depth = 0; depth < MAX_TYPE_DEPTH && id && (type = btf__type_by_id(btf, id));
	     depth++) {
		if (btf_is_ptr(type))
			return count * btf__pointer_size(btf);
		if (btf_is_int(type) || btf_is_composite(type) || btf_is_any_enum(type) ||
		    btf_is_float(type))
			return count * type->size;
		if (!btf_is_array(type) && !btf_is_mod(type) && !btf_is_typedef(type))
			break;
		count *= btf_is_array(type) ? btf_array(type)->nelems : 1;
		id = btf_is_array(type) ? btf_array(type)->type : type->type;
	}
	return 0;
}

struct ksym_bytes ksym_btf_strings(struct ksym_bytes bytes)
{
	struct ksym_cursor all = ksym_cursor_make(bytes.data, bytes.size, false), in = all, strings;
	uint32_t header_size, offset;

	in.swap = ksym_cursor_u16(&in) != BTF_MAGIC;
	ksym_cursor_u16(&in); /* the version and flags */
	header_size = ksym_cursor_u32(&in);
	ksym_cursor_u64(&in); /* where the types are */
	offset = ksym_cursor_u32(&in);
	ksym_cursor_take(&all, (uint64_t)header_size + offset);
	strings = ksym_cursor_split(&all, ksym_cursor_u32(&in));
	if (!strings.left || strings.at[strings.left - 1])
		return (struct ksym_bytes){ 0 };
	return (struct ksym_bytes){ strings.at, strings.left };
}

/* Offsets count on from the base's strings, so with another base they point into the middle of
 * names. */
static bool fits_base(const struct btf *btf, const struct btf *base)
{
	for (uint32_t id = btf__type_cnt(base); id < btf__type_cnt(btf); id++) {
		uint32_t name = btf__type_by_id(btf, id)->name_off;
		const char *before = name ? btf__name_by_offset(btf, name - 1) : "";

		if (!before || *before || !btf__name_by_offset(btf, name))
			return false;
	}
	return true;
}

struct ksym_error *ksym_btf_parse_split(struct ksym_bytes bytes, struct btf *base, struct btf **out)
{
	KSYM_AUTO(unmute_libbpf) libbpf_print_fn_t print KSYM_UNUSED = mute_libbpf();
	/* Before 1.4, libbpf takes split BTF only from a file. */
	KSYM_AUTO(ksym_closep) int fd = memfd_create("btf", MFD_CLOEXEC);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf copy = { 0 };
	char path[32];

	if (fd < 0)
		return ksym_error_os(errno, "memfd_create");
	KSYM_TRY(shorten_header(&bytes, &copy));
	KSYM_TRY(ksym_write_all(fd, "a module's BTF", bytes.data, bytes.size));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	*out = btf__parse_raw_split(path, base);
	KSYM_TRY_ALLOC(*out || errno != ENOMEM);
	if (*out && !fits_base(*out, base))
		btf__free(KSYM_TAKE(*out));
	return NULL;
}

struct btf *ksym_btf_from_kernel(uint32_t id)
{
	KSYM_AUTO(unmute_libbpf) libbpf_print_fn_t print KSYM_UNUSED = mute_libbpf();

	return btf__load_from_kernel_by_id(id);
}
