// SPDX-License-Identifier: MIT
/* The kernel's %p extensions that print memory: network addresses, UUIDs, bytes and bitmaps. */
#include <arpa/inet.h>

#include "tracepoint/expression.h"

/* The offsets in struct sockaddr_in and sockaddr_in6, which all architectures share. */
enum {
	SOCKADDR_PORT = 2,
	SOCKADDR_IPV4 = 4,
	SOCKADDR_FLOW = 4,
	SOCKADDR_IPV6 = 8,
	SOCKADDR_SCOPE = 24,
	FLOW_MASK = 0x0fffffff,
};

static bool has_size(struct ksym_trace_eval *eval, struct ksym_bytes bytes, size_t size)
{
	eval->is_invalid |= bytes.size < size;
	return bytes.size >= size;
}

/* %pI4, or %pi4 with leading zeros. The letters h and l reverse the order of the bytes. */
static void put_ipv4(const struct ksym_trace_eval *eval, const uint8_t *address,
		     const char *extension, struct ksym_buf *out)
{
	bool is_little_endian = eval->kernel->swap == KSYM_HOST_BIG_ENDIAN;
	bool reverse = strchr(extension, 'l') || (strchr(extension, 'h') && is_little_endian);

	for (size_t i = 0; i < 4; i++) {
		if (i)
			ksym_buf_putc(out, '.');
		ksym_buf_put_decimal(out, address[reverse ? 3 - i : i], *extension == 'i' ? 3 : 0,
				     '0');
	}
}

/* %pI6, %pi6 without colons, or the compressed %pI6c. */
static void put_ipv6(const uint8_t *address, const char *extension, struct ksym_buf *out)
{
	char text[INET6_ADDRSTRLEN];

	if (*extension == 'I' && strchr(extension, 'c')) {
		ksym_buf_puts(out, inet_ntop(AF_INET6, address, text, sizeof(text)));
		return;
	}
	for (size_t i = 0; i < 16; i++) {
		if (i && i % 2 == 0 && *extension == 'I')
			ksym_buf_putc(out, ':');
		ksym_buf_put_hex(out, address[i], 2, '0');
	}
}

static void put_port(struct ksym_bytes bytes, const char *extension, struct ksym_buf *out)
{
	if (strchr(extension, 'p'))
		ksym_buf_printf(out, ":%u",
				ksym_load_u16(bytes.data + SOCKADDR_PORT, !KSYM_HOST_BIG_ENDIAN));
}

static void put_sockaddr_in6(struct ksym_trace_eval *eval, struct ksym_bytes bytes,
			     const char *extension, struct ksym_buf *out)
{
	bool has_brackets = strpbrk(extension, "pfs");

	ksym_buf_puts(out, has_brackets ? "[" : "");
	put_ipv6(bytes.data + SOCKADDR_IPV6, extension, out);
	ksym_buf_puts(out, has_brackets ? "]" : "");
	put_port(bytes, extension, out);
	if (strchr(extension, 'f'))
		ksym_buf_printf(out, "/%u",
				ksym_load_u32(bytes.data + SOCKADDR_FLOW, !KSYM_HOST_BIG_ENDIAN) &
					FLOW_MASK);
	if (strchr(extension, 's') && has_size(eval, bytes, SOCKADDR_SCOPE + 4))
		ksym_buf_printf(out, "%%%u",
				ksym_load_u32(bytes.data + SOCKADDR_SCOPE, eval->kernel->swap));
}

/* %pIS. The letter p adds the port; for IPv6, f adds the flow label and s the scope. */
static void put_sockaddr(struct ksym_trace_eval *eval, struct ksym_bytes bytes,
			 const char *extension, struct ksym_buf *out)
{
	uint64_t family = ksym_trace_eval_element(eval, bytes, 0, sizeof(uint16_t));

	if (family == AF_INET && has_size(eval, bytes, SOCKADDR_IPV4 + 4)) {
		put_ipv4(eval, bytes.data + SOCKADDR_IPV4, extension, out);
		put_port(bytes, extension, out);
	} else if (family == AF_INET6 && has_size(eval, bytes, SOCKADDR_IPV6 + 16)) {
		put_sockaddr_in6(eval, bytes, extension, out);
	} else {
		ksym_buf_puts(out, "(einval)");
	}
}

/* %pM, %pMF with dashes, %pMR reversed, or %pm without separators. */
static void put_mac(const uint8_t *address, const char *extension, struct ksym_buf *out)
{
	for (size_t i = 0; i < 6; i++) {
		if (i && *extension == 'M')
			ksym_buf_putc(out, extension[1] == 'F' ? '-' : ':');
		ksym_buf_put_hex(out, address[extension[1] == 'R' ? 5 - i : i], 2, '0');
	}
}

/* %pU. The letters l and L select a GUID's byte order, and B and L upper case. */
static void put_uuid(const uint8_t *uuid, char letter, struct ksym_buf *out)
{
	static const uint8_t guid_order[8] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	bool is_guid = letter == 'l' || letter == 'L';

	for (size_t i = 0; i < 16; i++) {
		if (i >= 4 && i <= 10 && i % 2 == 0)
			ksym_buf_putc(out, '-');
		ksym_buf_printf(out, letter == 'B' || letter == 'L' ? "%02X" : "%02x",
				uuid[is_guid && i < 8 ? guid_order[i] : i]);
	}
}

/* %ph prints at most 64 bytes. The letters C, D and N select what separates them. */
static void put_bytes(struct ksym_trace_eval *eval, struct ksym_bytes bytes, char letter,
		      uint64_t count, struct ksym_buf *out)
{
	char separator = ' ';

	if (letter == 'C')
		separator = ':';
	else if (letter == 'D')
		separator = '-';
	else if (letter == 'N')
		separator = 0;
	ksym_trace_put_hex(eval, bytes, KSYM_MIN(count, 64), separator, out);
}

bool ksym_trace_put_pointee(struct ksym_trace_eval *eval, const struct ksym_trace_expr *expr,
			    const char *extension, uint64_t width, struct ksym_buf *out)
{
	struct ksym_bytes bytes;

	if (!*extension || !strchr("IiMmUhba", *extension))
		return false;
	bytes = ksym_trace_eval_bytes(eval, expr);
	switch (*extension) {
	case 'I':
	case 'i':
		if (extension[1] == 'S')
			put_sockaddr(eval, bytes, extension, out);
		else if (extension[1] == '4' && has_size(eval, bytes, 4))
			put_ipv4(eval, bytes.data, extension, out);
		else if (has_size(eval, bytes, 16))
			put_ipv6(bytes.data, extension, out);
		break;
	case 'M':
	case 'm':
		if (has_size(eval, bytes, 6))
			put_mac(bytes.data, extension, out);
		break;
	case 'U':
		if (has_size(eval, bytes, 16))
			put_uuid(bytes.data, extension[1], out);
		break;
	case 'h':
		put_bytes(eval, bytes, extension[1], width, out);
		break;
	case 'b':
		ksym_trace_put_bitmap(eval, bytes, width, extension[1] == 'l', out);
		break;
	default: /* a phys_addr_t or dma_addr_t */
		ksym_buf_puts(out, "0x");
		ksym_buf_put_hex(out, ksym_trace_eval_element(eval, bytes, 0, bytes.size),
				 2 * KSYM_MIN(bytes.size, 8), '0');
	}
	return true;
}
