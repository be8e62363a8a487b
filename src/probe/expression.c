// SPDX-License-Identifier: MIT
#include "probe/expression.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/text.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

struct parser {
	const char *at;
	struct ksym_probe_expression *out;
};

#define SYNTAX_ERROR_AT(parser, where, ...)                                                   \
	ksym_probe_syntax_error((parser)->out->text, (size_t)((where) - (parser)->out->text), \
				__VA_ARGS__)
#define SYNTAX_ERROR(parser, ...) SYNTAX_ERROR_AT(parser, (parser)->at, __VA_ARGS__)

struct ksym_error *ksym_probe_syntax_error(const char *text, size_t position, const char *format,
					   ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf message = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&message, format, args);
	va_end(args);

	ksym_buf_printf(&message, " (column %zu)\n", position + 1);
	for (const char *at = text; *at; at++)
		ksym_buf_putc(&message, strchr(BLANKS, *at) ? ' ' : *at);
	ksym_buf_printf(&message, "\n%*s^", (int)position, "");
	return message.failed ? ksym_error_nomem()
			      : ksym_error_new("%s", ksym_buf_string(&message));
}

static bool take(struct parser *parser, const char *token)
{
	bool found = ksym_starts_with(parser->at, token);

	parser->at += found ? strlen(token) : 0;
	return found;
}

static bool at_word_end(const struct parser *parser)
{
	return strchr(BLANKS, *parser->at);
}

static struct ksym_error *keep(struct parser *parser, const char *start, const char **out)
{
	*out = ksym_arena_strndup(&parser->out->arena, start, (size_t)(parser->at - start));
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

static size_t name_length(const char *text)
{
	return strspn(text, LETTERS) ? strspn(text, LETTERS DIGITS) : 0;
}

static struct ksym_error *take_name(struct parser *parser, const char *what, size_t longest,
				    const char **out)
{
	const char *start = parser->at;
	size_t len = name_length(start);

	if (!len)
		return SYNTAX_ERROR(parser, "expected %s", what);
	if (len > longest)
		return SYNTAX_ERROR_AT(parser, start + longest,
				       "%s may have at most %zu characters", what, longest);
	parser->at += len;
	return keep(parser, start, out);
}

static struct ksym_error *take_number(struct parser *parser, const char *what, uint64_t most,
				      uint64_t *out)
{
	struct ksym_text_line word = { parser->at,
				       parser->at + strspn(parser->at, LETTERS DIGITS) };
	bool hex = !strncasecmp(word.start, "0x", 2);

	if (!(hex ? ksym_text_hex(&word, out) : ksym_text_decimal(&word, out)))
		return SYNTAX_ERROR(parser, "expected %s", what);
	if (*out > most)
		return SYNTAX_ERROR(parser, "the number is too large");
	parser->at = word.end;
	return NULL;
}

static struct ksym_error *take_line(struct parser *parser, uint32_t *out)
{
	uint64_t line = 0;

	KSYM_TRY(take_number(parser, "a line number", INT32_MAX / 2, &line));
	*out = (uint32_t)line;
	return NULL;
}

static struct ksym_error *parse_event_name(struct parser *parser)
{
	struct ksym_probe_expression *out = parser->out;

	if (parser->at[strcspn(parser->at, "=;" BLANKS)] != '=')
		return NULL;
	KSYM_TRY(take_name(parser, "an event's name", KSYM_PROBE_MAX_EVENT_NAME, &out->event));
	if (take(parser, ":")) {
		out->group = out->event;
		KSYM_TRY(take_name(parser, "an event's name", KSYM_PROBE_MAX_EVENT_NAME,
				   &out->event));
	}
	return take(parser, "=")
		       ? NULL
		       : SYNTAX_ERROR(parser, "an event's name is made of letters, digits and _");
}

/* Functions have dots too, as in "read.isra.0". */
static bool is_source_file(const char *name)
{
	static const char *const endings[] = { ".c",   ".h",  ".S",   ".s",  ".cc", ".cpp",
					       ".cxx", ".hh", ".hpp", ".rs", ".go" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (ksym_ends_with(name, endings[i]))
			return true;
	}
	return strchr(name, '/');
}

static struct ksym_error *parse_function_or_file(struct parser *parser)
{
	struct ksym_probe_expression *out = parser->out;
	const char *start = parser->at;

	out->position = (size_t)(start - out->text);
	do
		parser->at += strcspn(parser->at, "@+:%;=" BLANKS);
	while (take(parser, "::"));
	if (parser->at == start)
		return SYNTAX_ERROR(parser, "expected a function or a source file");
	KSYM_TRY(keep(parser, start, &out->function));

