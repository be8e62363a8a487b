// SPDX-License-Identifier: MIT
#include "boot/payload.h"

#include <elf.h>

#include "base/pages.h"
#include "base/unpack.h"
#include "symtab/banner.h"

#ifndef EM_LOONGARCH
#define EM_LOONGARCH 258
#endif

#define CPIO_MAGIC "07070"
/* With the first byte of lzop's version: a kernel's own decompressor has the magic alone. */
#define LZO_MAGIC "\x89LZO\0\r\n\x1a\n\x10"

enum {
	/* A unified kernel image around EFI zboot around a compressed Image has three. */
	MAX_LAYERS = 6,
	MAX_KERNEL_SIZE = 1 << 30,
	/* Bytes that only look like the start of a stream fail before they give this much. */
	MIN_KERNEL_SIZE = 16 << 10,
	MAX_STREAMS_TRIED = 1024,

	IMAGE_MAGIC_AT = 0x30, /* with the field before it */
	UIMAGE_HEADER_SIZE = 64,
	UIMAGE_TYPE_MULTI = 4,
	PE_SECTION_SIZE = 40,
};

/* Signatures that tell a boot image, and often its architecture. */
static const struct signature {
	size_t at;
	const char *magic;
	uint16_t machine;
} signatures[] = {
	{ 0x202, "HdrS" },		      /* bzImage, of either width */
	{ 0x38, "ARM\x64", EM_AARCH64 },      /* Image */
	{ 0x38, "RSC\x05", EM_RISCV },	      /* Image */
	{ 0x24, "\x18\x28\x6f\x01", EM_ARM }, /* zImage */
	{ 0x24, "\x01\x6f\x28\x18", EM_ARM }, /* zImage, big-endian */
	{ 0x10008, "S390EP", EM_S390 },	      /* bzImage */
	{ 0x38, "\xcd\x23\x82\x81" },	      /* any EFI stub */
	{ 0, "\x27\x05\x19\x56" },	      /* uImage */
	{ 0, "\xd0\x0d\xfe\xed" },	      /* FIT */
	{ 0, "ANDROID!" },		      /* boot.img */
};

static bool has_magic(struct ksym_bytes bytes, size_t at, const char *magic)
{
	return at <= bytes.size && strlen(magic) <= bytes.size - at &&
	       !memcmp(bytes.data + at, magic, strlen(magic));
}

static struct ksym_cursor cursor_at(struct ksym_bytes bytes, uint64_t at, bool big_endian)
{
	struct ksym_cursor in =
		ksym_cursor_make(bytes.data, bytes.size, big_endian != KSYM_HOST_BIG_ENDIAN);

	ksym_cursor_take(&in, at);
	return in;
}

static uint32_t le32_at(struct ksym_bytes bytes, uint64_t at)
{
	struct ksym_cursor in = cursor_at(bytes, at, false);

	return ksym_cursor_u32(&in);
}

/* The offset of a PE file's COFF header, or 0. */
static uint64_t coff_header(struct ksym_bytes bytes)
{
	uint32_t at = le32_at(bytes, 0x3c);

	return has_magic(bytes, 0, "MZ") && le32_at(bytes, at) == ('P' | 'E' << 8) ? at + 4ULL : 0;
}

/* Returns whether the bytes have a boot image's signature. */
static bool note_signatures(struct ksym_boot_payload *payload, struct ksym_bytes bytes)
{
	/* U-Boot's IH_ARCH_* numbers. */
	static const uint16_t uimage_machines[] = {
		[2] = EM_ARM, [3] = EM_386,	 [5] = EM_MIPS,	   [6] = EM_MIPS,
		[7] = EM_PPC, [22] = EM_AARCH64, [24] = EM_X86_64, [26] = EM_RISCV,
	};
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		if (has_magic(bytes, signatures[i].at, signatures[i].magic)) {
			payload->machine = signatures[i].machine ?: payload->machine;
			any = true;
		}
	}
	if (coff_header(bytes) && (le32_at(bytes, coff_header(bytes)) & 0xffff) == 0x6264)
		payload->machine = EM_LOONGARCH;
	if (bytes.size > UIMAGE_HEADER_SIZE && has_magic(bytes, 0, "\x27\x05\x19\x56") &&
	    bytes.data[29] < ARRAY_SIZE(uimage_machines))
		payload->machine = uimage_machines[bytes.data[29]];
	return any;
}

/* Where a header says that the next layer lies. `format` is NULL if there is no such header. */
struct inner {
	const char *format;
	uint64_t at, size;
};

