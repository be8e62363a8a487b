// SPDX-License-Identifier: MIT
#include "output/browser/screen.h"

#include <fcntl.h>
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <wchar.h>

#include "base/buf.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

enum {
	ESCAPE_DELAY_MS = 50,
	/* A SIGWINCH just before poll() does not interrupt it, so waits are kept short. */
	LONGEST_WAIT_MS = 500,
	WIDEST_TEXT = INT_MAX / 4,
};

static const int fatal_signals[] = {
	SIGHUP,	 SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
	SIGSEGV, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU
};

static struct {
	SCREEN *screen;
	FILE *keyboard;
	bool has_unicode, has_colour, hung_up;

	/* What a signal handler needs to restore the terminal, since it cannot call ncurses. */
	struct termios modes;
	char reset_codes[256];
	size_t reset_codes_len;
	struct sigaction actions[ARRAY_SIZE(fatal_signals)];
} terminal;

/* Standard input may carry the recording. */
static int open_keyboard(void)
{
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
}

bool ksym_screen_is_possible(void)
{
	KSYM_AUTO(ksym_closep) int keyboard = isatty(STDOUT_FILENO) ? open_keyboard() : -1;
	bool can_move;
	int found;

	if (keyboard < 0 || setupterm(NULL, STDOUT_FILENO, &found) != OK)
		return false;
	can_move = tigetstr("cup") != NULL;
	del_curterm(cur_term);
	return can_move;
}

static int add_to_reset(int byte)
{
	if (terminal.reset_codes_len < sizeof(terminal.reset_codes))
		terminal.reset_codes[terminal.reset_codes_len++] = (char)byte;
	return byte;
}

static void restore_actions(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.actions[i], NULL);
}

static void restore_and_die(int number)
{
	ssize_t written KSYM_UNUSED;

	/* A job in the background has already restored the terminal. */
	if (tcgetpgrp(STDOUT_FILENO) == getpgrp() || tcgetpgrp(STDOUT_FILENO) < 0) {
		written = write(STDOUT_FILENO, terminal.reset_codes, terminal.reset_codes_len);
		tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
	}
	restore_actions();
	raise(number);
}

static void prepare_reset(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	terminal.reset_codes_len = 0;
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		if (tigetstr(capabilities[i]))
			tputs(tigetstr(capabilities[i]), 1, add_to_reset);
	}
}

/* Before ncurses starts, which then leaves these signals alone. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = restore_and_die };

	tcgetattr(STDOUT_FILENO, &terminal.modes);
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &terminal.actions[i]);
		if (terminal.actions[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

/* The terminal's own background and palette, so that light themes work too. */
static const struct {
	short front, back;
	attr_t with_colour, without;
} inks[] = {
	[KSYM_INK_PLAIN] = { -1, -1, A_NORMAL, A_NORMAL },
	[KSYM_INK_FAINT] = { -1, -1, A_DIM, A_DIM },
	[KSYM_INK_STRONG] = { -1, -1, A_BOLD, A_BOLD },
	[KSYM_INK_HOT] = { COLOR_RED, -1, A_BOLD, A_BOLD },
	[KSYM_INK_WARM] = { COLOR_GREEN, -1, A_NORMAL, A_NORMAL },
	[KSYM_INK_KERNEL] = { COLOR_CYAN, -1, A_NORMAL, A_NORMAL },
	[KSYM_INK_GUEST] = { COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL },
	[KSYM_INK_WARNING] = { COLOR_YELLOW, -1, A_NORMAL, A_NORMAL },
	[KSYM_INK_TITLE] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE },
	[KSYM_INK_SELECTED] = { -1, -1, A_REVERSE, A_REVERSE },
};

struct ksym_error *ksym_screen_start(bool plain)
{
	KSYM_AUTO(ksym_closep) int keyboard = open_keyboard();

	terminal.keyboard = keyboard < 0 ? NULL : fdopen(keyboard, "r");
	if (!terminal.keyboard)
		return ksym_error_os(errno, "/dev/tty");
	keyboard = -1;
	setlocale(LC_CTYPE, "");
	terminal.has_unicode = ksym_streq(nl_langinfo(CODESET), "UTF-8");

	catch_signals();
	terminal.screen = newterm(NULL, stdout, terminal.keyboard);
	if (!terminal.screen) {
		ksym_screen_stop();
		return ksym_error_new("cannot use this terminal; try --stdio");
	}
	prepare_reset();
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);

	terminal.has_colour =
		!plain && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (size_t i = 1; terminal.has_colour && i < ARRAY_SIZE(inks); i++)
		init_pair((short)i, inks[i].front, inks[i].back);
	return NULL;
}

void ksym_screen_stop(void)
{
	if (!terminal.keyboard)
		return;
	if (terminal.screen) {
		endwin();
		delscreen(KSYM_TAKE(terminal.screen));
	}
	restore_actions();
	fclose(KSYM_TAKE(terminal.keyboard));
	setlocale(LC_CTYPE, "C");
	/* After a hangup, failed writes must not fail the command. */
	clearerr(stdout);
}

int ksym_screen_width(void)
{
	return COLS;
}

int ksym_screen_height(void)
{
	return LINES;
}

bool ksym_screen_has_unicode(void)
{
	return terminal.has_unicode;
}