	if (is_source_file(out->function)) {
		out->file = KSYM_TAKE(out->function);
	} else if (take(parser, "@")) {
		start = parser->at;
		parser->at += strcspn(start, "@+:%;" BLANKS);
		if (parser->at == start)
			return SYNTAX_ERROR(parser, "expected a source file");
		KSYM_TRY(keep(parser, start, &out->file));
	}
	return NULL;
}

/* "%[[sdt_]PROVIDER:]NAME" or "sdt_PROVIDER:NAME". A function's line starts with a digit instead.
 */
static bool is_marker(const char *text)
{
	const char *colon = text + name_length(text);

	if (*text == '%')
		return !ksym_starts_with(text, "%return") ||
		       !strchr(BLANKS, text[strlen("%return")]);
	return ksym_starts_with(text, "sdt_") && *colon == ':' && strspn(colon + 1, LETTERS "*?[");
}

static struct ksym_error *parse_marker(struct parser *parser)
{
	struct ksym_probe_expression *out = parser->out;
	const char *start;

	take(parser, "%");
	out->provider = "*";
	if (parser->at[strcspn(parser->at, ":" BLANKS)] == ':') {
		take(parser, "sdt_");
		start = parser->at;
		parser->at = strchr(start, ':');
		KSYM_TRY(keep(parser, start, &out->provider));
		parser->at++;
	}
	start = parser->at;
	parser->at += strcspn(start, "@+:%;=" BLANKS);
	if (parser->at == start)
		return SYNTAX_ERROR(parser, "expected the name of an SDT marker");
	KSYM_TRY(keep(parser, start, &out->function));
	return at_word_end(parser) ? NULL
				   : SYNTAX_ERROR(parser, "unexpected text after the marker");
}

static struct ksym_error *parse_place(struct parser *parser)
{
	struct ksym_probe_expression *out = parser->out;

	out->position = (size_t)(parser->at - out->text);
	if (is_marker(parser->at))
		return parse_marker(parser);
	out->has_address = ksym_starts_with(parser->at, "0x");
	if (out->has_address)
		KSYM_TRY(take_number(parser, "an address", UINT64_MAX, &out->address));
	else
		KSYM_TRY(parse_function_or_file(parser));

	if (!out->has_address && (out->has_line = take(parser, ":")))
		KSYM_TRY(take_line(parser, &out->line));
	else if (out->function && (out->has_offset = take(parser, "+")))
		KSYM_TRY(take_number(parser, "an offset", UINT32_MAX, &out->offset));

	if (*parser->at == ';')
		return SYNTAX_ERROR(
			parser,
			"patterns for source lines are not supported; -L shows the lines' numbers");
	if (!out->function && !out->has_address && !out->has_line)
		return SYNTAX_ERROR(parser, "expected ':' and a line number after the file");
	if (*parser->at == '%' && (out->has_line || out->offset))
		return SYNTAX_ERROR(parser, "%%return cannot follow a line or an offset");
	if (*parser->at == '%' && !(out->on_return = take(parser, "%return")))
		return SYNTAX_ERROR(parser, "expected %%return");
	return at_word_end(parser) ? NULL : SYNTAX_ERROR(parser, "unexpected text after the place");
}

static struct ksym_error *parse_raw_leaf(struct parser *parser)
{
	const char *start = parser->at, *name;
	uint64_t number;

	if (take(parser, "%"))
		return take_name(parser, "a register", KSYM_PROBE_MAX_TEXT, &name);
	if (take(parser, "$")) {
		KSYM_TRY(take_name(parser, "a name such as retval, arg1, stack or comm",
				   KSYM_PROBE_MAX_TEXT, &name));
		if (ksym_streq(name, "retval") && !parser->out->on_return)
			return SYNTAX_ERROR_AT(parser, start,
					       "$retval needs a probe with %%return");
		return NULL;
	}
	if (take(parser, "\\\"")) {
		parser->at += strcspn(parser->at, "\"" BLANKS);
		return take(parser, "\"") ? NULL : SYNTAX_ERROR(parser, "expected a closing quote");
	}
	if (take(parser, "@")) {
		parser->at += strspn(parser->at, LETTERS DIGITS ".");
		if (!take(parser, "+") && !take(parser, "-") && parser->at != start + 1)
			return NULL;
		return take_number(parser, "a symbol or an offset", UINT64_MAX, &number);
	}
	if (!take(parser, "\\-") && !take(parser, "\\"))
		return SYNTAX_ERROR(parser, "expected %%register, $name, @symbol or \\number");
	return take_number(parser, "a number", UINT64_MAX, &number);
}

/* A register, symbol or other simple fetch, inside any number of "+OFFSET(...)". */
static struct ksym_error *parse_raw(struct parser *parser)
{
	size_t depth = 0;
	uint64_t offset;

