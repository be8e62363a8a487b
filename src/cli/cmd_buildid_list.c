// SPDX-License-Identifier: MIT
/* `ksym buildid-list`: the build ids of a recording, a kernel or a file. */
#include <fcntl.h>

#include "analysis/build_ids.h"
#include "base/escape.h"
#include "boot/boot.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "perfdata/format.h"

struct list_args {
	struct session session;
	bool with_hits, kernel, kernel_maps, find_vmlinux;
};

#define ARGS struct list_args

static const struct option_spec options[] = {
	OPT_FLAG('H', "with-hits", ARGS, with_hits, "list only the files that samples landed in"),
	OPT_FLAG('k', "kernel", ARGS, kernel, "print the kernel's build id"),
	OPT_FLAG('m', "kernel-maps", ARGS, kernel_maps,
		 "list the kernel and its modules, with their build ids and addresses"),
	OPT_FLAG(0, "find-vmlinux", ARGS, find_vmlinux,
		 "print the path of the vmlinux that matches the kernel"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

static struct ksym_error *print_id(const struct ksym_build_id *id, const char *owner)
{
	if (!id->size)
		return ksym_error_new("%s has no known build id", owner);
	puts(ksym_build_id_format(id).hex);
	return NULL;
}

static struct ksym_error *describe_kernel(struct list_args *args)
{
	KSYM_AUTO(ksym_resolver_closep) struct ksym_resolver *resolver = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct session *session = &args->session;
	const struct ksym_symbol_opts *opts = &session->symbols.symbol_opts;
	/* A named vmlinux is checked against the kernel; it does not select one. */
	const struct ksym_kernel_spec spec = { .running = opts->vmlinux && !opts->symfs &&
							  !opts->vmcore };
	const char *path;

	KSYM_TRY(session->input ? session_open(session) : symbol_args_prepare(&session->symbols));
	KSYM_TRY(session->input ? ksym_resolver_for_recording(session->replay, KSYM_HOST,
							      KSYM_TIME_END, &resolver)
				: ksym_resolver_for_kernel(opts, &spec, &resolver));
	if (args->kernel)
		return print_id(&ksym_kernel_identity(resolver->kernel)->build_id, "the kernel");
	if (args->kernel_maps) {
		ksym_build_ids_put_kernel_maps(&text, resolver->kernel);
	} else {
		KSYM_TRY(ksym_matching_vmlinux(resolver->kernel, &path));
		ksym_buf_put_printable(&text, path);
		ksym_buf_putc(&text, '\n');
	}
	return stdout_drain(&text);
}

static bool is_recording(const char *path)
{
	KSYM_AUTO(ksym_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t magic = 0;

	return read(fd, &magic, sizeof(magic)) > 0 &&
	       (magic == KSYM_PERF_MAGIC || __builtin_bswap64(magic) == KSYM_PERF_MAGIC ||
		!memcmp(&magic, KSYM_PERF_OLD_MAGIC, sizeof(magic)));
}

/* Leaves `*elf` NULL if the path is neither an ELF file nor a boot image. */
static struct ksym_error *open_if_elf(const char *path, struct ksym_elf **elf)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	struct stat info;

	if (!path || ksym_streq(path, "-") || stat(path, &info) || !S_ISREG(info.st_mode) ||
	    is_recording(path))
		return NULL;
	err = ksym_kernel_file_open(path, 0, elf);
	return err && ksym_error_code(err) != ENOEXEC ? KSYM_TAKE(err) : NULL;
}

static struct ksym_error *list_builds(struct list_args *args)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries builds = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	KSYM_TRY(open_if_elf(args->session.input, &elf));
	if (elf)
		return print_id(&elf->build_id, elf->path);

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(ksym_build_ids_of_recording(args->session.replay, args->with_hits, progress_show,
					     &builds));
	ksym_build_ids_put(&text, &builds);
	return stdout_drain(&text);
}

extern const struct command cmd_buildid_list;

static int run(struct words *words)
{
	struct list_args args = { .session.shows_no_names = true };
	int questions;

	command_parse(&cmd_buildid_list, &args, words);
	questions = args.kernel + args.kernel_maps + args.find_vmlinux;
	if (words->count > (args.session.input ? 0 : 1))
		return fail_usage(&cmd_buildid_list, ksym_error_new("give only one file"));
	if (questions + args.with_hits > 1)
		return fail_usage(&cmd_buildid_list,
				  ksym_error_new("give only one of -H, -k, -m and --find-vmlinux"));
	if (words->count)
		args.session.input = words->at[0];

	args.session.symbols.offline = !questions;
	return session_finish(&args.session,
			      questions ? describe_kernel(&args) : list_builds(&args));
}

const struct command cmd_buildid_list = {
	.name = "buildid-list",
	.summary = "list the build ids in a recording, or print a kernel's or a file's",
	.usage = "[-H] [-i RECORDING]\n"
		 "-i ELF-FILE\n"
		 "{-k | -m | --find-vmlinux} [-i RECORDING]",
	.description =
		"Prints one line for each file that a recording names: its build id and its path. The\n"
		"id is blank where it is not known. For an ELF file or a boot image, it prints the\n"
		"build id alone.\n"
		"\n"
		"-k, -m and --find-vmlinux ask about the running kernel, or with -i the recorded one.\n"
		"If no vmlinux matches, --find-vmlinux lists the places that it tried, and fails.\n"
		"\n"
		"    ksym buildid-list --with-hits\n"
		"    gdb \"$(ksym buildid-list --find-vmlinux -i perf.data)\"",
	.options = options,
	.run = run,
};
