// SPDX-License-Identifier: MIT
#include "cli/options.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

#include "base/buf.h"
#include "cli/perf_flags.h"

#define UNSUPPORTED "ksym does not support this flag of perf's"

/* An option with the field that it sets. */
struct choice {
	const struct option_spec *spec;
	void *target;
	bool negated;
};

struct parser {
	KSYM_VEC(struct choice) choices;
	const struct parse_rules *rules;
	const char *command;
	void *args;
	char **next;
	bool *help;
};

static bool flatten(struct parser *parser, const struct option_spec *spec, char *args)
{
	for (; spec->kind != OPTION_END; spec++) {
		struct choice choice = { .spec = spec, .target = args + spec->offset };

		if (spec->kind == OPTION_GROUP ? !flatten(parser, spec->group, choice.target)
					       : !ksym_vec_push(&parser->choices, choice))
			return false;
	}
	return true;
}

struct ksym_error *parse_number(const char *text, uint64_t most, uint64_t *out)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	unsigned long long value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, hex ? 16 : 10);
	if (!isdigit((unsigned char)text[0]) || *end)
		return ksym_error_new("'%s' is not a whole number", text);
	if (errno || value > most)
		return ksym_error_new("%s is above the limit of %llu", text,
				      (unsigned long long)most);
	*out = value;
	return NULL;
}

static struct ksym_error *store(const struct parser *parser, const struct choice *choice,
				const char *value)
{
	KSYM_VEC(const char *) strings;
	void *target = choice->target;
	uint64_t number;
	char *end;

	if (parser->rules->intercept)
		return parser->rules->intercept(parser->args, choice->spec, value, choice->negated);

	switch (choice->spec->kind) {
	case OPTION_FLAG:
		*(bool *)target = !choice->negated;
		return NULL;
	case OPTION_COUNT:
		*(unsigned int *)target = choice->negated ? 0 : *(unsigned int *)target + 1;
		return NULL;
	case OPTION_STRING:
		*(const char **)target = value ? value : "";
		return NULL;
	case OPTION_STRINGS:
		memcpy(&strings, target, sizeof(strings));
		KSYM_TRY_ALLOC(ksym_vec_push(&strings, value ? value : ""));
		memcpy(target, &strings, sizeof(strings));
		return NULL;
	case OPTION_UINT:
		KSYM_TRY(parse_number(value, UINT_MAX, &number));
		*(unsigned int *)target = (unsigned int)number;
		return NULL;
	case OPTION_U64:
		return parse_number(value, UINT64_MAX, target);
	case OPTION_DOUBLE:
		*(double *)target = strtod(value, &end);
		if (end == value || *end || !isfinite(*(double *)target))
			return ksym_error_new("'%s' is not a number", value);
		return NULL;
	default:
		return choice->spec->call(target, value, choice->negated);
	}
}

/* `attached` is the text after "=" or after the letter, or NULL. */
static struct ksym_error *take_value(struct parser *parser, const struct choice *choice,
				     const char *attached)
{
	const struct option_spec *spec = choice->spec;
	const char *next = *parser->next;

	if (spec->kind == OPTION_REFUSED)
		return ksym_error_new(UNSUPPORTED "%s%s", spec->help ? "; " : "",
				      spec->help ? spec->help : "");
	if (!spec->value_name || choice->negated)
		return attached ? ksym_error_new("takes no value") : store(parser, choice, NULL);
	if (attached || (spec->flags & OPTION_ATTACHED_VALUE))
		return store(parser, choice, attached);
	if ((spec->flags & OPTION_OPTIONAL_VALUE) && (!next || next[0] == '-'))
		return store(parser, choice, NULL);
	if (!next)
		return ksym_error_new("needs a value");
	parser->next++;
	return store(parser, choice, next);
}

