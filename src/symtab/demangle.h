/* SPDX-License-Identifier: MIT */
/* C++ and Rust names as people read them. */
#ifndef KSYM_SYMTAB_DEMANGLE_H
#define KSYM_SYMTAB_DEMANGLE_H

#include "base/buf.h"

/* Appends the demangled name, in perf's short form, or returns false and appends nothing. */
bool ksym_demangle(const char *name, struct ksym_buf *out);
/* The same with the parameters of a C++ function, as in "work(int) const". */
bool ksym_demangle_signature(const char *name, struct ksym_buf *out);

/* The name as it is shown: demangled into `scratch` if that is wanted and possible. */
static inline const char *ksym_shown_name(const char *name, bool demangle, struct ksym_buf *scratch)
{
	scratch->len = 0;
	if (name && demangle && ksym_demangle(name, scratch) && !scratch->failed)
		return ksym_buf_string(scratch);
	return name;
}

#endif