	for (; take(parser, "+") || take(parser, "-"); depth++) {
		take(parser, "u");
		KSYM_TRY(take_number(parser, "an offset", UINT32_MAX, &offset));
		if (!take(parser, "("))
			return SYNTAX_ERROR(parser, "expected '('");
	}
	KSYM_TRY(parse_raw_leaf(parser));
	while (depth--) {
		if (!take(parser, ")"))
			return SYNTAX_ERROR(parser, "expected ')'");
	}
	return NULL;
}

static struct ksym_error *parse_variable(struct parser *parser,
					 struct ksym_probe_argument *argument)
{
	if (parser->out->on_return && take(parser, KSYM_PROBE_RETVAL))
		argument->value = KSYM_PROBE_RETVAL;
	else if (parser->out->on_return)
		return SYNTAX_ERROR(parser,
				    "variables are gone when a function returns; $retval is not");
	else
		KSYM_TRY(take_name(parser, "a variable or a register", KSYM_PROBE_MAX_TEXT,
				   &argument->value));

	for (;;) {
		struct ksym_probe_step step = { .position =
							(size_t)(parser->at - parser->out->text) };

		if (take(parser, "[")) {
			step.kind = KSYM_STEP_INDEX;
			KSYM_TRY(take_number(parser, "an index", INT32_MAX, &step.index));
			if (!take(parser, "]"))
				return SYNTAX_ERROR(parser, "expected ']'");
		} else if (take(parser, "->") || take(parser, ".")) {
			step.kind = parser->at[-1] == '.' ? KSYM_STEP_DOT : KSYM_STEP_ARROW;
			KSYM_TRY(take_name(parser, "a member's name", KSYM_PROBE_MAX_TEXT,
					   &step.member));
		} else {
			argument->in_user_memory = take(parser, "@user");
			return NULL;
		}
		KSYM_TRY_ALLOC(ksym_vec_push(&argument->steps, step));
	}
}

static bool take_type_name(struct parser *parser)
{
	static const char *const words[] = { "string", "ustring", "symbol", "symstr", "char" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (take(parser, words[i]))
			return true;
	}
	if (take(parser, "b")) {
		size_t len = strspn(parser->at, DIGITS "@/");

		parser->at += len;
		return len;
	}
	if (!take(parser, "u") && !take(parser, "s") && !take(parser, "x"))
		return false;
	return !isdigit((unsigned char)*parser->at) || take(parser, "8") || take(parser, "16") ||
	       take(parser, "32") || take(parser, "64");
}

static struct ksym_error *parse_type(struct parser *parser, struct ksym_probe_argument *argument)
{
	const char *start = parser->at;
	uint64_t count;

	if (!take_type_name(parser) || (!at_word_end(parser) && *parser->at != '['))
		return SYNTAX_ERROR_AT(parser, start,
				       "expected a type such as u32, s64, x8, string or symbol");
	if (parser->at == start + 1 && argument->kind == KSYM_ARGUMENT_RAW)
		return SYNTAX_ERROR(parser, "expected the type's size: 8, 16, 32 or 64");
	if (take(parser, "[")) {
		KSYM_TRY(take_number(parser, "the array's length", 64, &count));
		if (!take(parser, "]"))
			return SYNTAX_ERROR(parser, "expected ']'");
	}
	return keep(parser, start, &argument->type);
}

/* perf's default name for a field: the last member, or else the variable, with the type if nothing
 * else follows. */
static struct ksym_error *name_variable(struct parser *parser, struct ksym_probe_argument *argument)
{
	const char *name = argument->value + (*argument->value == '$'),
		   *type = argument->type && !argument->steps.len ? argument->type : "";
	char *joined;

	ksym_vec_for_each(step, &argument->steps)
		name = step->member ? step->member : name;
	joined = ksym_arena_printf(&parser->out->arena, "%s%s%.*s", name, *type ? "_" : "",
				   (int)name_length(type), type);
	KSYM_TRY_ALLOC(joined);
	joined[strnlen(joined, KSYM_PROBE_MAX_ARGUMENT_NAME)] = '\0';
	argument->name = joined;
	return NULL;
}

/* Whether "$retval" follows, with a member or an element. */
static bool needs_result_type(const struct parser *parser)
{
	return parser->out->on_return && ksym_starts_with(parser->at, KSYM_PROBE_RETVAL) &&
	       strspn(parser->at + strlen(KSYM_PROBE_RETVAL), "-.[");
}

static struct ksym_error *parse_argument(struct parser *parser,
					 struct ksym_probe_argument *argument)
{
	const char *start;

