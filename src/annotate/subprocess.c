// SPDX-License-Identifier: MIT
#include "annotate/subprocess.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

static struct ksym_error *make_stream(const char *program, int *fd)
{
	*fd = memfd_create("stream", MFD_CLOEXEC);
	return *fd < 0 ? ksym_error_os(errno, "cannot make a file for %s", program) : NULL;
}

static struct ksym_error *rewind_stream(const char *program, int fd)
{
	return lseek(fd, 0, SEEK_SET) < 0 ? ksym_error_os(errno, "a file for %s", program) : NULL;
}

static struct ksym_error *read_stream(const char *program, int fd, struct ksym_blob *out)
{
	KSYM_TRY(rewind_stream(program, fd));
	return ksym_file_load_fd(fd, program, KSYM_FILE_STRING, out);
}

static struct ksym_error *spawn_and_wait(const char *const *argv, const int streams[3], int *status)
{
	posix_spawn_file_actions_t actions;
	int failure = posix_spawn_file_actions_init(&actions);
	pid_t child;

	KSYM_TRY_ALLOC(!failure);
	for (int fd = 0; fd < 3 && !failure; fd++)
		failure = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
	if (!failure)
		failure = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return ksym_error_os(failure, "cannot run %s", argv[0]);

	while (waitpid(child, status, 0) < 0) {
		if (errno != EINTR)
			return ksym_error_os(errno, "cannot wait for %s", argv[0]);
	}
	return NULL;
}

struct ksym_error *ksym_run_program_into(const char *const *argv, struct ksym_bytes input,
					 int output)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob complaint = { 0 };
	KSYM_AUTO(ksym_closep) int given = -1;
	KSYM_AUTO(ksym_closep) int errors = -1;
	const char *text;
	int status = 0;

	KSYM_TRY(make_stream(argv[0], &given));
	KSYM_TRY(make_stream(argv[0], &errors));
	KSYM_TRY(ksym_write_all(given, argv[0], input.data, input.size));
	KSYM_TRY(rewind_stream(argv[0], given));
	KSYM_TRY(spawn_and_wait(argv, (int[]){ given, output, errors }, &status));
	if (!status)
		return NULL;

	KSYM_TRY(read_stream(argv[0], errors, &complaint));
	text = (const char *)complaint.data;
	return ksym_error_new("%s failed%s%.*s", argv[0], *text ? ": " : "",
			      (int)strcspn(text, "\n"), text);
}

struct ksym_error *ksym_run_program(const char *const *argv, struct ksym_bytes input,
				    struct ksym_blob *output)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(make_stream(argv[0], &fd));
	KSYM_TRY(ksym_run_program_into(argv, input, fd));
	return read_stream(argv[0], fd, output);
}
