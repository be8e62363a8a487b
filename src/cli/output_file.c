// SPDX-License-Identifier: MIT
#include "cli/output_file.h"

#include <signal.h>

#include "base/file.h"

static const char *volatile temporary_path;

static void remove_and_die(int number)
{
	if (temporary_path)
		unlink(temporary_path);
	signal(number, SIG_DFL);
	raise(number);
}

/* Signals are blocked until the handler knows the temporary file, which it must remove. */
static struct ksym_error *open_with_cleanup(struct output_file *output, mode_t mode)
{
	static const int fatal_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGXFSZ };
	struct ksym_error *err;
	sigset_t blocked, before;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaddset(&blocked, fatal_signals[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);

	err = ksym_outfile_open(&output->file, output->path, mode);
	temporary_path = output->file.temporary;
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		if (signal(fatal_signals[i], remove_and_die) == SIG_IGN)
			signal(fatal_signals[i], SIG_IGN);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

struct ksym_error *output_check_distinct(const struct output_file *output,
					 const struct session *session)
{
	const struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;
	const char *const inputs[] = {
		session->input,
		symbol_opts->vmlinux,
		symbol_opts->kallsyms,
		symbol_opts->proc_modules,
		symbol_opts->guest_vmlinux,
		symbol_opts->guest_kallsyms,
		symbol_opts->guest_modules,
		symbol_opts->vmcore,
		symbol_opts->guest_vmcore,
	};

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		if (inputs[i])
			KSYM_TRY(ksym_outfile_check_distinct(output->path, inputs[i]));
	}
	ksym_vec_for_each(path, &symbol_opts->module_paths) {
		struct stat info;

		if (stat(*path, &info) == 0 && S_ISREG(info.st_mode))
			KSYM_TRY(ksym_outfile_check_distinct(output->path, *path));
	}
	return NULL;
}

static struct ksym_error *note_failure(struct output_file *output, struct ksym_error *err)
{
	output->failed |= err != NULL;
	return err;
}

struct ksym_error *output_open(struct output_file *output, mode_t mode)
{
	struct stat info;

	/* A FIFO is written directly, and opening it may wait for ever. */
	if (stat(output->path, &info) == 0 && !S_ISREG(info.st_mode))
		return note_failure(output, ksym_outfile_open(&output->file, output->path, mode));
	return note_failure(output, open_with_cleanup(output, mode));
}

struct ksym_error *output_write(void *context, const char *bytes, size_t size)
{
	struct output_file *output = context;

	return note_failure(output,
			    ksym_write_all(output->file.fd, output->file.path, bytes, size));
}

int output_finish(struct output_file *output, struct session *session, struct ksym_error *err)
{
	int status;

	temporary_path = NULL;
	if (!err)
		err = note_failure(output, ksym_outfile_commit(&output->file));
	ksym_outfile_discard(&output->file);
	status = session_finish(session, err);
	return output->failed ? STATUS_OUTPUT : status;
}
