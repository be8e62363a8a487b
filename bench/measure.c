// SPDX-License-Identifier: MIT
/*
 * Runs a command, and writes its wall seconds, CPU seconds and peak KiB to a file. A process
 * inherits its parent's peak, so a parent as small as this one is needed to see small peaks.
 * The CPU time is the command's own, without that of its children.
 *
 * usage: bench_measure FILE COMMAND...
 */
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "base/util.h"

int main(int argc, char **argv)
{
	uint64_t start = ksym_now_ns(), end;
	struct timespec cpu = { 0 };
	struct rusage usage;
	siginfo_t ending;
	clockid_t clock;
	pid_t child;
	FILE *out;
	int status;

	if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ))
		return 127;
	waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT);
	end = ksym_now_ns();
	if (clock_getcpuclockid(child, &clock) || clock_gettime(clock, &cpu) ||
	    wait4(child, &status, 0, &usage) < 0)
		return 127;

	out = fopen(argv[1], "w");
	if (!out)
		return 127;
	fprintf(out, "%.6f %.6f %ld\n", (double)(end - start) / 1e9,
		(double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9, usage.ru_maxrss);
	return fclose(out) || status;
}
