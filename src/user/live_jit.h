/* SPDX-License-Identifier: MIT */
/* The image of a live process's generated code. It follows /tmp/perf-PID.map as that grows. */
#ifndef KSYM_USER_LIVE_JIT_H
#define KSYM_USER_LIVE_JIT_H

#include "find/symbol_opts.h"
#include "space/image.h"

struct ksym_error *ksym_live_jit_new(const struct ksym_symbol_opts *symbol_opts, int32_t pid,
				     struct ksym_image **out);
/* Accepts NULL. */
void ksym_live_jit_free(struct ksym_image *image);

/*
 * Reads the lines that are new. Safe while other threads look up; their names stay valid.
 * `may_be_new` is false if the pid is known to run the same program as at the last call.
 */
struct ksym_error *ksym_live_jit_update(struct ksym_image *image, bool may_be_new);

#endif
