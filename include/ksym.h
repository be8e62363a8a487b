/* SPDX-License-Identifier: MIT */
/*
 * libksym gives every kernel address its right name, or the reason why there is none.
 *
 * The library has no global state. It never prints, exits or starts a program.
 */
#ifndef KSYM_H
#define KSYM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KSYM_API __attribute__((visibility("default")))

/*
 * An error means that a call could not run; NULL means success. An address without a name is
 * not an error: it is an answer with a reason.
 */
struct ksym_error;

/* Names the file and the cause. Valid until the error is freed. */
KSYM_API const char *ksym_error_message(const struct ksym_error *err);
/* The closest errno value, such as ENOENT or ENOMEM. Bad input is EINVAL. */
KSYM_API int ksym_error_code(const struct ksym_error *err);
/* Accepts NULL. */
KSYM_API void ksym_error_free(struct ksym_error *err);

/* Why an address has no name. Later releases may append values. */
enum ksym_reason {
	KSYM_REASON_NONE,	  /* it has one */
	KSYM_REASON_UNMAPPED,	  /* no known code lay there at that time */
	KSYM_REASON_GAP,	  /* inside known code, but no symbol covers it */
	KSYM_REASON_STUB,	  /* in a PLT or stub area that the module loader made */
	KSYM_REASON_NO_SYMBOLS,	  /* no file with this code's symbols was found */
	KSYM_REASON_STRIPPED,	  /* the file was found, without its full symbol table */
	KSYM_REASON_REJECTED,	  /* the files at hand belong to another build */
	KSYM_REASON_UNREADABLE,	  /* the file is damaged, or may not be read */
	KSYM_REASON_HIDDEN,	  /* the kernel hid its addresses (kptr_restrict) */
	KSYM_REASON_UNPLACED,	  /* nothing says where the code was loaded */
	KSYM_REASON_UNLOADED,	  /* the code had been unloaded or freed */
	KSYM_REASON_AMBIGUOUS,	  /* the evidence disagrees on what lay there */
	KSYM_REASON_LOST_RECORDS, /* the record of its mapping may have been lost */
	KSYM_REASON_NO_JIT_MAP,	  /* generated user code without a usable map */
	KSYM_REASON_GUEST_USER,	  /* a guest's user code, which no recording describes */
};

/* A stable word such as "no-symbols", as `ksym resolve --json` prints it. */
KSYM_API const char *ksym_reason_name(enum ksym_reason reason);

/* How a source of names was checked against the code that ran. */
enum ksym_trust {
	KSYM_TRUST_NONE,      /* there is no source */
	KSYM_TRUST_REJECTED,  /* something disagrees; used only when forced */
	KSYM_TRUST_UNREFUTED, /* no build id to compare, and all else agrees */
	KSYM_TRUST_VERIFIED,  /* same build id, or captured with the samples */
};

#ifdef __cplusplus
}
#endif

#endif
