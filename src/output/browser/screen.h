/* SPDX-License-Identifier: MIT */
/* The only user of ncurses. It restores the terminal however the program ends. */
#ifndef KSYM_OUTPUT_BROWSER_SCREEN_H
#define KSYM_OUTPUT_BROWSER_SCREEN_H

#include "base/error.h"

/* Whether standard output is a terminal that can do more than print lines, and has a keyboard. */
bool ksym_screen_is_possible(void);
/* There is one screen. `plain` leaves colour out. */
struct ksym_error *ksym_screen_start(bool plain);
void ksym_screen_stop(void);

int ksym_screen_width(void);
int ksym_screen_height(void);
bool ksym_screen_has_unicode(void);

/* Any other key is its byte. */
enum ksym_key {
	KSYM_KEY_NONE = 0,
	KSYM_KEY_ENTER = '\n',
	KSYM_KEY_ESCAPE = 27,
	KSYM_KEY_ERASE = 127,
	KSYM_KEY_UP = 256,
	KSYM_KEY_DOWN,
	KSYM_KEY_LEFT,
	KSYM_KEY_RIGHT,
	KSYM_KEY_PAGE_UP,
	KSYM_KEY_PAGE_DOWN,
	KSYM_KEY_HOME,
	KSYM_KEY_END,
	KSYM_KEY_BACK_TAB,
	KSYM_KEY_HELP,
	KSYM_KEY_RESIZE,
	KSYM_KEY_HANGUP, /* the terminal is gone */
};

/* The next key, without waiting. */
int ksym_screen_key(void);
/* Waits for a key, a signal, the timeout or input on `fd`. Returns true for the last. */
bool ksym_screen_wait(int fd, int timeout_ms);

enum ksym_ink {
	KSYM_INK_PLAIN,
	KSYM_INK_FAINT,
	KSYM_INK_STRONG,
	KSYM_INK_HOT,
	KSYM_INK_WARM,
	KSYM_INK_KERNEL,
	KSYM_INK_GUEST,
	KSYM_INK_WARNING,
	KSYM_INK_TITLE,
	KSYM_INK_SELECTED,
};

/* Writes one line from left to right. What lies outside the screen is dropped. */
struct ksym_pen {
	int y, x;	     /* `x` starts below 0 on a line that is scrolled sideways */
	enum ksym_ink cover; /* unless it is plain, it replaces every other ink */
};

void ksym_screen_begin(void);
/* `caret` is where the cursor shows, or NULL. */
void ksym_screen_end(const struct ksym_pen *caret);
/* Makes the next frame redraw everything, in case another program wrote to the terminal. */
void ksym_screen_invalidate(void);

/* Any bytes are safe here: an unprintable one shows as "?". */
void ksym_pen_put(struct ksym_pen *pen, enum ksym_ink ink, const char *text);
/* Takes exactly `width` columns, with an ellipsis if the text is wider. */
void ksym_pen_put_fitted(struct ksym_pen *pen, enum ksym_ink ink, const char *text, int width);
void ksym_pen_printf(struct ksym_pen *pen, enum ksym_ink ink, const char *format, ...)
	KSYM_PRINTF(3, 4);
void ksym_pen_skip(struct ksym_pen *pen, int count);
/* Fills the rest of the line. */
void ksym_pen_finish(struct ksym_pen *pen);

/* The text's width in columns. */
int ksym_text_width(const char *text);
/* How many bytes of `text` fit in `width` columns. */
size_t ksym_text_fit(const char *text, int width);

#endif
