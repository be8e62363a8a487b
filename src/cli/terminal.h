/* SPDX-License-Identifier: MIT */
/* Standard output, and what a terminal adds to it: a pager, colour and a progress line. */
#ifndef KSYM_CLI_TERMINAL_H
#define KSYM_CLI_TERMINAL_H

#include "base/buf.h"
#include "base/error.h"

/* Flushes stdio and then writes unbuffered. Usable as an `emit` callback. */
struct ksym_error *stdout_write(void *unused, const char *text, size_t size);
/* Writes and empties `buf`; fails if the buffer had run out of memory. */
struct ksym_error *stdout_drain(struct ksym_buf *buf);
struct ksym_error *stdout_flush(void);
bool stdout_failed(void);

/* Whether the user sees standard output on a terminal, directly or through the pager. */
bool stdout_is_terminal(void);
bool stdout_wants_colour(void);

void pager_disable(void);
/* On a terminal, sends standard output through the user's pager. */
void pager_start(void);
/* Waits until the user has left the pager, so that later messages stay visible. */
void pager_stop(void);

/* Shows on a terminal how far a long read has come. A `progress` callback. */
void progress_show(void *unused, uint64_t done, uint64_t total);
/* The same for a download.  */
void progress_show_download(const char *what, uint64_t done, uint64_t total, bool finished);
void progress_clear(void);

#endif
