// SPDX-License-Identifier: MIT
#include "symtab/kallsyms.h"

#include "base/cursor.h"
#include "base/line_reader.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum {
	/* Real lines average about 42 bytes. */
	SHORT_LINE = 32,
};

struct parser {
	struct ksym_kallsyms_reader *reader;
	const char *name;
	struct ksym_text text;
	struct ksym_list_check check;
	bool has_stext, has_etext, past_core, is_placeholder;

	bool ends_unfinished; /* the last item has no line end */
	bool has_owner;	      /* of the last item */
	/* Runs of items with an owner or without, and the items before the last of them. */
	size_t runs, before_run;
};

static bool is_type(char c)
{
	return (unsigned int)((c | 0x20) - 'a') < 26 || c == '?';
}

/* Eight lower-case hexadecimal digits at once. */
static inline bool load_hex32(const char *text, uint64_t *value)
{
	uint64_t chars = ksym_load_u64(text, !KSYM_HOST_BIG_ENDIAN);
	uint64_t digits = (chars & EACH_BYTE(0x0f)) + 9 * ((chars >> 6) & EACH_BYTE(1));
	uint64_t letters = ((digits + EACH_BYTE(6)) >> 4) & EACH_BYTE(1);

	/* They were digits if printing them gives the same characters. */
	if ((digits & EACH_BYTE(0xf0)) ||
	    digits + EACH_BYTE('0') + letters * ('a' - '0' - 10) != chars)
		return false;

	digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
	*value = (uint32_t)(digits | digits >> 16);
	return true;
}

/* The first blank, control or non-ASCII byte, or NULL if there is none well before `end`. */
static inline const char *find_word_end(const char *at, const char *end)
{
	for (; end - at >= 8; at += 8) {
		uint64_t chars = ksym_load_u64(at, KSYM_HOST_BIG_ENDIAN);
		uint64_t found = ((chars - EACH_BYTE('!')) | chars) & EACH_BYTE(0x80);

		if (found)
			return at + __builtin_ctzll(found) / 8;
	}
	return NULL;
}

/*
 * Nearly every line is exactly as the kernel prints it. Returns the start of the next line, or
 * NULL to leave this one to parse_line().
 */
static inline const char *parse_plain_line(const char *at, const char *end,
					   struct ksym_kallsyms_line *out)
{
	uint64_t low;

	if (end - at < SHORT_LINE || !load_hex32(at, &out->address))
		return NULL;
	at += 8;
	if (load_hex32(at, &low)) {
		out->address = out->address << 32 | low;
		at += 8;
	}
	if (at[0] != ' ' || !is_type(at[1]) || at[2] != ' ' || at[3] == '[')
		return NULL;
	out->type = at[1];
	out->name = at + 3;

	at = find_word_end(out->name, end);
	if (!at || at == out->name || at[-1] == ']' || at - out->name > KSYM_KALLSYMS_MAX_NAME)
		return NULL;
	out->name_len = (size_t)(at - out->name);
	out->owner_len = 0;
	if (*at == '\n')
		return at + 1;

	if (end - at < 2 || memcmp(at, "\t[", 2) != 0)
		return NULL;
	out->owner = at + 2;
	at = find_word_end(out->owner, end);
	if (!at || *at != '\n' || at[-1] != ']' || at - out->owner < 2 ||
	    at - out->owner >= KSYM_KALLSYMS_MAX_NAME)
		return NULL;
	out->owner_len = (size_t)(at - 1 - out->owner);
	return at + 1;
}

/*
 * Takes the type and the blanks around it. Some kernels leave the type of a module's mapping
 * symbol unset, so in a module any byte is accepted, and becomes '?'.
 */
static bool take_type(struct ksym_text_line *line, char *type)
{
	struct ksym_text_line word;

	if (ksym_text_length(line) > 3 && line->end[-1] == ']' && !is_type(line->start[0]) &&
	    line->start[1] == ' ') {
		*type = '?';
		line->start += 2;
		return true;
	}
	if (!ksym_text_take_word(line, &word))
		return false;
	*type = *word.start;
	return ksym_text_length(&word) == 1 && is_type(*type);
}

static bool parse_line(struct ksym_text_line line, struct ksym_kallsyms_line *out)
{
	struct ksym_text_line address, name, owner;

	if (!ksym_text_take_word(&line, &address) || !ksym_text_address(&address, &out->address) ||
	    !take_type(&line, &out->type) || memchr(line.start, '\0', ksym_text_length(&line)) ||
	    !ksym_text_take_word(&line, &name) || *name.start == '[' || name.end[-1] == ']' ||
	    ksym_text_length(&name) > KSYM_KALLSYMS_MAX_NAME)
		return false;
	out->name = name.start;
	out->name_len = ksym_text_length(&name);
	out->owner_len = 0;

	if (!ksym_text_take_word(&line, &owner))
		return true;
	if (line.start != line.end || ksym_text_length(&owner) < 3 || *owner.start != '[' ||
	    owner.end[-1] != ']' || ksym_text_length(&owner) > KSYM_KALLSYMS_MAX_NAME)
		return false;
	out->owner = owner.start + 1;
	out->owner_len = ksym_text_length(&owner) - 2;
	return true;
}

