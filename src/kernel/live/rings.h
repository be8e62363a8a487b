/* SPDX-License-Identifier: MIT */
/*
 * The running kernel's KSYMBOL records, which announce BPF programs and trampolines. They wait in a
 * ring for each CPU, where any number of threads can read them without a system call.
 */
#ifndef KSYM_KERNEL_LIVE_RINGS_H
#define KSYM_KERNEL_LIVE_RINGS_H

#include "kernel/kernel.h"

/* All zeros is closed. */
struct ksym_code_rings {
	KSYM_VEC(struct ksym_code_ring {
		struct perf_event_mmap_page *page;
		uint64_t taken; /* the head at the last ksym_code_rings_take() */
	}) rings;
	const char *owned; /* a page that is zero in the child of a fork, which lacks the rings */
	bool has_lost;
};

/* Leaves them closed if this user may not have them. Each ring's wake-ups go to `epoll_fd`. */
struct ksym_error *ksym_code_rings_open(struct ksym_code_rings *rings, int epoll_fd);
void ksym_code_rings_close(struct ksym_code_rings *rings);

/* Whether records are missing, so that the rings must be opened and kallsyms be read again. */
bool ksym_code_rings_have_lost(const struct ksym_code_rings *rings);
bool ksym_code_rings_have_records(const struct ksym_code_rings *rings);
/* Whether a waiting or lost record may be of code at the address. */
bool ksym_code_rings_touch(const struct ksym_code_rings *rings, uint64_t address);

KSYM_DEFINE_VEC(ksym_kernel_codes, struct ksym_kernel_code);

/* Gives the waiting records in time order. They stay in the rings until they are consumed. */
struct ksym_error *ksym_code_rings_take(struct ksym_code_rings *rings, struct ksym_arena *names,
					struct ksym_kernel_codes *out);
void ksym_code_rings_consume(struct ksym_code_rings *rings);

#endif
