/* SPDX-License-Identifier: MIT */
/* Parses BTF with libbpf, and keeps libbpf from printing. */
#ifndef KSYM_BTF_BTF_H
#define KSYM_BTF_BTF_H

#include <bpf/btf.h>

#include "base/cursor.h"
#include "base/error.h"

/* Copies the bytes, which may have either byte order. `*out` is NULL if they are not valid BTF. */
struct ksym_error *ksym_btf_parse(struct ksym_bytes bytes, struct btf **out);
/* The running kernel's BTF object with this id, or NULL if it cannot be read. */
struct btf *ksym_btf_from_kernel(uint32_t id);
KSYM_DEFINE_CLEANUP(struct btf, btf__free);

#endif
