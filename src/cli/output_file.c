// SPDX-License-Identifier: MIT
#include "cli/output_file.h"

#include <signal.h>

#include "base/file.h"

static const char *volatile unfinished;

static void remove_and_die(int number)
{
	if (unfinished)
		unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_signals(const char *path)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM, SIGXFSZ };

	unfinished = path;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (signal(endings[i], remove_and_die) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	}
}

struct ksym_error *output_check_distinct(const struct output_file *output,
					 const struct session *session)
{
	const struct ksym_sources *sources = &session->symbols.sources;
	const char *const inputs[] = {
		session->input,		sources->vmlinux,	sources->kallsyms,
		sources->proc_modules,	sources->guest_vmlinux, sources->guest_kallsyms,
		sources->guest_modules,
	};

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		if (inputs[i])
			KSYM_TRY(ksym_outfile_check_distinct(output->path, inputs[i]));
	}
	ksym_vec_for_each(path, &sources->module_paths) {
		struct stat info;

		if (stat(*path, &info) == 0 && S_ISREG(info.st_mode))
			KSYM_TRY(ksym_outfile_check_distinct(output->path, *path));
	}
	return NULL;
}

static struct ksym_error *note(struct output_file *output, struct ksym_error *err)
{
	output->failed |= err != NULL;
	return err;
}

struct ksym_error *output_open(struct output_file *output, mode_t mode)
{
	KSYM_TRY(note(output, ksym_outfile_open(&output->file, output->path, mode)));
	remove_on_signals(output->file.temporary);
	return NULL;
}

struct ksym_error *output_write(void *context, const char *bytes, size_t size)
{
	struct output_file *output = context;

	return note(output, ksym_write_all(output->file.fd, output->file.path, bytes, size));
}

int output_finish(struct output_file *output, struct session *session, struct ksym_error *err)
{
	int status;

	unfinished = NULL;
	if (!err)
		err = note(output, ksym_outfile_commit(&output->file));
	ksym_outfile_discard(&output->file);
	status = session_finish(session, err);
	return output->failed ? STATUS_OUTPUT : status;
}
