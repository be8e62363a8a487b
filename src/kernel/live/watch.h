/* SPDX-License-Identifier: MIT */
/*
 * Follows the running kernel's modules and generated code without a thread. It tells which answers
 * are out of date, and updates a kernel with what has changed. The calls that take it as const are
 * safe from any thread; they take no lock.
 */
#ifndef KSYM_KERNEL_LIVE_WATCH_H
#define KSYM_KERNEL_LIVE_WATCH_H

#include "kernel/kernel.h"

struct ksym_kernel_watch;

/* Start it before the kernel is first updated, so that no change falls between the two. */
struct ksym_error *ksym_kernel_watch_new(struct ksym_kernel_watch **out);
/* Accepts NULL. */
void ksym_kernel_watch_free(struct ksym_kernel_watch *watch);
KSYM_DEFINE_CLEANUP(struct ksym_kernel_watch, ksym_kernel_watch_free);

/* Call it after that update. Frees the watch, and sets it to NULL, unless the kernel is live. */
struct ksym_error *ksym_kernel_watch_attach(struct ksym_kernel_watch **watch,
					    struct ksym_kernel *kernel);

int ksym_kernel_watch_fd(const struct ksym_kernel_watch *watch);
/* False if some kind of change is not announced, for lack of privilege or of sysfs. */
bool ksym_kernel_watch_is_complete(const struct ksym_kernel_watch *watch);
bool ksym_kernel_watch_saw_change(const struct ksym_kernel_watch *watch);
/* Can be repeated after a failure. */
struct ksym_error *ksym_kernel_watch_refresh(struct ksym_kernel_watch *watch);

/* Checks that may all be answered for one moment, such as those of one stack. Start from zeros. */
struct ksym_watch_series {
	bool has_asked, saw_uevent, has_rechecked;
};

enum ksym_currency {
	KSYM_CURRENT,
	KSYM_OUTDATED,
	KSYM_UNWATCHED, /* no change was announced or found, but this user is not told of them */
};

/* Whether the answer of an image for an address still holds. That of the core kernel always does.
 */
enum ksym_currency ksym_kernel_watch_check(const struct ksym_kernel_watch *watch,
					   struct ksym_watch_series *series,
					   const struct ksym_image *image, uint64_t address,
					   bool has_name);

#endif
