// SPDX-License-Identifier: MIT
/* `ksym archive`: packs the cached files that a recording needs, in perf's layout, with tar. */
#include <fcntl.h>
#include <glob.h>
#include <sys/utsname.h>
#include <time.h>

#include "analysis/build_ids.h"
#include "annotate/subprocess.h"
#include "cli/output_file.h"
#include "cli/terminal.h"

#define SUFFIX ".tar.bz2"
#define ALL_PREFIX "perf.all"
#define SYMBOLS "perf.symbols.tar.bz2" /* inside an archive of --all */

struct archive_args {
	struct session session;
	struct output_file output;
	const char *excluded;
	bool all, unpack;
};

#define ARGS struct archive_args

static const struct option_spec options[] = {
	OPT_FLAG(0, "all", ARGS, all, "pack the recording too, as perf.all-HOST-DATE" SUFFIX),
	OPT_FLAG(0, "unpack", ARGS, unpack,
		 "unpack an archive: its files into the build-id cache, and its recording here"),
	OPT_STRING(0, "exclude-buildids", ARGS, excluded, "FILE",
		   "leave out the build ids in this file, such as buildid-list prints"),
	OPT_FLAG('f', "force", ARGS, session.symbols.symbol_opts.force,
		 "read a recording of another user; with --unpack, overwrite one"),
	OPT_END,
};

static void put_member(struct ksym_buf *members, const char *path)
{
	ksym_buf_put(members, path, strlen(path) + 1);
}

/* Appends the link of a build, and what it leads to, as paths in the cache. */
static struct ksym_error *add_build(const char *cache, const struct ksym_cache_entry *build,
				    struct ksym_buf *members)
{
	KSYM_AUTO(ksym_freep) char *link = ksym_cache_link_path(cache, &build->id);
	size_t prefix = strlen(cache) + 1;
	char target[PATH_MAX];

	KSYM_TRY_ALLOC(link);
	if (realpath(link, target) && ksym_starts_with(target, cache) &&
	    target[prefix - 1] == '/') {
		put_member(members, link + prefix);
		if (!ksym_streq(link, target))
			put_member(members, target + prefix);
	} else if (build->name[0] == '/') {
		say("%s is not in the build-id cache, and is left out", build->name);
	}
	return NULL;
}

static struct ksym_error *list_members(struct archive_args *args, const char *cache,
				       struct ksym_buf *members)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries builds = { 0 };
	KSYM_AUTO(ksym_blob_free) struct ksym_blob excluded = { 0 };

	if (args->excluded)
		KSYM_TRY(ksym_file_load(args->excluded, KSYM_FILE_ANY_KIND | KSYM_FILE_STRING,
					&excluded));
	KSYM_TRY(ksym_build_ids_of_chains(args->session.replay, progress_show, &builds));
	ksym_vec_for_each(build, &builds) {
		if (!excluded.size ||
		    !strstr((const char *)excluded.data, ksym_build_id_format(&build->id).hex))
			KSYM_TRY(add_build(cache, build, members));
	}
	KSYM_TRY_ALLOC(!members->failed);
	if (!members->len)
		return ksym_error_new("%s: none of its files is left to pack from %s",
				      args->session.input, cache);
	return NULL;
}

static struct ksym_error *pack_symbols(const char *cache, const struct ksym_buf *members,
				       int output)
{
	const char *argv[] = { "tar", "-cjf", "-", "-C", cache, "--null", "-T", "-", NULL };

	return ksym_run_program_into(
		argv, (struct ksym_bytes){ (const uint8_t *)members->data, members->len }, output);
}

/* A directory for the inner archive of --all. All zeros is none. */
struct scratch {
	char *path, *symbols;
};

