// SPDX-License-Identifier: MIT
#include "base/log.h"

#include "base/buf.h"

/* A library's handle may live for months. Details stop first, so that warnings still have room. */
enum {
	MAX_DETAILS = 1 << 14,
	MAX_ENTRIES = 1 << 15,
};

void ksym_log_add(struct ksym_log *log, enum ksym_log_level level, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_log_entry note = { .level = level };
	size_t known;
	va_list args;

	if (!log)
		return;
	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	/* Without memory the message is dropped, which changes no result. */
	if (text.failed)
		return;

	pthread_mutex_lock(&log->lock);
	known = log->texts.index.count;
	if (log->list.len < (level == KSYM_LOG_WARNING ? MAX_ENTRIES : MAX_DETAILS) &&
	    ksym_vec_reserve(&log->list, log->list.len + 1))
		note.text = ksym_strings_intern(&log->texts, text.data, text.len);
	if (log->texts.index.count > known)
		log->list.at[log->list.len++] = note;
	pthread_mutex_unlock(&log->lock);
}

bool ksym_log_get(struct ksym_log *log, size_t index, struct ksym_log_entry *out)
{
	bool found;

	pthread_mutex_lock(&log->lock);
	found = index < log->list.len;
	if (found)
		*out = log->list.at[index];
	pthread_mutex_unlock(&log->lock);
	return found;
}

void ksym_log_free(struct ksym_log *log)
{
	ksym_strings_free(&log->texts);
	ksym_vec_free(&log->list);
}
