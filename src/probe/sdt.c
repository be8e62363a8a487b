// SPDX-License-Identifier: MIT
#include "probe/sdt.h"

#include <ctype.h>
#include <inttypes.h>

#include "probe/convention.h"

enum {
	NT_STAPSDT = 3,
	MAX_MARKERS = 1 << 20,
	MAX_OPERAND = 256,
	DWARF_REGISTERS = 32,
};

static uint64_t file_offset(const struct ksym_elf *elf, uint64_t address, uint32_t flag)
{
	ksym_vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & flag) &&
		    address - segment->address < segment->file_size)
			return address - segment->address + segment->offset;
	}
	return 0;
}

static bool read_marker(const struct ksym_elf *elf, const struct ksym_elf_section *base,
			struct ksym_cursor in, struct ksym_sdt_marker *out)
{
	uint64_t address = ksym_elf_word(elf, &in), linked_base = ksym_elf_word(elf, &in);
	uint64_t semaphore = ksym_elf_word(elf, &in);
	/* prelink moves the sections, and leaves the notes as they are. */
	uint64_t moved = base && linked_base ? base->address - linked_base : 0;

	out->provider = ksym_cursor_string(&in);
	out->name = ksym_cursor_string(&in);
	out->arguments = ksym_cursor_string(&in);
	out->address = address + moved;
	out->offset = address ? file_offset(elf, out->address, PF_X) : 0;
	out->has_semaphore = semaphore;
	out->semaphore = semaphore ? file_offset(elf, semaphore + moved, PF_W) : 0;
	return !in.failed;
}

static struct ksym_cursor take_padded(struct ksym_cursor *in, uint32_t size)
{
	struct ksym_cursor part = ksym_cursor_split(in, size);

	ksym_cursor_take(in, KSYM_MIN(-size % 4, in->left));
	return part;
}

struct ksym_error *ksym_sdt_read(const struct ksym_elf *elf, struct ksym_sdt_markers *out)
{
	const struct ksym_elf_section *notes = ksym_elf_section_named(elf, ".note.stapsdt");
	const struct ksym_elf_section *base = ksym_elf_section_named(elf, ".stapsdt.base");
	struct ksym_cursor in =
		notes ? ksym_elf_section_cursor(elf, notes) : (struct ksym_cursor){ 0 };

	while (in.left) {
		uint32_t name_size = ksym_cursor_u32(&in), size = ksym_cursor_u32(&in);
		uint32_t type = ksym_cursor_u32(&in);
		struct ksym_cursor name = take_padded(&in, name_size),
				   body = take_padded(&in, size);
		struct ksym_sdt_marker marker;

		if (!in.failed &&
		    (type != NT_STAPSDT || !ksym_streq(ksym_cursor_string(&name), "stapsdt")))
			continue;
		if (in.failed || !read_marker(elf, base, body, &marker))
			return ksym_error_new("%s: .note.stapsdt is damaged", elf->path);
		if (out->len == MAX_MARKERS)
			return ksym_error_coded(EFBIG,
						"%s: it has more SDT markers than the limit of %d",
						elf->path, MAX_MARKERS);
		/* The linker leaves the notes of code that it discarded. */
		KSYM_TRY_ALLOC(!marker.offset || ksym_vec_push(out, marker));
	}
	return NULL;
}

/* Blanks part the arguments, except in brackets: "8@[sp, 16]". Gives the length, or 0 at the end.
 */
static size_t next_argument(const char **text)
{
	bool in_brackets = false;
	size_t len = 0;

	*text += strspn(*text, " ");
	for (; (*text)[len] && (in_brackets || (*text)[len] != ' '); len++)
		in_brackets = (*text)[len] == '[' || (in_brackets && (*text)[len] != ']');
	return len;
}

size_t ksym_sdt_argument_count(const struct ksym_sdt_marker *marker)
{
	const char *text = marker->arguments;
	size_t count = 0;

	for (size_t len; (len = next_argument(&text)); text += len)
		count++;
	return count;
}

static bool read_number(const char *text, int64_t *out)
{
	char *end;

	*out = (int64_t)strtoull(text, &end, 0);
	return isdigit((unsigned char)text[*text == '-']) && !*end;
}

/* The kernel names only the whole register: "ax" for rax, eax and al, and "r8" for r8d. */
static void widen_x86_register(const char *name, struct ksym_buf *out)
{
	size_t len = strlen(name);

	if (*name == 'r' && isdigit((unsigned char)name[1]))
		ksym_buf_put(out, name, len - !!strchr("dwb", name[len - 1]));
	else if (len == 3 && (*name == 'r' || *name == 'e'))
		ksym_buf_puts(out, name + 1);
	else if (len == 3 && name[2] == 'l')
		ksym_buf_put(out, name, 2);
	else if (len == 2 && name[1] == 'l')
		ksym_buf_printf(out, "%cx", *name);
	else
		ksym_buf_puts(out, name);
}

