/* SPDX-License-Identifier: MIT */
/* C++ and Rust names as people read them. */
#ifndef KSYM_SYMTAB_DEMANGLE_H
#define KSYM_SYMTAB_DEMANGLE_H

#include "base/buf.h"

/* Appends the demangled name, in perf's short form, or returns false and appends nothing. */
bool ksym_demangle(const char *name, struct ksym_buf *out);
/* The same with the parameters of a C++ function, as in "work(int) const". */
bool ksym_demangle_signature(const char *name, struct ksym_buf *out);

#endif