static struct ksym_error *parse_letters(struct parser *parser, const char *letters)
{
	while (*letters && !*parser->help) {
		const struct choice *found = NULL;
		const char *attached = NULL;
		char letter = *letters++;
		struct ksym_error *err;

		ksym_vec_for_each(choice, &parser->choices) {
			if (!found && choice->spec->letter == letter)
				found = choice;
		}
		*parser->help = !found && letter == 'h';
		if (!found && !*parser->help && perf_has_letter(parser->command, letter))
			return ksym_error_new("-%c: " UNSUPPORTED, letter);
		if (!found)
			return *parser->help ? NULL : ksym_error_new("unknown flag -%c", letter);
		if (found->spec->value_name && *letters) {
			attached = letters + (*letters == '=');
			letters = "";
		}
		err = take_value(parser, found, attached);
		if (err)
			return ksym_error_wrap(err, "-%c", letter);
	}
	return NULL;
}

enum match {
	MATCH_NONE,
	MATCH_PREFIX,
	MATCH_WHOLE
};

static enum match match_text(const char *name, const char *word, size_t len)
{
	if (!len || strncmp(name, word, len) != 0)
		return MATCH_NONE;
	return name[len] ? MATCH_PREFIX : MATCH_WHOLE;
}

static enum match match_name(struct choice *choice, const char *word, size_t len)
{
	const struct option_spec *spec = choice->spec;
	enum match match = spec->name ? match_text(spec->name, word, len) : MATCH_NONE;

	/* Only a switch can be turned off. */
	if (match || !spec->name || spec->value_name)
		return match;
	choice->negated = true;
	if (ksym_starts_with(spec->name, "no-"))
		return match_text(spec->name + 3, word, len);
	return ksym_starts_with(word, "no-") ? match_text(spec->name, word + 3, len - 3)
					     : MATCH_NONE;
}

static struct ksym_error *find_name(const struct parser *parser, const char *word, size_t len,
				    struct choice *out)
{
	const struct option_spec *rival = NULL;
	struct choice reversed = { 0 };

	*out = (struct choice){ 0 };
	ksym_vec_for_each(known, &parser->choices) {
		struct choice choice = *known;
		enum match match = match_name(&choice, word, len);

		if (match == MATCH_WHOLE && !choice.negated) {
			*out = choice;
			return NULL;
		}
		/* A flag's own name comes first: --source DIR is not the reverse of --no-source. */
		if (match == MATCH_WHOLE && !reversed.spec)
			reversed = choice;
		if (match && out->spec && !ksym_streq(out->spec->name, choice.spec->name))
			rival = choice.spec;
		else if (match && !out->spec)
			*out = choice;
	}
	if (reversed.spec) {
		*out = reversed;
		return NULL;
	}
	/* A whole name of perf's must not pass for the start of one of ksym's. */
	if (perf_has_name(parser->command, word, len, !out->spec))
		return ksym_error_new("--%.*s: " UNSUPPORTED, (int)len, word);
	if (!out->spec)
		return ksym_error_new("unknown flag --%.*s", (int)len, word);
	if (rival)
		return ksym_error_new("--%.*s could be --%s or --%s", (int)len, word,
				      out->spec->name, rival->name);
	return NULL;
}

static struct ksym_error *parse_name(struct parser *parser, const char *word)
{
	size_t len = strcspn(word, "=");
	struct ksym_error *err;
	struct choice choice;

	*parser->help = ksym_streq(word, "help");
	if (*parser->help)
		return NULL;
	KSYM_TRY(find_name(parser, word, len, &choice));
	err = take_value(parser, &choice, word[len] ? word + len + 1 : NULL);
	return err ? ksym_error_wrap(err, "--%.*s", (int)len, word) : NULL;
}

struct ksym_error *options_parse(const struct parse_rules *rules, void *args, struct words *words,
				 bool *help)
{
	struct parser parser = { .rules = rules,
				 .command = rules->command ?: "",
				 .args = args,
				 .next = words->at,
				 .help = help };
	struct ksym_error *err = flatten(&parser, rules->options, args) ? NULL : ksym_error_nomem();
	bool flags_ended = false;

	*help = false;
	words->count = 0;
	while (!err && !*help && *parser.next) {
		char *word = *parser.next++;

		if (flags_ended || word[0] != '-' || !word[1]) {
			words->at[words->count++] = word;
			flags_ended |= rules->stop_at_operand;
		} else if (ksym_streq(word, "--")) {
			flags_ended = true;
		} else {
			err = word[1] == '-' ? parse_name(&parser, word + 2)
					     : parse_letters(&parser, word + 1);
		}
	}
	words->at[words->count] = NULL;
	ksym_vec_free(&parser.choices);
	return err;
}