static void note_other_line(struct parser *parser, struct ksym_text_line line)
{
	static const char placeholder[] = "The real System.map is in";
	struct ksym_text_line rest = line, first, second;
	uint64_t value;

	parser->is_placeholder |=
		!parser->check.items &&
		memmem(line.start, ksym_text_length(&line), placeholder, strlen(placeholder));
	ksym_text_take_word(&rest, &first);
	/* nm lists undefined symbols without an address. */
	if (ksym_text_length(&first) == 1 && strchr("Uvw", *first.start) && rest.start != rest.end)
		return;
	if (line.unfinished && parser->check.items && ksym_text_hex(&first, &value))
		parser->check.cut_line = parser->text.line_number;
	if (parser->check.items && !parser->check.mangled_line &&
	    ksym_text_address(&first, &value) && ksym_text_take_word(&rest, &second) &&
	    ksym_text_length(&second) == 1)
		parser->check.mangled_line = parser->text.line_number;
	ksym_list_note_other(&parser->check, &parser->text, &line);
}

static inline struct ksym_error *take_item(struct parser *parser,
					   const struct ksym_kallsyms_line *item)
{
	const struct ksym_kallsyms_reader *reader = parser->reader;

	if (!parser->runs || parser->has_owner != (item->owner_len != 0)) {
		parser->has_owner = item->owner_len;
		parser->before_run = parser->check.items;
		parser->runs++;
	}
	parser->has_stext |= ksym_kallsyms_is(item, "_stext");
	parser->has_etext |= ksym_kallsyms_is(item, "_etext");
	parser->check.items++;
	parser->check.any_address |= item->address;
	return reader->visit ? reader->visit(reader->context, item) : NULL;
}

static struct ksym_error *take_lines(struct parser *parser)
{
	struct ksym_text *text = &parser->text;
	struct ksym_kallsyms_line item = { 0 };
	struct ksym_text_line line;

	for (;;) {
		const char *at = text->at, *next;

		for (; (next = parse_plain_line(at, text->end, &item)); at = next) {
			text->line_number++;
			KSYM_TRY(take_item(parser, &item));
		}
		text->at = at;

		if (!ksym_text_next_line(text, &line))
			return NULL;
		if (parse_line(line, &item)) {
			parser->ends_unfinished = line.unfinished;
			KSYM_TRY(take_item(parser, &item));
		} else {
			note_other_line(parser, line);
		}
	}
}

/* The kernel lists its own symbols first, and only the others have a column after a tab. */
static void measure_core(struct parser *parser, const char *bytes, size_t size)
{
	const char *end = memchr(bytes, '\t', size);

	if (end) {
		parser->past_core = true;
		end = memrchr(bytes, '\n', (size_t)(end - bytes));
		size = end ? (size_t)(end - bytes) + 1 : 0;
	}
	parser->reader->core_bytes += size;
}

static struct ksym_error *take_run(void *context, struct ksym_text *lines)
{
	struct parser *parser = context;

	if (lines->at == lines->end)
		return NULL;
	if (!parser->past_core)
		measure_core(parser, lines->at, (size_t)(lines->end - lines->at));
	parser->text.at = lines->at;
	parser->text.end = lines->end;
	return take_lines(parser);
}

/*
 * A last line without its end may be whole, as editors save it, or may stop inside the name. It
 * stops there if the core kernel is incomplete, or if it alone among the modules has no owner.
 */
static bool last_name_is_cut(const struct parser *parser)
{
	if (!parser->ends_unfinished || parser->has_owner)
		return false;
	if (parser->runs == 1)
		return parser->reader->lacks_etext;
	return parser->runs == 3 && parser->before_run == parser->check.items - 1;
}

static struct ksym_error *finish(struct parser *parser, struct ksym_error *err)
{
	parser->reader->lacks_etext = parser->has_stext && !parser->has_etext;
	if (last_name_is_cut(parser))
		parser->check.cut_line = parser->text.line_number;
	KSYM_TRY(err);
	if (parser->is_placeholder && !parser->check.items)
		return ksym_error_coded(
			KSYM_LIST_FOREIGN,
			"%s: is Debian's placeholder; the kernel's -dbg package has the real System.map, in /usr/lib/debug/boot",
			parser->name);
	return ksym_list_verify(&parser->check, parser->name, "symbol list",
				"ADDRESS TYPE NAME [MODULE]");
}

struct ksym_error *ksym_kallsyms_parse(const void *bytes, size_t size, const char *name,
				       struct ksym_kallsyms_reader *reader)
{
	struct parser parser = { reader, name };
	struct ksym_text text = ksym_text_over(bytes, size);

	return finish(&parser, take_run(&parser, &text));
}

struct ksym_error *ksym_kallsyms_read(int fd, const char *name, struct ksym_kallsyms_reader *reader)
{
	struct parser parser = { reader, name };
	struct ksym_error *err =
		ksym_read_lines(&(struct ksym_line_reader){ fd, name }, take_run, &parser);

	if (err && ksym_error_code(err) == ENOEXEC) {
		ksym_error_free(err);
		return ksym_error_coded(
			KSYM_LIST_FOREIGN,
			"%s: is an ELF file, not a symbol list; give it as the vmlinux instead",
			name);
	}
	return finish(&parser, err);
}
