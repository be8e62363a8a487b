// SPDX-License-Identifier: MIT
/*
 * Compiled by the tests, without frame pointers. Its call structure is known:
 *
 *   main > first > second > recurse (4 times) > spin
 *   main > first > aligned > spin                       a stack that is realigned, and of any size
 *   main > first > ask_time > the vdso
 *   main > first > interrupted > ... > on_signal > spin
 *   main > first > pushes > tiny                        mostly prologues and epilogues
 *   in_thread > spin
 *
 * With -DSELF_SAMPLING it writes samples of itself to standard output, for hosts that cannot run it
 * under perf: the 33 registers of arm64, a size, and that many bytes of stack.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static volatile unsigned long sink;

KEPT void spin(void)
{
	for (int i = 0; i < 200000; i++)
		sink += i;
}

KEPT void recurse(int levels)
{
	if (levels > 1)
		recurse(levels - 1);
	else
		spin();
	AFTER_CALL();
}

KEPT void second(void)
{
	volatile char room[1000];

	room[0] = 4;
	recurse(room[0]);
	AFTER_CALL();
}

KEPT void aligned(int size)
{
	_Alignas(64) volatile char fixed[64];
	volatile char *room = __builtin_alloca(size);

	room[0] = fixed[0] = 1;
	spin();
	sink += room[0] + fixed[0];
}

KEPT void ask_time(void)
{
	struct timespec now;

	for (int i = 0; i < 10000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT void on_signal(int number)
{
	spin();
	sink += number;
}

KEPT void interrupted(void)
{
	raise(SIGUSR1);
	AFTER_CALL();
}

KEPT void tiny(void)
{
#ifdef __x86_64__
	__asm__ volatile("xor %%ebp, %%ebp" ::: "rbx", "rbp", "r12", "r13", "r14", "r15");
#else
	__asm__ volatile("cbz xzr, 1f; 1:" ::: "x19", "x20", "x21", "x30");
#endif
}

/* Its own frame is found through a register that tiny() saves and overwrites. */
KEPT void pushes(int size)
{
	volatile char *room = __builtin_alloca(size);

	for (int i = 0; i < 100000; i++)
		tiny();
	room[0] = 1;
}

KEPT void first(void)
{
	second();
	aligned(100);
	ask_time();
	interrupted();
	pushes(100);
	AFTER_CALL();
}

KEPT void *in_thread(void *unused)
{
	for (int i = 0; i < 50; i++)
		spin();
	return unused;
}

#ifdef SELF_SAMPLING
static char *stack_top;

/* Like the one in arm64's vdso, it has no unwind table. */
void restorer(void);
__asm__(".text; .globl restorer; .type restorer, %function; nop\n"
	"restorer: mov x8, #139; svc #0; .size restorer, 8");

static void take_sample(int number, siginfo_t *info, void *context)
{
	mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
	unsigned long size = stack_top - (char *)state->sp;

	if (write(1, state->regs, 33 * 8) < 0 || write(1, &size, 8) < 0 ||
	    write(1, (void *)state->sp, size) < 0)
		abort();
}

static void prepare(char **words)
{
	unsigned long handler[4] = { (unsigned long)on_signal, 0x04000000,
				     (unsigned long)restorer };
	struct sigaction sampler = { .sa_sigaction = take_sample, .sa_flags = SA_SIGINFO };
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };

	stack_top = (char *)words;
	syscall(SYS_rt_sigaction, SIGUSR1, handler, NULL, 8);
	sigaction(SIGPROF, &sampler, NULL);
	setitimer(ITIMER_PROF, &often, NULL);
}
#else
static void prepare(char **words)
{
	pthread_t thread;

	signal(SIGUSR1, on_signal);
	pthread_create(&thread, NULL, in_thread, words);
	pthread_join(thread, NULL);
}
#endif

int main(int count, char **words)
{
	prepare(words);
	while (clock() < CLOCKS_PER_SEC * atof(words[count - 1]))
		first();
	_exit(0);
}
