/* SPDX-License-Identifier: MIT */
/* Errors are returned objects, and NULL means success. Making one never fails. */
#ifndef KSYM_BASE_ERROR_H
#define KSYM_BASE_ERROR_H

#include <errno.h>

#include "base/util.h"
#include "ksym.h"

#define KSYM_MAKES_ERROR __attribute__((returns_nonnull, cold)) KSYM_MUST_USE

/* With an errno value as its code, and the message as given. */
KSYM_MAKES_ERROR struct ksym_error *ksym_error_coded(int code, const char *format, ...)
	KSYM_PRINTF(2, 3);
/* Bad input or a bad request. */
#define ksym_error_new(...) ksym_error_coded(EINVAL, __VA_ARGS__)
/* A failed system call: appends ": " and the text for `code`. */
KSYM_MAKES_ERROR struct ksym_error *ksym_error_os(int code, const char *format, ...)
	KSYM_PRINTF(2, 3);
KSYM_MAKES_ERROR struct ksym_error *ksym_error_nomem(void);
/* Puts context and ": " before the message of `cause`, which it consumes. */
KSYM_MAKES_ERROR struct ksym_error *ksym_error_wrap(struct ksym_error *cause, const char *format,
						    ...) KSYM_PRINTF(2, 3);

KSYM_DEFINE_CLEANUP(struct ksym_error, ksym_error_free);

/* The message without the "PATH: " at its start. */
const char *ksym_error_clause(const struct ksym_error *err, const char *path);

/* For a step that may well fail: consumes every error but ENOMEM. */
static inline struct ksym_error *ksym_error_only_nomem(struct ksym_error *err)
{
	if (!err || ksym_error_code(err) == ENOMEM)
		return err;
	ksym_error_free(err);
	return NULL;
}

/* Returns from the calling function if `call` fails. */
#define KSYM_TRY(call)                               \
	do {                                         \
		struct ksym_error *failed_ = (call); \
		if (unlikely(failed_))               \
			return failed_;              \
	} while (0)

/* Returns from the calling function if an allocation gave NULL or false. */
#define KSYM_TRY_ALLOC(allocation)                 \
	do {                                       \
		if (unlikely(!(allocation)))       \
			return ksym_error_nomem(); \
	} while (0)

#endif
