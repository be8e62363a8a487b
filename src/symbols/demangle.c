// SPDX-License-Identifier: MIT
#include "symbols/demangle.h"

#include <demangle.h>
#include <setjmp.h>

enum {
	LONGEST_MANGLED = 4096,
	LONGEST_DEMANGLED = 64 << 10,
};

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

static bool run(demangler_fn *demangle, const char *name, struct ksym_buf *out)
{
	struct sink sink = { .out = out, .start = out->len };

	if (setjmp(sink.too_long) == 0) {
		if (demangle(name, DMGL_NO_OPTS, append, &sink) && out->len > sink.start)
			return true;
	}
	out->len = sink.start;
	return false;
}

bool ksym_demangle(const char *name, struct ksym_buf *out)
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
	if (!run(rust_demangle_callback, mangled, out) &&
	    !run(cplus_demangle_v3_callback, mangled, out))
		return false;
	ksym_buf_puts(out, name + len);
	return true;
}
