// SPDX-License-Identifier: MIT
/* `ksym buildid-cache`: adds to, lists and prunes the build-id cache. */
#include "analysis/build_ids.h"
#include "boot/boot.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "user/cache_add.h"

struct cache_args {
	struct session session;
	struct ksym_paths add, update, remove, purge;
	bool purge_all, list;
	unsigned int target_pid;

	const char *dir;
	char *root;    /* of the target process, or NULL */
	bool updating; /* the files of -u are being stored */
	size_t failures;
};

#define ARGS struct cache_args

static const struct option_spec options[] = {
	OPT_STRINGS('a', "add", ARGS, add, "FILES", "add ELF files that the cache lacks"),
	OPT_STRINGS('u', "update", ARGS, update, "FILES",
		    "add them, replacing what is cached for the same build"),
	OPT_STRINGS('r', "remove", ARGS, remove, "FILES", "remove these files' present builds"),
	OPT_STRINGS('p', "purge", ARGS, purge, "FILES", "remove every build of these files"),
	OPT_FLAG('P', "purge-all", ARGS, purge_all, "remove everything"),
	OPT_FLAG('l', "list", ARGS, list, "list what is cached"),
	OPT_STRING('M', "missing", ARGS, session.input, "FILE",
		   "list the builds in this recording that the cache lacks"),
	OPT_UINT(0, "target-ns", ARGS, target_pid, "PID",
		 "find the files as this process sees them, in its container"),
	OPT_FLAG('f', "force", ARGS, session.symbols.symbol_opts.force,
		 "read a recording that belongs to another user"),
	OPT_COUNT('v', "verbose", ARGS, session.symbols.verbose, "say what is done to each file"),
	OPT_REFUSED('k', "kcore", "use 'ksym record --kcore'"),
	OPT_REFUSED(0, "debuginfod", "set DEBUGINFOD_URLS for the command that needs the files"),
	OPT_SYMBOLS(ARGS, session.symbols),
	OPT_END,
};

/* `name` is the file's name in the cache. */
typedef struct ksym_error *file_action(const struct cache_args *args, const char *name);

static void log_action(const struct cache_args *args, const char *action,
		       const struct ksym_cache_entry *entry)
{
	if (args->session.symbols.verbose)
		say("%s %s %s", action, ksym_build_id_format(&entry->id).hex, entry->name);
}

static struct ksym_error *open_file(const struct cache_args *args, const char *name,
				    struct ksym_elf **out)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(args->root, "%s", name);

	KSYM_TRY_ALLOC(path);
	KSYM_TRY(ksym_kernel_file_open(path, 0, out));
	return (*out)->build_id.size ? NULL : ksym_error_new("%s: has no build id", path);
}

static struct ksym_error *store_file(const struct cache_args *args, const char *name)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries known = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	bool replace = true;

	KSYM_TRY(open_file(args, name, &elf));
	KSYM_TRY(ksym_cache_list(args->dir, name, &arena, &known));
	ksym_vec_for_each(entry, &known) {
		if (!args->updating && ksym_build_id_equal(&entry->id, &elf->build_id))
			replace = false;
	}

	KSYM_TRY(ksym_user_keep_file(args->dir, name, elf, args->root, replace));
	log_action(args, replace ? "added" : "already has",
		   &(struct ksym_cache_entry){ name, elf->build_id });
	return NULL;
}

static struct ksym_error *remove_entry(const struct cache_args *args,
				       const struct ksym_cache_entry *entry)
{
	KSYM_TRY(ksym_cache_remove(args->dir, entry));
	log_action(args, "removed", entry);
	return NULL;
}

static struct ksym_error *remove_file(const struct cache_args *args, const char *name)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;

	KSYM_TRY(open_file(args, name, &elf));
	return remove_entry(args, &(struct ksym_cache_entry){ name, elf->build_id });
}

/* A NULL name stands for all. */
static struct ksym_error *purge_file(const struct cache_args *args, const char *name)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries entries = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };

	KSYM_TRY(ksym_cache_list(args->dir, name, &arena, &entries));
	if (name && !entries.len)
		return ksym_error_coded(ENOENT, "%s: is not in the cache %s", name, args->dir);
	ksym_vec_for_each(entry, &entries)
		KSYM_TRY(remove_entry(args, entry));
	return NULL;
}

/* A file goes by its real path; one that is gone, or in a container, by the path as given. */
static char *name_in_cache(const struct cache_args *args, const char *path)
{
	char *real = args->root ? NULL : realpath(path, NULL);
	KSYM_AUTO(ksym_freep) char *here = NULL;

	if (real)
		return real;
	if (*path == '[')
		return strdup(path);
	if (*path != '/' && !args->root)
		here = getcwd(NULL, 0);
	return ksym_path_under(NULL, "%s/%s", here ? here : "", path);
}