static struct inner unified_image_kernel(struct ksym_bytes bytes)
{
	uint64_t header = coff_header(bytes);
	uint64_t at = header + 20 + (le32_at(bytes, header + 16) & 0xffff);

	for (uint32_t left = header ? le32_at(bytes, header) >> 16 : 0; left;
	     left--, at += PE_SECTION_SIZE)
		if (le32_at(bytes, at + 4) == ('u' | 'x' << 8) && has_magic(bytes, at, ".linux"))
			return (struct inner){ "unified kernel image", le32_at(bytes, at + 20),
					       KSYM_MIN(le32_at(bytes, at + 8),
							le32_at(bytes, at + 16)) };
	return (struct inner){ 0 };
}

static struct inner uimage_kernel(struct ksym_bytes bytes)
{
	struct ksym_cursor in = cursor_at(bytes, 12, true);
	struct inner inner = { "uImage", UIMAGE_HEADER_SIZE, ksym_cursor_u32(&in) };

	/* Several files are preceded by their sizes and a zero. The kernel is the first. */
	if (bytes.size > UIMAGE_HEADER_SIZE && bytes.data[30] == UIMAGE_TYPE_MULTI) {
		in = cursor_at(bytes, UIMAGE_HEADER_SIZE, true);
		inner.size = ksym_cursor_u32(&in);
		while (ksym_cursor_u32(&in))
			;
		inner.at = bytes.size - in.left;
	}
	return inner;
}

static struct inner find_inner(struct ksym_bytes bytes)
{
	/* x86's boot protocol has the payload's place from version 2.08. */
	if (has_magic(bytes, 0x202, "HdrS") && (le32_at(bytes, 0x206) & 0xffff) >= 0x208)
		return (struct inner){ "bzImage",
				       ((bytes.data[0x1f1] ?: 4) + 1) * 512ULL +
					       le32_at(bytes, 0x248),
				       le32_at(bytes, 0x24c) };
	if (has_magic(bytes, 0, "MZ") && has_magic(bytes, 4, "zimg"))
		return (struct inner){ "EFI zboot image", le32_at(bytes, 8), le32_at(bytes, 12) };
	if (has_magic(bytes, 0, "\x27\x05\x19\x56"))
		return uimage_kernel(bytes);
	return unified_image_kernel(bytes);
}

/* An uncompressed Image that lies somewhere in a container, such as a FIT or a boot.img. */
static struct inner embedded_image(const struct ksym_boot_payload *payload)
{
	static const char magics[][12] = { "\0\0\0\0\0\0\0\0ARM\x64", "RISCV\0\0\0RSC\x05" };
	struct ksym_bytes bytes = payload->bytes;

	for (size_t i = 0; i < ARRAY_SIZE(magics) && !has_magic(bytes, 0, ELFMAG); i++) {
		const uint8_t *hit =
			memmem(bytes.data, payload->table.names_at, magics[i], sizeof(*magics));
		size_t at = hit ? (size_t)(hit - bytes.data) : 0;

		if (at > IMAGE_MAGIC_AT)
			return (struct inner){ "Image", at - IMAGE_MAGIC_AT,
					       bytes.size - (at - IMAGE_MAGIC_AT) };
	}
	return (struct inner){ 0 };
}

static void take_buf(struct ksym_boot_payload *payload, struct ksym_buf *buf)
{
	ksym_blob_free(&payload->blob);
	payload->blob = (struct ksym_blob){ (uint8_t *)KSYM_TAKE(buf->data), buf->len };
	payload->bytes = (struct ksym_bytes){ payload->blob.data, payload->blob.size };
}

static struct ksym_error *open_inner(struct ksym_boot_payload *payload, struct inner inner)
{
	struct ksym_cursor in = cursor_at(payload->bytes, inner.at, false);
	struct ksym_bytes bytes = { ksym_cursor_take(&in, inner.size), inner.size };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	size_t expected;

	if (in.failed)
		return ksym_error_new("the %s is cut short", inner.format);
	if (has_magic(bytes, 0, "BZh") || has_magic(bytes, 0, "\x89LZO"))
		return ksym_error_new("the %s is compressed with %s, which is not supported",
				      inner.format, *bytes.data == 'B' ? "bzip2" : "LZO");
	if (!ksym_is_packed(bytes.data, bytes.size)) {
		ksym_buf_put(&plain, bytes.data, bytes.size);
		KSYM_TRY_ALLOC(!plain.failed);
	} else {
		/* Most payloads end with their plain size. LZ4 needs room for a whole block. */
		expected = le32_at(bytes, bytes.size - 4);
		if (expected / 32 < bytes.size && expected < MAX_KERNEL_SIZE) {
			KSYM_TRY_ALLOC(ksym_buf_reserve(&plain, expected + (9 << 20)));
			ksym_pages_prefer_huge(plain.data, expected);
		}
		KSYM_TRY(ksym_unpack_one(bytes.data, bytes.size, MAX_KERNEL_SIZE, &plain));
	}
	take_buf(payload, &plain);
	return NULL;
}

