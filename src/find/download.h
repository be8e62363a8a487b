/* SPDX-License-Identifier: MIT */
/*
 * Asks symbol servers with libcurl, which is loaded only then. It serves the servers that
 * $DEBUGINFOD_URLS does not name: libdebuginfod knows no others, and a library must not call
 * setenv().
 */
#ifndef KSYM_FIND_DOWNLOAD_H
#define KSYM_FIND_DOWNLOAD_H

#include "base/util.h"

/* Called at least once a second; `total` is 0 while unknown. Returns false to end the download. */
typedef bool ksym_download_fn(void *context, uint64_t done, uint64_t total);

/*
 * Writes URL/`resource` to an empty file, from the first of the `urls` to send it; all are asked
 * at once. Returns 0; ENOENT if none has; ENOSYS without libcurl; ETIMEDOUT if `progress` ended it;
 * or another errno.
 */
int ksym_download(const char *urls, const char *resource, int fd, ksym_download_fn *progress,
		  void *context);

#endif
