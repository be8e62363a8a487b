// SPDX-License-Identifier: MIT
#include "find/download.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/file.h"

enum {
	MAX_REDIRECTS = 8,
	HTTP_NOT_FOUND = 404,
};

struct transfer {
	__typeof__(curl_easy_init) *init;
	__typeof__(curl_easy_cleanup) *cleanup;
	__typeof__(curl_easy_perform) *perform;
	CURLcode (*set)(CURL *handle, CURLoption option, ...);
	CURLcode (*get)(CURL *handle, CURLINFO info, ...);

	int fd, write_error;
	ksym_download_fn *progress;
	void *context;
};

/* Debian's libdebuginfod brings the first with it. Neither survives being unloaded. */
static bool load_library(struct transfer *transfer)
{
	void *handle = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_NODELETE)
			       ?: dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NODELETE);

	if (!handle)
		return false;
	transfer->init = dlsym(handle, "curl_easy_init");
	transfer->cleanup = dlsym(handle, "curl_easy_cleanup");
	transfer->perform = dlsym(handle, "curl_easy_perform");
	transfer->set = dlsym(handle, "curl_easy_setopt");
	transfer->get = dlsym(handle, "curl_easy_getinfo");
	dlclose(handle);
	return transfer->init && transfer->cleanup && transfer->perform && transfer->set &&
	       transfer->get;
}

static size_t on_data(char *bytes, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = ksym_write_all(transfer->fd, "a download", bytes, size * count);

	transfer->write_error = err ? ksym_error_code(err) : 0;
	return err ? 0 : size * count;
}

static int on_progress(void *context, curl_off_t total, curl_off_t done,
		       curl_off_t upload_total KSYM_UNUSED, curl_off_t uploaded KSYM_UNUSED)
{
	const struct transfer *transfer = context;

	return !transfer->progress(transfer->context, (uint64_t)done, (uint64_t)total);
}

static int errno_of(const struct transfer *transfer, CURLcode code, long status)
{
	switch (code) {
	case CURLE_OK:
		return 0;
	case CURLE_HTTP_RETURNED_ERROR:
		return status == HTTP_NOT_FOUND ? ENOENT : EREMOTEIO;
	case CURLE_FILE_COULDNT_READ_FILE:
		return ENOENT;
	case CURLE_ABORTED_BY_CALLBACK:
		return ETIMEDOUT;
	case CURLE_WRITE_ERROR:
		return transfer->write_error ?: EIO;
	case CURLE_OUT_OF_MEMORY:
		return ENOMEM;
	case CURLE_COULDNT_CONNECT:
		return ECONNREFUSED;
	case CURLE_COULDNT_RESOLVE_HOST:
		return EHOSTUNREACH;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
		return EINVAL;
	default:
		return EPROTO;
	}
}

static int get_url(struct transfer *transfer, const char *url)
{
	CURL *handle = transfer->init();
	long status = 0;
	CURLcode code;

	if (!handle)
		return ENOMEM;
	code = transfer->set(handle, CURLOPT_URL, url)
		       ?: transfer->set(handle, CURLOPT_USERAGENT, "libksym/" KSYM_VERSION)
		       ?: transfer->set(handle, CURLOPT_FAILONERROR, 1L)
		       ?: transfer->set(handle, CURLOPT_FOLLOWLOCATION, 1L)
		       ?: transfer->set(handle, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS)
		       ?: transfer->set(handle, CURLOPT_NOSIGNAL, 1L)
		       ?: transfer->set(handle, CURLOPT_NOPROGRESS, 0L)
		       ?: transfer->set(handle, CURLOPT_XFERINFOFUNCTION, on_progress)
		       ?: transfer->set(handle, CURLOPT_XFERINFODATA, transfer)
		       ?: transfer->set(handle, CURLOPT_WRITEFUNCTION, on_data)
		       ?: transfer->set(handle, CURLOPT_WRITEDATA, transfer)
		       ?: transfer->perform(handle);
	transfer->get(handle, CURLINFO_RESPONSE_CODE, &status);
	transfer->cleanup(handle);
	return errno_of(transfer, code, status);
}

int ksym_download(const char *urls, const char *resource, int fd, ksym_download_fn *progress,
		  void *context)
{
	struct transfer transfer = { .fd = fd, .progress = progress, .context = context };
	int failure = ENOENT;

	if (!load_library(&transfer))
		return ENOSYS;
	for (size_t len; (len = strcspn(urls += strspn(urls, " "), " ")); urls += len) {
		KSYM_AUTO(ksym_freep)
		char *url =
			ksym_format("%.*s/%s", (int)len - (urls[len - 1] == '/'), urls, resource);
		int code = url ? get_url(&transfer, url) : ENOMEM;

		if (!code || code == ENOMEM || code == ETIMEDOUT)
			return code;
		if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET))
			return errno;
		failure = code == ENOENT ? failure : code;
	}
	return failure;
}