static bool has_banner(const void *data, size_t size)
{
	const char *release;

	return ksym_banner_release(data, size, &release);
}

/*
 * For a zImage and the like, whose header does not say where the payload is: unpacks the first
 * stream that may be a kernel. Leaves `*opened` false if there is none.
 */
static struct ksym_error *open_first_stream(struct ksym_boot_payload *payload, bool needs_banner,
					    bool *opened)
{
	struct ksym_bytes bytes = payload->bytes;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	size_t unpacked = 0;

	for (size_t at = 0, tried = 0;
	     at < bytes.size && tried < MAX_STREAMS_TRIED && unpacked < MAX_KERNEL_SIZE; at++) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (!ksym_is_packed(bytes.data + at, bytes.size - at))
			continue;
		tried++;
		plain.len = 0;
		err = ksym_unpack_one(bytes.data + at, bytes.size - at, MAX_KERNEL_SIZE, &plain);
		KSYM_TRY_ALLOC(!plain.failed && (!err || ksym_error_code(err) != ENOMEM));
		unpacked += plain.len;
		if (plain.len < MIN_KERNEL_SIZE ||
		    !memcmp(plain.data, CPIO_MAGIC, strlen(CPIO_MAGIC)) ||
		    (needs_banner && !has_banner(plain.data, plain.len)))
			continue;
		KSYM_TRY(KSYM_TAKE(err));
		take_buf(payload, &plain);
		*opened = true;
		break;
	}
	return NULL;
}

/* Sets `*opened` if the table is not in these bytes, but may be in the next layer. */
static struct ksym_error *search_layer(struct ksym_boot_payload *payload, bool is_boot_image,
				       bool *opened)
{
	struct ksym_bytes bytes = payload->bytes;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = ksym_linked_kallsyms_find(bytes, &payload->table);
	struct inner inner = { 0 };
	bool banner;

	if (!err && !has_magic(bytes, 0x38, "ARM\x64") && !has_magic(bytes, 0x38, "RSC\x05"))
		inner = embedded_image(payload);
	if (err ? ksym_error_code(err) == ENOMEM : !inner.format)
		return KSYM_TAKE(err);
	ksym_linked_kallsyms_free(&payload->table);
	*opened = inner.format;
	if (inner.format)
		return open_inner(payload, inner);

	/*
	 * A stream in the kernel itself is its configuration or its initramfs. But LZ4 and LZO
	 * leave pieces of a kernel readable, so these bytes may only look like one.
	 */
	banner = has_banner(bytes.data, bytes.size);
	KSYM_TRY(open_first_stream(payload, banner || ksym_error_code(err) != ENOENT, opened));
	if (*opened)
		return NULL;
	if (ksym_error_code(err) != ENOENT)
		return KSYM_TAKE(err);
	if (banner && !memmem(bytes.data, bytes.size, LZO_MAGIC, sizeof(LZO_MAGIC) - 1))
		return ksym_error_coded(ENOEXEC, "the kernel was built without CONFIG_KALLSYMS");
	if (!is_boot_image)
		return ksym_error_coded(ENOEXEC, "not an ELF file or a boot image");
	return ksym_error_new("the boot image is damaged, or is compressed with something "
			      "other than gzip, xz, LZMA, LZ4 or zstd");
}

struct ksym_error *ksym_boot_payload_find(struct ksym_boot_payload *payload)
{
	bool is_boot_image = false;

	for (int layer = 0; layer < MAX_LAYERS; layer++) {
		struct inner inner = find_inner(payload->bytes);
		bool opened = inner.format;

		is_boot_image |= note_signatures(payload, payload->bytes);
		KSYM_TRY(inner.format ? open_inner(payload, inner)
				      : search_layer(payload, is_boot_image, &opened));
		if (!opened)
			return NULL;
	}
	return ksym_error_coded(EFBIG, "the boot image has more than the limit of %d layers",
				MAX_LAYERS);
}

void ksym_boot_payload_free(struct ksym_boot_payload *payload)
{
	ksym_blob_free(&payload->blob);
	ksym_linked_kallsyms_free(&payload->table);
}
