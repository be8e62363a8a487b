// SPDX-License-Identifier: MIT
#include "probe/filter.h"

#include <fnmatch.h>

#include "probe/expression.h"

enum {
	/* Each level keeps at most two bits on the evaluation stack, which is one word. */
	MAX_DEPTH = 30
};

struct parser {
	const char *text, *at;
	struct ksym_name_filter *out;
};

static bool take(struct parser *parser, char token)
{
	parser->at += strspn(parser->at, " \t");
	if (*parser->at != token)
		return false;
	parser->at += token != '\0';
	return true;
}

static struct ksym_error *mistake(const struct parser *parser, const char *message)
{
	return ksym_probe_syntax_error(parser->text, (size_t)(parser->at - parser->text), "%s",
				       message);
}

static struct ksym_error *emit(struct parser *parser, const char *item)
{
	KSYM_TRY_ALLOC(item && ksym_vec_push(&parser->out->postfix, item));
	return NULL;
}

static struct ksym_error *parse_either(struct parser *parser, int depth);

static struct ksym_error *parse_term(struct parser *parser, int depth)
{
	const char *start;

	if (depth > MAX_DEPTH)
		return mistake(parser, "the filter is nested too deeply");
	if (take(parser, '!')) {
		KSYM_TRY(parse_term(parser, depth + 1));
		return emit(parser, "!");
	}
	if (take(parser, '(')) {
		KSYM_TRY(parse_either(parser, depth + 1));
		return take(parser, ')') ? NULL : mistake(parser, "expected ')'");
	}

	start = parser->at;
	parser->at += strcspn(start, "&|() \t");
	if (parser->at == start)
		return mistake(parser, "expected a pattern");
	return emit(parser,
		    ksym_arena_strndup(&parser->out->arena, start, (size_t)(parser->at - start)));
}

static struct ksym_error *parse_both(struct parser *parser, int depth)
{
	KSYM_TRY(parse_term(parser, depth));
	while (take(parser, '&')) {
		KSYM_TRY(parse_term(parser, depth));
		KSYM_TRY(emit(parser, "&"));
	}
	return NULL;
}

static struct ksym_error *parse_either(struct parser *parser, int depth)
{
	KSYM_TRY(parse_both(parser, depth));
	while (take(parser, '|')) {
		KSYM_TRY(parse_both(parser, depth));
		KSYM_TRY(emit(parser, "|"));
	}
	return NULL;
}

struct ksym_error *ksym_name_filter_parse(const char *text, struct ksym_name_filter *out)
{
	struct parser parser = { text, text, out };

	KSYM_TRY(parse_either(&parser, 0));
	return take(&parser, '\0') ? NULL : mistake(&parser, "expected & or |");
}

bool ksym_name_filter_matches(const struct ksym_name_filter *filter, const char *name)
{
	uint64_t stack = 1; /* of bits, with the top in bit 0 */

	ksym_vec_for_each(item, &filter->postfix) {
		uint64_t top = stack & 1;

		if (**item == '!')
			stack ^= 1;
		else if (**item == '&')
			stack = (stack >> 1) & (top | ~UINT64_C(1));
		else if (**item == '|')
			stack = (stack >> 1) | top;
		else
			stack = stack << 1 | !fnmatch(*item, name, 0);
	}
	return stack & 1;
}

void ksym_name_filter_free(struct ksym_name_filter *filter)
{
	ksym_vec_free(&filter->postfix);
	ksym_arena_free(&filter->arena);
}
