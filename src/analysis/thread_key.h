/* SPDX-License-Identifier: MIT */
/* Keys for a table with one row for each thread, whatever names the thread had on the way. */
#ifndef KSYM_ANALYSIS_THREAD_KEY_H
#define KSYM_ANALYSIS_THREAD_KEY_H

#include "table/value.h"

/* A cell points to one. The analysis may change it until the rows are made. */
struct ksym_thread_key {
	int32_t pid, tid; /* -1 if unknown */
	const char *comm;
	int32_t parent; /* the pid of the process that started it; -1 if unknown */
};

/* The value's `number` is the tid, `address` the pid, `size` the parent, and `name` the comm. */
struct ksym_value ksym_thread_key_value(struct ksym_buf *text, union ksym_cell cell);
void ksym_thread_key_put_json(struct ksym_buf *out, const struct ksym_view *view,
			      const struct ksym_value *value);

#define KSYM_THREAD_COLUMN                                               \
	{                                                                \
		"thread", "Thread", .of_cell = ksym_thread_key_value,    \
				    .put_json = ksym_thread_key_put_json \
	}

#endif
