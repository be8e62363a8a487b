// SPDX-License-Identifier: MIT
#include "symtab/proc_modules.h"

#include "base/line_reader.h"

struct module_line {
	struct ksym_text_line name;
	struct ksym_modules_entry entry;
	size_t address_digits;
	bool ends_at_address;
};

static bool parse_state(const struct ksym_text_line *word, enum ksym_module_state *state)
{
	static const char *const names[] = {
		[KSYM_MODULE_LIVE] = "Live",
		[KSYM_MODULE_LOADING] = "Loading",
		[KSYM_MODULE_UNLOADING] = "Unloading",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (ksym_text_length(word) == strlen(names[i]) &&
		    !strncasecmp(word->start, names[i], strlen(names[i]))) {
			*state = (enum ksym_module_state)i;
			return true;
		}
	}
	return false;
}

/* NAME SIZE USE-COUNT USERS STATE ADDRESS [(TAINTS)]; the middle varies with the configuration. */
static bool parse_line(struct ksym_text_line line, struct module_line *out)
{
	struct ksym_text_line word;

	if (memchr(line.start, '\0', ksym_text_length(&line)) ||
	    !ksym_text_take_word(&line, &out->name) || !ksym_text_take_word(&line, &word) ||
	    !ksym_text_decimal(&word, &out->entry.size))
		return false;

	while (!parse_state(&word, &out->entry.state)) {
		if (!ksym_text_take_word(&line, &word))
			return false;
	}

	/* A null pointer is padded with blanks after its prefix. */
	if (ksym_text_take_word(&line, &word) && ksym_text_equals(&word, "0x"))
		ksym_text_take_word(&line, &word);
	out->address_digits = ksym_text_length(&word);
	out->ends_at_address = line.start == line.end;
	return ksym_text_address(&word, &out->entry.address);
}

static bool is_module_name(const struct ksym_text_line *word)
{
	for (const char *at = word->start; at < word->end; at++) {
		if (*at != '_' && *at != '-' && *at != '.' && (*at < '0' || *at > '9') &&
		    (unsigned int)((*at | 0x20) - 'a') >= 26)
			return false;
	}
	return true;
}

/* Whether a line that is no module could be the start of one, as opposed to a prompt. */
static bool starts_like_module(struct ksym_text_line line)
{
	struct ksym_text_line word;
	uint64_t size;

	ksym_text_take_word(&line, &word);
	if (!is_module_name(&word))
		return false;
	return !ksym_text_take_word(&line, &word) || ksym_text_decimal(&word, &size);
}

/* All addresses have one width: that of "0x" and 8 or 16 digits. */
static bool address_is_cut(const struct module_line *module, size_t earlier_digits)
{
	if (earlier_digits)
		return module->address_digits < earlier_digits;
	return module->address_digits != 10 && module->address_digits != 18;
}

struct parser {
	struct ksym_modules *out;
	struct ksym_list_check check;
	size_t digits; /* of the last address */
};

static struct ksym_error *parse_lines(void *context, struct ksym_text *text)
{
	struct parser *parser = context;
	struct ksym_list_check *check = &parser->check;
	struct ksym_modules *out = parser->out;
	struct ksym_text_line line;

	while (ksym_text_next_line(text, &line)) {
		struct module_line module = { 0 };

		if (!parse_line(line, &module)) {
			if (line.unfinished && starts_like_module(line))
				check->cut_line = text->line_number;
			ksym_list_note_other(check, text, &line);
			continue;
		}
		if (line.unfinished && module.ends_at_address &&
		    address_is_cut(&module, parser->digits))
			check->cut_line = text->line_number;
		if (!is_module_name(&module.name) && !check->mangled_line)
			check->mangled_line = text->line_number;
		parser->digits = module.address_digits;

		module.entry.name = ksym_arena_strndup(&out->arena, module.name.start,
						       ksym_text_length(&module.name));
		KSYM_TRY_ALLOC(module.entry.name && ksym_vec_push(&out->entries, module.entry));
		check->items++;
		check->any_address |= module.entry.address;
	}
	return NULL;
}

static struct ksym_error *finish(struct parser *parser, const char *name, struct ksym_error *err)
{
	if (!err && !parser->check.items && !parser->check.has_other_lines)
		err = ksym_error_coded(
			KSYM_LIST_EMPTY,
			"%s: is empty: no module was loaded, or it was not copied with cat", name);
	if (!err)
		err = ksym_list_verify(&parser->check, name, "copy of /proc/modules",
				       "NAME SIZE USES USERS STATE ADDRESS");
	if (err && ksym_error_code(err) != KSYM_LIST_HIDDEN)
		ksym_modules_free(parser->out);
	return err;
}

struct ksym_error *ksym_modules_parse(const void *bytes, size_t size, const char *name,
				      struct ksym_modules *out)
{
	struct ksym_text text = ksym_text_over(bytes, size);
	struct parser parser = { out };

	*out = (struct ksym_modules){ 0 };
	return finish(&parser, name, parse_lines(&parser, &text));
}

struct ksym_error *ksym_modules_read(int fd, const char *name, struct ksym_modules *out)
{
	const struct ksym_line_reader file = { fd, name };
	struct parser parser = { out };

	*out = (struct ksym_modules){ 0 };
	return finish(&parser, name, ksym_read_lines(&file, parse_lines, &parser));
}

void ksym_modules_free(struct ksym_modules *modules)
{
	ksym_vec_free(&modules->entries);
	ksym_arena_free(&modules->arena);
	*modules = (struct ksym_modules){ 0 };
}
