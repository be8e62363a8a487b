// SPDX-License-Identifier: MIT
#include <poll.h>

#include "base/file.h"
#include "base/unpack.h"
#include "cli/symbol_args.h"
#include "cli/terminal.h"
#include "oops/decode.h"

enum {
	READ_STEP = 64 << 10,
	/* The most that is read ahead for what a report says at its end. */
	MAX_BATCH = 32 << 20,
	/* A pipe that is quiet for so long has given the whole report. */
	QUIET_MS = 100,
	MAX_DELAY_MS = 1000,
};

struct decode_args {
	struct ksym_decoder decoder;
	struct symbol_args symbols;
};

struct input {
	const char *name;
	int fd;
	bool ended;
	struct ksym_buf pending;
};

extern const struct command cmd_decode;

/* Waits for the first bytes, and then reads on while more keep coming. */
static struct ksym_error *read_batch(struct input *input)
{
	struct pollfd ready = { input->fd, POLLIN };
	struct ksym_buf *pending = &input->pending;
	size_t limit = pending->len + MAX_BATCH;
	uint64_t deadline = 0;

	do {
		ssize_t got;

		KSYM_TRY_ALLOC(ksym_buf_reserve(pending, READ_STEP));
		got = read(input->fd, pending->data + pending->len, READ_STEP);
		if (got < 0 && errno != EINTR && errno != EPIPE) /* /dev/kmsg, when it overran */
			return ksym_error_os(errno, "%s", input->name);
		pending->len += got > 0 ? (size_t)got : 0;
		input->ended = !got;
		if (!deadline)
			deadline = ksym_now_ns() + MAX_DELAY_MS * (KSYM_NSEC_PER_SEC / 1000);
	} while (!input->ended && pending->len < limit && ksym_now_ns() < deadline &&
		 poll(&ready, 1, QUIET_MS) > 0);
	return NULL;
}

static struct ksym_error *decode_text(struct decode_args *args, const char *text, size_t size)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	KSYM_TRY(ksym_decode(&args->decoder, text, size, &out));
	KSYM_TRY(stdout_write(NULL, out.data, out.len));
	symbol_args_show_log(&args->symbols);
	return NULL;
}

static bool needs_conversion(const struct ksym_buf *start)
{
	return ksym_text_is_utf16(start->data, start->len) ||
	       ksym_is_packed(start->data, start->len);
}

/* Compressed and UTF-16 logs are saved files, so nobody waits for their next line. */
static struct ksym_error *decode_converted(struct decode_args *args, struct input *input)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf unpacked = { 0 };
	KSYM_AUTO(ksym_text_free) struct ksym_text text = { 0 };
	const struct ksym_buf *bytes = &input->pending;

	while (!input->ended) {
		if (bytes->len > KSYM_MAX_FILE_SIZE)
			return ksym_error_os(EFBIG, "%s", input->name);
		KSYM_TRY(read_batch(input));
	}
	if (ksym_is_packed(bytes->data, bytes->len)) {
		struct ksym_error *err =
			ksym_unpack(bytes->data, bytes->len, KSYM_MAX_FILE_SIZE, &unpacked);

		if (err)
			return ksym_error_wrap(err, "%s", input->name);
		bytes = &unpacked;
	}
	KSYM_TRY(ksym_text_open(&text, bytes->data, bytes->len));
	return text.at ? decode_text(args, text.at, (size_t)(text.end - text.at)) : NULL;
}

static struct ksym_error *decode_stream(struct decode_args *args, struct input *input)
{
	struct ksym_buf *pending = &input->pending;

	KSYM_TRY(read_batch(input));
	if (needs_conversion(pending))
		return decode_converted(args, input);

	while (!input->ended) {
		const char *last = memrchr(pending->data, '\n', pending->len);
		size_t whole = last ? (size_t)(last + 1 - pending->data) : 0;

		if (pending->len - whole >= MAX_BATCH)
			whole = pending->len;
		KSYM_TRY(decode_text(args, pending->data, whole));
		pending->len -= whole;
		memmove(pending->data, pending->data + whole, pending->len);
		KSYM_TRY(read_batch(input));
	}
	return decode_text(args, pending->data, pending->len);
}

