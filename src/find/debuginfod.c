// SPDX-License-Identifier: MIT
#include "find/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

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

/* libdebuginfod takes its servers only from the environment, which a library must not change. */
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

/* libdebuginfod calls back on the thread that asked. */
static _Thread_local struct download *current_download;

/* Called at least once a second. Anything but 0 ends the download. */
static int on_progress(debuginfod_client *client KSYM_UNUSED, long done, long total)
{
	struct download *download = current_download;
	uint64_t now = ksym_now_ns();

	/* Until a server answers there is no total, and `done` counts calls instead of bytes. */
	if ((done > ++download->calls || total > 0) && (uint64_t)done != download->done) {
		download->done = (uint64_t)done;
		download->total = total > 0 ? (uint64_t)total : 0;
		download->progressed_ns = now;
	}
	report(download, false);

	download->exceeded =
		(now - download->progressed_ns) / KSYM_NSEC_PER_SEC >= download->silence_limit ||
		(now - download->started_ns) / KSYM_NSEC_PER_SEC >= download->total_limit;
	return download->exceeded;
}

/* Gives a descriptor, or a negative errno value. */
static int run_download(const struct library *library, const struct ksym_build_id *id,
			struct download *download, char **path)
{
	debuginfod_client *client = library->begin();
	int fd;

	if (!client)
		return -ENOMEM;
	download->silence_limit = read_limit(DEBUGINFOD_TIMEOUT_ENV_VAR, DEFAULT_SILENCE_LIMIT);
	download->total_limit = read_limit(DEBUGINFOD_MAXTIME_ENV_VAR, DEFAULT_TOTAL_LIMIT);
	download->started_ns = download->progressed_ns = ksym_now_ns();

	current_download = download;
	library->set_progressfn(client, on_progress);
	fd = library->find(client, id->bytes, id->size, path);
	library->end(client);
	current_download = NULL;
	report(download, true);
	return fd < 0 && download->exceeded ? -ETIMEDOUT : fd;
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

/*
 * libdebuginfod 0.188 notes a download that was given up as "no server has it", in an empty file.
 * For ten minutes a longer time limit would then be of no use.
 */
static void forget_miss(const struct ksym_build_id *id, enum ksym_fetch_kind kind)
{
	KSYM_AUTO(ksym_freep) char *cache = client_cache();
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct stat info;

	if (cache)
		path = ksym_format("%s/%s/%s", cache, ksym_build_id_format(id).hex,
				   kind == KSYM_FETCH_CODE ? "executable" : "debuginfo");
	if (path && lstat(path, &info) == 0 && S_ISREG(info.st_mode) && !info.st_size)
		unlink(path);
}

static struct ksym_error *explain_failure(const struct ksym_symbol_opts *symbol_opts, int code)
{
	if (code == ENOMEM)
		return ksym_error_nomem();
	if (code == ENOENT)
		return ksym_error_coded(ENOENT, "no symbol server has it");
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
	struct library library;
	struct ksym_error *err;

	if (!ksym_debuginfod_can_fetch(symbol_opts, id))
		return ksym_error_coded(ENOENT, "no symbol server was asked");
	if (symbol_opts->downloads && atomic_load(&symbol_opts->downloads->stalled))
		return explain_failure(symbol_opts, ETIMEDOUT);
	if (!environment_names(symbol_opts->debuginfod_urls)) {
		ksym_warn(symbol_opts->log,
			  "symbol servers are asked only if DEBUGINFOD_URLS names them");
		return ksym_error_coded(ENOENT, "DEBUGINFOD_URLS names other symbol servers");
	}
	if (!load_library(kind, &library)) {
		ksym_warn(symbol_opts->log,
			  "DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME " is not installed");
		return ksym_error_coded(ENOENT, DEBUGINFOD_SONAME " is not installed");
	}

	fd = run_download(&library, id, &download, &path);
	if (fd < 0 && download.exceeded)
		forget_miss(id, kind);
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
