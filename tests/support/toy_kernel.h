/* SPDX-License-Identifier: MIT */
/* A made-up kernel for tests: fed through its API, with snapshot pieces in place of files. */
#ifndef KSYM_TESTS_TOY_KERNEL_H
#define KSYM_TESTS_TOY_KERNEL_H

#include "kernel/snapshot/format.h"
#include "support/check.h"

#define TOY_TEXT UINT64_C(0xffffffff81000000)
#define TOY_MODULES UINT64_C(0xffffffffc0000000)

struct toy {
	struct ksym_log log;
	struct ksym_symbol_opts symbol_opts;
	struct ksym_kernel *kernel;
};

/* Fill in `sources` first, if at all. The release is one that no machine runs. */
void toy_open(struct toy *toy, enum ksym_kernel_role role);
void toy_close(struct toy *toy);

struct ksym_answer toy_ask(const struct toy *toy, uint64_t time, uint64_t address);
/* The name, or the reason's word in parentheses. It lasts until the next call. */
const char *toy_name(const struct toy *toy, uint64_t time, uint64_t address);
bool toy_warned(struct toy *toy, const char *text);

void toy_add_symbol(struct ksym_symlist *symlist, const char *name, uint64_t address);
void toy_add_section(struct ksym_symlist *symlist, const char *name, uint64_t address);
/* A module with "NAME_0", "NAME_1" and so on, a page each. */
struct ksym_symlist *toy_module(const char *name, uint64_t base, unsigned int pages);

/* Each packs a piece into `out`, which it empties first, and frees the unit. */
void toy_pack_first(struct ksym_symlist *module, struct ksym_buf *out);
void toy_pack_load(struct ksym_symlist *module, uint64_t time, struct ksym_buf *out);
void toy_pack_unload(const char *module, uint64_t time, struct ksym_buf *out);
void toy_feed(struct toy *toy, const struct ksym_buf *piece);

#endif
