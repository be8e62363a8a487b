/* SPDX-License-Identifier: MIT */
/* Collects warnings and verbose messages. The library never prints them; its caller may. */
#ifndef KSYM_BASE_LOG_H
#define KSYM_BASE_LOG_H

#include <pthread.h>

#include "base/hash.h"
#include "base/vec.h"

enum ksym_log_level {
	KSYM_LOG_WARNING, /* the user should see it */
	KSYM_LOG_DETAIL,  /* for -v */
};

struct ksym_log_entry {
	enum ksym_log_level level;
	const char *text; /* one line; lives as long as the log */
};

struct ksym_log {
	pthread_mutex_t lock;
	struct ksym_strings texts;
	KSYM_VEC(struct ksym_log_entry) list;
};

#define KSYM_LOG_INIT ((struct ksym_log){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Safe from any thread. `log` may be NULL. A repeated message is kept once. */
void ksym_log_add(struct ksym_log *log, enum ksym_log_level level, const char *format, ...)
	KSYM_PRINTF(3, 4);
/* Copies the message at `index`, if there are that many. Safe from any thread. */
bool ksym_log_get(struct ksym_log *log, size_t index, struct ksym_log_entry *out);
void ksym_log_free(struct ksym_log *log);

#define ksym_warn(log, ...) ksym_log_add(log, KSYM_LOG_WARNING, __VA_ARGS__)
#define ksym_detail(log, ...) ksym_log_add(log, KSYM_LOG_DETAIL, __VA_ARGS__)

#endif
