// SPDX-License-Identifier: MIT
#include "find/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/outfile.h"
#include "find/cache.h"
#include "find/download.h"

/* In seconds. DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME change them; 0 is no limit. */
enum {
	DEFAULT_SILENCE_LIMIT = 15,
	DEFAULT_TOTAL_LIMIT = 900,
};

struct library {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
};

struct download {
	const char *what;
	struct ksym_downloads *shared;
	long calls;
	uint64_t done, total;
	uint64_t started_ns, progressed_ns;
	uint64_t silence_limit, total_limit;
	bool exceeded; /* a limit ended the download */
};

/* Never unloads libdebuginfod: the libraries behind it do not all survive being unloaded. */
static void *find_function(const char *name)
{
	void *handle = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
	void *function = handle ? dlsym(handle, name) : NULL;

	if (handle)
		dlclose(handle);
	return function;
}

bool ksym_debuginfod_is_installed(void)
{
	return find_function("debuginfod_begin");
}

static bool load_library(enum ksym_fetch_kind kind, struct library *library)
{
	library->begin = find_function("debuginfod_begin");
	library->end = find_function("debuginfod_end");
	library->find = find_function(kind == KSYM_FETCH_CODE ? "debuginfod_find_executable"
							      : "debuginfod_find_debuginfo");
	library->set_progressfn = find_function("debuginfod_set_progressfn");
	return library->begin && library->end && library->find && library->set_progressfn;
}

/* libdebuginfod takes its servers only from the environment. */
static bool environment_names(const char *urls)
{
	const char *set = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return set && ksym_streq(set, urls);
}

static uint64_t read_limit(const char *variable, uint64_t fallback)
{
	const char *text = getenv(variable);
	long seconds = text && *text ? strtol(text, NULL, 10) : (long)fallback;

	return seconds > 0 ? (uint64_t)seconds : UINT64_MAX;
}

static void report(const struct download *download, bool finished)
{
	if (download->shared && download->shared->progress)
		download->shared->progress(download->what, download->done, download->total,
					   finished);
}

/* A ksym_download_fn. */
static bool is_within_limits(void *context, uint64_t done, uint64_t total)
{
	struct download *download = context;
	uint64_t now = ksym_now_ns();

	if (done != download->done) {
		download->done = done;
		download->total = total;
		download->progressed_ns = now;
	}
	report(download, false);

	download->exceeded =
		(now - download->progressed_ns) / KSYM_NSEC_PER_SEC >= download->silence_limit ||
		(now - download->started_ns) / KSYM_NSEC_PER_SEC >= download->total_limit;
	return !download->exceeded;
}

/* libdebuginfod calls back on the thread that asked. */
static _Thread_local struct download *current_download;

/* Called at least once a second. Anything but 0 ends the download. */
static int on_progress(debuginfod_client *client KSYM_UNUSED, long done, long total)
{
	struct download *download = current_download;
	/* Until a server answers there is no total, and `done` counts calls instead of bytes. */
	bool counts_bytes = done > ++download->calls || total > 0;

	return !is_within_limits(download, counts_bytes ? (uint64_t)done : download->done,
				 total > 0 ? (uint64_t)total : 0);
}

/* By the rules of debuginfod-client-config(7). Gives NULL when memory is short. */
static char *client_cache(void)
{
	const char *given = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR), *xdg = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "/";
	KSYM_AUTO(ksym_freep) char *old = ksym_format("%s/.debuginfod_client_cache", home);

	if (given && *given)
		return strdup(given);
	if (!old || access(old, F_OK) == 0)
		return KSYM_TAKE(old);
	return xdg && *xdg ? ksym_format("%s/debuginfod_client", xdg)
			   : ksym_format("%s/.cache/debuginfod_client", home);
}

static const char *file_name(enum ksym_fetch_kind kind)
{
	return kind == KSYM_FETCH_CODE ? "executable" : "debuginfo";
}

/* Gives NULL when memory is short. */
static char *cached_path(const struct ksym_build_id *id, enum ksym_fetch_kind kind)
{
	KSYM_AUTO(ksym_freep) char *cache = client_cache();

	return cache ? ksym_format("%s/%s/%s", cache, ksym_build_id_format(id).hex, file_name(kind))
		     : NULL;
}

/*
 * libdebuginfod 0.188 notes a download that was given up as "no server has it", in an empty file.
 * For ten minutes a longer time limit would then be of no use.
 */
static void forget_miss(const struct ksym_build_id *id, enum ksym_fetch_kind kind)
{
	KSYM_AUTO(ksym_freep) char *path = cached_path(id, kind);
	struct stat info;

	if (path && lstat(path, &info) == 0 && S_ISREG(info.st_mode) && !info.st_size)
		unlink(path);
}

/* This and the next give a descriptor, or a negative errno value. */
static int fetch_with_client(const struct ksym_build_id *id, enum ksym_fetch_kind kind,
			     struct download *download, char **path)
{
	debuginfod_client *client;
	struct library library;
	int fd;

