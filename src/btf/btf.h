/* SPDX-License-Identifier: MIT */
/* Parses BTF with libbpf, and keeps libbpf from printing. */
#ifndef KSYM_BTF_BTF_H
#define KSYM_BTF_BTF_H

#include <bpf/btf.h>

#include "base/cursor.h"
#include "base/error.h"

/* Copies the bytes, which may have either byte order. `*out` is NULL if they are not valid BTF. */
struct ksym_error *ksym_btf_parse(struct ksym_bytes bytes, struct btf **out);
/* The same for a module's BTF, which continues `base`, and is NULL if it was made for another. */
struct ksym_error *ksym_btf_parse_split(struct ksym_bytes bytes, struct btf *base,
					struct btf **out);
/* A type's size in bytes, or 0 if it is unknown. */
uint64_t ksym_btf_size(const struct btf *btf, uint32_t id);
/* The string section of raw BTF, which ends with a zero byte; or empty. */
struct ksym_bytes ksym_btf_strings(struct ksym_bytes bytes);
/* The running kernel's BTF object with this id, or NULL if it cannot be read. */
struct btf *ksym_btf_from_kernel(uint32_t id);
KSYM_DEFINE_CLEANUP(struct btf, btf__free);

#endif