/* A file that fails is reported, and the others are still done. */
static void for_each_file(struct cache_args *args, const struct ksym_paths *lists,
			  file_action *action)
{
	ksym_vec_for_each(list, lists) {
		for (const char *at = *list; *(at += strspn(at, ",")); at += strcspn(at, ",")) {
			KSYM_AUTO(ksym_freep) char *path = strndup(at, strcspn(at, ","));
			KSYM_AUTO(ksym_freep) char *name = path ? name_in_cache(args, path) : NULL;

			if (fail(name ? action(args, name) : ksym_error_nomem()))
				args->failures++;
		}
	}
}

static struct ksym_error *list_cache(const struct cache_args *args)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries entries = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	KSYM_TRY(ksym_cache_list(args->dir, NULL, &arena, &entries));
	ksym_build_ids_put(&text, &entries);
	return stdout_drain(&text);
}

static struct ksym_error *list_missing(struct cache_args *args)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries builds = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	size_t missing = 0;

	KSYM_TRY(ksym_build_ids_of_recording(args->session.replay, false, progress_show, &builds));
	ksym_vec_for_each(build, &builds) {
		KSYM_AUTO(ksym_freep) char *path = NULL;

		for (int kind = KSYM_CACHE_ELF; kind <= KSYM_CACHE_VDSO && !path; kind++)
			KSYM_TRY(ksym_cache_find(args->dir, &build->id, kind, &path));
		if (build->id.size && !path)
			builds.at[missing++] = *build;
	}
	builds.len = missing;
	ksym_build_ids_put(&text, &builds);
	return stdout_drain(&text);
}

static struct ksym_error *manage(struct cache_args *args)
{
	struct session *session = &args->session;

	KSYM_TRY(session->input ? session_open(session) : symbol_args_prepare(&session->symbols));
	args->dir = session->symbols.symbol_opts.buildid_dir;
	if (!args->dir || !*args->dir)
		return ksym_error_new("HOME is not set; name the cache with --buildid-dir");
	if (args->target_pid) {
		KSYM_TRY_ALLOC(args->root = ksym_format("/proc/%u/root", args->target_pid));
		KSYM_TRY(ksym_check_folder("--target-ns", args->root));
	}

	if (args->purge_all)
		KSYM_TRY(purge_file(args, NULL));
	for_each_file(args, &args->purge, purge_file);
	for_each_file(args, &args->remove, remove_file);
	for_each_file(args, &args->add, store_file);
	args->updating = true;
	for_each_file(args, &args->update, store_file);
	if (args->list)
		KSYM_TRY(list_cache(args));
	return session->input ? list_missing(args) : NULL;
}

extern const struct command cmd_buildid_cache;

static int run(struct words *words)
{
	struct cache_args args = { .session = { .shows_no_names = true, .symbols.offline = true } };
	int status;

	command_parse_flags(&cmd_buildid_cache, &args, words);
	if (!args.add.len && !args.update.len && !args.remove.len && !args.purge.len &&
	    !args.purge_all && !args.list && !args.session.input)
		return fail_usage(&cmd_buildid_cache,
				  ksym_error_new("give one of -a, -u, -r, -p, -P, -l and -M"));

	status = session_finish(&args.session, manage(&args));
	ksym_vec_free(&args.add);
	ksym_vec_free(&args.update);
	ksym_vec_free(&args.remove);
	ksym_vec_free(&args.purge);
	free(args.root);
	return !status && args.failures ? STATUS_FAILED : status;
}

const struct command cmd_buildid_cache = {
	.name = "buildid-cache",
	.summary = "manage the cache of programs and kernels that recordings are named from",
	.usage = "{-a | -u | -r | -p} FILE[,FILE...]\n"
		 "{-l | -P | -M RECORDING}",
	.description =
		"The cache keeps files by build id, so that a recording still has its names after a\n"
		"program is rebuilt or a kernel upgraded. It lies in ~/.debug and has perf's layout:\n"
		"both tools read and fill it. An entry appears whole or not at all.\n"
		"\n"
		"It takes programs, libraries, vmlinux, boot images, modules and separate debug files.\n"
		"Removals are done first, then additions, then lists. If one file fails, the others are\n"
		"still done.\n"
		"\n"
		"    ksym buildid-cache --add vmlinux,drivers/net/dummy.ko\n"
		"    ksym buildid-cache --missing perf.data",
	.options = options,
	.run = run,
};
