// SPDX-License-Identifier: MIT
/* Threads that contend for the kernel's locks of one open file and one pipe: contend LOOPS. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	THREADS = 4
};

static int file, ends[2];
static long loops;

static void *contend(void *unused)
{
	char byte = 0;

	for (long i = 0; i < loops; i++) {
		if (lseek(file, 0, SEEK_SET) < 0 || write(file, &byte, 1) < 0 ||
		    write(ends[1], &byte, 1) < 0 || read(ends[0], &byte, 1) < 0)
			abort();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	FILE *stream = tmpfile();

	if (argc != 2 || !stream || pipe(ends))
		return 1;
	file = fileno(stream);
	loops = strtol(argv[1], NULL, 10);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, contend, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
