// SPDX-License-Identifier: MIT
#include "perfdata/tracing.h"

static const char magic[] = "\x17\x08\x44tracing";

static struct ksym_bytes take_bytes(struct ksym_cursor *in, uint64_t size)
{
	struct ksym_cursor part = ksym_cursor_split(in, size);

	return (struct ksym_bytes){ part.at, part.left };
}

/* Steps over a line that starts with `label`, and gives the rest of it. */
static struct ksym_bytes take_line(struct ksym_cursor *in, const char *label)
{
	size_t label_len = strlen(label);
	const char *start = ksym_cursor_take(in, label_len);
	const uint8_t *end = in->left ? memchr(in->at, '\n', in->left) : NULL;
	struct ksym_bytes rest;

	if (!start || !end || memcmp(start, label, label_len) != 0) {
		in->failed = true;
		return (struct ksym_bytes){ 0 };
	}
	rest = take_bytes(in, (uint64_t)(end - in->at));
	ksym_cursor_take(in, 1);
	return rest;
}

static struct ksym_error *take_system(struct ksym_cursor *in, const char *system,
				      struct ksym_tracing *out)
{
	for (uint32_t count = ksym_cursor_u32(in); count && !in->failed; count--) {
		struct ksym_cursor text = ksym_cursor_split(in, ksym_cursor_u64(in));
		struct ksym_tracing_format format = { system, .text = { text.at, text.left } };
		struct ksym_bytes id;

		format.name = take_line(&text, "name: ");
		id = take_line(&text, "ID: ");
		if (text.failed)
			continue;
		for (size_t i = 0; i < id.size && id.data[i] >= '0' && id.data[i] <= '9'; i++)
			format.id = format.id * 10 + (id.data[i] - '0');
		KSYM_TRY_ALLOC(ksym_vec_push(&out->formats, format));
	}
	return NULL;
}

/* header_page or header_event, which describe ftrace's own ring buffer. */
static struct ksym_bytes take_header(struct ksym_cursor *in)
{
	ksym_cursor_string(in);
	return take_bytes(in, ksym_cursor_u64(in));
}

/* The field `commit` is a long of the kernel, which a 32-bit perf's own long need not be. */
static uint8_t kernel_long_size(struct ksym_bytes header_page, uint8_t of_perf)
{
	static const char four[] = " commit;\toffset:8;\tsize:4;",
			  eight[] = " commit;\toffset:8;\tsize:8;";

	if (header_page.size && memmem(header_page.data, header_page.size, four, strlen(four)))
		return 4;
	if (header_page.size && memmem(header_page.data, header_page.size, eight, strlen(eight)))
		return 8;
	return of_perf;
}

struct ksym_error *ksym_tracing_parse(struct ksym_bytes data, struct ksym_tracing *out)
{
	struct ksym_cursor in = ksym_cursor_make(data.data, data.size, false);
	const char *start = ksym_cursor_take(&in, sizeof(magic) - 1);

	*out = (struct ksym_tracing){ 0 };
	if (!start || memcmp(start, magic, sizeof(magic) - 1) != 0)
		return NULL;

	ksym_cursor_string(&in); /* the version */
	out->big_endian = ksym_cursor_u8(&in);
	in.swap = out->big_endian != KSYM_HOST_BIG_ENDIAN;
	out->long_size = ksym_cursor_u8(&in);
	out->page_size = ksym_cursor_u32(&in);
	out->long_size = kernel_long_size(take_header(&in), out->long_size);
	take_header(&in);

	KSYM_TRY(take_system(&in, "ftrace", out));
	for (uint32_t count = ksym_cursor_u32(&in); count && !in.failed; count--)
		KSYM_TRY(take_system(&in, ksym_cursor_string(&in), out));

	ksym_cursor_take(&in, ksym_cursor_u32(&in)); /* kallsyms, which perf leaves empty */
	out->printk_formats = take_bytes(&in, ksym_cursor_u32(&in));
	return NULL;
}

void ksym_tracing_free(struct ksym_tracing *tracing)
{
	ksym_vec_free(&tracing->formats);
}
