// SPDX-License-Identifier: MIT
/* `ksym decode`: adds source lines to an oops or a stack trace. */
#include "base/file.h"
#include "base/line_reader.h"
#include "cli/symbol_args.h"
#include "cli/terminal.h"
#include "oops/decode.h"

enum {
	/* The most that is read ahead for what a report says at its end. */
	MAX_BATCH = 32 << 20,
};

struct decode_args {
	struct ksym_decoder decoder;
	struct symbol_args symbols;
	bool has_nul; /* in the input */
};

extern const struct command cmd_decode;

static struct ksym_error *decode_lines(void *context, struct ksym_text *lines)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	size_t size = (size_t)(lines->end - lines->at);
	struct decode_args *args = context;

	args->has_nul |= memchr(lines->at, '\0', size) != NULL;
	KSYM_TRY(ksym_decode(&args->decoder, lines->at, size, &out));
	KSYM_TRY(stdout_write(NULL, out.data, out.len));
	symbol_args_show_log(&args->symbols);
	return NULL;
}

static struct ksym_error *decode_file(struct decode_args *args, const char *path)
{
	struct ksym_line_reader log = { STDIN_FILENO, "standard input", MAX_BATCH, .is_log = true };
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err;

	if (!ksym_streq(path, "-")) {
		KSYM_TRY(ksym_file_open(path, KSYM_FILE_ANY_KIND, &fd, NULL));
		log.fd = fd;
		log.name = path;
	}
	err = ksym_read_lines(&log, decode_lines, args);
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
		say("nothing to decode: no line has a frame such as func+0x1a/0x90%s",
		    args->has_nul
			    ? "; the input holds NUL bytes, so if it is UTF-16 without a byte order mark, save it as UTF-8"
			    : "");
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