	if (!load_library(kind, &library))
		return -ENOSYS;
	client = library.begin();
	if (!client)
		return -ENOMEM;
	current_download = download;
	library.set_progressfn(client, on_progress);
	fd = library.find(client, id->bytes, id->size, path);
	library.end(client);
	current_download = NULL;
	if (fd >= 0 || !download->exceeded)
		return fd;
	forget_miss(id, kind);
	return -ETIMEDOUT;
}

/* It shares libdebuginfod's cache, where an empty file notes a miss on other servers. */
static int fetch_with_curl(const char *urls, const struct ksym_build_id *id,
			   enum ksym_fetch_kind kind, struct download *download, char **path)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	char resource[sizeof("buildid//executable") + sizeof(struct ksym_build_id_text)];
	struct stat info;
	int code, fd = -1;

	*path = cached_path(id, kind);
	if (!*path)
		return -ENOMEM;
	if (stat(*path, &info) || !info.st_size) {
		err = ksym_cache_make_parents(*path) ?: ksym_outfile_replace(&file, *path, 0600);
		if (err)
			return -ksym_error_code(err);
		snprintf(resource, sizeof(resource), "buildid/%s/%s", ksym_build_id_format(id).hex,
			 file_name(kind));
		code = ksym_download(urls, resource, file.fd, is_within_limits, download);
		if (code)
			return -code;
		err = ksym_outfile_commit(&file);
	}
	err = err ?: ksym_file_open(*path, 0, &fd, NULL);
	return err ? -ksym_error_code(err) : fd;
}

static struct ksym_error *explain_failure(const struct ksym_symbol_opts *symbol_opts, int code)
{
	if (code == ENOMEM)
		return ksym_error_nomem();
	if (code == ENOENT)
		return ksym_error_coded(ENOENT, "no symbol server has it");
	if (code == ENOSYS) {
		const char *library = environment_names(symbol_opts->debuginfod_urls)
					      ? DEBUGINFOD_SONAME
					      : "libcurl";

		ksym_warn(symbol_opts->log, "symbol servers are named, but %s is not installed",
			  library);
		return ksym_error_coded(ENOENT, "%s is not installed", library);
	}
	if (code == ETIMEDOUT || code == ETIME) {
		if (symbol_opts->downloads)
			atomic_store(&symbol_opts->downloads->stalled, true);
		ksym_warn(symbol_opts->log,
			  "a symbol server (%s) ran into the time limit, so no more files are "
			  "fetched; DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME set the seconds",
			  symbol_opts->debuginfod_urls);
		return ksym_error_coded(ETIMEDOUT, "a symbol server ran into the time limit");
	}
	ksym_warn(symbol_opts->log, "cannot fetch from the symbol servers (%s): %s",
		  symbol_opts->debuginfod_urls, strerror(code));
	return ksym_error_os(code, "cannot fetch from the symbol servers");
}

static struct ksym_error *open_verified(int fd, const char *path, const struct ksym_build_id *id,
					struct ksym_elf **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	lseek(fd, 0, SEEK_SET);
	err = ksym_elf_from_fd(fd, path, &elf);
	if (err && ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);
	if (err)
		return ksym_error_coded(EBADMSG, "a symbol server sent a damaged file (%s)",
					ksym_error_message(err));
	if (!ksym_build_id_equal(&elf->build_id, id))
		return ksym_error_coded(
			EBADMSG, "a symbol server sent a file with build id %s instead of %s",
			elf->build_id.size ? ksym_build_id_format(&elf->build_id).hex : "none",
			ksym_build_id_format(id).hex);
	*out = KSYM_TAKE(elf);
	return NULL;
}

struct ksym_error *ksym_debuginfod_fetch(const struct ksym_symbol_opts *symbol_opts,
					 const struct ksym_build_id *id, enum ksym_fetch_kind kind,
					 const char *what, struct ksym_elf **out)
{
	struct download download = { .what = what, .shared = symbol_opts->downloads };
	KSYM_AUTO(ksym_freep) char *path = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err;

	if (!ksym_debuginfod_can_fetch(symbol_opts, id))
		return ksym_error_coded(ENOENT, "no symbol server was asked");
	if (symbol_opts->downloads && atomic_load(&symbol_opts->downloads->stalled))
		return explain_failure(symbol_opts, ETIMEDOUT);

	download.silence_limit = read_limit(DEBUGINFOD_TIMEOUT_ENV_VAR, DEFAULT_SILENCE_LIMIT);
	download.total_limit = read_limit(DEBUGINFOD_MAXTIME_ENV_VAR, DEFAULT_TOTAL_LIMIT);
	download.started_ns = download.progressed_ns = ksym_now_ns();
	fd = environment_names(symbol_opts->debuginfod_urls)
		     ? fetch_with_client(id, kind, &download, &path)
		     : fetch_with_curl(symbol_opts->debuginfod_urls, id, kind, &download, &path);
	report(&download, true);
	if (fd < 0)
		return explain_failure(symbol_opts, -fd);
	err = open_verified(fd, path, id, out);
	if (err && ksym_error_code(err) == EBADMSG) {
		/* Else the client's cache would answer with it for ever. */
		unlink(path);
		ksym_warn(symbol_opts->log, "%s: %s", what, ksym_error_message(err));
	}
	return err;
}
