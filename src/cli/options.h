/* SPDX-License-Identifier: MIT */
/*
 * Command lines in perf's syntax. A command's flags are tables, from which the parser, --help,
 * the manual pages and the shell completions are all made.
 */
#ifndef KSYM_CLI_OPTIONS_H
#define KSYM_CLI_OPTIONS_H

#include "base/error.h"
#include "base/vec.h"

enum option_kind {
	OPTION_END,
	OPTION_FLAG,	/* bool; --no-NAME clears it, and a NAME of "no-X" is cleared by --X */
	OPTION_COUNT,	/* unsigned int, raised by each use */
	OPTION_STRING,	/* const char * */
	OPTION_STRINGS, /* a vector of const char *, one for each use */
	OPTION_UINT,	/* unsigned int */
	OPTION_U64,	/* uint64_t */
	OPTION_DOUBLE,	/* double */
	OPTION_CALL,	/* runs `call`; takes a value if `value_name` is set */
	OPTION_GROUP,	/* another table, whose offsets count from this one's */
	OPTION_REFUSED, /* a flag of perf's that is refused by name; `help` may say what to use */
};

enum option_flags {
	OPTION_ATTACHED_VALUE = 1 << 0, /* the value is optional, and only as -z3 or --name=3 */
	OPTION_OPTIONAL_VALUE = 1 << 1, /* the same, or the next word unless that is a flag */
	OPTION_HIDDEN = 1 << 2,		/* an alias, left out of the help */
};

/* `target` is the field at the option's offset. `value` is NULL if there is none. */
typedef struct ksym_error *option_fn(void *target, const char *value, bool negated);

struct option_spec {
	enum option_kind kind;
	char letter;	  /* or 0 */
	const char *name; /* or NULL */
	size_t offset;	  /* of its field in the command's arguments */
	const char *value_name;
	const char *help;
	unsigned int flags;
	option_fn *call;
	const struct option_spec *group;
};

/* The offset of a field, which must have the given type. */
#define OPTION_FIELD(args, field, type) _Generic(((args *)0)->field, type : offsetof(args, field))

#define OPT_ANY(kind_, letter_, name_, offset_, value_, ...)                                \
	{                                                                                   \
		.kind = (kind_), .letter = (letter_), .name = (name_), .offset = (offset_), \
		.value_name = (value_), .help = __VA_ARGS__                                 \
	}

/* After the help text, each takes further fields, such as `.flags = OPTION_HIDDEN`. */
#define OPT_FLAG(letter, name, args, field, ...) \
	OPT_ANY(OPTION_FLAG, letter, name, OPTION_FIELD(args, field, bool), NULL, __VA_ARGS__)
#define OPT_COUNT(letter, name, args, field, ...)                                          \
	OPT_ANY(OPTION_COUNT, letter, name, OPTION_FIELD(args, field, unsigned int), NULL, \
		__VA_ARGS__)
#define OPT_STRING(letter, name, args, field, value, ...)                                    \
	OPT_ANY(OPTION_STRING, letter, name, OPTION_FIELD(args, field, const char *), value, \
		__VA_ARGS__)
#define OPT_STRINGS(letter, name, args, field, value, ...)                                        \
	OPT_ANY(OPTION_STRINGS, letter, name, OPTION_FIELD(args, field.at, const char **), value, \
		__VA_ARGS__)
#define OPT_UINT(letter, name, args, field, value, ...)                                    \
	OPT_ANY(OPTION_UINT, letter, name, OPTION_FIELD(args, field, unsigned int), value, \
		__VA_ARGS__)
#define OPT_U64(letter, name, args, field, value, ...) \
	OPT_ANY(OPTION_U64, letter, name, OPTION_FIELD(args, field, uint64_t), value, __VA_ARGS__)
#define OPT_DOUBLE(letter, name, args, field, value, ...) \
	OPT_ANY(OPTION_DOUBLE, letter, name, OPTION_FIELD(args, field, double), value, __VA_ARGS__)
#define OPT_CALL(letter, name, args, field, value, function, ...)                     \
	OPT_ANY(OPTION_CALL, letter, name, offsetof(args, field), value, __VA_ARGS__, \
		.call = (function))
#define OPT_GROUP(args, field, table, title) \
	OPT_ANY(OPTION_GROUP, 0, NULL, offsetof(args, field), NULL, title, .group = (table))
#define OPT_REFUSED(letter, name, advice) OPT_ANY(OPTION_REFUSED, letter, name, 0, NULL, advice)
#define OPT_END OPT_ANY(OPTION_END, 0, NULL, 0, NULL, NULL)

/* Words of a command line. `at` ends with a NULL. */
struct words {
	char **at;
	int count;
};

struct parse_rules {
	const struct option_spec *options;
	bool stop_at_operand; /* the first operand starts a workload or a subcommand */
	/* Optional: takes each flag in place of storing it, for a command that passes flags on. */
	struct ksym_error *(*intercept)(void *args, const struct option_spec *spec,
					const char *value, bool negated);
	const char *command; /* its name, to tell the flags of perf's from unknown ones */
};

/*
 * Stores the flags among `words` in `args`, and leaves the operands in `words`. Sets `*help`
 * and stops at --help, or at -h unless the table has its own.
 */
struct ksym_error *options_parse(const struct parse_rules *rules, void *args, struct words *words,
				 bool *help);

static inline bool option_value_is_optional(const struct option_spec *spec)
{
	return spec->flags & (OPTION_ATTACHED_VALUE | OPTION_OPTIONAL_VALUE);
}

typedef void option_visitor_fn(void *context, const struct option_spec *spec);

/* Visits the flags that the help shows, in its order; a group with a title before its own. */
void options_each_shown(const struct option_spec *options, option_visitor_fn *visit, void *context);
void options_print_help(const struct option_spec *options, FILE *out);

/* A whole non-negative number, decimal or with 0x. */
struct ksym_error *parse_number(const char *text, uint64_t most, uint64_t *out);

#endif
