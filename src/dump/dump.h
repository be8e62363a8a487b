/* SPDX-License-Identifier: MIT */
/* What a memory dump says about the kernel that ran in it (docs/dumps.md). */
#ifndef KSYM_DUMP_DUMP_H
#define KSYM_DUMP_DUMP_H

#include "base/arena.h"
#include "base/build_id.h"
#include "boot/kallsyms.h"

/* A module's symbol or section. */
struct ksym_dump_symbol {
	uint64_t address;
	const char *name;
	uint32_t size; /* 0: unknown */
	char type;     /* nm's letter */
};

struct ksym_dump_module {
	const char *name;
	uint64_t base, size; /* as in /proc/modules */
	struct ksym_build_id build_id;
	/* Each is whole, or empty. */
	KSYM_VEC(struct ksym_dump_symbol) symbols, sections;
};

/* All zeros is empty. */
struct ksym_dump {
	const char *release;
	const char *machine; /* as uname gives it */
	struct ksym_build_id build_id;
	bool has_kaslr_offset;
	uint64_t kaslr_offset;
	struct ksym_linked_kallsyms kallsyms; /* with run-time addresses */

	/* The kernel's text and read-only data. Missing pages are zeros. */
	struct ksym_buf image;
	uint64_t image_start, stext, etext;
	bool has_whole_text;

	KSYM_VEC(struct ksym_dump_module) modules;
	const char *modules_fault; /* why some or all are missing, or NULL */
	/* The module that was unloaded last in this boot; "" if none was, NULL if unknown. */
	const char *last_unloaded;
	int64_t wall_time, uptime; /* in seconds, by the kernel's clock; 0 if unknown */

	struct ksym_arena arena;
};

/* An error's message does not name the file. Free `out` either way. */
struct ksym_error *ksym_dump_read(const char *path, struct ksym_dump *out);
void ksym_dump_free(struct ksym_dump *dump);

#endif
