// SPDX-License-Identifier: MIT
#include "base/notes.h"

#include "base/buf.h"

void ksym_notes_add(struct ksym_notes *notes, enum ksym_note_level level, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_note note = { .level = level };
	size_t known;
	va_list args;

	if (!notes)
		return;
	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	/* A note that memory is too short for is dropped: the answers stand without it. */
	if (text.failed)
		return;

	pthread_mutex_lock(&notes->lock);
	known = notes->texts.index.count;
	if (ksym_vec_reserve(&notes->list, notes->list.len + 1))
		note.text = ksym_strings_intern(&notes->texts, text.data, text.len);
	if (notes->texts.index.count > known)
		notes->list.at[notes->list.len++] = note;
	pthread_mutex_unlock(&notes->lock);
}

bool ksym_notes_get(struct ksym_notes *notes, size_t index, struct ksym_note *out)
{
	bool found;

	pthread_mutex_lock(&notes->lock);
	found = index < notes->list.len;
	if (found)
		*out = notes->list.at[index];
	pthread_mutex_unlock(&notes->lock);
	return found;
}

void ksym_notes_free(struct ksym_notes *notes)
{
	ksym_strings_free(&notes->texts);
	ksym_vec_free(&notes->list);
}
