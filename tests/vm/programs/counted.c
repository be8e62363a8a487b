// SPDX-License-Identifier: MIT
/*
 * usage: counted N [CTL ACK]
 *
 * Three processes of two threads each. Every thread calls getppid() N times, and touches N new
 * pages. With the FIFOs of --control, it enables the counters for just that part.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PROCESSES = 3,
	THREADS = 2,
};

static pthread_barrier_t *barrier;
static int commands = -1, acks = -1;
static long rounds;

static void tell(const char *command)
{
	char ack[5];

	if (commands >= 0 &&
	    (write(commands, command, strlen(command)) < 0 || read(acks, ack, sizeof(ack)) < 0))
		exit(1);
}

/* All threads stand still while one of them gives the command. */
static void pause_for(const char *command)
{
	if (pthread_barrier_wait(barrier))
		tell(command);
	pthread_barrier_wait(barrier);
}

static void *work(void *unused)
{
	long page = sysconf(_SC_PAGESIZE);
	volatile char *pages;

	/* No code, data or stack may be left to fault in. */
	pause_for("ping\n");
	if (commands >= 0 && mlockall(MCL_CURRENT))
		exit(1);
	pause_for("ping\n");
	pages = mmap(NULL, rounds * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	madvise((void *)pages, rounds * page, MADV_NOHUGEPAGE);

	pause_for("enable\n");
	for (long i = 0; i < rounds; i++) {
		getppid();
		pages[i * page] = 1;
	}
	pause_for("disable\n");
	return unused;
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t shared;
	pthread_attr_t small;
	pthread_t thread;
	int status, failed = 0;

	rounds = atol(argv[1]);
	if (argc > 3) {
		commands = open(argv[2], O_WRONLY);
		acks = open(argv[3], O_RDONLY);
	}
	barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, PROCESSES * THREADS);

	/* Each process forks the next, so that the last one is a grandchild. */
	for (int i = 1; i < PROCESSES && fork() == 0; i++)
		;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_create(&thread, &small, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	while (wait(&status) > 0)
		failed |= status;
	return failed != 0;
}
