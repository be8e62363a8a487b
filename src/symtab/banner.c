// SPDX-License-Identifier: MIT
#include "symtab/banner.h"

#include <ctype.h>

enum {
	MAX_RELEASE = 255
};

size_t ksym_banner_release(const char *bytes, size_t size, const char **start)
{
	static const char prefix[] = "Linux version ";

	for (const char *at; size && (at = memmem(bytes, size, prefix, strlen(prefix)));) {
		size_t len = 0;

		size -= (size_t)(at - bytes) + strlen(prefix);
		bytes = at + strlen(prefix);
		while (len < KSYM_MIN(size, (size_t)MAX_RELEASE) &&
		       isgraph((unsigned char)bytes[len]))
			len++;
		/* A kernel also holds the words as a format, with "%s". */
		if (len && *bytes != '%') {
			*start = bytes;
			return len;
		}
	}
	return 0;
}
