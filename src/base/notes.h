/* SPDX-License-Identifier: MIT */
/* What the library has to say besides its answers. It never prints; its caller may. */
#ifndef KSYM_BASE_NOTES_H
#define KSYM_BASE_NOTES_H

#include <pthread.h>

#include "base/hash.h"
#include "base/vec.h"

enum ksym_note_level {
	KSYM_NOTE_WARNING, /* the user should see it */
	KSYM_NOTE_DETAIL,  /* for -v */
};

struct ksym_note {
	enum ksym_note_level level;
	const char *text; /* one line; lives as long as the notes */
};

struct ksym_notes {
	pthread_mutex_t lock;
	struct ksym_strings texts;
	KSYM_VEC(struct ksym_note) list;
};

#define KSYM_NOTES_INIT ((struct ksym_notes){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Safe from any thread. `notes` may be NULL. A repeated note is kept once. */
void ksym_notes_add(struct ksym_notes *notes, enum ksym_note_level level, const char *format, ...)
	KSYM_PRINTF(3, 4);
/* Copies the note at `index`, if there are that many. Safe from any thread. */
bool ksym_notes_get(struct ksym_notes *notes, size_t index, struct ksym_note *out);
void ksym_notes_free(struct ksym_notes *notes);

#define ksym_warn(notes, ...) ksym_notes_add(notes, KSYM_NOTE_WARNING, __VA_ARGS__)
#define ksym_detail(notes, ...) ksym_notes_add(notes, KSYM_NOTE_DETAIL, __VA_ARGS__)

#endif
