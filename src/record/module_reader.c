// SPDX-License-Identifier: MIT
#include "record/module_reader.h"

#include "base/file.h"

enum {
	/* Loads come in bursts, and each uses up a position. */
	MAX_POSITIONS = 3,
	MAX_NAME = 128,
	READ_SIZE = 4 << 10,
	SKIP_STEP = 64 << 10,
};

/* An open /proc/kallsyms, with `left` bytes to skip until just before the modules. */
struct position {
	int fd; /* or -1 */
	uint64_t left;
};

struct ksym_module_reader {
	uint64_t core_bytes; /* where the modules start in /proc/kallsyms; 0 if it is hidden */
	struct position positions[MAX_POSITIONS]; /* the furthest first */
	size_t wanted;
};

struct ksym_error *ksym_module_reader_new(const struct ksym_snapshot *first,
					  struct ksym_module_reader **out)
{
	KSYM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct ksym_module_reader){ ksym_snapshot_kallsyms_offset(first), .wanted = 1 };
	for (size_t i = 0; i < MAX_POSITIONS; i++)
		(*out)->positions[i].fd = -1;
	return NULL;
}

void ksym_module_reader_free(struct ksym_module_reader *reader)
{
	for (size_t i = 0; reader && i < MAX_POSITIONS; i++)
		ksym_closep(&reader->positions[i].fd);
	free(reader);
}

static bool is_ready(const struct position *position)
{
	return position->fd >= 0 && !position->left;
}

/*
 * The kernel makes the lines of this file one by one as they are read. A file that stops in the
 * core's last lines therefore sees, when it goes on, the modules as they are then. It must stop
 * well short: the kernel looks one line ahead, and remembers if it has found no module there.
 * False if it cannot go on.
 */
static bool skip_to_modules(const struct ksym_module_reader *reader, struct position *position)
{
	char text[READ_SIZE];

	if (position->fd < 0 && reader->core_bytes) {
		ksym_error_free(ksym_file_open("/proc/kallsyms", 0, &position->fd, NULL));
		position->left = reader->core_bytes - KSYM_MIN(reader->core_bytes, sizeof(text));
	}
	for (size_t done = 0; position->fd >= 0 && position->left && done < SKIP_STEP;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			read(position->fd, text, KSYM_MIN(position->left, sizeof(text))));

		position->left = got > 0 ? position->left - (size_t)got : 0;
		done += sizeof(text);
	}
	return position->fd >= 0;
}

bool ksym_module_reader_prepare(struct ksym_module_reader *reader)
{
	for (size_t i = 0; i < reader->wanted; i++) {
		if (!is_ready(&reader->positions[i]))
			return skip_to_modules(reader, &reader->positions[i]);
	}
	return false;
}

/* The descriptor of a position that is ready, or -1. */
static int take_position(struct ksym_module_reader *reader)
{
	struct position *first = reader->positions;
	int fd;

	while (!is_ready(first) && skip_to_modules(reader, first))
		continue;
	fd = first->fd;
	memmove(first, first + 1, (MAX_POSITIONS - 1) * sizeof(*first));
	first[MAX_POSITIONS - 1].fd = -1;
	reader->wanted = MAX_POSITIONS;
	return fd;
}

/* Appends the lines of one module. They are adjacent, and the newest module's come first. */
static struct ksym_error *read_lines_of(int fd, const char *module, struct ksym_buf *lines)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	char column[MAX_NAME + sizeof("\t[]\n")];
	size_t column_len = (size_t)snprintf(column, sizeof(column), "\t[%.127s]\n", module);

	for (;;) {
		const char *line, *end;
		ssize_t got;

		KSYM_TRY_ALLOC(ksym_buf_reserve(&text, READ_SIZE) && !lines->failed);
		got = read(fd, text.data + text.len, READ_SIZE);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return NULL;
		text.len += (size_t)got;

		for (line = text.data;
		     (end = memchr(line, '\n', text.len - (size_t)(line - text.data)));
		     line = end + 1) {
			size_t len = (size_t)(end + 1 - line);

			if (len > column_len && !memcmp(end + 1 - column_len, column, column_len))
				ksym_buf_put(lines, line, len);
			else if (lines->len)
				return NULL;
		}
		text.len -= (size_t)(line - text.data);
		memmove(text.data, line, text.len);
	}
}

/*
 * The symbols are read first, as those of init code disappear when it returns. But if kallsyms is
 * not yet at the modules, the module may be gone before it is. Its sections and build id are then
 * saved beforehand, so that its .ko can name it.
 */
struct ksym_error *ksym_module_reader_read(struct ksym_module_reader *reader, const char *module,
					   struct ksym_snapshot *load)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf lines = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (!is_ready(reader->positions))
		KSYM_TRY(ksym_snapshot_read_module(load, &lines));
	fd = take_position(reader);
	if (fd >= 0)
		KSYM_TRY(read_lines_of(fd, module, &lines));
	return ksym_snapshot_read_module(load, &lines);
}