/* Appends the kernel's name for the assembler's. False if it is none that a probe can read. */
static bool put_register(uint16_t machine, const char *name, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf wanted = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf known = { 0 };

	name += *name == '%';
	ksym_buf_putc(&wanted, '%');
	if (machine == EM_X86_64 || machine == EM_386)
		widen_x86_register(name, &wanted);
	else if (machine == EM_PPC64 || machine == EM_PPC)
		ksym_buf_printf(&wanted, "gpr%s", name + (*name == 'r'));
	else if (machine == EM_AARCH64 && *name == 'w')
		ksym_buf_printf(&wanted, "x%s", name + 1);
	else
		ksym_buf_puts(&wanted, name);

	for (uint64_t number = 0; number < DWARF_REGISTERS; number++) {
		known.len = 0;
		ksym_error_free(ksym_probe_put_register(machine, number, &known));
		out->failed |= wanted.failed || known.failed;
		if (ksym_streq(ksym_buf_string(&known), ksym_buf_string(&wanted))) {
			ksym_buf_puts(out, ksym_buf_string(&known));
			return true;
		}
	}
	return false;
}

struct symbol_search {
	const char *name;
	uint64_t address;
	size_t count;
};

static struct ksym_error *match_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	struct symbol_search *search = context;

	if (symbol->section && ksym_streq(symbol->name, search->name)) {
		search->address = symbol->value;
		search->count++;
	}
	return NULL;
}

/* The distance from the marker to "total", "total+8" or "8+total". */
static bool read_symbol(const struct ksym_elf *elf, const struct ksym_sdt_marker *marker,
			char *text, int64_t *out)
{
	const char *first = strsep(&text, "+"), *second = text ?: "0";
	bool number_first = read_number(first, out);
	struct symbol_search search = { number_first ? second : first };

	if (!number_first && !read_number(second, out))
		return false;
	ksym_error_free(ksym_elf_each_symbol(elf, SHT_SYMTAB, match_symbol, &search));
	*out = (int64_t)((uint64_t)*out + search.address - marker->address);
	return search.count == 1;
}

/* A register, a constant, "OFFSET(REGISTER)" or "[REGISTER, OFFSET]". */
static bool put_operand(const struct ksym_elf *elf, const struct ksym_sdt_marker *marker,
			char *text, struct ksym_buf *out)
{
	uint16_t machine = elf->machine;
	bool is_x86 = machine == EM_X86_64 || machine == EM_386;
	const char *prefix = is_x86 ? "$" : machine == EM_PPC64 || machine == EM_PPC ? "i" : "";
	size_t len = strlen(text);
	char *base, *offset;
	int64_t number = 0;
	bool known;

	if (ksym_starts_with(text, prefix) &&
	    read_number(text + strlen(prefix) + (*text == '#'), &number)) {
		ksym_buf_printf(out, "\\%" PRId64, number);
		return true;
	}
	if (!len || !strchr(")]", text[len - 1]))
		return put_register(machine, text, out);

	text[len - 1] = '\0';
	if (*text == '[') {
		offset = text + 1;
		base = strsep(&offset, ",");
		offset = offset ? offset + strspn(offset, " #") : text + len - 1;
	} else {
		base = text;
		offset = strsep(&base, "(");
	}
	if (base && machine == EM_X86_64 && ksym_streq(base, "%rip")) {
		known = read_symbol(elf, marker, offset, &number);
		ksym_buf_printf(out, "%+" PRId64 "(%%ip)", number);
		return known;
	}
	known = base && (!*offset || read_number(offset, &number));
	ksym_buf_printf(out, "%+" PRId64 "(", number);
	known = known && put_register(machine, base, out);
	ksym_buf_putc(out, ')');
	return known;
}

struct ksym_error *ksym_sdt_put_fetch(const struct ksym_elf *elf,
				      const struct ksym_sdt_marker *marker, size_t index,
				      const char *type, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf fetch = { 0 };
	const char *text = marker->arguments;
	size_t len = next_argument(&text);
	char copy[MAX_OPERAND], *operand = copy, letter = 'u';
	long size = elf->is_64 ? 8 : 4;

	for (; index && len; index--) {
		text += len;
		len = next_argument(&text);
	}
	if (!len)
		return ksym_error_coded(ENODATA, "is no argument of this marker");
	snprintf(copy, sizeof(copy), "%.*s", (int)KSYM_MIN(len, sizeof(copy)), text);

	/* The size is negative if the value is signed. An "f" follows it for floating point. */
	if (strchr(copy, '@')) {
		letter = *copy == '-' ? 's' : 'u';
		size = strtol(copy + (*copy == '-'), &operand, 10);
		letter = *operand == 'f' ? 'x' : letter;
		operand = strchr(operand, '@') + 1;
	}
	if (len >= sizeof(copy) || (size != 1 && size != 2 && size != 4 && size != 8) ||
	    (size == 8 && !elf->is_64) || !put_operand(elf, marker, operand, &fetch)) {
		KSYM_TRY_ALLOC(!fetch.failed);
		return ksym_error_coded(ENODATA, "is %.*s, which a probe cannot fetch",
					(int)KSYM_MIN(len, sizeof(copy)), text);
	}

	KSYM_TRY_ALLOC(!fetch.failed);
	if (type && ksym_ends_with(type, "string"))
		ksym_buf_printf(out, "+0(%s):%s", ksym_buf_string(&fetch), type);
	else if (type && type[1])
		ksym_buf_printf(out, "%s:%s", ksym_buf_string(&fetch), type);
	else
		ksym_buf_printf(out, "%s:%c%ld", ksym_buf_string(&fetch), type ? *type : letter,
				8 * size);
	return NULL;
}
