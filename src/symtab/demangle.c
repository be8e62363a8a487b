// SPDX-License-Identifier: MIT
#include "symtab/demangle.h"

#include <demangle.h>
#include <errno.h>
#include <setjmp.h>

enum {
	LONGEST_MANGLED = 4096,
	LONGEST_DEMANGLED = 64 << 10,
	MOST_COMPONENTS = 16 << 10,
};

static const char base62[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

typedef int demangler_fn(const char *name, int options, demangle_callbackref emit, void *context);

struct sink {
	struct ksym_buf *out;
	size_t start;
	jmp_buf too_long;
};

/* Back-references let a short name expand without end, and libiberty cannot be told to stop. */
static void append(const char *text, size_t len, void *context)
{
	struct sink *sink = context;

	ksym_buf_put(sink->out, text, len);
	if (sink->out->failed || sink->out->len - sink->start > LONGEST_DEMANGLED)
		longjmp(sink->too_long, 1);
}

static bool run(demangler_fn *demangle, const char *name, int options, struct ksym_buf *out)
{
	struct sink sink = { .out = out, .start = out->len };

	if (setjmp(sink.too_long) == 0) {
		if (demangle(name, options, append, &sink) && out->len > sink.start)
			return true;
	}
	out->len = sink.start;
	return false;
}

/*
 * libiberty counts through the lifetimes of a binder, "FG" or "DG" and a number, even where it
 * prints nothing. Those letters may also be part of a word or a hash. Only then does the name
 * still parse with the G of each large number spoilt.
 */
static bool has_huge_binder(const char *name, struct ksym_buf *out)
{
	char spoilt[LONGEST_MANGLED];
	size_t len = strlen(name), start = out->len;
	bool parses;

	memcpy(spoilt, name, len + 1);
	for (char *at = spoilt + 1; (at = strchr(at, 'G')); at++) {
		if ((at[-1] == 'F' || at[-1] == 'D') && strspn(at + 1, base62) > 1)
			*at = 'H';
	}
	if (ksym_streq(spoilt, name))
		return false;

	parses = run(rust_demangle_callback, spoilt, DMGL_NO_OPTS, out);
	out->len = start;
	return !parses;
}

static bool run_rust(const char *name, struct ksym_buf *out)
{
	return !(name[1] == 'R' && has_huge_binder(name, out)) &&
	       run(rust_demangle_callback, name, DMGL_NO_OPTS, out);
}

struct tree {
	void *memory; /* holds all the components, at most two for a letter */
	size_t size, visits;
	struct demangle_component filler; /* takes the place of each empty pack */
	bool was_filled;
};

static bool is_small(struct tree *tree, struct demangle_component *part)
{
	/* NULL, or the data of a kind of leaf that a later libiberty has added. */
	if ((uintptr_t)part - (uintptr_t)tree->memory >= tree->size)
		return true;
	if (++tree->visits > MOST_COMPONENTS)
		return false;

	if (part->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST && !part->u.s_binary.left) {
		part->u.s_binary.left = &tree->filler;
		tree->was_filled = true;
	}

	switch (part->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
		return true;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return is_small(tree, part->u.s_unary_num.sub);
	default:
		return is_small(tree, part->u.s_binary.left) &&
		       is_small(tree, part->u.s_binary.right);
	}
}

static bool prints_within_limit(struct demangle_component *root, struct ksym_buf *out)
{
	struct sink sink = { .out = out, .start = out->len };

	if (setjmp(sink.too_long) == 0) {
		if (cplus_demangle_print_callback(DMGL_NO_OPTS, root, append, &sink)) {
			out->len = sink.start;
			return true;
		}
	}
	out->len = sink.start;
	return false;
}

/*
 * libiberty works without printing in two places. To find a parameter pack it follows every
 * back-reference, so the tree must be small. And it may repeat an empty pack without end, which
 * shows in a trial where such packs hold a word.
 */
static bool is_modest(const char *name, int options, struct ksym_buf *out)
{
	struct tree tree = { .size = 2 * strlen(name) * sizeof(struct demangle_component) };
	struct demangle_component *root;
	bool modest;

	cplus_demangle_fill_name(&tree.filler, "pack", strlen("pack"));
	errno = 0;
	root = cplus_demangle_v3_components(name, options, &tree.memory);
	out->failed |= !root && errno == ENOMEM;
	modest = root && is_small(&tree, root) &&
		 (!tree.was_filled || prints_within_limit(root, out));
	free(tree.memory);
	return modest;
}

static bool run_cplus(const char *name, int options, struct ksym_buf *out)
{
	/* In "_GLOBAL__I__Z...", it also prints the parameters. */
	const char *inner = strstr(name, "_Z");

	/* libiberty's own guard for the stack, which it leaves out when it only parses. */
	if (2 * strlen(name) > DEMANGLE_RECURSION_LIMIT)
		return false;
	if (inner && !is_modest(inner, inner == name ? options : DMGL_PARAMS, out))
		return false;
	return run(cplus_demangle_v3_callback, name, options, out);
}

static bool demangle_with(const char *name, int options, struct ksym_buf *out)
{
	char mangled[LONGEST_MANGLED];
	size_t len;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'G'))
		return false;
	/* "@plt" or a version stays as it is. */
	len = strcspn(name, "@");
	if (len >= sizeof(mangled))
		return false;
	memcpy(mangled, name, len);
	mangled[len] = '\0';

	/* Rust goes first, since its older names are valid C++ names too. */
	if (!run_rust(mangled, out) && !run_cplus(mangled, options, out))
		return false;
	ksym_buf_puts(out, name + len);
	return true;
}

bool ksym_demangle(const char *name, struct ksym_buf *out)
{
	return demangle_with(name, DMGL_NO_OPTS, out);
}

bool ksym_demangle_signature(const char *name, struct ksym_buf *out)
{
	return demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, out);
}
