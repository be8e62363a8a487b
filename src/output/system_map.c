// SPDX-License-Identifier: MIT
#include "output/system_map.h"

#include "base/escape.h"

struct line {
	const char *module; /* NULL for the core kernel */
	struct ksym_symbol symbol;
};

struct lines {
	KSYM_VEC(struct line) list;
	bool failed;
};

static bool add_line(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct lines *lines = context;
	const char *module = image->kind == KSYM_IMAGE_KERNEL ? NULL : image->owner;

	lines->failed = !ksym_vec_push(&lines->list, (struct line){ module, *symbol });
	return !lines->failed;
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return strcmp(a->module ?: "", b->module ?: "")
		       ?: KSYM_COMPARE(a->symbol.start, b->symbol.start)
		       ?: strcmp(a->symbol.name, b->symbol.name);
}

static char type_letter(unsigned int flags)
{
	/* In data from kallsyms, which has no sizes, the weak flag means writable. */
	if ((flags & KSYM_SYMBOL_DATA) && !(flags & KSYM_SYMBOL_SIZED))
		return flags & KSYM_SYMBOL_GLOBAL ? 'D' : 'd';
	if (flags & KSYM_SYMBOL_DATA)
		return flags & (KSYM_SYMBOL_GLOBAL | KSYM_SYMBOL_WEAK) ? 'D' : 'd';
	if (flags & KSYM_SYMBOL_WEAK)
		return 'W';
	return flags & KSYM_SYMBOL_GLOBAL ? 'T' : 't';
}

struct ksym_error *ksym_system_map_put(struct ksym_buf *out, const struct ksym_resolver *resolver)
{
	KSYM_AUTO(ksym_vec_free) struct lines lines = { 0 };
	unsigned int digits = ksym_kernel_identity(resolver->kernel)->arch->address_bits / 4;

	KSYM_TRY(ksym_kernel_each_symbol(resolver->kernel, resolver->time, NULL, NULL, add_line,
					 &lines));
	KSYM_TRY_ALLOC(!lines.failed);
	if (!lines.list.len)
		return ksym_error_new("the kernel has no symbols to print");
	ksym_vec_sort(&lines.list, compare_lines);

	ksym_vec_for_each(line, &lines.list) {
		if (line > lines.list.at && !compare_lines(line - 1, line))
			continue;
		ksym_buf_put_hex(out, line->symbol.start, digits, '0');
		ksym_buf_printf(out, " %c ", type_letter(line->symbol.flags));
		ksym_buf_put_printable(out, line->symbol.name);
		if (line->module) {
			ksym_buf_puts(out, "\t[");
			ksym_buf_put_printable(out, line->module);
			ksym_buf_putc(out, ']');
		}
		ksym_buf_putc(out, '\n');
	}
	return NULL;
}