static struct ksym_error *scratch_make(struct scratch *scratch)
{
	KSYM_TRY_ALLOC(scratch->path = ksym_format("%s/ksym-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
	if (!mkdtemp(scratch->path))
		return ksym_error_os(errno, "%s", scratch->path);
	KSYM_TRY_ALLOC(scratch->symbols = ksym_format("%s/" SYMBOLS, scratch->path));
	return NULL;
}

static void scratch_remove(struct scratch *scratch)
{
	if (scratch->symbols) {
		unlink(scratch->symbols);
		rmdir(scratch->path);
	}
	free(scratch->symbols);
	free(scratch->path);
}

static struct ksym_error *pack_all(const char *recording, const char *cache,
				   const struct ksym_buf *members, int output)
{
	KSYM_AUTO(scratch_remove) struct scratch scratch = { 0 };
	KSYM_AUTO(ksym_closep) int symbols = -1;
	char folder[PATH_MAX], *name, real_scratch[PATH_MAX];

	KSYM_TRY(scratch_make(&scratch));
	symbols = open(scratch.symbols, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		       OUTPUT_WITH_ADDRESSES);
	if (symbols < 0 || !realpath(scratch.path, real_scratch))
		return ksym_error_os(errno, "%s", scratch.symbols);
	KSYM_TRY(pack_symbols(cache, members, symbols));

	if (!realpath(recording, folder))
		return ksym_error_os(errno, "%s", recording);
	name = strrchr(folder, '/');
	*name++ = '\0';
	return ksym_run_program_into((const char *[]){ "tar", "-cjf", "-", "--no-unquote", "-C",
						       *folder ? folder : "/", "--add-file", name,
						       "-C", real_scratch, SYMBOLS, NULL },
				     (struct ksym_bytes){ 0 }, output);
}

static void put_archive_name(const struct archive_args *args, struct ksym_buf *name)
{
	const char *recording = args->session.input;
	struct utsname machine = { 0 };
	time_t now = time(NULL);
	char date[32];
	size_t len = strlen(recording);

	while (len > 1 && recording[len - 1] == '/')
		len--;
	uname(&machine);
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
	if (args->all)
		ksym_buf_printf(name, ALL_PREFIX "-%s-%s" SUFFIX, machine.nodename, date);
	else
		ksym_buf_printf(name, "%.*s" SUFFIX, (int)len, recording);
}

/* `name` must outlive the output. */
static struct ksym_error *pack(struct archive_args *args, struct ksym_buf *name)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf members = { 0 };
	const char *named_cache;
	char cache[PATH_MAX];

	KSYM_TRY(session_open(&args->session));
	named_cache = args->session.symbols.symbol_opts.buildid_dir ?: "~/.debug";
	if (!realpath(named_cache, cache))
		return ksym_error_os(errno, "the build-id cache %s", named_cache);
	KSYM_TRY(list_members(args, cache, &members));

	put_archive_name(args, name);
	args->output.path = ksym_buf_string(name);
	KSYM_TRY_ALLOC(!name->failed);
	KSYM_TRY(output_open(&args->output, OUTPUT_WITH_ADDRESSES));
	KSYM_TRY(args->all ? pack_all(args->session.input, cache, &members, args->output.file.fd)
			   : pack_symbols(cache, &members, args->output.file.fd));
	say("wrote %s; on the other machine, run 'ksym archive --unpack'", args->output.path);
	return NULL;
}

/* `more` ends with NULL. */
static struct ksym_error *extract(const char *archive, const char *folder, const char *const *more)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob output = { 0 };
	const char *argv[12] = {
		"tar", "--force-local", "--no-same-owner", "--no-same-permissions", "-xf", archive,
		"-C",  folder
	};

	for (size_t count = 8; *more; more++)
		argv[count++] = *more;
	return ksym_run_program(argv, (struct ksym_bytes){ 0 }, &output);
}

static struct ksym_error *unpack(struct archive_args *args)
{
	const struct ksym_symbol_opts *opts = &args->session.symbols.symbol_opts;
	KSYM_AUTO(scratch_remove) struct scratch scratch = { 0 };
	KSYM_AUTO(globfree) glob_t found = { 0 };
	const char *archive = args->session.input;

	if (!archive && (glob("perf*" SUFFIX, 0, NULL, &found) || found.gl_pathc != 1))
		return ksym_error_new("%zu files here are named perf*" SUFFIX
				      "; name one to unpack",
				      found.gl_pathc);
	archive = archive ?: found.gl_pathv[0];
	if (access(archive, R_OK))
		return ksym_error_os(errno, "%s", archive);
	KSYM_TRY(symbol_args_prepare(&args->session.symbols));
	if (!opts->buildid_dir)
		return ksym_error_new("there is no build-id cache; set HOME or --buildid-dir");
	if (mkdir(opts->buildid_dir, 0755) && errno != EEXIST)
		return ksym_error_os(errno, "%s", opts->buildid_dir);

	if (ksym_starts_with(ksym_basename(archive), ALL_PREFIX)) {
		KSYM_TRY(scratch_make(&scratch));
		KSYM_TRY(extract(archive, scratch.path, (const char *[]){ SYMBOLS, NULL }));
		KSYM_TRY(
			extract(archive, ".",
				(const char *[]){ "--exclude=" SYMBOLS,
						  opts->force ? NULL : "--keep-old-files", NULL }));
		archive = scratch.symbols;
	}
	return extract(archive, opts->buildid_dir, (const char *[]){ NULL });
}

extern const struct command cmd_archive;

static int run(struct words *words)
{
	struct archive_args args = { .session = { .shows_no_names = true,
						  .symbols.offline = true } };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	command_parse(&cmd_archive, &args, words);
	if (words->count > 1 || (words->count && ksym_streq(words->at[0], "-")))
		return fail_usage(&cmd_archive, ksym_error_new("give the name of one file"));
	if (args.unpack && (args.all || args.excluded))
		return fail_usage(&cmd_archive,
				  ksym_error_new("--unpack cannot go with the flags for packing"));
	args.session.input = words->at[0];
	if (args.unpack)
		return session_finish(&args.session, unpack(&args));
	args.session.input = args.session.input ?: "perf.data";
	return output_finish(&args.output, &args.session, pack(&args, &name));
}

const struct command cmd_archive = {
	.name = "archive",
	.summary = "pack the programs and libraries of a recording, to read it elsewhere",
	.usage = "[FLAGS] [RECORDING]\n"
		 "--unpack [ARCHIVE]",
	.description =
		"Packs the files of the build-id cache that a recording's samples and call chains hit\n"
		"into RECORDING" SUFFIX ", as perf archive does. Either tool unpacks the other's\n"
		"archives. It runs tar and bzip2.\n"
		"\n"
		"    ksym archive --all\n"
		"    ksym archive --unpack",
	.options = options,
	.run = run,
};