int ksym_screen_key(void)
{
	static const int known[][2] = {
		{ KEY_UP, KSYM_KEY_UP },	   { KEY_DOWN, KSYM_KEY_DOWN },
		{ KEY_LEFT, KSYM_KEY_LEFT },	   { KEY_RIGHT, KSYM_KEY_RIGHT },
		{ KEY_PPAGE, KSYM_KEY_PAGE_UP },   { KEY_NPAGE, KSYM_KEY_PAGE_DOWN },
		{ KEY_HOME, KSYM_KEY_HOME },	   { KEY_END, KSYM_KEY_END },
		{ KEY_BTAB, KSYM_KEY_BACK_TAB },   { KEY_F(1), KSYM_KEY_HELP },
		{ KEY_RESIZE, KSYM_KEY_RESIZE },   { KEY_ENTER, KSYM_KEY_ENTER },
		{ KEY_BACKSPACE, KSYM_KEY_ERASE }, { '\b', KSYM_KEY_ERASE },
	};

	while (!terminal.hung_up) {
		int key = getch();

		for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
			if (known[i][0] == key)
				return known[i][1];
		}
		if (key <= UCHAR_MAX)
			return key == ERR ? KSYM_KEY_NONE : key;
	}
	return KSYM_KEY_HANGUP;
}

bool ksym_screen_wait(int fd, int timeout_ms)
{
	struct pollfd inputs[] = { { fileno(terminal.keyboard), POLLIN }, { fd, POLLIN } };

	poll(inputs, ARRAY_SIZE(inputs), KSYM_MIN(timeout_ms, LONGEST_WAIT_MS));
	terminal.hung_up |= inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL);
	return inputs[1].revents;
}

void ksym_screen_begin(void)
{
	erase();
}

void ksym_screen_end(const struct ksym_pen *caret)
{
	curs_set(caret != NULL);
	if (caret)
		move(caret->y, KSYM_MIN(caret->x, COLS - 1));
	refresh();
}

void ksym_screen_invalidate(void)
{
	clearok(curscr, true);
}

struct glyph {
	wchar_t character;
	size_t size;
	int width; /* 0 for a combining character */
};

static struct glyph next_glyph(const char *text)
{
	struct glyph glyph = { (unsigned char)*text, 1, 1 };
	mbstate_t state = { 0 };

	if (*text >= ' ' && *text <= '~')
		return glyph;
	glyph.size = mbrtowc(&glyph.character, text, strnlen(text, MB_LEN_MAX), &state);
	if (!terminal.has_unicode || glyph.size > MB_LEN_MAX)
		return (struct glyph){ L'?', 1, 1 };
	glyph.width = wcwidth(glyph.character);
	return glyph.width < 0 ? (struct glyph){ L'?', glyph.size, 1 } : glyph;
}

int ksym_text_width(const char *text)
{
	struct glyph glyph;
	int width = 0;

	for (; *text && width < WIDEST_TEXT; text += glyph.size) {
		glyph = next_glyph(text);
		width += glyph.width;
	}
	return width;
}

size_t ksym_text_fit(const char *text, int width)
{
	size_t size = 0;

	while (text[size]) {
		struct glyph glyph = next_glyph(text + size);

		width -= glyph.width;
		if (width < 0)
			break;
		size += glyph.size;
	}
	return size;
}

static void put_some(struct ksym_pen *pen, enum ksym_ink ink, const char *text, size_t size)
{
	const char *end = text + size;
	bool follows_letter = false;
	struct glyph glyph;

	ink = pen->cover ? pen->cover : ink;
	attrset(terminal.has_colour ? inks[ink].with_colour | COLOR_PAIR(ink) : inks[ink].without);
	for (; text < end && pen->x <= COLS; text += glyph.size) {
		glyph = next_glyph(text);
		if (glyph.width)
			follows_letter = pen->x >= 0 && pen->x + glyph.width <= COLS &&
					 move(pen->y, pen->x) == OK;
		if (follows_letter)
			addnwstr(&glyph.character, 1);
		pen->x += glyph.width;
	}
}

void ksym_pen_put(struct ksym_pen *pen, enum ksym_ink ink, const char *text)
{
	put_some(pen, ink, text, strlen(text));
}

void ksym_pen_put_fitted(struct ksym_pen *pen, enum ksym_ink ink, const char *text, int width)
{
	int end = pen->x + width;

	if (!text[ksym_text_fit(text, width)]) {
		ksym_pen_put(pen, ink, text);
	} else if (width > 0) {
		put_some(pen, ink, text, ksym_text_fit(text, width - 1));
		ksym_pen_put(pen, ink, terminal.has_unicode ? "…" : "~");
	}
	ksym_pen_skip(pen, end - pen->x);
}

void ksym_pen_printf(struct ksym_pen *pen, enum ksym_ink ink, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	ksym_pen_put(pen, ink, ksym_buf_string(&text));
}

void ksym_pen_skip(struct ksym_pen *pen, int count)
{
	for (; count > 0 && pen->x < COLS; count--)
		ksym_pen_put(pen, KSYM_INK_PLAIN, " ");
}

void ksym_pen_finish(struct ksym_pen *pen)
{
	ksym_pen_skip(pen, COLS - pen->x);
}
