// SPDX-License-Identifier: MIT
/* The user code of the recordings. Without libc, it is small enough to keep in the cache. */
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void step(unsigned long n)
{
	if (n % 3)
		sink += n;
}

static __attribute__((noinline)) void inner(void)
{
	for (unsigned long n = 0; n < 100000; n++)
		step(n);
}

void outer(void);

void outer(void)
{
	for (int round = 0; round < 300; round++)
		inner();
	__asm__ volatile("syscall" : : "a"(60), "D"(0)); /* exit(0) */
}
