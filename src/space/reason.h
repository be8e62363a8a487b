/* SPDX-License-Identifier: MIT */
/* The reasons for a missing name, in words. */
#ifndef KSYM_SPACE_REASON_H
#define KSYM_SPACE_REASON_H

#include "ksym.h"

enum {
	KSYM_REASON_COUNT = KSYM_REASON_EXITED + 1
};

/* A clause such as "no symbol covers the address". */
const char *ksym_reason_text(enum ksym_reason reason);

#endif
