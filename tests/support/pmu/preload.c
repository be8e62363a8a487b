// SPDX-License-Identifier: MIT
/*
 * A library for LD_PRELOAD that gives a program the PMUs of rules.c. An event that they accept is
 * opened as the real kernel's cpu-clock, so it counts and samples. Every attempt is logged.
 */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "rules.h"

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

enum {
	MAX_FDS = 1 << 16,
	MIN_PERIOD_NS = 250000,
};

static struct slot {
	struct event *event;
	unsigned int number; /* of its line in the log */
	bool is_hardware;
} slots[MAX_FDS];
static int highest_fd;

static const char *redirect(const char *path, char room[PATH_MAX])
{
	static const char pmus[] = "/sys/bus/event_source/devices";

	if (strncmp(path, pmus, strlen(pmus)))
		return path;
	snprintf(room, PATH_MAX, "%s%s", getenv("SIMULATED_PMUS"), path + strlen(pmus));
	return room;
}

#define REDIRECTED(path) redirect(path, (char[PATH_MAX]){ 0 })

int openat64(int dir, const char *path, int flags, ...)
{
	va_list rest;
	int mode;

	va_start(rest, flags);
	mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, int) : 0;
	va_end(rest);
	return NEXT(openat64)(dir, REDIRECTED(path), flags, mode);
}

int open64(const char *path, int flags, ...)
{
	va_list rest;
	int mode;

	va_start(rest, flags);
	mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, int) : 0;
	va_end(rest);
	return openat64(AT_FDCWD, path, flags, mode);
}

int __open64_2(const char *path, int flags)
{
	return open64(path, flags);
}

FILE *fopen64(const char *path, const char *mode)
{
	return NEXT(fopen64)(REDIRECTED(path), mode);
}

DIR *opendir(const char *path)
{
	return NEXT(opendir)(REDIRECTED(path));
}

int stat64(const char *path, struct stat64 *out)
{
	return NEXT(stat64)(REDIRECTED(path), out);
}

int access(const char *path, int mode)
{
	return NEXT(access)(REDIRECTED(path), mode);
}

int uname(struct utsname *out)
{
	int result = NEXT(uname)(out);

	strcpy(out->machine, getenv("SIMULATED_UNAME"));
	return result;
}

static void look_at_group(struct event *event, int group_fd)
{
	event->leader = group_fd >= 0 && group_fd < MAX_FDS ? slots[group_fd].event : NULL;
	for (int fd = 0; event->leader && fd <= highest_fd; fd++) {
		const struct event *other = slots[fd].event;

		if (other && slots[fd].is_hardware &&
		    (other == event->leader || other->leader == event->leader)) {
			event->hardware_before++;
			event->pmu_before = other->pmu;
			event->aux_before |= other->encoding == MEM_LOADS_AUX;
		}
	}
}

/* A software event has no branches. Without them, a sample would not match its attributes. */
static void make_clock(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? PERF_COUNT_SW_DUMMY
								    : PERF_COUNT_SW_CPU_CLOCK;
	attr->config1 = attr->config2 = attr->precise_ip = 0;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	if (!attr->freq && attr->sample_period && attr->sample_period < MIN_PERIOD_NS)
		attr->sample_period = MIN_PERIOD_NS;
}

static unsigned int log_attempt(const struct event *event, int pid, int group_fd, int code)
{
	static unsigned int number;
	FILE *log = fopen(getenv("SIMULATED_LOG"), "ae");

	fprintf(log, "%u %d %d %d %u %u %llu ", ++number, code, pid, event->cpu,
		event->leader ? slots[group_fd].number : 0, event->pmu,
		(unsigned long long)event->encoding);
	for (size_t i = 0; i < PERF_ATTR_SIZE_VER7; i++)
		fprintf(log, "%02x", ((const uint8_t *)&event->attr)[i]);
	fprintf(log, "\n");
	fclose(log);
	return number;
}

static long open_event(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
		       long flags)
{
	struct event *event = calloc(1, sizeof(*event));
	bool is_hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
			   attr->type != PERF_TYPE_BREAKPOINT;
	size_t size = attr->size ?: PERF_ATTR_SIZE_VER0;
	struct perf_event_attr real;
	unsigned int number;
	int code, fd = -1;

	memcpy(&event->attr, attr, size < PERF_ATTR_SIZE_VER7 ? size : PERF_ATTR_SIZE_VER7);
	event->cpu = cpu;
	event->pmu = attr->type;
	event->encoding = attr->config;
	look_at_group(event, group_fd);
	code = is_hardware ? simulate_open(getenv("SIMULATED_MACHINE"), event) : 0;

	real = event->attr;
	real.size = PERF_ATTR_SIZE_VER7;
	if (is_hardware)
		make_clock(&real);
	/* As many of this machine's registers as were asked for of the simulated one. */
	if (__builtin_popcountll(real.sample_regs_user) == 1)
		real.sample_regs_user = 1;
	if (!code) {
		fd = (int)NEXT(syscall)(SYS_perf_event_open, &real, pid, cpu, group_fd, flags);
		code = fd < 0 ? errno : 0;
	}

	number = log_attempt(event, pid, group_fd, code);
	if (fd >= 0 && fd < MAX_FDS) {
		slots[fd] = (struct slot){ event, number, is_hardware };
		highest_fd = fd > highest_fd ? fd : highest_fd;
	} else {
		free(event);
	}
	errno = code;
	return fd;
}

long syscall(long number, ...)
{
	va_list rest;
	long word[6];

	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		word[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_perf_event_open)
		return open_event((const void *)word[0], (int)word[1], (int)word[2], (int)word[3],
				  word[4]);
	return NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

int close(int fd)
{
	if (fd >= 0 && fd < MAX_FDS && slots[fd].event) {
		free(slots[fd].event);
		slots[fd].event = NULL;
	}
	return NEXT(close)(fd);
}
