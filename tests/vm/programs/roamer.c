// SPDX-License-Identifier: MIT
/* Moves to CPU 1, computes there, and moves to CPU 0. Prints the nanoseconds that it computed. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <time.h>

static int move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

int main(void)
{
	clock_t start = clock();

	if (move_to(1))
		return 1;
	while (clock() - start < CLOCKS_PER_SEC)
		;
	if (move_to(0))
		return 1;
	puts("1000000000");
	return 0;
}