enum {
	HELP_COLUMN = 30,
	HELP_WIDTH = 100
};

static void print_wrapped(const char *text, int column, FILE *out)
{
	while (*text) {
		int len = (int)strcspn(text, " ");

		if (column > HELP_COLUMN && column + len >= HELP_WIDTH)
			column = fprintf(out, "\n%*s", HELP_COLUMN - 1, "") - 1;
		column += fprintf(out, " %.*s", len, text);
		text += len + (text[len] == ' ');
	}
	fputc('\n', out);
}

static void print_option(const struct option_spec *spec, FILE *out)
{
	bool optional = option_value_is_optional(spec);
	int column = spec->letter ? fprintf(out, "  -%c", spec->letter) : fprintf(out, "    ");

	if (spec->name)
		column += fprintf(out, "%c --%s", spec->letter ? ',' : ' ', spec->name);
	if (spec->value_name)
		column += fprintf(out, optional ? "[=%s]" : " %s", spec->value_name);
	if (column >= HELP_COLUMN - 1)
		column = fprintf(out, "\n") - 1;
	fprintf(out, "%*s", HELP_COLUMN - 1 - column, "");
	print_wrapped(spec->help, HELP_COLUMN - 1, out);
}

/* A group without a title lists its flags as the table's own. */
static void each_own_flag(const struct option_spec *spec, option_visitor_fn *visit, void *context)
{
	for (; spec->kind != OPTION_END; spec++) {
		if (spec->kind == OPTION_GROUP && !spec->help)
			each_own_flag(spec->group, visit, context);
		else if (spec->kind < OPTION_GROUP && !(spec->flags & OPTION_HIDDEN))
			visit(context, spec);
	}
}

static void each_titled_group(const struct option_spec *spec, option_visitor_fn *visit,
			      void *context)
{
	for (; spec->kind != OPTION_END; spec++) {
		if (spec->kind != OPTION_GROUP || (spec->flags & OPTION_HIDDEN))
			continue;
		if (spec->help) {
			visit(context, spec);
			each_own_flag(spec->group, visit, context);
		}
		each_titled_group(spec->group, visit, context);
	}
}

/* The flag that the parser takes for a name or, without one, for a letter. */
static const struct option_spec *first_flag(const struct option_spec *spec, const char *name,
					    char letter)
{
	for (; spec->kind != OPTION_END; spec++) {
		const struct option_spec *found =
			spec->kind == OPTION_GROUP ? first_flag(spec->group, name, letter) : NULL;

		if (found)
			return found;
		if (name ? spec->name && ksym_streq(spec->name, name) : spec->letter == letter)
			return spec;
	}
	return NULL;
}

struct shown_flags {
	const struct option_spec *options;
	option_visitor_fn *visit;
	void *context;
};

/* A command may give a letter or a name of a shared table another meaning. */
static void visit_unless_shadowed(void *context, const struct option_spec *spec)
{
	const struct shown_flags *shown = context;
	struct option_spec rest = *spec;

	if (spec->letter && first_flag(shown->options, NULL, spec->letter) != spec)
		rest.letter = 0;
	if (spec->name && first_flag(shown->options, spec->name, 0) != spec)
		rest.name = NULL;
	if (rest.letter || rest.name || rest.kind == OPTION_GROUP)
		shown->visit(shown->context, &rest);
}

void options_each_shown(const struct option_spec *options, option_visitor_fn *visit, void *context)
{
	struct shown_flags shown = { options, visit, context };

	each_own_flag(options, visit_unless_shadowed, &shown);
	each_titled_group(options, visit_unless_shadowed, &shown);
}

static void print_flag_or_title(void *out, const struct option_spec *spec)
{
	if (spec->kind == OPTION_GROUP)
		fprintf(out, "\n%s:\n", spec->help);
	else
		print_option(spec, out);
}

void options_print_help(const struct option_spec *options, FILE *out)
{
	options_each_shown(options, print_flag_or_title, out);
}
