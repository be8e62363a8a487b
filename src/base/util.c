// SPDX-License-Identifier: MIT
#include "base/util.h"

#include <time.h>

#include "base/buf.h"

char *ksym_format(const char *format, ...)
{
	struct ksym_buf text = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	return ksym_buf_take_string(&text);
}

uint64_t ksym_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * KSYM_NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

int64_t ksym_boot_time(void)
{
	struct timespec now, uptime;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return now.tv_sec - uptime.tv_sec - (now.tv_nsec < uptime.tv_nsec);
}