	if (parser->at[name_length(parser->at)] == '=') {
		KSYM_TRY(take_name(parser, "an argument's name", KSYM_PROBE_MAX_ARGUMENT_NAME,
				   &argument->name));
		parser->at++;
	}
	start = parser->at;
	argument->position = (size_t)(start - parser->out->text);

	if (take(parser, "$params") || take(parser, "$arg*") || take(parser, "$vars")) {
		argument->kind = start[1] == 'v' ? KSYM_ARGUMENT_LOCALS : KSYM_ARGUMENT_PARAMETERS;
		if (argument->name || parser->out->on_return)
			return SYNTAX_ERROR_AT(
				parser, start,
				"a list of variables takes neither a name nor %%return");
		return NULL;
	}
	if (*start && strchr("%$@+-\\", *start) && !needs_result_type(parser)) {
		KSYM_TRY(parse_raw(parser));
		KSYM_TRY(keep(parser, start, &argument->value));
	} else {
		argument->kind = KSYM_ARGUMENT_VARIABLE;
		KSYM_TRY(parse_variable(parser, argument));
	}
	if (take(parser, ":"))
		KSYM_TRY(parse_type(parser, argument));
	return argument->name || argument->kind == KSYM_ARGUMENT_RAW
		       ? NULL
		       : name_variable(parser, argument);
}

static struct ksym_error *parse_arguments(struct parser *parser)
{
	struct ksym_probe_expression *out = parser->out;

	while (*(parser->at += strspn(parser->at, BLANKS))) {
		const char *start = parser->at;
		struct ksym_probe_argument *last;

		if (out->arguments.len == KSYM_PROBE_MAX_ARGUMENTS)
			return SYNTAX_ERROR(parser, "a probe takes at most %d arguments",
					    KSYM_PROBE_MAX_ARGUMENTS);
		KSYM_TRY_ALLOC(ksym_vec_push(&out->arguments, (struct ksym_probe_argument){ 0 }));
		last = ksym_vec_last(&out->arguments);
		KSYM_TRY(parse_argument(parser, last));
		if (!at_word_end(parser))
			return SYNTAX_ERROR(parser, "unexpected text after the argument");

		for (const struct ksym_probe_argument *other = out->arguments.at; other < last;
		     other++) {
			if (other->name && last->name && ksym_streq(other->name, last->name))
				return SYNTAX_ERROR_AT(
					parser, start,
					"two arguments are called %s; put NAME= before one",
					last->name);
		}
	}
	return NULL;
}

static struct ksym_error *start_parser(struct parser *parser, const char *text,
				       struct ksym_probe_expression *out)
{
	*out = (struct ksym_probe_expression){ .text = text, .last_line = UINT32_MAX };
	*parser = (struct parser){ text + strspn(text, BLANKS), out };
	if (strlen(text) > KSYM_PROBE_MAX_TEXT)
		return ksym_error_new("a probe may have at most %d characters",
				      KSYM_PROBE_MAX_TEXT);
	return NULL;
}

struct ksym_error *ksym_probe_parse(const char *text, struct ksym_probe_expression *out)
{
	struct parser parser;

	KSYM_TRY(start_parser(&parser, text, out));
	KSYM_TRY(parse_event_name(&parser));
	KSYM_TRY(parse_place(&parser));
	return parse_arguments(&parser);
}

struct ksym_error *ksym_probe_parse_range(const char *text, struct ksym_probe_expression *out)
{
	struct parser parser;

	KSYM_TRY(start_parser(&parser, text, out));
	KSYM_TRY(parse_function_or_file(&parser));
	if ((out->has_line = take(&parser, ":")))
		KSYM_TRY(take_line(&parser, &out->line));

	if (out->has_line && (take(&parser, "+") || take(&parser, "-"))) {
		const char *end = parser.at;
		uint32_t number = 0;

		KSYM_TRY(take_line(&parser, &number));
		if (end[-1] == '+' ? !number : number < out->line)
			return SYNTAX_ERROR_AT(&parser, end, "the range ends before it starts");
		out->last_line = end[-1] == '+' ? out->line + number - 1 : number;
	}
	return *parser.at ? SYNTAX_ERROR(&parser, "unexpected text after the lines") : NULL;
}

void ksym_probe_expression_free(struct ksym_probe_expression *expression)
{
	ksym_vec_for_each(argument, &expression->arguments)
		ksym_vec_free(&argument->steps);
	ksym_vec_free(&expression->arguments);
	ksym_arena_free(&expression->arena);
}