static struct ksym_error *decode_file(struct decode_args *args, const char *path)
{
	struct input input = { "standard input", STDIN_FILENO };
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err;

	if (!ksym_streq(path, "-")) {
		KSYM_TRY(ksym_file_open(path, KSYM_FILE_ANY_KIND, &fd, NULL));
		input = (struct input){ path, fd };
	}
	err = decode_stream(args, &input);
	ksym_buf_free(&input.pending);
	ksym_decoder_restart(&args->decoder);
	return err;
}

static struct ksym_error *decode_all(struct decode_args *args, const struct words *paths)
{
	KSYM_TRY(symbol_args_prepare(&args->symbols));
	args->decoder.symbol_opts = &args->symbols.symbol_opts;
	if (!paths->count && isatty(STDIN_FILENO) && !args->symbols.quiet)
		say("paste a kernel log; Ctrl-D ends");
	if (!paths->count)
		KSYM_TRY(decode_file(args, "-"));
	for (int i = 0; i < paths->count; i++)
		KSYM_TRY(decode_file(args, paths->at[i]));

	if (args->decoder.additions)
		return NULL;
	if (args->decoder.frames_seen)
		return ksym_error_new("no frame could be decoded");
	if (!args->symbols.quiet)
		say("nothing to decode: no line has a frame such as func+0x1a/0x90");
	return NULL;
}

static int run(struct words *words)
{
	struct decode_args args = { 0 };
	struct ksym_error *err;

	command_parse(&cmd_decode, &args, words);
	err = decode_all(&args, words);
	symbol_args_show_log(&args.symbols);
	ksym_decoder_free(&args.decoder);
	symbol_args_free(&args.symbols);
	return fail(err);
}

static struct ksym_error *set_offset(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct ksym_text_line word = ksym_text_of(value);
	struct ksym_decoder *decoder = target;

	decoder->has_offset = true;
	if (!ksym_text_hex(&word, &decoder->offset))
		return ksym_error_new("'%s' is not a hexadecimal number", value);
	return NULL;
}

#define ARGS struct decode_args

static const struct option_spec options[] = {
	OPT_STRING('k', NULL, ARGS, symbols.symbol_opts.vmlinux, "FILE", "the same as --vmlinux"),
	OPT_CALL(0, "kernel-offset", ARGS, decoder, "HEX", set_offset,
		 "how far KASLR moved the kernel, for raw addresses in a log that does not say"),
	OPT_FLAG(0, "full-source-path", ARGS, decoder.full_paths,
		 "print source files with their whole paths"),
	OPT_STRING(0, "objdump", ARGS, decoder.objdump, "PROGRAM",
		   "the objdump to disassemble with"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose,
		  "say more about the files that were considered"),
	OPT_FLAG('q', "quiet", ARGS, symbols.quiet, "print no warnings"),
	OPT_SYMBOLS(ARGS, symbols),
	OPT_END,
};

const struct command cmd_decode = {
	.name = "decode",
	.summary = "add source lines to an oops or a stack trace",
	.usage = "[FLAGS] [FILE...]",
	.description =
		"Copies an oops, a panic, a warning, a lockdep or KASAN report, /proc/PID/stack or\n"
		"ftrace's output, and adds the file and line after each frame. Inlined calls get\n"
		"lines of their own above it. A Code: line is followed by its instructions, with the\n"
		"faulting one marked. Every byte of the log passes through unchanged.\n"
		"\n"
		"If the release, a build id or a function's size shows that the files are from another\n"
		"build than the log, it says so and gives no line from them.\n"
		"\n"
		"    dmesg -w | ksym decode\n"
		"    ksym decode -k build/vmlinux --module-path build oops.txt",
	.options = options,
	.run = run,
};
