// SPDX-License-Identifier: MIT
#include "find/download.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/file.h"
#include "base/vec.h"

enum {
	MAX_REDIRECTS = 8,
	HTTP_NOT_FOUND = 404,
	POLL_MS = 500,
};

struct library {
	__typeof__(curl_easy_init) *easy_init;
	__typeof__(curl_easy_cleanup) *easy_cleanup;
	CURLcode (*easy_setopt)(CURL *handle, CURLoption option, ...);
	CURLcode (*easy_getinfo)(CURL *handle, CURLINFO info, ...);
	__typeof__(curl_multi_init) *multi_init;
	__typeof__(curl_multi_cleanup) *multi_cleanup;
	__typeof__(curl_multi_add_handle) *multi_add_handle;
	__typeof__(curl_multi_remove_handle) *multi_remove_handle;
	__typeof__(curl_multi_perform) *multi_perform;
	__typeof__(curl_multi_poll) *multi_poll;
	__typeof__(curl_multi_info_read) *multi_info_read;
};

struct request {
	struct transfer *transfer;
	CURL *handle;
};

struct transfer {
	struct library curl;
	CURLM *multi;
	KSYM_VEC(struct request) requests; /* never moved */
	CURL *chosen;			   /* the first that had data */
	uint64_t done;
	int fd, write_error;
};

#define LOAD(name) (curl->name = dlsym(handle, "curl_" #name))

/* Debian's libdebuginfod brings the first with it. Neither survives being unloaded. */
static bool load_library(struct library *curl)
{
	void *handle = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_NODELETE)
			       ?: dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NODELETE);
	bool has_all;

	if (!handle)
		return false;
	has_all = LOAD(easy_init) && LOAD(easy_cleanup) && LOAD(easy_setopt) &&
		  LOAD(easy_getinfo) && LOAD(multi_init) && LOAD(multi_cleanup) &&
		  LOAD(multi_add_handle) && LOAD(multi_remove_handle) && LOAD(multi_perform) &&
		  LOAD(multi_poll) && LOAD(multi_info_read);
	dlclose(handle);
	return has_all;
}

static size_t on_data(char *bytes, size_t size, size_t count, void *context)
{
	const struct request *request = context;
	struct transfer *transfer = request->transfer;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	transfer->chosen = transfer->chosen ?: request->handle;
	if (transfer->chosen != request->handle)
		return 0;
	err = ksym_write_all(transfer->fd, "a download", bytes, size * count);
	transfer->write_error = err ? ksym_error_code(err) : 0;
	transfer->done += size * count;
	return err ? 0 : size * count;
}

/* libcurl's own sockets would stay open in the programs that other threads start. */
static curl_socket_t open_socket(void *context KSYM_UNUSED, curlsocktype purpose KSYM_UNUSED,
				 struct curl_sockaddr *address)
{
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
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
	case CURLE_OPERATION_TIMEDOUT:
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

/* This and the next two give 0, or an errno value. */
static int add_request(struct transfer *transfer, const char *url)
{
	const struct library *curl = &transfer->curl;
	CURL *handle = curl->easy_init();
	struct request *request;
	CURLcode code;

	if (!handle)
		return ENOMEM;
	request = &transfer->requests.at[transfer->requests.len++];
	*request = (struct request){ transfer, handle };
	code = curl->easy_setopt(handle, CURLOPT_URL, url)
		       ?: curl->easy_setopt(handle, CURLOPT_USERAGENT, "libksym/" KSYM_VERSION)
		       ?: curl->easy_setopt(handle, CURLOPT_FAILONERROR, 1L)
		       ?: curl->easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L)
		       ?: curl->easy_setopt(handle, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS)
		       ?: curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L)
		       ?: curl->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket)
		       ?: curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_data)
		       ?: curl->easy_setopt(handle, CURLOPT_WRITEDATA, request);
	if (code)
		return errno_of(transfer, code, 0);
	return curl->multi_add_handle(transfer->multi, handle) ? ENOMEM : 0;
}

static int add_requests(struct transfer *transfer, const char *urls, const char *resource)
{
	size_t most = 1;
	int code = 0;

	for (const char *blank = urls; (blank = strchr(blank, ' ')); blank++)
		most++;
	if (!ksym_vec_reserve(&transfer->requests, most))
		return ENOMEM;
	for (size_t len; !code && (len = strcspn(urls += strspn(urls, " "), " ")); urls += len) {
		KSYM_AUTO(ksym_freep)
		char *url =
			ksym_format("%.*s/%s", (int)len - (urls[len - 1] == '/'), urls, resource);

		code = url ? add_request(transfer, url) : ENOMEM;
	}
	return code;
}

static int run(struct transfer *transfer, ksym_download_fn *progress, void *context)
{
	const struct library *curl = &transfer->curl;
	int failure = ENOENT, running, queued;

	while (!curl->multi_perform(transfer->multi, &running)) {
		curl_off_t total = 0;

		for (CURLMsg *end; (end = curl->multi_info_read(transfer->multi, &queued));) {
			long status = 0;
			int code;

			curl->easy_getinfo(end->easy_handle, CURLINFO_RESPONSE_CODE, &status);
			code = errno_of(transfer, end->data.result, status);
			if (end->easy_handle == transfer->chosen || code == ENOMEM)
				return code;
			failure = code && code != ENOENT ? code : failure;
		}
		if (!running)
			return failure;
		if (transfer->chosen)
			curl->easy_getinfo(transfer->chosen, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T,
					   &total);
		if (!progress(context, transfer->done, total > 0 ? (uint64_t)total : 0))
			return ETIMEDOUT;
		if (curl->multi_poll(transfer->multi, NULL, 0, POLL_MS, NULL))
			break;
	}
	return EIO;
}

int ksym_download(const char *urls, const char *resource, int fd, ksym_download_fn *progress,
		  void *context)
{
	struct transfer transfer = { .fd = fd };
	int code;

	if (!load_library(&transfer.curl))
		return ENOSYS;
	transfer.multi = transfer.curl.multi_init();
	if (!transfer.multi)
		return ENOMEM;
	code = add_requests(&transfer, urls, resource) ?: run(&transfer, progress, context);
	ksym_vec_for_each(request, &transfer.requests) {
		transfer.curl.multi_remove_handle(transfer.multi, request->handle);
		transfer.curl.easy_cleanup(request->handle);
	}
	transfer.curl.multi_cleanup(transfer.multi);
	ksym_vec_free(&transfer.requests);
	return code;
}
