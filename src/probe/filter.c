// SPDX-License-Identifier: MIT
#include "probe/filter.h"

#include <fnmatch.h>

#include "probe/expression.h"

enum {
	MAX_DEPTH = 30
};

/* A filter is evaluated while it is parsed. Parsing stops at the first error. */
struct parser {
	const char *at;
	const char *name;
	const char *error;
};

static bool take(struct parser *parser, char token)
{
	if (parser->error)
		return false;
	parser->at += strspn(parser->at, " \t");
	if (*parser->at != token)
		return false;
	parser->at += token != '\0';
	return true;
}

static bool fail(struct parser *parser, const char *message)
{
	parser->error = parser->error ?: message;
	return false;
}

static bool parse_or(struct parser *parser, int depth);

static bool parse_term(struct parser *parser, int depth)
{
	char pattern[KSYM_PROBE_MAX_TEXT + 1];
	size_t len;

	if (depth > MAX_DEPTH)
		return fail(parser, "the filter is nested too deeply");
	if (take(parser, '!'))
		return !parse_term(parser, depth + 1);
	if (take(parser, '(')) {
		bool matches = parse_or(parser, depth + 1);

		return take(parser, ')') ? matches : fail(parser, "expected ')'");
	}

	len = strcspn(parser->at, "&|() \t");
	if (!len || len >= sizeof(pattern))
		return fail(parser, len ? "the pattern is too long" : "expected a pattern");
	*(char *)mempcpy(pattern, parser->at, len) = '\0';
	parser->at += len;
	return !fnmatch(pattern, parser->name, 0);
}

static bool parse_or(struct parser *parser, int depth)
{
	bool any = false;

	do {
		bool all = parse_term(parser, depth);

		while (take(parser, '&'))
			all &= parse_term(parser, depth);
		any |= all;
	} while (take(parser, '|'));
	return any;
}

struct ksym_error *ksym_name_filter_check(const char *filter)
{
	struct parser parser = { filter, "" };

	parse_or(&parser, 0);
	if (take(&parser, '\0'))
		return NULL;
	return ksym_probe_syntax_error(filter, (size_t)(parser.at - filter), "%s",
				       parser.error ?: "expected & or |");
}

bool ksym_name_filter_matches(const char *filter, const char *name)
{
	return parse_or(&(struct parser){ filter, name }, 0);
}
