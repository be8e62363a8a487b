/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz(), and aborts on a finding. */
#ifndef KSYM_TESTS_FUZZ_HARNESS_H
#define KSYM_TESTS_FUZZ_HARNESS_H

#include "base/buf.h"
#include "base/file.h"
#include "elf/file.h"
#include "kernel/kernel.h"

#define FUZZ_RELEASE "6.1.0-toy"

/* `sources` lead to an empty folder, and to no cache or server. */
void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void require_at(bool holds, const char *what, const char *file, int line);
#define require(condition) require_at(condition, #condition, __FILE__, __LINE__)
#define require_ok(call) require(succeeds(call))

/* Frees the error. Bad input may be refused, but never for want of memory. */
bool succeeds(struct ksym_error *err);
/* Lets the sanitizer see that a string, or NULL, is alive and ends. */
void touch(const char *text);

/*
 * Takes what precedes the next "<PART>", or else all. The part is a copy, so that reading past
 * its end is noticed. Parts and files last until fuzz() returns.
 */
struct ksym_bytes take_part(struct ksym_bytes *input);
const char *as_string(struct ksym_bytes bytes);
/* Each gives a path. A pipe takes as much as fits. */
const char *as_file(struct ksym_bytes bytes);
const char *as_pipe(struct ksym_bytes bytes);
/* NULL if the bytes are refused. */
struct ksym_elf *as_elf(struct ksym_bytes bytes);

/* Each asks for the names at the edges of the first few symbols, and checks the answers. */
void question_table(const struct ksym_symtab *table);
void question_image(struct ksym_image *image);
void question_kernel(struct ksym_kernel *kernel);

#endif
